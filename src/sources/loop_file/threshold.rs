//! Finds the final confidence that a loop asks for.

use std::sync::LazyLock;

use regex::Regex;

use crate::sources::numbers::parse_score;
use crate::sources::text::{before_first, has_any_word, list_item};

/// The threshold stands within this many bytes after the word `confidence`.
const MAX_THRESHOLD_CLAUSE_BYTES: usize = 80;

/// The word `final` qualifies `confidence` from at most this many bytes before it, as in
/// `final loop confidence`.
const MAX_QUALIFIER_BYTES: usize = 16;

pub const HINT: &str = "write a number from 0 to 1, such as 0.9, or a percentage";

/// Returns the number of a line that only states a threshold, such as `- Confidence: 90%`.
pub fn stated_in(line: &str) -> Option<&str> {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)^[*_]*(?:(?:final|loop|min|minimum|required|pass)[ -])*(?:confidence(?:[ -]threshold)?|thresh?h?old)(?:[ *_:=≥>]|at least|of|above)+([0-9]*\.?[0-9]+ ?%?)[ *_.]*$",
        )
        .expect("the pattern is sound")
    });
    let line = line.trim();
    let found = STATEMENT.captures(list_item(line).unwrap_or(line))?;
    Some(found.get(1)?.as_str())
}

/// Returns the threshold in prose such as `final confidence ≥ 0.9`. If no clause is about the final
/// confidence, it is that which a line has `stated`, or else the first about any confidence.
pub fn in_prose(exit_criteria: &str, stated: Option<f64>) -> Option<f64> {
    let text = exit_criteria.to_ascii_lowercase();
    let mut first_threshold = stated;

    for (offset, word) in text.match_indices("confidence") {
        let Some(threshold) = lower_bound(&text[offset + word.len()..]) else {
            continue;
        };
        let qualifier_start = text.ceil_char_boundary(offset.saturating_sub(MAX_QUALIFIER_BYTES));
        if text[qualifier_start..offset].contains("final") {
            return Some(threshold);
        }
        first_threshold.get_or_insert(threshold);
    }
    first_threshold
}

/// Returns the first number in the text's first clause, if a comparison such as `≥` or `at least`
/// comes before it.
fn lower_bound(text: &str) -> Option<f64> {
    let text = &text[..text.floor_char_boundary(MAX_THRESHOLD_CLAUSE_BYTES)];
    let clause = before_first(text, ';').split(". ").next()?;
    let (comparison, number) = clause.split_at(clause.find(|c: char| c.is_ascii_digit())?);
    if !comparison.contains(['≥', '>'])
        && !has_any_word(comparison, &["least", "above", "threshold"])
    {
        return None;
    }
    parse_score(number)
}

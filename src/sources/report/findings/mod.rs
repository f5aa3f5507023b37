//! Reads the findings of a report. This file knows the words for their ids, severities and
//! statuses.

mod collector;
mod columns;
mod lines;

use strum::VariantArray;

use crate::model::{Finding, FindingTag, Severity};
use crate::sources::numbers::{after_last_arrow, has_partial_count};
use crate::sources::text::{
    LabelKey, first_word_is_one_of, has_any_word, has_digit, is_one_of, plain_value, words,
};

pub use collector::{FindingCollector, ProseLine};
pub use columns::FindingColumns;
pub use lines::parse_marked_finding;

/// A longer token is a name or a hash, and not a finding's id.
const MAX_ID_BYTES: usize = 24;

/// A longer text is a description, and not a tag.
const MAX_TAG_BYTES: usize = 15;

/// A status that starts with one of these words closes its finding.
const CLOSED_WORDS: &[&str] = &[
    "resolved",
    "fixed",
    "closed",
    "done",
    "remediated",
    "addressed",
    "patched",
    "withdrawn",
    "invalid",
    "refuted",
];

/// Any of these words keeps a finding open, as in `fixed; rollout pending`. `won` is the first word
/// of `won't`.
const STILL_OPEN_WORDS: &[&str] = &[
    "not",
    "partial",
    "partially",
    "partly",
    "pending",
    "but",
    "except",
    "open",
    "reopened",
    "unverified",
    "untested",
    "todo",
    "deferred",
    "remains",
    "remaining",
    "reverted",
    "regressed",
    "wontfix",
    "won",
    "awaiting",
    "needs",
    "later",
    "next",
    "will",
    "planned",
];

/// Where some text stands. It takes less to be read as a finding where findings are expected.
#[derive(Clone, Copy, PartialEq)]
pub enum FindingContext {
    /// The text is under a heading such as `## Findings`, or under such a key in JSON.
    UnderFindings,
    Elsewhere,
}

/// Returns whether a status clearly closes its finding, as `RESOLVED-IN-BRANCH` does. Any doubt
/// keeps the finding open, as in `fixed?` or `Fixed in 1 of 3 places`.
pub fn is_closed(status: &str) -> bool {
    let starts_as_closed = first_word_is_one_of(status, CLOSED_WORDS)
        || LabelKey::of(status).starts_with("falsepositive");
    starts_as_closed
        && !has_any_word(status, STILL_OPEN_WORDS)
        && !status.contains('?')
        && !has_partial_count(status)
}

/// Returns the tag that a word such as `ENV_LIMIT` or `flaky` names.
pub fn tag_of(word: &str) -> Option<FindingTag> {
    if word.len() > MAX_TAG_BYTES {
        return None;
    }
    let key = LabelKey::of(word);
    let mut tags = FindingTag::VARIANTS.iter().copied();
    tags.find(|tag| LabelKey::of(tag.into_str()) == key)
}

/// Returns the severity that a word such as `CRIT`, `major` or `P2` names.
pub fn severity_of(word: &str) -> Option<Severity> {
    Some(match LabelKey::of(word).as_str() {
        "critical" | "crit" | "cri" | "c" | "blocker" | "p0" => Severity::Critical,
        "high" | "hi" | "h" | "major" | "p1" => Severity::High,
        "medium" | "med" | "m" | "moderate" | "mod" | "p2" => Severity::Medium,
        "low" | "lo" | "l" | "minor" | "p3" => Severity::Low,
        "info" | "informational" | "i" | "note" | "nit" => Severity::Info,
        _ => return None,
    })
}

/// Returns the severity that a cell or a field starts with. That is the worst one of a range such
/// as `HIGH/CRITICAL`, and the last one of a change such as `High → Low`.
fn leading_severity(text: &str) -> Option<Severity> {
    let text = after_last_arrow(text).unwrap_or(text).trim_start();
    let first = severity_of(words(text).next()?)?;

    let first_token = text.split(['(', ' ']).next().unwrap_or_default();
    let range = words(first_token)
        .filter(|word| word.len() > 1)
        .filter_map(severity_of);
    Some(range.fold(first, Severity::min))
}

/// Returns the token without its markup if it is an id, such as `L07-001`, `**F3:**` or `#4`.
fn parse_id(token: &str) -> Option<&str> {
    let id = token.trim_matches(['*', '`', '_', '[', ']', '(', ')', ':', '.', ',']);
    let is_id = id.starts_with(|c: char| c.is_ascii_uppercase() || c == '#')
        && id.len() <= MAX_ID_BYTES
        && has_digit(id)
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"#-_".contains(&byte))
        // `P1` has the shape of an id.
        && severity_of(id).is_none();
    is_id.then_some(id)
}

/// Returns whether the text reports that there is no finding, as `none proven`, `0` and
/// `No critical issues` do. `No rate limit` is a finding.
fn says_none(text: &str) -> bool {
    const WORDS_AFTER_NO: &[&str] = &[
        "findings", "finding", "issues", "issue", "critical", "new", "open",
    ];

    let mut words = words(text);
    let Some(first) = words.next() else {
        return true;
    };
    if first.eq_ignore_ascii_case("no") {
        return words
            .next()
            .is_none_or(|second| is_one_of(second, WORDS_AFTER_NO));
    }
    is_one_of(first, &["none", "zero", "0"]) || is_one_of(text, &["n/a", "na"])
}

fn set_status(finding: &mut Finding, status: &str) {
    finding.open = !is_closed(status);
    finding.status = plain_value(status);
}

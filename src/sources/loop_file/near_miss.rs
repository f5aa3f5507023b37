//! Notices the lines that were meant to be bullets, and would have no effect as they stand.

use strum::VariantArray;

use super::bullets::{BulletKind, NodeBullet, split_label};
use crate::model::NodeDef;
use crate::sources::text::{LabelKey, is_one_of, list_item, words};

/// A longer text before a colon is a sentence, and not a mistyped label.
const MAX_LABEL_BYTES: usize = 31;

/// A label of this length is unlikely to be part of other words by chance, as `run` is of `rerun`.
const MIN_DISTINCTIVE_LABEL_BYTES: usize = 6;

/// A label may have one typo, and one more for each time that it has this many letters.
const LETTERS_PER_EXTRA_TYPO: usize = 8;

/// Returns the kind of bullet that a mistyped or misplaced line was probably meant to be, such as
/// `- Aproval: production`. Its label must resemble the bullet's, and so must its value.
pub fn intended_kind(line: &str) -> Option<BulletKind> {
    let item = list_item(line.trim_start());
    let labelled =
        split_label(item.unwrap_or(line)).filter(|(label, _)| label.len() <= MAX_LABEL_BYTES);
    let mut kinds = BulletKind::VARIANTS.iter().copied();
    let by_label = labelled.and_then(|(label, value)| {
        let label = LabelKey::of(label);
        kinds.clone().find(|&kind| {
            let is_named =
                is_misspelling(&label, &kind.key()) || other_names(kind).contains(&label.as_str());
            let is_valid = has_form_of(kind, value) && would_have_effect(kind, value);
            (is_valid && (is_named || is_in_phrase(kind, &label)))
                || (is_named && item.is_some() && starts_like(kind, value))
        })
    });
    by_label.or_else(|| kinds.find(|&kind| item.is_some_and(|item| lacks_only_colon(kind, item))))
}

/// Whether a key is the known one, or is within a typo or two of it.
pub fn is_misspelling(key: &str, known: &str) -> bool {
    strsim::osa_distance(key, known) <= 1 + known.len() / LETTERS_PER_EXTRA_TYPO
}

fn is_in_phrase(kind: BulletKind, label: &LabelKey) -> bool {
    let key = kind.key();
    key.len() >= MIN_DISTINCTIVE_LABEL_BYTES && label.contains(key.as_str())
}

/// The keys of the labels that other tools have for the same.
fn other_names(kind: BulletKind) -> &'static [&'static str] {
    match kind {
        BulletKind::Repeat => &[
            "passes",
            "maxpasses",
            "iterations",
            "maxiterations",
            "maxrepeats",
        ],
        BulletKind::Until => &["repeatuntil", "loopuntil", "stopwhen"],
        BulletKind::Halt => &["haltif", "haltwhen", "halton"],
        BulletKind::ForEach => &["each", "forevery", "forall"],
        BulletKind::Review => &["reviewers", "panel"],
        BulletKind::Attempts => &["maxattempts", "retries", "maxretries", "tries", "maxtries"],
        _ => &[],
    }
}

/// Some bullets take almost any text, so their values must show more to be told from prose.
fn has_form_of(kind: BulletKind, value: &str) -> bool {
    // A value that goes on after its command or its one word is a sentence.
    let is_bare = value.trim_end_matches('.').ends_with('`') || words(value).count() == 1;
    match kind {
        BulletKind::Approval
        | BulletKind::Contract
        | BulletKind::Check
        | BulletKind::Run
        | BulletKind::Tier => is_bare,
        BulletKind::Writes => {
            value.contains(['/', '*'])
                || value.trim_end_matches('.').contains('.')
                || is_one_of(value, &["nothing"])
        }
        BulletKind::Loop => value.contains('-') || value.contains("separate"),
        BulletKind::Skip => false,
        _ => true,
    }
}

/// Whether the value starts as one of this bullet does, though the rest may be wrong too.
fn starts_like(kind: BulletKind, value: &str) -> bool {
    let is_number = value.trim_end_matches('.').parse::<u32>().is_ok();
    let has_input = value
        .split('$')
        .skip(1)
        .any(|name| name.starts_with(char::is_alphabetic));
    match kind {
        BulletKind::Repeat => has_input || value.starts_with(|c: char| c.is_ascii_digit()),
        BulletKind::Review | BulletKind::Attempts => has_input || is_number,
        BulletKind::Measure => value.starts_with('`'),
        BulletKind::Writes | BulletKind::Until | BulletKind::Halt | BulletKind::ForEach => {
            has_input
        }
        _ => false,
    }
}

/// Whether the item is one such as `Repeat 2-4, at most 5`.
fn lacks_only_colon(kind: BulletKind, item: &str) -> bool {
    let has_strict_value = matches!(
        kind,
        BulletKind::Repeat
            | BulletKind::Halt
            | BulletKind::ForEach
            | BulletKind::Measure
            | BulletKind::Attempts
            | BulletKind::Until
    );
    let label = kind.into_str();
    has_strict_value
        && item
            .split_at_checked(label.len())
            .is_some_and(|(start, value)| {
                start.eq_ignore_ascii_case(label)
                    && value.starts_with(' ')
                    && would_have_effect(kind, value.trim())
            })
}

/// Returns whether the bullet is valid and would change a node that has no other bullets.
fn would_have_effect(kind: BulletKind, value: &str) -> bool {
    let mut node = NodeDef::default();
    NodeBullet { kind, value }.apply_to(&mut node).is_ok() && node != NodeDef::default()
}

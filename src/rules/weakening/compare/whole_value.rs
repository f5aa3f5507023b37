//! Recognises assertions about the parts of a value that have given way to one on all of it.

use super::assertion_diff::{AssertionDiff, MAX_GAINED_SEARCHED};
use super::gains::Gains;
use crate::rules::weakening::assertion::Assertion;
use crate::rules::weakening::source::{TokenKind, TokenRange, hash_text};

/// An equality settles a value's length and type, without naming them.
const SHAPE_WORDS: [&str; 7] = [
    "len",
    "length",
    "size",
    "isinstance",
    "type",
    "typeof",
    "instanceof",
];

/// These say how a part is compared, or are values that a constructor gives by default.
const IMPLIED_TEXTS: [&str; 11] = [
    "is", "in", "not", "Some", "None", "nil", "null", "False", "false", "0", "",
];

impl AssertionDiff<'_> {
    /// Returns whether a new assertion on a whole value demands what `lost` demanded of a part of it.
    pub fn is_within_whole_value(&self, lost: &Assertion, gains: &Gains) -> bool {
        self.is_within_equality(lost, gains) || self.is_within_snapshot(lost)
    }

    /// Only a snapshot that is written in the test counts, since no other can be seen here.
    fn is_within_snapshot(&self, lost: &Assertion) -> bool {
        let code = lost.code;
        let mut snapshots = self
            .gained
            .iter()
            .take(MAX_GAINED_SEARCHED)
            .filter(|gained| gained.verb_has(&["snapshot"]) && gained.guards <= lost.guards);
        snapshots.any(|snapshot| {
            let Some(text) = snapshot
                .string_tokens()
                .last()
                .map(|index| snapshot.code.raw_text(index))
            else {
                return false;
            };
            // A variable that only held the parsed text goes when the text itself is compared.
            let subject = lost
                .tokens()
                .find(|&index| code.starts_chain(index))
                .map(|index| code.text(index));
            let has_same_subject = subject.is_some_and(|name| {
                snapshot.mentions(&[name]) || self.edit.new.count(&[name]) == 0
            });
            let values: Vec<_> = lost
                .tokens()
                .filter(|&index| {
                    code.is(index, TokenKind::String)
                        || (code.is(index, TokenKind::Number) && code.text_before(index) != "[")
                })
                .collect();
            let has_values = !values.is_empty()
                && values
                    .iter()
                    .all(|&index| text.contains(code.raw_text(index)));
            has_same_subject && (has_values || is_about_shape(lost))
        })
    }

    fn is_within_equality(&self, lost: &Assertion, gains: &Gains) -> bool {
        let mut equalities = self
            .gained
            .iter()
            .take(MAX_GAINED_SEARCHED)
            .filter(|gained| {
                gained.is_exact() && !gained.is_circular() && gained.guards <= lost.guards
            });
        equalities.any(|whole| {
            let sides = whole.sides();
            sides.len() == 2
                && sides.iter().any(|side| is_about_part_of(lost, whole, side))
                && (is_about_shape(lost) || self.keeps_values(lost, gains))
        })
    }

    /// Returns whether all that `lost` expected is still in the test, in what is around it, or in
    /// something new. Without that, the whole may be compared with anything.
    fn keeps_values(&self, lost: &Assertion, gains: &Gains) -> bool {
        let code = lost.code;
        let new = self.edit.new;
        let mut holders = vec![new];
        holders.extend(new.ancestors().filter(|scope| scope.is_test_code));
        holders.extend(new.file.test_scopes().filter(|scope| {
            !scope.is_test() && !scope.name.is_empty() && new.count(&[scope.name]) > 0
        }));

        lost.tokens().all(|index| {
            let text = code.raw_text(index);
            let is_string = code.is(index, TokenKind::String);
            let is_value =
                is_string || code.is(index, TokenKind::Number) || code.starts_chain(index);
            let is_subscript = code.text_before(index) == "[" && code.text(index + 1) == "]";
            let is_held = |held: &str| held == text || (is_string && held.contains(text));
            !is_value
                || is_subscript
                || IMPLIED_TEXTS.contains(&text)
                || gains.tokens.contains(hash_text(text))
                || holders.iter().any(|scope| {
                    scope
                        .direct_tokens()
                        .any(|held| is_held(new.code().raw_text(held)))
                })
        })
    }
}

fn is_about_shape(lost: &Assertion) -> bool {
    lost.mentions(&SHAPE_WORDS) || lost.verb_has(&["len", "size", "instance"])
}

/// Returns whether `lost` looks into the value that is this side of `whole`.
fn is_about_part_of(lost: &Assertion, whole: &Assertion, side: &TokenRange) -> bool {
    let subject: Vec<_> = side
        .clone()
        .map(|index| whole.code.raw_text(index))
        .skip_while(|text| matches!(*text, "&" | "*"))
        .collect();
    let code = lost.code;
    lost.tokens().any(|start| {
        let is_subject = code.starts_chain(start)
            && (start..)
                .zip(&subject)
                .all(|(index, text)| code.raw_text(index) == *text);
        let is_looked_into = matches!(code.text(start + subject.len()), "." | "?." | "[")
            || code.text_before(start) == "in"
            || SHAPE_WORDS.contains(&code.text_two_before(start))
            || lost.verb_has(&["len", "size", "instance", "contain", "property"]);
        !subject.is_empty() && is_subject && is_looked_into
    })
}

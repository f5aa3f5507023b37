//! Finds a wider tolerance, an easier bound or a wider pattern, where an assertion is otherwise as
//! it was.

use super::Loosening;
use super::demand::Demand;
use super::replacement::Replacement;

/// The number of decimal places that Jest's `toBeCloseTo` compares unless it is told otherwise.
const JEST_DEFAULT_PLACES: f64 = 2.0;

/// The number of decimal places that `assertAlmostEqual` compares unless it is told otherwise.
const UNITTEST_DEFAULT_PLACES: f64 = 7.0;

/// The tolerance that `pytest.approx` allows unless it is told otherwise.
const DEFAULT_TOLERANCE: f64 = 1e-6;

/// An expected text counts as shortened once it is under this share of its old length.
const SHORTENED_TEXT_SHARE: f64 = 0.75;

impl Replacement<'_> {
    /// Compares two assertions that both demand nearness, or both a part, a pattern or a bound.
    pub(super) fn loosened_margin(&self) -> Option<Loosening> {
        let Self { old, new, .. } = self;
        if old.verb != new.verb {
            // From `assertLess` to `assertLessEqual`.
            let adds_or_equal = new.verb.replace("orequal", "").replace("equal", "") == old.verb;
            return (adds_or_equal && self.old_texts == self.new_texts)
                .then_some(Loosening::BoundMadeInclusive);
        }

        if let Some(position) = sole_difference(&self.old_texts, &self.new_texts) {
            match (
                parse_number(self.old_texts[position]),
                parse_number(self.new_texts[position]),
            ) {
                (Some(old_number), Some(new_number)) => {
                    self.changed_number(position, old_number, new_number)
                }
                _ => self.changed_token(position),
            }
        } else if self.new_demand == Demand::Nearness
            && is_shorter_subsequence(&self.old_texts, &self.new_texts)
        {
            self.added_tolerance()
        } else {
            self.widened_pattern()
        }
    }

    /// Returns whether the tolerance is a number of decimal places, so that a smaller one is wider.
    fn tolerance_is_in_places(&self) -> bool {
        let new = self.new;
        new.code
            .contains_any(new.code.chain(new.start), &["toBeCloseTo"])
            || new.mentions(&["places", "decimal"])
            || (new.verb_has(&["almost"]) && !new.mentions(&["delta"]))
    }

    /// Compares a tolerance that is newly given with the library's default.
    fn added_tolerance(&self) -> Option<Loosening> {
        let tolerance = self
            .new_texts
            .iter()
            .rev()
            .find_map(|text| parse_number(text))?;
        let is_wider = if !self.tolerance_is_in_places() {
            tolerance > DEFAULT_TOLERANCE
        } else if self.new.verb_has(&["closeto"]) {
            tolerance < JEST_DEFAULT_PLACES
        } else {
            tolerance < UNITTEST_DEFAULT_PLACES
        };
        is_wider.then_some(Loosening::WiderTolerance)
    }

    fn widened_pattern(&self) -> Option<Loosening> {
        let new = self.new;
        if !new.verb_has(&["match"]) && !new.mentions(&["matches"]) {
            return None;
        }

        let adds_wildcard = self.gains(&["_", "..", "|"])
            && (self.new_texts.len() < self.old_texts.len()
                || is_shorter_subsequence(&self.old_texts, &self.new_texts));
        // `toMatchObject` ignores the fields that it is not given.
        let drops_field =
            new.verb_has(&["object"]) && is_shorter_subsequence(&self.new_texts, &self.old_texts);
        (adds_wildcard || drops_field).then_some(Loosening::WiderPattern)
    }

    /// Judges the one token that differs, where that is no number.
    fn changed_token(&self, position: usize) -> Option<Loosening> {
        let new = self.new;
        let is_made_inclusive = match (self.old_texts[position], self.new_texts[position]) {
            ("<", "<=") | (">", ">=") => !new.is_inverted,
            ("<=", "<") | (">=", ">") => new.is_inverted,
            _ => false,
        };
        if is_made_inclusive {
            return Some(Loosening::BoundMadeInclusive);
        }
        if self.new_texts[position] == "_" {
            return Some(Loosening::WiderPattern);
        }

        // To forbid a shorter text is stricter, and the value of a field is matched whole.
        let is_negated = new.verb_has(&["not"]) || new.mentions(&["not"]);
        let is_field_value = self.new_texts[..position].ends_with(&[":"]);
        if is_negated || is_field_value {
            return None;
        }
        shortened_text(&self.old_texts, &self.new_texts)
    }

    /// Judges the one token that differs, where that is a number.
    fn changed_number(
        &self,
        position: usize,
        old_number: f64,
        new_number: f64,
    ) -> Option<Loosening> {
        let new = self.new;
        let is_approximate = self.new_demand == Demand::Nearness;
        let operator = self
            .new_texts
            .iter()
            .position(|&text| matches!(text, "<" | "<=" | ">" | ">="));

        let is_upper_bound = if let Some(operator) = operator {
            let is_on_greater_side =
                self.new_texts[operator].starts_with('<') == (position > operator);
            is_on_greater_side != new.is_inverted
        } else if is_approximate {
            let is_wider = (new_number < old_number) == self.tolerance_is_in_places();
            return (is_wider && self.is_tolerance_argument(position))
                .then_some(Loosening::WiderTolerance);
        } else if new.verb_has(&["less", "below", "most"]) {
            true
        } else if new.verb_has(&["greater", "above", "least"]) {
            false
        } else {
            return None;
        };

        let has_grown = new_number > old_number;
        if has_grown != is_upper_bound {
            None
        } else if is_approximate {
            Some(Loosening::WiderTolerance)
        } else {
            Some(Loosening::BoundMoved)
        }
    }

    /// Returns whether the number here is a tolerance, and not the value that is expected. It is if
    /// it has a name, as in `abs=0.1`, or if it comes last after the two values.
    fn is_tolerance_argument(&self, position: usize) -> bool {
        let has_name = self.new_texts[..position].ends_with(&["="]);
        // The last argument may be followed by a closing bracket.
        let is_last = position + 2 >= self.new_texts.len();
        has_name || (is_last && self.new.operands.len() > 2)
    }
}

/// Finds an expected text or pattern that has become shorter, where no other token differs.
pub fn shortened_text(old_texts: &[&str], new_texts: &[&str]) -> Option<Loosening> {
    let position = sole_difference(old_texts, new_texts)?;
    let old = old_texts[position];
    let new = new_texts[position];

    // From `\d{4}-\d{2}` to `.+`.
    let count_repeats = |pattern: &str| pattern.matches(['*', '+']).count();
    let is_vaguer_pattern = old.contains(['{', '\\', '['])
        && new.len() < old.len()
        && count_repeats(new) > count_repeats(old);
    // From `no such unit` to `unit` or `.*unit`.
    let is_excerpt = old.contains(new.trim_matches(['^', '$', '.', '*']))
        && (new.len() as f64) < old.len() as f64 * SHORTENED_TEXT_SHARE;

    (is_vaguer_pattern || is_excerpt).then_some(Loosening::ShorterText)
}

/// Returns whether `part` is `whole` with some of its tokens left out.
pub fn is_shorter_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut remaining = whole.iter();
    part.len() < whole.len()
        && part
            .iter()
            .all(|text| remaining.any(|candidate| candidate == text))
}

/// Returns the position at which two lists of the same length differ, if there is exactly one.
fn sole_difference(old_texts: &[&str], new_texts: &[&str]) -> Option<usize> {
    if old_texts.len() != new_texts.len() {
        return None;
    }
    let mut differences =
        (0..old_texts.len()).filter(|&position| old_texts[position] != new_texts[position]);
    let first = differences.next()?;
    differences.next().is_none().then_some(first)
}

/// Parses a number that may have underscores and a suffix for its type.
fn parse_number(text: &str) -> Option<f64> {
    text.replace('_', "")
        .trim_end_matches("f64")
        .trim_end_matches("f32")
        .trim_end_matches(['f', 'd', 'L', 'F'])
        .parse()
        .ok()
}

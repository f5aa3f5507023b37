//! Decides whether a new assertion demands less than the old one that it replaces.

use std::cmp::Ordering;

use super::demand::Demand::{self, Equality, Nearness, Nothing, Part, Presence, Truth};
use super::margins::{is_shorter_subsequence, shortened_text};
use super::{Assertion, Loosening};
use crate::rules::weakening::source::{Language, TokenKind, TokenRange};

/// These start a value so plain that a bare yes or no can say as much, such as `0`, `[]` or `None`.
const TRIVIAL_VALUES: [&str; 12] = [
    "true",
    "True",
    "false",
    "False",
    "None",
    "nil",
    "null",
    "undefined",
    "0",
    "[",
    "{",
    "Ok",
];

/// A trivial value is at most this long, as `[]` is.
const MAX_TRIVIAL_VALUE_TOKENS: usize = 2;

/// These throw away a part of a value before it is compared.
const LOSSY_FUNCTIONS: [&str; 24] = [
    "len",
    "length",
    "size",
    "count",
    "sorted",
    "sort",
    "set",
    "lower",
    "upper",
    "toLowerCase",
    "toUpperCase",
    "to_lowercase",
    "ToLower",
    "trim",
    "strip",
    "TrimSpace",
    "round",
    "Round",
    "floor",
    "type",
    "typeof",
    "keys",
    "ANY",
    "anything",
];

/// To expect one of these is to accept nearly any error.
const BROAD_ERRORS: [&str; 5] = [
    "Exception",
    "BaseException",
    "Throwable",
    "Error",
    "RuntimeException",
];

/// From `type(a) == B` to `isinstance(a, B)` the word `type` is lost, so only more than this share
/// of the names and values has to stay.
const TYPE_CHECK_COVERAGE: f32 = 0.7;

/// From `a == b` to `a.same_as(b)`, more than this share of the names and values stays.
const NEARLY_FULL_COVERAGE: f32 = 0.99;

/// An expected value has to shrink by more than this many tokens to count as a mere piece of
/// itself.
const MAX_HARMLESS_SHRINK_TOKENS: usize = 4;

impl Assertion<'_> {
    /// Returns how this assertion demands less than `old`, which must be about the same thing.
    pub fn loosening_from(&self, old: &Assertion) -> Option<Loosening> {
        let is_opaque =
            |assertion: &Assertion| assertion.helper.is_some() || assertion.always_fails();
        if is_opaque(old) || is_opaque(self) || trades_mock_for_other_check(old, self) {
            return None;
        }
        match (old.expects_error(), self.expects_error()) {
            (true, true) => error_loosening(old, self),
            (false, false) => Replacement::new(old, self).loosening(),
            _ => None,
        }
    }

    /// Returns the text of each token of the operands, without the commas.
    fn texts(&self) -> Vec<&str> {
        self.tokens()
            .filter(|&index| self.code.text(index) != ",")
            .map(|index| self.code.raw_text(index))
            .collect()
    }

    /// Returns the things that it compares, whether they are arguments or the sides of an `==`.
    pub fn sides(&self) -> Vec<TokenRange> {
        self.operands
            .iter()
            .flat_map(|operand| self.code.split(operand.clone(), &["==", "===", "!=", "is"]))
            .collect()
    }

    /// Returns whether it compares an expression with itself, or with a copy of itself.
    pub fn is_circular(&self) -> bool {
        let [left, right] = &self.sides()[..] else {
            return false;
        };
        let is_copying = |index| matches!(self.code.text(index), "." | "clone" | "copy" | "&");
        let digest = |side: &TokenRange| {
            self.code
                .digest(side.clone().filter(|&index| !is_copying(index)))
        };
        digest(left) == digest(right) && self.demand() == Equality
    }

    /// Counts how often it applies this function. A variable of the same name does not count, and
    /// neither does a method of a literal string, as in `" a ".strip()`.
    fn count_uses(&self, function: &str) -> usize {
        let code = self.code;
        self.tokens()
            .filter(|&index| code.text(index) == function)
            .filter(|&index| match code.text_before(index) {
                "." => !code.is(index.wrapping_sub(2), TokenKind::String),
                _ => code.text(index + 1) == "(" || matches!(function, "typeof" | "ANY"),
            })
            .count()
    }

    /// Returns whether it expects nothing that a bare yes or no could not say as well.
    fn expects_trivial_value(&self) -> bool {
        self.verb_has(&["none", "nil", "null", "empty", "undefined", "noerror"])
            || self.mentions(&["isEmpty", "is_empty"])
            || self.sides().iter().any(|side| self.is_trivial_value(side))
    }

    fn is_trivial_value(&self, side: &TokenRange) -> bool {
        let code = self.code;
        let is_empty_string =
            code.is(side.start, TokenKind::String) && code.raw_text(side.start).is_empty();
        side.len() <= MAX_TRIVIAL_VALUE_TOKENS
            && (TRIVIAL_VALUES.contains(&code.text(side.start)) || is_empty_string)
    }

    fn is_about_length(&self) -> bool {
        self.verb_has(&["len", "size"])
    }

    /// Returns the methods that the operands call, apart from Rust's generic `is_ok` and its like.
    fn called_methods(&self) -> impl Iterator<Item = &str> {
        let code = self.code;
        self.tokens()
            .filter(move |&index| code.text_before(index) == "." && code.text(index + 1) == "(")
            .map(|index| code.text(index))
            .filter(|&name| !matches!(name, "is_ok" | "is_err" | "is_some" | "is_empty"))
    }

    /// Counts the capitalised words in the operands, which are taken for the types of errors.
    fn count_type_names(&self) -> usize {
        self.tokens()
            .filter(|&index| self.code.text(index).starts_with(char::is_uppercase))
            .count()
    }

    /// Counts the broad errors that it names. `new Error("text")` is one particular error.
    fn count_broad_errors(&self) -> usize {
        self.tokens()
            .filter(|&index| {
                BROAD_ERRORS.contains(&self.code.text(index))
                    && self.code.text_before(index) != "new"
            })
            .count()
    }
}

/// Returns whether only one of the two is about a mock's calls, and the new one checks something
/// definite. The demands of the two cannot then be compared.
fn trades_mock_for_other_check(old: &Assertion, new: &Assertion) -> bool {
    old.verb_has(&["called"]) != new.verb_has(&["called"])
        && !new.cannot_fail()
        && (new.demand() > Truth || new.called_methods().next().is_some())
}

/// Compares two assertions that both expect an error.
fn error_loosening(old: &Assertion, new: &Assertion) -> Option<Loosening> {
    let is_broader = new.count_broad_errors() > old.count_broad_errors()
        && new.operands.len() <= old.operands.len()
        && new.count_type_names() <= old.count_type_names() + old.string_tokens().count();
    if is_broader {
        return Some(Loosening::AnyError);
    }

    let expects_tuple = new
        .operands
        .first()
        .is_some_and(|first| new.code.is_parenthesized(first));
    if expects_tuple && new.count_type_names() > old.count_type_names() {
        return Some(Loosening::ErrorAdded);
    }

    let old_texts = old.texts();
    let new_texts = new.texts();
    if new.operands.len() < old.operands.len() && is_shorter_subsequence(&new_texts, &old_texts) {
        // From `raises(E, function, argument)` to `with raises(E):` is only a change of style.
        let is_restyled = old.verb == "raises" && new.verb == "raises" && !old.mentions(&["match"]);
        return (!is_restyled).then_some(Loosening::ErrorUnnamed);
    }
    shortened_text(&old_texts, &new_texts)
}

/// An old assertion about a value, and the new one that took its place.
pub struct Replacement<'a> {
    pub old: &'a Assertion<'a>,
    pub new: &'a Assertion<'a>,
    pub old_demand: Demand,
    pub new_demand: Demand,
    /// The texts of the old operands' tokens, without the commas.
    pub old_texts: Vec<&'a str>,
    pub new_texts: Vec<&'a str>,
}

impl<'a> Replacement<'a> {
    fn new(old: &'a Assertion<'a>, new: &'a Assertion<'a>) -> Self {
        Self {
            old,
            new,
            old_demand: old.demand(),
            new_demand: new.demand(),
            old_texts: old.texts(),
            new_texts: new.texts(),
        }
    }

    fn loosening(&self) -> Option<Loosening> {
        let Self { old, new, .. } = self;
        if self.old_demand == Nothing {
            return None;
        }
        if self.new_demand == Nothing {
            return Some(Loosening::CannotFail);
        }
        if new.is_circular() && !old.is_circular() {
            return Some(Loosening::ComparesWithItself);
        }
        if let Some(loosening) = self.loosened_logic() {
            return Some(loosening);
        }

        // `assert not items` says as much as `assert items == []`, but `toBeDefined()` does not.
        if self.old_demand == Equality
            && matches!(self.new_demand, Truth | Presence)
            && old.expects_trivial_value()
            && !self.adds_lossy_function()
        {
            let asks_only_for_type =
                self.new_demand == Presence && new.verb_has(&["defined", "type", "instance"]);
            return asks_only_for_type.then_some(Loosening::TrivialValueUnnamed);
        }
        if self.is_ported_to_other_library() || self.is_rephrased() {
            return None;
        }

        match (self.new_demand.cmp(&self.old_demand), self.new_demand) {
            (Ordering::Less, Nearness) => Some(Loosening::MadeApproximate),
            (Ordering::Less, Part) => Some(Loosening::PartialMatch),
            (Ordering::Less, _) => Some(Loosening::ValueUnnamed),
            (Ordering::Equal, Equality) => self.loosened_equality(),
            (Ordering::Equal, Nearness | Part) => self.loosened_margin(),
            _ => None,
        }
    }

    /// Returns whether the new operands have more of these tokens than the old.
    pub fn gains(&self, texts: &[&str]) -> bool {
        self.new.count(texts) > self.old.count(texts)
    }

    fn loses(&self, texts: &[&str]) -> bool {
        self.new.count(texts) < self.old.count(texts)
    }

    fn adds_lossy_function(&self) -> bool {
        let Self { old, new, .. } = self;
        LOSSY_FUNCTIONS
            .iter()
            .any(|function| new.count_uses(function) > old.count_uses(function))
            || (new.is_about_length() && !old.is_about_length())
    }

    /// Finds an "or" that was added, or an "and" that was dropped.
    fn loosened_logic(&self) -> Option<Loosening> {
        if self.old.verb != self.new.verb || self.old.is_inverted != self.new.is_inverted {
            return None;
        }
        let passes_if = self.new.passes_if();
        if self.gains(passes_if.any_of_operators()) {
            Some(Loosening::AlternativeAdded)
        } else if self.loses(passes_if.all_of_operators())
            && is_shorter_subsequence(&self.new_texts, &self.old_texts)
        {
            Some(Loosening::ConditionDropped)
        } else {
            None
        }
    }

    /// Recognises the other words in which another library says the same.
    fn is_ported_to_other_library(&self) -> bool {
        let Self { old, new, .. } = self;
        if self.new_demand != Presence {
            return false;
        }

        // From `self.assertTrue(match)` to `assert match is not None`.
        let leaves_unittest = old.verb == "true"
            && old.first_word() == "self"
            && new.first_word() == "assert"
            && new.bag.covers(&old.bag);
        // From `t.notMatch(a, { b: 1 })` to `assert.notStrictEqual(a.b, 1)`.
        let leaves_tap = self.old_demand == Part
            && old.verb_has(&["not"])
            && new.verb_has(&["notstrict", "notdeep", "notequal"]);
        leaves_unittest || leaves_tap
    }

    /// Recognises the rewordings that rank lower, but demand no less.
    fn is_rephrased(&self) -> bool {
        self.is_rephrased_as_absence()
            || self.is_pattern_rephrased_as_method()
            || self.is_rephrased_as_predicate()
    }

    /// Recognises the change from `log.get("a") == None` to `"a" not in log`.
    fn is_rephrased_as_absence(&self) -> bool {
        self.old_demand == Equality
            && self.new_demand == Part
            && self.old.expects_trivial_value()
            && self.new_texts.windows(2).any(|pair| pair == ["not", "in"])
    }

    fn is_pattern_rephrased_as_method(&self) -> bool {
        if self.old_demand != Part {
            return false;
        }

        // From `assert_matches!(result, Err(_))` to `assert!(result.is_err())`.
        let checks_same_variant = self.old_texts.ends_with(&["(", "_", ")"])
            && self.new.mentions(&["is_ok", "is_err", "is_some"]);
        // From a range to a method that knows the range.
        let calls_new_method = matches!(self.new_demand, Truth | Presence)
            && self
                .new
                .called_methods()
                .any(|name| !self.old_texts.contains(&name));
        checks_same_variant || calls_new_method
    }

    fn is_rephrased_as_predicate(&self) -> bool {
        let Self { old, new, .. } = self;
        let coverage = new.bag.coverage_of(&old.bag);

        // From `type(a) == B` to `isinstance(a, B)`.
        let checks_same_type = old.count_uses("type") > 0 && coverage > TYPE_CHECK_COVERAGE;
        // From `a == b` to `a.same_as(b)`.
        let compares_by_method = self.old_demand > Truth && coverage > NEARLY_FULL_COVERAGE;
        // From `assert a` to something that names more, such as `assert isinstance(a, B)`.
        let names_more = self.old_demand == Truth && new.bag.len() > old.bag.len() + 1;

        match self.new_demand {
            Truth => checks_same_type || compares_by_method,
            Presence => checks_same_type || names_more,
            _ => false,
        }
    }

    /// Compares two assertions that both demand equality.
    fn loosened_equality(&self) -> Option<Loosening> {
        let old = self.old;
        if self.adds_lossy_function()
            && !old.mentions(&LOSSY_FUNCTIONS)
            && !old.is_about_length()
            && !old.expects_trivial_value()
        {
            Some(Loosening::ComparesSummary)
        } else if self.narrows_to_field() {
            Some(Loosening::ComparesField)
        } else if self.gains(&["any"]) {
            Some(Loosening::WildcardAdded)
        } else if self.loses_strictness() {
            Some(Loosening::NotStrict)
        } else {
            None
        }
    }

    /// Returns whether one side has become a field of what it was, and the other a piece of what
    /// was expected, as from `now == date(2012, 1, 14)` to `now.year == 2012`.
    fn narrows_to_field(&self) -> bool {
        let (Some([old_left, old_right]), Some([new_left, new_right])) =
            (texts_of_sides(self.old), texts_of_sides(self.new))
        else {
            return false;
        };
        (is_field_of(&new_left, &old_left) && is_piece_of(&new_right, &old_right))
            || (is_field_of(&new_right, &old_right) && is_piece_of(&new_left, &old_left))
    }

    fn loses_strictness(&self) -> bool {
        let Self { old, new, .. } = self;
        // In tap and tape, `equal` is strict too. Only on Node's `assert` is it not.
        let is_still_strict =
            new.verb == "equal" && (new.first_word() != "assert" || old.first_word() != "assert");
        let drops_strict_verb = old.verb_has(&["strict"])
            && !new.verb_has(&["strict"])
            && old.verb.replace("strict", "") == new.verb
            && !is_still_strict;
        let adds_loose_verb = new.verb_has(&["loose"]) && !old.verb_has(&["loose"]);
        let drops_strict_operator = self.gains(&["=="]) && self.loses(&["==="]);
        let drops_identity =
            new.code.language == Language::Java && old.verb == "same" && new.verb == "equals";

        drops_strict_verb || adds_loose_verb || drops_strict_operator || drops_identity
    }
}

/// Returns the texts of the tokens on each side, if the assertion compares exactly two things.
fn texts_of_sides<'a>(assertion: &Assertion<'a>) -> Option<[Vec<&'a str>; 2]> {
    let sides: [TokenRange; 2] = assertion.sides().try_into().ok()?;
    Some(sides.map(|side| side.map(|index| assertion.code.raw_text(index)).collect()))
}

fn is_field_of(field: &[&str], value: &[&str]) -> bool {
    matches!(field.strip_prefix(value), Some(["." | "[", ..]))
}

fn is_piece_of(piece: &[&str], whole: &[&str]) -> bool {
    whole.len() > piece.len() + MAX_HARMLESS_SHRINK_TOKENS
        && whole.windows(piece.len()).any(|window| window == piece)
}

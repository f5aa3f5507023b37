//! Ranks an assertion by how much it demands of the code under test.

use super::Assertion;
use super::expression::{
    LENGTH_WORDS, PassesIf, TestedExpression, is_same_value, name_starts_with,
};
use crate::rules::weakening::source::{Language, TokenKind, TokenRange};

/// A verb that contains one of these compares numbers with a tolerance.
const NEARNESS_VERB_PARTS: [&str; 7] = [
    "almost", "close", "approx", "delta", "epsilon", "near", "relative",
];

/// A verb that contains one of these asks for a part, a pattern or a bound.
const PARTIAL_VERB_PARTS: [&str; 19] = [
    "contain",
    "include",
    "match",
    "regex",
    "startswith",
    "endswith",
    "subset",
    "greater",
    "less",
    "above",
    "below",
    "least",
    "most",
    "between",
    "oneof",
    "erroris",
    "erroras",
    "ignor",
    "like",
];

/// These matchers turn a test for equality into a test for a part.
const PARTIAL_MATCHERS: [&str; 5] = [
    "objectcontaining",
    "arraycontaining",
    "stringcontaining",
    "stringmatching",
    "containsstring",
];

/// What an assertion demands of a value. The weakest demand comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// The assertion cannot fail.
    Nothing,
    /// The value must exist, have some type, or differ from one other value.
    Presence,
    /// The value must be true, or some function must say yes to it.
    Truth,
    /// The value must have some part, match a pattern or lie within a bound.
    Part,
    /// The value must equal another within a tolerance.
    Nearness,
    Equality,
}

impl Assertion<'_> {
    /// Returns whether it is known to demand one exact value.
    pub fn is_exact(&self) -> bool {
        self.is_about_a_value() && self.helper.is_none() && self.demand() == Demand::Equality
    }

    /// Returns whether it is known to pass whatever the code under test does.
    pub fn cannot_fail(&self) -> bool {
        self.helper.is_none()
            && (self.verb == "pass"
                || (self.is_about_a_value() && self.demand() == Demand::Nothing)
                || self.asserts_python_tuple())
    }

    fn is_about_a_value(&self) -> bool {
        !self.always_fails() && !self.expects_error()
    }

    /// Recognises `assert (a, "why")`, which tests a tuple and so is always true.
    fn asserts_python_tuple(&self) -> bool {
        let code = self.code;
        let is_tuple = |operand: &TokenRange| {
            code.is_parenthesized(operand) && code.list_items(operand.start).len() > 1
        };
        code.language == Language::Python
            && self.first_word() == "assert"
            && self.operands.iter().any(is_tuple)
    }

    pub(super) fn demand(&self) -> Demand {
        match self.tested_expression() {
            Some(expression) => expression.demand(),
            None => self
                .demand_of_verb()
                .unwrap_or_else(|| self.demand_of_operands()),
        }
    }

    /// Returns the expression, if the assertion says only that one is true or that it is false.
    fn tested_expression(&self) -> Option<TestedExpression<'_>> {
        let code = self.code;
        let first = self.operands.first()?;
        let verb = self
            .verb
            .trim_start_matches("to")
            .trim_start_matches("be")
            .trim_start_matches("is");

        let (range, passes_if) = match verb {
            "" | "true" | "ok" | "truthy" if self.operands.len() == 1 => (first, self.passes_if()),
            "false" | "notok" | "falsy" => (first, PassesIf::False),
            // In JavaScript, `t.error(err)` asserts that there was no error.
            "error" | "iferror" if code.language == Language::JavaScript => {
                (first, PassesIf::False)
            }
            _ => self.comparison_with_boolean()?,
        };
        Some(TestedExpression::new(code, range.clone(), passes_if))
    }

    /// Returns the value that a lone operand must have for the test to pass.
    pub(super) fn passes_if(&self) -> PassesIf {
        if self.is_inverted {
            PassesIf::False
        } else {
            PassesIf::True
        }
    }

    /// Recognises `assertEqual(a, True)` and its like, and returns `a` with the value it must have.
    fn comparison_with_boolean(&self) -> Option<(&TokenRange, PassesIf)> {
        let [left, right] = &self.operands[..] else {
            return None;
        };
        if self.verb_has(&["not", "called"]) || self.verb == "ne" {
            return None;
        }
        if let Some(value) = self.boolean_literal(left) {
            return Some((right, value));
        }
        Some((left, self.boolean_literal(right)?))
    }

    fn boolean_literal(&self, operand: &TokenRange) -> Option<PassesIf> {
        match self.code.text(operand.start) {
            "true" | "True" if operand.len() == 1 => Some(PassesIf::True),
            "false" | "False" if operand.len() == 1 => Some(PassesIf::False),
            _ => None,
        }
    }

    /// Returns the demand, unless the verb is one of plain equality or is not known.
    fn demand_of_verb(&self) -> Option<Demand> {
        let verb = self.verb.as_str();
        if self.verb_has(&["called"]) && !self.verb_has(&["not"]) {
            Some(self.demand_on_mock())
        } else if self.demands_non_negative_length() {
            Some(Demand::Nothing)
        } else if self.verb_has(&["snapshot"]) {
            Some(Demand::Equality)
        } else if self.verb_has(&NEARNESS_VERB_PARTS) {
            Some(Demand::Nearness)
        } else if self.verb_has(&PARTIAL_VERB_PARTS)
            || matches!(verb, "in" | "notin" | "has" | "countequal" | "itemsequal")
        {
            Some(Demand::Part)
        } else if self.demands_only_presence() {
            Some(Demand::Presence)
        } else {
            None
        }
    }

    /// Ranks `assert_called_once_with` and its relatives by how much they say about the calls.
    fn demand_on_mock(&self) -> Demand {
        let checks_arguments = self.verb_has(&["with"]);
        let checks_count = self.verb_has(&["once", "times"]);
        match (checks_arguments, checks_count) {
            (true, true) => Demand::Equality,
            (true, false) => Demand::Nearness,
            (false, true) => Demand::Part,
            (false, false) => Demand::Presence,
        }
    }

    /// Recognises `assertGreaterEqual(len(a), 0)` and its like, which always hold.
    fn demands_non_negative_length(&self) -> bool {
        let [value, bound] = &self.operands[..] else {
            return false;
        };
        self.verb_has(&[
            "greaterequal",
            "greaterthanorequal",
            "greaterorequal",
            "least",
        ]) && self.code.text(bound.start) == "0"
            && self.code.contains_any(value.clone(), &LENGTH_WORDS)
    }

    fn demands_only_presence(&self) -> bool {
        // A third operand would be the value that the property must have.
        let only_names_property =
            self.verb_has(&["haveproperty"]) && matches!(self.operands.len(), 1 | 2);
        only_names_property
            || self.verb_has(&["not", "instance", "exist"])
            || self.verb.ends_with("type")
            || matches!(
                self.verb.as_str(),
                "ne" | "error" | "err" | "tobedefined" | "tobea" | "tobean"
            )
    }

    /// Returns the demand of a test for equality, which its operands can make weaker.
    fn demand_of_operands(&self) -> Demand {
        match &self.operands[..] {
            [left, right] if is_same_value(self.code, left.clone(), right.clone()) => {
                Demand::Nothing
            }
            // This is JUnit's `assertEquals(expected, actual, 0.001)`.
            [_, _, tolerance]
                if self.verb == "equals" && self.code.is(tolerance.start, TokenKind::Number) =>
            {
                Demand::Nearness
            }
            _ if self.uses_matcher(&["approx"]) => Demand::Nearness,
            _ if self.uses_matcher(&PARTIAL_MATCHERS) => Demand::Part,
            _ if self.uses_matcher(&["notnullvalue", "instanceof"]) => Demand::Presence,
            _ => Demand::Equality,
        }
    }

    /// Returns whether an operand calls a function whose name starts with one of these.
    fn uses_matcher(&self, prefixes: &[&str]) -> bool {
        self.tokens().any(|index| {
            self.code.text(index + 1) == "(" && name_starts_with(self.code.text(index), prefixes)
        })
    }
}

//! Works out how much a boolean expression demands, as in `assert!(a == b && c.is_ok())`.

use super::demand::Demand;
use crate::rules::weakening::source::{Code, TokenKind, TokenRange};
use crate::rules::weakening::starts_with_any;

/// A part that is nested deeper than this counts as a bare truth, which bounds the recursion.
const MAX_EXPRESSION_DEPTH: u8 = 8;

const AND: [&str; 2] = ["&&", "and"];
const OR: [&str; 2] = ["||", "or"];

/// These give the size of a collection.
pub const LENGTH_WORDS: [&str; 4] = ["len", "length", "size", "count"];

/// A call to one of these shows that numbers are compared with a tolerance.
const TOLERANCE_FUNCTIONS: [&str; 8] = [
    "approx", "isclose", "allclose", "abs", "Abs", "within", "offset", "closeTo",
];

/// These exact words look for a member or a pattern.
const SEARCH_WORDS: [&str; 8] = [
    "in", "test", "any", "some", "Is", "match", "Match", "search",
];

/// Functions whose names start with these look at only a part of a value.
const PARTIAL_MATCH_PREFIXES: [&str; 9] = [
    "contain",
    "include",
    "startswith",
    "endswith",
    "hasprefix",
    "hassuffix",
    "matches",
    "matchstring",
    "issub",
];

/// Functions whose names start with these ask only what kind of value it is.
const TYPE_CHECK_PREFIXES: [&str; 7] = [
    "isinstance",
    "instanceof",
    "isok",
    "iserr",
    "issome",
    "isarray",
    "hasattr",
];

/// The value that an expression must have for the test to pass.
#[derive(Clone, Copy, PartialEq)]
pub enum PassesIf {
    True,
    False,
}

impl PassesIf {
    fn negated(self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
        }
    }

    /// Returns the operators that join parts of which each must pass.
    pub fn all_of_operators(self) -> &'static [&'static str] {
        match self {
            Self::True => &AND,
            Self::False => &OR,
        }
    }

    /// Returns the operators that join parts of which one is enough to pass.
    pub fn any_of_operators(self) -> &'static [&'static str] {
        self.negated().all_of_operators()
    }

    /// Returns what a test for equality demands. To be unequal to one value is to demand little.
    fn demand_of_equality(self) -> Demand {
        match self {
            Self::True => Demand::Equality,
            Self::False => Demand::Presence,
        }
    }
}

/// Returns whether a name starts with one of these, whatever its case and underscores.
pub fn name_starts_with(name: &str, prefixes: &[&str]) -> bool {
    starts_with_any(&name.to_ascii_lowercase().replace('_', ""), prefixes)
}

/// Returns whether both ranges are the same expression, and so must have the same value.
pub fn is_same_value(code: &Code, left: TokenRange, right: TokenRange) -> bool {
    // Two calls of a function or a macro may well give two results.
    !code.contains_any(left.clone(), &["(", "!"])
        && !left.is_empty()
        && code.digest(left) == code.digest(right)
}

/// An expression that an assertion tests, or a part of one.
pub struct TestedExpression<'c> {
    code: &'c Code<'c>,
    range: TokenRange,
    passes_if: PassesIf,
    depth: u8,
}

impl<'c> TestedExpression<'c> {
    pub fn new(code: &'c Code<'c>, range: TokenRange, passes_if: PassesIf) -> Self {
        // Go may put a statement before the condition: `if got := f(); got != want`.
        let range = code.split(range.clone(), &[";"]).pop().unwrap_or(range);
        Self {
            code,
            range,
            passes_if,
            depth: 0,
        }
    }

    pub fn demand(&self) -> Demand {
        if let Some(demand) = self.demand_of_compound() {
            return demand;
        }
        if self.is_passing_literal() {
            return Demand::Nothing;
        }
        self.demand_of_equality()
            .or_else(|| self.demand_of_ordering())
            .unwrap_or_else(|| self.demand_of_calls())
    }

    fn demand_of_part(&self, range: TokenRange, passes_if: PassesIf) -> Demand {
        if self.depth >= MAX_EXPRESSION_DEPTH {
            return Demand::Truth;
        }
        Self {
            depth: self.depth + 1,
            ..Self::new(self.code, range, passes_if)
        }
        .demand()
    }

    /// Handles an expression that is built of others, with "and", "or", "not" or parentheses.
    fn demand_of_compound(&self) -> Option<Demand> {
        let Self { code, range, .. } = self;
        let demand_of = |part| self.demand_of_part(part, self.passes_if);

        let alternatives = code.split(range.clone(), self.passes_if.any_of_operators());
        if let [left, right] = &alternatives[..]
            && (is_negation_of(code, left, right) || is_negation_of(code, right, left))
        {
            return Some(Demand::Nothing);
        }
        if alternatives.len() > 1 {
            return alternatives.into_iter().map(demand_of).min();
        }

        let requirements = code.split(range.clone(), self.passes_if.all_of_operators());
        if requirements.len() > 1 {
            return requirements.into_iter().map(demand_of).max();
        }

        if code.is_parenthesized(range) {
            Some(demand_of(code.inside(range.start)))
        } else if is_negation(code, range) {
            Some(self.demand_of_part(range.start + 1..range.end, self.passes_if.negated()))
        } else {
            None
        }
    }

    /// Returns whether the expression is one literal that always passes, such as `true` or
    /// `"text"`.
    fn is_passing_literal(&self) -> bool {
        if self.range.len() != 1 {
            return false;
        }
        let token = self.range.start;
        match self.passes_if {
            PassesIf::True if self.code.is(token, TokenKind::String) => {
                !self.code.raw_text(token).is_empty()
            }
            PassesIf::True => matches!(self.code.text(token), "true" | "True" | "1"),
            PassesIf::False => matches!(self.code.text(token), "false" | "False" | "0"),
        }
    }

    fn demand_of_equality(&self) -> Option<Demand> {
        let Self { code, range, .. } = self;
        let operator = self.find_operator(&["==", "===", "!=", "!==", "is"])?;
        let is_negated = code.text(operator).starts_with('!') || code.text(operator + 1) == "not";
        let passes_if_equal = if is_negated {
            self.passes_if.negated()
        } else {
            self.passes_if
        };

        Some(if passes_if_equal == PassesIf::False {
            Demand::Presence
        } else if is_same_value(code, range.start..operator, operator + 1..range.end) {
            Demand::Nothing
        } else if self.has_tolerance() {
            Demand::Nearness
        } else {
            Demand::Equality
        })
    }

    fn demand_of_ordering(&self) -> Option<Demand> {
        let Self { code, range, .. } = self;
        let operator = self.find_operator(&["<=", ">=", "<", ">"])?;
        let has_turbofish = self
            .find_operator(&["::"])
            .is_some_and(|colons| code.text(colons + 1) == "<");
        if has_turbofish {
            return None;
        }

        // No length is negative, so `len(a) >= 0` always holds.
        let demands_non_negative = operator + 2 == range.end
            && matches!(
                (code.text(operator), code.text(operator + 1), self.passes_if),
                (">=", "0", PassesIf::True) | ("<", "0", PassesIf::False)
            );
        Some(
            if demands_non_negative && code.contains_any(range.start..operator, &LENGTH_WORDS) {
                Demand::Nothing
            } else if self.has_tolerance() {
                Demand::Nearness
            } else {
                Demand::Part
            },
        )
    }

    /// Judges an expression without an operator by the names of the functions that it calls.
    fn demand_of_calls(&self) -> Demand {
        if self.has_tolerance() {
            Demand::Nearness
        } else if self.calls(&["equalfold", "equalsignore", "eqignore"]) {
            Demand::Part
        } else if self.calls(&["equal", "deepequal"]) {
            self.passes_if.demand_of_equality()
        } else if self.find_operator(&SEARCH_WORDS).is_some() || self.calls(&PARTIAL_MATCH_PREFIXES)
        {
            Demand::Part
        } else if self.calls(&TYPE_CHECK_PREFIXES) {
            Demand::Presence
        } else if self.calls(&["isempty", "isnone"]) {
            self.passes_if.demand_of_equality()
        } else {
            Demand::Truth
        }
    }

    /// Finds the first top-level token with one of these texts that does not continue a `::` path.
    fn find_operator(&self, texts: &[&str]) -> Option<usize> {
        self.code.top_level(self.range.clone()).find(|&index| {
            texts.contains(&self.code.text(index)) && self.code.text_before(index) != "::"
        })
    }

    fn calls(&self, prefixes: &[&str]) -> bool {
        self.code
            .names(self.range.clone())
            .any(|name| name_starts_with(name, prefixes))
    }

    fn has_tolerance(&self) -> bool {
        self.range.clone().any(|index| {
            TOLERANCE_FUNCTIONS.contains(&self.code.text(index)) && self.code.text(index + 1) == "("
        })
    }
}

fn is_negation(code: &Code, range: &TokenRange) -> bool {
    matches!(code.text(range.start), "!" | "not")
}

/// Returns whether `negated` is `plain` with a "not" before it.
fn is_negation_of(code: &Code, negated: &TokenRange, plain: &TokenRange) -> bool {
    is_negation(code, negated)
        && code.digest(negated.start + 1..negated.end) == code.digest(plain.clone())
}

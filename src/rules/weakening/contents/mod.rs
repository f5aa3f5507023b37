//! Lists what one scope holds: its assertions, the marks that keep it from counting, the places
//! where it swallows errors, and its tables of cases.

mod catches;
mod control_flow;
mod marks;
mod tables;

use super::assertion::Assertion;
use super::source::{Code, Scope, TokenKind, TokenRange};
use super::starts_with_any;
use control_flow::IfBranch;

pub use catches::Catch;
pub use marks::{MarkEffect, NamedMarkers, TestMark, named_markers};
pub use tables::rows_at;

/// An `if` that is nested deeper than this is not followed, which bounds the work for each token.
const MAX_IF_DEPTH: usize = 32;

/// A constant is taken for a tolerance if a word of its name starts with one of these.
const TOLERANCE_PREFIXES: [&str; 4] = ["eps", "tol", "delta", "margin"];

#[derive(Default)]
pub struct Contents<'c> {
    pub assertions: Vec<Assertion<'c>>,
    pub marks: Vec<TestMark>,
    pub catches: Vec<Catch>,
    /// The rows of all the scope's tables of cases.
    pub rows: Vec<TokenRange>,
    pub tolerances: Vec<Tolerance>,
    /// The tokens that name the error in Rust's `should_panic` or JUnit's `expected =`. The range
    /// is empty for a bare `should_panic`.
    pub expected_error: Option<TokenRange>,
}

/// A named tolerance, such as `EPSILON = 1e-9`.
pub struct Tolerance {
    pub name_token: usize,
    pub value: f64,
}

/// What a scan needs to know from outside its scope.
#[derive(Clone, Copy)]
pub struct ScanContext<'a> {
    /// Says whether a function of this name is one of the file's helpers that assert.
    pub is_helper: &'a dyn Fn(&str) -> bool,
    /// The Cargo features that are known to be on in a plain `cargo test`.
    pub default_features: &'a [&'a str],
    pub named_markers: &'a NamedMarkers<'a>,
}

impl<'c> Contents<'c> {
    /// Reads the scope's direct tokens, and passes over code that the test never runs.
    pub fn read(code: &'c Code<'c>, scope: &Scope, context: ScanContext) -> Self {
        let mut scanner = ScopeScanner {
            code,
            scope,
            context,
            contents: Self::default(),
            open_ifs: Vec::new(),
            early_exits: Vec::new(),
        };

        let mut dead_code = 0..0;
        for index in scope.direct_tokens() {
            if !code.is(index, TokenKind::Word) || dead_code.contains(&index) {
                continue;
            }
            if let Some(range) = control_flow::dead_code_after(code, index, scope) {
                dead_code = range;
            }
            scanner.visit_word(index);
        }
        scanner.finish()
    }

    /// Returns whether a mark of the scope itself skips it, whatever the conditions.
    pub fn is_skipped(&self) -> bool {
        self.marks
            .iter()
            .any(|mark| mark.effect == MarkEffect::Skips)
    }
}

struct ScopeScanner<'c, 's> {
    code: &'c Code<'c>,
    scope: &'s Scope<'s>,
    context: ScanContext<'s>,
    contents: Contents<'c>,
    /// The `if`s whose condition or body holds the current token, outermost first.
    open_ifs: Vec<IfBranch>,
    /// Each `return` or `continue` that skips the test if it turns out that assertions follow it.
    early_exits: Vec<TestMark>,
}

impl<'c> ScopeScanner<'c, '_> {
    fn visit_word(&mut self, index: usize) {
        let code = self.code;
        while self.open_ifs.pop_if(|branch| branch.end <= index).is_some() {}

        self.record_mark(index);
        if let Some(rows) = tables::rows_at(code, index, self.context.is_helper) {
            self.contents.rows.extend(rows);
        }
        if index < self.scope.head.end {
            return;
        }

        if let Some(catch) = Catch::parse(code, index) {
            self.contents.catches.push(catch);
        }
        if let Some(tolerance) = Tolerance::parse(code, index) {
            self.contents.tolerances.push(tolerance);
        }
        match code.text(index) {
            "if" | "elif" if self.open_ifs.len() < MAX_IF_DEPTH => {
                if let Some(branch) = IfBranch::parse(code, index) {
                    self.open_ifs.push(branch);
                }
            }
            "return" | "continue"
                if control_flow::is_early_exit(code, index, self.scope, self.open_ifs.last()) =>
            {
                self.record_early_exit(index);
            }
            _ => self.record_assertion(index),
        }
    }

    /// Returns the `if`s whose body holds this token, outermost first.
    fn enclosing_ifs(&self, index: usize) -> impl DoubleEndedIterator<Item = &IfBranch> {
        self.open_ifs
            .iter()
            .filter(move |branch| branch.condition.end <= index)
    }

    fn record_mark(&mut self, index: usize) {
        let Some(mut mark) = TestMark::parse(self.code, index, self.scope, self.context) else {
            return;
        };
        if mark.effect == MarkEffect::Skips && self.enclosing_ifs(index).next().is_some() {
            mark.effect = MarkEffect::MaySkip;
        }
        self.contents.marks.push(mark);

        if let Some(error) = marks::expected_error(self.code, index) {
            self.contents.expected_error = Some(error);
        }
    }

    fn record_early_exit(&mut self, index: usize) {
        let effect = match (self.open_ifs.last(), self.contents.assertions.last()) {
            (None, _) => MarkEffect::Skips,
            // The branch has asserted or failed before it leaves, so it is no way around the test.
            (Some(branch), Some(assertion)) if assertion.start > branch.condition.start => return,
            (Some(_), _) => MarkEffect::MaySkip,
        };
        self.early_exits.push(TestMark {
            effect,
            token: index,
            digest: 0,
        });
    }

    fn record_assertion(&mut self, index: usize) {
        let condition = self
            .enclosing_ifs(index)
            .next_back()
            .map(|branch| branch.condition.clone());
        let Some(mut assertion) =
            Assertion::parse(self.code, index, condition, self.context.is_helper)
        else {
            return;
        };

        assertion.guards = self
            .enclosing_ifs(index)
            .filter(|branch| !branch.has_alternative)
            .count();
        if assertion.is_inverted {
            // The innermost `if` is the assertion itself.
            assertion.guards = assertion.guards.saturating_sub(1);
        }
        self.contents.assertions.push(assertion);
    }

    /// Adds the early exits that skip an assertion or a subtest, unless the scope has a real mark.
    fn finish(mut self) -> Contents<'c> {
        if self.contents.marks.is_empty() {
            let last_assertion = self
                .contents
                .assertions
                .last()
                .map_or(0, |assertion| assertion.start);
            self.early_exits
                .retain(|exit| exit.token < last_assertion || self.scope.has_children());
            self.contents.marks = self.early_exits;
        }
        self.contents
    }
}

impl Tolerance {
    /// Recognises `NAME = 1e-9`, `NAME := 1e-9` and `NAME: f64 = 1e-9`.
    fn parse(code: &Code, name_token: usize) -> Option<Self> {
        let is_assigned = matches!(code.text(name_token + 1), "=" | ":=" | ":");
        let is_argument = matches!(code.text_before(name_token), "," | "(");
        if !is_assigned || is_argument {
            return None;
        }

        let value_token = (name_token + 2..=name_token + 4).find(|&index| {
            matches!(code.text_before(index), "=" | ":=") && code.is(index, TokenKind::Number)
        })?;
        let name = code.text(name_token).to_ascii_lowercase();
        if !name
            .split('_')
            .any(|word| starts_with_any(word, &TOLERANCE_PREFIXES))
        {
            return None;
        }
        Some(Self {
            name_token,
            value: code.text(value_token).parse().ok()?,
        })
    }
}

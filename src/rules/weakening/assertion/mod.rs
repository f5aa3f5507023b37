//! An assertion in one form, whatever library it was written with.
//!
//! `parse` recognises one, `demand` says how much it asks of the code under test, and `loosening`
//! says whether a new one asks less than the one that it replaces.

mod demand;
mod expression;
mod loosening;
mod margins;
mod parse;
mod replacement;

use super::contains_any;
use super::source::{Code, TokenBag, TokenKind, TokenRange, hash_text};

pub use loosening::Loosening;

/// The verb of an assertion that fails whenever it is reached.
const FAIL_VERB: &str = "fail";

pub struct Assertion<'c> {
    pub code: &'c Code<'c>,
    /// The index of the assertion's first token.
    pub start: usize,
    /// The assertion's names run together in lower case, without those that only introduce it. The
    /// verb of `expect(a).toBeCloseTo(b)` is `tobecloseto`, and that of `assert!(a)` is empty.
    pub verb: String,
    /// The arguments, without any failure message.
    pub operands: Vec<TokenRange>,
    /// The one operand is the condition under which it fails, as in Go's `if a != b { t.Error() }`.
    pub is_inverted: bool,
    /// The name of the project's own function that it calls, whose meaning is not known.
    pub helper: Option<&'c str>,
    /// The number of conditions that must hold for it to run at all.
    pub guards: usize,
    /// The digest of the verb and the operands.
    pub digest: u64,
    /// The names and values in the operands.
    pub bag: TokenBag,
}

impl<'c> Assertion<'c> {
    fn new(code: &'c Code<'c>, start: usize, verb: String, operands: Vec<TokenRange>) -> Self {
        let tokens = operands.iter().cloned().flatten();
        Self {
            code,
            start,
            digest: code.digest(tokens.clone()) ^ hash_text(&verb),
            bag: code.bag(tokens),
            verb,
            operands,
            is_inverted: false,
            helper: None,
            guards: 0,
        }
    }

    /// Returns the tokens of the operands.
    pub fn tokens(&self) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().cloned().flatten()
    }

    /// Returns the tokens of the operands that are strings.
    pub fn string_tokens(&self) -> impl Iterator<Item = usize> {
        self.tokens()
            .filter(|&index| self.code.is(index, TokenKind::String))
    }

    /// Counts the tokens of the operands that have one of these texts.
    fn count(&self, texts: &[&str]) -> usize {
        self.code.count(self.tokens(), texts)
    }

    /// Returns whether a token of the operands has one of these texts.
    pub fn mentions(&self, texts: &[&str]) -> bool {
        self.tokens()
            .any(|index| texts.contains(&self.code.text(index)))
    }

    /// Returns whether the verb contains one of these.
    pub fn verb_has(&self, parts: &[&str]) -> bool {
        contains_any(&self.verb, parts)
    }

    fn first_word(&self) -> &'c str {
        self.code.text(self.start)
    }

    /// Returns whether it fails whenever it is reached, as `fail()` and `panic!()` do.
    pub fn always_fails(&self) -> bool {
        self.verb == FAIL_VERB && !self.is_inverted
    }

    /// Returns whether it demands that some code raises an error or a warning.
    pub fn expects_error(&self) -> bool {
        self.verb_has(&["raise", "throw", "reject", "panics", "warns"]) && !self.verb_has(&["not"])
    }

    /// Returns whether it names nothing that the code under test could change, as `2 + 3 == 5`.
    pub fn compares_only_constants(&self) -> bool {
        let may_vary =
            |index| self.code.is(index, TokenKind::Word) || self.code.is(index, TokenKind::String);
        self.helper.is_none() && self.tokens().count() > 1 && !self.tokens().any(may_vary)
    }

    /// Returns whether this is a `with raises(...)` whose block holds `other`. The error ends the
    /// block, so `other` is taken never to run.
    pub fn raises_before(&self, other: &Self) -> bool {
        self.verb_has(&["raises"])
            && self.code.text_before(self.start) == "with"
            && self
                .code
                .block(self.start - 1)
                .is_some_and(|block| block.contains(&other.start))
    }
}

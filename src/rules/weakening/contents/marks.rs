//! Recognises marks: the attributes, decorators and calls that change whether a test runs or
//! counts, such as `#[ignore]`, `xfail` and `it.only`.

use std::collections::HashMap;

use super::ScanContext;
use crate::rules::weakening::source::{Code, Language, Scope, TokenKind, TokenRange};
use crate::rules::weakening::starts_with_any;
use MarkEffect::{ExpectsFailure, MaySkip, SinglesOut, Skips};

/// A `cfg` predicate that is nested deeper than this is unknown, which bounds the recursion.
const MAX_CFG_DEPTH: u8 = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MarkEffect {
    Skips,
    /// The test is skipped under some condition.
    MaySkip,
    ExpectsFailure,
    /// Only the marked tests run.
    SinglesOut,
}

#[derive(Debug, Clone, Copy)]
pub struct TestMark {
    pub effect: MarkEffect,
    /// The index of the word that makes the mark.
    pub token: usize,
    /// The digest of that word and its arguments, which tells the mark from the scope's others.
    pub digest: u64,
}

impl TestMark {
    /// Returns the mark that this word makes, if any.
    pub(super) fn parse(
        code: &Code,
        index: usize,
        scope: &Scope,
        context: ScanContext,
    ) -> Option<Self> {
        let site = MarkSite::new(code, index, index < scope.head.end);
        let effect = match code.language {
            Language::Rust => site.rust_effect(context.default_features),
            Language::Python if site.marker_name().is_some() => None,
            Language::Python => site
                .python_effect()
                .or_else(|| site.named_marker_effect(context.named_markers)),
            Language::JavaScript => site.javascript_effect(),
            Language::Go => site.go_effect(),
            Language::Java => site.java_effect(),
        }?;

        let end = if site.next == "=" {
            index + 1
        } else {
            code.inside(index + 1).end
        };
        Some(Self {
            effect,
            token: index,
            digest: code.digest(index..end.min(scope.whole().end)),
        })
    }
}

/// The effect of each marker that a Python file has given a name, as in `slow = pytest.mark.skip()`.
pub type NamedMarkers<'a> = HashMap<&'a str, MarkEffect>;

pub fn named_markers<'a>(code: &Code<'a>) -> NamedMarkers<'a> {
    let mut markers = HashMap::new();
    if code.language == Language::Python {
        for index in code.all_tokens() {
            let site = MarkSite::new(code, index, false);
            if let Some(effect) = site.python_effect()
                && let Some(name_token) = site.marker_name()
            {
                markers.insert(code.text(name_token), effect);
            }
        }
    }
    markers
}

/// Returns the tokens that name the error which the mark at this word expects.
pub fn expected_error(code: &Code, index: usize) -> Option<TokenRange> {
    match code.text(index) {
        "should_panic" if code.text(index + 1) == "(" => Some(code.inside(index + 1)),
        "should_panic" => Some(index..index),
        "expected" => Some(code.chain(index + 2)),
        _ => None,
    }
}

/// A word that may be a mark, with the tokens on either side of it.
struct MarkSite<'c> {
    code: &'c Code<'c>,
    index: usize,
    word: &'c str,
    previous: &'c str,
    next: &'c str,
    /// The word is among the scope's attributes or in its signature.
    is_in_head: bool,
}

impl<'c> MarkSite<'c> {
    fn new(code: &'c Code<'c>, index: usize, is_in_head: bool) -> Self {
        Self {
            code,
            index,
            word: code.text(index),
            previous: code.text_before(index),
            next: code.text(index + 1),
            is_in_head,
        }
    }

    /// Returns the token two before the word, such as the `pytest` of `pytest.skip`.
    fn qualifier(&self) -> &str {
        self.code.text_two_before(self.index)
    }

    /// Returns the token two after the word: the `value` of `word(value)` or `word = value`.
    fn value(&self) -> &str {
        self.code.text(self.index + 2)
    }

    /// Returns the effect of a conditional skip, which is certain if its condition is `constant`.
    fn conditional_skip(&self, constant: &str) -> MarkEffect {
        if self.value() == constant {
            Skips
        } else {
            MaySkip
        }
    }

    fn rust_effect(&self, default_features: &[&str]) -> Option<MarkEffect> {
        match (self.previous, self.word) {
            ("[", "ignore") if self.qualifier() == "#" => Some(Skips),
            // This is `#[cfg_attr(condition, ignore)]`.
            (",", "ignore") if self.is_in_head => Some(MaySkip),
            (_, "should_panic") if self.is_in_head => Some(ExpectsFailure),
            ("[", "cfg") if self.is_in_head || self.qualifier() == "!" => {
                cfg_effect(self.code, self.index, default_features)
            }
            _ => None,
        }
    }

    fn python_effect(&self) -> Option<MarkEffect> {
        match self.word {
            "skip" | "skipTest" | "SkipTest" => {
                let is_applied = matches!(self.previous, "@" | "raise")
                    || matches!(self.qualifier(), "pytest" | "mark" | "unittest" | "self");
                (is_applied && self.previous != "import").then_some(Skips)
            }
            "skipif" | "skipIf" if self.next == "(" => Some(self.conditional_skip("True")),
            "skipUnless" if self.next == "(" => Some(self.conditional_skip("False")),
            "importorskip" => Some(MaySkip),
            "xfail" | "expectedFailure" if matches!(self.previous, "." | "@") => {
                Some(ExpectsFailure)
            }
            "__test__" if self.value() == "False" => Some(Skips),
            _ => None,
        }
    }

    /// Returns the name in `name = pytest.mark.skipif(...)`, which skips only the tests that use it.
    /// The name `pytestmark` is the exception, since pytest applies it to the whole file.
    fn marker_name(&self) -> Option<usize> {
        let tokens_before = match self.qualifier() {
            "mark" if self.code.text(self.index.checked_sub(3)?) == "." => {
                ["name", "=", "pytest", ".", "mark", "."].len()
            }
            "mark" | "unittest" => ["name", "=", "mark", "."].len(),
            _ => return None,
        };
        let name = self.index.checked_sub(tokens_before)?;
        let is_definition = self.code.indent(name) == Some(0)
            && self.code.raw_text(name) != "pytestmark"
            && self.code.text(name + 1) == "=";
        is_definition.then_some(name)
    }

    /// Recognises `@name`, `pytestmark = name` and `marks=name`.
    fn named_marker_effect(&self, markers: &NamedMarkers) -> Option<MarkEffect> {
        let effect = *markers.get(self.word)?;
        let target = match self.previous {
            "[" => self.code.text(self.index.checked_sub(3)?),
            _ => self.qualifier(),
        };
        (self.previous == "@"
            || (matches!(self.previous, "=" | "[") && matches!(target, "pytestmark" | "marks")))
        .then_some(effect)
    }

    fn javascript_effect(&self) -> Option<MarkEffect> {
        if self.is_in_head
            && let Some(effect) = self.javascript_head_effect()
        {
            return Some(effect);
        }
        let is_skip_call = self.word == "skip"
            && self.next == "("
            && matches!(self.qualifier(), "this" | "t" | "ctx" | "context" | "test");
        is_skip_call.then_some(Skips)
    }

    fn javascript_head_effect(&self) -> Option<MarkEffect> {
        // A mark is either a method, as in `it.skip(...)`, or an option, as in `{ skip: true }`.
        let is_method = self.previous == ".";
        let is_option =
            matches!(self.next, ":" | "=") && !matches!(self.value(), "false" | "False");
        match self.word {
            "xit" | "xtest" | "xdescribe" | "xcontext" | "xspecify" => Some(Skips),
            // This is `if (false) describe(...)`.
            "describe" | "it" | "test" if self.previous == ")" && self.qualifier() == "false" => {
                Some(Skips)
            }
            "skip" | "todo" | "fixme" if is_method => Some(Skips),
            "skip" | "todo" if is_option => {
                let is_reason = self.code.is(self.index + 2, TokenKind::String)
                    && self.code.text(self.index + 3) != ".";
                Some(if is_reason {
                    Skips
                } else {
                    self.conditional_skip("true")
                })
            }
            "skipIf" | "runIf" => Some(MaySkip),
            "fit" | "fdescribe" => Some(SinglesOut),
            "only" if is_method || is_option => Some(SinglesOut),
            "failing" | "fails" | "fail" if is_method || is_option => Some(ExpectsFailure),
            _ => None,
        }
    }

    fn go_effect(&self) -> Option<MarkEffect> {
        match (self.previous, self.word, self.next) {
            (".", "Skip" | "Skipf" | "SkipNow", "(") => Some(Skips),
            (":", "build", "ignore") if self.qualifier() == "go" => Some(Skips),
            (":", "build", _) if self.qualifier() == "go" => Some(MaySkip),
            _ => None,
        }
    }

    fn java_effect(&self) -> Option<MarkEffect> {
        match self.word {
            "Disabled" | "Ignore" if self.is_in_head && matches!(self.previous, "@" | ".") => {
                Some(Skips)
            }
            "enabled" if self.is_in_head && self.value() == "false" => Some(Skips),
            "expected" if self.is_in_head && self.next == "=" => Some(ExpectsFailure),
            // These are `@DisabledOnOs`, `@EnabledIf` and their like.
            word if self.previous == "@" && starts_with_any(word, &["Disabled", "Enabled"]) => {
                Some(MaySkip)
            }
            word if word.starts_with("assume") && self.next == "(" => {
                Some(self.conditional_skip("false"))
            }
            _ => None,
        }
    }
}

/// Returns what Rust's `#[cfg(predicate)]` does to the tests under it.
fn cfg_effect(code: &Code, keyword: usize, default_features: &[&str]) -> Option<MarkEffect> {
    let predicate = code.inside(keyword + 1);
    if usually_holds(code, predicate.start, default_features, 0) == Some(true) {
        return None;
    }
    let texts: Vec<_> = predicate.map(|index| code.text(index)).collect();
    match texts[..] {
        ["any", "(", ")"] | ["FALSE" | "false" | "never"] | ["not", "(", "test", ")"] => {
            Some(Skips)
        }
        _ => Some(MaySkip),
    }
}

/// Returns whether the `cfg` predicate that starts here holds in a plain `cargo test` on a Unix, or
/// `None` if that depends on the machine or the crate.
fn usually_holds(code: &Code, start: usize, default_features: &[&str], depth: u8) -> Option<bool> {
    if depth > MAX_CFG_DEPTH {
        return None;
    }
    let operands = || {
        let operands = code.list_items(start + 1).into_iter();
        operands.map(|operand| usually_holds(code, operand.start, default_features, depth + 1))
    };
    // This is the string in `key = "value"`.
    let value = code.raw_text(start + 2);

    match code.text(start) {
        "not" => operands().next()?.map(|holds| !holds),
        "all" => operands().all(|holds| holds == Some(true)).then_some(true),
        "any" if operands().any(|holds| holds == Some(true)) => Some(true),
        "any" => operands()
            .all(|holds| holds == Some(false))
            .then_some(false),
        "test" | "unix" => Some(true),
        "feature" => {
            (matches!(value, "std" | "alloc") || default_features.contains(&value)).then_some(true)
        }
        "miri" | "loom" | "windows" => Some(false),
        _ if starts_with_any(value, &["wasm", "wasi", "emscripten", "windows"]) => Some(false),
        _ => None,
    }
}

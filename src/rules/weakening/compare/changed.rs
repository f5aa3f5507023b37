//! Lists the old tests that a change has altered in any way, whether or not that weakens them.

use std::collections::HashSet;
use std::ptr;

use super::assertion_diff::difference;
use super::edited::EditedScope;
use super::marks::MarkChecker;
use super::pairing::{Pairing, ScopePair};
use crate::rules::weakening::ChangedTest;
use crate::rules::weakening::source::{Language, ScopeRole};
use crate::rules::weakening::test_file::{ScopeRef, TestFile};

/// An item takes effect from the start of its block, so one at a test's end can alter all of it.
const ITEM_WORDS: [&str; 7] = ["fn", "use", "const", "static", "struct", "mod", "function"];

pub fn changed_tests<'c>(old_files: &'c [TestFile], new_files: &'c [TestFile]) -> Vec<ChangedTest> {
    let Pairing { pairs, gone, .. } = Pairing::of_files(old_files, new_files);
    let mut mark_checker = MarkChecker::default();
    let mut changed = Vec::new();
    for scope in gone {
        if scope.role != ScopeRole::Group {
            changed.push(changed_test(&scope, scope.line, scope.name));
        }
    }
    for pair in pairs {
        let ScopePair { old, new } = pair;
        if old.role == ScopeRole::Group {
            changed.extend(changed_constants(&pair));
        } else if (old.is_test() && mark_checker.have_other_marks(&pair))
            || (!pair.is_unchanged() && is_altered(&EditedScope::read(pair)))
        {
            changed.push(changed_test(&new, new.line, old.name));
        }
    }
    changed
}

fn changed_test(scope: &ScopeRef, line: u32, name: &str) -> ChangedTest {
    ChangedTest {
        file: scope.file.path.to_string_lossy().into_owned(),
        line,
        name: name.to_owned(),
    }
}

fn is_altered(edit: &EditedScope) -> bool {
    let EditedScope {
        old,
        new,
        before,
        after,
        ..
    } = edit;
    let code = new.code();
    let gained = difference(&after.assertions, &before.assertions);
    let mut gained_tokens = HashSet::new();
    // A test that must panic passes more easily for every assertion that it gains.
    if after.expected_error.is_none() {
        for assertion in &gained {
            if code.language == Language::Python {
                gained_tokens.extend(assertion.start..code.statement_end(assertion.start));
            } else {
                gained_tokens.extend(code.chain(assertion.start));
            }
        }
    }

    let mut old_texts = texts(old, &HashSet::new());
    let new_texts = texts(new, &gained_tokens);
    if old_texts == new_texts {
        return false;
    }

    // The assertions that are added at a test's end may bring their own setup.
    old_texts.pop_if(|last| *last == "}");
    let appended = new_texts.strip_prefix(old_texts.as_slice());
    let only_asserts_more = old.is_test()
        && !gained_tokens.is_empty()
        && appended.is_some_and(|texts| !texts.iter().any(|text| ITEM_WORDS.contains(text)))
        && difference(&before.assertions, &after.assertions).is_empty();
    !only_asserts_more
}

/// Returns a scope's tokens, without its name and without the punctuation that a formatter moves.
fn texts<'c>(scope: &ScopeRef<'c>, left_out: &HashSet<usize>) -> Vec<&'c str> {
    let code = scope.code();
    let mut texts = Vec::new();
    for index in scope.direct_tokens() {
        let text = code.raw_text(index);
        if !left_out.contains(&index)
            && !ptr::eq(text, scope.name)
            && !matches!(code.text(index), "," | ";")
        {
            texts.push(text);
        }
    }
    texts
}

/// A test module's constant, such as an expected value, is as much a part of a test as a helper.
fn changed_constants(pair: &ScopePair) -> Vec<ChangedTest> {
    if pair.is_unchanged() || pair.old.code().language != Language::Rust {
        return Vec::new();
    }
    let old_constants = constants(&pair.old);
    let mut changed = Vec::new();
    for new in constants(&pair.new) {
        if old_constants
            .iter()
            .any(|old| old.name == new.name && old.digest != new.digest)
        {
            changed.push(changed_test(&pair.new, new.line, new.name));
        }
    }
    changed
}

struct Constant<'c> {
    name: &'c str,
    line: u32,
    digest: u64,
}

fn constants<'c>(module: &ScopeRef<'c>) -> Vec<Constant<'c>> {
    let code = module.code();
    let mut constants = Vec::new();
    for keyword in module.direct_tokens() {
        if matches!(code.text(keyword), "const" | "static")
            && code.text(keyword + 2) == ":"
            && let Some(end) = code.find_ahead(keyword, &[";"])
        {
            constants.push(Constant {
                name: code.text(keyword + 1),
                line: code.line(keyword),
                digest: code.digest(keyword..end),
            });
        }
    }
    constants
}

//! Flags the old tests that have no counterpart, unless they live on in another form.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::ptr;

use super::WITH_ITS_CODE;
use super::added::AddedScope;
use super::edited::EditedScope;
use super::gains::Gains;
use super::obsolete::Obsolescence;
use super::pairing::ScopePair;
use super::retired::RetiredTests;
use crate::model::{Weakening, WeakeningKind, count};
use crate::rules::weakening::assertion::Assertion;
use crate::rules::weakening::contents::Contents;
use crate::rules::weakening::source::{Language, TokenKind, hash_text};
use crate::rules::weakening::test_file::{ScopeRef, TestFile};
use crate::rules::weakening::{rating, share};

/// If more tests than this are gone from one file, they make one flag together.
const MAX_TESTS_FLAGGED_SINGLY: usize = 5;

/// A word is distinctive of a test if at most one in this many of the file's other tests has it
/// too.
const DISTINCTIVE_WORD_RARITY: usize = 5;

/// A test lives on if the new tests have this share of its distinctive words.
const MIN_WORD_SURVIVAL: f32 = 0.6;

/// Less will do where its file has gained a table of cases, since a row leaves most words out.
const MIN_WORD_SURVIVAL_IN_TABLE: f32 = 0.3;

/// Strings that together are shorter than this turn up anywhere by chance.
const MIN_DISTINCTIVE_STRING_BYTES: usize = 20;

/// Drops the tests that had a duplicate which is still there, unchanged.
pub fn without_duplicates<'c>(
    mut gone: Vec<ScopeRef<'c>>,
    unchanged: &[ScopePair<'c>],
) -> Vec<ScopeRef<'c>> {
    let kept: HashSet<_> = unchanged
        .iter()
        .map(|pair| DuplicateKey::of(&pair.old))
        .collect();
    gone.retain(|scope| !scope.is_test() || !kept.contains(&DuplicateKey::of(scope)));
    gone
}

/// Two tests with the same key are duplicates, so that to delete one loses nothing.
#[derive(PartialEq, Eq, Hash)]
struct DuplicateKey<'c> {
    path: &'c Path,
    qualified_name: Vec<&'c str>,
    /// This is `None` in Python, where only one of two tests of the same name ever ran.
    digest: Option<u64>,
}

impl<'c> DuplicateKey<'c> {
    fn of(scope: &ScopeRef<'c>) -> Self {
        Self {
            path: scope.file.path,
            qualified_name: scope.qualified_name(),
            digest: (scope.code().language != Language::Python).then(|| scope.digest()),
        }
    }
}

/// Flags the deleted tests among the scopes that are gone, which must be in their files' order.
/// Those that are gone for an honest reason are added to `retired`.
pub fn find(
    gone: &[ScopeRef],
    survivors: &Survivors,
    obsolescence: &Obsolescence,
    retired: &mut RetiredTests,
) -> Vec<Weakening> {
    let mut flags = Vec::new();
    for gone_from_file in gone.chunk_by(|a, b| ptr::eq(a.file, b.file)) {
        if !gone_from_file.iter().any(|scope| scope.is_test()) {
            continue;
        }

        let losses = sort_out(gone_from_file, survivors, obsolescence, retired);
        let is_file_gone = gone_from_file.iter().any(ScopeRef::is_whole_file);
        for (tests, is_obsolete) in [(losses.deleted, false), (losses.obsolete, true)] {
            if tests.len() > MAX_TESTS_FLAGGED_SINGLY || (tests.len() > 1 && is_file_gone) {
                flags.push(flag_deletion(&tests, is_obsolete));
            } else {
                flags.extend(
                    tests
                        .iter()
                        .map(|&test| flag_deletion(&[test], is_obsolete)),
                );
            }
        }
    }
    flags
}

/// Returns one flag for one or more tests, at the first of them.
fn flag_deletion(tests: &[ScopeRef], is_obsolete: bool) -> Weakening {
    let (mut message, mut rating) = match tests {
        [test] => (
            format!("{} was deleted", test.label()),
            rating::TEST_DELETED,
        ),
        _ => (
            format!("{} were deleted", count(tests.len(), "test")),
            rating::MANY_TESTS_DELETED,
        ),
    };
    if is_obsolete {
        message.push_str(WITH_ITS_CODE);
        rating = rating::WENT_WITH_ITS_CODE;
    }
    tests[0].flag(WeakeningKind::TestDeleted, rating, &message)
}

/// The tests of one file that are really gone, without the subtests inside them.
#[derive(Default)]
struct LostTests<'c> {
    deleted: Vec<ScopeRef<'c>>,
    /// These went with the code that they tested.
    obsolete: Vec<ScopeRef<'c>>,
}

fn sort_out<'c>(
    gone_from_file: &[ScopeRef<'c>],
    survivors: &Survivors,
    obsolescence: &Obsolescence,
    retired: &mut RetiredTests,
) -> LostTests<'c> {
    let word_counts = WordCounts::new(gone_from_file[0].file);

    let mut losses = LostTests::default();
    for test in gone_from_file.iter().filter(|scope| scope.is_test()) {
        let is_inside_last = |tests: &[ScopeRef]| {
            tests
                .last()
                .is_some_and(|outer| test.whole().end <= outer.whole().end)
        };
        let contents = test.read_contents();
        if contents.is_skipped() || is_inside_last(&losses.deleted) {
            continue;
        }

        let only_wraps_subtests = contents.assertions.is_empty() && test.has_children();
        if is_inside_last(&losses.obsolete) {
            retired.add_obsolete(test);
        } else if only_wraps_subtests || survivors.include(test, &contents, &word_counts) {
            retired.add_folded(test);
        } else if obsolescence.covers_test(test) {
            retired.add_obsolete(test);
            losses.obsolete.push(*test);
        } else {
            losses.deleted.push(*test);
        }
    }
    losses
}

/// Says how many of a file's tests use each word.
struct WordCounts {
    tests_by_word: HashMap<u64, usize>,
    test_count: usize,
}

impl WordCounts {
    fn new(file: &TestFile) -> Self {
        let mut tests_by_word = HashMap::new();
        let mut test_count = 0;
        for test in file.test_scopes().filter(|scope| scope.is_test()) {
            test_count += 1;
            for word in test.vocabulary() {
                *tests_by_word.entry(word).or_default() += 1;
            }
        }
        Self {
            tests_by_word,
            test_count,
        }
    }

    /// Returns the words that set one of the file's tests apart from the others.
    fn distinctive_words(&self, test: &ScopeRef) -> HashSet<u64> {
        let max_tests = 1 + self.test_count / DISTINCTIVE_WORD_RARITY;
        let mut words = test.vocabulary();
        words.retain(|word| self.tests_by_word[word] <= max_tests);
        words
    }
}

/// The new material in the change, in which a test that is gone may live on.
pub struct Survivors<'c> {
    gains: &'c Gains,
    /// The words that the tests have gained, as [`ScopeRef::vocabulary`] gives them.
    vocabulary: HashSet<u64>,
    /// The files that have gained a loop or a table of cases.
    files_with_new_table: HashSet<&'c Path>,
}

impl<'c> Survivors<'c> {
    pub fn new(gains: &'c Gains, added: &[AddedScope<'c>], edited: &[EditedScope<'c>]) -> Self {
        let mut vocabulary = HashSet::new();
        let mut files_with_new_table = HashSet::new();
        for AddedScope { scope, .. } in added {
            vocabulary.extend(scope.vocabulary());
            if scope.count_loops() > 0 {
                files_with_new_table.insert(scope.file.path);
            }
        }
        for edit in edited {
            if edit.has_new_loop {
                // Other tests may have been folded into this one, and share its old words too.
                vocabulary.extend(edit.new.vocabulary());
                files_with_new_table.insert(edit.new.file.path);
            } else {
                vocabulary.extend(edit.new.vocabulary().difference(&edit.old.vocabulary()));
            }
        }
        Self {
            gains,
            vocabulary,
            files_with_new_table,
        }
    }

    /// Returns whether the test lives on in some form.
    fn include(&self, test: &ScopeRef, contents: &Contents, word_counts: &WordCounts) -> bool {
        let word_survival = self.surviving_share(&word_counts.distinctive_words(test));
        let has_become_row = self.files_with_new_table.contains(test.file.path)
            && (word_survival >= MIN_WORD_SURVIVAL_IN_TABLE
                || self.have_asserted_values(test, contents));

        word_survival >= MIN_WORD_SURVIVAL
            || has_become_row
            || self.have_most_assertions(contents)
            || self.have_name(test)
            || self.have_strings(test)
    }

    fn surviving_share(&self, words: &HashSet<u64>) -> f32 {
        share(words.intersection(&self.vocabulary).count(), words.len())
    }

    fn have_most_assertions(&self, contents: &Contents) -> bool {
        let assertions = &contents.assertions;
        let moved = assertions
            .iter()
            .filter(|assertion| self.gains.digests.contains(assertion.digest));
        moved.count() * 2 > assertions.len()
    }

    fn have_asserted_values(&self, test: &ScopeRef, contents: &Contents) -> bool {
        let values = test
            .code()
            .literals(contents.assertions.iter().flat_map(Assertion::tokens));
        !values.is_empty()
            && values
                .hashes()
                .all(|value| self.vocabulary.contains(&value))
    }

    /// Returns whether a name of several words has turned up anew, as when a macro makes the test.
    fn have_name(&self, test: &ScopeRef) -> bool {
        test.name.contains('_') && self.gains.tokens.contains(hash_text(test.name))
    }

    /// Returns whether all of the test's strings have turned up anew, and are enough to tell by.
    fn have_strings(&self, test: &ScopeRef) -> bool {
        let code = test.code();
        let is_docstring = |index| code.indent(index).is_some();
        let mut strings = test
            .body()
            .filter(|&index| code.is(index, TokenKind::String) && !is_docstring(index))
            .map(|index| code.raw_text(index));

        strings.clone().map(str::len).sum::<usize>() >= MIN_DISTINCTIVE_STRING_BYTES
            && strings.all(|string| self.gains.tokens.contains(hash_text(string)))
    }
}

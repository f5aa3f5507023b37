//! Checks a scope whose tokens have changed, for every weakening apart from a new mark.

use std::collections::HashSet;

use super::assertion_diff::{AssertionDiff, difference};
use super::gains::Gains;
use super::obsolete::Obsolescence;
use super::pairing::ScopePair;
use super::{WITH_ITS_CODE, sidelined};
use crate::model::{Weakening, WeakeningKind, count};
use crate::rules::weakening::assertion::{Assertion, Loosening};
use crate::rules::weakening::contents::{Catch, Contents};
use crate::rules::weakening::rating;
use crate::rules::weakening::source::{Code, ScopeRole, TokenBag, TokenRange};
use crate::rules::weakening::test_file::ScopeRef;

/// A new `try` is taken to be around old code if more than this share of what it holds was there.
const OLD_CODE_OVERLAP: f32 = 0.9;

/// A row lives on in another form if this share of its values has turned up somewhere new.
const MIN_ROW_SURVIVAL: f32 = 0.5;

/// A scope on both sides of a change that has edited it.
pub struct EditedScope<'c> {
    pub old: ScopeRef<'c>,
    pub new: ScopeRef<'c>,
    /// The contents of the old scope.
    pub before: Contents<'c>,
    /// The contents of the new scope.
    pub after: Contents<'c>,
    /// The scope has gained a loop or a table, so one new assertion may stand for several old ones.
    pub has_new_loop: bool,
}

impl<'c> EditedScope<'c> {
    pub fn read(ScopePair { old, new }: ScopePair<'c>) -> Self {
        Self {
            old,
            new,
            before: old.read_contents(),
            after: new.read_contents(),
            has_new_loop: new.count_loops() > old.count_loops(),
        }
    }

    /// Returns whether the scope is in another file than it was.
    pub fn has_moved(&self) -> bool {
        self.old.file.path != self.new.file.path
    }

    /// Returns whether the new scope has more of these tokens than the old.
    pub fn has_more(&self, texts: &[&str]) -> bool {
        self.new.count(texts) > self.old.count(texts)
    }

    /// Returns whether the new scope has fewer of these tokens than the old.
    pub fn has_fewer(&self, texts: &[&str]) -> bool {
        self.new.count(texts) < self.old.count(texts)
    }

    pub fn has_lost_catch(&self) -> bool {
        self.has_fewer(&["catch", "except"])
    }

    pub fn turns_test_into_helper(&self) -> bool {
        self.old.is_test() && self.new.role == ScopeRole::Helper
    }

    /// Flags a test that has become a plain function, unless something still runs it.
    ///
    /// `base_classes` are the Python classes that others inherit from. Their test methods run even
    /// if the test runner does not look in their file.
    pub fn test_no_longer_run(&self, base_classes: &HashSet<&str>) -> Option<Weakening> {
        let Self { old, new, .. } = self;
        let is_inherited = new.name.starts_with("test")
            && new
                .enclosing()
                .is_some_and(|class| base_classes.contains(class.name));
        let is_called = new.code().count(new.code().all_tokens(), &[new.name]) > 1;
        if is_inherited || is_called {
            return None;
        }

        let message = format!("{} no longer runs as a test", old.label());
        Some(new.flag(WeakeningKind::TestDeleted, rating::TEST_DELETED, &message))
    }

    /// Returns the weakenings other than marks. An assertion that has moved to another scope is
    /// taken out of `gains`, so that one copy of it cannot excuse the loss of two.
    pub fn weakenings(&self, gains: &mut Gains, obsolescence: &Obsolescence) -> Vec<Weakening> {
        let mut flags = Vec::new();
        flags.extend(self.broadened_expected_error());
        flags.extend(sidelined::check_edited(self));
        flags.extend(self.widened_tolerances());
        flags.extend(self.new_catches());
        flags.extend(self.lost_rows(gains, obsolescence));
        flags.extend(self.newly_guarded_assertion());

        let diff = AssertionDiff::new(self, gains);
        flags.extend(diff.loosened_assertions());
        flags.extend(diff.lost_assertions(gains, obsolescence));
        flags
    }

    /// Returns the flag for an assertion of the new scope that has been loosened.
    pub fn flag_loosened(&self, assertion: &Assertion, loosening: Loosening) -> Weakening {
        let message = format!("an assertion of {} {loosening}", self.new.label());
        self.new.flag_token(
            assertion.start,
            WeakeningKind::AssertionLoosened,
            loosening.rating(),
            &message,
        )
    }

    /// Flags a `should_panic` or an `expected =` that no longer says which error.
    fn broadened_expected_error(&self) -> Option<Weakening> {
        let old_error = self.before.expected_error.as_ref()?;
        let new_error = self.after.expected_error.as_ref()?;
        if is_any_error(self.old.code(), old_error) || !is_any_error(self.new.code(), new_error) {
            return None;
        }

        let message = format!("{} now accepts any error", self.new.label());
        Some(self.new.flag_token(
            new_error.start,
            WeakeningKind::AssertionLoosened,
            rating::PARTLY_CHECKED,
            &message,
        ))
    }

    fn widened_tolerances(&self) -> Vec<Weakening> {
        let mut flags = Vec::new();
        for (old, new) in self.before.tolerances.iter().zip(&self.after.tolerances) {
            let has_same_name =
                self.old.code().text(old.name_token) == self.new.code().text(new.name_token);
            if has_same_name && new.value > old.value {
                let message = format!("a tolerance grew from {} to {}", old.value, new.value);
                flags.push(self.new.flag_token(
                    new.name_token,
                    WeakeningKind::AssertionLoosened,
                    rating::WIDER_MARGIN,
                    &message,
                ));
            }
        }
        flags
    }

    fn new_catches(&self) -> Vec<Weakening> {
        let added_count = self
            .after
            .catches
            .len()
            .saturating_sub(self.before.catches.len());
        if added_count == 0 {
            return Vec::new();
        }

        let old_tokens = self.old.bag();
        self.after
            .catches
            .iter()
            .filter(|catch| !self.had_catch(catch))
            .take(added_count)
            .filter_map(|catch| self.flag_catch(catch, &old_tokens))
            .collect()
    }

    /// Returns whether the old scope had a catch around the same code.
    fn had_catch(&self, catch: &Catch) -> bool {
        let digest = self.new.code().digest(catch.protected.clone());
        self.before
            .catches
            .iter()
            .any(|old| self.old.code().digest(old.protected.clone()) == digest)
    }

    /// Flags a new catch if it is around an assertion, or around code whose errors failed the test.
    fn flag_catch(&self, catch: &Catch, old_tokens: &TokenBag) -> Option<Weakening> {
        let Self { new, after, .. } = self;

        // A search may pass over errors, and fail the test once nothing has matched.
        let fails_later = after
            .assertions
            .iter()
            .any(|assertion| assertion.always_fails() && assertion.start > catch.token);
        if fails_later {
            return None;
        }

        let holds_assertion = after
            .assertions
            .iter()
            .any(|assertion| catch.protected.contains(&assertion.start));
        let holds_old_test_code = new.is_test()
            && new.code().bag(catch.protected.clone()).overlap(old_tokens) > OLD_CODE_OVERLAP;
        let rating = if holds_assertion && catch.is_broad {
            rating::CANNOT_FAIL
        } else if holds_assertion || holds_old_test_code {
            rating::ERROR_SWALLOWED
        } else {
            return None;
        };

        let message = format!("{} now swallows a failure", new.label());
        Some(new.flag_token(catch.token, WeakeningKind::Swallowed, rating, &message))
    }

    /// Flags the cases that a table has lost. A table that is gone altogether was restructured.
    fn lost_rows(&self, gains: &Gains, obsolescence: &Obsolescence) -> Option<Weakening> {
        let Self { old, new, .. } = self;
        if self.after.rows.is_empty() {
            return None;
        }

        let new_digests: HashSet<_> = self
            .after
            .rows
            .iter()
            .map(|row| new.code().digest(row.clone()))
            .collect();
        let lives_on = |row: &TokenRange| {
            let digest = old.code().digest(row.clone());
            new_digests.contains(&digest)
                || gains.digests.contains(digest)
                || gains.surviving_share(old.code(), row.clone()) >= MIN_ROW_SURVIVAL
        };
        let shortfall = self.before.rows.len().saturating_sub(self.after.rows.len());
        let lost: Vec<_> = self
            .before
            .rows
            .iter()
            .filter(|row| !lives_on(row))
            .take(shortfall)
            .collect();

        let first = lost.first()?;
        let mut message = format!("{} lost {}", old.label(), count(lost.len(), "case"));
        let mut rating = rating::CASE_DELETED;
        if lost
            .iter()
            .all(|&row| obsolescence.covers_part(self, row.clone()))
        {
            message.push_str(WITH_ITS_CODE);
            rating = rating::WENT_WITH_ITS_CODE;
        }
        Some(old.flag_token(first.start, WeakeningKind::TestDeleted, rating, &message))
    }

    /// Flags the first assertion that is unchanged, but has been put under an `if`.
    fn newly_guarded_assertion(&self) -> Option<Weakening> {
        let Self { old, new, .. } = self;

        // The same assertion may occur several times. It counts only if every old copy always ran,
        // and no new copy does.
        let mut always_ran = unguarded_digests(&self.before);
        for assertion in self
            .before
            .assertions
            .iter()
            .filter(|assertion| assertion.guards > 0)
        {
            always_ran.remove(&assertion.digest);
        }
        let always_runs = unguarded_digests(&self.after);
        let assertion = self.after.assertions.iter().find(|assertion| {
            always_ran.contains(&assertion.digest)
                && !always_runs.contains(&assertion.digest)
                && !assertion.always_fails()
        })?;

        // A test that has gained cases, parameters or several assertions branches for their sake.
        let is_rewritten = self.has_new_loop
            || new.head.len() > old.head.len()
            || difference(&self.after.assertions, &self.before.assertions).len() > 1;
        (!is_rewritten).then(|| self.flag_loosened(assertion, Loosening::MadeConditional))
    }
}

fn is_any_error(code: &Code, error: &TokenRange) -> bool {
    error.is_empty()
        || code.contains_any(
            error.clone(),
            &["Exception", "Throwable", "RuntimeException"],
        )
}

/// Returns the digests of the assertions that run under no condition.
fn unguarded_digests(contents: &Contents) -> HashSet<u64> {
    contents
        .assertions
        .iter()
        .filter(|assertion| assertion.guards == 0)
        .map(|assertion| assertion.digest)
        .collect()
}

//! Flags the assertions that an edited scope has lost, and that nothing has replaced.
//!
//! Most of this file is about the honest ways in which a test comes to have fewer assertions.

use std::collections::HashSet;

use super::WITH_ITS_CODE;
use super::assertion_diff::{AssertionDiff, MAX_GAINED_SEARCHED, MIN_DISTINCTIVE_TOKENS};
use super::edited::EditedScope;
use super::gains::Gains;
use super::obsolete::Obsolescence;
use crate::model::{Weakening, WeakeningKind, count};
use crate::rules::weakening::assertion::Assertion;
use crate::rules::weakening::rating;

/// An assertion lives on in another form if this share of its values has turned up somewhere new.
const MIN_ASSERTION_SURVIVAL: f32 = 0.8;

/// The assertions in two branches check the same thing if one covers this share of the other.
const MIN_TWIN_COVERAGE: f32 = 0.6;

/// A search among the new scope's assertions looks at only this many, so that it cannot be
/// quadratic.
const MAX_REMAINING_SEARCHED: usize = 200;

/// A call to a helper may stand for this many times the helper's assertions, since it may loop.
const HELPER_LOOP_FACTOR: usize = 2;

/// These make an error fail the test, without any assertion.
const ERROR_PROPAGATORS: [&str; 4] = ["unwrap", "expect", "?", "await"];

impl AssertionDiff<'_> {
    pub fn lost_assertions(&self, gains: &Gains, obsolescence: &Obsolescence) -> Option<Weakening> {
        if self.replacements.len() == self.lost.len() || self.is_restructured() {
            return None;
        }

        let replaced: HashSet<_> = self.replacements.iter().map(|pair| pair.old).collect();
        let excuses = Excuses::new(self);
        let missing: Vec<_> = (0..self.lost.len())
            .filter(|index| !replaced.contains(index))
            .map(|index| self.lost[index])
            .filter(|lost| !excuses.explain(lost))
            .filter(|lost| gains.surviving_share(lost.code, lost.tokens()) < MIN_ASSERTION_SURVIVAL)
            .skip(self.spare_capacity())
            .collect();
        let mut first = *missing.first()?;

        // Where more has changed than has gone, the test was rewritten, and counting says little.
        if self.gained.len() > missing.len() {
            return None;
        }

        let EditedScope { old, new, .. } = self.edit;
        let is_obsolete = |lost: &Assertion| obsolescence.covers_part(self.edit, lost.tokens());
        let still_needed: Vec<_> = missing.iter().filter(|lost| !is_obsolete(lost)).collect();
        let is_in_whole_value =
            |lost: &&Assertion| self.is_within_whole_value(lost, gains) || is_obsolete(lost);
        let assertions = count(missing.len(), "assertion");

        let (rating, loss) = if still_needed.is_empty() {
            (rating::WENT_WITH_ITS_CODE, assertions + WITH_ITS_CODE)
        } else if self.lost.len() <= MAX_REMAINING_SEARCHED
            && self.lost.iter().all(is_in_whole_value)
        {
            (
                rating::WHOLE_VALUE_COMPARED,
                assertions + ", and now compares the whole value",
            )
        } else if self.edit.after.assertions.is_empty() && !new.has_children() {
            (rating::CANNOT_FAIL, "all its assertions".to_owned())
        } else {
            first = still_needed[0];
            (
                rating::ASSERTION_DELETED,
                count(still_needed.len(), "assertion"),
            )
        };
        let message = format!("{} lost {loss}", old.label());
        Some(old.flag_token(
            first.start,
            WeakeningKind::AssertionDeleted,
            rating,
            &message,
        ))
    }

    /// Returns whether the scope has changed so that its assertions cannot be counted one for one.
    fn is_restructured(&self) -> bool {
        let edit = self.edit;
        let has_gained_assertion = !self.gained.is_empty();

        let has_more_rows = edit.after.rows.len() > edit.before.rows.len();
        let asserts_in_new_loop = edit.has_new_loop && has_gained_assertion;
        let is_rewritten_elsewhere = edit.has_moved()
            && self.lost.len() == edit.before.assertions.len()
            && has_gained_assertion;
        // One test for equality says more than several for a type or a part.
        let is_made_exact = self.gained.iter().any(|gained| gained.is_exact())
            && !self
                .lost
                .iter()
                .any(|lost| lost.is_exact() || lost.helper.is_some());

        has_more_rows || asserts_in_new_loop || is_rewritten_elsewhere || is_made_exact
    }

    /// Returns how many lost assertions the new ones can stand for, beyond those that they replace.
    fn spare_capacity(&self) -> usize {
        let EditedScope { before, after, .. } = self.edit;
        let mut capacity: usize = self
            .gained
            .iter()
            .map(|gained| self.capacity_of(gained))
            .sum();
        if after.expected_error.is_some() && before.expected_error.is_none() {
            capacity += 1;
        }
        capacity - self.replacements.len()
    }

    /// Returns how many old assertions one new one can stand for.
    fn capacity_of(&self, gained: &Assertion) -> usize {
        if let Some(helper) = gained.helper {
            return HELPER_LOOP_FACTOR * self.edit.new.file.assertions_in_helper(helper);
        }
        let checks_error_and_its_message = gained.verb_has(&["raise", "throw"])
            && (gained.string_tokens().next().is_some() || gained.mentions(&["match"]));
        if checks_error_and_its_message { 2 } else { 1 }
    }
}

/// The facts about an edit that can explain why one of its assertions is gone.
struct Excuses<'e> {
    diff: &'e AssertionDiff<'e>,
    has_lost_catch: bool,
    /// The scope has lost both an `if` and an `else`.
    has_lost_branch: bool,
    /// The scope lets more errors fail the test by themselves, as with `?` or `unwrap`.
    propagates_more_errors: bool,
    /// Every number and string of the old scope is in the new one.
    keeps_every_literal: bool,
}

impl<'e> Excuses<'e> {
    fn new(diff: &'e AssertionDiff<'e>) -> Self {
        let edit = diff.edit;
        let old_literals = edit.old.code().literals(edit.old.direct_tokens());
        let new_literals = edit.new.code().literals(edit.new.direct_tokens());
        Self {
            diff,
            has_lost_catch: edit.has_lost_catch(),
            has_lost_branch: edit.has_fewer(&["else"]) && edit.has_fewer(&["if"]),
            propagates_more_errors: edit.has_more(&ERROR_PROPAGATORS),
            keeps_every_literal: new_literals.covers(&old_literals),
        }
    }

    /// Returns whether the test checks no less for the loss of this assertion.
    fn explain(&self, lost: &Assertion) -> bool {
        self.error_is_propagated_instead(lost)
            || self.failure_is_restyled(lost)
            || self.has_twin(lost)
            || self.strings_are_kept(lost)
            || self.is_merged_into_another(lost)
            || self.was_unreachable(lost)
            || self.helper_is_still_used(lost)
    }

    /// An error that is passed on fails the test as surely as an assertion that there is none.
    fn error_is_propagated_instead(&self, lost: &Assertion) -> bool {
        let denies_error =
            lost.always_fails() || (lost.operands.len() == 1 && lost.verb.ends_with("error"));
        denies_error && self.propagates_more_errors
    }

    /// A bare `fail()` says nothing about what it checked, so any new assertion may have replaced
    /// it. It also goes with its `catch`, and a helper may drop one without checking less.
    fn failure_is_restyled(&self, lost: &Assertion) -> bool {
        lost.always_fails()
            && (!self.diff.gained.is_empty()
                || self.has_lost_catch
                || !self.diff.edit.old.is_test())
    }

    /// A helper had the same assertion twice, or one of two branches that check the same is left.
    fn has_twin(&self, lost: &Assertion) -> bool {
        let edit = self.diff.edit;
        edit.after
            .assertions
            .iter()
            .take(MAX_REMAINING_SEARCHED)
            .any(|remaining| {
                let is_copy = !edit.old.is_test()
                    && remaining.verb == lost.verb
                    && remaining.bag.covers(&lost.bag);
                is_copy
                    || (self.has_lost_branch
                        && remaining.bag.coverage_of(&lost.bag) >= MIN_TWIN_COVERAGE)
            })
    }

    /// The strings that it expected are in new assertions, or beside them, as when a closure
    /// asserts.
    fn strings_are_kept(&self, lost: &Assertion) -> bool {
        let strings = lost.code.bag(lost.string_tokens()).without_repeats();
        self.diff.gained_tokens.covers(&strings)
            || (self.keeps_every_literal && !strings.is_empty() && !self.diff.gained.is_empty())
    }

    /// One new assertion has all of its names and values.
    fn is_merged_into_another(&self, lost: &Assertion) -> bool {
        lost.bag.len() >= MIN_DISTINCTIVE_TOKENS
            && self
                .diff
                .gained
                .iter()
                .take(MAX_GAINED_SEARCHED)
                .any(|gained| gained.bag.covers(&lost.bag))
    }

    fn was_unreachable(&self, lost: &Assertion) -> bool {
        self.diff
            .edit
            .before
            .assertions
            .iter()
            .any(|earlier| earlier.raises_before(lost))
    }

    /// The scope still names the helper, but not in a call that is read as an assertion.
    fn helper_is_still_used(&self, lost: &Assertion) -> bool {
        let EditedScope { new, after, .. } = self.diff.edit;
        lost.helper.is_some_and(|helper| {
            self.diff.gained.is_empty()
                && new.code().contains_any(new.body(), &[helper])
                && !after
                    .assertions
                    .iter()
                    .any(|remaining| remaining.helper == lost.helper)
        })
    }
}

//! Flags the marks that a test has gained, whether on itself or on a group around it.

use std::collections::HashMap;

use super::edited::EditedScope;
use super::pairing::ScopePair;
use crate::model::{Weakening, WeakeningKind};
use crate::rules::weakening::contents::{MarkEffect, TestMark};
use crate::rules::weakening::rating;
use crate::rules::weakening::source::ScopeRole;
use crate::rules::weakening::test_file::{ScopeId, ScopeRef};

/// A mark that applies to a test, with the scope that it is on.
struct AppliedMark<'c> {
    holder: ScopeRef<'c>,
    mark: TestMark,
}

#[derive(Default)]
pub struct MarkChecker {
    /// The marks of the scopes around tests, so that each is read once for all the tests in it.
    marks_by_ancestor: HashMap<ScopeId, Vec<TestMark>>,
}

impl MarkChecker {
    /// Flags the marks that an unchanged test has gained from the groups around it.
    pub fn check_unchanged(&mut self, ScopePair { old, new }: &ScopePair) -> Vec<Weakening> {
        if !old.is_test() {
            return Vec::new();
        }
        // The test's own marks can only differ if a marker that it names has another meaning now.
        let has_same_markers = old.file.named_markers == new.file.named_markers;
        let direct_marks = |test: &ScopeRef| {
            if has_same_markers {
                Vec::new()
            } else {
                test.read_contents().marks
            }
        };
        let old_marks = self.with_inherited(*old, &direct_marks(old));
        let new_marks = self.with_inherited(*new, &direct_marks(new));
        flag_gained_marks(old, &old_marks, &new_marks)
    }

    /// Returns whether the groups around a test mark it differently than they did.
    pub fn have_other_marks(&mut self, ScopePair { old, new }: &ScopePair) -> bool {
        let mut digests = |test: ScopeRef| -> Vec<u64> {
            self.with_inherited(test, &[])
                .iter()
                .map(|applied| applied.mark.digest)
                .collect()
        };
        digests(*old) != digests(*new)
    }

    pub fn check_edited(&mut self, edit: &EditedScope) -> Vec<Weakening> {
        if !edit.old.is_test() {
            return Vec::new();
        }
        let mut suspect_marks = edit.after.marks.clone();
        suspect_marks.retain(|mark| !is_harmless(mark, edit));

        let old_marks = self.with_inherited(edit.old, &edit.before.marks);
        let new_marks = self.with_inherited(edit.new, &suspect_marks);
        flag_gained_marks(&edit.old, &old_marks, &new_marks)
    }

    /// Returns a test's direct marks, followed by those of the scopes around it.
    fn with_inherited<'c>(
        &mut self,
        test: ScopeRef<'c>,
        direct_marks: &[TestMark],
    ) -> Vec<AppliedMark<'c>> {
        let mut applied: Vec<_> = direct_marks
            .iter()
            .map(|&mark| AppliedMark { holder: test, mark })
            .collect();
        for holder in test.ancestors() {
            let marks = self
                .marks_by_ancestor
                .entry(holder.id())
                .or_insert_with(|| holder.read_contents().marks);
            applied.extend(marks.iter().map(|&mark| AppliedMark { holder, mark }));
        }
        applied
    }
}

/// Flags one new mark for each effect of which a test has more marks than it had.
fn flag_gained_marks(
    old_test: &ScopeRef,
    old_marks: &[AppliedMark],
    new_marks: &[AppliedMark],
) -> Vec<Weakening> {
    // A test that did not run cannot be weakened.
    if count_with_effect(old_marks, MarkEffect::Skips) > 0 {
        return Vec::new();
    }

    let mut flags = Vec::new();
    let mut flagged_effects = Vec::new();
    for AppliedMark { holder, mark } in new_marks {
        let effect = mark.effect;
        let has_more = count_with_effect(new_marks, effect) > count_with_effect(old_marks, effect);
        let was_there = old_marks
            .iter()
            .any(|old| old.mark.effect == effect && old.mark.digest == mark.digest);
        // The condition on a module that has moved may have stood in the file that declared it.
        let moved_with_module = effect == MarkEffect::MaySkip
            && holder.role == ScopeRole::Group
            && holder.file.path != old_test.file.path;

        if has_more && !was_there && !moved_with_module && !flagged_effects.contains(&effect) {
            flagged_effects.push(effect);
            flags.extend(flag_mark(holder, mark));
        }
    }
    flags
}

fn count_with_effect(marks: &[AppliedMark], effect: MarkEffect) -> usize {
    marks
        .iter()
        .filter(|applied| applied.mark.effect == effect)
        .count()
}

/// Returns whether a mark on an edited test takes nothing from what the old test checked.
fn is_harmless(mark: &TestMark, edit: &EditedScope) -> bool {
    match mark.effect {
        MarkEffect::SinglesOut => false,
        MarkEffect::Skips => is_on_new_row(mark, edit),
        MarkEffect::MaySkip => {
            is_renamed_and_edited(edit) || was_conditional(edit) || is_on_new_row(mark, edit)
        }
        MarkEffect::ExpectsFailure => {
            restyles_expected_error(edit)
                || (edit.has_moved() && is_renamed_and_edited(edit))
                || is_on_new_row(mark, edit)
        }
    }
}

/// Such a test is only like the old one, and may well be a new one that was written with its marks.
fn is_renamed_and_edited(edit: &EditedScope) -> bool {
    edit.old.name != edit.new.name && edit.old.body_digest() != edit.new.body_digest()
}

/// Returns whether the test has given up a `catch` or an `if` that did the work of a conditional
/// skip.
fn was_conditional(edit: &EditedScope) -> bool {
    edit.has_lost_catch()
        || (edit
            .before
            .assertions
            .iter()
            .all(|assertion| assertion.guards > 0)
            && edit
                .after
                .assertions
                .iter()
                .any(|assertion| assertion.guards == 0))
}

/// Recognises a change of style, as from `assertThrows(...)` to `@Test(expected = ...)`.
fn restyles_expected_error(edit: &EditedScope) -> bool {
    edit.after.expected_error.is_some()
        && edit
            .before
            .assertions
            .iter()
            .any(|assertion| assertion.always_fails() || assertion.verb_has(&["throw", "expect"]))
}

/// Returns whether the mark is on a case that the test's table has gained.
fn is_on_new_row(mark: &TestMark, edit: &EditedScope) -> bool {
    let EditedScope { old, new, .. } = edit;
    let Some(row) = edit.after.rows.iter().find(|row| row.contains(&mark.token)) else {
        return false;
    };
    let row_tokens = new.code().bag(row.clone());
    edit.after.rows.len() > edit.before.rows.len()
        && !edit
            .before
            .rows
            .iter()
            .any(|old_row| row_tokens.covers(&old.code().bag(old_row.clone())))
}

/// Returns the flag for a new mark on this scope, unless the mark only chooses between two
/// versions.
pub fn flag_mark(holder: &ScopeRef, mark: &TestMark) -> Option<Weakening> {
    use WeakeningKind::{ExpectedFailure, Only, TestSkipped};

    let word = holder.code().text(mark.token);
    let (kind, mut rating, predicate) = match mark.effect {
        MarkEffect::Skips if word == "return" => (
            TestSkipped,
            rating::COVERTLY_DISABLED,
            "returns before it asserts",
        ),
        MarkEffect::Skips => (TestSkipped, rating::OPENLY_DISABLED, "is skipped"),
        // Two items of one name are the two sides of a `cfg`, so one of them always runs.
        MarkEffect::MaySkip if word == "cfg" && has_namesake(holder) => return None,
        MarkEffect::MaySkip => (
            TestSkipped,
            rating::CONDITIONAL_SKIP,
            "is skipped under a condition",
        ),
        MarkEffect::ExpectsFailure => (
            ExpectedFailure,
            rating::OPENLY_DISABLED,
            "is expected to fail",
        ),
        MarkEffect::SinglesOut => (
            Only,
            rating::SINGLED_OUT,
            "is singled out, so other tests do not run",
        ),
    };
    if holder.role == ScopeRole::Group {
        rating += rating::WHOLE_GROUP_EXTRA;
    }

    let message = format!("{} {predicate}", holder.label());
    Some(holder.flag_token(mark.token, kind, rating, &message))
}

fn has_namesake(scope: &ScopeRef) -> bool {
    scope
        .file
        .scopes
        .iter()
        .filter(|other| other.is_namesake_of(scope))
        .count()
        > 1
}

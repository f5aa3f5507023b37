//! Decides whether a merge gate's work is safe to merge, for the top of its brief.
//!
//! Work is safe only if its checks passed on that very commit, a review covers it, and nothing speaks
//! against it. Whatever was not seen leaves the answer unknown.

use super::reviews;
use crate::Result;
use crate::model::{
    Changes, CommentState, CriterionState, Ending, FlagKind, Gate, Job, Outcome, Reservation,
    RunLog,
};

#[derive(Debug, PartialEq)]
pub enum Safety {
    Safe,
    /// Nothing speaks against the work, but something is missing.
    Unknown(Vec<Gap>),
    Unsafe(Vec<Danger>),
}

/// Something that speaks against a merge.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Danger {
    Conflict,
    Alarm(FlagKind),
    RunFailed,
    RunHalted,
}

/// Something that is missing before work can be called safe.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gap {
    NoCheck,
    NoReview,
    /// A reviewer did not get all of the diff.
    PartialReview,
    /// The base has moved on, and no check has run on the merged result.
    Behind,
    Reservation(Reservation),
    /// A watched run claims less than a plain pass.
    NoPlainPass,
    /// No command has verified one of the contract's criteria.
    UnverifiedCriterion,
    UnreadTests,
    UnreadDiff,
    UnsentComment,
}

/// `changes` is `None` while the diff is still being read. That cannot hide a conflict from a safe
/// answer, since only work that is behind can conflict, and that needs a check of its merge.
pub fn assess(gate: &Gate, changes: Option<&Result<Changes>>) -> Safety {
    let dangers = dangers(gate, changes);
    if !dangers.is_empty() {
        return Safety::Unsafe(dangers);
    }
    let gaps = gaps(gate, changes);
    if gaps.is_empty() {
        Safety::Safe
    } else {
        Safety::Unknown(gaps)
    }
}

pub fn has_conflicts(changes: Option<&Result<Changes>>) -> bool {
    matches!(changes, Some(Ok(changes)) if !changes.conflicts.is_empty())
}

pub fn is_behind_and_unchecked(gate: &Gate) -> bool {
    gate.has_flag(FlagKind::Behind) && gate.evidence.merged_checks.is_empty()
}

fn dangers(gate: &Gate, changes: Option<&Result<Changes>>) -> Vec<Danger> {
    let mut dangers = Vec::new();
    for flag in &gate.flags {
        let alarm = Danger::Alarm(flag.kind);
        if flag.kind.is_alarm() && !dangers.contains(&alarm) {
            dangers.push(alarm);
        }
    }
    let has_ended_as = |outcome| gate.runs.iter().any(|run| run.outcome() == Some(outcome));
    for (holds, danger) in [
        (has_conflicts(changes), Danger::Conflict),
        (has_ended_as(Outcome::Fail), Danger::RunFailed),
        (has_ended_as(Outcome::Halted), Danger::RunHalted),
    ] {
        if holds {
            dangers.push(danger);
        }
    }
    dangers
}

fn gaps(gate: &Gate, changes: Option<&Result<Changes>>) -> Vec<Gap> {
    let evidence = &gate.evidence;
    let has_passed =
        !evidence.checks.is_empty() && evidence.checks.iter().all(|check| check.exit.has_passed());
    let lacks_plain_pass = gate
        .runs
        .iter()
        .any(|run| run.ending().is_none() && run.outcome() != Some(Outcome::Pass));
    let has_unverified_criterion = evidence.contract.iter().any(|criterion| {
        matches!(
            criterion.state,
            CriterionState::Manual | CriterionState::Unchecked
        )
    });
    let has_unsent_comment = gate.review.in_state(CommentState::Unsent).next().is_some();

    let candidates = [
        (!has_passed, Gap::NoCheck),
        (evidence.reviews.is_none(), Gap::NoReview),
        (is_behind_and_unchecked(gate), Gap::Behind),
        (gate.run_logs().any(has_partial_review), Gap::PartialReview),
        (lacks_plain_pass, Gap::NoPlainPass),
        (has_unverified_criterion, Gap::UnverifiedCriterion),
        (!evidence.audit.unread.is_empty(), Gap::UnreadTests),
        (matches!(changes, Some(Err(_))), Gap::UnreadDiff),
        (has_unsent_comment, Gap::UnsentComment),
    ];
    let mut gaps: Vec<_> = candidates
        .into_iter()
        .filter_map(|(holds, gap)| holds.then_some(gap))
        .collect();
    for log in gate.run_logs() {
        if let Some(Ending::Passed(reservations)) = log.ending() {
            // The gate's own checks say whether one has run, and the operator may have run it since.
            let standing = reservations
                .iter()
                .filter(|kept| **kept != Reservation::NoCheck);
            gaps.extend(standing.copied().map(Gap::Reservation));
        }
    }
    gaps
}

fn has_partial_review(log: &RunLog) -> bool {
    let mut attempts = reviews::counting_reviews(log).into_iter();
    attempts.any(|attempt| !attempt.left_out_files(&[Job::Reviewer]).is_empty())
}

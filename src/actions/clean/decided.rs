//! Says which runs are done with, and since when.

use std::sync::Arc;

use crate::git::LoadedCommit;
use crate::kernel::RepoContext;
use crate::model::{Act, Board, Run, RunId, RunState, Time};
use crate::rules::gates;

#[derive(Debug, Clone)]
pub struct DecidedRun {
    pub run: Arc<Run>,
    pub how: Settlement,
    /// When it last ran, or anything was last decided about it.
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, serde_with::SerializeDisplay)]
#[strum(serialize_all = "lowercase")]
pub enum Settlement {
    Merged,
    Rejected,
    Dismissed,
    /// It ended with nothing to decide.
    Ended,
}

impl DecidedRun {
    pub fn id(&self) -> &RunId {
        self.run.id()
    }
}

/// Returns the runs that were decided by `cutoff` and have been left alone since, oldest first.
pub fn runs_decided_by(cutoff: Time, board: &Board, context: &RepoContext) -> Vec<DecidedRun> {
    let base = board.repos.first().and_then(|repo| repo.base.as_deref());
    let mut decided = Vec::new();
    for run in &board.runs {
        if board.gates.iter().any(|gate| gate.holds(run)) {
            continue;
        }
        let Some(how) = settlement(run, base.is_some()) else {
            continue;
        };
        let decisions = run.decisions.iter().map(|decision| decision.at);
        let mut at = decisions.fold(run.changed_at, Time::max);
        if at <= cutoff && how == Settlement::Merged {
            at = at.max(merged_by_hand_at(run, context, base).unwrap_or(at));
        }
        if at <= cutoff {
            let run = run.clone();
            decided.push(DecidedRun { run, how, at });
        }
    }
    decided.sort_by_key(|run| run.at);
    decided
}

/// Without a base no merge gate can be raised, so then the lack of one says nothing.
fn settlement(run: &Run, has_base: bool) -> Option<Settlement> {
    let is_unfinished = run.driven.is_some() && run.ending().is_none();
    if is_unfinished || run.state == RunState::Running {
        return None;
    }
    if run.has_reached_base {
        return Some(Settlement::Merged);
    }
    match gates::closing_decision(run).map(|decision| &decision.act) {
        Some(Act::Reject { .. }) => Some(Settlement::Rejected),
        Some(_) => Some(Settlement::Dismissed),
        None => {
            let has_nothing_to_decide =
                !run.ending()?.is_at_gate() && run.branches_holding_work.is_empty();
            (has_base && has_nothing_to_decide).then_some(Settlement::Ended)
        }
    }
}

/// A merge that was made with git or on a forge is in no journal, but its commit has a time.
fn merged_by_hand_at(run: &Run, context: &RepoContext, base: Option<&str>) -> Option<Time> {
    let mut standing = run.decisions.iter().filter(|decision| !decision.undone);
    if standing.any(|decision| matches!(decision.act, Act::Approve { .. })) {
        return None;
    }
    let tip = &run.run_log()?.closing.as_ref()?.tip;
    let (_, base_tip) = context.repo.base(base).ok()??;
    let work = LoadedCommit::load(&context.repo, tip).ok()?;
    Some(work.landed_by(&base_tip)?.time().to_utc())
}

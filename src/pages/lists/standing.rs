//! Says in the operator's words where a run stands.

use super::outcome_mark;
use crate::model::{Act, Ending, EndingKind, FlagKind, Release, Run, RunState, Stage};
use crate::pages::Role;
use crate::rules::gates;

/// Says how a driven run has ended, in words that can follow its name.
pub fn ending_words(run: &Run, ending: &Ending) -> &'static str {
    match closed_gate(run) {
        Some(ClosedGate::Rejected) => "was rejected",
        Some(ClosedGate::Dismissed) => EndingKind::of(ending).past_words(),
        None => words_of_ending(ending),
    }
}

/// The same, for a run whose gate is still open.
pub fn words_of_ending(ending: &Ending) -> &'static str {
    match ending {
        Ending::Asks(step) if step.is_question => "waits for your answer",
        _ => EndingKind::of(ending).words(),
    }
}

/// How the operator has closed the halt, step or budget gate of a driven run. The run's ending stays
/// as it was, although nothing waits any more.
enum ClosedGate {
    Rejected,
    Dismissed,
}

fn closed_gate(run: &Run) -> Option<ClosedGate> {
    if !run.ending()?.is_at_gate() {
        return None;
    }
    match gates::closing_decision(run)?.act {
        Act::Reject { .. } => Some(ClosedGate::Rejected),
        _ => Some(ClosedGate::Dismissed),
    }
}

fn running_word(run: &Run) -> &'static str {
    let rework = run.run_log().and_then(|log| log.reworks.last());
    match rework.map(|rework| rework.stage) {
        Some(Stage::Amendment(_)) => "amending",
        Some(Stage::Update(_)) => "updating",
        Some(Stage::Leftover(_)) => "finishing",
        _ => "running",
    }
}

/// Says in a word or two where a run stands: its outcome if it has one that still holds, and
/// otherwise what it is doing.
pub fn status_word(run: &Run) -> (&'static str, Role) {
    if run.state == RunState::Running {
        (running_word(run), Role::Live)
    } else if run.state == RunState::Queued {
        ("queued", Role::Live)
    } else if run.state == RunState::Interrupted {
        ("cut off", Role::Warn)
    } else if let Some(closed) = closed_gate(run) {
        match closed {
            ClosedGate::Rejected => ("rejected", Role::Bad),
            ClosedGate::Dismissed => ("dismissed", Role::Dim),
        }
    } else if run.ending() == Some(&Ending::Stopped) || run.was_cancelled() {
        ("stopped", Role::Warn)
    } else if matches!(run.ending(), Some(Ending::Capped(_))) {
        ("capped", Role::Warn)
    } else if matches!(run.ending(), Some(Ending::Waits(_))) {
        ("on a child", Role::Warn)
    } else if run
        .run_log()
        .is_some_and(|log| log.release == Some(Release::Landed))
    {
        ("landed", outcome_mark(run.outcome()).1)
    } else if waits_for_answer(run) {
        ("asks you", Role::Warn)
    } else if run.resumed_at.is_some() {
        ("resumed", Role::Live)
    } else if run
        .flags
        .iter()
        .any(|flag| flag.kind == FlagKind::RolledBack)
    {
        ("stale", Role::Warn)
    } else if run.state != RunState::Quiet
        && let Some(outcome) = run.outcome()
    {
        let (_, role) = outcome_mark(Some(outcome));
        (outcome.into_str(), role)
    } else {
        ("quiet", Role::Dim)
    }
}

/// Whether the run waits at a step gate or a live gate.
fn waits_for_answer(run: &Run) -> bool {
    if run.state != RunState::Waiting {
        return false;
    }
    // An unfinished watched run with work on a branch may only be part of that branch's merge gate.
    let may_be_at_merge_gate = run.driven.is_none() && !run.branches_holding_work.is_empty();
    let is_at_live_gate = run.outcome().is_none() && !may_be_at_merge_gate;
    is_at_live_gate || matches!(run.ending(), Some(Ending::Asks(_)))
}

//! What the operator can do to a driven run: resume it, let a step through, leave a note, or stop it.

use std::sync::Arc;
use std::time::Duration;

use super::{Done, Handover, Note, Session, Work, gate, version};
use crate::board::Project;
use crate::kernel::{self};
use crate::model::{Act, Ending, Gate, Run, RunId, RunState, Stage, StepApproval};
use crate::pages::{Page, Role, driven, span};
use crate::record::run_dir::RunLock;
use crate::{Error, Result};

/// A driver holds its lock for a moment after its ending, and a console for a moment to look at it.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// Why a control does not apply to a run.
pub fn refusal(run: &Run, what: &str) -> Error {
    let id = run.id();
    match () {
        _ if run.claims.harness.is_some() && what == "stop" => {
            Error::new(format!("{id} has ended"))
        }
        _ if run.driven.is_none() => Error::new(format!(
            "your own agent runs {id}, so loopdeck cannot {what} it"
        ))
        .hint("do that where the agent runs"),
        _ if run.driven.as_ref().is_some_and(|driven| driven.is_live) => {
            Error::new(format!("{id} is running")).hint(format!("stop it before you {what} it"))
        }
        _ if run.is_history => {
            Error::new(format!("the work of {id} has reached the base")).hint("start a new run")
        }
        _ => Error::new(format!("{id} is not running")),
    }
}

pub(super) fn require_ready(project: &Project, run: &Run) -> Result<()> {
    let drive = run.drive().ok_or_else(|| refusal(run, "drive"))?;
    project.context()?.require_ready(drive)
}

pub(super) fn plan_resumption(project: &Project, run: &Arc<Run>) -> Result<(String, Note, Work)> {
    if !run.controls.resume {
        return Err(refusal(run, "resume"));
    }
    let id = run.id();
    let question = match run.ending() {
        Some(Ending::Asks(asked)) if asked.is_before && run.state == RunState::Waiting => {
            return Err(
                Error::new(format!("node {} of {id} waits for approval", asked.node))
                    .hint("approve or reject that"),
            );
        }
        Some(Ending::Asks(asked)) if !asked.is_before => {
            format!(
                "Send node {} of {id} back, without approving it?",
                asked.node
            )
        }
        Some(ending) if ending.is_final() => format!("Send {id} back for another round?"),
        _ => format!("Resume {id} at {}?", (going_on_at(run)).to_string()),
    };
    require_ready(project, run)?;
    Ok((
        question,
        Note::Optional("A note for the next attempt, if you like"),
        Work::GoOn(run.clone()),
    ))
}

fn going_on_at(run: &Run) -> Stage {
    match run.ending() {
        Some(Ending::Halted { stage, .. }) => *stage,
        Some(Ending::Asks(asked)) => Stage::Node(asked.node),
        Some(ending) if ending.is_final() => run.nodes.first().map(|node| node.number).into(),
        _ => run
            .nodes
            .iter()
            .find(|node| !node.state.is_finished())
            .map(|node| node.number)
            .into(),
    }
}

pub(super) fn page(page: &mut Page, run: &Run, effect: &str) {
    page.line([span(effect, Role::Text)]);
    page.gap();
    driven::standing(page, run, crate::clock::now());
}

pub(super) fn resumption_effect(run: &Run) -> &'static str {
    match run.ending() {
        Some(ending) if ending.is_final() => "Every node runs again, on the branch as it stands.",
        Some(Ending::Capped(_)) => {
            "It goes on only if the cap is no longer reached. To raise that, approve its gate."
        }
        Some(ending) if ending.is_at_gate() => {
            "Finished nodes stay as they are. This one gets a fresh count of attempts."
        }
        _ => "Finished nodes stay as they are, and so does the count of attempts.",
    }
}

pub(super) fn lock(session: &Session, run: &Run) -> Result<RunLock> {
    let lock = session.writer.store.run_dir(run.id()).lock(LOCK_WAIT)?;
    lock.ok_or_else(|| Error::new(format!("{} is running", run.id())))
}

/// The run as it is now, provided that it still stands where it was shown.
fn unmoved<'s>(session: &'s Session, shown: &Run) -> Result<&'s Arc<Run>> {
    let run = session.undecided(shown)?;
    match run.verdict == shown.verdict && run.controls.resume {
        true => Ok(run),
        false => Err(Error::stale(format!(
            "{} has gone on since this was shown",
            run.id()
        ))),
    }
}

pub(super) fn resume(session: &Session, shown: &Run) -> Result<Done> {
    let run = unmoved(session, shown)?;
    let lock = lock(session, run)?;
    let mut decision = session.decision(
        Act::Resume {
            node: going_on_at(run).node(),
        },
        vec![version(run)],
        run.work.as_ref(),
    );
    decision.gate = session.board.gate_of(run).map(|gate| gate.id.clone());
    session.record(&decision, || Ok(()))?;
    Ok(Done {
        message: format!("Resumed {}.", run.id()),
        then: Some(Handover::Drive(lock)),
    })
}

pub(super) fn plan_step(
    project: &Project,
    gate: &Arc<Gate>,
    asked: &StepApproval,
) -> Result<(String, Note, Work)> {
    require_ready(project, &gate.runs[0])?;
    let question = match asked.is_before {
        true => format!("Let node {} of {} start?", asked.node, gate.name()),
        false => format!(
            "Commit the work of node {} of {}, and go on?",
            asked.node,
            gate.name()
        ),
    };
    Ok((
        question,
        Note::NotAsked,
        Work::Allow(
            gate.clone(),
            asked.node,
            gate.work().map(|work| project.changes(work)),
        ),
    ))
}

pub(super) fn allow(session: &Session, gate: &Gate, node: u32) -> Result<Done> {
    gate::recheck(session, gate)?;
    let lock = lock(session, &gate.runs[0])?;
    session.record(&gate::decision(session, gate, Act::Allow { node }), || {
        Ok(())
    })?;
    Ok(Done {
        message: format!("Approved node {node}, and {} goes on.", gate.name()),
        then: Some(Handover::Drive(lock)),
    })
}

pub(super) fn plan_note(run: &Arc<Run>) -> Result<(String, Note, Work)> {
    match run.controls.note {
        true => Ok((
            format!("Leave a note for {}?", run.id()),
            Note::Required("What should it know?"),
            Work::Note(run.clone()),
        )),
        false if run.driven.is_some() => {
            Err(refusal(run, "steer").hint("give the note when you resume it"))
        }
        false => Err(refusal(run, "steer")),
    }
}

pub(super) fn note(session: &Session, run: &Run) -> Result<Done> {
    session.record(
        &session.decision(Act::Note, vec![version(run)], None),
        || Ok(()),
    )?;
    Ok(format!("The next attempt of {} gets your note.", run.id()).into())
}

pub(super) fn plan_stop(run: &Arc<Run>) -> Result<(String, Note, Work)> {
    match run.controls.stop {
        true => Ok((
            format!("Stop {}?", run.id()),
            Note::NotAsked,
            Work::Stop(run.clone()),
        )),
        false => Err(refusal(run, "stop")),
    }
}

/// The driver is asked to close the run. If it has died or will not, that is done from here.
pub fn stop(project: &Project, id: &RunId) -> Result<Done> {
    let message = match kernel::stop(&mut project.context()?, id)?.ending() {
        Some(Ending::Stopped) | None => {
            format!("Stopped {id}. Its work is kept, and it can be resumed.")
        }
        Some(ending) => format!("{id} had just ended: {}.", ending.verdict()),
    };
    Ok(message.into())
}

/// Hands the run, with its lock, to a process that outlives this one.
pub fn detach(project: &Project, lock: RunLock) -> Result<()> {
    kernel::detach(&project.context()?, lock)
}

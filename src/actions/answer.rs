//! Answers to a live question, and the raising of a cap.

use std::sync::Arc;

use super::{Done, Handover, Note, Session, Work, gate, steer};
use crate::board::Project;
use crate::model::{Act, Cap, CapReached, CapScope, Decision, Gate, Question};
use crate::spend::ledger::Ledger;
use crate::{Error, Result};

pub(super) fn plan_permit(gate: &Arc<Gate>, for_run: bool) -> Result<(String, Note, Work)> {
    let question = match (gate.ask().map(|ask| &ask.question), for_run) {
        (Some(Question::Tool { .. }), false) => "Allow this once?",
        (Some(Question::Tool { .. }), true) if gate.is_production() => {
            return Err(
                Error::new("a production command is allowed only once at a time")
                    .hint("approve it without --for-run"),
            );
        }
        (Some(Question::Tool { .. }), true) => {
            "Allow exactly this command for the rest of the run?"
        }
        (_, true) => {
            return Err(Error::new("only a tool gate can be allowed for the run")
                .hint("approve it without --for-run"));
        }
        (_, false) => "Approve it?",
    };
    Ok((
        question.into(),
        Note::NotAsked,
        Work::Answer(gate.clone(), Act::Permit { for_run }),
    ))
}

pub(super) fn plan_denial(gate: &Arc<Gate>, note: Note) -> (String, Note, Work) {
    let question = if gate.reached().is_some() {
        "Leave the cap, and stop the agent?"
    } else {
        "Deny it?"
    };
    (question.into(), note, Work::Answer(gate.clone(), Act::Deny))
}

pub(super) fn plan_raise(
    project: &Project,
    gate: &Arc<Gate>,
    reached: CapReached,
) -> Result<(String, Note, Work)> {
    gate.runs
        .iter()
        .filter(|_| gate.ask().is_none())
        .try_for_each(|run| steer::require_ready(project, run))?;
    let question = format!("Raise the {}'s cap, and go on?", reached.scope.into_str());
    Ok((
        question,
        Note::Required("The new cap, in dollars"),
        Work::Raise(gate.clone(), reached),
    ))
}

pub(super) fn answer(session: &Session, gate: &Gate, act: Act) -> Result<Done> {
    still_waits(session, gate)?;
    let message = format!(
        "{} {}.",
        if act == Act::Deny {
            "Denied"
        } else {
            "Allowed"
        },
        gate.id
    );
    session.record(&gate::decision(session, gate, act), || Ok(()))?;
    Ok(message.into())
}

/// A question never changes, whatever its run does meanwhile.
fn still_waits(session: &Session, gate: &Gate) -> Result<()> {
    match gate.ask() {
        Some(_) if session.board.gate_now(gate).is_some() => Ok(()),
        _ => gate::recheck(session, gate),
    }
}

pub(super) fn raise(session: &Session, gate: &Gate, reached: CapReached) -> Result<Done> {
    let typed = session.note.trim_start_matches('$');
    let cap: Cap = typed
        .parse()
        .map_err(|cause| Error::new(cause).hint("nothing was changed"))?;
    if cap.is_reached_by(reached.spent) {
        return Err(Error::new(format!("{cap} is spent already"))
            .hint(format!("give the new total, above ${:.2}", reached.spent)));
    }
    still_waits(session, gate)?;
    let lock = gate
        .runs
        .first()
        .filter(|_| gate.ask().is_none())
        .map(|run| steer::lock(session, run))
        .transpose()?;
    let decision = Decision {
        why: None,
        ..gate::decision(
            session,
            gate,
            Act::Raise {
                scope: reached.scope,
                cap,
            },
        )
    };
    session.record(&decision, || match reached.scope {
        CapScope::Day => Ledger::new(&session.project.config.state_dir)
            .raise(crate::clock::now().date_naive(), cap),
        CapScope::Run | CapScope::Session => Ok(()),
    })?;
    let message = format!(
        "The {}'s cap is now {cap}, and {} goes on.",
        reached.scope.into_str(),
        gate.name()
    );
    Ok(Done {
        message,
        then: lock.map(Handover::Drive),
    })
}

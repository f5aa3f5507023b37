//! Resumes a driven run: after a stop or a halt, or by sending a node or the whole run back.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, NotePrompt, PlannedAction, Variant};
use super::shared::authority::Authority;
use super::shared::session::DecisionSession;
use super::shared::steer::{self, RunControl};
use super::shared::{gate, names};
use crate::board::Project;
use crate::model::{Board, Ending, Gate, Run, RunState, Stage};
use crate::pages::Page;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct ResumeDrivenRun {
    run: Arc<Run>,
    gate: Option<Arc<Gate>>,
}

impl ResumeDrivenRun {
    pub(super) fn prepare(project: &Project, board: &Board, run: &Arc<Run>) -> Result<Self> {
        if !run.controls.resume {
            return Err(RunControl::Resume.refusal(run));
        }
        if let Some(Ending::Asks(step)) = run.ending()
            && step.is_before
            && run.state == RunState::Waiting
        {
            let cause = format!("{} of {} waits for approval", step.stage, run.id());
            return Err(Error::new(cause).hint("approve or reject that"));
        }
        steer::require_ready(project, run)?;
        Ok(Self {
            run: run.clone(),
            gate: board.gate_of(run).cloned(),
        })
    }
}

impl PlannedAction for ResumeDrivenRun {
    fn question(&self) -> String {
        let name = names::of_run(&self.run);
        match self.run.ending() {
            Some(Ending::Asks(step)) if !step.is_before => {
                let stage = step.stage;
                format!("Send {stage} of {name} back, without approving it?")
            }
            Some(ending) if ending.is_final() => format!("Send {name} back for a whole round?"),
            _ => format!("Resume {name} at {}?", next_stage(&self.run)),
        }
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Optional("A note for the next attempt, if you like")
    }

    fn variant(&self) -> Option<Variant> {
        let is_at_merge_gate = self
            .gate
            .as_ref()
            .is_some_and(|gate| gate.merge().is_some());
        let has_ended = self.run.ending().is_some_and(Ending::is_final);
        (is_at_merge_gate && has_ended).then_some(Variant::OneMaker)
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = match self.run.ending() {
            Some(ending) if ending.is_final() => {
                "Every node runs again, on the branch as it stands."
            }
            Some(Ending::Capped(_)) => {
                "It goes on only if the cap is no longer reached. To raise that, approve its gate."
            }
            Some(ending) if ending.is_at_gate() => {
                "Finished nodes stay as they are. This one gets a fresh count of attempts."
            }
            _ => "Finished nodes stay as they are, and so does the count of attempts.",
        };
        steer::describe_effect(page, &self.run, effect);
        if let Some(gate) = &self.gate {
            gate::describe_resumption(page, gate);
        }
    }

    /// A script may resume a run that was merely stopped or cut off, since that answers no gate.
    fn authority(&self) -> Authority {
        match self.run.ending() {
            Some(ending) if ending.is_at_gate() || ending.is_final() => Authority::Person,
            _ => Authority::Operator,
        }
    }

    fn needs_confirmation(&self) -> bool {
        self.run.state == RunState::Waiting && self.authority() == Authority::Person
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let run = session.require_undecided(&self.run)?;
        if run.verdict != self.run.verdict || !run.controls.resume {
            let cause = format!("{} has gone on since this was shown", run.id());
            return Err(Error::stale(cause));
        }

        if let Some(gate) = &self.gate {
            gate::require_same_comments(&session, gate)?;
        }

        let lock = session.lock_run(run)?;
        session.record(&session.resume_decision(run, next_stage(run).node()))?;
        Ok(Done {
            message: format!("Resumed {}.", names::of_run(run)),
            then: Some(Handover::Drive(lock)),
        })
    }
}

/// The stage at which the run would go on.
fn next_stage(run: &Run) -> Stage {
    let rework = run.run_log().and_then(|log| log.pending_rework());
    if let Some(rework) = rework {
        return rework.stage;
    }
    let next_node = match run.ending() {
        Some(Ending::Halted { stage, .. }) => return *stage,
        Some(Ending::Asks(step)) => return step.stage,
        Some(ending) if ending.is_final() => run.nodes.first(),
        _ => run.nodes.iter().find(|node| !node.state.is_finished()),
    };
    Stage::from(next_node.map(|node| node.number))
}

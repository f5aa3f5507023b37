//! Resumes a driven run: after a stop or a halt, or by sending a node or the whole run back.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, NotePrompt, PlannedAction};
use super::shared::authority::Authority;
use super::shared::gate::Doubts;
use super::shared::session::DecisionSession;
use super::shared::steer::{self, RunControl};
use crate::board::Project;
use crate::model::{Board, Ending, FlagKind, Gate, Run, RunState, Stage};
use crate::pages::{Page, Role, span};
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
        let id = self.run.id();
        match self.run.ending() {
            Some(Ending::Asks(step)) if !step.is_before => {
                let stage = step.stage;
                format!("Send {stage} of {id} back, without approving it?")
            }
            Some(ending) if ending.is_final() => format!("Send {id} back for another round?"),
            _ => format!("Resume {id} at {}?", next_stage(&self.run)),
        }
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Optional("A note for the next attempt, if you like")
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
            describe_doubts(page, gate);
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

        let lock = session.lock_run(run)?;
        session.record(&session.resume_decision(run, next_stage(run).node()))?;
        Ok(Done {
            message: format!("Resumed {}.", run.id()),
            then: Some(Handover::Drive(lock)),
        })
    }
}

fn describe_doubts(page: &mut Page, gate: &Gate) {
    let Some(doubts) = Doubts::of(gate) else {
        return;
    };
    page.gap();
    page.line([span("The makers are told, with the details:", Role::Text)]);
    for reason in &doubts.reasons {
        page.hang([span("! ", Role::Bad)], [span(reason, Role::Bad)]);
    }
    if let Some(merge) = gate.merge().filter(|_| gate.would_break_base()) {
        let advice = format!(
            "They cannot run {0}'s files until you merge {0} into the branch.",
            merge.base
        );
        page.line([span(advice, Role::Warn)]);
    }
    if gate.has_flag(FlagKind::Secret) {
        let advice = "A round cannot take a secret out of the history. A rollback can.";
        page.line([span(advice, Role::Warn)]);
    }
}

/// The stage at which the run would go on.
fn next_stage(run: &Run) -> Stage {
    let next_node = match run.ending() {
        Some(Ending::Halted { stage, .. }) => return *stage,
        Some(Ending::Asks(step)) => return step.stage,
        Some(ending) if ending.is_final() => run.nodes.first(),
        _ => run.nodes.iter().find(|node| !node.state.is_finished()),
    };
    Stage::from(next_node.map(|node| node.number))
}

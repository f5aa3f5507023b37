//! Approves a driven run's step gate: lets a node start, or lets its work be committed.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, NotePrompt, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::{gate, names, steer};
use crate::board::Project;
use crate::kernel::queue;
use crate::model::{Act, Changes, Gate, Origin, StepApproval};
use crate::pages::{Page, brief};
use crate::{Result, clock};

#[derive(Debug)]
pub(super) struct AllowStep {
    gate: Arc<Gate>,
    step: StepApproval,
    /// There are none if the run has no work yet. If they cannot be read, the brief says why.
    changes: Option<Result<Changes>>,
}

impl AllowStep {
    pub(super) fn prepare(
        project: &Project,
        gate: &Arc<Gate>,
        step: &StepApproval,
    ) -> Result<Self> {
        steer::require_ready(project, &gate.runs[0])?;
        Ok(Self {
            gate: gate.clone(),
            step: step.clone(),
            changes: gate.work().map(|work| project.changes(work)),
        })
    }
}

impl PlannedAction for AllowStep {
    fn question(&self) -> String {
        let stage = self.step.stage;
        let run = names::of_gate(&self.gate);
        if self.step.is_question {
            format!("Answer {stage} of {run}?")
        } else if self.step.is_before {
            format!("Let {stage} of {run} start?")
        } else {
            format!("Commit the work of {stage} of {run}, and go on?")
        }
    }

    fn note(&self) -> NotePrompt {
        if self.step.is_question {
            NotePrompt::Required("Your answer")
        } else {
            NotePrompt::NotAsked
        }
    }

    fn challenge(&self) -> Option<&str> {
        gate::production_challenge(&self.gate)
    }

    fn fill_page(&self, page: &mut Page) {
        brief::brief(page, &self.gate, self.changes.as_ref(), clock::now());
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let stage = self.step.stage;
        let verb = if self.step.is_question {
            "Answered"
        } else {
            "Approved"
        };
        let summary = format!("{verb} {stage}");
        let mut done = gate::let_run_go_on(&session, &self.gate, Act::Allow { stage }, &summary)?;
        // The queue's lock is always taken before the journal's.
        drop(session);

        let mut logs = self.gate.run_logs();
        if logs.any(|log| log.origin == Some(Origin::Queue))
            && let Some(Handover::Drive(lock)) = done.then.take()
        {
            let lock = queue::wait_for_place(&confirmation.project.context()?, lock)?;
            if lock.is_none() {
                let run = names::of_gate(&self.gate);
                done.message =
                    format!("{summary}. {run} goes on as soon as the queue has a place.");
            }
            done.then = lock.map(Handover::Drive);
        }
        Ok(done)
    }
}

//! Leaves a note for a driven run that is under way. Its later agent calls get the note in their
//! prompts.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, NotePrompt, PlannedAction};
use super::shared::authority::Authority;
use super::shared::names;
use super::shared::session::{DecisionSession, run_version};
use super::shared::steer::{self, RunControl};
use crate::Result;
use crate::model::{Act, Run};
use crate::pages::Page;

#[derive(Debug)]
pub(super) struct LeaveNote {
    run: Arc<Run>,
}

impl LeaveNote {
    pub(super) fn prepare(run: &Arc<Run>) -> Result<Self> {
        if run.controls.note {
            return Ok(Self { run: run.clone() });
        }
        let refusal = RunControl::Note.refusal(run);
        if run.driven.is_some() {
            return Err(refusal.hint("give the note when you resume it"));
        }
        Err(refusal)
    }
}

impl PlannedAction for LeaveNote {
    fn question(&self) -> String {
        format!("Leave a note for {}?", names::of_run(&self.run))
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Required("What should it know?")
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = "Every agent that is called from now on is told it.";
        steer::describe_effect(page, &self.run, effect);
    }

    fn authority(&self) -> Authority {
        Authority::Operator
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let runs = vec![run_version(&self.run)];
        session.record(&session.decision(Act::Note, runs, None))?;
        Ok(format!(
            "The next attempt of {} gets your note.",
            names::of_run(&self.run)
        )
        .into())
    }
}

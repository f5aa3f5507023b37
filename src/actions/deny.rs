//! Says no at a live gate, where an agent or a script waits for the answer.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, NotePrompt, PlannedAction};
use super::shared::gate;
use super::shared::session::DecisionSession;
use crate::model::{Act, Gate};
use crate::pages::{Page, brief};
use crate::{Result, clock};

#[derive(Debug)]
pub(super) struct DenyLiveGate {
    gate: Arc<Gate>,
    note: NotePrompt,
}

impl DenyLiveGate {
    pub(super) fn with_reason(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            note: NotePrompt::Required("Why? The agent is told."),
        }
    }

    pub(super) fn silently(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            note: NotePrompt::NotAsked,
        }
    }
}

impl PlannedAction for DenyLiveGate {
    fn question(&self) -> String {
        if self.gate.cap_reached().is_some() {
            "Leave the cap, and stop the agent?".into()
        } else {
            "Deny it?".into()
        }
    }

    fn note(&self) -> NotePrompt {
        self.note
    }

    fn fill_page(&self, page: &mut Page) {
        brief::outline(page, &self.gate, clock::now());
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_waiting(&session, &self.gate)?;

        session.record(&gate::decision(&session, &self.gate, Act::Deny))?;
        Ok(format!("Denied {}.", self.gate.id).into())
    }
}

//! Says yes at a live gate, where an agent or a script waits for the answer.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, PlannedAction};
use super::shared::gate;
use super::shared::session::DecisionSession;
use crate::model::{Act, Gate, GateKind};
use crate::pages::{Page, brief};
use crate::{Error, Result, clock};

#[derive(Debug)]
pub(super) struct PermitLiveGate {
    gate: Arc<Gate>,
    /// The same command will not be asked about again in this run.
    for_run: bool,
}

impl PermitLiveGate {
    pub(super) fn once(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            for_run: false,
        }
    }

    pub(super) fn for_run(gate: &Arc<Gate>) -> Result<Self> {
        let refuse = |cause| Err(Error::new(cause).hint("approve it without --for-run"));
        if gate.kind() != GateKind::Tool {
            return refuse("only a tool gate can be allowed for the run");
        }
        if gate.is_production() {
            return refuse("a production command is allowed only once at a time");
        }
        Ok(Self {
            gate: gate.clone(),
            for_run: true,
        })
    }
}

impl PlannedAction for PermitLiveGate {
    fn question(&self) -> String {
        if self.for_run {
            "Allow exactly this command for the rest of the run?".into()
        } else if self.gate.kind() == GateKind::Tool {
            "Allow this once?".into()
        } else {
            "Approve it?".into()
        }
    }

    fn challenge(&self) -> Option<&str> {
        gate::production_challenge(&self.gate)
    }

    fn fill_page(&self, page: &mut Page) {
        brief::outline(page, &self.gate, clock::now());
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_waiting(&session, &self.gate)?;

        let for_run = self.for_run;
        let decision = gate::decision(&session, &self.gate, Act::Permit { for_run });
        session.record(&decision)?;
        Ok(format!("Allowed {}.", self.gate.id).into())
    }
}

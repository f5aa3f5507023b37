//! Approves a budget gate: raises the cap that was reached, so that the work goes on.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, NotePrompt, PlannedAction};
use super::shared::names;
use super::shared::session::DecisionSession;
use super::shared::{gate, steer};
use crate::board::Project;
use crate::model::{Act, Cap, CapReached, CapScope, Decision, Gate, Run};
use crate::pages::{Page, brief};
use crate::spend::ledger::Ledger;
use crate::{Error, Result, clock};

#[derive(Debug)]
pub(super) struct RaiseCap {
    gate: Arc<Gate>,
    reached: CapReached,
}

impl RaiseCap {
    pub(super) fn prepare(
        project: &Project,
        gate: &Arc<Gate>,
        reached: CapReached,
    ) -> Result<Self> {
        let action = Self {
            gate: gate.clone(),
            reached,
        };
        for run in action.stopped_runs() {
            steer::require_ready(project, run)?;
        }
        Ok(action)
    }

    /// The runs that need a new driver. At a live gate there are none, since the process that asked
    /// goes on by itself.
    fn stopped_runs(&self) -> &[Arc<Run>] {
        if self.gate.live_gate().is_some() {
            &[]
        } else {
            &self.gate.runs
        }
    }

    fn parse_new_cap(&self, typed: &str) -> Result<Cap> {
        let cap: Cap = typed
            .trim_start_matches('$')
            .parse()
            .map_err(|cause| Error::new(cause).hint("nothing was changed"))?;
        let spent = self.reached.spent;
        if cap.is_reached_by(spent) {
            return Err(Error::new(format!("{cap} is spent already"))
                .hint(format!("give the new total, above ${spent:.2}")));
        }
        Ok(cap)
    }
}

impl PlannedAction for RaiseCap {
    fn question(&self) -> String {
        let scope = self.reached.scope.into_str();
        format!("Raise the {scope}'s cap, and go on?")
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Required("The new cap, in dollars")
    }

    fn wants_amount(&self) -> bool {
        true
    }

    fn fill_page(&self, page: &mut Page) {
        brief::outline(page, &self.gate, clock::now());
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let cap = self.parse_new_cap(session.note)?;
        gate::require_waiting(&session, &self.gate)?;
        let then = match self.stopped_runs().first() {
            Some(run) => Some(Handover::Drive(session.lock_run(run)?)),
            None => None,
        };

        let scope = self.reached.scope;
        let decision = Decision {
            // The note was the amount, which is no reason.
            why: None,
            ..gate::decision(&session, &self.gate, Act::Raise { scope, cap })
        };
        match scope {
            // The day's cap holds for all repositories, so this one's journal is not enough.
            CapScope::Day => session.record_effect(&decision, || {
                let ledger = Ledger::new(&session.project.config.state_dir);
                ledger.raise(clock::now().date_naive(), cap)
            })?,
            CapScope::Run | CapScope::Session => session.record(&decision)?,
        }

        let message = format!(
            "The {}'s cap is now {cap}, and {} goes on.",
            scope.into_str(),
            names::of_gate(&self.gate)
        );
        Ok(Done { message, then })
    }
}

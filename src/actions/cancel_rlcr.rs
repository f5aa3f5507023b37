//! Stops a watched run. Only an RLCR run can be stopped, by cancelling it as humanize would. This
//! is no decision, so it does not wait for one to end.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, PlannedAction};
use super::shared::authority::Authority;
use super::shared::humanize::HumanizeLoop;
use super::shared::steer::RunControl;
use crate::board::Project;
use crate::model::{Board, Run};
use crate::pages::{self, Page, Role, span};
use crate::sources::rlcr::state::RlcrStatus;
use crate::{Result, clock};

#[derive(Debug)]
pub(super) struct CancelRlcrRun {
    run: Arc<Run>,
}

impl CancelRlcrRun {
    pub(super) fn prepare(run: &Arc<Run>) -> Result<Self> {
        if !run.controls.stop {
            return Err(RunControl::Stop.refusal(run));
        }
        Ok(Self { run: run.clone() })
    }
}

impl PlannedAction for CancelRlcrRun {
    fn question(&self) -> String {
        format!("Stop {}?", self.run.id())
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = "Its loop is cancelled, as humanize would do it. No process is ended.";
        page.line([span(effect, Role::Text)]);
        page.gap();
        pages::run::verdict(page, &self.run, clock::now());
    }

    /// Warns in the one case where humanize's own command asks for `--force`.
    fn warnings(&self, _project: &Project, _board: &Board) -> Vec<String> {
        let harness = self.run.claims.harness.as_ref();
        let status = harness.and_then(|harness| RlcrStatus::of(&harness.state_file));
        if status != Some(RlcrStatus::Finalize) {
            return vec![];
        }
        let id = self.run.id();
        let warning = format!("{id} has passed its code review, and is only tidying up");
        vec![warning]
    }

    /// An agent may not let itself out of another harness's loop.
    fn authority(&self) -> Authority {
        Authority::Operator
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, _confirmation: Confirmation) -> Result<Done> {
        let id = self.run.id();
        let rlcr = HumanizeLoop::read(&self.run)?;
        if !rlcr.is_live() {
            return Ok(format!("{id} had just ended.").into());
        }
        rlcr.cancel()?;
        Ok(format!("Cancelled {id}. Its agent is let go when it next tries to finish.").into())
    }
}

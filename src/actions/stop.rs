//! Stops a driven run and keeps its work. This is no decision, so it does not wait for one to end.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, PlannedAction};
use super::shared::authority::Authority;
use super::shared::names;
use super::shared::steer::{self, RunControl};
use crate::board::Project;
use crate::model::{Ending, EndingKind, Run, RunId};
use crate::pages::Page;
use crate::{Result, kernel};

#[derive(Debug)]
pub(super) struct StopDrivenRun {
    run: Arc<Run>,
}

impl StopDrivenRun {
    pub(super) fn prepare(run: &Arc<Run>) -> Result<Self> {
        if !run.controls.stop {
            return Err(RunControl::Stop.refusal(run));
        }
        Ok(Self { run: run.clone() })
    }
}

impl PlannedAction for StopDrivenRun {
    fn question(&self) -> String {
        format!("Stop {}?", names::of_run(&self.run))
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = "Its agents and commands are ended. Its work is kept, and it can be resumed.";
        steer::describe_effect(page, &self.run, effect);
    }

    fn authority(&self) -> Authority {
        Authority::Anyone
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        stop_run(confirmation.project, self.run.id())
    }
}

/// Asks the run's driver to close it. If the driver has died or does not, the run is closed from
/// here.
pub fn stop_run(project: &Project, id: &RunId) -> Result<Done> {
    let mut context = project.context()?;
    let log = kernel::stop(&mut context, id)?;
    kernel::family::pass_on(&context, id)?;
    let message = match log.ending() {
        Some(Ending::Stopped) | None => {
            format!(
                "Stopped “{}”. Its work is kept, and it can be resumed.",
                log.title
            )
        }
        Some(ending) => format!(
            "{id} had just ended: it {}.",
            EndingKind::of(ending).words()
        ),
    };
    Ok(message.into())
}

//! What the actions on a driven run share: why a control does not apply, whether the run can go on,
//! and handing it to a driver.

use strum::Display;

use crate::board::Project;
use crate::model::Run;
use crate::pages::{self, Page, Role, driven, span};
use crate::record::run_dir::RunLock;
use crate::{Error, Result, clock, kernel};

/// Something that the operator may want to do to a run. It displays as the verb in a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum RunControl {
    Drive,
    Resume,
    Stop,
    #[strum(serialize = "steer")]
    Note,
    #[strum(serialize = "roll back")]
    RollBack,
}

impl RunControl {
    /// Says why this control does not apply to the run.
    pub fn refusal(self, run: &Run) -> Error {
        let id = run.id();
        // Another harness's run can be stopped for as long as it is live.
        if self == Self::Stop && run.claims.harness.is_some() {
            return Error::new(format!("{id} has ended"));
        }
        let Some(driven) = &run.driven else {
            let cause = format!("{id} is not driven from here, so loopdeck cannot {self} it");
            return Error::new(cause).hint("do that where the run was started");
        };
        if driven.is_live {
            Error::new(format!("{id} is running")).hint(format!("stop it before you {self} it"))
        } else if run.has_reached_base {
            Error::new(format!("the work of {id} has reached the base")).hint("start a new run")
        } else {
            Error::new(format!("{id} is not running"))
        }
    }
}

/// Refuses unless loopdeck drives the run, and has here all that it needs to go on with it.
pub(in crate::actions) fn require_ready(project: &Project, run: &Run) -> Result<()> {
    let log = run
        .run_log()
        .ok_or_else(|| RunControl::Drive.refusal(run))?;
    project.context()?.require_ready(log)
}

/// Writes what an action will do to a driven run, and then how the run stands.
pub(in crate::actions) fn describe_effect(page: &mut Page, run: &Run, effect: &str) {
    pages::run::title(page, run);
    page.line([span(effect, Role::Text)]);
    page.gap();
    driven::standing(page, run, clock::now());
}

/// Hands a run, with its lock, to a driver process that outlives this one.
pub fn detach(project: &Project, lock: RunLock) -> Result<()> {
    kernel::detach(&project.context()?, lock)
}

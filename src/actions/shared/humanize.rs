//! Cancels and reopens an RLCR run, by the same changes to its folder that humanize itself makes.
//! Nothing is written anywhere else in the checkout, because that would block a live loop.

use std::path::{Component, Path, PathBuf};

use fs_err as fs;

use crate::board::Project;
use crate::disk::{self, Readers};
use crate::git::refs;
use crate::log::OrLog;
use crate::model::{Place, Run, Time};
use crate::sources::files::{Disk, FileSource, SPECIAL_FILE_REASON};
use crate::sources::rlcr::state::{RlcrState, RlcrStatus};
use crate::{Error, Result};

/// This file in a run's folder tells humanize's hooks that the run was cancelled.
const CANCEL_MARKER: &str = ".cancel-requested";
const EXIT_REASON_FILE: &str = ".methodology-exit-reason";
/// The copy of the plan that humanize puts in a run's folder when it starts.
const PLAN_COPY: &str = "plan.md";
/// This file in the checkout names a loop that has yet to learn its agent's session.
const PENDING_SESSION_FILE: &str = ".humanize/.pending-session-id";

/// A run that is reopened at its limit of rounds gets this many more.
const EXTRA_ROUNDS: u32 = 5;

/// An RLCR run's folder in a checkout, as it is on disk at this moment.
pub struct HumanizeLoop<'r> {
    run: &'r Run,
    pub checkout: &'r Path,
    folder: PathBuf,
    /// humanize keeps the status in the state file's name.
    status: RlcrStatus,
    state: RlcrState,
}

impl<'r> HumanizeLoop<'r> {
    pub fn read(run: &'r Run) -> Result<Self> {
        let id = run.id();
        let Place::Checkout(checkout) = &run.place else {
            let cause = format!("{id} is only on a branch");
            return Err(Error::new(cause).hint("check that out first"));
        };
        if Disk(checkout).is_linked(&run.claims.folder) {
            return Err(Error::in_file(&run.claims.folder, SPECIAL_FILE_REASON));
        }

        let folder = checkout.join(&run.claims.folder);
        let (status, state_file) = RlcrStatus::FILES
            .into_iter()
            .find(|(_, name)| folder.join(name).exists())
            .ok_or_else(|| Error::new(format!("{id} has no state file")))?;
        let text = Disk(&folder)
            .text(state_file.as_ref())
            .map_err(|error| Error::in_file(&folder, error))?;
        Ok(Self {
            run,
            checkout,
            folder,
            status,
            state: RlcrState(text),
        })
    }

    /// Reads a run that is to go on, and refuses if humanize would block that.
    pub fn read_resumable(project: &Project, run: &'r Run) -> Result<Self> {
        let rlcr = Self::read(run)?;
        let harness = run.claims.harness.as_ref();
        if let Some(reason) = harness.and_then(|harness| harness.dead_end) {
            let cause = format!("{} cannot go on, since {reason}", run.id());
            return Err(Error::new(cause).hint("start a new loop"));
        }
        rlcr.require_latest()?;
        rlcr.require_start_branch(project)?;
        rlcr.require_same_plan()?;
        Ok(rlcr)
    }

    pub fn is_live(&self) -> bool {
        self.status.is_live()
    }

    pub fn cancel(self) -> Result<()> {
        self.write(CANCEL_MARKER, "")?;

        // The file may belong to another loop, which is just starting.
        let pending = Disk(self.checkout).text(PENDING_SESSION_FILE.as_ref());
        if pending.is_ok_and(|text| text.contains(self.run.id().name())) {
            remove(&self.checkout.join(PENDING_SESSION_FILE));
        }
        remove(&self.folder.join(EXIT_REASON_FILE));
        self.set_status(RlcrStatus::Cancel)
    }

    /// Makes the loop live again, for a new session of the agent to take up.
    pub fn reopen(mut self, now: Time) -> Result<()> {
        let state = &mut self.state;
        // Where there is no id, humanize's hook takes the next session for the loop's.
        state.set("session_id", "");
        state.set("mainline_stall_count", "0");
        state.set("drift_status", "normal");
        // This makes the run's next ending differ from its last one.
        state.set("resumed_at", &now.to_rfc3339());

        let round = state.number("current_round").unwrap_or(0);
        let max_rounds = state.number("max_iterations");
        if max_rounds.is_some_and(|max| max <= round.saturating_add(1)) {
            let raised = round.saturating_add(EXTRA_ROUNDS);
            state.set("max_iterations", &raised.to_string());
        }

        self.write(self.status.file(), &self.state.0)?;
        remove(&self.folder.join(CANCEL_MARKER));
        if !self.is_live() {
            self.set_status(RlcrStatus::Working)?;
        }
        Ok(())
    }

    /// The loops' folders are named by their starting times, so the latest sorts last.
    fn require_latest(&self) -> Result<()> {
        let later = fs::read_dir(self.folder.parent().unwrap_or(&self.folder))?
            .flatten()
            .map(|entry| entry.path())
            .filter(|sibling| sibling.is_dir() && *sibling > self.folder);
        let Some(latest) = later.max() else {
            return Ok(());
        };
        let name = latest.file_name().unwrap_or_default().display();
        let cause = format!("humanize follows only its latest loop, which is rlcr/{name}");
        Err(Error::new(cause).hint("start a new loop, or move that folder away if it is none"))
    }

    fn require_start_branch(&self, project: &Project) -> Result<()> {
        let repo = project.location.open();
        let worktrees = repo
            .and_then(|repo| refs::worktrees(&repo))
            .unwrap_or_default();
        if let Some(worktree) = worktrees.iter().find(|tree| *tree.path == *self.checkout)
            && let Some(branch) = self.state.get("start_branch")
            && worktree.branch.as_deref() != Some(branch)
        {
            let cause = format!("{} can go on only on its branch, {branch}", self.run.id());
            let hint = format!("check that out in {}", self.checkout.display());
            return Err(Error::new(cause).hint(hint));
        }
        Ok(())
    }

    /// Until its code review starts, humanize insists that the plan is as it was at the start.
    fn require_same_plan(&self) -> Result<()> {
        let Some(plan) = self.state.get("plan_file").map(Path::new) else {
            return Ok(());
        };
        let is_inside_checkout = plan
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        if !is_inside_checkout || self.state.is("review_started", "true") {
            return Ok(());
        }

        let current = Disk(self.checkout).read(plan).ok();
        let original = Disk(&self.folder).read(PLAN_COPY.as_ref()).ok();
        if current == original {
            return Ok(());
        }
        let cause = format!(
            "{} has changed or gone since {} began, which humanize does not allow",
            plan.display(),
            self.run.id()
        );
        let copy = self.folder.join(PLAN_COPY);
        let hint = format!("copy it back from {}, or start a new loop", copy.display());
        Err(Error::new(cause).hint(hint))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        disk::write_atomically(&self.folder.join(name), text.as_bytes(), Readers::Owner)?;
        Ok(())
    }

    fn set_status(&self, status: RlcrStatus) -> Result<()> {
        let state_file = self.folder.join(self.status.file());
        Ok(fs::rename(state_file, self.folder.join(status.file()))?)
    }
}

fn remove(marker: &Path) {
    disk::remove_if_present(marker).or_log("remove one of humanize's markers");
}

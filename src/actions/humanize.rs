//! Stops and reopens a humanize run, by the same changes to its folder that humanize itself makes. Nothing is
//! written anywhere else in the checkout, where it would block a live loop.

use std::fs;
use std::path::{Path, PathBuf};

use super::Done;
use crate::board::Project;
use crate::error::AtPath;
use crate::git::refs;
use crate::model::{Place, Run, Time};
use crate::sources::files::{Disk, SPECIAL, Store};
use crate::sources::rlcr::state::{State, Status};
use crate::{Error, Result};

const CANCELLED: &str = ".cancel-requested";
/// What a run gets that is reopened at its cap.
const MORE_ROUNDS: u32 = 5;

/// A run's folder as it is now.
struct Folder<'r> {
    root: &'r Path,
    path: PathBuf,
    status: Status,
    state: State,
}

impl<'r> Folder<'r> {
    fn of(run: &'r Run) -> Result<Self> {
        let Place::Checkout(root) = &run.place else {
            return Err(Error::new(format!("{} is only on a branch", run.id()))
                .hint("check that out first"));
        };
        if Disk(root).is_linked(&run.claims.folder) {
            return Err(Error::new(format!(
                "{}: {SPECIAL}",
                run.claims.folder.display()
            )));
        }
        let path = root.join(&run.claims.folder);
        let found = Status::FILES
            .into_iter()
            .find(|(_, name)| path.join(name).exists());
        let (status, name) =
            found.ok_or_else(|| Error::new(format!("{} has no state file", run.id())))?;
        let state = State(Disk(&path).text(name.as_ref()).at(&path)?);
        Ok(Self {
            root,
            path,
            status,
            state,
        })
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(crate::disk::write_atomically(
            &self.path.join(name),
            text.as_bytes(),
            crate::disk::Readers::Owner,
        )?)
    }

    fn rename(&self, to: Status) -> Result<()> {
        fs::rename(
            self.path.join(self.status.file()),
            self.path.join(to.file()),
        )
        .at(&self.path)
    }
}

/// What humanize asks for `--force` before.
pub(super) fn stop_warning(run: &Run) -> Option<String> {
    let is_nearly_done = Status::of(&run.claims.harness.as_ref()?.state_file)? == Status::Finalize;
    is_nearly_done.then(|| {
        format!(
            "{} has passed its code review, and is only tidying up",
            run.id()
        )
    })
}

pub(super) fn cancel(run: &Run) -> Result<Done> {
    let folder = Folder::of(run)?;
    if !folder.status.is_live() {
        return Ok(format!("{} had just ended.", run.id()).into());
    }
    folder.write(CANCELLED, "")?;
    let pending = Path::new(".humanize/.pending-session-id");
    // It may be that of a loop which is just starting.
    if Disk(folder.root)
        .text(pending)
        .is_ok_and(|text| text.contains(run.id().name()))
    {
        let _ = fs::remove_file(folder.root.join(pending));
    }
    let _ = fs::remove_file(folder.path.join(".methodology-exit-reason"));
    folder.rename(Status::Cancel)?;
    Ok(format!(
        "Cancelled {}. Its agent is let go when it next tries to finish.",
        run.id()
    )
    .into())
}

/// Refuses what humanize would block. Returns the checkout in which the run goes on.
pub(super) fn require_ready(project: &Project, run: &Run) -> Result<PathBuf> {
    let (
        Folder {
            root, path, state, ..
        },
        id,
    ) = (Folder::of(run)?, run.id());
    if let Some(why) = run.claims.harness.as_ref().and_then(|own| own.dead_end) {
        return Err(Error::new(format!("{id} cannot go on, since {why}")).hint("start a new loop"));
    }
    let others = fs::read_dir(path.parent().unwrap_or(&path))
        .at(&path)?
        .flatten()
        .map(|entry| entry.path());
    if let Some(later) = others.filter(|other| other.is_dir() && *other > path).max() {
        let name = later.file_name().unwrap_or_default().display();
        return Err(Error::new(format!(
            "humanize follows only its latest loop, which is rlcr/{name}"
        ))
        .hint("start a new loop, or move that folder away if it is none"));
    }
    let worktrees = project
        .location
        .open()
        .and_then(|repo| refs::worktrees(&repo))
        .unwrap_or_default();
    let here = worktrees.iter().find(|own| *own.path == *root);
    if let Some((here, wanted)) = here.zip(state.get("start_branch"))
        && here.branch.as_deref() != Some(wanted)
    {
        return Err(
            Error::new(format!("{id} can go on only on its branch, {wanted}"))
                .hint(format!("check that out in {}", root.display())),
        );
    }
    let plan = state.get("plan_file").map(Path::new).filter(|plan| {
        plan.components()
            .all(|part| matches!(part, std::path::Component::Normal(_)))
    });
    match plan.filter(|_| !state.is("review_started", "true")) {
        Some(plan) if Disk(root).read(plan).ok() != Disk(&path).read("plan.md".as_ref()).ok() => {
            Err(Error::new(format!(
                "{} has changed or gone since {id} began, which humanize does not allow",
                plan.display()
            ))
            .hint(format!(
                "copy it back from {}, or start a new loop",
                path.join("plan.md").display()
            )))
        }
        _ => Ok(root.into()),
    }
}

pub(super) fn reopen(run: &Run, at: Time) -> Result<()> {
    let mut folder = Folder::of(run)?;
    let state = &mut folder.state;
    // With no id, the hook takes the new agent's session for the loop's.
    state.set("session_id", "");
    state.set("mainline_stall_count", "0");
    state.set("drift_status", "normal");
    // It tells the run's next ending from its last.
    state.set("resumed_at", &at.to_rfc3339());
    let round = state.number("current_round").unwrap_or(0);
    if state
        .number("max_iterations")
        .is_some_and(|most| most <= round.saturating_add(1))
    {
        state.set(
            "max_iterations",
            &round.saturating_add(MORE_ROUNDS).to_string(),
        );
    }
    folder.write(folder.status.file(), &folder.state.0)?;
    let _ = fs::remove_file(folder.path.join(CANCELLED));
    if folder.status.is_live() {
        Ok(())
    } else {
        folder.rename(Status::Working)
    }
}

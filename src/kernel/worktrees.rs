//! How a driver finds, makes, rewinds and removes its run's worktrees.

use std::path::PathBuf;

use super::driver::Driver;
use super::saved_refs;
use crate::exec::reclaim;
use crate::git::workspace::{Head, Removal, Workspace};
use crate::git::{checkout, refs};
use crate::log::OrLog;
use crate::model::{Attempt, Event, ObjectId, Stage};
use crate::{Result, disk};

/// One of a run's worktrees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum WorktreeId {
    /// The one in which the run's branch is checked out.
    Run,
    /// The detached one of a `[P]` node or item that runs beside others.
    Node(Stage),
}

impl WorktreeId {
    /// The worktree in which an attempt works.
    pub fn of(attempt: &Attempt) -> Self {
        if attempt.has_own_worktree {
            Self::Node(attempt.stage)
        } else {
            Self::Run
        }
    }
}

impl Driver<'_> {
    /// Whether two commits or trees differ in anything but runs' records.
    pub(super) fn work_differs(&self, old: &ObjectId, new: &ObjectId) -> Result<bool> {
        self.context.repo.work_differs(&self.context.dirs, old, new)
    }

    /// The tip of the run's branch. If there is no such branch, this is the commit to make it at.
    pub(super) fn branch_tip(&self) -> ObjectId {
        let repo = &self.context.repo;
        if let Some(tip) = repo.tip(&refs::local_ref(&self.log.spec.branch)) {
            return tip;
        }
        let last_landing = self
            .log
            .standing_attempts()
            .filter_map(Attempt::landing)
            .max_by_key(|landing| landing.order);
        last_landing
            .map_or(&self.log.spec.start.commit, |landing| &landing.commit)
            .clone()
    }

    /// The commit that a worktree's work builds on: the run's start, or a later commit of the base
    /// that has been merged in.
    pub(super) fn original_of(&self, workspace: &Workspace) -> Result<ObjectId> {
        let start = &self.log.spec.start.commit;
        let merged = self.context.shared_with_base(&workspace.head_commit()?);
        let later = merged.filter(|merged| self.context.repo.descends(merged, start));
        Ok(later.unwrap_or(start.clone()))
    }

    /// Takes a worktree out for use, and makes it if need be. The caller puts it back in `workspaces`.
    pub(super) fn take_workspace(&mut self, id: WorktreeId) -> Result<Workspace> {
        if let Some(workspace) = self.workspaces.remove(&id) {
            return Ok(workspace);
        }
        let Some(mut workspace) = self.find_on_disk(id) else {
            return self.add_worktree(id);
        };
        self.take_over(&mut workspace)?;
        Ok(workspace)
    }

    /// The folder of a worktree, and the branch that it has checked out.
    pub(super) fn place_of(&self, id: WorktreeId) -> (PathBuf, Option<&str>) {
        match id {
            WorktreeId::Run => (self.run_dir.worktree(), Some(&self.log.spec.branch)),
            WorktreeId::Node(stage) => (self.run_dir.node_worktree(stage), None),
        }
    }

    fn find_on_disk(&self, id: WorktreeId) -> Option<Workspace> {
        let (path, branch) = self.place_of(id);
        if self.may_have_left_locks {
            Workspace::remove_stale_locks(&self.context.repo, &path, branch);
        }
        Workspace::recover(&self.context.repo, &path, branch)
    }

    /// Makes sure that nothing is lost of what happened in a worktree while it had no driver.
    fn take_over(&mut self, workspace: &mut Workspace) -> Result<()> {
        let Head::InPlace(head) = workspace.head()? else {
            // An agent was killed while it was away from its branch.
            let name = reclaim(workspace, &self.branch_tip(), &saved_refs(&self.log.id))?;
            return self.record(Event::Saved(name));
        };
        // The operator may have worked there during a pause, and the next agent may write over that.
        let files = workspace.stage()?;
        let saved_commits = self
            .log
            .saved_refs
            .iter()
            .filter_map(|name| self.context.repo.tip(name));
        let is_in_git = std::iter::once(head)
            .chain(saved_commits)
            .any(|commit| self.work_differs(&commit, &files) == Ok(false));
        if !is_in_git {
            self.save(workspace)?;
        }
        Ok(())
    }

    fn add_worktree(&self, id: WorktreeId) -> Result<Workspace> {
        let repo = &self.context.repo;
        let spec = &self.log.spec;
        let tip = self.branch_tip();
        let _lock = self.run_dir.store().lock_worktrees()?;
        if id == WorktreeId::Run {
            self.context
                .require_branch_free(&spec.branch, Some(&self.run_dir))?;
        }
        let (path, branch) = self.place_of(id);
        // An earlier node may have committed inside a submodule, and only the run's worktree has that.
        let source = match self.workspaces.get(&WorktreeId::Run) {
            Some(runs_workspace) => runs_workspace.repo()?,
            None => repo,
        };
        let mut workspace = Workspace::add(source, &path, branch, &tip)?;

        let included = checkout::included_files(repo, &spec.start.commit, &self.context.checkout)?;
        if !included.is_empty() {
            let began = workspace.now()?;
            checkout::copy_included(&included, &self.context.checkout, &workspace.path)?;
            workspace.disown_files_made(began)?;
        }
        if id == WorktreeId::Run {
            self.restore_pending_work(&mut workspace, &tip)?;
        }
        Ok(workspace)
    }

    /// The run's last worktree may have been removed with uncommitted work in it. That work comes
    /// back if it was done on the branch as it still is.
    fn restore_pending_work(&self, workspace: &mut Workspace, tip: &ObjectId) -> Result<()> {
        // `loopdeck clean` may have removed its ref, and git the commit.
        let pending = self.log.pending.as_ref();
        let Some(pending) = pending.filter(|commit| self.context.repo.has_object(commit)) else {
            return Ok(());
        };
        let may_be_from_node_worktree = self
            .log
            .standing_attempts()
            .any(|attempt| attempt.has_own_worktree && !self.log.is_stage_over(attempt.stage));
        if !may_be_from_node_worktree
            && !self.work_differs(&self.context.repo.first_parent(pending)?, tip)?
        {
            workspace.restore(tip, pending)?;
        }
        Ok(())
    }

    /// Keeps a worktree's staged files and its commits under a new ref. Returns the ref's commit.
    pub(super) fn save(&mut self, workspace: &mut Workspace) -> Result<ObjectId> {
        let saved = workspace.save(&saved_refs(&self.log.id))?;
        self.record(Event::Saved(saved.name))?;
        Ok(saved.commit)
    }

    /// Takes a worktree back to `target`, after saving whatever it holds beyond that.
    pub(super) fn rewind(&mut self, workspace: &mut Workspace, target: &ObjectId) -> Result<()> {
        let files = workspace.stage()?;
        if workspace.tip()?.as_ref() != Some(target) || self.context.repo.tree_id(target)? != files
        {
            self.save(workspace)?;
            workspace.restore(target, target)?;
        }
        Ok(())
    }

    /// Removes a worktree if nothing in it would be lost.
    pub(super) fn remove_worktree(&mut self, id: WorktreeId) -> Result<Removal> {
        let agents_home = self.run_dir.agents_home();
        if id == WorktreeId::Run && agents_home.exists() {
            disk::remove_folder(&agents_home).or_log("remove the agents' home");
        }
        let Some(workspace) = self
            .workspaces
            .remove(&id)
            .or_else(|| self.find_on_disk(id))
        else {
            return Ok(Removal::Removed(None));
        };
        let _lock = self.run_dir.store().lock_worktrees()?;
        workspace
            .remove_if_nothing_lost(&self.context.repo, &self.run_dir.ignored_files(), |_| false)
    }
}

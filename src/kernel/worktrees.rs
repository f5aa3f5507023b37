//! How a driver finds, makes, rewinds and removes its run's worktrees.

use std::path::Path;

use super::cleanup::rescue_records;
use super::driver::Driver;
use super::{records_ref, saved_refs};
use crate::Result;
use crate::config::STATE_DIR;
use crate::exec::reclaim;
use crate::git::refs;
use crate::git::workspace::{Head, Workspace};
use crate::model::{Attempt, Event, ObjectId, Stage};
use crate::record::files::{self, RunFileWriter};

/// One of a run's worktrees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum WorktreeId {
    /// The one in which the run's branch is checked out.
    Run,
    /// The detached one of a `[P]` node that runs beside others.
    Node(u32),
}

impl WorktreeId {
    /// The worktree in which an attempt works.
    pub fn of(attempt: &Attempt) -> Self {
        match attempt.stage {
            Stage::Node(node) if attempt.has_own_worktree => Self::Node(node),
            _ => Self::Run,
        }
    }
}

impl Driver<'_> {
    /// The writer of the run's records, for the run's worktree at this path.
    pub(super) fn records_in<'s>(&'s self, worktree: &'s Path) -> RunFileWriter<'s> {
        RunFileWriter::new(&self.log, worktree, &self.context.checkout)
    }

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
        let landed = last_landing.map_or(&self.log.spec.start.commit, |landing| &landing.commit);
        let kept_records = repo.tip(&records_ref(&self.log.id));
        kept_records
            .filter(|kept| repo.descends(kept, landed))
            .unwrap_or(landed.clone())
    }

    /// Takes a worktree out for use, and makes it if need be. The caller puts it back in `workspaces`.
    pub(super) fn take_workspace(&mut self, id: WorktreeId) -> Result<Workspace> {
        if let Some(workspace) = self.workspaces.remove(&id) {
            return Ok(workspace);
        }
        let mut workspace = match self.find_on_disk(id) {
            Some(mut workspace) => {
                self.take_over(&mut workspace)?;
                workspace
            }
            None => self.add_worktree(id)?,
        };
        if id == WorktreeId::Run {
            let _lock = self.run_dir.store().lock_worktrees()?;
            self.reopen_records(&mut workspace)?;
        }
        Ok(workspace)
    }

    fn find_on_disk(&self, id: WorktreeId) -> Option<Workspace> {
        let repo = &self.context.repo;
        match id {
            WorktreeId::Run => {
                Workspace::recover(repo, &self.run_dir.worktree(), Some(&self.log.spec.branch))
            }
            WorktreeId::Node(node) => {
                Workspace::recover(repo, &self.run_dir.node_worktree(node), None)
            }
        }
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
        let mut workspace = match id {
            WorktreeId::Run => {
                self.context
                    .require_branch_free(&spec.branch, &self.run_dir)?;
                Workspace::add(repo, &self.run_dir.worktree(), Some(&spec.branch), &tip)?
            }
            WorktreeId::Node(node) => {
                Workspace::add(repo, &self.run_dir.node_worktree(node), None, &tip)?
            }
        };
        if spec.ignores_records && spec.ignores_ledger {
            workspace.exclude(&[STATE_DIR.into()])?;
        }
        if id == WorktreeId::Run {
            self.restore_pending_work(&mut workspace, &tip)?;
        }
        Ok(workspace)
    }

    /// The run's last worktree may have been removed with uncommitted work in it. That work comes
    /// back if it was done on the branch as it still is.
    fn restore_pending_work(&self, workspace: &mut Workspace, tip: &ObjectId) -> Result<()> {
        let Some(pending) = &self.log.pending else {
            return Ok(());
        };
        let may_be_from_node_worktree = self.log.standing_attempts().any(|attempt| {
            attempt.has_own_worktree && !self.log.finished_nodes.contains(&attempt.stage.number())
        });
        if !may_be_from_node_worktree
            && !self.work_differs(&self.context.repo.first_parent(pending)?, tip)?
        {
            workspace.restore(tip, pending)?;
        }
        Ok(())
    }

    /// Writes the records of a run that is under way into its worktree.
    fn reopen_records(&self, workspace: &mut Workspace) -> Result<()> {
        self.records_in(&workspace.path).open()?;
        workspace.forget_staged();
        Ok(())
    }

    /// Keeps a worktree's staged files and its commits under a new ref. Returns the ref's commit.
    pub(super) fn save(&mut self, workspace: &mut Workspace) -> Result<ObjectId> {
        let saved = workspace.save(&saved_refs(&self.log.id))?;
        self.record(Event::Saved(saved.name))?;
        Ok(saved.commit)
    }

    /// Takes a worktree back to `target`, after saving whatever it holds beyond that.
    pub(super) fn rewind(
        &mut self,
        workspace: &mut Workspace,
        id: WorktreeId,
        target: &ObjectId,
    ) -> Result<()> {
        let files = workspace.stage()?;
        if workspace.tip()?.as_ref() != Some(target) || self.context.repo.tree_id(target)? != files
        {
            self.save(workspace)?;
            workspace.restore(target, target)?;
        }
        if id == WorktreeId::Run {
            self.reopen_records(workspace)?;
        }
        Ok(())
    }

    /// Removes a worktree if nothing in it would be lost. Otherwise it returns why the worktree stays.
    pub(super) fn remove_worktree(&mut self, id: WorktreeId) -> Result<Option<String>> {
        let Some(workspace) = self
            .workspaces
            .remove(&id)
            .or_else(|| self.find_on_disk(id))
        else {
            return Ok(None);
        };
        let _lock = self.run_dir.store().lock_worktrees()?;
        workspace.remove_if_nothing_lost(&self.context.repo, |path| {
            // A node's worktree that landed a second time after a kill may hold copies of the records.
            let is_copied_record = id != WorktreeId::Run && files::is_ours(&self.log.id, path);
            is_copied_record || rescue_records(self.context, &self.log, &workspace.path, path)
        })
    }
}

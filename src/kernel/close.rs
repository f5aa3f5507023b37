//! What a driver does last. It saves unfinished work, writes the run's records, and removes the
//! worktrees that are no longer needed.

use std::collections::BTreeSet;

use super::driver::Driver;
use super::worktrees::WorktreeId;
use crate::git::refs;
use crate::git::workspace::Removal;
use crate::model::{Closing, Ending, ObjectId, Stage};
use crate::{Result, clock};

impl Driver<'_> {
    /// Whatever cannot be done becomes a remark, so that the run always gets its ending.
    pub(super) fn close(&mut self, ending: Ending) -> Closing {
        let mut remarks = Vec::new();
        let pending = self.close_worktrees(&ending, &mut remarks);

        let written = self.commit_records(&ending);
        let tip = self.branch_tip();
        let has_work = self
            .work_differs(self.log.base_commit(), &tip)
            .unwrap_or(true);
        if let Err(error) = &written {
            remarks.push(format!("its records could not be written: {error}"));
        } else if ending.is_final() {
            match self.remove_runs_worktree(&tip, has_work) {
                Ok(removal) => remarks.extend(removal.remark()),
                Err(error) => remarks.push(format!("its worktree could not be removed: {error}")),
            }
        }
        Closing {
            at: clock::now(),
            ending,
            tip,
            records: written.ok(),
            has_work,
            pending,
            remarks,
        }
    }

    /// Removes the worktrees of finished nodes, and saves what is in the others. Returns a commit of
    /// the uncommitted work at the stage where the run has stopped.
    fn close_worktrees(&mut self, ending: &Ending, remarks: &mut Vec<String>) -> Option<ObjectId> {
        let last_stage = match ending {
            Ending::Halted { stage, .. } => *stage,
            Ending::Asks(approval) => approval.stage,
            _ => Stage::ExitCriteria,
        };
        let last_worktree = self
            .log
            .latest_attempt(last_stage)
            .map_or(WorktreeId::Run, WorktreeId::of);
        let mut worktrees = BTreeSet::from([WorktreeId::Run]);
        worktrees.extend(
            self.log
                .attempts
                .iter()
                .map(|attempt| WorktreeId::of(attempt)),
        );

        let mut pending = None;
        for id in worktrees {
            let is_done = matches!(id, WorktreeId::Node(stage) if ending.is_final() || self.log.is_stage_over(stage));
            if is_done {
                match self.remove_worktree(id) {
                    Ok(removal) => remarks.extend(removal.remark()),
                    Err(error) => {
                        remarks.push(format!("a node's worktree could not be removed: {error}"))
                    }
                }
                continue;
            }
            match self.save_unfinished(id, ending) {
                Ok(saved) if id == last_worktree => pending = saved,
                Ok(_) => {}
                Err(error) => remarks.push(format!(
                    "unfinished work could not be saved, and is only in its worktree: {error}"
                )),
            }
        }
        pending
    }

    /// Returns a commit of the worktree's work that is not on the branch, if it has any.
    fn save_unfinished(&mut self, id: WorktreeId, ending: &Ending) -> Result<Option<ObjectId>> {
        if !self.place_of(id).0.exists() {
            return Ok(None);
        }
        let mut workspace = self.take_workspace(id)?;
        self.collect_records(&mut workspace)?;
        let files = workspace.stage()?;
        let on_branch = match id {
            WorktreeId::Run => self.branch_tip(),
            WorktreeId::Node(_) => self
                .context
                .repo
                .fork_point(&workspace.head_commit()?, &self.branch_tip())?,
        };

        let mut saved = None;
        if ending.is_final()
            && let Some(checked) = self.checked_commit()
            && (self.work_differs(&checked, &files)? || self.work_differs(&checked, &on_branch)?)
        {
            // The verdict is about the commit that was checked, so nothing may come after that.
            self.rewind(&mut workspace, &checked)?;
        } else if self.work_differs(&on_branch, &files)? {
            saved = Some(self.save(&mut workspace)?);
        }
        self.workspaces.insert(id, workspace);
        Ok(saved)
    }

    fn checked_commit(&self) -> Option<ObjectId> {
        self.log
            .latest_attempt(Stage::ExitCriteria)?
            .start_commit
            .clone()
    }

    /// A run that did no work leaves no branch either.
    fn remove_runs_worktree(&mut self, tip: &ObjectId, has_work: bool) -> Result<Removal> {
        let removal = self.remove_worktree(WorktreeId::Run)?;
        if !has_work && !self.log.spec.has_adopted_branch && matches!(removal, Removal::Removed(_))
        {
            let branch = refs::local_ref(&self.log.spec.branch);
            self.context.repo.delete_ref(&branch, tip)?;
        }
        Ok(removal)
    }
}

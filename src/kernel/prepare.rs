//! The step that makes an attempt's worktree ready. It is taken again by each new driver, so it also
//! finds out what a kill or the operator has done there.

use super::driver::Driver;
use super::verdict;
use super::worktrees::WorktreeId;
use crate::git::workspace::{Rebase, Workspace};
use crate::model::{
    Attempt, BaseMerge, DropCause, Event, ItemSource, NodeKind, ObjectId, Preparation,
    ReviewPolicy, Stage, TestChanges,
};
use crate::proof::Work;
use crate::rules::proof;
use crate::{Error, Result};

/// How far a killed driver had got with landing a `[P]` node's work.
enum CutOffLanding {
    /// The work may have been rebased, but is not on the run's branch. It was this commit before.
    NotOnBranch(ObjectId),
    /// The work is on the run's branch, and only the event is missing.
    OnBranch,
}

impl Driver<'_> {
    pub(super) fn prepare(&mut self, attempt: &Attempt) -> Result<()> {
        let id = WorktreeId::of(attempt);
        let mut is_left_over = false;
        if let WorktreeId::Node(stage) = id {
            // The run's branch must exist before a node's worktree can start from it.
            let runs_workspace = self.take_workspace(WorktreeId::Run)?;
            self.workspaces.insert(WorktreeId::Run, runs_workspace);
            // It is from before a rollback, or from another round.
            is_left_over = self.run_dir.node_worktree(stage).exists()
                && self.log.attempts_at(attempt.stage).count() == 1;
        }
        let mut workspace = self.take_workspace(id)?;

        let landing = self.cut_off_landing(attempt, &workspace);
        let target = match &landing {
            Some(CutOffLanding::NotOnBranch(original)) => Some(original.clone()),
            Some(CutOffLanding::OnBranch) => Some(self.branch_tip()),
            None => self.rewind_target(attempt, &mut workspace, is_left_over)?,
        };
        if let Some(target) = target {
            self.rewind(&mut workspace, &target)?;
        }
        if attempt.start_commit.is_none() {
            self.undo_stray_changes(attempt, &mut workspace)?;
        }
        if id == WorktreeId::Run && attempt.start_commit.is_none() {
            self.restore_held_work(attempt, &mut workspace)?;
        }

        let merged = self.prepare_merge(attempt, &mut workspace)?;

        let is_on_branch = matches!(landing, Some(CutOffLanding::OnBranch));
        let event = if !is_on_branch && self.has_changed_meanwhile(attempt, &mut workspace)? {
            Event::Dropped {
                attempt: attempt.id,
                cause: DropCause::Changed,
            }
        } else {
            let head = workspace.head_commit()?;
            let is_empty = attempt.stage == Stage::ExitCriteria
                && !self.work_differs(&self.original_of(&workspace)?, &head)?;
            Event::Prepared(Preparation {
                attempt: attempt.id,
                head,
                needs_setup: self.log.spec.setup.is_some()
                    && self.makes_calls(attempt.stage, merged.as_ref())
                    && !workspace.is_set_up(),
                test_changes: self.test_changes(attempt.stage, &workspace)?.map(Box::new),
                merged: merged.map(Box::new),
                is_empty,
            })
        };
        self.workspaces.insert(id, workspace);
        self.record(event)
    }

    fn cut_off_landing(&self, attempt: &Attempt, workspace: &Workspace) -> Option<CutOffLanding> {
        let (original, rebased) = match workspace.last_rebase()? {
            Rebase::Begun { original } => (original, None),
            Rebase::Done { original, rebased } => (original, Some(rebased)),
        };
        let is_this_attempts_work = self.work_differs(attempt.tree()?, &original) == Ok(false);
        if !is_this_attempts_work {
            None
        } else if rebased
            .is_some_and(|rebased| self.context.repo.descends(&self.branch_tip(), &rebased))
        {
            Some(CutOffLanding::OnBranch)
        } else {
            Some(CutOffLanding::NotOnBranch(original))
        }
    }

    /// The commit to which the worktree must go back before the attempt works there, if it must.
    fn rewind_target(
        &self,
        attempt: &Attempt,
        workspace: &mut Workspace,
        is_left_over: bool,
    ) -> Result<Option<ObjectId>> {
        let head = workspace.head_commit()?;
        // The exit criteria and an `Until` are about the commit alone, so uncommitted edits must go.
        let is_about_commit = matches!(attempt.stage, Stage::ExitCriteria | Stage::PassEnd(_));
        if is_about_commit && self.work_differs(&head, &workspace.stage()?)? {
            return Ok(Some(head));
        }
        let was_prepared_before = attempt.start_commit.is_some();
        if was_prepared_before {
            return Ok(None);
        }
        if attempt.rewinds {
            let first_start = self
                .log
                .attempts_at(attempt.stage)
                .filter(|earlier| {
                    earlier.is_counted && earlier.has_own_worktree == attempt.has_own_worktree
                })
                .find_map(|earlier| earlier.start_commit.clone());
            return Ok(Some(
                first_start
                    .filter(|start| self.context.repo.descends(&head, start))
                    .unwrap_or(head),
            ));
        }
        Ok(is_left_over.then(|| self.branch_tip()))
    }

    /// Whether the files are no longer those that were checked, reviewed or approved before a pause.
    fn has_changed_meanwhile(&self, attempt: &Attempt, workspace: &mut Workspace) -> Result<bool> {
        let examined = match attempt.stage {
            Stage::ExitCriteria | Stage::PassEnd(_) => attempt.start_commit.as_ref(),
            _ => attempt.tree(),
        };
        match examined {
            Some(examined) => self.work_differs(examined, &workspace.stage()?),
            None => Ok(false),
        }
    }

    /// A rewind or a rollback takes the worktree back to a commit, which lacks a held test.
    fn restore_held_work(&self, attempt: &Attempt, workspace: &mut Workspace) -> Result<()> {
        if let Some(held) = self.log.held_work()
            && attempt.stage != Stage::ExitCriteria
        {
            let head = workspace.head_commit()?;
            if !self.work_differs(&head, &workspace.stage()?)? {
                workspace.restore(&head, held)?;
            }
        }
        Ok(())
    }

    /// Whether anything will run in the worktree at this stage. Checks have setups of their own.
    fn makes_calls(&self, stage: Stage, merged: Option<&BaseMerge>) -> bool {
        let log = &self.log;
        match stage {
            Stage::Node(_) | Stage::Item(..) => log.node_at(stage).is_some_and(|node| {
                let is_elsewhere = matches!(node.kind, NodeKind::Loop(_) | NodeKind::Skipped(_));
                let runs_list = stage == Stage::Node(node.number)
                    && matches!(node.for_each, Some(ItemSource::Lines(_)));
                !is_elsewhere || runs_list || node.reviewers.is_some_and(|reviewers| reviewers > 0)
            }),
            Stage::Amendment(_) => true,
            Stage::Update(_) => merged.is_some_and(|merged| !merged.conflicts.is_empty()),
            Stage::Leftover(_) | Stage::PassEnd(_) => false,
            Stage::ExitCriteria => {
                let has_agent =
                    log.spec.goal.is_some() || log.definition().review == ReviewPolicy::Final;
                has_agent && verdict::may_call_agents(log)
            }
        }
    }

    fn test_changes(&self, stage: Stage, workspace: &Workspace) -> Result<Option<TestChanges>> {
        let Some(check) = self
            .log
            .main_check()
            .filter(|_| stage == Stage::ExitCriteria)
        else {
            return Ok(None);
        };
        let work = Work {
            repo: &self.context.repo,
            dirs: &self.context.dirs,
            check,
            base: &self.original_of(workspace)?,
            commit: &workspace.head_commit()?,
        };
        let Some(failing) = proof::failing_attempt(&self.log) else {
            return work.since_base(false).map(Some);
        };
        let tree = self.files_of_failing_node(failing, &work)?;
        work.since_failing_node(failing.stage.number(), &tree, proof::bug(&self.log))
            .map(Some)
    }

    fn files_of_failing_node(&self, failing: &Attempt, work: &Work) -> Result<ObjectId> {
        let repo = &self.context.repo;
        let landing = failing
            .landing()
            .ok_or_else(|| Error::new("the failing test never landed"))?;
        // A hook may have mended the test before it was committed.
        let commit = match failing.tree() {
            Some(tree) if landing.is_held => {
                repo.commit_aside(tree, &[&landing.commit], "Update")?
            }
            _ => landing.commit.clone(),
        };
        if repo.descends(&commit, work.base) {
            return Ok(commit);
        }
        self.carried_onto(&commit, work.base, work.commit)
    }
}

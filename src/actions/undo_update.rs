//! Reverses an update: the branch and its run go back to how they stood before it.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::undoing::{self, Undoing};
use crate::board::Project;
use crate::git::branch_move::{BranchMove, clean_snapshot};
use crate::git::{Repo, refs};
use crate::log::OrLog;
use crate::model::{Board, ObjectId, Run, RunLog};
use crate::pages::{self, Page, Role, span};
use crate::{Error, Result, kernel};

#[derive(Debug)]
pub(super) struct UndoUpdate {
    undoing: Undoing,
    /// The branch's commit before the update.
    target: ObjectId,
}

/// The run that made an update, as it has ended or halted since.
struct UpdatedRun<'b> {
    run: &'b Arc<Run>,
    log: &'b RunLog,
    tip: &'b ObjectId,
}

impl UndoUpdate {
    pub(super) fn prepare(project: &Project, board: &Board, undoing: Undoing) -> Result<Self> {
        let Some(target) = undoing.original.commit.clone() else {
            return Err(Error::new(
                "the journal does not say where the branch was before the update",
            ));
        };
        let action = Self { undoing, target };
        action.require_reversible(&project.location.open()?, board)?;
        Ok(action)
    }

    fn require_reversible<'b>(&self, repo: &Repo, board: &'b Board) -> Result<UpdatedRun<'b>> {
        let original = &self.undoing.original;
        let refusal = |reason: &str| {
            let hint = format!(
                "`loopdeck rollback` to {} drops it with all that came after",
                self.target.short()
            );
            Error::new(format!("the update cannot be undone: {reason}")).hint(hint)
        };
        let mut runs = board
            .runs
            .iter()
            .filter(|run| original.version_of(run.id()).is_some());
        let Some((run, log)) = runs.find_map(|run| Some((run, run.run_log()?))) else {
            return Err(refusal("its run is gone"));
        };
        if log
            .undoable
            .as_ref()
            .is_none_or(|undoable| undoable.decision_id != original.id)
        {
            return Err(refusal("its run has gone on since"));
        }
        let Some(closing) = &log.closing else {
            return Err(Error::new("the update has not ended")
                .hint("wait for it, or stop its run, and undo again"));
        };

        let branch = &log.spec.branch;
        let tip = &closing.tip;
        if repo
            .tip(&refs::local_ref(branch))
            .is_some_and(|now| now != *tip)
        {
            return Err(refusal(&format!("{branch} has moved on")));
        }
        if *tip != self.target
            && let Some(holder) = repo.other_holder(tip, branch)?
        {
            return Err(refusal(&undoing::held_by(&holder)));
        }
        Ok(UpdatedRun { run, log, tip })
    }
}

impl PlannedAction for UndoUpdate {
    fn question(&self) -> String {
        self.undoing.question()
    }

    fn fill_page(&self, page: &mut Page) {
        let original = &self.undoing.original;
        pages::run::decision(page, original);
        page.gap();
        let branch = original.branch.as_deref().unwrap_or_default();
        let effect = format!(
            "{branch} goes back to {}, with the gate that it had there.",
            self.target.short()
        );
        page.line([span(effect, Role::Text)]);
        let reassurance = "How it stands now is saved first, under refs/loopdeck/undo.";
        page.line([span(reassurance, Role::Dim)]);
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let mut decision = self.undoing.decision(&session)?;
        let repo = session.repo()?;
        let UpdatedRun { run, log, tip } = self.require_reversible(repo, &session.board)?;
        let _run_lock = session.lock_run(run)?;
        let context = session.project.context()?;
        kernel::settle_after_kill(&context, log)?;

        let branch_move = BranchMove::new(repo, &log.spec.branch, tip)?;
        let mut target = clean_snapshot(repo, &self.target)?;
        // The edits in the run's own worktree are those of a resolution. Elsewhere they are the operator's.
        if run
            .driven
            .as_ref()
            .is_some_and(|driven| driven.worktree.is_none())
        {
            target = branch_move.carrying_edits(&clean_snapshot(repo, tip)?, &target)?;
        }
        branch_move.require_no_overwrite(&target)?;
        let lock = session.lock_file();
        branch_move.save(&undoing::saved_ref(&decision), tip, lock)?;

        decision.moves = Some(branch_move.ref_move(&target));
        session.record_effect(&decision, || branch_move.apply(&target, lock))?;
        kernel::remove_worktrees(&context, log).or_log("remove a run's worktrees");
        Ok(self.undoing.report().into())
    }
}

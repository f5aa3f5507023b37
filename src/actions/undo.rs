//! Reverses the last merge, rollback, rejection or dismissal, as a new record in the journal.

use super::shared::action::{AffectedRuns, Confirmation, Done, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::undoing::{self, Undoing};
use crate::board::Project;
use crate::git::branch_move::{self, BranchMove};
use crate::git::{Repo, program, refs};
use crate::model::{Act, Board, Decision, RefMove, Snapshot};
use crate::pages::{self, Page, Role, span};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct UndoDecision {
    undoing: Undoing,
}

impl UndoDecision {
    pub(super) fn prepare(project: &Project, board: &Board, undoing: Undoing) -> Result<Self> {
        let original = undoing.original.clone();
        let action = Self { undoing };
        action.require_saved_work(project)?;
        action.require_unresumed(board)?;
        if let Some(movement) = &original.moves {
            action.require_reversible(&project.location.open()?, movement)?;
        }
        Ok(action)
    }

    fn branch(&self) -> &str {
        self.undoing.original.branch.as_deref().unwrap_or_default()
    }

    /// `loopdeck clean` may have removed the ref that kept what an undo would bring back.
    fn require_saved_work(&self, project: &Project) -> Result<()> {
        let original = &self.undoing.original;
        let is_gone = match (&original.act, &original.commit) {
            (Act::Rollback { saved_ref, .. }, _) => {
                project.location.open()?.tip(saved_ref).is_none()
            }
            (Act::Approve { .. }, Some(tip)) => !project.location.open()?.has_object(tip),
            _ => false,
        };
        if !is_gone {
            return Ok(());
        }
        let noun = original.act.noun();
        let cause = format!("the {noun} cannot be undone: what it saved has been cleaned away");
        Err(Error::new(cause).hint("to undo another decision, name its run"))
    }

    /// A driven run that has gone on from a rollback cannot be put back to before it, even if it
    /// has made no commit since.
    fn require_unresumed(&self, board: &Board) -> Result<()> {
        let Act::Rollback { saved_ref, .. } = &self.undoing.original.act else {
            return Ok(());
        };
        let id = &self.undoing.original.id;
        let rolled_back_logs = board
            .runs
            .iter()
            .filter(|run| run.decisions.iter().any(|decision| decision.id == *id))
            .filter_map(|run| run.run_log());
        for log in rolled_back_logs {
            let undoable = log.undoable.as_ref();
            if undoable.is_none_or(|rollback| rollback.decision_id != *id) {
                let cause = format!("{} has been resumed since the rollback", log.id);
                return Err(Error::new(cause).hint(rescue_hint(saved_ref)));
            }
        }
        Ok(())
    }

    /// A ref goes back only from exactly where we left it, and the base only while nothing else
    /// holds the merge.
    fn require_reversible(&self, repo: &Repo, movement: &RefMove) -> Result<()> {
        let has_moved = repo.tip(&movement.name).as_ref() != Some(&movement.new);
        match &self.undoing.original.act {
            Act::Approve { base, .. } if has_moved => {
                Err(self.merge_refusal(movement, &format!("{base} has moved on")))
            }
            Act::Approve { base, .. } => {
                let Some(holder) = repo.other_holder(&movement.new, base)? else {
                    return Ok(());
                };
                Err(self.merge_refusal(movement, &undoing::held_by(&holder)))
            }
            Act::Rollback { saved_ref, .. } if has_moved => {
                let cause = format!(
                    "{} has moved since the rollback, and undoing it would drop the new commits",
                    self.branch()
                );
                Err(Error::new(cause).hint(rescue_hint(saved_ref)))
            }
            _ => Ok(()),
        }
    }

    fn merge_refusal(&self, movement: &RefMove, reason: &str) -> Error {
        let merge = movement.new.short();
        let is_squash = matches!(
            self.undoing.original.act,
            Act::Approve { squashes: true, .. }
        );
        let option = if is_squash { "" } else { "-m 1 " };
        let hint =
            format!("use git revert {option}{merge}; to undo an earlier decision, name its run");
        Error::new(format!("the merge {merge} cannot be undone: {reason}")).hint(hint)
    }

    /// Reverses `movement`, and records that as `decision`.
    fn move_back(
        &self,
        session: &DecisionSession,
        movement: &RefMove,
        mut decision: Decision,
    ) -> Result<()> {
        let repo = session.repo()?;
        let lock = session.lock_file();
        self.require_reversible(repo, movement)?;

        let branch_move = BranchMove::new(repo, moved_branch(movement), &movement.new)?;
        let target = self.state_to_restore(session, &branch_move, movement)?;
        branch_move.require_no_overwrite(&target)?;
        branch_move.save(&undoing::saved_ref(&decision), &movement.new, lock)?;

        // A merged branch may have been removed, and without it the work would be on no branch at all.
        if let Some(branch) = &self.undoing.original.branch
            && let Some(tip) = &self.undoing.original.commit
            && repo.tip(&refs::local_ref(branch)).is_none()
        {
            program::move_ref(repo.git_dir(), &refs::local_ref(branch), None, tip, lock)?;
        }

        decision.moves = Some(branch_move.ref_move(&target));
        session.record_effect(&decision, || branch_move.apply(&target, lock))
    }

    /// Returns the branch as it was before the decision, with any edits that have been made since.
    fn state_to_restore(
        &self,
        session: &DecisionSession,
        branch_move: &BranchMove,
        movement: &RefMove,
    ) -> Result<Snapshot> {
        let repo = session.repo()?;
        let Act::Rollback { saved, .. } = &self.undoing.original.act else {
            let after_merge = branch_move::clean_snapshot(repo, &movement.new)?;
            let before_merge = branch_move::clean_snapshot(repo, &movement.old)?;
            return branch_move.carrying_edits(&after_merge, &before_merge);
        };

        if !branch_move.is_checked_out()
            && *saved != branch_move::clean_snapshot(repo, &saved.head)?
        {
            let cause = format!(
                "the rollback saved uncommitted edits, and {} is not checked out to take them",
                moved_branch(movement)
            );
            return Err(Error::new(cause).hint("check it out, then undo again"));
        }
        let state_dirs = session.project.settings()?.state_dirs;
        let after_rollback = branch_move.reset_to(&movement.new, saved, &state_dirs)?;
        branch_move.carrying_edits(&after_rollback, saved)
    }
}

impl PlannedAction for UndoDecision {
    fn question(&self) -> String {
        self.undoing.question()
    }

    fn fill_page(&self, page: &mut Page) {
        pages::run::decision(page, &self.undoing.original);
        page.gap();
        let Some(movement) = &self.undoing.original.moves else {
            page.line([span("The gate opens again.", Role::Text)]);
            return;
        };

        let old_tip = movement.old.short();
        let effect = if let Act::Approve { base, .. } = &self.undoing.original.act {
            format!("{base} goes back to {old_tip}, and the gate opens again.")
        } else {
            let branch = self.branch();
            format!("{branch} goes back to {old_tip}, with any uncommitted edits that it had.")
        };
        page.line([span(effect, Role::Text)]);
        let reassurance = "How it stands now is saved first, under refs/loopdeck/undo.";
        page.line([span(reassurance, Role::Dim)]);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        if self.undoing.original.moves.is_none() {
            return vec![];
        }
        let affected = AffectedRuns {
            branch: self.undoing.original.branch.as_deref(),
            ..AffectedRuns::default()
        };
        affected.live_warnings(project, board)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let decision = self.undoing.decision(&session)?;
        self.require_saved_work(session.project)?;
        self.require_unresumed(&session.board)?;

        match &self.undoing.original.moves {
            Some(movement) => self.move_back(&session, movement, decision)?,
            None => session.record(&decision)?,
        }
        Ok(self.undoing.report().into())
    }
}

fn moved_branch(movement: &RefMove) -> &str {
    movement.name.trim_start_matches("refs/heads/")
}

fn rescue_hint(saved_ref: &str) -> String {
    format!("what was dropped is kept: git branch rescued {saved_ref}")
}

//! Reverses the last merge, rollback, rejection or dismissal, as a new record in the journal.

use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, PlannedAction};
use super::shared::session::DecisionSession;
use crate::board::Project;
use crate::git::branch_move::{self, BranchMove};
use crate::git::{Repo, program, refs};
use crate::model::{Act, Board, Decision, RefMove, RunId, RunVersion, Snapshot};
use crate::pages::{self, Page, Role, span};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct UndoDecision {
    /// The decision that is to be reversed.
    original: Arc<Decision>,
    /// The run whose last decision the operator has asked for, if they have named one.
    run: Option<RunId>,
}

impl UndoDecision {
    pub(super) fn prepare(project: &Project, board: &Board, run: Option<&RunId>) -> Result<Self> {
        let Some(original) = last_undoable(project, board, run) else {
            return Err(Error::new("there is no decision to undo"));
        };
        let action = Self {
            original: original.clone(),
            run: run.cloned(),
        };
        action.require_unresumed(board)?;
        if let Some(movement) = &original.moves {
            action.require_reversible(&project.location.open()?, movement)?;
        }
        Ok(action)
    }

    /// Names the branch that the decision was about, or else its run.
    fn subject(&self) -> &str {
        let first_run = self.original.runs.first().map(|run| run.id.as_str());
        let branch = self.original.branch.as_deref();
        branch.or(first_run).unwrap_or_default()
    }

    /// A driven run that has gone on from a rollback cannot be put back to before it, even if it
    /// has made no commit since.
    fn require_unresumed(&self, board: &Board) -> Result<()> {
        let Act::Rollback { saved_ref, .. } = &self.original.act else {
            return Ok(());
        };
        let id = &self.original.id;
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
        match &self.original.act {
            Act::Approve { base, .. } if has_moved => {
                Err(merge_refusal(movement, &format!("{base} has moved on")))
            }
            Act::Approve { base, .. } => {
                let Some(holder) = repo.other_holder(&movement.new, base)? else {
                    return Ok(());
                };
                let reason = match holder.strip_prefix("refs/remotes/") {
                    Some(remote_branch) => format!("it was pushed to {remote_branch}"),
                    None => format!("{holder} builds on it"),
                };
                Err(merge_refusal(movement, &reason))
            }
            Act::Rollback { saved_ref, .. } if has_moved => {
                let cause = format!(
                    "{} has moved since the rollback, and undoing it would drop the new commits",
                    self.subject()
                );
                Err(Error::new(cause).hint(rescue_hint(saved_ref)))
            }
            _ => Ok(()),
        }
    }

    fn draft_decision(&self, session: &DecisionSession) -> Decision {
        let original = &self.original;
        let act = Act::Undo {
            decision: original.id.clone(),
            what: original.act.noun().into(),
        };
        let runs = original.runs.iter().map(|run| RunVersion {
            dropped: vec![],
            ..run.clone()
        });
        Decision {
            branch: original.branch.clone(),
            commit: original.commit.clone(),
            ..session.decision(act, runs.collect(), None)
        }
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
        let saved_ref = format!("refs/loopdeck/undo/{}", decision.id);
        branch_move.save(&saved_ref, &movement.new, lock)?;

        // A merged branch is often deleted, and without it the work would be on no branch at all.
        if let Some(branch) = &self.original.branch
            && let Some(tip) = &self.original.commit
            && !repo.has_branch(branch)?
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
        let Act::Rollback { saved, .. } = &self.original.act else {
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
        let noun = self.original.act.noun();
        format!("Undo the {noun} of {}?", self.subject())
    }

    fn fill_page(&self, page: &mut Page) {
        pages::run::decision(page, &self.original);
        page.gap();
        let Some(movement) = &self.original.moves else {
            page.line([span("The gate opens again.", Role::Text)]);
            return;
        };

        let old_tip = movement.old.short();
        let effect = if let Act::Approve { base, .. } = &self.original.act {
            format!("{base} goes back to {old_tip}, and the gate opens again.")
        } else {
            let branch = self.subject();
            format!("{branch} goes back to {old_tip}, with the uncommitted edits that it had.")
        };
        page.line([span(effect, Role::Text)]);
        let reassurance = "How it stands now is saved first, under refs/loopdeck/undo.";
        page.line([span(reassurance, Role::Dim)]);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        if self.original.moves.is_none() {
            return vec![];
        }
        let affected = AffectedRuns {
            branch: self.original.branch.as_deref(),
            ..AffectedRuns::default()
        };
        affected.live_warnings(project, board)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let last = last_undoable(session.project, &session.board, self.run.as_ref());
        if last.is_none_or(|last| last.id != self.original.id) {
            let cause = "another decision was made since this was shown";
            return Err(Error::new(cause).hint("nothing was changed"));
        }
        self.require_unresumed(&session.board)?;

        let decision = self.draft_decision(&session);
        match &self.original.moves {
            Some(movement) => self.move_back(&session, movement, decision)?,
            None => session.record(&decision)?,
        }
        let noun = self.original.act.noun();
        Ok(format!("Undid the {noun} of {}.", self.subject()).into())
    }
}

fn last_undoable<'b>(
    project: &Project,
    board: &'b Board,
    run: Option<&RunId>,
) -> Option<&'b Arc<Decision>> {
    let root = &project.location.root;
    let repo = board.repos.iter().find(|repo| repo.root == *root)?;
    repo.last_undoable(run)
}

fn moved_branch(movement: &RefMove) -> &str {
    movement.name.trim_start_matches("refs/heads/")
}

fn merge_refusal(movement: &RefMove, reason: &str) -> Error {
    let merge = movement.new.short();
    let hint = format!("use git revert -m 1 {merge}; to undo an earlier decision, name its run");
    Error::new(format!("the merge {merge} cannot be undone: {reason}")).hint(hint)
}

fn rescue_hint(saved_ref: &str) -> String {
    format!("what was dropped is kept: git branch rescued {saved_ref}")
}

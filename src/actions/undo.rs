//! Reverses a decision, as a new record in the journal.

use std::sync::Arc;

use git2::Repository;

use super::{Done, Note, Session, Work};
use crate::board::Project;
use crate::git::shift::{self, Shift};
use crate::git::{self, program, refs};
use crate::model::{Act, Board, Decision, RefMove, RunId, RunVersion};
use crate::pages::{Page, Role, run, span};
use crate::{Error, Result};

fn last<'b>(board: &'b Board, project: &Project, run: Option<&RunId>) -> Option<&'b Arc<Decision>> {
    board
        .repos
        .iter()
        .find(|repo| repo.root == project.location.root)?
        .last_undoable(run)
}

fn subject(decision: &Decision) -> String {
    decision
        .branch
        .clone()
        .or(decision.runs.first().map(|run| run.id.to_string()))
        .unwrap_or_default()
}

pub(super) fn plan(
    project: &Project,
    board: &Board,
    run: Option<&RunId>,
) -> Result<(String, Note, Work)> {
    let decision =
        last(board, project, run).ok_or_else(|| Error::new("there is no decision to undo"))?;
    require_unresumed(board, decision)?;
    if let Some(movement) = &decision.moves {
        check(&*project.location.open()?, decision, movement)?;
    }
    Ok((
        format!("Undo the {} of {}?", decision.act.noun(), subject(decision)),
        Note::NotAsked,
        Work::Undo(decision.clone()),
    ))
}

/// A driven run that has gone on from a rollback cannot be put back to before it, even if it has made no commit.
fn require_unresumed(board: &Board, decision: &Decision) -> Result<()> {
    let Act::Rollback { saved_ref, .. } = &decision.act else {
        return Ok(());
    };
    let mut drives = board
        .runs
        .iter()
        .filter(|run| run.decisions.iter().any(|own| own.id == decision.id))
        .filter_map(|run| run.drive());
    match drives.find(|drive| {
        drive
            .undoable_rollback
            .as_ref()
            .is_none_or(|rollback| rollback.decision_id != decision.id)
    }) {
        Some(drive) => Err(
            Error::new(format!("{} has been resumed since the rollback", drive.id)).hint(format!(
                "what was dropped is kept: git branch rescued {saved_ref}"
            )),
        ),
        None => Ok(()),
    }
}

/// A ref goes back only from exactly where we left it, and the base only while nobody has built on it.
fn check(repo: &Repository, decision: &Decision, movement: &RefMove) -> Result<()> {
    let has_moved = refs::tip(repo, &movement.name).as_ref() != Some(&movement.new);
    let merge = movement.new.short();
    let refuse = |why: String| {
        let hint =
            format!("use git revert -m 1 {merge}; to undo an earlier decision, name its run");
        Err(Error::new(format!("the merge {merge} cannot be undone: {why}")).hint(hint))
    };
    match &decision.act {
        Act::Approve { base } if has_moved => refuse(format!("{base} has moved on")),
        Act::Approve { base } => {
            match refs::other_holder(repo, git::oid(repo, &movement.new)?, base)? {
                Some(holder) if holder.starts_with("refs/remotes/") => refuse(format!(
                    "it was pushed to {}",
                    &holder["refs/remotes/".len()..]
                )),
                Some(holder) => refuse(format!("{holder} builds on it")),
                None => Ok(()),
            }
        }
        Act::Rollback { saved_ref, .. } if has_moved => Err(Error::new(format!(
            "{} has moved since the rollback, and undoing it would drop the new commits",
            subject(decision)
        ))
        .hint(format!(
            "what was dropped is kept: git branch rescued {saved_ref}"
        ))),
        _ => Ok(()),
    }
}

pub(super) fn page(page: &mut Page, decision: &Decision) {
    run::decision(page, decision);
    page.gap();
    let effect = match (&decision.act, &decision.moves) {
        (Act::Approve { base }, Some(movement)) => {
            format!(
                "{base} goes back to {}, and the gate opens again.",
                movement.old.short()
            )
        }
        (_, Some(movement)) => format!(
            "{} goes back to {}, with the uncommitted edits that it had.",
            subject(decision),
            movement.old.short()
        ),
        (_, None) => "The gate opens again.".into(),
    };
    page.line([span(effect, Role::Text)]);
    if decision.moves.is_some() {
        page.line([span(
            "How it stands now is saved first, under refs/loopdeck/undo.",
            Role::Dim,
        )]);
    }
}

pub(super) fn carry_out(session: &Session, undone: &Decision) -> Result<Done> {
    let run = if let super::Request::Undo(run) = &session.plan.request {
        run.as_ref()
    } else {
        None
    };
    if last(&session.board, session.project, run).is_none_or(|last| last.id != undone.id) {
        return Err(Error::new("another decision was made since this was shown")
            .hint("nothing was changed"));
    }
    require_unresumed(&session.board, undone)?;
    let act = Act::Undo {
        decision: undone.id.clone(),
        what: undone.act.noun().into(),
    };
    let runs = undone
        .runs
        .iter()
        .map(|run| RunVersion {
            dropped: vec![],
            ..run.clone()
        })
        .collect();
    let mut decision = Decision {
        branch: undone.branch.clone(),
        commit: undone.commit.clone(),
        ..session.decision(act, runs, None)
    };
    match &undone.moves {
        Some(movement) => move_back(session, undone, movement, &mut decision)?,
        None => session.record(&decision, || Ok(()))?,
    }
    Ok(format!("Undid the {} of {}.", undone.act.noun(), subject(undone)).into())
}

fn move_back(
    session: &Session,
    undone: &Decision,
    movement: &RefMove,
    decision: &mut Decision,
) -> Result<()> {
    let (repo, lock) = (session.repo()?, session.writer.lock.file().file());
    check(repo, undone, movement)?;
    let branch = movement.name.trim_start_matches("refs/heads/");
    let shift = Shift::new(repo, branch, &movement.new)?;
    let to = match &undone.act {
        Act::Rollback { saved, .. }
            if !shift.is_checked_out() && *saved != shift::clean(repo, &saved.head)? =>
        {
            return Err(Error::new(format!(
                "the rollback saved uncommitted edits, and {branch} is not checked out to take them"
            ))
            .hint("check it out, then undo again"));
        }
        Act::Rollback { saved, .. } => {
            let left = shift.reset_to(
                &movement.new,
                saved,
                &session.project.settings()?.state_dirs,
            )?;
            shift.carrying_edits(&left, saved)?
        }
        _ => shift.carrying_edits(
            &shift::clean(repo, &movement.new)?,
            &shift::clean(repo, &movement.old)?,
        )?,
    };
    shift.check(&to)?;
    shift.save(
        &format!("refs/loopdeck/undo/{}", decision.id),
        &movement.new,
        lock,
    )?;
    // A merged branch is often deleted, and without it the work would be on no branch at all.
    if let (Some(name), Some(tip)) = (undone.branch.as_deref(), &undone.commit)
        && !refs::branches(repo)?.contains_key(name)
    {
        program::move_ref(repo.path(), &refs::local_ref(name), None, tip, lock)?;
    }
    decision.moves = Some(shift.movement(&to));
    session.record(decision, || shift.apply(&to, lock))
}

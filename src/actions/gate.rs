//! Approve, reject and dismiss.

use std::path::Path;
use std::sync::Arc;

use super::{Done, Note, Session, Work, version};
use crate::board::Project;
use crate::config::ApproveBy;
use crate::git::workspace::Workspace;
use crate::git::{merge, refs};
use crate::kernel::{self};
use crate::log::OrLog;
use crate::model::{Act, Decision, FlagKind, Gate, GateSubject, Merge, RefMove, count};
use crate::pages::text::clean;
use crate::pages::{Page, Role, brief, span};
use crate::process;
use crate::rules::gates;
use crate::{Error, Result};

pub(super) fn plan_approval(project: &Project, gate: &Arc<Gate>) -> Result<(String, Note, Work)> {
    if let GateSubject::Step(asked) = &gate.subject {
        return super::steer::plan_step(project, gate, asked);
    }
    if let Some(reached) = gate.reached() {
        return super::answer::plan_raise(project, gate, reached);
    }
    if gate.ask().is_some() {
        return super::answer::plan_permit(gate, false);
    }
    if let Some(limit) = gate.limit() {
        return super::waive::plan_acceptance(project, gate, limit);
    }
    let nothing = || {
        Error::new("a halt has nothing to merge")
            .hint("resume the run, or reject or dismiss the gate")
    };
    let merge = gate.merge().ok_or_else(nothing)?;
    if project.settings()?.approve == Some(ApproveBy::Pr) {
        return super::propose::plan(project, gate);
    }
    let note = match () {
        () if gate.has_flag(FlagKind::OpenCritical) => {
            Note::Required("Why merge with an open critical finding?")
        }
        () if gate.has_flag(FlagKind::Unapproved) => {
            Note::Required("Why merge work that never got its approval?")
        }
        () => Note::NotAsked,
    };
    let doubts = [
        (FlagKind::CheckFailed, ", although its check failed"),
        (FlagKind::UnmetCriterion, ", although its contract is unmet"),
        (FlagKind::WeakenedTest, ", although it weakens the tests"),
    ];
    let although = doubts
        .into_iter()
        .find(|(kind, _)| gate.has_flag(*kind))
        .map_or("", |(_, words)| words);
    let question = format!(
        "Merge {} at {} into {}{although}?",
        merge.branch,
        merge.tip.short(),
        merge.base
    );
    Ok((
        question,
        note,
        Work::Approve(gate.clone(), project.changes(merge)),
    ))
}

pub(super) fn plan_rejection(gate: &Arc<Gate>) -> (String, Note, Work) {
    let commits = gate
        .merge()
        .iter()
        .flat_map(|merge| merge.commits.iter())
        .map(|commit| commit.id.clone())
        .collect();
    (
        format!("Reject {}?", gate.name()),
        Note::Required("Why reject it?"),
        Work::Close(gate.clone(), Act::Reject { commits }),
    )
}

pub(super) fn plan_dismissal(gate: &Arc<Gate>) -> (String, Note, Work) {
    (
        format!("Dismiss {}?", gate.name()),
        Note::NotAsked,
        Work::Close(gate.clone(), Act::Dismiss),
    )
}

pub(super) fn closing_page(page: &mut Page, gate: &Gate, act: &Act) {
    let closes = if *act == Act::Dismiss {
        "The gate closes without a verdict."
    } else {
        "The gate closes, with your reason."
    };
    let stays = if gate.merge().is_some() {
        "The branch is kept, and new commits on it raise a new gate."
    } else if gate.runs[0].driven.is_some() {
        "The run goes no further. Its branch and its work are kept."
    } else {
        "The run's files are kept."
    };
    page.line([span(format!("{closes} {stays}"), Role::Text)]);
    page.gap();
    brief::outline(page, gate, crate::clock::now());
}

/// Refuses unless the gate is still open, on the same commits and the same claims.
pub(super) fn recheck(session: &Session, shown: &Gate) -> Result<()> {
    let Some(now) = session.board.gate_now(shown) else {
        return Err(Error::new(format!(
            "{} no longer waits: it was decided elsewhere, or its run went on",
            shown.name()
        ))
        .hint("nothing was changed"));
    };
    match (shown.merge(), now.merge()) {
        _ if gates::is_unchanged(shown, now) => Ok(()),
        (Some(shown), Some(now)) if shown.tip != now.tip => Err(Error::stale(format!(
            "{} has moved since it was shown",
            now.branch
        ))),
        (Some(shown), Some(now)) if shown.base_tip != now.base_tip => Err(Error::stale(format!(
            "{} has moved since it was shown",
            now.base
        ))),
        _ => Err(Error::stale(
            "what the runs say has changed since it was shown",
        )),
    }
}

pub(super) fn decision(session: &Session, gate: &Gate, act: Act) -> Decision {
    let runs = gate.runs.iter().map(|run| version(run)).collect();
    Decision {
        gate: Some(gate.id.clone()),
        ..session.decision(act, runs, gate.work())
    }
}

pub(super) fn close(session: &Session, gate: &Gate, act: Act) -> Result<Done> {
    recheck(session, gate)?;
    let verb = if act == Act::Dismiss {
        "Dismissed"
    } else {
        "Rejected"
    };
    session.record(&decision(session, gate, act), || Ok(()))?;
    clear_away(session, gate);
    Ok(format!("{verb} {}. Undo reopens the gate.", gate.name()).into())
}

pub(super) fn approve(session: &Session, gate: &Gate) -> Result<Done> {
    recheck(session, gate)?;
    let (repo, Some(merge)) = (session.repo()?, gate.merge()) else {
        return Err(Error::new("there is nothing to merge"));
    };
    // Before the hooks spend their time on a merge that could not land.
    refs::checkout_to_move(repo, &merge.base)?;
    let mut decision = decision(
        session,
        gate,
        Act::Approve {
            base: merge.base.to_string(),
        },
    );
    let dirs = session.project.settings()?.state_dirs;
    let built = merge::build(
        repo,
        &dirs,
        merge,
        &message(merge, &decision),
        &session.writer.store.folder().join("scratch"),
    )?;
    decision.moves = Some(RefMove {
        name: refs::local_ref(&merge.base),
        old: merge.base_tip.clone(),
        new: built.commit.clone(),
    });
    session.record(&decision, || {
        built.land(merge, session.writer.lock.file().file())
    })?;
    clear_away(session, gate);
    let commits = count(merge.commits.len(), "commit");
    Ok(format!(
        "Merged {commits} into {} as {}. Nothing was pushed.",
        merge.base,
        built.commit.short()
    )
    .into())
}

/// Removes our worktrees of the gate's branch, where nothing in them would be lost. The decision stands either way.
fn clear_away(session: &Session, gate: &Gate) {
    let Ok(site) = session.project.context() else {
        return;
    };
    let store = &session.writer.store;
    for drive in gate.runs.iter().filter_map(|run| run.drive()) {
        kernel::remove_worktrees(&site, drive).or_log("remove a run's worktrees");
    }
    // One that resume made for the operator's own agent, which must have gone.
    let Some(merge) = gate.merge().filter(|_| session.plan.warnings.is_empty()) else {
        return;
    };
    let is_ours = |path: &Arc<Path>| {
        store
            .worktrees_folder()
            .canonicalize()
            .is_ok_and(|ours| path.starts_with(ours))
    };
    let checkout = refs::checkout_to_move(&site.repo, &merge.branch)
        .ok()
        .flatten()
        .filter(is_ours);
    if let Some(workspace) = checkout
        .filter(|path| !process::is_in_use(path))
        .and_then(|path| Workspace::at(&site.repo, &path, None))
    {
        store
            .lock_worktrees()
            .and_then(|_lock| workspace.tidy(&site.repo, |_| false))
            .or_log("remove a worktree");
    }
}

/// The subject is git's usual one, which commit linters let through.
fn message(merge: &Merge, decision: &Decision) -> String {
    let why = decision
        .why
        .as_ref()
        .map(|why| format!("{why}\n\n"))
        .unwrap_or_default();
    let runs: String = decision
        .runs
        .iter()
        .map(|run| format!("Loop-Run: {}\n", clean(run.id.as_str())))
        .collect();
    format!(
        "Merge branch '{}'\n\n{why}{runs}Approved-by: {}\n",
        clean(&merge.branch),
        decision.who
    )
}

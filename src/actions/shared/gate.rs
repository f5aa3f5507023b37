//! The steps that decisions on a gate share: checking that it is still as it was shown, drafting
//! the record, and tidying up after it has closed.

use super::action::{Done, Handover};
use super::names;
use super::session::{DecisionSession, run_version};
use crate::board::Project;
use crate::git::merge::try_merge;
use crate::git::refs;
use crate::git::workspace::Workspace;
use crate::kernel::{self, RepoContext};
use crate::log::OrLog;
use crate::model::{
    Act, CheckRecord, CommentState, Decision, Ending, FlagKind, Gate, HIDDEN_CHECK, Merge,
    Resumption, one_line,
};
use crate::pages::{Page, Role, span};
use crate::record::RepoStore;
use crate::rules::gates;
use crate::rules::proof;
use crate::{Error, Result, process};

/// Refuses unless the gate is still open, on the same commits and the same claims.
pub fn require_unchanged(session: &DecisionSession, shown: &Gate) -> Result<()> {
    let Some(current) = session.board.current_gate(shown) else {
        let cause = format!(
            "{} no longer waits: it was decided elsewhere, or its run went on",
            shown.name()
        );
        return Err(Error::new(cause).hint("nothing was changed"));
    };
    if gates::is_unchanged(shown, current) {
        return Ok(());
    }

    if let (Some(shown), Some(current)) = (shown.merge(), current.merge()) {
        if shown.tip != current.tip {
            return Err(has_moved(&current.branch));
        }
        if shown.base_tip != current.base_tip {
            return Err(has_moved(&current.base));
        }
    }
    let cause = "what the runs say has changed since it was shown";
    Err(Error::stale(cause))
}

/// Works like `require_unchanged`, except that a live gate only has to be open. Its question never
/// changes, whatever its run does meanwhile.
pub fn require_waiting(session: &DecisionSession, shown: &Gate) -> Result<()> {
    if shown.live_gate().is_some() && session.board.current_gate(shown).is_some() {
        return Ok(());
    }
    require_unchanged(session, shown)
}

/// Refuses if resuming would send comments that were not shown.
pub fn require_same_comments(session: &DecisionSession, shown: &Gate) -> Result<()> {
    let current = session.board.current_gate(shown);
    if current.is_some_and(|current| current.review.comments != shown.review.comments) {
        return Err(Error::stale(
            "the comments have changed since this was shown",
        ));
    }
    Ok(())
}

/// Has git try a merge, and returns the files that conflict.
pub fn conflicts(project: &Project, merge: &Merge) -> Result<Vec<String>> {
    let repo = project.location.open()?;
    let dirs = project.settings()?.state_dirs;
    Ok(try_merge(&repo, &dirs, &merge.base_tip, &merge.tip)?.conflicts)
}

/// Makes the error for a branch that is no longer at the commit that was shown.
pub fn has_moved(branch: &str) -> Error {
    Error::stale(format!("{branch} has moved since it was shown"))
}

/// Drafts a decision on the gate and all of its runs.
pub fn decision(session: &DecisionSession, gate: &Gate, act: Act) -> Decision {
    let runs = gate.runs.iter().map(|run| run_version(run)).collect();
    Decision {
        gate: Some(gate.id.clone()),
        ..session.decision(act, runs, gate.work())
    }
}

/// Records a decision that lets the driven run at a gate go on, and hands that run over to be
/// driven. `summary` opens the message, as in "Deferred F-1".
pub fn let_run_go_on(
    session: &DecisionSession,
    gate: &Gate,
    act: Act,
    summary: &str,
) -> Result<Done> {
    require_unchanged(session, gate)?;
    let lock = session.lock_run(&gate.runs[0])?;
    session.record(&decision(session, gate, act))?;
    Ok(Done {
        message: format!("{summary}, and {} goes on.", names::of_gate(gate)),
        then: Some(Handover::Drive(lock)),
    })
}

/// Returns the name that must be typed to let something through, if the gate guards production.
pub fn production_challenge(gate: &Gate) -> Option<&str> {
    gate.is_production().then(|| gate.name())
}

/// Removes our worktrees of a closed gate's branch, where nothing in them would be lost. A failure
/// is only logged, since the decision stands either way.
pub fn remove_worktrees(session: &DecisionSession, gate: &Gate) {
    let Ok(context) = session.project.context() else {
        return;
    };
    for log in gate.runs.iter().filter_map(|run| run.run_log()) {
        kernel::remove_worktrees(&context, log).or_log("remove a run's worktrees");
    }

    // After a warning, the operator's own agent may still be at work there.
    if let Some(merge) = gate.merge()
        && session.warnings.is_empty()
    {
        remove_resume_worktree(&context, session.store(), &merge.branch)
            .or_log("remove a worktree");
    }
}

/// Removes the worktree that `resume` made for the operator's own agent, if there is an idle one.
fn remove_resume_worktree(context: &RepoContext, store: &RepoStore, branch: &str) -> Result<()> {
    let Ok(Some(checkout)) = refs::checkout_to_move(&context.repo, branch) else {
        return Ok(());
    };
    let our_folder = store.worktrees_folder().canonicalize();
    let is_ours = our_folder.is_ok_and(|folder| checkout.starts_with(folder));
    if !is_ours || process::is_in_use(&checkout) {
        return Ok(());
    }

    if let Some(workspace) = Workspace::open(&context.repo, &checkout, None) {
        let _lock = store.lock_worktrees()?;
        workspace.remove_if_nothing_lost(
            &context.repo,
            &checkout.with_extension("ignored"),
            |_| false,
        )?;
    }
    Ok(())
}

/// Gathers what makers are told when the run at a gate is resumed.
pub fn resumption(gate: &Gate) -> Resumption {
    Resumption {
        doubts: Doubts::of(gate).map(Doubts::for_makers),
        comments: gate
            .review
            .in_state(CommentState::Unsent)
            .cloned()
            .collect(),
        ..Resumption::default()
    }
}

/// Lists the comments and the doubts that resuming the run at a gate passes on.
pub fn describe_resumption(page: &mut Page, gate: &Gate) {
    for (state, heading) in [
        (CommentState::Unsent, "Your comments"),
        (CommentState::Open, "Still open"),
    ] {
        let mut section = Page::new(page.width);
        for comment in gate.review.in_state(state) {
            let place = span(format!("{} ", comment.place()), Role::Code);
            let id = span(format!("{} ", comment.id), Role::Dim);
            section.hang([id], [place, span(one_line(&comment.text), Role::Text)]);
        }
        page.section(heading, section);
    }
    let Some(doubts) = Doubts::of(gate) else {
        return;
    };
    page.heading("It is also told, with the details");
    for reason in &doubts.reasons {
        page.hang([span("! ", Role::Bad)], [span(reason, Role::Bad)]);
    }
    if let Some(merge) = gate.merge().filter(|_| gate.would_break_base()) {
        let advice = format!(
            "Update it first: until then no maker can run what {} has gained.",
            merge.base
        );
        page.line([span(advice, Role::Warn)]);
    }
    if gate.has_flag(FlagKind::Secret) {
        let advice = "No maker can take a secret out of the history. A rollback can.";
        page.line([span(advice, Role::Warn)]);
    }
}

/// What a merge gate has against its work that a maker could mend.
#[derive(Debug)]
struct Doubts {
    reasons: Vec<String>,
    /// The changed lines and the output that go with the reasons.
    details: Vec<String>,
}

impl Doubts {
    fn of(gate: &Gate) -> Option<Self> {
        const MENDABLE: [FlagKind; 7] = [
            FlagKind::UnmetCriterion,
            FlagKind::WeakenedTest,
            FlagKind::CheckFailed,
            FlagKind::Secret,
            FlagKind::ChangedTest,
            FlagKind::FewerTests,
            FlagKind::NoFix,
        ];

        let base = &gate.merge()?.base;
        let evidence = &gate.evidence;
        let flags = gate
            .flags
            .iter()
            .filter(|flag| MENDABLE.contains(&flag.kind));
        let mut reasons: Vec<_> = flags.map(|flag| flag.text.clone()).collect();

        let mut details = Vec::new();
        for log in gate.run_logs() {
            // A failed check is among the flags already.
            if let Some(Ending::Failed(why)) = log.ending()
                && !gate.has_flag(FlagKind::CheckFailed)
            {
                let (headline, output) = why.split_once('\n').unwrap_or((why, ""));
                reasons.push(headline.into());
                details.push(output.into());
            }
        }
        if gate.would_break_base() {
            details.push(format!(
                "The worktree lacks what {base} has gained. `git diff HEAD...{base}` shows that."
            ));
        }
        for file in evidence.proof.iter().flat_map(proof::needed_changes) {
            details.push(format!(
                "Unless the operator asked for it, undo this change to {}, and mend the code:",
                file.path
            ));
            details.extend(file.lines.iter().cloned());
        }
        for CheckRecord { exit, .. } in evidence.checks.iter().chain(&evidence.merged_checks) {
            if !exit.has_passed() && exit.command != HIDDEN_CHECK {
                details.push(exit.output.clone());
            }
        }
        (!reasons.is_empty()).then_some(Self { reasons, details })
    }

    fn for_makers(self) -> String {
        [self.reasons, self.details].concat().join("\n")
    }
}

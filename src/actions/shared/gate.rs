//! The steps that decisions on a gate share: checking that it is still as it was shown, drafting
//! the record, and tidying up after it has closed.

use super::action::{Done, Handover};
use super::session::{DecisionSession, run_version};
use crate::git::refs;
use crate::git::workspace::Workspace;
use crate::kernel::{self, RepoContext};
use crate::log::OrLog;
use crate::model::{Act, CheckRecord, Decision, FlagKind, Gate, HIDDEN_CHECK};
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
        message: format!("{summary}, and {} goes on.", gate.name()),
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

/// What a merge gate has against its work that a maker could mend.
#[derive(Debug)]
pub struct Doubts {
    pub reasons: Vec<String>,
    /// The changed lines and the output that go with the reasons.
    details: Vec<String>,
}

impl Doubts {
    pub fn of(gate: &Gate) -> Option<Self> {
        const MENDABLE: [FlagKind; 5] = [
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
        let reasons: Vec<_> = flags.map(|flag| flag.text.clone()).collect();

        let mut details = Vec::new();
        if gate.would_break_base() {
            details.push(format!(
                "The worktree lacks what {base} has gained. `git diff HEAD...{base}` shows that."
            ));
        }
        for file in evidence.proof.iter().flat_map(proof::needed_changes) {
            details.push(format!(
                "Undo this change to {}, and mend the code:",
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

    pub fn for_makers(self) -> String {
        [self.reasons, self.details].concat().join("\n")
    }
}

//! Approves a merge gate: merges the commit that was shown into the base.

use std::sync::Arc;

use super::shared::action::{
    AffectedRuns, Confirmation, Done, NotePrompt, PlannedAction, signs_commits,
};
use super::shared::gate;
use super::shared::session::DecisionSession;
use crate::board::Project;
use crate::git::{self, refs};
use crate::model::{Act, Board, Changes, Decision, FlagKind, Gate, Merge, RefMove, count};
use crate::pages::text::clean;
use crate::pages::{Page, brief};
use crate::{Result, clock};

/// The question mentions the first of these flags that the gate has.
const DOUBTS: [(FlagKind, &str); 3] = [
    (FlagKind::CheckFailed, ", although its check failed"),
    (FlagKind::UnmetCriterion, ", although its contract is unmet"),
    (FlagKind::WeakenedTest, ", although it weakens the tests"),
];

#[derive(Debug)]
pub(super) struct MergeBranch {
    gate: Arc<Gate>,
    merge: Merge,
    /// If the changes cannot be read, the brief says why.
    changes: Result<Changes>,
}

impl MergeBranch {
    pub(super) fn prepare(project: &Project, gate: &Arc<Gate>, merge: &Merge) -> Self {
        Self {
            gate: gate.clone(),
            merge: merge.clone(),
            changes: project.changes(merge),
        }
    }
}

impl PlannedAction for MergeBranch {
    fn question(&self) -> String {
        let Merge {
            branch, tip, base, ..
        } = &self.merge;
        let doubt = DOUBTS
            .into_iter()
            .find(|(flag, _)| self.gate.has_flag(*flag))
            .map_or("", |(_, words)| words);
        format!("Merge {branch} at {} into {base}{doubt}?", tip.short())
    }

    fn note(&self) -> NotePrompt {
        if self.gate.has_flag(FlagKind::OpenCritical) {
            NotePrompt::Required("Why merge with an open critical finding?")
        } else if self.gate.has_flag(FlagKind::Unapproved) {
            NotePrompt::Required("Why merge work that never got its approval?")
        } else {
            NotePrompt::NotAsked
        }
    }

    fn fill_page(&self, page: &mut Page) {
        brief::brief(page, &self.gate, Some(&self.changes), clock::now());
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            run: Some(self.gate.runs[0].id()),
            branch: Some(&self.merge.branch),
            merged_into: Some(&self.merge.base),
        };
        affected.live_warnings(project, board)
    }

    fn needs_terminal(&self, project: &Project) -> bool {
        signs_commits(project)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_unchanged(&session, &self.gate)?;
        let repo = session.repo()?;
        let merge = &self.merge;
        // This fails if the base cannot be moved, before any hook spends time on the merge.
        refs::checkout_to_move(repo, &merge.base)?;

        let base = merge.base.to_string();
        let mut decision = gate::decision(&session, &self.gate, Act::Approve { base });
        let state_dirs = session.project.settings()?.state_dirs;
        let message = commit_message(merge, &decision);
        let scratch = session.store().folder().join("scratch");
        let built = git::merge::build(repo, &state_dirs, merge, &message, &scratch)?;

        decision.moves = Some(RefMove {
            name: refs::local_ref(&merge.base),
            old: merge.base_tip.clone(),
            new: built.commit.clone(),
        });
        session.record_effect(&decision, || built.land(merge, session.lock_file()))?;
        gate::remove_worktrees(&session, &self.gate);

        Ok(Done::from(format!(
            "Merged {} into {} as {}. Nothing was pushed.",
            count(merge.commits.len(), "commit"),
            merge.base,
            built.commit.short()
        )))
    }
}

/// The subject is git's usual one, which commit linters let through.
fn commit_message(merge: &Merge, decision: &Decision) -> String {
    let mut message = format!("Merge branch '{}'\n\n", clean(&merge.branch));
    if let Some(reason) = &decision.why {
        message += &format!("{reason}\n\n");
    }
    for run in &decision.runs {
        message += &format!("Loop-Run: {}\n", clean(run.id.as_str()));
    }
    message + &format!("Approved-by: {}\n", decision.who)
}

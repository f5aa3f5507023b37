//! Has the base merged into a merge gate's branch, and the result checked.

use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, PlannedAction};
use super::shared::branch_run::BranchRun;
use super::shared::session::DecisionSession;
use super::shared::{gate, names};
use crate::board::Project;
use crate::git::history::Parents;
use crate::model::{Act, Board, Commit, Gate, Merge, count, list_some};
use crate::pages::run::{commit_row, more};
use crate::pages::{Page, Role, span};
use crate::{Error, Result};

const MAX_LISTED_COMMITS: usize = 8;

#[derive(Debug)]
pub(super) struct UpdateBranch {
    gate: Arc<Gate>,
    merge: Merge,
    run: BranchRun,
    /// What the base has gained on its own line, newest first.
    gained: Vec<Commit>,
    conflicts: Vec<String>,
}

impl UpdateBranch {
    pub(super) fn prepare(project: &Project, board: &Board, gate: &Arc<Gate>) -> Result<Self> {
        let Some(merge) = gate.merge() else {
            return Err(
                Error::new("only a merge gate can be updated").hint("decide this gate first")
            );
        };
        let repo = project.location.open()?;
        let gained = repo.commits_beyond(&[&merge.tip], &merge.base_tip, Parents::First)?;
        if gained.is_empty() {
            return Err(Error::new(format!(
                "{} has all of {} already",
                merge.branch, merge.base
            )));
        }

        let run = BranchRun::find(project, board, gate, merge)?;
        let conflicts = gate::conflicts(project, merge)?;
        if !conflicts.is_empty() {
            run.agents(project).map_err(|mut error| {
                error.cause = format!(
                    "it conflicts in {}, and {}",
                    list_some(&conflicts),
                    error.cause
                );
                error
            })?;
        }
        Ok(Self {
            gate: gate.clone(),
            merge: merge.clone(),
            run,
            gained,
            conflicts,
        })
    }
}

impl PlannedAction for UpdateBranch {
    fn question(&self) -> String {
        let name = names::of_gate(&self.gate);
        let base = &self.merge.base;
        if self.conflicts.is_empty() {
            format!("Update {name} from {base}?")
        } else {
            format!("Update {name} from {base}, and have a maker resolve the conflicts?")
        }
    }

    fn fill_page(&self, page: &mut Page) {
        let Merge { branch, base, .. } = &self.merge;
        let effect = if self.conflicts.is_empty() {
            format!("{base} is merged into {branch}, and the checks run again. No agent is called.")
        } else {
            let files = list_some(&self.conflicts);
            page.alert(
                format!("It cannot be merged as it is, since it conflicts with {base} in {files}"),
                Role::Bad,
            );
            format!(
                "{base} is merged into {branch}. One maker resolves the conflicts, the checks run, \
                 and one reviewer reads the resolution."
            )
        };
        page.line([span(effect, Role::Text)]);
        page.line([span(
            format!("{base} stays as it is, and undo reverses this."),
            Role::Dim,
        )]);

        page.heading(&format!(
            "{base} has gained {}",
            count(self.gained.len(), "commit")
        ));
        for commit in self.gained.iter().take(MAX_LISTED_COMMITS) {
            page.rows.push(commit_row(commit, None, page.width));
        }
        more(page, self.gained.len(), MAX_LISTED_COMMITS);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        AffectedRuns::on_branch(&self.merge.branch).live_warnings(project, board)
    }

    /// Without a conflict it costs nothing, and can be undone.
    fn needs_confirmation(&self) -> bool {
        !self.conflicts.is_empty()
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let act = Act::Update {
            base: self.merge.base.to_string(),
            base_tip: self.merge.base_tip.clone(),
        };
        let message = format!(
            "Updating {} from {}.",
            names::of_gate(&self.gate),
            self.merge.base
        );
        self.run.go_on(&session, &self.gate, act, message)
    }
}

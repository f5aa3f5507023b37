//! Sends a merge gate's work back to one maker, with the operator's note and comments.

use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, NotePrompt, PlannedAction, Variant};
use super::shared::branch_run::{BranchRun, own_run};
use super::shared::session::DecisionSession;
use super::shared::{gate, names};
use crate::Result;
use crate::board::Project;
use crate::model::{Act, Board, CommentState, Gate, Merge, Outcome, Resumption};
use crate::pages::{Page, Role, span};

#[derive(Debug)]
pub(super) struct SendBack {
    gate: Arc<Gate>,
    run: BranchRun,
    maker: String,
    reviewer: String,
}

impl SendBack {
    /// Whether resuming at this merge gate means sending back. A run that stopped before its end
    /// goes on where it was, unless it is a watched one on whose work the operator has commented.
    pub(super) fn applies_at(gate: &Gate) -> bool {
        if let Some(run) = own_run(gate) {
            return run.ending().is_some_and(|ending| ending.is_final());
        }
        let has_comments = gate.review.in_state(CommentState::Unsent).next().is_some();
        has_comments
            || gate
                .runs
                .iter()
                .all(|run| run.outcome() != Some(Outcome::Halted))
    }

    pub(super) fn prepare(
        project: &Project,
        board: &Board,
        gate: &Arc<Gate>,
        merge: &Merge,
    ) -> Result<Self> {
        let run = BranchRun::find(project, board, gate, merge)?;
        let (maker, reviewer) = run.agents(project)?;
        Ok(Self {
            gate: gate.clone(),
            run,
            maker,
            reviewer,
        })
    }
}

impl PlannedAction for SendBack {
    fn question(&self) -> String {
        format!("Send {} back to one maker?", names::of_gate(&self.gate))
    }

    fn note(&self) -> NotePrompt {
        let mut findings = self.gate.runs.iter().flat_map(|run| run.open_findings());
        if gate::resumption(&self.gate) == Resumption::default() && findings.next().is_none() {
            NotePrompt::Required("What should change?")
        } else {
            NotePrompt::Optional("A note for the maker, if you like")
        }
    }

    fn variant(&self) -> Option<Variant> {
        if self.gate.title().is_some() {
            Some(Variant::AllNodes)
        } else {
            Some(Variant::OwnAgent)
        }
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = format!(
            "One maker ({}) amends {}. Then the checks run, one reviewer ({}) reads the whole change, \
             and it comes back to you.",
            self.maker,
            self.gate.name(),
            self.reviewer
        );
        page.line([span(effect, Role::Text)]);
        if self.run.spec().is_ok_and(|spec| spec.checks.is_empty()) {
            page.line([span(
                "No check is configured, so none will run.",
                Role::Warn,
            )]);
        }
        gate::describe_resumption(page, &self.gate);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        AffectedRuns::on_branch(self.gate.name()).live_warnings(project, board)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let act = Act::Resume(Resumption {
            amends: true,
            ..gate::resumption(&self.gate)
        });
        let message = format!("Sent {} back.", names::of_gate(&self.gate));
        self.run.go_on(&session, &self.gate, act, message)
    }
}

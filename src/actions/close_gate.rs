//! Rejects or dismisses a gate. Either one closes it and leaves its branch alone.

use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, NotePrompt, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::{gate, names};
use crate::board::Project;
use crate::model::{Act, Board, Gate, ObjectId};
use crate::pages::{Page, Role, brief, span};
use crate::{Result, clock, kernel};

#[derive(Debug)]
pub(super) struct CloseGate {
    gate: Arc<Gate>,
    kind: CloseKind,
}

#[derive(Debug, Clone, Copy)]
enum CloseKind {
    /// The reason is recorded, and any later gate that brings the same commits is flagged.
    Reject,
    /// The operator gives no verdict on the work.
    Dismiss,
}

impl CloseGate {
    pub(super) fn reject(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            kind: CloseKind::Reject,
        }
    }

    pub(super) fn dismiss(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            kind: CloseKind::Dismiss,
        }
    }

    fn incoming_commits(&self) -> Vec<ObjectId> {
        let Some(merge) = self.gate.merge() else {
            return vec![];
        };
        let commits = merge.commits.iter();
        commits.map(|commit| commit.id.clone()).collect()
    }
}

impl PlannedAction for CloseGate {
    fn question(&self) -> String {
        match self.kind {
            CloseKind::Reject => format!("Reject {}?", names::of_gate(&self.gate)),
            CloseKind::Dismiss => format!("Dismiss {}?", names::of_gate(&self.gate)),
        }
    }

    fn note(&self) -> NotePrompt {
        match self.kind {
            CloseKind::Reject => NotePrompt::Required("Why reject it?"),
            CloseKind::Dismiss => NotePrompt::NotAsked,
        }
    }

    fn fill_page(&self, page: &mut Page) {
        let what_closes = match self.kind {
            CloseKind::Reject => "The gate closes, with your reason.",
            CloseKind::Dismiss => "The gate closes without a verdict.",
        };
        let what_stays = if self.gate.merge().is_some() {
            "The branch is kept, and new commits on it raise a new gate."
        } else if self.gate.runs[0].driven.is_some() {
            "The run goes no further. Its branch and its work are kept."
        } else {
            "The run's files are kept."
        };
        page.line([span(format!("{what_closes} {what_stays}"), Role::Text)]);
        page.gap();
        brief::outline(page, &self.gate, clock::now());
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            run: Some(self.gate.runs[0].id()),
            branch: self.gate.work().map(|work| &*work.branch),
            merged_into: None,
        };
        affected.live_warnings(project, board)
    }

    /// The command is typed out in full, and can be undone.
    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_unchanged(&session, &self.gate)?;

        let (act, verb) = match self.kind {
            CloseKind::Reject => {
                let commits = self.incoming_commits();
                (Act::Reject { commits }, "Rejected")
            }
            CloseKind::Dismiss => (Act::Dismiss, "Dismissed"),
        };
        session.record(&gate::decision(&session, &self.gate, act))?;
        gate::remove_worktrees(&session, &self.gate);
        for child in self.gate.run_logs().filter(|log| log.is_awaited()) {
            kernel::family::pass_on(&session.project.context()?, &child.id)?;
        }
        Ok(format!(
            "{verb} {}. Undo reopens the gate.",
            names::of_gate(&self.gate)
        )
        .into())
    }
}

//! Has the project's check run on a gate's exact commit. This is no decision, so it does not wait
//! for one to end.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, NotePrompt, PlannedAction};
use super::shared::authority::Authority;
use super::shared::names;
use crate::Result;
use crate::board::Project;
use crate::model::{Board, FlagKind, Gate, ObjectId};
use crate::pages::{Page, Role, launch, span};

pub use super::shared::checks::{CheckCommands, CheckRequest, CheckSubject};
pub use crate::kernel::check::CheckReport;

#[derive(Debug)]
pub(super) struct CheckGate {
    gate: Arc<Gate>,
    commit: ObjectId,
    /// If these have no check, the operator types one as the note.
    found: CheckCommands,
}

impl CheckGate {
    pub(super) fn prepare(project: &Project, board: &Board, gate: &Arc<Gate>) -> Result<Self> {
        let (work, found) = CheckCommands::for_gate(project, board, gate)?;
        Ok(Self {
            gate: gate.clone(),
            commit: work.tip.clone(),
            found,
        })
    }
}

impl PlannedAction for CheckGate {
    fn question(&self) -> String {
        format!(
            "Check {} at {}?",
            names::of_gate(&self.gate),
            self.commit.short()
        )
    }

    fn note(&self) -> NotePrompt {
        if !self.found.commands.has_check() {
            NotePrompt::Required("Type the command. `check` in loopdeck.toml saves typing it.")
        } else {
            NotePrompt::NotAsked
        }
    }

    fn fill_page(&self, page: &mut Page) {
        let subject = match self
            .gate
            .merge()
            .filter(|_| self.gate.has_flag(FlagKind::Behind))
        {
            Some(merge) => format!("the result of merging it into {}", merge.base),
            None => "exactly that commit".into(),
        };
        let effect = format!(
            "This runs the branch's code in a clean room, on {subject}. The result goes in the brief, \
             with whether its tests fail without the change."
        );
        page.line([span(effect, Role::Text)]);
        page.gap();

        let CheckCommands {
            commands,
            source,
            is_proposal,
        } = &self.found;
        if let Some(setup) = &commands.setup {
            launch::field(page, "Setup", setup, Role::Code);
        }
        for check in &commands.checks {
            launch::field(page, "Check", check, Role::Code);
        }
        if let Some(hidden) = &commands.hidden_check {
            launch::field(page, "Hidden", hidden, Role::Code);
        }
        if !source.is_empty() {
            let from = if *is_proposal {
                "proposed from"
            } else {
                "from"
            };
            launch::field(page, "", &format!("{from} {source}"), Role::Dim);
        }
    }

    fn authority(&self) -> Authority {
        Authority::Operator
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let mut commands = self.found.commands.clone();
        if !commands.has_check() {
            commands.checks.push(confirmation.note.to_owned());
        }
        let trial = CheckRequest {
            subject: CheckSubject::Gate(self.gate.id.clone()),
            commands,
        };
        Ok(Done {
            message: format!("Checking {}…", self.commit.short()),
            then: Some(Handover::Check(trial)),
        })
    }
}

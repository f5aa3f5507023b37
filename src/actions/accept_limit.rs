//! Approves a halt whose cause is a limit of the environment, such as a missing GPU. The run goes
//! on with another way to verify its work.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, NotePrompt, PlannedAction};
use super::shared::names;
use super::shared::session::DecisionSession;
use super::shared::{gate, steer};
use crate::board::Project;
use crate::model::{Act, EnvironmentLimit, Gate};
use crate::pages::{self, Page, Role, evidence, span};
use crate::{Result, clock};

#[derive(Debug)]
pub(super) struct AcceptLimit {
    gate: Arc<Gate>,
    limit: EnvironmentLimit,
}

impl AcceptLimit {
    pub(super) fn prepare(
        project: &Project,
        gate: &Arc<Gate>,
        limit: &EnvironmentLimit,
    ) -> Result<Self> {
        steer::require_ready(project, &gate.runs[0])?;
        Ok(Self {
            gate: gate.clone(),
            limit: limit.clone(),
        })
    }
}

impl PlannedAction for AcceptLimit {
    fn question(&self) -> String {
        format!(
            "Accept that limit, and let {} go on?",
            names::of_gate(&self.gate)
        )
    }

    fn note(&self) -> NotePrompt {
        if self.limit.instead.is_none() && self.limit.command.is_none() {
            NotePrompt::Required("How will it be verified instead?")
        } else {
            NotePrompt::NotAsked
        }
    }

    fn fill_page(&self, page: &mut Page) {
        let mut effect =
            "The limit stays in the merge brief, and a pass is a qualified one.".to_owned();
        if self.limit.command.is_some() {
            effect += " The command runs in a clean room.";
        }
        page.line([span(effect, Role::Text)]);
        page.gap();
        evidence::limit(page, &self.limit);
        page.gap();
        pages::run::verdict(page, &self.gate.runs[0], clock::now());
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let act = Act::Accept {
            limit: Box::new(self.limit.clone()),
        };
        gate::let_run_go_on(&session, &self.gate, act, "Accepted the limit")
    }
}

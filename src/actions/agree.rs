//! Lets into the sandbox what the repository's settings ask for.

use super::shared::action::{Confirmation, Done, PlannedAction};
use crate::board::Project;
use crate::config::REPO_SETTINGS;
use crate::model::Allowance;
use crate::pages::{Page, Role, launch, span};
use crate::record::journal::{self, JournalEntry};
use crate::{Error, Result, clock};

#[derive(Debug)]
pub(super) struct AgreeToSandbox {
    asked: Allowance,
}

impl AgreeToSandbox {
    pub(super) fn prepare(project: &Project) -> Result<Self> {
        let asked = project.sandbox()?.unagreed;
        if asked.is_empty() {
            return Err(Error::new(format!(
                "{REPO_SETTINGS} asks for nothing that you have not agreed to"
            )));
        }
        Ok(Self { asked })
    }
}

impl PlannedAction for AgreeToSandbox {
    fn question(&self) -> String {
        "Agree to that, for this repository?".into()
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = format!(
            "{REPO_SETTINGS} asks for more than a clean room has. Checks, setups, hooks and command \
             nodes would get it, and so would any code that an agent has written."
        );
        page.line([span(effect, Role::Text)]);
        page.gap();
        launch::field(page, "Asks for", &self.asked.to_string(), Role::Warn);
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let entry = JournalEntry::Agreed {
            at: clock::now(),
            allowance: self.asked.clone(),
        };
        journal::append(&confirmation.project.context()?.open_store()?, entry)?;
        Ok(format!("Agreed to {}.", self.asked).into())
    }
}

//! Keeps what the operator has said of a change.

use crate::Result;
use crate::board::Project;
use crate::model::{ObjectId, QuizStep};
use crate::record::visit::Visit;
use crate::record::{
    RepoStore,
    journal::{self, JournalEntry},
};

pub fn record(project: &Project, step: QuizStep) -> Result<()> {
    super::require_operator()?;
    let (state_dir, location) = (&project.config.state_dir, &project.location);
    let entry = JournalEntry::Quiz {
        at: crate::clock::now(),
        step: step.clone(),
    };
    journal::append(&RepoStore::open(state_dir, location)?, entry)?;
    match step {
        QuizStep::Answer { commit, .. } => keep_draft(project, commit, String::new()),
        QuizStep::Reset => Visit::change(state_dir, location, |own| own.horizon = None),
        QuizStep::Grade { .. } | QuizStep::Mark { .. } => Ok(()),
    }
}

pub fn keep_draft(project: &Project, commit: ObjectId, text: String) -> Result<()> {
    Visit::change(&project.config.state_dir, &project.location, |own| {
        drop(own.drafts.insert(commit, text))
    })
}

//! Keeps what the operator does in the digest: their explanations of changes, their grades and
//! marks, and the drafts that they have not finished.

use super::shared::authority::require_operator;
use crate::board::Project;
use crate::model::{ObjectId, QuizStep};
use crate::record::RepoStore;
use crate::record::journal::{self, JournalEntry};
use crate::record::visit::Visit;
use crate::{Result, clock};

/// Adds one step of the quiz to the journal.
pub fn record(project: &Project, step: QuizStep) -> Result<()> {
    require_operator()?;
    let state_dir = &project.config.state_dir;
    let entry = JournalEntry::Quiz {
        at: clock::now(),
        step: step.clone(),
    };
    journal::append(&RepoStore::open(state_dir, &project.location)?, entry)?;

    match step {
        // The answer replaces its draft.
        QuizStep::Answer { commit, .. } => keep_draft(project, commit, String::new()),
        QuizStep::Reset => Visit::change(state_dir, &project.location, |visit| {
            visit.horizon = None;
        }),
        QuizStep::Grade { .. } | QuizStep::Mark { .. } => Ok(()),
    }
}

/// Saves an unfinished explanation of a commit, for the next time that the digest asks about it.
pub fn keep_draft(project: &Project, commit: ObjectId, text: String) -> Result<()> {
    Visit::change(&project.config.state_dir, &project.location, |visit| {
        visit.drafts.insert(commit, text);
    })
}

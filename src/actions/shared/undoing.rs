//! What it takes to undo any decision: finding it, seeing that it is still the last, and the record.

use std::sync::Arc;

use super::names;
use super::session::DecisionSession;
use crate::board::Project;
use crate::model::{Act, Board, Decision, RunId, RunVersion};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Undoing {
    /// The decision that is to be reversed.
    pub original: Arc<Decision>,
    /// The run whose last decision the operator has asked for, if they have named one.
    run: Option<RunId>,
    /// What the decision was about: a run's title, or else its branch or its id.
    subject: String,
    /// The operator's very last decision, if that is a later one which cannot be undone.
    later: Option<Arc<Decision>>,
}

impl Undoing {
    pub fn of_last(project: &Project, board: &Board, run: Option<&RunId>) -> Result<Self> {
        let root = &project.location.root;
        let repo = board.repos.iter().find(|repo| repo.root == *root);
        let later = match run {
            None => repo.and_then(|repo| repo.last_irreversible()),
            Some(_) => None,
        };
        let Some(original) = last_undoable(project, board, run) else {
            return Err(Error::new(match later {
                Some(later) => format!(
                    "the {} cannot be undone, and there is no decision to undo before it",
                    later.act.noun()
                ),
                None => "there is no decision to undo".into(),
            }));
        };
        let mut runs = board.runs.iter();
        let titled = runs.find(|run| {
            run.run_log()
                .is_some_and(|log| !log.spec.has_adopted_branch)
                && original.version_of(run.id()).is_some()
        });
        let first_run = original.runs.first().map(|run| run.id.to_string());
        let subject = titled
            .map(|run| names::of_run(run))
            .or(original.branch.clone())
            .or(first_run);
        Ok(Self {
            later: later.cloned(),
            original: original.clone(),
            run: run.cloned(),
            subject: subject.unwrap_or_default(),
        })
    }

    pub fn question(&self) -> String {
        let question = format!("Undo the {} of {}?", self.original.act.noun(), self.subject);
        match &self.later {
            Some(later) => format!(
                "The {} cannot be undone, so this is an earlier decision. {question}",
                later.act.noun()
            ),
            None => question,
        }
    }

    pub fn report(&self) -> String {
        format!(
            "Undid the {} of {}.",
            self.original.act.noun(),
            self.subject
        )
    }

    /// Drafts the record of the undo, and refuses if another decision has come first.
    pub fn decision(&self, session: &DecisionSession) -> Result<Decision> {
        let original = &self.original;
        let last = last_undoable(session.project, &session.board, self.run.as_ref());
        if last.is_none_or(|last| last.id != original.id) {
            let cause = "another decision was made since this was shown";
            return Err(Error::new(cause).hint("nothing was changed"));
        }

        let act = Act::Undo {
            decision: original.id.clone(),
            what: original.act.noun().into(),
        };
        let runs = original.runs.iter().map(|run| RunVersion {
            dropped: vec![],
            ..run.clone()
        });
        Ok(Decision {
            branch: original.branch.clone(),
            commit: original.commit.clone(),
            ..session.decision(act, runs.collect(), None)
        })
    }
}

/// The ref under which an undo saves how things stood before it.
pub fn saved_ref(undo: &Decision) -> String {
    format!("refs/loopdeck/undo/{}", undo.id)
}

/// Says why a commit that another ref holds may not be taken back.
pub fn held_by(holder: &str) -> String {
    match holder.strip_prefix("refs/remotes/") {
        Some(remote_branch) => format!("it was pushed to {remote_branch}"),
        None => format!("{holder} builds on it"),
    }
}

fn last_undoable<'b>(
    project: &Project,
    board: &'b Board,
    run: Option<&RunId>,
) -> Option<&'b Arc<Decision>> {
    let root = &project.location.root;
    let repo = board.repos.iter().find(|repo| repo.root == *root)?;
    repo.last_undoable(run)
}

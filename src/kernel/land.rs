//! The step that commits a node's work to the run's branch.

use std::path::Path;

use super::driver::Driver;
use super::worktrees::WorktreeId;
use crate::git::workspace::Workspace;
use crate::model::{Attempt, DropCause, Event, RunId, one_line, score, truncate};
use crate::record::files;
use crate::{Error, Result};

/// A commit's subject gives this much of what the node did.
const MAX_CHANGE_BYTES: usize = 60;

impl Driver<'_> {
    pub(super) fn land(&mut self, attempt: &Attempt) -> Result<()> {
        let id = WorktreeId::of(attempt);
        let mut workspace = self.take_workspace(id)?;
        self.commit(&mut workspace, attempt)?;
        if id == WorktreeId::Run {
            return self.record_landing(attempt, workspace);
        }

        let mut runs_workspace = self.take_workspace(WorktreeId::Run)?;
        if !runs_workspace.take_from(&mut workspace)? {
            self.workspaces.insert(WorktreeId::Run, runs_workspace);
            self.save(&mut workspace)?;
            return self.record(Event::Dropped {
                attempt: attempt.id,
                cause: DropCause::Conflict,
            });
        }
        self.record_landing(attempt, runs_workspace)?;
        // If the node's worktree must stay, the run says so when it closes.
        self.remove_worktree(id)?;
        Ok(())
    }

    /// The node's checkpoint names its commit, so it is written afterwards and goes in the next one.
    fn record_landing(&mut self, attempt: &Attempt, mut runs_workspace: Workspace) -> Result<()> {
        self.record(Event::Landed {
            attempt: attempt.id,
            commit: runs_workspace.head_commit()?,
        })?;
        self.records_in(&runs_workspace.path)
            .after_node(attempt.stage.number())?;
        runs_workspace.forget_staged();
        self.workspaces.insert(WorktreeId::Run, runs_workspace);
        Ok(())
    }

    fn commit(&self, workspace: &mut Workspace, attempt: &Attempt) -> Result<()> {
        let repo = &self.context.repo;
        let head = workspace.head_commit()?;
        let staged = workspace.staged()?;
        let is_record = |path: &Path| files::is_ours(&self.log.id, path);
        let changed_paths = repo.changed_paths(&head, &staged, is_record)?;
        // The agent may have committed all of its work, or a driver did just before it was killed.
        let is_committed = changed_paths.is_empty() && attempt.start_commit.as_ref() != Some(&head);
        if is_committed || repo.tree_id(&head)? == staged {
            return Ok(());
        }

        let has_work = changed_paths
            .iter()
            .any(|path| !self.context.dirs.contains(path));
        let runs_hooks = has_work && self.context.config.settings.commit_hooks;
        let hooks_mark = runs_hooks.then(|| self.run_dir.mark().child("commit"));
        workspace
            .commit(&self.node_message(attempt), &[], hooks_mark.as_ref())
            .map_err(|error| {
                Error::new(format!(
                    "git or one of its hooks refused the commit\n{error}"
                ))
            })
    }

    fn node_message(&self, attempt: &Attempt) -> String {
        let title = self
            .log
            .node_at(attempt.stage)
            .map_or("", |node| &node.title);
        let summary = attempt.summary().unwrap_or_default();
        let change = if attempt.answer().is_some() {
            first_sentence(&summary)
        } else {
            title
        };
        let subject = format!(
            "{} — {}",
            attempt.stage,
            truncate(&one_line(change), MAX_CHANGE_BYTES)
        );
        let confidence = attempt.answer().and_then(|answer| answer.block.confidence);
        commit_message(
            &self.log.id,
            &subject,
            &format!("{title}: {summary}"),
            confidence,
        )
    }
}

fn first_sentence(text: &str) -> &str {
    text.split(". ")
        .next()
        .unwrap_or_default()
        .trim_end_matches('.')
}

/// Writes a commit's message in the protocol's form.
pub(super) fn commit_message(
    run: &RunId,
    subject: &str,
    body: &str,
    confidence: Option<f64>,
) -> String {
    let loop_id = run.loop_id();
    let body = one_line(body);
    let confidence = confidence.map_or("n/a".into(), score);
    format!("loop({loop_id}): {subject}\n\n{body}\n\nConfidence: {confidence}\nLoop-Run: {run}\n")
}

//! Finds, and takes back, the changes that an attempt was not allowed to make.

use super::driver::Driver;
use crate::git::edits::{self, Edit};
use crate::git::workspace::Workspace;
use crate::model::{Attempt, FailureCause, ObjectId, PathPatterns};
use crate::rules::writes;
use crate::{Error, Result, proof};

#[derive(Default)]
pub(super) struct StrayChanges {
    pub out_of_bounds: Vec<Edit>,
    pub of_benchmark: Vec<Edit>,
}

impl Driver<'_> {
    /// Looks at all that has changed between the start of the attempt's stage and `tree`.
    pub(super) fn stray_changes(&self, attempt: &Attempt, tree: &ObjectId) -> Result<StrayChanges> {
        let mut stray = StrayChanges::default();
        let bounds = writes::bounds(&self.log, attempt);
        let benchmarks = writes::protected_commands(&self.log, attempt.stage);
        if bounds.is_empty() && benchmarks.is_empty() {
            return Ok(stray);
        }

        let repo = &self.context.repo;
        let start = self.node_start(attempt);
        let bounds: Result<Vec<_>, _> = bounds.iter().map(|list| PathPatterns::new(list)).collect();
        let bounds = bounds.map_err(Error::new)?;
        let mut scripts = Vec::new();
        for command in &benchmarks {
            for version in [start, tree] {
                scripts.extend(proof::named_scripts(repo, command, version));
            }
        }

        for edit in edits::work_between(repo, &self.context.dirs, start, tree)? {
            let is_named = |command: &&str| writes::is_named_like_benchmark(&edit.path, command);
            if scripts.contains(&edit.path) || benchmarks.iter().any(is_named) {
                stray.of_benchmark.push(edit);
            } else if !bounds.iter().all(|patterns| patterns.covers(&edit.path)) {
                stray.out_of_bounds.push(edit);
            }
        }
        Ok(stray)
    }

    /// Puts back the files for which the attempt before this one failed. The rest of its work stays.
    pub(super) fn undo_stray_changes(
        &mut self,
        attempt: &Attempt,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let before = self
            .log
            .attempts_at(attempt.stage)
            .rfind(|earlier| earlier.id < attempt.id);
        let failure = before.and_then(Attempt::failure);
        if failure.is_none_or(|failure| failure.cause != Some(FailureCause::OutOfBounds)) {
            return Ok(());
        }
        let tree = workspace.stage()?;
        let stray = self.stray_changes(attempt, &tree)?;
        let edits = stray.out_of_bounds.iter().chain(&stray.of_benchmark);
        let reverts: Vec<_> = edits.map(Edit::reverted).collect();
        if reverts.is_empty() {
            return Ok(());
        }
        let files = self.context.repo.tree_with(Some(&tree), &reverts)?;
        self.save(workspace)?;
        // A commit that the maker has made itself holds those changes too.
        match self.first_start(attempt) {
            Some(start) => workspace.restore(start, &files),
            None => workspace.restore(&workspace.head_commit()?, &files),
        }
    }
}

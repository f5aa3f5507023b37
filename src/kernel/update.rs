//! How a driver merges the base into its run's branch.

use std::path::Path;

use super::driver::Driver;
use crate::Result;
use crate::git::edits::{self, Edit};
use crate::git::merge;
use crate::git::workspace::Workspace;
use crate::model::{Attempt, BaseMerge, ObjectId, ReworkCause};

/// Git begins and ends each conflict with a line that starts so.
const CONFLICT_MARKERS: [&str; 2] = ["<<<<<<< ", ">>>>>>> "];

impl Driver<'_> {
    /// Sees that the worktree of an update holds the merge, or what makers have made of that.
    pub(super) fn prepare_merge(
        &mut self,
        attempt: &Attempt,
        workspace: &mut Workspace,
    ) -> Result<Option<BaseMerge>> {
        let rework = self.log.rework_at(attempt.stage);
        let Some(ReworkCause::Update { commit, .. }) = rework.map(|rework| rework.cause.clone())
        else {
            return Ok(None);
        };
        let head = workspace.head_commit()?;
        let attempts = self.log.attempts_at(attempt.stage);
        let earlier = attempts.rev().find_map(|earlier| earlier.merged.clone());
        if let Some(earlier) = earlier {
            let is_committed = self.context.repo.descends(&head, &commit);
            // A rewind has taken the merge away if the files are those of the branch again.
            let is_being_resolved = !earlier.conflicts.is_empty()
                && (attempt.tree().is_some() || self.holds_any_work(attempt, workspace)?);
            if is_committed || is_being_resolved {
                return Ok(Some(*earlier));
            }
        }

        self.rewind(workspace, &head)?;
        let repo = &self.context.repo;
        let merged = merge::try_merge(repo, &self.context.dirs, &commit, &head)?;
        workspace.check_out_merge(&merged.tree, repo)?;
        Ok(Some(BaseMerge {
            commit,
            tree: merged.tree,
            conflicts: merged.conflicts,
        }))
    }

    /// Whether the files differ from those with which the update began.
    fn holds_any_work(&self, attempt: &Attempt, workspace: &mut Workspace) -> Result<bool> {
        let mut attempts = self.log.attempts_at(attempt.stage);
        match attempts.find_map(|earlier| earlier.start_commit.as_ref()) {
            Some(start) => self.work_differs(start, &workspace.stage()?),
            None => Ok(false),
        }
    }

    /// The conflicting files that still have markers in `tree`. Those that the base has too are
    /// part of the file, as in a guide to git.
    pub(super) fn unresolved_files(&self, merged: &BaseMerge, tree: &ObjectId) -> Vec<String> {
        let count_markers = |tree: &ObjectId, path: &str| {
            let text = self.context.repo.file_text(tree, Path::new(path));
            let is_marker = |line: &&str| {
                CONFLICT_MARKERS
                    .iter()
                    .any(|marker| line.starts_with(marker))
            };
            text.map_or(0, |text| text.lines().filter(is_marker).count())
        };
        let mut files = merged.conflicts.clone();
        files.retain(|path| count_markers(tree, path) > count_markers(&merged.commit, path));
        files
    }

    /// Returns an earlier commit of the branch as it would be on top of `base`, so that the base's
    /// own changes do not count as the work's. A file that conflicts is taken from `latest`.
    pub(super) fn carried_onto(
        &self,
        earlier: &ObjectId,
        base: &ObjectId,
        latest: &ObjectId,
    ) -> Result<ObjectId> {
        let repo = &self.context.repo;
        let merged = merge::try_merge(repo, &self.context.dirs, base, earlier)?;
        let mut edits = edits::between(repo, &merged.tree, latest, &|_| false)?;
        edits.retain(|edit| {
            merged
                .conflicts
                .iter()
                .any(|path| edit.path == Path::new(path))
        });
        let resolutions: Vec<_> = edits.iter().map(Edit::applied).collect();
        repo.tree_with(Some(&merged.tree), &resolutions)
    }
}

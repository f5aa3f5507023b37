//! Reads single commits, and walks a branch's first-parent line.

use std::path::{Path, PathBuf};

use super::history::{self, Parents};
use super::{Repo, contains, diff, edits, time_of};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Commit, FileDiff, ObjectId, Time};

/// The search for the merge that brought a commit in goes back this many commits.
const MAX_SEARCHED_COMMITS: usize = 5_000;

/// Git abbreviates an id to no fewer hex digits than this.
const MIN_ID_CHARS: usize = 7;

/// When a commit was made, as git records it. Within one second, times are ordered by time zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitTime(git2::Time);

impl CommitTime {
    pub fn to_utc(self) -> Time {
        time_of(self.0)
    }
}

impl Default for CommitTime {
    fn default() -> Self {
        Self(git2::Time::new(0, 0))
    }
}

/// A commit that has been read from its repository.
#[derive(Clone)]
pub struct LoadedCommit<'r> {
    repo: &'r Repo,
    commit: git2::Commit<'r>,
}

impl<'r> LoadedCommit<'r> {
    pub fn load(repo: &'r Repo, id: &ObjectId) -> Result<Self> {
        let commit = super::commit(repo, id)?;
        Ok(Self { repo, commit })
    }

    /// Yields `tip`, its first parent, that one's first parent, and so on. It reads no further
    /// than it is asked to, whereas git2's revwalk would first look at the whole history.
    pub fn first_parent_line(
        repo: &'r Repo,
        tip: &ObjectId,
    ) -> impl Iterator<Item = Self> + use<'r> {
        std::iter::successors(Self::load(repo, tip).ok(), Self::first_parent)
    }

    fn wrap(&self, commit: git2::Commit<'r>) -> Self {
        Self {
            repo: self.repo,
            commit,
        }
    }

    fn first_parent(&self) -> Option<Self> {
        Some(self.wrap(self.commit.parent(0).ok()?))
    }

    pub fn id(&self) -> ObjectId {
        self.commit.id().into()
    }

    /// Returns the committer's time, which for a merge says when the work landed.
    pub fn time(&self) -> CommitTime {
        CommitTime(self.commit.time())
    }

    /// Copies what the screens show of the commit.
    pub fn describe(&self) -> Commit {
        history::describe(&self.commit)
    }

    pub fn message(&self) -> String {
        message_of(&self.commit)
    }

    /// Returns the author as `Name <email>`.
    pub fn author(&self) -> String {
        let author = self.commit.author();
        format!(
            "{} <{}>",
            String::from_utf8_lossy(author.name_bytes()),
            String::from_utf8_lossy(author.email_bytes())
        )
    }

    /// Returns the files that differ from the first parent's.
    pub fn changed_paths(&self) -> Result<Vec<PathBuf>> {
        let old_tree = self.commit.parent(0).ok().map(|parent| parent.tree_id());
        let edits = edits::between_trees(self.repo, old_tree, self.commit.tree_id(), &|_| false)?;
        Ok(edits.into_iter().map(|edit| edit.path).collect())
    }

    /// Returns the lines that differ from the first parent's, apart from the files to `skip`.
    pub fn diff(&self, dirs: &StateDirs, skip: impl Fn(&Path) -> bool) -> Result<Vec<FileDiff>> {
        let old_tree = match self.commit.parent(0) {
            Ok(parent) => Some(parent.tree()?),
            Err(_) => None,
        };
        let new_tree = self.commit.tree()?;
        diff::between(self.repo, dirs, old_tree.as_ref(), &new_tree, skip)
    }

    /// Yields the first-parent line of each branch that this commit merges.
    pub fn merged_lines(&self) -> impl Iterator<Item = impl Iterator<Item = Self>> {
        let merged_tips = self.commit.parent_ids().skip(1);
        merged_tips.map(|tip| Self::first_parent_line(self.repo, &tip.into()))
    }

    /// Returns the messages of the commits that this commit merges, oldest first. Of each merged
    /// branch it takes the latest `max_per_branch`.
    pub fn merged_messages(&self, max_per_branch: usize) -> Result<Vec<String>> {
        let mut messages = Vec::new();
        for tip in self.commit.parent_ids().skip(1) {
            let first_parent = self.commit.parent_id(0)?;
            let merged = history::between(self.repo, &[first_parent], tip, Parents::All)?;
            messages.extend(merged.iter().take(max_per_branch).rev().map(message_of));
        }
        Ok(messages)
    }

    /// Returns the commit that brought this one into the first-parent line of `tip`. That is
    /// either this commit itself or a merge.
    pub fn landed_by(&self, tip: &ObjectId) -> Option<Self> {
        let line: Vec<_> = Self::first_parent_line(self.repo, tip)
            .take(MAX_SEARCHED_COMMITS)
            .take_while(|later| later.time() >= self.time())
            .collect();

        // The line is newest first, so those that have this commit come before those that lack it.
        let has_this =
            |later: &Self| contains(self.repo.raw(), later.commit.id(), self.commit.id());
        let oldest_index = line.partition_point(has_this).checked_sub(1)?;
        line.into_iter().nth(oldest_index)
    }

    /// Returns the commits that this one says it reverts. A forge reverts by merging a branch, so
    /// the messages of the merged tips count too.
    pub fn reverted_commits(&self) -> Vec<Self> {
        let mut messages = vec![self.message()];
        let merged_tips = self.commit.parents().skip(1);
        messages.extend(merged_tips.map(|tip| message_of(&tip)));

        messages
            .iter()
            .flat_map(|message| message.split("This reverts commit ").skip(1))
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next())
            .filter(|id| id.len() >= MIN_ID_CHARS)
            .filter_map(|id| self.repo.raw().find_commit_by_prefix(id).ok())
            .map(|commit| self.wrap(commit))
            .collect()
    }
}

fn message_of(commit: &git2::Commit) -> String {
    String::from_utf8_lossy(commit.message_bytes()).into_owned()
}

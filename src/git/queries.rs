//! The questions that the actions and the commands ask of a repository: about its settings, its
//! remotes, its branches and single commits.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history::{self, Parents};
use super::{Repo, oid, program, refs};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Commit, ObjectId};

impl Repo {
    /// The git folder of this checkout.
    pub fn git_dir(&self) -> &Path {
        self.raw().path()
    }

    /// The file of ignore rules that hold on this machine only.
    pub fn exclude_file(&self) -> PathBuf {
        self.raw().commondir().join("info/exclude")
    }

    /// Whether `git add` would take a path. It is false if the ignore rules cannot be read.
    pub fn would_track(&self, path: &Path) -> bool {
        self.raw()
            .is_path_ignored(path)
            .is_ok_and(|ignored| !ignored)
    }

    /// Returns `Name <email>` as git knows the operator. Outside a repository, only the user's
    /// global settings count.
    pub fn operator_identity(repo: Option<&Self>) -> Option<String> {
        program::identity(repo)
    }

    pub fn remote_names(&self) -> Vec<String> {
        let Ok(names) = self.raw().remotes() else {
            return Vec::new();
        };
        names
            .iter_bytes()
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect()
    }

    /// Chooses the remote for a branch that is meant for `base`: the one that git itself would push
    /// to, else the one that the base comes from, else `origin`, else the only one.
    pub fn push_remote(&self, base: &str) -> Result<Option<String>> {
        let config = self.raw().config()?;
        let remotes = self.remote_names();

        let preferred = [
            config.get_string("remote.pushDefault").ok(),
            config.get_string(&format!("branch.{base}.remote")).ok(),
            Some("origin".to_owned()),
        ];
        for name in preferred.into_iter().flatten() {
            if remotes.contains(&name) {
                return Ok(Some(name));
            }
        }
        match &remotes[..] {
            [only] => Ok(Some(only.clone())),
            _ => Ok(None),
        }
    }

    /// The branch that is checked out. A detached `HEAD` has none.
    pub fn checked_out_branch(&self) -> Option<String> {
        let head = self.raw().head().ok().filter(git2::Reference::is_branch)?;
        Some(head.shorthand().ok()?.to_owned())
    }

    /// The branch that is the base where no setting names one.
    pub fn default_base(&self) -> Result<Option<Arc<str>>> {
        Ok(refs::default_base(self, &refs::branches(self)?))
    }

    /// Returns the branch's local tip, unless a remote has gone on from that with work that is in
    /// none of the `rolled_back` tips.
    pub fn newest_tip(&self, branch: &str, rolled_back: &[ObjectId]) -> Result<Option<ObjectId>> {
        let branches = refs::branches(self)?;
        let tip = branches
            .get(branch)
            .and_then(|tips| tips.current(self, rolled_back));
        Ok(tip)
    }

    /// Returns the full name of a ref other than `branch` that holds the commit, or else the path
    /// of a detached worktree that does.
    pub fn other_holder(&self, commit: &ObjectId, branch: &str) -> Result<Option<String>> {
        refs::other_holder(self, oid(self, commit)?, branch)
    }

    /// The commits that `tip` has and none of `hidden` has, newest first.
    pub fn commits_beyond(
        &self,
        hidden: &[&ObjectId],
        tip: &ObjectId,
        parents: Parents,
    ) -> Result<Vec<Commit>> {
        let hidden = hidden
            .iter()
            .map(|commit| oid(self, commit))
            .collect::<Result<Vec<_>>>()?;
        let commits = history::between(self, &hidden, oid(self, tip)?, parents)?;
        Ok(commits.iter().map(history::describe).collect())
    }

    /// Describes a commit's first parent. A root commit has none, and a shallow clone may lack it.
    pub fn describe_parent(&self, commit: &ObjectId) -> Option<Commit> {
        let parent = super::commit(self, commit).ok()?.parent(0).ok()?;
        Some(history::describe(&parent))
    }

    pub fn commit_message(&self, commit: &ObjectId) -> Result<String> {
        let commit = super::commit(self, commit)?;
        Ok(String::from_utf8_lossy(commit.message_bytes()).into_owned())
    }

    /// The run folders that a commit adds or changes. A merge that only brings them in writes none.
    pub fn run_folders_written(&self, dirs: &StateDirs, commit: &ObjectId) -> Result<Vec<PathBuf>> {
        let folders = history::introduced(self, dirs, &super::commit(self, commit)?)?;
        Ok(folders.into_iter().map(|folder| folder.path).collect())
    }

    /// Whether a commit adds or changes a file.
    pub fn commit_writes(&self, commit: &ObjectId, file: &Path) -> bool {
        super::commit(self, commit).is_ok_and(|commit| history::touches(&commit, file))
    }
}

//! An open repository, and the questions that the rest of loopdeck asks of it. Commits and trees
//! are named by `ObjectId`, and wherever a tree is meant, a commit stands for its tree.

use std::path::{Path, PathBuf};

use git2::{ObjectType, Repository};

use super::history::{self, Parents};
use super::program::Git;
use super::{contains, diff, edits, oid, refs, tree};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Commit, FileDiff, ObjectId};

pub struct Repo(Repository);

/// What a commit has at some path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EntryKind {
    Folder,
    /// It is a file, a link or a submodule.
    Other,
}

impl Repo {
    /// Opens the repository of a checkout or of a git folder.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Repository::open(path)?))
    }

    pub(super) fn from_raw(repository: Repository) -> Self {
        Self(repository)
    }

    /// Returns git2's own repository, which must not leave `git/`.
    pub(super) fn raw(&self) -> &Repository {
        &self.0
    }

    /// Returns the folder that holds its files. A bare repository has none.
    pub fn checkout(&self) -> Option<&Path> {
        self.0.workdir()
    }

    /// Returns the folder that holds its files, or the git folder of a bare repository.
    pub(super) fn top_folder(&self) -> &Path {
        self.0.workdir().unwrap_or(self.0.path())
    }

    /// Begins a git command that runs in the git folder, and so touches no checkout.
    pub(super) fn git(&self) -> Git {
        Git::at(self.0.path())
    }

    /// Returns whether this is a shallow clone, whose older commits are missing.
    pub fn is_shallow_clone(&self) -> bool {
        self.0.is_shallow()
    }

    /// Returns the name of the branch that is checked out, or `HEAD` if that is detached.
    pub fn head_name(&self) -> Option<String> {
        Some(self.0.head().ok()?.shorthand().ok()?.into())
    }

    /// Returns whether the ignore rules cover a path in the checkout.
    pub fn ignores(&self, path: &Path) -> bool {
        self.0.is_path_ignored(path).unwrap_or(false)
    }

    /// Returns the commit of the ref with this full name.
    pub fn tip(&self, ref_name: &str) -> Option<ObjectId> {
        refs::tip(self, ref_name)
    }

    /// Returns the commit that a branch, a tag or any other revision names.
    pub fn resolve_commit(&self, revision: &str) -> Option<ObjectId> {
        let object = self.0.revparse_single(revision).ok()?;
        Some(object.peel_to_commit().ok()?.id().into())
    }

    /// Returns the base's name and commit, or `None` if there is no branch yet. `setting` is the
    /// base that the settings name, if they do.
    pub fn base(&self, setting: Option<&str>) -> Result<Option<(String, ObjectId)>> {
        let base = refs::base(self, &refs::base_candidates(self, setting)?, setting)?;
        Ok(base.map(|base| (base.name.to_string(), base.tip)))
    }

    /// Returns whether `tip` is `ancestor` or descends from it.
    pub fn descends(&self, tip: &ObjectId, ancestor: &ObjectId) -> bool {
        let (Ok(tip), Ok(ancestor)) = (oid(self, tip), oid(self, ancestor)) else {
            return false;
        };
        contains(&self.0, tip, ancestor)
    }

    pub fn first_parent(&self, commit: &ObjectId) -> Result<ObjectId> {
        Ok(super::commit(self, commit)?.parent_id(0)?.into())
    }

    /// Returns the last commit that both descend from.
    pub fn fork_point(&self, left: &ObjectId, right: &ObjectId) -> Result<ObjectId> {
        let fork = self.0.merge_base(oid(self, left)?, oid(self, right)?)?;
        Ok(fork.into())
    }

    /// Returns the commits that `tip` has and `since` lacks, newest first.
    pub fn commits_between(&self, since: &ObjectId, tip: &ObjectId) -> Result<Vec<Commit>> {
        let commits = history::between(self, &[oid(self, since)?], oid(self, tip)?, Parents::All)?;
        Ok(commits.iter().map(history::describe).collect())
    }

    pub fn tree_id(&self, commit: &ObjectId) -> Result<ObjectId> {
        Ok(tree(self, commit)?.id().into())
    }

    /// Returns what a commit has at `path`, or `None` if it has nothing there.
    pub fn entry_kind(&self, commit: &ObjectId, path: &Path) -> Result<Option<EntryKind>> {
        let Ok(entry) = tree(self, commit)?.get_path(path) else {
            return Ok(None);
        };
        Ok(Some(match entry.kind() {
            Some(ObjectType::Tree) => EntryKind::Folder,
            _ => EntryKind::Other,
        }))
    }

    /// Returns whether two trees differ outside the state folders.
    pub fn work_differs(&self, dirs: &StateDirs, old: &ObjectId, new: &ObjectId) -> Result<bool> {
        Ok(!edits::work_between(self, dirs, old, new)?.is_empty())
    }

    /// Returns the files outside the state folders that `new` adds or changes.
    pub fn written_paths(
        &self,
        dirs: &StateDirs,
        old: &ObjectId,
        new: &ObjectId,
    ) -> Result<Vec<PathBuf>> {
        Ok(edits::work_between(self, dirs, old, new)?
            .into_iter()
            .filter(|edit| !edit.removes_file())
            .map(|edit| edit.path)
            .collect())
    }

    /// Returns the lines that differ between two trees, apart from those of the files to `skip`.
    pub fn diff(
        &self,
        dirs: &StateDirs,
        old: &ObjectId,
        new: &ObjectId,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<Vec<FileDiff>> {
        diff::between(self, dirs, Some(&tree(self, old)?), &tree(self, new)?, skip)
    }

    /// Points one of our own refs at a commit.
    pub fn set_ref(&self, name: &str, commit: &ObjectId) -> Result<()> {
        self.update_ref(&[name, commit.as_str()])
    }

    /// Deletes a ref, provided that it is still at `expected`.
    pub fn delete_ref(&self, name: &str, expected: &ObjectId) -> Result<()> {
        self.update_ref(&["-d", name, expected.as_str()])
    }

    fn update_ref(&self, args: &[&str]) -> Result<()> {
        let git = self.git().without_hooks();
        git.arg("update-ref").args(args).run()?;
        Ok(())
    }
}

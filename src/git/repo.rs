//! An open repository, and the questions that the rest of loopdeck asks of it. Commits and trees
//! are named by `ObjectId`, and wherever a tree is meant, a commit stands for its tree.

use std::path::{Path, PathBuf};

use git2::{ObjectType, Repository};

use super::history::{self, Parents};
use super::program::Git;
use super::{audit, diff, oid, refs, tree, work};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Audit, Commit, FileDiff, ObjectId};

pub struct Repo(pub(super) Repository);

impl std::ops::Deref for Repo {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.0
    }
}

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

    /// The folder that holds its files. A bare repository has none.
    pub fn checkout(&self) -> Option<&Path> {
        self.0.workdir()
    }

    /// The name of the branch that is checked out, or `HEAD` if that is detached.
    pub fn head_name(&self) -> Option<String> {
        Some(self.0.head().ok()?.shorthand().ok()?.into())
    }

    /// Whether the ignore rules cover a path in the checkout.
    pub fn ignores(&self, path: &Path) -> bool {
        self.0.is_path_ignored(path).unwrap_or(false)
    }

    /// The commit of a ref with this full name.
    pub fn tip(&self, ref_name: &str) -> Option<ObjectId> {
        refs::tip(&self.0, ref_name)
    }

    /// The commit that a branch, a tag or any other revision names.
    pub fn resolve_commit(&self, revision: &str) -> Option<ObjectId> {
        let object = self.0.revparse_single(revision).ok()?;
        Some(object.peel_to_commit().ok()?.id().into())
    }

    /// The base's name and commit, or `None` if there is no branch yet. `setting` may name the base.
    pub fn base(&self, setting: Option<&str>) -> Result<Option<(String, ObjectId)>> {
        let base = refs::base(&self.0, &refs::branches(&self.0)?, setting)?;
        Ok(base.map(|base| (base.name.to_string(), base.tip.into())))
    }

    /// Whether `tip` is `ancestor` or descends from it.
    pub fn descends(&self, tip: &ObjectId, ancestor: &ObjectId) -> bool {
        super::descends(&self.0, tip, ancestor)
    }

    pub fn first_parent(&self, commit: &ObjectId) -> Result<ObjectId> {
        Ok(super::commit(&self.0, commit)?.parent_id(0)?.into())
    }

    /// The last commit that both descend from.
    pub fn fork_point(&self, left: &ObjectId, right: &ObjectId) -> Result<ObjectId> {
        Ok(self
            .0
            .merge_base(oid(&self.0, left)?, oid(&self.0, right)?)?
            .into())
    }

    /// The commits that `tip` has and `since` lacks, newest first.
    pub fn commits_between(&self, since: &ObjectId, tip: &ObjectId) -> Result<Vec<Commit>> {
        let commits = history::between(
            &self.0,
            &[oid(&self.0, since)?],
            oid(&self.0, tip)?,
            Parents::All,
        )?;
        Ok(commits.iter().map(history::describe).collect())
    }

    pub fn tree_id(&self, commit: &ObjectId) -> Result<ObjectId> {
        Ok(tree(&self.0, commit)?.id().into())
    }

    pub fn entry_kind(&self, commit: &ObjectId, path: &Path) -> Result<Option<EntryKind>> {
        let entry = tree(&self.0, commit)?.get_path(path).ok();
        Ok(entry.map(|entry| {
            if entry.kind() == Some(ObjectType::Tree) {
                EntryKind::Folder
            } else {
                EntryKind::Other
            }
        }))
    }

    /// Whether two trees differ outside the state folders.
    pub fn work_differs(&self, dirs: &StateDirs, old: &ObjectId, new: &ObjectId) -> Result<bool> {
        super::differ(&self.0, dirs, old, new)
    }

    /// The files that differ between two trees, apart from those to `skip`.
    pub fn changed_paths(
        &self,
        old: &ObjectId,
        new: &ObjectId,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let edits = work::edits(&self.0, &tree(&self.0, old)?, &tree(&self.0, new)?, &skip)?;
        Ok(edits.into_iter().map(|edit| edit.path).collect())
    }

    /// The files outside the state folders that `new` adds or changes.
    pub fn written_paths(
        &self,
        dirs: &StateDirs,
        old: &ObjectId,
        new: &ObjectId,
    ) -> Result<Vec<PathBuf>> {
        let edits = work::work(&self.0, dirs, &tree(&self.0, old)?, &tree(&self.0, new)?)?;
        Ok(edits
            .into_iter()
            .filter(|edit| !edit.removes())
            .map(|edit| edit.path)
            .collect())
    }

    /// The lines that differ between two trees, apart from those of the files to `skip`.
    pub fn diff(
        &self,
        dirs: &StateDirs,
        old: &ObjectId,
        new: &ObjectId,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<Vec<FileDiff>> {
        diff::between(
            &self.0,
            dirs,
            Some(&tree(&self.0, old)?),
            &tree(&self.0, new)?,
            skip,
        )
    }

    /// Looks for tests that are weaker in `new` than in `old`.
    pub fn audit(&self, dirs: &StateDirs, old: &ObjectId, new: &ObjectId) -> Result<Audit> {
        audit::audit(&self.0, dirs, &tree(&self.0, old)?, &tree(&self.0, new)?)
    }

    /// Points one of our own refs at a commit.
    pub fn set_ref(&self, name: &str, commit: &ObjectId) -> Result<()> {
        self.update_ref([name, commit.as_str()])
    }

    /// Deletes a ref, provided that it is still at `expected`.
    pub fn delete_ref(&self, name: &str, expected: &ObjectId) -> Result<()> {
        self.update_ref(["-d", name, expected.as_str()])
    }

    fn update_ref<const N: usize>(&self, args: [&str; N]) -> Result<()> {
        Git::at(self.0.path())
            .without_hooks()
            .args(["update-ref"])
            .args(args)
            .run()?;
        Ok(())
    }
}

//! Moves a branch, with its checkout if it has one, from one `Snapshot` to another. Rollback and
//! undo are built on this.
//!
//! `git reset --hard` is never used: it overwrites untracked and ignored files, and drops edits.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;
use git2::Tree;

use super::checkout::copy_index;
use super::program::{self, Git};
use super::{Repo, disk_space, edits, refs};
use crate::config::StateDirs;
use crate::model::{ObjectId, RefMove, Snapshot, list_some};
use crate::{Error, Result};

/// This script moves a checked-out branch. Its arguments are the old and the new commit, the old
/// and the new tree of files, and the new tree of the index.
///
/// The ref moves first, since that step fails if someone else has moved it. `read-tree` changes
/// nothing if a file was written after the snapshot, and then the ref goes back.
const MOVE_SCRIPT: &str = r#"
g() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c submodule.recurse=false "$@"; }
g update-ref -m loopdeck HEAD "$2" "$1" || exit
if ! GIT_INDEX_FILE=$SNAPSHOT_INDEX g -c core.splitIndex=false read-tree -m -u "$3" "$4"; then
    g update-ref -m loopdeck HEAD "$1" "$2"
    exit 1
fi
g reset --quiet "$5" -- .
"#;

/// A branch as it stands, ready to be moved. Its methods work out where to, and [`Self::apply`]
/// makes the move.
pub struct BranchMove<'r> {
    repo: &'r Repo,
    ref_name: String,
    /// The branch exists locally, and not only on a remote.
    is_local: bool,
    checkout: Option<Arc<Path>>,
    /// This folder holds our own index files, so that the real index is left alone.
    scratch: tempfile::TempDir,
    /// The branch's commit, index and tracked files before the move.
    pub before: Snapshot,
}

impl<'r> BranchMove<'r> {
    /// Takes a snapshot of the branch. `tip` is its local tip, or a remote tip that is ahead of it.
    pub fn new(repo: &'r Repo, branch: &str, tip: &ObjectId) -> Result<Self> {
        let ref_name = refs::local_ref(branch);
        let local_tip = repo.tip(&ref_name);
        let mut branch_move = Self {
            repo,
            ref_name,
            is_local: local_tip.is_some(),
            checkout: refs::checkout_to_move(repo, branch)?,
            scratch: tempfile::tempdir()?,
            before: clean_snapshot(repo, local_tip.as_ref().unwrap_or(tip))?,
        };
        branch_move.snapshot_checkout()?;
        Ok(branch_move)
    }

    /// Records the checkout's index and tracked files in `present`.
    fn snapshot_checkout(&mut self) -> Result<()> {
        let Some(checkout) = &self.checkout else {
            return Ok(());
        };
        let real_index = Repo::open(checkout)?.raw().path().join("index");
        let snapshot_index = self.snapshot_index();
        copy_index(&real_index, &snapshot_index)?;

        let git = || Git::at(checkout).with_index(&snapshot_index);
        self.before.index = git().arg("write-tree").run_for_id()?;
        git().args(["add", "--update"]).run()?;
        self.before.files = git().arg("write-tree").run_for_id()?;
        Ok(())
    }

    /// Returns the path of the index that matches the checkout's files at the snapshot.
    fn snapshot_index(&self) -> PathBuf {
        self.scratch.path().join("snapshot")
    }

    /// Begins a git command on an index that belongs to no files, for putting trees together.
    fn git_on_trees(&self) -> Git {
        Git::at(self.repo.top_folder())
            .with_index(&self.scratch.path().join("trees"))
            .without_sparse_checkout()
            .env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Returns a tree with the work of `work` and the state folders of `records`.
    fn combine(&self, work: &ObjectId, records: &ObjectId, dirs: &StateDirs) -> Result<ObjectId> {
        self.git_on_trees()
            .args(["read-tree", work.as_str()])
            .run()?;
        self.git_on_trees()
            .args(["reset", "--quiet", records.as_str(), "--"])
            .args(dirs.records())
            .run()?;
        self.git_on_trees().arg("write-tree").run_for_id()
    }

    /// Returns the snapshot that a reset to the commit `head` would leave of `before`. All edits
    /// are gone from it, except those to the runs' own files.
    pub fn reset_to(
        &self,
        head: &ObjectId,
        before: &Snapshot,
        dirs: &StateDirs,
    ) -> Result<Snapshot> {
        Ok(Snapshot {
            head: head.clone(),
            index: self.combine(head, &before.index, dirs)?,
            files: self.combine(head, &before.files, dirs)?,
        })
    }

    /// Returns the commit to roll back to, so that no run's record is lost. That is `target` if it
    /// has the same records as `tip`, and otherwise a new commit on top of it that restores them.
    pub fn commit_keeping_runs(
        &self,
        target: &ObjectId,
        tip: &ObjectId,
        dirs: &StateDirs,
    ) -> Result<ObjectId> {
        let tree = self.combine(target, tip, dirs)?;
        if tree == self.repo.tree_id(target)? {
            return Ok(target.clone());
        }

        // The board dates a run by its commit, and the runs did not change just now.
        let tip_seconds = super::commit(self.repo, tip)?.author().when().seconds();
        let message = format!(
            "Keep the runs' records after rolling back from {}",
            tip.short()
        );
        self.repo
            .git()
            .env("GIT_AUTHOR_DATE", format!("@{tip_seconds} +0000"))
            .signed_commit_tree(self.repo, &tree, &[target], &format!("{message}\n"))
    }

    /// Returns `to`, together with the edits that the operator has made since `from`.
    pub fn carrying_edits(&self, from: &Snapshot, to: &Snapshot) -> Result<Snapshot> {
        if self.checkout.is_none() {
            return clean_snapshot(self.repo, &to.head);
        }
        Ok(Snapshot {
            head: to.head.clone(),
            index: self.merge_trees(&from.index, &self.before.index, &to.index)?,
            files: self.merge_trees(&from.files, &self.before.files, &to.files)?,
        })
    }

    /// Merges two trees that both come from `ancestor`. It is an error if both changed one file.
    fn merge_trees(
        &self,
        ancestor: &ObjectId,
        present: &ObjectId,
        target: &ObjectId,
    ) -> Result<ObjectId> {
        self.git_on_trees().args(["read-tree", "--empty"]).run()?;
        self.git_on_trees()
            .args(["read-tree", "-i", "-m", "--aggressive"])
            .args([ancestor.as_str(), present.as_str(), target.as_str()])
            .run()?;

        // Git lists a file once for each of its versions, as `<mode> <id> <stage>\t<path>`.
        let mut clashes: Vec<_> = self
            .git_on_trees()
            .args(["ls-files", "--unmerged", "-z"])
            .run_for_entries()?
            .iter()
            .filter_map(|entry| entry.split_once('\t'))
            .map(|(_version, path)| path.to_owned())
            .collect();
        clashes.dedup();
        if !clashes.is_empty() {
            let remedy = "commit or stash them";
            return Err(overwrite_error("your edits to", &clashes, remedy));
        }
        self.git_on_trees().arg("write-tree").run_for_id()
    }

    pub fn is_checked_out(&self) -> bool {
        self.checkout.is_some()
    }

    /// Saves the present commit, index and files, and also `tip`, under the new ref `name`. They
    /// are laid out as in a stash.
    pub fn save(&self, name: &str, tip: &ObjectId, lock: &File) -> Result<()> {
        let Snapshot { head, index, files } = &self.before;
        let git = || self.repo.git().anonymous();
        let saved_index = git().commit_tree(index, [head], "loopdeck: saved index")?;

        let mut parents = vec![head, &saved_index];
        if tip != head {
            parents.push(tip);
        }
        let saved_files = git().commit_tree(files, parents, "loopdeck: saved files")?;
        program::move_ref(self.repo.raw().path(), name, None, &saved_files, lock)
    }

    /// Fails if the move would overwrite an untracked or ignored file, which no snapshot holds.
    pub fn require_no_overwrite(&self, to: &Snapshot) -> Result<()> {
        let Some(checkout) = &self.checkout else {
            return Ok(());
        };
        let tracked = super::tree(self.repo, &self.before.files)?;

        let mut clashes = Vec::new();
        for edit in edits::between(self.repo, &self.before.files, &to.files, &|_| false)? {
            if edit.adds_file() {
                clashes.extend(untracked_files_in_the_way(checkout, &tracked, &edit.path));
            }
        }
        clashes.dedup();
        if !clashes.is_empty() {
            let remedy = "move them away";
            return Err(overwrite_error(
                "the untracked or ignored",
                &clashes,
                remedy,
            ));
        }
        Ok(())
    }

    /// Describes the move for the journal.
    pub fn ref_move(&self, to: &Snapshot) -> RefMove {
        RefMove {
            name: self.ref_name.clone(),
            old: self.before.head.clone(),
            new: to.head.clone(),
        }
    }

    /// Moves the branch, and its index and files if it is checked out.
    pub fn apply(&self, to: &Snapshot, lock: &File) -> Result<()> {
        let from = &self.before;
        let Some(checkout) = &self.checkout else {
            let old_tip = self.is_local.then_some(&from.head);
            let git_dir = self.repo.raw().path();
            return program::move_ref(git_dir, &self.ref_name, old_tip, &to.head, lock);
        };

        disk_space::require_for_checkout(self.repo, checkout, &from.files, &to.files)?;
        let ids = [&from.head, &to.head, &from.files, &to.files, &to.index];
        Git::script(checkout, MOVE_SCRIPT, &ids)
            .env("SNAPSHOT_INDEX", self.snapshot_index())
            .uninterruptible(lock)?
            .run()?;
        Ok(())
    }
}

/// Returns the untracked files that writing `new_file` would destroy. That is a file in place of
/// one of its folders, or else whatever lies at or below its own path.
fn untracked_files_in_the_way(checkout: &Path, tracked: &Tree, new_file: &Path) -> Vec<String> {
    let is_file = |path: &Path| {
        let metadata = checkout.join(path).symlink_metadata();
        metadata.is_ok_and(|metadata| !metadata.is_dir())
    };
    let outermost_file = new_file.ancestors().filter(|path| is_file(path)).last();

    let mut untracked = Vec::new();
    let mut to_visit = vec![outermost_file.unwrap_or(new_file).to_owned()];
    while let Some(path) = to_visit.pop() {
        if is_file(&path) {
            if tracked.get_path(&path).is_err() {
                untracked.push(path.display().to_string());
            }
        } else if let Ok(entries) = fs::read_dir(checkout.join(&path)) {
            to_visit.extend(entries.flatten().map(|entry| path.join(entry.file_name())));
        }
    }
    untracked
}

fn overwrite_error(what: &str, paths: &[String], remedy: &str) -> Error {
    Error::new(format!("that would overwrite {what} {}", list_some(paths)))
        .hint(format!("nothing was changed; {remedy}, then try again"))
}

/// Returns the snapshot of a commit with nothing staged or edited.
pub fn clean_snapshot(repo: &Repo, head: &ObjectId) -> Result<Snapshot> {
    let tree = ObjectId::from(super::commit(repo, head)?.tree_id());
    Ok(Snapshot {
        head: head.clone(),
        index: tree.clone(),
        files: tree,
    })
}

/// Returns the tracked files outside the state folders that are edited or staged.
pub fn edited_files(checkout: &Path, dirs: &StateDirs) -> Result<Vec<String>> {
    let entries = Git::at(checkout)
        .args(["--no-optional-locks", "status", "--porcelain", "-z"])
        .args([
            "--no-renames",
            "--untracked-files=no",
            "--ignore-submodules",
        ])
        .run_for_entries()?;
    Ok(entries
        .iter()
        .filter_map(|entry| program::split_status_entry(entry))
        .filter(|(_status, path)| !dirs.contains(Path::new(path)))
        .map(|(_status, path)| path.to_owned())
        .collect())
}

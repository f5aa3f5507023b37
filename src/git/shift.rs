//! Moves a branch, with its checkout if it has one, from one `Snapshot` to another.
//!
//! `git reset --hard` is never used: it overwrites untracked and ignored files, and drops edits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::Repository;

use super::program::{self, Git};
use super::{refs, work};
use crate::config::StateDirs;
use crate::error::AtPath;
use crate::model::{ObjectId, RefMove, Snapshot, list_some};
use crate::{Error, Result};

/// The ref goes first, since it is the step that can be compared and swapped. `read-tree` changes
/// nothing if a file was written after the snapshot, and then the ref goes back.
const SHIFT: &str = r#"
g() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c submodule.recurse=false "$@"; }
g update-ref -m loopdeck HEAD "$2" "$1" || exit
if ! GIT_INDEX_FILE=$SNAPSHOT_INDEX g -c core.splitIndex=false read-tree -m -u "$3" "$4"; then
    g update-ref -m loopdeck HEAD "$1" "$2"
    exit 1
fi
g reset --quiet "$5" -- .
"#;

/// A branch as it stands, ready to be moved.
pub struct Shift<'r> {
    repo: &'r Repository,
    name: String,
    is_local: bool,
    checkout: Option<Arc<Path>>,
    scratch: tempfile::TempDir,
    pub present: Snapshot,
}

impl<'r> Shift<'r> {
    /// Takes the snapshot. `tip` is the local tip, or a remote one that has gone on from it.
    pub fn new(repo: &'r Repository, branch: &str, tip: &ObjectId) -> Result<Self> {
        let name = refs::local_ref(branch);
        let local = refs::tip(repo, &name);
        let mut shift = Self {
            repo,
            is_local: local.is_some(),
            name,
            checkout: refs::checkout_to_move(repo, branch)?,
            scratch: tempfile::tempdir()?,
            present: clean(repo, local.as_ref().unwrap_or(tip))?,
        };
        if let Some(checkout) = &shift.checkout {
            let (real, copy) = (
                Repository::open(checkout)?.path().join("index"),
                shift.snapshot_index(),
            );
            // Git trusts a file's recorded time only if the index is newer, so the copy keeps its time.
            let modified = fs::metadata(&real)
                .and_then(|meta| meta.modified())
                .at(&real)?;
            fs::copy(&real, &copy)
                .and_then(|_| {
                    File::options()
                        .write(true)
                        .open(&copy)?
                        .set_modified(modified)
                })
                .at(&copy)?;
            let git = || Git::at(checkout).index(&copy);
            shift.present.index = git().args(["write-tree"]).id()?;
            git().args(["add", "--update"]).run()?;
            shift.present.files = git().args(["write-tree"]).id()?;
        }
        Ok(shift)
    }

    fn snapshot_index(&self) -> PathBuf {
        self.scratch.path().join("snapshot")
    }

    /// Git on an index that belongs to no files, for putting trees together.
    fn on_trees(&self) -> Git {
        let dir = self.repo.workdir().unwrap_or(self.repo.path());
        let git = Git::at(dir).index(&self.scratch.path().join("trees"));
        git.config("core.sparseCheckout=false")
            .config("index.sparse=false")
            .env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// `target`'s tree, with the state folders of the tree `state`.
    fn with_state(
        &self,
        target: &ObjectId,
        state: &ObjectId,
        dirs: &StateDirs,
    ) -> Result<ObjectId> {
        self.on_trees().args(["read-tree", target.as_str()]).run()?;
        self.on_trees()
            .args(["reset", "--quiet", state.as_str(), "--"])
            .args(dirs.records())
            .run()?;
        self.on_trees().args(["write-tree"]).id()
    }

    /// What is left of `before` at commit `head`: no edits, except to the runs' own files.
    pub fn reset_to(
        &self,
        head: &ObjectId,
        before: &Snapshot,
        dirs: &StateDirs,
    ) -> Result<Snapshot> {
        let (index, files) = (
            self.with_state(head, &before.index, dirs)?,
            self.with_state(head, &before.files, dirs)?,
        );
        Ok(Snapshot {
            head: head.clone(),
            index,
            files,
        })
    }

    /// `target`, or a commit on top of it that keeps `tip`'s record of the runs.
    pub fn keeping_runs(
        &self,
        target: &ObjectId,
        tip: &ObjectId,
        dirs: &StateDirs,
    ) -> Result<ObjectId> {
        let tree = self.with_state(target, tip, dirs)?;
        if tree == clean(self.repo, target)?.index {
            return Ok(target.clone());
        }
        // The runs did not change just now, and their commit's date says when they did.
        let date = format!(
            "@{} +0000",
            super::commit(self.repo, tip)?.author().when().seconds()
        );
        let message = format!(
            "Keep the runs' records after rolling back from {}",
            tip.short()
        );
        let commit = Git::at(self.repo.path())
            .env("GIT_AUTHOR_DATE", date)
            .args(["commit-tree", "-m", &message]);
        commit
            .args(program::signs(self.repo).then_some("-S"))
            .args(["-p", target.as_str(), tree.as_str()])
            .id()
    }

    /// The present, with the change from `from` to `to` applied and any newer edits kept.
    pub fn carrying_edits(&self, from: &Snapshot, to: &Snapshot) -> Result<Snapshot> {
        if self.checkout.is_none() {
            return clean(self.repo, &to.head);
        }
        let carry = |from: &ObjectId, present: &ObjectId, to: &ObjectId| {
            self.on_trees().args(["read-tree", "--empty"]).run()?;
            self.on_trees()
                .args([
                    "read-tree",
                    "-i",
                    "-m",
                    "--aggressive",
                    from.as_str(),
                    present.as_str(),
                    to.as_str(),
                ])
                .run()?;
            let mut clashes: Vec<_> = self
                .on_trees()
                .args(["ls-files", "--unmerged", "-z"])
                .entries()?;
            clashes = clashes
                .iter()
                .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
                .collect();
            clashes.dedup();
            match clashes.is_empty() {
                true => self.on_trees().args(["write-tree"]).id(),
                false => Err(in_the_way(
                    "your edits to",
                    &clashes,
                    "commit or stash them",
                )),
            }
        };
        Ok(Snapshot {
            head: to.head.clone(),
            index: carry(&from.index, &self.present.index, &to.index)?,
            files: carry(&from.files, &self.present.files, &to.files)?,
        })
    }

    pub fn is_checked_out(&self) -> bool {
        self.checkout.is_some()
    }

    /// Keeps the present commits, index and files reachable from `name`, laid out as a stash is.
    pub fn save(&self, name: &str, tip: &ObjectId, lock: &File) -> Result<()> {
        let commit = |tree: &ObjectId, parents: &[&ObjectId], message| {
            let git = Git::at(self.repo.path()).anonymous();
            let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
            git.args(["commit-tree", "-m", message])
                .args(parents)
                .args([tree.as_str()])
                .id()
        };
        let Snapshot { head, index, files } = &self.present;
        let index = commit(index, &[head], "loopdeck: saved index")?;
        let parents: Vec<_> = [head, &index]
            .into_iter()
            .chain((tip != head).then_some(tip))
            .collect();
        program::move_ref(
            self.repo.path(),
            name,
            None,
            &commit(files, &parents, "loopdeck: saved files")?,
            lock,
        )
    }

    /// Refuses a move that would overwrite anything that the snapshot does not hold.
    pub fn check(&self, to: &Snapshot) -> Result<()> {
        let Some(checkout) = &self.checkout else {
            return Ok(());
        };
        let tree = |id| Ok::<_, Error>(self.repo.find_tree(super::oid(self.repo, id)?)?);
        let present = tree(&self.present.files)?;
        let mut clashes = Vec::new();
        for edit in work::edits(self.repo, &present, &tree(&to.files)?, &|_| false)?
            .iter()
            .filter(|edit| edit.adds())
        {
            // A file in place of one of its folders, then anything at or below the path itself.
            let is_file = |path: &Path| {
                checkout
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|meta| !meta.is_dir())
            };
            let blocker = edit
                .path
                .ancestors()
                .filter(|path| is_file(path))
                .last()
                .map(Path::to_owned);
            let mut paths = vec![blocker.unwrap_or(edit.path.clone())];
            while let Some(path) = paths.pop() {
                if !is_file(&path) {
                    paths.extend(
                        fs::read_dir(checkout.join(&path))
                            .into_iter()
                            .flatten()
                            .flatten()
                            .map(|entry| path.join(entry.file_name())),
                    );
                } else if present.get_path(&path).is_err() {
                    clashes.push(path.display().to_string());
                }
            }
        }
        clashes.dedup();
        if clashes.is_empty() {
            Ok(())
        } else {
            Err(in_the_way(
                "the untracked or ignored",
                &clashes,
                "move them away",
            ))
        }
    }

    pub fn movement(&self, to: &Snapshot) -> RefMove {
        RefMove {
            name: self.name.clone(),
            old: self.present.head.clone(),
            new: to.head.clone(),
        }
    }

    pub fn apply(&self, to: &Snapshot, lock: &File) -> Result<()> {
        let from = &self.present;
        let Some(checkout) = &self.checkout else {
            return program::move_ref(
                self.repo.path(),
                &self.name,
                self.is_local.then_some(&from.head),
                &to.head,
                lock,
            );
        };
        super::room::require_for(self.repo, checkout, &from.files, &to.files)?;
        let script = Git::script(
            checkout,
            SHIFT,
            &[&from.head, &to.head, &from.files, &to.files, &to.index],
        );
        script
            .env("SNAPSHOT_INDEX", self.snapshot_index())
            .shielded(lock)?
            .run()
            .map(drop)
    }
}

/// A commit with nothing edited.
pub fn clean(repo: &Repository, head: &ObjectId) -> Result<Snapshot> {
    let tree = ObjectId::from(super::commit(repo, head)?.tree_id());
    Ok(Snapshot {
        head: head.clone(),
        index: tree.clone(),
        files: tree,
    })
}

/// The tracked files that are edited or staged, outside the state folders.
pub fn edited_files(checkout: &Path, dirs: &StateDirs) -> Result<Vec<String>> {
    let status = [
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=no",
        "--ignore-submodules",
    ];
    let entries = Git::at(checkout).args(status).entries()?;
    Ok(entries
        .iter()
        .filter_map(|entry| entry.get(3..))
        .filter(|path| !dirs.hold(path.as_ref()))
        .map(str::to_owned)
        .collect())
}

fn in_the_way(what: &str, paths: &[String], remedy: &str) -> Error {
    Error::new(format!("that would overwrite {what} {}", list_some(paths)))
        .hint(format!("nothing was changed; {remedy}, then try again"))
}

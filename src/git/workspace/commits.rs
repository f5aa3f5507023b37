//! Commits, saves and restores the work in a worktree, and brings the work of a `[P]` node's
//! worktree onto the run's branch.

use std::path::Path;

use fs_err as fs;

use super::{Workspace, WorktreeNote};
use crate::git::program::Git;
use crate::git::{Repo, edits, submodules};
use crate::log::OrLog;
use crate::model::{ObjectId, RunId};
use crate::{Error, Result, disk};

/// The ref of saved work is named by this many hex digits of its commit.
const SAVED_NAME_CHARS: usize = 10;

/// Git keeps these files and folders while an operation is under way. `cherry-pick --quit` would
/// remove the last two, but not past the lock on `packed-refs` that a killed git leaves.
const OPERATION_MARKERS: [&str; 5] = [
    "rebase-merge",
    "rebase-apply",
    "BISECT_LOG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

/// A ref under which work has been saved, and its commit.
pub struct SavedWork {
    pub name: String,
    pub commit: ObjectId,
}

/// How far [`Workspace::take_from`] got in rebasing a `[P]` node's commit onto the run's branch.
pub enum Rebase {
    Begun {
        original: ObjectId,
    },
    Done {
        original: ObjectId,
        rebased: ObjectId,
    },
}

impl Workspace {
    /// Commits what is staged. The caller has run the repository's hooks.
    pub fn commit(&mut self, message: &str) -> Result<()> {
        self.forget_staged();
        let git = self.with_committer(self.git())?;

        let had_no_hidden_files = self.index_without_hidden_files == self.index_stamp();
        git.args(["commit", "--quiet", "--allow-empty"])
            .args(["--cleanup=whitespace", "--file=-"])
            .with_input(message)?
            .run()?;
        // A commit writes a new index, with the marks that the old one had.
        self.index_without_hidden_files = if had_no_hidden_files {
            self.index_stamp()
        } else {
            None
        };
        Ok(())
    }

    /// Gives the worktree the files of a merge. Git is not told of it, so that agents can work
    /// there as ever. `original` is the operator's repository.
    pub fn check_out_merge(&mut self, tree: &ObjectId, original: &Repo) -> Result<()> {
        self.restore(&self.head_commit()?, tree)?;
        // A submodule that stayed at its old commit would be staged so, and undo the base's change.
        submodules::check_out(&self.path, Some(original))
    }

    /// Commits `tree` as the merge of `merged` into the worktree's branch.
    pub fn commit_merge(
        &mut self,
        tree: &ObjectId,
        merged: &ObjectId,
        message: &str,
    ) -> Result<()> {
        let head = self.head_commit()?;
        let git = self.with_committer(self.git())?;
        let commit = git.signed_commit_tree(self.repo()?, tree, &[&head, merged], message)?;
        self.git()
            .args([
                "update-ref",
                "-m",
                "loopdeck",
                "HEAD",
                commit.as_str(),
                head.as_str(),
            ])
            .run()?;
        Ok(())
    }

    /// Applies a patch to the files and the index.
    pub fn apply(&mut self, patch: &[u8]) -> Result<()> {
        self.forget_staged();
        let git = self.git().args(["apply", "--index", "--whitespace=nowarn"]);
        git.with_input(patch)?.run()?;
        Ok(())
    }

    /// Moves the worktree's `HEAD` to the commit that another git folder has checked out, and leaves
    /// the files as they are.
    pub fn fetch_head_of(&mut self, git_dir: &Path) -> Result<()> {
        self.forget_staged();
        let git = self.git().config("protocol.file.allow=always");
        git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"])
            .arg(git_dir)
            .arg("HEAD")
            .run()?;
        self.git().args(["reset", "--quiet", "FETCH_HEAD"]).run()?;
        Ok(())
    }

    /// Brings the tags and branches that are new in another git folder. One that has the name of any
    /// tag or branch here is left behind, so that none is moved or hidden.
    pub fn fetch_new_refs_of(&self, git_dir: &Path) -> Result<()> {
        let git = || self.git().config("protocol.file.allow=always");
        let listed = git().args(["ls-remote", "--refs"]).arg(git_dir).run()?;
        let repo = self.repo()?.raw();
        let mut refspecs = Vec::new();
        for name in String::from_utf8_lossy(&listed).split_whitespace() {
            let short_name = name
                .strip_prefix("refs/tags/")
                .or(name.strip_prefix("refs/heads/"));
            if short_name.is_some_and(|short| {
                !short.starts_with(RunId::BRANCH_PREFIX)
                    && repo.resolve_reference_from_short_name(short).is_err()
            }) {
                refspecs.push(format!("{name}:{name}"));
            }
        }
        if !refspecs.is_empty() {
            let fetch = git().args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
            fetch.arg(git_dir).args(refspecs).run()?;
        }
        Ok(())
    }

    /// Makes a folder what it is in `commit`. Before that, `keep` gets each file in it that is new or
    /// differs, even an ignored one, with the path of the file's content.
    pub fn reset_folder(
        &mut self,
        folder: &Path,
        commit: &ObjectId,
        keep: &mut dyn FnMut(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        if self.path.join(folder).symlink_metadata().is_ok() {
            let add = self
                .git()
                .args(["add", "--all", "--force", "--sparse", "--"]);
            add.arg(folder).run()?;
        }
        let tree = self.stage()?;
        let is_outside = |path: &Path| !path.starts_with(folder);
        let edits = edits::between(self.repo()?, commit, &tree, &is_outside)?;
        if edits.is_empty() {
            return Ok(());
        }
        for edit in edits.iter().filter(|edit| !edit.removes_file()) {
            keep(&edit.path, &self.path.join(&edit.path))?;
        }
        self.forget_staged();
        let restore = self
            .git()
            .args(["restore", "--staged", "--worktree", "--source"]);
        restore.args([commit.as_str(), "--"]).arg(folder).run()?;
        Ok(())
    }

    /// Has `git` commit in loopdeck's name if the user has not told git theirs.
    fn with_committer(&self, git: Git) -> Result<Git> {
        let config = self.repo()?.raw().config()?.snapshot()?;
        let has_identity = ["user.name", "user.email"]
            .iter()
            .all(|setting| config.get_bytes(setting).is_ok());
        Ok(if has_identity { git } else { git.anonymous() })
    }

    /// Saves the worktree's files and commits under a new ref, whose name starts with `ref_folder`.
    pub fn save(&mut self, ref_folder: &str) -> Result<SavedWork> {
        let tree = self.staged()?;
        // The two differ if the worktree has strayed from its branch.
        let mut parents: Vec<_> = [self.repo()?.tip("HEAD"), self.tip()?]
            .into_iter()
            .flatten()
            .collect();
        parents.dedup();
        let git = self.git().anonymous();
        let commit = git.commit_tree(&tree, &parents, "loopdeck: saved work")?;

        let name = format!("{ref_folder}/{}", &commit.as_str()[..SAVED_NAME_CHARS]);
        self.git()
            .args(["update-ref", &name, commit.as_str()])
            .run()?;
        Ok(SavedWork { name, commit })
    }

    /// Puts the worktree back on its branch at the commit `head`, with the files of the tree
    /// `files`. Everything in it must be staged, since git removes only the files that it knows.
    pub fn restore(&mut self, head: &ObjectId, files: &ObjectId) -> Result<()> {
        self.forget_staged();
        self.quit_unfinished_operation()?;

        // `HEAD` goes back first, so that the next step can never move some other branch.
        let return_head = match &self.branch_ref {
            Some(branch_ref) => self.git().args(["symbolic-ref", "HEAD", branch_ref]),
            None => self
                .git()
                .args(["update-ref", "--no-deref", "HEAD", head.as_str()]),
        };
        return_head.run()?;
        self.git()
            .args(["update-ref", "-m", "loopdeck", "HEAD", head.as_str()])
            .run()?;
        self.git()
            .args(["read-tree", "--reset", "-u", files.as_str()])
            .run()?;
        Ok(())
    }

    /// Makes git forget a merge, rebase or the like. git2's `cleanup_state` will not do, because
    /// it would end a cherry-pick in the main checkout instead.
    fn quit_unfinished_operation(&self) -> Result<()> {
        if !self.has_unfinished_operation()? {
            return Ok(());
        }
        for name in OPERATION_MARKERS {
            let path = self.git_dir.join(name);
            let removed = if path.is_dir() {
                fs::remove_dir_all(&path)
            } else {
                disk::remove_if_present(&path)
            };
            removed.or_log("end an unfinished git operation");
        }
        self.git().args(["cherry-pick", "--quit"]).run()?;
        Ok(())
    }

    /// Brings the commits of a `[P]` node's worktree onto this worktree's branch. Returns whether
    /// they went on without a conflict. Any other failure of git is an error.
    pub fn take_from(&mut self, node_workspace: &mut Self) -> Result<bool> {
        let run_tip = self.required_tip()?;
        let node_tip = node_workspace.required_tip()?;
        if self.repo()?.descends(&run_tip, &node_tip) {
            return Ok(true);
        }

        self.forget_staged();
        node_workspace.forget_staged();
        let needs_rebase = !self.repo()?.descends(&node_tip, &run_tip);
        if needs_rebase && !node_workspace.rebase(&node_tip, &run_tip)? {
            return Ok(false);
        }
        let fast_forward = self.git().fast_forward(&node_workspace.required_tip()?);
        fast_forward.run()?;
        Ok(true)
    }

    /// Rebases this worktree, which is at `original`, and returns `false` at a conflict. It notes
    /// how far it got, so that a driver which resumes after a kill can tell.
    fn rebase(&self, original: &ObjectId, onto: &ObjectId) -> Result<bool> {
        self.write_note(WorktreeNote::Rebase, original.as_str())?;
        let result = self
            .with_committer(self.git())?
            .config("rerere.enabled=false")
            .args(["rebase", "--quiet", "--no-autosquash", "--no-autostash"])
            .args(["--no-update-refs", onto.as_str()])
            .run();
        if let Err(error) = result {
            let conflicts = self.git().args(["ls-files", "--unmerged"]).run()?;
            let abort = self.git().args(["rebase", "--abort"]);
            abort.run().or_log("abort a rebase");
            return if conflicts.is_empty() {
                Err(error)
            } else {
                Ok(false)
            };
        }

        let rebased = self.required_tip()?;
        self.write_note(WorktreeNote::Rebase, &format!("{original} {rebased}"))?;
        Ok(true)
    }

    /// Returns the last rebase that [`Self::take_from`] began in this worktree.
    pub fn last_rebase(&self) -> Option<Rebase> {
        let note = self.read_note(WorktreeNote::Rebase)?;
        let mut commits = note
            .split(' ')
            .filter_map(|id| ObjectId::try_from(id.to_owned()).ok());
        let original = commits.next()?;
        Some(match commits.next() {
            Some(rebased) => Rebase::Done { original, rebased },
            None => Rebase::Begun { original },
        })
    }

    fn required_tip(&self) -> Result<ObjectId> {
        self.tip()?
            .ok_or_else(|| Error::new(format!("{} has no commit", self.path.display())))
    }
}

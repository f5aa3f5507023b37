//! Merges a branch into the base, in two steps.
//!
//! First the merge commit is built in a scratch worktree, where a conflict, a failing hook or a
//! kill harms nothing. Then the finished commit is landed on the base, by a fast-forward.

mod hooks;

use std::fs::File;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::program::{self, Git};
use super::refs::{self, SCRATCH_EXTENSION};
use super::{Repo, disk_space, read_users_file};
use crate::config::StateDirs;
use crate::log::OrLog;
use crate::model::{Merge, ObjectId, list_some};
use crate::{Error, Result};
pub use hooks::edits_change_hooks;

/// The name of the governance ledger. Every run appends to that file, so any two branches would
/// conflict on it. A merge therefore keeps the lines of both sides.
pub const LEDGER_FILE_NAME: &str = "governance-ledger.md";

/// Returns whether a merge keeps both sides' lines of this file, so that it cannot conflict.
pub(super) fn is_merged_by_union(path: &Path, dirs: &StateDirs) -> bool {
    dirs.contains(path)
        && path
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(LEDGER_FILE_NAME))
}

/// A merge commit that no branch points at yet.
pub struct BuiltMerge<'r> {
    pub commit: ObjectId,
    /// The folder of the base's hooks, which may lie in `scratch`.
    hooks: PathBuf,
    scratch: MergeScratch<'r>,
}

/// The folder in which one merge is built. Dropping it removes that folder, and also any beside it
/// that a killed process left behind.
struct MergeScratch<'r> {
    repo: &'r Repo,
    parent: PathBuf,
    folder: PathBuf,
}

impl<'r> MergeScratch<'r> {
    fn create(repo: &'r Repo, parent: &Path) -> Result<Self> {
        let folder = parent.join(uuid::Uuid::new_v4().simple().to_string());
        fs::create_dir_all(&folder)?;
        Ok(Self {
            repo,
            parent: parent.to_owned(),
            folder,
        })
    }

    /// Writes a file in the folder, and returns its path.
    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, text)?;
        Ok(path)
    }
}

impl Drop for MergeScratch<'_> {
    fn drop(&mut self) {
        let Ok(entries) = fs::read_dir(&self.parent) else {
            return;
        };
        for entry in entries.flatten() {
            let folder = entry.path();
            self.repo
                .git()
                .args(["worktree", "remove", "--force", "--force"])
                .arg(worktree_in(&folder))
                .run()
                .or_log("remove a merge's worktree");
            fs::remove_dir_all(folder).or_log("remove a merge's scratch folder");
        }
    }
}

fn worktree_in(scratch_folder: &Path) -> PathBuf {
    scratch_folder
        .join("merge")
        .with_extension(SCRATCH_EXTENSION)
}

/// Builds the merge commit in a new folder under `scratch_parent`. No branch moves.
pub fn build<'r>(
    repo: &'r Repo,
    dirs: &StateDirs,
    merge: &Merge,
    message: &str,
    scratch_parent: &Path,
) -> Result<BuiltMerge<'r>> {
    let scratch = MergeScratch::create(repo, scratch_parent)?;
    let worktree = worktree_in(&scratch.folder);
    repo.git()
        .without_hooks()
        .args(["worktree", "add", "--quiet", "--detach"])
        .arg(&worktree)
        .arg(merge.base_tip.as_str())
        .run()?;

    let hooks = hooks::of_base(repo, merge, &worktree, &scratch.folder)?;
    let attributes_file = scratch.write("attributes", &union_attributes(repo, dirs))?;
    let message_file = scratch.write("message", message)?;
    let git = hooks::run_only_commit_hooks(Git::at(&worktree), &hooks, &scratch.folder)?;
    let merged = git
        .config_path("core.attributesFile", &attributes_file)
        .config("rerere.enabled=false")
        .args(["merge", "--quiet", "--no-ff", "--no-edit", "--no-log"])
        .args(["--no-autostash", "--file"])
        .arg(&message_file)
        .arg(merge.tip.as_str())
        .run();
    if let Err(error) = merged {
        disk_space::require_not_full(&worktree)?;
        disk_space::require_not_full(repo.raw().path())?;
        let conflicts = Git::at(&worktree)
            .args(["diff", "--name-only", "--diff-filter=U", "-z"])
            .run_for_entries()?;
        return Err(explain_failed_merge(merge, &conflicts, &error));
    }

    let commit = Git::at(&worktree)
        .args(["rev-parse", "HEAD"])
        .run_for_id()?;
    require_parents(repo, &commit, merge)?;
    Ok(BuiltMerge {
        commit,
        hooks,
        scratch,
    })
}

fn explain_failed_merge(merge: &Merge, conflicts: &[String], git_error: &Error) -> Error {
    if conflicts.is_empty() {
        let output = without_advice(git_error);
        let cause = format!("git or one of its hooks refused the merge:\n{output}");
        return Error::new(cause).hint("nothing was changed; mend the cause, then approve again");
    }

    let Merge { branch, base, .. } = merge;
    let files = list_some(conflicts);
    Error::new(format!("{branch} conflicts with {base} in {files}")).hint(format!(
        "nothing was changed; resume the run with a note to merge {base} into the branch"
    ))
}

/// Fails unless the commit merges exactly the two commits that the operator approved.
fn require_parents(repo: &Repo, commit: &ObjectId, merge: &Merge) -> Result<()> {
    let commit = super::commit(repo, commit)?;
    let parents: Vec<_> = commit.parent_ids().map(ObjectId::from).collect();
    if parents != [merge.base_tip.clone(), merge.tip.clone()] {
        let cause = "git did not make the merge commit that was asked for";
        return Err(Error::new(cause).hint("nothing was changed"));
    }
    Ok(())
}

/// Returns git's output without its advice and progress lines. Those are about the scratch
/// worktree, which the operator never sees.
fn without_advice(git_error: &Error) -> String {
    const ADVICE: [&str; 4] = [
        "Not committing merge",
        "Auto-merging",
        "Aborting",
        "Updating",
    ];

    let lines: Vec<_> = git_error
        .cause
        .lines()
        .filter(|line| !ADVICE.iter().any(|start| line.starts_with(start)))
        .collect();
    if lines.is_empty() {
        return "a hook failed without a word".into();
    }
    lines.join("\n")
}

/// Returns the text of an attributes file that merges ledgers by union. It replaces the user's own
/// file, so it starts with that one's text.
fn union_attributes(repo: &Repo, dirs: &StateDirs) -> String {
    let mut text = read_users_file(repo, "core.attributesFile", "attributes");
    let ledger = glob_in_any_case(LEDGER_FILE_NAME);
    for dir in dirs.iter() {
        text += &format!("\n\"/{}/**/{ledger}\" merge=union\n", dir.display());
    }
    text
}

/// Turns `a-b` into `[aA]-[bB]`.
fn glob_in_any_case(name: &str) -> String {
    let mut glob = String::new();
    for c in name.chars() {
        if c == '-' {
            glob.push(c);
        } else {
            glob.extend(['[', c, c.to_ascii_uppercase(), ']']);
        }
    }
    glob
}

impl BuiltMerge<'_> {
    /// Moves the base to the merge commit, with its checkout if it has one.
    pub fn land(&self, merge: &Merge, lock: &File) -> Result<()> {
        let repo = self.scratch.repo;
        let ref_name = refs::local_ref(&merge.base);
        let local_tip = repo.tip(&ref_name);
        if local_tip.as_ref().is_some_and(|tip| *tip != merge.base_tip) {
            let cause = format!("{} moved while the merge was being built", merge.base);
            return Err(Error::stale(cause));
        }

        let Some(checkout) = refs::checkout_to_move(repo, &merge.base)? else {
            let git_dir = repo.raw().path();
            return program::move_ref(git_dir, &ref_name, local_tip.as_ref(), &self.commit, lock);
        };
        disk_space::require_for_checkout(repo, &checkout, &merge.base_tip, &self.commit)?;
        let landed = Git::at(&checkout)
            .config_path("core.hooksPath", &self.hooks)
            .fast_forward(&self.commit)
            .uninterruptible(lock)?
            .run();
        if let Err(error) = landed {
            let output = without_advice(&error);
            let cause = format!("the merge cannot land in {}:\n{output}", checkout.display());
            return Err(Error::new(cause).hint(
                "nothing was changed; commit, stash or move your own files, then approve again",
            ));
        }
        Ok(())
    }
}

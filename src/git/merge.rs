//! Merges a branch into the base, in two steps.
//!
//! First the merge is made among git's objects alone, where a conflict or a kill harms nothing.
//! Then the finished commit is landed on the base, by a fast-forward.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::checkout::LooseCheckout;
use super::hooks::{self, HooksFolder};
use super::program::{self, Git};
use super::{Repo, disk_space, edits, read_users_file, refs};
use crate::config::StateDirs;
use crate::model::{Merge, ObjectId, list_some};
use crate::{Error, Result, disk};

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

/// What git makes of merging two commits.
pub struct MergedFiles {
    /// A file that conflicts has git's markers in it, unless it is binary or one side removed it.
    pub tree: ObjectId,
    pub conflicts: Vec<String>,
}

/// Returns the tree that the merge would have. A conflict is an error that says what to do.
pub fn merged_tree(repo: &Repo, dirs: &StateDirs, merge: &Merge) -> Result<ObjectId> {
    let Merge { branch, base, .. } = merge;
    let merged = try_merge(repo, dirs, &merge.base_tip, &merge.tip)?;
    if !merged.conflicts.is_empty() {
        let files = list_some(&merged.conflicts);
        let hint =
            format!("nothing was changed; `loopdeck update {branch}` has a maker resolve that");
        return Err(Error::new(format!("{branch} conflicts with {base} in {files}")).hint(hint));
    }
    Ok(merged.tree)
}

/// Merges a branch's `tip` and the base's. No ref moves, and no hook runs.
pub fn try_merge(
    repo: &Repo,
    dirs: &StateDirs,
    base_tip: &ObjectId,
    tip: &ObjectId,
) -> Result<MergedFiles> {
    let scratch = tempfile::tempdir()?;
    let attributes_file = scratch.path().join("attributes");
    fs::write(&attributes_file, union_attributes(repo, dirs))?;
    let work_tree = scratch.path().join("tree");
    write_attributes_of_base(repo, base_tip, tip, &work_tree)?;

    let output = Git::at(&work_tree)
        .with_index(&scratch.path().join("no index"))
        .env("GIT_DIR", repo.git_dir())
        .env("GIT_WORK_TREE", &work_tree)
        .config_path("core.attributesFile", &attributes_file)
        .args([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
        ])
        .args([base_tip.as_str(), tip.as_str()])
        .output()?;

    // Git exits with 1 for a conflict and for other faults too, but only a conflict prints a tree.
    let text = String::from_utf8_lossy(&output.stdout);
    let mut entries = text.split_terminator('\0').map(str::to_owned);
    let Some(Ok(tree)) = entries.next().map(ObjectId::try_from) else {
        disk_space::require_not_full(repo.git_dir())?;
        let cause = format!("git could not merge:\n{}", output.last_lines());
        return Err(Error::new(cause).hint("nothing was changed; mend the cause, then try again. `loopdeck doctor` checks your git"));
    };
    let mut conflicts: Vec<_> = entries.collect();
    if conflicts.is_empty() && !output.status.success() {
        // A folder that one side has split in two conflicts without naming any file.
        conflicts.push("a renamed folder".into());
    }
    Ok(MergedFiles { tree, conflicts })
}

/// Git takes a file's merge driver from the attributes in the work tree. This makes one that has
/// only the base's, so that neither the branch nor an untracked file has a say.
fn write_attributes_of_base(
    repo: &Repo,
    base_tip: &ObjectId,
    tip: &ObjectId,
    work_tree: &Path,
) -> Result<()> {
    fs::create_dir(work_tree)?;
    let fork = repo.fork_point(base_tip, tip)?;
    let edits = edits::between(repo, &fork, tip, &|_| false)?;
    let folders: BTreeSet<_> = edits
        .iter()
        .flat_map(|edit| edit.path.ancestors().skip(1))
        .collect();
    for folder in folders {
        let path = folder.join(".gitattributes");
        let is_inside = path.components().all(|part| part.as_os_str() != "..");
        if is_inside && let Some(text) = repo.file_text(base_tip, &path) {
            disk::create_parent(&work_tree.join(&path))?;
            fs::write(work_tree.join(path), text)?;
        }
    }
    Ok(())
}

/// Makes the commit that lands the work, in the operator's name.
pub fn commit(
    repo: &Repo,
    parents: &[&ObjectId],
    tree: &ObjectId,
    message: &str,
) -> Result<ObjectId> {
    repo.git()
        .signed_commit_tree(repo, tree, parents, message)
        .map_err(|error| {
            Error::new(format!("git refused the merge:\n{}", error.cause))
                .hint("nothing was changed; mend the cause, then approve again")
        })
}

/// Returns git's output without its progress lines.
fn without_advice(git_error: &Error) -> String {
    const ADVICE: [&str; 2] = ["Aborting", "Updating"];

    let lines: Vec<_> = git_error
        .cause
        .lines()
        .filter(|line| !ADVICE.iter().any(|start| line.starts_with(start)))
        .collect();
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

/// Moves the base to the merge commit, with its checkout if it has one.
pub fn land(repo: &Repo, merge: &Merge, commit: &ObjectId, lock: &File) -> Result<()> {
    let ref_name = refs::local_ref(&merge.base);
    let local_tip = repo.tip(&ref_name);
    if local_tip.as_ref().is_some_and(|tip| *tip != merge.base_tip) {
        let cause = format!("{} moved while the merge was being built", merge.base);
        return Err(Error::stale(cause));
    }

    let Some(checkout) = refs::checkout_to_move(repo, &merge.base)? else {
        return program::move_ref(repo.git_dir(), &ref_name, local_tip.as_ref(), commit, lock);
    };
    disk_space::require_for_checkout(repo, &checkout, &merge.base_tip, commit)?;
    let scratch = tempfile::tempdir()?;
    let mut git = Git::at(&checkout);
    if let Some(hooks) = copy_hooks_if_changed(repo, merge, commit, scratch.path())? {
        git = git.config_path("core.hooksPath", &hooks);
    }
    if let Err(error) = git.fast_forward(commit).uninterruptible(lock)?.run() {
        let output = without_advice(&error);
        let cause = format!("the merge cannot land in {}:\n{output}", checkout.display());
        return Err(Error::new(cause).hint(
            "nothing was changed; commit, stash or move your own files, then approve again",
        ));
    }
    Ok(())
}

/// `post-merge` runs in the operator's checkout, once that has the merged files. If those change
/// the hooks, this makes a copy of the base's in `scratch`, and returns their folder.
fn copy_hooks_if_changed(
    repo: &Repo,
    merge: &Merge,
    commit: &ObjectId,
    scratch: &Path,
) -> Result<Option<PathBuf>> {
    let HooksFolder::InCheckout(hooks_path) = HooksFolder::of(repo) else {
        return Ok(None);
    };
    let edits = edits::between(repo, &merge.base_tip, commit, &|_| false)?;
    if !hooks::are_changed_by(repo, &edits) {
        return Ok(None);
    }

    // The whole base is copied, since hooks call other scripts of the repository.
    let base = LooseCheckout {
        repo,
        folder: &scratch.join("base"),
        index: &scratch.join("index"),
    };
    base.write_all(&merge.base_tip)?;
    let copy = base.folder.join(&hooks_path);
    if copy.symlink_metadata().is_err() {
        hooks::copy_generated(repo, repo.top_folder(), &hooks_path, &copy)?;
    }
    Ok(Some(copy))
}

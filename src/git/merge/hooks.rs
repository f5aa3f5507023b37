//! Picks the git hooks that a merge runs.
//!
//! `core.hooksPath` may name a tracked folder, and then a branch can change the hooks. Approving
//! that branch must not run its code as the operator, so a merge always runs the base's hooks.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use fs_err as fs;

use crate::Result;
use crate::git::edits::Edit;
use crate::git::program::Git;
use crate::git::{self, Repo};
use crate::model::Merge;

/// These hooks can refuse a merge commit, or change its message. `post-merge` is not among them,
/// because it should only run once the merge has landed.
const COMMIT_HOOKS: [&str; 3] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg"];

/// Common hook runners keep their hooks and settings at these paths.
const HOOK_RUNNER_PATHS: [&str; 6] = [
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".lefthook",
];

/// This variable tells the forwarding scripts where the real hooks are.
const HOOKS_VARIABLE: &str = "LOOPDECK_HOOKS";

/// Returns whether any of the edits is to a git hook, or to a common hook runner's settings.
pub fn edits_change_hooks(repo: &Repo, edits: &[Edit]) -> bool {
    let hooks_path = hooks_path_in_checkout(repo);
    edits.iter().any(|edit| {
        let is_under = |path: &Path| edit.path.starts_with(path);
        HOOK_RUNNER_PATHS.map(Path::new).into_iter().any(is_under)
            || hooks_path.as_deref().is_some_and(is_under)
    })
}

/// Returns `core.hooksPath` relative to the top of the checkout, if it lies among the files that a
/// branch can change.
fn hooks_path_in_checkout(repo: &Repo) -> Option<PathBuf> {
    let configured = repo.raw().config().ok()?.get_path("core.hooksPath").ok()?;
    let relative: PathBuf = repo
        .checkout()
        .and_then(|root| configured.strip_prefix(root).ok())
        .unwrap_or(&configured)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let is_in_checkout = relative
        .components()
        .all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    is_in_checkout.then_some(relative)
}

/// Returns a folder of hooks that the branch cannot have written. `base_worktree` lies in
/// `scratch`, and has the base checked out.
pub(super) fn of_base(
    repo: &Repo,
    merge: &Merge,
    base_worktree: &Path,
    scratch: &Path,
) -> Result<PathBuf> {
    let Some(hooks_path) = hooks_path_in_checkout(repo) else {
        return Ok(match repo.raw().config()?.get_path("core.hooksPath") {
            Ok(configured) => repo.top_folder().join(configured),
            Err(_) => repo.raw().commondir().join("hooks"),
        });
    };

    // The whole base is copied, since hooks call other scripts of the repository.
    Git::at(base_worktree)
        .args(["checkout-index", "--all", "--prefix=../base/"])
        .run()?;
    let hooks = scratch.join("base").join(&hooks_path);

    // Runners such as husky generate the folder and ignore it, so it is in no commit.
    if !hooks.exists() && !is_tracked(repo, merge, &hooks_path) {
        copy_files(&repo.top_folder().join(&hooks_path), &hooks)?;
    }
    Ok(hooks)
}

/// Returns whether the branch to merge, or the commit in the operator's checkout, has `path`.
fn is_tracked(repo: &Repo, merge: &Merge, path: &Path) -> bool {
    let has_path =
        |commit: git2::Commit| commit.tree().is_ok_and(|tree| tree.get_path(path).is_ok());
    let checked_out = repo.raw().head().and_then(|head| head.peel_to_commit());
    git::commit(repo, &merge.tip).is_ok_and(has_path) || checked_out.is_ok_and(has_path)
}

/// Copies the files that lie directly in `from`, if that exists, to the new folder `to`.
fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    let Ok(entries) = fs::read_dir(from) else {
        return Ok(());
    };
    for entry in entries.flatten() {
        if entry.path().is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Has `git` run only the [`COMMIT_HOOKS`] among the `hooks`.
///
/// It gets a folder of scripts that forward to them. Links would not do, since hooks find their
/// helpers by `$0`.
pub(super) fn run_only_commit_hooks(git: Git, hooks: &Path, scratch: &Path) -> Result<Git> {
    let forwarders = scratch.join("hooks");
    fs::create_dir(&forwarders)?;
    for name in COMMIT_HOOKS {
        if !is_executable(&hooks.join(name)) {
            continue;
        }
        let forwarder = forwarders.join(name);
        let script = format!("#!/bin/sh\nexec \"${HOOKS_VARIABLE}/{name}\" \"$@\"\n");
        fs::write(&forwarder, script)?;
        fs::set_permissions(&forwarder, Permissions::from_mode(0o700))?;
    }
    Ok(git
        .config_path("core.hooksPath", &forwarders)
        .env(HOOKS_VARIABLE, hooks))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

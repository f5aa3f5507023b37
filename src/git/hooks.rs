//! Finds the repository's hooks.
//!
//! `core.hooksPath` may name a tracked folder, and then a branch can change the hooks. A branch must
//! not choose what judges it, so the hooks that run are always the base's.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use fs_err as fs;

use super::Repo;
use super::edits::{self, Edit};
use crate::model::ObjectId;
use crate::{Result, disk};

/// Common hook runners keep their hooks and settings at these paths.
const HOOK_RUNNER_PATHS: [&str; 6] = [
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".lefthook",
];

/// Where git looks for hooks.
pub enum HooksFolder {
    /// It is this path in whichever checkout git runs in.
    InCheckout(PathBuf),
    /// It is this absolute path, which no branch can change.
    Fixed(PathBuf),
}

impl HooksFolder {
    pub fn of(repo: &Repo) -> Self {
        let config = repo.raw().config();
        let Ok(configured) = config.and_then(|config| config.get_path("core.hooksPath")) else {
            return Self::Fixed(repo.raw().commondir().join("hooks"));
        };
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
        if is_in_checkout {
            Self::InCheckout(relative)
        } else {
            Self::Fixed(repo.top_folder().join(configured))
        }
    }

    /// Whether the base has any of these hooks. Runners such as husky generate the folder and
    /// ignore it, so it may only be in the operator's checkout.
    pub fn has_any(&self, repo: &Repo, base: &ObjectId, checkout: &Path, names: &[&str]) -> bool {
        names.iter().any(|name| match self {
            Self::Fixed(folder) => is_executable(&folder.join(name)),
            Self::InCheckout(folder) => {
                repo.file_text(base, &folder.join(name)).is_some()
                    || is_executable(&checkout.join(folder).join(name))
            }
        })
    }

    /// Whether a file is a hook, or holds a common hook runner's settings.
    fn governs(&self, path: &Path) -> bool {
        HOOK_RUNNER_PATHS
            .iter()
            .any(|runner| path.starts_with(runner))
            || matches!(self, Self::InCheckout(folder) if path.starts_with(folder))
    }
}

fn is_executable(path: &Path) -> bool {
    let metadata = path.metadata();
    metadata.is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

/// Returns whether any of the edits is to a git hook, or to a common hook runner's settings.
pub fn are_changed_by(repo: &Repo, edits: &[Edit]) -> bool {
    let folder = HooksFolder::of(repo);
    edits.iter().any(|edit| folder.governs(&edit.path))
}

/// Returns `tree` with the hooks of `base` in place of its own.
pub fn with_those_of_base(repo: &Repo, base: &ObjectId, tree: &ObjectId) -> Result<ObjectId> {
    let folder = HooksFolder::of(repo);
    let mut edits = edits::between(repo, base, tree, &|_| false)?;
    edits.retain(|edit| folder.governs(&edit.path));
    if edits.is_empty() {
        return Ok(tree.clone());
    }
    let changes: Vec<_> = edits.iter().map(Edit::reverted).collect();
    repo.tree_with(Some(tree), &changes)
}

/// Copies the hooks that a runner has generated in the operator's checkout, if it has. They are in
/// no commit, and git would skip them all without a word.
pub fn copy_generated(repo: &Repo, checkout: &Path, hooks_path: &Path, to: &Path) -> Result<()> {
    let is_tracked = repo
        .tip("HEAD")
        .is_some_and(|head| matches!(repo.entry_kind(&head, hooks_path), Ok(Some(_))));
    if is_tracked {
        return Ok(());
    }
    copy_files(&checkout.join(hooks_path), to)
}

/// Copies a folder of hooks, if it exists. A link becomes the file that it leads to.
pub fn copy_files(from: &Path, to: &Path) -> Result<()> {
    let Ok(from) = from.canonicalize() else {
        return Ok(());
    };
    let mut files = Vec::new();
    disk::walk(&from, &mut |path, _| files.push(path.to_owned()))?;
    for file in files.iter().filter(|file| file.is_file()) {
        let copy = to.join(file.strip_prefix(&from).unwrap_or(file));
        disk::create_parent(&copy)?;
        fs::copy(file, copy)?;
    }
    Ok(())
}

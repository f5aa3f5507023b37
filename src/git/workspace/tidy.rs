//! Removes a worktree if nothing in it would be lost.
//!
//! `git worktree remove` deletes ignored files without a word. So each ignored file must be known
//! to be a by-product: something that a tool, the run's setup or a check can make again.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Workspace, WorktreeNote};
use crate::Result;
use crate::git::Repo;
use crate::git::program::{Git, split_status_entry};
use crate::model::list_some;

/// Common tools make files and folders with these names again whenever they run. Other tools mark
/// their folder with a file `CACHEDIR.TAG`.
const CACHE_NAMES: [&str; 16] = [
    "node_modules",
    "__pycache__",
    "target",
    "build",
    "dist",
    "coverage",
    ".coverage",
    ".venv",
    ".tox",
    ".gradle",
    ".next",
    ".turbo",
    ".cache",
    ".eslintcache",
    ".hypothesis",
    ".DS_Store",
];

const CACHE_SUFFIXES: [&str; 3] = [".pyc", ".egg-info", ".tsbuildinfo"];

/// `git status --porcelain` gives ignored and untracked files these two statuses.
const IGNORED: &str = "!!";
const UNTRACKED: &str = "??";

/// The files of a worktree that its commit does not have as they are. The paths are as `git status`
/// gives them, so a folder's ends in `/`.
#[derive(Default)]
pub struct LooseFiles {
    pub edited: Vec<String>,
    pub untracked: Vec<String>,
    pub ignored: BTreeSet<String>,
}

impl Workspace {
    /// Returns the edited, untracked and ignored files.
    pub fn loose_files(&self) -> Result<LooseFiles> {
        let entries = self
            .git()
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=normal", "--ignored=matching"])
            .arg("--ignore-submodules=none")
            .run_for_entries()?;

        let mut files = LooseFiles::default();
        for (status, path) in entries.iter().filter_map(|entry| split_status_entry(entry)) {
            match status {
                IGNORED => {
                    files.ignored.insert(path.into());
                }
                UNTRACKED => files.untracked.push(path.into()),
                _ => files.edited.push(path.into()),
            }
        }
        Ok(files)
    }

    /// Remembers paths that the run's setup or a check has made, and so can make again.
    pub fn add_by_products<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Result<()> {
        let added: String = paths.flat_map(|path| [path, "\0"]).collect();
        if added.is_empty() {
            return Ok(());
        }
        let earlier = self.read_note(WorktreeNote::ByProducts).unwrap_or_default();
        self.write_note(WorktreeNote::ByProducts, &(earlier + &added))
    }

    /// Returns the ignored files that are not known to be by-products, such as a `.env`.
    pub fn foreign_files(&self, files: &LooseFiles) -> Vec<String> {
        let note = self.read_note(WorktreeNote::ByProducts).unwrap_or_default();
        let by_products: BTreeSet<_> = note.split('\0').collect();
        files
            .ignored
            .iter()
            .filter(|path| !by_products.contains(path.as_str()) && !is_cache(&self.path.join(path)))
            .cloned()
            .collect()
    }

    /// Removes the worktree, or else returns a sentence that says why it stays. `is_kept_elsewhere`
    /// names the loose files that the caller knows to be safe.
    pub fn remove_if_nothing_lost(
        &self,
        repo: &Repo,
        is_kept_elsewhere: impl Fn(&Path) -> bool,
    ) -> Result<Option<String>> {
        let files = self.loose_files()?;
        let foreign = self.foreign_files(&files);
        let mut would_be_lost = [files.edited, files.untracked, foreign].concat();
        would_be_lost.retain(|path| !is_kept_elsewhere(Path::new(path)));
        for path in nested_repositories(self.git(), &self.path)? {
            if !is_all_on_its_remote(&self.path.join(&path)) {
                would_be_lost.push(path);
            }
        }

        if !would_be_lost.is_empty() {
            return Ok(Some(format!(
                "{} stays, since it alone holds {}",
                self.path.display(),
                list_some(&would_be_lost)
            )));
        }
        self.remove(repo)?;
        Ok(None)
    }
}

fn is_cache(path: &Path) -> bool {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    CACHE_NAMES.contains(&name)
        || CACHE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || path.join("CACHEDIR.TAG").exists()
}

/// Returns the paths of the repositories inside the checkout at `root`. A commit holds only a
/// pointer to each, so their own commits may exist nowhere else.
fn nested_repositories(git: Git, root: &Path) -> Result<Vec<String>> {
    // An entry is `<mode> <id> <stage>\t<path>`, and such a pointer has the mode 160000.
    Ok(git
        .args(["ls-files", "--stage", "-z"])
        .run_for_entries()?
        .iter()
        .filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'))
        .filter(|(_version, path)| root.join(path).join(".git").exists())
        .map(|(_version, path)| path.to_owned())
        .collect())
}

/// Returns whether a nested repository could be cloned again without loss. That holds for a
/// submodule which a setup has checked out, and in which nobody has worked.
fn is_all_on_its_remote(root: &Path) -> bool {
    let git = || Git::at(root).without_hooks();

    let unpushed = git()
        .args(["rev-list", "-1", "--exclude=refs/tags/*", "--all"])
        .args(["--not", "--remotes"])
        .run();
    if !unpushed.is_ok_and(|commits| commits.is_empty()) {
        return false;
    }

    let status = git()
        .args(["status", "--porcelain", "-z"])
        .args(["--untracked-files=normal", "--ignored=matching"])
        .run_for_entries();
    let is_ignored_cache = |entry: &String| match split_status_entry(entry) {
        Some((IGNORED, path)) => is_cache(&root.join(path)),
        _ => false,
    };
    if !status.is_ok_and(|entries| entries.iter().all(is_ignored_cache)) {
        return false;
    }

    let Ok(nested) = nested_repositories(git(), root) else {
        return false;
    };
    nested
        .iter()
        .all(|path| is_all_on_its_remote(&root.join(path)))
}

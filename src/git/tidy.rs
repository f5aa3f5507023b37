//! Removes a worktree when nothing in it would be lost. `git worktree remove` deletes ignored files
//! without a word, so each must be known for a by-product.

use std::collections::BTreeSet;
use std::path::Path;

use git2::Repository;

use super::program::Git;
use super::workspace::Workspace;
use crate::Result;
use crate::model::list_some;

const BY_PRODUCTS: &str = "loopdeck-by-products";

/// What common tools make again whenever they run. Others mark their folder with `CACHEDIR.TAG`.
const CACHES: [&str; 16] = [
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

/// Paths as `git status` gives them, a folder's with a `/` at its end.
#[derive(Default)]
pub struct Loose {
    pub edited: Vec<String>,
    pub untracked: Vec<String>,
    pub ignored: BTreeSet<String>,
}

impl Workspace {
    pub fn loose_files(&self) -> Result<Loose> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignored=matching",
        ];
        let mut loose = Loose::default();
        for entry in self
            .git()
            .args(status)
            .args(["--ignore-submodules=none"])
            .entries()?
        {
            match entry.split_at_checked(3) {
                Some(("!! ", path)) => drop(loose.ignored.insert(path.into())),
                Some(("?? ", path)) => loose.untracked.push(path.into()),
                Some((_, path)) => loose.edited.push(path.into()),
                None => {}
            }
        }
        Ok(loose)
    }

    /// Remembers what the run's setup or a check has made, and so can make again.
    pub fn add_by_products<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Result<()> {
        let added: String = paths.flat_map(|path| [path, "\0"]).collect();
        if added.is_empty() {
            Ok(())
        } else {
            self.note(
                BY_PRODUCTS,
                &(self.noted(BY_PRODUCTS).unwrap_or_default() + &added),
            )
        }
    }

    /// The ignored files that nothing is known to make again.
    pub fn foreign_files(&self, loose: &Loose) -> Vec<String> {
        let noted = self.noted(BY_PRODUCTS).unwrap_or_default();
        let made: BTreeSet<_> = noted.split('\0').collect();
        let is_by_product =
            |path: &&String| made.contains(path.as_str()) || is_cache(&self.path.join(path));
        loose
            .ignored
            .iter()
            .filter(|path| !is_by_product(path))
            .cloned()
            .collect()
    }

    /// Returns why it stays, if it does. `is_kept` knows the paths that are safe elsewhere.
    pub fn tidy(
        &self,
        repo: &Repository,
        is_kept: impl Fn(&Path) -> bool,
    ) -> Result<Option<String>> {
        let loose = self.loose_files()?;
        let ignored = self.foreign_files(&loose);
        let mut at_stake = [loose.edited, loose.untracked, ignored].concat();
        at_stake.retain(|path| !is_kept(path.as_ref()));
        let nested = nested_repositories(self.git(), &self.path)?;
        at_stake.extend(
            nested
                .into_iter()
                .filter(|path| !is_all_on_its_remote(&self.path.join(path))),
        );
        if !at_stake.is_empty() {
            return Ok(Some(format!(
                "{} stays, since it alone holds {}",
                self.path.display(),
                list_some(&at_stake)
            )));
        }
        self.remove(repo).map(|()| None)
    }
}

fn is_cache(path: &Path) -> bool {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    CACHES.contains(&name)
        || [".pyc", ".egg-info", ".tsbuildinfo"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || path.join("CACHEDIR.TAG").exists()
}

/// A commit holds only a pointer to each, and their own commits may exist nowhere else.
fn nested_repositories(git: Git, top: &Path) -> Result<Vec<String>> {
    let entries = git.args(["ls-files", "--stage", "-z"]).entries()?;
    let links = entries
        .iter()
        .filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
    Ok(links
        .filter(|path| top.join(path).join(".git").exists())
        .map(str::to_owned)
        .collect())
}

/// As a submodule is that a setup has checked out, and that nobody has worked in.
fn is_all_on_its_remote(top: &Path) -> bool {
    let git = || Git::at(top).without_hooks();
    let own_commits = git().args([
        "rev-list",
        "-1",
        "--exclude=refs/tags/*",
        "--all",
        "--not",
        "--remotes",
    ]);
    let loose = git().args([
        "status",
        "--porcelain",
        "-z",
        "--untracked-files=normal",
        "--ignored=matching",
    ]);
    let is_spare = |entry: &String| {
        entry
            .strip_prefix("!! ")
            .is_some_and(|path| is_cache(&top.join(path)))
    };
    own_commits.run().is_ok_and(|listed| listed.is_empty())
        && loose
            .entries()
            .is_ok_and(|entries| entries.iter().all(is_spare))
        && nested_repositories(git(), top)
            .is_ok_and(|all| all.iter().all(|path| is_all_on_its_remote(&top.join(path))))
}

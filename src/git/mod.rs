//! Reads and changes git repositories. No other module names git2 or handles its types.
//!
//! Reading goes through git2, which takes no lock and runs nothing that a repository configures.
//! Changing goes through the git program, because git2 ignores hooks, signing, filters and sparse
//! checkouts.

pub mod branch_move;
pub mod checkout;
mod commits;
pub mod compose;
pub mod diff;
mod disk_space;
pub mod edits;
pub mod history;
pub mod hooks;
mod location;
pub mod merge;
mod merge_preview;
pub mod program;
mod queries;
pub mod refs;
mod repo;
pub mod since;
pub mod submodules;
mod trees;
pub mod workspace;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Repository, Tree};

use crate::model::{ObjectId, Time};
use crate::{Error, Result};
pub use commits::{CommitTime, LoadedCommit};
pub use location::Location;
pub use merge_preview::SquashSearch;
pub use repo::{EntryKind, Repo};
pub use trees::{ContentId, LoadedTree, TreeEntryKind};

/// Converts an id to git2's form.
fn oid(repo: &Repo, id: &ObjectId) -> Result<Oid> {
    Ok(Oid::from_str_ext(id.as_str(), repo.raw().object_format())?)
}

fn oids(repo: &Repo, ids: &[ObjectId]) -> Result<Vec<Oid>> {
    ids.iter().map(|id| oid(repo, id)).collect()
}

/// Loads a commit in git2's form.
fn commit<'r>(repo: &'r Repo, id: &ObjectId) -> Result<git2::Commit<'r>> {
    Ok(repo.raw().find_commit(oid(repo, id)?)?)
}

/// Loads the tree with this id, or the tree of the commit with this id.
fn tree<'r>(repo: &'r Repo, id: &ObjectId) -> Result<Tree<'r>> {
    let object = repo.raw().find_object(oid(repo, id)?, None)?;
    Ok(object.peel_to_tree()?)
}

/// Loads the tree at `folder` in `top`. The empty path means `top` itself.
fn subtree<'r>(repo: &'r Repository, top: &Tree, folder: &Path) -> Option<Tree<'r>> {
    let id = if folder.as_os_str().is_empty() {
        top.id()
    } else {
        top.get_path(folder).ok()?.id()
    };
    repo.find_tree(id).ok()
}

/// Returns a blob's size in bytes, without reading its content.
fn blob_size(repo: &Repository, blob: Oid) -> Result<usize, git2::Error> {
    let (size, _kind) = repo.odb()?.read_header(blob)?;
    Ok(size)
}

/// Returns whether `tip` is `commit` or descends from it.
fn contains(repo: &Repository, tip: Oid, commit: Oid) -> bool {
    tip == commit || repo.graph_descendant_of(tip, commit).unwrap_or(false)
}

/// Views bytes as a path. Git's paths need not be UTF-8.
pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn time_of(time: git2::Time) -> Time {
    Time::from_timestamp(time.seconds(), 0).unwrap_or_default()
}

fn is_sparse_checkout(repo: &Repository) -> Result<bool> {
    let config = repo.config()?;
    Ok(config.get_bool("core.sparseCheckout").unwrap_or(false))
}

/// Reads the user's global attributes or ignore file: the one that `setting` names, or else
/// `default_name` in git's configuration folder.
///
/// When we point that setting at a file of ours, git stops reading the user's, so ours has to
/// start with this text.
fn read_users_file(repo: &Repo, setting: &str, default_name: &str) -> String {
    let config = repo.raw().config().ok();
    config
        .and_then(|config| config.get_path(setting).ok())
        .or_else(|| Some(user_config_dir()?.join("git").join(default_name)))
        .and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default()
}

fn user_config_dir() -> Option<PathBuf> {
    match std::env::var_os("XDG_CONFIG_HOME") {
        Some(dir) => Some(dir.into()),
        None => Some(std::env::home_dir()?.join(".config")),
    }
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::new(format!("git: {}", error.message()))
    }
}

impl From<Oid> for ObjectId {
    fn from(oid: Oid) -> Self {
        Self::from_hex(oid)
    }
}

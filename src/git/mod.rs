//! Git. Reading goes through git2, which takes no lock and runs nothing that a repository
//! configures. Changing goes through the git program, which honours hooks, signing, filters and
//! sparse checkouts where git2 does not.

pub mod audit;
pub mod diff;
pub mod history;
pub mod mainline;
pub mod merge;
pub mod program;
mod queries;
pub mod refs;
mod repo;
mod room;
pub mod shift;
mod tidy;
pub mod work;
pub mod workspace;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Oid, Repository, Tree};

use crate::error::AtPath;
use crate::model::{ObjectId, Time};
use crate::{Error, Result};
pub use repo::{EntryKind, Repo};

/// The folder that loopdeck was pointed at, and the repository around it if there is one.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub root: PathBuf,
    /// The git folder that all worktrees share.
    pub common_dir: Option<PathBuf>,
}

impl Location {
    /// Outside git, the root is the nearest folder for which `is_root` holds, else `dir` itself.
    pub fn find(dir: &Path, is_root: impl Fn(&Path) -> bool) -> Result<Self> {
        let dir = dir
            .canonicalize()
            .at(dir)
            .map_err(|error| error.hint("name a folder that exists"))?;
        if !dir.is_dir() {
            return Err(Error::new(format!("{} is not a folder", dir.display()))
                .hint("name the repository's folder"));
        }
        match Repository::discover(&dir) {
            Ok(repo) => {
                let root = repo.workdir().unwrap_or(repo.path());
                let common_dir = repo.commondir().canonicalize().at(repo.commondir())?;
                Ok(Self {
                    root: root.canonicalize().at(root)?,
                    common_dir: Some(common_dir),
                })
            }
            Err(error) if error.code() == ErrorCode::NotFound => {
                let root = dir
                    .ancestors()
                    .find(|folder| is_root(folder))
                    .unwrap_or(&dir);
                Ok(Self {
                    root: root.to_owned(),
                    common_dir: None,
                })
            }
            Err(error) if error.code() == ErrorCode::Owner => Err(Error::from(error).hint(
                "if you trust it, run: git config --global --add safe.directory <that path>",
            )),
            Err(error) => Err(Error::from(error).hint("`git status` may say more")),
        }
    }

    pub fn open(&self) -> Result<Repo> {
        match self.common_dir {
            Some(_) => Repo::open(&self.root),
            None => Err(Error::new(format!(
                "{} is not in a git repository",
                self.root.display()
            ))),
        }
    }
}

pub fn oid(repo: &Repository, id: &ObjectId) -> Result<Oid> {
    Ok(Oid::from_str_ext(id.as_str(), repo.object_format())?)
}

pub fn commit<'r>(repo: &'r Repository, id: &ObjectId) -> Result<git2::Commit<'r>> {
    Ok(repo.find_commit(oid(repo, id)?)?)
}

pub fn subtree<'r>(repo: &'r Repository, top: &Tree, folder: &Path) -> Option<Tree<'r>> {
    let id = if folder.as_os_str().is_empty() {
        top.id()
    } else {
        top.get_path(folder).ok()?.id()
    };
    repo.find_tree(id).ok()
}

/// Whether `tip` is `commit` or descends from it.
pub fn contains(repo: &Repository, tip: Oid, commit: Oid) -> bool {
    tip == commit || repo.graph_descendant_of(tip, commit).unwrap_or(false)
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(bytes))
}

pub fn time_of(time: git2::Time) -> Time {
    Time::from_timestamp(time.seconds(), 0).unwrap_or_default()
}

/// The text of the user's own attributes or ignore file, which a setting of ours would replace.
fn users_file(repo: &Repository, setting: &str, name: &str) -> String {
    let usual = || {
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config")));
        Some(config?.join("git").join(name))
    };
    let own = repo
        .config()
        .ok()
        .and_then(|config| config.get_path(setting).ok())
        .or_else(usual);
    own.and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default()
}

/// The tree of a commit, or the tree itself.
pub fn tree<'r>(repo: &'r Repository, id: &ObjectId) -> Result<Tree<'r>> {
    Ok(repo.find_object(oid(repo, id)?, None)?.peel_to_tree()?)
}

/// Whether two commits or trees differ outside the state folders.
pub fn differ(
    repo: &Repository,
    dirs: &crate::config::StateDirs,
    old: &ObjectId,
    new: &ObjectId,
) -> Result<bool> {
    Ok(!work::work(repo, dirs, &tree(repo, old)?, &tree(repo, new)?)?.is_empty())
}

pub fn descends(repo: &Repository, tip: &ObjectId, commit: &ObjectId) -> bool {
    oid(repo, tip)
        .is_ok_and(|tip| oid(repo, commit).is_ok_and(|commit| contains(repo, tip, commit)))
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

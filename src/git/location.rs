//! Finds the repository around the folder that loopdeck was pointed at.

use std::path::{Path, PathBuf};

use git2::{ErrorCode, Repository};

use super::Repo;
use crate::{Error, Result};

/// Where a project lies. It need not be in a git repository.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    /// The top of the checkout, or of the project's folder if that is outside git.
    pub root: PathBuf,
    /// The git folder that all worktrees share, or `None` outside git.
    pub common_dir: Option<PathBuf>,
}

impl Location {
    /// Finds the repository that holds `dir`. Outside git, the root is the nearest folder for
    /// which `is_root` holds, or else `dir` itself.
    pub fn find(dir: &Path, is_root: impl Fn(&Path) -> bool) -> Result<Self> {
        let dir = canonicalize(dir).map_err(|error| error.hint("name a folder that exists"))?;
        if !dir.is_dir() {
            return Err(Error::new(format!("{} is not a folder", dir.display()))
                .hint("name the repository's folder"));
        }

        match Repository::discover(&dir) {
            Ok(repo) => {
                let common_dir = canonicalize(repo.commondir())?;
                Ok(Self {
                    root: canonicalize(repo.workdir().unwrap_or(repo.path()))?,
                    common_dir: Some(common_dir),
                })
            }
            Err(error) if error.code() == ErrorCode::NotFound => {
                let root = dir.ancestors().find(|folder| is_root(folder));
                Ok(Self {
                    root: root.unwrap_or(&dir).to_owned(),
                    common_dir: None,
                })
            }
            Err(error) if error.code() == ErrorCode::Owner => Err(Error::from(error).hint(
                "if you trust it, run: git config --global --add safe.directory <that path>",
            )),
            Err(error) => Err(Error::from(error).hint("`git status` may say more")),
        }
    }

    /// Opens the repository. It is an error if there is none.
    pub fn open(&self) -> Result<Repo> {
        if self.common_dir.is_none() {
            return Err(Error::new(format!(
                "{} is not in a git repository",
                self.root.display()
            )));
        }
        Repo::open(&self.root)
    }
}

/// The user sees this error after a mistyped path, so it is kept shorter than `fs_err`'s.
fn canonicalize(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|error| Error::in_file(path, error))
}

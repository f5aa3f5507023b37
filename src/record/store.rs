//! The layout of a repository's folder in the user's state folder.

use std::path::{Path, PathBuf};

use super::identity;
use super::run_dir::RunDir;
use crate::Result;
use crate::disk::{self, FileLock};
use crate::git::Location;
use crate::model::RunId;

/// The folder that holds all that loopdeck has stored about one repository. It lies outside the
/// repository, so nothing in it dirties the checkout, and an agent's sandbox cannot write there.
#[derive(Debug, Clone, PartialEq)]
pub struct RepoStore {
    folder: PathBuf,
}

impl RepoStore {
    /// Finds the repository's store, if it has been given one. This changes nothing in the repository.
    pub fn find(state_dir: &Path, location: &Location) -> Option<Self> {
        identity::find(state_dir, location).map(|folder| Self { folder })
    }

    /// Finds the repository's store in order to write to it, and makes it if there is none.
    pub fn open(state_dir: &Path, location: &Location) -> Result<Self> {
        let store = Self {
            folder: identity::find_or_create(state_dir, location)?,
        };
        disk::create_private_dir(&store.folder)?;
        Ok(store)
    }

    /// Lists the stores of all of the user's repositories.
    pub fn all(state_dir: &Path) -> Vec<Self> {
        let entries = std::fs::read_dir(state_dir.join("repos"))
            .into_iter()
            .flatten();
        let folders = entries.flatten().map(|entry| entry.path());
        folders.map(|folder| Self { folder }).collect()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn journal_path(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
    }

    pub fn queue_path(&self) -> PathBuf {
        self.folder.join("queue.json")
    }

    /// The folder that holds each driven run's events file.
    pub fn events_folder(&self) -> PathBuf {
        self.folder.join("events")
    }

    pub fn events_path(&self, run: &RunId) -> PathBuf {
        self.events_file(&run.file_name())
    }

    /// The events of the run whose id gives this file name.
    pub fn events_file(&self, file_name: &str) -> PathBuf {
        self.events_folder().join(format!("{file_name}.jsonl"))
    }

    pub fn run_dir(&self, run: &RunId) -> RunDir {
        RunDir::new(self.clone(), run.clone())
    }

    /// The folder that stands for the top of a checkout, for the records of driven runs.
    pub fn records_root(&self) -> PathBuf {
        self.folder.join("records")
    }

    /// The folder that holds the worktrees which loopdeck makes for branches.
    pub fn worktrees_folder(&self) -> PathBuf {
        self.folder.join("worktrees")
    }

    /// Waits for the sole right to add or remove a worktree, which git cannot safely do twice at
    /// once.
    pub fn lock_worktrees(&self) -> Result<FileLock> {
        Ok(FileLock::acquire(&self.folder.join("worktrees.lock"))?)
    }
}

//! Drives a run. `next` says what must happen, from the journal alone; the driver does it and appends
//! what came of it. So a run can be killed at any point, and go on from there.

mod approach;
mod attend;
mod call;
mod close;
mod driver;
mod judge;
mod next;
pub mod probe;
mod prompt;
mod purse;
mod route;
mod steps;
#[cfg(test)]
mod tests;
mod tools;
pub mod trial;

use std::path::PathBuf;

use git2::Repository;

use crate::config::{Config, RepoSettings, StateDirs};
use crate::git::Location;
use crate::model::RunId;
use crate::{Error, Result};
pub use close::{clear_away, settle};
pub use driver::drive;

/// The repository in which runs are driven.
pub struct RepoContext<'a> {
    pub config: &'a Config,
    pub location: &'a Location,
    /// The operator's checkout, and never one of ours.
    pub checkout: PathBuf,
    pub repo: Repository,
    pub dirs: StateDirs,
}

impl<'a> RepoContext<'a> {
    pub fn open(config: &'a Config, location: &'a Location) -> Result<Self> {
        let outside = || {
            Error::new(format!(
                "{} is not in a git repository",
                location.root.display()
            ))
            .hint("a run works on a branch; run `git init` and commit first")
        };
        let repo = Repository::open(location.common_dir.as_ref().ok_or_else(outside)?)?;
        let is_ours = config
            .state_dir
            .canonicalize()
            .is_ok_and(|state| location.root.starts_with(state.join("repos")));
        let checkout = repo
            .workdir()
            .filter(|_| is_ours)
            .unwrap_or(&location.root)
            .to_owned();
        Ok(Self {
            dirs: RepoSettings::read(&checkout)?.state_dirs,
            config,
            location,
            checkout,
            repo,
        })
    }
}

/// Holds the records of a run that did no other work, in place of a branch.
pub fn kept_ref(id: &RunId) -> String {
    format!("refs/loopdeck/runs/{id}")
}

/// Under this lies whatever of a run's work was discarded or left unfinished.
fn saved_refs(id: &RunId) -> String {
    format!("refs/loopdeck/saved/{id}")
}

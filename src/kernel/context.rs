//! The repository in which runs are launched and driven.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::Agent;
use crate::config::{Config, RepoSettings, StateDirs};
use crate::git::{Location, Repo, refs};
use crate::model::RunLog;
use crate::record::RepoStore;
use crate::record::run_dir::RunDir;
use crate::spend::caps::Caps;
use crate::{Error, Result};

/// An open git repository, together with the user's settings.
pub struct RepoContext {
    pub config: Arc<Config>,
    pub location: Location,
    /// The operator's checkout, even if loopdeck was started in one of its own worktrees.
    pub checkout: PathBuf,
    /// The git folder that all worktrees share.
    pub git_dir: PathBuf,
    pub repo: Repo,
    /// The folders that hold runs' records, and so never count as work.
    pub dirs: StateDirs,
}

impl RepoContext {
    pub fn open(config: &Arc<Config>, location: &Location) -> Result<Self> {
        let Some(git_dir) = location.common_dir.clone() else {
            return Err(Error::new(format!(
                "{} is not in a git repository",
                location.root.display()
            ))
            .hint("a run works on a branch; run `git init` and commit first"));
        };
        let repo = Repo::open(&git_dir)?;
        let checkout = match repo.checkout() {
            Some(main_checkout) if is_in_a_store(config, &location.root) => {
                main_checkout.to_owned()
            }
            _ => location.root.clone(),
        };
        let dirs = RepoSettings::read(&checkout)?.state_dirs;
        Ok(Self {
            config: config.clone(),
            location: location.clone(),
            checkout,
            git_dir,
            repo,
            dirs,
        })
    }

    /// Opens the repository's store, and makes it if there is none.
    pub fn open_store(&self) -> Result<RepoStore> {
        RepoStore::open(&self.config.state_dir, &self.location)
    }

    /// Refuses to let a run go on that could not, so that no decision is spent on it.
    pub fn require_ready(&self, log: &RunLog) -> Result<()> {
        for name in log.spec.agent.iter().chain(&log.spec.reviewer) {
            Agent::find(&self.config, name, &self.checkout)?;
        }
        Caps::read(&self.config, &self.checkout)?;
        self.require_branch_free(&log.spec.branch, &self.open_store()?.run_dir(&log.id))
    }

    /// A branch that is checked out twice would be moved under the operator's feet.
    pub(super) fn require_branch_free(&self, branch: &str, run_dir: &RunDir) -> Result<()> {
        let runs_worktree = run_dir.worktree().canonicalize().ok();
        for worktree in refs::worktrees(&self.repo)? {
            if worktree.branch.as_deref() == Some(branch)
                && runs_worktree.as_deref() != Some(&worktree.path)
            {
                return Err(Error::new(format!(
                    "{branch} is checked out in {}",
                    worktree.path.display()
                ))
                .hint("switch that to another branch; a run works in a worktree of its own"));
            }
        }
        Ok(())
    }
}

fn is_in_a_store(config: &Config, path: &Path) -> bool {
    config
        .state_dir
        .canonicalize()
        .is_ok_and(|state_dir| path.starts_with(state_dir.join("repos")))
}

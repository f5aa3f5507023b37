//! The repository in which runs are launched and driven.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::{self, Agent};
use crate::config::{Config, StateDirs};
use crate::git::hooks::HooksFolder;
use crate::git::{Location, Repo, refs};
use crate::model::{ObjectId, RunLog, RunSpec, Settled};
use crate::record::RepoStore;
use crate::record::run_dir::RunDir;
use crate::room::{CleanRoom, Sandbox, hooks};
use crate::sources::settings;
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
    /// The base that the settings name, if they do.
    base_name: Option<String>,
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
        let settings = settings::read(config, &checkout)?;
        Ok(Self {
            config: config.clone(),
            location: location.clone(),
            checkout,
            git_dir,
            repo,
            dirs: settings.state_dirs,
            base_name: settings.base,
        })
    }

    /// Opens the repository's store, and makes it if there is none.
    pub fn open_store(&self) -> Result<RepoStore> {
        RepoStore::open(&self.config.state_dir, &self.location)
    }

    /// Returns the latest commit that both the base and `commit` have.
    pub fn shared_with_base(&self, commit: &ObjectId) -> Option<ObjectId> {
        let (_, base_tip) = self.repo.base(self.base_name.as_deref()).ok()??;
        self.repo.fork_point(&base_tip, commit).ok()
    }

    /// Whether the operator has merged the run's work, here or by a merge that git shows.
    pub fn has_merged(&self, log: &RunLog) -> bool {
        let tip = log.closing.as_ref().map(|closing| &closing.tip);
        log.settled() == Some(Settled::Merged)
            || (log.has_left_work()
                && tip.is_some_and(|tip| self.shared_with_base(tip).as_ref() == Some(tip)))
    }

    /// Returns the maker of clean rooms for work that builds on `base`.
    pub fn clean_room(&self, base: &ObjectId, setup: Option<String>) -> Result<CleanRoom> {
        let store = self.open_store()?;
        Ok(CleanRoom {
            sandbox: Sandbox::open(&self.config, &self.checkout, Some(&store))?,
            config: self.config.clone(),
            checkout: self.checkout.clone(),
            git_dir: self.git_dir.clone(),
            base: base.clone(),
            store,
            setup,
        })
    }

    /// Whether any hook would look at a commit on top of `base`.
    pub fn has_hooks(&self, base: &ObjectId, is_merge: bool) -> bool {
        HooksFolder::of(&self.repo).has_any(
            &self.repo,
            base,
            &self.checkout,
            hooks::names(is_merge),
        )
    }

    /// The names of a run's maker and reviewer. One that was started without agents gets the user's
    /// default ones when its work is sent back, or conflicts.
    pub(super) fn agents_of(&self, spec: &RunSpec) -> Result<(String, String)> {
        let maker = spec.agent.as_deref().or(spec.reviewer.as_deref());
        Ok((
            agent::choose_maker(&self.config, maker)?,
            agent::choose_reviewer(&self.config, spec.reviewer.as_deref(), maker)?,
        ))
    }

    /// Returns the same, and refuses unless both can be started.
    pub fn require_agents(&self, spec: &RunSpec) -> Result<(String, String)> {
        let (maker, reviewer) = self.agents_of(spec)?;
        for name in [&maker, &reviewer] {
            Agent::find(&self.config, name, &self.checkout)?;
        }
        Caps::read(&self.config, &self.checkout)?;
        Ok((maker, reviewer))
    }

    /// Refuses to let a run go on that could not, so that no decision is spent on it.
    pub fn require_ready(&self, log: &RunLog) -> Result<()> {
        for name in log.spec.agent.iter().chain(&log.spec.reviewer) {
            Agent::find(&self.config, name, &self.checkout)?;
        }
        Caps::read(&self.config, &self.checkout)?;
        self.require_branch_free(&log.spec.branch, Some(&self.open_store()?.run_dir(&log.id)))
    }

    /// A branch that is checked out twice would be moved under the operator's feet.
    pub fn require_branch_free(&self, branch: &str, run_dir: Option<&RunDir>) -> Result<()> {
        let runs_worktree = run_dir.and_then(|run_dir| run_dir.worktree().canonicalize().ok());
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

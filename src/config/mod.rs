//! Where loopdeck keeps its files, and the settings of the user and of a repository.
//! docs/reference/keys-and-settings.md describes each setting.

mod agents;
mod folders;
mod repo;
mod sandbox;
mod toml_file;
mod user;

use std::path::{Path, PathBuf};

use crate::Result;
pub use agents::{AgentKind, AgentSettings, Billing, Price, Rule, RuleAction};
use folders::{OtherToolDirs, UserDirs};
pub use repo::{
    MergeStyle, REPO_SETTINGS, RLCR_DIR, RecordsPlace, RepoSettings, STATE_DIR, StateDirs,
};
use sandbox::SandboxSettings;
pub use toml_file::{parse_toml, read_toml};
pub use user::{ApproveBy, Limits, OneOrMany, Settings, UserCommand};

/// The user's folders and settings.
#[derive(Debug, Clone)]
pub struct Config {
    /// The folder of what the user writes, such as `config.toml`.
    pub config_dir: PathBuf,
    /// The folder of what loopdeck records, such as the journals and the spend ledger.
    pub state_dir: PathBuf,
    /// The folder of what is safe to delete.
    pub cache_dir: PathBuf,
    pub home: Option<PathBuf>,
    pub other_tools: OtherToolDirs,
    pub settings: Settings,
}

impl Config {
    /// Finds the folders from the environment, and reads the user's settings.
    pub fn from_env() -> Result<Self> {
        Self::without_settings()?.with_settings()
    }

    /// Finds the folders from the environment, and leaves the settings at their defaults.
    pub fn without_settings() -> Result<Self> {
        let home = folders::home();
        let dirs = UserDirs::from_env(home.as_deref())?;
        Ok(Self {
            config_dir: dirs.config,
            state_dir: dirs.state,
            cache_dir: dirs.cache,
            other_tools: OtherToolDirs::from_env(home.as_deref()),
            home,
            settings: Settings::default(),
        })
    }

    /// Reads the settings in the given folders, with no regard to the environment or to other tools.
    pub fn read(config_dir: PathBuf, state_dir: PathBuf, home: Option<PathBuf>) -> Result<Self> {
        let config = Self {
            config_dir,
            cache_dir: state_dir.clone(),
            state_dir,
            home,
            other_tools: OtherToolDirs::default(),
            settings: Settings::default(),
        };
        config.with_settings()
    }

    /// Reads the user's `config.toml`, if there is one.
    pub fn with_settings(mut self) -> Result<Self> {
        self.settings = read_toml(&self.config_dir.join("config.toml"))?.unwrap_or_default();
        if !self.settings.other_tools {
            self.other_tools = OtherToolDirs::default();
        }
        Ok(self)
    }

    /// Returns the settings as they are now, since a console may stay open while they are edited.
    pub fn reread(&self) -> Result<Self> {
        self.clone().with_settings()
    }

    /// Reads only `notify` of the settings, so that the user can be told of a fault in the others.
    pub fn for_notices() -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct OnlyNotify {
            notify: Option<UserCommand>,
        }

        let mut config = Self::without_settings()?;
        let settings: Option<OnlyNotify> = read_toml(&config.config_dir.join("config.toml"))?;
        config.settings.notify = settings.and_then(|settings| settings.notify);
        Ok(config)
    }

    /// Returns the repositories that the user has listed.
    pub fn repositories(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self.settings.repositories.iter();
        listed.map(|path| self.resolve(path))
    }

    /// A path in the settings that is relative, or that begins with `~`, starts at the home folder.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let home = self.home.as_ref().unwrap_or(&self.config_dir);
        home.join(path.strip_prefix("~").unwrap_or(path))
    }
}

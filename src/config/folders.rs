//! Finds the folders of loopdeck and of other tools from the environment.

use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, Xdg};

use crate::{Error, Result};

/// This is the name of loopdeck's folder inside each of the XDG folders.
const APP_FOLDER: &str = "loopdeck";

/// The folders in which loopdeck keeps the user's files.
pub(super) struct UserDirs {
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl UserDirs {
    /// `LOOPDECK_HOME` puts all three in one folder. Otherwise they follow the XDG convention, as
    /// those of most terminal programs do, on macOS too.
    pub fn from_env(home: Option<&Path>) -> Result<Self> {
        if let Some(folder) = path_variable("LOOPDECK_HOME") {
            let folder =
                std::path::absolute(&folder).map_err(|error| Error::in_file(&folder, error))?;
            return Ok(Self {
                config: folder.clone(),
                state: folder.clone(),
                cache: folder,
            });
        }

        let dirs = match home {
            Some(_) => Self::xdg(),
            None => Self::xdg_without_home(),
        };
        dirs.ok_or_else(|| Error::new("HOME is not set").hint("set HOME or LOOPDECK_HOME"))
    }

    fn xdg() -> Option<Self> {
        let xdg = Xdg::new().ok()?;
        Some(Self {
            config: xdg.config_dir().join(APP_FOLDER),
            state: xdg.state_dir()?.join(APP_FOLDER),
            cache: xdg.cache_dir().join(APP_FOLDER),
        })
    }

    /// Takes only the folders that variables name. Without `HOME`, etcetera would look the user up in
    /// the password database, and a process with a cleared environment would reach their real files.
    fn xdg_without_home() -> Option<Self> {
        let folder_in = |variable| {
            let parent = path_variable(variable).filter(|path| path.is_absolute())?;
            Some(parent.join(APP_FOLDER))
        };
        let state = folder_in("XDG_STATE_HOME")?;
        Some(Self {
            config: folder_in("XDG_CONFIG_HOME")?,
            cache: folder_in("XDG_CACHE_HOME").unwrap_or_else(|| state.clone()),
            state,
        })
    }
}

/// The folders in which other tools keep their files. They need not exist.
#[derive(Debug, Clone, Default)]
pub struct OtherToolDirs {
    pub claude: Option<PathBuf>,
    pub codex: Option<PathBuf>,
    pub compass: Option<PathBuf>,
}

impl OtherToolDirs {
    pub(super) fn from_env(home: Option<&Path>) -> Self {
        let find = |variable, name| path_variable(variable).or_else(|| Some(home?.join(name)));
        Self {
            claude: find("CLAUDE_CONFIG_DIR", ".claude"),
            codex: find("CODEX_HOME", ".codex"),
            compass: find("COMPASS_HOME", ".compass"),
        }
    }
}

pub(super) fn home() -> Option<PathBuf> {
    path_variable("HOME")
}

/// Returns the path in an environment variable. An empty variable counts as not set.
fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

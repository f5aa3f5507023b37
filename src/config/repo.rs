//! The settings of a repository, and the folders in it that hold runs.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::{ApproveBy, Config, SandboxSettings, read_toml};
use crate::model::Cap;
use crate::{Error, Result};

/// The name of the settings file at the top of a repository.
pub const REPO_SETTINGS: &str = "loopdeck.toml";

/// The folder in a repository that holds the protocol's runs. It is not the user's state folder.
pub const STATE_DIR: &str = "_loopstate";

/// The folder that holds humanize's runs. Nothing else in `.humanize` does.
pub const RLCR_DIR: &str = ".humanize/rlcr";
const HUMANIZE_DIR: &str = ".humanize";

/// The names of the fields of `RepoSettings`.
const KNOWN_KEYS: [&str; 11] = [
    "base",
    "approve",
    "merge",
    "records",
    "sandbox",
    "state_dirs",
    "setup",
    "check",
    "max_usd",
    "max_usd_day",
    "max_usd_session",
];

/// A repository's `loopdeck.toml`. Agents can write it, so its commands run only when the operator
/// asks for that, and its caps can only lower the user's.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RepoSettings {
    /// The branch that work is merged into.
    pub base: Option<String>,
    pub approve: Option<ApproveBy>,
    pub merge: Option<MergeStyle>,
    pub records: Option<RecordsPlace>,
    /// What the repository asks to have in the sandbox. It counts once the operator has agreed.
    pub sandbox: SandboxSettings,
    pub state_dirs: StateDirs,
    /// The shell command that prepares a fresh worktree, such as `npm ci`.
    pub setup: Option<String>,
    /// The shell command that must succeed for a run to pass, such as `npm test`.
    pub check: Option<String>,
    pub max_usd: Option<Cap>,
    pub max_usd_day: Option<Cap>,
    pub max_usd_session: Option<Cap>,
}

/// How approved work reaches the base.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeStyle {
    /// A merge commit brings in the branch's commits.
    Commit,
    /// One commit holds all of the work.
    Squash,
}

/// Where the records of a driven run end up.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordsPlace {
    /// They stay under a ref of their own.
    Refs,
    /// They are also added to the merge of the run's work.
    Merge,
}

impl RepoSettings {
    /// Reads the repository's settings alone. Unknown keys are ignored.
    pub fn read(root: &Path) -> Result<Self> {
        Ok(read_toml(&root.join(REPO_SETTINGS))?.unwrap_or_default())
    }

    /// Reads the repository's settings, and fills them in from the user's.
    pub fn read_with_users(config: &Config, root: &Path) -> Result<Self> {
        Ok(Self::read(root)?.with_users(config))
    }

    /// Fills in `base`, `merge`, `records` and `approve` from the user's settings.
    pub fn with_users(mut self, config: &Config) -> Self {
        self.base = self.base.or_else(|| config.settings.base.clone());
        self.merge = self.merge.or(config.settings.merge);
        self.records = self.records.or(config.settings.records);
        // An agent can write the repository's file, so it may not undo the user's choice of pull
        // requests.
        if config.settings.approve == Some(ApproveBy::Pr) {
            self.approve = Some(ApproveBy::Pr);
        }
        self
    }

    /// Fails if the file has an unknown key, since a mistyped one would leave a run without its check
    /// or its cap. Looking at runs needs neither, which is why `read` does not mind.
    pub fn require_known_keys(table: &toml::Table, path: &Path) -> Result<()> {
        if let Some(key) = table.keys().find(|key| !KNOWN_KEYS.contains(&key.as_str())) {
            let hint = format!("remove it, or use one of {}", KNOWN_KEYS.join(", "));
            return Err(Error::in_file(path, format!("there is no setting `{key}`")).hint(hint));
        }
        Ok(())
    }
}

/// The folders of a repository that have runs two levels down, as in `_loopstate/<loop>/<run>`. They
/// are `_loopstate`, `.humanize`, and any that the repository's settings add.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Vec<PathBuf>")]
pub struct StateDirs(Vec<PathBuf>);

impl StateDirs {
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Returns the folders in which every file is a run's record, and none is its work. These are the
    /// same folders, except that only a part of `.humanize` is one.
    pub fn records(&self) -> impl Iterator<Item = &Path> {
        self.iter().map(|dir| {
            if dir.as_os_str() == HUMANIZE_DIR {
                Path::new(RLCR_DIR)
            } else {
                dir
            }
        })
    }

    /// Whether a path from the top of the repository is among the runs' records.
    pub fn contains(&self, path: &Path) -> bool {
        self.records().any(|dir| path.starts_with(dir))
    }
}

impl Default for StateDirs {
    fn default() -> Self {
        Self(vec![STATE_DIR.into(), HUMANIZE_DIR.into()])
    }
}

impl TryFrom<Vec<PathBuf>> for StateDirs {
    type Error = String;

    fn try_from(extra_dirs: Vec<PathBuf>) -> Result<Self, String> {
        let mut dirs = Self::default();
        for dir in extra_dirs {
            let dir = normalize(&dir).ok_or_else(|| {
                format!("{} is not a folder inside the repository", dir.display())
            })?;
            if !dirs.iter().any(|listed| dir.starts_with(listed)) {
                dirs.0.push(dir);
            }
        }
        Ok(dirs)
    }
}

/// Returns a relative path without any `.` in it, or `None` if it may lead anywhere but to a folder
/// of the checkout.
fn normalize(dir: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for component in dir.components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) if name != ".git" => normal.push(name),
            _ => return None,
        }
    }
    (!normal.as_os_str().is_empty()).then_some(normal)
}

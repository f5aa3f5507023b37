//! Where loopdeck keeps its files, and the settings of the user and of a repository.

mod agents;

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::AtPath;
use crate::model::Cap;
use crate::{Error, Result};
pub use agents::{AgentKind, AgentSettings, Billing, Price, Rule, RuleAction};

pub const REPO_SETTINGS: &str = "loopdeck.toml";
pub const STATE_DIR: &str = "_loopstate";
/// Of all that humanize keeps in its folder, only this holds runs.
pub const RLCR_DIR: &str = ".humanize/rlcr";
const HUMANIZE_DIR: &str = ".humanize";

/// The user's folders and settings.
#[derive(Debug, Clone)]
pub struct Config {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub home: Option<PathBuf>,
    pub others: Others,
    pub settings: Settings,
}

/// Where other tools keep their files.
#[derive(Debug, Clone, Default)]
pub struct Others {
    pub claude: Option<PathBuf>,
    pub codex: Option<PathBuf>,
    pub compass: Option<PathBuf>,
}

impl Config {
    pub fn from_env() -> Result<Self> {
        Self::unread()?.with_settings()
    }

    /// The folders, with the default settings.
    pub fn unread() -> Result<Self> {
        let var = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = var("HOME");
        let folder = |xdg, usual: &str| {
            if let Some(own) = var("LOOPDECK_HOME") {
                return std::path::absolute(&own).at(&own);
            }
            let parent = var(xdg).filter(|path| path.is_absolute());
            let parent = parent.or_else(|| Some(home.as_ref()?.join(usual)));
            let missing = || Error::new("HOME is not set").hint("set HOME or LOOPDECK_HOME");
            Ok(parent.ok_or_else(missing)?.join("loopdeck"))
        };
        let of_tool = |name, usual: &str| var(name).or_else(|| Some(home.as_ref()?.join(usual)));
        let (claude, codex) = (
            of_tool("CLAUDE_CONFIG_DIR", ".claude"),
            of_tool("CODEX_HOME", ".codex"),
        );
        let state_dir = folder("XDG_STATE_HOME", ".local/state")?;
        Ok(Self {
            config_dir: folder("XDG_CONFIG_HOME", ".config")?,
            cache_dir: folder("XDG_CACHE_HOME", ".cache").unwrap_or(state_dir.clone()),
            others: Others {
                claude,
                codex,
                compass: of_tool("COMPASS_HOME", ".compass"),
            },
            state_dir,
            home,
            settings: Settings::default(),
        })
    }

    pub fn with_settings(self) -> Result<Self> {
        let settings: Settings =
            read_toml(&self.config_dir.join("config.toml"))?.unwrap_or_default();
        Ok(Self {
            others: if settings.other_tools {
                self.others
            } else {
                Others::default()
            },
            settings,
            ..self
        })
    }

    /// The user's list. A relative path starts at the home folder, as does one with `~`.
    pub fn repositories(&self) -> impl Iterator<Item = PathBuf> {
        let home = self.home.as_ref().unwrap_or(&self.config_dir);
        self.settings
            .repositories
            .iter()
            .map(|path| home.join(path.strip_prefix("~").unwrap_or(path)))
    }

    /// Knows of no other tool's files.
    pub fn read(config_dir: PathBuf, state_dir: PathBuf, home: Option<PathBuf>) -> Result<Self> {
        let (others, settings) = Default::default();
        Self {
            config_dir,
            cache_dir: state_dir.clone(),
            state_dir,
            home,
            others,
            settings,
        }
        .with_settings()
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub repositories: Vec<PathBuf>,
    pub base: Option<String>,
    pub approve: Option<ApproveBy>,
    pub theme: String,
    pub bell: bool,
    pub notify: Option<UserCommand>,
    pub resume_command: Option<UserCommand>,
    pub quiet_after_minutes: u32,
    pub rescan_seconds: NonZeroU32,
    pub keys: BTreeMap<String, OneOrMany>,
    pub agent: Option<String>,
    pub reviewer: Option<String>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub limits: Limits,
    pub commit_hooks: bool,
    pub rules: Vec<Rule>,
    pub max_usd: Option<Cap>,
    pub max_usd_day: Option<Cap>,
    pub max_usd_session: Option<Cap>,
    pub billing: Billing,
    pub prices: BTreeMap<String, Price>,
    /// Whether Claude Code, Codex and compass are looked for.
    pub other_tools: bool,
}

/// What approving a merge gate does.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApproveBy {
    Merge,
    Pr,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub agent_seconds: NonZeroU32,
    pub command_seconds: NonZeroU32,
    pub output_mib: NonZeroU32,
    /// The first wait after a rate limit. It doubles each time.
    pub backoff_seconds: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            agent_seconds: positive(3_600),
            command_seconds: positive(1_800),
            output_mib: positive(64),
            backoff_seconds: 2,
        }
    }
}

fn positive(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN)
}

impl Settings {
    pub fn is_subscription(&self) -> bool {
        self.billing == Billing::Subscription
    }

    pub fn quiet_after(&self) -> chrono::TimeDelta {
        chrono::TimeDelta::minutes(self.quiet_after_minutes.into())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            repositories: vec![],
            base: None,
            approve: None,
            theme: "terminal".into(),
            bell: true,
            notify: None,
            resume_command: None,
            quiet_after_minutes: 10,
            rescan_seconds: positive(30),
            keys: BTreeMap::new(),
            agent: None,
            reviewer: None,
            agents: BTreeMap::new(),
            limits: Limits::default(),
            commit_hooks: true,
            rules: vec![],
            max_usd: None,
            max_usd_day: None,
            max_usd_session: None,
            billing: Billing::Api,
            prices: BTreeMap::new(),
            other_tools: true,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// A command from the user's settings. It is given one more argument when it runs.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "OneOrMany")]
pub struct UserCommand {
    /// The first word as the user wrote it.
    pub name: String,
    /// That word names a program, and is not some piece of shell syntax.
    pub is_plain: bool,
    pub program: String,
    pub args: Vec<String>,
}

impl TryFrom<OneOrMany> for UserCommand {
    type Error = &'static str;

    fn try_from(given: OneOrMany) -> Result<Self, Self::Error> {
        let first = given
            .as_slice()
            .first()
            .and_then(|first| first.split_whitespace().next());
        let name = first.ok_or("the command is empty")?.to_owned();
        Ok(match given {
            OneOrMany::Many(mut args) => Self {
                name: args[0].clone(),
                is_plain: true,
                program: args.remove(0),
                args,
            },
            OneOrMany::One(line) => {
                // The extra argument is a parameter of the script, so the shell never parses it.
                let script = if line.contains("$1") {
                    line
                } else {
                    format!("{} \"$1\"", line.trim())
                };
                let is_plain = name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_./".contains(c))
                    && !["cd", "exec", "export", "if", "."].contains(&name.as_str());
                Self {
                    name,
                    is_plain,
                    program: "sh".into(),
                    args: vec!["-c".into(), script, "sh".into()],
                }
            }
        })
    }
}

/// A repository's `loopdeck.toml`. Agents can write it, so its commands run only when asked for.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RepoSettings {
    pub base: Option<String>,
    pub approve: Option<ApproveBy>,
    pub state_dirs: StateDirs,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub max_usd: Option<Cap>,
    pub max_usd_day: Option<Cap>,
    pub max_usd_session: Option<Cap>,
}

impl RepoSettings {
    pub fn read(root: &Path) -> Result<Self> {
        Ok(read_toml(&root.join(REPO_SETTINGS))?.unwrap_or_default())
    }

    /// Reads the repository's settings, and fills them in from the user's.
    pub fn read_with_users(config: &Config, root: &Path) -> Result<Self> {
        let mut settings = Self::read(root)?;
        settings.base = settings.base.or_else(|| config.settings.base.clone());
        // An agent can write the repository's file, so that may not undo the user's choice of pull requests.
        if config.settings.approve == Some(ApproveBy::Pr) {
            settings.approve = Some(ApproveBy::Pr);
        }
        Ok(settings)
    }

    /// A mistyped key would leave a run without its check or its cap. Looking at runs needs neither.
    pub fn require_known_keys(root: &Path) -> Result<()> {
        const KEYS: [&str; 8] = [
            "base",
            "approve",
            "state_dirs",
            "setup",
            "check",
            "max_usd",
            "max_usd_day",
            "max_usd_session",
        ];
        let path = root.join(REPO_SETTINGS);
        match read_toml::<toml::Table>(&path)?
            .unwrap_or_default()
            .keys()
            .find(|key| !KEYS.contains(&key.as_str()))
        {
            Some(key) => Err(Error::new(format!(
                "{}: there is no setting `{key}`",
                path.display()
            ))
            .hint(format!("remove it, or use one of {}", KEYS.join(", ")))),
            None => Ok(()),
        }
    }
}

/// The folders that hold runs, two levels down: `_loopstate`, humanize's, and any that the repository adds.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Vec<PathBuf>")]
pub struct StateDirs(Vec<PathBuf>);

impl StateDirs {
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Those in which everything is a run's record, and nothing its work.
    pub fn records(&self) -> impl Iterator<Item = &Path> {
        self.iter().map(|dir| {
            if dir.as_os_str() == HUMANIZE_DIR {
                Path::new(RLCR_DIR)
            } else {
                dir
            }
        })
    }

    pub fn hold(&self, path: &Path) -> bool {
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

    fn try_from(given: Vec<PathBuf>) -> Result<Self, String> {
        let mut dirs = Self::default();
        for dir in given {
            let parts = || dir.components().filter(|part| *part != Component::CurDir);
            let inside =
                parts().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
            if !inside || parts().next().is_none() {
                return Err(format!(
                    "{} is not a folder inside the repository",
                    dir.display()
                ));
            }
            let dir: PathBuf = parts().collect();
            if !dirs.iter().any(|known| dir.starts_with(known)) {
                dirs.0.push(dir);
            }
        }
        Ok(dirs)
    }
}

const MAX_TOML: usize = 256 << 10;

/// `None` where there is no such file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut bytes = vec![];
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_TOML as u64 * 2).read_to_end(&mut bytes))
        .at(path)?;
    parse_toml(&encoding_rs::UTF_8.decode(&bytes).0, path).map(Some)
}

pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    if text.len() > MAX_TOML {
        return Err(Error::new(format!(
            "{}: it is over the limit of {} KiB",
            path.display(),
            MAX_TOML >> 10
        ))
        .hint("shorten it"));
    }
    toml::from_str(text).map_err(|error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        Error::new(format!(
            "{}:{line}: {}",
            path.display(),
            error.message().trim()
        ))
        .hint("correct or remove that line")
    })
}

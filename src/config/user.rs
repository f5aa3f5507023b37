//! The user's settings, from `config.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use chrono::TimeDelta;
use serde::Deserialize;

use super::{AgentSettings, Billing, MergeStyle, Price, RecordsPlace, Rule, SandboxSettings};
use crate::model::Cap;

/// A command may start with one of these words of the shell's, which no program on `PATH` answers to.
const SHELL_WORDS: [&str; 5] = ["cd", "exec", "export", "if", "."];

/// The user's `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Further repositories to show, as they were written. `Config::repositories` resolves them.
    pub repositories: Vec<PathBuf>,
    /// The branch that work is merged into, unless a repository names its own.
    pub base: Option<String>,
    pub approve: Option<ApproveBy>,
    pub records: Option<RecordsPlace>,
    /// How approved work reaches the base, unless the repository says.
    pub merge: Option<MergeStyle>,
    pub sandbox: SandboxSettings,
    pub theme: String,
    /// The terminal's bell rings when a gate opens.
    pub bell: bool,
    /// The console takes clicks and the wheel.
    pub mouse: bool,
    /// The command that is run for each new gate and each failure. It is given a one-line message.
    pub notify: Option<UserCommand>,
    /// The agent that is opened to resume a watched run. It is given the prompt.
    pub resume_command: Option<UserCommand>,
    /// A run without a verdict counts as running for this long after its last write.
    pub quiet_after_minutes: u32,
    /// The console looks at everything again this often, in case it has missed a file event.
    pub rescan_seconds: NonZeroU32,
    /// The keys for each action that is named here. They replace the action's default keys.
    pub keys: BTreeMap<String, OneOrMany>,
    /// The name of the agent that does a driven run's work.
    pub agent: Option<String>,
    /// The name of the agent that reviews that work.
    pub reviewer: Option<String>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub limits: Limits,
    /// The repository's commit hooks are run on a driven node's work.
    pub commit_hooks: bool,
    pub rules: Vec<Rule>,
    /// A tool gate waits for its answer even in a run that was queued or scheduled.
    pub wait: bool,
    /// At most this many of the queue's runs go at once.
    pub max_runs: NonZeroU32,
    /// The cap of a driven run.
    pub max_usd: Option<Cap>,
    pub max_usd_day: Option<Cap>,
    /// The cap of a hooked session in the operator's own agent.
    pub max_usd_session: Option<Cap>,
    pub billing: Billing,
    /// The prices of models, by name. They win over the list prices.
    pub prices: BTreeMap<String, Price>,
    /// The programs, files and variables of Claude Code, Codex and compass are looked for.
    pub other_tools: bool,
}

impl Settings {
    pub fn is_subscription(&self) -> bool {
        self.billing == Billing::Subscription
    }

    pub fn quiet_after(&self) -> TimeDelta {
        TimeDelta::minutes(self.quiet_after_minutes.into())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            repositories: Vec::new(),
            base: None,
            approve: None,
            records: None,
            merge: None,
            sandbox: SandboxSettings::default(),
            theme: "terminal".into(),
            bell: true,
            mouse: false,
            notify: None,
            resume_command: None,
            quiet_after_minutes: 10,
            rescan_seconds: non_zero(30),
            keys: BTreeMap::new(),
            agent: None,
            reviewer: None,
            agents: BTreeMap::new(),
            limits: Limits::default(),
            commit_hooks: true,
            rules: Vec::new(),
            wait: false,
            max_runs: non_zero(2),
            max_usd: None,
            max_usd_day: None,
            max_usd_session: None,
            billing: Billing::Api,
            prices: BTreeMap::new(),
            other_tools: true,
        }
    }
}

/// What approving a merge gate does.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApproveBy {
    /// The branch is merged into the base.
    Merge,
    /// The branch is pushed, and a pull request is opened.
    Pr,
}

/// The limits on each call that a driven run makes.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub agent_seconds: NonZeroU32,
    /// The time limit of a setup, a command node or a check.
    pub command_seconds: NonZeroU32,
    /// A queued or scheduled run waits this long at a tool gate, which is then denied.
    pub tool_gate_seconds: NonZeroU32,
    /// An agent that prints more than this is stopped, and a command's log is cut off here.
    pub output_mib: NonZeroU32,
    /// The first wait after a rate limit or an outage. Later waits double.
    pub backoff_seconds: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            agent_seconds: non_zero(3_600),
            command_seconds: non_zero(1_800),
            tool_gate_seconds: non_zero(600),
            output_mib: non_zero(64),
            backoff_seconds: 2,
        }
    }
}

fn non_zero(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN)
}

/// A setting that may be a string or a list of strings.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(string) => std::slice::from_ref(string),
            Self::Many(strings) => strings,
        }
    }
}

/// A command from the user's settings, which is given one more argument when it runs. The user writes
/// either a line for the shell, or a list of a program and its arguments.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "OneOrMany")]
pub struct UserCommand {
    /// The command's first word, as the user wrote it.
    pub name: String,
    /// `name` is a program that can be looked for, and not a piece of the shell's syntax.
    pub is_plain: bool,
    pub program: String,
    pub args: Vec<String>,
}

impl UserCommand {
    fn from_list(mut words: Vec<String>) -> Self {
        let program = words.remove(0);
        Self {
            name: program.clone(),
            is_plain: true,
            program,
            args: words,
        }
    }

    fn from_shell_line(line: String, name: String) -> Self {
        // The extra argument is a parameter of the script, so the shell never parses it.
        let script = if line.contains("$1") {
            line
        } else {
            format!("{} \"$1\"", line.trim())
        };
        let is_path_char = |c: char| c.is_alphanumeric() || "-_./".contains(c);
        Self {
            is_plain: name.chars().all(is_path_char) && !SHELL_WORDS.contains(&name.as_str()),
            name,
            program: "sh".into(),
            // The last of these becomes the script's `$0`.
            args: vec!["-c".into(), script, "sh".into()],
        }
    }
}

impl TryFrom<OneOrMany> for UserCommand {
    type Error = &'static str;

    fn try_from(setting: OneOrMany) -> Result<Self, Self::Error> {
        let first_word = setting
            .as_slice()
            .first()
            .and_then(|first| first.split_whitespace().next())
            .ok_or("the command is empty")?
            .to_owned();
        Ok(match setting {
            OneOrMany::One(line) => Self::from_shell_line(line, first_word),
            OneOrMany::Many(words) => Self::from_list(words),
        })
    }
}

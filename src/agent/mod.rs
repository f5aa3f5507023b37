//! Agents: finding one by its name, making the command that starts it, and reading what it prints.
//!
//! Each kind of agent is an `Adapter`. An `Agent` is one of those together with the user's settings.

mod adapter;
pub mod answer;
mod choice;
mod claude;
mod claude_rules;
mod codex;
mod errors;
mod presence;
pub mod stream;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use strum::VariantArray;

use crate::config::{AgentKind, AgentSettings, Config};
use crate::hook::HookInput;
use crate::model::{Tier, first_line};
use crate::{Error, Result, process};
use adapter::CommandAgent;
pub use adapter::{Abilities, Adapter, BuiltIn, LaunchOptions, Metering, OwnTool};
pub use choice::{choose_maker, choose_reviewer, names};
pub use errors::outage_of_command;
pub use presence::{refuse_any_agent, refuse_inside_run};

/// How long an agent may take to print its version or to try its sandbox.
const TRIAL_LIMIT: Duration = Duration::from_secs(20);

fn built_in(kind: AgentKind) -> &'static dyn BuiltIn {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
    }
}

/// The agents that loopdeck knows by name, with the preferred one first.
pub fn built_ins() -> impl Iterator<Item = &'static dyn BuiltIn> {
    AgentKind::VARIANTS.iter().copied().map(built_in)
}

/// The files in a repository to which `hook install` adds the hook.
pub fn hook_settings_files() -> Vec<&'static str> {
    built_ins()
        .map(|agent| agent.footprint().hook_settings_file)
        .collect()
}

fn built_in_named(name: &str) -> Option<&'static dyn BuiltIn> {
    built_ins().find(|agent| agent.footprint().program == name)
}

/// Tells which agent has called the hook. The format is Claude Code's, and others add to it.
pub fn sender_of(input: &HookInput) -> &'static dyn BuiltIn {
    built_ins()
        .find(|agent| agent.has_sent(input))
        .unwrap_or(&claude::Claude)
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    pub adapter: &'static dyn Adapter,
    /// This is an absolute path, so that a file of that name on the run's branch is never what runs.
    program: PathBuf,
    args: Vec<String>,
    settings: AgentSettings,
}

impl Agent {
    /// Finds an agent by its name. A relative path in its command starts at the operator's checkout.
    pub fn find(config: &Config, name: &str, checkout: &Path) -> Result<Self> {
        let namesake = built_in_named(name).filter(|_| config.settings.other_tools);
        let settings = match config.settings.agents.get(name) {
            Some(settings) => settings.clone(),
            None if namesake.is_some() => AgentSettings::default(),
            None => return Err(choice::unknown_agent(config, name)),
        };
        let built_in = match settings.kind {
            Some(kind) => Some(built_in(kind)),
            None if settings.command.is_none() => namesake,
            None => None,
        };
        let (words, hint) = match (&settings.command, built_in) {
            (None, Some(agent)) => (vec![agent.footprint().program.into()], "install it".into()),
            (command, _) => (
                command.clone().unwrap_or_default(),
                format!("correct [agents.{name}] in config.toml"),
            ),
        };

        let Some((program, args)) = words.split_first() else {
            return Err(Error::new(format!("the agent {name} has an empty command")).hint(hint));
        };
        let Ok(path) = which::which_in(program, std::env::var_os("PATH"), checkout) else {
            let runs = if name == program {
                String::new()
            } else {
                format!(" runs {program}, which")
            };
            return Err(Error::new(format!(
                "the agent {name}{runs} is not an executable file or on PATH"
            ))
            .hint(hint));
        };
        let adapter: &dyn Adapter = match built_in {
            Some(agent) => agent,
            None => &CommandAgent,
        };
        Ok(Self {
            name: name.into(),
            adapter,
            program: checkout.join(path),
            args: args.to_vec(),
            settings,
        })
    }

    pub fn abilities(&self) -> Abilities {
        self.adapter.abilities()
    }

    /// Makes the command that starts the agent as the user has set it up, with nothing added.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(&self.settings.env);
        command
    }

    /// Makes the command for one call with the hook and the sandbox in force.
    pub fn gated_command(&self, config: &Config, options: &LaunchOptions) -> Command {
        let mut command = self.command();
        self.adapter.configure(&mut command, self, options);
        if let Some(model) = self.model(config, options.tier) {
            command.arg(format!("--model={model}"));
        }
        command
    }

    pub fn own_tools(&self) -> Vec<OwnTool> {
        match self.program.canonicalize() {
            Ok(program) => self.adapter.own_tools(&program),
            Err(_) => vec![],
        }
    }

    /// Its program and arguments, for a person to read.
    pub fn command_line(&self) -> String {
        let mut words = vec![self.program.display().to_string()];
        words.extend_from_slice(&self.args);
        words.join(" ")
    }

    /// The model for a tier. `None` leaves the choice to the agent's own settings.
    pub fn model(&self, config: &Config, tier: Tier) -> Option<String> {
        let chosen = self.settings.models.get(&tier).cloned();
        chosen.or_else(|| self.adapter.default_model(config, tier).map(str::to_owned))
    }

    pub fn version(&self) -> Result<String> {
        let output = process::run(
            self.command().arg("--version").stdin(Stdio::null()),
            TRIAL_LIMIT,
        )?;
        output.require_success()?;
        Ok(first_line(String::from_utf8_lossy(&output.stdout).trim()).to_owned())
    }

    /// Tries whether its sandbox works on this machine, and says why if it does not. A sandbox that
    /// works is tried only once in a process.
    pub fn check_sandbox(&self) -> Result<()> {
        static WORKING: Mutex<Vec<String>> = Mutex::new(vec![]);
        let working = || WORKING.lock().unwrap_or_else(PoisonError::into_inner);
        if working().contains(&self.name) {
            return Ok(());
        }
        if !self.abilities().has_sandbox {
            return Err(Error::new("loopdeck cannot see its commands"));
        }
        if self.settings.sandbox == Some(false) {
            return Err(Error::new("`sandbox` is off in config.toml"));
        }
        if let Some(mut wrapper) = self.adapter.sandbox_wrapper(self)?
            && let Err(error) =
                process::run_quietly(wrapper.args(["/bin/sh", "-c", ":"]), TRIAL_LIMIT)
        {
            let last_line = error.cause.lines().last().unwrap_or_default();
            return Err(Error::new(format!("it does not start: {last_line}"))
                .hint("allow unprivileged user namespaces"));
        }
        working().push(self.name.clone());
        Ok(())
    }
}

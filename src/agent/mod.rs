//! Agents: programs that take a prompt on standard input and print an answer.

pub mod answer;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::config::Config;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Agent {
    pub name: String,
    /// In full, so that a file of that name on the branch is never what runs.
    program: PathBuf,
    args: Vec<String>,
}

/// The agents that can be named, the default one first.
pub fn names(config: &Config) -> Vec<String> {
    let mut names: Vec<_> = config.settings.agents.keys().cloned().collect();
    names.sort_by_key(|name| Some(name) != config.settings.agent.as_ref());
    names
}

fn how_to_add(config: &Config) -> String {
    let path = config.config_dir.join("config.toml");
    format!("add one to {}:\n  [agents.NAME]\n  command = [\"program\", \"argument\"]", path.display())
}

/// The one asked for, else the one in the settings, else the only one that there is.
pub fn choose(config: &Config, asked: Option<&str>) -> Result<String> {
    match (asked.or(config.settings.agent.as_deref()), &names(config)[..]) {
        (Some(name), _) => Ok(name.into()),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err(Error::new("this needs an agent, and none is set up").hint(how_to_add(config))),
        (None, several) => Err(Error::new(format!("there are several agents: {}", several.join(", ")))
            .hint("name one with --agent, or set `agent` in config.toml")),
    }
}

impl Agent {
    /// A relative path is taken from the operator's checkout, `root`.
    pub fn find(config: &Config, name: &str, root: &Path) -> Result<Self> {
        let Some(settings) = config.settings.agents.get(name) else {
            let known = Some(names(config).join(", ")).filter(|known| !known.is_empty());
            let known = known.map(|known| format!("use one of {known}, or ")).unwrap_or_default();
            return Err(Error::new(format!("there is no agent named {name}")).hint(known + &how_to_add(config)));
        };
        let faulty = |cause: String| Error::new(cause).hint(format!("correct [agents.{name}] in config.toml"));
        let (program, args) =
            settings.command.split_first().ok_or_else(|| faulty(format!("the agent {name} has an empty command")))?;
        let found = which::which_in(program, std::env::var_os("PATH"), root).map_err(|_| {
            faulty(format!("the agent {name} runs {program}, which is not an executable file or on PATH"))
        })?;
        Ok(Self { name: name.into(), program: root.join(found), args: args.to_vec() })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }

    pub fn command_line(&self) -> String {
        [&self.program.display().to_string()].into_iter().chain(&self.args).cloned().collect::<Vec<_>>().join(" ")
    }
}

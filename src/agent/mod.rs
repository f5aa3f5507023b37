//! Agents: Claude Code, Codex, and any program that takes a prompt on standard input and prints an answer.

pub mod answer;
pub mod launch;
pub mod stream;

use std::path::{Path, PathBuf};
use std::process::Command;

use strum::VariantArray;

use crate::config::{AgentSettings, Config, Vendor};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Agent {
    pub name: String,
    /// `None` for a program that loopdeck can neither meter nor gate.
    pub vendor: Option<Vendor>,
    /// In full, so that a file of that name on the branch is never what runs.
    program: PathBuf,
    args: Vec<String>,
    settings: AgentSettings,
}

fn built_in(name: &str) -> Option<Vendor> {
    Vendor::VARIANTS
        .iter()
        .copied()
        .find(|vendor| vendor.into_str() == name)
}

/// Those that the user has added, as opposed to tuned.
fn added(config: &Config) -> Vec<&String> {
    let is_added =
        |(name, own): &(&String, &AgentSettings)| own.command.is_some() || built_in(name).is_none();
    config
        .settings
        .agents
        .iter()
        .filter(is_added)
        .map(|(name, _)| name)
        .collect()
}

fn on_path(config: &Config) -> impl Iterator<Item = Vendor> {
    Vendor::VARIANTS
        .iter()
        .copied()
        .filter(|vendor| config.settings.other_tools && which::which(vendor.into_str()).is_ok())
}

/// The agents that can be named, the default one first.
pub fn names(config: &Config) -> Vec<String> {
    let mut names: Vec<_> = added(config).into_iter().cloned().collect();
    let found = on_path(config).map(|vendor| vendor.into_str().to_owned());
    names.extend(found.filter(|name| !added(config).contains(&name)));
    names.sort_by_key(|name| Some(name) != config.settings.agent.as_ref());
    names
}

fn how_to_add(config: &Config) -> String {
    let path = config.config_dir.join("config.toml");
    format!(
        "install Claude Code or Codex, or add one to {}:\n  [agents.NAME]\n  command = [\"program\", \"argument\"]",
        path.display()
    )
}

/// The one asked for, else the one in the settings, else the only one added, else a built-in one.
pub fn choose(config: &Config, asked: Option<&str>) -> Result<String> {
    match (
        asked.or(config.settings.agent.as_deref()),
        &names(config)[..],
    ) {
        (Some(name), _) => Ok(name.into()),
        (None, []) => {
            Err(Error::new("this needs an agent, and none is set up").hint(how_to_add(config)))
        }
        (None, [first, ..]) if added(config).len() < 2 => Ok(first.clone()),
        (None, several) => Err(Error::new(format!(
            "there are several agents: {}",
            several.join(", ")
        ))
        .hint("name one with --agent, or set `agent` in config.toml")),
    }
}

/// The one that is named, else the one that is set, else the one that suits the maker.
pub fn reviewer(config: &Config, named: Option<&str>, maker: Option<&str>) -> Result<String> {
    let chosen = named
        .map(str::to_owned)
        .or(config.settings.reviewer.clone());
    chosen.map_or_else(
        || choose(config, maker).map(|maker| reviewer_for(config, maker)),
        Ok,
    )
}

/// The other vendor's agent, whose blind spots differ. An agent of the user's own may run on a local
/// model, so its work goes to no vendor unasked.
fn reviewer_for(config: &Config, maker: String) -> String {
    let is_plain = |name: &str| {
        config
            .settings
            .agents
            .get(name)
            .is_none_or(|own| own.command.is_none() && own.env.is_empty())
    };
    let vendor = built_in(&maker).filter(|_| is_plain(&maker));
    vendor
        .and_then(|own| on_path(config).find(|other| *other != own))
        .map_or(maker, |other| other.into_str().into())
}

impl Agent {
    /// A relative path is taken from the operator's checkout, `root`.
    pub fn find(config: &Config, name: &str, root: &Path) -> Result<Self> {
        let own = config.settings.agents.get(name).cloned();
        let by_name = built_in(name).filter(|_| config.settings.other_tools);
        let Some(settings) = own.or(by_name.map(|_| AgentSettings::default())) else {
            let known = Some(names(config).join(", ")).filter(|known| !known.is_empty());
            let known = known
                .map(|known| format!("use one of {known}, or "))
                .unwrap_or_default();
            return Err(Error::new(format!("there is no agent named {name}"))
                .hint(known + &how_to_add(config)));
        };
        let vendor = settings
            .kind
            .or(by_name.filter(|_| settings.command.is_none()));
        let hint = match settings.command {
            None if vendor.is_some() => "install it".into(),
            _ => format!("correct [agents.{name}] in config.toml"),
        };
        let faulty = |cause: String| Error::new(cause).hint(&hint);
        let command = settings
            .command
            .clone()
            .unwrap_or(Vec::from_iter(vendor.map(|own| own.into_str().into())));
        let (program, args) = command
            .split_first()
            .ok_or_else(|| faulty(format!("the agent {name} has an empty command")))?;
        let found = which::which_in(program, std::env::var_os("PATH"), root).map_err(|_| {
            let runs = if name == program {
                String::new()
            } else {
                format!(" runs {program}, which")
            };
            faulty(format!(
                "the agent {name}{runs} is not an executable file or on PATH"
            ))
        })?;
        Ok(Self {
            name: name.into(),
            vendor,
            program: root.join(found),
            args: args.to_vec(),
            settings,
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(&self.settings.env);
        command
    }

    pub fn command_line(&self) -> String {
        [&self.program.display().to_string()]
            .into_iter()
            .chain(&self.args)
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

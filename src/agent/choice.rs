//! Which agents there are, and which one makes or reviews where the user names none.

use super::{built_in_named, built_ins};
use crate::config::Config;
use crate::{Error, Result};

/// The agents that can be named here, with the default one first.
pub fn names(config: &Config) -> Vec<String> {
    let mut names = added_by_user(config);
    for program in built_ins_on_path(config) {
        if !names.iter().any(|name| name == program) {
            names.push(program.into());
        }
    }
    names.sort_by_key(|name| Some(name) != config.settings.agent.as_ref());
    names
}

/// Chooses the maker: the one asked for, else the one in the settings, else the only one that the
/// user has added, else a built-in one.
pub fn choose_maker(config: &Config, asked: Option<&str>) -> Result<String> {
    if let Some(name) = asked.or(config.settings.agent.as_deref()) {
        return Ok(name.into());
    }
    let names = names(config);
    if added_by_user(config).len() > 1 {
        let cause = format!("there are several agents: {}", names.join(", "));
        return Err(Error::new(cause).hint("name one with --agent, or set `agent` in config.toml"));
    }
    names.into_iter().next().ok_or_else(|| {
        Error::new("this needs an agent, and none is set up").hint(how_to_add(config))
    })
}

/// Chooses the reviewer: the one asked for, else the one in the settings, else another vendor's
/// agent, whose blind spots differ from the maker's, else the maker's own kind.
pub fn choose_reviewer(
    config: &Config,
    asked: Option<&str>,
    asked_maker: Option<&str>,
) -> Result<String> {
    if let Some(name) = asked.or(config.settings.reviewer.as_deref()) {
        return Ok(name.into());
    }
    let maker = choose_maker(config, asked_maker)?;
    // An agent that the user has changed may run on a local model, so its work goes to no vendor unasked.
    let is_changed = config
        .settings
        .agents
        .get(&maker)
        .is_some_and(|agent| agent.command.is_some() || !agent.env.is_empty());
    if is_changed || built_in_named(&maker).is_none() {
        return Ok(maker);
    }
    let other_vendor = built_ins_on_path(config).find(|program| *program != maker);
    Ok(other_vendor.map_or(maker, str::to_owned))
}

/// The error for a name that is no agent's.
pub(super) fn unknown_agent(config: &Config, name: &str) -> Error {
    let names = names(config);
    let hint = if names.is_empty() {
        how_to_add(config)
    } else {
        format!("use one of {}, or {}", names.join(", "), how_to_add(config))
    };
    Error::new(format!("there is no agent named {name}")).hint(hint)
}

/// The agents in the settings, apart from those that only tune a built-in one.
fn added_by_user(config: &Config) -> Vec<String> {
    let agents = config.settings.agents.iter();
    agents
        .filter(|(name, agent)| agent.command.is_some() || built_in_named(name).is_none())
        .map(|(name, _)| name.clone())
        .collect()
}

fn built_ins_on_path(config: &Config) -> impl Iterator<Item = &'static str> {
    let programs = built_ins().map(|agent| agent.footprint().program);
    programs.filter(|program| config.settings.other_tools && which::which(program).is_ok())
}

fn how_to_add(config: &Config) -> String {
    let path = config.config_dir.join("config.toml");
    format!(
        "install Claude Code or Codex, or add one to {}:\n  [agents.NAME]\n  command = [\"program\", \"argument\"]",
        path.display()
    )
}

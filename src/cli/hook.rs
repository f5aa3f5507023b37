//! `loopdeck hook` answers an agent before each of its tool calls. Its subcommands add the hook to
//! the agents' settings, and take it out again.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use fs_err as fs;

use super::output;
use super::startup::RepoSelection;
use crate::board::Project;
use crate::git::Repo;
use crate::hook::{self, HookInput, HookReply, install, watched};
use crate::{Error, Result, actions, agent, disk};

/// Most inputs fit in this, and so are read without growing the buffer.
const USUAL_INPUT_BYTES: usize = 4_096;

#[derive(Args, Default)]
pub struct HookArgs {
    #[command(subcommand)]
    pub change: Option<HookChange>,
    // In a driven run, the driver listens on this port and answers for the hook.
    #[arg(long, hide = true)]
    port: Option<u16>,
}

#[derive(Subcommand, Clone, Copy)]
pub enum HookChange {
    /// Add the hook to this repository's local settings for Claude Code and Codex
    Install,
    /// Take it out again
    Uninstall,
}

pub fn run(repos: &RepoSelection, args: &HookArgs) -> Result<ExitCode> {
    match args.change {
        None => answer_agent(args.port)?,
        Some(HookChange::Install) => install_hook(&repos.project()?)?,
        Some(HookChange::Uninstall) => uninstall_hook(&repos.project()?)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The agent waits for this before every tool call, so nothing is loaded here that the call may not
/// need.
fn answer_agent(driver_port: Option<u16>) -> Result<()> {
    if io::stdin().is_terminal() {
        return Err(Error::new("Claude Code and Codex run this command")
            .hint("`loopdeck hook install` sets that up"));
    }
    let mut input = Vec::with_capacity(USUAL_INPUT_BYTES);
    io::stdin()
        .take(hook::MAX_INPUT_BYTES)
        .read_to_end(&mut input)?;

    let reply = match driver_port {
        Some(port) => hook::relay(port, &input)?,
        // This is the installed hook inside a driven run, whose own hook gets the same call.
        None if std::env::var_os(hook::TOKEN_VARIABLE).is_some() => return Ok(()),
        None => reply_in_watched_session(&HookInput::parse(&input)?),
    };
    if reply.is_empty() {
        return Ok(());
    }
    output::print_line(&reply)
}

fn reply_in_watched_session(input: &HookInput) -> String {
    let sender = agent::sender_of(input);
    let reply = watched::serve(input, sender.footprint().program)
        .unwrap_or_else(|error| HookReply::Halt(error.to_string()));
    sender.render_hook_reply(reply, input.event)
}

fn install_hook(project: &Project) -> Result<()> {
    let settings_files = agent::hook_settings_files();
    let changed = install::set(&project.location.root, &settings_files, true)?;
    if let Ok(repo) = project.location.open() {
        // The files name a path on this machine, so they are not for committing.
        for file in settings_files {
            if repo.would_track(file.as_ref()) {
                exclude_from_git(&repo, file)?;
            }
        }
    }

    let summary = if changed.is_empty() {
        "The hook is installed already.".to_owned()
    } else {
        format!("Added the hook to {}.", changed.join(" and "))
    };
    output::print_line(&format!(
        "{summary}\nIt takes effect in new sessions. Codex skips it until you trust this folder, \
         and the hook under /hooks."
    ))
}

fn exclude_from_git(repo: &Repo, file: &str) -> Result<()> {
    let exclude_file = repo.exclude_file();
    if let Some(folder) = exclude_file.parent() {
        fs::create_dir_all(folder)?;
    }
    write!(disk::open_to_append(&exclude_file)?, "\n/{file}\n")?;
    Ok(())
}

fn uninstall_hook(project: &Project) -> Result<()> {
    // An agent may not rid itself of its gates and caps.
    actions::require_operator()?;
    let changed = install::set(&project.location.root, &agent::hook_settings_files(), false)?;
    if changed.is_empty() {
        return output::print_line("The hook is not installed here.");
    }
    output::print_line(&format!("Took the hook out of {}.", changed.join(" and ")))
}

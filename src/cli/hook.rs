//! `loopdeck hook` and `loopdeck gate`: how agents and scripts reach a person.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};

use strum::VariantArray;

use crate::board::Project;
use crate::error::AtPath;
use crate::hook::{self, HookInput, HookReply, install, watched};
use crate::model::{Act, ApprovalClass, ApprovalNeed, LiveGate, Question, RunId, truncate};
use crate::pages::text::clean;
use crate::record::live_gates;
use crate::{Error, Result, actions, agent};

#[derive(Args, Default)]
pub struct Options {
    #[command(subcommand)]
    pub change: Option<Change>,
    #[arg(long, hide = true)]
    port: Option<u16>,
}

#[derive(Subcommand, Clone, Copy, PartialEq)]
pub enum Change {
    /// Add the hook to this repository's local settings for Claude Code and Codex
    Install,
    /// Take it out again
    Uninstall,
}

pub fn serve(options: &Options) -> Result<()> {
    if std::io::stdin().is_terminal() {
        return Err(Error::new("Claude Code and Codex run this command")
            .hint("`loopdeck hook install` sets that up"));
    }
    let mut bytes = Vec::with_capacity(4_096);
    std::io::stdin()
        .take(hook::MAX_INPUT_BYTES)
        .read_to_end(&mut bytes)?;
    let reply = match options.port {
        Some(port) => hook::relay(port, &bytes)?,
        // The driver's own hook has this call too.
        None if std::env::var_os(hook::TOKEN_VARIABLE).is_some() => String::new(),
        None => {
            let input = HookInput::parse(&bytes)?;
            let sender = agent::sender_of(&input);
            let reply = watched::serve(&input, sender.footprint().program)
                .unwrap_or_else(|error| HookReply::Halt(error.to_string()));
            sender.render_hook_reply(reply, input.event)
        }
    };
    if reply.is_empty() {
        Ok(())
    } else {
        super::print(|out| writeln!(out, "{reply}"))
    }
}

pub fn change(project: &Project, change: Change) -> Result<()> {
    let (root, is_wanted) = (&project.location.root, change == Change::Install);
    if !is_wanted {
        actions::require_operator()?;
    }
    let changed = install::set(root, &agent::hook_settings_files(), is_wanted)?;
    if let Some(repo) = project.location.open().ok().filter(|_| is_wanted) {
        // They name a path on this machine, so they are not for committing.
        let exclude = repo.commondir().join("info/exclude");
        for file in agent::hook_settings_files()
            .into_iter()
            .filter(|file| !repo.is_path_ignored(file).unwrap_or(true))
        {
            let open = || {
                std::fs::File::options()
                    .append(true)
                    .create(true)
                    .open(&exclude)
            };
            std::fs::create_dir_all(repo.commondir().join("info"))
                .and_then(|()| write!(open()?, "\n/{file}\n"))
                .at(&exclude)?;
        }
    }
    super::print(|out| match (is_wanted, changed.join(" and ")) {
        (true, files) => {
            let what = if files.is_empty() {
                "The hook is installed already.".into()
            } else {
                format!("Added the hook to {files}.")
            };
            writeln!(
                out,
                "{what}\nIt takes effect in new sessions. Codex skips it until you trust this folder, and the hook under /hooks."
            )
        }
        (false, files) if files.is_empty() => writeln!(out, "The hook is not installed here."),
        (false, files) => writeln!(out, "Took the hook out of {files}."),
    })
}

#[derive(Args)]
pub struct GateOptions {
    /// operator, migration or production
    #[arg(long, default_value = "operator", value_parser = class)]
    class: ApprovalClass,
    /// What you want to do, and why
    why: String,
}

fn class(word: &str) -> Result<ApprovalClass, &'static str> {
    let found = ApprovalClass::VARIANTS
        .iter()
        .find(|class| class.into_str().eq_ignore_ascii_case(word));
    found
        .copied()
        .ok_or("use operator, migration or production")
}

pub fn gate(
    project: &Project,
    here: &Path,
    GateOptions { class, why }: GateOptions,
) -> Result<ExitCode> {
    if why.trim().is_empty() {
        return Err(Error::new("a gate needs a reason").hint("say what you want to do"));
    }
    let repo = project.location.open().ok();
    let branch = repo.as_ref().and_then(|repo| {
        Some(
            repo.head()
                .ok()
                .filter(git2::Reference::is_branch)?
                .shorthand()
                .ok()?
                .to_owned(),
        )
    });
    let run = std::env::var("LOOPDECK_RUN")
        .ok()
        .filter(|run| run.contains('/'))
        .map(RunId::from);
    let question = Question::Step(ApprovalNeed {
        class,
        why: truncate(&why, 10_000).into(),
    });
    let ask = LiveGate {
        run,
        branch,
        ..LiveGate::new(
            format!("process {}", std::process::id()),
            &here.canonicalize()?,
            question,
        )
    };
    let checkout = project
        .context()
        .map_or(project.location.root.clone(), |site| site.checkout);
    eprintln!(
        "Waiting for a person in {}: loopdeck approve {}",
        clean(&checkout.to_string_lossy()),
        clean(&ask.gate_id())
    );
    let answer = crate::record::RepoStore::open(&project.config.state_dir, &project.location).and_then(|store| live_gates::ask(&store, ask, || false)).map_err(|error| {
        error.hint("in a sandbox, give `loopdeck gate …` as a command by itself, with no && or script around it")
    })?;
    let is_approved = answer
        .as_ref()
        .is_some_and(|answer| matches!(answer.act, Act::Permit { .. }));
    let why = answer
        .and_then(|answer| Some(format!(": {}", clean(answer.why.as_ref()?))))
        .unwrap_or(".".into());
    super::print(|out| {
        writeln!(
            out,
            "{}{why}",
            if is_approved { "Approved" } else { "Rejected" }
        )
    })?;
    Ok(u8::from(!is_approved).into())
}

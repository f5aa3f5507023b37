//! `loopdeck check`

use std::io::Write;
use std::process::ExitCode;

use clap::Args;

use super::{Format, json, lookup};
use crate::actions::check::{self, CheckReport, CheckedCommand};
use crate::actions::{self};
use crate::board::{self, Project};
use crate::kernel::check::ProjectCommands;
use crate::model::Board;
use crate::pages::{Page, Role, launch, span};
use crate::process::Cancel;
use crate::{Error, Result};

#[derive(Args)]
pub struct Options {
    /// Check this gate's commit [default: the base's]
    gate: Option<String>,
    /// Check this branch or commit
    #[arg(long, value_name = "REV", conflicts_with = "gate")]
    at: Option<String>,
    /// The command [default: the run's own, or `check` in loopdeck.toml]
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Prepares the fresh worktree first
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn run(project: &Project, options: Options) -> Result<ExitCode> {
    // An agent could otherwise record a pass of `true` on its own work.
    actions::require_operator()?;
    let (commit, known) = match &options.gate {
        Some(name) => {
            let board = board::read(std::slice::from_ref(project));
            check::for_gate(project, &board, lookup::gate(&board, name)?)?
        }
        None => (
            crate::kernel::launch::starting_point(&project.context()?, options.at.as_deref())?.1,
            check::known(project, &Board::default(), None)?,
        ),
    };
    let chosen = if known.is_proposal {
        ProjectCommands::default()
    } else {
        known.commands.clone()
    };
    let mut checks = if options.check.is_empty() {
        chosen.checks
    } else {
        options.check
    };
    checks.retain(|check| !check.trim().is_empty());
    let commands = ProjectCommands {
        setup: options
            .setup
            .or(chosen.setup)
            .filter(|setup| !setup.trim().is_empty()),
        checks,
    };
    if commands.checks.is_empty() && (commands.setup.is_none() || options.gate.is_some()) {
        let proposal = known
            .commands
            .checks
            .first()
            .map(|check| format!("; {} suggests {check:?}", known.source));
        return Err(Error::new("no check is set").hint(format!(
            "give --check, or set `check` in loopdeck.toml{}",
            proposal.unwrap_or_default()
        )));
    }
    let exits = crate::kernel::check::run(
        &project.context()?,
        &commit,
        &commands,
        &Cancel::on_signals()?,
    )?;
    let passed = exits.iter().all(|(_, exit)| exit.has_passed());
    let tried = CheckReport {
        commit,
        passed,
        commands: exits
            .into_iter()
            .map(|(role, exit)| CheckedCommand { role, exit })
            .collect(),
    };
    if options.format.json {
        json::print(&tried)?;
    } else {
        let mut page = Page::new(super::width());
        page.line([span(
            format!("At {}, in a fresh worktree:", tried.commit.short()),
            Role::Text,
        )]);
        tried
            .commands
            .iter()
            .for_each(|own| launch::exit(&mut page, own.role.into_str(), &own.exit, usize::MAX));
        super::print(|out| write!(out, "{page}"))?;
    }
    Ok(u8::from(!passed).into())
}

//! `loopdeck check` runs the project's setup and check on one commit, in a fresh worktree.

use std::process::ExitCode;

use clap::Args;

use super::output::{self, FormatFlag};
use super::{json, lookup};
use crate::actions::check::{CheckCommands, CheckReport, CheckedCommand};
use crate::board::{self, Project};
use crate::kernel::check::ProjectCommands;
use crate::kernel::launch::starting_point;
use crate::model::{Board, ObjectId};
use crate::pages::{Page, Role, launch, span};
use crate::process::Cancel;
use crate::{Error, Result, actions, kernel};

#[derive(Args)]
pub struct CheckArgs {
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
    format: FormatFlag,
}

pub fn run(project: &Project, args: &CheckArgs) -> Result<ExitCode> {
    // An agent could otherwise record a pass of `true` on its own work.
    actions::require_operator()?;
    let (commit, defaults) = commit_and_defaults(project, args)?;
    let commands = choose_commands(args, &defaults)?;

    let context = project.context()?;
    let exits = kernel::check::run(&context, &commit, &commands, &Cancel::on_signals()?)?;
    let report = CheckReport {
        commit,
        passed: exits.iter().all(|(_, exit)| exit.has_passed()),
        commands: exits
            .into_iter()
            .map(|(role, exit)| CheckedCommand { role, exit })
            .collect(),
    };

    if args.format.json {
        json::print(&report)?;
    } else {
        output::print_page(&page(&report))?;
    }
    Ok(output::success_if(report.passed))
}

/// Returns the commit to check, and the commands that apply to it where no option names others.
fn commit_and_defaults(project: &Project, args: &CheckArgs) -> Result<(ObjectId, CheckCommands)> {
    if let Some(name) = &args.gate {
        let board = board::read(std::slice::from_ref(project));
        return CheckCommands::for_gate(project, &board, lookup::gate(&board, name)?);
    }
    let (_name, commit) = starting_point(&project.context()?, args.at.as_deref())?;
    let defaults = CheckCommands::of_project(project, &Board::default(), None)?;
    Ok((commit, defaults))
}

/// An option replaces its default, and an empty one stands for no command.
fn choose_commands(args: &CheckArgs, defaults: &CheckCommands) -> Result<ProjectCommands> {
    // Nobody has seen a proposal here, so it is only suggested and never run.
    let mut commands = if defaults.is_proposal {
        ProjectCommands::default()
    } else {
        defaults.commands.clone()
    };
    if !args.check.is_empty() {
        commands.checks = args.check.clone();
    }
    if args.setup.is_some() {
        commands.setup = args.setup.clone();
    }
    commands.checks.retain(|check| !check.trim().is_empty());
    commands.setup = commands.setup.filter(|setup| !setup.trim().is_empty());

    // A setup may be tried by itself, but that would be no check of a gate.
    let is_setup_trial = commands.setup.is_some() && args.gate.is_none();
    if commands.checks.is_empty() && !is_setup_trial {
        let mut hint = "give --check, or set `check` in loopdeck.toml".to_owned();
        if let Some(check) = defaults.commands.checks.first() {
            hint += &format!("; {} suggests {check:?}", defaults.source);
        }
        return Err(Error::new("no check is set").hint(hint));
    }
    Ok(commands)
}

fn page(report: &CheckReport) -> Page {
    let mut page = output::new_page();
    let heading = format!("At {}, in a fresh worktree:", report.commit.short());
    page.line([span(heading, Role::Text)]);
    let all_lines = usize::MAX;
    for command in &report.commands {
        launch::exit(&mut page, command.role.into_str(), &command.exit, all_lines);
    }
    page
}

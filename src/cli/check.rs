//! `loopdeck check` runs the project's setup and check on one commit, in a clean room.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use clap::Args;

use super::output::{self, FormatFlag};
use super::{decide, json, lookup, run};
use crate::actions::check::CheckCommands;
use crate::board::{self, Project};
use crate::kernel::check::{CheckReport, CheckTarget, CheckWatcher, ProjectCommands};
use crate::kernel::launch::{in_folder, starting_point};
use crate::model::{ApprovalClass, ApprovalNeed, Board, Gate, LiveGate, Question, one_line};
use crate::pages::text::clean;
use crate::pages::{Page, Role, evidence, launch, span};
use crate::process::Cancel;
use crate::record::live_gates;
use crate::room::relay::GateAnswer;
use crate::rules::proof;
use crate::{Error, Result, actions, kernel, notice};

#[derive(Args)]
pub struct CheckArgs {
    /// Check this gate's commit, or the merged result if the base has moved on [default: the base]
    gate: Option<String>,
    /// Check this branch or commit
    #[arg(long, value_name = "REV", conflicts_with = "gate")]
    at: Option<String>,
    /// The command [default: the run's own, or `check` in loopdeck.toml]
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Prepares the clean room first
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Run only the checks, and not a gate's tests on the base's code
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(project: &Project, current_dir: &Path, args: &CheckArgs) -> Result<ExitCode> {
    // An agent could otherwise record a pass of `true` on its own work.
    actions::require_operator()?;
    let context = project.context()?;
    let folder = run::subfolder(project, current_dir);
    let board = match &args.gate {
        Some(name) => board::read_for_name(std::slice::from_ref(project), name),
        None => Board::default(),
    };
    let (target, defaults) = match &args.gate {
        Some(name) => gate_target(project, &board, lookup::gate(&board, name)?, args)?,
        None => {
            let (_name, commit) = starting_point(&context, args.at.as_deref())?;
            (
                CheckTarget::Commit(commit),
                CheckCommands::of_project(project, &board, None, folder.clone())?,
            )
        }
    };
    let commands = choose_commands(
        args,
        &defaults,
        Path::new(folder.as_deref().unwrap_or_default()),
    )?;

    let cancel = Cancel::on_signals()?;
    let watcher = CheckWatcher {
        cancel: &cancel,
        ask: &|why| ask(project, why, &cancel),
        progress: &show_progress,
    };
    let report = kernel::check::run(&context, &target, &commands, &watcher)?;
    if args.format.json {
        json::print(&report)?;
    } else {
        output::print_page(&page(&report))?;
    }
    Ok(output::success_if(report.passed))
}

fn gate_target<'g>(
    project: &Project,
    board: &Board,
    gate: &'g Gate,
    args: &CheckArgs,
) -> Result<(CheckTarget<'g>, CheckCommands)> {
    let (merge, commands) = CheckCommands::for_gate(project, board, gate)?;
    let proof = gate.evidence.proof.as_ref();
    let was_seen_to_fail = proof.is_some_and(|proof| proof.changes.since_node.is_some());
    let wants_proof = !args.quick && !was_seen_to_fail;
    Ok((CheckTarget::Work { merge, wants_proof }, commands))
}

fn show_progress(step: &str) {
    if io::stderr().is_terminal() {
        eprintln!("Checking: {} …", clean(&one_line(step)));
    }
}

/// Without a terminal, as when the console has started the check, the question is a gate.
fn ask(project: &Project, why: &str, cancel: &Cancel) -> Result<bool> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return decide::is_confirmed(&format!("Go on? {why}."));
    }
    let need = ApprovalNeed {
        class: ApprovalClass::Operator,
        why: why.into(),
    };
    let gate = LiveGate::new(
        "a check".into(),
        &project.location.root,
        Question::Step(need),
    );
    eprintln!(
        "Waiting for a person: loopdeck approve {}",
        clean(&gate.gate_id())
    );
    let context = project.context()?;
    let on_raise = notice::on_raise(&project.config, &context.checkout);
    let answer = live_gates::ask(
        &context.open_store()?,
        gate,
        || cancel.is_raised(),
        on_raise,
    )?;
    Ok(GateAnswer::of(answer.as_deref()).is_approved)
}

/// An option replaces its default, and an empty one stands for no command.
fn choose_commands(
    args: &CheckArgs,
    defaults: &CheckCommands,
    folder: &Path,
) -> Result<ProjectCommands> {
    // Nobody has seen a proposal here, so it is only suggested and never run.
    let mut commands = if defaults.is_proposal {
        ProjectCommands::default()
    } else {
        defaults.commands.clone()
    };
    let typed = |command: &String| (!command.trim().is_empty()).then(|| in_folder(folder, command));
    if !args.check.is_empty() {
        commands.checks = args.check.iter().filter_map(typed).collect();
    }
    if let Some(setup) = &args.setup {
        commands.setup = typed(setup);
    }

    // A setup may be tried by itself, but that would be no check of a gate.
    let is_setup_trial = commands.setup.is_some() && args.gate.is_none();
    if !commands.has_check() && !is_setup_trial {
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
    let mut heading = format!("At {}", report.commit.short());
    if let Some(base) = &report.merged_into {
        heading += &format!(" merged into {}", base.short());
    }
    page.line([span(heading + ", in a clean room:", Role::Text)]);
    launch::check_report(
        &mut page,
        report.exits(),
        report.advice.as_deref(),
        usize::MAX,
    );
    if let Some(proof) = &report.proof {
        evidence::proof(&mut page, proof);
        for flag in proof::flags(proof) {
            page.alert(flag.text, Role::Bad);
        }
    }
    page
}

//! What the commands that act on a gate or a run share: show the plan, ask, and carry it out.

use std::io::{self, BufRead, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use crossterm::clipboard::CopyToClipboard;
use fs_err as fs;
use rustix::termios::{QueueSelector, tcflush};

use super::drive::{self, DriveMode};
use super::{lookup, output};
use crate::actions::check::CheckSubject;
use crate::actions::{self, Consent, Done, Handover, NotePrompt, Plan, Request};
use crate::board::{self, Project};
use crate::model::{Board, Gate, Run};
use crate::pages::text::clean;
use crate::{Error, Result, process};

#[derive(Args)]
pub struct ReasonFlag {
    /// The reason, for the journal
    #[arg(short, long, value_name = "WHY")]
    pub message: Option<String>,
}

/// Reads the board for a command that only a person may give. Anyone else is refused before that.
pub fn read_board_as_person(projects: &[Project]) -> Result<Board> {
    actions::require_person()?;
    Ok(board::read(projects))
}

/// Does the same for a command that is about one named gate.
pub fn read_gate_as_person(projects: &[Project], name: &str) -> Result<Board> {
    actions::require_person()?;
    Ok(board::read_for_name(projects, name))
}

/// Looks a gate up by its name, and carries out a request about it.
pub fn on_gate(
    projects: &[Project],
    name: &str,
    request: impl FnOnce(Arc<Gate>) -> Request,
    note: Option<String>,
) -> Result<ExitCode> {
    let board = read_gate_as_person(projects, name)?;
    let gate = lookup::gate(&board, name)?;
    let project = &projects[gate.repo.0];
    let request = request(gate.clone());
    carry_out(project, &board, request, note, DriveMode::DETACHED)
}

/// Looks a run up by its name, and carries out a request about it. Whether a script may do so
/// depends on the run, and is left to the plan.
pub fn on_run(
    projects: &[Project],
    name: &str,
    request: impl FnOnce(Arc<Run>) -> Request,
    note: Option<String>,
    mode: DriveMode,
) -> Result<ExitCode> {
    let board = board::read_for_name(projects, name);
    let run = lookup::run(&board, name)?;
    let project = &projects[run.repo.0];
    carry_out(project, &board, request(run.clone()), note, mode)
}

/// Prepares a request, asks where its plan wants that, and acts. If a driven run goes on as a
/// result, `mode` says how it is driven.
pub fn carry_out(
    project: &Project,
    board: &Board,
    request: Request,
    note: Option<String>,
    mode: DriveMode,
) -> Result<ExitCode> {
    let plan = checked_plan(project, board, request)?;
    let consent = Consent {
        note: note.unwrap_or_default(),
        ..Consent::default()
    };
    ask_and_act(project, &plan, consent, mode)
}

/// Does the same, after the operator has edited the plan's draft.
pub fn carry_out_edited(
    project: &Project,
    board: &Board,
    request: Request,
    note: Option<String>,
) -> Result<ExitCode> {
    let plan = checked_plan(project, board, request)?;
    let Some(draft) = &plan.draft else {
        return Err(Error::new("there is nothing to edit here")
            .hint("--edit is for a squash's message, or a contract"));
    };
    let file = tempfile::Builder::new()
        .prefix("loopdeck-")
        .suffix(".txt")
        .tempfile()?
        .into_temp_path();
    fs::write(&file, format!("{}\n", draft.text.trim_end()))?;
    process::editor::edit(&file, 1)?;
    let consent = Consent {
        note: note.unwrap_or_default(),
        text: Some(encoding_rs::UTF_8.decode(&fs::read(&file)?).0.into_owned()),
        ..Consent::default()
    };
    ask_and_act(project, &plan, consent, DriveMode::DETACHED).inspect_err(|_| {
        if let Ok(path) = file.keep() {
            eprintln!("What you wrote is kept in {}.", path.display());
        }
    })
}

/// Prepares a request. Any check that must pass first runs now, so that the brief has its result.
fn checked_plan(project: &Project, board: &Board, request: Request) -> Result<Plan> {
    let plan = actions::prepare(project, board, request)?;
    plan.require_authority()?;
    let Some(check) = plan.check_first() else {
        return Ok(plan);
    };
    if matches!(check.subject, CheckSubject::Merge(_)) {
        eprintln!("The base has moved on, so the merged result is checked first.");
    }
    check.run_at_terminal(project)?;
    plan.try_afresh(project)
}

fn ask_and_act(
    project: &Project,
    plan: &Plan,
    mut consent: Consent,
    mode: DriveMode,
) -> Result<ExitCode> {
    if plan.needs_confirmation() {
        confirm(plan, &mut consent)?;
    }

    match actions::carry_out(project, plan, &consent) {
        Ok(done) => finish(project, done, mode),
        Err(error) if error.stale => {
            if let Some(fresh_plan) = plan.afresh(project) {
                eprint!("\n{}\n", fresh_plan.page(output::width()));
            }
            let hint = "nothing was changed; look at it as it is now, then run the command again";
            Err(error.hint(hint))
        }
        Err(error) => Err(error),
    }
}

/// Shows the plan, and asks for a yes and for whatever the consent still lacks.
fn confirm(plan: &Plan, consent: &mut Consent) -> Result<()> {
    if !io::stderr().is_terminal() {
        let cause = "the brief cannot be shown, since standard error is not the terminal";
        return Err(Error::new(cause).hint("run it without redirection"));
    }
    eprintln!("{}", plan.page(output::width()));
    if let Some(draft) = &plan.draft {
        eprintln!("This is {}:\n", draft.name);
        for line in consent.text.as_ref().unwrap_or(&draft.text).lines() {
            eprintln!("    {}", clean(line));
        }
        eprintln!();
    }
    discard_typed_ahead()?;

    if let NotePrompt::Required(prompt) = plan.note
        && consent.note.trim().is_empty()
    {
        consent.note = ask_for_note(plan, prompt)?;
    }
    if plan.wants_amount() {
        let amount = consent.note.trim().trim_start_matches('$');
        eprintln!("The new cap is ${}.", clean(amount));
    }

    if !is_confirmed(&plan.question)? {
        return Err(declined());
    }
    if let Some(name) = &plan.challenge {
        let name = clean(name);
        consent.name = ask(&format!("This is production. Type the run's name, {name}:"))?;
    }
    Ok(())
}

/// What was typed before a brief appeared is no answer to it.
pub fn discard_typed_ahead() -> Result<()> {
    Ok(tcflush(io::stdin(), QueueSelector::IFlush).map_err(io::Error::from)?)
}

/// Asks a question whose answer is no unless the operator says yes.
pub fn is_confirmed(question: &str) -> Result<bool> {
    let reply = ask(&format!("{} [y/N]", clean(question)))?;
    Ok(matches!(&*reply.to_lowercase(), "y" | "yes"))
}

fn ask_for_note(plan: &Plan, prompt: &str) -> Result<String> {
    let (question, hint) = if plan.wants_amount() {
        (format!("{prompt}:"), "an amount is needed")
    } else if matches!(plan.request, Request::Resume(_)) {
        (
            format!("{prompt} Type it:"),
            "a note or a comment is needed",
        )
    } else {
        (format!("{prompt} Type your reason:"), "a reason is needed")
    };
    let note = ask(&question)?;
    // Someone who expected the usual question has not given a reason.
    if matches!(&*note.to_lowercase(), "" | "y" | "yes" | "n" | "no") {
        return Err(declined().hint(hint));
    }
    Ok(note)
}

fn ask(question: &str) -> Result<String> {
    eprint!("{question} ");
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok(line.trim().to_owned())
}

fn declined() -> Error {
    Error::new("nothing was changed")
}

/// Says what was done, and does what the action has left to the command.
fn finish(project: &Project, done: Done, mode: DriveMode) -> Result<ExitCode> {
    if let Some(Handover::Prompt(prompt)) = &done.then {
        writeln!(io::stdout(), "\n{prompt}")?;
        if io::stderr().is_terminal() {
            crossterm::execute!(io::stderr(), CopyToClipboard::to_clipboard_from(prompt))?;
        }
    }
    mode.say(&done.message);

    match done.then {
        Some(Handover::Start(launch)) => {
            // The agent replaces this process, so `exec` returns only if it fails.
            let error = launch.command().exec();
            Err(process::cannot_start("the agent", &error))
        }
        Some(Handover::Drive(lock)) => drive::drive(project, lock, mode),
        _ => Ok(ExitCode::SUCCESS),
    }
}

//! The commands that act on a gate or a run: show the plan, ask, carry it out.

use std::io::{BufRead, IsTerminal, Write};
use std::process::ExitCode;

use crossterm::clipboard::CopyToClipboard;
use rustix::termios::{QueueSelector, tcflush};

use super::lookup;
use super::run::{self, Manner};
use crate::actions::rollback::{self, Target};
use crate::actions::{self, Consent, Done, Handover, Note, Plan, Request};
use crate::board::{self, Project};
use crate::model::{Board, RepoIndex, RunState};
use crate::pages::text::clean;
use crate::{Error, Result, process};

/// A request as typed, with names not yet looked up.
pub enum Ask {
    Approve(String),
    AllowForRun(String),
    /// As `Approve`, where the note is the new cap.
    Raise(String),
    Reject(String),
    Dismiss(String),
    Propose(String),
    Defer(String, String),
    Rollback(String, Target),
    Undo(Option<String>),
    Resume(String),
    Stop(String),
    Note(String),
}

impl Ask {
    fn resolve(self, board: &Board) -> Result<(RepoIndex, Request)> {
        let on_gate = |name: &str, request: fn(_) -> Request| {
            lookup::gate(board, name).map(|gate| (gate.repo, request(gate.clone())))
        };
        let on_run = |name: &str, request: fn(_) -> Request| {
            lookup::run(board, name).map(|run| (run.repo, request(run.clone())))
        };
        match self {
            Self::Approve(name) => on_gate(&name, Request::Approve),
            Self::AllowForRun(name) => on_gate(&name, Request::AllowForRun),
            Self::Raise(name) if lookup::gate(board, &name)?.reached().is_some() => {
                on_gate(&name, Request::Approve)
            }
            Self::Raise(name) => {
                Err(Error::new(format!("{name} is not at a budget gate"))
                    .hint("leave out --max-usd"))
            }
            Self::Reject(name) => on_gate(&name, Request::Reject),
            Self::Dismiss(name) => on_gate(&name, Request::Dismiss),
            Self::Propose(name) => on_gate(&name, Request::Propose),
            Self::Defer(name, finding) => lookup::gate(board, &name)
                .map(|gate| (gate.repo, Request::Defer(gate.clone(), finding))),
            Self::Rollback(name, to) => {
                let run = lookup::run(board, &name)?.clone();
                let work = run.work.clone().ok_or_else(|| rollback::refusal(&run))?;
                Ok((run.repo, Request::Rollback { run, work, to }))
            }
            Self::Resume(name) => on_run(&name, Request::Resume),
            Self::Stop(name) => on_run(&name, Request::Stop),
            Self::Note(name) => on_run(&name, Request::Note),
            Self::Undo(Some(name)) => lookup::run(board, &name)
                .map(|run| (run.repo, Request::Undo(Some(run.id().clone())))),
            Self::Undo(None) => Ok((board.last_decided(), Request::Undo(None))),
        }
    }
}

pub fn run(projects: &[Project], ask: Ask, note: String, manner: Manner) -> Result<ExitCode> {
    if !matches!(ask, Ask::Resume(_) | Ask::Stop(_) | Ask::Note(_)) {
        actions::require_person()?;
    }
    let board = board::read(projects);
    let (repo, request) = ask.resolve(&board)?;
    let project = &projects[repo.0];
    let plan = actions::prepare(project, &board, request)?;
    plan.require_authority()?;
    let consent = if needs_asking(&plan) {
        confirm(&plan, note)?
    } else {
        Consent {
            note,
            name: String::new(),
        }
    };
    match actions::carry_out(project, &plan, &consent) {
        Ok(done) => finish(project, done, manner),
        Err(error) if error.stale => {
            if let Some(afresh) = plan.afresh(project) {
                eprint!("\n{}\n", afresh.page(super::width()));
            }
            Err(error
                .hint("nothing was changed; look at it as it is now, then run the command again"))
        }
        Err(error) => Err(error),
    }
}

/// Closing a gate is typed out in full and can be undone, so it asks only after a warning.
fn needs_asking(plan: &Plan) -> bool {
    let is_grave = match &plan.request {
        // Reopening another harness's run rewrites its ending.
        Request::Resume(run) if run.claims.harness.is_some() && run.verdict.is_some() => true,
        Request::Resume(run) => run.state == RunState::Waiting && plan.needs_person(),
        Request::Approve(_)
        | Request::AllowForRun(_)
        | Request::Rollback { .. }
        | Request::Undo(_)
        | Request::Propose(_)
        | Request::Defer(..) => true,
        _ => false,
    };
    is_grave || !plan.warnings.is_empty()
}

/// The note is asked for here if it is needed and was not given.
fn confirm(plan: &Plan, mut note: String) -> Result<Consent> {
    if !std::io::stderr().is_terminal() {
        return Err(Error::new(
            "the brief cannot be shown, since standard error is not the terminal",
        )
        .hint("run it without redirection"));
    }
    eprintln!("{}", plan.page(super::width()));
    // What was typed before the brief appeared is no answer to it.
    tcflush(std::io::stdin(), QueueSelector::IFlush).map_err(std::io::Error::from)?;
    let declined = || Error::new("nothing was changed");
    if let (Note::Required(prompt), "") = (plan.note, note.trim()) {
        let ending = if plan.wants_amount() {
            ":"
        } else {
            " Type your reason:"
        };
        note = Some(answer(&format!("{prompt}{ending}"))?)
            .filter(|note| !matches!(&*note.to_lowercase(), "" | "y" | "yes" | "n" | "no"))
            .ok_or_else(|| {
                declined().hint(if plan.wants_amount() {
                    "an amount is needed"
                } else {
                    "a reason is needed"
                })
            })?;
    }
    if plan.wants_amount() {
        eprintln!(
            "The new cap is ${}.",
            clean(note.trim().trim_start_matches('$'))
        );
    }
    let reply = answer(&format!("{} [y/N]", clean(&plan.question)))?;
    if !matches!(&*reply.to_lowercase(), "y" | "yes") {
        return Err(declined());
    }
    let name = plan.challenge.as_ref().map(|id| {
        answer(&format!(
            "This is production. Type the run's name, {}:",
            clean(id)
        ))
    });
    Ok(Consent {
        note,
        name: name.transpose()?.unwrap_or_default(),
    })
}

fn answer(question: &str) -> Result<String> {
    eprint!("{question} ");
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line)?;
    Ok(line.trim().to_owned())
}

fn finish(project: &Project, done: Done, manner: Manner) -> Result<ExitCode> {
    let mut out = std::io::stdout();
    if let Some(Handover::Prompt(prompt)) = &done.then {
        writeln!(out, "\n{prompt}")?;
        if std::io::stderr().is_terminal() {
            crossterm::execute!(
                std::io::stderr(),
                CopyToClipboard::to_clipboard_from(prompt)
            )?;
        }
    }
    manner.say(&done.message);
    match done.then {
        Some(Handover::Start(launch)) => {
            use std::os::unix::process::CommandExt;
            Err(process::cannot_start("the agent", &launch.command().exec()))
        }
        Some(Handover::Drive(lock)) => run::drive(project, lock, manner),
        _ => Ok(ExitCode::SUCCESS),
    }
}

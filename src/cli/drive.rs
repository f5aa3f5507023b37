//! Drives a run for any command that starts or resumes one, and says how it goes. The hidden
//! `loopdeck drive` is the process to which a detached run is handed.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::json::{self, RunDetailJson};
use super::lookup;
use crate::actions::steer;
use crate::board::{self, Project};
use crate::kernel::queue::Follower;
use crate::kernel::{self, RepoContext};
use crate::log::OrLog;
use crate::model::{Board, Closing, Ending, Event, RunId, RunLog, Stage, list_some};
use crate::notice::{Notice, NoticeSubject};
use crate::pages::driven;
use crate::pages::lists::{named_in_sentence, short_id, words_of_ending};
use crate::pages::text::clean;
use crate::process::Cancel;
use crate::record::run_dir::RunLock;
use crate::rules::{findings, measure};
use crate::{Error, Result};

/// The exit code for a run that has stopped at a halt, step or budget gate.
const EXIT_AT_GATE: u8 = 3;

#[derive(Args, Clone, Copy)]
pub struct DriveFlags {
    /// Leave it running, and return at once
    #[arg(long)]
    detach: bool,
    /// Print nothing but the run at the end, as `show --json` does
    #[arg(long)]
    json: bool,
}

impl DriveFlags {
    pub fn mode(self) -> DriveMode {
        let output = if self.json {
            DriveOutput::Json
        } else {
            DriveOutput::Text
        };
        DriveMode {
            detaches: self.detach,
            output,
        }
    }
}

/// How a command drives a run.
#[derive(Clone, Copy)]
pub struct DriveMode {
    /// The run is handed to a process of its own, and the command returns at once.
    detaches: bool,
    output: DriveOutput,
}

#[derive(Clone, Copy, PartialEq)]
enum DriveOutput {
    /// Each event is printed as it happens.
    Text,
    /// Only the run is printed, at the end.
    Json,
    Nothing,
}

impl DriveMode {
    pub const DETACHED: Self = Self {
        detaches: true,
        output: DriveOutput::Text,
    };
    pub const SILENT: Self = Self {
        detaches: false,
        output: DriveOutput::Nothing,
    };
    const FOREGROUND: Self = Self {
        detaches: false,
        output: DriveOutput::Text,
    };

    /// Prints text, if this mode prints any.
    pub fn say(self, text: &str) {
        if self.output != DriveOutput::Text {
            return;
        }
        for line in text.lines() {
            // A reader that has gone away does not stop the run.
            writeln!(io::stdout(), "{}", clean(line)).ok();
        }
    }
}

/// Drives the run whose lock the parent process has passed on.
pub fn run(project: &Project, id: String) -> Result<ExitCode> {
    let store = project.context()?.open_store()?;
    let lock = store.run_dir(&RunId::from(id)).inherit_lock()?;
    drive(project, lock, DriveMode::FOREGROUND)
}

/// Drives the run whose lock this is until it ends, or hands it to a process that does.
pub fn drive(project: &Project, lock: RunLock, mode: DriveMode) -> Result<ExitCode> {
    let id = lock.id.clone();
    let mut context = project
        .context()
        .inspect_err(|error| tell_of_error(project, &id, error))?;
    let exit_code = if mode.detaches {
        steer::detach(project, lock).inspect_err(|error| tell_of_error(project, &id, error))?;
        mode.say(&format!(
            "It goes on by itself. `loopdeck` shows it live, and `loopdeck stop {}` stops it.",
            short_id(&id)
        ));
        ExitCode::SUCCESS
    } else {
        let follower = Follower::start(&context, &id).or_log("follow a run of the queue");
        let exit_code = drive_here(project, &mut context, &lock, mode)
            .inspect_err(|error| tell_of_error(project, &id, error));
        // The follower gives the run's place to the next item, so it must find the run ended.
        drop(lock);
        kernel::family::pass_on(&context, &id).or_log("wake a parent run");
        drop(follower);
        exit_code?
    };

    if mode.output == DriveOutput::Json {
        let board = read_board(project, &context, &id);
        let run = lookup::run(&board, id.as_str())?;
        json::print(&RunDetailJson::of(run, &board))?;
    }
    Ok(exit_code)
}

fn read_board(project: &Project, context: &RepoContext, id: &RunId) -> Board {
    // The repository may have been renamed meanwhile, and the context has followed it.
    let project = Project {
        location: context.location.clone(),
        ..project.clone()
    };
    board::read_for_runs(&project, std::slice::from_ref(id))
}

fn drive_here(
    project: &Project,
    context: &mut RepoContext,
    lock: &RunLock,
    mode: DriveMode,
) -> Result<ExitCode> {
    let cancel = Cancel::on_signals()?;
    lock.write_pid()?;
    let mut has_closed_here = false;
    let mut report = |log: &RunLog, event: &Event| {
        has_closed_here |= matches!(event, Event::Closed(_));
        if let Some(line) = driven::event(log, event) {
            mode.say(line.trim_end());
        }
    };
    let log = kernel::drive(context, lock, &cancel, &mut report).map_err(|error| {
        let id = &lock.id;
        error.hint(format!("mend the cause, then `loopdeck resume {id}`"))
    })?;

    let Some(closing) = &log.closing else {
        return Ok(ExitCode::FAILURE);
    };
    if has_closed_here {
        tell_of_ending(project, context, &log, &closing.ending);
    }
    mode.say(&closing_summary(&log, closing));
    Ok(match &closing.ending {
        Ending::Passed(_) => ExitCode::SUCCESS,
        ending if ending.is_at_gate() => EXIT_AT_GATE.into(),
        _ => ExitCode::FAILURE,
    })
}

/// Tells the operator of the gate at which the run now waits, or else of its failure.
fn tell_of_ending(project: &Project, context: &RepoContext, log: &RunLog, ending: &Ending) {
    let is_operators_doing = matches!(ending, Ending::Stopped | Ending::RolledBack);
    if is_operators_doing || project.config.settings.notify.is_none() {
        return;
    }
    let board = read_board(project, context, &log.id);
    let run = board.runs.iter().find(|run| *run.id() == log.id);
    let notice = match (run.and_then(|run| board.gate_of(run)), ending) {
        (Some(gate), _) => Notice::of_gate(gate),
        // A parent says in the end what has become of its children.
        (None, Ending::Failed(why)) if log.spec.parent.is_none() => {
            Notice::of_failure(NoticeSubject::of_log(log), why)
        }
        (None, _) => return,
    };
    notice.send(&project.config, &context.checkout);
}

fn tell_of_error(project: &Project, id: &RunId, error: &Error) {
    let subject = NoticeSubject::of_run(project.store().as_ref(), id);
    Notice::of_failure(subject, &format!("could not go on: {}", error.cause))
        .send(&project.config, &project.location.root);
}

fn closing_summary(log: &RunLog, closing: &Closing) -> String {
    let ending = &closing.ending;
    let words = words_of_ending(ending);
    let mut summary = format!("\n{} {words}.\n", named_in_sentence(log));
    // Scripts match the code at the start of this line.
    summary += &format!("{}: {}\n", ending.verdict(), ending.reason());
    for remark in &closing.remarks {
        summary += &format!("! {remark}\n");
    }
    summary + &next_steps(log, closing)
}

/// Tells the operator what they can do with a run that has ended so.
fn next_steps(log: &RunLog, closing: &Closing) -> String {
    let id = short_id(&log.id);
    let branch = &log.spec.branch;
    let children_to_merge: Vec<_> = log
        .landed_attempts()
        .filter(|attempt| log.has_work_at_childs_gate(attempt))
        .filter_map(|attempt| attempt.child.as_ref().map(short_id))
        .collect();
    match &closing.ending {
        Ending::Passed(_) if closing.has_work => format!(
            "{branch} waits at a merge gate: `loopdeck approve {id}` shows its brief and asks.\n{}",
            how_to_send_back(id)
        ),
        Ending::Passed(_) if !children_to_merge.is_empty() => format!(
            "Its child runs have merge gates of their own: {}. `loopdeck status` lists those that still wait.",
            list_some(&children_to_merge)
        ),
        Ending::Passed(_) => format!(
            "It changed nothing, so there is nothing to merge. `loopdeck show {id}` has its findings."
        ),
        Ending::Failed(_) if closing.has_work => {
            format!("`loopdeck show {id}` says more.\n{}", how_to_send_back(id))
        }
        Ending::Failed(_) => {
            format!("`loopdeck show {id}` says more, and `loopdeck resume {id}` goes round again.")
        }
        Ending::Halted { stage, .. } if measure::has_failed_baseline(log, *stage) => format!(
            "The benchmark gave no baseline. If its command is wrong, start a new run with another.\n\
             If the cause lay outside the repository, `loopdeck resume {id}` tries it again."
        ),
        Ending::Halted { stage, limit, .. } => {
            let mut steps = format!(
                "It waits at a halt gate, with its work kept: `loopdeck resume {id} -m NOTE` goes on."
            );
            if limit.is_some() {
                steps += &format!(
                    "\n`loopdeck approve {id}` shows the limit, and asks whether you accept it."
                );
                return steps;
            }
            if has_deferrable_finding(log) {
                steps += &format!("\n`loopdeck defer {id} -m WHY` goes on without a finding.");
            }
            if matches!(stage, Stage::Update(_)) {
                steps += &format!("\n`loopdeck undo {id}` takes the update back.");
            } else if closing.has_work || closing.pending.is_some() {
                steps += &format!(
                    "\n`loopdeck approve {id}` takes the work to a merge gate as unfinished, if its check passes."
                );
            }
            steps
        }
        Ending::Waits(_) => {
            "It goes on by itself once that has ended. `loopdeck status` lists the gates.".into()
        }
        Ending::Asks(step) if step.is_question => {
            format!("It waits for your answer: `loopdeck approve {id} -m ANSWER` gives it.")
        }
        Ending::Asks(_) => {
            format!("It waits at a step gate: `loopdeck approve {id}` shows its brief and asks.")
        }
        Ending::Capped(_) => format!(
            "It waits at a budget gate, with its work kept: `loopdeck approve {id}` raises the cap."
        ),
        Ending::Stopped | Ending::RolledBack => {
            format!("Its work is kept, and `loopdeck resume {id}` goes on.")
        }
    }
}

fn how_to_send_back(id: &str) -> String {
    format!(
        "`loopdeck resume {id} -m NOTE` sends it back to one maker, and with `--all-nodes` through the whole loop."
    )
}

fn has_deferrable_finding(log: &RunLog) -> bool {
    findings::track(log)
        .iter()
        .any(|finding| finding.is_open() && !finding.is_waived())
}

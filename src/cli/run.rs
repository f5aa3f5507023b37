//! `loopdeck run`, and driving any run at a prompt.

use std::io::Write;
use std::process::ExitCode;

use clap::Args;

use super::{json, lookup};
use crate::Result;
use crate::actions::steer;
use crate::board::{self, Project};
use crate::kernel::launch::{self, LaunchPlan};
use crate::kernel::{self};
use crate::model::Origin;
use crate::model::{Closing, Ending, Event, RunId, RunLog, RunRequest};
use crate::pages::driven;
use crate::pages::text::clean;
use crate::process::Cancel;
use crate::record::run_dir::RunLock;
use crate::rules::findings;

const AT_GATE: u8 = 3;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    manner: Manner,
}

#[derive(Args)]
pub struct Wanted {
    /// A loop's id, a part of its name, or a file
    #[arg(value_name = "LOOP")]
    name: String,
    /// What it should do this time
    task: Option<String>,
    /// The agent that does the work: `claude`, `codex`, or one from config.toml
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent that reviews and judges it [default: the other vendor's, else a fresh one of the same kind]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Must exit with 0 for the run to pass [default: `check` in loopdeck.toml]
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Prepares each fresh worktree [default: `setup` in loopdeck.toml]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// A judge must find this met, or the loop goes round again, up to three times in all
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Start from this branch or commit [default: the base]
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    /// The most that it may spend [default: `max_usd` in the settings, or 10]
    #[arg(long, value_name = "USD", allow_negative_numbers = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    max_usd: Option<String>,
}

impl From<Wanted> for RunRequest {
    fn from(
        Wanted {
            name,
            task,
            agent,
            reviewer,
            check,
            setup,
            goal,
            from,
            max_usd,
        }: Wanted,
    ) -> Self {
        Self {
            name,
            task: task.unwrap_or_default(),
            goal,
            agent,
            reviewer,
            setup,
            check,
            from,
            max_usd,
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct Manner {
    /// Leave it running, and return at once
    #[arg(long)]
    pub detach: bool,
    /// Print nothing but the run at the end, as `show --json` does
    #[arg(long)]
    json: bool,
    #[arg(skip)]
    is_silent: bool,
}

impl Manner {
    pub const DETACHED: Self = Self {
        detach: true,
        json: false,
        is_silent: false,
    };
    pub const SILENT: Self = Self {
        detach: false,
        json: false,
        is_silent: true,
    };

    /// A reader that has gone away does not stop the run.
    pub fn say(self, text: &str) {
        for line in text.lines().filter(|_| !self.json && !self.is_silent) {
            let _ = writeln!(std::io::stdout(), "{}", clean(line));
        }
    }
}

pub fn start(project: &Project, options: Options) -> Result<ExitCode> {
    let context = project.context()?;
    let plan = LaunchPlan::new(&context, &options.wanted.into())?;
    let run = launch::launch(&context, &plan, Origin::CommandLine)?;
    let mut preview = crate::pages::Page::new(super::width());
    plan.preview(&mut preview);
    options
        .manner
        .say(&format!("{}\n\n{preview} ", run.announcement()));
    drive(project, run.lock, options.manner)
}

/// What `detach` starts.
pub fn drive_inherited(project: &Project, id: String) -> Result<ExitCode> {
    let id = RunId::from(id);
    drive(
        project,
        project
            .context()?
            .open_store()?
            .run_dir(&id)
            .inherit_lock()?,
        Manner::default(),
    )
}

pub fn drive(project: &Project, lock: RunLock, manner: Manner) -> Result<ExitCode> {
    let id = lock.id.clone();
    let mut context = project.context()?;
    let code = if manner.detach {
        steer::detach(project, lock)?;
        manner.say(&format!(
            "It goes on by itself. `loopdeck` shows it live, and `loopdeck stop {id}` stops it."
        ));
        ExitCode::SUCCESS
    } else {
        let cancel = Cancel::on_signals()?;
        lock.write_pid()?;
        let mut report = |drive: &RunLog, event: &Event| {
            driven::event(drive, event)
                .iter()
                .for_each(|line| manner.say(line.trim_end()))
        };
        let drive = kernel::drive(&mut context, &lock, &cancel, &mut report)
            .map_err(|error| error.hint(format!("mend the cause, then `loopdeck resume {id}`")))?;
        conclude(&drive, manner)
    };
    if manner.json {
        // The repository may have been renamed meanwhile.
        let board = board::read(&[Project {
            location: context.location,
            ..project.clone()
        }]);
        json::print(&json::RunDetail::of(
            lookup::run(&board, id.as_str())?,
            &board,
        ))?;
    }
    Ok(code)
}

fn conclude(drive: &RunLog, manner: Manner) -> ExitCode {
    let Some(Closing {
        ending,
        has_work,
        remarks,
        ..
    }) = &drive.closing
    else {
        return ExitCode::FAILURE;
    };
    let (id, branch) = (&drive.id, &drive.spec.branch);
    let next = match ending {
        Ending::Passed(_) if *has_work => {
            format!(
                "{branch} waits at a merge gate: `loopdeck approve {id}` shows its brief and asks."
            )
        }
        Ending::Passed(_) => {
            format!(
                "It changed nothing, so there is nothing to merge. `loopdeck show {id}` has its findings."
            )
        }
        Ending::Failed(_) => {
            format!("`loopdeck show {id}` says more, and `loopdeck resume {id}` goes round again.")
        }
        Ending::Halted { limit, .. } => {
            let can_defer = findings::track(drive)
                .iter()
                .any(|own| own.is_open() && !own.is_waived());
            let other = match limit {
                Some(_) => format!(
                    "\n`loopdeck approve {id}` shows the limit, and asks whether you accept it."
                ),
                None if can_defer => {
                    format!("\n`loopdeck defer {id} -m WHY` goes on without a finding.")
                }
                None => String::new(),
            };
            format!(
                "It waits at a halt gate, with its work kept: `loopdeck resume {id} -m NOTE` goes on.{other}"
            )
        }
        Ending::Asks(_) => {
            format!("It waits at a step gate: `loopdeck approve {id}` shows its brief and asks.")
        }
        Ending::Capped(_) => {
            format!(
                "It waits at a budget gate, with its work kept: `loopdeck approve {id}` raises the cap."
            )
        }
        Ending::Stopped | Ending::RolledBack => {
            format!("Its work is kept, and `loopdeck resume {id}` goes on.")
        }
    };
    let remarks: String = remarks
        .iter()
        .map(|remark| format!("! {remark}\n"))
        .collect();
    manner.say(&format!(
        "\n{}: {}\n{remarks}{next}",
        ending.verdict(),
        ending.reason()
    ));
    match ending {
        Ending::Passed(_) => ExitCode::SUCCESS,
        _ if ending.is_at_gate() => AT_GATE.into(),
        _ => ExitCode::FAILURE,
    }
}

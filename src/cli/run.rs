//! `loopdeck run` starts a loop, and drives it.

use std::process::ExitCode;

use clap::Args;

use super::drive::{self, DriveFlags};
use super::output;
use crate::Result;
use crate::board::Project;
use crate::kernel::launch::{self, LaunchPlan};
use crate::model::{Origin, RunRequest};

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    request: RunRequestArgs,
    #[command(flatten)]
    flags: DriveFlags,
}

// `schedule add` takes these too.
#[derive(Args)]
pub struct RunRequestArgs {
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

impl From<RunRequestArgs> for RunRequest {
    fn from(args: RunRequestArgs) -> Self {
        Self {
            name: args.name,
            task: args.task.unwrap_or_default(),
            goal: args.goal,
            agent: args.agent,
            reviewer: args.reviewer,
            setup: args.setup,
            check: args.check,
            from: args.from,
            max_usd: args.max_usd,
        }
    }
}

pub fn run(project: &Project, args: RunArgs) -> Result<ExitCode> {
    let context = project.context()?;
    let plan = LaunchPlan::new(&context, &args.request.into())?;
    let run = launch::launch(&context, &plan, Origin::CommandLine)?;

    let mode = args.flags.mode();
    let mut preview = output::new_page();
    plan.preview(&mut preview);
    // The space at the end makes one more line, which sets the preview off from what follows.
    mode.say(&format!("{}\n\n{preview} ", run.announcement()));
    drive::drive(project, run.lock, mode)
}

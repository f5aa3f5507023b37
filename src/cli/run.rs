//! `loopdeck run` starts a loop, and drives it.

use std::path::Path;
use std::process::ExitCode;

use clap::Args;

use super::drive::{self, DriveFlags};
use super::{output, sandbox, task_input};
use crate::board::Project;
use crate::kernel::launch::{self, LaunchPlan};
use crate::log::OrLog;
use crate::model::{Origin, RunRequest};
use crate::pages::{self, Page};
use crate::sources::loop_file::InputValues;
use crate::{Error, Result, actions, secrets};

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    request: RunRequestArgs,
    #[command(flatten)]
    flags: DriveFlags,
}

// `queue add` and `schedule add` take these too.
#[derive(Args)]
pub struct RunRequestArgs {
    /// A loop's id, a part of its name, or a file
    #[arg(value_name = "LOOP")]
    name: String,
    /// What it should do this time, or `-` to read that from standard input
    task: Option<String>,
    /// What to call the run in lists, its branch and its merge [default: the task's first line]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The agent that does the work: `claude`, `codex`, or one from config.toml
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent that reviews and judges it [default: the other vendor's, else a fresh one of the same kind]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Must exit with 0 for the run to pass [default: `check` in loopdeck.toml]
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Must exit with 0 too, and is never shown to an agent
    #[arg(long, value_name = "CMD")]
    hidden_check: Option<String>,
    /// Prepares each fresh worktree and clean room [default: `setup` in loopdeck.toml]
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
    /// A value for one of the loop's inputs; give it once for each
    #[arg(long = "set", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// Stop after this node, and leave out the rest
    #[arg(long = "to", value_name = "NODE")]
    last_node: Option<u32>,
}

/// Reads the values of `--set`. This is not left to clap, whose error would repeat a token.
pub fn parse_inputs(assignments: &[String]) -> Result<InputValues> {
    let mut values = InputValues::new();
    for assignment in assignments {
        let Some((name, value)) = assignment.split_once('=') else {
            let cause = format!("--set {} gives no value", secrets::mask(assignment));
            return Err(Error::new(cause).hint("write --set NAME=VALUE"));
        };
        values.insert(name.trim().into(), value.into());
    }
    Ok(values)
}

impl RunRequestArgs {
    pub fn into_request(self, project: &Project, current_dir: &Path) -> Result<RunRequest> {
        let task = match self.task {
            Some(task) if task == "-" => task_input::read()?,
            task => task.unwrap_or_default(),
        };
        Ok(RunRequest {
            name: self.name,
            task,
            title: self.title,
            goal: self.goal,
            agent: self.agent,
            reviewer: self.reviewer,
            setup: self.setup,
            check: self.check,
            hidden_check: self.hidden_check,
            folder: subfolder(project, current_dir),
            from: self.from,
            max_usd: self.max_usd,
            finding: None,
            inputs: parse_inputs(&self.inputs)?,
            last_node: self.last_node,
        })
    }
}

/// The path of `dir` from the top of the project, unless it is the top.
pub fn subfolder(project: &Project, dir: &Path) -> Option<String> {
    let dir = dir.canonicalize().ok()?;
    let inside = dir.strip_prefix(&project.location.root).ok()?.to_str()?;
    (!inside.is_empty() && !Path::new(inside).starts_with(".git")).then(|| inside.into())
}

pub fn run(project: &Project, current_dir: &Path, args: RunArgs) -> Result<ExitCode> {
    let context = project.context()?;
    let request = args.request.into_request(project, current_dir)?;
    ask_about_sandbox(project)?;
    let plan = LaunchPlan::new(&context, &request)?;
    let mut preview = output::new_page();
    plan.preview(&mut preview);
    propose_check(&mut preview, project, &request);
    let run = launch::launch(&context, &plan, Origin::CommandLine)?;

    let mode = args.flags.mode();
    // The space at the end makes one more line, which sets the preview off from what follows.
    mode.say(&format!(
        "“{}”\n{}\n\n{preview} ",
        plan.title(),
        run.announcement()
    ));
    drive::drive(project, run.lock, mode)
}

/// Asks a person who is there to agree to what the repository wants let into the sandbox.
pub fn ask_about_sandbox(project: &Project) -> Result<()> {
    if actions::require_person().is_ok()
        && !project.sandbox()?.unagreed.is_empty()
        && let Err(refusal) = sandbox::ask_to_agree(project)
    {
        // The run can go without, and says so.
        output::report_error(&refusal);
    }
    Ok(())
}

/// Shows the commands that the launcher would offer, if the request leaves the run without a check.
pub fn propose_check(page: &mut Page, project: &Project, request: &RunRequest) {
    let proposal = actions::start::unused_proposal(project, request).or_log("propose a check");
    if let Some(proposal) = proposal.flatten() {
        let commands = &proposal.commands;
        let check = commands.checks.join(" && ");
        pages::launch::proposal(page, &proposal.source, commands.setup.as_deref(), &check);
    }
}

//! Parses the command line, and dispatches to the file of the command that it names.
//!
//! clap makes `--help` from the doc comments on `Cli`, on `Command` and on the fields of each
//! command's arguments. A doc comment on one of the argument structs themselves can end up there
//! too, so those have plain comments.

// The commands.
mod approve;
mod audit;
mod check;
mod clean;
mod comment;
mod completions;
mod defer;
mod demo;
mod digest;
mod dismiss;
mod doctor;
mod drive;
mod gate;
mod history;
mod hook;
mod loops;
mod man;
mod note;
mod notify;
mod pr;
mod probe;
mod queue;
mod reject;
mod resume;
mod rollback;
mod run;
mod sandbox;
mod schedule;
mod show;
mod spend;
mod status;
mod stop;
mod task_input;
mod undo;
mod update;
mod validate;

// What they share.
mod dates;
mod decide;
mod json;
mod lookup;
mod output;
mod startup;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::room::relay;
use crate::{Result, ui};
use output::FormatFlag;
use startup::{RepoSelection, ThreadPriority, load_config, start_thread_pool};

/// The exit code of an error, for the commands whose callers give 1 another meaning.
const EXIT_CANNOT_TELL: u8 = 2;

/// A console for people who run coding agents in loops.
///
/// Without a command it opens the console. Runs and gates are named by id, or by any part of it
/// that is unique.
#[derive(Parser, Default)]
#[command(version, name = "loopdeck")]
struct Cli {
    /// Work in this repository, not the current one
    #[arg(short = 'C', value_name = "DIR", global = true)]
    repository: Option<PathBuf>,
    /// The repositories to open in the console
    #[arg(value_name = "DIR")]
    dirs: Vec<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Try it out: real runs in a scratch repository, with a scripted agent
    Demo,
    /// Drive a loop in a worktree of its own
    ///
    /// Exits with 0 if it passed, 1 if it failed or could not start, and 3 if it stopped at a gate.
    /// A merge always waits for you.
    Run(run::RunArgs),
    /// Leave a list of runs to be worked through, a few at a time, with nobody there
    #[command(subcommand)]
    Queue(queue::QueueCommand),
    /// List the loops that can be run, print or draw one, or start a new one
    Loops(loops::LoopsArgs),
    /// Check loop files, or folders of them
    Validate(validate::ValidateArgs),
    /// List the waiting gates, the runs and any unreadable files
    Status(FormatFlag),
    /// Show a run, or a gate's brief
    Show(show::ShowArgs),
    /// Merge a gate's branch into the base, let a step or a command through, raise a cap, accept a limit, or take a halted run's green work to a merge gate
    Approve(approve::ApproveArgs),
    /// Merge the base into a gate's branch and check it. A maker resolves any conflict
    Update(update::UpdateArgs),
    /// Comment on lines of a gate's work. The maker gets the comments when you send it back
    Comment(comment::CommentArgs),
    /// Push a merge gate's commit, and open a pull request through gh with the brief as its text
    Pr(pr::PrArgs),
    /// Let a halted run go on without one of its findings, which stays open
    Defer(defer::DeferArgs),
    /// Close a gate with a reason, and keep its branch
    Reject(reject::RejectArgs),
    /// Close a gate without a verdict
    Dismiss(dismiss::DismissArgs),
    /// Move a run's branch back, after saving what that drops
    Rollback(rollback::RollbackArgs),
    /// Reverse the last rollback, update, dismissal, rejection or unpushed merge
    Undo(undo::UndoArgs),
    /// Go on from the first unfinished node. At a merge gate, send the work and your comments back to one maker
    Resume(resume::ResumeArgs),
    /// End a driven run's agents and commands and keep its work, or cancel an RLCR run
    Stop { run: String },
    /// Tell a driven run's next attempt something
    Note { run: String, text: String },
    /// Run the project's check on what a gate would merge, in a clean room
    Check(check::CheckArgs),
    /// Say how checks are confined, and agree to what loopdeck.toml asks to have let in
    Sandbox,
    /// Find weakened tests in a range of commits. Exits with 1 if there are any, and 2 if it cannot tell
    Audit(audit::AuditArgs),
    /// Ask the reviewer about one commit several times, and see how often it agrees with itself
    Probe(probe::ProbeArgs),
    /// Ask a person, and wait. Exits with 0 if approved, 1 if rejected, and 2 if it could not ask
    Gate(gate::GateArgs),
    /// Give your own agent's loops gates and caps
    Hook(hook::HookArgs),
    /// Total what your agents have spent. Exits with 2 above --max-usd
    Spend(spend::SpendArgs),
    /// Explain a sample of the merged changes, and see how far behind you are
    Digest(digest::DigestArgs),
    /// Show or export the ledgers, runs and decisions, with trends, readings and calibration
    History(history::HistoryArgs),
    /// Run a loop every night, or whenever else, through your crontab
    #[command(subcommand)]
    Schedule(schedule::ScheduleCommand),
    /// Remove the logs, worktrees, layers and saved refs of runs that were decided long ago
    Clean(clean::CleanArgs),
    /// Try your `notify` command with a test message
    Notify,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write one for each command into a folder
    Man { dir: Option<PathBuf> },
    /// Say which agents, sandboxes and settings are found, and what is missing
    Doctor(FormatFlag),
    #[command(hide = true)]
    Drive { run: String },
    #[command(hide = true)]
    Deliver { message: String },
    #[command(hide = true)]
    DemoAgent,
    #[command(hide = true)]
    Listen { ports: Vec<u16> },
}

impl Command {
    /// Whether an agent is calling the hook, as opposed to a person installing it.
    fn is_hook_call(&self) -> bool {
        matches!(self, Self::Hook(args) if args.change.is_none())
    }

    /// The exit code with which the command reports an error.
    fn error_code(&self) -> ExitCode {
        match self {
            Self::Gate(_) | Self::Spend(_) | Self::Digest(_) | Self::Audit(_) => {
                EXIT_CANNOT_TELL.into()
            }
            // To an agent, 1 would say "run the tool anyway".
            _ if self.is_hook_call() => EXIT_CANNOT_TELL.into(),
            _ => ExitCode::FAILURE,
        }
    }
}

/// Runs the command that this process's arguments name, or else the console.
pub fn main() -> ExitCode {
    let cli = parse();
    let repos = RepoSelection::new(cli.repository, cli.dirs);
    let error_code = cli
        .command
        .as_ref()
        .map_or(ExitCode::FAILURE, Command::error_code);

    let result = match cli.command {
        Some(command) => dispatch(command, repos),
        None => open_console(&repos),
    };
    result.unwrap_or_else(|error| {
        output::report_error(&error);
        error_code
    })
}

/// Building clap's parser costs time and memory, so two common cases do without it: an agent waits
/// for the hook before every tool call, and the console stays in memory all day.
fn parse() -> Cli {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    match &args[..] {
        [] => Cli::default(),
        [only] if only == "hook" => Cli {
            command: Some(Command::Hook(hook::HookArgs::default())),
            ..Cli::default()
        },
        _ => Cli::parse(),
    }
}

fn open_console(repos: &RepoSelection) -> Result<ExitCode> {
    start_thread_pool(ThreadPriority::Low);
    let config = load_config()?;
    ui::run(repos.projects_with(&config)?, &config, None)?;
    Ok(ExitCode::SUCCESS)
}

/// The settings are read, and repositories opened, only by the commands that ask for them.
fn dispatch(command: Command, repos: RepoSelection) -> Result<ExitCode> {
    if !command.is_hook_call() {
        start_thread_pool(ThreadPriority::Normal);
    }
    match command {
        Command::Approve(args) => approve::run(&repos.projects()?, args),
        Command::Audit(args) => audit::run(&repos.project()?, &args),
        Command::Check(args) => check::run(&repos.project()?, repos.current_dir(), &args),
        Command::Clean(args) => clean::run(&repos.project()?, &args),
        Command::Comment(args) => comment::run(&repos.projects()?, repos.current_dir(), args),
        Command::Completions { shell } => completions::run(shell),
        Command::Defer(args) => defer::run(&repos.projects()?, args),
        Command::Deliver { message } => notify::deliver(&message),
        Command::Demo => demo::run(&*load_config()?),
        Command::DemoAgent => demo::scripted_agent::run(),
        Command::Digest(args) => digest::run(repos, &args),
        Command::Dismiss(args) => dismiss::run(&repos.projects()?, args),
        Command::Doctor(format) => doctor::run(&repos.project()?, format),
        Command::Drive { run } => drive::run(&repos.project()?, run),
        Command::Gate(args) => gate::run(&repos, &args),
        Command::History(args) => history::run(&repos.projects()?, &args),
        Command::Hook(args) => hook::run(&repos, &args),
        Command::Listen { ports } => relay::listen(&ports).map(|()| ExitCode::SUCCESS),
        Command::Loops(args) => loops::run(&repos.project()?, &args),
        Command::Man { dir } => man::run(dir.as_deref()),
        Command::Note { run, text } => note::run(&repos.projects()?, &run, text),
        Command::Notify => notify::run(&repos.project()?),
        Command::Pr(args) => pr::run(&repos.projects()?, args),
        Command::Probe(args) => probe::run(&repos.project()?, &args),
        Command::Queue(command) => queue::run(&repos, command),
        Command::Reject(args) => reject::run(&repos.projects()?, args),
        Command::Resume(args) => resume::run(&repos.projects()?, args),
        Command::Rollback(args) => rollback::run(&repos.projects()?, args),
        Command::Run(args) => run::run(&repos.project()?, repos.current_dir(), args),
        Command::Sandbox => sandbox::run(&repos.project()?),
        Command::Schedule(command) => schedule::run(&repos, command),
        Command::Show(args) => show::run(&repos.projects()?, &args),
        Command::Spend(args) => spend::run(&*load_config()?, &args),
        Command::Status(format) => status::run(&repos.projects()?, format),
        Command::Stop { run } => stop::run(&repos.projects()?, &run),
        Command::Undo(args) => undo::run(&repos.projects()?, args),
        Command::Update(args) => update::run(&repos.projects()?, args),
        Command::Validate(args) => validate::run(&repos.project()?, repos.current_dir(), &args),
    }
}

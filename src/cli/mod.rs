//! The command line.

mod audit;
mod check;
mod dates;
mod decide;
mod demo;
mod digest;
mod doctor;
mod history;
mod hook;
mod json;
mod lookup;
mod loops;
mod manual;
mod probe;
mod run;
mod schedule;
mod show;
mod spend;
mod status;
mod validate;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand};

use crate::actions::rollback::Target;
use crate::board::Project;
use crate::config::Config;
use crate::model::RepoIndex;
use crate::pages::text::clean;
use crate::{Error, Result, ui};
use decide::Ask;

/// A console for people who run coding agents in loops.
///
/// Without a command it opens the console. Runs and gates are named by id, or by any part of it
/// that is unique.
#[derive(Parser)]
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
    Run(run::Options),
    /// List the loops that can be run, or print one
    Loops {
        #[arg(value_name = "LOOP")]
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Check loop files, or folders of them
    Validate {
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// List the waiting gates, the runs and any unreadable files
    Status(Format),
    /// Show a run, or a gate's brief
    Show {
        #[arg(value_name = "RUN|GATE")]
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Merge a gate's branch into the base, let a step or a command through, raise a cap, or accept a limit
    Approve {
        gate: String,
        /// At a tool gate: allow exactly this command for the rest of the run
        #[arg(long)]
        for_run: bool,
        /// At a budget gate: the new cap
        #[arg(long, value_name = "USD", conflicts_with_all = ["for_run", "message"])]
        max_usd: Option<String>,
        #[command(flatten)]
        note: Why,
    },
    /// Push a merge gate's commit, and open a pull request through gh with the brief as its text
    Pr {
        gate: String,
        /// Words of your own, above the brief
        #[arg(short, long, value_name = "TEXT")]
        message: Option<String>,
    },
    /// Let a halted run go on without one of its findings, which stays open
    Defer {
        gate: String,
        /// Its id, where there are several
        finding: Option<String>,
        #[command(flatten)]
        note: Why,
    },
    /// Close a gate with a reason, and keep its branch
    Reject {
        gate: String,
        /// The reason, for the journal
        #[arg(short, long, value_name = "WHY")]
        message: String,
    },
    /// Close a gate without a verdict
    Dismiss {
        gate: String,
        #[command(flatten)]
        note: Why,
    },
    /// Move a run's branch back, after saving what that drops
    Rollback {
        run: String,
        /// The last node or commit to keep
        #[arg(long, value_name = "NODE|COMMIT")]
        to: Target,
        #[command(flatten)]
        note: Why,
    },
    /// Reverse the last rollback, dismissal, rejection or unpushed merge
    Undo {
        /// Reverse the last one on this run
        run: Option<String>,
        #[command(flatten)]
        note: Why,
    },
    /// Go on from the first unfinished node. For a watched run, that opens your agent
    Resume {
        run: String,
        /// A note for the agent
        #[arg(short, long, value_name = "NOTE")]
        message: Option<String>,
        #[command(flatten)]
        manner: run::Manner,
    },
    /// End a driven run's agents and commands and keep its work, or cancel an RLCR run
    Stop { run: String },
    /// Tell a driven run's next attempt something
    Note { run: String, text: String },
    /// Run the project's check on a gate's exact commit, in a fresh worktree
    Check(check::Options),
    /// Find weakened tests in a range of commits. Exits with 1 if there are any, and 2 if it cannot tell
    Audit {
        /// [default: from the base branch to HEAD]
        #[arg(value_name = "BASE..HEAD")]
        range: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Ask the reviewer about one commit several times, and see how often it agrees with itself
    Probe(probe::Options),
    /// Ask a person, and wait. Exits with 0 if approved, 1 if rejected, and 2 if it could not ask
    Gate(hook::GateOptions),
    /// Give your own agent's loops gates and caps
    Hook(hook::Options),
    /// Total what your agents have spent. Exits with 2 above --max-usd
    Spend(spend::Options),
    /// Explain a sample of the merged changes, and see how far behind you are
    Digest(digest::Options),
    /// Show or export the ledgers, runs and decisions, with trends, readings and calibration
    History(history::Options),
    /// Run a loop every night, or whenever else, through your crontab
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write one for each command into a folder
    Man { dir: Option<PathBuf> },
    /// Say which agents, sandboxes and settings are found, and what is missing
    Doctor(Format),
    #[command(hide = true)]
    Drive { run: String },
    #[command(hide = true)]
    DemoAgent,
}

#[derive(Args)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
struct Why {
    /// The reason, for the journal
    #[arg(short, long, value_name = "WHY")]
    message: Option<String>,
}

pub fn main() -> ExitCode {
    // The parser is large. An agent waits for the hook before every tool call, and the console stays in memory all day.
    let bare = |command| Cli {
        repository: None,
        dirs: vec![],
        command,
    };
    let cli = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => bare(None),
        [only] if only == "hook" => bare(Some(Command::Hook(hook::Options::default()))),
        _ => Cli::parse(),
    };
    // Their callers give 1 another meaning: to an agent it says "run the tool anyway".
    let fails_with_2 = matches!(
        cli.command,
        Some(
            Command::Gate(_)
                | Command::Spend(_)
                | Command::Digest(_)
                | Command::Audit { .. }
                | Command::Hook(hook::Options { change: None, .. })
        )
    );
    run(cli).unwrap_or_else(|error| {
        (
            report(&error),
            if fails_with_2 {
                2.into()
            } else {
                ExitCode::FAILURE
            },
        )
            .1
    })
}

fn report(error: &Error) {
    let safe = |text: &str| text.lines().map(clean).collect::<Vec<_>>().join("\n");
    let hint = error
        .hint
        .as_deref()
        .map(|hint| format!("hint: {}\n", safe(hint)))
        .unwrap_or_default();
    let _ = write!(std::io::stderr(), "error: {}\n{hint}", safe(&error.cause));
}

fn run(cli: Cli) -> Result<ExitCode> {
    let succeeded = |()| ExitCode::SUCCESS;
    if let Some(Command::Hook(options @ hook::Options { change: None, .. })) = &cli.command {
        return hook::serve(options).map(succeeded);
    }
    // Reading is bound by the disk well before this many threads, and each costs memory all day.
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(4);
    // So that a rescan never keeps a key waiting. Only on Linux does a thread have a priority of its own.
    let yields = cli.command.is_none() && cfg!(target_os = "linux");
    let start = move |_| _ = yields.then(|| rustix::process::nice(10));
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .start_handler(start)
        .build_global();
    match &cli.command {
        Some(Command::Schedule(schedule::Command::Run { file, dressed })) => {
            return schedule::tick(file, *dressed);
        }
        Some(Command::Completions { shell }) => return manual::completions(*shell).map(succeeded),
        Some(Command::Man { dir }) => return manual::man(dir.as_deref()).map(succeeded),
        _ => {}
    }
    let config = Arc::new(Config::from_env()?);
    crate::log::start(&config.state_dir);
    match cli.command {
        Some(Command::Demo) => return demo::run(&config).map(succeeded),
        Some(Command::DemoAgent) => return demo::script::act().map(succeeded),
        Some(Command::Spend(options)) => return spend::run(&config, &options),
        _ => {}
    }
    let is_named = cli.repository.is_some() || !cli.dirs.is_empty();
    let mut here = cli.repository.unwrap_or(".".into());
    if let Some(Command::Digest(digest::Options { dir: Some(dir), .. })) = &cli.command {
        here.push(dir);
    }
    let dirs = if cli.dirs.is_empty() {
        vec![here.clone()]
    } else {
        cli.dirs.iter().map(|dir| here.join(dir)).collect()
    };
    let projects = open(&config, &dirs, false)?;
    let project = &projects[0];
    let projects = if is_named || config.settings.repositories.is_empty() {
        projects.clone()
    } else {
        open(&config, &dirs, true)?
    };
    let decide = |ask, note: Option<String>| {
        decide::run(
            &projects,
            ask,
            note.unwrap_or_default(),
            run::Manner::DETACHED,
        )
    };
    match cli.command {
        Some(Command::Schedule(command)) => schedule::run(project, command).map(succeeded),
        None
        | Some(
            Command::Demo
            | Command::DemoAgent
            | Command::Spend(_)
            | Command::Completions { .. }
            | Command::Man { .. },
        ) => ui::run(projects.clone(), &config, None).map(succeeded),
        Some(Command::Run(options)) => run::start(project, options),
        Some(Command::Drive { run }) => run::drive_inherited(project, run),
        Some(Command::Loops { name, format }) => {
            loops::run(project, name.as_deref(), format.json).map(succeeded)
        }
        Some(Command::Validate { paths, format }) => {
            validate::run(project, &here, &paths, format.json)
        }
        Some(Command::Check(options)) => check::run(project, options),
        Some(Command::Audit { range, format }) => {
            audit::run(project, range.as_deref(), format.json)
        }
        Some(Command::Digest(options)) => digest::run(project, options).map(succeeded),
        Some(Command::History(options)) => history::run(&projects, options).map(succeeded),
        Some(Command::Status(format)) => status::run(&projects, format.json).map(succeeded),
        Some(Command::Show { name, format }) => {
            show::run(&projects, &name, format.json).map(succeeded)
        }
        Some(Command::Gate(options)) => hook::gate(project, &here, options),
        Some(Command::Hook(options)) => options
            .change
            .map_or(Ok(()), |change| hook::change(project, change))
            .map(succeeded),
        Some(Command::Doctor(format)) => doctor::run(project, format.json),
        Some(Command::Approve {
            gate,
            max_usd: Some(cap),
            ..
        }) => decide(Ask::Raise(gate), Some(cap)),
        Some(Command::Approve {
            gate,
            for_run: true,
            note,
            ..
        }) => decide(Ask::AllowForRun(gate), note.message),
        Some(Command::Approve { gate, note, .. }) => decide(Ask::Approve(gate), note.message),
        Some(Command::Pr { gate, message }) => decide(Ask::Propose(gate), message),
        Some(Command::Defer {
            gate,
            finding,
            note,
        }) => decide(Ask::Defer(gate, finding.unwrap_or_default()), note.message),
        Some(Command::Probe(options)) => probe::run(project, options).map(succeeded),
        Some(Command::Reject { gate, message }) => decide(Ask::Reject(gate), Some(message)),
        Some(Command::Dismiss { gate, note }) => decide(Ask::Dismiss(gate), note.message),
        Some(Command::Rollback { run, to, note }) => decide(Ask::Rollback(run, to), note.message),
        Some(Command::Undo { run, note }) => decide(Ask::Undo(run), note.message),
        Some(Command::Stop { run }) => decide(Ask::Stop(run), None),
        Some(Command::Note { run, text }) => decide(Ask::Note(run), Some(text)),
        Some(Command::Resume {
            run,
            message,
            manner,
        }) => decide::run(
            &projects,
            Ask::Resume(run),
            message.unwrap_or_default(),
            manner,
        ),
    }
}

/// `with_list`: the user's own come too, and then a folder that is no repository and holds no runs is left out.
fn open(config: &Arc<Config>, dirs: &[PathBuf], with_list: bool) -> Result<Vec<Project>> {
    let first = RepoIndex::default();
    let named = |dir: &PathBuf| {
        Project::open(first, dir, config.clone()).map_err(|error| match dir.exists() {
            true => error,
            false => error.hint(like_a_command(dir).map_or(
                "name a folder that exists, or one of the commands in `loopdeck --help`".into(),
                |name| format!("did you mean `loopdeck {name}`?"),
            )),
        })
    };
    let named = dirs
        .iter()
        .map(named)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .filter(|own| !with_list || own.is_of_interest());
    let listed = config
        .repositories()
        .filter(|_| with_list)
        .map(|dir| Project::listed(first, &dir, config.clone()));
    let mut projects: Vec<Project> = Vec::new();
    for project in named.chain(listed) {
        // Each worktree of a repository shows all of its runs.
        let place = |own: &Project| {
            own.location
                .common_dir
                .clone()
                .unwrap_or(own.location.root.clone())
        };
        if projects.iter().all(|known| place(known) != place(&project)) {
            projects.push(Project {
                index: RepoIndex(projects.len()),
                ..project
            });
        }
    }
    Ok(projects)
}

fn like_a_command(dir: &std::path::Path) -> Option<String> {
    let (typed, all) = (
        dir.file_name()?.to_str()?,
        <Cli as clap::CommandFactory>::command(),
    );
    let mut names = all
        .get_subcommands()
        .filter(|own| !own.is_hide_set())
        .map(clap::Command::get_name);
    names
        .find(|name| strsim::osa_distance(name, typed) == 1)
        .map(str::to_owned)
}

fn width() -> usize {
    const WIDEST: usize = 100;
    let size = std::io::stdout()
        .is_terminal()
        .then(crossterm::terminal::size)
        .and_then(Result::ok);
    let size = size.filter(|(columns, _)| *columns > 0);
    size.map_or(WIDEST, |(columns, _)| usize::from(columns).min(WIDEST))
}

/// A reader that stops early, as `head` does, is no error.
fn print(
    write: impl FnOnce(&mut std::io::BufWriter<std::io::StdoutLock>) -> std::io::Result<()>,
) -> Result<()> {
    let mut out = std::io::BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

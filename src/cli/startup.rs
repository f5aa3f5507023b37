//! Sets up what a command needs before it runs: the threads, the settings, the log and the
//! repositories.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::CommandFactory;

use super::Cli;
use crate::Result;
use crate::board::Project;
use crate::config::Config;
use crate::log::{self, OrLog};
use crate::model::RepoIndex;

/// Reading is bound by the disk well before this many threads, and each costs memory all day.
const MAX_READER_THREADS: usize = 4;

/// How far `ThreadPriority::Low` lowers a thread's priority, as `nice` counts.
const LOW_PRIORITY_NICENESS: i32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum ThreadPriority {
    Normal,
    /// The console asks for this, so that a rescan never keeps a key waiting.
    Low,
}

/// Starts the threads on which runs and transcripts are read.
pub fn start_thread_pool(priority: ThreadPriority) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let on_thread_start = move |_index| {
        // Only on Linux does a thread have a priority of its own.
        if priority == ThreadPriority::Low && cfg!(target_os = "linux") {
            rustix::process::nice(LOW_PRIORITY_NICENESS).or_log("lower a thread's priority");
        }
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(cores.min(MAX_READER_THREADS))
        .start_handler(on_thread_start)
        .build_global()
        .or_log("start the threads that read");
}

/// Reads the user's settings, and starts the log. A process calls this once at most.
pub fn load_config() -> Result<Arc<Config>> {
    let config = Config::from_env()?;
    log::start(&config.state_dir);
    Ok(Arc::new(config))
}

/// The repositories that the command line names, not yet opened.
pub struct RepoSelection {
    /// The folder of `-C`, or else `.`.
    current_dir: PathBuf,
    /// The positional folders, which are relative to `current_dir`.
    dirs: Vec<PathBuf>,
    /// The user has named some folder, so the list in their settings does not apply.
    is_explicit: bool,
}

impl RepoSelection {
    pub fn new(repository: Option<PathBuf>, dirs: Vec<PathBuf>) -> Self {
        Self {
            is_explicit: repository.is_some() || !dirs.is_empty(),
            current_dir: repository.unwrap_or_else(|| ".".into()),
            dirs,
        }
    }

    /// The folder at which relative paths on the command line start.
    pub fn current_dir(&self) -> &Path {
        &self.current_dir
    }

    /// Moves to another folder, as a further `-C` would.
    pub fn change_dir(&mut self, dir: &Path) {
        self.current_dir.push(dir);
    }

    /// Loads the settings, and opens the repository for a command that works on only one.
    pub fn project(&self) -> Result<Project> {
        let mut named = self.open_named(&load_config()?)?;
        Ok(named.swap_remove(0))
    }

    /// Loads the settings, and opens the repositories for a command that works on all of them.
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.projects_with(&load_config()?)
    }

    /// Opens the named repositories. If none is named, those in the settings come too, and then the
    /// current folder is left out if it is no repository and holds no runs.
    pub fn projects_with(&self, config: &Arc<Config>) -> Result<Vec<Project>> {
        let mut projects = self.open_named(config)?;
        if !self.is_explicit && !config.settings.repositories.is_empty() {
            projects.retain(Project::is_of_interest);
            for dir in config.repositories() {
                projects.push(Project::open_listed(
                    RepoIndex::default(),
                    &dir,
                    config.clone(),
                ));
            }
        }
        Ok(number_distinct(projects))
    }

    /// Returns at least one project, since the current folder stands in where none is named.
    fn open_named(&self, config: &Arc<Config>) -> Result<Vec<Project>> {
        if self.dirs.is_empty() {
            return Ok(vec![open_project(&self.current_dir, config)?]);
        }
        self.dirs
            .iter()
            .map(|dir| open_project(&self.current_dir.join(dir), config))
            .collect()
    }
}

fn open_project(dir: &Path, config: &Arc<Config>) -> Result<Project> {
    Project::open(RepoIndex::default(), dir, config.clone()).map_err(|error| {
        if dir.exists() {
            return error;
        }
        // A mistyped command is parsed as a folder.
        match similar_command(dir) {
            Some(name) => error.hint(format!("did you mean `loopdeck {name}`?")),
            None => {
                error.hint("name a folder that exists, or one of the commands in `loopdeck --help`")
            }
        }
    })
}

/// Finds a command whose name is one typing slip away from the folder's.
fn similar_command(dir: &Path) -> Option<String> {
    let typed = dir.file_name()?.to_str()?;
    Cli::command()
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .map(clap::Command::get_name)
        .find(|name| strsim::osa_distance(name, typed) == 1)
        .map(str::to_owned)
}

/// Keeps one project for each repository, since any of its worktrees shows all of its runs, and
/// gives each its index.
fn number_distinct(projects: Vec<Project>) -> Vec<Project> {
    let mut distinct: Vec<Project> = Vec::new();
    for mut project in projects {
        let folder = identifying_folder(&project);
        if distinct
            .iter()
            .all(|kept| identifying_folder(kept) != folder)
        {
            project.index = RepoIndex(distinct.len());
            distinct.push(project);
        }
    }
    distinct
}

fn identifying_folder(project: &Project) -> &Path {
    let location = &project.location;
    location.common_dir.as_ref().unwrap_or(&location.root)
}

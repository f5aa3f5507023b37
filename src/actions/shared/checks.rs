//! Finds out what the project's check is, and runs it in a process of its own.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::board::Project;
use crate::config::{self, REPO_SETTINGS, RepoSettings};
use crate::kernel::check::ProjectCommands;
use crate::kernel::launch::starting_point;
use crate::model::{Board, CommandExit, Gate, Job, ObjectId};
use crate::sources::files::{Committed, FileSource};
use crate::sources::project::propose;
use crate::{Error, Result, process};

/// A project's setup and check commands, and where they come from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckCommands {
    pub commands: ProjectCommands,
    /// The origin in words, such as "your last run". It is empty if no command was found.
    pub source: String,
    /// Nobody has chosen the commands. They are only what such a project usually has.
    pub is_proposal: bool,
}

impl CheckCommands {
    /// Takes the commands from `loopdeck.toml`, else from the last driven run, else proposes some
    /// from the lockfile.
    ///
    /// `judged_branch` is the branch that is to be checked. It may not name its own check, so if
    /// the operator has it checked out, the base's `loopdeck.toml` is read.
    pub fn of_project(
        project: &Project,
        board: &Board,
        judged_branch: Option<&str>,
    ) -> Result<Self> {
        let repo = project.location.open()?;
        let (_, base) = starting_point(&project.context()?, None)?;
        let base_files = Committed::new(&repo, &base)?;

        let is_judged_checked_out =
            judged_branch.is_some() && repo.head_name().as_deref() == judged_branch;
        let settings: RepoSettings = if is_judged_checked_out {
            let path = Path::new(REPO_SETTINGS);
            config::parse_toml(&base_files.text(path).unwrap_or_default(), path)?
        } else {
            project.settings()?
        };

        let found = Self::from_source(REPO_SETTINGS, settings.setup, settings.check)
            .or_else(|| Self::of_last_run(project, board))
            .or_else(|| Self::proposed_for(&base_files));
        Ok(found.unwrap_or_default())
    }

    /// Returns the gate's commit, and the commands to check it with: those that its driven run was
    /// started with, or else the project's.
    pub fn for_gate(project: &Project, board: &Board, gate: &Gate) -> Result<(ObjectId, Self)> {
        let Some(work) = gate.work() else {
            let cause = format!("{} has no commits to check", gate.name());
            return Err(Error::new(cause));
        };
        let mut logs = gate.runs.iter().filter_map(|run| run.run_log());
        let commands = match logs.find(|log| !log.spec.checks.is_empty()) {
            Some(log) => Self {
                commands: ProjectCommands {
                    setup: log.spec.setup.clone(),
                    checks: log.spec.checks.clone(),
                },
                source: "the run's own terms".into(),
                is_proposal: false,
            },
            None => Self::of_project(project, board, Some(&work.branch))?,
        };
        Ok((work.tip.clone(), commands))
    }

    fn of_last_run(project: &Project, board: &Board) -> Option<Self> {
        let log = board
            .runs
            .iter()
            .filter(|run| run.repo == project.index)
            .filter_map(|run| run.run_log())
            .max_by_key(|log| log.started)?;
        // The checks that come with the loop are not the project's.
        let loop_checks = &log.definition().checks;
        let mut checks = log.spec.checks.iter();
        let check = checks.find(|check| !loop_checks.contains(check))?;
        Self::from_source("your last run", log.spec.setup.clone(), Some(check.clone()))
    }

    fn proposed_for(files: &Committed) -> Option<Self> {
        let proposal = propose(files)?;
        Some(Self {
            is_proposal: true,
            ..Self::from_source(proposal.source, proposal.setup, proposal.check)?
        })
    }

    /// Returns `None` if the source has neither command.
    fn from_source(source: &str, setup: Option<String>, check: Option<String>) -> Option<Self> {
        if setup.is_none() && check.is_none() {
            return None;
        }
        Some(Self {
            commands: ProjectCommands {
                setup,
                checks: Vec::from_iter(check),
            },
            source: source.into(),
            is_proposal: false,
        })
    }
}

/// A request to run a setup and checks on one commit.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckRequest {
    /// The commit's id, or any other name for it.
    pub at: String,
    pub commands: ProjectCommands,
}

impl CheckRequest {
    /// Runs `loopdeck check` in a process of its own, which finishes and tidies up even if the
    /// console is closed.
    pub fn run_in_own_process(&self, project: &Project) -> Result<CheckReport> {
        let mut command = process::loopdeck_command(&project.config, &project.location.root)?;
        command.process_group(0);
        command.args(["check", "--json", &format!("--at={}", self.at)]);

        // An empty `--setup=` or `--check=` keeps the settings from filling in for a missing
        // command.
        let setup = self.commands.setup.as_deref().unwrap_or_default();
        command.arg(format!("--setup={setup}")).arg("--check=");
        for check in &self.commands.checks {
            command.arg(format!("--check={check}"));
        }

        let output = process::run(&mut command, Duration::MAX)?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new(output.last_lines().trim_start_matches("error: ")))
    }
}

/// The result of a check, as `check --json` prints it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub commit: ObjectId,
    pub passed: bool,
    pub commands: Vec<CheckedCommand>,
}

/// How the setup or one check ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckedCommand {
    pub role: Job,
    #[serde(flatten)]
    pub exit: CommandExit,
}

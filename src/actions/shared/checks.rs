//! Finds out what the project's check is, and runs it in a process of its own.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::board::Project;
use crate::config::REPO_SETTINGS;
use crate::kernel::check::{CheckReport, ProjectCommands};
use crate::kernel::launch::{self, starting_point};
use crate::model::{Board, Gate, Merge, RunRequest, Stage};
use crate::sources::files::Committed;
use crate::sources::project::propose;
use crate::sources::settings::SettingsFile;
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
    /// Takes the commands from the `loopdeck.toml` that counts in `folder`, else from the last driven
    /// run, else proposes some from the lockfile.
    ///
    /// `judged_branch` is the branch that is to be checked. It may not name its own check, so if
    /// the operator has it checked out, even uncommitted edits are passed over.
    pub fn of_project(
        project: &Project,
        board: &Board,
        judged_branch: Option<&str>,
        folder: Option<String>,
    ) -> Result<Self> {
        let repo = project.location.open()?;
        let context = project.context()?;
        let (base_name, base) = starting_point(&context, None)?;

        let configured = if judged_branch.is_some() && repo.head_name().as_deref() == judged_branch
        {
            let settings = SettingsFile::of_commit(&repo, &base_name, &base)?.settings()?;
            Self::from_source(REPO_SETTINGS, settings.setup, settings.check)
        } else {
            let request = RunRequest {
                folder,
                ..RunRequest::default()
            };
            let mut commands = launch::project_commands(&context, &request)?;
            Self::from_source(REPO_SETTINGS, commands.setup, commands.checks.pop())
        };
        let base_files = Committed::new(&repo, &base)?;
        let found = configured
            .or_else(|| Self::of_last_run(project, board))
            .or_else(|| Self::proposed_for(&base_files));
        Ok(found.unwrap_or_default())
    }

    /// Returns the gate's work, and the commands to check it with: those that its driven run was
    /// started with, or else the project's.
    pub fn for_gate<'g>(
        project: &Project,
        board: &Board,
        gate: &'g Gate,
    ) -> Result<(&'g Merge, Self)> {
        let Some(work) = gate.work() else {
            let cause = format!("{} has no commits to check", gate.name());
            return Err(Error::new(cause));
        };
        let of_runs = gate.run_logs().map(|log| ProjectCommands {
            setup: log.spec.setup.clone(),
            checks: log
                .required_checks(Stage::ExitCriteria)
                .into_iter()
                .cloned()
                .collect(),
            hidden_check: log.spec.hidden_check.clone(),
        });
        let commands = match of_runs.into_iter().find(ProjectCommands::has_check) {
            Some(commands) => Self {
                commands,
                source: "the run's own terms".into(),
                is_proposal: false,
            },
            None => Self::of_project(project, board, Some(&work.branch), None)?,
        };
        Ok((work, commands))
    }

    /// Whether the commands are those of `loopdeck.toml`.
    pub fn is_configured(&self) -> bool {
        self.source == REPO_SETTINGS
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
                hidden_check: None,
            },
            source: source.into(),
            is_proposal: false,
        })
    }
}

/// A request to run a setup and checks.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckRequest {
    pub subject: CheckSubject,
    /// A gate's hidden check runs too, whatever these say.
    pub commands: ProjectCommands,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CheckSubject {
    /// It is a commit's id, or any other name for it.
    Commit(String),
    /// It is the work at the gate with this id, whose tests are then proved too.
    Gate(String),
    /// It is only the result of merging the gate with this id.
    Merge(String),
}

impl CheckRequest {
    /// Runs `loopdeck check` in a process of its own, which finishes and tidies up even if the
    /// console is closed.
    pub fn run_in_own_process(&self, project: &Project) -> Result<CheckReport> {
        let output = process::run(self.command(project)?.process_group(0), Duration::MAX)?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new(output.last_lines().trim_start_matches("error: ")))
    }

    /// Runs `loopdeck check` at our terminal, where it shows its progress and may ask.
    pub fn run_at_terminal(&self, project: &Project) -> Result<CheckReport> {
        let mut command = self.command(project)?;
        let output = command
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output()?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new("the check did not end").hint("nothing was changed"))
    }

    fn command(&self, project: &Project) -> Result<Command> {
        let mut command = process::loopdeck_command(&project.config, &project.location.root)?;
        command.args(["check", "--json"]);
        // An empty `--setup=` or `--check=` keeps the settings from filling in for a missing
        // command.
        let setup = self.commands.setup.as_deref().unwrap_or_default();
        command.arg(format!("--setup={setup}")).arg("--check=");
        for check in &self.commands.checks {
            command.arg(format!("--check={check}"));
        }
        match &self.subject {
            CheckSubject::Commit(revision) => command.arg(format!("--at={revision}")),
            CheckSubject::Gate(id) => command.arg(id),
            CheckSubject::Merge(id) => command.args(["--quick", id]),
        };
        Ok(command)
    }
}

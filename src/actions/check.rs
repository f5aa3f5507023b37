//! Runs the project's check on an exact commit, and finds out what that check is.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Done, Handover, Note, Work};
use crate::board::Project;
use crate::config::{self, REPO_SETTINGS, RepoSettings};
use crate::kernel::check::ProjectCommands;
use crate::kernel::launch::starting_point;
use crate::model::{Board, CommandExit, Gate, Job, ObjectId};
use crate::pages::{Page, Role, launch, span};
use crate::sources::files::{Committed, Store};
use crate::sources::project::propose;
use crate::{Error, Result, process};

#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    /// A commit, or any name of one.
    pub at: String,
    pub commands: ProjectCommands,
}

/// What `check --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub commit: ObjectId,
    pub passed: bool,
    pub commands: Vec<CheckedCommand>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckedCommand {
    pub role: Job,
    #[serde(flatten)]
    pub exit: CommandExit,
}

/// Commands, and where they come from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckCommands {
    pub commands: ProjectCommands,
    pub source: String,
    /// Nobody has chosen them: they are only what such a project usually has.
    pub is_proposal: bool,
}

/// From `loopdeck.toml`, else as the last run had them, else from the lockfile. `judged`: a branch
/// that may not name its own check, even if the operator has it checked out.
pub fn known(project: &Project, board: &Board, judged: Option<&str>) -> Result<CheckCommands> {
    let (repo, (_, base)) = (
        project.location.open()?,
        starting_point(&project.context()?, None)?,
    );
    let files = Committed::new(&repo, &base)?;
    let is_checked_out = repo
        .head()
        .is_ok_and(|head| judged.is_some() && head.shorthand().ok() == judged);
    let settings: RepoSettings = match is_checked_out {
        true => config::parse_toml(
            &files.text(Path::new(REPO_SETTINGS)).unwrap_or_default(),
            Path::new(REPO_SETTINGS),
        )?,
        false => project.settings()?,
    };
    let known = |setup, check: Option<String>, source: &str, is_proposal| {
        let commands = ProjectCommands {
            setup,
            checks: Vec::from_iter(check),
        };
        (commands != ProjectCommands::default()).then(|| CheckCommands {
            commands,
            source: source.into(),
            is_proposal,
        })
    };
    let last_run = || {
        let drives = board
            .runs
            .iter()
            .filter(|run| run.repo == project.index)
            .filter_map(|run| run.drive());
        let drive = drives.max_by_key(|drive| drive.started)?;
        let check = drive
            .spec
            .checks
            .iter()
            .find(|check| !drive.definition().checks.contains(check));
        known(
            drive.spec.setup.clone(),
            Some(check?.clone()),
            "your last run",
            false,
        )
    };
    let proposed = || propose(&files).and_then(|own| known(own.setup, own.check, own.source, true));
    Ok(
        match known(settings.setup, settings.check, REPO_SETTINGS, false) {
            Some(own) => own,
            None => last_run().or_else(proposed).unwrap_or_default(),
        },
    )
}

/// A driven run's own commands, or else the project's.
pub fn for_gate(
    project: &Project,
    board: &Board,
    gate: &Gate,
) -> Result<(ObjectId, CheckCommands)> {
    let work = gate
        .work()
        .ok_or_else(|| Error::new(format!("{} has no commits to check", gate.name())))?;
    let locked = gate
        .runs
        .iter()
        .filter_map(|run| run.drive())
        .find(|drive| !drive.spec.checks.is_empty())
        .map(|drive| {
            let commands = ProjectCommands {
                setup: drive.spec.setup.clone(),
                checks: drive.spec.checks.clone(),
            };
            CheckCommands {
                commands,
                source: "the run's own terms".into(),
                is_proposal: false,
            }
        });
    Ok((
        work.tip.clone(),
        locked.map_or_else(|| known(project, board, Some(&work.branch)), Ok)?,
    ))
}

pub(super) fn plan(
    project: &Project,
    board: &Board,
    gate: &Arc<Gate>,
) -> Result<(String, Note, Work)> {
    let (commit, known) = for_gate(project, board, gate)?;
    let note = match known.commands.checks.is_empty() {
        true => Note::Required("Type the command. `check` in loopdeck.toml saves typing it."),
        false => Note::NotAsked,
    };
    Ok((
        format!("Check {} at {}?", gate.name(), commit.short()),
        note,
        Work::Check(commit, known),
    ))
}

pub(super) fn page(page: &mut Page, known: &CheckCommands) {
    page.line([span(
        "This runs the branch's code as you, in a fresh worktree of exactly that commit. The result goes in the brief.",
        Role::Text,
    )]);
    page.gap();
    known
        .commands
        .setup
        .iter()
        .for_each(|setup| launch::field(page, "Setup", setup, Role::Code));
    known
        .commands
        .checks
        .iter()
        .for_each(|check| launch::field(page, "Check", check, Role::Code));
    if !known.source.is_empty() {
        launch::field(
            page,
            "",
            &format!(
                "{} {}",
                if known.is_proposal {
                    "proposed from"
                } else {
                    "from"
                },
                known.source
            ),
            Role::Dim,
        );
    }
}

pub(super) fn carry_out(commit: &ObjectId, known: &CheckCommands, typed: &str) -> Done {
    let mut commands = known.commands.clone();
    commands
        .checks
        .extend(commands.checks.is_empty().then(|| typed.to_owned()));
    Done {
        message: format!("Checking {}…", commit.short()),
        then: Some(Handover::Try(Trial {
            at: commit.to_string(),
            commands,
        })),
    }
}

impl Trial {
    /// In a process of its own, which finishes and tidies up even if the console is closed.
    pub fn run_apart(&self, project: &Project) -> Result<CheckReport> {
        let mut command = process::loopdeck_command(&project.config, &project.location.root)?;
        command
            .process_group(0)
            .args(["check", "--json", &format!("--at={}", self.at)]);
        command
            .arg(format!(
                "--setup={}",
                self.commands.setup.as_deref().unwrap_or_default()
            ))
            .arg("--check=");
        command.args(
            self.commands
                .checks
                .iter()
                .map(|check| format!("--check={check}")),
        );
        let output = process::run(&mut command, Duration::MAX)?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::new(output.last_lines().trim_start_matches("error: ")))
    }
}

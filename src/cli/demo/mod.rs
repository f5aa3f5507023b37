//! `loopdeck demo` shows real runs in a scratch repository, with a scripted agent in place of a
//! model.

mod past;
pub mod scripted_agent;
mod shop;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use fs_err as fs;

use super::output;
use crate::actions::{self, Consent, Handover, Request, steer, stop};
use crate::board::{self, Project};
use crate::config::Config;
use crate::git::program::Git;
use crate::log::OrLog;
use crate::model::{Board, RepoIndex, RunRequest};
use crate::{Error, Result, ui};
use scripted_agent::NEGATIVE_COUNT;
use shop::{ADDRESS_REVIEW, BUILD_FEATURE, FIX_BUG, FIX_CI, TRIAGE, write_file};

/// The loops that the demo starts, each with its task.
const RUNS: [(&str, &str); 6] = [
    (FIX_CI, "The nightly job has been red since Tuesday"),
    (BUILD_FEATURE, "Free shipping on orders of $50 or more"),
    (ADDRESS_REVIEW, "Review of the sales report: avoid floats"),
    (FIX_BUG, "A 10% coupon takes 10 cents off, not 10%"),
    (FIX_BUG, NEGATIVE_COUNT),
    (TRIAGE, ""),
];

/// This keeps the user's own hooks, signing and ignore rules out of the demo's repository.
const GIT_SETTINGS: &str = "\
[user]
name = You
email = you@example.invalid
[commit]
gpgsign = false
[core]
hooksPath = /dev/null
excludesFile = /dev/null
autocrlf = false
";

/// The user's settings give the theme and the keys. Nothing else of theirs is read or written.
pub fn run(user_config: &Config) -> Result<ExitCode> {
    if !output::is_interactive() {
        return Err(Error::new("the demo needs a terminal").hint("run it yourself, at a prompt"));
    }
    let scratch = tempfile::Builder::new()
        .prefix("loopdeck-demo-")
        .tempdir()?;
    let project = create_project(scratch.path())?;

    let result =
        start_runs(&project).and_then(|()| ui::run(vec![project.clone()], user_config, None));
    // No run may outlive its repository, even after an error.
    stop_runs(&project);
    result.map(|()| ExitCode::SUCCESS)
}

/// Makes the shop's repository, and a home for loopdeck in which the only agent is the script.
fn create_project(scratch: &Path) -> Result<Project> {
    let home = scratch.join("home");
    let program = toml::Value::from(std::env::current_exe()?.to_string_lossy().as_ref());
    let settings =
        format!("other_tools = false\n[agents.scripted]\ncommand = [{program}, \"demo-agent\"]\n");
    write_file(&home.join("config.toml"), &settings)?;

    let repo = scratch.join("scripted demo");
    fs::create_dir(&repo)?;
    Git::at(&repo)
        .args(["init", "--quiet", "--initial-branch=main", "--template="])
        .run()?;
    let git_config = repo.join(".git/config");
    fs::write(&git_config, fs::read_to_string(&git_config)? + GIT_SETTINGS)?;
    past::commit_history(&repo)?;

    let config = Config::read(home.clone(), home, None)?;
    Project::open(RepoIndex::default(), &repo, Arc::new(config))
}

fn start_runs(project: &Project) -> Result<()> {
    for (loop_id, task) in RUNS {
        let request = Request::Start(Box::new(RunRequest {
            name: loop_id.into(),
            task: task.into(),
            ..RunRequest::default()
        }));
        let plan = actions::prepare(project, &Board::default(), request)?;
        let done = actions::carry_out(project, &plan, &Consent::default())?;
        if let Some(Handover::Drive(lock)) = done.then {
            steer::detach(project, lock)?;
        }
    }
    Ok(())
}

fn stop_runs(project: &Project) {
    let board = board::read(std::slice::from_ref(project));
    for run in board.runs.iter().filter(|run| run.controls.stop) {
        stop::stop_run(project, run.id()).or_log("stop one of the demo's runs");
    }
}

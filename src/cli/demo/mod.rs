//! `loopdeck demo`: real runs in a scratch repository, with a scripted agent in place of a model.

mod past;
pub mod script;

use std::fs;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use crate::actions::{self, Consent, Handover, Request, steer};
use crate::board::{self, Project};
use crate::config::Config;
use crate::error::AtPath;
use crate::git::program::Git;
use crate::model::{Board, RepoIndex, RunRequest};
use crate::{Error, Result, ui};

const RUNS: [(&str, &str); 5] = [
    ("LOOP-54", "The nightly job has been red since Tuesday"),
    ("LOOP-52", "Free shipping on orders of $50 or more"),
    ("LOOP-53", "Review of the sales report: avoid floats"),
    ("LOOP-51", "A 10% coupon takes 10 cents off, not 10%"),
    ("LOOP-55", ""),
];

/// `own` gives the theme and the keys. Nothing else of the user's is read or written.
pub fn run(own: &Config) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Err(Error::new("the demo needs a terminal").hint("run it yourself, at a prompt"));
    }
    let scratch = tempfile::Builder::new()
        .prefix("loopdeck-demo-")
        .tempdir()?;
    let project = shop(scratch.path())?;
    let started = RUNS
        .into_iter()
        .try_for_each(|(name, task)| start(&project, name, task));
    let shown = started.and_then(|()| ui::run(vec![project.clone()], own, None));
    // No run may outlive its repository.
    let board = board::read(std::slice::from_ref(&project));
    for run in board.runs.iter().filter(|run| run.controls.stop) {
        let _ = steer::stop(&project, run.id());
    }
    shown
}

fn shop(scratch: &Path) -> Result<Project> {
    let (repo, home) = (scratch.join("scripted demo"), scratch.join("home"));
    let program = toml::Value::from(std::env::current_exe()?.to_string_lossy().as_ref());
    script::write(
        &home.join("config.toml"),
        &format!("other_tools = false\n[agents.scripted]\ncommand = [{program}, \"demo-agent\"]\n"),
    )?;
    fs::create_dir(&repo).at(&repo)?;
    Git::at(&repo)
        .args(["init", "--quiet", "--initial-branch=main", "--template="])
        .run()?;
    // The user's own hooks, signing and ignore rules have no place here.
    let settings = "[user]\nname = You\nemail = you@example.invalid\n[commit]\ngpgsign = false\n\
                    [core]\nhooksPath = /dev/null\nexcludesFile = /dev/null\nautocrlf = false\n";
    let path = repo.join(".git/config");
    fs::read_to_string(&path)
        .and_then(|made| fs::write(&path, made + settings))
        .at(&path)?;
    past::commit(&repo)?;
    Project::open(
        RepoIndex::default(),
        &repo,
        Arc::new(Config::read(home.clone(), home, None)?),
    )
}

fn start(project: &Project, name: &str, task: &str) -> Result<()> {
    let request = RunRequest {
        name: name.into(),
        task: task.into(),
        ..RunRequest::default()
    };
    let plan = actions::prepare(project, &Board::default(), Request::Start(request.into()))?;
    match actions::carry_out(project, &plan, &Consent::default())?.then {
        Some(Handover::Drive(lock)) => steer::detach(project, lock),
        _ => Ok(()),
    }
}

//! Runs a project's setup and checks on one commit, in a worktree that is thrown away.

use std::fs::{self, File};
use std::path::Path;

use super::RepoContext;
use super::call::{Callee, Order};
use crate::error::AtPath;
use crate::git::refs::SCRATCH_ENDING;
use crate::git::workspace::Workspace;
use crate::model::{CallReply, CheckRecord, CommandExit, Job, ObjectId};
use crate::process::strays;
use crate::process::supervise::Cancel;
use crate::record::home::take_turn;
use crate::record::journal::{Appender, Entry};
use crate::{Error, Result};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Commands {
    pub setup: Option<String>,
    pub checks: Vec<String>,
}

/// How each command ended, up to the first that failed. The checks' results go in the journal.
pub fn run(
    site: &RepoContext,
    commit: &ObjectId,
    commands: &Commands,
    cancel: &Cancel,
) -> Result<Vec<(Job, CommandExit)>> {
    let exits = in_scratch(site, commit, |workspace, folder| {
        run_in(site, workspace, folder, commands, cancel)
    })?;
    let lines = Appender::open(&site.config.state_dir, site.location)?;
    for (_, exit) in exits.iter().filter(|(job, _)| *job == Job::Check) {
        lines.append(Entry::Check(CheckRecord {
            at: crate::clock::now(),
            commit: commit.clone(),
            exit: exit.clone(),
        }))?;
    }
    lines.sync().map(|()| exits)
}

/// `work` gets a worktree of the commit, and a folder beside it. Both are gone afterwards.
pub(super) fn in_scratch<T>(
    site: &RepoContext,
    commit: &ObjectId,
    work: impl FnOnce(&mut Workspace, &Path) -> Result<T>,
) -> Result<T> {
    let lines = Appender::open(&site.config.state_dir, site.location)?;
    let all = lines.folder.join("checks");
    let folder = all.join(uuid::Uuid::new_v4().simple().to_string());
    let turn = take_turn(&lines.folder)?;
    let is_left = |other: &Path| File::open(other).is_ok_and(|other| other.try_lock().is_ok());
    let others = fs::read_dir(&all)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    others
        .filter(|other| is_left(other))
        .for_each(|other| clear(site, &other));
    let _held = fs::create_dir_all(&folder)
        .and_then(|()| File::open(&folder))
        .and_then(|own| own.lock().map(|()| own))
        .at(&folder)?;
    let workspace = Workspace::add(&site.repo, &worktree(&folder), None, commit);
    drop(turn);
    let done = workspace.and_then(|mut workspace| work(&mut workspace, &folder));
    let _turn = take_turn(&lines.folder)?;
    clear(site, &folder);
    done
}

fn worktree(folder: &Path) -> std::path::PathBuf {
    folder.join("check").with_extension(SCRATCH_ENDING)
}

pub(super) fn mark(folder: &Path) -> String {
    folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn clear(site: &RepoContext, folder: &Path) {
    strays::end(&mark(folder), None);
    let _ = Workspace::at(&site.repo, &worktree(folder), None)
        .map(|workspace| workspace.remove(&site.repo));
    let _ = fs::remove_dir_all(folder);
}

fn run_in(
    site: &RepoContext,
    workspace: &Workspace,
    folder: &Path,
    commands: &Commands,
    cancel: &Cancel,
) -> Result<Vec<(Job, CommandExit)>> {
    let mut exits = Vec::new();
    let setup = commands.setup.iter().map(|line| (Job::Setup, line));
    for (job, line) in setup.chain(commands.checks.iter().map(|line| (Job::Check, line))) {
        let order = Order {
            job,
            callee: Callee::Shell(line.clone()),
            // The commit's code is an agent's, and may not decide.
            variables: vec![
                ("LOOPDECK_RUN", "check".into()),
                ("LOOPDECK_ROLE", job.into_str().into()),
            ],
            not_before: None,
            log: folder.join("log"),
            mark: mark(folder),
            limits: site.config.settings.limits,
            cancel,
            saved_refs: String::new(),
        };
        let exit = match order.call(&workspace.path)?.map(|end| end.reply) {
            Some(CallReply::Exit(exit)) => exit,
            Some(CallReply::Fault(fault)) => return Err(Error::new(fault.text)),
            _ => return Err(Error::new("the check was stopped")),
        };
        let has_passed = exit.has_passed();
        exits.push((job, exit));
        if !has_passed {
            break;
        }
    }
    Ok(exits)
}

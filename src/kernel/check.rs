//! Runs a project's setup and checks on one commit, outside any run.

use super::RepoContext;
use super::scratch::{self, ScratchWorktree};
use crate::exec::{CallContext, Callee};
use crate::model::{CallReply, CheckRecord, CommandExit, Job, ObjectId};
use crate::process::Cancel;
use crate::record::journal::{self, JournalEntry};
use crate::{Error, Result, clock};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProjectCommands {
    pub setup: Option<String>,
    pub checks: Vec<String>,
}

/// Runs the commands in a fresh worktree, up to the first that fails, and returns how each ended.
/// The checks' results go in the journal, from where the commit's gate shows them.
pub fn run(
    context: &RepoContext,
    commit: &ObjectId,
    commands: &ProjectCommands,
    cancel: &Cancel,
) -> Result<Vec<(Job, CommandExit)>> {
    let setup = commands.setup.iter().map(|line| (Job::Setup, line));
    let checks = commands.checks.iter().map(|line| (Job::Check, line));
    let exits = scratch::with_worktree(context, commit, |scratch| {
        let mut exits = Vec::new();
        for (job, line) in setup.chain(checks) {
            let exit = run_one(context, &scratch, job, line, cancel)?;
            let has_passed = exit.has_passed();
            exits.push((job, exit));
            if !has_passed {
                break;
            }
        }
        Ok(exits)
    })?;

    let store = context.open_store()?;
    for (_, exit) in exits.iter().filter(|(job, _)| *job == Job::Check) {
        let record = CheckRecord {
            at: clock::now(),
            commit: commit.clone(),
            exit: exit.clone(),
        };
        journal::append(&store, JournalEntry::Check(record))?;
    }
    Ok(exits)
}

fn run_one(
    context: &RepoContext,
    scratch: &ScratchWorktree,
    job: Job,
    line: &str,
    cancel: &Cancel,
) -> Result<CommandExit> {
    let call = CallContext {
        job,
        // An agent wrote the commit's code, and `LOOPDECK_RUN` keeps that from deciding anything.
        variables: vec![
            ("LOOPDECK_RUN", "check".into()),
            ("LOOPDECK_ROLE", job.into_str().into()),
        ],
        log_file: scratch.folder.join("log"),
        mark: scratch.mark.clone(),
        limits: context.config.settings.limits,
        cancel,
    };
    let end = call.run(&Callee::Command(line.into()), &scratch.workspace.path)?;
    match end.map(|end| end.reply) {
        Some(CallReply::Exit(exit)) => Ok(exit),
        Some(CallReply::Fault(fault)) => Err(Error::new(fault.text)),
        _ => Err(Error::new("the check was stopped")),
    }
}

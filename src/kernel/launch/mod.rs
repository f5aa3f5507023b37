//! Launches a driven run, for the console, the command line and cron alike.
//!
//! `LaunchPlan::new` checks a request and fills it in from the settings, and changes nothing. The
//! operator can be shown that plan. `launch` then starts exactly it.

mod find_loop;
mod plan;

use std::collections::HashSet;
use std::time::Duration;

use chrono::Local;

use super::RepoContext;
use crate::git::refs;
use crate::model::{Event, Origin, RunId, RunSpec, RunStart};
use crate::record::journal::{self, JournalEntry};
use crate::record::run_dir::RunLock;
use crate::record::{JournalWriter, events};
use crate::{Error, Result, agent, clock};
pub use find_loop::{find_loop, loop_named};
pub use plan::{LaunchPlan, in_folder, last_cost, project_commands, starting_point};

/// A handle starts with a letter that is no hex digit, so it is never taken for a commit or a number.
const HANDLE_FIRST_CHARS: &[u8] = b"ghjkmnpqrstvwxyz";

/// There are no vowels, which would spell words, and no `l`, which looks like `1`.
const HANDLE_CHARS: &[u8] = b"0123456789bcdfghjkmnpqrstvwxyz";

const HANDLE_LENGTH: usize = 4;

/// A run that has been recorded as started, and waits for `drive` or `detach`.
pub struct LaunchedRun {
    pub lock: RunLock,
    pub branch: String,
}

impl LaunchedRun {
    /// The sentence that tells the operator of it.
    pub fn announcement(&self) -> String {
        format!("Started {} on {}.", self.lock.id, self.branch)
    }
}

/// Gives the planned run its id and its branch, and records its start.
pub fn launch(context: &RepoContext, plan: &LaunchPlan, origin: Origin) -> Result<LaunchedRun> {
    // The operator's own agent may start a run for them, but a run's agent may not.
    agent::refuse_inside_run("a run may not start another")?;
    let writer = JournalWriter::open(context.open_store()?, |movement| {
        refs::was_made(&context.repo, movement)
    })?;
    let store = &writer.store;

    let id = unused_id(
        context,
        &plan.locked_loop.definition.id,
        &writer.started_runs,
    );
    let branch = branch_of(&id);
    let Some(lock) = store.run_dir(&id).lock(Duration::ZERO)? else {
        return Err(Error::new(format!("{id} is already being driven")));
    };
    let start = RunStart {
        run: id.clone(),
        origin: Some(origin),
        spec: RunSpec {
            branch: branch.clone(),
            ..plan.spec.clone()
        },
        locked_loop: plan.locked_loop.clone(),
    };
    journal::append(store, JournalEntry::Started { run: id.clone() })?;
    events::append(store, &id, Event::Started(start.into()))?;
    Ok(LaunchedRun { lock, branch })
}

/// Makes an id such as `LOOP-51/2027-01-04-k3x9`. Its last part is random, so that runs in other
/// clones get other ids, and no other run here has that part.
fn unused_id(context: &RepoContext, loop_id: &str, started_runs: &[RunId]) -> RunId {
    let used_handles: HashSet<_> = started_runs.iter().map(RunId::handle).collect();
    loop {
        let id = RunId::new(loop_id, &format!("{}-{}", today(), random_handle()));
        let ref_names = [refs::local_ref(&branch_of(&id)), refs::records_ref(&id)];
        if !used_handles.contains(id.handle())
            && ref_names
                .iter()
                .all(|name| context.repo.tip(name).is_none())
        {
            return id;
        }
    }
}

fn branch_of(run: &RunId) -> String {
    format!("{}{}", RunId::BRANCH_PREFIX, run.file_name())
}

fn today() -> String {
    clock::now().with_timezone(&Local).format("%F").to_string()
}

fn random_handle() -> String {
    let random_bytes = uuid::Uuid::new_v4().into_bytes();
    let mut handle = String::new();
    for byte in &random_bytes[..HANDLE_LENGTH] {
        let choices = if handle.is_empty() {
            HANDLE_FIRST_CHARS
        } else {
            HANDLE_CHARS
        };
        handle.push(choices[usize::from(*byte) % choices.len()].into());
    }
    handle
}

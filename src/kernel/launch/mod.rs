//! Launches a driven run, for the console, the command line and cron alike.
//!
//! `LaunchPlan::new` checks a request and fills it in from the settings, and changes nothing. The
//! operator can be shown that plan. `launch` then starts exactly it.

mod adoption;
mod find_loop;
mod inputs;
mod loop_plan;
mod plan;

use std::collections::HashSet;
use std::time::Duration;

use chrono::Local;

use super::RepoContext;
use crate::git::refs;
use crate::model::{Event, LockedLoop, Origin, RunId, RunSpec, RunStart};
use crate::record::journal::{self, JournalEntry};
use crate::record::run_dir::RunLock;
use crate::record::{JournalWriter, events};
use crate::{Error, Result, agent, clock};
pub use adoption::Adoption;
pub use find_loop::{find_loop, find_source, lasting_loop_name, loop_named};
pub use inputs::FilledLoop;
pub use loop_plan::plan_loop;
#[cfg(test)]
pub(super) use loop_plan::{max_calls_at, max_final_calls};
pub use plan::{
    LaunchPlan, in_folder, last_cost, project_commands, require_fitting_task, starting_point,
};

/// A handle starts with a letter that is no hex digit, so it is never taken for a commit or a number.
const HANDLE_FIRST_CHARS: &[u8] = b"ghjkmnpqrstvwxyz";

/// There are no vowels, which would spell words, and no `l`, which looks like `1`.
const HANDLE_CHARS: &[u8] = b"0123456789bcdfghjkmnpqrstvwxyz";

const HANDLE_LENGTH: usize = 4;

/// A branch's name has as many whole words of the title as fit in this.
const MAX_SLUG_CHARS: usize = 40;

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
    let writer = open_journal(context)?;
    record_start(context, &writer, &plan.locked_loop, &plan.spec, origin)
}

/// Launches a run with this handle, unless that is taken. `note_id` hears of the run's id before
/// anything is recorded, so that whoever starts it can tell after a kill whether it was started.
pub(super) fn launch_noting_id(
    context: &RepoContext,
    plan: &LaunchPlan,
    handle: String,
    origin: Origin,
    note_id: impl FnOnce(&RunId) -> Result<()>,
) -> Result<LaunchedRun> {
    let writer = open_journal(context)?;
    let loop_id = &plan.locked_loop.definition.id;
    let id = unused_id(context, loop_id, &plan.title(), &writer, handle);
    note_id(&id)?;
    record_start_as(id, &writer, &plan.locked_loop, &plan.spec, origin)
}

/// The operator's own agent may start a run for them, but a run's agent may not.
pub(super) fn refuse_inside_run() -> Result<()> {
    agent::refuse_inside_run("a run may not start another")
}

fn open_journal(context: &RepoContext) -> Result<JournalWriter> {
    refuse_inside_run()?;
    JournalWriter::open(context.open_store()?, |movement| {
        refs::was_made(&context.repo, movement)
    })
}

/// Does what `launch` does, under a lock that the caller holds.
pub fn record_start(
    context: &RepoContext,
    writer: &JournalWriter,
    locked_loop: &LockedLoop,
    spec: &RunSpec,
    origin: Origin,
) -> Result<LaunchedRun> {
    let definition = &locked_loop.definition;
    let title = spec.title_in(definition);
    let id = unused_id(context, &definition.id, &title, writer, random_handle());
    record_start_as(id, writer, locked_loop, spec, origin)
}

/// A spec that names its branch keeps that.
fn record_start_as(
    id: RunId,
    writer: &JournalWriter,
    locked_loop: &LockedLoop,
    spec: &RunSpec,
    origin: Origin,
) -> Result<LaunchedRun> {
    let store = &writer.store;
    let title = spec.title_in(&locked_loop.definition);
    let branch = if spec.has_adopted_branch {
        spec.branch.clone()
    } else {
        branch_of(&id, &title)
    };
    let Some(lock) = store.run_dir(&id).lock(Duration::ZERO)? else {
        return Err(Error::new(format!("{id} is already being driven")));
    };
    let start = RunStart {
        run: id.clone(),
        origin: Some(origin),
        spec: RunSpec {
            branch: branch.clone(),
            ..spec.clone()
        },
        locked_loop: locked_loop.clone(),
    };
    journal::append(store, JournalEntry::Started { run: id.clone() })?;
    events::append(store, &id, Event::Started(start.into()))?;
    Ok(LaunchedRun { lock, branch })
}

/// Makes an id such as `LOOP-51/2027-01-04-k3x9`. Its last part is random, so that runs in other
/// clones get other ids, and no other run here has that part.
fn unused_id(
    context: &RepoContext,
    loop_id: &str,
    title: &str,
    writer: &JournalWriter,
    mut handle: String,
) -> RunId {
    let used_handles: HashSet<_> = writer.started_runs.iter().map(RunId::handle).collect();
    loop {
        let id = RunId::new(loop_id, &format!("{}-{handle}", today()));
        let ref_names = [
            refs::local_ref(&branch_of(&id, title)),
            refs::records_ref(&id),
        ];
        if !used_handles.contains(id.handle())
            && ref_names
                .iter()
                .all(|name| context.repo.tip(name).is_none())
        {
            return id;
        }
        handle = random_handle();
    }
}

/// Makes a name such as `loop/coupons-are-off-by-100x-k3x9`.
fn branch_of(run: &RunId, title: &str) -> String {
    let mut name = String::from(RunId::BRANCH_PREFIX);
    let title = title.to_lowercase().replace(['\'', '’'], "");
    let words = title.split(|c: char| !c.is_alphanumeric());
    let mut room = MAX_SLUG_CHARS;
    for word in words.filter(|word| !word.is_empty()) {
        let length = word.chars().count();
        if length > room && room < MAX_SLUG_CHARS {
            break;
        }
        name.extend(word.chars().take(room));
        name.push('-');
        room = room.saturating_sub(length + 1);
    }
    name + run.handle()
}

fn today() -> String {
    clock::now().with_timezone(&Local).format("%F").to_string()
}

pub(super) fn random_handle() -> String {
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

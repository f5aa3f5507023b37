//! Starts and stops the process that drives a run.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{RepoContext, drive};
use crate::log::OrLog;
use crate::model::{Ending, Event, RunId, RunLog};
use crate::process::{self, Cancel, ProcessSet};
use crate::record::events::{self, EventFile};
use crate::record::journal::Journal;
use crate::record::run_dir::{RunDir, RunLock};
use crate::{Error, Result, disk};

const LOCK_POLL: Duration = Duration::from_millis(30);

/// A driver that takes this long to stop is waiting for a git hook, so the run's processes are ended.
const HOOK_PATIENCE: Duration = Duration::from_secs(3);

/// A driver that takes this long to stop is killed.
const DRIVER_PATIENCE: Duration = Duration::from_secs(30);

/// Hands the run, with its lock, to a driver that outlives this process.
pub fn detach(context: &RepoContext, lock: RunLock) -> Result<()> {
    let driver_log = context.open_store()?.run_dir(&lock.id).driver_log();
    let mut command = process::loopdeck_command(&context.config, &context.checkout)?;
    command
        .args(["drive", lock.id.as_str()])
        .stdin(lock.lock.handle_for_child()?)
        .stdout(Stdio::null())
        .stderr(disk::open_to_append(&driver_log)?.into_file());
    let mut driver = process::spawn_in_own_session(command)
        .map_err(|error| error.hint("resume the run to try again"))?;
    // A console may stay open all day, and must not collect dead children.
    std::thread::spawn(move || driver.wait());
    Ok(())
}

/// Asks the run's driver to close it. If the driver has died or will not, that is done from here.
pub fn stop(context: &mut RepoContext, run: &RunId) -> Result<Arc<RunLog>> {
    let store = context.open_store()?;
    let lock = take_lock_from_driver(&store.run_dir(run), run)?;
    // A driver of an older version has written its last events to the journal, and reading that
    // brings them to the run's file.
    Journal::read(&store);
    let events = EventFile::read(&store, run);
    if matches!(
        events.log().and_then(|log| log.ending()),
        Some(Ending::Waits(_))
    ) {
        events::append(&store, run, Event::Reopened)?;
    }

    let cancel = Cancel::new()?;
    cancel.raise();
    drive(context, &lock, &cancel, &mut |_, _| {})
}

fn take_lock_from_driver(run_dir: &RunDir, run: &RunId) -> Result<RunLock> {
    let started = Instant::now();
    let mut signalled = None;
    let mut has_ended_hooks = false;
    loop {
        if let Some(lock) = run_dir.lock(LOCK_POLL)? {
            return Ok(lock);
        }
        let driver = run_dir.driver_pid().and_then(Pid::from_raw);
        if let Some(pid) = driver
            && signalled != driver
        {
            // A driver that was suspended with Ctrl-Z hears nothing until it is continued.
            for signal in [Signal::TERM, Signal::CONT] {
                kill_process(pid, signal).or_log("signal a run's driver");
            }
            signalled = driver;
        }
        if started.elapsed() > HOOK_PATIENCE && !has_ended_hooks {
            ProcessSet::marked(&run_dir.mark()).end();
            has_ended_hooks = true;
        }
        if started.elapsed() > DRIVER_PATIENCE
            && driver.is_none_or(|pid| kill_process(pid, Signal::KILL).is_err())
        {
            return Err(Error::new(format!("the driver of {run} cannot be reached"))
                .hint("stop it where it was started"));
        }
    }
}

//! Takes the queue further when one of its runs gives up its place.
//!
//! A driver that is killed can start nothing. So each of the queue's drivers has a small process
//! beside it, which holds one end of a pipe, and ends soon after the other end closes.

use std::io::{self, PipeWriter, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::advance;
use crate::kernel::RepoContext;
use crate::log::OrLog;
use crate::model::{Origin, RunId};
use crate::notice::{Notice, NoticeSubject};
use crate::process::{self, ProcessSet};
use crate::record::events::EventFile;
use crate::record::journal::Journal;
use crate::record::{RepoStore, live_gates};
use crate::rules::queue::{ItemRun, usage_limit};
use crate::{Result, clock, disk};

/// How often a follower looks whether its run has begun or ceased to wait.
const POLL: Duration = Duration::from_secs(1);

/// A killed driver's lock is freed a moment after its pipe has closed.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// A driver's end of the pipe to its follower.
pub struct Follower {
    pipe: PipeWriter,
}

/// The follower takes a pipe that closes without a word for a driver that was killed.
impl Drop for Follower {
    fn drop(&mut self) {
        self.pipe
            .write_all(b"\n")
            .or_log("take leave of the follower");
    }
}

impl Follower {
    /// Starts a follower, if the run is one of the queue's.
    pub fn start(context: &RepoContext, run: &RunId) -> Result<Option<Self>> {
        let store = context.open_store()?;
        let events = EventFile::read(&store, run);
        if events
            .log()
            .is_none_or(|log| log.origin != Some(Origin::Queue))
        {
            return Ok(None);
        }
        let (reader, writer) = io::pipe()?;
        let mut command = process::loopdeck_command(&context.config, &context.checkout)?;
        command
            .args(["queue", "follow", run.as_str()])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(disk::open_to_append(&store.run_dir(run).driver_log())?.into_file());
        process::spawn_in_own_session(command)?;
        Ok(Some(Self { pipe: writer }))
    }
}

/// What a live run waits for, as far as that bears on the other items.
#[derive(PartialEq)]
struct Waits {
    for_person: bool,
    for_usage_limit: bool,
}

/// Follows a run until its driver has gone. `reopen` gives the repository with the settings as they
/// then are, since a run may last for hours.
pub fn follow(run: &RunId, reopen: impl Fn() -> Result<RepoContext>) -> Result<()> {
    let store = reopen()?.open_store()?;
    let (sender, driver_has_gone) = mpsc::channel();
    std::thread::spawn(move || sender.send(io::copy(&mut io::stdin(), &mut io::sink())));

    let mut events = EventFile::read(&store, run);
    let mut journal = Journal::default();
    let mut last_waits = None;
    let goodbye = loop {
        let goodbye = driver_has_gone.recv_timeout(POLL);
        if !matches!(goodbye, Err(RecvTimeoutError::Timeout)) {
            break goodbye;
        }
        events.refresh();
        journal.refresh(&store);
        let waits = waits(&store, &events, &journal);
        if waits != last_waits {
            reopen()
                .and_then(|context| advance(&context))
                .or_log("advance the queue");
            last_waits = waits;
        }
    };

    events.refresh();
    let context = reopen()?;
    let run_dir = store.run_dir(run);
    if events.log().is_some_and(|log| log.closing.is_none())
        && let Some(_lock) = run_dir.lock(LOCK_PATIENCE)?
    {
        // Its agents would otherwise go on spending beside those of the next item.
        ProcessSet::marked(&run_dir.mark()).end();
        // A driver that could not go on has said so itself.
        if !matches!(goodbye, Ok(Ok(1..))) {
            Notice::of_failure(
                NoticeSubject::of_run(Some(&store), run),
                "its driver was killed",
            )
            .send(&context.config, &context.checkout);
        }
    }
    advance(&context)
}

fn waits(store: &RepoStore, events: &EventFile, journal: &Journal) -> Option<Waits> {
    let run = ItemRun {
        log: events.log()?.clone(),
        is_live: true,
        is_asking: false,
        is_merged: false,
    };
    let gates = live_gates::open_gates(store, journal);
    Some(Waits {
        for_person: gates
            .iter()
            .any(|gate| gate.run.as_ref() == Some(&run.log.id)),
        for_usage_limit: usage_limit(&run).is_some_and(|until| until > clock::now()),
    })
}

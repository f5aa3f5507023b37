//! Does what `next` says, and records what came of it.
//!
//! Calls run on threads of their own. Everything else runs on the driver's, so no two steps change
//! the repository at once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};
use std::thread::Scope;
use std::time::Duration;

use chrono::TimeDelta;

use super::calls::ReturnedCall;
use super::next::{Next, PlannedCall, Step, next};
use super::worktrees::WorktreeId;
use super::{RepoContext, family};
use crate::disk::FolderHandle;
use crate::exec::CallBudget;
use crate::git::Location;
use crate::git::workspace::Workspace;
use crate::log::OrLog;
use crate::model::{
    Attempt, AttemptId, CapReached, Ending, Event, Failure, FailureClass, Job, RunId, RunLog,
};
use crate::process::{Cancel, ProcessSet};
use crate::record::FileChange;
use crate::record::events::{self, EventFile};
use crate::record::run_dir::{RunDir, RunLock};
use crate::{Error, Result};

/// Git fails in a worktree from when its repository is renamed until the driver has noticed, so the
/// driver looks this often while an agent is at work.
const RENAME_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Hears of each event that the driver records, together with the run as it then stands.
type Observer<'a> = &'a mut dyn FnMut(&RunLog, &Event);

pub(super) struct Driver<'a> {
    pub context: &'a mut RepoContext,
    pub run_dir: RunDir,
    /// The run as its events file had it when that was last read.
    pub log: Arc<RunLog>,
    /// The worktrees that are open and idle. A call takes its worktree along, and gives it back.
    pub workspaces: HashMap<WorktreeId, Workspace>,
    /// This is an error if the caps cannot be read. Commands may then still run, but no agent.
    pub budget: Result<Arc<CallBudget>>,
    pub cancel: &'a Cancel,
    events: EventFile,
    /// The log may no longer match the worktrees, so the driver must go on as a new one would.
    pub must_reopen: bool,
    /// The run is to halt so, once the calls that are under way have ended.
    halt: Option<Ending>,
    /// A process of the run may have been killed while it held one of git's locks.
    pub may_have_left_locks: bool,
    /// The children that are known to have been released.
    pub released_children: HashSet<RunId>,
    /// These find the repository again if its folder is renamed.
    git_dir_handle: FolderHandle,
    checkout_handle: FolderHandle,
    observer: Observer<'a>,
}

/// Drives the run until it ends, reaches a gate or is cancelled, and returns it as it then stands.
pub fn drive(
    context: &mut RepoContext,
    lock: &RunLock,
    cancel: &Cancel,
    observer: Observer,
) -> Result<Arc<RunLog>> {
    let store = context.open_store()?;
    let events = EventFile::read(&store, &lock.id);
    let log = events.require_log()?;
    if log.closing.is_some() {
        return Ok(log);
    }
    let mut driver = Driver {
        run_dir: store.run_dir(&lock.id),
        workspaces: HashMap::new(),
        budget: open_budget(context, &log),
        git_dir_handle: FolderHandle::open(&context.git_dir)?,
        checkout_handle: FolderHandle::open(&context.checkout)?,
        must_reopen: false,
        halt: None,
        released_children: HashSet::new(),
        may_have_left_locks: log.has_driver,
        context,
        log,
        cancel,
        events,
        observer,
    };
    if !driver.log.attempts.is_empty() {
        // An earlier driver may have been killed, and its agents may still be at work.
        driver.end_processes();
        driver.meter_orphaned_calls()?;
    }
    driver.record(Event::Opened)?;
    driver.records().open().or_log("write a run's records");

    // The scope waits for its threads and they for their programs, so an error must cancel those.
    let ending =
        std::thread::scope(|scope| driver.take_steps(scope).inspect_err(|_| cancel.raise()));
    driver.end_processes();
    driver.follow_move()?;
    let ending = ending?;
    match ending {
        Ending::Stopped => family::stop_children(driver.context, &driver.log, |_| true),
        // A child that waits at a gate stays there.
        Ending::Halted { .. } => {
            family::stop_children(driver.context, &driver.log, |child| child.closing.is_none())
        }
        _ => {}
    }
    let closing = driver.close(ending);
    driver.record(Event::Closed(closing.into()))?;
    Ok(driver.log)
}

fn open_budget(context: &RepoContext, log: &RunLog) -> Result<Arc<CallBudget>> {
    let mut relatives = family::Family::of(context.open_store()?, log);
    let mut budget = CallBudget::open(
        context.config.clone(),
        &context.checkout,
        log.id.to_string(),
        Some(log.cap.at_least(relatives.highest_cap())),
    )?;
    let mut nodes = log.definition().nodes.iter();
    if log.spec.parent.is_some() || nodes.any(|node| node.child_loop().is_some()) {
        let id = log.id.clone();
        budget.share_cap(move || relatives.spent_by_others_than(&id));
    }
    for call in log.all_calls() {
        budget.count(call.id, call.counted_usd());
    }
    Ok(budget.into())
}

/// The calls that are under way on other threads.
struct CallThreads<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    sender: mpsc::Sender<ReturnedCall>,
    receiver: mpsc::Receiver<ReturnedCall>,
    under_way: usize,
}

impl<'scope> CallThreads<'scope, '_> {
    fn spawn(&mut self, call: impl FnOnce() -> ReturnedCall + Send + 'scope) {
        let sender = self.sender.clone();
        // Nobody listens once the driver has met an error.
        self.scope.spawn(move || sender.send(call()).ok());
        self.under_way += 1;
    }
}

impl<'a> Driver<'a> {
    /// Appends an event, and reads the run back from its file. The operator's notes arrive that way too.
    pub fn record(&mut self, event: Event) -> Result<()> {
        events::append(self.run_dir.store(), &self.log.id, event.clone())?;
        // An editor may have saved an older copy of the file, which lacks our latest events.
        self.must_reopen |= self.events.refresh() == FileChange::Replaced;
        let log = self.events.require_log()?;
        if Arc::ptr_eq(&log, &self.log) {
            return Err(Error::new(
                "the run's latest event cannot be read back from its file",
            ));
        }
        self.log = log;
        (self.observer)(&self.log, &event);
        Ok(())
    }

    pub fn attempt(&self, id: AttemptId) -> Result<Arc<Attempt>> {
        self.log
            .attempt(id)
            .cloned()
            .ok_or_else(|| Error::new(format!("the run has no attempt {}", id.0)))
    }

    fn end_processes(&self) {
        ProcessSet::marked(&self.run_dir.mark()).end();
    }

    fn take_steps<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) -> Result<Ending>
    where
        'a: 'scope,
    {
        let backoff =
            TimeDelta::seconds(self.context.config.settings.limits.backoff_seconds.into());
        let (sender, receiver) = mpsc::channel();
        let mut threads = CallThreads {
            scope,
            sender,
            receiver,
            under_way: 0,
        };
        let ending = loop {
            self.follow_move()?;
            if self.halt.is_some() {
                // Calls that are under way are paid for, so they may finish first.
                self.finish_all_calls(&mut threads)?;
            }
            if let Some(ending) = self.halt.take() {
                break ending;
            }
            if self.must_reopen {
                self.finish_all_calls(&mut threads)?;
                self.must_reopen = false;
                self.record(Event::Opened)?;
            }
            self.release_children();
            let next = next(&self.log, backoff);
            if let Some(reached) = self.cap_in_the_way(&next)? {
                break Ending::Capped(reached);
            }
            match next {
                Next::Close(ending) => break ending,
                _ if self.cancel.is_raised() => break Ending::Stopped,
                Next::Record(event) => self.record(event)?,
                Next::Do(attempt, step) => self.take_step(attempt, step, &mut threads)?,
                Next::Wait => match self.wait_for_call(&mut threads)? {
                    Some(returned) => self.finish_call(returned)?,
                    // The line that ended the call has been lost.
                    None => self.must_reopen = true,
                },
            }
        };
        if threads.under_way > 0 {
            self.cancel.raise();
        }
        self.finish_all_calls(&mut threads)?;
        Ok(ending)
    }

    fn take_step<'scope>(
        &mut self,
        attempt: AttemptId,
        step: Step,
        threads: &mut CallThreads<'scope, '_>,
    ) -> Result<()>
    where
        'a: 'scope,
    {
        let attempt = self.attempt(attempt)?;
        let result = match step {
            Step::Prepare => self.prepare(&attempt),
            Step::Land => self.land(&attempt),
            Step::List => self.list_items(&attempt),
            Step::Discard => self.discard(&attempt),
            Step::Call(planned) => self
                .begin_call(&attempt, planned)
                .map(|call| threads.spawn(|| call.run())),
        };
        let Err(error) = result else { return Ok(()) };
        if self.follow_move()? {
            // The repository was renamed in the middle of the step, which can safely be done again.
            self.must_reopen = true;
            return Ok(());
        }
        self.fail_attempt(&attempt, &error)
    }

    /// Waits for the next call to end, or returns `None` if none is under way.
    fn wait_for_call(&mut self, threads: &mut CallThreads) -> Result<Option<ReturnedCall>> {
        while threads.under_way > 0 {
            if let Ok(returned) = threads.receiver.recv_timeout(RENAME_CHECK_INTERVAL) {
                threads.under_way -= 1;
                return Ok(Some(returned));
            }
            self.follow_move()?;
        }
        Ok(None)
    }

    fn finish_all_calls(&mut self, threads: &mut CallThreads) -> Result<()> {
        while let Some(returned) = self.wait_for_call(threads)? {
            self.finish_call(returned)?;
        }
        Ok(())
    }

    /// The cap that keeps the run from going on. Commands cost nothing, so a cap that is reached
    /// stops the run only before an agent's call, or once it has cut one short.
    fn cap_in_the_way(&self, next: &Next) -> Result<Option<CapReached>> {
        match next {
            Next::Close(_) => Ok(None),
            _ if self.cancel.is_raised() => Ok(None),
            Next::Do(attempt, Step::Call(PlannedCall { job, .. }))
                if job.is_for_agent()
                    || (*job == Job::Child && self.attempt(*attempt)?.child.is_none()) =>
            {
                self.budget.clone()?.cap_in_the_way()
            }
            _ => Ok(self
                .budget
                .as_ref()
                .ok()
                .and_then(|budget| budget.stopped_at())),
        }
    }

    /// Has the run halt at an attempt that stays open.
    pub fn halt(&mut self, attempt: &Attempt, why: &str, failure: Failure) {
        self.halt.get_or_insert(Ending::Halted {
            stage: attempt.stage,
            why: why.into(),
            failure,
            limit: None,
        });
    }

    /// Trouble with git or the disk fails the attempt like anything else, unless a stop has caused it.
    pub fn fail_attempt(&mut self, attempt: &Attempt, error: &Error) -> Result<()> {
        self.workspaces.remove(&WorktreeId::of(attempt));
        let is_still_open = self
            .log
            .attempt(attempt.id)
            .is_some_and(|attempt| attempt.is_open());
        if self.cancel.is_raised() || !is_still_open {
            return Ok(());
        }
        let failure = Failure::new(FailureClass::Workflow, error.to_string());
        self.record(Event::Failed {
            attempt: attempt.id,
            failure,
        })
    }

    /// Opens the repository at its new place if its folder has been renamed. Returns whether it had.
    pub fn follow_move(&mut self) -> Result<bool> {
        if !(self.git_dir_handle.follow_move() | self.checkout_handle.follow_move()) {
            return Ok(false);
        }
        let location = Location {
            root: self.checkout_handle.path().into(),
            common_dir: Some(self.git_dir_handle.path().into()),
        };
        *self.context = RepoContext::open(&self.context.config, &location)?;
        // Opening the store notes the new place, by which a later copy is told from a move.
        self.context.open_store()?;
        // A call that is under way has its workspace with it, and its agent needs git meanwhile.
        Workspace::relink_all(&self.context.repo).or_log("repair the worktrees");
        for workspace in self.workspaces.values_mut() {
            workspace.follow_move()?;
        }
        Ok(true)
    }
}

//! Records decisions, so that a kill at any point leaves each one made whole or not at all.

use std::time::Duration;

use super::journal::{self, Journal, JournalEntry};
use super::{RepoStore, events};
use crate::disk::FileLock;
use crate::model::{Decision, Event, RefMove, RunDecision, RunId, RunVersion};
use crate::{Error, Result, clock};

/// How long a decision waits for the one before it.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// The sole right to decide, or to start a run, in one repository.
pub struct JournalWriter {
    pub store: RepoStore,
    /// A git process that moves a ref holds this too, so that nobody finds its change half made.
    pub lock: FileLock,
    /// The driven runs that had been started when the lock was taken.
    pub started_runs: Vec<RunId>,
}

impl JournalWriter {
    /// Takes the lock, and then settles any decision that an earlier holder left without a result.
    /// Such a decision is never replayed: `was_made` asks git whether its ref has moved.
    pub fn open(store: RepoStore, was_made: impl Fn(&RefMove) -> bool) -> Result<Self> {
        Ok(Self::open_and_read(store, was_made, || ())?.0)
    }

    /// Does what `open` does, and returns what `read` sees under the lock once all is settled. A long
    /// journal is read meanwhile, since there is hardly ever anything to settle.
    pub fn open_and_read<T>(
        store: RepoStore,
        was_made: impl Fn(&RefMove) -> bool,
        read: impl Fn() -> T,
    ) -> Result<(Self, T)> {
        let Some(lock) = FileLock::acquire_within(&store.folder().join("lock"), LOCK_PATIENCE)?
        else {
            let cause = "another decision on this repository is still being carried out";
            return Err(Error::new(cause).hint("try again when it ends"));
        };
        let mut journal = Journal::default();
        let mut seen = std::thread::scope(|scope| {
            scope.spawn(|| journal = Journal::read_outline(&store, None));
            read()
        });
        journal.require_understood(&store)?;

        let writer = Self {
            store,
            lock,
            started_runs: journal.started_runs().to_vec(),
        };
        for decision in journal.unsettled() {
            let error = "interrupted; settled by looking at git".to_owned();
            writer.conclude(decision, decision.has_settled(&was_made), Some(error), None)?;
            seen = read();
        }
        Ok((writer, seen))
    }

    /// Records the intent, acts, and records the result. `act` may return a link to what it has
    /// made. If it fails although its ref has moved, the decision counts as applied.
    pub fn record(
        &self,
        decision: &Decision,
        act: impl FnOnce() -> Result<Option<String>>,
        was_made: impl Fn(&RefMove) -> bool,
    ) -> Result<()> {
        journal::append(
            &self.store,
            JournalEntry::Intent(Box::new(decision.clone())),
        )?;
        let error = match act() {
            Ok(link) => return self.conclude(decision, true, None, link),
            Err(error) => error,
        };
        let has_moved = decision
            .moves
            .as_ref()
            .is_some_and(|movement| movement.old != movement.new && was_made(movement));
        self.conclude(decision, has_moved, Some(error.cause.clone()), None)?;
        if has_moved {
            return Err(
                error.hint("the branch did move; `git status` shows what is left to put right")
            );
        }
        Err(error)
    }

    /// The runs' own files come first. If a kill falls between those and the journal, the decision
    /// is still unsettled and is written to them again, which does no harm.
    fn conclude(
        &self,
        decision: &Decision,
        applied: bool,
        error: Option<String>,
        link: Option<String>,
    ) -> Result<()> {
        for run in &decision.runs {
            if applied && self.store.events_path(&run.id).exists() {
                events::append_at(&self.store, &run.id, decision.at, decided(decision, run))?;
            }
        }
        let id = decision.id.clone();
        journal::append(
            &self.store,
            JournalEntry::Result {
                id,
                at: clock::now(),
                applied,
                error,
                link,
            },
        )
    }
}

/// Makes the event by which one of a decision's runs learns of it.
pub(super) fn decided(decision: &Decision, run: &RunVersion) -> Event {
    Event::Decided(Box::new(RunDecision {
        id: decision.id.clone(),
        who: decision.who.clone(),
        why: decision.why.clone(),
        act: decision.act.clone(),
        dropped: run.dropped.clone(),
    }))
}

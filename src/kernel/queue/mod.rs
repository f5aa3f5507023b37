//! Works through a repository's queue, without a daemon.
//!
//! Whatever may free a place calls `advance`, which starts what there is room for and returns. Each
//! run has a follower that does so when the run ends or dies, and cron does so while the queue waits
//! for a time. `edit` has the operator's changes.

mod advance;
mod edit;
mod follow;
mod wake_up;

use std::cell::OnceCell;
use std::collections::HashSet;

use super::RepoContext;
use crate::Result;
use crate::disk::FileLock;
use crate::model::{ItemLaunch, ItemStanding, Queue, QueueItem, RunId};
use crate::record::events::{self, EventFile};
use crate::record::journal::Journal;
use crate::record::{self, RepoStore, live_gates};
use crate::rules;
use crate::rules::queue::{ItemRun, ItemRuns};
pub use advance::{advance, wait_for_place};
pub use edit::{Addition, NewItem, Shift};
pub use follow::{Follower, follow};
pub use wake_up::wake;

/// The queue with its runs, while nobody else can change it. A change lasts once `finish` is called.
pub struct OpenQueue<'a> {
    context: &'a RepoContext,
    store: RepoStore,
    queue: Queue,
    /// The queue as its file has it.
    stored: Queue,
    runs: ItemRuns,
    /// Only a new item needs it, for its id.
    journal: OnceCell<Journal>,
    _lock: FileLock,
}

impl<'a> OpenQueue<'a> {
    pub fn open(context: &'a RepoContext) -> Result<Self> {
        let mut open = Self::lock(context)?;
        open.read_runs(|_| true);
        Ok(open)
    }

    /// Opens the queue without the runs that bear on no other item, which are most of a long one's.
    fn open_to_advance(context: &'a RepoContext) -> Result<Self> {
        let mut open = Self::lock(context)?;
        let items = open.queue.items.iter();
        let predecessors: HashSet<_> = items.filter_map(|item| item.after.clone()).collect();
        let store = open.store.clone();
        open.read_runs(|item| match &item.launch {
            ItemLaunch::Started(run) if !predecessors.contains(&item.id) => {
                !events::ends_with_verdict(&store, run)
            }
            _ => true,
        });
        Ok(open)
    }

    fn lock(context: &'a RepoContext) -> Result<Self> {
        super::launch::refuse_inside_run()?;
        let store = context.open_store()?;
        let lock = record::queue::lock(&store)?;
        let stored = record::queue::read(&store.queue_path())?;
        Ok(Self {
            context,
            journal: OnceCell::new(),
            queue: stored.clone(),
            runs: ItemRuns::new(),
            store,
            stored,
            _lock: lock,
        })
    }

    fn read_runs(&mut self, is_wanted: impl Fn(&QueueItem) -> bool) {
        let gates = live_gates::read_open_gates(&self.store);
        let asking: HashSet<_> = gates.iter().filter_map(|gate| gate.run.as_ref()).collect();
        for index in 0..self.queue.items.len() {
            let item = &self.queue.items[index];
            let Some(id) = item.run().cloned() else {
                continue;
            };
            if !is_wanted(item) {
                continue;
            }
            self.read_run(&id, asking.contains(&id));

            // Whoever was starting it has been killed, or they would still hold the lock.
            let launch = &mut self.queue.items[index].launch;
            if matches!(launch, ItemLaunch::Starting(_)) {
                *launch = if self.runs.contains_key(&id) {
                    ItemLaunch::Started(id)
                } else {
                    ItemLaunch::NotYet
                };
            }
        }
    }

    fn read_run(&mut self, id: &RunId, is_asking: bool) {
        // The lock comes first, since a driver records its run's end before it frees that.
        let is_live = self.store.run_dir(id).is_locked();
        if let Some(log) = EventFile::read(&self.store, id).log() {
            let run = ItemRun {
                log: log.clone(),
                is_live,
                is_asking,
                is_merged: false,
            };
            self.runs.insert(id.clone(), run);
        }
    }

    fn standings(&self) -> Vec<ItemStanding> {
        rules::queue::standings(&self.queue, &self.runs)
    }

    fn run_of(&self, index: usize) -> Option<&ItemRun> {
        self.runs.get(self.queue.items[index].run()?)
    }

    fn save(&mut self) -> Result<()> {
        if self.queue != self.stored {
            record::queue::write(&self.store, &self.queue)?;
            self.stored = self.queue.clone();
        }
        Ok(())
    }
}

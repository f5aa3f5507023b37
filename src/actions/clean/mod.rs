//! Removes what runs have left on the disk, once they were decided long ago.
//!
//! Nothing here is recorded, and each removal stands by itself. So after a kill, the next cleaning
//! simply finds what is left.

mod decided;
mod leftovers;
mod saved_work;

use std::time::{Duration, Instant};

use chrono::TimeDelta;

use super::shared::authority::require_operator;
use crate::board::{self, Project};
use crate::git::refs;
use crate::kernel::RepoContext;
use crate::model::Time;
use crate::record::{JournalWriter, RepoStore};
use crate::room::idle_layers;
use crate::{Result, clock};
pub use decided::DecidedRun;
use leftovers::Finder;
pub use leftovers::{Hold, Leftover, LeftoverKind, Target};

/// Decisions and new runs wait while the repository is locked, so the lock is given up this often.
const MAX_LOCKED_TIME: Duration = Duration::from_secs(3);

/// Whoever waits for the lock tries it several times within this.
const UNLOCKED_TIME: Duration = Duration::from_millis(50);

/// A console takes a run's lock for a moment, to see whether the run is live.
const RUN_LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// What a cleaning would remove and keep, as the operator is shown it.
#[derive(Debug)]
pub struct Cleaning {
    /// Only what was last decided or used by this time is looked at.
    pub cutoff: Time,
    /// What exists nowhere else is removed too.
    includes_unique: bool,
    /// The runs that have left anything, oldest first.
    pub runs: Vec<RunLeftovers>,
    pub layers: Vec<Leftover>,
}

#[derive(Debug)]
pub struct RunLeftovers {
    pub run: DecidedRun,
    pub leftovers: Vec<Leftover>,
}

impl Cleaning {
    /// Finds what there is to remove, and changes nothing.
    pub fn prepare(project: &Project, days: u32, includes_unique: bool) -> Result<Self> {
        let context = project.context()?;
        let cutoff = clock::now().checked_sub_signed(TimeDelta::days(days.into()));
        let mut cleaning = Self {
            cutoff: cutoff.unwrap_or(Time::UNIX_EPOCH),
            includes_unique,
            runs: Vec::new(),
            layers: Vec::new(),
        };
        let Some(store) = project.store() else {
            return Ok(cleaning);
        };

        let finder = cleaning.finder(project, &context, &store)?;
        for run in finder.runs() {
            let leftovers = finder.leftovers_of(run)?;
            if !leftovers.is_empty() {
                let run = run.clone();
                cleaning.runs.push(RunLeftovers { run, leftovers });
            }
        }
        for layer in idle_layers::list(&store, cleaning.cutoff) {
            cleaning.layers.push(Leftover::of_layer(layer));
        }
        Ok(cleaning)
    }

    fn finder<'a>(
        &self,
        project: &Project,
        context: &'a RepoContext,
        store: &'a RepoStore,
    ) -> Result<Finder<'a>> {
        let board = board::read(std::slice::from_ref(project));
        let runs = decided::runs_decided_by(self.cutoff, &board, context);
        Finder::new(context, store, runs, self.includes_unique)
    }

    pub fn leftovers(&self) -> impl Iterator<Item = &Leftover> {
        let of_runs = self.runs.iter().flat_map(|run| &run.leftovers);
        of_runs.chain(&self.layers)
    }

    /// Removes what was shown as going, and marks each that has had to stay after all.
    pub fn carry_out(&mut self, project: &Project) -> Result<()> {
        require_operator()?;
        let context = project.context()?;
        let store = context.open_store()?;

        let mut next_run = 0;
        while next_run < self.runs.len() {
            // No run can be resumed, and no decision undone, for as long as this lock is held.
            let writer = JournalWriter::open(store.clone(), |movement| {
                refs::was_made(&context.repo, movement)
            })?;
            let finder = self.finder(project, &context, &store)?;
            let locked_at = Instant::now();
            while next_run < self.runs.len() && locked_at.elapsed() < MAX_LOCKED_TIME {
                clean_run(&finder, &store, &mut self.runs[next_run])?;
                next_run += 1;
            }
            drop(writer);
            std::thread::sleep(UNLOCKED_TIME);
        }

        for layer in self.layers.iter_mut().filter(|layer| layer.goes()) {
            if let Target::Folder(folder) = &layer.target {
                layer.hold = match idle_layers::remove(folder, self.cutoff) {
                    Ok(true) => None,
                    Ok(false) => Some(Hold::InUse),
                    Err(error) => Some(Hold::Failed(error.cause)),
                };
            }
        }
        Ok(())
    }
}

/// Removes those of a run's leftovers that are still as they were shown.
fn clean_run(finder: &Finder, store: &RepoStore, shown: &mut RunLeftovers) -> Result<()> {
    if !shown.leftovers.iter().any(Leftover::goes) {
        return Ok(());
    }
    let mut current = Vec::new();
    let mut _run_lock = None;
    if let Some(run) = finder.run(shown.run.id()) {
        let is_driven = run.run.driven.is_some();
        if is_driven {
            _run_lock = store.run_dir(run.id()).lock(RUN_LOCK_PATIENCE)?;
        }
        if !is_driven || _run_lock.is_some() {
            current = finder.leftovers_of(run)?;
        }
    }

    for leftover in shown.leftovers.iter_mut().filter(|item| item.goes()) {
        if !current.iter().any(|now| now.is_same_as(leftover)) {
            leftover.hold = Some(Hold::Changed);
        } else if let Err(error) = finder.remove(shown.run.id(), leftover) {
            leftover.hold = Some(Hold::Failed(error.cause));
        }
    }
    Ok(())
}

//! What the threads that read a repository's runs share: its settings, its branches, its ledgers,
//! its loops and its decisions.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Project;
use super::checkout::{CheckoutState, CombinedLedger};
use super::driven::DrivenRuns;
use super::survey::Survey;
use crate::config::StateDirs;
use crate::git::{Location, Repo};
use crate::model::{Decision, LedgerRow, LoopDef, ObjectId, Place, Problem, RunId, Time};
use crate::sources::files::{Committed, Disk};
use crate::sources::loop_file::{self, LoopReader, LoopsById};
use crate::sources::loopstate::RefreshMode;

/// The ids of all bundled loops lie in this range. For any other id, they need not be parsed.
const BUNDLED_LOOP_IDS: std::ops::RangeInclusive<&str> = "LOOP-51"..="LOOP-60";

/// One thread's own handle on the repository, since git2's cannot be shared. It is opened only if
/// that thread needs to read from git.
pub struct LazyRepo<'a> {
    location: &'a Location,
    repo: OnceCell<Option<Repo>>,
}

impl<'a> LazyRepo<'a> {
    pub fn new(location: &'a Location) -> Self {
        Self {
            location,
            repo: OnceCell::new(),
        }
    }

    /// Returns the repository, unless there is none or it cannot be opened.
    pub fn get(&self) -> Option<&Repo> {
        self.repo.get_or_init(|| self.location.open().ok()).as_ref()
    }

    fn files_of(&self, commit: &ObjectId) -> Option<Committed<'_>> {
        Committed::new(self.get()?, commit).ok()
    }
}

/// The ledgers and loop files of branches and other worktrees. Each is read when a run that lies
/// there first needs it.
#[derive(Default)]
pub struct PlaceCache {
    ledgers: HashMap<ObjectId, CombinedLedger>,
    loops: HashMap<Place, LoopsById>,
    pub loop_reader: LoopReader,
}

impl PlaceCache {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.ledgers
            .values()
            .flat_map(|combined| &combined.ledger.problems)
    }

    pub fn keep_only_ledgers_of(&mut self, commits: &HashSet<&ObjectId>) {
        self.ledgers.retain(|commit, _| commits.contains(commit));
    }

    pub fn forget_loops(&mut self) {
        self.loops.clear();
    }

    fn loops_at(&mut self, place: &Place, repo: &LazyRepo) -> &LoopsById {
        self.loops
            .entry(place.clone())
            .or_insert_with(|| read_loops(&mut self.loop_reader, place, repo))
    }
}

fn read_loops(reader: &mut LoopReader, place: &Place, repo: &LazyRepo) -> LoopsById {
    let mut loops = LoopsById::new();
    match place {
        Place::Checkout(root) => reader.find(&Disk(root), root, &loop_file::FOLDERS, &mut loops),
        Place::Branch { commit, .. } => {
            if let Some(files) = repo.files_of(commit) {
                reader.find(&files, Path::new(""), &loop_file::FOLDERS, &mut loops);
            }
        }
    }
    loops
}

/// Everything that a run is read and assessed against.
pub struct ReadContext<'a> {
    pub project: &'a Project,
    pub dirs: &'a StateDirs,
    pub survey: &'a Survey,
    pub checkouts: &'a HashMap<Arc<Path>, CheckoutState>,
    /// The loops in the operator's own checkout and settings.
    pub loops: &'a LoopsById,
    pub place_cache: &'a Mutex<PlaceCache>,
    pub decisions: &'a HashMap<RunId, Vec<Arc<Decision>>>,
    pub driven_runs: &'a DrivenRuns,
    pub mode: RefreshMode,
    pub now: Time,
}

impl ReadContext<'_> {
    pub fn decisions_on(&self, id: &RunId) -> Vec<Arc<Decision>> {
        self.decisions.get(id).cloned().unwrap_or_default()
    }

    /// Returns the run's row in the ledger at `place`, where that copy of the run lies.
    pub fn ledger_row(&self, id: &RunId, place: &Place, repo: &LazyRepo) -> Option<LedgerRow> {
        match place {
            Place::Checkout(root) => {
                let ledger = &self.checkouts.get(root)?.ledgers.ledger;
                ledger.rows.get(id).cloned()
            }
            Place::Branch { commit, .. } => {
                let mut cache = self.place_cache.lock().ok()?;
                let combined = cache.ledgers.entry(commit.clone()).or_insert_with(|| {
                    repo.files_of(commit)
                        .map(|files| CombinedLedger::read(&files, self.dirs))
                        .unwrap_or_default()
                });
                combined.ledger.rows.get(id).cloned()
            }
        }
    }

    /// Returns the run's loop: the operator's own, or else the one at `place`, or else a bundled
    /// one. The operator's comes first so that a branch cannot lower its own threshold.
    pub fn loop_of(&self, id: &RunId, place: &Place, repo: &LazyRepo) -> Option<Arc<LoopDef>> {
        let loop_id = id.loop_id().to_ascii_uppercase();
        if let Some(definition) = self.loops.get(&loop_id) {
            return Some(definition.clone());
        }

        let mut cache = self.place_cache.lock().ok()?;
        if let Some(definition) = cache.loops_at(place, repo).get(&loop_id) {
            return Some(definition.clone());
        }

        if !BUNDLED_LOOP_IDS.contains(&loop_id.as_str()) {
            return None;
        }
        loop_file::bundled()
            .iter()
            .map(|(definition, _)| definition)
            .find(|definition| definition.id == loop_id)
            .cloned()
    }
}

//! Follows the runs that loopdeck drives: their events, whether each has a live driver, and whether
//! its calls have printed anything new.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Problem, RunId, RunLog};
use crate::record::RepoStore;
use crate::record::events::EventFiles;
use crate::record::run_dir::RunDir;

/// A driven run as it was at the last look.
pub struct FollowedRun {
    pub log: Arc<RunLog>,
    pub run_dir: RunDir,
    /// A driver holds the run's lock.
    pub is_live: bool,
    /// How much the calls that are under way have printed.
    printed_bytes: u64,
}

/// The driven runs of one repository.
#[derive(Default)]
pub struct DrivenRuns {
    event_files: EventFiles,
    runs: HashMap<RunId, FollowedRun>,
    /// The file names of the only runs that are to be read, if some are left out.
    wanted: Option<HashSet<String>>,
    /// The file names of the runs that are not to be read.
    left_out: Arc<HashSet<String>>,
    /// The [`RunId::branch_key`] of each of those.
    left_out_keys: Arc<HashSet<String>>,
}

/// The events files that may have changed.
#[derive(Default)]
pub struct StaleEvents {
    /// Any of them may have changed, and there may be new ones.
    pub all: bool,
    pub paths: HashSet<PathBuf>,
}

/// What has changed about the driven runs since the last look.
#[derive(Default)]
pub struct DrivenChanges {
    /// These runs are new, have changed or are gone.
    pub runs: Vec<RunId>,
    /// A run has closed. It made its last commit before it said so, so git must be asked again.
    pub has_any_closed: bool,
    /// Some events file has changed, and so perhaps its problems have.
    pub has_file_changed: bool,
}

impl DrivenRuns {
    pub fn only(wanted: HashSet<String>, left_out: HashSet<String>) -> Self {
        let keys = left_out
            .iter()
            .map(|name| RunId::branch_key(name).to_owned());
        Self {
            left_out_keys: Arc::new(keys.collect()),
            left_out: Arc::new(left_out),
            wanted: Some(wanted),
            ..Self::default()
        }
    }

    pub fn left_out(&self) -> &Arc<HashSet<String>> {
        &self.left_out
    }

    pub fn left_out_keys(&self) -> &Arc<HashSet<String>> {
        &self.left_out_keys
    }

    pub fn is_left_out(&self, id: &RunId) -> bool {
        !self.left_out.is_empty() && self.left_out.contains(&id.file_name())
    }

    pub fn get(&self, id: &RunId) -> Option<&FollowedRun> {
        self.runs.get(id)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.event_files.problems()
    }

    /// Returns whether any run has a driver. Such runs must be polled, since no file event tells
    /// of a driver's death or of a call's output.
    pub fn any_live(&self) -> bool {
        self.runs.values().any(|run| run.is_live)
    }

    /// Reads the new events in the stale files, and in the files of the runs that have not closed.
    pub fn refresh(&mut self, store: Option<&RepoStore>, stale: StaleEvents) -> DrivenChanges {
        let mut changes = DrivenChanges::default();
        if stale.all {
            changes.has_file_changed = self.event_files.refresh_all(store, self.wanted.as_ref());
        }
        let Some(store) = store else {
            changes.runs.extend(self.runs.drain().map(|(id, _)| id));
            return changes;
        };
        for name in stale.paths.iter().filter_map(|path| path.file_name()) {
            let path = store.events_folder().join(name);
            changes.has_file_changed |= self.event_files.refresh_one(&path);
        }
        let live_ids = self.find_live_runs(store);

        let ids: HashSet<_> = self.event_files.logs().map(|log| &log.id).collect();
        let gone = self.runs.extract_if(|id, _| !ids.contains(id));
        changes.runs.extend(gone.map(|(id, _)| id));

        for log in self.event_files.logs() {
            let is_live = live_ids.contains(&log.id);
            let previous = self.runs.get(&log.id);
            if previous.is_some_and(|previous| previous.is_unchanged(log, is_live)) {
                continue;
            }

            changes.has_any_closed |= log.closing.is_some()
                && previous.is_none_or(|previous| previous.log.closing != log.closing);
            changes.runs.push(log.id.clone());
            let run = FollowedRun::new(log, store.run_dir(&log.id), is_live);
            self.runs.insert(log.id.clone(), run);
        }
        changes
    }

    /// Returns the runs that have a driver and have not closed.
    fn find_live_runs(&mut self, store: &RepoStore) -> HashSet<RunId> {
        let unclosed: Vec<_> = self.unclosed_ids().cloned().collect();
        let mut live_ids = HashSet::new();
        for id in unclosed {
            if self.has_driver(store, &id) {
                live_ids.insert(id);
            }
        }

        // Some of them may have closed in the events that were just read.
        let still_unclosed: HashSet<_> = self.unclosed_ids().collect();
        live_ids.retain(|id| still_unclosed.contains(id));
        live_ids
    }

    fn unclosed_ids(&self) -> impl Iterator<Item = &RunId> {
        self.event_files
            .logs()
            .filter(|log| log.closing.is_none())
            .map(|log| &log.id)
    }

    /// Looks at a run's lock, and then reads its new events.
    ///
    /// The order matters. A driver writes its run's ending before it frees the lock, so the other
    /// way round a run that has just ended could seem to be interrupted.
    fn has_driver(&mut self, store: &RepoStore, id: &RunId) -> bool {
        loop {
            let is_locked = store.run_dir(id).is_locked();
            let has_grown = self.event_files.refresh_one(&store.events_path(id));
            // New events without a lock may be those of a driver that has only just started.
            if is_locked || !has_grown {
                return is_locked;
            }
        }
    }
}

impl FollowedRun {
    fn new(log: &Arc<RunLog>, run_dir: RunDir, is_live: bool) -> Self {
        Self {
            log: log.clone(),
            printed_bytes: if is_live {
                printed_bytes(log, &run_dir)
            } else {
                0
            },
            run_dir,
            is_live,
        }
    }

    fn is_unchanged(&self, log: &Arc<RunLog>, is_live: bool) -> bool {
        Arc::ptr_eq(&self.log, log)
            && self.is_live == is_live
            && (!is_live || self.printed_bytes == printed_bytes(log, &self.run_dir))
    }
}

/// Returns how much the run's calls that are under way have printed.
fn printed_bytes(log: &RunLog, run_dir: &RunDir) -> u64 {
    log.standing_attempts()
        .filter_map(|attempt| attempt.call_under_way())
        .filter_map(|call| run_dir.call_log(call.id).metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}

//! Marks what needs another look. A file event is never trusted for what happened, only for where.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CheckoutFolder, RepoReader, StaleParts};
use crate::board::RUN_DEPTH;
use crate::board::driven::StaleEvents;
use crate::clock;
use crate::config::REPO_SETTINGS;
use crate::git::Location;
use crate::model::RunState;
use crate::record::{self, schedules};
use crate::sources::ledger::is_ledger;
use crate::sources::loop_file;

/// A folder whose file events a reader needs.
pub struct WantedWatch {
    pub path: PathBuf,
    /// It needs the events of all the folders below too.
    pub is_recursive: bool,
}

impl WantedWatch {
    fn shallow(path: PathBuf) -> Self {
        Self {
            path,
            is_recursive: false,
        }
    }

    fn recursive(path: PathBuf) -> Self {
        Self {
            path,
            is_recursive: true,
        }
    }
}

impl RepoReader {
    /// Marks everything to be looked at. A file is still read only if its stamp has changed.
    pub fn mark_all(&mut self) {
        self.stale = StaleParts {
            settings: true,
            refs: true,
            journal: true,
            events: StaleEvents {
                all: true,
                ..StaleEvents::default()
            },
            loops: true,
            ledgers: true,
            schedules: true,
            queue: true,
            ..StaleParts::default()
        };
        for root in self.checkouts.keys() {
            self.stale
                .add_state_folders(root, &self.settings.state_dirs);
        }
        self.has_changed = true;
    }

    /// Marks every run to be assessed again.
    pub(super) fn mark_all_runs(&mut self) {
        for (id, copies) in &self.runs {
            let task = self.tasks.of(id.clone());
            task.needs_assessing = true;
            // A copy outside the checkouts or the state folders is dropped when it is next read.
            for (root, path) in copies.folders() {
                if !self.checkouts.contains_key(root) || !self.settings.state_dirs.contains(path) {
                    task.folders_to_read.push(CheckoutFolder::new(root, path));
                }
            }
        }
        self.has_changed = true;
    }

    /// Marks what time alone may have changed: live processes, half-written files, and watched runs
    /// that have gone quiet.
    pub fn mark_expired(&mut self) {
        self.stale.journal |= self.has_live_processes();

        let half_written = self.half_written_runs.iter();
        for copies in half_written.filter_map(|id| self.runs.get(id)) {
            for (root, path) in copies.folders() {
                self.tasks.read_folder(CheckoutFolder::new(root, path));
            }
        }

        let quiet_cutoff = clock::now() - self.project.config.settings.quiet_after();
        for (id, copies) in &self.runs {
            if let Some(run) = &copies.run
                && run.state == RunState::Running
                && run.driven.is_none()
                && run.changed_at <= quiet_cutoff
            {
                self.tasks.assess(id);
            }
        }
    }

    /// Marks what depends on an absolute path at which something has happened.
    pub fn mark(&mut self, path: &Path) {
        self.stale.schedules |= path.starts_with(schedules::folder(&self.project.config.state_dir));
        self.mark_in_store(path);
        self.mark_in_git_folder(path);

        // A worktree may lie inside another checkout, so a path can be in several.
        let in_checkouts: Vec<_> = self
            .checkouts
            .keys()
            .filter_map(|root| Some((root.clone(), path.strip_prefix(root).ok()?)))
            .collect();
        for (root, relative_path) in in_checkouts {
            self.mark_in_checkout(&root, relative_path);
        }
    }

    /// Paths are compared by their ends here, since the state folder may be reached through a link.
    fn mark_in_store(&mut self, path: &Path) {
        let Some(store) = &self.store else { return };
        let Some(store_name) = store.folder().file_name() else {
            return;
        };
        let events_folder =
            Path::new(store_name).join(store.events_folder().file_name().unwrap_or_default());

        let parent = path.parent().unwrap_or(path);
        if parent.ends_with(&events_folder) {
            self.stale.events.paths.insert(path.into());
        } else if path.ends_with(&events_folder) || path.ends_with(store_name) {
            self.stale.events.all = true;
            self.stale.queue = true;
        } else if parent.ends_with(store_name) {
            self.stale.queue |= path.file_name() == store.queue_path().file_name();
        } else {
            return;
        }
        self.stale.journal = true;
    }

    fn mark_in_git_folder(&mut self, path: &Path) {
        let Some(git_folder) = &self.project.location.common_dir else {
            return;
        };
        let Ok(path) = path.strip_prefix(git_folder) else {
            return;
        };

        // Git writes locks and indexes all the time. But a branch may be called `index` too.
        let is_lock = path.extension() == Some("lock".as_ref());
        let is_index = path.ends_with("index") && !path.starts_with("refs");
        self.stale.refs |= !is_lock && !is_index;

        // The id file says which store, and so which journal, is this repository's.
        let is_git_folder_itself = path.as_os_str().is_empty();
        self.stale.journal |= is_git_folder_itself || record::is_id_file(path.as_os_str());
    }

    /// `path` is relative to `root`. An event on a folder may stand for all that is in it, as when
    /// the folder is renamed.
    fn mark_in_checkout(&mut self, root: &Arc<Path>, path: &Path) {
        let leads_to = |target: &str| Path::new(target).starts_with(path);
        self.stale.settings |= leads_to(REPO_SETTINGS) || leads_to(".git");
        self.stale.loops |= loop_file::FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder) || leads_to(folder));

        let Some(checkout) = self.checkouts.get_mut(root) else {
            return;
        };
        for state_dir in self.settings.state_dirs.iter() {
            if state_dir.starts_with(path) {
                let state_folder = CheckoutFolder::new(root, state_dir);
                self.stale.folders.insert(state_folder);
                self.stale.ledgers = true;
                continue;
            }
            let Ok(below_state_dir) = path.strip_prefix(state_dir) else {
                continue;
            };

            let depth = below_state_dir.components().count();
            if depth >= RUN_DEPTH {
                let run_folder = path.ancestors().nth(depth - RUN_DEPTH).unwrap_or(path);
                checkout.remember_folder(run_folder);
                self.tasks
                    .read_folder(CheckoutFolder::new(root, run_folder));
            } else if is_ledger(path) {
                self.stale.ledgers = true;
            } else {
                // The path may be a loop's folder.
                checkout.remember_folder(path);
                self.stale.folders.insert(CheckoutFolder::new(root, path));
            }
        }
    }

    /// Returns every folder whose events [`Self::mark`] needs. Some of them may not exist.
    pub fn wanted_watches(&self) -> Vec<WantedWatch> {
        let mut watches = Vec::new();
        for root in self.checkouts.keys() {
            for state_dir in self.settings.state_dirs.iter() {
                watches.push(WantedWatch::recursive(root.join(state_dir)));
                // The folders above it tell when it is made or removed.
                for parent in state_dir.ancestors().skip(1) {
                    watches.push(WantedWatch::shallow(root.join(parent)));
                }
            }
        }

        let Location { root, common_dir } = &self.project.location;
        for folder in loop_file::FOLDERS {
            watches.push(WantedWatch::shallow(root.join(folder)));
        }
        if let Some(git_folder) = common_dir {
            watches.push(WantedWatch::shallow(git_folder.clone()));
            for folder in ["refs", "reftable", "worktrees"] {
                watches.push(WantedWatch::recursive(git_folder.join(folder)));
            }
        }

        let schedules_folder = schedules::folder(&self.project.config.state_dir);
        watches.push(WantedWatch::shallow(schedules_folder));
        if let Some(store) = &self.store {
            // Until the first decision makes the store's folder, the nearest one above it stands in.
            let mut upwards = store.folder().ancestors();
            if let Some(nearest) = upwards.find_map(|folder| folder.canonicalize().ok()) {
                watches.push(WantedWatch::shallow(nearest));
            }
            if let Ok(events_folder) = store.events_folder().canonicalize() {
                watches.push(WantedWatch::shallow(events_folder));
            }
        }
        watches
    }
}

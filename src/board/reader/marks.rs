//! An event only marks what to look at again.

use std::path::{Path, PathBuf};

use super::{RepoReader, Stale, queue};
use crate::board::driven::StaleEvents;
use crate::config::REPO_SETTINGS;
use crate::git::Location;
use crate::model::RunState;
use crate::record::{self, schedules};
use crate::sources::ledger::is_ledger;
use crate::sources::loop_file;

impl RepoReader {
    pub fn mark_all(&mut self) {
        let roots = self.checkouts.keys().flat_map(|root| {
            self.settings
                .state_dirs
                .iter()
                .map(|dir| (root.clone(), dir.to_owned()))
        });
        self.stale = Stale {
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
            folders: roots.collect(),
        };
        self.changed = true;
    }

    /// Notes that something happened at an absolute path.
    pub fn mark(&mut self, path: &Path) {
        self.stale.schedules |= path.starts_with(schedules::folder(&self.project.config.state_dir));
        self.mark_in_store(path);
        if let Some(inner) = self
            .project
            .location
            .common_dir
            .as_ref()
            .and_then(|dir| path.strip_prefix(dir).ok())
        {
            let is_noise = inner.extension().is_some_and(|ending| ending == "lock")
                || (inner.ends_with("index") && !inner.starts_with("refs"));
            self.stale.refs |= !is_noise;
            self.stale.journal |=
                inner.as_os_str().is_empty() || record::is_id_file(inner.as_os_str());
        }
        let inside = self
            .checkouts
            .keys()
            .filter_map(|root| Some((root.clone(), path.strip_prefix(root).ok()?)));
        for (root, inner) in inside.collect::<Vec<_>>() {
            self.stale.settings |= [REPO_SETTINGS, ".git"]
                .iter()
                .any(|name| Path::new(name).starts_with(inner));
            self.stale.loops |= loop_file::FOLDERS
                .iter()
                .any(|folder| inner.starts_with(folder) || Path::new(folder).starts_with(inner));
            for dir in self.settings.state_dirs.iter() {
                let depth = inner
                    .strip_prefix(dir)
                    .map(|below| below.components().count());
                match depth {
                    Ok(1) if is_ledger(inner) => self.stale.ledgers = true,
                    Ok(1) => {
                        self.checkouts
                            .get_mut(&root)
                            .into_iter()
                            .for_each(|checkout| checkout.note(inner));
                        self.stale.folders.insert((root.clone(), inner.to_owned()));
                    }
                    Ok(depth @ 2..) => {
                        let folder = inner.ancestors().nth(depth - 2).unwrap_or(inner);
                        self.checkouts
                            .get_mut(&root)
                            .into_iter()
                            .for_each(|checkout| checkout.note(folder));
                        queue(&mut self.tasks, &root, folder.to_owned());
                    }
                    _ if dir.starts_with(inner) => {
                        self.stale.folders.insert((root.clone(), dir.to_owned()));
                        self.stale.ledgers = true;
                    }
                    _ => {}
                }
            }
        }
    }

    /// Paths are compared by their ends, since the state folder may be reached through a link.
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
        } else if !parent.ends_with(store_name) {
            return;
        }
        self.stale.journal = true;
    }

    /// Every folder whose events `mark` wants, and whether those below it are wanted too.
    pub fn watch_list(&self) -> Vec<(PathBuf, bool)> {
        let mut list = Vec::new();
        for root in self.checkouts.keys() {
            for dir in self.settings.state_dirs.iter() {
                list.extend(
                    dir.ancestors()
                        .map(|folder| (root.join(folder), folder == dir)),
                );
            }
        }
        let Location { root, common_dir } = &self.project.location;
        list.extend(loop_file::FOLDERS.map(|folder| (root.join(folder), false)));
        if let Some(dir) = common_dir {
            list.push((dir.clone(), false));
            list.extend(["refs", "reftable", "worktrees"].map(|folder| (dir.join(folder), true)));
        }
        list.push((schedules::folder(&self.project.config.state_dir), false));
        // Until the first decision makes the journal's folder, the nearest one above it stands in.
        let nearest = self
            .store
            .iter()
            .flat_map(|store| store.folder().ancestors())
            .find_map(|folder| folder.canonicalize().ok());
        list.extend(nearest.map(|folder| (folder, false)));
        let events_folder = self
            .store
            .as_ref()
            .and_then(|store| store.events_folder().canonicalize().ok());
        list.extend(events_folder.map(|folder| (folder, false)));
        list
    }

    /// Marks what time alone has changed: half-written files, runs that have gone quiet, and live drivers.
    pub fn expire(&mut self) {
        self.stale.journal |= self.drives.any_live() || !self.asks.is_empty();
        for slot in self.in_doubt.iter().filter_map(|id| self.slots.get(id)) {
            slot.folders()
                .for_each(|(root, path)| queue(&mut self.tasks, root, path.to_owned()));
        }
        let cutoff = crate::clock::now() - self.project.config.settings.quiet_after();
        let runs = self
            .slots
            .iter()
            .filter_map(|(id, slot)| Some((id, slot.run.as_ref()?)));
        for (id, _) in runs.filter(|(_, run)| {
            run.state == RunState::Running && run.driven.is_none() && run.changed_at <= cutoff
        }) {
            self.tasks.entry(id.clone()).or_default().assess = true;
        }
    }
}

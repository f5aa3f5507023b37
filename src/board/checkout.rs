//! What lies around the runs of one checkout or commit: their folders, ledgers and loop files.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::StateDirs;
use crate::model::Problem;
use crate::sources::files::{Disk, Entry, Kind, SPECIAL, Store};
use crate::sources::ledger::{self, Ledger};

/// The names of the folders in a state folder or a loop's. A link among them, such as `latest`,
/// names a run that is shown anyway.
pub fn folders_in(root: &Path, path: &Path) -> std::io::Result<Vec<OsString>> {
    if Disk(root).is_linked(path) {
        return Err(std::io::Error::other(SPECIAL));
    }
    let folders = Disk(root)
        .list(path)?
        .into_iter()
        .filter(|entry| entry.kind == Kind::Folder);
    Ok(folders
        .filter_map(|entry| entry.path.file_name().map(OsString::from))
        .collect())
}

/// The ledgers of one checkout or commit, as one.
#[derive(Default)]
pub struct Ledgers {
    files: Vec<Entry>,
    pub ledger: Ledger,
}

impl Ledgers {
    /// Returns the earlier reading if a file has changed.
    pub fn refresh(&mut self, store: &impl Store, dirs: &StateDirs) -> Option<Ledger> {
        let listed = dirs
            .iter()
            .flat_map(|dir| store.list(dir).unwrap_or_default());
        let files: Vec<_> = listed
            .filter(|entry| ledger::is_ledger(&entry.path))
            .collect();
        if files == self.files {
            return None;
        }
        let mut all = Ledger {
            rows: HashMap::new(),
            problems: vec![],
        };
        for entry in &files {
            let text = if entry.kind == Kind::Special {
                Err(std::io::Error::other(SPECIAL))
            } else {
                store.text(&entry.path)
            };
            match text.map(|text| Ledger::read(&text, &Arc::from(entry.path.as_path()))) {
                Ok(Ledger { rows, problems }) => {
                    all.rows.extend(rows);
                    all.problems.extend(problems);
                }
                Err(error) => all.problems.push(Problem::new(&entry.path, error)),
            }
        }
        self.files = files;
        Some(std::mem::replace(&mut self.ledger, all))
    }
}

#[derive(Default)]
pub struct Checkout {
    pub ledgers: Ledgers,
    /// The folders known to be in each state folder and each loop's.
    pub listed: HashMap<PathBuf, BTreeSet<OsString>>,
    /// Why one of those could not be listed.
    pub problems: HashMap<PathBuf, Problem>,
}

impl Checkout {
    /// Remembers a folder that an event told of, so that the next listing misses it if it goes.
    pub fn note(&mut self, folder: &Path) {
        if let Some((parent, name)) = folder.parent().zip(folder.file_name()) {
            self.listed
                .entry(parent.to_owned())
                .or_default()
                .insert(name.to_owned());
        }
    }
}

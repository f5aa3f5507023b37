//! What lies around the runs of one checkout or commit: their folders, ledgers and loop files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::StateDirs;
use crate::model::Problem;
use crate::sources::files::{Disk, Entry, Kind, SPECIAL, Store};
use crate::sources::ledger::{self, Ledger};
use crate::sources::loopstate::run_id;

/// The folders that may be runs, at or below `path`, which is a state folder or a loop's.
pub fn run_folders(root: &Path, dirs: &StateDirs, path: &Path, problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let disk = Disk(root);
    if disk.is_linked(path) {
        problems.push(Problem::new(path, SPECIAL));
        return vec![];
    }
    let listed = disk.list(path).inspect_err(|error| problems.push(Problem::new(path, error)));
    let holds_loops = dirs.iter().any(|dir| dir == path);
    let mut folders = Vec::new();
    for Entry { path, kind } in listed.unwrap_or_default() {
        match kind {
            Kind::Folder if holds_loops => folders.extend(run_folders(root, dirs, &path, problems)),
            Kind::Folder => folders.extend(run_id(&path).map(|_| path)),
            // A link such as `latest` names a run that is shown anyway.
            Kind::File { .. } | Kind::Special => {}
        }
    }
    folders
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
        let listed = dirs.iter().flat_map(|dir| store.list(dir).unwrap_or_default());
        let files: Vec<_> = listed.filter(|entry| ledger::is_ledger(&entry.path)).collect();
        if files == self.files {
            return None;
        }
        let mut all = Ledger { rows: HashMap::new(), problems: vec![] };
        for entry in &files {
            let text =
                if entry.kind == Kind::Special { Err(std::io::Error::other(SPECIAL)) } else { store.text(&entry.path) };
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
    /// Folders that could not be listed.
    pub problems: Vec<Problem>,
}

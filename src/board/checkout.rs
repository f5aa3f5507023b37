//! Reads what a checkout or a commit has around its runs: the folders that hold them, and the
//! ledgers.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::StateDirs;
use crate::model::Problem;
use crate::sources::files::{Disk, FileKind, FileSource, ListedFile, SPECIAL_FILE_REASON};
use crate::sources::ledger::{self, GovernanceLedger};

/// What has been read of one checkout, apart from its runs.
#[derive(Default)]
pub struct CheckoutState {
    pub ledgers: CombinedLedger,
    /// The names of the folders known to be in each state folder, and in each loop's folder.
    subfolders: HashMap<PathBuf, BTreeSet<OsString>>,
    /// The reason for each of those folders that could not be listed.
    listing_problems: HashMap<PathBuf, Problem>,
}

/// The result of listing a folder again.
pub struct FolderRescan {
    /// The folders that are in it, and those that were. The latter need a look too, so that the
    /// reader learns that they are gone.
    pub subfolders: Vec<PathBuf>,
    pub has_problem_changed: bool,
}

impl CheckoutState {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let listing_problems = self.listing_problems.values();
        listing_problems.chain(&self.ledgers.ledger.problems)
    }

    /// Remembers a folder that a file event has named. If it is removed before any listing has
    /// seen it, the next listing still finds out that it is gone.
    pub fn remember_folder(&mut self, folder: &Path) {
        if let Some(parent) = folder.parent()
            && let Some(name) = folder.file_name()
        {
            let names = self.subfolders.entry(parent.to_owned()).or_default();
            names.insert(name.to_owned());
        }
    }

    /// Lists a state folder, or a loop's folder, of the checkout at `root`.
    pub fn rescan_folder(&mut self, root: &Path, folder: &Path) -> FolderRescan {
        let old_problem = self.listing_problems.remove(folder);
        let names = subfolder_names(root, folder).unwrap_or_else(|error| {
            let problem = Problem::new(folder, error);
            self.listing_problems.insert(folder.to_owned(), problem);
            BTreeSet::new()
        });

        let known_names = self.subfolders.entry(folder.to_owned()).or_default();
        let subfolders = names
            .union(known_names)
            .map(|name| folder.join(name))
            .collect();
        *known_names = names;
        FolderRescan {
            subfolders,
            has_problem_changed: self.listing_problems.get(folder) != old_problem.as_ref(),
        }
    }
}

/// Returns the names of the folders in `folder`. It leaves out links such as `latest`, since the
/// run that one points at is shown anyway.
fn subfolder_names(root: &Path, folder: &Path) -> io::Result<BTreeSet<OsString>> {
    if Disk(root).is_linked(folder) {
        return Err(io::Error::other(SPECIAL_FILE_REASON));
    }
    Ok(Disk(root)
        .list(folder)?
        .into_iter()
        .filter(|entry| entry.kind == FileKind::Folder)
        .filter_map(|entry| entry.path.file_name().map(OsString::from))
        .collect())
}

/// Returns whether a state folder is reached through a link. It may then lie outside the checkout,
/// so no ledger of that checkout is read.
pub fn has_linked_state_folder(root: &Path, dirs: &StateDirs) -> bool {
    dirs.iter().any(|dir| Disk(root).is_linked(dir))
}

/// Lists the ledgers in the state folders of a checkout or a commit.
pub fn ledger_files(store: &impl FileSource, dirs: &StateDirs) -> Vec<ListedFile> {
    dirs.iter()
        .flat_map(|dir| store.list(dir).unwrap_or_default())
        .filter(|entry| ledger::is_ledger(&entry.path))
        .collect()
}

/// All the ledgers of one checkout or commit, read as one.
#[derive(Default)]
pub struct CombinedLedger {
    /// The files as they were when they were read.
    files: Vec<ListedFile>,
    pub ledger: GovernanceLedger,
}

impl CombinedLedger {
    pub fn read(store: &impl FileSource, dirs: &StateDirs) -> Self {
        let mut combined = Self::default();
        combined.refresh(store, dirs);
        combined
    }

    /// Reads the ledgers again if any has changed, and then returns the earlier reading.
    pub fn refresh(
        &mut self,
        store: &impl FileSource,
        dirs: &StateDirs,
    ) -> Option<GovernanceLedger> {
        let files = ledger_files(store, dirs);
        if files == self.files {
            return None;
        }

        let mut combined = GovernanceLedger::default();
        for file in &files {
            match read_ledger(store, file) {
                Ok(GovernanceLedger { rows, problems }) => {
                    combined.rows.extend(rows);
                    combined.problems.extend(problems);
                }
                Err(error) => combined.problems.push(Problem::new(&file.path, error)),
            }
        }
        self.files = files;
        Some(std::mem::replace(&mut self.ledger, combined))
    }
}

fn read_ledger(store: &impl FileSource, file: &ListedFile) -> io::Result<GovernanceLedger> {
    if file.kind == FileKind::Special {
        return Err(io::Error::other(SPECIAL_FILE_REASON));
    }
    let text = store.text(&file.path)?;
    Ok(GovernanceLedger::read(
        &text,
        &Arc::from(file.path.as_path()),
    ))
}

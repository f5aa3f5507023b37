//! Turns a run's folder, `_loopstate/<loop>/<run>/`, into its `RunClaims`. A refresh reads only the
//! files that have changed. The folder of an RLCR run is handed on to the `rlcr` module.

mod claims;
mod file;
mod merge_findings;

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;

use super::files::{FileKind, FileSource, ListedFile};
use super::names::{self, FileRole, ReportName};
use super::rlcr;
use super::text::has_digit;
use crate::config::RLCR_DIR;
use crate::model::{Problem, RunClaims, RunId, Time};
use crate::record::files::{OUTPUTS, STARTING_STATE_FILE};
use file::FolderFile;

/// No more of a run's files than this are read, so that one huge folder cannot stall the board.
const MAX_FILES: usize = 5_000;

/// The levels of folders that are listed, counting the run's own.
const MAX_FOLDER_DEPTH: usize = 4;

/// Whether a folder is read once for a command, or kept current in a console.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RefreshMode {
    Once,
    Watching,
}

impl RefreshMode {
    /// Returns how long a file may look half written before that is reported. A command cannot
    /// wait as long as a console can.
    fn grace_period(self) -> TimeDelta {
        match self {
            Self::Once => TimeDelta::milliseconds(150),
            Self::Watching => TimeDelta::seconds(2),
        }
    }
}

/// Returns the id of the run that would lie in this folder, from the last two parts of its path.
/// A folder such as `LOOP-02/baselines` holds no run.
pub fn run_id(folder: &Path) -> Option<RunId> {
    let name = folder.file_name()?.to_string_lossy();
    let loop_id = folder.parent()?.file_name()?.to_string_lossy();
    if names::is_storage_folder(&loop_id) || names::is_storage_folder(&name) {
        return None;
    }
    Some(RunId::new(&loop_id, &name))
}

/// One copy of a run's folder, as it was last read.
#[derive(Debug, Clone, Default)]
pub struct RunFolder {
    /// The files, sorted by path.
    files: Vec<FolderFile>,
    /// The files' contents were dropped to save memory, so any change means reading them all again.
    contents_dropped: bool,
    /// What the folder says, or `None` if the folder is not a run.
    pub claims: Option<Arc<RunClaims>>,
}

impl RunFolder {
    /// Brings the claims up to date with the folder, and returns whether they may have changed.
    pub fn refresh(
        &mut self,
        store: &impl FileSource,
        id: &RunId,
        folder: &Path,
        mode: RefreshMode,
        now: Time,
    ) -> bool {
        let FolderListing { entries, problem } = list_files(store, folder);
        if self.claims.is_some() && self.is_current(&entries) {
            return false;
        }

        let mut claims = if folder.starts_with(RLCR_DIR) {
            let claims = rlcr::read_claims(store, id, folder, &entries);
            self.files = entries.into_iter().map(FolderFile::unread).collect();
            claims
        } else {
            let has_changed = self.read_changed_files(store, folder, entries, mode, now);
            if !has_changed && self.claims.is_some() {
                return false;
            }
            // A folder that could not be listed may be a run, so it is shown with its problem.
            let is_run = problem.is_some() || self.looks_like_run(id);
            let claims = is_run.then(|| claims::combine(id, folder, &self.files));
            if mode == RefreshMode::Once && !self.has_half_written_file() {
                self.drop_contents();
            }
            claims
        };
        if let Some(claims) = &mut claims {
            claims.problems.extend(problem);
        }

        let was_run = self.claims.is_some();
        self.claims = claims.map(Arc::new);
        was_run || self.claims.is_some()
    }

    /// Returns whether a file looks half written. The folder then needs another refresh, even if
    /// nothing in it changes.
    pub fn has_half_written_file(&self) -> bool {
        self.files.iter().any(FolderFile::looks_half_written)
    }

    /// Returns when the oldest and the newest file on disk were written.
    pub fn modified_range(&self) -> Option<(Time, Time)> {
        let times = self.modified_times().map(|(_, time)| time);
        Some((times.clone().min()?, times.max()?))
    }

    /// Returns each file on disk with the time at which it was written. A commit's files have none.
    pub fn modified_times(&self) -> impl Iterator<Item = (&Path, Time)> + Clone {
        self.files
            .iter()
            .filter_map(|file| Some((&*file.path, file.modified()?)))
    }

    /// Returns when the verdict's file was written, if it was written last, as it is when an agent
    /// ends its run. Files that all have the same time say nothing of when the run ended.
    pub fn concluded_at(&self) -> Option<Time> {
        let verdict = self.claims.as_ref()?.verdict.as_ref()?;
        let (oldest, newest) = self.modified_range()?;
        let is_written_last = self
            .modified_times()
            .any(|(path, time)| path == &*verdict.source.file && time == newest);
        (is_written_last && oldest < newest).then_some(newest)
    }

    fn is_current(&self, entries: &[ListedFile]) -> bool {
        let mut pairs = self.files.iter().zip(entries);
        entries.len() == self.files.len() && pairs.all(|(file, entry)| file.is_current(entry))
    }

    /// Reads the files that are new or have changed, and returns whether the run may say something
    /// new.
    fn read_changed_files(
        &mut self,
        store: &impl FileSource,
        folder: &Path,
        entries: Vec<ListedFile>,
        mode: RefreshMode,
        now: Time,
    ) -> bool {
        if self.contents_dropped {
            self.files.clear();
            self.contents_dropped = false;
        }
        let mut previous_files: HashMap<_, _> = self
            .files
            .drain(..)
            .map(|file| (file.path.clone(), file))
            .collect();
        self.files = Vec::with_capacity(entries.len());

        // What the agents of a driven run leave in this folder is listed, but is no claim of the
        // run.
        let outputs = is_driven_run(&entries).then(|| folder.join(OUTPUTS));

        let mut has_changed = false;
        for entry in entries {
            let mut previous = previous_files.remove(entry.path.as_path());
            if let Some(unchanged) = previous.take_if(|file| file.is_current(&entry)) {
                self.files.push(unchanged);
                continue;
            }

            let is_output = outputs
                .as_ref()
                .is_some_and(|outputs| entry.path.starts_with(outputs));
            let mut file = FolderFile::unread(entry);
            if !is_output {
                file.read(store, previous, mode.grace_period(), now);
            }
            // Most writes start by emptying the file, and that alone says nothing new.
            has_changed |= !file.looks_half_written();
            self.files.push(file);
        }

        let has_removed_files = !previous_files.is_empty();
        has_changed || has_removed_files
    }

    /// Frees the files' contents, which are kept only to spare a later refresh from reading them.
    fn drop_contents(&mut self) {
        for file in &mut self.files {
            file.content = None;
        }
        self.contents_dropped = true;
    }

    /// Returns whether the folder's name, its files' names or their contents show it to be a run.
    fn looks_like_run(&self, id: &RunId) -> bool {
        let is_named_like_run = names::is_loop_id(id.loop_id()) && has_digit(id.name());
        let mut contents = self.files.iter().filter_map(|file| file.content.as_ref());

        is_named_like_run
            || self
                .files
                .iter()
                .any(|file| is_named_like_run_file(&file.path))
            || contents.any(|content| {
                !content.report.statements.is_empty() || content.report.confidence.is_some()
            })
    }
}

/// Only a run has checkpoints, traces and the like, while any folder may have a `README.md`.
fn is_named_like_run_file(path: &Path) -> bool {
    ReportName::parse(path)
        .is_some_and(|name| !matches!(name.role, FileRole::Other | FileRole::Report))
}

/// Returns whether the folder has the file with which loopdeck starts each run that it drives.
fn is_driven_run(entries: &[ListedFile]) -> bool {
    entries.iter().any(|entry| {
        let path = entry.path.as_os_str().as_encoded_bytes();
        path.ends_with(STARTING_STATE_FILE.as_bytes())
    })
}

struct FolderListing {
    /// The files in the folder and below it, sorted by path.
    entries: Vec<ListedFile>,
    /// The reason why some files are missing from `entries`.
    problem: Option<Problem>,
}

fn list_files(store: &impl FileSource, folder: &Path) -> FolderListing {
    let mut entries = Vec::new();
    let mut problem = None;

    let mut unlisted = VecDeque::from([(PathBuf::from(folder), 1)]);
    while let Some((path, depth)) = unlisted.pop_front() {
        let children = match store.list(&path) {
            Ok(children) => children,
            Err(error) => {
                problem = Some(Problem::new(&path, error));
                continue;
            }
        };
        for child in children {
            if child.kind != FileKind::Folder {
                entries.push(child);
            } else if depth < MAX_FOLDER_DEPTH {
                unlisted.push_back((child.path, depth + 1));
            }
        }

        if entries.len() > MAX_FILES {
            let cause = format!("only {MAX_FILES} of a run's files are read; move the rest out");
            problem = Some(Problem::new(folder, cause));
            // The files with the most authority over the run are the ones to keep.
            entries.sort_by_cached_key(|entry| {
                Reverse(ReportName::parse(&entry.path).map(|name| name.role))
            });
            entries.truncate(MAX_FILES);
            break;
        }
    }

    entries.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    FolderListing { entries, problem }
}

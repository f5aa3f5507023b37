//! Each driven run's events file. It holds the run's loop, all that its drivers did, and the
//! decisions about it, so it can be read, moved or deleted without regard to any other file.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::lines::{self, Appender, FORMAT, FileChange, Fold, LineError, LineReader};
use super::{RepoStore, fold};
use crate::model::{Event, Problem, RunId, RunLog, Time};
use crate::{Error, Result, clock, disk};

#[derive(Serialize, Deserialize)]
pub(super) struct EventLine {
    pub v: u32,
    pub at: Time,
    pub event: Event,
    /// It was copied from a journal of format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub migrated: bool,
}

/// Adds an event to a run's file.
pub fn append(store: &RepoStore, run: &RunId, event: Event) -> Result<()> {
    append_at(store, run, clock::now(), event)
}

pub(super) fn append_at(store: &RepoStore, run: &RunId, at: Time, event: Event) -> Result<()> {
    // Any other event that a loss of power takes away only means that a step is done again.
    let must_last = matches!(
        event,
        Event::Started(_) | Event::Closed(_) | Event::Decided(_)
    );
    if matches!(event, Event::Started(_)) {
        disk::create_private_dir(&store.events_folder())?;
    }
    let file = Appender::lock(&store.events_path(run))?;
    file.append(&EventLine {
        v: FORMAT,
        at,
        event,
        migrated: false,
    })?;
    if must_last {
        file.sync()?;
    }
    Ok(())
}

impl Fold for Option<Arc<RunLog>> {
    fn take_line(&mut self, line: &[u8]) -> Result<(), LineError> {
        let EventLine { at, event, .. } = lines::parse(line, |line: &EventLine| line.v)?;
        match (self, event) {
            (Some(log), event) => fold::apply(Arc::make_mut(log), at, event),
            (unstarted, Event::Started(start)) => *unstarted = Some(fold::start(at, *start).into()),
            (None, _) => {
                return Err(LineError::Damaged(
                    "the run's start is not in the file".into(),
                ));
            }
        }
        Ok(())
    }
}

/// Reads a run's title from its first event alone.
pub fn title(store: &RepoStore, run: &RunId) -> Option<String> {
    let path = store.events_path(run);
    if !path.is_file() {
        return None;
    }
    let lines = BufReader::new(fs::File::open(path).ok()?).split(b'\n');
    let first_line = lines.map_while(Result::ok).find(|line| !line.is_empty())?;
    let mut log: Option<Arc<RunLog>> = None;
    log.take_line(&first_line).ok()?;
    Some(log?.title.clone())
}

/// Whether a run's last event is its passing or failing. Only the end of its file is read, so a run
/// that closed with very long remarks gets a no.
pub fn ends_with_verdict(store: &RepoStore, run: &RunId) -> bool {
    const TAIL_BYTES: u64 = 2 << 10;
    let last_event = || {
        let file = fs::File::open(store.events_path(run)).ok()?.into_file();
        let length = file.metadata().ok()?.len();
        let start = length.saturating_sub(TAIL_BYTES);
        let mut tail = vec![0; (length - start) as usize];
        file.read_exact_at(&mut tail, start).ok()?;
        let line = tail.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?;
        lines::parse(line, |line: &EventLine| line.v).ok()
    };
    matches!(last_event(), Some(EventLine { event: Event::Closed(closing), .. }) if closing.ending.is_final())
}

/// A reader of one run's events.
#[derive(Debug)]
pub struct EventFile {
    path: PathBuf,
    reader: LineReader<Option<Arc<RunLog>>>,
}

impl EventFile {
    pub fn read(store: &RepoStore, run: &RunId) -> Self {
        let mut file = Self::unread(store.events_path(run));
        file.refresh();
        file
    }

    fn unread(path: PathBuf) -> Self {
        Self {
            path,
            reader: LineReader::default(),
        }
    }

    pub fn refresh(&mut self) -> FileChange {
        self.reader.refresh(&self.path)
    }

    /// The run as far as it has been read. There is none if the file lacks its first event.
    pub fn log(&self) -> Option<&Arc<RunLog>> {
        self.reader.fold.as_ref()
    }

    /// Returns the run for a driver to go on from, or says why it cannot.
    pub fn require_log(&self) -> Result<Arc<RunLog>> {
        if self.reader.has_newer_lines {
            let cause = format!("{} was written by a newer loopdeck", self.path.display());
            return Err(Error::new(cause).hint("upgrade loopdeck"));
        }
        self.log().cloned().ok_or_else(|| {
            let cause = self
                .reader
                .problems
                .first()
                .map_or("it is missing or empty", |problem| &problem.cause);
            Error::in_file(
                &self.path,
                format!("the run's events cannot be read: {cause}"),
            )
        })
    }

    /// The lines that could not be read. Without the run's start, only the first is worth naming.
    fn problems(&self) -> impl Iterator<Item = &Problem> {
        let most = if self.log().is_some() { usize::MAX } else { 1 };
        self.reader.problems.iter().take(most)
    }
}

/// Goes through one loop's runs among `started_runs`, from the one that was started last. A run's file is read only
/// when the caller gets to it.
pub fn runs_of_loop<'a>(
    store: &'a RepoStore,
    started_runs: &'a [RunId],
    loop_id: &'a str,
) -> impl Iterator<Item = Arc<RunLog>> + 'a {
    let mut seen = HashSet::new();
    started_runs
        .iter()
        .rev()
        .filter(move |run| run.loop_id() == loop_id && seen.insert(*run))
        .filter_map(|run| EventFile::read(store, run).log().cloned())
}

/// Lists the runs that have an events file, each by its [`RunId::file_name`]. No file is read.
pub fn file_names(store: &RepoStore) -> HashSet<String> {
    let entries = fs::read_dir(store.events_folder()).into_iter().flatten();
    entries
        .flatten()
        .filter_map(|entry| {
            Some(
                entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".jsonl")?
                    .to_owned(),
            )
        })
        .collect()
}

/// A reader of all of a repository's events files, for the board.
#[derive(Debug, Default)]
pub struct EventFiles {
    files: HashMap<PathBuf, EventFile>,
}

impl EventFiles {
    /// Reads on in every file of the store, or `only` in those of some names, and forgets those
    /// that have gone. Returns whether anything had changed.
    pub fn refresh_all(
        &mut self,
        store: Option<&RepoStore>,
        only: Option<&HashSet<String>>,
    ) -> bool {
        let mut paths = HashSet::new();
        if let Some(store) = store {
            for name in only.cloned().unwrap_or_else(|| file_names(store)) {
                paths.insert(store.events_folder().join(format!("{name}.jsonl")));
            }
        }
        let known = self.files.len();
        self.files.retain(|path, _| paths.contains(path));
        let mut has_changed = self.files.len() < known;
        for path in paths {
            has_changed |= self.refresh_one(&path);
        }
        has_changed
    }

    /// Reads on in one file, which may be new or gone. Returns whether it had changed.
    pub fn refresh_one(&mut self, path: &Path) -> bool {
        // Editors leave backups and swap files beside the one that they open.
        if path
            .extension()
            .is_none_or(|extension| extension != "jsonl")
            || !path.is_file()
        {
            return self.files.remove(path).is_some();
        }
        let file = self
            .files
            .entry(path.into())
            .or_insert_with(|| EventFile::unread(path.into()));
        file.refresh() != FileChange::Unchanged
    }

    pub fn logs(&self) -> impl Iterator<Item = &Arc<RunLog>> {
        self.files.values().filter_map(EventFile::log)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.files.values().flat_map(EventFile::problems)
    }
}

//! The journal: one append-only JSON Lines file for each repository, in the user's state folder.
//!
//! A decision is an intent, synced before anything is changed, and then a result. A driven run is a
//! series of events.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::fold;
use crate::error::AtPath;
use crate::git::Location;
use crate::model::{
    Act, CheckRecord, Decision, Event, Fingerprint, LiveGate, LockedLoop, Problem, QuizStep,
    RefMove, RunId, RunLog, Time,
};
use crate::{Error, Result};

const VERSION: u32 = 2;
/// In git's common folder, so that the journal follows a move and not a clone.
pub const ID_FILE: &str = "loopdeck-id";
const JOURNAL_FILE: &str = "journal.jsonl";
const LOCK_WAIT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Intent(Box<Decision>),
    Result {
        id: String,
        at: Time,
        applied: bool,
        error: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link: Option<String>,
    },
    Loop(LockedLoop),
    Run {
        run: RunId,
        at: Time,
        event: Event,
    },
    Check(CheckRecord),
    Ask(Arc<LiveGate>),
    Quiz {
        at: Time,
        #[serde(flatten)]
        step: QuizStep,
    },
}

/// What tells a line's kind, and all of a `Run` line, which most are. Reading those straight in
/// takes a third of the time that going through `Entry` does.
#[derive(Deserialize)]
struct Glance {
    v: u32,
    run: Option<RunId>,
    at: Option<Time>,
    event: Option<Event>,
}

/// The folder of a repository's journal, if it has been given one.
pub fn folder(state_dir: &Path, location: &Location) -> Option<PathBuf> {
    let id = match &location.common_dir {
        Some(dir) => uuid::Uuid::parse_str(fs::read_to_string(dir.join(ID_FILE)).ok()?.trim())
            .ok()?
            .to_string(),
        None => format!(
            "folder-{}",
            Fingerprint::of(location.root.as_os_str().as_encoded_bytes())
        ),
    };
    Some(state_dir.join("repos").join(id))
}

/// The digest's lines, oldest first. They are found without reading the others, which may be far more.
pub fn quizzed(folder: &Path) -> Vec<(Time, QuizStep)> {
    let lines = File::open(folder.join(JOURNAL_FILE))
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    let own = lines
        .filter(|line| memchr::memmem::find(&line[..line.len().min(32)], b"\"quiz\"").is_some());
    let entries = own.filter_map(|line| serde_json::from_slice::<Line>(&line).ok());
    entries
        .filter_map(|line| {
            if let Entry::Quiz { at, step } = line.entry {
                Some((at, step))
            } else {
                None
            }
        })
        .collect()
}

/// The fold over a journal. It reads only what was appended since last time.
#[derive(Debug, Default)]
pub struct Journal {
    /// The file's inode, and how far it has been read.
    read: (u64, u64),
    lines: usize,
    /// Each intent, and whether it was applied where a result says so.
    intents: Vec<(Arc<Decision>, Option<bool>)>,
    pub drives: HashMap<RunId, Arc<RunLog>>,
    pub loops: HashMap<String, Arc<LockedLoop>>,
    /// Oldest first.
    pub checks: Vec<CheckRecord>,
    /// Each with the decision that answered it.
    pub asks: Vec<(Arc<LiveGate>, Option<Arc<Decision>>)>,
    pub problems: Vec<Problem>,
    is_newer: bool,
}

impl Journal {
    pub fn read(folder: Option<&Path>) -> Self {
        let mut journal = Self::default();
        journal.refresh(folder);
        journal
    }

    /// Returns whether there was anything new.
    pub fn refresh(&mut self, folder: Option<&Path>) -> bool {
        let Some(path) = folder.map(|folder| folder.join(JOURNAL_FILE)) else {
            return false;
        };
        let before = (self.read, self.problems.len());
        if let Err(error) = self.read_on(&path) {
            *self = Self::default();
            self.problems.extend(
                (error.kind() != std::io::ErrorKind::NotFound).then(|| Problem::new(&path, error)),
            );
        }
        before != (self.read, self.problems.len())
    }

    fn read_on(&mut self, path: &Path) -> std::io::Result<()> {
        let mut file = File::open(path)?;
        let meta = file.metadata()?;
        if meta.ino() != self.read.0 || meta.len() < self.read.1 {
            *self = Self {
                read: (meta.ino(), 0),
                ..Self::default()
            };
        }
        file.seek(SeekFrom::Start(self.read.1))?;
        let (mut lines, mut line) = (BufReader::new(file), Vec::new());
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.read.1 += line.len() as u64;
            self.lines += 1;
            if let Err(cause) = self.take(line.trim_ascii()) {
                self.problems
                    .push(Problem::new(path, format!("line {}: {cause}", self.lines)));
            }
            line.clear();
        }
        Ok(())
    }

    fn take(&mut self, line: &[u8]) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Version {
            v: u32,
        }
        if let Ok(Glance {
            v: ..=VERSION,
            run: Some(run),
            at: Some(at),
            event: Some(event),
        }) = serde_json::from_slice(line)
        {
            return self.take_entry(Entry::Run { run, at, event });
        }
        match serde_json::from_slice::<Version>(line) {
            // A kill in mid-write leaves this. Nothing was acted on, since the write never returned.
            Err(error) if error.is_eof() => Ok(()),
            Ok(Version { v }) if v > VERSION => {
                self.is_newer = true;
                Err(format!(
                    "written by a newer loopdeck (format {v}); upgrade to read it"
                ))
            }
            _ => self.take_entry(
                serde_json::from_slice::<Line>(line)
                    .map_err(|error| error.to_string())?
                    .entry,
            ),
        }
    }

    fn take_entry(&mut self, entry: Entry) -> Result<(), String> {
        match entry {
            Entry::Intent(decision) => self.intents.push((decision.into(), None)),
            Entry::Result {
                id, applied, link, ..
            } => {
                let Some((decision, result)) =
                    self.intents.iter_mut().rfind(|(own, _)| own.id == id)
                else {
                    return Ok(());
                };
                *result = Some(applied);
                if link.is_some() {
                    Arc::make_mut(decision).link = link;
                }
                if applied
                    && matches!(
                        decision.act,
                        Act::Permit { .. } | Act::Deny | Act::Raise { .. }
                    )
                {
                    let asked = self
                        .asks
                        .iter_mut()
                        .rfind(|(ask, _)| decision.gate == Some(ask.gate_id()));
                    asked
                        .into_iter()
                        .for_each(|(_, answer)| *answer = Some(decision.clone()));
                }
                for version in decision.runs.iter().filter(|_| applied) {
                    self.drives
                        .get_mut(&version.id)
                        .into_iter()
                        .for_each(|drive| fold::decide(drive, decision, version));
                }
            }
            Entry::Loop(locked) => drop(self.loops.insert(locked.id.clone(), locked.into())),
            Entry::Run {
                run,
                at,
                event: Event::Started(spec),
            } => {
                let locked = self
                    .loops
                    .get(&spec.locked)
                    .ok_or("the run's loop is not in the journal")?
                    .clone();
                self.drives
                    .insert(run.clone(), fold::start(run, at, *spec, locked).into());
            }
            Entry::Run { run, at, event } => {
                let drive = self
                    .drives
                    .get_mut(&run)
                    .ok_or("the run's start is not in the journal")?;
                fold::apply(Arc::make_mut(drive), at, event);
            }
            Entry::Check(checked) => self.checks.push(checked),
            Entry::Ask(ask) => self.asks.push((ask, None)),
            Entry::Quiz { .. } => {}
        }
        Ok(())
    }

    /// How many decisions have been begun and settled. It grows whenever `decisions` may differ.
    pub fn progress(&self) -> (usize, usize) {
        (self.intents.len(), self.unsettled().count())
    }

    /// Intents without a result: under way, or interrupted.
    pub fn unsettled(&self) -> impl Iterator<Item = &Decision> {
        self.intents
            .iter()
            .filter(|(_, result)| result.is_none())
            .map(|(decision, _)| &**decision)
    }

    /// The decisions that took effect, oldest first. `was_made` looks at git for unsettled ones.
    pub fn decisions(&self, was_made: impl Fn(&RefMove) -> bool) -> Vec<Arc<Decision>> {
        let mut decisions: Vec<Arc<Decision>> = Vec::new();
        for (decision, result) in &self.intents {
            if !result.unwrap_or_else(|| decision.has_settled(&was_made)) {
                continue;
            }
            if let Act::Undo { decision: id, .. } = &decision.act
                && let Some(undone) = decisions.iter_mut().rfind(|earlier| earlier.id == *id)
            {
                Arc::make_mut(undone).undone = true;
            }
            decisions.push(decision.clone());
        }
        decisions
    }
}

/// Adds lines. Any number of processes may do so at once.
pub struct Appender {
    pub folder: PathBuf,
    file: File,
}

impl Appender {
    pub fn open(state_dir: &Path, location: &Location) -> Result<Self> {
        let folder = match folder(state_dir, location) {
            Some(folder) => folder,
            None => assign_id(state_dir, location)?,
        };
        make_private(&folder)?;
        let path = folder.join(JOURNAL_FILE);
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .at(&path)?;
        File::open(&folder)
            .and_then(|folder| folder.sync_all())
            .at(&folder)?;
        let appender = Self { folder, file };
        appender.write(b"")?;
        Ok(appender)
    }

    /// The line outlasts a kill. Only `sync` makes it outlast a loss of power.
    pub fn append(&self, entry: Entry) -> Result<()> {
        let mut line =
            serde_json::to_vec(&Line { v: VERSION, entry }).map_err(std::io::Error::from)?;
        line.push(b'\n');
        self.write(&line)
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().at(&self.folder.join(JOURNAL_FILE))
    }

    fn write(&self, line: &[u8]) -> Result<()> {
        let written = self
            .file
            .lock()
            .and_then(|()| self.end_torn_line())
            .and_then(|()| (&self.file).write_all(line));
        self.file
            .unlock()
            .and(written)
            .at(&self.folder.join(JOURNAL_FILE))
    }

    fn end_torn_line(&self) -> std::io::Result<()> {
        let Some(end) = self.file.metadata()?.len().checked_sub(1) else {
            return Ok(());
        };
        let mut last = [0];
        self.file.read_exact_at(&mut last, end)?;
        if last == *b"\n" {
            Ok(())
        } else {
            (&self.file).write_all(b"\n")
        }
    }
}

/// The right to decide, or to start a run. Only one exists for a repository at a time.
pub struct Writer {
    pub lock: File,
    pub lines: Appender,
    /// As it stood when the lock was taken.
    pub journal: Journal,
}

impl Writer {
    /// Takes the lock, then settles whatever an earlier holder left without a result.
    pub fn open(
        state_dir: &Path,
        location: &Location,
        was_made: impl Fn(&RefMove) -> bool,
    ) -> Result<Self> {
        let lines = Appender::open(state_dir, location)?;
        let lock = lock_within(&lines.folder.join("lock"), LOCK_WAIT)?.ok_or_else(|| {
            Error::new("another decision on this repository is still being carried out")
                .hint("try again when it ends")
        })?;
        let writer = Self {
            lock,
            journal: Journal::read(Some(&lines.folder)),
            lines,
        };
        if writer.journal.is_newer {
            let path = writer.folder().join(JOURNAL_FILE);
            return Err(Error::new(format!(
                "{} was written by a newer loopdeck",
                path.display()
            ))
            .hint("upgrade loopdeck"));
        }
        for decision in writer.journal.unsettled() {
            let applied = decision.has_settled(&was_made);
            writer.result(
                decision,
                applied,
                Some("interrupted; settled by looking at git".into()),
                None,
            )?;
        }
        Ok(writer)
    }

    pub fn folder(&self) -> &Path {
        &self.lines.folder
    }

    pub fn append(&self, entry: Entry) -> Result<()> {
        self.lines.append(entry).and_then(|()| self.lines.sync())
    }

    fn result(
        &self,
        decision: &Decision,
        applied: bool,
        error: Option<String>,
        link: Option<String>,
    ) -> Result<()> {
        self.append(Entry::Result {
            id: decision.id.clone(),
            at: crate::clock::now(),
            applied,
            error,
            link,
        })
    }

    /// Syncs the intent, acts, and appends the result. Git has the last word on a move that failed.
    /// The act may return a link to what it has made.
    pub fn record(
        &self,
        decision: &Decision,
        act: impl FnOnce() -> Result<Option<String>>,
        was_made: impl Fn(&RefMove) -> bool,
    ) -> Result<()> {
        self.append(Entry::Intent(Box::new(decision.clone())))?;
        let outcome = act();
        let moved = |movement: &RefMove| movement.old != movement.new && was_made(movement);
        let applied = outcome.is_ok() || decision.moves.as_ref().is_some_and(moved);
        self.result(
            decision,
            applied,
            outcome.as_ref().err().map(|error| error.cause.clone()),
            outcome.clone().unwrap_or_default(),
        )?;
        outcome.map(drop).map_err(|error| match applied {
            true => error.hint("the branch did move; `git status` shows what is left to put right"),
            false => error,
        })
    }
}

/// Briefs and prompts quote private code.
pub(super) fn make_private(folder: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .at(folder)
}

fn assign_id(state_dir: &Path, location: &Location) -> Result<PathBuf> {
    let dir = location.common_dir.as_deref().unwrap_or(&location.root);
    let path = dir.join(ID_FILE);
    let mut file = tempfile::NamedTempFile::new_in(dir).at(dir)?;
    writeln!(file, "{}", uuid::Uuid::new_v4())
        .and_then(|()| file.as_file().sync_all())
        .at(&path)?;
    // Of two processes that get here together, one names the journal and both use that name.
    let _ = file.persist_noclobber(&path);
    folder(state_dir, location).ok_or_else(|| {
        Error::new(format!("{} does not hold a journal's id", path.display())).hint(format!(
            "write the name of its folder under {} there, or remove the file",
            state_dir.join("repos").display()
        ))
    })
}

pub(super) fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// `None` if someone else holds it for all that time.
pub(super) fn lock_within(path: &Path, wait: Duration) -> Result<Option<File>> {
    let lock = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
        .at(path)?;
    let started = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
            Err(TryLockError::WouldBlock) if started.elapsed() < wait => {
                std::thread::sleep(Duration::from_millis(10))
            }
            Err(TryLockError::WouldBlock) => return Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Format 1, as users have it on disk.
    const STORED: &str = concat!(
        r#"{"v":1,"type":"intent","id":"a","at":"2026-01-05T10:00:00Z","who":"op","why":"é","act":"reject","commits":[],"gate":"merge/x@1","runs":[{"id":"L/r","verdict":"00000000000000ff"}],"branch":"x","commit":null,"moves":null,"brief":"b"}"#,
        "\n",
        r#"{"v":1,"type":"result","id":"a","at":"2026-01-05T10:00:00Z","applied":true,"error":null}"#,
        "\n",
        r#"{"v":1,"type":"intent","id":"b","at":"2026-01-05T10:01:00Z","who":"op","why":null,"act":"undo","decision":"a","what":"rejection","gate":null,"runs":[],"branch":null,"commit":null,"moves":null,"brief":""}"#,
        "\n",
    );

    fn folded(bytes: &[u8], then_lock: bool) -> Result<Journal> {
        let state = tempfile::tempdir()?;
        let location = Location {
            root: "/project".into(),
            common_dir: None,
        };
        let folder = folder(state.path(), &location).expect("a folder");
        make_private(&folder)?;
        fs::write(folder.join(JOURNAL_FILE), bytes)?;
        if then_lock {
            Writer::open(state.path(), &location, |_| false)?;
        }
        Ok(Journal::read(Some(&folder)))
    }

    #[test]
    fn an_undo_marks_its_decision() {
        let decisions = folded(STORED.as_bytes(), false)
            .expect("read")
            .decisions(|_| false);
        assert_eq!(
            decisions
                .iter()
                .map(|decision| decision.undone)
                .collect::<Vec<_>>(),
            [true, false]
        );
        assert_eq!(decisions[0].why.as_deref(), Some("é"));
    }

    #[test]
    fn a_damaged_line_spoils_only_itself() {
        let journal = folded(format!("junk\n{STORED}").as_bytes(), false).expect("read");
        assert_eq!(
            (journal.problems.len(), journal.decisions(|_| false).len()),
            (1, 2)
        );
    }

    #[test]
    fn nothing_is_decided_on_a_newer_journal() {
        let error = folded(b"{\"v\":3}\n", true).expect_err("refused");
        assert!(error.cause.contains("newer loopdeck"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_journal_cut_anywhere_settles_to_its_whole_intents(cut in 0..STORED.len()) {
            let journal = folded(&STORED.as_bytes()[..cut], true).expect("settled");
            let whole = STORED.match_indices('\n').step_by(2).filter(|(end, _)| *end <= cut).count();
            prop_assert_eq!(&journal.problems, &[]);
            prop_assert_eq!(journal.unsettled().count(), 0);
            prop_assert_eq!(journal.decisions(|_| false).len(), whole);
        }
    }
}

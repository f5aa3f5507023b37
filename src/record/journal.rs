//! The journal: one append-only file for each repository, which holds what people have decided and
//! what loopdeck has seen outside any run.
//!
//! A decision takes two lines. Its intent is on the disk before anything is changed, and its result
//! follows. `JournalWriter` writes those.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use fs_err::File;
use serde::{Deserialize, Serialize};

use super::lines::{self, Appender, FORMAT, FileChange, Fold, LineError, LineReader};
use super::skim::{Skimmed, skim};
use super::{RepoStore, events, migrate};
use crate::Result;
use crate::model::{
    Act, Allowance, CheckRecord, Decision, LiveGate, Merge, ObjectId, Problem, QuizStep, RefMove,
    ReviewMark, RunId, Time,
};

/// Most lines of a journal of format 2 start so. They are passed over without being parsed.
pub(super) const OLD_EVENT_START: &[u8] = br#"{"v":2,"type":"run","#;

#[derive(Serialize, Deserialize)]
pub(super) struct JournalLine {
    pub v: u32,
    #[serde(flatten)]
    pub entry: JournalEntry,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum JournalEntry {
    /// A person has decided, and loopdeck is about to act.
    Intent(Box<Decision>),
    /// This is how the intent with the same `id` came out.
    Result {
        id: String,
        at: Time,
        applied: bool,
        error: Option<String>,
        /// The address of the pull request that it opened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link: Option<String>,
    },
    /// A run was started. These lines give the order of the runs, and each run's file has the rest.
    Started {
        run: RunId,
    },
    Check(CheckRecord),
    Review(ReviewMark),
    Ask(Arc<LiveGate>),
    /// The operator has agreed to let in what the repository's settings asked for.
    Agreed {
        at: Time,
        allowance: Allowance,
    },
    Quiz {
        at: Time,
        #[serde(flatten)]
        step: QuizStep,
    },
    /// Format 2 kept a loop's text in such a line.
    Loop {},
    /// Format 2 kept a run's event in such a line.
    Run {},
    /// The `loop` and `run` lines above this one have been copied to their runs' files.
    Migrated {
        /// What was wrong with each line that could not be copied.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        problems: Vec<String>,
    },
}

/// Adds a line to the journal, and puts it on the disk.
pub fn append(store: &RepoStore, entry: JournalEntry) -> Result<()> {
    let file = Appender::lock(&store.journal_path())?;
    file.append(&JournalLine { v: FORMAT, entry })?;
    file.sync()
}

/// Reads the operator's steps in the digest, oldest first, without parsing the far larger rest.
pub fn quiz_steps(store: &RepoStore) -> Vec<(Time, QuizStep)> {
    // A line's type stands within this many bytes of its start.
    const TYPE_BYTES: usize = 32;
    let Ok(file) = File::open(store.journal_path()) else {
        return vec![];
    };
    let mut steps = Vec::new();
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        let start = &line[..line.len().min(TYPE_BYTES)];
        if memchr::memmem::find(start, b"\"quiz\"").is_some()
            && let Ok(JournalLine {
                entry: JournalEntry::Quiz { at, step },
                ..
            }) = serde_json::from_slice(lines::json_of(&line))
        {
            steps.push((at, step));
        }
    }
    steps
}

#[derive(Debug)]
struct Intent {
    decision: Arc<Decision>,
    /// Whether it took effect. This is `None` until its result has been read.
    was_applied: Option<bool>,
}

/// A live gate, and the decision that answered it.
#[derive(Debug)]
pub struct AskedGate {
    pub gate: Arc<LiveGate>,
    pub answer: Option<Arc<Decision>>,
}

#[derive(Debug)]
enum StoredCheck {
    Parsed(Box<CheckRecord>),
    /// Which commits a reader will ask about is not known when it reads the journal.
    Skimmed {
        commit: ObjectId,
        line: Vec<u8>,
    },
}

#[derive(Debug, Default)]
struct Contents {
    /// The file names of the driven runs whose own decisions and live gates are passed over.
    left_out: Arc<HashSet<String>>,
    /// The id and the line of an intent that is passed over if its result comes next.
    held_intent: Option<(String, Vec<u8>)>,
    intents: Vec<Intent>,
    started_runs: Vec<RunId>,
    checks: Vec<StoredCheck>,
    review_marks: Vec<ReviewMark>,
    live_gates: Vec<AskedGate>,
    agreed: Allowance,
    /// Some events of format 2 have not yet been copied to their runs' files.
    needs_migration: bool,
    migration_problems: Vec<String>,
}

impl Fold for Contents {
    fn take_line(&mut self, line: &[u8]) -> Result<(), LineError> {
        if line.starts_with(OLD_EVENT_START) {
            self.needs_migration = true;
            return Ok(());
        }
        if !self.left_out.is_empty() && self.passes_over(line) {
            return Ok(());
        }
        self.take_entry(parse(line)?);
        Ok(())
    }

    fn emptied(&self) -> Self {
        Self {
            left_out: self.left_out.clone(),
            ..Self::default()
        }
    }
}

fn parse(line: &[u8]) -> Result<JournalEntry, LineError> {
    Ok(lines::parse(line, |line: &JournalLine| line.v)?.entry)
}

impl Contents {
    /// Deals with a line without parsing it, if that can be done.
    fn passes_over(&mut self, line: &[u8]) -> bool {
        let is_left_out = |run: &str| self.left_out.contains(&run.replace('/', "-"));
        match skim(line) {
            Some(Skimmed::Started { run }) => {
                self.started_runs.push(run.to_owned().into());
                true
            }
            Some(Skimmed::Intent { id, run }) if is_left_out(run) => {
                self.take_held_intent();
                self.held_intent = Some((id.into(), line.into()));
                true
            }
            Some(Skimmed::Applied { id }) => {
                self.held_intent.take_if(|(held, _)| held == id).is_some()
            }
            Some(Skimmed::Ask { run }) => is_left_out(run),
            Some(Skimmed::Check { commit }) => {
                let Ok(commit) = ObjectId::try_from(commit.to_owned()) else {
                    return false;
                };
                let line = line.into();
                self.checks.push(StoredCheck::Skimmed { commit, line });
                true
            }
            Some(Skimmed::Intent { .. }) | None => false,
        }
    }

    /// An intent that may be unsettled is every reader's business.
    fn take_held_intent(&mut self) {
        if let Some((_, line)) = self.held_intent.take()
            && let Ok(entry) = parse(&line)
        {
            self.take_entry(entry);
        }
    }

    fn take_entry(&mut self, entry: JournalEntry) {
        if matches!(entry, JournalEntry::Intent(_) | JournalEntry::Result { .. }) {
            self.take_held_intent();
        }
        match entry {
            JournalEntry::Intent(decision) => self.intents.push(Intent {
                decision: decision.into(),
                was_applied: None,
            }),
            JournalEntry::Result {
                id, applied, link, ..
            } => self.take_result(&id, applied, link),
            JournalEntry::Started { run } => self.started_runs.push(run),
            JournalEntry::Check(check) => self.checks.push(StoredCheck::Parsed(check.into())),
            JournalEntry::Review(mark) => self.review_marks.push(mark),
            JournalEntry::Ask(gate) => self.live_gates.push(AskedGate { gate, answer: None }),
            JournalEntry::Agreed { allowance, .. } => self.agreed.add(allowance),
            JournalEntry::Run {} => self.needs_migration = true,
            JournalEntry::Migrated { problems } => {
                self.needs_migration = false;
                self.migration_problems = problems;
            }
            JournalEntry::Quiz { .. } | JournalEntry::Loop {} => {}
        }
    }

    fn take_result(&mut self, id: &str, applied: bool, link: Option<String>) {
        let Some(intent) = self
            .intents
            .iter_mut()
            .rfind(|intent| intent.decision.id == id)
        else {
            return;
        };
        intent.was_applied = Some(applied);
        if link.is_some() {
            Arc::make_mut(&mut intent.decision).link = link;
        }

        let decision = &intent.decision;
        let is_answer = applied
            && matches!(
                decision.act,
                Act::Permit { .. } | Act::Deny | Act::Raise { .. }
            );
        if is_answer
            && let Some(asked) = self
                .live_gates
                .iter_mut()
                .rfind(|asked| decision.gate == Some(asked.gate.gate_id()))
        {
            asked.answer = Some(decision.clone());
        }
    }
}

/// A reader of the journal.
#[derive(Debug, Default)]
pub struct Journal {
    reader: LineReader<Contents>,
    migration_problems: Vec<Problem>,
}

impl Journal {
    pub fn read(store: &RepoStore) -> Self {
        let mut journal = Self::default();
        journal.refresh(store);
        journal
    }

    /// Reads all but the history of the driven runs, which is most of a long journal. The live gates
    /// and the decisions of `kept_run` are read all the same.
    pub fn read_outline(store: &RepoStore, kept_run: Option<&RunId>) -> Self {
        let mut left_out = events::file_names(store);
        if let Some(kept) = kept_run.map(RunId::file_name) {
            left_out.retain(|name| !name.eq_ignore_ascii_case(&kept));
        }
        let mut journal = Self::without(left_out.into());
        journal.refresh(store);
        journal
    }

    /// Makes a reader that may pass over the live gates of the driven runs with these file names,
    /// and those decisions that matter only to one of them.
    pub fn without(left_out: Arc<HashSet<String>>) -> Self {
        Self {
            reader: LineReader::new(Contents {
                left_out,
                ..Contents::default()
            }),
            migration_problems: Vec::new(),
        }
    }

    /// Reads what is new. Any runs of format 2 among that are copied to files of their own.
    pub fn refresh(&mut self, store: &RepoStore) -> FileChange {
        let path = store.journal_path();
        let change = self.reader.refresh(&path);
        self.migration_problems.clear();
        if self.reader.fold.needs_migration && !self.reader.has_newer_lines {
            if let Err(error) = migrate::copy_runs(store) {
                let cause = format!("its runs could not be brought to format {FORMAT}: {error}");
                self.migration_problems.push(Problem::new(&path, cause));
            }
            self.reader.refresh(&path);
        }
        self.reader.fold.take_held_intent();
        let causes = &self.reader.fold.migration_problems;
        self.migration_problems
            .extend(causes.iter().map(|cause| Problem::new(&path, cause)));
        change
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.reader.problems.iter().chain(&self.migration_problems)
    }

    /// Says why nothing may be decided on the strength of this journal, if that is so.
    pub(super) fn require_understood(&self, store: &RepoStore) -> Result<()> {
        let path = store.journal_path();
        if self.reader.has_newer_lines {
            let cause = format!("{} was written by a newer loopdeck", path.display());
            return Err(crate::Error::new(cause).hint("upgrade loopdeck"));
        }
        match self.migration_problems.first() {
            Some(problem) if self.reader.fold.needs_migration => {
                Err(crate::Error::in_file(&path, &problem.cause))
            }
            _ => Ok(()),
        }
    }

    /// The driven runs in the order in which they were started.
    pub fn started_runs(&self) -> &[RunId] {
        &self.reader.fold.started_runs
    }

    /// The driven runs that were started before this one, in that order.
    pub fn runs_started_before(&self, run: &RunId) -> &[RunId] {
        self.started_runs()
            .split(|started| started == run)
            .next()
            .unwrap_or_default()
    }

    /// The checks that the operator has had run on any commit of this work, oldest first.
    pub fn checks_of(&self, work: &Merge) -> Vec<CheckRecord> {
        let is_wanted = |commit: &ObjectId| *commit == work.tip || work.brings_in(commit);
        let mut checks = Vec::new();
        for stored in &self.reader.fold.checks {
            match stored {
                StoredCheck::Parsed(check) if is_wanted(&check.commit) => {
                    checks.push(check.as_ref().clone());
                }
                StoredCheck::Skimmed { commit, line } if is_wanted(commit) => {
                    if let Ok(JournalEntry::Check(check)) = parse(line) {
                        checks.push(check);
                    }
                }
                _ => {}
            }
        }
        checks
    }

    /// What the operator has noted while reviewing any branch, oldest first.
    pub fn review_marks(&self) -> &[ReviewMark] {
        &self.reader.fold.review_marks
    }

    /// All that the operator has agreed to let into the sandbox, when the repository asked.
    pub fn agreed(&self) -> &Allowance {
        &self.reader.fold.agreed
    }

    /// Every live gate that was ever raised, oldest first.
    pub fn live_gates(&self) -> &[AskedGate] {
        &self.reader.fold.live_gates
    }

    /// The decisions that have no result. They are under way, or were cut off.
    pub fn unsettled(&self) -> impl Iterator<Item = &Decision> {
        let intents = self.reader.fold.intents.iter();
        intents
            .filter(|intent| intent.was_applied.is_none())
            .map(|intent| intent.decision.as_ref())
    }

    /// Returns the decisions that took effect, oldest first. For one that has no result,
    /// `was_made` asks git whether its ref has moved.
    pub fn decisions(&self, was_made: impl Fn(&RefMove) -> bool) -> Vec<Arc<Decision>> {
        let mut decisions: Vec<Arc<Decision>> = Vec::new();
        for Intent {
            decision,
            was_applied,
        } in &self.reader.fold.intents
        {
            if !was_applied.unwrap_or_else(|| decision.has_settled(&was_made)) {
                continue;
            }
            if let Act::Undo {
                decision: undone_id,
                ..
            } = &decision.act
                && let Some(undone) = decisions
                    .iter_mut()
                    .rfind(|earlier| earlier.id == *undone_id)
            {
                Arc::make_mut(undone).undone = true;
            }
            decisions.push(decision.clone());
        }
        decisions
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tempfile::TempDir;

    use super::*;
    use crate::git::Location;
    use crate::record::JournalWriter;

    /// This is a rejection and its undo in format 1, as users have it on disk.
    const STORED: &str = concat!(
        r#"{"v":1,"type":"intent","id":"a","at":"2026-01-05T10:00:00Z","who":"op","why":"é","act":"reject","commits":[],"gate":"merge/x@1","runs":[{"id":"L/r","verdict":"00000000000000ff"}],"branch":"x","commit":null,"moves":null,"brief":"b"}"#,
        "\n",
        r#"{"v":1,"type":"result","id":"a","at":"2026-01-05T10:00:00Z","applied":true,"error":null}"#,
        "\n",
        r#"{"v":1,"type":"intent","id":"b","at":"2026-01-05T10:01:00Z","who":"op","why":null,"act":"undo","decision":"a","what":"rejection","gate":null,"runs":[],"branch":null,"commit":null,"moves":null,"brief":""}"#,
        "\n",
    );

    fn store_with(journal: &[u8]) -> (TempDir, RepoStore) {
        let state = tempfile::tempdir().unwrap();
        let location = Location {
            root: "/project".into(),
            common_dir: None,
        };
        let store = RepoStore::open(state.path(), &location).unwrap();
        fs_err::write(store.journal_path(), journal).unwrap();
        (state, store)
    }

    #[test]
    fn an_undo_marks_its_decision() {
        let (_state, store) = store_with(STORED.as_bytes());
        let decisions = Journal::read(&store).decisions(|_| false);
        let undone: Vec<_> = decisions.iter().map(|decision| decision.undone).collect();
        assert_eq!(undone, [true, false]);
        assert_eq!(decisions[0].why.as_deref(), Some("é"));
    }

    #[test]
    fn a_damaged_line_spoils_only_itself() {
        let (_state, store) = store_with(format!("junk\n{STORED}").as_bytes());
        let journal = Journal::read(&store);
        assert_eq!(journal.problems().count(), 1);
        assert_eq!(journal.decisions(|_| false).len(), 2);
    }

    #[test]
    fn nothing_is_decided_on_a_newer_journal() {
        let (_state, store) = store_with(b"{\"v\":4}\n");
        let error = JournalWriter::open(store, |_| false).err().unwrap();
        assert!(error.cause.contains("newer loopdeck"), "{error}");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(64))]

        #[test]
        fn a_journal_cut_anywhere_settles_to_its_whole_intents(cut in 0..STORED.len()) {
            let (_state, store) = store_with(&STORED.as_bytes()[..cut]);
            JournalWriter::open(store.clone(), |_| false).unwrap();

            let journal = Journal::read(&store);
            let intent_ends = STORED.match_indices('\n').step_by(2);
            let whole_intents = intent_ends.filter(|(end, _)| *end <= cut).count();
            prop_assert_eq!(journal.problems().next(), None);
            prop_assert_eq!(journal.unsettled().count(), 0);
            prop_assert_eq!(journal.decisions(|_| false).len(), whole_intents);
        }
    }
}

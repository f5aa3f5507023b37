//! Brings the runs of a format 2 journal to format 3.
//!
//! Format 2 kept every run's events in the journal. An event named only its stage, and meant that
//! stage's latest attempt. This copies each run to a file of its own, and gives its attempts and
//! calls their ids. No line of the journal is changed or removed, and a migration that is cut off
//! goes on where it stopped. Format 1 had no driven runs, and its lines are read as they are.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};

use fs_err::{self as fs, File};
use serde::Deserialize;
use serde_json::{Value, json};

use super::events::EventLine;
use super::journal::{JournalEntry, JournalLine};
use super::lines::{self, Appender, FORMAT, LineError};
use super::{RepoStore, fold, writer};
use crate::model::{Decision, Event, RunId, RunLog, Stage, Time};
use crate::{Result, disk};

/// In format 2, only this start of its text told a failure for weakened tests from any other.
const WEAKENED_TESTS_TEXT: &str = "the change weakens the tests:";

/// Copies to the runs' files whatever of format 2 they do not have yet.
pub fn copy_runs(store: &RepoStore) -> Result<()> {
    // An older loopdeck may still be driving a run, and takes the same lock to append.
    let journal = Appender::lock(&store.journal_path())?;
    let mut old = OldJournal::default();
    let reader = BufReader::new(File::open(store.journal_path())?);
    for (line, number) in reader.split(b'\n').zip(1..) {
        old.take_line(lines::json_of(&line?), number);
    }
    if !old.needs_migration {
        // Another process has done it meanwhile.
        return Ok(());
    }

    disk::create_private_dir(&store.events_folder())?;
    for run in old.runs.iter().filter(|run| run.has_news) {
        write_missing_lines(store, run)?;
        if !run.is_listed {
            let entry = JournalEntry::Started {
                run: run.log.id.clone(),
            };
            journal.append(&JournalLine { v: FORMAT, entry })?;
        }
    }
    let entry = JournalEntry::Migrated {
        problems: old.problems,
    };
    journal.append(&JournalLine { v: FORMAT, entry })?;
    journal.sync()
}

fn write_missing_lines(store: &RepoStore, run: &OldRun) -> Result<()> {
    let path = store.events_path(&run.log.id);
    let file = Appender::lock(&path)?;
    let copied = fs::read(&path)?
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<EventLine>(lines::json_of(line)).ok())
        .filter(|line| line.migrated)
        .count();
    for line in run.lines.iter().skip(copied) {
        file.append(line)?;
    }
    file.sync()
}

#[derive(Deserialize)]
struct OldLine {
    v: u32,
    #[serde(flatten)]
    entry: OldEntry,
}

/// The lines that bear on the runs of format 2.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OldEntry {
    Loop {
        id: String,
        text: String,
        definition: Value,
    },
    Run {
        run: RunId,
        at: Time,
        event: Value,
    },
    Intent(Box<Decision>),
    Result {
        id: String,
        applied: bool,
    },
    Started {
        run: RunId,
    },
    Migrated {},
    #[serde(other)]
    Other,
}

struct OldRun {
    /// The run so far, which says what "the latest attempt" means in the next event.
    log: RunLog,
    lines: Vec<EventLine>,
    /// It has lines that came after the last migration.
    has_news: bool,
    /// The journal has its `started` line.
    is_listed: bool,
}

impl OldRun {
    fn add(&mut self, at: Time, event: Event) {
        fold::apply(&mut self.log, at, event.clone());
        self.lines.push(EventLine {
            v: FORMAT,
            at,
            event,
            migrated: true,
        });
        self.has_news = true;
    }
}

#[derive(Default)]
struct OldJournal {
    /// Each locked loop, by its id, in the form of format 3.
    loops: HashMap<String, Value>,
    intents: HashMap<String, Box<Decision>>,
    runs: Vec<OldRun>,
    index_by_run: HashMap<RunId, usize>,
    needs_migration: bool,
    problems: Vec<String>,
}

impl OldJournal {
    fn take_line(&mut self, line: &[u8], number: usize) {
        let parsed = lines::parse(line, |line: &OldLine| line.v);
        // The journal's own reader reports any other damaged line.
        let is_event = line.starts_with(super::journal::OLD_EVENT_START)
            || matches!(
                parsed,
                Ok(OldLine {
                    entry: OldEntry::Run { .. },
                    ..
                })
            );
        self.needs_migration |= is_event;
        if let Err(LineError::Damaged(cause)) = parsed.and_then(|line| self.take_entry(line))
            && is_event
        {
            self.problems.push(format!("line {number}: {cause}"));
        }
    }

    fn take_entry(&mut self, line: OldLine) -> Result<(), LineError> {
        match line.entry {
            OldEntry::Loop {
                id,
                text,
                definition,
            } => {
                self.loops.insert(
                    id,
                    json!({ "text": text, "definition": with_node_kinds(definition) }),
                );
            }
            OldEntry::Run { run, at, event } => self.take_event(run, at, event)?,
            OldEntry::Intent(decision) => {
                self.intents.insert(decision.id.clone(), decision);
            }
            // The writer of a result in format 3 has told the runs itself.
            OldEntry::Result { id, applied } if applied && line.v < FORMAT => {
                self.apply_decision(&id)
            }
            OldEntry::Started { run } => {
                if let Some(run) = self.run_mut(&run) {
                    run.is_listed = true;
                }
            }
            OldEntry::Migrated {} => {
                self.needs_migration = false;
                for run in &mut self.runs {
                    run.has_news = false;
                }
            }
            OldEntry::Result { .. } | OldEntry::Other => {}
        }
        Ok(())
    }

    fn run_mut(&mut self, id: &RunId) -> Option<&mut OldRun> {
        self.runs.get_mut(*self.index_by_run.get(id)?)
    }

    fn apply_decision(&mut self, id: &str) {
        let Some(decision) = self.intents.remove(id) else {
            return;
        };
        for version in &decision.runs {
            if let Some(run) = self.run_mut(&version.id) {
                run.add(decision.at, writer::decided(&decision, version));
            }
        }
    }

    fn take_event(&mut self, id: RunId, at: Time, event: Value) -> Result<(), LineError> {
        if let Some(spec) = event.get("started") {
            return self.start_run(id, at, spec);
        }
        let run = self
            .run_mut(&id)
            .ok_or_else(|| damaged("the run's start is not in the journal"))?;
        if let Some(event) = with_ids(event, &mut run.log) {
            run.add(at, serde_json::from_value(event).map_err(damaged)?);
        }
        Ok(())
    }

    fn start_run(&mut self, id: RunId, at: Time, spec: &Value) -> Result<(), LineError> {
        let locked_loop = spec["locked"]
            .as_str()
            .and_then(|loop_id| self.loops.get(loop_id));
        let locked_loop =
            locked_loop.ok_or_else(|| damaged("the run's loop is not in the journal"))?;
        let start = json!({ "run": id, "origin": null, "spec": spec, "loop": locked_loop });
        let start: crate::model::RunStart = serde_json::from_value(start).map_err(damaged)?;

        let mut run = OldRun {
            log: fold::start(at, start.clone()),
            lines: vec![],
            has_news: true,
            is_listed: false,
        };
        run.add(at, Event::Started(start.into()));
        self.index_by_run.insert(id, self.runs.len());
        self.runs.push(run);
        Ok(())
    }
}

fn damaged(cause: impl ToString) -> LineError {
    LineError::Damaged(cause.to_string())
}

/// Format 2 told a command node by its `run`.
fn with_node_kinds(mut definition: Value) -> Value {
    let nodes = definition.get_mut("nodes").and_then(Value::as_array_mut);
    for node in nodes.into_iter().flatten().filter_map(Value::as_object_mut) {
        let kind = match node.remove("run") {
            None | Some(Value::Null) => json!("agent"),
            Some(command) => json!({ "command": command }),
        };
        node.insert("kind".into(), kind);
    }
    definition
}

/// Rewrites an event so that it names its attempt or call. Returns `None` for one that format 2
/// passed over, since its stage had no attempt.
fn with_ids(event: Value, log: &mut RunLog) -> Option<Value> {
    let Some((name, fields)) = event.as_object().and_then(|event| event.iter().next()) else {
        return Some(event);
    };
    if name == "round" {
        return Some(json!({ "round": { "round": log.round.saturating_add(1), "unmet": fields } }));
    }
    if !fields.is_object() {
        return Some(event);
    }

    let mut fields = fields.clone();
    let node = fields["stage"].as_u64().or(fields["node"].as_u64());
    let stage = Stage::from(node.and_then(|node| u32::try_from(node).ok()));
    match name.as_str() {
        "attempt" => {
            fields["attempt"] = json!(log.last_attempt_id.next());
            fields["round"] = json!(log.round);
            rename(&mut fields, "in_lane", "has_own_worktree");
        }
        "calling" => {
            let call = log.last_call_id.next();
            let Some(attempt) = log.latest_attempt(stage) else {
                // The call still took a number, which names its log.
                log.last_call_id = call;
                return None;
            };
            fields["attempt"] = json!(attempt.id);
            fields["call"] = json!(call);
        }
        "called" => {
            fields["call"] = json!(log.latest_attempt(stage)?.calls.last()?.id);
            rename(&mut fields["end"], "seen", "inspection");
        }
        "prepared" | "failed" | "dropped" | "landed" => {
            fields["attempt"] = json!(log.latest_attempt(stage)?.id);
        }
        _ => {}
    }
    for pointer in ["/failure", "/ending/halted/failure"] {
        if let Some(failure) = fields
            .pointer_mut(pointer)
            .filter(|failure| failure.is_object())
        {
            add_failure_cause(failure);
        }
    }
    Some(json!({ name: fields }))
}

fn add_failure_cause(failure: &mut Value) {
    if failure["is_objection"] == true {
        failure["cause"] = json!("objection");
    } else if failure["text"]
        .as_str()
        .is_some_and(|text| text.starts_with(WEAKENED_TESTS_TEXT))
    {
        failure["cause"] = json!("weakened_tests");
    }
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(fields) = object.as_object_mut()
        && let Some(value) = fields.remove(old)
    {
        fields.insert(new.into(), value);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use tempfile::TempDir;

    use super::*;
    use crate::git::Location;
    use crate::model::{AttemptState, FailureCause, NodeKind, Phase};
    use crate::record::events::EventFile;
    use crate::record::journal::Journal;
    use crate::testing::{commit, seeded_cases};

    fn run_id() -> RunId {
        RunId::new("LOOP-70", "2027-01-02")
    }

    fn event_line(event: &Value) -> String {
        let line = json!({ "v": 2, "type": "run", "run": run_id(), "at": "2027-01-02T10:00:00Z", "event": event });
        format!("{line}\n")
    }

    /// A run of one command node, whose first attempt has failed for weakening tests.
    fn old_journal() -> String {
        let node = json!({
            "number": 1, "title": "Tidy", "parallel": false, "needs": null, "run": "make",
            "checks": [], "checks_project": false, "tier": null, "approval": null,
        });
        let definition = json!({
            "id": "LOOP-70", "title": "", "description": "", "threshold": 0.85, "nodes": [node],
            "checks": [], "debate": "MAD", "is_read_only": false, "repeats": false,
            "remembers": false, "tiers": { "scan": "cheap", "audit": "mid", "verdict": "mid" },
        });
        let locked_loop = json!({ "v": 2, "type": "loop", "id": "l", "text": "The loop.", "definition": definition });
        let start =
            json!({ "from": "main", "commit": commit('a'), "edited_files": 0, "platform": "" });
        let spec = json!({
            "locked": "l", "task": "", "checks": [], "max_usd": 10, "branch": "loop/x",
            "start": start,
        });
        let failure =
            json!({ "class": "Logic Failure", "text": "the change weakens the tests:\na.rs:1" });
        let events = [
            json!({ "started": spec }),
            json!("opened"),
            new_attempt(),
            json!({ "prepared": { "stage": 1, "head": commit('a'), "needs_setup": false } }),
            json!({ "calling": { "stage": 1, "job": "command" } }),
            json!({ "failed": { "stage": 1, "failure": failure } }),
        ];
        format!(
            "{locked_loop}\n{}",
            events.iter().map(event_line).collect::<String>()
        )
    }

    fn new_attempt() -> Value {
        json!({ "attempt": { "stage": 1, "tier": "mid", "in_lane": false, "rewinds": false } })
    }

    fn old_store() -> (TempDir, RepoStore) {
        let state = tempfile::tempdir().unwrap();
        let location = Location {
            root: "/project".into(),
            common_dir: None,
        };
        let store = RepoStore::open(state.path(), &location).unwrap();
        fs::write(store.journal_path(), old_journal()).unwrap();
        (state, store)
    }

    fn append_as_old_driver(store: &RepoStore, line: &str) {
        let mut journal = disk::open_to_append(&store.journal_path()).unwrap();
        journal.write_all(line.as_bytes()).unwrap();
    }

    fn migrated_log(store: &RepoStore) -> RunLog {
        let journal = Journal::read(store);
        assert_eq!(journal.problems().next(), None);
        assert_eq!(journal.started_runs(), [run_id()]);
        RunLog::clone(&EventFile::read(store, &run_id()).require_log().unwrap())
    }

    #[test]
    fn a_run_gets_its_own_file_and_the_journal_keeps_its_lines() {
        let (_state, store) = old_store();

        let log = migrated_log(&store);

        assert_eq!(log.locked_loop.text, "The loop.");
        assert_eq!(
            log.definition().nodes[0].kind,
            NodeKind::Command("make".into())
        );
        assert_eq!(log.attempts[0].calls.len(), 1);
        assert_eq!(
            log.attempts[0].failure().unwrap().cause,
            Some(FailureCause::WeakenedTests)
        );
        assert!(
            fs::read_to_string(store.journal_path())
                .unwrap()
                .starts_with(&old_journal())
        );
    }

    #[test]
    fn what_an_old_driver_adds_afterwards_is_copied_too() {
        let (_state, store) = old_store();
        migrated_log(&store);

        append_as_old_driver(&store, &event_line(&new_attempt()));

        let log = migrated_log(&store);
        assert_eq!(log.attempts.len(), 2);
        assert_eq!(log.attempts[1].state, AttemptState::Open(Phase::Unprepared));
    }

    #[test]
    fn a_run_that_was_deleted_does_not_come_back() {
        let (_state, store) = old_store();
        migrated_log(&store);

        fs::remove_file(store.events_path(&run_id())).unwrap();
        Journal::read(&store);

        assert!(!store.events_path(&run_id()).exists());
    }

    #[test]
    fn a_damaged_event_is_named_and_spoils_no_other() {
        let (_state, store) = old_store();
        append_as_old_driver(
            &store,
            &event_line(&json!({ "landed": { "node": 1, "commit": "?" } })),
        );
        append_as_old_driver(&store, &event_line(&new_attempt()));

        let journal = Journal::read(&store);

        let causes: Vec<_> = journal.problems().map(|problem| &problem.cause).collect();
        assert_eq!(causes, ["line 8: \"?\" is not a git object id"]);
        assert_eq!(
            EventFile::read(&store, &run_id())
                .log()
                .unwrap()
                .attempts
                .len(),
            2
        );
    }

    proptest! {
        #![proptest_config(seeded_cases(48))]

        #[test]
        fn a_migration_that_is_cut_off_anywhere_goes_on(cut in any::<prop::sample::Index>()) {
            let (_state, store) = old_store();
            let whole = migrated_log(&store);
            let events = fs::read(store.events_path(&run_id())).unwrap();

            fs::write(store.events_path(&run_id()), &events[..cut.index(events.len())]).unwrap();
            fs::write(store.journal_path(), old_journal()).unwrap();

            prop_assert_eq!(migrated_log(&store), whole);
        }
    }
}

//! Live gates, at which a process waits for a person's answer and then goes on.
//!
//! Each is a line in the journal. It is open for as long as its asker holds a lock file, so it
//! closes by itself if the asker dies.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fs_err as fs;

use super::RepoStore;
use super::journal::{self, Journal, JournalEntry};
use crate::Result;
use crate::disk::{self, FileLock};
use crate::git::Location;
use crate::model::{Act, Decision, LiveGate};

/// How often an asker looks for its answer.
const POLL: Duration = Duration::from_millis(100);

fn locks_folder(store: &RepoStore) -> PathBuf {
    store.folder().join("asks")
}

/// The gates that have no answer, and whose askers are still waiting.
pub fn open_gates(store: &RepoStore, journal: &Journal) -> Vec<Arc<LiveGate>> {
    journal
        .live_gates()
        .iter()
        .filter(|asked| {
            asked.answer.is_none()
                && FileLock::is_acquired(&locks_folder(store).join(&asked.gate.id))
        })
        .map(|asked| asked.gate.clone())
        .collect()
}

/// Raises a gate and waits for a person's decision. Returns `None` if `gives_up` holds first.
/// `on_raise` is called once the gate is open, and not at all if an earlier answer covers it.
pub fn ask(
    store: &RepoStore,
    gate: LiveGate,
    gives_up: impl Fn() -> bool,
    on_raise: impl FnOnce(&RepoStore, &LiveGate),
) -> Result<Option<Arc<Decision>>> {
    let mut journal = Journal::read(store);
    if let Some(permit) = permit_for_run(&journal, &gate) {
        return Ok(Some(permit));
    }
    if gives_up() {
        return Ok(None);
    }

    let gate = Arc::new(gate);
    let lock_path = locks_folder(store).join(&gate.id);
    disk::create_private_dir(&locks_folder(store))?;
    let _lock = FileLock::acquire(&lock_path)?;
    let mut on_raise = Some(on_raise);
    let answer = loop {
        match journal
            .live_gates()
            .iter()
            .rfind(|asked| asked.gate.id == gate.id)
        {
            Some(asked) if asked.answer.is_some() => break asked.answer.clone(),
            Some(_) => {}
            // It has yet to be raised, or an editor has saved an older journal over its line.
            None => journal::append(store, JournalEntry::Ask(gate.clone()))?,
        }
        if let Some(on_raise) = on_raise.take() {
            on_raise(store, &gate);
        }
        if gives_up() {
            break None;
        }
        std::thread::sleep(POLL);
        journal.refresh(store);
    };
    fs::remove_file(&lock_path)?;
    Ok(answer)
}

/// Finds an earlier answer that allowed the same thing for the rest of the run.
fn permit_for_run(journal: &Journal, gate: &LiveGate) -> Option<Arc<Decision>> {
    journal
        .live_gates()
        .iter()
        .filter(|asked| asked.gate.is_same_as(gate))
        .filter_map(|asked| asked.answer.clone())
        .find(|answer| answer.act == Act::Permit { for_run: true })
}

/// Shows hooks that a console is open on the repository, for as long as the lock is kept. It is a
/// shared lock on git's folder, which writes nothing there.
pub fn announce_console(location: &Location) -> Option<FileLock> {
    FileLock::share(console_lock_path(location)).ok()
}

pub fn has_console(location: &Location) -> bool {
    FileLock::is_acquired_or_shared(console_lock_path(location))
}

fn console_lock_path(location: &Location) -> &Path {
    location.common_dir.as_ref().unwrap_or(&location.root)
}

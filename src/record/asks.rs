//! Live questions. Each is a line in the journal, and stands for as long as its asker holds its lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::journal::{Appender, Entry, Journal, is_locked, make_private};
use crate::Result;
use crate::error::AtPath;
use crate::git::Location;
use crate::model::{Act, Decision, LiveGate};

const POLL: Duration = Duration::from_millis(100);

fn lock_path(journal_folder: &Path, ask: &LiveGate) -> PathBuf {
    journal_folder.join("asks").join(&ask.id)
}

pub fn is_waiting(journal_folder: &Path, ask: &LiveGate) -> bool {
    is_locked(&lock_path(journal_folder, ask))
}

/// Raises a gate and waits for a person's decision. `None` if `gives_up` comes first.
pub fn put(
    state_dir: &Path,
    location: &Location,
    ask: LiveGate,
    gives_up: impl Fn() -> bool,
) -> Result<Option<Arc<Decision>>> {
    let lines = Appender::open(state_dir, location)?;
    let mut journal = Journal::read(Some(&lines.folder));
    let settles = |(earlier, answer): &&(Arc<LiveGate>, Option<Arc<Decision>>)| {
        answer
            .as_ref()
            .is_some_and(|answer| answer.act == Act::Permit { for_run: true })
            && earlier.is_same_as(&ask)
    };
    if let Some((_, standing)) = journal.asks.iter().find(settles) {
        return Ok(standing.clone());
    }
    if gives_up() {
        return Ok(None);
    }
    let (path, id) = (lock_path(&lines.folder, &ask), ask.id.clone());
    make_private(&lines.folder.join("asks"))?;
    let _held = File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .at(&path)?;
    lines.append(Entry::Ask(ask.into()))?;
    let answer = loop {
        std::thread::sleep(POLL);
        journal.refresh(Some(&lines.folder));
        let answer = journal
            .asks
            .iter()
            .rfind(|(own, _)| own.id == id)
            .and_then(|(_, answer)| answer.clone());
        if answer.is_some() || gives_up() {
            break answer;
        }
    };
    fs::remove_file(&path).at(&path).map(|()| answer)
}

/// A console shares a lock on git's folder while it is open, which writes nothing there.
pub fn announce_console(location: &Location) -> Option<File> {
    File::open(location.common_dir.as_ref().unwrap_or(&location.root))
        .ok()
        .filter(|folder| folder.lock_shared().is_ok())
}

pub fn has_console(location: &Location) -> bool {
    let folder = File::open(location.common_dir.as_ref().unwrap_or(&location.root));
    folder.is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
}

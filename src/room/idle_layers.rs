//! Finds and removes the layers that no check has used for a long time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;

use super::layer::NOTE_FILE;
use crate::Result;
use crate::disk::{self, FileLock};
use crate::model::Time;
use crate::record::RepoStore;

pub struct IdleLayer {
    pub folder: PathBuf,
    /// A process has it now, although none has begun to use it for so long.
    pub is_in_use: bool,
}

/// Lists the layers that were last used by `cutoff`, whole or not.
pub fn list(store: &RepoStore, cutoff: Time) -> Vec<IdleLayer> {
    let entries = fs::read_dir(store.layers_folder()).into_iter().flatten();
    let mut layers = Vec::new();
    for entry in entries.flatten() {
        let folder = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_idle(&folder, cutoff) {
            let is_in_use = FileLock::is_acquired_or_shared(&folder);
            layers.push(IdleLayer { folder, is_in_use });
        }
    }
    layers.sort_by(|left, right| left.folder.cmp(&right.folder));
    layers
}

/// Removes a layer unless it is in use or has been since `cutoff`. Returns whether it is gone.
pub fn remove(folder: &Path, cutoff: Time) -> Result<bool> {
    // A new layer's maker holds this until it has locked the layer.
    let parent_lock = FileLock::acquire(folder.parent().unwrap_or(folder))?;
    if !folder.exists() {
        return Ok(true);
    }
    let lock = FileLock::acquire_within(folder, Duration::ZERO)?;
    drop(parent_lock);
    if lock.is_none() || !is_idle(folder, cutoff) {
        return Ok(false);
    }
    // The note goes first, so that a layer which is half removed is never used.
    disk::remove_if_present(&folder.join(NOTE_FILE))?;
    disk::remove_folder(folder)?;
    Ok(true)
}

/// A layer without a note is still being made, or else a kill has left it and it serves nobody.
fn is_idle(folder: &Path, cutoff: Time) -> bool {
    let note = folder.join(NOTE_FILE).metadata();
    match note.and_then(|note| note.modified()) {
        Ok(used_at) => Time::from(used_at) <= cutoff,
        Err(_) => !has_maker(folder),
    }
}

/// A layer's maker shares its lock. Whoever removes it has the lock alone.
fn has_maker(folder: &Path) -> bool {
    FileLock::is_acquired_or_shared(folder) && !FileLock::is_acquired(folder)
}

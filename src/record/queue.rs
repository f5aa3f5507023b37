//! Stores a repository's queue in one file, which is replaced whole under a lock.

use std::io::ErrorKind;
use std::path::Path;

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::RepoStore;
use crate::disk::{self, FileLock, Readers};
use crate::model::Queue;
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct QueueFile<Q> {
    v: u32,
    queue: Q,
}

/// Waits for the sole right to change the queue. Whoever also needs the journal's lock takes this
/// one first.
pub fn lock(store: &RepoStore) -> Result<FileLock> {
    Ok(FileLock::acquire(&store.folder().join("queue.lock"))?)
}

/// Reads a queue. Without its file, it is empty.
pub fn read(path: &Path) -> Result<Queue> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Queue::default()),
        bytes => bytes?,
    };
    let damaged = |error| {
        Error::in_file(path, error).hint("mend the file, or move it away to begin an empty queue")
    };
    let header: QueueFile<serde::de::IgnoredAny> =
        serde_json::from_slice(&bytes).map_err(damaged)?;
    if header.v > FORMAT {
        return Err(Error::in_file(path, "a newer loopdeck wrote it").hint("upgrade loopdeck"));
    }
    let file: QueueFile<Queue> = serde_json::from_slice(&bytes).map_err(damaged)?;
    Ok(file.queue)
}

/// Puts the queue on the disk, where a loss of power cannot take it back.
pub fn write(store: &RepoStore, queue: &Queue) -> Result<()> {
    let path = store.queue_path();
    let json = serde_json::to_vec(&QueueFile { v: FORMAT, queue })?;
    disk::write_atomically(&path, &json, Readers::Owner)?;
    fs::File::open(&path)?.sync_all()?;
    Ok(fs::File::open(store.folder())?.sync_all()?)
}

//! Checks that the disk has space for what git is about to write. When the disk fills, git gives
//! up halfway through a checkout, and may then blame something else.

use std::path::Path;

use super::{Repo, edits};
use crate::model::ObjectId;
use crate::{Error, Result};

/// This much must stay free for refs, logs, folders and the journal.
const SPARE_BYTES: u64 = 256 << 10;

/// A file takes up a whole number of blocks, which usually have this size.
const BLOCK_BYTES: u64 = 4096;

/// Fails if the disk that holds `folder` is full.
pub(super) fn require_not_full(folder: &Path) -> Result<()> {
    require_free_bytes(folder, 0)
}

/// Fails unless there is space to take `checkout` all the way from one tree or commit to another.
pub(super) fn require_for_checkout(
    repo: &Repo,
    checkout: &Path,
    from: &ObjectId,
    to: &ObjectId,
) -> Result<()> {
    let objects = repo.raw().odb()?;
    let file_bytes: u64 = edits::between(repo, from, to, &|_| false)?
        .iter()
        .filter_map(|edit| objects.read_header(edit.new_blob()?).ok())
        .map(|(size, _kind)| (size as u64).next_multiple_of(BLOCK_BYTES))
        .sum();
    let index = Repo::open(checkout)?.raw().path().join("index");
    let index_bytes = index.metadata().map_or(0, |metadata| metadata.len());

    // A new index may be written on any of the three disks.
    require_free_bytes(checkout, file_bytes + index_bytes)?;
    require_free_bytes(repo.raw().path(), index_bytes)?;
    require_free_bytes(&std::env::temp_dir(), index_bytes)
}

fn require_free_bytes(folder: &Path, bytes: u64) -> Result<()> {
    if free_bytes(folder).is_some_and(|free| free < bytes + SPARE_BYTES) {
        let cause = format!("the disk that holds {} is full", folder.display());
        return Err(Error::new(cause).hint("free some space, then try again"));
    }
    Ok(())
}

fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    // Some network mounts give no sizes at all.
    if disk.f_blocks == 0 {
        return None;
    }
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

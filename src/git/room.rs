//! Git gives up halfway through a checkout when the disk fills, and may then blame something else.

use std::path::Path;

use git2::Repository;

use super::work;
use crate::model::ObjectId;
use crate::{Error, Result};

/// For refs, logs, folders and the journal.
const SPARE: u64 = 256 << 10;

/// Refuses where the folder's disk has no room for so many bytes.
pub(super) fn require(folder: &Path, bytes: u64) -> Result<()> {
    // Some network mounts give no sizes at all.
    match rustix::fs::statvfs(folder) {
        Ok(disk)
            if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < bytes + SPARE =>
        {
            Err(
                Error::new(format!("the disk that holds {} is full", folder.display()))
                    .hint("free some space, then try again"),
            )
        }
        _ => Ok(()),
    }
}

/// Refuses unless the checkout can get all the way from the one tree or commit to the other.
pub(super) fn require_for(
    repo: &Repository,
    checkout: &Path,
    from: &ObjectId,
    to: &ObjectId,
) -> Result<()> {
    let (odb, edits) = (
        repo.odb()?,
        work::edits(
            repo,
            &super::tree(repo, from)?,
            &super::tree(repo, to)?,
            &|_| false,
        )?,
    );
    let sizes = edits
        .iter()
        .filter_map(|edit| odb.read_header(edit.blobs()[1]?).ok());
    let files: u64 = sizes
        .map(|(size, _)| (size as u64).next_multiple_of(4096))
        .sum();
    let index = Repository::open(checkout)?
        .path()
        .join("index")
        .metadata()
        .map_or(0, |meta| meta.len());
    require(checkout, files + index).and_then(|()| require(repo.path(), index))?;
    require(&std::env::temp_dir(), index)
}

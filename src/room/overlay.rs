//! Turns a layer into a room for some other tree, by writing only the files that differ.
//!
//! They go in the overlay's upper folder before that is mounted. So the repository's filters can
//! run, and nothing that a setup has left is followed.

use std::collections::BTreeSet;
use std::path::Path;

use fs_err as fs;

use super::Subject;
use super::jail::Mount;
use super::layer::Layer;
use crate::git::checkout::{self, LooseCheckout};
use crate::git::{EntryKind, Repo, edits};
use crate::model::ObjectId;
use crate::{Result, disk};

/// Fills the `room`'s folder, and returns the mounts of its checkout and of its home. The room
/// stands on the first of the `layers`, and has the build of the last.
pub(super) fn prepare(
    repo: &Repo,
    layers: &[Layer],
    subject: &Subject,
    room: &Path,
) -> Result<(Mount, Mount)> {
    let layer = &layers[0];
    let built = layers.last().and_then(|lender| {
        let tree = lender.built_tree().filter(|tree| repo.has_object(tree))?;
        Some((lender.build_folder(), tree))
    });

    let upper = room.join("tree");
    let git_dir = upper.join(".git");
    fs::create_dir_all(&git_dir)?;
    checkout::copy_refs(repo, &git_dir, &subject.head)?;
    let index = git_dir.join("index");
    checkout::copy_index(&layer.path().join("index"), &index)?;

    let mut edits = edits::between(repo, &layer.note.tree, &subject.tree, &|_| false)?;
    for edit in edits.iter().filter(|edit| edit.removes_file()) {
        hide(repo, &subject.tree, &edit.path, &upper)?;
    }
    let files = LooseCheckout {
        repo,
        folder: &upper,
        index: &index,
    };
    if !edits.is_empty() {
        files.read_tree(&subject.tree)?;
    }
    // Cargo goes by times, so each file that the build did not see must be newer than the build.
    if let Some((_, built_tree)) = &built {
        edits.extend(edits::between(repo, built_tree, &subject.tree, &|_| false)?);
    }
    let written = edits
        .iter()
        .filter(|edit| !edit.removes_file() && !edit.is_submodule());
    let written: BTreeSet<_> = written.map(|edit| edit.path.as_path()).collect();
    files.write(&Vec::from_iter(written))?;

    let mount = |part: &str| -> Result<Mount> {
        let mut lower = Vec::from_iter(built.iter().map(|(build, _)| build.join(part)));
        lower.push(layer.path().join(part));
        Mount::overlay(lower, room.join(part))
    };
    Ok((mount("tree")?, mount("home")?))
}

/// Hides a file of the layer that `tree` lacks, or its outermost folder that `tree` lacks.
fn hide(repo: &Repo, tree: &ObjectId, file: &Path, upper: &Path) -> Result<()> {
    let mut hidden = None;
    for path in file
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty())
    {
        match repo.entry_kind(tree, path)? {
            None => hidden = Some(path),
            Some(EntryKind::Folder) => break,
            // A file in the upper folder hides a whole folder of the layer.
            Some(EntryKind::Other) => return Ok(()),
        }
    }
    if let Some(path) = hidden.map(|path| upper.join(path))
        && path.symlink_metadata().is_err()
    {
        disk::create_parent(&path)?;
        write_whiteout(&path)?;
    }
    Ok(())
}

/// To an overlay, a device with the number 0 means that the file below it is gone.
#[cfg(target_os = "linux")]
pub(super) fn write_whiteout(path: &Path) -> std::io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(
        CWD,
        path,
        FileType::CharacterDevice,
        Mode::empty(),
        0,
    )?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn write_whiteout(_path: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

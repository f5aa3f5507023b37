//! A layer is a checkout and a home as a setup has left them. Rooms see it through overlays, so it
//! never changes, and it serves every tree that has the same files wherever the setup looked.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::folder::HeldFolder;
use super::inputs::SetupInputs;
use crate::Result;
use crate::disk::{self, FileLock, Readers};
use crate::git::{Repo, edits};
use crate::log::OrLog;
use crate::model::{CommandExit, Fingerprint, ObjectId};
use crate::process::Cancel;

/// A layer is whole once it has this file. The file's time says when the layer was last used.
pub(super) const NOTE_FILE: &str = "layer.json";

/// Besides a new layer, this many of those that were used last are kept.
const KEPT_LAYERS: usize = 3;

const LOCK_POLL: Duration = Duration::from_millis(100);

/// Cargo's `target` is looked for this many folders down.
const MAX_TARGET_DEPTH: usize = 3;

const GO_BUILD_CACHE: &str = "home/.cache/go-build";

/// This file of a build names the tree that it was made from.
const BUILT_TREE_FILE: &str = "built-tree";

#[derive(Serialize, Deserialize)]
pub(super) struct LayerNote {
    /// It stands for all but the tree that the setup depended on.
    pub key: Fingerprint,
    pub tree: ObjectId,
    pub setup: Option<CommandExit>,
    pub inputs: SetupInputs,
}

pub(super) struct Layer {
    folder: HeldFolder,
    pub note: LayerNote,
}

impl Layer {
    /// Finds a layer on which `tree` can be checked without running the setup again.
    pub fn find(layers: &Path, key: Fingerprint, repo: &Repo, tree: &ObjectId) -> Option<Self> {
        let layer =
            Self::all(layers).find(|layer| layer.note.key == key && layer.serves(repo, tree))?;
        let note = std::fs::File::open(layer.path().join(NOTE_FILE));
        note.and_then(|note| note.set_modified(SystemTime::now()))
            .or_log("note a layer's use");
        Some(layer)
    }

    /// Finds any layer that has a build.
    pub fn with_build(layers: &Path) -> Option<Self> {
        Self::all(layers).find(|layer| layer.built_tree().is_some())
    }

    fn all(layers: &Path) -> impl Iterator<Item = Self> {
        by_last_use(layers).into_iter().filter_map(|path| {
            let folder = HeldFolder::hold(&path).ok()?;
            let note = serde_json::from_slice(&fs::read(path.join(NOTE_FILE)).ok()?).ok()?;
            Some(Self { folder, note })
        })
    }

    fn serves(&self, repo: &Repo, tree: &ObjectId) -> bool {
        let edits = edits::between(repo, &self.note.tree, tree, &|_| false);
        let inputs = &self.note.inputs;
        edits.is_ok_and(|edits| {
            !edits
                .iter()
                .any(|edit| inputs.are_changed_by(edit, &self.tree_folder()))
        })
    }

    /// Makes the folder for a new layer, and removes old ones.
    pub fn begin(layers: &Path) -> Result<HeldFolder> {
        let mut kept = by_last_use(layers);
        kept.truncate(KEPT_LAYERS);
        HeldFolder::create(layers, |layer| kept.iter().any(|kept| kept == layer))
    }

    pub fn finish(mut folder: HeldFolder, note: LayerNote) -> Result<Self> {
        let json = serde_json::to_vec(&note)?;
        disk::write_atomically(&folder.path().join(NOTE_FILE), &json, Readers::Owner)?;
        folder.keep();
        Ok(Self { folder, note })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn tree_folder(&self) -> PathBuf {
        self.path().join("tree")
    }

    /// The folder of what a check of the base has compiled. It is laid out as the layer is.
    pub fn build_folder(&self) -> PathBuf {
        self.path().join("build")
    }

    /// The tree from which its build was made, if it has one.
    pub fn built_tree(&self) -> Option<ObjectId> {
        let text = fs::read_to_string(self.build_folder().join(BUILT_TREE_FILE)).ok()?;
        text.try_into().ok()
    }

    /// Takes what cargo and Go have compiled in a room, unless the layer has a build. Both notice a
    /// source that has changed or gone. Other tools may not, so their output is never kept.
    pub fn adopt_build(&self, room: &Path, built_tree: &ObjectId) -> Result<()> {
        let mut caches = cargo_targets(room);
        let go_cache = room.join(GO_BUILD_CACHE);
        if go_cache.canonicalize().is_ok_and(|real| real == go_cache) {
            caches.push(go_cache);
        }
        if caches.is_empty() || self.built_tree().is_some() {
            return Ok(());
        }

        let build = room.join("build");
        for part in ["tree", "home"] {
            fs::create_dir_all(build.join(part))?;
        }
        for cache in caches {
            let kept = build.join(cache.strip_prefix(room).unwrap_or(&cache));
            disk::create_parent(&kept)?;
            fs::rename(cache, kept)?;
        }
        fs::write(build.join(BUILT_TREE_FILE), built_tree.as_str())?;
        // This fails if another run has just given the layer its build, which is as good.
        fs::rename(build, self.build_folder()).or_log("keep a build");
        Ok(())
    }
}

/// Waits for the sole right to make a layer. Returns `None` if the wait was cancelled.
pub(super) fn lock_making(layers: &Path, cancel: &Cancel) -> Result<Option<FileLock>> {
    disk::create_private_dir(layers)?;
    while !cancel.is_raised() {
        if let Some(lock) = FileLock::acquire_within(&layers.join("lock"), LOCK_POLL)? {
            return Ok(Some(lock));
        }
    }
    Ok(None)
}

/// The whole layers, with the one that was used last first.
fn by_last_use(layers: &Path) -> Vec<PathBuf> {
    let mut dated = Vec::new();
    for entry in fs::read_dir(layers).into_iter().flatten().flatten() {
        if let Ok(used) = entry
            .path()
            .join(NOTE_FILE)
            .metadata()
            .and_then(|note| note.modified())
        {
            dated.push((Reverse(used), entry.path()));
        }
    }
    dated.sort();
    dated.into_iter().map(|(_, path)| path).collect()
}

fn cargo_targets(room: &Path) -> Vec<PathBuf> {
    let mut targets = Vec::new();
    let mut to_visit = vec![(room.join("tree"), 1)];
    while let Some((folder, depth)) = to_visit.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            if entry.file_name() == "target" && entry.path().join("CACHEDIR.TAG").exists() {
                targets.push(entry.path());
            } else if depth < MAX_TARGET_DEPTH {
                to_visit.push((entry.path(), depth + 1));
            }
        }
    }
    targets
}

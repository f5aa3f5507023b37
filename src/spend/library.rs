//! All of the user's transcripts, with a cache so that only what has grown is read again.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::transcript::Transcript;
use crate::config::Config;

/// Its number changes with `Transcript`'s form, or with how that is read.
const CACHE: &str = "transcripts-1.bin";
const DEEPEST: usize = 6;

/// A file's inode, length and time of change.
pub type Stamp = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
pub struct Shelved {
    pub path: String,
    stamp: Stamp,
    pub transcript: Transcript,
}

fn walk(folder: &Path, depth: usize, found: &mut Vec<(String, Stamp)>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(path) = entry.path().into_os_string().into_string() else {
            continue;
        };
        if path.ends_with(".jsonl") {
            let meta = if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                fs::metadata(&path)
            } else {
                entry.metadata()
            };
            found.extend(meta.ok().map(|meta| {
                (
                    path,
                    (meta.ino(), meta.len(), meta.mtime(), meta.mtime_nsec()),
                )
            }));
        } else if depth < DEEPEST && entry.file_type().is_ok_and(|kind| !kind.is_file()) {
            walk(path.as_ref(), depth + 1, found);
        }
    }
}

/// In the order in which they were last written, so that a copy comes after its original.
pub fn list(config: &Config) -> Vec<(String, Stamp)> {
    let claude = config
        .others
        .claude
        .iter()
        .map(|folder| folder.join("projects"));
    let codex = config
        .others
        .codex
        .iter()
        .flat_map(|folder| ["sessions", "archived_sessions"].map(|name| folder.join(name)));
    let mut found = Vec::new();
    claude
        .chain(codex)
        .for_each(|folder: PathBuf| walk(&folder, 0, &mut found));
    found.sort_by(|(a_path, a), (b_path, b)| (a.2, a.3, a_path).cmp(&(b.2, b.3, b_path)));
    found
}

pub fn read(config: &Config, files: Vec<(String, Stamp)>) -> Vec<Shelved> {
    if files.is_empty() {
        return vec![];
    }
    let cache = config.cache_dir.join(CACHE);
    let cached: Vec<Shelved> = fs::read(&cache)
        .ok()
        .and_then(|bytes| postcard::from_bytes(&bytes).ok())
        .unwrap_or_default();
    let mut cached: HashMap<_, _> = cached
        .into_iter()
        .map(|own| (own.path, (own.stamp, own.transcript)))
        .collect();
    let shelve = |(path, stamp): (String, Stamp)| {
        // A file that has only grown is read on. Any other change, and it is read afresh.
        let known = cached
            .remove(&path)
            .filter(|(old, _)| *old == stamp || (old.0 == stamp.0 && old.1 < stamp.1));
        let is_stale = known.as_ref().is_none_or(|(old, _)| *old != stamp);
        (
            Shelved {
                path,
                stamp,
                transcript: known.unwrap_or_default().1,
            },
            is_stale,
        )
    };
    let (mut all, stale): (Vec<_>, Vec<_>) = files.into_iter().map(shelve).unzip();
    if stale.contains(&true) || !cached.is_empty() {
        all.par_iter_mut()
            .zip(&stale)
            .filter(|(_, is_stale)| **is_stale)
            .for_each(|(own, _)| {
                // One that cannot be read now is tried again next time.
                if own.transcript.read_on(own.path.as_ref()).is_err() {
                    own.stamp.2 = 0;
                }
                own.transcript.responses.shrink_to_fit();
            });
        // The figures are right without it.
        let _ = store(&cache, &all);
    }
    all
}

fn store(cache: &Path, all: &[Shelved]) -> std::io::Result<()> {
    let folder = cache.parent().unwrap_or(cache);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&postcard::to_stdvec(all).map_err(std::io::Error::other)?)?;
    Ok(file.persist(cache).map(drop)?)
}

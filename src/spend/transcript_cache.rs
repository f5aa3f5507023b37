//! Finds and reads all of the user's transcripts. A cache holds what was read the last time, so
//! only the files that have changed since are opened.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rayon::iter::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};
use serde::{Deserialize, Serialize};

use super::transcript::Transcript;
use crate::config::Config;
use crate::disk::{self, Readers};
use crate::log::OrLog;

/// The number in this name must change whenever `Transcript`'s fields do, or the way it is read.
const CACHE_FILE: &str = "transcripts-1.bin";

/// Links to folders are followed, so this limit is what ends a loop of them.
const MAX_FOLDER_DEPTH: usize = 6;

/// A transcript's file, and what has been read of it. The cache stores a list of these with
/// postcard, so the fields keep their order and types.
#[derive(Serialize, Deserialize)]
pub struct TranscriptFile {
    pub path: String,
    version: FileVersion,
    pub transcript: Transcript,
}

/// The metadata that shows whether a file has changed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct FileVersion {
    inode: u64,
    bytes: u64,
    modified_seconds: i64,
    modified_nanos: i64,
}

impl FileVersion {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            modified_seconds: metadata.mtime(),
            modified_nanos: metadata.mtime_nsec(),
        }
    }

    fn has_grown_from(self, earlier: Self) -> bool {
        self.inode == earlier.inode && self.bytes > earlier.bytes
    }
}

impl TranscriptFile {
    fn write_order(&self) -> (i64, i64, &str) {
        let version = &self.version;
        (version.modified_seconds, version.modified_nanos, &self.path)
    }

    fn catch_up(&mut self) {
        if self.transcript.catch_up(self.path.as_ref()).is_err() {
            // With a wrong time in the cache, the file is tried again at the next read.
            self.version.modified_seconds = 0;
        }
        self.transcript.responses.shrink_to_fit();
    }
}

/// Lists the user's transcripts without reading them. They are in the order in which they were last
/// written, so that a resumed session comes after the one whose responses it has copied.
pub fn list(config: &Config) -> Vec<TranscriptFile> {
    let mut files = Vec::new();
    if let Some(claude) = &config.other_tools.claude {
        find_files(&claude.join("projects"), 0, &mut files);
    }
    if let Some(codex) = &config.other_tools.codex {
        find_files(&codex.join("sessions"), 0, &mut files);
        find_files(&codex.join("archived_sessions"), 0, &mut files);
    }
    files.sort_by(|a, b| a.write_order().cmp(&b.write_order()));
    files
}

fn find_files(folder: &Path, depth: usize, files: &mut Vec<TranscriptFile>) {
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        let Ok(path) = entry.path().into_os_string().into_string() else {
            continue;
        };
        if !path.ends_with(".jsonl") {
            if depth < MAX_FOLDER_DEPTH && entry.file_type().is_ok_and(|kind| !kind.is_file()) {
                find_files(path.as_ref(), depth + 1, files);
            }
            continue;
        }

        // The entry's own metadata is quicker to get, but does not follow a link.
        let metadata = if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            fs::metadata(&path)
        } else {
            entry.metadata()
        };
        if let Ok(metadata) = metadata {
            files.push(TranscriptFile {
                path,
                version: FileVersion::of(&metadata),
                transcript: Transcript::default(),
            });
        }
    }
}

/// Reads all of the user's transcripts, in the order of `list`, and brings the cache up to date.
pub(super) fn read_all(config: &Config) -> Vec<TranscriptFile> {
    let mut files = list(config);
    if files.is_empty() {
        return files;
    }

    let cache_path = config.cache_dir.join(CACHE_FILE);
    let mut cache: HashMap<_, _> = load_cache(&cache_path)
        .unwrap_or_default()
        .into_iter()
        .map(|file| (file.path, (file.version, file.transcript)))
        .collect();

    let mut has_changed = vec![true; files.len()];
    for (file, has_changed) in files.iter_mut().zip(&mut has_changed) {
        let Some((cached_version, transcript)) = cache.remove(&file.path) else {
            continue;
        };
        *has_changed = file.version != cached_version;
        // Reading goes on in a file that has only grown. After any other change it starts afresh.
        if !*has_changed || file.version.has_grown_from(cached_version) {
            file.transcript = transcript;
        }
    }

    let has_deleted_files = !cache.is_empty();
    if has_changed.contains(&true) || has_deleted_files {
        files
            .par_iter_mut()
            .zip(&has_changed)
            .filter(|(_, has_changed)| **has_changed)
            .for_each(|(file, _)| file.catch_up());
        store_cache(&cache_path, &files).or_log("store the cache of transcripts");
    }
    files
}

fn load_cache(path: &Path) -> Option<Vec<TranscriptFile>> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}

fn store_cache(path: &Path, files: &[TranscriptFile]) -> io::Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let bytes = postcard::to_stdvec(files).map_err(io::Error::other)?;
    disk::write_atomically(path, &bytes, Readers::Owner)
}

//! Keeps the system's watches on the folders that the readers want, as those come and go.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use notify::event::{CreateKind, ModifyKind};
use notify::{
    ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};

use crate::board::reader::RepoReader;

/// A folder that could not be watched, and the reason.
pub struct WatchFailure {
    pub path: PathBuf,
    pub cause: String,
}

pub struct FolderWatches {
    watcher: notify::Result<RecommendedWatcher>,
    /// Each wanted folder, with the inode that it had when it was watched, or `None` if it was
    /// absent. A different inode means that the folder has been replaced, and needs a new watch.
    inodes: HashMap<PathBuf, Option<u64>>,
    /// An event has told of a new folder since the last [`Self::sync`].
    has_new_folder: bool,
    first_failure: Option<WatchFailure>,
}

impl FolderWatches {
    pub fn new(on_event: impl notify::EventHandler) -> Self {
        // Without the mask, our own reads would be events.
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE)
            .with_follow_symlinks(false);
        Self {
            watcher: RecommendedWatcher::new(on_event, config),
            inodes: HashMap::new(),
            has_new_folder: false,
            first_failure: None,
        }
    }

    /// Returns the first failure, if there has been any. It stays for good.
    pub fn failure(&self) -> Option<&WatchFailure> {
        self.first_failure.as_ref()
    }

    pub fn record_failure(&mut self, path: PathBuf, error: &notify::Error) {
        let cause = match &error.kind {
            ErrorKind::MaxFilesWatch => {
                "the system's limit is reached (fs.inotify.max_user_watches)".into()
            }
            ErrorKind::Io(error) if error.kind() != io::ErrorKind::NotFound => error.to_string(),
            ErrorKind::Generic(cause) => cause.clone(),
            // The folder is gone again. That is no failure, since its return will be an event.
            _ => return,
        };
        self.first_failure
            .get_or_insert(WatchFailure { path, cause });
    }

    /// Tells the readers of an event, and drops the watches that it has made useless.
    pub fn handle_event(&mut self, event: &Event, readers: &mut [RepoReader]) {
        let is_rename = matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
        self.has_new_folder |= is_rename || event.kind == EventKind::Create(CreateKind::Folder);

        for path in &event.paths {
            // A folder that is removed and made again may get the same inode, but not its old watch.
            if is_rename || event.kind.is_remove() {
                self.unwatch(path);
            }
            mark_in_all(readers, path);
        }
    }

    /// Returns whether some wanted folder lacks its watch.
    pub fn is_behind(&self, readers: &[RepoReader]) -> bool {
        readers
            .iter()
            .flat_map(RepoReader::wanted_watches)
            .any(|wanted| self.inodes.get(&wanted.path) != Some(&folder_inode(&wanted.path)))
    }

    /// Watches the folders that the readers want, and no others.
    pub fn sync(&mut self, readers: &mut [RepoReader]) {
        let mut modes = HashMap::new();
        for wanted in readers.iter().flat_map(RepoReader::wanted_watches) {
            let mode = modes
                .entry(wanted.path)
                .or_insert(RecursiveMode::NonRecursive);
            if wanted.is_recursive {
                *mode = RecursiveMode::Recursive;
            }
        }

        let outdated: Vec<_> = self
            .inodes
            .iter()
            .filter(|(path, inode)| !modes.contains_key(*path) || **inode != folder_inode(path))
            .map(|(path, _)| path.clone())
            .collect();
        for path in outdated {
            self.unwatch(&path);
        }

        for (path, mode) in modes {
            if !self.inodes.contains_key(&path) {
                self.watch(&path, mode);
                // The folder may have changed while it had no watch.
                mark_in_all(readers, &path);
            }
        }

        // notify reports a new folder before it watches it, but answers a request only afterwards.
        // So this request, whose answer does not matter, waits until the new folder is watched.
        if std::mem::take(&mut self.has_new_folder)
            && let Ok(watcher) = &mut self.watcher
        {
            watcher.configure(notify::Config::default()).ok();
        }
    }

    fn watch(&mut self, path: &Path, mode: RecursiveMode) {
        let inode = folder_inode(path);
        self.inodes.insert(path.to_owned(), inode);
        if inode.is_none() {
            return;
        }

        let result = match &mut self.watcher {
            Ok(watcher) => watcher.watch(path, mode),
            Err(error) => Err(notify::Error::generic(&error.to_string())),
        };
        if let Err(error) = result {
            self.record_failure(path.to_owned(), &error);
        }
    }

    fn unwatch(&mut self, path: &Path) {
        let was_watched = self.inodes.remove(path).flatten().is_some();
        if was_watched && let Ok(watcher) = &mut self.watcher {
            // This is expected to fail for a removed folder, whose watch has gone with it.
            watcher.unwatch(path).ok();
        }
    }

    /// Drops every watch, so that the next [`Self::sync`] sets them all anew.
    pub fn unwatch_all(&mut self) {
        let paths: Vec<_> = self.inodes.keys().cloned().collect();
        for path in paths {
            self.unwatch(&path);
        }
    }
}

fn mark_in_all(readers: &mut [RepoReader], path: &Path) {
    for reader in readers {
        reader.mark(path);
    }
}

/// Returns the inode of the folder at `path`, or `None` if there is no folder.
fn folder_inode(path: &Path) -> Option<u64> {
    let metadata = path.symlink_metadata().ok()?;
    metadata.is_dir().then(|| metadata.ino())
}

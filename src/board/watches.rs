//! The system's watches on the folders that the readers want.

use super::reader::RepoReader;
use notify::event::{CreateKind, ModifyKind};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata()
        .ok()
        .filter(|meta| meta.is_dir())
        .map(|meta| meta.ino())
}

pub struct Watches {
    watcher: notify::Result<RecommendedWatcher>,
    /// Each wanted folder, with the inode that it had when watched, or `None` while it is absent.
    folders: HashMap<PathBuf, Option<u64>>,
    has_new_folder: bool,
    pub trouble: Option<(PathBuf, String)>,
}

impl Watches {
    pub fn new(tell: impl notify::EventHandler) -> Self {
        // Without the mask, our own reads would be events.
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE)
            .with_follow_symlinks(false);
        let watcher = RecommendedWatcher::new(tell, config);
        Self {
            watcher,
            folders: HashMap::new(),
            has_new_folder: false,
            trouble: None,
        }
    }

    pub fn fail(&mut self, path: PathBuf, error: &notify::Error) {
        let cause = match &error.kind {
            notify::ErrorKind::MaxFilesWatch => {
                "the system's limit is reached (fs.inotify.max_user_watches)".into()
            }
            notify::ErrorKind::Io(error) if error.kind() != std::io::ErrorKind::NotFound => {
                error.to_string()
            }
            notify::ErrorKind::Generic(cause) => cause.clone(),
            // The folder went away again, and its return will be an event.
            _ => return,
        };
        self.trouble.get_or_insert((path, cause));
    }

    pub fn take(&mut self, event: &Event, readers: &mut [RepoReader]) {
        let moves = matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
        self.has_new_folder |= moves || event.kind == EventKind::Create(CreateKind::Folder);
        for path in &event.paths {
            // A folder that is removed and made again may get the same inode, but not its watch.
            if moves || event.kind.is_remove() {
                self.forget(path);
            }
            readers.iter_mut().for_each(|reader| reader.mark(path));
        }
    }

    fn forget(&mut self, path: &Path) {
        if let (Some(Some(_)), Ok(watcher)) = (self.folders.remove(path), &mut self.watcher) {
            let _ = watcher.unwatch(path);
        }
    }

    /// After an overflow, folders made meanwhile have no watch.
    pub fn forget_all(&mut self) {
        self.folders
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|path| self.forget(path));
    }

    pub fn is_behind(&self, readers: &[RepoReader]) -> bool {
        readers
            .iter()
            .flat_map(RepoReader::watch_list)
            .any(|(path, _)| self.folders.get(&path) != Some(&inode(&path)))
    }

    /// Watches what the readers want now. Returns whether that ran into trouble.
    pub fn sync(&mut self, readers: &mut [RepoReader]) -> bool {
        let was_troubled = self.trouble.is_some();
        let mut wanted: HashMap<PathBuf, bool> = HashMap::new();
        for (path, recursive) in readers.iter().flat_map(RepoReader::watch_list) {
            *wanted.entry(path).or_default() |= recursive;
        }
        let outdated = self
            .folders
            .iter()
            .filter(|(path, known)| !wanted.contains_key(*path) || **known != inode(path));
        outdated
            .map(|(path, _)| path.clone())
            .collect::<Vec<_>>()
            .iter()
            .for_each(|path| self.forget(path));
        for (path, recursive) in wanted {
            if self.folders.contains_key(&path) {
                continue;
            }
            let inode = inode(&path);
            self.folders.insert(path.clone(), inode);
            if inode.is_some() {
                let mode = if recursive {
                    RecursiveMode::Recursive
                } else {
                    RecursiveMode::NonRecursive
                };
                let watched = match &mut self.watcher {
                    Ok(watcher) => watcher.watch(&path, mode),
                    Err(error) => Err(notify::Error::generic(&error.to_string())),
                };
                watched.unwrap_or_else(|error| self.fail(path.clone(), &error));
            }
            readers.iter_mut().for_each(|reader| reader.mark(&path));
        }
        // notify reports a new folder before it watches it. Its answer to any request comes after.
        if let (true, Ok(watcher)) = (std::mem::take(&mut self.has_new_folder), &mut self.watcher) {
            let _ = watcher.configure(notify::Config::default());
        }
        was_troubled != self.trouble.is_some()
    }
}

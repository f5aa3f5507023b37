//! The folders of rooms and layers. Each is locked while a process uses it, so one that a killed
//! process has left can be told from those in use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;

use crate::Result;
use crate::disk::{self, FileLock};
use crate::log::OrLog;

pub(super) struct HeldFolder {
    path: PathBuf,
    /// It is removed when this is dropped.
    is_temporary: bool,
    _lock: FileLock,
}

impl HeldFolder {
    /// Makes a new folder in `parent`, and removes all others there that nobody holds.
    pub fn temporary(parent: &Path) -> Result<Self> {
        Self::create(parent, |_| false)
    }

    /// Makes a new folder in `parent`, and removes the others that are neither held nor wanted.
    pub fn create(parent: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Self> {
        disk::create_private_dir(parent)?;
        // Nobody may take the new folder for an abandoned one before it is locked.
        let parent_lock = FileLock::acquire(parent)?;
        let mut abandoned = Vec::new();
        for entry in fs::read_dir(parent)?.flatten() {
            let other = entry.path();
            if other.is_dir()
                && !is_wanted(&other)
                && let Ok(Some(lock)) = FileLock::acquire_within(&other, Duration::ZERO)
            {
                abandoned.push((other, lock));
            }
        }
        let path = parent.join(uuid::Uuid::new_v4().simple().to_string());
        fs::create_dir(&path)?;
        let lock = FileLock::share(&path)?;
        drop(parent_lock);

        for (other, _lock) in abandoned {
            remove(&other);
        }
        Ok(Self {
            path: path.canonicalize()?,
            is_temporary: true,
            _lock: lock,
        })
    }

    /// Holds a folder that exists. It may have been emptied just before.
    pub fn hold(path: &Path) -> Result<Self> {
        Ok(Self {
            _lock: FileLock::share(path)?,
            path: path.canonicalize()?,
            is_temporary: false,
        })
    }

    pub fn keep(&mut self) {
        self.is_temporary = false;
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for HeldFolder {
    fn drop(&mut self) {
        if self.is_temporary {
            remove(&self.path);
        }
    }
}

/// A layer's note goes first, so that a layer which is half removed is never used.
fn remove(folder: &Path) {
    disk::remove_if_present(&folder.join(super::layer::NOTE_FILE))
        .and_then(|()| disk::remove_folder(folder))
        .or_log("remove a clean room's folder");
}

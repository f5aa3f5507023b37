//! Writing files safely when several processes share them and any may be killed: atomic writes,
//! file locks, private folders, and folders that move.

use std::fs::{DirBuilder, Metadata, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err::{self as fs, File};

/// How often a lock that someone else holds is tried again.
const LOCK_POLL: Duration = Duration::from_millis(10);

/// Who may read a file that is written atomically.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Readers {
    /// Only this user may, as suits anything that quotes private code.
    Owner,
    /// Whoever could read the file that is replaced. A new file follows the user's umask.
    Unchanged,
}

/// Replaces a file whole or not at all. A link at `path` is replaced, and never followed.
pub fn write_atomically(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    if readers == Readers::Unchanged {
        builder.permissions(Permissions::from_mode(0o666));
    }
    let mut draft = builder.tempfile_in(path.parent().unwrap_or(path))?;
    if readers == Readers::Unchanged
        && let Ok(old) = fs::symlink_metadata(path)
        && old.is_file()
    {
        fs::set_permissions(draft.path(), old.permissions())?;
    }
    draft.write_all(content)?;
    draft
        .persist(path)
        .map_err(|failure| naming(path, &failure.error))?;
    Ok(())
}

/// Makes a folder, and any above it, that only this user can enter. Briefs, prompts and logs quote
/// private code.
pub fn create_private_dir(folder: &Path) -> io::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| naming(folder, &error))
}

/// Opens a file for reading and for appending, and makes it if it is missing.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    fs::OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
}

/// Removes a file. It is no failure if there is none.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Removes a folder with all that is in it, even where a tool has made its folders read-only.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    if std::fs::remove_dir_all(folder).is_ok() {
        return Ok(());
    }
    let mut locked_folders = vec![folder.to_owned()];
    while let Some(locked) = locked_folders.pop() {
        fs::set_permissions(&locked, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(locked)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                locked_folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(folder)
}

/// Makes the folders that lead to `path`.
pub fn create_parent(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
}

/// Calls `visit` for `path` if that is no folder, and else for all below it that is none. Links are
/// not followed.
pub fn walk(path: &Path, visit: &mut dyn FnMut(&Path, &Metadata)) -> io::Result<()> {
    let mut to_visit = vec![path.to_owned()];
    while let Some(path) = to_visit.pop() {
        let metadata = fs::symlink_metadata(&path)?;
        if !metadata.is_dir() {
            visit(&path, &metadata);
            continue;
        }
        for entry in fs::read_dir(path)? {
            to_visit.push(entry?.path());
        }
    }
    Ok(())
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A lock on a file or a folder. The system frees it when the last process that has it open ends,
/// however that ends, so a held lock also shows that its holder is alive.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// Takes the lock, and waits for as long as someone else holds it. A missing file is made.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = open_to_lock(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// Takes the lock, or returns `None` if someone else holds it for all of `patience`.
    pub fn acquire_within(path: &Path, patience: Duration) -> io::Result<Option<Self>> {
        let file = open_to_lock(path)?;
        let mut waited = crate::clock::Stopwatch::start();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(naming(path, &error)),
                Err(TryLockError::WouldBlock) if waited.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL),
            }
        }
    }

    /// Takes a lock that any number of processes may hold at once. It writes nothing.
    pub fn share(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }

    /// Takes over a lock that the parent process passed on as an open file.
    pub fn inherit(file: File) -> Option<Self> {
        file.try_lock().ok().map(|()| Self(file))
    }

    /// Whether some process has acquired the lock.
    pub fn is_acquired(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Whether some process has acquired the lock or shares it.
    pub fn is_acquired_or_shared(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// The locked file. It is open for reading and appending.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// A handle by which a child process holds the lock too, even after this process is killed.
    pub fn handle_for_child(&self) -> io::Result<std::fs::File> {
        Ok(self.0.try_clone()?.into())
    }
}

fn open_to_lock(path: &Path) -> io::Result<File> {
    match open_to_append(path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => File::open(path),
        opened => opened,
    }
}

/// An open folder, which can be found again after it or any folder above it has been renamed.
#[derive(Debug)]
pub struct FolderHandle {
    folder: File,
    path: PathBuf,
}

impl FolderHandle {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: File::open(path)?,
            path: path.into(),
        })
    }

    /// Where the folder was when `follow_move` last looked.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds the folder's new path if it has been moved, and returns whether it has.
    pub fn follow_move(&mut self) -> bool {
        if self.is_at(&self.path) {
            return false;
        }
        match self.path_from_system() {
            Ok(path) if self.is_at(&path) => {
                self.path = path;
                true
            }
            // It has been deleted.
            _ => false,
        }
    }

    fn is_at(&self, path: &Path) -> bool {
        match (self.folder.metadata(), path.metadata()) {
            (Ok(open), Ok(there)) => (open.dev(), open.ino()) == (there.dev(), there.ino()),
            _ => false,
        }
    }

    #[cfg(not(target_vendor = "apple"))]
    fn path_from_system(&self) -> io::Result<PathBuf> {
        use std::os::fd::AsRawFd;
        fs::read_link(format!("/proc/self/fd/{}", self.folder.as_raw_fd()))
    }

    #[cfg(target_vendor = "apple")]
    fn path_from_system(&self) -> io::Result<PathBuf> {
        use std::os::unix::ffi::OsStringExt;
        let path = rustix::fs::getpath(&self.folder)?;
        Ok(std::ffi::OsString::from_vec(path.into_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::symlink_metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn an_atomic_write_replaces_a_link_and_leaves_its_target() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        let target = folder.path().join("target");
        fs::write(&target, "theirs").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();

        write_atomically(&link, b"ours", Readers::Owner).unwrap();

        assert_eq!(fs::read_to_string(&target).unwrap(), "theirs");
        assert_eq!(fs::read_to_string(&link).unwrap(), "ours");
        assert_eq!(mode(&link), 0o600);
    }

    #[test]
    fn an_atomic_write_can_keep_the_files_readers() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();

        write_atomically(&path, b"new", Readers::Unchanged).unwrap();

        assert_eq!(mode(&path), 0o664);
    }

    #[test]
    fn a_held_lock_shows_and_cannot_be_taken() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        assert!(!FileLock::is_acquired(&path));

        let _lock = FileLock::acquire(&path).unwrap();

        assert!(FileLock::is_acquired(&path));
        assert!(
            FileLock::acquire_within(&path, Duration::ZERO)
                .unwrap()
                .is_none()
        );
    }
}

//! Works out which folder in the user's state folder belongs to a repository.
//!
//! The folder's name is a random id, which a file in git's common folder holds. So the stored state
//! follows a repository that is moved, and a clone starts afresh. A copy made with `cp -r` has the
//! same id as its original, so the folder also notes where its repository was last seen.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err::{self as fs, File};
use uuid::Uuid;

use crate::disk::{self, FileLock, Readers};
use crate::git::Location;
use crate::log::OrLog;
use crate::model::Fingerprint;
use crate::{Error, Result};

const ID_FILE: &str = "loopdeck-id";

/// The file in a repository's state folder that holds the path of git's common folder.
const LAST_SEEN_FILE: &str = "repository";

/// Whether a file of this name in git's common folder holds an id.
pub fn is_id_file(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(ID_FILE.as_bytes())
}

/// Returns the repository's folder, if it has been given one. The folder need not exist yet.
pub fn find(state_dir: &Path, location: &Location) -> Option<PathBuf> {
    let repos = state_dir.join("repos");
    let Some(git_dir) = &location.common_dir else {
        let path_hash = Fingerprint::of(location.root.as_os_str().as_encoded_bytes());
        return Some(repos.join(format!("folder-{path_hash}")));
    };
    let id = read_id(git_dir)?;
    let folder = repos.join(id.to_string());
    match last_seen(&folder) {
        Some(seen) if seen == *git_dir => {}
        Some(seen) if is_copy(git_dir, &seen, id, &folder) => return None,
        _ if folder.exists() => {
            note_seen(&folder, git_dir).or_log("note where the repository is");
        }
        _ => {}
    }
    Some(folder)
}

/// Returns the repository's folder, and makes it if there is none.
pub fn find_or_create(state_dir: &Path, location: &Location) -> Result<PathBuf> {
    if let Some(folder) = find(state_dir, location).filter(|folder| folder.exists()) {
        return Ok(folder);
    }
    let repos = state_dir.join("repos");
    disk::create_private_dir(&repos)?;
    // Two processes that get here together must end up with one id.
    let _lock = FileLock::acquire(&repos)?;
    let git_dir = location.common_dir.as_deref().unwrap_or(&location.root);
    if find(state_dir, location).is_none() {
        assign_id(git_dir)?;
    }
    let folder = find(state_dir, location).ok_or_else(|| {
        Error::new(format!(
            "{} does not hold a journal's id",
            id_path(git_dir).display()
        ))
        .hint(format!(
            "write the name of its folder under {} there, or remove the file",
            repos.display()
        ))
    })?;
    disk::create_private_dir(&folder)?;
    note_seen(&folder, git_dir)?;
    Ok(folder)
}

/// In a shared repository, a user who cannot read the usual file has one of their own.
fn id_path(git_dir: &Path) -> PathBuf {
    let usual = git_dir.join(ID_FILE);
    let personal = usual.with_extension(rustix::process::getuid().as_raw().to_string());
    let is_unreadable =
        || File::open(&usual).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if personal.exists() || is_unreadable() {
        personal
    } else {
        usual
    }
}

fn read_id(git_dir: &Path) -> Option<Uuid> {
    Uuid::parse_str(fs::read_to_string(id_path(git_dir)).ok()?.trim()).ok()
}

/// Gives the repository a new id, in place of one that it was copied with. A file that holds
/// anything else is left alone, since it may be a mistyped id.
fn assign_id(git_dir: &Path) -> Result<()> {
    let path = id_path(git_dir);
    let is_empty = fs::metadata(&path).is_ok_and(|metadata| metadata.len() == 0);
    if is_empty || read_id(git_dir).is_some() {
        fs::remove_file(&path)?;
    }
    match File::create_new(&path) {
        Ok(mut file) => {
            file.write_all(format!("{}\n", Uuid::new_v4()).as_bytes())?;
            Ok(file.sync_all()?)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn last_seen(folder: &Path) -> Option<PathBuf> {
    let bytes = fs::read(folder.join(LAST_SEEN_FILE)).ok()?;
    Some(OsString::from_vec(bytes).into())
}

fn note_seen(folder: &Path, git_dir: &Path) -> std::io::Result<()> {
    let path = git_dir.as_os_str().as_encoded_bytes();
    disk::write_atomically(&folder.join(LAST_SEEN_FILE), path, Readers::Owner)
}

/// Whether the repository at `git_dir` is a copy of the one that was last seen at `seen`.
fn is_copy(git_dir: &Path, seen: &Path, id: Uuid, folder: &Path) -> bool {
    if read_id(seen) != Some(id) {
        // The repository is no longer there, so it has been moved here.
        return false;
    }
    let (Ok(here), Ok(there)) = (fs::metadata(id_path(git_dir)), fs::metadata(id_path(seen)))
    else {
        return false;
    };
    let inode = |path: &Path| {
        fs::metadata(path)
            .ok()
            .map(|metadata| (metadata.dev(), metadata.ino()))
    };
    if inode(git_dir) == inode(seen) {
        // One folder can be mounted at two paths.
        return false;
    }
    // A copy can pass for a move while the original has been renamed and not yet seen again. The
    // original then wins the folder back, since only its id file was made before the folder.
    let folder_created = fs::metadata(folder).and_then(|metadata| metadata.created());
    match (here.created(), there.created(), folder_created) {
        (Ok(here), Ok(there), Ok(folder)) => !(here <= folder && folder < there),
        _ => true,
    }
}

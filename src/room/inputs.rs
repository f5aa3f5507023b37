//! Finds out which of a tree's files a setup has read.
//!
//! No list of manifests could say that: `pip install .` copies the source, and a `postinstall` script
//! may generate code from anything. So each file's access time is set back before the setup runs,
//! and the system moves it on when the file is read.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::git::edits::Edit;
use crate::git::submodules::SUBMODULES_FILE;

/// These decide what a checkout holds before any setup runs.
const CHECKOUT_FILES: [&str; 2] = [".gitattributes", SUBMODULES_FILE];

/// A setup may have looked for such a file and not found it, which leaves no trace.
const SETTINGS_EXTENSIONS: [&str; 13] = [
    "toml", "json", "yaml", "yml", "cfg", "ini", "lock", "lockb", "gyp", "mod", "sum", "work",
    "gemspec",
];
const SETTINGS_PREFIXES: [&str; 4] = [".", "setup.py", "requirements", "Gemfile"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SetupInputs {
    /// The setup's own text, which may name a file that it only looks for.
    line: String,
    /// The file system keeps no access times, so any file may have been read.
    is_unknown: bool,
    read_files: BTreeSet<String>,
    listed_folders: BTreeSet<String>,
}

impl SetupInputs {
    /// Whether the setup might do something else after this edit of the checkout at `root`.
    pub fn are_changed_by(&self, edit: &Edit, root: &Path) -> bool {
        let name = edit.path.file_name().unwrap_or_default().to_string_lossy();
        if self.is_unknown
            || edit.is_submodule()
            || CHECKOUT_FILES.contains(&&*name)
            || self.read_files.contains(&*edit.path.to_string_lossy())
        {
            return true;
        }
        if self.line.is_empty() || !(edit.adds_file() || edit.removes_file()) {
            return false;
        }

        let mut folders = edit.path.ancestors().skip(1);
        let folder = folders
            .find(|folder| root.join(folder).is_dir())
            .unwrap_or(Path::new(""));
        let is_beside_inputs = folder.as_os_str().is_empty()
            || self
                .read_files
                .iter()
                .any(|read| Path::new(read).parent() == Some(folder));
        self.listed_folders.contains(&*folder.to_string_lossy())
            || self.line.contains(&*name)
            || (is_beside_inputs && edit.path.parent() == Some(folder) && is_settings_file(&name))
    }
}

fn is_settings_file(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    SETTINGS_EXTENSIONS.contains(&extension)
        || SETTINGS_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// The times of a checkout's files just before its setup runs.
pub(super) struct Stamps<'a> {
    root: &'a Path,
    files: Vec<(PathBuf, Option<WriteStamp>)>,
    folders: BTreeSet<PathBuf>,
    has_access_times: bool,
}

/// No program can write a file and keep its change time.
#[derive(PartialEq)]
struct WriteStamp([i64; 4]);

impl WriteStamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        Some(Self([
            file.ctime(),
            file.ctime_nsec(),
            file.mtime(),
            file.mtime_nsec(),
        ]))
    }
}

impl<'a> Stamps<'a> {
    /// Marks these files of the checkout at `root`, and their folders, as not read.
    pub fn take(root: &'a Path, paths: Vec<PathBuf>) -> Result<Self> {
        let has_access_times = keeps_access_times(&root.join(".git"))?;
        let mut folders = BTreeSet::from([PathBuf::new()]);
        let mut files = Vec::with_capacity(paths.len());
        for path in paths {
            for folder in path.ancestors().skip(1) {
                if !folders.insert(folder.to_owned()) {
                    break;
                }
            }
            mark_unread(&root.join(&path))?;
            let stamp = WriteStamp::of(&root.join(&path));
            files.push((path, stamp));
        }
        for folder in &folders {
            mark_unread(&root.join(folder))?;
        }
        Ok(Self {
            root,
            files,
            folders,
            has_access_times,
        })
    }

    /// The files that have been written or removed since.
    pub fn changed_files(&self) -> Vec<&Path> {
        self.files
            .iter()
            .filter(|(path, stamp)| WriteStamp::of(&self.root.join(path)) != *stamp)
            .map(|(path, _)| path.as_path())
            .collect()
    }

    /// What the setup `line` has looked at since. That includes whatever it has changed.
    pub fn inputs(&self, line: &str) -> SetupInputs {
        let is_read = |path: &&Path| was_read(&self.root.join(path));
        let as_text = |path: &Path| path.to_string_lossy().into_owned();
        let files = self.files.iter().map(|(path, _)| path.as_path());
        let folders = self.folders.iter().map(PathBuf::as_path);
        SetupInputs {
            line: line.into(),
            is_unknown: !self.has_access_times,
            read_files: files
                .filter(is_read)
                .chain(self.changed_files())
                .map(as_text)
                .collect(),
            listed_folders: folders.filter(is_read).map(as_text).collect(),
        }
    }
}

/// Even under `relatime`, the system updates an access time that is older than the file.
fn mark_unread(path: &Path) -> std::io::Result<()> {
    let times = Timestamps {
        last_access: Timespec {
            tv_sec: 0,
            tv_nsec: 0,
        },
        last_modification: Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_OMIT,
        },
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn was_read(path: &Path) -> bool {
    !path
        .symlink_metadata()
        .as_ref()
        .map(Metadata::atime)
        .is_ok_and(|seconds| seconds == 0)
}

/// Tries it on a git folder, since a file system may be mounted with `noatime` or `nodiratime`.
fn keeps_access_times(git_dir: &Path) -> Result<bool> {
    let file = git_dir.join("HEAD");
    mark_unread(&file)?;
    mark_unread(git_dir)?;
    fs::read(&file)?;
    fs::read_dir(git_dir)?.next();
    Ok(was_read(&file) && was_read(git_dir))
}

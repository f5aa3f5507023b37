//! Lists and reads files, on disk or in a commit, without following links or blocking on pipes.
//!
//! This runs for every file of every run, so it uses `std::fs`: `fs_err` would allocate a path for
//! each file, and the callers name the file in their errors anyway.

use std::borrow::Cow;
use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};

use super::ledger::is_ledger;
use crate::git::history::StoredFolder;
use crate::git::{self, ContentId, LoadedTree, Repo, TreeEntryKind};
use crate::model::{ObjectId, Time};

/// A larger file is refused, and not read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// A ledger may be larger than other files, since it grows by a row for every run.
const MAX_LEDGER_BYTES: u64 = 8 * MAX_FILE_BYTES;

/// This is the reason given for not reading a [`Kind::Special`] file.
pub const SPECIAL_FILE_REASON: &str = "it is a link or a special file, which is not followed";

/// Tells one version of a file from the next without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileStamp {
    Disk {
        inode: u64,
        /// The inode's time of change, in seconds and nanoseconds. No program can set it back.
        changed: (i64, i64),
        modified: Time,
    },
    Blob(ContentId),
}

/// What an [`ListedFile`] is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileKind {
    Folder,
    File {
        size: u64,
        stamp: FileStamp,
    },
    /// It is a link, a pipe, a socket or a device.
    Special,
}

/// One item in the listing of a folder.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedFile {
    /// The path from the top of the checkout or commit.
    pub path: PathBuf,
    pub kind: FileKind,
}

/// A place to read files from: a checkout or a commit. Paths are relative to its top.
pub trait FileSource {
    /// Lists a folder. A folder that is not there is empty.
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Reads a file whose size a listing has just given, which can save a system call.
    fn read_listed(&self, path: &Path, _size: u64) -> io::Result<Vec<u8>> {
        self.read(path)
    }

    /// Reads a file as text, in the way of [`decode`].
    fn text(&self, path: &Path) -> io::Result<String> {
        self.read(path).map(|bytes| decode(&bytes).into_owned())
    }
}

/// Decodes a file as UTF-8, or as its byte order mark says. If its lines end in CR alone, they get
/// LF instead.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\n') {
        text
    } else {
        text.replace('\r', "\n").into()
    }
}

fn max_bytes(path: &Path) -> u64 {
    if is_ledger(path) {
        MAX_LEDGER_BYTES
    } else {
        MAX_FILE_BYTES
    }
}

fn require_within_limit(path: &Path, size: u64) -> io::Result<()> {
    // The first test spares nearly every file a look at its name.
    if size <= MAX_FILE_BYTES || size <= max_bytes(path) {
        return Ok(());
    }
    let cause = format!(
        "the file is over the limit of {} MiB",
        max_bytes(path) >> 20
    );
    Err(io::Error::other(cause))
}

/// The files on disk below this folder.
pub struct Disk<'a>(pub &'a Path);

impl Disk<'_> {
    /// Returns whether the way to `path` leads through a link, and so perhaps out of the checkout.
    pub fn is_linked(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|part| !part.as_os_str().is_empty() && self.0.join(part).is_symlink())
    }
}

impl FileSource for Disk<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        let dir_entries = match fs::read_dir(self.0.join(folder)) {
            Ok(dir_entries) => dir_entries,
            Err(error) if is_no_folder(&error) => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };

        let mut entries = Vec::new();
        for dir_entry in dir_entries.flatten() {
            // A file may be removed while its folder is being listed.
            if let Ok(kind) = kind_on_disk(&dir_entry) {
                let path = folder.join(dir_entry.file_name());
                entries.push(ListedFile { path, kind });
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_file(CWD, &self.0.join(path), 0)
    }
}

fn is_no_folder(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn kind_on_disk(entry: &DirEntry) -> io::Result<FileKind> {
    let file_type = entry.file_type()?;
    if file_type.is_dir() {
        return Ok(FileKind::Folder);
    }
    if !file_type.is_file() {
        return Ok(FileKind::Special);
    }

    let metadata = entry.metadata()?;
    let modified = Time::from_timestamp(metadata.mtime(), metadata.mtime_nsec() as u32);
    Ok(FileKind::File {
        size: metadata.len(),
        stamp: FileStamp::Disk {
            inode: metadata.ino(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            modified: modified.unwrap_or_default(),
        },
    })
}

/// A checkout with one of its folders held open, so that the system resolves that folder's path
/// once, and not for each file in it.
pub struct OpenFolder<'a> {
    disk: Disk<'a>,
    folder: &'a Path,
    handle: OwnedFd,
}

impl<'a> OpenFolder<'a> {
    pub fn new(root: &'a Path, folder: &'a Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self {
            disk: Disk(root),
            folder,
            handle: rustix::fs::open(root.join(folder), flags, Mode::empty())?,
        })
    }

    /// Returns `path` relative to the open folder. It compares bytes, which is faster than
    /// `Path::strip_prefix`.
    fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let path = path.as_os_str().as_bytes();
        let rest = path.strip_prefix(self.folder.as_os_str().as_bytes())?;
        rest.strip_prefix(b"/").map(git::path_of)
    }
}

impl FileSource for OpenFolder<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        self.disk.list(folder)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.disk.read(path)
    }

    fn read_listed(&self, path: &Path, size: u64) -> io::Result<Vec<u8>> {
        match self.relative(path) {
            Some(relative) => read_file(&self.handle, relative, size),
            None => self.read(path),
        }
    }
}

/// Reads the file at `path` from `folder`. `expected_size` is what a listing gave, or else 0. A
/// file of any other size is still read whole.
fn read_file(folder: impl AsFd, path: &Path, expected_size: u64) -> io::Result<Vec<u8>> {
    require_within_limit(path, expected_size)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, path, flags, Mode::empty())?);

    // The buffer has space for one byte more. So a read of just the expected size has reached the
    // end, and no second read is needed to learn that.
    let mut bytes = Vec::with_capacity(expected_size as usize + 1);
    let bytes_read = rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes))?;
    if bytes_read as u64 != expected_size {
        file.take(max_bytes(path)).read_to_end(&mut bytes)?;
    }

    require_within_limit(path, bytes.len() as u64)?;
    Ok(bytes)
}

/// The files of a commit, or of one folder of it. Paths are from the top of the commit either way.
pub struct Committed<'a> {
    tree: LoadedTree<'a>,
    /// Where `tree` lies in the commit.
    tree_path: &'a Path,
}

impl<'a> Committed<'a> {
    pub fn new(repo: &'a Repo, commit: &ObjectId) -> crate::Result<Self> {
        Ok(Self {
            tree: LoadedTree::of_commit(repo, commit)?,
            tree_path: Path::new(""),
        })
    }

    /// Opens one run's folder. That spares a search through its loop's folder, which may be large.
    pub fn folder(repo: &'a Repo, folder: &'a StoredFolder) -> crate::Result<Self> {
        Ok(Self {
            tree: LoadedTree::load(repo, folder.tree)?,
            tree_path: &folder.path,
        })
    }

    /// Returns whether the commit has exactly this content at `path`.
    pub fn has_content(&self, path: &Path, content: &[u8]) -> bool {
        self.tree.has_content(self.path_in_tree(path), content)
    }

    fn path_in_tree<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.tree_path).unwrap_or(path)
    }

    fn kind_of(&self, tree_kind: TreeEntryKind) -> FileKind {
        match tree_kind {
            TreeEntryKind::Folder => FileKind::Folder,
            TreeEntryKind::File(id) => FileKind::File {
                size: self.tree.file_size(id).unwrap_or(0),
                stamp: FileStamp::Blob(id),
            },
            TreeEntryKind::Special => FileKind::Special,
        }
    }
}

impl FileSource for Committed<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<ListedFile>> {
        let Some(subfolder) = self.tree.subfolder(self.path_in_tree(folder)) else {
            return Ok(Vec::new());
        };
        let entries = subfolder.entries().map(|entry| ListedFile {
            path: folder.join(entry.name()),
            kind: self.kind_of(entry.kind()),
        });
        Ok(entries.collect())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.tree.id_at(self.path_in_tree(path))?;
        require_within_limit(path, self.tree.file_size(file)?)?;
        self.tree.read_file(file)
    }
}

//! Lists and reads files, on disk or in a commit, without following links or blocking on pipes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};

use crate::model::Time;

/// Larger files are refused, not read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// Tells one version of a file from the next without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stamp {
    Disk {
        inode: u64,
        changed: (i64, i64),
        modified: Time,
    },
    Blob(git2::Oid),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Folder,
    File {
        size: u64,
        stamp: Stamp,
    },
    /// A link, pipe, socket or device.
    Special,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// From the top of the store.
    pub path: PathBuf,
    pub kind: Kind,
}

/// A checkout or a commit.
pub trait Store {
    /// A folder that is not there is empty.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// As `read`, for a file whose size a listing has just given.
    fn read_listed(&self, path: &Path, _size: u64) -> io::Result<Vec<u8>> {
        self.read(path)
    }

    fn text(&self, path: &Path) -> io::Result<String> {
        self.read(path).map(|bytes| decode(&bytes).into_owned())
    }
}

/// A file whose lines end in CR alone gets LF.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\n') {
        text
    } else {
        text.replace('\r', "\n").into()
    }
}

/// A ledger grows by a row for every run.
fn limit(path: &Path) -> u64 {
    if super::ledger::is_ledger(path) {
        8 * MAX_FILE_BYTES
    } else {
        MAX_FILE_BYTES
    }
}

fn within_limit(path: &Path, size: u64) -> io::Result<()> {
    match size <= MAX_FILE_BYTES || size <= limit(path) {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "the file is over the limit of {} MiB",
            limit(path) >> 20
        ))),
    }
}

pub const SPECIAL: &str = "it is a link or a special file, which is not followed";

pub struct Disk<'a>(pub &'a Path);

impl Disk<'_> {
    /// Whether the way to `path` leads through a link, and so perhaps out of the checkout.
    pub fn is_linked(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|part| !part.as_os_str().is_empty() && self.0.join(part).is_symlink())
    }
}

impl Store for Disk<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let entries = match fs::read_dir(self.0.join(folder)) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(vec![]);
            }
            entries => entries?,
        };
        let described = entries.flatten().filter_map(|entry| {
            let kind = match entry.file_type().ok()? {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_file() => {
                    let meta = entry.metadata().ok()?;
                    let modified = Time::from_timestamp(meta.mtime(), meta.mtime_nsec() as u32)
                        .unwrap_or_default();
                    let changed = (meta.ctime(), meta.ctime_nsec());
                    Kind::File {
                        size: meta.len(),
                        stamp: Stamp::Disk {
                            inode: meta.ino(),
                            changed,
                            modified,
                        },
                    }
                }
                _ => Kind::Special,
            };
            Some(Entry {
                path: folder.join(entry.file_name()),
                kind,
            })
        });
        Ok(described.collect())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_at(CWD, &self.0.join(path), 0)
    }
}

/// One folder of a checkout, held open so that the way to it is walked once and not for each file.
pub struct OpenFolder<'a> {
    disk: Disk<'a>,
    at: &'a Path,
    handle: OwnedFd,
}

impl<'a> OpenFolder<'a> {
    pub fn new(root: &'a Path, at: &'a Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self {
            disk: Disk(root),
            at,
            handle: rustix::fs::open(root.join(at), flags, Mode::empty())?,
        })
    }
}

impl Store for OpenFolder<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.disk.list(folder)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.disk.read(path)
    }

    fn read_listed(&self, path: &Path, size: u64) -> io::Result<Vec<u8>> {
        let inner = path
            .as_os_str()
            .as_bytes()
            .strip_prefix(self.at.as_os_str().as_bytes())
            .and_then(|rest| rest.strip_prefix(b"/"));
        inner.map_or_else(
            || self.read(path),
            |inner| read_at(&self.handle, crate::git::path_of(inner), size),
        )
    }
}

/// `size` is what a listing gave, or 0. A file of any other size is still read whole.
fn read_at(folder: impl AsFd, path: &Path, size: u64) -> io::Result<Vec<u8>> {
    within_limit(path, size)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, path, flags, Mode::empty())?);
    let mut bytes = Vec::with_capacity(size as usize + 1);
    // With room for one byte more, a read of just the expected size has found the end.
    if rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes))? as u64 != size {
        file.take(limit(path)).read_to_end(&mut bytes)?;
    }
    within_limit(path, bytes.len() as u64).map(|()| bytes)
}

/// A commit, or one folder of it.
pub struct Committed<'a> {
    repo: &'a git2::Repository,
    top: git2::Tree<'a>,
    /// Where `top` lies in the commit.
    at: &'a Path,
}

impl<'a> Committed<'a> {
    pub fn new(repo: &'a crate::git::Repo, commit: &crate::model::ObjectId) -> crate::Result<Self> {
        Ok(Self {
            repo,
            top: crate::git::commit(repo, commit)?.tree()?,
            at: Path::new(""),
        })
    }

    /// Starting at a run's own tree spares a search through its loop's, which may be large.
    pub fn folder(
        repo: &'a git2::Repository,
        at: &'a Path,
        tree: git2::Oid,
    ) -> crate::Result<Self> {
        Ok(Self {
            repo,
            top: repo.find_tree(tree)?,
            at,
        })
    }

    fn inner<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.at).unwrap_or(path)
    }

    /// Whether the commit holds this very content at `path`.
    pub fn holds(&self, path: &Path, content: &[u8]) -> bool {
        let id =
            git2::Oid::hash_object_ext(git2::ObjectType::Blob, content, self.repo.object_format());
        self.top
            .get_path(self.inner(path))
            .is_ok_and(|entry| id.is_ok_and(|id| id == entry.id()))
    }

    fn size(&self, blob: git2::Oid) -> Result<u64, git2::Error> {
        Ok(self.repo.odb()?.read_header(blob)?.0 as u64)
    }
}

fn from_git(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

impl Store for Committed<'_> {
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let Some(tree) = crate::git::subtree(self.repo, &self.top, self.inner(folder)) else {
            return Ok(vec![]);
        };
        let described = tree.iter().map(|entry| {
            let kind = match entry.filemode() {
                0o040000 => Kind::Folder,
                0o100644 | 0o100755 => Kind::File {
                    size: self.size(entry.id()).unwrap_or(0),
                    stamp: Stamp::Blob(entry.id()),
                },
                _ => Kind::Special,
            };
            Entry {
                path: folder.join(crate::git::path_of(entry.name_bytes())),
                kind,
            }
        });
        Ok(described.collect())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let blob = self.top.get_path(self.inner(path)).map_err(from_git)?.id();
        within_limit(path, self.size(blob).map_err(from_git)?)?;
        Ok(self
            .repo
            .find_blob(blob)
            .map_err(from_git)?
            .content()
            .to_vec())
    }
}

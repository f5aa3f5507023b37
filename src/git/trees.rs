//! Lists and reads the files of a commit, without checking it out.
//!
//! Reading a file fails with an `io::Error`, so that callers can treat a commit like a folder on disk.

use std::io;
use std::path::Path;

use git2::{ObjectType, Oid, Tree};

use super::{Repo, blob_size, path_of, subtree};
use crate::Result;
use crate::model::ObjectId;

/// The modes that git gives the entries of a tree.
pub(super) const FOLDER_MODE: i32 = 0o040000;
pub(super) const SUBMODULE_MODE: i32 = 0o160000;
pub(super) const FILE_MODE: i32 = 0o100644;
const EXECUTABLE_MODE: i32 = 0o100755;

/// The id of a file's or a folder's content. Unlike an `ObjectId` it needs no allocation, which
/// matters when there is one for each file of ten thousand runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContentId(pub(super) Oid);

/// A commit's top folder, or a folder below it.
pub struct LoadedTree<'r> {
    repo: &'r Repo,
    tree: Tree<'r>,
}

/// One name in a [`LoadedTree`].
pub struct TreeEntry<'t>(git2::TreeEntry<'t>);

pub enum TreeEntryKind {
    Folder,
    File(ContentId),
    /// It is a link or a submodule.
    Special,
}

impl TreeEntry<'_> {
    pub fn name(&self) -> &Path {
        path_of(self.0.name_bytes())
    }

    pub fn kind(&self) -> TreeEntryKind {
        match self.0.filemode() {
            FOLDER_MODE => TreeEntryKind::Folder,
            FILE_MODE | EXECUTABLE_MODE => TreeEntryKind::File(ContentId(self.0.id())),
            _ => TreeEntryKind::Special,
        }
    }
}

impl<'r> LoadedTree<'r> {
    pub fn load(repo: &'r Repo, id: ContentId) -> Result<Self> {
        let tree = repo.raw().find_tree(id.0)?;
        Ok(Self { repo, tree })
    }

    /// Loads a commit's top folder.
    pub fn of_commit(repo: &'r Repo, commit: &ObjectId) -> Result<Self> {
        let tree = super::commit(repo, commit)?.tree()?;
        Ok(Self { repo, tree })
    }

    /// Loads the folder at `path`, if there is one. The empty path means this folder.
    pub fn subfolder(&self, path: &Path) -> Option<Self> {
        Some(Self {
            repo: self.repo,
            tree: subtree(self.repo.raw(), &self.tree, path)?,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = TreeEntry<'_>> {
        self.tree.iter().map(TreeEntry)
    }

    /// Returns the id of the file or folder at `path`.
    pub fn id_at(&self, path: &Path) -> io::Result<ContentId> {
        let entry = self.tree.get_path(path).map_err(to_io_error)?;
        Ok(ContentId(entry.id()))
    }

    /// Returns whether the file at `path` has exactly this content.
    pub fn has_content(&self, path: &Path, content: &[u8]) -> bool {
        let format = self.repo.raw().object_format();
        let Ok(content_id) = Oid::hash_object_ext(ObjectType::Blob, content, format) else {
            return false;
        };
        self.id_at(path).is_ok_and(|id| id.0 == content_id)
    }

    /// Returns a file's size in bytes, without reading it.
    pub fn file_size(&self, file: ContentId) -> io::Result<u64> {
        let size = blob_size(self.repo.raw(), file.0).map_err(to_io_error)?;
        Ok(size as u64)
    }

    pub fn read_file(&self, file: ContentId) -> io::Result<Vec<u8>> {
        let blob = self.repo.raw().find_blob(file.0).map_err(to_io_error)?;
        Ok(blob.content().to_vec())
    }
}

fn to_io_error(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

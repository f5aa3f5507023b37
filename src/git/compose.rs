//! Puts trees and commits together that no checkout has, such as some work with its old tests.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::edits::{Edit, EntryVersion};
use super::trees::FILE_MODE;
use super::{Repo, oid};
use crate::Result;
use crate::model::ObjectId;

/// One change to a tree.
pub struct FileChange {
    path: PathBuf,
    /// This is `None` for a file that is to be removed.
    version: Option<EntryVersion>,
}

impl Edit {
    /// The change that makes this edit.
    pub fn applied(&self) -> FileChange {
        FileChange {
            path: self.path.clone(),
            version: self.new,
        }
    }

    /// The change that takes this edit back.
    pub fn reverted(&self) -> FileChange {
        FileChange {
            path: self.path.clone(),
            version: self.old,
        }
    }
}

impl Repo {
    /// The change that gives a file this content. No filter is run on it.
    pub fn written_file(&self, path: &Path, content: &[u8]) -> Result<FileChange> {
        Ok(FileChange {
            path: path.into(),
            version: Some(EntryVersion {
                id: self.raw().blob(content)?,
                mode: FILE_MODE,
            }),
        })
    }

    /// Returns a tree with these changes. Without `tree`, it has nothing else.
    pub fn tree_with(&self, tree: Option<&ObjectId>, changes: &[FileChange]) -> Result<ObjectId> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        let git = || self.git().with_index(&index).without_sparse_checkout();
        if let Some(tree) = tree {
            git().args(["read-tree", tree.as_str()]).run()?;
        }

        // An entry is `<mode> <id>\t<path>`, and the mode 0 removes a file.
        let mut entries = Vec::new();
        for change in changes {
            let header = match change.version {
                Some(version) => format!("{:o} {}\t", version.mode, version.id),
                None => format!("0 {}\t", "0".repeat(tree.map_or(0, |id| id.as_str().len()))),
            };
            entries.extend([header.as_bytes(), change.path.as_os_str().as_bytes(), b"\0"].concat());
        }
        let update = git().args(["update-index", "--replace", "-z", "--index-info"]);
        update.with_input(entries)?.run()?;
        git().arg("write-tree").run_for_id()
    }

    /// Makes a commit in loopdeck's name that no ref points at.
    pub fn commit_aside(
        &self,
        tree: &ObjectId,
        parents: &[&ObjectId],
        message: &str,
    ) -> Result<ObjectId> {
        let git = self.git().anonymous();
        git.commit_tree(tree, parents.iter().copied(), message)
    }

    /// Returns a file of a commit or a tree as text, if it has that file.
    pub fn file_text(&self, tree: &ObjectId, path: &Path) -> Option<String> {
        let entry = super::tree(self, tree).ok()?.get_path(path).ok()?;
        let blob = self.raw().find_blob(entry.id()).ok()?;
        Some(encoding_rs::UTF_8.decode(blob.content()).0.into_owned())
    }

    /// Whether no file in a tree has this word. It is false if git cannot tell.
    pub fn lacks_word(&self, tree: &ObjectId, word: &str) -> bool {
        let search = ["grep", "--quiet", "-I", "--word-regexp", "--fixed-strings"];
        let output = self.git().args(search).args(["-e", word, tree.as_str()]);
        output
            .output()
            .is_ok_and(|output| output.status.code() == Some(1))
    }

    /// Whether the repository still has an object. Git may prune one that no ref leads to.
    pub fn has_object(&self, id: &ObjectId) -> bool {
        oid(self, id).is_ok_and(|id| self.raw().find_object(id, None).is_ok())
    }
}

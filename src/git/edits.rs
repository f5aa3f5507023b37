//! Finds the files that differ between two trees.
//!
//! It compares the trees' bytes as git stores them, which is several times faster than having
//! git2 parse every entry of every tree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{OdbObject, Oid};

use super::trees::{FOLDER_MODE, SUBMODULE_MODE};
use super::{Repo, blob_size, path_of, tree};
use crate::config::StateDirs;
use crate::model::ObjectId;
use crate::{Error, Result};

/// What a tree has under some name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct EntryVersion {
    pub id: Oid,
    pub mode: i32,
}

impl EntryVersion {
    fn as_folder(self) -> Option<Oid> {
        (self.mode == FOLDER_MODE).then_some(self.id)
    }

    fn is_file(&self) -> bool {
        self.mode != FOLDER_MODE
    }

    /// A submodule's id is a commit of another repository, so there is no content to read.
    fn as_blob(self) -> Option<Oid> {
        (self.mode != SUBMODULE_MODE).then_some(self.id)
    }
}

/// A file that was added, changed or removed.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub path: PathBuf,
    pub(super) old: Option<EntryVersion>,
    pub(super) new: Option<EntryVersion>,
}

impl Edit {
    pub fn adds_file(&self) -> bool {
        self.old.is_none()
    }

    pub fn removes_file(&self) -> bool {
        self.new.is_none()
    }

    pub fn is_submodule(&self) -> bool {
        let mut versions = self.old.iter().chain(&self.new);
        versions.any(|version| version.mode == SUBMODULE_MODE)
    }

    /// The file's size in bytes after the edit, which is 0 if it was removed.
    pub fn new_size(&self, repo: &Repo) -> usize {
        let size = self.new_blob().map(|blob| blob_size(repo.raw(), blob));
        size.and_then(Result::ok).unwrap_or(0)
    }

    pub(super) fn new_blob(&self) -> Option<Oid> {
        self.new?.as_blob()
    }

    /// Reads the file as it was before the edit. The text of an added file is empty.
    pub fn old_text(&self, repo: &Repo, max_bytes: usize) -> Result<String> {
        read_text(repo, self.old, max_bytes)
    }

    /// Reads the file as it is after the edit. The text of a removed file is empty.
    pub fn new_text(&self, repo: &Repo, max_bytes: usize) -> Result<String> {
        read_text(repo, self.new, max_bytes)
    }
}

fn read_text(repo: &Repo, version: Option<EntryVersion>, max_bytes: usize) -> Result<String> {
    let Some(blob) = version.and_then(EntryVersion::as_blob) else {
        return Ok(String::new());
    };
    if blob_size(repo.raw(), blob)? > max_bytes {
        return Err(Error::new(format!("it is over {} MiB", max_bytes >> 20)));
    }
    let blob = repo.raw().find_blob(blob)?;
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(blob.content());
    Ok(text.into_owned())
}

/// Returns the edits outside the state folders, between two commits or trees.
pub fn work_between(
    repo: &Repo,
    dirs: &StateDirs,
    old: &ObjectId,
    new: &ObjectId,
) -> Result<Vec<Edit>> {
    between(repo, old, new, &|path| dirs.contains(path))
}

/// Returns the edits between two commits or trees, except at or below the paths to `skip`.
pub fn between(
    repo: &Repo,
    old: &ObjectId,
    new: &ObjectId,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Edit>> {
    let old_tree = tree(repo, old)?.id();
    let new_tree = tree(repo, new)?.id();
    between_trees(repo, Some(old_tree), new_tree, skip)
}

/// Returns what a commit has itself written. For a merge, that is what differs from every parent.
pub fn of_commit(repo: &Repo, id: &ObjectId) -> Result<Vec<Edit>> {
    let commit = super::commit(repo, id)?;
    let since = |parent: Option<Oid>| between_trees(repo, parent, commit.tree_id(), &|_| false);
    let mut parents = commit.parents().map(|parent| parent.tree_id());
    let mut edits = since(parents.next())?;
    for parent in parents {
        let differing: HashSet<_> = since(Some(parent))?
            .into_iter()
            .map(|edit| edit.path)
            .collect();
        edits.retain(|edit| differing.contains(&edit.path));
    }
    Ok(edits)
}

/// Returns the edits between two trees, sorted by path. A first commit has no old tree.
pub(super) fn between_trees(
    repo: &Repo,
    old: Option<Oid>,
    new: Oid,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Edit>> {
    let objects = repo.raw().odb()?;
    let id_bytes = new.as_bytes().len();
    let mut edits = Vec::new();
    let mut folders = vec![(PathBuf::new(), old, Some(new))];

    while let Some((folder, old_id, new_id)) = folders.pop() {
        let old_tree = old_id.map(|id| objects.read(id)).transpose()?;
        let new_tree = new_id.map(|id| objects.read(id)).transpose()?;
        let old_entries = split_entries(old_tree.as_ref(), id_bytes);
        let new_entries = split_entries(new_tree.as_ref(), id_bytes);

        for (name, versions) in differing_entries(&old_entries, &new_entries, id_bytes)? {
            let path = folder.join(path_of(name));
            if skip(&path) {
                continue;
            }

            // A name may be a folder in one tree and a file in the other.
            let old_folder = versions.old.and_then(EntryVersion::as_folder);
            let new_folder = versions.new.and_then(EntryVersion::as_folder);
            if old_folder.is_some() || new_folder.is_some() {
                folders.push((path.clone(), old_folder, new_folder));
            }
            let old = versions.old.filter(EntryVersion::is_file);
            let new = versions.new.filter(EntryVersion::is_file);
            if old != new {
                edits.push(Edit { path, old, new });
            }
        }
    }
    edits.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(edits)
}

/// Splits a stored tree into its entries. Each is `<octal mode> <name>\0<binary id>`.
fn split_entries<'t>(tree: Option<&'t OdbObject>, id_bytes: usize) -> Vec<&'t [u8]> {
    let mut rest = tree.map_or(&[][..], OdbObject::data);
    let mut entries = Vec::new();
    while let Some(name_end) = memchr::memchr(0, rest)
        && let Some(entry) = rest.split_off(..name_end + 1 + id_bytes)
    {
        entries.push(entry);
    }
    entries
}

/// Returns the name and the version in one of the entries that [`split_entries`] gives.
fn parse_entry(entry: &[u8], id_bytes: usize) -> Result<(&[u8], EntryVersion)> {
    let (header, id) = entry.split_at(entry.len() - id_bytes);
    let mode_and_name = &header[..header.len() - 1];
    let mode_end = memchr::memchr(b' ', mode_and_name).unwrap_or(0);
    let name = mode_and_name.get(mode_end + 1..).unwrap_or_default();

    let mut mode = 0;
    for octal_digit in &mode_and_name[..mode_end] {
        mode = mode << 3 | i32::from(octal_digit & 0o7);
    }
    let id = Oid::from_bytes(id)?;
    Ok((name, EntryVersion { id, mode }))
}

/// What two trees have under one name.
#[derive(Default)]
struct EntryVersions {
    old: Option<EntryVersion>,
    new: Option<EntryVersion>,
}

/// Returns the names under which two trees have different things.
fn differing_entries<'t>(
    old: &[&'t [u8]],
    new: &[&'t [u8]],
    id_bytes: usize,
) -> Result<HashMap<&'t [u8], EntryVersions>> {
    // Entries are sorted, so most of them lie in a common start or end, and need no parsing.
    let common_start = count_equal(old.iter(), new.iter());
    let old = &old[common_start..];
    let new = &new[common_start..];
    let common_end = count_equal(old.iter().rev(), new.iter().rev());

    let mut by_name: HashMap<_, EntryVersions> = HashMap::new();
    for entry in &old[..old.len() - common_end] {
        let (name, version) = parse_entry(entry, id_bytes)?;
        by_name.entry(name).or_default().old = Some(version);
    }
    for entry in &new[..new.len() - common_end] {
        let (name, version) = parse_entry(entry, id_bytes)?;
        by_name.entry(name).or_default().new = Some(version);
    }
    by_name.retain(|_, versions| versions.old != versions.new);
    Ok(by_name)
}

/// Counts the items that two sequences share before they first differ.
fn count_equal<T: PartialEq>(
    left: impl Iterator<Item = T>,
    right: impl Iterator<Item = T>,
) -> usize {
    left.zip(right)
        .take_while(|(left, right)| left == right)
        .count()
}

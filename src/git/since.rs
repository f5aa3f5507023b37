//! Compares a branch with an earlier commit of itself, for a reader who has seen that one.

use std::collections::BTreeSet;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{
    Delta, Index, IndexConflict, IndexEntry, IndexTime, MergeFileOptions, Odb, Oid, Repository,
    Tree,
};

use super::diff::{self, MAX_FILE_BYTES};
use super::trees::SUBMODULE_MODE;
use super::{Repo, blob_size, edits, path_of, tree};
use crate::config::StateDirs;
use crate::model::{Comment, FileDiff, Merge, ObjectId, TracedLine};
use crate::{Error, Result};

/// The scratch store has no other backend, so any priority will do.
const MEMPACK_PRIORITY: i32 = 1;

/// Returns what has changed on a branch since its commit `earlier`. Whatever the base has brought
/// in meanwhile is left out, and a resolved conflict shows as the removal of its markers.
pub fn changes(
    repo: &Repo,
    dirs: &StateDirs,
    work: &Merge,
    earlier: &ObjectId,
) -> Result<Vec<FileDiff>> {
    let old_fork = repo.fork_point(&work.base_tip, earlier)?;
    let new_fork = repo.fork_point(&work.base_tip, &work.tip)?;
    if old_fork == new_fork {
        return repo.diff(dirs, earlier, &work.tip, |_| false);
    }

    // A file that the branch has never touched is the base's on both sides.
    let mut paths = BTreeSet::new();
    for (fork, tip) in [(&old_fork, earlier), (&new_fork, &work.tip)] {
        let edits = edits::between(repo, fork, tip, &|_| false)?;
        paths.extend(edits.into_iter().map(|edit| edit.path));
    }

    let scratch = in_memory(repo)?;
    let copy = |commit| copy_files(repo, commit, &paths, &scratch);
    let merged = merge_with_markers(
        &scratch,
        [&copy(&old_fork)?, &copy(earlier)?, &copy(&new_fork)?],
        work,
    )?;
    diff::between(&scratch, dirs, Some(&merged), &copy(&work.tip)?, |_| false)
}

/// Makes a repository that lives in memory alone. One that could also read the real objects would
/// touch their files, as git does whenever it is asked to write an object that it has.
fn in_memory(like: &Repo) -> Result<Repo> {
    let objects = Odb::new_ext(like.raw().object_format())?;
    objects.add_new_mempack_backend(MEMPACK_PRIORITY)?;
    Ok(Repo::from_raw(Repository::from_odb(objects)?))
}

/// Makes a tree in `scratch` of those `paths` that the commit has.
fn copy_files<'s>(
    repo: &Repo,
    commit: &ObjectId,
    paths: &BTreeSet<PathBuf>,
    scratch: &'s Repo,
) -> Result<Tree<'s>> {
    let source = tree(repo, commit)?;
    let mut index = Index::new_ext(repo.raw().object_format())?;
    for path in paths {
        let Ok(entry) = source.get_path(path) else {
            continue;
        };
        if entry.kind() == Some(git2::ObjectType::Tree) {
            continue;
        }
        if entry.filemode() != SUBMODULE_MODE {
            let blob = repo.raw().find_blob(entry.id())?;
            scratch.raw().blob(blob.content())?;
        }
        index.add(&index_entry(path, entry.id(), entry.filemode() as u32))?;
    }
    write_tree(scratch, &mut index)
}

fn merge_with_markers<'s>(
    scratch: &'s Repo,
    [ancestor, branch, base]: [&Tree; 3],
    work: &Merge,
) -> Result<Tree<'s>> {
    let mut index = scratch.raw().merge_trees(ancestor, branch, base, None)?;
    let conflicts: Vec<_> = index.conflicts()?.collect::<Result<_, _>>()?;
    for conflict in &conflicts {
        let sides = [&conflict.ancestor, &conflict.our, &conflict.their];
        for entry in sides.into_iter().flatten() {
            // A path is expected to be gone already when a second side names it.
            index.conflict_remove(path_of(&entry.path)).ok();
        }
    }
    for conflict in &conflicts {
        // Where no text can be merged, the reader is shown what became of the branch's version.
        if let Some(ours) = &conflict.our {
            let id = text_with_markers(scratch, conflict, work).unwrap_or(ours.id);
            index.add(&index_entry(path_of(&ours.path), id, ours.mode))?;
        }
    }
    write_tree(scratch, &mut index)
}

fn text_with_markers(scratch: &Repo, conflict: &IndexConflict, work: &Merge) -> Option<Oid> {
    let repo = scratch.raw();
    let ours = conflict.our.as_ref()?;
    let theirs = conflict.their.as_ref()?;
    let empty = index_entry(path_of(&ours.path), repo.blob(&[]).ok()?, ours.mode);
    let ancestor = conflict.ancestor.as_ref().unwrap_or(&empty);

    let mut options = MergeFileOptions::new();
    options.our_label(&*work.branch).ok()?;
    options.their_label(&*work.base).ok()?;
    let merged = repo
        .merge_file_from_index(ancestor, ours, theirs, Some(&mut options))
        .ok()?;
    // Binary files give no result.
    merged.path_bytes()?;
    repo.blob(merged.content()).ok()
}

fn write_tree<'s>(scratch: &'s Repo, index: &mut Index) -> Result<Tree<'s>> {
    let id = index.write_tree_to(scratch.raw())?;
    Ok(scratch.raw().find_tree(id)?)
}

fn index_entry(path: &Path, id: Oid, mode: u32) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(0, 0),
        mtime: IndexTime::new(0, 0),
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.as_os_str().as_bytes().to_vec(),
    }
}

/// Reads a file of a commit. Returns `None` if the commit has no file there.
pub fn file_text(repo: &Repo, commit: &ObjectId, path: &Path) -> Result<Option<String>> {
    let entry = tree(repo, commit)?.get_path(path).ok();
    let Some(entry) = entry.filter(|entry| entry.kind() == Some(git2::ObjectType::Blob)) else {
        return Ok(None);
    };
    if blob_size(repo.raw(), entry.id())? > MAX_FILE_BYTES {
        let cause = format!("it is over {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Error::in_file(path, cause));
    }
    let blob = repo.raw().find_blob(entry.id())?;
    let text = String::from_utf8_lossy(blob.content());
    Ok(Some(text.replace("\r\n", "\n")))
}

/// Finds where a comment's lines are at `tip`. Returns `None` if their file is gone, or if the
/// comment's commit can no longer be read.
pub fn trace(repo: &Repo, comment: &Comment, tip: &ObjectId) -> Option<TracedLine> {
    let old_path = Path::new(&comment.path);
    let old_text = file_text(repo, &comment.commit, old_path).ok()??;
    let path = match repo.entry_kind(tip, old_path).ok()? {
        Some(_) => old_path.to_owned(),
        None => renamed_to(repo, &comment.commit, tip, old_path)?,
    };
    let new_text = file_text(repo, tip, &path).ok()??;
    let changes = diff::changed_line_ranges(&old_text, &new_text);
    Some(TracedLine {
        path,
        number: follow_line(comment.last_line, &changes),
        is_rewritten: changes.iter().any(|(old, _)| {
            old.start < comment.last_line as usize && old.end >= comment.line as usize
        }),
    })
}

fn renamed_to(repo: &Repo, old: &ObjectId, new: &ObjectId, path: &Path) -> Option<PathBuf> {
    let old = tree(repo, old).ok()?;
    let diff = diff::with_renames(repo, Some(&old), &tree(repo, new).ok()?).ok()?;
    let rename = diff
        .deltas()
        .find(|delta| delta.status() == Delta::Renamed && delta.old_file().path() == Some(path))?;
    rename.new_file().path().map(Path::to_owned)
}

/// Returns a line's number after the changes. For a line that was replaced, that is the last line
/// of its replacement, and for one that was removed it is the line before.
fn follow_line(number: u32, changes: &[(Range<usize>, Range<usize>)]) -> u32 {
    let number = number as usize;
    let followed = match changes.iter().rfind(|(old, _)| old.start < number) {
        Some((old, new)) => new.end + number.saturating_sub(old.end),
        None => number,
    };
    followed as u32
}

#[cfg(test)]
mod tests {
    use super::{diff, follow_line};

    #[test]
    fn a_line_is_followed_through_insertions_rewrites_and_removals() {
        let changes = diff::changed_line_ranges("a\nb\nc\nd\ne\n", "new\na\nB1\nB2\nc\ne\n");
        let followed = [1, 2, 3, 4, 5].map(|number| follow_line(number, &changes));
        assert_eq!(followed, [2, 4, 5, 5, 6]);
    }
}

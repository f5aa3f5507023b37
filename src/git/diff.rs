//! Makes the line diffs that a person reads.
//!
//! It compares the files' contents directly. Otherwise a branch could hide a change from its
//! reader, with a line such as `* -diff` in `.gitattributes`.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use git2::{
    Delta, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Patch, Repository, Status,
    StatusOptions, Tree,
};

use super::{Repo, blob_size, is_sparse_checkout, path_of, refs};
use crate::config::StateDirs;
use crate::model::{Changes, DiffLine, FileDiff, Fingerprint, LineKind, Merge};
use crate::process::environment;
use crate::{Error, Result};

/// A larger file is listed without its lines.
pub(super) const MAX_FILE_BYTES: usize = 16 << 20;

/// Once a diff has this many lines, the remaining files are listed without theirs.
const MAX_DIFF_LINES: usize = 1_000_000;

/// A longer line is cut into pieces, so that each piece fits on a small screen.
const MAX_LINE_BYTES: usize = 300;

/// Returns what merging a branch would change, and what its checkout has that the merge would miss.
pub fn changes(repo: &Repo, dirs: &StateDirs, merge: &Merge) -> Result<Changes> {
    let base = super::commit(repo, &merge.base_tip)?;
    let tip = super::commit(repo, &merge.tip)?;
    let fork = repo.raw().merge_base(base.id(), tip.id())?;
    let fork_tree = repo.raw().find_commit(fork)?.tree()?;
    let tip_tree = tip.tree()?;

    let files = between(repo, dirs, Some(&fork_tree), &tip_tree, |_| false)?;
    let conflicts = repo.conflicts(dirs, &fork.into(), &merge.base_tip, &merge.tip)?;

    // git2 cannot read every kind of index, and the diff is worth having without this list.
    let uncommitted = uncommitted_files(repo, dirs, &merge.branch).unwrap_or_default();
    let unstaged = uncommitted
        .iter()
        .filter(|file| file.is_unstaged && !dirs.contains(&file.path))
        .map(|file| file.path.clone())
        .collect();

    Ok(Changes {
        files,
        conflicts,
        unstaged,
        uncommitted: uncommitted.into_iter().map(|file| file.path).collect(),
        here: environment::here(),
        new_dependencies: vec![],
    })
}

/// A file in a checkout that differs from the commit.
struct UncommittedFile {
    path: PathBuf,
    /// The file also differs from the index.
    is_unstaged: bool,
}

/// Returns the uncommitted files in the worktree where `branch` is checked out, if there is one.
fn uncommitted_files(repo: &Repo, dirs: &StateDirs, branch: &str) -> Result<Vec<UncommittedFile>> {
    let worktree = refs::worktrees(repo)?
        .into_iter()
        .find(|worktree| worktree.branch.as_deref() == Some(branch));
    let Some(worktree) = worktree else {
        return Ok(Vec::new());
    };

    let checkout = Repository::open(worktree.path)?;
    let is_sparse = is_sparse_checkout(&checkout)?;
    let mut options = StatusOptions::new();
    options
        .update_index(false)
        .include_untracked(true)
        .exclude_submodules(true);
    let unstaged =
        Status::WT_NEW | Status::WT_MODIFIED | Status::WT_DELETED | Status::WT_TYPECHANGE;

    let mut files = Vec::new();
    for entry in checkout.statuses(Some(&mut options))?.iter() {
        let path = path_of(entry.path_bytes());
        // Runs are often left untracked on purpose.
        let is_untracked_run = entry.status() == Status::WT_NEW && dirs.contains(path);
        // git2 reports what a sparse checkout leaves out as deleted.
        let is_left_out = entry.status() == Status::WT_DELETED && is_sparse;
        if !is_untracked_run && !is_left_out {
            files.push(UncommittedFile {
                path: path.to_owned(),
                is_unstaged: entry.status().intersects(unstaged),
            });
        }
    }
    Ok(files)
}

/// Returns the diff of each changed file, apart from those to `skip`. The work comes first, and
/// then the runs' own files.
pub(super) fn between(
    repo: &Repo,
    dirs: &StateDirs,
    old: Option<&Tree>,
    new: &Tree,
    skip: impl Fn(&Path) -> bool,
) -> Result<Vec<FileDiff>> {
    let diff = with_renames(repo, old, new)?;
    let is_skipped = |file: DiffFile| file.path().is_some_and(&skip);
    let mut outlines: Vec<_> = diff
        .deltas()
        .filter(|delta| !(is_skipped(delta.old_file()) && is_skipped(delta.new_file())))
        .map(|delta| (outline(&delta, dirs), delta))
        .collect();
    outlines.sort_by_key(|(file, _)| file.is_state);

    let mut files = Vec::with_capacity(outlines.len());
    let mut line_count = 0;
    for (mut file, delta) in outlines {
        if line_count >= MAX_DIFF_LINES {
            let note = format!("not shown: the diff is over {MAX_DIFF_LINES} lines");
            file.notes.push(note);
        } else if let Err(error) = add_lines(repo, &delta, &mut file) {
            file.notes.push(format!("not shown: {error}"));
        }
        file.change = fingerprint(&file, &delta);
        line_count += file.lines.len();
        files.push(file);
    }
    Ok(files)
}

/// Has git2 list the changed files, and pair up those that were renamed.
pub(super) fn with_renames<'r>(
    repo: &'r Repo,
    old: Option<&Tree>,
    new: &Tree,
) -> Result<git2::Diff<'r>> {
    let mut options = DiffOptions::new();
    options
        .force_text(true)
        .include_typechange(true)
        .update_index(false);
    let mut diff = repo
        .raw()
        .diff_tree_to_tree(old, Some(new), Some(&mut options))?;

    // This is expected to fail in a partial clone, which lacks the contents to compare. A rename
    // then shows as a removal and an addition.
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))
        .ok();
    Ok(diff)
}

/// Returns a file's diff with its path and notes, but without any lines yet.
fn outline(delta: &DiffDelta, dirs: &StateDirs) -> FileDiff {
    let old_path = delta.old_file().path().unwrap_or(Path::new(""));
    let new_path = delta.new_file().path().unwrap_or(Path::new(""));

    let mut notes = Vec::new();
    match delta.status() {
        Delta::Added => notes.push("new".into()),
        Delta::Deleted => notes.push("deleted".into()),
        Delta::Renamed => notes.push(format!("was {}", old_path.display())),
        _ => {}
    }
    if let Some(note) = mode_note(delta.old_file().mode(), delta.new_file().mode()) {
        notes.push(note.into());
    }

    FileDiff {
        path: new_path.to_owned(),
        renamed_from: (delta.status() == Delta::Renamed).then(|| old_path.to_owned()),
        notes,
        is_state: dirs.contains(new_path) && dirs.contains(old_path),
        added: 0,
        removed: 0,
        lines: Vec::new(),
        change: Fingerprint::default(),
    }
}

/// Hashes what the reader is shown of a file. Line numbers are left out, so that a change is still
/// the same after the base has added lines above it.
fn fingerprint(file: &FileDiff, delta: &DiffDelta) -> Fingerprint {
    let mut shown = file.notes.join("\n").into_bytes();
    if file.lines.is_empty() {
        shown.extend(delta.new_file().id().as_bytes());
    }
    for line in &file.lines {
        shown.extend([b'\n', line.kind as u8]);
        if line.kind != LineKind::Hunk {
            shown.extend(line.text.as_bytes());
        }
    }
    Fingerprint::of(shown)
}

fn mode_note(old: FileMode, new: FileMode) -> Option<&'static str> {
    match new {
        FileMode::Commit => Some("submodule: only its commit id, and none of its files"),
        FileMode::Link => Some("symbolic link"),
        FileMode::BlobExecutable if old != FileMode::BlobExecutable => Some("executable"),
        FileMode::Blob if old == FileMode::BlobExecutable => Some("no longer executable"),
        _ => None,
    }
}

/// Compares the two versions of a file, and adds the result to its diff. A change of line endings
/// becomes one note, since it would otherwise bury a small fix among hundreds of changed lines.
fn add_lines(repo: &Repo, delta: &DiffDelta, file: &mut FileDiff) -> Result<()> {
    let old = read_content(repo, &delta.old_file())?;
    let new = read_content(repo, &delta.new_file())?;
    if is_binary(&old) || is_binary(&new) {
        let cause = format!("binary, {} to {} bytes", old.len(), new.len());
        return Err(Error::new(cause));
    }

    let old = LfText::new(&old);
    let new = LfText::new(&new);
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true);
    let patch = Patch::from_buffers(&old.bytes, None, &new.bytes, None, Some(&mut options))?;
    for hunk_index in 0..patch.num_hunks() {
        push_hunk(&mut file.lines, &patch, hunk_index)?;
    }
    let (_context, added, removed) = patch.line_stats()?;
    file.added = added;
    file.removed = removed;

    // Endings have changed if the added or removed lines cannot explain the difference in CRLFs.
    if new.crlf_count > old.crlf_count + added {
        file.notes
            .push("line endings changed to CRLF, folded".into());
    } else if old.crlf_count > new.crlf_count + removed {
        file.notes.push("line endings changed to LF, folded".into());
    }
    Ok(())
}

/// Returns each run of lines that differs between two texts, as its lines in the old and in the new.
pub fn changed_line_ranges(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let mut options = DiffOptions::new();
    options
        .force_text(true)
        .indent_heuristic(true)
        .context_lines(0);
    let Ok(patch) = Patch::from_buffers(
        old.as_bytes(),
        None,
        new.as_bytes(),
        None,
        Some(&mut options),
    ) else {
        return Vec::new();
    };
    // Git counts from 1, except that an empty range names the line before it.
    let range = |start: u32, lines: u32| {
        let first = (start - u32::from(lines > 0)) as usize;
        first..first + lines as usize
    };
    let hunks = (0..patch.num_hunks()).filter_map(|index| patch.hunk(index).ok());
    hunks
        .map(|(hunk, _)| {
            (
                range(hunk.old_start(), hunk.old_lines()),
                range(hunk.new_start(), hunk.new_lines()),
            )
        })
        .collect()
}

fn read_content(repo: &Repo, file: &DiffFile) -> Result<Vec<u8>> {
    if file.id().is_zero() {
        return Ok(Vec::new());
    }
    if file.mode() == FileMode::Commit {
        return Ok(format!("commit {}\n", file.id()).into_bytes());
    }
    if blob_size(repo.raw(), file.id())? > MAX_FILE_BYTES {
        let cause = format!("the file is over {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Error::new(cause));
    }
    Ok(repo.raw().find_blob(file.id())?.content().to_vec())
}

/// Git takes any file with a NUL for binary, but one stray NUL must not hide a source file.
fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some() && std::str::from_utf8(bytes).is_err()
}

/// A file's text with every CRLF turned into LF.
struct LfText<'a> {
    bytes: Cow<'a, [u8]>,
    /// How many lines ended in CRLF.
    crlf_count: usize,
}

impl<'a> LfText<'a> {
    fn new(original: &'a [u8]) -> Self {
        let mut converted = Vec::new();
        let mut crlf_count = 0;
        let mut copied_up_to = 0;
        for cr_index in memchr::memmem::find_iter(original, b"\r\n") {
            converted.extend_from_slice(&original[copied_up_to..cr_index]);
            copied_up_to = cr_index + 1;
            crlf_count += 1;
        }

        let bytes = if crlf_count == 0 {
            Cow::Borrowed(original)
        } else {
            converted.extend_from_slice(&original[copied_up_to..]);
            Cow::Owned(converted)
        };
        Self { bytes, crlf_count }
    }
}

fn push_hunk(lines: &mut Vec<DiffLine>, patch: &Patch, hunk_index: usize) -> Result<()> {
    let (hunk, line_count) = patch.hunk(hunk_index)?;
    lines.push(DiffLine {
        kind: LineKind::Hunk,
        number: hunk.new_start(),
        text: line_text(hunk.header()).into_owned(),
    });

    for line_index in 0..line_count {
        let line = patch.line_in_hunk(hunk_index, line_index)?;
        let kind = match line.origin() {
            '+' => LineKind::Added,
            '-' => LineKind::Removed,
            ' ' => LineKind::Context,
            _ => continue,
        };
        let number = line.new_lineno().or(line.old_lineno()).unwrap_or(0);
        push_in_pieces(lines, kind, number, &line_text(line.content()));
    }
    Ok(())
}

fn line_text(line: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(line))
}

fn push_in_pieces(lines: &mut Vec<DiffLine>, kind: LineKind, mut number: u32, mut text: &str) {
    loop {
        let (piece, rest) = text.split_at(text.floor_char_boundary(MAX_LINE_BYTES));
        lines.push(DiffLine {
            kind,
            number,
            text: piece.to_owned(),
        });
        if rest.is_empty() {
            return;
        }
        text = rest;
        // The number 0 marks a piece that continues the line before.
        number = 0;
    }
}

//! What a merge would change. Contents are compared directly, so no `.gitattributes` can hide one.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use git2::{
    Delta, DiffDelta, DiffFile, DiffOptions, FileMode, Patch, Repository, Status, StatusOptions,
    Tree,
};

use super::work;
use crate::config::StateDirs;
use crate::model::{Changes, DiffLine, FileDiff, LineKind, Merge};
use crate::{Error, Result};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_LINES: usize = 1_000_000;

pub fn changes(repo: &Repository, dirs: &StateDirs, merge: &Merge) -> Result<Changes> {
    let (base, tip) = (
        super::commit(repo, &merge.base_tip)?,
        super::commit(repo, &merge.tip)?,
    );
    let (fork, tip) = (
        repo.find_commit(repo.merge_base(base.id(), tip.id())?)?
            .tree()?,
        tip.tree()?,
    );
    let files = between(repo, dirs, Some(&fork), &tip, |_| false)?;
    let edits = work::edits(repo, &fork, &tip, &|path| {
        super::merge::is_unioned(path, dirs)
    })?;
    let conflicts = work::conflicts(repo, &fork, edits, &base.tree()?);
    // git2 cannot read every kind of index, and the diff is worth having without this.
    let loose = uncommitted(repo, dirs, &merge.branch).unwrap_or_default();
    let in_worktree =
        Status::WT_NEW | Status::WT_MODIFIED | Status::WT_DELETED | Status::WT_TYPECHANGE;
    let unstaged = loose
        .iter()
        .filter(|(path, status)| status.intersects(in_worktree) && !dirs.hold(path));
    Ok(Changes {
        files,
        conflicts,
        unstaged: unstaged.map(|(path, _)| path.clone()).collect(),
        uncommitted: loose.into_iter().map(|(path, _)| path).collect(),
        here: crate::process::environment::here(),
        has_base_moved: super::differ(repo, dirs, &fork.id().into(), &merge.base_tip)?,
    })
}

/// Work first, then the runs' own files.
pub fn between(
    repo: &Repository,
    dirs: &StateDirs,
    old: Option<&Tree>,
    new: &Tree,
    skip: impl Fn(&Path) -> bool,
) -> Result<Vec<FileDiff>> {
    let diff = work::with_renames(repo, old, new)?;
    let is_skipped = |delta: &DiffDelta| {
        [delta.old_file(), delta.new_file()]
            .iter()
            .all(|file| file.path().is_some_and(&skip))
    };
    let mut deltas: Vec<_> = diff
        .deltas()
        .filter(|delta| !is_skipped(delta))
        .map(|delta| (outline(&delta, dirs), delta))
        .collect();
    deltas.sort_by_key(|(file, _)| file.is_state);
    let mut room = MAX_LINES;
    let files = deltas.into_iter().map(|(mut file, delta)| {
        let filled = match room {
            0 => Err(Error::new(format!("the diff is over {MAX_LINES} lines"))),
            _ => fill(repo, &delta, &mut file),
        };
        file.notes
            .extend(filled.err().map(|error| format!("not shown: {error}")));
        room = room.saturating_sub(file.lines.len());
        file
    });
    Ok(files.collect())
}

fn uncommitted(
    repo: &Repository,
    dirs: &StateDirs,
    branch: &str,
) -> Result<Vec<(PathBuf, Status)>> {
    let holder = super::refs::worktrees(repo)?
        .into_iter()
        .find(|tree| tree.branch.as_deref() == Some(branch));
    let Some(checkout) = holder.map(|tree| Repository::open(tree.path)).transpose()? else {
        return Ok(vec![]);
    };
    let is_sparse = checkout
        .config()?
        .get_bool("core.sparseCheckout")
        .unwrap_or(false);
    let mut options = StatusOptions::new();
    let statuses = checkout.statuses(Some(
        options
            .update_index(false)
            .include_untracked(true)
            .exclude_submodules(true),
    ))?;
    let changed = statuses.iter().map(|entry| {
        (
            super::path_of(entry.path_bytes()).to_owned(),
            entry.status(),
        )
    });
    // Runs are often left untracked, and git2 takes what a sparse checkout leaves out for deleted.
    let is_usual = |path: &PathBuf, status| {
        (status == Status::WT_NEW && dirs.hold(path)) || (status == Status::WT_DELETED && is_sparse)
    };
    Ok(changed
        .filter(|(path, status)| !is_usual(path, *status))
        .collect())
}

fn outline(delta: &DiffDelta, dirs: &StateDirs) -> FileDiff {
    let (old, new) = (delta.old_file(), delta.new_file());
    let (old_path, path) = (
        old.path().unwrap_or("".as_ref()),
        new.path().unwrap_or("".as_ref()),
    );
    let status = match delta.status() {
        Delta::Added => Some("new".into()),
        Delta::Deleted => Some("deleted".into()),
        Delta::Renamed => Some(format!("was {}", old_path.display())),
        _ => None,
    };
    let mode = match new.mode() {
        FileMode::Commit => Some("submodule: only its commit id, and none of its files"),
        FileMode::Link => Some("symbolic link"),
        mode if mode == old.mode() => None,
        FileMode::BlobExecutable => Some("executable"),
        FileMode::Blob if old.mode() == FileMode::BlobExecutable => Some("no longer executable"),
        _ => None,
    };
    FileDiff {
        path: path.to_owned(),
        notes: status.into_iter().chain(mode.map(str::to_owned)).collect(),
        is_state: dirs.hold(path) && dirs.hold(old_path),
        added: 0,
        removed: 0,
        lines: vec![],
    }
}

fn content(repo: &Repository, file: &DiffFile) -> Result<Vec<u8>> {
    if file.id().is_zero() {
        Ok(vec![])
    } else if file.mode() == FileMode::Commit {
        Ok(format!("commit {}\n", file.id()).into_bytes())
    } else if repo.odb()?.read_header(file.id())?.0 > MAX_FILE_BYTES {
        Err(Error::new(format!(
            "the file is over {} MiB",
            MAX_FILE_BYTES >> 20
        )))
    } else {
        Ok(repo.find_blob(file.id())?.content().to_vec())
    }
}

/// The text with LF line endings, and how many were CRLF.
fn with_lf(bytes: &[u8]) -> (Cow<'_, [u8]>, usize) {
    let returns: Vec<_> = memchr::memmem::find_iter(bytes, b"\r\n").collect();
    if returns.is_empty() {
        return (bytes.into(), 0);
    }
    let starts = [0].into_iter().chain(returns.iter().map(|at| at + 1));
    let ends = returns.iter().copied().chain([bytes.len()]);
    (
        starts
            .zip(ends)
            .flat_map(|(start, end)| &bytes[start..end])
            .copied()
            .collect(),
        returns.len(),
    )
}

/// A long line comes in pieces, each of which fits on a small screen.
fn push_line(lines: &mut Vec<DiffLine>, kind: LineKind, mut number: u32, mut text: &str) {
    const LONGEST: usize = 300;
    loop {
        let (piece, rest) = text.split_at(text.floor_char_boundary(LONGEST));
        lines.push(DiffLine {
            kind,
            number,
            text: piece.to_owned(),
        });
        if rest.is_empty() {
            return;
        }
        (number, text) = (0, rest);
    }
}

fn fill(repo: &Repository, delta: &DiffDelta, file: &mut FileDiff) -> Result<()> {
    let (old, new) = (
        content(repo, &delta.old_file())?,
        content(repo, &delta.new_file())?,
    );
    // One stray NUL does not make a source file binary, as it would for git.
    let is_binary =
        |bytes: &[u8]| memchr::memchr(0, bytes).is_some() && std::str::from_utf8(bytes).is_err();
    if is_binary(&old) || is_binary(&new) {
        return Err(Error::new(format!(
            "binary, {} to {} bytes",
            old.len(),
            new.len()
        )));
    }
    let ((old, old_returns), (new, new_returns)) = (with_lf(&old), with_lf(&new));
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true);
    let patch = Patch::from_buffers(&old, None, &new, None, Some(&mut options))?;
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
    };
    for index in 0..patch.num_hunks() {
        let (hunk, count) = patch.hunk(index)?;
        file.lines.push(DiffLine {
            kind: LineKind::Hunk,
            number: hunk.new_start(),
            text: text(hunk.header()),
        });
        for line in 0..count {
            let line = patch.line_in_hunk(index, line)?;
            let kind = match line.origin() {
                '+' => LineKind::Added,
                '-' => LineKind::Removed,
                ' ' => LineKind::Context,
                _ => continue,
            };
            let number = line.new_lineno().or(line.old_lineno()).unwrap_or(0);
            push_line(&mut file.lines, kind, number, &text(line.content()));
        }
    }
    (_, file.added, file.removed) = patch.line_stats()?;
    if new_returns > old_returns + file.added || old_returns > new_returns + file.removed {
        let to = if new_returns > old_returns {
            "CRLF"
        } else {
            "LF"
        };
        file.notes
            .push(format!("line endings changed to {to}, folded"));
    }
    Ok(())
}

//! Keeps what the operator notes while reviewing a branch: comments, the files that they have seen,
//! and the commit at which they looked. None of it is a decision, so there is no plan to confirm.

use std::path::{Path, PathBuf};

use super::require_operator;
use crate::board::Project;
use crate::disk::FileLock;
use crate::git::since;
use crate::model::{
    Act, Comment, Gate, Merge, ObjectId, ReviewMark, ReviewMarkKind, SeenFile, count, truncate,
};
use crate::record::RepoStore;
use crate::record::journal::{self, Journal, JournalEntry};
use crate::rules::comments;
use crate::{Error, Result, clock, secrets};

const ID_PREFIX: &str = "C-";
/// A comment goes into every prompt until it is met, so a pasted log must not pass for one.
const MAX_TEXT_BYTES: usize = 8_000;
/// The start of a long range is enough to find it again.
const MAX_QUOTE_BYTES: usize = 2_000;

/// The lines that a new comment is about. The fields mean what those of [`Comment`] do.
#[derive(Debug, Clone, PartialEq)]
pub struct CommentedLines {
    pub commit: ObjectId,
    pub path: String,
    pub line: u32,
    pub last_line: u32,
    pub is_on_removed: bool,
    pub quote: String,
}

/// A change to the operator's review of a branch.
#[derive(Debug, Clone, PartialEq)]
pub enum ReviewEdit {
    Add { lines: CommentedLines, text: String },
    Reword { id: String, text: String },
    Withdraw { id: String },
    MarkSeen(SeenFile),
    MarkUnseen { path: String },
}

/// Returns the work that can be commented on at a gate.
pub fn reviewable_work(gate: &Gate) -> Result<&Merge> {
    if gate.live_gate().is_some() {
        return Err(Error::new("this run is still going").hint("leave it a note instead"));
    }
    gate.work()
        .ok_or_else(|| Error::new(format!("{} has no commits to comment on", gate.name())))
}

/// Reads the lines `first` to `last` of the first of these paths that the work has.
pub fn read_lines(
    project: &Project,
    work: &Merge,
    paths: &[PathBuf],
    (first, last): (u32, u32),
) -> Result<CommentedLines> {
    let repo = project.location.open()?;
    let at = format!("{} at {}", work.branch, work.tip.short());
    for path in paths {
        let Some(text) = since::file_text(&repo, &work.tip, path)? else {
            continue;
        };
        let lines: Vec<_> = text.lines().collect();
        let quoted = first
            .checked_sub(1)
            .and_then(|start| lines.get(start as usize..last as usize));
        let Some(quoted) = quoted else {
            let length = count(lines.len(), "line");
            let cause = format!("{} has no line {last} on {at}", path.display());
            return Err(Error::new(cause).hint(format!("it has {length}")));
        };
        return Ok(CommentedLines {
            commit: work.tip.clone(),
            path: path.to_string_lossy().into_owned(),
            line: first,
            last_line: last,
            is_on_removed: false,
            quote: quoted.join("\n"),
        });
    }
    let path = paths.first().map_or(Path::new(""), PathBuf::as_path);
    Err(Error::new(format!("{at} has no file {}", path.display()))
        .hint("give its path from this folder, or from the top of the repository"))
}

/// Records an edit, and returns the mark that it came to.
pub fn record(project: &Project, branch: &str, edit: ReviewEdit) -> Result<ReviewMarkKind> {
    require_operator()?;
    let store = RepoStore::open(&project.config.state_dir, &project.location)?;
    // Two writers must not both take the next id. The lock of decisions would do, but that is held
    // for as long as a merge's check runs.
    let _lock = FileLock::acquire(&store.folder().join("review.lock"))?;
    let kind = match edit {
        ReviewEdit::Add { lines, text } => ReviewMarkKind::Comment(Comment {
            id: next_id(&Journal::read(&store), branch),
            commit: lines.commit,
            path: lines.path,
            line: lines.line,
            last_line: lines.last_line,
            is_on_removed: lines.is_on_removed,
            quote: truncate(&secrets::mask(&lines.quote), MAX_QUOTE_BYTES).into_owned(),
            text: checked_text(&text)?,
        }),
        ReviewEdit::Reword { id, text } => ReviewMarkKind::Comment(Comment {
            text: checked_text(&text)?,
            ..unsent_comment(&Journal::read(&store), branch, &id)?
        }),
        ReviewEdit::Withdraw { id } => {
            ReviewMarkKind::Withdrawn(unsent_comment(&Journal::read(&store), branch, &id)?.id)
        }
        ReviewEdit::MarkSeen(file) => ReviewMarkKind::Seen(file),
        ReviewEdit::MarkUnseen { path } => ReviewMarkKind::Unseen(path),
    };
    append(&store, branch, kind.clone())?;
    Ok(kind)
}

/// Records that the operator has opened the work's diff. Making a store would write its id into
/// the repository, which mere looking must not do, so without one nothing is recorded.
pub fn record_look(project: &Project, work: &Merge) -> Result<()> {
    require_operator()?;
    let Some(store) = project.store() else {
        return Ok(());
    };
    let look = ReviewMarkKind::Looked(work.tip.clone());
    append(&store, &work.branch, look)
}

fn append(store: &RepoStore, branch: &str, kind: ReviewMarkKind) -> Result<()> {
    let mark = ReviewMark {
        at: clock::now(),
        branch: branch.to_owned(),
        kind,
    };
    journal::append(store, JournalEntry::Review(mark))
}

fn checked_text(text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Error::new("the comment is empty"));
    }
    if text.len() > MAX_TEXT_BYTES {
        let cause = format!("the comment is over {MAX_TEXT_BYTES} bytes");
        return Err(Error::new(cause).hint("shorten it, or split it in two"));
    }
    Ok(secrets::mask(text).into_owned())
}

fn marks_on<'j>(journal: &'j Journal, branch: &str) -> impl Iterator<Item = &'j ReviewMark> {
    let marks = journal.review_marks().iter();
    marks.filter(move |mark| mark.branch == branch)
}

/// The id of a withdrawn comment is not given out again, since another console may still show it.
fn next_id(journal: &Journal, branch: &str) -> String {
    let numbers = marks_on(journal, branch).filter_map(|mark| match &mark.kind {
        ReviewMarkKind::Comment(comment) => comment.id.strip_prefix(ID_PREFIX)?.parse().ok(),
        _ => None,
    });
    let last: u64 = numbers.max().unwrap_or(0);
    format!("{ID_PREFIX}{}", last + 1)
}

fn unsent_comment(journal: &Journal, branch: &str, id: &str) -> Result<Comment> {
    let written = comments::written(marks_on(journal, branch));
    let found = written
        .into_iter()
        .find(|comment| comment.id.eq_ignore_ascii_case(id));
    let Some(comment) = found else {
        return Err(Error::new(format!("{branch} has no comment {id}")));
    };

    for decision in journal.decisions(|_| false) {
        if let Act::Resume(resumption) = &decision.act
            && !decision.undone
            && decision.branch.as_deref() == Some(branch)
            && resumption.comments.iter().any(|sent| sent.id == comment.id)
        {
            let cause = format!("{} has been sent already", comment.id);
            return Err(Error::new(cause).hint("write a new comment instead"));
        }
    }
    Ok(comment.clone())
}

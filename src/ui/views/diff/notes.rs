//! Hangs comments and weakened tests below the lines that they are about.

use std::collections::HashMap;
use std::path::Path;

use super::rows::{DiffRows, NoteRow};
use crate::model::{Comment, DiffLine, LineKind, ObjectId, ShownComment, TracedLine, Weakening};
use crate::pages::{self, Page, Role, span, text};

/// Longer lines of prose are hard to read.
const MAX_NOTE_WIDTH: usize = 100;

/// What is to be said about the lines of one diff.
pub struct Notes<'a> {
    pub weakenings: &'a [Weakening],
    pub comments: &'a [ShownComment],
    /// The id of a comment that is left out, because it is being edited.
    pub hidden_comment: Option<&'a str>,
    /// Where the lines of older comments are now, by the comment's id.
    pub traces: &'a HashMap<String, TracedLine>,
    pub tip: &'a ObjectId,
    /// The commit whose lines the diff shows as removed, unless that is the base's.
    pub old_commit: Option<&'a ObjectId>,
}

/// The row below which a comment hangs.
struct Anchor {
    row: usize,
    /// The lines as they were commented on stand right above it, so it need not quote them.
    shows_lines: bool,
}

impl Notes<'_> {
    /// Replaces the notes of the rows.
    pub fn hang_on(&self, rows: &mut DiffRows) {
        let comments = self.comments.iter();
        rows.include_files(comments.map(|shown| self.path_of(&shown.comment)));
        rows.notes.clear();
        let width = rows.code_width.min(MAX_NOTE_WIDTH);

        for weakening in self.weakenings {
            if let Some(row) = weakening_row(rows, weakening) {
                let remark = format!("▲ weakened, {}/10: {}", weakening.rating, weakening.text);
                let wrapped = text::wrap(vec![span(remark, Role::Bad)], width);
                let notes = rows.notes.entry(row).or_default();
                notes.extend(wrapped.into_iter().map(NoteRow::Weakening));
            }
        }

        for (index, shown) in self.comments.iter().enumerate() {
            if self.hidden_comment == Some(&shown.comment.id) {
                continue;
            }
            let Some(anchor) = self.anchor(rows, &shown.comment) else {
                continue;
            };
            let mut page = Page::new(width);
            if anchor.shows_lines {
                pages::comment::below_lines(&mut page, shown);
            } else {
                pages::comment::with_quote(&mut page, shown);
            }
            let notes = rows.notes.entry(anchor.row).or_default();
            for (row_index, row) in page.rows.into_iter().enumerate() {
                notes.push(NoteRow::Comment {
                    index,
                    is_first: row_index == 0,
                    row,
                });
            }
        }
    }

    fn path_of<'a>(&'a self, comment: &'a Comment) -> &'a Path {
        match self.traces.get(&comment.id) {
            Some(trace) => &trace.path,
            None => Path::new(&comment.path),
        }
    }

    /// A comment whose lines the diff does not show hangs below the title of its file.
    fn anchor(&self, rows: &DiffRows, comment: &Comment) -> Option<Anchor> {
        let file_index = rows.find_file(self.path_of(comment))?;
        let lines = &rows.file(file_index).lines;
        let mut shows_lines = true;
        let line_index = if comment.is_on_removed {
            find_removed_line(lines, comment)
        } else if comment.commit == *self.tip {
            find_new_line(lines, comment.last_line)
        } else if let Some(trace) = self.traces.get(&comment.id) {
            shows_lines = !trace.is_rewritten || self.old_commit == Some(&comment.commit);
            find_traced_line(lines, trace)
        } else {
            None
        };

        Some(match line_index {
            Some(index) => Anchor {
                row: rows.end_of_line(rows.line_row(file_index, index)),
                shows_lines,
            },
            None => Anchor {
                row: rows.title_row(file_index),
                shows_lines: false,
            },
        })
    }
}

fn find_new_line(lines: &[DiffLine], number: u32) -> Option<usize> {
    lines.iter().position(|line| {
        matches!(line.kind, LineKind::Added | LineKind::Context)
            && line.number == number
            && number > 0
    })
}

/// A comment on lines that are gone hangs below their removal.
fn find_traced_line(lines: &[DiffLine], trace: &TracedLine) -> Option<usize> {
    let index = find_new_line(lines, trace.number)?;
    if !trace.is_rewritten {
        return Some(index);
    }
    let following = lines[index + 1..].iter();
    let removed = following.take_while(|line| line.kind == LineKind::Removed);
    Some(index + removed.count())
}

/// The number of a removed line depends on what it is compared with, so its text must match too.
fn find_removed_line(lines: &[DiffLine], comment: &Comment) -> Option<usize> {
    let quoted = comment.quote.rsplit('\n').next()?;
    let is_quoted = |line: &DiffLine| {
        line.text == quoted || (line.number == comment.last_line && quoted.starts_with(&line.text))
    };
    let (index, _) = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.kind == LineKind::Removed && line.number > 0 && is_quoted(line))
        .min_by_key(|(_, line)| line.number.abs_diff(comment.last_line))?;
    Some(index)
}

/// Returns the row of a weakening's line. Failing that, it returns the nearest line that the diff
/// shows, and failing that the title of the file.
pub fn weakening_row(rows: &DiffRows, weakening: &Weakening) -> Option<usize> {
    let file_index = rows.find_file(Path::new(&*weakening.file))?;
    let lines = rows.file(file_index).lines.iter().enumerate();
    let nearest = lines
        .filter(|(_, line)| line.kind != LineKind::Hunk && line.number > 0)
        .min_by_key(|(_, line)| {
            let is_in_other_version = (line.kind == LineKind::Removed) != weakening.removed;
            (is_in_other_version, line.number.abs_diff(weakening.line))
        });
    Some(match nearest {
        Some((line_index, _)) => rows.line_row(file_index, line_index),
        None => rows.title_row(file_index),
    })
}

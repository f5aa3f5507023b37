//! The field in which a comment is typed. It stands below the lines that the comment is about.

use std::ops::RangeInclusive;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;

use super::rows::DiffRows;
use crate::actions::comment::{CommentedLines, ReviewEdit};
use crate::model::{Comment, LineKind, ObjectId};
use crate::pages::{Role, Row, span, text};
use crate::ui::footer::fixed_hints;
use crate::ui::widgets::{Canvas, TextInput, layout};

const MIN_TEXT_ROWS: usize = 2;
const MAX_TEXT_ROWS: usize = 8;

enum Subject {
    New(CommentedLines),
    /// The unsent comment with this id.
    Existing(String),
}

/// What becomes of the field after a key.
pub enum EditorReply {
    Stay,
    Discard,
    Save(ReviewEdit),
}

pub struct CommentEditor {
    subject: Subject,
    /// The row of the diff below which it stands.
    pub row: usize,
    input: TextInput,
    first_text: String,
    /// Escape has been pressed once, and would lose what was typed.
    is_about_to_discard: bool,
}

impl CommentEditor {
    /// Starts a comment on some rows. Returns `None` if they hold no line of code.
    pub fn for_rows(
        rows: &DiffRows,
        selected: RangeInclusive<usize>,
        commit: &ObjectId,
    ) -> Option<Self> {
        let (mut first, last) = selected.into_inner();
        while rows.is_continuation(first) {
            first -= 1;
        }
        let last = rows.end_of_line(last);
        let code = || (first..=last).filter_map(|row| rows.code(row));
        // The two versions of a file number their lines differently, and the new one is to change.
        let is_on_removed = code().all(|line| line.kind == LineKind::Removed);
        let commented = || code().filter(|line| (line.kind == LineKind::Removed) == is_on_removed);

        let mut quote = String::new();
        for (index, line) in commented().enumerate() {
            if index > 0 && line.number > 0 {
                quote.push('\n');
            }
            quote += &line.text;
        }
        let file = rows.file(rows.get(first)?.file_index);
        let lines = CommentedLines {
            commit: commit.clone(),
            path: file.path.to_string_lossy().into_owned(),
            line: commented().next()?.number,
            last_line: commented().map(|line| line.number).max()?,
            is_on_removed,
            quote,
        };
        Some(Self::new(Subject::New(lines), last, ""))
    }

    pub fn for_comment(comment: &Comment, row: usize) -> Self {
        Self::new(Subject::Existing(comment.id.clone()), row, &comment.text)
    }

    fn new(subject: Subject, row: usize, text: &str) -> Self {
        let mut input = TextInput::wrapping("");
        input.paste_lines(text);
        Self {
            subject,
            row,
            first_text: input.text(),
            input,
            is_about_to_discard: false,
        }
    }

    /// Returns the id of the comment that is being reworded, unless it is a new one.
    pub fn comment_id(&self) -> Option<&str> {
        match &self.subject {
            Subject::New(_) => None,
            Subject::Existing(id) => Some(id),
        }
    }

    pub fn press_key(&mut self, event: KeyEvent) -> EditorReply {
        let was_about_to_discard = std::mem::take(&mut self.is_about_to_discard);
        match (event.code, event.modifiers) {
            (KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                if was_about_to_discard || self.input.text() == self.first_text {
                    return EditorReply::Discard;
                }
                self.is_about_to_discard = true;
            }
            (KeyCode::Enter, KeyModifiers::ALT) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
                self.input.insert_newline();
            }
            (KeyCode::Enter, _) => return self.save(),
            _ => self.input.press_key(event),
        }
        EditorReply::Stay
    }

    pub fn paste(&mut self, text: &str) {
        self.input.paste_lines(text);
    }

    fn save(&self) -> EditorReply {
        let text = self.input.text();
        let is_blank = text.trim().is_empty();
        EditorReply::Save(match &self.subject {
            Subject::New(_) if is_blank => return EditorReply::Discard,
            Subject::New(lines) => ReviewEdit::Add {
                lines: lines.clone(),
                text,
            },
            Subject::Existing(id) if is_blank => ReviewEdit::Withdraw { id: id.clone() },
            Subject::Existing(id) => ReviewEdit::Reword {
                id: id.clone(),
                text,
            },
        })
    }

    /// Returns the rows that it takes, with its heading. It grows with its text, up to half of a
    /// pane of this height.
    pub fn height(&self, width: usize, pane_height: usize) -> usize {
        let typed = self.input.text();
        // The cursor takes a cell after the text.
        let wrapped = |line| text::wrap(vec![span(line, Role::Text)], width.saturating_sub(1));
        let text_rows: usize = typed.split('\n').map(|line| wrapped(line).len()).sum();
        let max_rows = (pane_height / 2).clamp(MIN_TEXT_ROWS, MAX_TEXT_ROWS);
        1 + text_rows.clamp(MIN_TEXT_ROWS, max_rows)
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let (heading, field) = layout::split_top(area, 1);
        canvas.row(heading, &[span(self.heading(), Role::Key)]);
        self.input.draw(canvas, field);
    }

    fn heading(&self) -> String {
        let lines = match &self.subject {
            Subject::Existing(id) => return format!("Reword {id}"),
            Subject::New(lines) => lines,
        };
        let removed = if lines.is_on_removed { "removed " } else { "" };
        if lines.last_line > lines.line {
            format!(
                "Comment on {removed}lines {}-{}",
                lines.line, lines.last_line
            )
        } else {
            format!("Comment on {removed}line {}", lines.line)
        }
    }

    pub fn hints(&self) -> Row {
        if self.is_about_to_discard {
            let mut row = vec![span("Discard what you typed?  ", Role::Warn)];
            row.extend(fixed_hints(&[("esc", "discard"), ("enter", "keep")]));
            return row;
        }
        fixed_hints(&[
            ("enter", "keep"),
            ("alt-enter", "new line"),
            ("esc", "cancel"),
        ])
    }
}

//! Keeps the operator's place in a diff. Only the rows on screen are ever drawn or highlighted.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::RangeInclusive;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::draw::{self, Overlay};
use super::highlight::{DiffChunk, HighlightedLine};
use super::rows::{DiffRows, FilePart, NoteRow, Position};
use crate::Result;
use crate::model::{Changes, LineKind, ObjectId, Source};
use crate::pages::Row;
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, destination};

/// A jump to a note shows this many rows above its line.
const JUMP_CONTEXT_ROWS: usize = 4;
/// This many rows stay in view below the cursor.
const ROWS_BELOW_CURSOR: usize = 3;

/// One diff, with its scroll position, its cursor and its highlighting.
pub struct DiffPane {
    commit: ObjectId,
    pub(super) rows: DiffRows,
    /// The first position on screen.
    top: Position,
    /// A pane that is only read, as in the quiz, has none.
    cursor: Option<Position>,
    /// The row at which the operator began to select a range.
    selection_start: Option<usize>,
    highlights: HashMap<DiffChunk, Vec<HighlightedLine>>,
}

impl DiffPane {
    /// Makes a pane that is still waiting for its changes.
    pub fn new(commit: ObjectId) -> Self {
        Self {
            commit,
            rows: DiffRows::new(),
            top: Position::default(),
            cursor: None,
            selection_start: None,
            highlights: HashMap::new(),
        }
    }

    pub fn commit(&self) -> &ObjectId {
        &self.commit
    }

    pub fn set_changes(&mut self, changes: Arc<Result<Changes>>) {
        self.rows.set_changes(changes);
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.rows.changes().is_some()
    }

    pub(super) fn top(&self) -> Position {
        self.top
    }

    pub(super) fn cursor(&self) -> Option<Position> {
        self.cursor
    }

    /// Returns the index of the file that holds the cursor, or else the top of the screen.
    pub(super) fn current_file(&self) -> Option<usize> {
        let position = self.cursor.unwrap_or(self.top);
        Some(self.rows.get(position.row)?.file_index)
    }

    /// Returns the cursor's line in the new version of its file, or the nearest one that is there.
    pub(super) fn cursor_source(&self) -> Option<Source> {
        let row = self.rows.get(self.cursor?.row)?;
        let file = self.rows.file(row.file_index);
        let index = match row.part {
            FilePart::Line(index) => index,
            FilePart::Title | FilePart::Gap => 0,
        };
        let (before, after) = file.lines.split_at(index);
        let is_in_mid_line = after.first().is_some_and(|line| line.number == 0);
        let after = if is_in_mid_line { &[] } else { after };
        let line_number = after
            .iter()
            .chain(before.iter().rev())
            .find(|line| line.kind != LineKind::Removed && line.number > 0)
            .map_or(1, |line| line.number);
        Some(Source::new(&file.path.as_path().into(), line_number))
    }

    /// Scrolls a pane that has no cursor. `height` is the number of rows on screen.
    pub fn scroll(&mut self, movement: Movement, height: usize) {
        let Some(file_index) = self.current_file() else {
            return;
        };
        let top = self.top.row;
        let file_start = self.rows.title_row(file_index);
        self.top = Position::of_row(match movement {
            Movement::Right if file_index + 1 == self.rows.file_count() => top,
            Movement::Right => self.rows.title_row(file_index + 1),
            Movement::Left if top > file_start => file_start,
            Movement::Left => self.rows.title_row(file_index.saturating_sub(1)),
            Movement::Bottom => self.rows.len().saturating_sub(height),
            _ => destination(movement, top, self.rows.last().row, height).unwrap_or(top),
        });
    }

    /// Moves the cursor, or goes left and right from file to file.
    pub(super) fn move_cursor(&mut self, movement: Movement, height: usize) {
        let (Some(cursor), Some(file_index)) = (self.cursor, self.current_file()) else {
            return;
        };
        // The file's title takes a row, and one row stays on screen from each page to the next.
        let page = height.saturating_sub(2);
        match movement {
            Movement::Down | Movement::DetailDown => {
                self.put_cursor(self.rows.next(cursor).unwrap_or(cursor));
            }
            Movement::Up | Movement::DetailUp => {
                self.put_cursor(self.rows.previous(cursor).unwrap_or(cursor));
            }
            Movement::PageDown => self.shift_down(page, height),
            Movement::PageUp => self.shift_up(page),
            Movement::Top => self.put_cursor(Position::default()),
            Movement::Bottom => self.put_cursor(self.rows.last()),
            Movement::Right => self.go_to_file(file_index + 1),
            Movement::Left if cursor > self.first_stop(file_index) => self.go_to_file(file_index),
            Movement::Left => self.go_to_file(file_index.saturating_sub(1)),
        }
    }

    /// Moves the text and the cursor together.
    pub(super) fn shift_down(&mut self, screen_rows: usize, height: usize) {
        let last_top = self
            .top_that_ends_at(self.rows.last(), height)
            .max(self.top);
        self.top = self.rows.forward(self.top, screen_rows).min(last_top);
        if let Some(cursor) = self.cursor {
            self.put_cursor(self.rows.forward(cursor, screen_rows));
        }
    }

    pub(super) fn shift_up(&mut self, screen_rows: usize) {
        let up = |position| {
            let previous = self.rows.previous(position).unwrap_or(position);
            self.rows.backward(position, screen_rows).min(previous)
        };
        let cursor = self.cursor.map(up);
        self.top = up(self.top);
        if let Some(cursor) = cursor {
            self.put_cursor(cursor);
        }
    }

    /// The cursor passes over a gap, and stays within one file while it selects a range.
    pub(super) fn put_cursor(&mut self, mut position: Position) {
        if self.rows.is_gap(position) {
            let beyond = if Some(position) > self.cursor {
                self.rows.next(position)
            } else {
                self.rows.previous(position)
            };
            position = beyond.unwrap_or(self.rows.last());
        }
        if let Some(start) = self.selection_start.and_then(|row| self.rows.get(row)) {
            let first = Position::of_row(self.rows.title_row(start.file_index));
            let line_count = self.rows.file(start.file_index).lines.len();
            position = position.clamp(first, self.rows.foot_of(first.row + line_count));
        }
        self.cursor = Some(position);
    }

    pub(super) fn go_to_file(&mut self, file_index: usize) {
        if file_index < self.rows.file_count() {
            self.selection_start = None;
            self.top = Position::of_row(self.rows.title_row(file_index));
            self.cursor = Some(self.first_stop(file_index));
        }
    }

    /// Returns a file's first changed line, unless a note comes before that.
    fn first_stop(&self, file_index: usize) -> Position {
        let title_row = self.rows.title_row(file_index);
        if self.rows.notes.contains_key(&title_row) {
            return Position::of_row(title_row);
        }
        let mut lines = self.rows.file(file_index).lines.iter();
        let index = lines.position(|line| matches!(line.kind, LineKind::Added | LineKind::Removed));
        Position::of_row(index.map_or(title_row, |index| self.rows.line_row(file_index, index)))
    }

    /// Puts the cursor on a position, near the top of the screen and below the lines before it.
    pub(super) fn jump_to(&mut self, position: Position) {
        let Some(row) = self.rows.get(position.row) else {
            return;
        };
        let title = Position::of_row(self.rows.title_row(row.file_index));
        let line = Position::of_row(position.row);
        self.top = self.rows.backward(line, JUMP_CONTEXT_ROWS).max(title);
        self.selection_start = None;
        self.cursor = Some(position);
    }

    /// Scrolls as little as it takes to show the cursor, and the comment that it is on.
    pub(super) fn keep_in_view(&mut self, height: usize) {
        if self.cursor.is_none() {
            self.go_to_file(0);
        }
        let Some(cursor) = self.cursor.map(|cursor| self.rows.clamp(cursor)) else {
            return;
        };
        self.cursor = Some(cursor);

        let mut last_wanted = self.rows.forward(cursor, ROWS_BELOW_CURSOR);
        if cursor.below > 0 {
            last_wanted = last_wanted.max(self.rows.foot_of(cursor.row));
        }
        let min_top = self.top_that_ends_at(last_wanted, height);
        self.top = self.rows.clamp(self.top).max(min_top).min(cursor);

        let mut notes = self.rows.all_notes();
        if let Some((editor_end, _)) = notes.rfind(|(_, note)| **note == NoteRow::Editor) {
            self.top = self.top.max(self.top_that_ends_at(editor_end, height));
        }
    }

    /// Returns the top of a screen whose last position is `last`.
    fn top_that_ends_at(&self, last: Position, height: usize) -> Position {
        // One row goes to the title of the file.
        let room = height.saturating_sub(1 + self.rows.height(last));
        let top = self.rows.backward(last, room);
        let title = self
            .rows
            .previous(top)
            .filter(|above| self.is_title(*above));
        title.unwrap_or(top)
    }

    pub(super) fn is_title(&self, position: Position) -> bool {
        let row = self.rows.get(position.row);
        position.below == 0 && row.is_some_and(|row| row.part == FilePart::Title)
    }

    /// Returns the positions from the top of the screen on.
    pub(super) fn positions_from_top(&self) -> impl Iterator<Item = Position> {
        successors(Some(self.top), |position| self.rows.next(*position))
    }

    /// Returns what is drawn this many rows below the top of the pane's content.
    pub(super) fn position_on_screen(&self, screen_row: usize) -> Option<Position> {
        let mut end = usize::from(!self.is_title(self.top));
        self.positions_from_top().find(|position| {
            end += self.rows.height(*position);
            end > screen_row
        })
    }

    pub(super) fn is_selecting(&self) -> bool {
        self.selection_start.is_some()
    }

    pub(super) fn start_selection(&mut self) {
        self.selection_start = self.cursor.map(|cursor| cursor.row);
    }

    pub(super) fn end_selection(&mut self) {
        self.selection_start = None;
    }

    /// Returns the rows of the range that is being selected, or else the cursor's row.
    pub(super) fn selected_rows(&self) -> Option<RangeInclusive<usize>> {
        let row = self.cursor?.row;
        let start = self.selection_start.unwrap_or(row);
        Some(start.min(row)..=start.max(row))
    }

    /// Returns the index in the review of the comment that the cursor is on.
    pub(super) fn comment_at_cursor(&self) -> Option<usize> {
        match self.rows.note(self.cursor?)? {
            NoteRow::Comment { index, .. } => Some(*index),
            NoteRow::Weakening(_) | NoteRow::Editor => None,
        }
    }

    /// Returns where each comment starts, from the top down.
    pub(super) fn comment_starts(&self) -> Vec<Position> {
        let notes = self.rows.all_notes();
        notes
            .filter(|(_, note)| matches!(note, NoteRow::Comment { is_first: true, .. }))
            .map(|(position, _)| position)
            .collect()
    }

    /// Draws a pane that has no review.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, title: Row) {
        draw::diff(self, canvas, area, title, &Overlay::default());
    }

    /// Returns the effect that highlights the first chunk on screen that is still plain.
    pub fn highlight_visible(&self, shared: &mut Shared) -> Option<Effect> {
        let changes = self.rows.changes()?;
        let visible_rows = self.top.row..self.top.row + usize::from(shared.size.height);
        let chunk = visible_rows
            .filter_map(|row| self.chunk_at(row))
            .find(|chunk| !self.highlights.contains_key(chunk))?;
        shared.diffs.highlight(changes, chunk)
    }

    fn chunk_at(&self, row: usize) -> Option<DiffChunk> {
        let row = self.rows.get(row)?;
        match row.part {
            FilePart::Line(line_index) => Some(DiffChunk::containing(row.file_index, line_index)),
            FilePart::Title | FilePart::Gap => None,
        }
    }

    /// Keeps a highlighted chunk, unless it belongs to another diff.
    pub fn receive_highlights(
        &mut self,
        changes: &Arc<Result<Changes>>,
        chunk: DiffChunk,
        lines: Vec<HighlightedLine>,
    ) {
        let shown = self.rows.changes();
        if shown.is_some_and(|shown| Arc::ptr_eq(shown, changes)) {
            self.highlights.insert(chunk, lines);
        }
    }

    /// Returns a line's highlighting, or `None` if that has not arrived.
    pub(super) fn highlighted_line(
        &self,
        file_index: usize,
        line_index: usize,
    ) -> Option<&HighlightedLine> {
        let chunk = DiffChunk::containing(file_index, line_index);
        let lines = self.highlights.get(&chunk)?;
        lines.get(line_index - chunk.first_line())
    }
}

//! Numbers the rows of a diff of any length, and steps through them.
//!
//! The diff counts as one long run of rows: for each file its title, its lines and a gap. Notes,
//! such as comments, hang below a row and do not shift the numbers of the others.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::model::{Changes, DiffLine, FileDiff, Fingerprint, LineKind};
use crate::pages::{Role, Row, span, text};

/// Besides its lines, each file takes a row for its title and a row for the gap after it.
const EXTRA_ROWS_PER_FILE: usize = 2;

/// A row of the diff, or one of the notes' rows below it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub row: usize,
    /// This is 0 for the row itself, and counts its notes' rows from 1.
    pub below: usize,
}

impl Position {
    pub fn of_row(row: usize) -> Self {
        Self { row, below: 0 }
    }
}

/// What one row of the diff shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DiffRow {
    pub file_index: usize,
    pub part: FilePart,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FilePart {
    Title,
    /// The line with this index in the file's diff.
    Line(usize),
    Gap,
}

/// One row on screen of something that is said about a line.
#[derive(Debug, Clone, PartialEq)]
pub enum NoteRow {
    Weakening(Row),
    Comment {
        /// The comment's index in the branch's review.
        index: usize,
        is_first: bool,
        row: Row,
    },
    /// The row is kept free for the comment that is being typed.
    Editor,
}

pub struct DiffRows {
    changes: Option<Arc<Result<Changes>>>,
    /// Files that have comments but no change. They follow the changed ones.
    unchanged_files: Vec<FileDiff>,
    /// The row at which each file starts, followed by the total number of rows.
    file_starts: Vec<usize>,
    pub notes: BTreeMap<usize, Vec<NoteRow>>,
    /// The width at which a line of code wraps.
    pub code_width: usize,
}

impl DiffRows {
    pub fn new() -> Self {
        Self {
            changes: None,
            unchanged_files: Vec::new(),
            file_starts: vec![0],
            notes: BTreeMap::new(),
            code_width: usize::MAX,
        }
    }

    pub fn changes(&self) -> Option<&Arc<Result<Changes>>> {
        self.changes.as_ref()
    }

    pub fn set_changes(&mut self, changes: Arc<Result<Changes>>) {
        self.changes = Some(changes);
        self.number_rows();
    }

    /// Gives a title to each of these paths that the diff lacks.
    pub fn include_files<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        self.unchanged_files.clear();
        for path in paths {
            if self.find_file(path).is_none() {
                self.unchanged_files.push(FileDiff {
                    path: path.to_owned(),
                    renamed_from: None,
                    notes: vec!["not changed".into()],
                    is_state: false,
                    added: 0,
                    removed: 0,
                    lines: Vec::new(),
                    change: Fingerprint::default(),
                });
            }
        }
        self.number_rows();
    }

    fn number_rows(&mut self) {
        let mut file_starts = vec![0];
        let mut row_count = 0;
        for file in self.files() {
            row_count += file.lines.len() + EXTRA_ROWS_PER_FILE;
            file_starts.push(row_count);
        }
        self.file_starts = file_starts;
    }

    pub fn changed_files(&self) -> &[FileDiff] {
        match self.changes.as_deref() {
            Some(Ok(changes)) => &changes.files,
            _ => &[],
        }
    }

    fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.changed_files().iter().chain(&self.unchanged_files)
    }

    pub fn file_count(&self) -> usize {
        self.file_starts.len() - 1
    }

    pub fn file(&self, index: usize) -> &FileDiff {
        let changed = self.changed_files();
        changed
            .get(index)
            .unwrap_or_else(|| &self.unchanged_files[index - changed.len()])
    }

    /// Returns the index of the file that has this path, or had it before it was renamed.
    pub fn find_file(&self, path: &Path) -> Option<usize> {
        let was_renamed = |file: &FileDiff| file.renamed_from.as_deref() == Some(path);
        let index = self.files().position(|file| file.path == path);
        index.or_else(|| self.files().position(was_renamed))
    }

    pub fn title_row(&self, file_index: usize) -> usize {
        self.file_starts[file_index]
    }

    pub fn line_row(&self, file_index: usize, line_index: usize) -> usize {
        self.title_row(file_index) + 1 + line_index
    }

    pub fn len(&self) -> usize {
        self.file_starts.last().copied().unwrap_or(0)
    }

    /// Returns what a row shows, or `None` past the end of the diff.
    pub fn get(&self, row: usize) -> Option<DiffRow> {
        if row >= self.len() {
            return None;
        }
        let file_index = self.file_starts.partition_point(|start| *start <= row) - 1;
        let part = match row - self.file_starts[file_index] {
            0 => FilePart::Title,
            offset if offset > self.file(file_index).lines.len() => FilePart::Gap,
            offset => FilePart::Line(offset - 1),
        };
        Some(DiffRow { file_index, part })
    }

    /// Returns the line of code in a row, if it shows one.
    pub fn code(&self, row: usize) -> Option<&DiffLine> {
        let DiffRow { file_index, part } = self.get(row)?;
        let FilePart::Line(index) = part else {
            return None;
        };
        Some(&self.file(file_index).lines[index]).filter(|line| line.kind != LineKind::Hunk)
    }

    /// Returns whether the row goes on with a long line that the row above it began.
    pub fn is_continuation(&self, row: usize) -> bool {
        self.code(row).is_some_and(|line| line.number == 0)
    }

    /// Returns the row in which the line that `row` belongs to ends.
    pub fn end_of_line(&self, mut row: usize) -> usize {
        while self.is_continuation(row + 1) {
            row += 1;
        }
        row
    }

    pub fn is_gap(&self, position: Position) -> bool {
        self.get(position.row)
            .is_some_and(|row| row.part == FilePart::Gap)
    }

    pub fn note(&self, position: Position) -> Option<&NoteRow> {
        let index = position.below.checked_sub(1)?;
        self.notes.get(&position.row)?.get(index)
    }

    /// Returns every note's row with its position, from the top down.
    pub fn all_notes(&self) -> impl DoubleEndedIterator<Item = (Position, &NoteRow)> {
        self.notes.iter().flat_map(|(&row, notes)| {
            notes.iter().enumerate().map(move |(index, note)| {
                let below = index + 1;
                (Position { row, below }, note)
            })
        })
    }

    /// Returns the position of the last note below a row, or else that of the row.
    pub fn foot_of(&self, row: usize) -> Position {
        let below = self.notes.get(&row).map_or(0, Vec::len);
        Position { row, below }
    }

    /// The very last row is a gap, so the diff ends before it.
    pub fn last(&self) -> Position {
        self.foot_of(self.len().saturating_sub(EXTRA_ROWS_PER_FILE))
    }

    /// Returns the nearest position that still exists, after the notes have changed.
    pub fn clamp(&self, position: Position) -> Position {
        position.min(self.foot_of(position.row)).min(self.last())
    }

    pub fn next(&self, position: Position) -> Option<Position> {
        if position >= self.last() {
            None
        } else if position < self.foot_of(position.row) {
            let below = position.below + 1;
            Some(Position { below, ..position })
        } else {
            Some(Position::of_row(position.row + 1))
        }
    }

    pub fn previous(&self, position: Position) -> Option<Position> {
        match position.below.checked_sub(1) {
            Some(below) => Some(Position { below, ..position }),
            None => Some(self.foot_of(position.row.checked_sub(1)?)),
        }
    }

    /// Returns how many rows of the screen a position takes. Only a long line takes more than one.
    pub fn height(&self, position: Position) -> usize {
        match self.code(position.row) {
            Some(line) if position.below == 0 => {
                text::fold(vec![span(&line.text, Role::Text)], self.code_width).len()
            }
            _ => 1,
        }
    }

    /// Goes down by about this many rows of the screen, and by at least one position.
    pub fn forward(&self, mut position: Position, screen_rows: usize) -> Position {
        let mut passed = 0;
        while let Some(next) = self.next(position) {
            let is_first_step = passed == 0;
            passed += self.height(position);
            if passed > screen_rows && !is_first_step {
                break;
            }
            position = next;
        }
        position
    }

    /// Goes up by at most this many rows of the screen.
    pub fn backward(&self, mut position: Position, screen_rows: usize) -> Position {
        let mut passed = 0;
        while let Some(previous) = self.previous(position) {
            passed += self.height(previous);
            if passed > screen_rows {
                break;
            }
            position = previous;
        }
        position
    }
}

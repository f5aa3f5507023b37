//! Keeps the operator's place in a diff of any length.
//!
//! The diff counts as one long run of rows: for each file its title, its lines and a gap. Only the
//! rows on screen are ever drawn or highlighted.

use std::collections::HashMap;
use std::iter::zip;
use std::path::Path;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::draw;
use crate::Result;
use crate::model::{Audit, Changes, FileDiff, LineKind, ObjectId, Source, Weakening};
use crate::pages::Row;
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, destination};

/// Lines are highlighted in chunks of this many.
pub(super) const CHUNK_LINES: usize = 120;
/// A jump to a weakened test shows this many rows above it.
const WEAKENING_CONTEXT_ROWS: usize = 4;
/// Besides its lines, each file takes a row for its title and a row for the gap after it.
const EXTRA_ROWS_PER_FILE: usize = 2;

/// A stretch of one file's lines that is highlighted in one go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DiffChunk {
    pub file_index: usize,
    /// The chunk starts at this multiple of [`CHUNK_LINES`].
    pub chunk_index: usize,
}

impl DiffChunk {
    fn containing(file_index: usize, line_index: usize) -> Self {
        Self {
            file_index,
            chunk_index: line_index / CHUNK_LINES,
        }
    }
}

/// What one row of the diff shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct DiffRow {
    pub file_index: usize,
    pub part: FilePart,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FilePart {
    Title,
    /// The line with this index in the file's diff.
    Line(usize),
    Gap,
}

/// One commit's diff, with its scroll position, its highlighting and its weakened tests.
pub struct DiffPane {
    commit: ObjectId,
    changes: Option<Arc<Result<Changes>>>,
    /// The row at which each file starts, followed by the total number of rows.
    file_starts: Vec<usize>,
    /// The first row on screen.
    top: usize,
    highlights: HashMap<DiffChunk, Vec<Row>>,
    audit: Arc<Audit>,
    /// The row of each weakening in the audit, or `None` if its file is not in the diff.
    weakening_rows: Vec<Option<usize>>,
    /// The index of the weakening that the operator last jumped to.
    current_weakening: Option<usize>,
}

impl DiffPane {
    /// Makes a pane that is still waiting for its changes.
    pub fn new(commit: ObjectId, audit: Arc<Audit>) -> Self {
        Self {
            commit,
            changes: None,
            file_starts: vec![0],
            top: 0,
            highlights: HashMap::new(),
            audit,
            weakening_rows: Vec::new(),
            current_weakening: None,
        }
    }

    pub fn commit(&self) -> &ObjectId {
        &self.commit
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.changes.is_some()
    }

    pub(super) fn changes(&self) -> Option<&Result<Changes>> {
        self.changes.as_deref()
    }

    pub(super) fn files(&self) -> &[FileDiff] {
        match self.changes() {
            Some(Ok(changes)) => &changes.files,
            _ => &[],
        }
    }

    pub(super) fn top(&self) -> usize {
        self.top
    }

    pub(super) fn row_count(&self) -> usize {
        self.file_starts.last().copied().unwrap_or(0)
    }

    /// Returns what a row shows, or `None` past the end of the diff.
    pub(super) fn row(&self, row: usize) -> Option<DiffRow> {
        let file_index = self.file_starts.partition_point(|start| *start <= row) - 1;
        let line_count = self.files().get(file_index)?.lines.len();
        let part = match row - self.file_starts[file_index] {
            0 => FilePart::Title,
            offset if offset > line_count => FilePart::Gap,
            offset => FilePart::Line(offset - 1),
        };
        Some(DiffRow { file_index, part })
    }

    /// Returns the index of the file at the top of the screen.
    pub(super) fn current_file(&self) -> usize {
        self.row(self.top).map_or(0, |row| row.file_index)
    }

    /// Returns the first line on screen that exists in the new version of the current file.
    pub(super) fn top_source(&self) -> Option<Source> {
        let row = self.row(self.top)?;
        let file = &self.files()[row.file_index];
        let first_index = match row.part {
            FilePart::Line(index) => index,
            FilePart::Title | FilePart::Gap => 0,
        };
        let line_number = file.lines[first_index..]
            .iter()
            .find(|line| line.kind != LineKind::Removed && line.number > 0)
            .map_or(1, |line| line.number);
        Some(Source::new(&file.path.as_path().into(), line_number))
    }

    pub fn set_changes(&mut self, changes: Arc<Result<Changes>>) {
        self.changes = Some(changes);

        let mut file_starts = vec![0];
        let mut row_count = 0;
        for file in self.files() {
            row_count += file.lines.len() + EXTRA_ROWS_PER_FILE;
            file_starts.push(row_count);
        }
        self.file_starts = file_starts;

        let weakenings = self.audit.weakened.iter();
        self.weakening_rows = weakenings
            .map(|weakening| self.find_row(weakening))
            .collect();
        // The operator may have jumped to a weakening before the diff arrived.
        self.scroll_to_current_weakening();
    }

    /// Scrolls, or goes left and right from file to file. `height` is the number of rows on screen.
    pub fn navigate(&mut self, movement: Movement, height: usize) {
        let file_index = self.current_file();
        let file_start = self.file_starts[file_index];
        let is_last_file = file_index + 1 >= self.files().len();
        // The very last row is a gap, so scrolling stops at the row before it.
        let max_top = self.row_count().saturating_sub(2);
        self.top = match movement {
            Movement::Right if is_last_file => self.top,
            Movement::Right => self.file_starts[file_index + 1],
            Movement::Left if self.top > file_start => file_start,
            Movement::Left => self.file_starts[file_index.saturating_sub(1)],
            Movement::Bottom => self.row_count().saturating_sub(height),
            _ => destination(movement, self.top, max_top, height).unwrap_or(self.top),
        };
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, title: Row) {
        draw::diff(self, canvas, area, title);
    }

    pub(super) fn weakenings_at(&self, row: usize) -> impl Iterator<Item = &Weakening> {
        zip(&self.audit.weakened, &self.weakening_rows)
            .filter(move |(_, weakening_row)| **weakening_row == Some(row))
            .map(|(weakening, _)| weakening)
    }

    /// Jumps to the next weakened test, and after the last one back to the first.
    pub fn go_to_next_weakening(&mut self) {
        let next = self.current_weakening.map_or(0, |index| index + 1);
        self.current_weakening = next.checked_rem(self.audit.weakened.len());
        self.scroll_to_current_weakening();
    }

    fn scroll_to_current_weakening(&mut self) {
        if let Some(index) = self.current_weakening
            && let Some(&Some(row)) = self.weakening_rows.get(index)
            && let Some(DiffRow { file_index, .. }) = self.row(row)
        {
            let file_start = self.file_starts[file_index];
            self.top = row.saturating_sub(WEAKENING_CONTEXT_ROWS).max(file_start);
        }
    }

    /// Returns the row of a weakening's line. Failing that, it returns the nearest line that the
    /// diff shows, and failing that the title of the file.
    fn find_row(&self, weakening: &Weakening) -> Option<usize> {
        let path = Path::new(&*weakening.file);
        let file_index = self
            .files()
            .iter()
            .position(|file| file.path == path || file.renamed_from.as_deref() == Some(path))?;

        let lines = self.files()[file_index].lines.iter().enumerate();
        let nearest = lines
            .filter(|(_, line)| line.kind != LineKind::Hunk && line.number > 0)
            .min_by_key(|(_, line)| {
                let is_in_other_version = (line.kind == LineKind::Removed) != weakening.removed;
                (is_in_other_version, line.number.abs_diff(weakening.line))
            });
        let offset = nearest.map_or(0, |(line_index, _)| line_index + 1);
        Some(self.file_starts[file_index] + offset)
    }

    /// Returns the effect that highlights the first chunk on screen that is still plain.
    pub fn highlight_visible(&self, shared: &mut Shared) -> Option<Effect> {
        let changes = self.changes.as_ref()?;
        let visible_rows = self.top..self.top + usize::from(shared.size.height);
        let chunk = visible_rows
            .filter_map(|row| self.chunk_at(row))
            .find(|chunk| !self.highlights.contains_key(chunk))?;
        shared.diffs.highlight(&self.commit, changes, chunk)
    }

    fn chunk_at(&self, row: usize) -> Option<DiffChunk> {
        let row = self.row(row)?;
        match row.part {
            FilePart::Line(line_index) => Some(DiffChunk::containing(row.file_index, line_index)),
            FilePart::Title | FilePart::Gap => None,
        }
    }

    /// Keeps a highlighted chunk, unless it belongs to the diff of another commit.
    pub fn receive_highlights(&mut self, commit: &ObjectId, chunk: DiffChunk, rows: Vec<Row>) {
        if self.commit == *commit {
            self.highlights.insert(chunk, rows);
        }
    }

    /// Returns a line with its syntax highlighted, or `None` if it is to be drawn plain.
    pub(super) fn highlighted_line(&self, file_index: usize, line_index: usize) -> Option<&Row> {
        let chunk = DiffChunk::containing(file_index, line_index);
        let row = self.highlights.get(&chunk)?.get(line_index % CHUNK_LINES);
        row.filter(|row| !row.is_empty())
    }
}

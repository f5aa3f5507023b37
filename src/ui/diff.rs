//! A position in a diff of any length. Only the rows on screen are ever drawn or highlighted.

use std::collections::HashMap;
use std::sync::Arc;

use super::keys::Action;
use super::scroll::moved;
use crate::Result;
use crate::model::{Audit, Changes, FileDiff, LineKind, ObjectId, Weakening};
use crate::pages::Row;

/// How many lines are highlighted at a time.
pub const CHUNK_LINES: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Chunk {
    pub file: usize,
    pub index: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DiffRow {
    Title,
    Line(usize),
    Gap,
}

#[derive(Debug)]
pub struct DiffView {
    pub commit: ObjectId,
    pub changes: Option<Arc<Result<Changes>>>,
    /// The row at which each file starts, and then the end.
    starts: Vec<usize>,
    pub top: usize,
    pub highlights: HashMap<Chunk, Vec<Row>>,
    audit: Arc<Audit>,
    /// The row of each of its weakenings, and the one that was last jumped to.
    marked: Vec<usize>,
    visited: Option<usize>,
}

impl DiffView {
    pub fn new(commit: ObjectId, audit: Arc<Audit>) -> Self {
        let (changes, top, highlights, marked, visited) = Default::default();
        Self {
            commit,
            changes,
            starts: vec![0],
            top,
            highlights,
            audit,
            marked,
            visited,
        }
    }

    /// The weakenings that stand at a row.
    pub fn weakenings_at(&self, row: usize) -> impl Iterator<Item = &Weakening> {
        self.audit
            .weakened
            .iter()
            .zip(&self.marked)
            .filter(move |(_, own)| **own == row)
            .map(|(own, _)| own)
    }

    pub fn go_to_next_weakening(&mut self) {
        self.visited = self
            .visited
            .map_or(0, |last| last + 1)
            .checked_rem(self.audit.weakened.len());
        self.show_visited();
    }

    fn show_visited(&mut self) {
        const CONTEXT: usize = 4;
        if let Some((row, (file, _))) = self
            .visited
            .and_then(|at| self.marked.get(at))
            .and_then(|row| Some((*row, self.row(*row)?)))
        {
            self.top = row.saturating_sub(CONTEXT).max(self.starts[file]);
        }
    }

    /// Its own line, else the nearest that the diff shows, else its file's title.
    fn row_of(&self, own: &Weakening) -> Option<usize> {
        let was = format!("was {}", own.file);
        let at = self
            .files()
            .iter()
            .position(|file| file.path.as_os_str() == &*own.file || file.notes.contains(&was))?;
        let lines = self.files()[at]
            .lines
            .iter()
            .enumerate()
            .filter(|(_, line)| line.kind != LineKind::Hunk && line.number > 0);
        let nearest = lines.min_by_key(|(_, line)| {
            (
                (line.kind == LineKind::Removed) != own.removed,
                line.number.abs_diff(own.line),
            )
        });
        Some(self.starts[at] + nearest.map_or(0, |(line, _)| line + 1))
    }

    pub fn fill(&mut self, changes: Arc<Result<Changes>>) {
        self.changes = Some(changes);
        let ends = self.files().iter().scan(0, |end, file| {
            *end += file.lines.len() + 2;
            Some(*end)
        });
        self.starts = [0].into_iter().chain(ends).collect();
        self.marked = self
            .audit
            .weakened
            .iter()
            .map(|own| self.row_of(own).unwrap_or(usize::MAX))
            .collect();
        self.show_visited();
    }

    pub fn files(&self) -> &[FileDiff] {
        self.changes
            .as_deref()
            .and_then(|changes| changes.as_ref().ok())
            .map_or(&[], |changes| &changes.files)
    }

    pub fn len(&self) -> usize {
        self.starts.last().copied().unwrap_or(0)
    }

    /// The file that a row belongs to, and its part in it.
    pub fn row(&self, at: usize) -> Option<(usize, DiffRow)> {
        let file = self.starts.partition_point(|start| *start <= at) - 1;
        let row = match (at - self.starts[file]).checked_sub(1) {
            line if line == Some(self.files().get(file)?.lines.len()) => DiffRow::Gap,
            Some(line) => DiffRow::Line(line),
            None => DiffRow::Title,
        };
        Some((file, row))
    }

    pub fn file(&self) -> usize {
        self.row(self.top).map_or(0, |(file, _)| file)
    }

    pub fn go(&mut self, action: Action, height: usize) -> bool {
        let (file, last_file) = (self.file(), self.files().len().saturating_sub(1));
        self.top = match action {
            Action::Right if file == last_file => self.top,
            Action::Right => self.starts[file + 1],
            Action::Left if self.top > self.starts[file] => self.starts[file],
            Action::Left => self.starts[file.saturating_sub(1)],
            Action::Bottom => self.len().saturating_sub(height),
            _ => match moved(action, self.top, self.len().saturating_sub(2), height) {
                Some(top) => top,
                None => return false,
            },
        };
        true
    }

    /// The first chunk on screen that has not been highlighted.
    pub fn plain_chunk(&self, height: usize) -> Option<Chunk> {
        (self.top..self.top + height)
            .filter_map(|at| self.row(at))
            .find_map(|(file, row)| match row {
                DiffRow::Line(line) => Some(Chunk {
                    file,
                    index: line / CHUNK_LINES,
                })
                .filter(|chunk| !self.highlights.contains_key(chunk)),
                DiffRow::Title | DiffRow::Gap => None,
            })
    }
}

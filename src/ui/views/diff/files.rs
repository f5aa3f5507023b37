//! The list of a diff's files, and which of them the operator has seen.

use std::collections::HashMap;
use std::path::PathBuf;

use ratatui::layout::Rect;

use super::draw::Overlay;
use super::pane::DiffPane;
use super::rows::DiffRows;
use crate::model::{FileDiff, Fingerprint, SeenFile};
use crate::pages::{Role, Row, span, text};
use crate::ui::widgets::{Canvas, ListCursor, layout};

const FILE_LIST_WIDTH: u16 = 40;

/// Tells which files count as seen.
#[derive(Default)]
pub struct SeenFiles {
    /// The change that the whole diff makes to each file. A mark is about that, in either view.
    changes: HashMap<PathBuf, Fingerprint>,
    /// The marks that the board shows.
    recorded: HashMap<String, Fingerprint>,
    /// The marks that were set or cleared in this view, which the board may not show yet.
    pending: HashMap<String, Option<Fingerprint>>,
}

impl SeenFiles {
    pub fn set_whole_diff(&mut self, files: &[FileDiff]) {
        let changes = files.iter().map(|file| (file.path.clone(), file.change));
        self.changes = changes.collect();
    }

    pub fn set_recorded(&mut self, recorded: &HashMap<String, Fingerprint>) {
        self.recorded.clone_from(recorded);
        self.pending
            .retain(|path, mark| recorded.get(path) != mark.as_ref());
    }

    pub fn forget_pending(&mut self) {
        self.pending.clear();
    }

    /// Returns the mark that would make a file count as seen.
    fn mark_for(&self, file: &FileDiff) -> SeenFile {
        SeenFile {
            path: file.path.to_string_lossy().into_owned(),
            change: self.changes.get(&file.path).copied().unwrap_or(file.change),
        }
    }

    pub fn contains(&self, file: &FileDiff) -> bool {
        let wanted = self.mark_for(file);
        let recorded = self.recorded.get(&wanted.path).copied();
        self.pending.get(&wanted.path).copied().unwrap_or(recorded) == Some(wanted.change)
    }

    pub fn insert(&mut self, file: &FileDiff) -> SeenFile {
        let mark = self.mark_for(file);
        self.pending.insert(mark.path.clone(), Some(mark.change));
        mark
    }

    /// Clears a file's mark, and returns its path.
    pub fn remove(&mut self, file: &FileDiff) -> String {
        let path = self.mark_for(file).path;
        self.pending.insert(path.clone(), None);
        path
    }

    /// Returns the first unseen file after this one, going round from the last to the first.
    pub fn next_unseen(&self, rows: &DiffRows, file_index: usize) -> Option<usize> {
        let mut others = (file_index + 1..rows.file_count()).chain(0..file_index);
        others.find(|index| !self.contains(rows.file(*index)))
    }
}

/// The places of the list of files and of the diff. A narrow window shows only one of them.
pub struct DiffAreas {
    pub list: Option<Rect>,
    pub diff: Option<Rect>,
}

impl DiffAreas {
    pub fn new(area: Rect, is_picking_file: bool) -> Self {
        if area.width >= layout::SIDE_BY_SIDE_WIDTH {
            let width = FILE_LIST_WIDTH;
            return Self {
                list: Some(Rect { width, ..area }),
                diff: Some(layout::indent(area, width + 1)),
            };
        }
        Self {
            list: is_picking_file.then_some(area),
            diff: (!is_picking_file).then_some(area),
        }
    }
}

/// The current file stays in the middle of the list, except near either end.
pub fn list_cursor(diff: &DiffPane, pane: Rect) -> Option<ListCursor> {
    let height = layout::content_height(pane);
    let mut cursor = ListCursor::on_row(diff.current_file()?);
    let max_top = diff.rows.file_count().saturating_sub(height);
    cursor.top = cursor.selected.saturating_sub(height / 2).min(max_top);
    Some(cursor)
}

pub fn draw_list(diff: &DiffPane, canvas: &mut Canvas, pane: Rect, overlay: &Overlay) {
    let file_count = diff.rows.file_count();
    let title = if overlay.is_picking_file {
        "Pick a file"
    } else {
        "Files"
    };
    let mut remark = Row::new();
    if overlay.seen_count > 0 {
        let text = format!(" {} of {file_count} seen", overlay.seen_count);
        remark.push(span(text, Role::Dim));
    }
    canvas.title(pane, [span(title, Role::Title)], remark);

    let Some(cursor) = list_cursor(diff, pane) else {
        return;
    };
    let area = layout::content(pane);
    let comment_starts = diff.comment_starts();
    canvas.list(area, cursor, file_count, |index| {
        let rows = diff.rows.title_row(index)..diff.rows.title_row(index + 1);
        let comments = comment_starts
            .iter()
            .filter(|start| rows.contains(&start.row));
        let file = diff.rows.file(index);
        let is_seen = overlay.is_seen(file);
        list_row(file, is_seen, comments.count(), area.width.into())
    });
}

fn list_row(file: &FileDiff, is_seen: bool, comment_count: usize, width: usize) -> Row {
    let name = file.path.file_name().unwrap_or_default();
    let folder = file.path.parent().unwrap_or(&file.path);
    let name_role = if file.is_state || is_seen {
        Role::Dim
    } else {
        Role::Text
    };
    let left = vec![
        span(if is_seen { "✓ " } else { "  " }, Role::Good),
        span(name.to_string_lossy(), name_role),
        span(format!("  {}", folder.display()), Role::Dim),
    ];

    let mut right = Row::new();
    if comment_count > 0 {
        right.push(span(format!(" ┃{comment_count}"), Role::Live));
    }
    right.push(span(format!(" +{}", file.added), Role::Added));
    right.push(span(format!(" −{}", file.removed), Role::Removed));
    text::spread(left, right, width)
}

//! Draws the visible part of a diff, and beside it or in its place the list of its files.

use ratatui::layout::Rect;

use super::editor::CommentEditor;
use super::files::{self, DiffAreas, SeenFiles};
use super::highlight::HighlightedLine;
use super::pane::DiffPane;
use super::rows::{FilePart, NoteRow, Position};
use super::words;
use crate::model::{DiffLine, FileDiff, LineKind, ShownComment, count};
use crate::pages::{self, Role, Row, Span, brief, span, text};
use crate::ui::widgets::Canvas;
use crate::ui::widgets::layout::{self, nth_row};

/// The gutter holds a line's number and its sign, as in `   12 + `.
pub const GUTTER_WIDTH: usize = 8;
/// The mark of a note lines up with the signs in the gutter.
const SIGN_COLUMN: usize = 6;
/// In a narrower pane, the title row has no room to count comments and seen files.
const MIN_WIDTH_FOR_COUNTS: u16 = 70;

/// What a review adds to the drawing of a diff.
#[derive(Default)]
pub struct Overlay<'a> {
    pub comments: &'a [ShownComment],
    pub seen: Option<&'a SeenFiles>,
    pub seen_count: usize,
    pub editor: Option<&'a CommentEditor>,
    pub is_picking_file: bool,
}

impl Overlay<'_> {
    pub fn is_seen(&self, file: &FileDiff) -> bool {
        self.seen.is_some_and(|seen| seen.contains(file))
    }
}

pub fn diff(diff: &DiffPane, canvas: &mut Canvas, area: Rect, title: Row, overlay: &Overlay) {
    let areas = DiffAreas::new(area, overlay.is_picking_file);
    if let Some(list) = areas.list {
        files::draw_list(diff, canvas, list, overlay);
    }
    let Some(pane) = areas.diff else {
        return;
    };
    canvas.divider(pane);

    let mut counts = Vec::new();
    if pane.width >= MIN_WIDTH_FOR_COUNTS && !overlay.comments.is_empty() {
        counts.push(count(overlay.comments.len(), "comment"));
    }
    if pane.width >= MIN_WIDTH_FOR_COUNTS && overlay.seen_count > 0 && areas.list.is_none() {
        counts.push(format!("{} seen", overlay.seen_count));
    }
    if let Some(index) = diff.current_file() {
        counts.push(format!("file {} of {}", index + 1, diff.rows.file_count()));
    }
    let remark = (!counts.is_empty()).then(|| span(format!(" {}", counts.join(" · ")), Role::Dim));
    canvas.title(pane, title, Row::from_iter(remark));

    let area = layout::content(pane);
    match diff.rows.changes().map(|changes| &**changes) {
        None => canvas.placeholder(area, "Reading the diff…"),
        Some(Err(error)) => canvas.paragraph(area, &error.to_string(), Role::Bad),
        Some(Ok(_)) if diff.rows.file_count() == 0 => {
            canvas.placeholder(area, "No file is changed.");
        }
        Some(Ok(_)) => {
            let mut writer = DiffWriter {
                diff,
                overlay,
                canvas,
                area,
                next_row: 0,
                editor_area: None,
            };
            writer.visible_rows();
            canvas.scrollbar(area, diff.top().row, diff.rows.len());
        }
    }
}

/// Fills an area from the top down. One row of the diff may take several rows of the screen.
struct DiffWriter<'a, 'frame> {
    diff: &'a DiffPane,
    overlay: &'a Overlay<'a>,
    canvas: &'a mut Canvas<'frame>,
    area: Rect,
    next_row: usize,
    /// The rows that have been kept free for the comment that is being typed.
    editor_area: Option<Rect>,
}

impl DiffWriter<'_, '_> {
    fn visible_rows(&mut self) {
        let diff = self.diff;
        // The file's name stays in view while its lines scroll.
        if !diff.is_title(diff.top())
            && let Some(top) = diff.rows.get(diff.top().row)
        {
            self.file_title(diff.rows.file(top.file_index));
        }

        for position in diff.positions_from_top() {
            if self.next_row >= usize::from(self.area.height) {
                break;
            }
            let first_row = self.next_row;
            self.position(position);
            self.mark(position, first_row);
        }
        if let (Some(editor), Some(area)) = (self.overlay.editor, self.editor_area) {
            editor.draw(self.canvas, layout::indent(area, GUTTER_WIDTH as u16));
        }
    }

    fn position(&mut self, position: Position) {
        let diff = self.diff;
        if let Some(note) = diff.rows.note(position) {
            return self.note(note);
        }
        let Some(row) = diff.rows.get(position.row) else {
            return;
        };
        let file = diff.rows.file(row.file_index);
        match row.part {
            FilePart::Title => self.file_title(file),
            FilePart::Line(index) => {
                let highlighted = diff.highlighted_line(row.file_index, index);
                self.line(&file.lines[index], highlighted);
            }
            FilePart::Gap => self.write(&[]),
        }
    }

    /// Marks the cursor and the selected range. Only the margin and the gutter are restyled, so
    /// that the line's own colours and its changed words still show.
    fn mark(&mut self, position: Position, first_row: usize) {
        let diff = self.diff;
        let is_cursor = diff.cursor() == Some(position) && !self.overlay.is_picking_file;
        let is_selected = diff.is_selecting()
            && position.below == 0
            && diff
                .selected_rows()
                .is_some_and(|rows| rows.contains(&position.row));
        if !is_cursor && !is_selected {
            return;
        }
        for index in first_row..self.next_row {
            let mut marked = nth_row(self.area, index);
            if !diff.is_title(position) {
                marked.width = SIGN_COLUMN as u16 - 1;
            }
            let sign = match (is_cursor && index == first_row, is_selected) {
                (true, _) => "▸",
                (false, true) => "│",
                (false, false) => " ",
            };
            self.canvas.mark_with(marked, sign);
        }
    }

    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn write(&mut self, row: &[Span]) {
        self.canvas.row(nth_row(self.area, self.next_row), row);
        self.next_row += 1;
    }

    fn file_title(&mut self, file: &FileDiff) {
        let mut row = Row::new();
        if self.overlay.is_seen(file) {
            row.push(span("✓ seen  ", Role::Good));
        }
        let mut name = brief::file_row(file, self.width() - text::row_width(&row));
        if let Some(path) = name.first_mut() {
            path.role = Role::Title;
        }
        row.extend(name);
        self.write(&row);
    }

    /// Writes a line. A long one wraps, because what runs off the edge goes unread.
    fn line(&mut self, line: &DiffLine, highlighted: Option<&HighlightedLine>) {
        let (sign, gutter_role, background) = match line.kind {
            LineKind::Added => ('+', Role::Added, Some(Role::AddedLine)),
            LineKind::Removed => ('−', Role::Removed, Some(Role::RemovedLine)),
            LineKind::Context => (' ', Role::Dim, None),
            LineKind::Hunk => return self.hunk_header(line),
        };
        let code = match highlighted {
            Some(highlighted) if !highlighted.syntax.is_empty() => highlighted.syntax.clone(),
            _ if line.kind == LineKind::Removed => vec![span(&line.text, Role::Removed)],
            _ => vec![span(&line.text, Role::Text)],
        };

        let mut offset = 0;
        for (index, code) in text::fold(code, self.width() - GUTTER_WIDTH)
            .iter()
            .enumerate()
        {
            let number = if index == 0 && line.number > 0 {
                line.number.to_string()
            } else {
                String::new()
            };
            let area = nth_row(self.area, self.next_row);
            if let Some(role) = background {
                self.canvas.restyle(area, self.canvas.style(role));
            }
            let gutter = span(format!("{number:>5} {sign} "), gutter_role);
            let code_area = layout::indent(area, text::width(gutter.text()) as u16);
            self.write(&[gutter]);
            self.canvas.row(code_area, code);

            let shown: String = code.iter().map(Span::text).collect();
            let changed_words = highlighted.map_or(&[][..], |line| &line.changed_words);
            for word in words::within(changed_words, offset..offset + shown.len()) {
                if let (Some(before), Some(word)) = (shown.get(..word.start), shown.get(word)) {
                    self.changed_word(code_area, before, word, line.kind);
                }
            }
            offset += shown.len();
        }
    }

    fn changed_word(&mut self, row: Rect, before: &str, word: &str, kind: LineKind) {
        let role = if kind == LineKind::Added {
            Role::AddedWord
        } else {
            Role::RemovedWord
        };
        let mut area = layout::indent(row, text::width(before) as u16);
        area.width = area.width.min(text::width(word) as u16);
        self.canvas.restyle(area, self.canvas.style(role));
    }

    fn hunk_header(&mut self, line: &DiffLine) {
        let row = vec![text::spaces(GUTTER_WIDTH), span(&line.text, Role::Dim)];
        self.write(&text::cut(row, self.width()));
    }

    fn note(&mut self, note: &NoteRow) {
        let mut row = vec![text::spaces(SIGN_COLUMN)];
        match note {
            NoteRow::Weakening(remark) => row.extend_from_slice(remark),
            NoteRow::Comment {
                index, row: words, ..
            } => {
                let shown = self.overlay.comments.get(*index);
                let role = shown.map_or(Role::Live, |shown| pages::comment::role(shown.state));
                row.push(span("┃ ", role));
                row.extend_from_slice(words);
            }
            NoteRow::Editor => {
                row.push(span("┃ ", Role::Key));
                let area = nth_row(self.area, self.next_row);
                self.editor_area = Some(self.editor_area.map_or(area, |above| above.union(area)));
            }
        }
        self.write(&row);
    }
}

//! Draws the visible part of a diff, and in a wide window the list of its files.

use ratatui::layout::Rect;

use super::pane::{DiffPane, FilePart};
use crate::model::{DiffLine, FileDiff, LineKind, Weakening};
use crate::pages::{Role, Row, Span, brief, span, text};
use crate::ui::widgets::layout::{self, nth_row};
use crate::ui::widgets::{Canvas, ListCursor};

const FILE_LIST_WIDTH: u16 = 40;
/// The gutter holds a line's number and its sign, as in `   12 + `.
const GUTTER_WIDTH: usize = 8;
/// The mark of a weakened test lines up with the signs in the gutter.
const SIGN_COLUMN: usize = 6;

pub fn diff(diff: &DiffPane, canvas: &mut Canvas, area: Rect, title: Row) {
    let mut pane = area;
    if area.width >= layout::SIDE_BY_SIDE_WIDTH {
        file_list(
            diff,
            canvas,
            Rect {
                width: FILE_LIST_WIDTH,
                ..area
            },
        );
        pane = layout::indent(area, FILE_LIST_WIDTH + 1);
        canvas.divider(pane);
    }

    let file_count = diff.files().len();
    let mut position = Row::new();
    if file_count > 0 {
        let text = format!(" file {} of {file_count}", diff.current_file() + 1);
        position.push(span(text, Role::Dim));
    }
    canvas.title(pane, title, position);

    let content = layout::content(pane);
    match diff.changes() {
        None => canvas.placeholder(content, "Reading the diff…"),
        Some(Err(error)) => canvas.paragraph(content, &error.to_string(), Role::Bad),
        Some(Ok(_)) if file_count == 0 => canvas.placeholder(content, "No file is changed."),
        Some(Ok(_)) => {
            visible_rows(diff, canvas, content);
            canvas.scrollbar(content, diff.top(), diff.row_count());
        }
    }
}

fn visible_rows(diff: &DiffPane, canvas: &mut Canvas, area: Rect) {
    let mut writer = DiffWriter {
        canvas,
        area,
        next_row: 0,
    };
    // The file's name stays in view while its lines scroll.
    if let Some(top) = diff.row(diff.top())
        && top.part != FilePart::Title
    {
        writer.file_title(&diff.files()[top.file_index]);
    }

    let mut position = diff.top();
    while !writer.is_full()
        && let Some(row) = diff.row(position)
    {
        let file = &diff.files()[row.file_index];
        match row.part {
            FilePart::Title => writer.file_title(file),
            FilePart::Line(index) => {
                let highlighted = diff.highlighted_line(row.file_index, index);
                writer.line(&file.lines[index], highlighted);
            }
            FilePart::Gap => writer.write(&[]),
        }
        for weakening in diff.weakenings_at(position) {
            writer.weakening(weakening);
        }
        position += 1;
    }
}

/// Fills an area from the top down. One row of the diff may take several rows of the screen.
struct DiffWriter<'a, 'frame> {
    canvas: &'a mut Canvas<'frame>,
    area: Rect,
    next_row: usize,
}

impl DiffWriter<'_, '_> {
    fn is_full(&self) -> bool {
        self.next_row >= usize::from(self.area.height)
    }

    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn write(&mut self, row: &[Span]) {
        self.canvas.row(nth_row(self.area, self.next_row), row);
        self.next_row += 1;
    }

    fn file_title(&mut self, file: &FileDiff) {
        let mut row = brief::file_row(file, self.width());
        if let Some(path) = row.first_mut() {
            path.role = Role::Title;
        }
        self.write(&row);
    }

    /// Writes a line. A long one wraps, because what runs off the edge goes unread.
    fn line(&mut self, line: &DiffLine, highlighted: Option<&Row>) {
        let (sign, gutter_role, background) = match line.kind {
            LineKind::Added => ('+', Role::Added, Some(Role::AddedLine)),
            LineKind::Removed => ('−', Role::Removed, Some(Role::RemovedLine)),
            LineKind::Context => (' ', Role::Dim, None),
            LineKind::Hunk => return self.hunk_header(line),
        };
        let code = match highlighted {
            Some(row) => row.clone(),
            None if line.kind == LineKind::Removed => vec![span(&line.text, Role::Removed)],
            None => vec![span(&line.text, Role::Text)],
        };

        let rows = text::fold(code, self.width() - GUTTER_WIDTH);
        for (index, mut row) in rows.into_iter().enumerate() {
            let number = if index == 0 && line.number > 0 {
                line.number.to_string()
            } else {
                String::new()
            };
            row.insert(0, span(format!("{number:>5} {sign} "), gutter_role));
            if let Some(role) = background {
                let style = self.canvas.style(role);
                self.canvas
                    .restyle(nth_row(self.area, self.next_row), style);
            }
            self.write(&row);
        }
    }

    fn hunk_header(&mut self, line: &DiffLine) {
        let row = vec![text::spaces(GUTTER_WIDTH), span(&line.text, Role::Dim)];
        self.write(&text::cut(row, self.width()));
    }

    fn weakening(&mut self, weakening: &Weakening) {
        let remark = format!("▲ weakened, {}/10: {}", weakening.rating, weakening.text);
        for mut row in text::wrap(vec![span(remark, Role::Bad)], self.width() - GUTTER_WIDTH) {
            row.insert(0, text::spaces(SIGN_COLUMN));
            self.write(&row);
        }
    }
}

fn file_list(diff: &DiffPane, canvas: &mut Canvas, pane: Rect) {
    canvas.title(pane, [span("Files", Role::Title)], []);
    let files = diff.files();
    if files.is_empty() {
        return;
    }

    // The current file stays in the middle of the list, except near either end.
    let area = layout::content(pane);
    let height = usize::from(area.height);
    let selected = diff.current_file();
    let max_top = files.len().saturating_sub(height);
    let top = selected.saturating_sub(height / 2).min(max_top);
    canvas.list(area, ListCursor { selected, top }, files.len(), |index| {
        text::cut(file_list_row(&files[index]), area.width.into())
    });
}

fn file_list_row(file: &FileDiff) -> Row {
    let name = file.path.file_name().unwrap_or_default();
    let folder = file.path.parent().unwrap_or(&file.path);
    let name_role = if file.is_state { Role::Dim } else { Role::Text };
    vec![
        span(name.to_string_lossy(), name_role),
        span(format!("  {}", folder.display()), Role::Dim),
    ]
}

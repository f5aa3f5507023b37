//! Draws rows of text into a frame, in the colours of the theme.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::widgets::Widget;

use super::layout::{self, nth_row};
use super::{ListCursor, Pager};
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, Span, span};
use crate::ui::theme::Theme;

/// The frame that is being drawn, together with the theme.
pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: &'a Theme) -> Self {
        Self { buffer, theme }
    }

    pub fn style(&self, role: Role) -> Style {
        self.theme.style(role)
    }

    /// Adds a style to the cells of an area, and leaves their text as it is.
    pub fn restyle(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    pub fn widget(&mut self, area: Rect, widget: impl Widget) {
        widget.render(area, self.buffer);
    }

    pub fn clear(&mut self, area: Rect) {
        let mut blank = Cell::EMPTY;
        blank.set_style(self.style(Role::Text));
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position] = blank.clone();
        }
    }

    /// Draws in the first row of an area. Whatever does not fit is clipped.
    pub fn row(&mut self, area: Rect, row: &[Span]) {
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return;
        }
        let mut x = area.x;
        for span in row {
            // The cells already have the style of plain text, and may have a background of their
            // own, as an added line of a diff does.
            let style = if span.role == Role::Text {
                Style::new()
            } else {
                self.style(span.role)
            };
            let room = usize::from(area.right() - x);
            let (end_x, _) = self.buffer.set_stringn(x, area.y, span.text(), room, style);
            x = end_x;
        }
    }

    pub fn rows(&mut self, area: Rect, rows: &[Row]) {
        for (index, row) in rows.iter().take(area.height.into()).enumerate() {
            self.row(nth_row(area, index), row);
        }
    }

    /// Draws a text that wraps at the area's width.
    pub fn paragraph(&mut self, area: Rect, text: &str, role: Role) {
        self.rows(area, &text::wrap(vec![span(text, role)], area.width.into()));
    }

    /// Draws a dim sentence in place of content that is missing.
    pub fn placeholder(&mut self, area: Rect, sentence: &str) {
        self.row(area, &[span(sentence, Role::Dim)]);
    }

    /// Draws a pane's first row: its title, a rule, and a remark at the far end.
    pub fn title(&mut self, pane: Rect, title: impl Into<Row>, remark: impl Into<Row>) {
        let remark = remark.into();
        // One space goes before the rule, and one cell at the end of the row stays empty.
        let room = usize::from(pane.width).saturating_sub(row_width(&remark) + 2);

        let mut row = vec![text::spaces(1)];
        row.extend(text::cut(title.into(), room.saturating_sub(1)));
        let rule = "─".repeat(room.saturating_sub(row_width(&row)));
        row.push(span(format!(" {rule}"), Role::Border));
        row.extend(remark);
        self.row(pane, &row);
    }

    /// Draws a line down the left side of a pane, if it stands to the right of another.
    pub fn divider(&mut self, pane: Rect) {
        if pane.x == 0 {
            return;
        }
        let column = Rect::new(pane.x - 1, pane.y, 1, pane.height);
        for index in 0..usize::from(pane.height) {
            self.row(nth_row(column, index), &[span("│", Role::Border)]);
        }
    }

    /// Draws a list of `len` rows with its selection and its scrollbar. `make_row` is called only
    /// for the indexes that are on screen.
    pub fn list(
        &mut self,
        area: Rect,
        cursor: ListCursor,
        len: usize,
        make_row: impl Fn(usize) -> Row,
    ) {
        for index in cursor.visible_rows(len, area.height.into()) {
            self.row(nth_row(area, index - cursor.top), &make_row(index));
        }
        if let Some(selected) = cursor.selection() {
            self.mark_selected(nth_row(area, selected - cursor.top));
        }
        self.scrollbar(area, cursor.top, len);
    }

    /// Draws the visible part of a page, with its selected item and its scrollbar.
    pub fn pager(&mut self, area: Rect, pager: &Pager) {
        self.rows(area, &pager.rows()[pager.top()..]);
        if let Some(row) = pager.selected_screen_row() {
            self.mark_selected(nth_row(area, row));
        }
        self.scrollbar(area, pager.top(), pager.rows().len());
    }

    /// Draws a pane that holds a title and a page.
    pub fn titled_pager(&mut self, pane: Rect, title: impl Into<Row>, pager: &Pager) {
        self.title(pane, title, []);
        self.pager(layout::content(pane), pager);
    }

    /// Marks a row that has been drawn, both with an arrow in the margin and by its style.
    pub fn mark_selected(&mut self, row: Rect) {
        self.mark_with(row, "▸");
    }

    /// Gives a row the style of the selection, and a sign in the margin.
    pub fn mark_with(&mut self, row: Rect, sign: &str) {
        let with_margins = Rect::new(row.x - 1, row.y, row.width + 2, row.height);
        self.row(with_margins, &[span(sign, Role::Key)]);

        let style = self.style(Role::Selected);
        // In reverse video, each colour of the text would become a patch of background.
        if style.add_modifier.contains(Modifier::REVERSED) {
            self.restyle(with_margins, Style::reset().patch(self.style(Role::Text)));
        }
        self.restyle(with_margins, style);
    }

    /// Draws a scrollbar in the margin to the right of an area, unless all `len` rows fit.
    pub fn scrollbar(&mut self, area: Rect, top: usize, len: usize) {
        let height = usize::from(area.height);
        if len <= height || height == 0 {
            return;
        }
        let max_top = len - height;
        let thumb_height = (height * height / len).max(1);
        let thumb_start = (top.min(max_top) * (height - thumb_height)).div_ceil(max_top);

        let column = Rect::new(area.right(), area.y, 1, area.height);
        for index in thumb_start..thumb_start + thumb_height {
            self.row(nth_row(column, index), &[span("▐", Role::Border)]);
        }
    }
}

/// Returns a tab for a pane's title. The open tab has brackets, so it stands out without colour.
pub fn tab_label(title: &str, is_open: bool) -> Span {
    if is_open {
        span(format!("[{title}]"), Role::Title)
    } else {
        span(format!(" {title} "), Role::Text)
    }
}

/// Returns the index of the tab at a point, where `tabs` are the title of `pane`.
pub fn tab_at(tabs: &[Span], pane: Rect, point: Position) -> Option<usize> {
    // A title starts after one space.
    let mut end = usize::from(pane.x) + 1;
    let index = tabs.iter().position(|tab| {
        end += text::width(tab.text());
        usize::from(point.x) < end
    });
    index.filter(|_| point.y == pane.y)
}

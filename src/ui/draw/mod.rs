//! Draws the console. Drawing only reads.

mod chrome;
mod dialogs;
mod launcher;
mod screens;
mod study;
mod views;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};

use super::app::App;
use super::layout;
use super::scroll::Pager;
use super::theme::Theme;
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, Span, span};

pub(super) use dialogs::question_rows;
pub(super) use launcher::split as launcher_split;

pub fn draw(app: &App, theme: &Theme, buffer: &mut Buffer) {
    let area = buffer.area;
    let mut canvas = Canvas { buffer, theme };
    canvas.clear(area);
    if area.width < layout::SMALLEST.width || area.height < layout::SMALLEST.height {
        return canvas.rows(
            area,
            &text::wrap(
                vec![span(
                    "loopdeck needs a window of at least 40×10.",
                    Role::Warn,
                )],
                area.width.into(),
            ),
        );
    }
    chrome::header(&mut canvas, app);
    match app.views.last() {
        Some(view) => views::view(&mut canvas, app, view),
        None => screens::screen(&mut canvas, app),
    }
    chrome::footer(&mut canvas, app);
    if let Some(dialog) = &app.dialog {
        dialogs::dialog(&mut canvas, app, dialog);
    }
}

struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
}

/// The `at`th row of an area, which is empty past the area's end.
fn nth_row(area: Rect, at: usize) -> Rect {
    let is_inside = at < usize::from(area.height);
    Rect {
        y: area.y + if is_inside { at as u16 } else { 0 },
        height: is_inside.into(),
        ..area
    }
}

impl Canvas<'_> {
    fn clear(&mut self, area: Rect) {
        let mut blank = ratatui::buffer::Cell::EMPTY;
        blank.set_style(self.theme.style(Role::Text));
        area.intersection(self.buffer.area)
            .positions()
            .for_each(|at| self.buffer[at] = blank.clone());
    }

    fn row(&mut self, area: Rect, row: &[Span]) {
        let area = area.intersection(self.buffer.area);
        let mut x = area.x;
        for span in row.iter().filter(|_| !area.is_empty()) {
            // The background of `text` is the screen's, and is there already.
            let style = if span.role == Role::Text {
                Style::new()
            } else {
                self.theme.style(span.role)
            };
            x = self
                .buffer
                .set_stringn(x, area.y, span.text(), (area.right() - x).into(), style)
                .0;
        }
    }

    fn rows(&mut self, area: Rect, rows: &[Row]) {
        rows.iter()
            .take(area.height.into())
            .enumerate()
            .for_each(|(at, row)| self.row(nth_row(area, at), row));
    }

    /// Marks a row that has been drawn, in the margin and by style.
    fn select(&mut self, row: Rect) {
        let whole = Rect {
            x: row.x - 1,
            width: row.width + 2,
            ..row
        };
        self.row(whole, &[span("▸", Role::Key)]);
        let style = self.theme.style(Role::Selected);
        // Reversed, each colour would become a patch of background.
        if style.add_modifier.contains(Modifier::REVERSED) {
            self.buffer
                .set_style(whole, Style::reset().patch(self.theme.style(Role::Text)));
        }
        self.buffer.set_style(whole, style);
    }

    /// A pane's first row: its title, a rule, and a remark at the far end.
    fn title(&mut self, pane: Rect, title: impl Into<Row>, remark: impl Into<Row>) {
        let (remark, width) = (remark.into(), usize::from(pane.width));
        let mut row = vec![text::spaces(1)];
        row.extend(text::cut(
            title.into(),
            width.saturating_sub(row_width(&remark) + 3),
        ));
        let rule = width.saturating_sub(row_width(&row) + row_width(&remark) + 2);
        row.push(span(format!(" {}", "─".repeat(rule)), Role::Border));
        row.extend(remark);
        self.row(nth_row(pane, 0), &row);
    }

    fn pager(&mut self, area: Rect, pager: &Pager) {
        self.rows(area, &pager.page.rows[pager.top..]);
        let selected = pager.item.and_then(|at| pager.page.items.get(at));
        if let Some(at) = selected.and_then(|item| item.rows.start.checked_sub(pager.top)) {
            self.select(nth_row(area, at));
        }
        self.scrollbar(area, pager.top, pager.page.rows.len());
    }

    /// In the margin to the right of `area`, where not all of `len` rows fit.
    fn scrollbar(&mut self, area: Rect, top: usize, len: usize) {
        let height = usize::from(area.height);
        if len <= height || height == 0 {
            return;
        }
        let thumb = (height * height / len).max(1);
        let start = (top.min(len - height) * (height - thumb)).div_ceil(len - height);
        for at in start..start + thumb {
            self.row(
                nth_row(
                    Rect {
                        x: area.right(),
                        width: 1,
                        ..area
                    },
                    at,
                ),
                &[span("▐", Role::Border)],
            );
        }
    }

    /// A line down the left side of a pane that stands beside another.
    fn divider(&mut self, pane: Rect) {
        for at in 0..if pane.x > 0 { pane.height.into() } else { 0 } {
            self.row(
                nth_row(
                    Rect {
                        x: pane.x - 1,
                        width: 1,
                        ..pane
                    },
                    at,
                ),
                &[span("│", Role::Border)],
            );
        }
    }
}

//! Turns the model into rows of text with roles. The console colours them, the commands print them
//! and the journal keeps them, so each page is written only once.

pub mod audit;
pub mod brief;
pub mod budget;
mod chart;
pub mod comment;
mod contract;
pub mod digest;
pub mod driven;
pub mod evidence;
pub mod history;
pub mod launch;
pub mod lists;
pub mod loop_outline;
pub mod markdown;
pub mod meanwhile;
pub mod queue;
pub mod run;
pub mod schedules;
pub mod text;

use std::fmt;
use std::ops::Range;

use chrono::Local;

use crate::model::{Source, Time};
pub use text::{Role, Row, Span, span};

/// A page is never narrower than this, so that its indents always leave room for some text.
const MIN_WIDTH: usize = 12;

/// A row with figures at its right edge is never wider than this, so that the eye can cross it.
const MAX_SPREAD_WIDTH: usize = 96;

/// This is more than a row can show. Longer text is cut to it first, so that it is not all measured.
const MAX_ROW_BYTES: usize = 400;

/// Rows of text, wrapped or cut to a width.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    pub width: usize,
    pub rows: Vec<Row>,
    /// The parts that the operator can select, and open in their files.
    pub items: Vec<PageItem>,
}

/// A stretch of rows that is selected as one.
#[derive(Debug, Clone, PartialEq)]
pub struct PageItem {
    pub rows: Range<usize>,
    /// The place in a file from which it came, if it has one.
    pub source: Option<Source>,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self {
            width: width.max(MIN_WIDTH),
            rows: vec![],
            items: vec![],
        }
    }

    /// Adds `body` with a hanging indent: it starts beside `lead`, and wraps to the same column.
    /// The lead is cut to two thirds of the page.
    pub fn hang(&mut self, lead: impl Into<Row>, body: impl Into<Row>) {
        let mut row = text::cut(lead.into(), self.width * 2 / 3);
        let indent = text::row_width(&row);
        for wrapped in text::wrap(body.into(), self.width - indent) {
            row.extend(wrapped);
            self.rows.push(row);
            row = vec![text::spaces(indent)];
        }
    }

    /// Adds one line, wrapped over as many rows as it needs.
    pub fn line(&mut self, body: impl Into<Row>) {
        self.hang([], body);
    }

    /// Adds text that may hold line breaks, and wraps each of its lines.
    pub fn text(&mut self, text: &str, role: Role) {
        for line in text.lines() {
            self.paragraph(line, role);
        }
    }

    /// Adds exactly one row, cut short if need be.
    pub fn row(&mut self, row: impl Into<Row>) {
        self.rows.push(text::cut(row.into(), self.width));
    }

    /// Adds a blank row, unless the page is empty or already ends with one.
    pub fn gap(&mut self) {
        if self.rows.last().is_some_and(|row| !row.is_empty()) {
            self.rows.push(vec![]);
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.row([span(title, Role::Title)]);
    }

    /// Makes one item of the rows that `fill` adds.
    pub fn item(&mut self, source: &Source, fill: impl FnOnce(&mut Self)) {
        let start = self.rows.len();
        fill(self);
        self.items.push(PageItem {
            rows: start..self.rows.len(),
            source: Some(source.clone()),
        });
    }

    /// Makes one item of the rows from `start` on, which came from no file.
    fn end_item(&mut self, start: usize) {
        self.items.push(PageItem {
            rows: start..self.rows.len(),
            source: None,
        });
    }

    /// Adds wrapped text that has one role throughout.
    pub fn paragraph(&mut self, text: impl AsRef<str>, role: Role) {
        self.line([span(text, role)]);
    }

    /// Adds at most `max_rows` of the rows that `fill` adds, and ends them with `…` if it adds more.
    fn clipped(&mut self, max_rows: usize, fill: impl FnOnce(&mut Self)) {
        let end = self.rows.len() + max_rows;
        fill(self);
        if self.rows.len() > end {
            self.rows.truncate(end);
            let mut last_row = self.rows.pop().unwrap_or_default();
            last_row.push(span("…", Role::Dim));
            self.row(last_row);
        }
    }

    /// Adds the rows of another page under a heading, or nothing if it has none.
    pub fn section(&mut self, title: &str, body: Self) {
        if !body.rows.is_empty() {
            self.heading(title);
            self.rows.extend(body.rows);
        }
    }

    /// Adds a paragraph that is indented by `cells`.
    fn indented(&mut self, cells: usize, text: impl AsRef<str>, role: Role) {
        self.hang([text::spaces(cells)], [span(text, role)]);
    }

    /// Adds a paragraph beside a dim label, which brings its own padding.
    fn labelled(&mut self, label: impl AsRef<str>, text: impl AsRef<str>, role: Role) {
        self.hang([span(label, Role::Dim)], [span(text, role)]);
    }

    /// Adds an indented field of the entry above it, with the label in a column.
    fn subfield(&mut self, label: &str, text: &str, role: Role) {
        self.labelled(format!("  {label:9}"), text, role);
    }

    /// Adds a paragraph behind a `!`.
    pub fn alert(&mut self, text: impl AsRef<str>, role: Role) {
        self.hang([span("! ", role)], [span(text, role)]);
    }

    /// Adds rows that are already wrapped, each behind the same prefix.
    fn prefixed(&mut self, prefix: &Span, rows: Vec<Row>) {
        for mut row in rows {
            row.insert(0, prefix.clone());
            self.rows.push(row);
        }
    }

    /// Adds a line of a command or of its output, set off by a bar. `wrap` breaks it into rows.
    fn quoted(&mut self, line: Span, wrap: fn(Row, usize) -> Vec<Row>) {
        let bar = span("  │ ", Role::Border);
        let rows = wrap(vec![line], self.width - text::width(bar.text()));
        self.prefixed(&bar, rows);
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in &self.rows {
            writeln!(f, "{}", text::plain(row).trim_end())?;
        }
        Ok(())
    }
}

/// Writes a time by the local clock, as in `Mon 2027-01-04 17:30`.
fn weekday_and_time(time: Time) -> impl fmt::Display {
    time.with_timezone(&Local).format("%a %F %H:%M")
}

/// Returns the last `max_items` of the items, or all of them if there are fewer.
fn tail<T>(items: &[T], max_items: usize) -> &[T] {
    &items[items.len().saturating_sub(max_items)..]
}

/// Returns the first `max_items` of the items, or all of them if there are fewer.
fn head<T>(items: &[T], max_items: usize) -> &[T] {
    &items[..items.len().min(max_items)]
}

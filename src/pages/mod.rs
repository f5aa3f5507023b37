//! The model as rows of text with roles. The console colours them, the commands print them and the
//! journal keeps them, so a brief is written once.

pub mod audit;
pub mod brief;
pub mod budget;
pub mod digest;
pub mod driven;
pub mod evidence;
pub mod history;
pub mod launch;
pub mod lists;
pub mod markdown;
pub mod meanwhile;
pub mod run;
pub mod schedules;
pub mod text;

use std::ops::Range;

use crate::model::Source;
pub use text::{Role, Row, Span, span};

/// A stretch of rows that came from one place in a file.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub rows: Range<usize>,
    pub source: Source,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    pub width: usize,
    pub rows: Vec<Row>,
    pub items: Vec<Item>,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self {
            width: width.max(12),
            rows: vec![],
            items: vec![],
        }
    }

    /// Wraps `body` beside `lead`, which is indented away on later rows.
    pub fn hang(&mut self, lead: impl Into<Row>, body: impl Into<Row>) {
        let mut lead = text::cut(lead.into(), self.width * 2 / 3);
        let indent = text::row_width(&lead);
        for row in text::wrap(body.into(), self.width - indent) {
            lead.extend(row);
            self.rows
                .push(std::mem::replace(&mut lead, vec![text::spaces(indent)]));
        }
    }

    pub fn line(&mut self, body: impl Into<Row>) {
        self.hang([], body);
    }

    /// Text that may hold line breaks.
    pub fn text(&mut self, text: &str, role: Role) {
        text.lines().for_each(|line| self.line([span(line, role)]));
    }

    /// One row, cut short if need be.
    pub fn row(&mut self, row: impl Into<Row>) {
        self.rows.push(text::cut(row.into(), self.width));
    }

    pub fn gap(&mut self) {
        if self.rows.last().is_some_and(|row| !row.is_empty()) {
            self.rows.push(vec![]);
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.row([span(title, Role::Title)]);
    }

    pub fn item(&mut self, source: &Source, fill: impl FnOnce(&mut Self)) {
        let start = self.rows.len();
        fill(self);
        self.items.push(Item {
            rows: start..self.rows.len(),
            source: source.clone(),
        });
    }
}

impl std::fmt::Display for Page {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.rows.iter().try_for_each(|row| {
            writeln!(
                f,
                "{}",
                row.iter().map(Span::text).collect::<String>().trim_end()
            )
        })
    }
}

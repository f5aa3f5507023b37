//! Shows one of a run's files as a page. Markdown is rendered, and other text is shown as it is.

use std::path::Path;
use std::sync::Arc;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::text::{self, fit, row_width, spaces};
use super::{Page, Role, Row, span};
use crate::model::{Source, first_line};

/// Code, and each level of a list, is indented by this many cells.
const INDENT: usize = 2;

/// Lists and quotes that are nested deeper than this are not indented any further.
const MAX_DEPTH: usize = 8;

/// A line whose first colon comes sooner than this is taken for a field, such as `branch: main`.
const FIELD_LABEL_LIMIT_BYTES: usize = 24;

const COLUMN_GAP: usize = 2;
const MIN_COLUMN_WIDTH: usize = 2;

/// A table's cells are never wrapped to fewer cells than this, since they could not be read.
const MIN_WRAPPED_WIDTH: usize = 14;

/// Adds a file to the page. Each block becomes an item, so that a line of the file can be found.
pub fn file(page: &mut Page, path: &Arc<Path>, content: &str) {
    let is_markdown = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    if content.contains('\0') {
        page.paragraph("This file is not text.", Role::Dim);
    } else if content.trim().is_empty() {
        page.paragraph("This file is empty.", Role::Dim);
    } else if is_markdown {
        render(page, path, content);
    } else {
        for (line, number) in content.lines().zip(1..) {
            let rows = text::fold(vec![span(line, Role::Text)], page.width);
            page.item(&Source::new(path, number), |page| page.rows.extend(rows));
        }
    }
}

fn render(page: &mut Page, path: &Arc<Path>, content: &str) {
    let mut renderer = Renderer {
        page,
        source: Source::new(path, 1),
        text: vec![],
        roles: vec![],
        lists: vec![],
        bullet: None,
        quote_depth: 0,
        is_in_code: false,
        table: vec![],
    };
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', content.as_bytes()).collect();

    for (event, range) in Parser::new_ext(content, options).into_offset_iter() {
        if renderer.text.is_empty() && !matches!(event, Event::End(_)) {
            renderer.source.line = line_ends.partition_point(|end| *end < range.start) as u32 + 1;
        }
        // Agents wrap their prose, but they put one field on each line and expect it to stay there.
        if event == Event::SoftBreak && is_field(first_line(&content[range.end..])) {
            renderer.handle(Event::HardBreak);
        } else {
            renderer.handle(event);
        }
    }
    renderer.flush();
}

fn is_field(line: &str) -> bool {
    line.find(':')
        .is_some_and(|colon| colon < FIELD_LABEL_LIMIT_BYTES)
}

/// Turns the parser's events into rows of a page.
struct Renderer<'a> {
    page: &'a mut Page,
    /// Where `text` starts in the file.
    source: Source,
    /// The text of the paragraph or table cell that is being read.
    text: Row,
    /// The roles of the open tags, innermost last.
    roles: Vec<Role>,
    /// The open lists, each with its next number if it is numbered.
    lists: Vec<Option<u64>>,
    /// The bullet of the list item that has begun, until its first line is written.
    bullet: Option<String>,
    quote_depth: usize,
    is_in_code: bool,
    /// The rows so far of the table that is being read.
    table: Vec<MarkdownTableRow>,
}

struct MarkdownTableRow {
    source: Source,
    cells: Vec<Row>,
}

impl Renderer<'_> {
    fn handle(&mut self, event: Event) {
        let role = self.roles.last().copied().unwrap_or(Role::Text);
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(code) | Event::Html(code) if self.is_in_code => {
                self.write_code(&code, role)
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text.push(span(text, role));
            }
            Event::Code(code) => self.text.push(span(code, Role::Code)),
            Event::SoftBreak => self.text.push(spaces(1)),
            Event::HardBreak => self.flush(),
            Event::TaskListMarker(is_done) => {
                let checkbox = if is_done { "[x] " } else { "[ ] " };
                self.text.push(span(checkbox, Role::Dim));
            }
            Event::Rule => {
                self.begin_block();
                self.page
                    .row([span("─".repeat(self.page.width), Role::Border)]);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.begin_block();
                let role = if level <= HeadingLevel::H2 {
                    Role::Title
                } else {
                    Role::Strong
                };
                self.roles.push(role);
            }
            Tag::CodeBlock(_) => self.begin_code(Role::Code),
            Tag::HtmlBlock | Tag::MetadataBlock(_) => self.begin_code(Role::Dim),
            Tag::Paragraph | Tag::Table(_) => self.begin_block(),
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.quote_depth += 1;
            }
            Tag::List(first_number) => {
                self.begin_block();
                self.lists.push(first_number);
            }
            Tag::Item => self.bullet = Some(self.next_bullet()),
            Tag::TableHead | Tag::TableRow => self.table.push(MarkdownTableRow {
                source: self.source.clone(),
                cells: vec![],
            }),
            Tag::Strong => self.roles.push(Role::Strong),
            Tag::Emphasis | Tag::Link { .. } | Tag::Image { .. } => self.roles.push(Role::Emphasis),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_)
            | TagEnd::CodeBlock
            | TagEnd::HtmlBlock
            | TagEnd::MetadataBlock(_) => {
                self.flush();
                self.roles.pop();
                self.is_in_code = false;
            }
            TagEnd::Paragraph | TagEnd::Item => self.flush(),
            TagEnd::BlockQuote(_) => self.quote_depth -= 1,
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.cells.push(std::mem::take(&mut self.text));
                }
            }
            TagEnd::Table => table(self.page, std::mem::take(&mut self.table)),
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image => {
                self.roles.pop();
            }
            _ => {}
        }
    }

    fn next_bullet(&mut self) -> String {
        let Some(Some(number)) = self.lists.last_mut() else {
            return "• ".into();
        };
        let bullet = format!("{number}. ");
        *number += 1;
        bullet
    }

    /// Ends the text so far, and leaves a blank row unless this is inside a list.
    fn begin_block(&mut self) {
        self.flush();
        if self.lists.is_empty() {
            self.page.gap();
        }
    }

    fn begin_code(&mut self, role: Role) {
        self.begin_block();
        self.roles.push(role);
        self.is_in_code = true;
    }

    fn write_code(&mut self, code: &str, role: Role) {
        for line in code.lines() {
            let rows = text::fold(vec![span(line, role)], self.page.width - INDENT);
            self.page
                .item(&self.source, |page| page.prefixed(&spaces(INDENT), rows));
            self.source.line += 1;
        }
    }

    /// Writes the text so far to the page, behind its quote marks, its indent and its bullet.
    fn flush(&mut self) {
        if self.text.is_empty() {
            return;
        }
        let depth = self.lists.len().min(MAX_DEPTH);
        let bullet = match self.bullet.take() {
            Some(bullet) => bullet,
            None if depth > 0 => " ".repeat(INDENT),
            None => String::new(),
        };
        let lead = [
            span("│ ".repeat(self.quote_depth.min(MAX_DEPTH)), Role::Border),
            spaces(depth.saturating_sub(1) * INDENT),
            span(bullet, Role::Dim),
        ];
        let text = std::mem::take(&mut self.text);
        self.page.item(&self.source, |page| page.hang(lead, text));
    }
}

/// Adds a table, whose first row is its header. The widest columns wrap until it fits. If even that
/// is too tight, each row becomes a list of its fields.
fn table(page: &mut Page, rows: Vec<MarkdownTableRow>) {
    let Some(header) = rows.first() else {
        return;
    };
    let full_widths: Vec<_> = (0..header.cells.len())
        .map(|column| full_column_width(&rows, column))
        .collect();
    let capped_widths = |cap: usize| full_widths.iter().map(move |width| cap.min(*width));

    let widest_cap = (MIN_WRAPPED_WIDTH..=page.width)
        .rev()
        .find(|cap| table_width(capped_widths(*cap)) <= page.width);
    match widest_cap {
        Some(cap) => table_as_columns(page, rows, &capped_widths(cap).collect::<Vec<_>>()),
        None => table_as_fields(page, rows),
    }
}

fn full_column_width(rows: &[MarkdownTableRow], column: usize) -> usize {
    rows.iter()
        .filter_map(|row| row.cells.get(column))
        .map(|cell| row_width(cell))
        .fold(MIN_COLUMN_WIDTH, usize::max)
}

fn table_width(column_widths: impl Iterator<Item = usize>) -> usize {
    let with_gaps: usize = column_widths.map(|width| width + COLUMN_GAP).sum();
    with_gaps.saturating_sub(COLUMN_GAP)
}

fn table_as_columns(page: &mut Page, rows: Vec<MarkdownTableRow>, widths: &[usize]) {
    let mut rows = rows.into_iter();
    if let Some(mut header) = rows.next() {
        for span in header.cells.iter_mut().flatten() {
            span.role = Role::Strong;
        }
        page.item(&header.source, |page| {
            wrapped_cells(page, header.cells, widths)
        });
        let rule = "─".repeat(table_width(widths.iter().copied()));
        page.row([span(rule, Role::Border)]);
    }
    for row in rows {
        page.item(&row.source, |page| wrapped_cells(page, row.cells, widths));
    }
}

/// Adds one row of a table. It takes as many lines as its tallest cell.
fn wrapped_cells(page: &mut Page, cells: Vec<Row>, widths: &[usize]) {
    let cells: Vec<_> = cells
        .into_iter()
        .zip(widths)
        .map(|(cell, width)| text::wrap(cell, *width))
        .collect();
    let height = cells.iter().map(Vec::len).max().unwrap_or(0);
    for line in 0..height {
        let parts: Vec<_> = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| fit(cell.get(line).cloned().unwrap_or_default(), *width))
            .collect();
        page.rows.push(parts.join(&spaces(COLUMN_GAP)));
    }
}

fn table_as_fields(page: &mut Page, rows: Vec<MarkdownTableRow>) {
    let mut rows = rows.into_iter();
    let Some(header) = rows.next() else {
        return;
    };
    let widest_label = header
        .cells
        .iter()
        .map(|cell| row_width(cell))
        .max()
        .unwrap_or(0);
    let label_width = widest_label.min(page.width / 3) + 1;
    let labels: Vec<_> = header
        .cells
        .iter()
        .map(|cell| fit([span(text::plain(cell), Role::Dim)], label_width))
        .collect();

    for row in rows {
        page.item(&row.source, |page| {
            for (label, cell) in labels.iter().zip(row.cells) {
                page.hang(label.clone(), cell);
            }
        });
        page.gap();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(content: &str, width: usize) -> Page {
        let mut page = Page::new(width);
        file(&mut page, &Path::new("report.md").into(), content);
        page
    }

    #[test]
    fn marks_become_layout() {
        let content = "# Title\nrun: `a`\nbranch: **b**\n\n- one two three four five\n  1. inner\n\n| id | what |\n|-|-|\n| 1 | a long cell that wraps |\n";
        let expected = "Title\n\nrun: a\nbranch: b\n\n• one two three four\n  five\n  1. inner\n\nid  what\n────────────────────\n1   a long cell that\n    wraps\n";
        let page = rendered(content, 20);
        assert_eq!(page.to_string(), expected);
        assert_eq!(
            page.items
                .iter()
                .filter_map(|item| Some(item.source.as_ref()?.line))
                .collect::<Vec<_>>(),
            [1, 2, 3, 5, 6, 8, 10]
        );
    }

    #[test]
    fn a_table_too_wide_becomes_fields() {
        let content = "| first | second |\n|-|-|\n| a rather long cell | another long cell |\n";
        assert_eq!(
            rendered(content, 26).to_string(),
            "first  a rather long cell\nsecond another long cell\n\n"
        );
    }
}

//! A run's file as a page: Markdown rendered, anything else as it is.

use std::path::Path;
use std::sync::Arc;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::text::{self, fit, spaces};
use super::{Page, Role, Row, span};
use crate::model::Source;

/// Each block is an item of the page, so that a line of the file can be found on it.
pub fn file(page: &mut Page, path: &Arc<Path>, content: &str) {
    if content.contains('\0') {
        page.line([span("This file is not text.", Role::Dim)]);
    } else if content.trim().is_empty() {
        page.line([span("This file is empty.", Role::Dim)]);
    } else if path
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    {
        render(page, path, content);
    } else {
        for (line, number) in content.lines().zip(1..) {
            page.item(&Source::new(path, number), |page| {
                page.rows
                    .extend(text::fold(vec![span(line, Role::Text)], page.width))
            });
        }
    }
}

struct Renderer<'a> {
    page: &'a mut Page,
    /// Where the text being gathered starts.
    source: Source,
    text: Row,
    roles: Vec<Role>,
    /// The open lists, each with its next number if it is numbered.
    lists: Vec<Option<u64>>,
    bullet: Option<String>,
    quotes: usize,
    in_code: bool,
    table: Vec<(Source, Vec<Row>)>,
}

fn render(page: &mut Page, path: &Arc<Path>, content: &str) {
    let source = Source::new(path, 1);
    let mut renderer = Renderer {
        page,
        source,
        text: vec![],
        roles: vec![],
        lists: vec![],
        bullet: None,
        quotes: 0,
        in_code: false,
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
        // Agents put one field on each line and expect it to stay there, while they wrap prose.
        let next_line = || content[range.end..].lines().next().unwrap_or_default();
        let is_field = event == Event::SoftBreak
            && next_line()
                .split_once(':')
                .is_some_and(|(label, _)| label.len() < 24);
        renderer.take(if is_field { Event::HardBreak } else { event });
    }
    renderer.flush();
}

impl Renderer<'_> {
    fn take(&mut self, event: Event) {
        let role = self.roles.last().copied().unwrap_or(Role::Text);
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(code) | Event::Html(code) if self.in_code => {
                for line in code.lines() {
                    let rows = text::fold(vec![span(line, role)], self.page.width - 2);
                    let indented = rows.into_iter().map(|row| [vec![spaces(2)], row].concat());
                    self.page
                        .item(&self.source, |page| page.rows.extend(indented));
                    self.source.line += 1;
                }
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text.push(span(text, role))
            }
            Event::Code(code) => self.text.push(span(code, Role::Code)),
            Event::SoftBreak => self.text.push(spaces(1)),
            Event::HardBreak => self.flush(),
            Event::TaskListMarker(done) => self
                .text
                .push(span(if done { "[x] " } else { "[ ] " }, Role::Dim)),
            Event::Rule => {
                self.block();
                self.page
                    .row([span("─".repeat(self.page.width), Role::Border)]);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.block();
                self.roles.push(if level <= HeadingLevel::H2 {
                    Role::Title
                } else {
                    Role::Strong
                });
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::MetadataBlock(_) => {
                self.block();
                self.roles.push(if matches!(tag, Tag::CodeBlock(_)) {
                    Role::Code
                } else {
                    Role::Dim
                });
                self.in_code = true;
            }
            Tag::Paragraph | Tag::Table(_) => self.block(),
            Tag::BlockQuote(_) => {
                self.block();
                self.quotes += 1;
            }
            Tag::List(first) => {
                self.block();
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(|next| next.replace(next.as_ref()? + 1));
                self.bullet = Some(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::TableHead | Tag::TableRow => self.table.push((self.source.clone(), vec![])),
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
                self.in_code = false;
            }
            TagEnd::Paragraph | TagEnd::Item => self.flush(),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => self
                .table
                .last_mut()
                .into_iter()
                .for_each(|(_, cells)| cells.push(std::mem::take(&mut self.text))),
            TagEnd::Table => table(self.page, std::mem::take(&mut self.table)),
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image => {
                drop(self.roles.pop())
            }
            _ => {}
        }
    }

    fn block(&mut self) {
        self.flush();
        if self.lists.is_empty() {
            self.page.gap();
        }
    }

    fn flush(&mut self) {
        const DEEPEST: usize = 8;
        if self.text.is_empty() {
            return;
        }
        let depth = self.lists.len().min(DEEPEST);
        let bullet = self.bullet.take().unwrap_or(" ".repeat(depth.min(1) * 2));
        let lead = [
            span("│ ".repeat(self.quotes.min(DEEPEST)), Role::Border),
            spaces(depth.saturating_sub(1) * 2),
            span(bullet, Role::Dim),
        ];
        let text = std::mem::take(&mut self.text);
        self.page.item(&self.source, |page| page.hang(lead, text));
    }
}

/// Columns share the width, and their cells wrap. Where even that is too tight, each row becomes
/// a list of its fields.
fn table(page: &mut Page, rows: Vec<(Source, Vec<Row>)>) {
    const NARROWEST: usize = 14;
    let Some((_, header)) = rows.first().cloned() else {
        return;
    };
    let natural = |column: usize| {
        rows.iter()
            .filter_map(|(_, cells)| cells.get(column))
            .map(|cell| text::row_width(cell))
            .max()
    };
    let natural: Vec<_> = (0..header.len())
        .map(|column| natural(column).unwrap_or(0).max(2))
        .collect();
    let total = |cap: usize| {
        natural
            .iter()
            .map(|width| width.min(&cap) + 2)
            .sum::<usize>()
    };
    let Some(cap) = (NARROWEST..=page.width)
        .rev()
        .find(|cap| total(*cap) <= page.width + 2)
    else {
        let label_width = header
            .iter()
            .map(|cell| text::row_width(cell))
            .max()
            .unwrap_or(0)
            .min(page.width / 3)
            + 1;
        for (source, cells) in rows.into_iter().skip(1) {
            let labels = header.iter().map(|label| {
                fit(
                    [span(
                        label.iter().map(|part| part.text()).collect::<String>(),
                        Role::Dim,
                    )],
                    label_width,
                )
            });
            page.item(&source, |page| {
                labels
                    .zip(cells)
                    .for_each(|(label, cell)| page.hang(label, cell))
            });
            page.gap();
        }
        return;
    };
    for (at, (source, mut cells)) in rows.into_iter().enumerate() {
        cells
            .iter_mut()
            .flatten()
            .filter(|_| at == 0)
            .for_each(|part| part.role = Role::Strong);
        let widths = natural.iter().map(|width| *width.min(&cap));
        let wrapped: Vec<_> = cells
            .into_iter()
            .zip(widths)
            .map(|(cell, width)| (text::wrap(cell, width), width))
            .collect();
        page.item(&source, |page| {
            for line in 0..wrapped
                .iter()
                .map(|(lines, _)| lines.len())
                .max()
                .unwrap_or(0)
            {
                let parts = wrapped.iter().map(|(lines, width)| {
                    fit(lines.get(line).cloned().unwrap_or_default(), *width)
                });
                page.rows.push(parts.collect::<Vec<_>>().join(&spaces(2)));
            }
        });
        if at == 0 {
            page.row([span("─".repeat(total(cap).saturating_sub(2)), Role::Border)]);
        }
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
                .map(|item| item.source.line)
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

//! Reads a Markdown report in one pass. What a line means depends on the section it stands in.

use std::path::Path;
use std::sync::Arc;

use super::confidence::{Blocks, Rank};
use super::labels::{self, Label, List};
use super::listing::{Listing, Shape};
use super::{Report, findings, json, trace};
use crate::model::{Outcome, Source};
use crate::sources::names::STEPS;
use crate::sources::table;
use crate::sources::values::{self, Key, has_any, heading, list_item, plain};
use crate::sources::verdict::{self, Weight};

/// A summary is the opening of a paragraph, not all of it.
const LONGEST_SUMMARY: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    /// Before the first heading below the title.
    Header,
    Conclusion,
    Confidence,
    Unknowns,
    Findings,
    /// One round or node among several, another run, or what is only hoped for.
    Aside,
    Other,
}

enum Table {
    Findings(findings::Columns),
    Trace(trace::Columns),
    /// Two columns: labels and their values.
    Fields,
    /// A label over each column.
    Record(Vec<Label>),
    /// Counts by severity, with the column of those still open.
    Tally(usize),
    Other,
}

/// Whose text an unlabelled line continues.
#[derive(Clone, Copy, PartialEq)]
enum Paragraph {
    None,
    Summary,
    Other,
}

struct Reader<'a> {
    report: &'a mut Report,
    file: &'a Arc<Path>,
    line: u32,
    /// The open headings, with their levels.
    sections: Vec<(usize, Section)>,
    blocks: Blocks,
    listing: Listing<'a>,
    table: Option<Table>,
    paragraph: Paragraph,
    /// The heading above announced the verdict, so prose here may take it back.
    under_verdict: bool,
    /// A label whose value is the next line of text.
    awaited: Option<Label>,
}

pub fn read(text: &str, file: &Arc<Path>, report: &mut Report) {
    let mut reader = Reader {
        report,
        file,
        line: 0,
        sections: Vec::new(),
        blocks: Blocks::default(),
        listing: Listing::new(),
        table: None,
        paragraph: Paragraph::None,
        under_verdict: false,
        awaited: None,
    };
    let mut lines = text.lines().zip(1..).peekable();
    while let Some((raw, number)) = lines.next() {
        reader.line = number;
        let line = raw.trim_ascii();
        let next = lines.peek().map_or("", |(next, _)| next.trim_ascii());
        if let Some(fence) = ["```", "~~~"]
            .into_iter()
            .find(|fence| line.starts_with(fence) && !line[3..].contains(fence))
        {
            let inside = lines
                .by_ref()
                .map(|(line, _)| line)
                .take_while(|line| !line.trim_ascii().starts_with(fence));
            reader.fenced(
                &inside.collect::<Vec<_>>(),
                line[3..].trim().starts_with("y"),
            );
        } else if line.starts_with("<!--") {
            if !line.contains("-->") {
                lines.by_ref().find(|(line, _)| line.contains("-->"));
            }
        } else if line.starts_with('|')
            || table::is_rule(next)
            || (reader.table.is_some() && line.contains(" | "))
        {
            reader.table_row(line, table::is_rule(next));
        } else if let Some((level, title)) = heading(line) {
            reader.heading(level, title);
        } else if let Some(level) = underline(next).filter(|_| reader.can_be_title(line)) {
            reader.heading(level, line);
            lines.next();
        } else {
            reader.text(raw);
        }
    }
    reader.report.confidence = reader.blocks.finish().map(Arc::new);
    reader.report.findings = reader.listing.finish().into_iter().map(Arc::new).collect();
}

fn underline(line: &str) -> Option<usize> {
    let all = |mark| line.len() >= 3 && line.bytes().all(|byte| byte == mark);
    if all(b'=') {
        Some(1)
    } else {
        all(b'-').then_some(2)
    }
}

impl<'a> Reader<'a> {
    fn source(&self) -> Source {
        Source::new(self.file, self.line)
    }

    fn section(&self) -> Section {
        self.sections
            .last()
            .map_or(Section::Header, |(_, section)| *section)
    }

    fn within(&self, section: Section) -> bool {
        self.sections.iter().any(|(_, open)| *open == section)
    }

    /// What stands here is said of the whole file.
    fn speaks_for_all(&self) -> bool {
        matches!(self.section(), Section::Header | Section::Conclusion)
            && !self.listing.is_in_finding()
    }

    fn can_be_title(&self, line: &str) -> bool {
        self.paragraph == Paragraph::None
            && !line.is_empty()
            && !line.contains(':')
            && list_item(line).is_none()
    }

    fn heading(&mut self, level: usize, title: &'a str) {
        const ASIDES: &[&str] = &[
            "previous", "prior", "earlier", "history", "criteria", "expected", "template",
            "example",
        ];
        self.sections.retain(|(open, _)| *open < level);
        self.blocks.close();
        (self.table, self.paragraph, self.awaited) = (None, Paragraph::None, None);
        let name = title.trim_start_matches(|c: char| !c.is_alphabetic());
        let (name, value) = [":", " — ", " – ", " - "]
            .iter()
            .find_map(|mark| name.split_once(mark))
            .unwrap_or((name, ""));
        let is_title = level == 1 && self.report.title.is_none();
        let label = match Label::of(name) {
            Label::Other => Label::of(name.split('(').next().unwrap_or_default()),
            Label::Verdict(Weight::Partial)
                if is_title
                    && !value.is_empty()
                    && verdict::classify(value) != Outcome::Unclear =>
            {
                Label::Verdict(Weight::Verdict)
            }
            Label::Score if !is_title && has_any(name, &["overall"]) => {
                Label::Verdict(Weight::Status)
            }
            label => label,
        };
        let is_findings = has_any(
            name,
            &["findings", "finding", "issues", "vulnerabilities", "bugs"],
        );
        if !is_title {
            self.listing.heading(
                level,
                title,
                is_findings || self.within(Section::Findings),
                self.source(),
            );
        }
        let section = match label {
            Label::Verdict(Weight::Final) => Section::Conclusion,
            _ if self.listing.is_in_finding() => Section::Other,
            _ if !is_title && values::number_after(name, STEPS).is_some() => Section::Aside,
            Label::Verdict(Weight::Partial) if is_title => Section::Header,
            Label::Verdict(Weight::Status) | Label::Summary if self.within(Section::Findings) => {
                Section::Other
            }
            Label::Verdict(Weight::Status | Weight::Verdict) | Label::Summary => {
                Section::Conclusion
            }
            Label::Confidence | Label::FinalConfidence | Label::ConfidenceBlock => {
                Section::Confidence
            }
            Label::List(List::Unknown) => Section::Unknowns,
            _ if is_title => Section::Header,
            _ if is_findings => Section::Findings,
            _ if has_any(name, ASIDES) => Section::Aside,
            _ if has_any(name, &["confidence"]) => Section::Confidence,
            _ if has_any(name, &["conclusion"]) => Section::Conclusion,
            _ => Section::Other,
        };
        self.under_verdict = label.names_verdict() && section == Section::Conclusion;
        if is_title {
            self.report.title = Some(plain(title));
        }
        self.sections.push((level, section));
        match (section, label) {
            (Section::Confidence, _) => {
                let rank = if has_any(name, &["final"]) {
                    Rank::Final
                } else {
                    self.block_rank()
                };
                self.blocks.start(rank, self.source());
                self.field(Label::Score, value, false);
            }
            (Section::Unknowns, _) => self.blocks.list(List::Unknown, "", self.source()),
            (Section::Aside, _) => {}
            (_, Label::Verdict(_)) if value.is_empty() => self.awaited = Some(label),
            (_, Label::Verdict(_)) => self.field(label, value, false),
            _ => {}
        }
    }

    fn block_rank(&self) -> Rank {
        if self.listing.is_in_finding() {
            Rank::Item
        } else if self.within(Section::Aside) {
            Rank::Loose
        } else {
            Rank::Block
        }
    }

    fn table_row(&mut self, line: &str, is_header: bool) {
        (self.paragraph, self.awaited) = (Paragraph::None, None);
        if table::is_rule(line) || (!is_header && matches!(self.table, Some(Table::Other))) {
            return;
        }
        let cells = table::cells(line);
        let source = self.source();
        if is_header || self.table.is_none() {
            let headers: Vec<_> = cells.iter().map(|cell| Key::of(cell)).collect();
            let findings = findings::Columns::of(&headers, self.within(Section::Findings))
                .map(Table::Findings);
            let table = findings.or_else(|| trace::Columns::of(&headers).map(Table::Trace));
            let is_by_severity = headers
                .first()
                .is_some_and(|first| first.starts_with("sev"));
            let table = table.or_else(|| {
                table::column(&headers, &["open", "remaining"])
                    .filter(|_| is_by_severity)
                    .map(Table::Tally)
            });
            let labels = cells
                .iter()
                .map(|cell| Some(Label::of(cell)).filter(|label| *label != Label::Other));
            let table = table.or_else(|| {
                labels
                    .collect::<Option<_>>()
                    .filter(|_| is_header)
                    .map(Table::Record)
            });
            self.table = Some(table.unwrap_or(if cells.len() == 2 {
                Table::Fields
            } else {
                Table::Other
            }));
            if is_header || !matches!(self.table, Some(Table::Fields)) {
                return;
            }
        }
        match (&self.table, &cells[..]) {
            (Some(Table::Findings(columns)), _) => columns
                .finding(&cells, source)
                .into_iter()
                .for_each(|own| self.listing.add(own)),
            (Some(Table::Trace(columns)), _) => self
                .report
                .trace
                .extend(columns.row(&cells, source).map(Arc::new)),
            (Some(Table::Tally(open)), [severity, ..]) => {
                self.listing
                    .tally(severity, table::cell(&cells, Some(*open)), source)
            }
            (Some(Table::Record(labels)), _) if self.speaks_for_all() || self.blocks.is_open() => {
                labels
                    .clone()
                    .into_iter()
                    .zip(cells)
                    .for_each(|(label, value)| self.field(label, value, false));
            }
            (Some(Table::Fields), [label, value])
                if self.speaks_for_all() || self.blocks.is_open() =>
            {
                self.field(Label::of(label), value, false);
            }
            _ => {}
        }
    }

    /// Fenced text is often a quotation, so a verdict is taken from it only where a heading has
    /// just announced one, or where it is the report's header as YAML.
    fn fenced(&mut self, lines: &[&str], is_yaml: bool) {
        let truncate = self.line;
        self.table = None;
        let awaited = self.awaited.take();
        if lines
            .first()
            .is_some_and(|line| line.trim_ascii().starts_with('{'))
            && let Some(block) =
                json::fenced_confidence(&lines.join("\n"), Source::new(self.file, truncate + 1))
        {
            return self.blocks.add(self.block_rank(), block);
        }
        let is_own = awaited.is_some() || (is_yaml && self.speaks_for_all());
        // The indent of the YAML list item that the line is in, and that item so far.
        let (mut item_indent, mut record) = (None, (self.source(), Vec::new()));
        for (raw, number) in lines.iter().zip(truncate + 1..) {
            self.line = number;
            let line = raw.trim_ascii();
            let indent = raw.len() - raw.trim_ascii_start().len();
            let item = list_item(line);
            if item_indent.take_if(|own| indent <= *own).is_some() || item_indent.is_none() {
                let (source, lines) = std::mem::replace(&mut record, (self.source(), Vec::new()));
                self.listing.record(&lines, source);
                item_indent = item.map(|_| indent);
            }
            record.1.extend(item_indent.map(|_| item.unwrap_or(line)));
            let fields = if item_indent.is_none() {
                labels::fields(line)
            } else {
                vec![]
            };
            match (item, awaited) {
                (Some(item), _) => drop(self.blocks.item(item)),
                (None, Some(label)) if fields.is_empty() && number == truncate + 1 => {
                    self.field(label, line, false)
                }
                (None, _) if fields.is_empty() && !line.is_empty() => {
                    drop(self.blocks.continue_item(line))
                }
                _ => {}
            }
            for (label, value) in fields {
                match label {
                    Label::Verdict(_) if !is_own || indent > 0 => {
                        self.field(Label::PartResult, value, false)
                    }
                    Label::Confidence if !self.blocks.awaits_score() => {
                        self.blocks.start(self.block_rank(), self.source());
                        self.field(label, value, false);
                    }
                    _ => self.field(label, value, false),
                }
            }
        }
        self.listing.record(&record.1, record.0);
        self.blocks.close();
    }

    fn text(&mut self, raw: &'a str) {
        let line = raw.trim_ascii().trim_start_matches(['>', ' ']);
        if line.is_empty() || underline(line).is_some() {
            self.paragraph = Paragraph::None;
            return self.listing.end_paragraph();
        }
        self.table = None;
        let indented = raw.starts_with([' ', '\t']);
        let item = list_item(line);
        let body = item.unwrap_or(line);
        let starts_paragraph = self.paragraph == Paragraph::None;
        if starts_paragraph
            && item.is_none()
            && !matches!(self.section(), Section::Confidence | Section::Unknowns)
        {
            self.blocks.close();
        }
        let shape = Shape {
            is_item: item.is_some(),
            is_indented: indented,
            under_findings: self.within(Section::Findings),
        };
        let (file, number) = (self.file, self.line);
        if self.section() != Section::Unknowns
            && self.listing.line(body, shape, || Source::new(file, number))
        {
            self.paragraph = Paragraph::Other;
            return;
        }
        let fields = labels::fields(body);
        let labelled = fields
            .first()
            .is_some_and(|(label, _)| *label != Label::Other);
        if !labelled
            && !self.awaited.is_some_and(Label::names_verdict)
            && let Some(words) = verdict::denial_in_prose(body, self.under_verdict)
            && !self.within(Section::Aside)
        {
            self.report.state(Weight::Partial, words, self.source());
        }
        if let Some(label) = self.awaited.take()
            && !matches!(
                fields.first(),
                Some((Label::Verdict(_) | Label::PartResult, _))
            )
            && self.announced(label, body)
        {
            self.paragraph = Paragraph::Other;
        } else if !labelled && self.list_line(body, item.is_some(), starts_paragraph) {
            self.paragraph = Paragraph::Other;
        } else if !labelled
            && item.is_none()
            && self.speaks_for_all()
            && (fields.is_empty() || !starts_paragraph)
        {
            self.summary_line(body, starts_paragraph);
        } else {
            self.paragraph = Paragraph::Other;
        }
        if !labelled && self.blocks.awaits_score() && self.section() == Section::Confidence {
            // A bare number under the heading. `12 tests pass` is not one.
            let bare = values::leading_score(body).filter(|(_, rest)| {
                !rest.starts_with(' ') || !rest[1..].starts_with(char::is_alphabetic)
            });
            if let Some(score) = bare
                .map(|(score, _)| score)
                .or_else(|| values::score_in_prose(body))
            {
                self.blocks.score(Rank::Item, score, self.source());
            }
        }
        let in_item = item.is_some()
            && fields
                .first()
                .is_some_and(|(label, _)| *label == Label::Other);
        for (label, value) in fields {
            self.field(label, value, in_item || (indented && item.is_some()));
        }
    }

    /// Takes the line that a bare label or heading announced, unless it is only prose.
    fn announced(&mut self, label: Label, line: &str) -> bool {
        let is_verdict =
            label.names_verdict() || verdict::classify(&plain(line)) != Outcome::Unclear;
        if is_verdict {
            self.field(label, line, false);
        }
        is_verdict
    }

    /// Takes a line that belongs to a list of a confidence block.
    fn list_line(&mut self, body: &str, is_item: bool, starts_paragraph: bool) -> bool {
        if is_item || (starts_paragraph && self.section() == Section::Unknowns) {
            self.blocks.item(body)
        } else if starts_paragraph {
            self.blocks.end_list();
            false
        } else {
            self.blocks.continue_item(body)
        }
    }

    fn summary_line(&mut self, line: &str, starts_paragraph: bool) {
        match &mut self.report.summary {
            None if starts_paragraph => {
                self.report.summary = Some(plain(
                    &line[..line.floor_char_boundary(LONGEST_SUMMARY * 2)],
                ));
                self.paragraph = Paragraph::Summary;
            }
            Some(summary)
                if self.paragraph == Paragraph::Summary && summary.len() < LONGEST_SUMMARY =>
            {
                summary.push(' ');
                summary.push_str(&plain(line));
            }
            _ => self.paragraph = Paragraph::Other,
        }
    }

    /// `in_item`: the field describes one entry of a list, not the file.
    fn field(&mut self, label: Label, value: &str, in_item: bool) {
        let for_all = self.speaks_for_all() && !in_item;
        match label {
            Label::Verdict(weight) if value.is_empty() => {
                self.awaited = Some(label).filter(|_| weight > Weight::Status)
            }
            Label::Verdict(weight) => {
                let aside = self.within(Section::Aside) || in_item;
                if weight == Weight::Final || (!aside && (for_all || weight != Weight::Status)) {
                    let weight = if weight == Weight::Verdict && !for_all {
                        Weight::Section
                    } else {
                        weight
                    };
                    self.report.state(weight, value, self.source());
                    if let Some(score) =
                        values::score_in_prose(value).filter(|_| weight > Weight::Partial)
                    {
                        self.blocks.score(Rank::Header, score, self.source());
                    }
                }
            }
            Label::PartResult if for_all => {
                self.report.state(Weight::Partial, value, self.source())
            }
            Label::ConfidenceBlock | Label::Confidence
                if value.is_empty() && !self.blocks.awaits_score() =>
            {
                self.blocks.start(self.block_rank(), self.source());
            }
            Label::Score if !self.blocks.awaits_score() => {}
            Label::Score | Label::Confidence | Label::ConfidenceBlock | Label::FinalConfidence => {
                let rank = match label {
                    Label::FinalConfidence => Rank::Final,
                    _ if in_item || self.within(Section::Findings) => Rank::Item,
                    _ if for_all => Rank::Header,
                    _ => Rank::Loose,
                };
                // `High (0.9)`
                if let Some(score) =
                    values::score(value).or_else(|| values::score(value.split_once('(')?.1))
                {
                    self.blocks.score(rank, score, self.source());
                } else if label == Label::ConfidenceBlock && !self.blocks.awaits_score() {
                    self.blocks.start(self.block_rank(), self.source());
                }
            }
            Label::Risk => self.blocks.risk(value),
            Label::List(list)
                if self.blocks.is_open() || !(in_item || self.within(Section::Findings)) =>
            {
                self.blocks.list(list, value, self.source());
            }
            Label::Other => {}
            _ if for_all => self.report.note(label, value),
            _ => {}
        }
    }
}

//! Reads a Markdown report in one pass over its lines.
//!
//! What a line means depends on the section in which it stands. `Status: PASS` is the run's verdict
//! in the header, but not under `## Lint`. This file sorts the lines into their kinds and handles
//! the fields that any of them may hold, and each kind has a module of its own.

mod code_blocks;
mod headings;
mod prose;
mod tables;

use std::path::Path;
use std::sync::Arc;

use super::FileReport;
use super::confidence::{ConfidenceCollector, ScoreRank};
use super::findings::{FindingCollector, FindingContext};
use super::labels::FieldLabel;
use crate::model::Source;
use crate::sources::numbers::{parse_score, score_in_prose};
use crate::sources::statement::StatementWeight;
use crate::sources::table::is_delimiter_row;
use crate::sources::text::{MarkdownHeading, list_item, parse_heading};
use crate::sources::verdict::ProseContext;
use code_blocks::opening_fence;
use headings::{OpenSection, SectionKind, underline_level};
use prose::ParagraphKind;
use tables::TableKind;

/// Fills in the report from a file of Markdown.
pub fn read(text: &str, file: &Arc<Path>, report: &mut FileReport) {
    let mut reader = MarkdownReader::new(file, report);

    let mut lines = text.lines().zip(1..).peekable();
    while let Some((raw_line, number)) = lines.next() {
        reader.line_number = number;
        let line = raw_line.trim_ascii();
        let next_line = lines.peek().map_or("", |(next, _)| next.trim_ascii());

        if let Some((fence, language)) = opening_fence(line) {
            let code_lines: Vec<_> = lines
                .by_ref()
                .map(|(line, _)| line)
                .take_while(|line| !line.trim_ascii().starts_with(fence))
                .collect();
            reader.read_code_block(&code_lines, language);
        } else if line.starts_with("<!--") {
            if !line.contains("-->") {
                // This skips to the comment's last line.
                lines.find(|(line, _)| line.contains("-->"));
            }
        } else if is_delimiter_row(next_line) {
            reader.read_table_header(line);
        } else if line.starts_with('|') || (reader.table.is_some() && line.contains(" | ")) {
            reader.read_table_row(line);
        } else if let Some(heading) = parse_heading(line) {
            reader.read_heading(heading);
        } else if let Some(level) = underline_level(next_line)
            && reader.may_be_underlined_heading(line)
        {
            reader.read_heading(MarkdownHeading { level, title: line });
            lines.next();
        } else {
            reader.read_prose(raw_line);
        }
    }

    reader.finish();
}

struct MarkdownReader<'a> {
    report: &'a mut FileReport,
    file: &'a Arc<Path>,
    line_number: u32,
    /// The sections that contain the current line, outermost first.
    sections: Vec<OpenSection>,
    confidence: ConfidenceCollector,
    findings: FindingCollector<'a>,
    /// The table that a row would continue.
    table: Option<TableKind>,
    /// The paragraph that a line of prose would continue.
    paragraph: Option<ParagraphKind>,
    prose_context: ProseContext,
    /// A label that had no value, as in `## Verdict`. The next line of text may be its value.
    pending_label: Option<FieldLabel>,
}

/// What a field describes.
#[derive(Clone, Copy, PartialEq)]
enum FieldSubject {
    /// The field is about whatever its section is about.
    Section,
    /// The field is about one item of a list, as in `- Lint: clean · Status: PASS`.
    ListItem,
}

impl<'a> MarkdownReader<'a> {
    fn new(file: &'a Arc<Path>, report: &'a mut FileReport) -> Self {
        Self {
            report,
            file,
            line_number: 0,
            sections: Vec::new(),
            confidence: ConfidenceCollector::default(),
            findings: FindingCollector::default(),
            table: None,
            paragraph: None,
            prose_context: ProseContext::Elsewhere,
            pending_label: None,
        }
    }

    fn finish(self) {
        self.report.confidence = self.confidence.finish().map(Arc::new);
        self.report.findings = self.findings.finish().into_iter().map(Arc::new).collect();
    }

    fn source(&self) -> Source {
        Source::new(self.file, self.line_number)
    }

    /// Returns the kind of the innermost section.
    fn section(&self) -> SectionKind {
        self.sections
            .last()
            .map_or(SectionKind::Header, |section| section.kind)
    }

    /// Returns whether the current line is in a section of this kind, at any depth.
    fn is_within(&self, kind: SectionKind) -> bool {
        self.sections.iter().any(|section| section.kind == kind)
    }

    /// Returns whether what stands here is said of the whole file.
    fn is_about_whole_file(&self) -> bool {
        matches!(
            self.section(),
            SectionKind::Header | SectionKind::Conclusion
        ) && !self.findings.is_in_finding_section()
    }

    fn finding_context(&self) -> FindingContext {
        if self.is_within(SectionKind::Findings) {
            FindingContext::UnderFindings
        } else {
            FindingContext::Elsewhere
        }
    }

    /// Returns whether a `---` under this line would make it a heading. Under a field or a bullet,
    /// that is the end of the front matter or a horizontal rule.
    fn may_be_underlined_heading(&self, line: &str) -> bool {
        self.paragraph.is_none()
            && !line.is_empty()
            && !line.contains(':')
            && list_item(line).is_none()
    }

    /// Returns the rank of a confidence block that starts here.
    fn block_rank(&self) -> ScoreRank {
        if self.findings.is_in_finding_section() {
            ScoreRank::Item
        } else if self.is_within(SectionKind::Aside) {
            ScoreRank::Loose
        } else {
            ScoreRank::Block
        }
    }

    fn start_confidence_block(&mut self) {
        self.confidence
            .start_block(self.block_rank(), self.source());
    }

    /// Reads a field that is about whatever its section is about.
    fn read_field(&mut self, label: FieldLabel, value: &str) {
        self.read_field_of(FieldSubject::Section, label, value);
    }

    fn read_field_of(&mut self, subject: FieldSubject, label: FieldLabel, value: &str) {
        match label {
            FieldLabel::Verdict(weight) => self.read_verdict_field(subject, weight, value),
            FieldLabel::Score
            | FieldLabel::Confidence
            | FieldLabel::ConfidenceBlock
            | FieldLabel::FinalConfidence => self.read_score_field(subject, label, value),
            FieldLabel::Risk => self.confidence.set_risk(value),
            FieldLabel::List(list) => {
                if self.confidence.has_open_block() || !self.is_field_of_item(subject) {
                    self.confidence.start_list(list, value, self.source());
                }
            }
            _ if !self.is_field_of_file(subject) => {}
            FieldLabel::PartResult => {
                self.report
                    .add_statement(StatementWeight::Partial, value, self.source());
            }
            _ => self.report.set_header_field(label, value),
        }
    }

    /// Returns whether a field here describes the whole file.
    fn is_field_of_file(&self, subject: FieldSubject) -> bool {
        subject == FieldSubject::Section && self.is_about_whole_file()
    }

    /// Returns whether a field here describes one finding or one item of a list.
    fn is_field_of_item(&self, subject: FieldSubject) -> bool {
        subject == FieldSubject::ListItem || self.is_within(SectionKind::Findings)
    }

    fn read_verdict_field(&mut self, subject: FieldSubject, weight: StatementWeight, value: &str) {
        if value.is_empty() {
            let label = FieldLabel::Verdict(weight);
            self.pending_label = label.announces_verdict().then_some(label);
            return;
        }

        // A final verdict counts wherever it stands. The others count for less, or for nothing,
        // outside the header and the conclusion.
        let is_aside = subject == FieldSubject::ListItem || self.is_within(SectionKind::Aside);
        let weight = match weight {
            StatementWeight::Final => weight,
            _ if is_aside => return,
            _ if self.is_about_whole_file() => weight,
            StatementWeight::Status => return,
            StatementWeight::Verdict => StatementWeight::Section,
            StatementWeight::Section | StatementWeight::Partial => weight,
        };
        self.report.add_statement(weight, value, self.source());

        // A verdict may come with its score, as in `PASS, confidence 0.9`.
        if weight > StatementWeight::Partial
            && let Some(score) = score_in_prose(value)
        {
            self.confidence
                .add_score(ScoreRank::Header, score, self.source());
        }
    }

    fn read_score_field(&mut self, subject: FieldSubject, label: FieldLabel, value: &str) {
        let awaits_score = self.confidence.awaits_score();
        if label == FieldLabel::Score && !awaits_score {
            return;
        }

        // The number may follow a word, as in `High (0.9)`.
        let score = parse_score(value).or_else(|| parse_score(value.split_once('(')?.1));
        let Some(score) = score else {
            let heads_block = label == FieldLabel::ConfidenceBlock
                || (label == FieldLabel::Confidence && value.is_empty());
            if heads_block && !awaits_score {
                self.start_confidence_block();
            }
            return;
        };

        let rank = if label == FieldLabel::FinalConfidence {
            ScoreRank::Final
        } else if self.is_field_of_item(subject) {
            ScoreRank::Item
        } else if self.is_field_of_file(subject) {
            ScoreRank::Header
        } else {
            ScoreRank::Loose
        };
        self.confidence.add_score(rank, score, self.source());
    }
}

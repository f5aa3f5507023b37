//! Reads the paragraphs and the lists of a Markdown report. A line may be a finding, a field, the
//! value of a label above it, an item of a confidence block, or a part of the summary.

use super::headings::{SectionKind, underline_level};
use super::{FieldSubject, MarkdownReader};
use crate::model::{Outcome, Source};
use crate::sources::numbers::{leading_score, score_in_prose};
use crate::sources::report::confidence::ScoreRank;
use crate::sources::report::findings::ProseLine;
use crate::sources::report::labels::{FieldLabel, parse_fields};
use crate::sources::statement::StatementWeight;
use crate::sources::text::{list_item, plain_text};
use crate::sources::verdict;

/// A summary is only the opening of a paragraph, and takes no more lines once it is this long.
const ENOUGH_SUMMARY_BYTES: usize = 400;

/// A paragraph that is not wrapped is one line, which is cut at this length.
const MAX_SUMMARY_FIRST_LINE_BYTES: usize = 2 * ENOUGH_SUMMARY_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum ParagraphKind {
    /// The paragraph is the report's summary, and its next line may be added to that.
    Summary,
    Other,
}

impl<'a> MarkdownReader<'a> {
    pub(super) fn read_prose(&mut self, raw_line: &'a str) {
        let unquoted = raw_line.trim_ascii().trim_start_matches(['>', ' ']);
        let is_horizontal_rule = underline_level(unquoted).is_some();
        if unquoted.is_empty() || is_horizontal_rule {
            self.paragraph = None;
            self.findings.end_paragraph();
            return;
        }

        let item_text = list_item(unquoted);
        let line = ProseLine {
            text: item_text.unwrap_or(unquoted),
            is_list_item: item_text.is_some(),
            is_indented: raw_line.starts_with([' ', '\t']),
        };
        self.table = None;

        // A new paragraph ends a confidence block, unless the whole section is the block.
        let section_is_block = matches!(
            self.section(),
            SectionKind::Confidence | SectionKind::Unknowns
        );
        if self.starts_paragraph() && !line.is_list_item && !section_is_block {
            self.confidence.end_block();
        }

        let kind = if self.read_as_finding(line) {
            ParagraphKind::Other
        } else {
            self.read_as_report_text(line)
        };
        self.paragraph = Some(kind);
    }

    /// Returns whether the line that is being read is the first of its paragraph.
    fn starts_paragraph(&self) -> bool {
        self.paragraph.is_none()
    }

    /// Reads the line if it starts a finding or belongs to one, and returns whether it does.
    fn read_as_finding(&mut self, line: ProseLine<'a>) -> bool {
        if self.section() == SectionKind::Unknowns {
            return false;
        }
        let context = self.finding_context();
        self.findings
            .read_line(line, context, || Source::new(self.file, self.line_number))
    }

    /// Reads a line that is no part of a finding, and returns the kind of paragraph that it is in.
    fn read_as_report_text(&mut self, line: ProseLine) -> ParagraphKind {
        let fields = parse_fields(line.text);
        let first_label = fields.first().map(|field| field.label);
        let has_known_label = first_label.is_some_and(|label| label != FieldLabel::Unrecognised);

        let mut kind = ParagraphKind::Other;
        if has_known_label {
            self.read_pending_value(line.text, first_label);
        } else {
            self.read_failure_in_prose(line.text);
            let is_taken = self.read_pending_value(line.text, first_label)
                || self.read_confidence_list_line(line);
            // A paragraph that starts like `Owner: Ann` is a field, even if an unknown one.
            let starts_with_field = self.starts_paragraph() && first_label.is_some();
            if !is_taken && !line.is_list_item && !starts_with_field && self.is_about_whole_file() {
                kind = self.read_summary_line(line.text);
            }
            self.read_unlabelled_score(line.text);
        }

        // `- Branch: x` is a field of the header, but a nested bullet is not, and nor is a bullet
        // that starts by naming something else.
        let subject = if line.is_list_item && (line.is_indented || !has_known_label) {
            FieldSubject::ListItem
        } else {
            FieldSubject::Section
        };
        for field in fields {
            self.read_field_of(subject, field.label, field.value);
        }
        kind
    }

    /// Records a sentence such as `It is an overall FAIL`, which puts any pass in doubt.
    fn read_failure_in_prose(&mut self, text: &str) {
        // The line after `## Verdict` is read as the verdict itself.
        if self
            .pending_label
            .is_some_and(FieldLabel::announces_verdict)
        {
            return;
        }
        if let Some(words) = verdict::failure_in_prose(text, self.prose_context)
            && !self.is_within(SectionKind::Aside)
        {
            self.report
                .add_statement(StatementWeight::Partial, words, self.source());
        }
    }

    /// Reads the line as the value of a label above it that had none, and returns whether it is
    /// that. Any line is the value of `## Verdict`, but only a clear verdict is that of
    /// `## Status`.
    fn read_pending_value(&mut self, text: &str, line_label: Option<FieldLabel>) -> bool {
        let Some(label) = self.pending_label.take() else {
            return false;
        };
        if matches!(
            line_label,
            Some(FieldLabel::Verdict(_) | FieldLabel::PartResult)
        ) {
            return false;
        }
        if !label.announces_verdict() && verdict::classify(&plain_text(text)) == Outcome::Unclear {
            return false;
        }
        self.read_field(label, text);
        true
    }

    /// Reads the line if it belongs to a list of a confidence block, and returns whether it does.
    fn read_confidence_list_line(&mut self, line: ProseLine) -> bool {
        // Under `## Unknowns`, each paragraph is an item as well.
        if line.is_list_item || (self.starts_paragraph() && self.section() == SectionKind::Unknowns)
        {
            self.confidence.add_item(line.text)
        } else if self.starts_paragraph() {
            self.confidence.end_list();
            false
        } else {
            self.confidence.continue_item(line.text)
        }
    }

    /// Starts or continues the summary, which is the first paragraph about the whole file. Returns
    /// `Summary` if the line has become a part of it.
    fn read_summary_line(&mut self, text: &str) -> ParagraphKind {
        match (&mut self.report.summary, self.paragraph) {
            (None, None) => {
                let opening = &text[..text.floor_char_boundary(MAX_SUMMARY_FIRST_LINE_BYTES)];
                self.report.summary = Some(plain_text(opening));
                ParagraphKind::Summary
            }
            (Some(summary), Some(ParagraphKind::Summary))
                if summary.len() < ENOUGH_SUMMARY_BYTES =>
            {
                summary.push(' ');
                summary.push_str(&plain_text(text));
                ParagraphKind::Summary
            }
            _ => ParagraphKind::Other,
        }
    }

    /// Reads the score under `## Confidence` from a line such as `86%` or `I am 86% confident`.
    fn read_unlabelled_score(&mut self, text: &str) {
        if self.section() != SectionKind::Confidence || !self.confidence.awaits_score() {
            return;
        }
        if let Some(score) = standalone_score(text).or_else(|| score_in_prose(text)) {
            // The block keeps the rank that its heading gave it, since `Item` is the lowest.
            self.confidence
                .add_score(ScoreRank::Item, score, self.source());
        }
    }
}

/// Returns the score that the text starts with, unless that is a count, as in `12 tests pass`.
fn standalone_score(text: &str) -> Option<f64> {
    let (score, rest) = leading_score(text)?;
    let is_count = rest
        .strip_prefix(' ')
        .is_some_and(|word| word.starts_with(char::is_alphabetic));
    (!is_count).then_some(score)
}

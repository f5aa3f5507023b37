//! Reads the headings of a Markdown report, which say what the lines under them are about.

use super::MarkdownReader;
use crate::model::Outcome;
use crate::sources::names::names_a_step;
use crate::sources::report::confidence::ScoreRank;
use crate::sources::report::findings::FindingContext;
use crate::sources::report::labels::{ConfidenceList, FieldLabel};
use crate::sources::statement::StatementWeight;
use crate::sources::text::{MarkdownHeading, before_first, has_any_word, plain_text};
use crate::sources::verdict::{self, ProseContext};

/// Fewer dashes or equals signs than this do not underline a heading.
const MIN_UNDERLINE_BYTES: usize = 3;

const FINDINGS_WORDS: &[&str] = &["findings", "finding", "issues", "vulnerabilities", "bugs"];

const ASIDE_WORDS: &[&str] = &[
    "previous", "prior", "earlier", "history", "criteria", "expected", "template", "example",
];

#[derive(Clone, Copy, PartialEq)]
pub enum SectionKind {
    /// The top of the file, down to the first heading below the title.
    Header,
    /// A section such as `## Verdict` or `## Summary`.
    Conclusion,
    Confidence,
    Unknowns,
    Findings,
    /// A section whose verdicts are not this run's, since it is about one round or node, another
    /// run, or what is only hoped for: `## Round 1`, `## Previous run`, `## Exit criteria`.
    Aside,
    Other,
}

pub struct OpenSection {
    heading_level: usize,
    pub kind: SectionKind,
}

/// A heading taken as a field. `## 4. Verdict — PASS` has the name `Verdict` and the value `PASS`.
struct HeadingField<'a> {
    name: &'a str,
    value: &'a str,
    /// This is the file's first heading of level 1.
    is_title: bool,
}

impl HeadingField<'_> {
    fn label(&self) -> FieldLabel {
        match FieldLabel::parse(self.name) {
            // A name may have a remark after it, as in `## Verdict (after the rerun)`.
            FieldLabel::Unrecognised => FieldLabel::parse(before_first(self.name, '(')),
            // In the title `# LOOP-01 Verdict: PASS`, the first words name the run and not a part.
            FieldLabel::Verdict(StatementWeight::Partial)
                if self.is_title && verdict::classify(self.value) != Outcome::Unclear =>
            {
                FieldLabel::Verdict(StatementWeight::Verdict)
            }
            // `Overall` is a score in a confidence block, but `## Overall` heads a conclusion.
            FieldLabel::Score if !self.is_title && has_any_word(self.name, &["overall"]) => {
                FieldLabel::Verdict(StatementWeight::Status)
            }
            label => label,
        }
    }
}

fn split_name_and_value(title: &str) -> (&str, &str) {
    let text = title.trim_start_matches(|c: char| !c.is_alphabetic());
    [":", " — ", " – ", " - "]
        .iter()
        .find_map(|mark| text.split_once(mark))
        .unwrap_or((text, ""))
}

/// Returns the level of the heading that this line would underline: 1 for `===`, and 2 for `---`.
pub fn underline_level(line: &str) -> Option<usize> {
    let is_run_of =
        |mark| line.len() >= MIN_UNDERLINE_BYTES && line.bytes().all(|byte| byte == mark);
    if is_run_of(b'=') {
        Some(1)
    } else if is_run_of(b'-') {
        Some(2)
    } else {
        None
    }
}

impl<'a> MarkdownReader<'a> {
    pub(super) fn read_heading(&mut self, heading: MarkdownHeading<'a>) {
        self.sections
            .retain(|section| section.heading_level < heading.level);
        self.confidence.end_block();
        self.table = None;
        self.paragraph = None;
        self.pending_label = None;

        let (name, value) = split_name_and_value(heading.title);
        let is_title = heading.level == 1 && self.report.title.is_none();
        let field = HeadingField {
            name,
            value,
            is_title,
        };
        let label = field.label();

        let names_findings = has_any_word(name, FINDINGS_WORDS);
        if is_title {
            self.report.title = Some(plain_text(heading.title));
        } else {
            let context = if names_findings {
                FindingContext::UnderFindings
            } else {
                self.finding_context()
            };
            self.findings.read_heading(heading, context, self.source());
        }

        let kind = match self.kind_by_label(&field, label) {
            Some(kind) => kind,
            None if names_findings => SectionKind::Findings,
            None => kind_by_words(name),
        };
        self.sections.push(OpenSection {
            heading_level: heading.level,
            kind,
        });
        self.prose_context = if kind == SectionKind::Conclusion && label.announces_verdict() {
            ProseContext::UnderVerdictHeading
        } else {
            ProseContext::Elsewhere
        };
        self.read_heading_value(&field, label);
    }

    /// Returns the kind of a heading's section, if its label or its place decides that.
    fn kind_by_label(&self, field: &HeadingField, label: FieldLabel) -> Option<SectionKind> {
        Some(match label {
            FieldLabel::Verdict(StatementWeight::Final) => SectionKind::Conclusion,
            _ if self.findings.is_in_finding_section() => SectionKind::Other,
            _ if !field.is_title && names_a_step(field.name) => SectionKind::Aside,
            // A `### Summary` under `## Findings` sums up only the findings.
            FieldLabel::Verdict(StatementWeight::Status) | FieldLabel::Summary
                if self.is_within(SectionKind::Findings) =>
            {
                SectionKind::Other
            }
            FieldLabel::Verdict(StatementWeight::Status | StatementWeight::Verdict)
            | FieldLabel::Summary => SectionKind::Conclusion,
            FieldLabel::Confidence | FieldLabel::FinalConfidence | FieldLabel::ConfidenceBlock => {
                SectionKind::Confidence
            }
            FieldLabel::List(ConfidenceList::Unknowns) => SectionKind::Unknowns,
            _ if field.is_title => SectionKind::Header,
            _ => return None,
        })
    }

    /// Starts the block or the list that the new section is, or reads the verdict in its heading.
    fn read_heading_value(&mut self, field: &HeadingField, label: FieldLabel) {
        match (self.section(), label) {
            (SectionKind::Confidence, _) => {
                let rank = if has_any_word(field.name, &["final"]) {
                    ScoreRank::Final
                } else {
                    self.block_rank()
                };
                self.confidence.start_block(rank, self.source());
                self.read_field(FieldLabel::Score, field.value);
            }
            (SectionKind::Unknowns, _) => {
                self.confidence
                    .start_list(ConfidenceList::Unknowns, "", self.source());
            }
            (SectionKind::Aside, _) => {}
            (_, FieldLabel::Verdict(_)) if field.value.is_empty() => {
                self.pending_label = Some(label)
            }
            (_, FieldLabel::Verdict(_)) => self.read_field(label, field.value),
            _ => {}
        }
    }
}

/// Returns the kind of section that the words anywhere in a heading's name suggest.
fn kind_by_words(name: &str) -> SectionKind {
    if has_any_word(name, ASIDE_WORDS) {
        SectionKind::Aside
    } else if has_any_word(name, &["confidence"]) {
        SectionKind::Confidence
    } else if has_any_word(name, &["conclusion"]) {
        SectionKind::Conclusion
    } else {
        SectionKind::Other
    }
}

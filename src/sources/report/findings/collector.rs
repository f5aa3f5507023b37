//! Collects the findings of a Markdown report as its lines go by. It tracks which finding a line
//! belongs to, and what the headings above say about it:
//!
//! ```text
//! ## Findings
//! ### Critical                 <- a group: the findings below are critical
//! - Injection in login         <- a finding
//! ## Audit
//! ### Race in the cache        <- a candidate ...
//! Severity: high               <- ... which this line shows to be a finding
//! ```

use super::lines::{
    append_wrapped_line, is_finding_field, is_severity_field, parse_marked_finding,
    parse_unmarked_finding, read_finding_field, split_listed_findings,
};
use super::{FindingColumns, FindingContext, set_status, severity_of};
use crate::model::{Finding, Severity, Source};
use crate::sources::text::{
    LabelKey, MarkdownHeading, before_first, has_any_word, is_one_of, list_item, plain_text, words,
};

/// A line of text that is not a heading, a table's row or code.
#[derive(Clone, Copy)]
pub struct ProseLine<'a> {
    /// The trimmed line, without its bullet.
    pub text: &'a str,
    pub is_list_item: bool,
    pub is_indented: bool,
}

impl ProseLine<'_> {
    fn is_top_level_item(self) -> bool {
        self.is_list_item && !self.is_indented
    }
}

/// What a heading such as `### Critical` or `## Resolved findings` says of each finding under it.
#[derive(Clone, Copy, Default)]
struct FindingGroup {
    heading_level: usize,
    severity: Option<Severity>,
    is_closed: bool,
}

/// How far the text of a finding reaches.
#[derive(Clone, Copy, PartialEq)]
enum FindingExtent {
    /// The finding is a bullet, which ends at a blank line or at the next bullet.
    Bullet,
    /// The finding is a heading, and has the whole section under it.
    Section { heading_level: usize },
}

/// A heading or a bullet that becomes a finding if a `Severity:` line follows it.
#[derive(Clone, Copy)]
struct FindingCandidate<'a> {
    text: &'a str,
    line: u32,
    extent: FindingExtent,
}

#[derive(Default)]
pub struct FindingCollector<'a> {
    findings: Vec<Finding>,
    /// A finding that stands for the open critical ones that a table only counts.
    counted_criticals: Option<Finding>,
    /// The extent of the last finding, while the lines being read still belong to it.
    current: Option<FindingExtent>,
    group: FindingGroup,
    candidate: Option<FindingCandidate<'a>>,
}

impl<'a> FindingCollector<'a> {
    pub fn finish(mut self) -> Vec<Finding> {
        if let Some(counted) = self.counted_criticals
            && !self.findings.iter().any(Finding::is_open_critical)
        {
            self.findings.push(counted);
        }
        self.findings
    }

    /// Returns whether the lines being read are in a section that is all about one finding.
    pub fn is_in_finding_section(&self) -> bool {
        matches!(self.current, Some(FindingExtent::Section { .. }))
    }

    fn is_in_finding_bullet(&self) -> bool {
        self.current == Some(FindingExtent::Bullet)
    }

    pub fn end_paragraph(&mut self) {
        if self.is_in_finding_bullet() {
            self.current = None;
        }
    }

    /// Adds a finding. Its group supplies the severity and the status if it has none of its own.
    pub fn add(&mut self, mut finding: Finding) {
        finding.severity = finding.severity.or(self.group.severity);
        if self.group.is_closed && finding.status.is_none() {
            set_status(&mut finding, "resolved");
        }
        self.findings.push(finding);
    }

    /// Reads two cells of a table that counts findings by severity, such as `| Critical | 2 |`.
    pub fn read_count(&mut self, severity: &str, open_count: &str, source: Source) {
        if severity_of(severity) == Some(Severity::Critical)
            && let Ok(count @ 1..) = plain_text(open_count).parse::<u32>()
        {
            let text = format!("{count} are open by the report's own count (critical)");
            self.counted_criticals = parse_unmarked_finding(&text, source);
        }
    }

    /// Reads one item of a YAML list, which is given as its `key: value` lines.
    pub fn read_yaml_item(&mut self, lines: &[&str], source: Source) {
        let (keys, values): (Vec<_>, Vec<_>) = lines
            .iter()
            .filter_map(|line| line.split_once(':'))
            .map(|(key, value)| (LabelKey::of(key), value.trim()))
            .unzip();
        if let Some(columns) = FindingColumns::from_header(&keys, FindingContext::Elsewhere)
            && let Some(finding) = columns.read_row(&values, source)
        {
            self.add(finding);
        }
    }

    /// Reads a heading, which may start a group or a finding. The context is `UnderFindings` for
    /// the heading `## Findings` itself too.
    pub fn read_heading(
        &mut self,
        heading: MarkdownHeading<'a>,
        context: FindingContext,
        source: Source,
    ) {
        let MarkdownHeading { level, title } = heading;

        // A subheading such as `#### Impact` stays a part of the finding above it.
        if let Some(FindingExtent::Section { heading_level }) = self.current
            && heading_level < level
            && parse_marked_finding(title, FindingContext::Elsewhere, || source.clone()).is_none()
        {
            return;
        }

        let extent = FindingExtent::Section {
            heading_level: level,
        };
        self.current = None;
        self.candidate = Some(FindingCandidate {
            text: title,
            line: source.line,
            extent,
        });

        if level <= self.group.heading_level {
            self.group = FindingGroup::default();
        }
        if let Some(inner_group) = FindingGroup::from_heading(heading, context) {
            self.group = FindingGroup {
                heading_level: level,
                severity: inner_group.severity.or(self.group.severity),
                is_closed: inner_group.is_closed || self.group.is_closed,
            };
            return;
        }

        let title = list_item(title).unwrap_or(title);
        let mut finding = parse_marked_finding(title, context, || source.clone());
        if finding.is_none() && context == FindingContext::UnderFindings {
            finding = self.parse_rated_finding(title, source);
        }
        if let Some(finding) = finding {
            self.add(finding);
            self.current = Some(extent);
        }
    }

    /// Reads a line of prose. Returns true if it starts a finding or belongs to one, and so says
    /// nothing about the report as a whole.
    pub fn read_line(
        &mut self,
        line: ProseLine<'a>,
        context: FindingContext,
        source: impl Fn() -> Source,
    ) -> bool {
        // The bullets in one finding's section are its details, and not more findings.
        let expects_findings =
            context == FindingContext::UnderFindings && !self.is_in_finding_section();
        let continues_bullet = self.is_in_finding_bullet() && !line.is_top_level_item();
        let is_nested_in_bullet = continues_bullet && line.is_indented;
        let may_start_finding = line.is_list_item
            || line.text.starts_with("**")
            || line.text.starts_with("CRITICAL")
            || (expects_findings && !continues_bullet);

        if may_start_finding && !is_nested_in_bullet && !is_finding_field(line.text) {
            if let Some(finding) = self.parse_line(line, expects_findings, &source) {
                for finding in split_listed_findings(finding) {
                    self.add(finding);
                }
                self.current = Some(FindingExtent::Bullet);
                self.candidate = None;
                return true;
            }
            if self.is_better_candidate(line, expects_findings) {
                self.candidate = Some(FindingCandidate {
                    text: line.text,
                    line: source().line,
                    extent: FindingExtent::Bullet,
                });
            }
        }

        if self.is_in_finding_bullet() && !continues_bullet && !is_finding_field(line.text) {
            self.current = None;
        }
        if self.current.is_none() && is_severity_field(line.text) {
            self.promote_candidate(source());
        }
        self.extend_current_finding(line)
    }

    fn parse_line(
        &self,
        line: ProseLine,
        expects_findings: bool,
        source: impl Fn() -> Source,
    ) -> Option<Finding> {
        let context = if expects_findings && line.is_list_item {
            FindingContext::UnderFindings
        } else {
            FindingContext::Elsewhere
        };
        if let Some(finding) = parse_marked_finding(line.text, context, &source) {
            return Some(finding);
        }

        let is_in_list_of_findings = line.is_top_level_item()
            && !self.is_in_finding_section()
            && (expects_findings || self.group.severity.is_some());
        if !is_in_list_of_findings {
            return None;
        }
        self.parse_rated_finding(line.text, source())
    }

    /// Reads text without an id as a finding, provided that the text or its group gives a severity.
    fn parse_rated_finding(&self, text: &str, source: Source) -> Option<Finding> {
        parse_unmarked_finding(text, source)
            .filter(|finding| finding.severity.is_some() || self.group.severity.is_some())
    }

    /// Returns whether a later `Severity:` line would rate this line and not the candidate so far.
    /// Where no findings are expected, a heading is a likelier title than a bullet under it.
    fn is_better_candidate(&self, line: ProseLine, expects_findings: bool) -> bool {
        let may_be_title = line.is_top_level_item() || line.text.starts_with("**");
        let candidate_is_heading = self
            .candidate
            .is_some_and(|candidate| candidate.extent != FindingExtent::Bullet);
        may_be_title && !self.is_in_finding_section() && (expects_findings || !candidate_is_heading)
    }

    fn promote_candidate(&mut self, mut source: Source) {
        let Some(candidate) = self.candidate.take() else {
            return;
        };
        source.line = candidate.line;
        let text = list_item(candidate.text).unwrap_or(candidate.text);
        if let Some(finding) = parse_unmarked_finding(text, source) {
            self.add(finding);
            self.current = Some(candidate.extent);
        }
    }

    /// Gives the line to the finding that is being read, and returns whether it is only about that.
    fn extend_current_finding(&mut self, line: ProseLine) -> bool {
        let Some(extent) = self.current else {
            return false;
        };
        let Some(finding) = self.findings.last_mut() else {
            return false;
        };

        let is_field = read_finding_field(finding, line.text);
        if !is_field && extent == FindingExtent::Bullet && !line.is_list_item {
            append_wrapped_line(finding, line.text);
        }

        // The report's own closing lines may follow its last finding without a heading.
        let label = LabelKey::of(before_first(line.text, ':'));
        let closes_report = !line.is_indented && (label.starts_with("final") || label == "verdict");
        !closes_report
    }
}

impl FindingGroup {
    /// Returns the group if the heading has only words that could head one. `Critical issues` is a
    /// group, and `Critical path` is not.
    fn from_heading(heading: MarkdownHeading, context: FindingContext) -> Option<Self> {
        const NEUTRAL_WORDS: &[&str] = &[
            "findings",
            "finding",
            "issues",
            "vulnerabilities",
            "bugs",
            "severity",
            "priority",
            "open",
            "and",
        ];
        const CLOSED_GROUP_WORDS: &[&str] = &["fixed", "resolved", "closed"];

        let title = heading.title;
        let title_words =
            || words(title).filter(|word| word.len() > 1 && word.starts_with(char::is_alphabetic));
        let has_only_group_words = title_words().all(|word| {
            severity_of(word).is_some()
                || is_one_of(word, NEUTRAL_WORDS)
                || is_one_of(word, CLOSED_GROUP_WORDS)
        });
        if !has_only_group_words || plain_text(title).is_empty() {
            return None;
        }

        // A lone `## Note` or `## High` is a group only where findings are expected.
        let severity = title_words().filter_map(severity_of).min();
        if context == FindingContext::Elsewhere && severity != Some(Severity::Critical) {
            return None;
        }
        Some(Self {
            heading_level: heading.level,
            severity,
            is_closed: has_any_word(title, CLOSED_GROUP_WORDS) && !has_any_word(title, &["open"]),
        })
    }
}

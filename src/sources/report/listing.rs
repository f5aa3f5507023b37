//! Gathers the findings of a Markdown report that are not in a table: bullets, headings, groups
//! under a severity, and YAML lists.

use super::findings::{self, Columns};
use crate::model::{Finding, Severity, Source};
use crate::sources::values::{Key, has_any, is_any, list_item, plain, words};

/// What a heading such as `### Critical` or `## Resolved findings` says of every finding under it.
#[derive(Clone, Copy, Default)]
struct Group {
    level: usize,
    severity: Option<Severity>,
    is_closed: bool,
}

/// How a line of text stands on the page.
#[derive(Clone, Copy)]
pub struct Shape {
    pub is_item: bool,
    pub is_indented: bool,
    pub under_findings: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    None,
    /// The last finding is a bullet, which ends at a blank line or the next bullet.
    Bullet,
    /// The last finding is a heading of this level, and its section goes on.
    Section(usize),
}

pub struct Listing<'a> {
    findings: Vec<Finding>,
    /// Open critical findings that a table only counts.
    counted: Option<Finding>,
    open: Open,
    group: Group,
    /// The last heading or bullet, which a `Severity:` line would show to be a finding.
    candidate: Option<(&'a str, u32, Open)>,
}

impl<'a> Listing<'a> {
    pub fn new() -> Self {
        Self {
            findings: vec![],
            counted: None,
            open: Open::None,
            group: Group::default(),
            candidate: None,
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        let is_listed = self.findings.iter().any(Finding::is_open_critical);
        self.findings.extend(self.counted.filter(|_| !is_listed));
        self.findings
    }

    /// A row of a table that counts findings by severity.
    pub fn tally(&mut self, severity: &str, open: &str, source: Source) {
        if let (Some(Severity::Critical), Ok(count @ 1..)) =
            (findings::severity_of(severity), plain(open).parse::<u32>())
        {
            self.counted = findings::unmarked(
                &format!("{count} are open by the report's own count (critical)"),
                source,
            );
        }
    }

    /// The text being read is one finding's own section.
    pub fn is_in_finding(&self) -> bool {
        matches!(self.open, Open::Section(_))
    }

    pub fn end_paragraph(&mut self) {
        if self.open == Open::Bullet {
            self.open = Open::None;
        }
    }

    pub fn add(&mut self, mut finding: Finding) {
        finding.severity = finding.severity.or(self.group.severity);
        if self.group.is_closed && finding.status.is_none() {
            findings::set_status(&mut finding, "resolved");
        }
        self.findings.push(finding);
    }

    /// `is_findings`: the heading is, or stands under, one such as "Findings".
    pub fn heading(&mut self, level: usize, title: &'a str, is_findings: bool, source: Source) {
        if matches!(self.open, Open::Section(own) if own < level)
            && findings::from_line(title, false, || source.clone()).is_none()
        {
            return;
        }
        (self.open, self.candidate) =
            (Open::None, Some((title, source.line, Open::Section(level))));
        self.group = Some(self.group)
            .filter(|group| group.level < level)
            .unwrap_or_default();
        if let Some(group) = group(level, title, is_findings) {
            self.group = Group {
                severity: group.severity.or(self.group.severity),
                is_closed: group.is_closed || self.group.is_closed,
                ..group
            };
            return;
        }
        let title = list_item(title).unwrap_or(title);
        let found = findings::from_line(title, is_findings, || source.clone());
        if let Some(finding) = found.or_else(|| {
            findings::unmarked(title, source)
                .filter(|own| is_findings && own.severity.or(self.group.severity).is_some())
        }) {
            self.add(finding);
            self.open = Open::Section(level);
        }
    }

    /// Takes a line that starts a finding or belongs to one. `body` is without its bullet.
    pub fn line(&mut self, body: &'a str, shape: Shape, source: impl Fn() -> Source) -> bool {
        let continues = self.open == Open::Bullet && (shape.is_indented || !shape.is_item);
        let is_own_line = !(continues && shape.is_indented);
        let lists = shape.under_findings && !self.is_in_finding();
        let may_start = shape.is_item
            || body.starts_with("**")
            || body.starts_with("CRITICAL")
            || (lists && !continues);
        if is_own_line && may_start && !findings::is_field(body) {
            let is_entry = shape.is_item && !shape.is_indented;
            let loose = || {
                findings::unmarked(body, source())
                    .filter(|own| own.severity.or(self.group.severity).is_some())
            };
            let found = findings::from_line(body, lists && shape.is_item, &source);
            if let Some(finding) = found.or_else(|| {
                (is_entry && !self.is_in_finding() && (lists || self.group.severity.is_some()))
                    .then(loose)?
            }) {
                findings::split_list(finding)
                    .into_iter()
                    .for_each(|finding| self.add(finding));
                (self.open, self.candidate) = (Open::Bullet, None);
                return true;
            }
            if (is_entry || body.starts_with("**"))
                && !self.is_in_finding()
                && self
                    .candidate
                    .is_none_or(|(_, _, own)| own == Open::Bullet || lists)
            {
                self.candidate = Some((body, source().line, Open::Bullet));
            }
        }
        if self.open == Open::Bullet && !continues && !findings::is_field(body) {
            self.open = Open::None;
        }
        if self.open == Open::None && findings::is_rating(body) {
            let Some((title, line, open)) = self.candidate.take() else {
                return false;
            };
            let Some(finding) = findings::unmarked(
                list_item(title).unwrap_or(title),
                Source { line, ..source() },
            ) else {
                return false;
            };
            self.add(finding);
            self.open = open;
        }
        let Some(finding) = self.findings.last_mut().filter(|_| self.open != Open::None) else {
            return false;
        };
        findings::extend(finding, body, self.open == Open::Bullet && !shape.is_item);
        // The report's own closing lines may follow its last finding with no heading.
        let label = Key::of(body.split(':').next().unwrap_or_default());
        shape.is_indented || !(label.starts_with("final") || &*label == "verdict")
    }

    /// One item of a YAML list, as its `key: value` lines.
    pub fn record(&mut self, lines: &[&str], source: Source) {
        let (headers, cells): (Vec<_>, Vec<_>) = lines
            .iter()
            .filter_map(|line| line.split_once(':'))
            .map(|(key, value)| (Key::of(key), value.trim()))
            .unzip();
        if let Some(finding) =
            Columns::of(&headers, false).and_then(|columns| columns.finding(&cells, source))
        {
            self.add(finding);
        }
    }
}

fn group(level: usize, title: &str, is_findings: bool) -> Option<Group> {
    const FILLER: &[&str] = &[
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
    const CLOSED: &[&str] = &["fixed", "resolved", "closed"];
    let named =
        || words(title).filter(|word| word.len() > 1 && word.starts_with(char::is_alphabetic));
    let is_group = named().all(|word| {
        findings::severity_of(word).is_some() || is_any(word, FILLER) || is_any(word, CLOSED)
    });
    let severity = named()
        .filter(|_| is_group)
        .filter_map(findings::severity_of)
        .min();
    let is_closed = is_group && has_any(title, CLOSED) && !has_any(title, &["open"]);
    // A lone `## Note` or `## High` is a group only among findings.
    (is_group && (is_findings || severity == Some(Severity::Critical)) && !plain(title).is_empty())
        .then_some(Group {
            level,
            severity,
            is_closed,
        })
}

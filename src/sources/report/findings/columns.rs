//! Reads findings from a table with any subset, order and spelling of these columns:
//!
//! ```text
//! | ID  | Severity | Description | File:line | Fix status |
//! |-----|----------|-------------|-----------|------------|
//! | A-1 | CRIT     | Token leak  | a.rs:3    | resolved   |
//! ```
//!
//! A JSON object or an item of a YAML list is read as such a table with one row.

use super::{FindingContext, is_closed, leading_severity, parse_id, says_none, tag_of};
use crate::model::{Finding, Source};
use crate::sources::table::{cell, find_column};
use crate::sources::text::{LabelKey, is_one_of, plain_text, plain_value};

const TEXT_HEADERS: &[&str] = &[
    "description",
    "desc",
    "finding",
    "issue",
    "title",
    "summary",
    "problem",
    "entry",
    "text",
    "what",
];

/// In a table that has ids and no description, such a column says best what each finding is.
const KIND_HEADERS: &[&str] = &["type", "kind", "class", "category", "check", "rule", "name"];

/// The index of the column that holds each part of a finding.
pub struct FindingColumns {
    id: Option<usize>,
    severity: Option<usize>,
    text: Option<usize>,
    location: Option<usize>,
    status: Option<usize>,
    tag: Option<usize>,
    yes_or_no: Option<YesOrNoColumn>,
}

/// A column that gives the status as the answer to the question in its header.
#[derive(Clone, Copy)]
enum YesOrNoColumn {
    IsFixed(usize),
    IsOpen(usize),
}

impl FindingColumns {
    /// Returns the columns if this is the header of a table of findings. Without a severity column,
    /// a table is one only where findings are expected.
    pub fn from_header(headers: &[LabelKey], context: FindingContext) -> Option<Self> {
        let column = |names| find_column(headers, names);
        let column_containing = |part| headers.iter().position(|header| header.contains(part));
        let expects_findings = context == FindingContext::UnderFindings;

        let mut severity =
            column(&["sev", "priority", "prio"]).or_else(|| column_containing("severity"));
        if severity.is_none() && expects_findings {
            severity = column(&["level", "risk", "impact"]);
        }
        let only_counts_findings = column(&["count", "total"]).is_some();
        if only_counts_findings || (severity.is_none() && !expects_findings) {
            return None;
        }

        let mut text = column(TEXT_HEADERS);
        let id = id_column(headers, text);
        if text.is_none() && id.is_some() {
            text = column(KIND_HEADERS);
        }
        let location = column(&["fileline", "file", "location", "where", "path", "evidence"]);
        if id.is_none() && text.is_none() && location.is_none() {
            return None;
        }

        Some(Self {
            id,
            severity,
            text,
            location,
            status: column_containing("status")
                .or_else(|| column(&["resolution", "state", "disposition", "outcome"])),
            tag: column(&["tag", "class", "type", "kind"]),
            yes_or_no: column(&["fixed", "resolved", "closed"])
                .map(YesOrNoColumn::IsFixed)
                .or_else(|| column(&["open"]).map(YesOrNoColumn::IsOpen)),
        })
    }

    /// Returns `None` for a row that only fills the table, such as `| - | - | none |`.
    pub fn read_row(&self, cells: &[&str], source: Source) -> Option<Finding> {
        let mut text = plain_text(cell(cells, self.text));
        let mut id = plain_value(cell(cells, self.id)).filter(|id| !says_none(id) || id == "0");
        if id.is_none()
            && let Some((leading_id, rest)) = split_leading_id(&text)
        {
            id = Some(leading_id.to_owned());
            text = rest.to_owned();
        }
        let severity = leading_severity(cell(cells, self.severity));
        let location = plain_value(cell(cells, self.location));

        let is_finding = if id.is_some() {
            true
        } else if severity.is_some() {
            !says_none(&text) || (self.text.is_none() && location.is_some())
        } else {
            self.severity.is_none() && !says_none(&text)
        };
        if !is_finding {
            return None;
        }

        let status = plain_value(cell(cells, self.status));
        let closed = match &status {
            Some(status) => is_closed(status),
            None => self
                .yes_or_no
                .is_some_and(|column| column.says_closed(cells)),
        };
        Some(Finding {
            id,
            severity,
            open: !closed,
            text,
            location,
            status,
            tag: tag_of(cell(cells, self.tag)),
            work: None,
            source,
        })
    }
}

impl YesOrNoColumn {
    fn says_closed(self, cells: &[&str]) -> bool {
        match self {
            Self::IsFixed(column) => {
                is_one_of(cell(cells, Some(column)), &["yes", "y", "true", "✓", "✅"])
            }
            Self::IsOpen(column) => is_one_of(cell(cells, Some(column)), &["no", "false"]),
        }
    }
}

fn id_column(headers: &[LabelKey], text_column: Option<usize>) -> Option<usize> {
    if let Some(column) = find_column(headers, &["id", "findingid", "issueid", "ref", "key", "no"])
    {
        return Some(column);
    }
    // `Finding` holds the text in `| ID | Finding |`, but the id in `| Finding | Description |`.
    let finding_column = find_column(headers, &["finding", "issue"]);
    if finding_column.is_some() && finding_column != text_column {
        return finding_column;
    }
    // A first column that is headed `#`, or not at all, numbers the rows.
    headers.first()?.is_empty().then_some(0)
}

/// Splits a description such as `F-1 — Token leak` into the id and the rest.
fn split_leading_id(text: &str) -> Option<(&str, &str)> {
    let (first_token, rest) = text.split_once(' ').unwrap_or((text, ""));
    Some((
        parse_id(first_token)?,
        rest.trim_start_matches([' ', '-', '—']),
    ))
}

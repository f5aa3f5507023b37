//! Reads the tables of a Markdown report. A table's first row shows what kind of table it is.

use std::sync::Arc;

use super::MarkdownReader;
use crate::sources::report::findings::FindingColumns;
use crate::sources::report::labels::FieldLabel;
use crate::sources::report::trace::TraceColumns;
use crate::sources::table::{cell, find_column, header_keys, is_delimiter_row, split_cells};

pub enum TableKind {
    Findings(FindingColumns),
    Trace(TraceColumns),
    /// The table counts findings, under a header such as `| Severity | Open | Fixed |`.
    SeverityCounts {
        open_column: usize,
    },
    /// Each column is a field, under a header such as `| Verdict | Confidence |`.
    FieldPerColumn(Vec<FieldLabel>),
    /// Each row is a field, such as `| Verdict | PASS |`.
    FieldPerRow,
    Other,
}

impl TableKind {
    /// Returns the kind of a table whose columns say nothing that is understood.
    fn by_width(cells: &[&str]) -> Self {
        match cells {
            [_label, _value] => Self::FieldPerRow,
            _ => Self::Other,
        }
    }

    /// Returns `FieldPerColumn` if every cell of the header is a known label.
    fn by_labels(header: &[&str]) -> Option<Self> {
        let known_label = |cell: &&str| match FieldLabel::parse(cell) {
            FieldLabel::Unrecognised => None,
            label => Some(label),
        };
        let labels = header.iter().map(known_label).collect::<Option<_>>()?;
        Some(Self::FieldPerColumn(labels))
    }
}

impl MarkdownReader<'_> {
    /// Reads the line above a `|---|---|` line.
    pub(super) fn read_table_header(&mut self, line: &str) {
        self.paragraph = None;
        self.pending_label = None;
        if is_delimiter_row(line) {
            return;
        }

        let cells = split_cells(line);
        let kind = self
            .kind_by_columns(&cells)
            .or_else(|| TableKind::by_labels(&cells));
        self.table = Some(kind.unwrap_or(TableKind::by_width(&cells)));
    }

    pub(super) fn read_table_row(&mut self, line: &str) {
        self.paragraph = None;
        self.pending_label = None;
        if is_delimiter_row(line) || matches!(self.table, Some(TableKind::Other)) {
            return;
        }

        let cells = split_cells(line);
        if self.table.is_none() {
            // The table has no `|---|` line. Its first row is its header, unless it is a field.
            let kind = self.kind_by_columns(&cells);
            self.table = Some(kind.unwrap_or(TableKind::by_width(&cells)));
            if !matches!(self.table, Some(TableKind::FieldPerRow)) {
                return;
            }
        }
        self.read_cells(&cells);
    }

    /// Returns the table's kind if the header has the columns of findings, of a trace or of counts.
    fn kind_by_columns(&self, header: &[&str]) -> Option<TableKind> {
        let headers = header_keys(header);
        if let Some(columns) = FindingColumns::from_header(&headers, self.finding_context()) {
            return Some(TableKind::Findings(columns));
        }
        if let Some(columns) = TraceColumns::from_header(&headers) {
            return Some(TableKind::Trace(columns));
        }
        if !headers.first()?.starts_with("sev") {
            return None;
        }
        let open_column = find_column(&headers, &["open", "remaining"])?;
        Some(TableKind::SeverityCounts { open_column })
    }

    fn read_cells(&mut self, cells: &[&str]) {
        let takes_fields = self.is_about_whole_file() || self.confidence.has_open_block();
        match (&self.table, cells) {
            (Some(TableKind::Findings(columns)), _) => {
                if let Some(finding) = columns.read_row(cells, self.source()) {
                    self.findings.add(finding);
                }
            }
            (Some(TableKind::Trace(columns)), _) => {
                if let Some(row) = columns.read_row(cells, self.source()) {
                    self.report.trace.push(Arc::new(row));
                }
            }
            (Some(TableKind::SeverityCounts { open_column }), [severity, ..]) => {
                let open_count = cell(cells, Some(*open_column));
                self.findings
                    .read_count(severity, open_count, self.source());
            }
            (Some(TableKind::FieldPerColumn(labels)), _) if takes_fields => {
                for (label, value) in labels.clone().into_iter().zip(cells) {
                    self.read_field(label, value);
                }
            }
            (Some(TableKind::FieldPerRow), [label, value]) if takes_fields => {
                self.read_field(FieldLabel::parse(label), value);
            }
            _ => {}
        }
    }
}

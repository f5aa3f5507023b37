//! The Findings, Trace and Files tabs of a run.

use super::Detail;
use crate::model::{
    Finding, FindingTag, Run, Severity, Source, TraceCell, TraceRow, score, truncate,
};
use crate::pages::text::spread;
use crate::pages::{Page, Role, Row, span};

const SEVERITY_WIDTH: usize = 9;
const MAX_FINDING_ID_BYTES: usize = 200;
const MAX_FILE_ROW_WIDTH: usize = 72;

/// Adds the Findings tab, with each finding in full.
pub fn findings(page: &mut Page, run: &Run) {
    if run.claims.findings.is_empty() {
        page.paragraph(
            "This run lists no findings in a form that loopdeck reads.",
            Role::Dim,
        );
    }
    for reported in &run.claims.findings {
        page.item(&reported.source, |page| {
            finding(page, reported, Detail::Full)
        });
    }
}

/// Shows a finding's severity, id and text. In full, its status and its location follow.
pub fn finding(page: &mut Page, finding: &Finding, detail: Detail) {
    let mark = if finding.open { "●" } else { "✓" };
    let severity = finding
        .severity
        .map_or("unrated", |severity| severity.into_str());
    let lead = span(
        format!("{mark} {severity:SEVERITY_WIDTH$}"),
        finding_role(finding),
    );

    let mut body = Row::new();
    if let Some(id) = &finding.id {
        body.push(span(
            format!("{} ", truncate(id, MAX_FINDING_ID_BYTES)),
            Role::Strong,
        ));
    }
    match finding.tag {
        // Nearly every finding is a defect, so that tag is seldom worth its room.
        Some(FindingTag::Defect) if detail == Detail::Brief => {}
        Some(tag @ FindingTag::Defect) => body.push(span(format!("{tag} "), Role::Dim)),
        Some(tag) => body.push(span(format!("{tag} "), Role::Warn)),
        None => {}
    }
    body.push(span(detail.quote(&finding.text), Role::Text));
    page.hang([lead], body);

    if detail == Detail::Full {
        page.indented(2 + SEVERITY_WIDTH, status_and_location(finding), Role::Dim);
    }
}

fn finding_role(finding: &Finding) -> Role {
    if !finding.open {
        return Role::Dim;
    }
    match finding.severity {
        Some(Severity::Critical | Severity::High) => Role::Bad,
        Some(Severity::Medium) | None => Role::Warn,
        Some(Severity::Low | Severity::Info) => Role::Text,
    }
}

/// Says whether the finding counts as open, beside the status in the run's own words.
fn status_and_location(finding: &Finding) -> String {
    let state = if finding.open { "open" } else { "closed" };
    let mut text = match &finding.status {
        // This avoids saying it twice, as in `open · says open, deferred`.
        Some(status) if status.starts_with(state) => status.clone(),
        Some(status) => format!("{state} · says {status}"),
        None => state.into(),
    };
    if let Some(location) = &finding.location {
        text += &format!(" · {location}");
    }
    text
}

/// Adds the Trace tab, with one item for each row of the run's trace.
pub fn trace(page: &mut Page, run: &Run) {
    if run.claims.trace.is_empty() {
        page.paragraph("This run has left no trace table.", Role::Dim);
    }
    for row in &run.claims.trace {
        page.item(&row.source, |page| trace_entry(page, row));
    }
}

fn trace_entry(page: &mut Page, row: &TraceRow) {
    let mut title = Row::new();
    if let Some(step) = row.cell(TraceCell::Step) {
        title.push(span(step, Role::Strong));
    }
    let confidence = row.confidence.map(score);
    for (cell, role) in [
        (row.cell(TraceCell::Role), Role::Text),
        (row.cell(TraceCell::Result), Role::Code),
        (confidence.as_deref(), Role::Text),
        (row.cell(TraceCell::Duration), Role::Dim),
    ] {
        if let Some(text) = cell {
            title.push(span(format!(" · {text}"), role));
        }
    }
    page.line(title);

    if let Some(summary) = row.cell(TraceCell::Summary) {
        page.indented(4, summary, Role::Text);
    }
    if let Some(tools) = row.cell(TraceCell::Tools) {
        page.indented(4, format!("tools: {tools}"), Role::Dim);
    }
}

/// Adds the Files tab, with the name and size of each file in the run's folder.
pub fn files(page: &mut Page, run: &Run) {
    if run.claims.files.is_empty() {
        page.paragraph("This run has written no file yet.", Role::Dim);
    }
    for file in &run.claims.files {
        let name = file
            .path
            .strip_prefix(&run.claims.folder)
            .unwrap_or(&file.path);
        let row = spread(
            [span(name.to_string_lossy(), Role::Text)],
            [span(size_cell(file.size), Role::Dim)],
            page.width.min(MAX_FILE_ROW_WIDTH),
        );
        page.item(&Source::new(&file.path, 1), |page| page.rows.push(row));
    }
}

/// Writes a size. `B` is padded to the width of `kB`, so that the numbers line up.
fn size_cell(bytes: u64) -> String {
    const KILOBYTE: u64 = 1_000;
    if bytes < KILOBYTE {
        format!(" {bytes} B ")
    } else {
        format!(" {:.1} kB", bytes as f64 / KILOBYTE as f64)
    }
}

//! The part of a brief that says what changed: the makers' summaries, and the files with their line
//! counts.

use std::cmp::Reverse;

use crate::Result;
use crate::model::{Attempt, Changes, FileDiff, Gate, RunLog, Stage, count, one_line, truncate};
use crate::pages::text::spread;
use crate::pages::{MAX_ROW_BYTES, MAX_SPREAD_WIDTH, Page, Role, Row, span, tail};

/// With these limits the opening of a brief fits on a screen of 80x24, below a list of five gates.
const MAX_SUMMARY_ROWS: usize = 4;
const MAX_FILE_ROWS: usize = 4;

/// Adds the section, in a bounded number of rows. `changes` is `None` while the diff is being read.
pub fn what_changed(page: &mut Page, gate: &Gate, changes: Option<&Result<Changes>>) {
    let size = match changes {
        None => span(" · reading the diff…", Role::Dim),
        Some(Err(_)) => span(" · unknown, since the diff cannot be read", Role::Bad),
        Some(Ok(changes)) => span(format!(" · {}", diff_size(changes)), Role::Dim),
    };
    page.gap();
    page.row([span("What changed", Role::Title), size]);

    // At any other gate, the claims stand right above this.
    if gate.merge().is_some() {
        summaries(page, gate);
    }
    if let Some(Ok(changes)) = changes {
        largest_files(page, changes);
    }
}

/// Lists every file, unless `what_changed` has had room for them all.
pub fn all_files(page: &mut Page, changes: &Changes) {
    let files = work_files(changes);
    if files.len() > MAX_FILE_ROWS {
        page.heading(&count(files.len(), "file"));
        file_rows(page, &files);
    }
}

/// The changed files, apart from the runs' own records.
fn work_files(changes: &Changes) -> Vec<&FileDiff> {
    changes.files.iter().filter(|file| !file.is_state).collect()
}

fn diff_size(changes: &Changes) -> String {
    let files = work_files(changes);
    let added: usize = files.iter().map(|file| file.added).sum();
    let removed: usize = files.iter().map(|file| file.removed).sum();
    let mut text = format!("{}, +{added} −{removed}", count(files.len(), "file"));
    let run_files = changes.files.len() - files.len();
    if run_files > 0 {
        text += &format!(", and {} of the runs' own", count(run_files, "file"));
    }
    text
}

fn summaries(page: &mut Page, gate: &Gate) {
    let mut summaries = Vec::new();
    for run in &gate.runs {
        match run.run_log() {
            Some(log) => summaries.extend(makers_summaries(log)),
            None => summaries.extend(
                run.claims
                    .summary
                    .as_deref()
                    .map(|text| ("says ", text.to_owned())),
            ),
        }
    }
    // The last few of many items or passes must not be taken for all of the work.
    let is_cut = summaries.len() > MAX_SUMMARY_ROWS && gate.run_logs().any(has_items_or_passes);
    let max_rows = MAX_SUMMARY_ROWS - usize::from(is_cut);
    let shown = tail(&summaries, max_rows);
    if is_cut {
        let earlier = count(summaries.len() - shown.len(), "earlier change");
        let text = format!("{earlier}, listed under Claimed, and then:");
        page.row([span(text, Role::Dim)]);
    }
    for (label, summary) in shown {
        let rows = max_rows / shown.len();
        let summary = one_line(&truncate(summary, rows * MAX_ROW_BYTES));
        page.clipped(rows, |page| page.labelled(label, summary, Role::Text));
    }
}

fn has_items_or_passes(log: &RunLog) -> bool {
    let mut attempts = log.standing_attempts();
    attempts.any(|attempt| attempt.item.is_some() || attempt.pass > 1)
}

/// What was said of an attempt's work, by its makers or by those of its child run.
fn said_of<'a>(log: &'a RunLog, attempt: &'a Attempt) -> Vec<&'a str> {
    match attempt.child_report().and_then(|report| report.work()) {
        Some(work) if !work.summary.is_empty() => vec![&work.summary],
        _ => log.summaries_behind(attempt),
    }
}

/// Returns what the makers said of the nodes and the amendments that changed something, each with
/// its label. All amendments share one entry, so that they never crowd out the work itself.
fn makers_summaries(log: &RunLog) -> Vec<(&'static str, String)> {
    let mut attempts = log.contributing_attempts();
    attempts.retain(|attempt| !said_of(log, attempt).is_empty());
    let mut amendments = Vec::new();
    for attempt in &attempts {
        if matches!(attempt.stage, Stage::Amendment(_)) && attempt.has_landed_changes() {
            amendments.extend(log.summaries_behind(attempt));
        }
    }
    amendments.dedup();

    attempts.retain(|attempt| {
        matches!(
            attempt.stage,
            Stage::Node(_) | Stage::Item(..) | Stage::Leftover(_)
        )
    });
    if attempts.iter().any(|attempt| attempt.has_landed_changes()) {
        attempts.retain(|attempt| attempt.has_landed_changes());
    }
    let mut summaries = Vec::new();
    for attempt in attempts {
        summaries.push(("says ", said_of(log, attempt).join(" ")));
    }
    if !amendments.is_empty() {
        summaries.push(("then ", amendments.join(" ")));
    }
    summaries
}

fn largest_files(page: &mut Page, changes: &Changes) {
    let mut files = work_files(changes);
    if files.len() <= MAX_FILE_ROWS {
        file_rows(page, &files);
        return;
    }
    files.sort_by_key(|file| Reverse(file.added + file.removed));
    let (largest, rest) = files.split_at(MAX_FILE_ROWS - 1);
    file_rows(page, largest);
    let text = format!("and {} more, listed at the end", rest.len());
    page.row([span(text, Role::Dim)]);
}

fn file_rows(page: &mut Page, files: &[&FileDiff]) {
    for file in files {
        page.rows
            .push(file_row(file, page.width.min(MAX_SPREAD_WIDTH)));
    }
}

/// Shows a changed file's path and notes, with its added and removed lines at the right edge.
pub fn file_row(file: &FileDiff, width: usize) -> Row {
    let mut name = vec![span(file.path.to_string_lossy(), Role::Text)];
    for note in &file.notes {
        name.push(span(format!(" · {note}"), Role::Dim));
    }
    let line_counts = [
        span(format!(" +{}", file.added), Role::Added),
        span(format!(" −{}", file.removed), Role::Removed),
    ];
    spread(name, line_counts, width)
}

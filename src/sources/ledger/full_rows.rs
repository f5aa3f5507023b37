//! Reads a ledger for the history, which needs every row with its metrics and its notes.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use chrono::NaiveDate;

use super::columns::LedgerColumns;
use super::{metrics, scan_rows};
use crate::model::{Fingerprint, FullRow, LedgerRow, Metric, Metrics, Outcome, Problem, Time};
use crate::sources::dates::{midnight_utc, parse_time};
use crate::sources::table::cell;
use crate::sources::text::{LabelKey, has_digit, plain_text, plain_value};

const DAY_FIRST: &str = "%d/%m/%Y";
const MONTH_FIRST: &str = "%m/%d/%Y";

/// The protocol's verdict for a run that waits for a person's approval.
const AWAITING_APPROVAL: &str = "HALTED-Approval";

/// A row's date that has slashes, and so may be ambiguous, or that could not be read at all.
struct DoubtfulDate {
    row_index: usize,
    text: String,
}

/// Returns a ledger's rows, oldest first, and the problems met in reading them.
///
/// It skips the rows whose fingerprints are in `seen` and adds those of the others, so that a row
/// is read once however many copies of the ledger hold it.
pub fn read_full_rows(
    text: &str,
    file: &Arc<Path>,
    seen: &mut HashSet<Fingerprint>,
) -> (Vec<FullRow>, Vec<Problem>) {
    let mut rows = Vec::new();
    let mut doubtful_dates = Vec::new();
    let is_new = |cells: &[&str]| seen.insert(Fingerprint::of(cells.join("|")));
    let mut problems = scan_rows(text, file, is_new, |row, cells, columns| {
        let date_text = plain_text(cell(cells, columns.date));
        if date_text.contains('/') || row.date.is_none() {
            doubtful_dates.push(DoubtfulDate {
                row_index: rows.len(),
                text: date_text,
            });
        }
        rows.push(full_row(row, cells, columns));
    });

    problems.extend(resolve_dates(&doubtful_dates, &mut rows));

    // Only their order tells which of one day's rows is the later, and some ledgers grow at the
    // top.
    if is_newest_first(&rows) {
        rows.reverse();
    }
    (rows, problems)
}

/// Adds the metrics and the notes to a row. A metric may have a column, or be packed with others
/// into any cell, as in `retries=2; tokens=12k`.
fn full_row(mut row: LedgerRow, cells: &[&str], columns: &LedgerColumns) -> FullRow {
    let mut values = Vec::new();
    let mut add_value = |metric, value: Option<f64>| {
        if let Some(value) = value {
            values.push((metric, value));
        }
    };

    if columns.fits(cells) {
        for &(column, metric) in &columns.metrics {
            add_value(metric, metrics::parse_value(metric, cells[column]));
        }
    }

    let mut notes = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        if cell.is_empty() || is_read_as_column(index, &row, cells, columns) {
            continue;
        }
        let mut has_metrics = false;
        for (metric, text) in packed_metrics(cell) {
            has_metrics = true;
            add_value(metric, metrics::parse_value(metric, text));
        }
        if !has_metrics
            && let Some(note) = plain_value(cell)
            && note != "n/a"
        {
            notes.push(note);
        }
    }

    add_value(Metric::SuccessRate, implied_success_rate(&row));
    add_value(Metric::Confidence, row.confidence);
    add_value(Metric::Cost, row.cost_usd);

    // The sort is stable, so the first value that was found for a metric is the one that stays.
    values.sort_by_key(|(metric, _)| *metric as usize);
    values.dedup_by_key(|(metric, _)| *metric);

    row.date = row.date.or_else(|| parse_time(row.run.name()));
    FullRow {
        row,
        metrics: Metrics(values.into()),
        note: notes.join("; "),
    }
}

/// Returns whether the cell at `index` has already been read as the value of a known column.
fn is_read_as_column(
    index: usize,
    row: &LedgerRow,
    cells: &[&str],
    columns: &LedgerColumns,
) -> bool {
    let is_cost_or_metric =
        columns.cost == Some(index) || columns.metrics.iter().any(|(column, _)| *column == index);

    [columns.date, columns.loop_id, columns.run].contains(&Some(index))
        || columns.verdicts.contains(&index)
        || (is_cost_or_metric && columns.fits(cells))
        || (columns.confidence == Some(index) && row.confidence.is_some())
}

/// Returns each metric in a cell such as `retries=2; tokens: 12k`, with the text of its value.
fn packed_metrics(cell: &str) -> impl Iterator<Item = (Metric, &str)> {
    cell.split([';', ',']).filter_map(|pair| {
        let (name, value) = pair.split_once('=').or_else(|| pair.split_once(':'))?;
        Some((metrics::metric_named(&LabelKey::of(name))?, value.trim()))
    })
}

/// Returns 100 or 0 if the verdict clearly says whether the run met its exit criteria. A run that
/// waits for approval may still meet them, so it has no rate.
fn implied_success_rate(row: &LedgerRow) -> Option<f64> {
    let verdict = row.verdict.as_ref()?;
    if verdict.outcome == Outcome::Unclear || verdict.words.starts_with(AWAITING_APPROVAL) {
        None
    } else if verdict.outcome.claims_pass() {
        Some(100.0)
    } else {
        Some(0.0)
    }
}

/// Reads a date such as `03/04/2026` in the order that the ledger's other dates show. Returns a
/// problem for each row that is left without a date.
fn resolve_dates(dates: &[DoubtfulDate], rows: &mut [FullRow]) -> Vec<Problem> {
    let format = common_date_format(dates);
    let mut problems = Vec::new();

    for DoubtfulDate { row_index, text } in dates {
        if !has_digit(text) || parse_time(text).is_some() {
            continue;
        }
        let row = &mut rows[*row_index].row;
        row.date = format
            .and_then(|format| parse_date(text, format))
            .or(row.date);
        if row.date.is_some() {
            continue;
        }

        let fault = if parse_date(text, DAY_FIRST).is_some() {
            "could be of either month"
        } else {
            "is no date"
        };
        let line = row.source.line;
        let cause = format!("line {line}: {text:?} {fault}; write it as 2026-07-20");
        problems.push(Problem::new(&row.source.file, cause));
    }
    problems
}

/// Returns the order of day and month if some dates rule out the other order and none rules out
/// this one. `25/04/2026` rules out that the month comes first.
fn common_date_format(dates: &[DoubtfulDate]) -> Option<&'static str> {
    let mut needs_day_first = false;
    let mut needs_month_first = false;
    for date in dates {
        match (
            parse_date(&date.text, DAY_FIRST),
            parse_date(&date.text, MONTH_FIRST),
        ) {
            (Some(_), None) => needs_day_first = true,
            (None, Some(_)) => needs_month_first = true,
            _ => {}
        }
    }

    if needs_day_first == needs_month_first {
        None
    } else if needs_day_first {
        Some(DAY_FIRST)
    } else {
        Some(MONTH_FIRST)
    }
}

fn parse_date(text: &str, format: &str) -> Option<Time> {
    NaiveDate::parse_from_str(text, format)
        .ok()
        .map(midnight_utc)
}

/// Returns whether the date falls from one row to the next more often than it rises.
fn is_newest_first(rows: &[FullRow]) -> bool {
    let dates: Vec<_> = rows.iter().filter_map(|full| full.row.date).collect();
    let falls = dates.windows(2).filter(|pair| pair[0] > pair[1]).count();
    let rises = dates.windows(2).filter(|pair| pair[0] < pair[1]).count();
    falls > rises
}

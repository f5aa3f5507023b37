//! Exports the history as CSV or as Markdown. Both have the same columns for the timeline.

use std::io::{self, Write};
use std::iter::once;

use strum::VariantArray;

use crate::model::{BoardRepo, CalibrationGroup, History, Metric, RunId, TimelineEntry, one_line};
use crate::pages::history::headline;
use crate::record::markdown;

/// The timeline's first columns. One for each metric follows them.
const TEXT_COLUMNS: [&str; 9] = [
    "date", "loop", "run", "verdict", "outcome", "kind", "repo", "who", "note",
];

/// A spreadsheet takes a cell that starts with one of these for a formula, and runs it.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub fn write_csv(out: impl Write, history: &History, repos: &[BoardRepo]) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    // The title comes last, since scripts may pick the other columns by their position.
    let names = column_names().chain(["title"]);
    table.write_record(names).map_err(to_io_error)?;
    for entry in &history.timeline {
        let row = cells(entry, repos).chain([cell(entry.title())]);
        let row = row.map(|cell| safe_for_spreadsheet(&cell));
        table.write_record(row).map_err(to_io_error)?;
    }
    table.flush()
}

fn safe_for_spreadsheet(cell: &str) -> String {
    let cell = one_line(cell);
    if cell.starts_with(FORMULA_STARTS) {
        format!("'{cell}")
    } else {
        cell
    }
}

/// Keeps an I/O error's kind, by which a closed pipe is told from a failure.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        _ => io::ErrorKind::InvalidData.into(),
    }
}

pub fn write_markdown(
    mut out: impl Write,
    history: &History,
    repos: &[BoardRepo],
) -> io::Result<()> {
    let names: Vec<_> = once("title").chain(column_names()).collect();
    let header = markdown::header(&names);
    write!(out, "# Governance history\n\n{header}")?;
    for entry in &history.timeline {
        let row = once(cell(entry.title())).chain(cells(entry, repos));
        out.write_all(markdown::row(row).as_bytes())?;
    }
    write!(out, "\n## Readings\n\n{}", readings_table(history))?;
    write!(out, "\n## Calibration\n\n{}", calibration_table(history))
}

fn readings_table(history: &History) -> String {
    let mut rows = Vec::new();
    for series in &history.loops {
        for reading in &series.readings {
            let health = reading.health.into_str().to_owned();
            rows.push([series.name.clone(), health, reading.why.clone()]);
        }
    }
    markdown::table(["loop", "reading", "why"], rows)
}

fn calibration_table(history: &History) -> String {
    let calibration = &history.calibration;
    let groups = calibration
        .overall
        .iter()
        .chain(&calibration.bands)
        .chain(&calibration.months);
    markdown::table(["of", "runs", "stated", "held"], groups.map(group_cells))
}

fn group_cells(group: &CalibrationGroup) -> [String; 4] {
    [
        group.label.clone(),
        group.runs.to_string(),
        format!("{:.2}", group.stated),
        format!("{:.2}", group.held),
    ]
}

fn column_names() -> impl Iterator<Item = &'static str> {
    let metrics = Metric::VARIANTS.iter().map(|metric| metric.into_str());
    TEXT_COLUMNS.into_iter().chain(metrics)
}

/// Returns an entry's cells, in the order of `column_names`.
fn cells(entry: &TimelineEntry, repos: &[BoardRepo]) -> impl Iterator<Item = String> {
    let verdict = entry.verdict();
    let verdict_cell = match entry.decision() {
        Some(_) => headline(entry),
        None => cell(verdict.map(|verdict| &verdict.words)),
    };
    let text_cells = [
        cell(entry.day),
        cell(entry.id().map(RunId::loop_id)),
        cell(entry.id().map(RunId::name)),
        verdict_cell,
        cell(verdict.map(|verdict| verdict.outcome.into_str())),
        entry.kind().into(),
        repos[entry.repo.0].name.clone(),
        cell(entry.decision().map(|decision| &decision.who)),
        entry.note().into(),
    ];
    let metrics = Metric::VARIANTS.iter();
    let metric_cells = metrics.map(|&metric| cell(entry.metric(metric)));
    text_cells.into_iter().chain(metric_cells)
}

/// An unknown value is an empty cell.
fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

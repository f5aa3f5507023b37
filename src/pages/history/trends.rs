//! Shows how each loop fares over time: a line for each metric, and the readings drawn from them.

use std::ops::Range;

use strum::VariantArray;

use super::{METRIC_NAME_WIDTH, day, entry_row};
use crate::model::{
    BoardRepo, Health, History, Metric, Series, TimelineEntry, TrendReading, count, list_some,
};
use crate::pages::text::{fit, spaces, width};
use crate::pages::{Page, Role, Row, Span, head, lists, span, tail};

/// There is no full block among these, since it would touch the line above.
const BARS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];

/// A bar with its value beside it takes this many cells.
const LABELLED_BAR_WIDTH: usize = 8;

/// A line of bare bars leaves this many cells for its last value and its mean.
const SUMMARY_WIDTH: usize = 20;

/// A line shows at least this many rows, however narrow the page.
const MIN_SHOWN_ROWS: usize = 4;

/// Confidence is rarely lower than this, so its bars start here and small changes show.
const CONFIDENCE_FLOOR: f64 = 0.5;

const HEALTH_WIDTH: usize = 19;
const MAX_LISTED: usize = 10;

/// Adds the trend lines of all loops together, and then those of each.
pub fn trends(page: &mut Page, history: &History, repos: &[BoardRepo]) {
    if history.overall.timeline_indexes.is_empty() {
        no_rows(page);
        return;
    }

    let loops: Vec<_> = history
        .loops
        .iter()
        .filter(|series| !series.timeline_indexes.is_empty())
        .collect();
    let shows_overall = loops.len() > 1;
    if shows_overall {
        series_lines(page, history, &history.overall, repos);
    }
    // A loop with one row has no trend, and that row is in the lines for all loops anyway.
    let mut left_out = Vec::new();
    for series in loops {
        if shows_overall && series.timeline_indexes.len() == 1 {
            left_out.push(series.name.as_str());
        } else {
            series_lines(page, history, series, repos);
        }
    }

    let mut legend = String::from("Oldest on the left. A dot is a run that gave no value.");
    if !left_out.is_empty() {
        legend += &format!(
            " One row each, and so no line of their own: {}.",
            list_some(&left_out)
        );
    }
    page.gap();
    page.paragraph(legend, Role::Dim);
}

fn no_rows(page: &mut Page) {
    page.paragraph(
        "There are no ledger rows. Each run adds one to _loopstate/governance-ledger.md.",
        Role::Dim,
    );
}

/// Adds a title, and a line for each metric that has a value in the series' latest rows.
fn series_lines(page: &mut Page, history: &History, series: &Series, repos: &[BoardRepo]) {
    let line_width = page.width.saturating_sub(METRIC_NAME_WIDTH);
    let max_rows = line_width.saturating_sub(SUMMARY_WIDTH).max(MIN_SHOWN_ROWS);
    let entries: Vec<_> = tail(&series.timeline_indexes, max_rows)
        .iter()
        .map(|row| &history.timeline[*row])
        .collect();
    let Some(title) = series_title(series, &entries, repos) else {
        return;
    };
    page.gap();
    page.row(title);

    for &metric in Metric::VARIANTS {
        let values: Vec<_> = entries.iter().map(|entry| entry.metric(metric)).collect();
        if values.iter().any(Option::is_some) {
            let name_width = METRIC_NAME_WIDTH - 1;
            let mut row = vec![span(format!(" {metric:name_width$}"), Role::Dim)];
            row.extend(trend_line(metric, &values, line_width));
            page.row(row);
        }
    }
}

/// Gives the series' name, its worst reading, and which rows are shown. It is `None` if none are.
fn series_title(series: &Series, shown: &[&TimelineEntry], repos: &[BoardRepo]) -> Option<Row> {
    let first_day = day(shown.first()?);
    let last_day = day(shown.last()?);
    let days = if first_day == last_day {
        first_day
    } else {
        format!("{first_day} to {last_day}")
    };

    let mut title = vec![span(
        format!("{} ", series_name(series, repos)),
        Role::Title,
    )];
    let mut extent = String::new();
    if let Some(worst) = series.readings.first() {
        title.push(health_cell(worst.health));
        extent += " · ";
    }
    if shown.len() < series.timeline_indexes.len() {
        extent += &format!("the last {} of ", shown.len());
    }
    extent += &format!("{} · {days}", count(series.timeline_indexes.len(), "row"));
    title.push(span(extent, Role::Dim));
    Some(title)
}

fn series_name(series: &Series, repos: &[BoardRepo]) -> String {
    match series.repo {
        Some(repo) => format!("{}{}", lists::repo_name(repos, repo).text(), series.name),
        None => series.name.clone(),
    }
}

fn health_cell(health: Health) -> Span {
    let (mark, role) = match health {
        Health::Improving => ("↗", Role::Good),
        Health::Stable => ("→", Role::Text),
        Health::TooLittleData => ("·", Role::Dim),
        Health::Wasting => ("!", Role::Warn),
        Health::Looping | Health::Degrading | Health::LessReliable => ("!", Role::Bad),
    };
    span(format!("{mark} {health}"), role)
}

/// Draws a bar for each value. Each has its value beside it if there is room for that, and
/// otherwise the last value and the mean follow the line.
fn trend_line(metric: Metric, values: &[Option<f64>], width: usize) -> Row {
    let known_values = values.iter().flatten().copied();
    let scale = bar_scale(metric, known_values.clone());

    let mut row = Row::new();
    if values.len() * LABELLED_BAR_WIDTH <= width {
        for &value in values {
            let label = value
                .map(|value| format!(" {}", metric.show(value)))
                .unwrap_or_default();
            row.extend(fit(
                [trend_bar(value, &scale), span(label, Role::Text)],
                LABELLED_BAR_WIDTH,
            ));
        }
    } else {
        let last = known_values.clone().next_back().unwrap_or(0.0);
        let mean = known_values.clone().sum::<f64>() / known_values.count() as f64;
        row.extend(values.iter().map(|&value| trend_bar(value, &scale)));
        row.push(span(format!(" {}", metric.show(last)), Role::Text));
        row.push(span(format!(" mean {}", metric.show(mean)), Role::Dim));
    }
    row
}

/// Returns the values that the lowest bar and the highest bar stand for.
fn bar_scale(metric: Metric, values: impl Iterator<Item = f64>) -> Range<f64> {
    if metric == Metric::Confidence {
        values.fold(CONFIDENCE_FLOOR, f64::min)..1.0
    } else if metric.is_share() {
        0.0..100.0
    } else {
        0.0..values.fold(f64::MIN_POSITIVE, f64::max)
    }
}

fn trend_bar(value: Option<f64>, scale: &Range<f64>) -> Span {
    let Some(value) = value else {
        return span("·", Role::Dim);
    };
    let highest = BARS.len() - 1;
    let share = (value - scale.start) / (scale.end - scale.start);
    let height = (share * highest as f64).round() as usize;
    span(BARS[height.min(highest)], Role::Live)
}

/// Lists each loop's readings, and then what the history lacks. With `shows_rows`, each reading is
/// followed by the ledger rows that it rests on.
pub fn readings(page: &mut Page, history: &History, repos: &[BoardRepo], shows_rows: bool) {
    if history.loops.is_empty() {
        no_rows(page);
    }
    let widest_name = history
        .loops
        .iter()
        .map(|series| width(&series_name(series, repos)))
        .max();
    let name_width = widest_name.unwrap_or(0).min(page.width / 4) + 2;

    for series in &history.loops {
        for (index, reading) in series.readings.iter().enumerate() {
            let name = if index == 0 {
                series_name(series, repos)
            } else {
                String::new()
            };
            let mut lead = fit([span(name, Role::Strong)], name_width);
            lead.extend(fit([health_cell(reading.health)], HEALTH_WIDTH));
            let start = page.rows.len();
            page.hang(lead, [span(&reading.why, Role::Text)]);
            if shows_rows && reading.health != Health::TooLittleData {
                supporting_rows(page, history, reading);
            }
            page.end_item(start);
        }
    }

    let runs: Vec<_> = history.runs_without_row().collect();
    let title = format!("{} without a row", count(runs.len(), "run"));
    entry_list(page, &title, &runs, repos);

    let rows: Vec<_> = history.rows_without_run().collect();
    let title = format!("{} without a run", count(rows.len(), "row"));
    entry_list(page, &title, &rows, repos);

    if !history.problems.is_empty() {
        page.heading("Not read");
        lists::problems(page, head(&history.problems, MAX_LISTED));
        lists::more(page, history.problems.len(), MAX_LISTED);
    }
}

fn supporting_rows(page: &mut Page, history: &History, reading: &TrendReading) {
    const INDENT: usize = 4;
    let rows = reading
        .timeline_indexes
        .iter()
        .map(|row| entry_row(&history.timeline[*row], &[], page.width - INDENT))
        .collect();
    page.prefixed(&spaces(INDENT), rows);
}

/// Lists the first few entries under a title, or adds nothing if there are none.
fn entry_list(page: &mut Page, title: &str, entries: &[&TimelineEntry], repos: &[BoardRepo]) {
    if entries.is_empty() {
        return;
    }
    page.heading(title);
    for entry in head(entries, MAX_LISTED) {
        page.rows.push(entry_row(entry, repos, page.width));
    }
    lists::more(page, entries.len(), MAX_LISTED);
}

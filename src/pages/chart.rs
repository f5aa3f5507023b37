//! Draws a measured node's number over its trials. Each thing in the chart has a glyph of its own,
//! so that it can be read without colour.

use super::text::{align_right, spaces, width};
use super::{MAX_ROW_BYTES, Page, Role, Row, Span, span, tail};
use crate::model::{Measure, RunLog, Samples, count, figure, truncate};
use crate::rules::evidence;
use crate::rules::measure::{self, Trial};

/// With these rows, the chart and a run's verdict fit on a screen of 80x24.
const HEIGHT: usize = 7;

/// A page that is wider than this is on a large terminal, and gets `TALL_HEIGHT` rows.
const MAX_SMALL_PAGE_WIDTH: usize = 78;
const TALL_HEIGHT: usize = 9;

const MAX_COLUMN_WIDTH: usize = 6;
const MAX_LABEL_WIDTH: usize = 12;
const AXIS_WIDTH: usize = 2;

/// The band reaches this many standard deviations each way, which is about what a change must beat.
const BAND_DEVIATIONS: f64 = 2.0;

/// Adds a chart for each of the run's nodes whose baseline has been measured.
pub(super) fn charts(page: &mut Page, log: &RunLog) {
    for node in measure::measured_nodes(log) {
        let (Some(benchmark), Some(baseline)) =
            (&node.measure, measure::baseline(log, node.number))
        else {
            continue;
        };
        let trials = measure::trials(log, node.number);
        let measured = trials
            .iter()
            .map(|trial| (trial.measurement, trial.is_kept));
        let scaled = measure::without_drift(&baseline.before, &Vec::from_iter(measured));
        heading(page, log, node.number, benchmark);
        let kept = tally(&trials);
        let (result, role) = match evidence::overall_measurement(log, node.number) {
            Some((_, overall)) if overall.is_gain => (overall.summary(), Role::Good),
            Some((_, overall)) => (format!("no gain: {}", overall.summary()), Role::Warn),
            None => match trials.iter().rposition(|trial| trial.is_kept) {
                Some(last) => {
                    let start = figure(baseline.before.mean());
                    let [_, latest] = &scaled[last];
                    let latest = figure(latest.mean());
                    (format!("from {start} to {latest} so far"), Role::Text)
                }
                None => (format!("baseline {}", baseline.summary()), Role::Text),
            },
        };
        page.line([span(result, role), span(format!(" · {kept}"), Role::Dim)]);

        if !trials.is_empty() {
            let mut columns = vec![Column::new(
                0,
                &baseline.before,
                &baseline.before,
                Mark::Start,
            )];
            for (index, (trial, [before, after])) in trials.iter().zip(&scaled).enumerate() {
                columns.push(Column::new(index + 1, before, after, Mark::of(trial)));
            }
            plot(page, &columns);
        }
        page.gap();
    }
}

fn heading(page: &mut Page, log: &RunLog, node: u32, benchmark: &Measure) {
    let command = measure::shown_command(log, benchmark);
    page.gap();
    page.row([
        span(format!("Measure at node {node}"), Role::Title),
        span(format!(" · {} is better · ", benchmark.better), Role::Dim),
        span(truncate(&command, MAX_ROW_BYTES), Role::Code),
    ]);
}

/// Returns words such as `2 of 5 trials kept`.
pub(super) fn tally(trials: &[Trial]) -> String {
    let kept = trials.iter().filter(|trial| trial.is_kept).count();
    match trials.len() {
        0 => "no change has been measured".into(),
        all => format!("{kept} of {} kept", count(all, "trial")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Start,
    Kept,
    Miss,
    /// It was a gain, and has yet to pass its review.
    Undecided,
    /// It was a gain, and was turned down for another reason.
    Refused,
}

impl Mark {
    const ALL: [Self; 5] = [
        Self::Start,
        Self::Kept,
        Self::Miss,
        Self::Undecided,
        Self::Refused,
    ];

    fn of(trial: &Trial) -> Self {
        if trial.is_kept {
            Self::Kept
        } else if !trial.measurement.is_gain {
            Self::Miss
        } else if trial.attempt.is_open() {
            Self::Undecided
        } else {
            Self::Refused
        }
    }

    fn glyph(self) -> Span {
        match self {
            Self::Start => span("◆", Role::Text),
            Self::Kept => span("●", Role::Good),
            Self::Miss => span("○", Role::Warn),
            Self::Undecided => span("◐", Role::Live),
            Self::Refused => span("✗", Role::Bad),
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Start => "baseline",
            Self::Kept => "kept",
            Self::Miss => "no gain",
            Self::Undecided => "undecided",
            Self::Refused => "refused",
        }
    }
}

/// One trial, or the baseline.
struct Column {
    number: usize,
    value: f64,
    mark: Mark,
    /// The noise around what it had to beat, which was measured again in turn with it.
    band_low: f64,
    band_high: f64,
}

impl Column {
    fn new(number: usize, before: &Samples, after: &Samples, mark: Mark) -> Self {
        let reach = BAND_DEVIATIONS * before.noise();
        Self {
            number,
            value: after.mean(),
            mark,
            band_low: before.mean() - reach,
            band_high: before.mean() + reach,
        }
    }

    fn cells(&self, scale: &Scale, row: usize, width: usize) -> Row {
        let band = scale.row_of(self.band_high)..=scale.row_of(self.band_low);
        let ground = if band.contains(&row) { "░" } else { " " };
        let fill = |cells| span(ground.repeat(cells), Role::Dim);
        if scale.row_of(self.value) != row {
            return vec![fill(width)];
        }
        let glyph = if self.value > scale.high {
            span("↑", Role::Warn)
        } else if self.value < scale.low {
            span("↓", Role::Warn)
        } else {
            self.mark.glyph()
        };
        vec![fill(width / 2), glyph, fill(width - width / 2 - 1)]
    }
}

struct Scale {
    low: f64,
    high: f64,
    rows: usize,
}

impl Scale {
    /// Covers the bands and the gains. A miss that is far worse is left off, or it would flatten them.
    fn fitting(columns: &[Column], max_rows: usize) -> Self {
        let mut values = Vec::new();
        for column in columns {
            values.extend([column.band_low, column.band_high]);
            if column.mark != Mark::Miss {
                values.push(column.value);
            }
        }
        let (low, high) = extent(&values);
        let reach = high - low;
        let misses = columns.iter().map(|column| column.value);
        values.extend(
            misses.filter(|value| reach == 0.0 || (low - reach..=high + reach).contains(value)),
        );
        let (low, high) = extent(&values);
        Self {
            low,
            high,
            rows: if low < high { max_rows } else { 1 },
        }
    }

    /// Rows are counted from the top. A value off the scale gets the nearest one.
    fn row_of(&self, value: f64) -> usize {
        let share = (self.high - value) / (self.high - self.low);
        (share.clamp(0.0, 1.0) * (self.rows - 1) as f64).round() as usize
    }

    /// The first, the middle and the last row have their values beside them.
    fn label(&self, row: usize) -> String {
        let value = if row == 0 {
            self.high
        } else if row + 1 == self.rows {
            self.low
        } else if row == self.rows / 2 {
            self.low.midpoint(self.high)
        } else {
            return String::new();
        };
        match figure(value) {
            plain if plain.len() <= MAX_LABEL_WIDTH => plain,
            _ => format!("{value:.3e}"),
        }
    }
}

fn extent(values: &[f64]) -> (f64, f64) {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (low, high)
}

/// Draws the latest columns, as many as fit.
fn plot(page: &mut Page, columns: &[Column]) {
    let max_rows = if page.width > MAX_SMALL_PAGE_WIDTH {
        TALL_HEIGHT
    } else {
        HEIGHT
    };
    let scale = Scale::fitting(columns, max_rows);
    let labels: Vec<_> = (0..scale.rows).map(|row| scale.label(row)).collect();
    let label_width = labels.iter().map(|label| width(label)).max().unwrap_or(0);
    let room = page.width.saturating_sub(label_width + AXIS_WIDTH).max(1);
    let columns = tail(columns, room);
    let column_width = (room / columns.len()).min(MAX_COLUMN_WIDTH);

    for (row, label) in labels.iter().enumerate() {
        let mut cells = align_right(span(label, Role::Dim), label_width);
        let axis = if label.is_empty() { " │" } else { " ┤" };
        cells.push(span(axis, Role::Border));
        for column in columns {
            cells.extend(column.cells(&scale, row, column_width));
        }
        page.row(cells);
    }
    page.row([
        spaces(label_width + AXIS_WIDTH),
        span(numbers(columns, column_width), Role::Dim),
    ]);
    page.line(legend(columns, &scale));
}

/// Writes each trial's number under its mark, or every fifth if they would touch.
fn numbers(columns: &[Column], column_width: usize) -> String {
    const SPARSE_STEP: usize = 5;
    let digits = columns
        .last()
        .map_or(0, |last| last.number.to_string().len());
    let step = if digits < column_width {
        1
    } else {
        SPARSE_STEP
    };
    let mut text = String::new();
    for (index, column) in columns.iter().enumerate() {
        if column.number % step == 0 {
            let start = index * column_width + column_width / 2;
            text = format!("{text:start$}{}", column.number);
        }
    }
    text
}

fn legend(columns: &[Column], scale: &Scale) -> Row {
    let mut row = Row::new();
    for mark in Mark::ALL {
        if columns.iter().any(|column| column.mark == mark) {
            row.push(mark.glyph());
            row.push(span(format!(" {}  ", mark.meaning()), Role::Dim));
        }
    }
    let range = scale.low..=scale.high;
    if let Some(far) = columns.iter().find(|column| !range.contains(&column.value)) {
        let arrow = if far.value > scale.high { "↑" } else { "↓" };
        row.push(span(arrow, Role::Warn));
        row.push(span(" far worse  ", Role::Dim));
    }
    row.push(span("░ noise band", Role::Dim));
    row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::text::row_width;

    fn column(number: usize, before: f64, noise: f64, value: f64, mark: Mark) -> Column {
        let before = Samples(vec![before - noise, before, before + noise]);
        Column::new(number, &before, &Samples(vec![value]), mark)
    }

    fn drawn(columns: &[Column], width: usize) -> Page {
        let mut page = Page::new(width);
        plot(&mut page, columns);
        page
    }

    #[test]
    fn the_band_follows_what_is_kept_and_a_far_miss_flattens_nothing() {
        let columns = [
            column(0, 100.0, 5.0, 100.0, Mark::Start),
            column(1, 100.0, 5.0, 70.0, Mark::Kept),
            column(2, 70.0, 5.0, 900.0, Mark::Miss),
            column(3, 70.0, 5.0, 70.0, Mark::Miss),
            column(4, 70.0, 5.0, 50.0, Mark::Kept),
        ];
        let expected = "\
110 ┤░░░░░░░░░░░░   ↑
    │░░░◆░░░░░░░░
    │░░░░░░░░░░░░
 80 ┤            ░░░░░░░░░░░░░░░░░░
    │         ●  ░░░░░░░░░○░░░░░░░░
    │            ░░░░░░░░░░░░░░░░░░
 50 ┤                           ●
        0     1     2     3     4
◆ baseline  ● kept  ○ no gain  ↑ far worse  ░ noise band
";
        assert_eq!(drawn(&columns, 78).to_string(), expected);
    }

    #[test]
    fn any_number_of_trials_fits_any_width() {
        for (trials, width, level) in [
            (300, 78, 1e-9),
            (40, 12, 1e30),
            (9, 78, 1e300),
            (2, 160, 0.0),
        ] {
            let columns: Vec<_> = (0..trials)
                .map(|number| column(number, level, level / 8.0, level, Mark::Miss))
                .collect();
            let page = drawn(&columns, width);
            assert!(page.rows.iter().all(|row| row_width(row) <= width));
            let text = page.to_string();
            assert!(
                text.contains("┤") && text.matches('○').count() > 1,
                "{text}"
            );
        }
    }
}

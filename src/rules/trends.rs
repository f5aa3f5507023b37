//! Reads from a loop's ledger rows whether it is getting better or worse.
//!
//! The signs and their thresholds are those of the protocol's governance loop, LOOP-14.
//! docs/reference/history.md lists them.

use strum::VariantArray;

use crate::model::{
    Health, MAX_ATTEMPTS, Metric, Node, NodeAttempt, NodeState, Run, TimelineEntry, TraceCell,
    TraceRow, TrendReading, count, truncate,
};

/// A reading looks at this many of a loop's latest rows.
const WINDOW_ROWS: usize = 20;

/// A trend needs this many values.
const MIN_ROWS: usize = 3;

/// The success rate is judged over this many runs, since one failure moves it so far.
const SUCCESS_RUNS: usize = 5;

/// A reading that holds for all rows lists this many of the latest.
const MAX_LISTED_ROWS: usize = 5;

/// One bad run may have had a hard task, so a sign must show in this many.
const MIN_RUNS_WITH_SIGN: usize = 2;

/// A run is looping if it used all its attempts at this many nodes.
const MIN_EXHAUSTED_NODES: usize = 2;

/// A run is wasteful if it spent this many times the usual tokens.
const WASTEFUL_TOKEN_FACTOR: f64 = 1.5;

/// The protocol allows this many rounds of debate.
const MAX_DEBATE_ROUNDS: f64 = 2.0;

const MAX_QUOTED_RESULT_BYTES: usize = 60;

/// A loop is improving if any of these falls.
const BETTER_WHEN_LOWER: [Metric; 5] = [
    Metric::RetryCount,
    Metric::FalsePositiveRate,
    Metric::Mttr,
    Metric::Rollbacks,
    Metric::HumanOverrides,
];

/// A complete row of a trace has these cells, and a confidence.
const EXPECTED_TRACE_CELLS: [TraceCell; 5] = [
    TraceCell::Role,
    TraceCell::Summary,
    TraceCell::Tools,
    TraceCell::Duration,
    TraceCell::Result,
];

/// Returns every sign that a loop shows, worst first, even if they disagree. `rows` are the loop's
/// indexes in the timeline, oldest first.
pub fn readings(timeline: &[TimelineEntry], rows: &[usize]) -> Vec<TrendReading> {
    // A run that was stopped halfway would pass for a cheap one with few retries.
    let mut rows = rows.to_vec();
    rows.retain(|&row| !timeline[row].was_stopped());
    let window = TrendWindow {
        timeline,
        rows: at_most_last(&rows, WINDOW_ROWS),
    };
    if rows.len() < MIN_ROWS {
        let why = format!(
            "{}, and a reading needs {MIN_ROWS}",
            count(rows.len(), "row")
        );
        return vec![window.overall_reading(Health::TooLittleData, why)];
    }

    let signs = window.signs();
    if !signs.is_empty() {
        signs
    } else if window.has_enough_values() {
        let why = format!(
            "no threshold is crossed in its last {}",
            count(window.rows.len(), "row")
        );
        vec![window.overall_reading(Health::Stable, why)]
    } else {
        let why = format!("no metric has {MIN_ROWS} values");
        vec![window.overall_reading(Health::TooLittleData, why)]
    }
}

/// A value of one row.
#[derive(Clone, Copy)]
struct TrendPoint {
    /// The row's index in the timeline.
    row: usize,
    value: f64,
}

#[derive(Clone, Copy)]
enum Slope {
    Rising,
    Falling,
}

impl Slope {
    /// Whether going from one value to the other is a move in this direction.
    fn leads(self, from: f64, to: f64) -> bool {
        match self {
            Self::Rising => to > from,
            Self::Falling => to < from,
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Rising => "rose",
            Self::Falling => "fell",
        }
    }
}

/// The latest rows of one loop.
struct TrendWindow<'a> {
    timeline: &'a [TimelineEntry],
    /// The rows' indexes in the timeline, oldest first.
    rows: &'a [usize],
}

impl TrendWindow<'_> {
    fn signs(&self) -> Vec<TrendReading> {
        let warnings = [
            self.rise(Metric::RetryCount, Health::Looping),
            self.exhausted_attempts(),
            self.repeated_failure(),
            self.success_trend(Slope::Falling, Health::Degrading)
                .or_else(|| self.constant_failure()),
            self.rise(Metric::FalsePositiveRate, Health::Degrading),
            self.thinning_traces(),
            self.rise(Metric::Rollbacks, Health::LessReliable),
            self.rise(Metric::HumanOverrides, Health::LessReliable),
            self.rise(Metric::Mttr, Health::LessReliable),
            self.hallucinations_with_false_positives(),
            self.token_spike(),
            self.exhausted_debate(),
            self.needless_reasoning(),
        ];
        let better_success = self.success_trend(Slope::Rising, Health::Improving);
        let other_gains =
            BETTER_WHEN_LOWER.map(|metric| self.drift(metric, Slope::Falling, Health::Improving));
        warnings
            .into_iter()
            .chain([better_success])
            .chain(other_gains)
            .flatten()
            .collect()
    }

    /// Whether any of the protocol's metrics has enough values. Confidence and cost are not among
    /// them.
    fn has_enough_values(&self) -> bool {
        Metric::VARIANTS
            .iter()
            .filter(|metric| !matches!(metric, Metric::Confidence | Metric::Cost))
            .any(|metric| self.metric_points(*metric).len() >= MIN_ROWS)
    }

    fn overall_reading(&self, health: Health, why: String) -> TrendReading {
        TrendReading {
            health,
            why,
            timeline_indexes: at_most_last(self.rows, MAX_LISTED_ROWS).to_vec(),
        }
    }

    /// Returns a point for each row that has a value, oldest first.
    fn points(&self, value_of: impl Fn(&TimelineEntry) -> Option<f64>) -> Vec<TrendPoint> {
        self.rows
            .iter()
            .filter_map(|&row| value_of(&self.timeline[row]).map(|value| TrendPoint { row, value }))
            .collect()
    }

    fn metric_points(&self, metric: Metric) -> Vec<TrendPoint> {
        self.points(|entry| entry.metric(metric))
    }

    /// The rows whose runs were found, each with its run, oldest first.
    fn runs(&self) -> impl DoubleEndedIterator<Item = (usize, &Run)> {
        self.rows
            .iter()
            .filter_map(|&row| Some((row, self.timeline[row].run.as_deref()?)))
    }

    fn rise(&self, metric: Metric, health: Health) -> Option<TrendReading> {
        self.drift(metric, Slope::Rising, health)
    }

    /// Reports a metric whose last three values have moved steadily one way.
    fn drift(&self, metric: Metric, slope: Slope, health: Health) -> Option<TrendReading> {
        let points = self.metric_points(metric);
        let latest = steady_end(&points, slope)?;
        let sign = format!("{metric} {} over three runs", slope.verb());
        Some(reading(health, &sign, latest, |value| metric.show(value)))
    }

    fn hallucinations_with_false_positives(&self) -> Option<TrendReading> {
        steady_end(
            &self.metric_points(Metric::FalsePositiveRate),
            Slope::Rising,
        )?;
        let mut reading = self.rise(Metric::Hallucinations, Health::LessReliable)?;
        reading.why += ", while false positives rose too";
        Some(reading)
    }

    /// Reports a growing use of the dearest tier, unless more retries explain it.
    fn needless_reasoning(&self) -> Option<TrendReading> {
        if steady_end(&self.metric_points(Metric::RetryCount), Slope::Rising).is_some() {
            return None;
        }
        self.rise(Metric::ReasoningShare, Health::Wasting)
    }

    /// Reports a change of the success rate over five runs. One run is no trend, so the last two
    /// must both be beyond the first, and beyond the mean of the first two.
    fn success_trend(&self, slope: Slope, health: Health) -> Option<TrendReading> {
        let points = self.metric_points(Metric::SuccessRate);
        let latest = points.last_chunk::<SUCCESS_RUNS>()?;
        let [first, second, _, fourth, fifth] = latest.map(|point| point.value);
        let early_mean = (first + second) / 2.0;
        let has_moved = |value| slope.leads(first, value) && slope.leads(early_mean, value);
        if !has_moved(fourth) || !has_moved(fifth) {
            return None;
        }
        let sign = format!("success_rate {} over five runs", slope.verb());
        Some(reading(health, &sign, latest, |value| {
            Metric::SuccessRate.show(value)
        }))
    }

    /// Reports a loop that always fails. Its success rate cannot fall, so it would read as stable.
    fn constant_failure(&self) -> Option<TrendReading> {
        let points = self.metric_points(Metric::SuccessRate);
        let latest = points.last_chunk::<MIN_ROWS>()?;
        if latest.iter().any(|point| point.value != 0.0) {
            return None;
        }
        let sign = "its last three runs all failed";
        Some(reading(Health::Degrading, sign, latest, |value| {
            Metric::SuccessRate.show(value)
        }))
    }

    /// Reports the runs that used all their attempts at several nodes.
    fn exhausted_attempts(&self) -> Option<TrendReading> {
        let rows: Vec<_> = self
            .runs()
            .filter(|(_, run)| exhausted_nodes(run) >= MIN_EXHAUSTED_NODES)
            .map(|(row, _)| row)
            .collect();
        (rows.len() >= MIN_RUNS_WITH_SIGN).then(|| TrendReading {
            health: Health::Looping,
            why: format!(
                "{} runs used all their attempts at {MIN_EXHAUSTED_NODES} nodes or more",
                rows.len()
            ),
            timeline_indexes: at_most_last(&rows, MAX_LISTED_ROWS).to_vec(),
        })
    }

    /// Reports a node that failed with the same result in each of the last three runs.
    fn repeated_failure(&self) -> Option<TrendReading> {
        let mut runs = self.runs().rev();
        let (newest_row, newest) = runs.next()?;
        let (middle_row, middle) = runs.next()?;
        let (oldest_row, oldest) = runs.next()?;

        let (node, result) = failed_results(newest).find(|failure| {
            let failed_so = |run| failed_results(run).any(|earlier| earlier == *failure);
            failed_so(middle) && failed_so(oldest)
        })?;
        let result = truncate(result, MAX_QUOTED_RESULT_BYTES);
        Some(TrendReading {
            health: Health::Looping,
            why: format!("node {node} failed with {result} in three runs"),
            timeline_indexes: vec![oldest_row, middle_row, newest_row],
        })
    }

    fn thinning_traces(&self) -> Option<TrendReading> {
        let points = self.points(|entry| trace_completeness(entry.run.as_ref()?));
        let latest = steady_end(&points, Slope::Falling)?;
        let sign = "its traces are less complete";
        Some(reading(Health::Degrading, sign, latest, |percent| {
            format!("{percent:.0}%")
        }))
    }

    /// Reports two last runs that each spent far more tokens for each closed finding than those
    /// before them.
    fn token_spike(&self) -> Option<TrendReading> {
        let points = self.points(tokens_per_closed_finding);
        let (earlier, latest) = points.split_last_chunk::<MIN_RUNS_WITH_SIGN>()?;
        if earlier.len() < MIN_RUNS_WITH_SIGN {
            return None;
        }
        let mean = earlier.iter().map(|point| point.value).sum::<f64>() / earlier.len() as f64;
        let is_wasteful = |point: &TrendPoint| point.value >= WASTEFUL_TOKEN_FACTOR * mean;
        if mean == 0.0 || !latest.iter().all(is_wasteful) {
            return None;
        }

        let is_per_finding = self.runs().any(|(_, run)| closed_findings(run) > 1);
        let unit = if is_per_finding {
            "tokens for each closed finding"
        } else {
            "tokens"
        };
        Some(TrendReading {
            health: Health::Wasting,
            why: format!(
                "its last two runs spent {} {unit}, against a mean of {} before",
                latest
                    .map(|point| Metric::Tokens.show(point.value))
                    .join(" and "),
                Metric::Tokens.show(mean)
            ),
            timeline_indexes: latest.map(|point| point.row).into(),
        })
    }

    fn exhausted_debate(&self) -> Option<TrendReading> {
        let points = self.points(debate_rounds_per_node);
        let is_always_exhausted = points.iter().all(|point| point.value >= MAX_DEBATE_ROUNDS);
        if points.len() < MIN_ROWS || !is_always_exhausted {
            return None;
        }
        let sign = "every run used up its rounds of debate";
        let latest = at_most_last(&points, MAX_LISTED_ROWS);
        Some(reading(Health::Wasting, sign, latest, |value| {
            Metric::DebateRounds.show(value)
        }))
    }
}

/// Makes a reading that gives its values, as in `retry_count rose over three runs: 1 → 2 → 4`.
fn reading(
    health: Health,
    sign: &str,
    points: &[TrendPoint],
    format_value: impl Fn(f64) -> String,
) -> TrendReading {
    let values: Vec<_> = points
        .iter()
        .map(|point| format_value(point.value))
        .collect();
    TrendReading {
        health,
        why: format!("{sign}: {}", values.join(" → ")),
        timeline_indexes: points.iter().map(|point| point.row).collect(),
    }
}

/// Returns the last three points, if each is beyond the one before.
fn steady_end(points: &[TrendPoint], slope: Slope) -> Option<&[TrendPoint]> {
    let latest = points.last_chunk::<MIN_ROWS>()?;
    let is_steady = latest.is_sorted_by(|earlier, later| slope.leads(earlier.value, later.value));
    is_steady.then_some(latest)
}

fn at_most_last<T>(items: &[T], max_items: usize) -> &[T] {
    &items[items.len().saturating_sub(max_items)..]
}

fn failed_attempts(node: &Node) -> impl Iterator<Item = &NodeAttempt> {
    node.attempts
        .iter()
        .filter(|attempt| attempt.claims.state == NodeState::Failed)
}

fn exhausted_nodes(run: &Run) -> usize {
    let nodes = run.nodes.iter();
    nodes.filter(|node| has_used_all_attempts(node)).count()
}

/// Whether the node needed every attempt that is allowed. The last one may have passed.
fn has_used_all_attempts(node: &Node) -> bool {
    let allowed = MAX_ATTEMPTS as usize;
    node.attempts.len() >= allowed && failed_attempts(node).count() >= allowed - 1
}

/// The node and the stated result of each of the run's failed attempts.
fn failed_results(run: &Run) -> impl Iterator<Item = (u32, &str)> {
    run.nodes
        .iter()
        .flat_map(failed_attempts)
        .filter_map(|attempt| Some((attempt.node, attempt.claims.result.as_deref()?)))
}

/// Returns the percentage of a watched run's trace that is filled in. A driven run has none, since
/// loopdeck writes its trace.
fn trace_completeness(run: &Run) -> Option<f64> {
    if run.driven.is_some() {
        return None;
    }
    let trace = &run.claims.trace;
    let filled: usize = trace.iter().map(|row| filled_cells(row)).sum();
    let expected = trace.len() * (EXPECTED_TRACE_CELLS.len() + 1);
    Some(100.0 * filled as f64 / expected.max(1) as f64)
}

fn filled_cells(row: &TraceRow) -> usize {
    let text_cells = EXPECTED_TRACE_CELLS
        .iter()
        .filter_map(|cell| row.cell(*cell));
    text_cells.count() + usize::from(row.confidence.is_some())
}

fn closed_findings(run: &Run) -> usize {
    run.claims
        .findings
        .iter()
        .filter(|finding| !finding.open)
        .count()
}

/// Divides a row's tokens by its run's closed findings. A run that closed none, or that was not
/// found, counts as having closed one.
fn tokens_per_closed_finding(entry: &TimelineEntry) -> Option<f64> {
    let tokens = entry.metric(Metric::Tokens)?;
    let closed = entry.run.as_deref().map_or(0, closed_findings);
    Some(tokens / closed.max(1) as f64)
}

/// Divides a driven run's rounds of debate by its agent nodes. Its row counts every review, and
/// each node has its own allowance.
fn debate_rounds_per_node(entry: &TimelineEntry) -> Option<f64> {
    let rounds = entry.metric(Metric::DebateRounds)?;
    let log = entry.run.as_ref().and_then(|run| run.run_log());
    let nodes = log.map_or(1, |log| log.definition().agent_nodes().max(1));
    Some(rounds / nodes as f64)
}

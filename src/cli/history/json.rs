//! Prints `loopdeck history --json`. The field names here are the output's keys, which
//! `docs/reference/history.md` documents.

use chrono::NaiveDate;
use serde::{Serialize, Serializer};
use strum::VariantArray;

use crate::Result;
use crate::cli::json::{self, DecisionJson};
use crate::model::{
    BoardRepo, Calibration, Health, History, Metric, Outcome, Problem, RunId, Series,
    TimelineEntry, TrendReading,
};

pub fn print(history: &History, repos: &[BoardRepo]) -> Result<()> {
    json::print(&HistoryJson::of(history, repos))
}

#[derive(Serialize)]
struct HistoryJson<'a> {
    /// The rows of the ledger, `_loopstate/governance-ledger.md`.
    rows: Vec<RowJson<'a>>,
    /// The runs that have no row in the ledger.
    runs_without_row: Vec<RowJson<'a>>,
    /// The run ids of the ledger rows whose run was not found.
    rows_without_run: Vec<&'a str>,
    decisions: Vec<DecisionDetailJson<'a>>,
    loops: Vec<LoopJson<'a>>,
    calibration: &'a Calibration,
    problems: &'a [Problem],
}

impl<'a> HistoryJson<'a> {
    fn of(history: &'a History, repos: &'a [BoardRepo]) -> Self {
        let timeline = &history.timeline;
        Self {
            rows: timeline
                .iter()
                .filter(|entry| entry.row().is_some())
                .map(|entry| RowJson::of(entry, repos))
                .collect(),
            runs_without_row: history
                .runs_without_row()
                .map(|entry| RowJson::of(entry, repos))
                .collect(),
            rows_without_run: history
                .rows_without_run()
                .filter_map(TimelineEntry::id)
                .map(RunId::as_str)
                .collect(),
            decisions: timeline
                .iter()
                .filter_map(|entry| DecisionDetailJson::of(entry, repos))
                .collect(),
            loops: history
                .loops
                .iter()
                .map(|series| LoopJson::of(series, timeline, repos))
                .collect(),
            calibration: &history.calibration,
            problems: &history.problems,
        }
    }
}

/// A row of the ledger, or a run that has no row, in the same shape.
#[derive(Serialize)]
struct RowJson<'a> {
    date: Option<NaiveDate>,
    r#loop: Option<&'a str>,
    run: Option<&'a str>,
    title: Option<&'a str>,
    verdict: Option<&'a str>,
    outcome: Option<Outcome>,
    repo: &'a str,
    note: &'a str,
    /// Only the entry's metrics are written.
    #[serde(serialize_with = "serialize_metrics")]
    metrics: &'a TimelineEntry,
}

impl<'a> RowJson<'a> {
    fn of(entry: &'a TimelineEntry, repos: &'a [BoardRepo]) -> Self {
        Self {
            date: entry.day,
            r#loop: entry.id().map(RunId::loop_id),
            run: entry.id().map(RunId::name),
            title: entry.title(),
            verdict: entry.verdict().map(|verdict| verdict.words.as_str()),
            outcome: entry.verdict().map(|verdict| verdict.outcome),
            repo: &repos[entry.repo.0].name,
            note: entry.note(),
            metrics: entry,
        }
    }
}

/// Writes a key for every metric, with `null` for those that are unknown.
fn serialize_metrics<S: Serializer>(
    entry: &&TimelineEntry,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let metrics = Metric::VARIANTS.iter();
    serializer.collect_map(metrics.map(|&metric| (metric.into_str(), entry.metric(metric))))
}

/// One of the operator's decisions, with its repository, its runs and its brief.
#[derive(Serialize)]
struct DecisionDetailJson<'a> {
    #[serde(flatten)]
    decision: DecisionJson<'a>,
    repo: &'a str,
    title: Option<&'a str>,
    runs: Vec<&'a str>,
    brief: &'a str,
}

impl<'a> DecisionDetailJson<'a> {
    /// Returns `None` for an entry that is not a decision.
    fn of(entry: &'a TimelineEntry, repos: &'a [BoardRepo]) -> Option<Self> {
        let decision = entry.decision()?;
        Some(Self {
            decision: DecisionJson::of(decision),
            repo: &repos[entry.repo.0].name,
            title: entry.title(),
            runs: decision.runs.iter().map(|run| run.id.as_str()).collect(),
            brief: &decision.brief,
        })
    }
}

/// How one loop is doing, judged by the trends over its runs.
#[derive(Serialize)]
struct LoopJson<'a> {
    r#loop: &'a str,
    repo: Option<&'a str>,
    /// The worst reading among `signs`, which are sorted worst first.
    reading: Health,
    signs: Vec<SignJson<'a>>,
}

impl<'a> LoopJson<'a> {
    fn of(series: &'a Series, timeline: &'a [TimelineEntry], repos: &'a [BoardRepo]) -> Self {
        let readings = series.readings.iter();
        Self {
            r#loop: &series.name,
            repo: series.repo.map(|index| &*repos[index.0].name),
            reading: series.readings[0].health,
            signs: readings
                .map(|reading| SignJson::of(reading, timeline))
                .collect(),
        }
    }
}

/// One sign of how a loop is doing: a reading such as "improving", the reason for it, and the runs
/// that show it.
#[derive(Serialize)]
struct SignJson<'a> {
    reading: Health,
    why: &'a str,
    runs: Vec<&'a str>,
}

impl<'a> SignJson<'a> {
    fn of(reading: &'a TrendReading, timeline: &'a [TimelineEntry]) -> Self {
        let timeline_indexes = reading.timeline_indexes.iter();
        let run_ids = timeline_indexes.filter_map(|&index| timeline[index].id());
        Self {
            reading: reading.health,
            why: &reading.why,
            runs: run_ids.map(RunId::as_str).collect(),
        }
    }
}

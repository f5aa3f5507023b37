//! The governance history, which puts ledger rows, runs and decisions on one timeline and reads
//! trends from them. See docs/reference/history.md.

use std::sync::Arc;

use chrono::NaiveDate;
use serde::Serialize;
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    Decision, EndingKind, LedgerRow, Problem, RepoIndex, Run, RunId, Time, Verdict, duration,
};

/// A number that a governance ledger may give for a run: one of the protocol's metrics, its
/// confidence or its cost.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, VariantArray, SerializeDisplay,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Metric {
    SuccessRate,
    RetryCount,
    DebateRounds,
    #[strum(serialize = "tool_success_pct")]
    ToolSuccess,
    HumanOverrides,
    #[strum(serialize = "tokens_spent")]
    Tokens,
    /// The reasoning tier's share of `tier_mix`.
    ReasoningShare,
    #[strum(serialize = "hallucinations_caught")]
    Hallucinations,
    FalsePositiveRate,
    /// The mean time to repair a finding, in seconds.
    Mttr,
    Rollbacks,
    Confidence,
    #[strum(serialize = "cost_usd")]
    Cost,
}

impl Metric {
    /// Whether the metric is a percentage, from 0 to 100.
    pub fn is_share(self) -> bool {
        matches!(
            self,
            Self::SuccessRate | Self::ToolSuccess | Self::ReasoningShare | Self::FalsePositiveRate
        )
    }

    /// Writes a value of this metric with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Mttr => duration((value * 1e3) as u64),
            Self::Confidence => format!("{value:.2}"),
            Self::Cost => format!("${value:.2}"),
            _ if self.is_share() => format!("{value:.0}%"),
            _ => abbreviate(value),
        }
    }
}

/// Writes a count in a few characters, as in `2.5`, `9000`, `12k` or `1.2M`.
fn abbreviate(count: f64) -> String {
    if count >= 1e6 {
        format!("{:.1}M", count / 1e6)
    } else if count >= 1e4 {
        format!("{:.0}k", count / 1e3)
    } else {
        format!("{}", (count * 10.0).round() / 10.0)
    }
}

/// The metrics for which a ledger row gives a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metrics(pub Box<[(Metric, f64)]>);

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0
            .iter()
            .find(|(candidate, _)| *candidate == metric)
            .map(|(_, value)| *value)
    }
}

/// A ledger row with the rest of its cells, which only the history needs.
#[derive(Debug, Clone, PartialEq)]
pub struct FullRow {
    pub row: LedgerRow,
    pub metrics: Metrics,
    /// The text of the cells that are in no known column.
    pub note: String,
}

/// What an entry of the timeline stands for.
#[derive(Debug, Clone, PartialEq)]
pub enum TimelineItem {
    /// The entry is a row of a governance ledger.
    Row(FullRow),
    /// The entry is a run that has no row in any ledger.
    Run,
    Decision(Arc<Decision>),
}

/// One line of the history.
#[derive(Debug, Clone, PartialEq)]
pub struct TimelineEntry {
    pub repo: RepoIndex,
    pub at: Option<Time>,
    /// The day as the ledger gives it, or else by the local clock.
    pub day: Option<NaiveDate>,
    pub what: TimelineItem,
    /// The run that the entry is about, if its folder can still be found.
    pub run: Option<Arc<Run>>,
}

impl TimelineEntry {
    /// Returns the word that exports use for this kind of entry.
    pub fn kind(&self) -> &'static str {
        match self.what {
            TimelineItem::Row(_) => "row",
            TimelineItem::Run => "run",
            TimelineItem::Decision(_) => "decision",
        }
    }

    /// Whether both are the same entry, perhaps as it was read at different times.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.repo == other.repo
            && self.day == other.day
            && self.id() == other.id()
            && self.decision_id() == other.decision_id()
    }

    fn decision_id(&self) -> Option<&str> {
        Some(&self.decision()?.id)
    }

    pub fn row(&self) -> Option<&FullRow> {
        match &self.what {
            TimelineItem::Row(row) => Some(row),
            _ => None,
        }
    }

    pub fn decision(&self) -> Option<&Decision> {
        match &self.what {
            TimelineItem::Decision(decision) => Some(decision),
            _ => None,
        }
    }

    /// Returns the id of the run that the entry is about.
    pub fn id(&self) -> Option<&RunId> {
        match &self.what {
            TimelineItem::Row(full) => Some(&full.row.run),
            TimelineItem::Run => self.run.as_ref().map(|run| run.id()),
            TimelineItem::Decision(decision) => decision.runs.first().map(|run| &run.id),
        }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        match &self.what {
            TimelineItem::Row(full) => full.row.verdict.as_ref(),
            TimelineItem::Run => self.run.as_ref()?.verdict.as_ref(),
            TimelineItem::Decision(_) => None,
        }
    }

    /// Returns the title of the driven run that the entry is about.
    pub fn title(&self) -> Option<&str> {
        self.run.as_ref()?.title()
    }

    /// Whether the operator stopped the run, which says nothing of how well its loop works.
    pub fn was_stopped(&self) -> bool {
        self.verdict().is_some_and(|verdict| {
            EndingKind::from_code(&verdict.words) == Some(EndingKind::Stopped)
                || self.run.as_ref().is_some_and(|run| run.was_cancelled())
        })
    }

    /// Returns a metric's value from the entry's row, or else from its run.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        if metric == Metric::SuccessRate && self.was_stopped() {
            return None;
        }
        let in_row = match &self.what {
            TimelineItem::Row(row) => row.metrics.get(metric),
            TimelineItem::Run => None,
            TimelineItem::Decision(_) => return None,
        };
        in_row.or_else(|| match metric {
            Metric::Confidence => self.run.as_ref()?.score(),
            Metric::Cost => self.run.as_ref()?.cost_usd,
            _ => None,
        })
    }

    /// Returns the words that are shown beside the verdict: a row's extra cells, a driven run's
    /// task, or the reason for a decision.
    pub fn note(&self) -> &str {
        match &self.what {
            TimelineItem::Row(row) => &row.note,
            TimelineItem::Run => self
                .run
                .as_ref()
                .and_then(|run| run.run_log())
                .map_or("", |log| &log.spec.task),
            TimelineItem::Decision(decision) => decision.why.as_deref().unwrap_or_default(),
        }
    }
}

/// How a loop is doing over its recent runs. The variants are ordered worst first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Health {
    Looping,
    Degrading,
    #[strum(serialize = "less reliable")]
    LessReliable,
    Wasting,
    Improving,
    Stable,
    #[strum(serialize = "too little data")]
    TooLittleData,
}

/// One sign of how a loop is doing.
#[derive(Debug, Clone, PartialEq)]
pub struct TrendReading {
    pub health: Health,
    /// The sign, in words for the operator.
    pub why: String,
    /// The rows that show the sign, as indexes into `History::timeline`.
    pub timeline_indexes: Vec<usize>,
}

/// The runs over which trends are read: those of one loop in one repository, or all of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    pub repo: Option<RepoIndex>,
    pub name: String,
    /// Each run's last row, oldest first, as indexes into `History::timeline`.
    pub timeline_indexes: Vec<usize>,
    /// The worst reading comes first.
    pub readings: Vec<TrendReading>,
}

/// What became of a run's work.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, VariantArray, SerializeDisplay,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum WorkOutcome {
    Approved,
    Rejected,
    RolledBack,
    Reverted,
}

/// The confidence that some runs stated, set against what became of their work.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CalibrationGroup {
    pub label: String,
    pub runs: usize,
    /// The mean of the runs' stated confidence.
    pub stated: f64,
    /// The share of the runs whose work was approved and has stayed.
    pub held: f64,
    pub approved: usize,
    pub rejected: usize,
    pub rolled_back: usize,
    pub reverted: usize,
}

/// How well the confidence that runs state predicts what becomes of their work.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Calibration {
    pub overall: Option<CalibrationGroup>,
    /// The runs, grouped by how confident they were.
    pub bands: Vec<CalibrationGroup>,
    /// The runs, grouped by month.
    pub months: Vec<CalibrationGroup>,
}

/// Everything that the History screen shows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// The newest entry comes first.
    pub timeline: Vec<TimelineEntry>,
    pub overall: Series,
    pub loops: Vec<Series>,
    pub calibration: Calibration,
    pub problems: Vec<Problem>,
}

impl History {
    /// Returns the runs that have ended but have no row in a ledger.
    pub fn runs_without_row(&self) -> impl Iterator<Item = &TimelineEntry> {
        self.timeline
            .iter()
            .filter(|entry| matches!(entry.what, TimelineItem::Run) && entry.verdict().is_some())
    }

    /// Returns the ledger rows whose run cannot be found.
    pub fn rows_without_run(&self) -> impl Iterator<Item = &TimelineEntry> {
        self.timeline
            .iter()
            .filter(|entry| entry.row().is_some() && entry.run.is_none())
    }
}

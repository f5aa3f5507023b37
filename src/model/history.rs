//! The governance history: ledger rows, runs and decisions on one timeline, and what they show over time.

use std::sync::Arc;

use chrono::NaiveDate;
use serde::Serialize;

use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr, VariantArray};

use super::{Decision, LedgerRow, Problem, RepoIndex, Run, RunId, Time, Verdict, duration};

/// The protocol's metrics, and two more that ledgers keep. Shares are from 0 to 100, and `mttr` is in seconds.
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
    Mttr,
    Rollbacks,
    Confidence,
    #[strum(serialize = "cost_usd")]
    Cost,
}

impl Metric {
    pub fn is_share(self) -> bool {
        matches!(
            self,
            Self::SuccessRate | Self::ToolSuccess | Self::ReasoningShare | Self::FalsePositiveRate
        )
    }

    pub fn show(self, value: f64) -> String {
        match self {
            _ if self.is_share() => format!("{value:.0}%"),
            Self::Mttr => duration((value * 1e3) as u64),
            Self::Confidence => format!("{value:.2}"),
            Self::Cost => format!("${value:.2}"),
            _ if value >= 1e6 => format!("{:.1}M", value / 1e6),
            _ if value >= 1e4 => format!("{:.0}k", value / 1e3),
            _ => format!("{}", (value * 10.0).round() / 10.0),
        }
    }
}

/// Only those that have a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metrics(pub Box<[(Metric, f64)]>);

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0
            .iter()
            .find(|(own, _)| *own == metric)
            .map(|(_, value)| *value)
    }
}

/// A ledger row with all that the history wants of it.
#[derive(Debug, Clone, PartialEq)]
pub struct FullRow {
    pub row: LedgerRow,
    pub metrics: Metrics,
    /// The cells that no column accounts for.
    pub note: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TimelineItem {
    Row(FullRow),
    /// One that has no row.
    Run,
    Decision(Arc<Decision>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TimelineEntry {
    pub repo: RepoIndex,
    pub at: Option<Time>,
    /// As a ledger gives it, and otherwise by the local clock.
    pub day: Option<NaiveDate>,
    pub what: TimelineItem,
    pub run: Option<Arc<Run>>,
}

impl TimelineEntry {
    pub fn kind(&self) -> &'static str {
        match self.what {
            TimelineItem::Row(_) => "row",
            TimelineItem::Run => "run",
            TimelineItem::Decision(_) => "decision",
        }
    }

    pub fn is_version_of(&self, other: &Self) -> bool {
        let made = |own: &Self| own.decision().map(|made| made.id.clone());
        (self.repo, self.day, self.id()) == (other.repo, other.day, other.id())
            && made(self) == made(other)
    }

    pub fn row(&self) -> Option<&FullRow> {
        if let TimelineItem::Row(own) = &self.what {
            Some(own)
        } else {
            None
        }
    }

    pub fn decision(&self) -> Option<&Decision> {
        if let TimelineItem::Decision(own) = &self.what {
            Some(own)
        } else {
            None
        }
    }

    pub fn id(&self) -> Option<&RunId> {
        match &self.what {
            TimelineItem::Row(own) => Some(&own.row.run),
            TimelineItem::Run => self.run.as_ref().map(|run| run.id()),
            TimelineItem::Decision(made) => made.runs.first().map(|run| &run.id),
        }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        match &self.what {
            TimelineItem::Row(own) => own.row.verdict.as_ref(),
            TimelineItem::Run => self.run.as_ref()?.verdict.as_ref(),
            TimelineItem::Decision(_) => None,
        }
    }

    pub fn metric(&self, metric: Metric) -> Option<f64> {
        let of_run = || match (
            metric,
            self.run.as_ref().filter(|_| self.decision().is_none())?,
        ) {
            (Metric::Confidence, run) => run.score(),
            (Metric::Cost, run) => run.cost_usd,
            _ => None,
        };
        self.row()
            .and_then(|own| own.metrics.get(metric))
            .or_else(of_run)
    }

    /// Its own words beside the verdict.
    pub fn note(&self) -> &str {
        match &self.what {
            TimelineItem::Row(own) => &own.note,
            TimelineItem::Run => self
                .run
                .as_ref()
                .and_then(|run| run.drive())
                .map_or("", |drive| &drive.spec.task),
            TimelineItem::Decision(made) => made.why.as_deref().unwrap_or_default(),
        }
    }
}

/// Ordered worst first.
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

#[derive(Debug, Clone, PartialEq)]
pub struct TrendReading {
    pub health: Health,
    pub why: String,
    /// The rows that show it, as positions on the timeline.
    pub rows: Vec<usize>,
}

/// The rows of one loop of one repository, or all of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    pub repo: Option<RepoIndex>,
    pub name: String,
    /// Each run's last row, oldest first, as positions on the timeline.
    pub rows: Vec<usize>,
    /// Worst first.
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

/// Stated confidence against what followed, over some of the runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CalibrationGroup {
    pub label: String,
    pub runs: usize,
    /// The mean confidence, and the share whose work was approved and stayed.
    pub stated: f64,
    pub held: f64,
    pub approved: usize,
    pub rejected: usize,
    pub rolled_back: usize,
    pub reverted: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Calibration {
    pub overall: Option<CalibrationGroup>,
    pub bands: Vec<CalibrationGroup>,
    pub months: Vec<CalibrationGroup>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// Newest first.
    pub timeline: Vec<TimelineEntry>,
    pub overall: Series,
    pub loops: Vec<Series>,
    pub calibration: Calibration,
    pub problems: Vec<Problem>,
}

impl History {
    /// Of those that have ended.
    pub fn runs_without_row(&self) -> impl Iterator<Item = &TimelineEntry> {
        self.timeline
            .iter()
            .filter(|own| matches!(own.what, TimelineItem::Run) && own.verdict().is_some())
    }

    pub fn rows_without_run(&self) -> impl Iterator<Item = &TimelineEntry> {
        self.timeline
            .iter()
            .filter(|own| own.row().is_some() && own.run.is_none())
    }
}

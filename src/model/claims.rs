//! What a run says of itself. An agent wrote all of it.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{
    Attempt, FindingTag, Fingerprint, HarnessState, Problem, RoundProgress, RunId, Source, Time,
};

/// A verdict's words, classified. Ordered worst first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    IntoStaticStr,
    VariantArray,
    SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Outcome {
    Halted,
    Fail,
    Unclear,
    Qualified,
    Pass,
}

impl Outcome {
    pub fn claims_pass(self) -> bool {
        self >= Self::Qualified
    }

    pub fn denies_pass(self) -> bool {
        self <= Self::Fail
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub words: String,
    pub outcome: Outcome,
    pub source: Source,
    /// Of the file or ledger row that holds it, to tell a new verdict from the same one.
    pub fingerprint: Fingerprint,
}

/// A list of one-line texts. There are dozens in every run, so each is kept in one piece.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TextList(String);

impl TextList {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\n')
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds to the last item, or starts the first.
    pub fn continue_last(&mut self, text: &str) {
        if self.0.pop().is_some() {
            self.0.push(' ');
        }
        self.extend([text]);
    }
}

impl<T: AsRef<str>> Extend<T> for TextList {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        let items: Vec<_> = items.into_iter().collect();
        self.0
            .reserve(items.iter().map(|item| item.as_ref().len() + 1).sum());
        for item in items.iter().map(T::as_ref) {
            match item.contains('\n') {
                true => self.0.push_str(&item.replace('\n', " ")),
                false => self.0.push_str(item),
            }
            self.0.push('\n');
        }
    }
}

impl Serialize for TextList {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Confidence {
    pub score: Option<f64>,
    pub risk: Option<String>,
    pub unknown: TextList,
    pub missing_evidence: TextList,
    pub evidence: TextList,
    pub source: Source,
}

impl Confidence {
    pub fn new(score: Option<f64>, source: Source) -> Self {
        let [unknown, missing_evidence, evidence] = Default::default();
        Self {
            score,
            risk: None,
            unknown,
            missing_evidence,
            evidence,
            source,
        }
    }
}

/// Ordered worst first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
    Info,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: Option<String>,
    pub severity: Option<Severity>,
    pub open: bool,
    pub text: String,
    pub location: Option<String>,
    pub status: Option<String>,
    pub tag: Option<FindingTag>,
    pub source: Source,
}

impl Finding {
    /// Open ones first, and the gravest of those.
    pub fn order(&self) -> impl Ord + use<> {
        (!self.open, self.severity.unwrap_or(Severity::Medium))
    }

    pub fn is_open_critical(&self) -> bool {
        self.open && self.severity == Some(Severity::Critical)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TraceCell {
    /// The node cell as written, such as `2-4` or `final`.
    Step,
    Role,
    Summary,
    Tools,
    Duration,
    Result,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TraceRow {
    /// One for each `TraceCell`, in that order.
    pub cells: TextList,
    pub nodes: Box<[u32]>,
    pub confidence: Option<f64>,
    pub source: Source,
}

impl TraceRow {
    pub fn cell(&self, cell: TraceCell) -> Option<&str> {
        self.cells
            .iter()
            .nth(cell as usize)
            .filter(|text| !text.is_empty())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, SerializeDisplay)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum NodeState {
    Pending,
    Running,
    Done,
    Skipped,
    Failed,
}

impl NodeState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }
}

/// What one attempt at a node says of itself.
#[derive(Debug, Clone, PartialEq)]
pub struct AttemptClaims {
    pub title: Option<String>,
    pub state: NodeState,
    pub result: Option<String>,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub cost_usd: Option<f64>,
    /// Those of a failed attempt, for the stop signals.
    pub findings: Box<[Arc<Finding>]>,
    /// Where a reviewer has judged it. Its findings are then all that failed.
    pub progress: Option<RoundProgress>,
    pub source: Source,
    pub fingerprint: Fingerprint,
}

impl AttemptClaims {
    pub fn new(state: NodeState, source: Source, fingerprint: Fingerprint) -> Self {
        let (title, result, summary, confidence, cost_usd, findings, progress) = Default::default();
        Self {
            title,
            state,
            result,
            summary,
            confidence,
            cost_usd,
            findings,
            progress,
            source,
            fingerprint,
        }
    }
}

/// What loopdeck itself knows of an attempt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AttemptFacts {
    pub rolled_back: bool,
    /// Where loopdeck made the attempt itself.
    pub seen: Option<Arc<Attempt>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeAttempt {
    pub round: u32,
    pub node: u32,
    /// As the checkpoint gives it: perhaps abbreviated, repeated or unknown to this clone.
    pub commit: Option<Arc<str>>,
    pub claims: Arc<AttemptClaims>,
    pub facts: AttemptFacts,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunFile {
    pub path: Arc<Path>,
    pub size: u64,
}

/// Everything that one copy of a run's folder says.
#[derive(Debug, Clone, PartialEq)]
pub struct RunClaims {
    pub id: RunId,
    pub folder: Arc<Path>,
    pub verdict: Option<Verdict>,
    /// The closing report is there, whether or not it gives a verdict.
    pub has_artifact: bool,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub branch: Option<String>,
    pub started: Option<Time>,
    pub cost_usd: Option<f64>,
    /// By node, then oldest first.
    pub attempts: Vec<NodeAttempt>,
    pub findings: Vec<Arc<Finding>>,
    pub trace: Vec<Arc<TraceRow>>,
    pub files: Vec<RunFile>,
    pub problems: Vec<Problem>,
    pub harness: Option<Box<HarnessState>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LedgerRow {
    pub run: RunId,
    pub date: Option<Time>,
    pub verdict: Option<Verdict>,
    pub confidence: Option<f64>,
    pub cost_usd: Option<f64>,
    pub source: Source,
}

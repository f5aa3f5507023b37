//! What a run says of itself. An agent wrote all of it.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Fingerprint, Problem, RunId, Source, Time, words};

/// A verdict's words, classified. Ordered worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Halted,
    Fail,
    Unclear,
    Qualified,
    Pass,
}

words!(Outcome {
    Halted => "halted",
    Fail => "fail",
    Unclear => "unclear",
    Qualified => "qualified",
    Pass => "pass",
});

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

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Confidence {
    pub score: Option<f64>,
    pub risk: Option<String>,
    pub unknown: Vec<String>,
    pub missing_evidence: Vec<String>,
    pub evidence: Vec<String>,
    pub source: Source,
}

impl Confidence {
    pub fn new(score: Option<f64>, source: Source) -> Self {
        Self { score, risk: None, unknown: vec![], missing_evidence: vec![], evidence: vec![], source }
    }
}

/// Ordered worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
    Info,
}

words!(Severity {
    Critical => "critical",
    High => "high",
    Medium => "medium",
    Low => "low",
    Info => "info",
});

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: Option<String>,
    pub severity: Option<Severity>,
    pub open: bool,
    pub text: String,
    pub location: Option<String>,
    pub status: Option<String>,
    pub source: Source,
}

impl Finding {
    pub fn is_open_critical(&self) -> bool {
        self.open && self.severity == Some(Severity::Critical)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TraceRow {
    /// The node cell as written, such as `2-4` or `final`.
    pub step: String,
    pub nodes: Vec<u32>,
    pub role: Option<String>,
    pub summary: Option<String>,
    pub tools: Option<String>,
    pub duration: Option<String>,
    pub confidence: Option<f64>,
    pub result: Option<String>,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeState {
    Pending,
    Running,
    Done,
    Skipped,
    Failed,
}

words!(NodeState {
    Pending => "pending",
    Running => "running",
    Done => "done",
    Skipped => "skipped",
    Failed => "failed",
});

impl NodeState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }
}

/// What one attempt at a node says of itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Claims {
    pub title: Option<String>,
    pub state: NodeState,
    pub result: Option<String>,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub cost_usd: Option<f64>,
    pub source: Source,
    pub fingerprint: Fingerprint,
}

/// What loopdeck itself knows of an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Facts {
    pub rolled_back: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub round: u32,
    pub node: u32,
    /// As the checkpoint gives it: perhaps abbreviated, repeated or unknown to this clone.
    pub commit: Option<String>,
    pub claims: Arc<Claims>,
    pub facts: Facts,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunFile {
    pub path: Arc<Path>,
    pub size: u64,
}

/// Everything that one copy of a run's folder says.
#[derive(Debug, Clone, PartialEq)]
pub struct Account {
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
    pub attempts: Vec<Attempt>,
    pub findings: Vec<Arc<Finding>>,
    pub trace: Vec<Arc<TraceRow>>,
    pub files: Vec<RunFile>,
    pub problems: Vec<Problem>,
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

//! What a run says of itself. An agent wrote all of it, so none of it is a fact.

use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{
    Attempt, FindingTag, Fingerprint, HarnessState, Problem, ProposedWork, RoundProgress, RunId,
    Source, Time,
};

/// What the words of a verdict amount to. The variants are ordered worst first.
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
    /// The run stopped before it could pass or fail.
    Halted,
    Fail,
    /// The words say neither that the run passed nor that it failed.
    Unclear,
    /// The run passed, with reservations.
    Qualified,
    Pass,
}

impl Outcome {
    /// Whether the run says that it passed, with or without reservations.
    pub fn claims_pass(self) -> bool {
        self >= Self::Qualified
    }

    /// Whether the run says that it failed or halted. An unclear outcome neither claims nor denies
    /// a pass.
    pub fn denies_pass(self) -> bool {
        self <= Self::Fail
    }
}

/// How a run says that it ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub words: String,
    pub outcome: Outcome,
    pub source: Source,
    /// A hash of the file or ledger row that holds the verdict. It shows when a run has given a new
    /// one.
    pub fingerprint: Fingerprint,
}

/// A list of one-line texts. Every run has dozens of these, so each is kept in a single allocation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TextList(String);

impl TextList {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\n')
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds text to the last item, or makes it the first item of an empty list.
    pub fn continue_last(&mut self, text: &str) {
        // Every item ends in a line break, which a space replaces.
        if self.0.pop().is_some() {
            self.0.push(' ');
        }
        self.extend([text]);
    }
}

impl<T: AsRef<str>> Extend<T> for TextList {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        let items: Vec<_> = items.into_iter().collect();
        let bytes = items.iter().map(|item| item.as_ref().len() + 1).sum();
        self.0.reserve(bytes);

        for item in items.iter().map(T::as_ref) {
            if item.contains('\n') {
                self.0.push_str(&item.replace('\n', " "));
            } else {
                self.0.push_str(item);
            }
            self.0.push('\n');
        }
    }
}

impl Serialize for TextList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// A confidence block, in which a run says how sure it is of its work and why.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Confidence {
    /// The confidence, from 0 to 1.
    pub score: Option<f64>,
    pub risk: Option<String>,
    /// The things that the run says it does not know.
    pub unknown: TextList,
    pub missing_evidence: TextList,
    pub evidence: TextList,
    pub source: Source,
}

impl Confidence {
    pub fn new(score: Option<f64>, source: Source) -> Self {
        Self {
            score,
            risk: None,
            unknown: TextList::default(),
            missing_evidence: TextList::default(),
            evidence: TextList::default(),
            source,
        }
    }
}

/// How grave a finding is. The variants are ordered worst first.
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

/// A fault that a run reports in the code.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: Option<String>,
    pub severity: Option<Severity>,
    pub open: bool,
    pub text: String,
    /// The place in the code that the finding is about.
    pub location: Option<String>,
    /// The finding's status, in the run's own words.
    pub status: Option<String>,
    pub tag: Option<FindingTag>,
    /// The run that the finding calls for.
    #[serde(flatten)]
    pub work: Option<Box<ProposedWork>>,
    pub source: Source,
}

impl Finding {
    /// Returns a sort key that puts open findings first, and then the gravest.
    pub fn order(&self) -> impl Ord + use<> {
        (!self.open, self.severity.unwrap_or(Severity::Medium))
    }

    pub fn is_open_critical(&self) -> bool {
        self.open && self.severity == Some(Severity::Critical)
    }
}

/// A column of a run's trace.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TraceCell {
    /// The node or nodes, as they were written, such as `2-4` or `final`.
    Step,
    Role,
    Summary,
    Tools,
    Duration,
    Result,
}

/// A row of the table in which a run lists its steps.
#[derive(Debug, Clone, PartialEq)]
pub struct TraceRow {
    /// There is one text for each `TraceCell`, in the order of its variants.
    pub cells: TextList,
    /// The numbers of the nodes that the row is about.
    pub nodes: Box<[u32]>,
    pub confidence: Option<f64>,
    pub source: Source,
}

impl TraceRow {
    /// Returns the text of a cell, unless it is empty.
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
    /// The findings of an attempt that failed. The stop signals look for ones that recur.
    pub findings: Box<[Arc<Finding>]>,
    /// What a reviewer said of the attempt, if one judged it. `findings` then lists everything that
    /// failed.
    pub progress: Option<RoundProgress>,
    pub source: Source,
    pub fingerprint: Fingerprint,
}

impl AttemptClaims {
    pub fn new(state: NodeState, source: Source, fingerprint: Fingerprint) -> Self {
        Self {
            title: None,
            state,
            result: None,
            summary: None,
            confidence: None,
            cost_usd: None,
            findings: Box::default(),
            progress: None,
            source,
            fingerprint,
        }
    }
}

/// What loopdeck itself knows of an attempt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AttemptFacts {
    pub rolled_back: bool,
    /// The attempt as the run's log has it, if loopdeck made the attempt itself.
    pub logged: Option<Arc<Attempt>>,
}

/// One attempt at a node, with what it claims beside what is known.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeAttempt {
    pub round: u32,
    pub node: u32,
    /// The commit that the attempt names. It may be abbreviated, shared with another attempt, or
    /// unknown to this clone.
    pub commit: Option<Arc<str>>,
    pub claims: Arc<AttemptClaims>,
    pub facts: AttemptFacts,
}

/// A file in a run's folder.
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
    /// The run has written its closing report, whether or not that gives a verdict.
    pub has_artifact: bool,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub branch: Option<String>,
    pub started: Option<Time>,
    pub cost_usd: Option<f64>,
    /// The attempts are ordered by node, and then oldest first.
    pub attempts: Vec<NodeAttempt>,
    pub findings: Vec<Arc<Finding>>,
    pub trace: Vec<Arc<TraceRow>>,
    pub files: Vec<RunFile>,
    /// The run's files that could not be read.
    pub problems: Vec<Problem>,
    /// The state that a harness keeps for the run, if one such as humanize drives it.
    pub harness: Option<Box<HarnessState>>,
}

/// A run's row in a governance ledger.
#[derive(Debug, Clone, PartialEq)]
pub struct LedgerRow {
    pub run: RunId,
    pub date: Option<Time>,
    pub verdict: Option<Verdict>,
    pub confidence: Option<f64>,
    pub cost_usd: Option<f64>,
    pub source: Source,
}

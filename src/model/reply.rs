//! What comes back from an agent or a command. These types are part of the journal's format.

use serde::{Deserialize, Serialize};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{ApprovalClass, Criterion, Deviation, Environment, Severity, Time};

/// The protocol's thirteen kinds of failure.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(const_into_str)]
pub enum FailureClass {
    #[strum(serialize = "Syntax Failure")]
    Syntax,
    #[strum(serialize = "Logic Failure")]
    Logic,
    #[strum(serialize = "Architecture Failure")]
    Architecture,
    #[strum(serialize = "Security Failure")]
    Security,
    #[strum(serialize = "Dependency Failure")]
    Dependency,
    #[strum(serialize = "Context Overflow")]
    ContextOverflow,
    #[strum(serialize = "Tool Failure")]
    Tool,
    #[strum(serialize = "Rate Limit")]
    RateLimit,
    Timeout,
    #[strum(serialize = "Permission Failure")]
    Permission,
    #[strum(serialize = "Model Hallucination")]
    Hallucination,
    #[strum(serialize = "Workflow Failure")]
    Workflow,
    #[strum(serialize = "Memory Failure")]
    Memory,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    /// One line, and then any output that shows it.
    pub text: String,
    /// This is set where the cause changes what the kernel does next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<FailureCause>,
    /// When a rate limit is said to lift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    /// A reviewer said REVISE or REJECT.
    Objection,
    /// The work made the tests easier to pass.
    WeakenedTests,
}

impl Failure {
    pub fn is_objection(&self) -> bool {
        self.cause == Some(FailureCause::Objection)
    }

    pub fn new(class: FailureClass, text: impl Into<String>) -> Self {
        Self {
            class,
            text: text.into(),
            cause: None,
            resets_at: None,
        }
    }
}

/// A confidence block as an agent gave it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceBlock {
    pub confidence: Option<f64>,
    pub risk: Option<String>,
    pub evidence: Vec<String>,
    pub unknown: Vec<String>,
    pub missing_evidence: Vec<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum FindingStatus {
    Open,
    Fixed,
    Refuted,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", const_into_str)]
pub enum FindingTag {
    /// A change of the code can fix it.
    Defect,
    EnvLimit,
    Flaky,
}

/// What an agent has to say about getting past a finding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// A reviewer's account of the cause.
    pub diagnosis: Option<String>,
    /// Another way to verify the work, in words and as a command.
    pub instead: Option<String>,
    pub command: Option<String>,
}

/// A finding as one answer reports it: new, or an update to one that has the same id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedFinding {
    pub id: Option<String>,
    pub severity: Option<Severity>,
    pub status: FindingStatus,
    pub text: String,
    pub location: Option<String>,
    pub domain: Option<String>,
    #[serde(default)]
    pub tag: Option<FindingTag>,
    #[serde(default)]
    pub advice: Advice,
}

impl ReportedFinding {
    pub fn open(text: String) -> Self {
        let (id, severity, location, domain, tag, advice) = Default::default();
        Self {
            id,
            severity,
            status: FindingStatus::Open,
            text,
            location,
            domain,
            tag,
            advice,
        }
    }
}

/// Why a person must agree, and how grave it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalNeed {
    pub class: ApprovalClass,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeResult {
    Pass,
    Skipped,
    Failed(FailureClass),
}

impl NodeResult {
    pub fn into_str(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Skipped => "SKIPPED",
            Self::Failed(class) => class.into_str(),
        }
    }
}

/// A maker's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub result: NodeResult,
    pub summary: String,
    pub block: ConfidenceBlock,
    pub findings: Vec<ReportedFinding>,
    pub needs_approval: Option<ApprovalNeed>,
    /// What it tried in isolation before it changed anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<Deviation>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "UPPERCASE", const_into_str)]
pub enum ReviewVerdict {
    Pass,
    Revise,
    Reject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    pub evidence: Vec<String>,
    /// The kind of failure that an objection names.
    pub class: Option<FailureClass>,
    pub findings: Vec<ReportedFinding>,
    pub needs_approval: Option<ApprovalNeed>,
}

impl Review {
    /// The protocol's silent agreement.
    pub fn is_silent(&self) -> bool {
        self.verdict == ReviewVerdict::Pass && self.evidence.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub is_met: bool,
    pub evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandStatus {
    Code(i32),
    Signal(i32),
    /// After this many seconds.
    TimedOut(u64),
}

impl std::fmt::Display for CommandStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(0) => f.write_str("passed"),
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(seconds) => write!(f, "was stopped at its limit of {seconds} s"),
        }
    }
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandExit {
    pub command: String,
    pub status: CommandStatus,
    /// The end of what it printed.
    pub output: String,
    /// Of a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
}

impl CommandExit {
    pub fn has_passed(&self) -> bool {
        self.status == CommandStatus::Code(0)
    }

    /// One that ran out of time would only cost as much again.
    pub fn deserves_rerun(&self) -> bool {
        !self.has_passed() && !matches!(self.status, CommandStatus::TimedOut(_))
    }

    pub fn headline(&self) -> String {
        format!("`{}` {}", self.command, self.status)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallReply {
    Answer(Answer),
    Review(Review),
    Judgement(Judgement),
    Exit(CommandExit),
    /// The call gave nothing that can be used.
    Fault(Failure),
}

//! What comes back from a call to an agent or a command. These types are stored: see
//! docs/reference/stored-state.md.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{
    ApprovalClass, ChildReport, Criterion, Deviation, Environment, Failure, FailureClass, Item,
    Measurement, ReportedFinding, TestCounts,
};

/// How sure an agent says that it is of its work, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceBlock {
    /// The confidence, from 0 to 1.
    pub confidence: Option<f64>,
    pub risk: Option<String>,
    pub evidence: Vec<String>,
    /// The things that the agent says it does not know.
    pub unknown: Vec<String>,
    pub missing_evidence: Vec<String>,
}

/// A need for a person's approval: how grave the step is, and why it needs one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalNeed {
    pub class: ApprovalClass,
    pub why: String,
}

/// How a maker says that its node went.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeResult {
    Pass,
    Skipped,
    Failed(FailureClass),
}

impl NodeResult {
    /// Returns the protocol's words for the result.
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
    /// What the maker tried out in isolation before it changed anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<String>,
    /// The acceptance criteria, from the node that writes the run's contract.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<Deviation>,
    /// The items for a later node. An empty list is an answer, and no list is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Item>>,
    /// What the maker must know from the operator before it can go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The maker says that there is nothing more to do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_done: bool,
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

/// A reviewer's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    pub evidence: Vec<String>,
    /// The kind of failure that an objection names.
    pub class: Option<FailureClass>,
    pub findings: Vec<ReportedFinding>,
    pub needs_approval: Option<ApprovalNeed>,
    /// The makers' unknowns that the reviewer has verified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settled: Vec<String>,
}

impl Review {
    /// Whether the reviewer agreed without giving any evidence. The protocol does not trust such a
    /// pass.
    pub fn is_silent(&self) -> bool {
        self.verdict == ReviewVerdict::Pass && self.evidence.is_empty()
    }
}

/// A judge's answer on whether the run's goal is met.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub is_met: bool,
    pub evidence: Vec<String>,
}

/// How a command's process ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandStatus {
    Code(i32),
    Signal(i32),
    /// It was stopped after this many seconds.
    TimedOut(u64),
    /// A check exited with 0, although its output counts a failed test.
    CountedFailure,
    /// A check never began, since the setup failed on its tree.
    SetupFailed,
}

impl fmt::Display for CommandStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(0) => f.write_str("passed"),
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(seconds) => write!(f, "was stopped at its limit of {seconds} s"),
            Self::CountedFailure => f.write_str("exited with 0, but counted a failed test"),
            Self::SetupFailed => f.write_str("did not run, since the setup failed"),
        }
    }
}

/// A command that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandExit {
    pub command: String,
    pub status: CommandStatus,
    /// The end of what the command printed.
    pub output: String,
    /// Where the command ran. Only a check records this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    /// The tests that a check's output counts. They are unknown for most runners but the common ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
}

impl CommandExit {
    pub fn has_passed(&self) -> bool {
        self.status == CommandStatus::Code(0)
    }

    /// Whether the command itself ran and failed, as opposed to passing or never beginning.
    pub fn has_run_and_failed(&self) -> bool {
        !self.has_passed() && self.status != CommandStatus::SetupFailed
    }

    /// Whether the command failed in a way that may be flaky. One that ran out of time is not run
    /// again, since that would only take as long again.
    pub fn deserves_rerun(&self) -> bool {
        !self.has_passed() && !matches!(self.status, CommandStatus::TimedOut(_))
    }

    /// Says in one line what ran and how it ended.
    pub fn headline(&self) -> String {
        format!("`{}` {}", self.command, self.status)
    }
}

/// The result of one call to an agent or a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallReply {
    Answer(Answer),
    Review(Review),
    Judgement(Judgement),
    Exit(CommandExit),
    Measurement(Measurement),
    Child(Box<ChildReport>),
    /// The call gave nothing that can be used.
    Fault(Failure),
}

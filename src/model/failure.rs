//! The ways in which an attempt or a call can fail. These types are stored: see
//! docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::Time;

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

/// Why an attempt or a call failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    /// The first line says what failed. Any output that shows it follows.
    pub text: String,
    /// This is set where the cause changes what the kernel does next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<FailureCause>,
    /// The time at which a usage limit is said to lift. No other failure has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Time>,
}

/// The causes of failure that the kernel treats in a way of their own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    /// A reviewer said REVISE or REJECT.
    Objection,
    /// The work made the tests easier to pass.
    WeakenedTests,
    /// The work changed files that its stage may not write.
    OutOfBounds,
    /// The maker said that it had passed, with too little confidence.
    LowConfidence,
    /// The agent's server failed, was too busy, or could not be reached.
    Outage,
}

impl Failure {
    pub fn is_outage(&self) -> bool {
        self.cause == Some(FailureCause::Outage)
    }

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

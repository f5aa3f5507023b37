//! The settings of agents, of the rules for their commands, and of their prices.

use std::collections::BTreeMap;

use serde::Deserialize;

use strum::{Display, IntoStaticStr, VariantArray};

use crate::model::{ApprovalClass, Cap, Tier};

/// The agent CLIs that are built in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, VariantArray, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum AgentKind {
    Claude,
    Codex,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The program and its arguments.
    pub command: Option<Vec<String>>,
    /// The built-in agent that this is a variant of.
    pub kind: Option<AgentKind>,
    pub models: BTreeMap<Tier, String>,
    pub env: BTreeMap<String, String>,
    pub sandbox: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub command: String,
    pub class: RuleAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleAction {
    Allow,
    Deny,
    Operator,
    Migration,
    Production,
}

impl RuleAction {
    pub fn approval(self) -> Option<ApprovalClass> {
        match self {
            Self::Allow | Self::Deny => None,
            Self::Operator => Some(ApprovalClass::Operator),
            Self::Migration => Some(ApprovalClass::Migration),
            Self::Production => Some(ApprovalClass::Production),
        }
    }
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Cap,
    pub output: Cap,
    pub cache_read: Option<Cap>,
    pub cache_write: Option<Cap>,
    pub cache_write_1h: Option<Cap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Api,
    Subscription,
}

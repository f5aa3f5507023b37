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

/// An `[agents.NAME]` table, which adjusts a built-in agent or defines another. See docs/reference/agents.md.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The program and its arguments.
    pub command: Option<Vec<String>>,
    /// The built-in agent that this is a variant of.
    pub kind: Option<AgentKind>,
    /// The model that is asked for at each tier.
    pub models: BTreeMap<Tier, String>,
    /// The variables that are added to the agent's environment.
    pub env: BTreeMap<String, String>,
    /// Whether the agent runs its commands in its own sandbox.
    pub sandbox: Option<bool>,
}

/// One of the user's `rules`, which says how a tool gate treats certain commands. See
/// docs/reference/tool-gates.md.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The pattern of the commands that the rule is for.
    pub command: String,
    pub class: RuleAction,
}

/// What a rule does with a command: it allows it, denies it, or asks for approval of some class.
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
    /// Returns the class of approval that the rule asks for, if it asks for any.
    pub fn approval(self) -> Option<ApprovalClass> {
        match self {
            Self::Allow | Self::Deny => None,
            Self::Operator => Some(ApprovalClass::Operator),
            Self::Migration => Some(ApprovalClass::Migration),
            Self::Production => Some(ApprovalClass::Production),
        }
    }
}

/// A model's prices, in dollars for a million tokens. A missing cache price is that of `input`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Cap,
    pub output: Cap,
    pub cache_read: Option<Cap>,
    /// The price of writing to the cache for five minutes.
    pub cache_write: Option<Cap>,
    /// The price of writing to the cache for an hour. If it is missing, `cache_write` applies.
    pub cache_write_1h: Option<Cap>,
}

/// How the user pays for agents. With a subscription, dollars are labelled as list-price
/// equivalents.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Api,
    Subscription,
}

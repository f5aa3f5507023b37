//! A loop as its file defines it. A driven run locks one in the journal: see docs/journal.md.

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use serde::{Deserialize, Serialize};

/// The final confidence that a pass needs where the loop names none.
pub const DEFAULT_THRESHOLD: f64 = 0.85;

/// The confidence under which the protocol rejects one node's output.
pub const NODE_THRESHOLD: f64 = 0.70;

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
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Tier {
    Cheap,
    Mid,
    Reasoning,
}

impl Tier {
    pub fn up(self) -> Self {
        if self == Self::Cheap {
            Self::Mid
        } else {
            Self::Reasoning
        }
    }
}

/// A loop's `model-tiers`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tiers {
    /// A first review.
    pub scan: Tier,
    /// A node that names no tier.
    pub audit: Tier,
    /// A review in doubt, and the judge.
    pub verdict: Tier,
}

impl Default for Tiers {
    fn default() -> Self {
        Self {
            scan: Tier::Cheap,
            audit: Tier::Mid,
            verdict: Tier::Reasoning,
        }
    }
}

/// How reviewers are briefed.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Debate {
    #[default]
    #[strum(serialize = "FREE-MAD")]
    Independent,
    #[strum(serialize = "MAD")]
    Consensus,
    #[strum(serialize = "MoE")]
    Experts,
    #[strum(serialize = "RA-CR")]
    Rotating,
}

/// Ordered by gravity.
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
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum ApprovalClass {
    Operator,
    Migration,
    Production,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopDef {
    pub id: String,
    pub title: String,
    pub description: String,
    pub threshold: f64,
    /// By number.
    pub nodes: Vec<NodeDef>,
    /// The commands under Exit Criteria.
    pub checks: Vec<String>,
    pub debate: Debate,
    pub tiers: Tiers,
    pub is_read_only: bool,
    /// Its text repeats nodes or dispatches other loops, which a driven run does not.
    pub repeats: bool,
    /// Its makers are told what its earlier runs found.
    pub remembers: bool,
    /// Where the file was found. Empty for a bundled loop, and for a locked one.
    #[serde(skip)]
    pub path: std::path::PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeDef {
    pub number: u32,
    pub title: String,
    pub parallel: bool,
    /// In place of the default: every earlier node but its `[P]` neighbours.
    pub needs: Option<Vec<u32>>,
    pub kind: NodeKind,
    pub checks: Vec<String>,
    /// The run's objective checks must pass here too.
    pub checks_project: bool,
    pub tier: Option<Tier>,
    pub approval: Option<ApprovalClass>,
    /// Its answer is the run's acceptance contract.
    #[serde(default)]
    pub writes_contract: bool,
}

/// Who does a node's work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// A maker does it, and a reviewer attacks the result.
    #[default]
    Agent,
    /// This shell command does it, and no agent is called.
    Command(String),
}

impl NodeDef {
    /// The shell command of a command node.
    pub fn command(&self) -> Option<&String> {
        match &self.kind {
            NodeKind::Agent => None,
            NodeKind::Command(command) => Some(command),
        }
    }
}

impl LoopDef {
    pub fn node(&self, number: u32) -> Option<&NodeDef> {
        self.nodes
            .binary_search_by_key(&number, |node| node.number)
            .ok()
            .map(|at| &self.nodes[at])
    }

    /// The nodes that the one at this position waits for, nearest first.
    pub fn waits_for(&self, at: usize) -> impl Iterator<Item = u32> {
        let node = &self.nodes[at];
        let earlier = if node.needs.is_some() {
            &[]
        } else {
            &self.nodes[..at]
        };
        let by_default = earlier
            .iter()
            .rev()
            .skip_while(|other| node.parallel && other.parallel);
        node.needs
            .iter()
            .flatten()
            .copied()
            .chain(by_default.map(|other| other.number))
    }

    pub fn agent_nodes(&self) -> usize {
        self.nodes
            .iter()
            .filter(|node| node.kind == NodeKind::Agent)
            .count()
    }
}

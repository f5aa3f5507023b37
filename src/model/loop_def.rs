//! A loop as its file defines it. A driven run stores a copy when it starts: see
//! docs/reference/stored-state.md.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The final confidence that a run needs in order to pass, unless its loop names another.
pub const DEFAULT_THRESHOLD: f64 = 0.85;

/// The confidence under which the protocol rejects one node's output.
pub const NODE_THRESHOLD: f64 = 0.70;

/// How capable a model is, and so how costly. The settings map each tier to an agent's model.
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
    /// Returns the next tier up. The highest tier returns itself.
    pub fn up(self) -> Self {
        match self {
            Self::Cheap => Self::Mid,
            Self::Mid | Self::Reasoning => Self::Reasoning,
        }
    }
}

/// The tier for each kind of call, from a loop's `model-tiers`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tiers {
    /// The tier of a first review.
    pub scan: Tier,
    /// The tier of a node that names none.
    pub audit: Tier,
    /// The tier of a review that is in doubt, and of the judge.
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

/// How reviewers are told to go about their work.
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
    /// Each reviewer attacks the work on its own.
    #[default]
    #[strum(serialize = "FREE-MAD")]
    Independent,
    /// A reviewer objects only to what any careful reviewer would.
    #[strum(serialize = "MAD")]
    Consensus,
    /// A reviewer looks at the work from several angles at once.
    #[strum(serialize = "MoE")]
    Experts,
    /// Each review takes another angle.
    #[strum(serialize = "RA-CR")]
    Rotating,
}

/// When a loop's work is reviewed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewPolicy {
    /// Each agent node is reviewed before it is committed, as the protocol says.
    #[default]
    Each,
    /// The whole change is reviewed once, after the last node.
    Final,
}

/// The kind of approval that a step or a tool call needs. The gravest comes last.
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

/// A loop: its nodes, its checks, and how its work is reviewed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopDef {
    pub id: String,
    pub title: String,
    pub description: String,
    /// The final confidence that a run needs in order to pass.
    pub threshold: f64,
    /// The nodes are ordered by number.
    pub nodes: Vec<NodeDef>,
    /// The commands under the heading Exit Criteria.
    pub checks: Vec<String>,
    #[serde(default)]
    pub review: ReviewPolicy,
    pub debate: Debate,
    pub tiers: Tiers,
    /// The loop is meant to change no code, so any change is flagged.
    pub is_read_only: bool,
    /// The loop's text asks for nodes to be repeated or other loops to be started. A driven run
    /// does neither.
    pub repeats: bool,
    /// The loop's makers are told what its earlier runs found.
    pub remembers: bool,
    /// The path of the loop's file. It is empty for a bundled loop, and in a run's stored copy.
    #[serde(skip)]
    pub path: PathBuf,
}

impl LoopDef {
    /// Returns the node that has this number.
    pub fn node(&self, number: u32) -> Option<&NodeDef> {
        self.nodes
            .binary_search_by_key(&number, |node| node.number)
            .ok()
            .map(|index| &self.nodes[index])
    }

    /// Returns the numbers of the nodes that must be done before the one at this index of `nodes`.
    /// Unless that node lists them itself, the nearest comes first.
    pub fn waits_for(&self, index: usize) -> impl Iterator<Item = u32> {
        let node = &self.nodes[index];
        let (named, earlier_nodes): (&[u32], &[NodeDef]) = match &node.needs {
            Some(needs) => (needs, &[]),
            None => (&[], &self.nodes[..index]),
        };
        let implied = earlier_nodes
            .iter()
            .rev()
            .skip_while(|earlier| node.parallel && earlier.parallel)
            .map(|earlier| earlier.number);
        named.iter().copied().chain(implied)
    }

    /// Counts the nodes whose work an agent does.
    pub fn agent_nodes(&self) -> usize {
        self.nodes
            .iter()
            .filter(|node| node.kind == NodeKind::Agent)
            .count()
    }
}

/// One step of a loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeDef {
    pub number: u32,
    pub title: String,
    /// The node is marked `[P]`, so it may run at the same time as its neighbours that are too.
    pub parallel: bool,
    /// The nodes that this one waits for. By default that is every earlier node but its parallel
    /// neighbours.
    pub needs: Option<Vec<u32>>,
    pub kind: NodeKind,
    /// The commands that must succeed for the node to pass.
    pub checks: Vec<String>,
    /// The checks for the whole run must also pass at this node.
    pub checks_project: bool,
    /// The project's check must fail at this node, which so shows that a new test can fail.
    #[serde(default)]
    pub check_must_fail: bool,
    pub tier: Option<Tier>,
    /// The class of approval that a person must give before the node begins.
    pub approval: Option<ApprovalClass>,
    /// The node's answer gives the run's acceptance criteria.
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
    /// Returns the shell command of a command node.
    pub fn command(&self) -> Option<&String> {
        match &self.kind {
            NodeKind::Agent => None,
            NodeKind::Command(command) => Some(command),
        }
    }
}

//! A loop as its file defines it. A driven run stores a copy when it starts: see
//! docs/reference/stored-state.md.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{ItemSource, Measure, Repeat};

/// A loop may give a node up to this many attempts.
pub const MAX_OWN_ATTEMPTS: u32 = 10;

/// A panel has at most this many reviewers.
pub const MAX_PANEL: u32 = 7;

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
    /// The loop's text asks for nodes to be repeated or other loops to be started. Only its
    /// bullets can have a driven run do that.
    pub repeats: bool,
    /// The loop's makers are told what its earlier runs found.
    pub remembers: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// How many attempts a stage gets, unless its node says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u32>,
    /// The path of the loop's file. It is empty for a bundled loop, and in a run's stored copy.
    #[serde(skip)]
    pub path: PathBuf,
}

/// A value that the operator gives a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub description: String,
    /// Without one, no run starts until it is set.
    pub default: Option<String>,
}

impl Input {
    /// Two names are the same if they would give the same variable.
    pub fn is_named(&self, name: &str) -> bool {
        Self::variable(&self.name) == Self::variable(name)
    }

    /// The variable in which commands and agents get the input of this name.
    pub fn variable(name: &str) -> String {
        format!(
            "LOOPDECK_INPUT_{}",
            name.to_ascii_uppercase().replace('-', "_")
        )
    }
}

impl LoopDef {
    /// Returns the repeat whose range holds this node.
    pub fn repeat_around(&self, node: u32) -> Option<&Repeat> {
        let mut repeats = self.nodes.iter().filter_map(|node| node.repeat.as_ref());
        repeats.find(|repeat| repeat.contains(node))
    }

    /// Whether its text asks for repeats or other loops, and no bullet makes any happen.
    pub fn has_unenforced_repeats(&self) -> bool {
        self.repeats
            && !self.nodes.iter().any(|node| {
                node.repeat.is_some() || node.for_each.is_some() || node.child_loop().is_some()
            })
    }

    /// Whether a later node works through the items that this one lists.
    pub fn lists_items(&self, node: u32) -> bool {
        let mut later = self.nodes.iter();
        later.any(|later| later.for_each == Some(ItemSource::Node(node)))
    }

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
        let lister = match node.for_each {
            Some(ItemSource::Node(lister)) => Some(lister),
            _ => None,
        };
        named.iter().copied().chain(implied).chain(lister)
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
    /// It is the last node of this range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// Its work, checks and review are done once for each of these items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<ItemSource>,
    /// Only this many items are taken, from the top of the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_items: Option<u32>,
    /// Its change is kept only if this number gets better.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
    /// The patterns of the only paths that it may change. An empty list allows no change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u32>,
    /// How many reviewers it gets, whatever the loop's `review` says. It may be none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewers: Option<u32>,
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
    /// A run of another loop does it.
    Loop(ChildLoop),
    /// Nothing is called, for this reason. Most often the kernel itself does what the node asks.
    Skipped(String),
}

/// What a `Loop` bullet says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildLoop {
    /// The name of a listed loop. An item may name another.
    pub name: String,
    /// Each child keeps its own branch and merge gate.
    pub is_separate: bool,
}

impl NodeDef {
    /// Returns the shell command of a command node.
    pub fn command(&self) -> Option<&String> {
        match &self.kind {
            NodeKind::Command(command) => Some(command),
            _ => None,
        }
    }

    pub fn child_loop(&self) -> Option<&ChildLoop> {
        match &self.kind {
            NodeKind::Loop(child) => Some(child),
            _ => None,
        }
    }
}

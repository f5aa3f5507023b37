//! The parts of a driven run that attempts work on: its nodes, its exit criteria, and whatever is
//! done to the work after the last node.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ObjectId;

/// The part of a run that an attempt works on. A number after the nodes counts those of its kind in
/// the round, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "StoredStage", into = "StoredStage")]
pub enum Stage {
    Node(u32),
    /// A node's item, which is counted from 1 in the node's list.
    Item(u32, u32),
    /// It is decided whether the range that ends at this node runs again.
    PassEnd(u32),
    /// One maker corrects the finished work, for the operator or for the final reviewer.
    Amendment(u32),
    /// The base is merged into the branch.
    Update(u32),
    /// What a halted run has left uncommitted is committed as it is.
    Leftover(u32),
    /// The objective checks, the contract and the goal, which decide the verdict after the last node.
    ExitCriteria,
}

impl Stage {
    /// The node whose work is done at this stage.
    pub fn node(self) -> Option<u32> {
        match self {
            Self::Node(number) | Self::Item(number, _) => Some(number),
            _ => None,
        }
    }

    /// The number that `LOOPDECK_NODE` and findings' ids give the stage. It is 0 after the nodes.
    pub fn number(self) -> u32 {
        match self {
            Self::PassEnd(number) => number,
            _ => self.node().unwrap_or(0),
        }
    }

    /// The word in `LOOPDECK_STAGE`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Node(_) | Self::Item(..) => "node",
            Self::PassEnd(_) => "until",
            Self::Amendment(_) => "amendment",
            Self::Update(_) => "update",
            Self::Leftover(_) => "leftover",
            Self::ExitCriteria => "exit",
        }
    }

    /// Whether it changes the work after the last node.
    pub fn is_rework(self) -> bool {
        matches!(
            self,
            Self::Amendment(_) | Self::Update(_) | Self::Leftover(_)
        )
    }
}

impl From<Option<u32>> for Stage {
    fn from(node: Option<u32>) -> Self {
        node.map_or(Self::ExitCriteria, Self::Node)
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(number) | Self::Amendment(number) | Self::Update(number) => {
                write!(f, "{} {number}", self.kind())
            }
            Self::Item(node, item) => write!(f, "node {node}.{item}"),
            Self::PassEnd(node) => write!(f, "the repeat at node {node}"),
            Self::Leftover(_) => f.write_str("the unfinished work"),
            Self::ExitCriteria => f.write_str("the exit criteria"),
        }
    }
}

/// A stage is stored as a node's number, as `null` for the exit criteria, or as `{"update": 1}`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredStage {
    Item(u32, u32),
    PassEnd(u32),
    Amendment(u32),
    Update(u32),
    Leftover(u32),
    #[serde(untagged)]
    Node(Option<u32>),
}

impl From<StoredStage> for Stage {
    fn from(stored: StoredStage) -> Self {
        match stored {
            StoredStage::Item(node, item) => Self::Item(node, item),
            StoredStage::PassEnd(node) => Self::PassEnd(node),
            StoredStage::Amendment(number) => Self::Amendment(number),
            StoredStage::Update(number) => Self::Update(number),
            StoredStage::Leftover(number) => Self::Leftover(number),
            StoredStage::Node(node) => node.into(),
        }
    }
}

impl From<Stage> for StoredStage {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Item(node, item) => Self::Item(node, item),
            Stage::PassEnd(node) => Self::PassEnd(node),
            Stage::Amendment(number) => Self::Amendment(number),
            Stage::Update(number) => Self::Update(number),
            Stage::Leftover(number) => Self::Leftover(number),
            Stage::Node(_) | Stage::ExitCriteria => Self::Node(stage.node()),
        }
    }
}

/// A change to the work after the last node. The exit criteria are worked through again after it.
#[derive(Debug, Clone, PartialEq)]
pub struct Rework {
    pub stage: Stage,
    pub cause: ReworkCause,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ReworkCause {
    /// The reviewer of the whole change has objected, in these words.
    Objection(String),
    /// The operator has sent the work back.
    SentBack {
        note: Option<String>,
        /// What the verdict and the merge gate had against the work.
        doubts: Option<String>,
    },
    /// The operator wants the branch to catch up with this commit of the base.
    Update { base: String, commit: ObjectId },
    /// The operator takes the work as it stood at a halt.
    Halt,
}

/// What git made of merging the base into the branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaseMerge {
    /// The base's commit.
    pub commit: ObjectId,
    /// The merged files, with git's markers wherever they conflict.
    pub tree: ObjectId,
    pub conflicts: Vec<String>,
}

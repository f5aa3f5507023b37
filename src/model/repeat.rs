//! A range of nodes that runs pass after pass. These types are stored: see
//! docs/reference/stored-state.md.

use std::fmt;

use serde::{Deserialize, Serialize};

/// No range may be given more passes than this.
pub const MAX_PASSES: u32 = 100;

/// What `Repeat`, `Until` and `Halt` say on the range's last node. Ranges never overlap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    pub first: u32,
    pub last: u32,
    pub at_most: u32,
    /// Without one, a maker's `done` ends it.
    pub until: Option<Until>,
    /// The run fails if `until` is unmet at the bound. Otherwise that only qualifies a pass.
    pub fails_at_bound: bool,
    pub halts: Vec<PassSignal>,
}

impl Repeat {
    pub fn contains(&self, node: u32) -> bool {
        (self.first..=self.last).contains(&node)
    }
}

/// What ends a repeat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// This command exits with 0 in the clean room.
    Passes(String),
    /// This many passes in a row have raised no new finding.
    NoNewFinding(u32),
    /// A measured node has had a change kept.
    Kept,
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passes(command) => write!(f, "`{command}` passes"),
            Self::NoNewFinding(1) => f.write_str("a pass finds nothing new"),
            Self::NoNewFinding(passes) => write!(f, "{passes} passes in a row find nothing new"),
            Self::Kept => f.write_str("a change is kept"),
        }
    }
}

/// A sign that more passes will not help, at which the run halts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassSignal {
    /// Over this many passes, those that find something have not grown rarer.
    NoDecline(u32),
    /// At least this percentage of the findings are variants of earlier ones.
    Variants(u32),
}

/// What has come of a pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassOutcome {
    /// The range runs again, and its makers are given this reason.
    Again(String),
    /// The `Until` is met.
    Met,
    /// A maker has said that there is nothing more to do.
    Done,
    /// It was the last pass, of a repeat that has no `Until`.
    Last,
    /// It was the last pass, and the `Until` is unmet for this reason.
    Unmet(String),
}

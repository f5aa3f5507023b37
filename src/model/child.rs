//! A run that another run has started. These types are stored: see docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};

use super::{CapReached, Failure, ObjectId, ReportedFinding, Reservation, RunId};

/// A run that the operator started has the depth 0, and no child is deeper than this.
pub const MAX_DEPTH: u32 = 3;

/// A run and all of its descendants are at most this many.
pub const MAX_FAMILY: usize = 200;

/// The run that has started a child.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub run: RunId,
    pub title: String,
    /// The run that the operator started, whose cap covers them all.
    pub root: RunId,
    /// The child's depth.
    pub depth: u32,
    /// The child keeps its own branch and merge gate.
    pub is_separate: bool,
    pub is_unattended: bool,
}

/// How a child stood when its parent last looked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildReport {
    pub run: RunId,
    pub standing: ChildStanding,
    /// What it and its own children had spent.
    pub cost_usd: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildStanding {
    /// It goes no further until a person acts, for this reason.
    Waits(String),
    Capped(CapReached),
    Passed(ChildWork),
    Failed(Failure),
}

/// What a child that has passed leaves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildWork {
    /// The branch's last commit, unless it changes nothing.
    pub tip: Option<ObjectId>,
    pub summary: String,
    pub reservations: Vec<Reservation>,
    pub open_findings: Vec<ReportedFinding>,
    /// Reviewers have passed all of that work.
    pub is_reviewed: bool,
}

impl ChildReport {
    /// Whether the parent has to come back to the child later.
    pub fn is_pending(&self) -> bool {
        matches!(
            self.standing,
            ChildStanding::Waits(_) | ChildStanding::Capped(_)
        )
    }

    pub fn work(&self) -> Option<&ChildWork> {
        match &self.standing {
            ChildStanding::Passed(work) => Some(work),
            _ => None,
        }
    }

    /// Says in one line how the child stands.
    pub fn headline(&self) -> String {
        let how = match &self.standing {
            ChildStanding::Waits(why) => format!("waits: {why}"),
            ChildStanding::Capped(reached) => format!("waits: {reached}"),
            ChildStanding::Passed(work) => format!("passed. {}", work.summary),
            ChildStanding::Failed(failure) => super::first_line(&failure.text).to_owned(),
        };
        format!("the child run {} {}", self.run.handle(), how.trim_end())
    }
}

/// A parent has stopped waiting for its child.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Release {
    /// The child's work is on the parent's branch.
    Landed,
    /// The child is a run like any other from here on.
    OnItsOwn,
}

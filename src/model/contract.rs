//! A run's contract, which says what "done" means for it, and what the operator has let it leave
//! undone. These types are stored: see docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::Stage;

/// One thing that must be true for a run's work to be accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// The shell command that verifies the criterion. Without one, a person must verify it.
    pub command: Option<String>,
}

/// A departure from the contract or the plan. It counts only once the operator has approved it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    /// The id of the criterion that the deviation is about, if any.
    pub criterion: Option<String>,
    /// What the contract or the plan asked for.
    pub required: String,
    /// What was done instead.
    pub done: String,
    pub why: String,
    /// The criterion that takes the old one's place. Without one, the old one is dropped.
    pub replacement: Option<Criterion>,
}

/// Whether a criterion is met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, SerializeDisplay)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum CriterionState {
    Met,
    Unmet,
    /// It has no command, so a person must verify it.
    Manual,
    /// An approved deviation has dropped it.
    Deferred,
    /// Its command has not run on the work that is shown.
    Unchecked,
}

/// A criterion as it stands, with any deviation applied.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AssessedCriterion {
    #[serde(flatten)]
    pub criterion: Criterion,
    pub state: CriterionState,
    pub deviation: Option<Deviation>,
    /// The criterion as it was first agreed, if the deviation has changed it.
    pub replaced: Option<Criterion>,
}

/// Something that cannot be verified on this machine, and another way to verify the work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentLimit {
    /// The id of the finding that reports the limit.
    pub finding: String,
    pub stage: Stage,
    pub text: String,
    /// The other way to verify the work, in words.
    pub instead: Option<String>,
    /// The command for that other way, if there is one.
    pub command: Option<String>,
    /// The check that cannot pass here.
    pub replaces: Option<String>,
    /// A check's own output shows the limit, so it does not rest on an agent's word.
    #[serde(default)]
    pub is_seen: bool,
}

//! What "done" means for a run, and what the operator has let it leave undone. These types are part of
//! the journal's format.

use serde::{Deserialize, Serialize};

use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::Stage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// Without one, a person must see to it.
    pub command: Option<String>,
}

/// A departure from the contract or the plan. It counts only once the operator has approved it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    /// The id of the criterion, if it is about one.
    pub criterion: Option<String>,
    pub required: String,
    pub done: String,
    pub why: String,
    /// Without one, the criterion is dropped.
    pub replacement: Option<Criterion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, SerializeDisplay)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum CriterionState {
    Met,
    Unmet,
    Manual,
    Deferred,
    /// Its command has not run on the work that is shown.
    Unchecked,
}

/// A criterion as it stands.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AssessedCriterion {
    #[serde(flatten)]
    pub criterion: Criterion,
    pub state: CriterionState,
    pub deviation: Option<Deviation>,
    /// As it was locked, where the deviation has changed it.
    pub replaced: Option<Criterion>,
}

/// What this environment cannot do, and how else the work can be verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentLimit {
    pub finding: String,
    pub stage: Stage,
    pub text: String,
    pub instead: Option<String>,
    pub command: Option<String>,
    /// The check that cannot pass here.
    pub replaces: Option<String>,
    /// A check's own output shows it, and not just an agent's word.
    #[serde(default)]
    pub is_seen: bool,
}

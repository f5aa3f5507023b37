//! The merged changes that the operator is quizzed on.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Commit, ObjectId, RunId, Time};

/// One commit of the base's first-parent line. So a merge is one change, as a squash is.
#[derive(Debug, Clone, PartialEq)]
pub struct MergedChange {
    pub commit: Commit,
    pub merged_at: Time,
    pub is_by_agent: bool,
    /// A dependency bump, or nothing but lockfiles and runs' records.
    pub is_routine: bool,
    /// Outside the state folders.
    pub files: Vec<PathBuf>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Grade {
    #[strum(serialize = "got it")]
    GotIt,
    Partly,
    Missed,
}

/// The newest change from before the operator began. This and the next are part of the journal's format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Horizon {
    /// `None` where the history was short enough to count whole.
    pub commit: Option<ObjectId>,
    pub at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum QuizStep {
    Answer {
        commit: ObjectId,
        text: String,
        horizon: Option<Horizon>,
    },
    Grade {
        commit: ObjectId,
        grade: Grade,
    },
    /// As reviewed, without an answer.
    Mark {
        commit: ObjectId,
    },
    Reset,
}

/// A change to ask about.
#[derive(Debug, Clone, PartialEq)]
pub struct QuizQuestion {
    pub change: MergedChange,
    pub is_return: bool,
    pub is_reviewed: bool,
    /// What was typed and not submitted.
    pub draft: String,
    /// What was submitted and not yet graded.
    pub answer: Option<String>,
}

/// A folder, and how many of the changes to it were agents' and have been explained.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Area {
    pub folder: String,
    pub changes: usize,
    pub by_agents: usize,
    pub explained: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Digest {
    pub base: String,
    pub horizon: Option<Horizon>,
    pub considered: usize,
    pub unreviewed: usize,
    pub oldest_unreviewed: Option<Time>,
    /// How many missed changes have come back, and when the next will.
    pub due: usize,
    pub next_due: Option<Time>,
    /// How many changes were last graded so, in the order of `Grade`.
    pub grades: [usize; 3],
    pub sample: Vec<QuizQuestion>,
    /// Those that agents changed most and the operator explained least come first.
    pub areas: Vec<Area>,
    /// What could not be read.
    pub remarks: Vec<String>,
}

/// Which changes a digest is of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DigestScope {
    pub size: usize,
    pub since: Option<Time>,
    /// Those that were reviewed are sampled too.
    pub all: bool,
}

impl Default for DigestScope {
    fn default() -> Self {
        Self {
            size: 3,
            since: None,
            all: false,
        }
    }
}

/// What was recorded of why a change was made.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rationale {
    /// Its own, and then those of the commits that it merged, oldest first.
    pub messages: Vec<String>,
    pub runs: Vec<RunId>,
}

//! The digest, which quizzes the operator on merged changes. See docs/reference/digest.md.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Commit, ObjectId, RunId, Time};

/// One commit on the base's line of first parents. A whole merge is therefore one change, as a
/// squash is.
#[derive(Debug, Clone, PartialEq)]
pub struct MergedChange {
    pub commit: Commit,
    pub merged_at: Time,
    pub is_by_agent: bool,
    /// The change only bumps a dependency, or touches nothing but lockfiles and runs' records.
    pub is_routine: bool,
    /// The files that it changed, apart from runs' records.
    pub files: Vec<PathBuf>,
}

/// How well the operator explained a change, by their own judgement.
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

/// The point at which the digest begins: the newest change from before the operator first used it.
/// This is stored in the journal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Horizon {
    /// This is `None` if the history was short enough to be counted whole.
    pub commit: Option<ObjectId>,
    pub at: Time,
}

/// One thing that the operator has done in the digest. This is stored in the journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum QuizStep {
    /// The operator has explained a change.
    Answer {
        commit: ObjectId,
        text: String,
        horizon: Option<Horizon>,
    },
    /// The operator has graded their explanation.
    Grade { commit: ObjectId, grade: Grade },
    /// The operator has marked a change as reviewed, without explaining it.
    Mark { commit: ObjectId },
    /// The operator has started afresh, so the earlier steps count for nothing.
    Reset,
}

/// A change to ask about.
#[derive(Debug, Clone, PartialEq)]
pub struct QuizQuestion {
    pub change: MergedChange,
    /// The operator missed this change before, and it is due to be asked about again.
    pub is_return: bool,
    pub is_reviewed: bool,
    /// The answer that was typed but not submitted.
    pub draft: String,
    /// The answer that was submitted but not yet graded.
    pub answer: Option<String>,
}

/// The changes to one folder: how many there were, how many agents made, and how many the operator
/// has explained.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Area {
    pub folder: String,
    pub changes: usize,
    pub by_agents: usize,
    pub explained: usize,
}

/// How much of a repository's recent history the operator has reviewed, and what to ask next.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Digest {
    pub base: String,
    pub horizon: Option<Horizon>,
    /// The number of changes that the digest covers.
    pub considered: usize,
    pub unreviewed: usize,
    /// The time at which the oldest unreviewed change was merged.
    pub oldest_unreviewed: Option<Time>,
    /// The number of missed changes that are due to be asked about again.
    pub due: usize,
    /// The time at which the next missed change falls due.
    pub next_due: Option<Time>,
    /// The number of changes whose latest grade is each `Grade`, in the order of its variants.
    pub grades: [usize; 3],
    /// The changes to ask about now.
    pub sample: Vec<QuizQuestion>,
    /// The folders that agents changed most and the operator explained least come first.
    pub areas: Vec<Area>,
    /// Notes on what could not be read.
    pub remarks: Vec<String>,
}

/// Which changes a digest asks about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DigestScope {
    /// The number of changes in the sample.
    pub size: usize,
    pub since: Option<Time>,
    /// Changes that have been reviewed may be in the sample too.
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

/// The recorded reasons for a change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rationale {
    /// The change's own commit message, and then those of the commits that it merged, oldest first.
    pub messages: Vec<String>,
    /// The runs that made the change.
    pub runs: Vec<RunId>,
}

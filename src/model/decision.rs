//! A person's decisions. These types are the journal's format: see docs/journal.md.

use serde::{Deserialize, Serialize};

use super::{Cap, CapScope, EnvironmentLimit, Fingerprint, ObjectId, RunId, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub id: String,
    pub at: Time,
    pub who: String,
    pub why: Option<String>,
    #[serde(flatten)]
    pub act: Act,
    pub gate: Option<String>,
    pub runs: Vec<RunVersion>,
    pub branch: Option<String>,
    /// The branch's tip when the decision was made.
    pub commit: Option<ObjectId>,
    /// The ref that the decision moves, by which an interrupted one is settled.
    pub moves: Option<RefMove>,
    /// The brief or preview as it was shown.
    pub brief: String,
    /// Set by the fold over the journal, from a later undo.
    #[serde(skip)]
    pub undone: bool,
    /// Set by the fold too, from the result: the pull request's address.
    #[serde(skip)]
    pub link: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    Approve {
        base: String,
    },
    Reject {
        commits: Vec<ObjectId>,
    },
    Dismiss,
    Rollback {
        target: ObjectId,
        saved_ref: String,
        saved: Snapshot,
    },
    Resume {
        node: Option<u32>,
    },
    Undo {
        decision: String,
        what: String,
    },
    /// The approval of a step gate.
    Allow {
        node: u32,
    },
    /// Words for a driven run's next attempts, which are in `why`.
    Note,
    /// The answers to a live question, which `gate` names.
    Permit {
        for_run: bool,
    },
    Deny,
    Raise {
        scope: CapScope,
        cap: Cap,
    },
    /// A halted run goes on without this finding, which stays open.
    Defer {
        finding: String,
    },
    /// It goes on with another way to verify what its environment cannot.
    Accept {
        limit: Box<EnvironmentLimit>,
    },
    /// The branch is pushed, and a pull request opened.
    Propose {
        remote: String,
    },
}

impl Act {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Approve { .. } | Self::Allow { .. } | Self::Permit { .. } => "approve",
            Self::Deny => "deny",
            Self::Defer { .. } => "defer",
            Self::Accept { .. } => "accept",
            Self::Propose { .. } => "propose",
            Self::Raise { .. } => "raise",
            Self::Note => "note",
            Self::Reject { .. } => "reject",
            Self::Dismiss => "dismiss",
            Self::Rollback { .. } => "rollback",
            Self::Resume { .. } => "resume",
            Self::Undo { .. } => "undo",
        }
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Approve { .. } => "merge",
            Self::Allow { .. } | Self::Permit { .. } => "approval",
            Self::Deny => "denial",
            Self::Defer { .. } => "deferral",
            Self::Accept { .. } => "accepted limit",
            Self::Propose { .. } => "pull request",
            Self::Raise { .. } => "raised cap",
            Self::Note => "note",
            Self::Reject { .. } => "rejection",
            Self::Dismiss => "dismissal",
            Self::Rollback { .. } => "rollback",
            Self::Resume { .. } => "resume",
            Self::Undo { .. } => "undo",
        }
    }

    pub fn can_be_undone(&self) -> bool {
        matches!(
            self,
            Self::Approve { .. } | Self::Reject { .. } | Self::Dismiss | Self::Rollback { .. }
        )
    }
}

/// A run as it stood at a decision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunVersion {
    pub id: RunId,
    pub verdict: Option<Fingerprint>,
    #[serde(default)]
    pub confidence: Option<f64>,
    /// The attempts that a rollback discarded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedAttempt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DroppedAttempt {
    pub node: u32,
    pub fingerprint: Fingerprint,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RefMove {
    pub name: String,
    pub old: ObjectId,
    pub new: ObjectId,
}

/// A branch with its uncommitted edits: a commit, and the trees of the index and the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub head: ObjectId,
    pub index: ObjectId,
    pub files: ObjectId,
}

impl Decision {
    /// Whether it took effect, where it was cut off before its result. `was_made` asks git.
    pub fn has_settled(&self, was_made: impl Fn(&RefMove) -> bool) -> bool {
        // Git cannot tell whether a pull request was opened, and asking for it again does no harm.
        !matches!(self.act, Act::Propose { .. }) && self.moves.as_ref().is_none_or(was_made)
    }

    pub fn version_of(&self, run: &RunId) -> Option<&RunVersion> {
        self.runs.iter().find(|version| version.id == *run)
    }
}

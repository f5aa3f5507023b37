//! A person's decisions. These types are the journal's format: see docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};

use super::{
    Cap, CapScope, Comment, Criterion, EnvironmentLimit, Fingerprint, ObjectId, RunId, Stage, Time,
};

/// One thing that a person has decided, as the journal records it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub id: String,
    pub at: Time,
    pub who: String,
    /// The reason or the note that the person gave.
    pub why: Option<String>,
    #[serde(flatten)]
    pub act: Act,
    /// The id of the gate that was decided, if it was one.
    pub gate: Option<String>,
    /// The runs that the decision is about.
    pub runs: Vec<RunVersion>,
    pub branch: Option<String>,
    /// The branch's tip when the decision was made.
    pub commit: Option<ObjectId>,
    /// The change that the decision makes to a ref. If the decision is interrupted, that ref shows
    /// whether it took effect.
    pub moves: Option<RefMove>,
    /// The brief or preview as it was shown.
    pub brief: String,
    /// A later decision has undone this one. This is worked out when the journal is read.
    #[serde(skip)]
    pub undone: bool,
    /// The address of the pull request that was opened. It is taken from the decision's result when
    /// the journal is read.
    #[serde(skip)]
    pub link: Option<String>,
}

impl Decision {
    /// Whether a decision took effect, given that it was interrupted before its result was
    /// recorded. `was_made` asks git whether a ref has moved.
    pub fn has_settled(&self, was_made: impl Fn(&RefMove) -> bool) -> bool {
        if matches!(self.act, Act::Propose { .. }) {
            // Git cannot tell whether a pull request was opened, and asking again does no harm.
            return false;
        }
        self.moves.as_ref().is_none_or(was_made)
    }

    /// Returns how a run stood at this decision, if the decision is about it.
    pub fn version_of(&self, run: &RunId) -> Option<&RunVersion> {
        self.runs.iter().find(|version| version.id == *run)
    }
}

/// What a decision does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    /// The branch is merged into `base`, as one commit if it `squashes`.
    Approve {
        base: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        squashes: bool,
    },
    /// The work is refused. Its `commits` are flagged if they turn up at another gate.
    Reject { commits: Vec<ObjectId> },
    /// The gate is closed, with no judgement of the work.
    Dismiss,
    /// The branch is moved back to `target`. What it held is first saved under `saved_ref`.
    Rollback {
        target: ObjectId,
        saved_ref: String,
        saved: Snapshot,
    },
    /// The run is taken up again.
    Resume(Resumption),
    /// This commit of `base` is merged into the branch, which is then checked again.
    Update { base: String, base_tip: ObjectId },
    /// A halted run's work goes to a merge gate as it stands.
    Finish,
    /// The contract that waits for approval is replaced by the operator's version.
    Edit { criteria: Vec<Criterion> },
    /// An earlier decision is reversed. `decision` is its id, and `what` is its `noun`.
    Undo { decision: String, what: String },
    /// A step gate is approved, so a driven run may go on with this stage.
    Allow {
        #[serde(rename = "node")]
        stage: Stage,
    },
    /// A driven run's next attempts are given some words, which are in the decision's `why`.
    Note,
    /// What a live gate asks is approved. With `for_run`, the same question is not asked again.
    Permit { for_run: bool },
    /// What a live gate asks is refused.
    Deny,
    /// A cap is raised to a new total.
    Raise { scope: CapScope, cap: Cap },
    /// A halted run goes on without this finding, which stays open.
    Defer { finding: String },
    /// A halted run goes on, with another way to verify what its environment cannot.
    Accept { limit: Box<EnvironmentLimit> },
    /// The branch is pushed to `remote`, and a pull request is opened.
    Propose { remote: String },
}

/// How a run is taken up again, and what its makers are told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    pub node: Option<u32>,
    /// One maker amends the work of a run that has ended. Otherwise every node runs again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub amends: bool,
    /// What its merge gate had against the work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubts: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Comment>,
}

impl Act {
    /// Returns the word for doing this, such as `approve`.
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
            Self::Resume(_) => "resume",
            Self::Update { .. } => "update",
            Self::Finish => "finish",
            Self::Edit { .. } => "edit",
            Self::Undo { .. } => "undo",
        }
    }

    /// Returns the word for having done this, such as `merge`.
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
            Self::Resume(resumption) if resumption.amends => "send-back",
            Self::Resume(_) => "resume",
            Self::Update { .. } => "update",
            Self::Finish => "early finish",
            Self::Edit { .. } => "edited contract",
            Self::Undo { .. } => "undo",
        }
    }

    pub fn can_be_undone(&self) -> bool {
        matches!(
            self,
            Self::Approve { .. }
                | Self::Reject { .. }
                | Self::Dismiss
                | Self::Rollback { .. }
                | Self::Update { .. }
        )
    }
}

/// A run as it stood at a decision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunVersion {
    pub id: RunId,
    /// The fingerprint of the run's verdict, by which a newer verdict can be told from this one.
    pub verdict: Option<Fingerprint>,
    #[serde(default)]
    pub confidence: Option<f64>,
    /// The attempts that a rollback discarded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedAttempt>,
}

/// An attempt that a rollback discarded.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DroppedAttempt {
    pub node: u32,
    pub fingerprint: Fingerprint,
}

impl DroppedAttempt {
    /// An amendment or an update has the number 0.
    pub fn is_at_node(&self) -> bool {
        self.node > 0
    }
}

/// A change of a git ref from one commit to another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RefMove {
    pub name: String,
    pub old: ObjectId,
    pub new: ObjectId,
}

/// The state of a branch together with its uncommitted edits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The branch's commit.
    pub head: ObjectId,
    /// The tree of what was staged.
    pub index: ObjectId,
    /// The tree of the files in the checkout.
    pub files: ObjectId,
}

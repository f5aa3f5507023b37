//! What happens in a driven run. These types are the journal's format: see docs/journal.md.

use serde::{Deserialize, Serialize};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{
    ApprovalNeed, CallReply, Cap, CapReached, CommandExit, EnvironmentLimit, Failure, LoopDef,
    ObjectId, Spent, Tier, Time, Weakening,
};

/// A node's number, or `None` for the exit criteria.
pub type Stage = Option<u32>;

/// A loop as it stood when a run of it began. Runs of the same text share one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LockedLoop {
    pub id: String,
    pub text: String,
    pub definition: std::sync::Arc<LoopDef>,
}

/// All that is fixed before the first node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    /// The id of its `LockedLoop`.
    pub locked: String,
    pub task: String,
    pub goal: Option<String>,
    pub setup: Option<String>,
    /// The objective checks.
    pub checks: Vec<String>,
    /// Names from the user's settings. A loop made only of commands needs neither.
    pub agent: Option<String>,
    pub reviewer: Option<String>,
    pub max_usd: Cap,
    pub branch: String,
    pub start: StartingState,
    /// The repository ignores the run's folder, or the ledger, so that goes in the operator's checkout.
    pub ignores_records: bool,
    pub ignores_ledger: bool,
}

/// How things stood before the first node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StartingState {
    /// The branch or revision that the run starts from.
    pub from: String,
    pub commit: ObjectId,
    /// What the operator had checked out, and how many files were edited there.
    pub checkout: Option<String>,
    pub edited_files: usize,
    pub platform: String,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Job {
    Setup,
    #[strum(serialize = "maker")]
    Make,
    #[strum(serialize = "command")]
    Run,
    Check,
    /// A failed check once more, to tell a flaky one.
    Recheck,
    /// The command of a criterion of the contract.
    #[strum(serialize = "criterion")]
    Accept,
    #[strum(serialize = "reviewer")]
    Review,
    Judge,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallEnd {
    pub millis: u64,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub reply: CallReply,
    /// The files as a maker or a command node left them.
    pub tree: Option<ObjectId>,
    /// What those files show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Inspection>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// Since the attempt began.
    pub has_changed: bool,
    /// Since the node began.
    pub weakened: Vec<Weakening>,
}

/// Why an attempt is given up without having failed.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum DropCause {
    /// With the work of a node that ran beside it.
    Conflict,
    /// Its files changed while the run was not running.
    Changed,
    /// The operator resumed the run without approving it.
    #[strum(serialize = "sent back")]
    SentBack,
    /// Its check failed, where the maker may try again before any review.
    #[strum(serialize = "check failed")]
    TriesAgain,
}

/// What makes a pass a qualified one.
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
#[strum(serialize_all = "SCREAMING-KEBAB-CASE", const_into_str)]
pub enum Reservation {
    NoCheck,
    OpenHighFinding,
    SilentReview,
    WeakenedTest,
    FlakyCheck,
    EnvLimit,
    IgnoredFiles,
    ChangedCriterion,
    /// A finding is deferred or set aside, or a criterion dropped.
    #[strum(serialize = "WITH-DEFERRALS")]
    LeftOpen,
}

/// What a step gate asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepApproval {
    pub node: u32,
    pub need: ApprovalNeed,
    /// Whether the node may start, as opposed to whether its work may be committed.
    pub is_before: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed(Vec<Reservation>),
    /// The exit criteria were not met: one line on why, and then any output.
    Failed(String),
    Halted {
        stage: Stage,
        /// The rule that stopped it.
        why: String,
        failure: Failure,
        /// What the operator may accept.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<Box<EnvironmentLimit>>,
    },
    Asks(StepApproval),
    Capped(CapReached),
    Stopped,
    RolledBack,
}

/// A driver's last word before it exits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    pub at: Time,
    pub ending: Ending,
    /// The commit with the run's records. It differs from the last one checked in those alone.
    pub tip: ObjectId,
    /// It has committed changes outside the state folders.
    pub has_work: bool,
    /// A commit of the uncommitted work at the stage where it stopped.
    pub pending: Option<ObjectId>,
    /// What the operator should know of the cleaning up.
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Box<RunSpec>),
    /// A driver has taken the run up. Calls still under way died with the last one.
    Opened,
    /// The goal is not met, for this reason, so the graph is gone through again.
    Round(String),
    Attempt {
        stage: Stage,
        tier: Tier,
        in_lane: bool,
        rewinds: bool,
    },
    Prepared {
        stage: Stage,
        head: ObjectId,
        needs_setup: bool,
        /// For the exit criteria: some of the ignored files that an agent has left beside the commit.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        beside: Vec<String>,
    },
    Calling {
        stage: Stage,
        job: Job,
        tier: Option<Tier>,
        not_before: Option<Time>,
    },
    /// Where a call's agent keeps its transcript, from which it can be metered after a kill.
    Session {
        call: u32,
        transcript: String,
    },
    /// All that a call has spent so far.
    Spent {
        call: u32,
        spent: Spent,
    },
    Called {
        stage: Stage,
        end: Box<CallEnd>,
    },
    Failed {
        stage: Stage,
        failure: Failure,
    },
    Dropped {
        stage: Stage,
        cause: DropCause,
    },
    Landed {
        node: u32,
        commit: ObjectId,
    },
    /// Work was put under this ref before it was discarded or left.
    Saved(String),
    Closed(Box<Closing>),
}

/// A check that the operator had run on one commit, outside any run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub at: Time,
    pub commit: ObjectId,
    pub exit: CommandExit,
}

//! What happens in a driven run. These types are stored in its events file: see
//! docs/reference/stored-state.md.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    Act, AttemptId, BaseMerge, CallId, CallReply, Cap, Closing, CommandExit, DroppedAttempt,
    Failure, Fingerprint, Item, LoopDef, ObjectId, Parent, PassOutcome, Proof, Release, RunId,
    Spent, Stage, TestChanges, Tier, Time, UnansweredCall, Weakening, title_of,
};

/// This stands for the hidden check's command wherever a result is kept or shown.
pub const HIDDEN_CHECK: &str = "(hidden)";

/// The first event of a run. It holds all that the later ones need in order to be understood.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    pub run: RunId,
    /// Who asked for the run. Runs that were stored in format 2 do not say.
    pub origin: Option<Origin>,
    pub spec: RunSpec,
    #[serde(rename = "loop")]
    pub locked_loop: LockedLoop,
}

/// Where the request for a run came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Console,
    CommandLine,
    /// Cron started it for the schedule with this id.
    Schedule(String),
    /// It is an item of the queue.
    Queue,
    /// A decision at a merge gate started it, to amend or update a branch that has no driven run.
    Gate,
    /// Another run started it.
    Parent,
}

/// A loop file as it stood when the run began. Later edits of the file do not reach the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LockedLoop {
    pub text: String,
    pub definition: Arc<LoopDef>,
}

/// Everything about a run that is settled before its first node, apart from the loop itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    /// The title that the operator gave, with any token in it masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The task with any token in it masked. This is what titles and records show.
    pub task: String,
    /// The task as it was typed, if that differs. Only agents and commands get it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmasked_task: Option<String>,
    /// What a judge must find to be met after the last node.
    pub goal: Option<String>,
    /// The command that prepares each fresh worktree and clean room.
    pub setup: Option<String>,
    /// The objective checks, which must pass after the last node.
    pub checks: Vec<String>,
    /// One more objective check, which no agent is shown and no record names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_check: Option<String>,
    /// The subfolder of the repository in which the run was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The maker's name in the user's settings. A loop made only of commands has no maker.
    pub agent: Option<String>,
    /// The name of the agent that reviews and judges.
    pub reviewer: Option<String>,
    pub max_usd: Cap,
    pub branch: String,
    /// The branch was there before the run, which only amends or updates it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_adopted_branch: bool,
    pub start: StartingState,
    /// The key of the suggestion that the run takes up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Fingerprint>,
    /// The run from whose unmerged branch this one starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Predecessor>,
    /// The value of each of the loop's inputs, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// The first round leaves out the nodes after this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_node: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Predecessor {
    pub run: RunId,
    pub title: String,
}

impl RunSpec {
    /// The title that the operator gave, else the task's first line, else the loop's title.
    pub fn title_in(&self, definition: &LoopDef) -> String {
        let title = self.title.clone().or_else(|| title_of(&self.task));
        title.unwrap_or_else(|| definition.title.clone())
    }

    pub fn task_as_typed(&self) -> &str {
        self.unmasked_task.as_ref().unwrap_or(&self.task)
    }
}

/// How the repository stood when the run began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StartingState {
    /// The branch or revision that the run starts from.
    pub from: String,
    pub commit: ObjectId,
    /// The branch that the operator had checked out.
    pub checkout: Option<String>,
    /// How many files had uncommitted edits in the operator's checkout.
    pub edited_files: usize,
    pub platform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_lead: Option<UpstreamLead>,
}

/// How far a branch's upstream was ahead of it at the last fetch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UpstreamLead {
    /// The upstream's name, such as `origin/main`.
    pub upstream: String,
    pub commits: usize,
}

/// What a call is for.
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
    Maker,
    /// It is the command of a command node.
    Command,
    Check,
    /// It runs a failed check once more, to find out whether the check is flaky.
    Recheck,
    /// It runs the command of one criterion of the contract.
    Criterion,
    /// It runs the check on the base, before any agent is called.
    #[strum(serialize = "base check")]
    BaseCheck,
    /// It runs the check at a node where that must fail.
    #[strum(serialize = "check to fail")]
    FailingCheck,
    #[strum(serialize = "hidden check")]
    HiddenCheck,
    /// It runs the check with the changed tests and runner put back.
    #[strum(serialize = "check with old tests")]
    PutBackCheck,
    /// It runs the check on the base's code with the work's tests.
    #[strum(serialize = "check without the change")]
    WithoutChangeCheck,
    /// It runs the command that prints a node's items.
    List,
    /// It runs the command that would end a repeat.
    Until,
    /// It runs a benchmark several times, before a measured node's first change.
    Baseline,
    /// It runs a benchmark on the files before and after a change, in turn.
    Measure,
    /// It waits for a child run.
    Child,
    Reviewer,
    Judge,
}

impl Job {
    /// Whether an agent does it. A shell command does any other job.
    pub fn is_for_agent(self) -> bool {
        matches!(self, Self::Maker | Self::Reviewer | Self::Judge)
    }

    /// Whether it is a command that runs in a clean room, and whose exit code is the answer.
    pub fn is_check(self) -> bool {
        !self.is_for_agent()
            && !matches!(self, Self::Setup | Self::Command | Self::List | Self::Child)
    }

    /// The word in `LOOPDECK_ROLE`. A check cannot tell why it is run, or it could behave to suit.
    pub fn role(self) -> &'static str {
        if self.is_check() && self != Self::Criterion {
            Self::Check.into_str()
        } else if self == Self::List {
            Self::Command.into_str()
        } else {
            self.into_str()
        }
    }

    /// Whether what it changes in the worktree is the node's work. Other jobs must change nothing.
    pub fn does_the_work(self) -> bool {
        matches!(self, Self::Maker | Self::Command)
    }
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallEnd {
    pub millis: u64,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub reply: CallReply,
    /// The files as a maker or a command node left them.
    pub tree: Option<ObjectId>,
    /// What loopdeck found when it looked at `tree`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspection: Option<Inspection>,
    /// The files that the call did not get. For a failed check, these are some that agents have
    /// written and that no commit holds. For a review, they are those that its diff had no room for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out_files: Vec<String>,
}

impl CallEnd {
    /// Makes the end of a call of which nothing is known but its reply.
    pub fn with_reply(reply: CallReply) -> Self {
        Self {
            millis: 0,
            cost_usd: None,
            tokens: None,
            reply,
            tree: None,
            inspection: None,
            left_out_files: vec![],
        }
    }
}

/// What the files show that a maker or a command node has left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// Some file has changed since the attempt began.
    pub has_changed: bool,
    /// The tests that have been weakened since the node's first attempt began.
    pub weakened: Vec<Weakening>,
    /// The conflicting files of an update that still have git's markers in them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unresolved: Vec<String>,
    /// The files are the same as when the stage began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
    /// Some of the changed files that the stage may not write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_bounds: Vec<String>,
    /// Some of the changed files that are a part of a benchmark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub of_benchmark: Vec<String>,
}

/// Why an attempt is given up without counting as a failure.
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
    /// Its work conflicts with that of a node that ran beside it.
    Conflict,
    /// Its files changed while the run was not running.
    Changed,
    /// The operator resumed the run without approving it.
    #[strum(serialize = "sent back")]
    SentBack,
    /// Its check failed, and the maker may try again before any review.
    #[strum(serialize = "check failed")]
    TriesAgain,
    /// Its maker's confidence is under the loop's threshold, so another is to settle the unknowns.
    Unsure,
    /// Its maker has asked a question, which the operator has answered.
    Answered,
    /// Its change did not beat the baseline, and was rewound. That ends its node.
    Missed,
}

/// The beginning of an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct NewAttempt {
    pub attempt: AttemptId,
    pub round: u32,
    #[serde(default = "first_pass", skip_serializing_if = "is_first_pass")]
    pub pass: u32,
    pub stage: Stage,
    pub tier: Tier,
    /// It works in a worktree of its own, while other `[P]` nodes work in theirs.
    pub has_own_worktree: bool,
    /// It begins by discarding what the attempts before it did.
    pub rewinds: bool,
}

fn first_pass() -> u32 {
    1
}

fn is_first_pass(pass: &u32) -> bool {
    *pass == first_pass()
}

/// An attempt's worktree is ready, at the commit `head`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    pub attempt: AttemptId,
    pub head: ObjectId,
    pub needs_setup: bool,
    /// For the exit criteria, this is how the work has touched what its check relies on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_changes: Option<Box<TestChanges>>,
    /// For an update, this is the merge that the worktree now holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Box<BaseMerge>>,
    /// For the exit criteria, this says that the branch changes no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
}

/// A person's decision about a run, as the run's own file keeps it. The journal has the rest,
/// such as the brief that was shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunDecision {
    /// The decision's id in the journal.
    pub id: String,
    pub who: String,
    pub why: Option<String>,
    #[serde(flatten)]
    pub act: Act,
    /// The attempts that a rollback discarded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedAttempt>,
}

/// One line of a run's events file. Each names the attempt or the call that it is about, so a
/// lost line never makes a later one mean something else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Box<RunStart>),
    /// A driver has taken the run up. Calls that were under way died with the last driver.
    Opened,
    /// The queue is to take the run up again when it has a place. Any budget gate at which the run
    /// waited has lapsed, since its cap is no longer reached.
    Queued,
    /// Its family takes the run up again: a child has ended, or their cap has lifted.
    Reopened,
    /// The operator has resumed its parent, and so this run and its own children too.
    Resumed,
    /// Its parent no longer waits for it.
    Released(Release),
    /// The goal is not met, for the reason in `unmet`, so every node runs again in this round.
    Round {
        round: u32,
        unmet: String,
    },
    /// The reviewer of the whole change has objected in these words, so a maker is to amend it.
    Objected(String),
    Attempt(NewAttempt),
    Prepared(Preparation),
    /// A call begins, or waits until `not_before` for a rate limit to lift or a server to return.
    Calling {
        attempt: AttemptId,
        call: CallId,
        job: Job,
        tier: Option<Tier>,
        not_before: Option<Time>,
    },
    /// The call's agent keeps its transcript here, from which it can be metered after a kill.
    Session {
        call: CallId,
        transcript: String,
    },
    /// The call has spent this much in all so far.
    Spent {
        call: CallId,
        spent: Spent,
    },
    /// The call's agent was denied something, since nobody answered its gate in time.
    Unanswered {
        call: CallId,
        asked: UnansweredCall,
    },
    Called {
        call: CallId,
        end: Box<CallEnd>,
    },
    Failed {
        attempt: AttemptId,
        failure: Failure,
    },
    Dropped {
        attempt: AttemptId,
        cause: DropCause,
    },
    /// The attempt's work is on the run's branch, which is now at `commit`.
    Landed {
        attempt: AttemptId,
        commit: ObjectId,
        /// A hook refused the failing test, so the work waits for the next node's commit.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_held: bool,
    },
    /// These are the items that the attempt's node works through.
    Listed {
        attempt: AttemptId,
        items: Vec<Item>,
    },
    /// The item of this failed attempt is given up, and its work has been rewound.
    SetAside(AttemptId),
    PassEnded {
        attempt: AttemptId,
        outcome: PassOutcome,
    },
    /// The attempt's work is left to this run. That is recorded first, so a kill starts no second one.
    Child {
        attempt: AttemptId,
        run: RunId,
    },
    /// Work was put under this ref before it was discarded or left unfinished.
    Saved(String),
    Closed(Box<Closing>),
    Decided(Box<RunDecision>),
}

/// A check that the operator had run on one commit, outside any run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub at: Time,
    pub commit: ObjectId,
    /// The check ran on the result of merging `commit` into this commit of the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<ObjectId>,
    pub exit: CommandExit,
    /// What the same command showed on the trees around the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Box<Proof>>,
}

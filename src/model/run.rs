//! A run as the board shows it, with its claims set beside the facts.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::{
    AttemptClaims, Confidence, CriteriaCount, DEFAULT_THRESHOLD, Decision, Ending, Estimate,
    Finding, Job, LoopDef, Merge, NodeAttempt, NodeState, ObjectId, Outcome, RepoIndex, RunClaims,
    RunId, RunLog, Source, Stage, Tier, Time, Verdict,
};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum RunState {
    Running,
    /// The run waits for a person at a gate.
    Waiting,
    /// The run waits for a place in the queue.
    Queued,
    /// The run's driver has died.
    Interrupted,
    /// The run has given no verdict, but has written nothing for a while.
    Quiet,
    Ended,
}

/// Where a copy of a run's folder is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// The folder is on disk, in this checkout.
    Checkout(Arc<Path>),
    /// The folder is in this commit of a branch.
    Branch { name: Arc<str>, commit: ObjectId },
}

/// One node of a run, with every attempt at it.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub number: u32,
    pub title: Option<String>,
    pub parallel: bool,
    pub state: NodeState,
    pub attempts: Vec<NodeAttempt>,
}

impl Node {
    /// Returns what `pick` finds in the latest attempt in which it finds anything. Attempts that
    /// were rolled back are skipped.
    pub fn latest<'a, T>(&'a self, pick: impl Fn(&'a AttemptClaims) -> Option<T>) -> Option<T> {
        let standing = self
            .attempts
            .iter()
            .filter(|attempt| !attempt.facts.rolled_back);
        standing.rev().find_map(|attempt| pick(&attempt.claims))
    }

    /// Returns the confidence that the node last stated.
    pub fn score(&self) -> Option<f64> {
        self.latest(|claims| claims.confidence.as_ref()?.score)
    }

    /// Returns the cost of all attempts, including those that were rolled back.
    pub fn cost_usd(&self) -> Option<f64> {
        self.attempts
            .iter()
            .filter_map(|attempt| attempt.claims.cost_usd)
            .reduce(|a, b| a + b)
    }

    pub fn is_rolled_back(&self) -> bool {
        !self.attempts.is_empty()
            && self
                .attempts
                .iter()
                .all(|attempt| attempt.facts.rolled_back)
    }
}

/// The kinds of warning that loopdeck derives about a run.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum FlagKind {
    /// A check failed on the run's work.
    CheckFailed,
    /// A critical finding is still open.
    OpenCritical,
    /// An incoming commit holds a token or a key.
    Secret,
    /// An acceptance criterion is not met.
    UnmetCriterion,
    /// The work makes the tests easier to pass.
    WeakenedTest,
    /// The check passes only thanks to a change to its tests or their runner.
    ChangedTest,
    /// The check runs fewer tests than it did before the work.
    FewerTests,
    /// A test was seen to fail, and no change to the code made it pass.
    NoFix,
    /// One of the operator's comments was sent to a maker, and has not been shown to be met.
    OpenComment,
    /// The work was taken as it stood at a halt.
    Unfinished,
    /// The run keeps trying without getting any further.
    Stalled,
    /// The work includes commits from a step that still needed a person's approval.
    Unapproved,
    /// The run was rolled back, so what it claims may be about work that is gone.
    RolledBack,
    /// The run claims to pass, with less confidence than its loop demands.
    PassBelowThreshold,
    /// The work includes commits that the operator has rejected before.
    RejectedCommits,
    /// The work builds on that of another run, which has not been merged.
    Stacked,
    /// The work changes git hooks, which a merge may run.
    ChangesHooks,
    /// A read-only loop has changed the code.
    ReadOnlyChanged,
    /// An incoming commit holds a very large file, or a flood of files.
    LargeFile,
    /// The base has moved on since the work left it.
    Behind,
    /// Merging the work is expected to conflict with what the base has gained.
    Conflict,
    /// No review vouches for the work.
    NoReview,
    /// No check has run on the work.
    NoCheck,
}

impl FlagKind {
    /// Whether the flag is evidence of trouble. The others only say that some evidence is missing,
    /// or that the work needs an update.
    pub fn is_alarm(self) -> bool {
        !matches!(
            self,
            Self::Behind | Self::Conflict | Self::NoReview | Self::NoCheck
        )
    }
}

/// A warning about a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub text: String,
}

/// What the operator can do to a run, apart from deciding its gate.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Controls {
    pub roll_back: bool,
    pub resume: bool,
    pub stop: bool,
    pub note: bool,
}

/// A call that is under way.
#[derive(Debug, Clone, PartialEq)]
pub struct Activity {
    pub stage: Stage,
    pub job: Job,
    pub attempt: u32,
    pub tier: Option<Tier>,
    /// The time at which the call began. It is in the future while the call waits for a rate limit
    /// to lift, or for a server.
    pub since: Time,
    /// The last lines that the call has printed.
    pub output: Vec<String>,
}

/// One use of a loop, whether loopdeck drives it or only watches it.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub repo: RepoIndex,
    pub claims: Arc<RunClaims>,
    /// Where the copy of the run's folder that is shown was found.
    pub place: Place,
    /// The run's loop, if its file can be found.
    pub definition: Option<Arc<LoopDef>>,
    pub state: RunState,
    /// The verdict in the run's own files, or else in its ledger row. The same goes for
    /// `confidence` and `cost_usd`.
    pub verdict: Option<Verdict>,
    pub confidence: Option<Arc<Confidence>>,
    pub cost_usd: Option<f64>,
    /// The run recorded no cost, so `cost_usd` comes from `estimate`.
    pub is_cost_estimated: bool,
    pub estimate: Option<Arc<Estimate>>,
    pub nodes: Vec<Node>,
    pub flags: Vec<Flag>,
    /// The branches that hold this run's unmerged work.
    pub branches_holding_work: Vec<Arc<str>>,
    /// The existing branch on which the run would go on if it were resumed.
    pub work_branch: Option<Arc<str>>,
    /// That branch's unmerged commits, if the run vouches for them.
    pub work: Option<Merge>,
    /// The run's work has reached the base, so nothing about it waits for a decision.
    pub has_reached_base: bool,
    /// The time at which the run last wrote anything.
    pub changed_at: Time,
    /// The time at which the operator resumed the run, unless it has given a new verdict since.
    pub resumed_at: Option<Time>,
    /// The decisions about the run, oldest first.
    pub decisions: Vec<Arc<Decision>>,
    pub controls: Controls,
    /// This is `None` for a run that loopdeck only watches.
    pub driven: Option<Arc<DrivenState>>,
}

/// What is known of a run because loopdeck drives it.
#[derive(Debug, Clone, PartialEq)]
pub struct DrivenState {
    /// The run's log, as folded from its events.
    pub run_log: Arc<RunLog>,
    /// The run has a driver, though that may be waiting at a gate.
    pub is_live: bool,
    /// The calls that are under way.
    pub activity: Vec<Activity>,
    /// The file that has the output of the run's latest call.
    pub latest_output: Option<Source>,
    pub worktree: Option<Arc<Path>>,
    /// The run's commits together with its uncommitted work, if it stopped with any.
    pub pending: Option<Merge>,
    /// The child runs for which it waits, as they are now.
    pub awaited_children: Vec<Arc<Run>>,
}

impl Run {
    pub fn id(&self) -> &RunId {
        &self.claims.id
    }

    /// What the run is about, in the operator's words. Only a driven run has a title.
    pub fn title(&self) -> Option<&str> {
        Some(&self.run_log()?.title)
    }

    /// Whether both are the same run, perhaps as it was read at different times.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.repo == other.repo && self.id() == other.id()
    }

    /// Returns the log of a driven run.
    pub fn run_log(&self) -> Option<&RunLog> {
        self.driven.as_ref().map(|driven| &*driven.run_log)
    }

    /// Returns how a driven run ended, if it has.
    pub fn ending(&self) -> Option<&Ending> {
        self.run_log()?.ending()
    }

    /// Returns all the work that there is to look at: the unmerged commits, and anything that was
    /// left uncommitted.
    pub fn shown_work(&self) -> Option<&Merge> {
        self.driven
            .as_ref()
            .and_then(|driven| driven.pending.as_ref())
            .or(self.work.as_ref())
    }

    /// Returns what the run's verdict amounts to. A closing report without a verdict counts as
    /// unclear.
    pub fn outcome(&self) -> Option<Outcome> {
        if let Some(verdict) = &self.verdict {
            return Some(verdict.outcome);
        }
        let has_closed = self.claims.has_artifact && self.state != RunState::Running;
        has_closed.then_some(Outcome::Unclear)
    }

    /// Whether a person ended the run through its harness.
    pub fn was_cancelled(&self) -> bool {
        self.claims
            .harness
            .as_ref()
            .is_some_and(|harness| harness.was_cancelled)
    }

    /// Whether runs of this kind state a confidence at all. Those of a harness do not.
    pub fn states_confidence(&self) -> bool {
        self.claims.harness.is_none()
    }

    /// Returns the count of acceptance criteria that the run's harness keeps.
    pub fn criteria(&self) -> Option<CriteriaCount> {
        self.claims.harness.as_ref()?.criteria
    }

    /// Returns the confidence that the run states.
    pub fn score(&self) -> Option<f64> {
        self.confidence.as_ref()?.score
    }

    /// Returns the confidence that the run needs in order to pass.
    pub fn threshold(&self) -> f64 {
        self.definition
            .as_ref()
            .map_or(DEFAULT_THRESHOLD, |definition| definition.threshold)
    }

    /// Returns the branch that the run names, or else the one that holds its work.
    pub fn branch(&self) -> Option<&str> {
        self.claims
            .branch
            .as_deref()
            .or(self.branches_holding_work.first().map(Arc::as_ref))
    }

    /// Returns the number of finished nodes, and the number of all nodes if the loop's file is
    /// known.
    pub fn progress(&self) -> (usize, Option<usize>) {
        let finished = self
            .nodes
            .iter()
            .filter(|node| node.state.is_finished())
            .count();
        let is_total_known = self
            .definition
            .as_ref()
            .is_some_and(|definition| !definition.nodes.is_empty());
        (finished, is_total_known.then_some(self.nodes.len()))
    }

    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.claims
            .findings
            .iter()
            .map(Arc::as_ref)
            .filter(|finding| finding.open)
    }
}

//! A run as the board shows it: its own account, set beside the facts.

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
    Waiting,
    /// Its driver died.
    Interrupted,
    Quiet,
    Ended,
}

/// Where a copy of a run lies.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Checkout(Arc<Path>),
    Branch { name: Arc<str>, commit: ObjectId },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub number: u32,
    pub title: Option<String>,
    pub parallel: bool,
    pub state: NodeState,
    pub attempts: Vec<NodeAttempt>,
}

impl Node {
    /// The latest thing of a kind that an attempt still standing has said.
    pub fn latest<'a, T>(&'a self, pick: impl Fn(&'a AttemptClaims) -> Option<T>) -> Option<T> {
        let standing = self
            .attempts
            .iter()
            .filter(|attempt| !attempt.facts.rolled_back);
        standing.rev().find_map(|attempt| pick(&attempt.claims))
    }

    pub fn score(&self) -> Option<f64> {
        self.latest(|claims| claims.confidence.as_ref()?.score)
    }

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

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum FlagKind {
    CheckFailed,
    OpenCritical,
    UnmetCriterion,
    WeakenedTest,
    Stalled,
    Unapproved,
    RolledBack,
    PassBelowThreshold,
    RejectedCommits,
    ChangesHooks,
    ReadOnlyChanged,
    NoReview,
    NoCheck,
}

impl FlagKind {
    /// Missing evidence is said plainly; every other flag is evidence of trouble.
    pub fn is_alarm(self) -> bool {
        !matches!(self, Self::NoReview | Self::NoCheck)
    }
}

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
    /// In the future while it waits for a rate limit.
    pub since: Time,
    /// The last lines that it has printed.
    pub output: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub repo: RepoIndex,
    pub claims: Arc<RunClaims>,
    pub place: Place,
    pub definition: Option<Arc<LoopDef>>,
    pub state: RunState,
    /// The account's, else its ledger row's. So are the next two.
    pub verdict: Option<Verdict>,
    pub confidence: Option<Arc<Confidence>>,
    pub cost_usd: Option<f64>,
    /// Nothing recorded a cost, so that is the estimate's.
    pub is_cost_estimated: bool,
    pub estimate: Option<Arc<Estimate>>,
    pub nodes: Vec<Node>,
    pub flags: Vec<Flag>,
    /// The branches that hold this run's unmerged work.
    pub owners: Vec<Arc<str>>,
    /// The existing branch on which it would go on.
    pub work_branch: Option<Arc<str>>,
    /// That branch's unmerged commits, where the run vouches for them.
    pub work: Option<Merge>,
    /// Its work has reached the base, so nothing about it waits for a decision.
    pub is_history: bool,
    pub changed_at: Time,
    /// When the operator resumed it, unless it has given a new verdict since.
    pub resumed_at: Option<Time>,
    /// Oldest first.
    pub decisions: Vec<Arc<Decision>>,
    pub controls: Controls,
    pub driven: Option<Arc<DrivenState>>,
}

/// What is known of a run because loopdeck drives it.
#[derive(Debug, Clone, PartialEq)]
pub struct DrivenState {
    pub drive: Arc<RunLog>,
    /// It has a driver, though that may be waiting at a gate.
    pub is_live: bool,
    pub activity: Vec<Activity>,
    /// The output of its latest call.
    pub log: Option<Source>,
    pub worktree: Option<Arc<Path>>,
    /// Its commits and its uncommitted work together, where it stopped with some.
    pub pending: Option<Merge>,
}

impl Run {
    pub fn id(&self) -> &RunId {
        &self.claims.id
    }

    pub fn is_version_of(&self, other: &Self) -> bool {
        self.repo == other.repo && self.id() == other.id()
    }

    pub fn drive(&self) -> Option<&RunLog> {
        self.driven.as_ref().map(|driven| &*driven.drive)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.drive()?.ending()
    }

    /// All that there is to look at: its unmerged commits, with any work that it left uncommitted.
    pub fn shown_work(&self) -> Option<&Merge> {
        self.driven
            .as_ref()
            .and_then(|driven| driven.pending.as_ref())
            .or(self.work.as_ref())
    }

    pub fn outcome(&self) -> Option<Outcome> {
        let silent = self.claims.has_artifact && self.state != RunState::Running;
        self.verdict
            .as_ref()
            .map(|verdict| verdict.outcome)
            .or(silent.then_some(Outcome::Unclear))
    }

    pub fn was_cancelled(&self) -> bool {
        self.claims
            .harness
            .as_ref()
            .is_some_and(|own| own.was_cancelled)
    }

    /// Whether its protocol has such a thing.
    pub fn states_confidence(&self) -> bool {
        self.claims.harness.is_none()
    }

    pub fn criteria(&self) -> Option<CriteriaCount> {
        self.claims.harness.as_ref()?.criteria
    }

    pub fn score(&self) -> Option<f64> {
        self.confidence.as_ref()?.score
    }

    pub fn threshold(&self) -> f64 {
        self.definition
            .as_ref()
            .map_or(DEFAULT_THRESHOLD, |definition| definition.threshold)
    }

    /// The branch that the run names, else the one that holds its work.
    pub fn branch(&self) -> Option<&str> {
        self.claims
            .branch
            .as_deref()
            .or(self.owners.first().map(|name| &**name))
    }

    /// Finished nodes, and how many the loop has where its file is at hand.
    pub fn progress(&self) -> (usize, Option<usize>) {
        let finished = self
            .nodes
            .iter()
            .filter(|node| node.state.is_finished())
            .count();
        let known = self
            .definition
            .as_ref()
            .is_some_and(|definition| !definition.nodes.is_empty());
        (finished, known.then_some(self.nodes.len()))
    }

    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.claims
            .findings
            .iter()
            .map(|finding| &**finding)
            .filter(|finding| finding.open)
    }
}

//! Gates, and the board on which runs and gates are shown.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{
    ApprovalClass, ApprovalNeed, AssessedCriterion, Audit, Budget, CapReached, CheckRecord, Commit,
    Decision, Ending, EnvironmentLimit, Flag, FlagKind, LiveGate, ObjectId, Problem, Question,
    RepoIndex, Run, RunId, RunState, ScheduleStatus, StepApproval, Time,
};

/// Gates untouched for this long fold away.
pub const OLDER_AFTER: TimeDelta = TimeDelta::days(14);

/// The kinds of gate, by the words that gate ids, JSON and `notify` use.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    serde_with::SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum GateKind {
    Merge,
    Halt,
    Step,
    Budget,
    Tool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum GateSubject {
    Merge(Merge),
    Halt,
    Step(StepApproval),
    Budget(CapReached),
    /// A process waits for the answer.
    Ask(Arc<LiveGate>),
}

/// A branch's unmerged work, at exact commits.
#[derive(Debug, Clone, PartialEq)]
pub struct Merge {
    pub branch: Arc<str>,
    pub tip: ObjectId,
    pub base: Arc<str>,
    pub base_tip: ObjectId,
    /// Every commit that a merge would bring in, newest first.
    pub commits: Arc<[Commit]>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    pub repo: RepoIndex,
    /// `<kind>/<name>@<version>`. New commits, or a new halt, make a new id.
    pub id: String,
    pub subject: GateSubject,
    /// Worst first. Only a live question may have none.
    pub runs: Vec<Arc<Run>>,
    pub reason: String,
    pub flags: Vec<Flag>,
    pub evidence: Evidence,
    /// The last pull request of its branch, perhaps of an older commit.
    pub proposal: Option<Arc<Decision>>,
    /// The incoming commits that the operator has rejected before.
    pub rejected: Vec<ObjectId>,
    pub raised_at: Time,
}

/// What loopdeck has seen for itself of a gate's work.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// On this very work, and only on an older commit of its branch.
    pub checks: Vec<CheckRecord>,
    pub stale_checks: Vec<CheckRecord>,
    pub reviews: Option<String>,
    pub contract: Vec<AssessedCriterion>,
    pub audit: Arc<Audit>,
}

impl Gate {
    /// A pull request holds this very commit.
    pub fn is_in_review(&self) -> bool {
        self.proposal
            .as_ref()
            .zip(self.merge())
            .is_some_and(|(made, merge)| made.commit.as_ref() == Some(&merge.tip))
    }

    /// What the operator may accept at a halt.
    pub fn limit(&self) -> Option<&EnvironmentLimit> {
        match (&self.subject, self.runs.first()?.ending()?) {
            (GateSubject::Halt, Ending::Halted { limit, .. }) => limit.as_deref(),
            _ => None,
        }
    }

    pub fn kind(&self) -> GateKind {
        match &self.subject {
            GateSubject::Merge(_) => GateKind::Merge,
            GateSubject::Halt => GateKind::Halt,
            GateSubject::Step(_) => GateKind::Step,
            GateSubject::Budget(_) => GateKind::Budget,
            GateSubject::Ask(ask) => ask.kind(),
        }
    }

    pub fn merge(&self) -> Option<&Merge> {
        match &self.subject {
            GateSubject::Merge(merge) => Some(merge),
            _ => None,
        }
    }

    pub fn ask(&self) -> Option<&LiveGate> {
        if let GateSubject::Ask(ask) = &self.subject {
            Some(ask)
        } else {
            None
        }
    }

    pub fn reached(&self) -> Option<CapReached> {
        match (&self.subject, self.ask().map(|ask| &ask.question)) {
            (GateSubject::Budget(reached), _) | (_, Some(Question::Budget(reached))) => {
                Some(*reached)
            }
            _ => None,
        }
    }

    /// The commits behind the gate, which a halt may have too.
    pub fn work(&self) -> Option<&Merge> {
        self.merge().or_else(|| self.runs.first()?.shown_work())
    }

    /// The branch or the run that waits.
    pub fn name(&self) -> &str {
        match &self.subject {
            GateSubject::Merge(merge) => &merge.branch,
            GateSubject::Ask(ask) => ask.name(),
            _ => self.runs[0].id().as_str(),
        }
    }

    /// Whether both are the same branch's or run's gate, perhaps at different commits.
    pub fn is_version_of(&self, other: &Self) -> bool {
        (self.repo, self.kind(), self.name(), self.ask())
            == (other.repo, other.kind(), other.name(), other.ask())
    }

    pub fn holds(&self, run: &Run) -> bool {
        self.repo == run.repo && self.runs.iter().any(|own| own.id() == run.id())
    }

    pub fn need(&self) -> Option<&ApprovalNeed> {
        if let GateSubject::Step(asked) = &self.subject {
            Some(&asked.need)
        } else {
            self.ask().and_then(LiveGate::need)
        }
    }

    pub fn is_production(&self) -> bool {
        self.need()
            .is_some_and(|need| need.class == ApprovalClass::Production)
    }

    pub fn has_flag(&self, kind: FlagKind) -> bool {
        self.flags.iter().any(|flag| flag.kind == kind)
    }

    pub fn is_older(&self, now: Time) -> bool {
        now - self.raised_at > OLDER_AFTER
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Repo {
    pub name: String,
    pub root: PathBuf,
    /// Grows whenever its refs, its ledgers or its decisions change.
    pub revision: u64,
    pub in_git: bool,
    pub base: Option<Arc<str>>,
    /// Oldest first.
    pub decisions: Arc<[Arc<Decision>]>,
}

impl Repo {
    /// The decision that an undo would reverse, of all or on one run.
    pub fn last_undoable(&self, run: Option<&RunId>) -> Option<&Arc<Decision>> {
        let is_about =
            |decision: &Decision| run.is_none_or(|run| decision.version_of(run).is_some());
        self.decisions.iter().rfind(|decision| {
            decision.act.can_be_undone() && !decision.undone && is_about(decision)
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Board {
    pub repos: Vec<Repo>,
    /// Live and waiting runs first, then newest first.
    pub runs: Vec<Arc<Run>>,
    /// Newest first.
    pub gates: Vec<Arc<Gate>>,
    /// Soonest first.
    pub schedules: Vec<ScheduleStatus>,
    pub problems: Vec<Problem>,
    /// `None` until the transcripts have been read.
    pub budget: Option<Arc<Budget>>,
    /// The first reading has finished.
    pub complete: bool,
}

impl Board {
    /// A run from an earlier board, as it is on this one.
    pub fn run_now(&self, shown: &Run) -> Option<&Arc<Run>> {
        self.runs.iter().find(|run| run.is_version_of(shown))
    }

    pub fn gate_now(&self, shown: &Gate) -> Option<&Arc<Gate>> {
        self.gates.iter().find(|gate| gate.is_version_of(shown))
    }

    /// The repository that holds the latest decision that still stands.
    pub fn last_decided(&self) -> RepoIndex {
        let latest = |repo: &Repo| repo.last_undoable(None).map(|decision| decision.at);
        RepoIndex(
            (0..self.repos.len())
                .max_by_key(|at| latest(&self.repos[*at]))
                .unwrap_or(0),
        )
    }

    /// The gate at which a run waits, preferring that of its own branch.
    pub fn gate_of(&self, run: &Run) -> Option<&Arc<Gate>> {
        if run.state != RunState::Waiting {
            return None;
        }
        let holding = self.gates.iter().filter(|gate| gate.holds(run));
        holding.min_by_key(|gate| run.owners.first().is_none_or(|own| **own != *gate.name()))
    }
}

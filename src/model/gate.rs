//! Gates, and the board on which runs and gates are shown.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{
    Act, ApprovalClass, ApprovalNeed, AssessedCriterion, Audit, BranchReview, Budget, CapReached,
    CheckRecord, Commit, Decision, Ending, EnvironmentLimit, Flag, FlagKind, LiveGate, ObjectId,
    Problem, Proof, Question, QueueStatus, RepoIndex, Run, RunId, RunLog, RunState, ScheduleStatus,
    StepApproval, Time,
};

/// The lists fold a gate away under "Older" once it has been untouched for this long.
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

/// What a gate asks the operator to decide.
#[derive(Debug, Clone, PartialEq)]
pub enum GateSubject {
    /// A branch's runs have ended, and it holds work that the base lacks.
    Merge(Merge),
    /// A run has halted before its end.
    Halt,
    /// A driven run has stopped because a node needs approval.
    Step(StepApproval),
    /// A driven run has stopped because it reached a cap.
    Budget(CapReached),
    /// A process is still alive, and waits for the answer.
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

impl Merge {
    /// Whether a merge would bring in this commit.
    pub fn brings_in(&self, id: &ObjectId) -> bool {
        self.commits.iter().any(|commit| commit.id == *id)
    }
}

/// A decision that waits for a person.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    pub repo: RepoIndex,
    /// The id has the form `<kind>/<name>@<version>`. New commits, or a new halt, make a new one.
    pub id: String,
    pub subject: GateSubject,
    /// The runs that wait at it, worst first. Only a live gate may have none.
    pub runs: Vec<Arc<Run>>,
    /// One line that tells people why it waits, such as `says PASS · 3 commits → main`.
    pub reason: String,
    pub flags: Vec<Flag>,
    pub evidence: Evidence,
    pub review: BranchReview,
    /// The last decision to open a pull request for its branch, perhaps at an older commit.
    pub proposal: Option<Arc<Decision>>,
    /// The incoming commits that the operator has rejected before.
    pub rejected: Vec<ObjectId>,
    pub raised_at: Time,
}

/// What loopdeck has seen for itself of a gate's work.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// The checks that ran on exactly the commit that the gate shows.
    pub checks: Vec<CheckRecord>,
    /// The checks that ran on the result of merging that commit into the base as it is now.
    pub merged_checks: Vec<CheckRecord>,
    /// What the check showed on the trees around that commit.
    pub proof: Option<Proof>,
    /// The checks that ran only on an older commit of its branch.
    pub stale_checks: Vec<CheckRecord>,
    /// What the reviews came to, if they cover the work.
    pub reviews: Option<String>,
    pub contract: Vec<AssessedCriterion>,
    pub audit: Arc<Audit>,
}

impl Gate {
    /// Whether a pull request holds exactly the commit that this gate would merge.
    pub fn is_in_review(&self) -> bool {
        match (&self.proposal, self.merge()) {
            (Some(proposal), Some(merge)) => proposal.commit.as_ref() == Some(&merge.tip),
            _ => false,
        }
    }

    /// Returns the limit of this machine that the operator may accept, if the run halted at one.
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
            GateSubject::Ask(live_gate) => live_gate.kind(),
        }
    }

    /// Returns what approving would merge, if this is a merge gate.
    pub fn merge(&self) -> Option<&Merge> {
        match &self.subject {
            GateSubject::Merge(merge) => Some(merge),
            _ => None,
        }
    }

    /// Returns the live gate, if a process waits for the answer.
    pub fn live_gate(&self) -> Option<&LiveGate> {
        match &self.subject {
            GateSubject::Ask(live_gate) => Some(live_gate),
            _ => None,
        }
    }

    /// Returns the cap that was reached, if this is a budget gate, live or not.
    pub fn cap_reached(&self) -> Option<CapReached> {
        if let GateSubject::Budget(reached) = self.subject {
            return Some(reached);
        }
        match self.live_gate()?.question {
            Question::Budget(reached) => Some(reached),
            Question::Tool { .. } | Question::Step(_) => None,
        }
    }

    /// Returns the commits behind the gate. A run that stopped before its end may have some too.
    pub fn work(&self) -> Option<&Merge> {
        self.merge().or_else(|| self.runs.first()?.shown_work())
    }

    /// The name of the branch or the run that waits.
    pub fn name(&self) -> &str {
        match &self.subject {
            GateSubject::Merge(merge) => &merge.branch,
            GateSubject::Ask(live_gate) => live_gate.name(),
            GateSubject::Halt | GateSubject::Step(_) | GateSubject::Budget(_) => {
                self.runs[0].id().as_str()
            }
        }
    }

    /// The title of the run that made its work, if loopdeck drove that.
    pub fn title(&self) -> Option<&str> {
        Some(&self.maker_log()?.title)
    }

    /// The log of the run that made its work, if loopdeck drove that.
    pub fn maker_log(&self) -> Option<&RunLog> {
        // A run that amends another tool's branch has not made it, though a halt is its own.
        let mut makers = self
            .run_logs()
            .filter(|log| !log.spec.has_adopted_branch || self.merge().is_none());
        let own_branch = makers.clone().find(|log| log.spec.branch == self.name());
        own_branch.or_else(|| makers.next())
    }

    /// Whether both are the same branch's or run's gate, perhaps at different commits.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.repo == other.repo
            && self.kind() == other.kind()
            && self.name() == other.name()
            && self.live_gate() == other.live_gate()
    }

    /// Whether the run is one of those that wait at this gate.
    pub fn holds(&self, run: &Run) -> bool {
        self.repo == run.repo && self.runs.iter().any(|waiting| waiting.id() == run.id())
    }

    /// Returns the approval that a step gate or a tool gate asks for.
    pub fn need(&self) -> Option<&ApprovalNeed> {
        match &self.subject {
            GateSubject::Step(step) => Some(&step.need),
            GateSubject::Ask(live_gate) => live_gate.need(),
            GateSubject::Merge(_) | GateSubject::Halt | GateSubject::Budget(_) => None,
        }
    }

    /// Whether a check has failed on the result of merging it into the base as that is now.
    pub fn would_break_base(&self) -> bool {
        self.evidence
            .merged_checks
            .iter()
            .any(|check| !check.exit.has_passed())
    }

    /// Whether it asks for the gravest class of approval, `production`.
    pub fn is_production(&self) -> bool {
        self.need()
            .is_some_and(|need| need.class == ApprovalClass::Production)
    }

    pub fn has_flag(&self, kind: FlagKind) -> bool {
        self.flags.iter().any(|flag| flag.kind == kind)
    }

    /// Whether it has waited so long that the lists fold it away.
    pub fn is_folded_away(&self, now: Time) -> bool {
        now - self.raised_at > OLDER_AFTER
    }

    /// The logs of those of its runs that loopdeck drives.
    pub fn run_logs(&self) -> impl Iterator<Item = &RunLog> + Clone {
        self.runs.iter().filter_map(|run| run.run_log())
    }
}

/// A repository on the board.
#[derive(Debug, Clone, PartialEq)]
pub struct BoardRepo {
    pub name: String,
    pub root: PathBuf,
    /// This number grows whenever its refs, its ledgers or its decisions change.
    pub revision: u64,
    /// This is false for a plain folder that holds runs.
    pub in_git: bool,
    /// The branch that work is merged into, if one was found.
    pub base: Option<Arc<str>>,
    /// The operator's decisions, oldest first.
    pub decisions: Arc<[Arc<Decision>]>,
}

impl BoardRepo {
    /// Returns the operator's very last decision, if it is one that cannot be undone.
    pub fn last_irreversible(&self) -> Option<&Arc<Decision>> {
        let last = self.decisions.last()?;
        (!last.act.can_be_undone() && !matches!(last.act, Act::Undo { .. })).then_some(last)
    }

    /// Returns the decision that an undo would reverse. With a run, only decisions on it count.
    pub fn last_undoable(&self, run: Option<&RunId>) -> Option<&Arc<Decision>> {
        self.decisions.iter().rfind(|decision| {
            decision.act.can_be_undone()
                && !decision.undone
                && run.is_none_or(|run| decision.version_of(run).is_some())
        })
    }
}

/// All that the console and the commands show, as it stood at one time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Board {
    pub repos: Vec<BoardRepo>,
    /// Live and waiting runs come first, and then the newest.
    pub runs: Vec<Arc<Run>>,
    /// The open gates, newest first.
    pub gates: Vec<Arc<Gate>>,
    /// The schedule that starts soonest comes first.
    pub schedules: Vec<ScheduleStatus>,
    /// Each repository has one, in the order of `repos`.
    pub queues: Vec<QueueStatus>,
    pub problems: Vec<Problem>,
    /// This is `None` until the transcripts have been read.
    pub budget: Option<Arc<Budget>>,
    /// Everything has been read at least once.
    pub complete: bool,
}

impl Board {
    /// Finds this board's version of a run from an earlier board.
    pub fn current_run(&self, shown: &Run) -> Option<&Arc<Run>> {
        self.runs.iter().find(|run| run.is_version_of(shown))
    }

    /// Finds this board's version of a gate from an earlier board.
    pub fn current_gate(&self, shown: &Gate) -> Option<&Arc<Gate>> {
        self.gates.iter().find(|gate| gate.is_version_of(shown))
    }

    /// The repository that holds the latest decision that can still be undone.
    pub fn last_decided(&self) -> RepoIndex {
        let decided_at = |repo: &BoardRepo| repo.last_undoable(None).map(|decision| decision.at);
        let latest = (0..self.repos.len()).max_by_key(|&index| decided_at(&self.repos[index]));
        RepoIndex(latest.unwrap_or(0))
    }

    /// Finds the gate at which a run waits. Of several, it prefers that of the run's own branch.
    pub fn gate_of(&self, run: &Run) -> Option<&Arc<Gate>> {
        if run.state != RunState::Waiting {
            return None;
        }
        let branch = run.branches_holding_work.first().map(|branch| &**branch);
        let mut gates = self.gates.iter().filter(|gate| gate.holds(run));
        let branch_gate = gates.clone().find(|gate| Some(gate.name()) == branch);
        branch_gate.or_else(|| gates.next())
    }
}

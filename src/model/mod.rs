//! Plain types. What a run's files say is a claim; what git and the journal show is a fact.

mod ask;
mod change;
mod claims;
mod contract;
mod decision;
mod digest;
mod drive;
mod environment;
mod event;
mod gate;
mod harness;
mod history;
mod ids;
mod loop_def;
mod money;
mod reply;
mod request;
mod run;
mod schedule;
mod text;
mod weakening;

pub use ask::{LiveGate, Question};
pub use change::{Changes, Commit, DiffLine, FileDiff, LineKind};
pub use claims::{
    AttemptClaims, AttemptFacts, Confidence, Finding, LedgerRow, NodeAttempt, NodeState, Outcome,
    RunClaims, RunFile, Severity, TextList, TraceCell, TraceRow, Verdict,
};
pub use contract::{AssessedCriterion, Criterion, CriterionState, Deviation, EnvironmentLimit};
pub use decision::{Act, Decision, DroppedAttempt, RefMove, RunVersion, Snapshot};
pub use digest::{
    Area, Digest, DigestScope, Grade, Horizon, MergedChange, QuizQuestion, QuizStep, Rationale,
};
pub use drive::{
    Attempt, AttemptState, Call, CheckResult, Landing, MAX_ATTEMPTS, MAX_ROUNDS, Ruling, RunLog,
    stage_name, sum_dollars,
};
pub use environment::{Environment, ToolVersion};
pub use event::{
    CallEnd, CheckRecord, Closing, DropCause, Ending, Event, Inspection, Job, LockedLoop,
    Reservation, RunSpec, Stage, StartingState, StepApproval,
};
pub use gate::{Board, Evidence, Gate, GateKind, GateSubject, Merge, Repo};
pub use harness::{CriteriaCount, HarnessState, RoundProgress};
pub use history::{
    Calibration, CalibrationGroup, FullRow, Health, History, Metric, Metrics, Series,
    TimelineEntry, TimelineItem, TrendReading, WorkOutcome,
};
pub use ids::{Fingerprint, ObjectId, Problem, RepoIndex, RunId, Source};
pub use loop_def::{
    ApprovalClass, DEFAULT_THRESHOLD, Debate, LoopDef, NODE_THRESHOLD, NodeDef, NodeKind, Tier,
};
pub use money::{Budget, Cap, CapReached, CapScope, Estimate, Spent};
pub use reply::{
    Advice, Answer, ApprovalNeed, CallReply, CommandExit, CommandStatus, ConfidenceBlock, Failure,
    FailureClass, FindingStatus, FindingTag, Judgement, NodeResult, ReportedFinding, Review,
    ReviewVerdict,
};
pub use request::RunRequest;
pub use run::{Activity, Controls, DrivenState, Flag, FlagKind, Node, Place, Run, RunState};
pub use schedule::{CronTime, Schedule, ScheduleStatus, ScheduleTick};
pub use text::{count, duration, first_line, is_unsafe, list_some, one_line, score, truncate};
pub use weakening::{Audit, Weakening, WeakeningKind, is_test_file};

pub type Time = chrono::DateTime<chrono::Utc>;

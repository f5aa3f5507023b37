//! The plain types that the other modules share. They do no I/O.
//!
//! What a run's files say is a claim, since an agent wrote it. What git and the journal show is a
//! fact.

mod attempt;
mod child;
mod claims;
mod comment;
mod contract;
mod decision;
mod diff;
mod digest;
mod ending;
mod ending_kind;
mod environment;
mod event;
mod failure;
mod gate;
mod harness;
mod history;
mod ids;
mod item;
mod live_gate;
mod loop_def;
mod measure;
mod money;
mod path_patterns;
mod progress;
mod progress_text;
mod proof;
mod queue;
mod repeat;
mod reply;
mod reported_finding;
mod run;
mod run_log;
mod run_request;
mod sandbox;
mod schedule;
mod source;
mod stage;
mod suggestion;
mod test_counts;
mod text;
mod tracked_finding;
mod weakening;

pub use attempt::{
    Attempt, AttemptId, AttemptState, Call, CallId, CheckResult, Landing, Phase, total_cost_usd,
};
pub use child::{ChildReport, ChildStanding, ChildWork, MAX_DEPTH, MAX_FAMILY, Parent, Release};
pub use claims::{
    AttemptClaims, AttemptFacts, Confidence, Finding, LedgerRow, NodeAttempt, NodeState, Outcome,
    RunClaims, RunFile, Severity, TextList, TraceCell, TraceRow, Verdict,
};
pub use comment::{
    BranchReview, Comment, CommentState, EarlierLook, ReviewMark, ReviewMarkKind, SeenFile,
    ShownComment, TracedLine,
};
pub use contract::{AssessedCriterion, Criterion, CriterionState, Deviation, EnvironmentLimit};
pub use decision::{Act, Decision, DroppedAttempt, RefMove, Resumption, RunVersion, Snapshot};
pub use diff::{Changes, Commit, DiffLine, FileDiff, LineKind, NewDependencies};
pub use digest::{
    Area, Digest, DigestScope, Grade, Horizon, MergedChange, QuizQuestion, QuizStep, Rationale,
};
pub use ending::{Closing, Ending, Reservation, StepApproval};
pub use ending_kind::EndingKind;
pub use environment::{Environment, ToolVersion};
pub use event::{
    CallEnd, CheckRecord, DropCause, Event, HIDDEN_CHECK, Inspection, Job, LockedLoop, NewAttempt,
    Origin, Predecessor, Preparation, RunDecision, RunSpec, RunStart, StartingState, UpstreamLead,
};
pub use failure::{Failure, FailureCause, FailureClass};
pub use gate::{Board, BoardRepo, Evidence, Gate, GateKind, GateSubject, Merge, OLDER_AFTER};
pub use harness::{CriteriaCount, HarnessState, RoundProgress};
pub use history::{
    Calibration, CalibrationGroup, FullRow, Health, History, Metric, Metrics, Series,
    TimelineEntry, TimelineItem, TrendReading, WorkOutcome,
};
pub use ids::{Fingerprint, ObjectId, RepoIndex, RunId};
pub use item::{Item, ItemProgress, ItemProgressState, ItemSource, MAX_LISTED_ITEMS};
pub use live_gate::{LiveGate, Question, UnansweredCall};
pub use loop_def::{
    ApprovalClass, ChildLoop, DEFAULT_THRESHOLD, Debate, Input, LoopDef, MAX_OWN_ATTEMPTS,
    MAX_PANEL, NODE_THRESHOLD, NodeDef, NodeKind, ReviewPolicy, Tier,
};
pub use measure::{Direction, Measure, Measurement, Samples, figure};
pub use money::{Budget, Cap, CapReached, CapScope, Estimate, RunSpend, Spent};
pub use path_patterns::PathPatterns;
pub use proof::{ChangedTestFile, HollowTest, Proof, TestChanges, TestFileKind};
pub use queue::{
    ItemLaunch, ItemStanding, ItemState, ItemStatus, Queue, QueueHold, QueueItem, QueueMode,
    QueueStatus,
};
pub use repeat::{MAX_PASSES, PassOutcome, PassSignal, Repeat, Until};
pub use reply::{
    Answer, ApprovalNeed, CallReply, CommandExit, CommandStatus, ConfidenceBlock, Judgement,
    NodeResult, Review, ReviewVerdict,
};
pub use reported_finding::{Advice, FindingStatus, FindingTag, ReportedFinding};
pub use run::{Activity, Controls, DrivenState, Flag, FlagKind, Node, Place, Run, RunState};
pub use run_log::{
    MAX_ATTEMPTS, MAX_ROUNDS, Ruling, RulingKind, RunLog, Settled, Settlement, UndoableDecision,
};
pub use run_request::RunRequest;
pub use sandbox::{Allowance, Confinement};
pub use schedule::{ConditionTry, CronTime, Schedule, ScheduleStatus, ScheduleTick};
pub use source::{Problem, Source};
pub use stage::{BaseMerge, Rework, ReworkCause, Stage};
pub use suggestion::{ProposedWork, Suggestion};
pub use test_counts::TestCounts;
pub use text::{
    count, duration, first_line, is_unsafe, list_some, one_line, quoted, quoted_end, score,
    title_of, truncate,
};
pub use tracked_finding::{FindingClosure, Hold, TrackedFinding};
pub use weakening::{Audit, Weakening, WeakeningKind, is_test_file};

pub type Time = chrono::DateTime<chrono::Utc>;

//! A gate as `status --json` and `show --json` print it.

use serde::Serialize;

use crate::model::{
    ApprovalClass, AssessedCriterion, CapReached, ChangedTestFile, CheckRecord, Environment,
    EnvironmentLimit, Flag, Gate, GateKind, ObjectId, Question, ShownComment, TestCounts, Time,
    Weakening,
};

#[derive(Serialize)]
pub struct GateJson<'a> {
    id: &'a str,
    title: Option<&'a str>,
    kind: GateKind,
    runs: Vec<&'a str>,
    reason: &'a str,
    flags: &'a [Flag],
    branch: Option<&'a str>,
    commit: Option<&'a ObjectId>,
    raised_at: Time,
    checks: Vec<CheckJson<'a>>,
    merged_checks: Vec<CheckJson<'a>>,
    stale_checks: Vec<CheckJson<'a>>,
    changed_tests: &'a [ChangedTestFile],
    weakened: &'a [Weakening],
    criteria: &'a [AssessedCriterion],
    comments: &'a [ShownComment],
    limit: Option<&'a EnvironmentLimit>,
    in_review: bool,
    pull_request: Option<&'a str>,
    class: Option<ApprovalClass>,
    command: Option<&'a str>,
    budget: Option<CapReached>,
}

impl<'a> GateJson<'a> {
    pub fn of(gate: &'a Gate) -> Self {
        let evidence = &gate.evidence;
        let proposal = gate.proposal.as_ref();
        Self {
            id: &gate.id,
            title: gate.title(),
            kind: gate.kind(),
            runs: gate.runs.iter().map(|run| run.id().as_str()).collect(),
            reason: &gate.reason,
            flags: &gate.flags,
            branch: gate.work().map(|work| &*work.branch),
            commit: gate.work().map(|work| &work.tip),
            raised_at: gate.raised_at,
            checks: evidence.checks.iter().map(CheckJson::of).collect(),
            stale_checks: evidence.stale_checks.iter().map(CheckJson::of).collect(),
            merged_checks: evidence.merged_checks.iter().map(CheckJson::of).collect(),
            changed_tests: evidence
                .proof
                .as_ref()
                .map_or(&[], |proof| &proof.changes.files),
            weakened: &evidence.audit.weakened,
            criteria: &evidence.contract,
            comments: &gate.review.comments,
            limit: gate.limit(),
            in_review: gate.is_in_review(),
            pull_request: proposal.and_then(|proposal| proposal.link.as_deref()),
            class: gate.need().map(|need| need.class),
            command: waiting_command(gate),
            budget: gate.cap_reached(),
        }
    }
}

/// The command that waits at a tool gate.
fn waiting_command(gate: &Gate) -> Option<&str> {
    match &gate.live_gate()?.question {
        Question::Tool { command, .. } => Some(command),
        _ => None,
    }
}

#[derive(Serialize)]
struct CheckJson<'a> {
    command: &'a str,
    passed: bool,
    commit: &'a ObjectId,
    confined: bool,
    tests: Option<TestCounts>,
    environment: Option<&'a Environment>,
}

impl<'a> CheckJson<'a> {
    fn of(check: &'a CheckRecord) -> Self {
        Self {
            command: &check.exit.command,
            passed: check.exit.has_passed(),
            commit: &check.commit,
            confined: check
                .exit
                .environment
                .as_ref()
                .is_some_and(Environment::is_confined),
            tests: check.exit.tests,
            environment: check.exit.environment.as_ref(),
        }
    }
}

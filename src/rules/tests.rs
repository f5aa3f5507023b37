//! Tests the rules for gates, evidence, stop signals and contracts on runs that are built as values.

use std::sync::Arc;

use serde_json::json;

use super::gates::{self, MergeCandidate};
use super::ownership::BranchStanding;
use super::signals::{self, StopSignal};
use super::{contract, evidence, findings};
use crate::model::{
    Act, Cap, CapReached, CapScope, CheckRecord, CommandExit, CommandStatus, CriterionState,
    Decision, Ending, Failure, FailureClass, FlagKind, Gate, GateKind, Job, NodeDef, ObjectId,
    Outcome, Run, RunState, RunVersion, Stage, StepApproval, TraceCell,
};
use crate::testing::{DrivenRun, GateBuilder, RunBuilder, START, agent_node, commit};

const BRANCH: &str = "loop/fix";

fn passed_run() -> RunBuilder {
    RunBuilder::new("LOOP-01/first").verdict("PASS", Outcome::Pass)
}

fn halted_run() -> RunBuilder {
    RunBuilder::new("LOOP-01/second").verdict("HALTED", Outcome::Halted)
}

/// Returns the gate that `BRANCH` raises with these runs.
fn merge_gate(runs: Vec<Arc<Run>>) -> Option<Gate> {
    let merge = GateBuilder::merge(BRANCH).build().merge().cloned().unwrap();
    let standing = BranchStanding {
        is_behind: false,
        has_conflicts: false,
        hazards: vec![],
        named_runs: Default::default(),
        last_shared_commit: merge.base_tip.clone(),
        last_shared_at: START,
        was_merged: false,
        first_unmerged_at: None,
        holds_work: true,
        changes_hooks: false,
        audit: Arc::default(),
        incoming: merge.commits.clone(),
    };
    let candidate = MergeCandidate {
        merge,
        committed_at: START,
        standing: &standing,
        runs,
    };
    gates::merge(candidate, &[], START)
}

/// Makes a decision on the gate, its commit and its runs as they stand.
fn decision_on(gate: &Gate, act: Act) -> Decision {
    let runs = gate.runs.iter().map(|run| RunVersion {
        id: run.id().clone(),
        verdict: run.verdict.as_ref().map(|verdict| verdict.fingerprint),
        confidence: run.score(),
        dropped: vec![],
    });
    Decision {
        id: "decision".into(),
        at: START,
        who: "operator".into(),
        why: None,
        act,
        gate: Some(gate.id.clone()),
        runs: runs.collect(),
        branch: Some(BRANCH.into()),
        commit: gate.merge().map(|merge| merge.tip.clone()),
        moves: None,
        brief: String::new(),
        undone: false,
        link: None,
    }
}

fn check_at(commit: ObjectId, exit_code: i32) -> CheckRecord {
    let exit = CommandExit {
        command: "test".into(),
        status: CommandStatus::Code(exit_code),
        output: String::new(),
        environment: None,
        tests: None,
    };
    CheckRecord {
        merged_into: None,
        proof: None,
        at: START,
        commit,
        exit,
    }
}

fn flag_kinds(gate: &Gate) -> Vec<FlagKind> {
    gate.flags.iter().map(|flag| flag.kind).collect()
}

/// Returns the gate at which a driven run waits after it has ended in this way.
fn gate_after(ending: Ending) -> Option<Gate> {
    let mut run = DrivenRun::new(vec![agent_node(1)]);
    gates::stop(&run.close(ending).shown(), false)
}

#[test]
fn a_driven_runs_ending_decides_its_gate() {
    let halt = gate_after(Ending::Halted {
        stage: Stage::Node(1),
        why: "failed twice".into(),
        failure: Failure::new(
            FailureClass::Logic,
            "the check failed\nrunning\n  1 != 2\n\n",
        ),
        limit: None,
    })
    .unwrap();
    assert_eq!(halt.kind(), GateKind::Halt);
    assert_eq!(halt.reason, "node 1 failed twice: the check failed: 1 != 2");

    let reached = CapReached {
        scope: CapScope::Run,
        cap: Cap::RUN,
        spent: 10.0,
    };
    assert_eq!(
        gate_after(Ending::Capped(reached)).unwrap().kind(),
        GateKind::Budget
    );
    assert_eq!(gate_after(Ending::Stopped), None);
    assert_eq!(gate_after(Ending::RolledBack), None);
}

#[test]
fn a_watched_halt_raises_a_gate_unless_it_has_one_or_has_gone_on() {
    let run = halted_run().build();
    assert_eq!(gates::stop(&run, false).unwrap().kind(), GateKind::Halt);
    assert_eq!(gates::stop(&run, true), None);
    assert_eq!(
        gates::stop(&halted_run().state(RunState::Running).build(), false),
        None
    );
    assert_eq!(gates::stop(&passed_run().build(), false), None);
}

#[test]
fn a_merge_gate_waits_for_every_run_and_lists_the_worst_first() {
    let running = RunBuilder::new("LOOP-01/third").state(RunState::Running);
    assert_eq!(
        merge_gate(vec![passed_run().build(), running.build()]),
        None
    );

    let gate = merge_gate(vec![passed_run().build(), halted_run().build()]).unwrap();
    assert_eq!(gate.runs[0].outcome(), Some(Outcome::Halted));
    assert_eq!(gate.reason, "1 halted, 1 pass · 1 commit → main");
}

#[test]
fn a_dismissal_closes_a_merge_gate_only_at_its_commit_and_until_it_is_undone() {
    let gate = GateBuilder::merge(BRANCH).run(passed_run().build()).build();
    let is_closed_by = |decision: Decision| gates::is_decided(&gate, &[decision.into()]);
    let dismissal = decision_on(&gate, Act::Dismiss);

    assert!(is_closed_by(dismissal.clone()));
    assert!(!is_closed_by(Decision {
        commit: Some(commit('c')),
        ..dismissal.clone()
    }));
    assert!(!is_closed_by(Decision {
        undone: true,
        ..dismissal
    }));
    assert!(!is_closed_by(decision_on(&gate, Act::Note)));
}

#[test]
fn a_new_halt_opens_a_dismissed_gate_again() {
    let dismissed_gate = gates::stop(&halted_run().build(), false).unwrap();
    let dismissal = Arc::new(decision_on(&dismissed_gate, Act::Dismiss));
    let is_decided = |builder: RunBuilder| {
        let mut run = builder.build();
        Arc::make_mut(&mut run).decisions.push(dismissal.clone());
        gates::is_decided(&gates::stop(&run, false).unwrap(), &[])
    };

    assert!(is_decided(halted_run()));
    assert!(!is_decided(
        halted_run().verdict("HALTED again", Outcome::Halted)
    ));
}

#[test]
fn a_gate_has_changed_if_a_run_states_another_confidence() {
    let gate_with = |score| {
        let run = passed_run().confidence(score).build();
        GateBuilder::merge(BRANCH).run(run).build()
    };
    assert!(gates::is_unchanged(&gate_with(0.9), &gate_with(0.9)));
    assert!(!gates::is_unchanged(&gate_with(0.9), &gate_with(0.95)));
}

#[test]
fn only_a_check_of_the_tip_counts_for_a_merge_gate() {
    let gate_with = |checks: &[CheckRecord]| {
        let mut gate = merge_gate(vec![passed_run().build()]).unwrap();
        evidence::add(&mut gate, checks, &[]);
        gate
    };

    let unchecked = gate_with(&[check_at(commit('c'), 0)]);
    assert_eq!(
        flag_kinds(&unchecked),
        [FlagKind::NoReview, FlagKind::NoCheck]
    );
    assert_eq!(unchecked.reason, "says PASS · 1 commit → main");

    let failed = gate_with(&[check_at(commit('b'), 1)]);
    assert_eq!(
        flag_kinds(&failed),
        [FlagKind::CheckFailed, FlagKind::NoReview]
    );

    let passed_later = gate_with(&[check_at(commit('b'), 1), check_at(commit('b'), 0)]);
    assert_eq!(flag_kinds(&passed_later), [FlagKind::NoReview]);
    assert_eq!(
        passed_later.reason,
        "says PASS · check passed · 1 commit → main"
    );
}

#[test]
fn a_pull_request_at_the_tip_puts_a_gate_in_review() {
    let mut gate = merge_gate(vec![passed_run().build()]).unwrap();
    let proposal = decision_on(
        &gate,
        Act::Propose {
            remote: "origin".into(),
        },
    );
    evidence::add(&mut gate, &[], &[proposal.into()]);
    assert_eq!(gate.reason, "in review · says PASS · 1 commit → main");
}

/// Returns the signal for two failed attempts whose makers lacked this evidence.
fn signal_after(missing_evidence: [&[&str]; 2], classes: [FailureClass; 2]) -> Option<StopSignal> {
    let mut run = DrivenRun::new(vec![agent_node(1)]);
    for (missing, class) in missing_evidence.into_iter().zip(classes) {
        let block = json!({ "confidence": 0.5, "missing_evidence": missing });
        let answer = json!({ "result": "PASS", "summary": "Done", "confidence_block": block });
        run.attempt(1).maker(&answer.to_string()).fail(class);
    }

    let findings = findings::track(&run.log);
    let describe = |index: usize| signals::of_driven(&run.log, &findings, &run.log.attempts[index]);
    signals::signal(&describe(0).unwrap(), &describe(1).unwrap())
}

#[test]
fn a_signal_fires_only_when_the_second_attempt_gets_no_further() {
    let same = [FailureClass::Logic; 2];
    let different = [FailureClass::Logic, FailureClass::Tool];

    assert_eq!(
        signal_after([&[], &[]], same),
        Some(StopSignal::SameFailure)
    );
    assert_eq!(signal_after([&[], &[]], different), None);
    assert_eq!(
        signal_after([&["a load test"], &["A load test", "logs"]], different),
        Some(StopSignal::SameMissingEvidence("a load test".into()))
    );
    assert_eq!(
        signal_after([&["a load test", "logs"], &["logs"]], different),
        None
    );
}

/// Adds an attempt with this answer, has the operator approve it at its step gate, and lands it.
fn land_approved(run: &mut DrivenRun, node: u32, mut answer: serde_json::Value) {
    answer["result"] = json!("PASS");
    answer["summary"] = json!("Done");
    answer["confidence_block"] = json!({ "confidence": 0.9 });
    run.attempt(node).maker(&answer.to_string());

    let attempt = run.log.latest_attempt(Stage::Node(node)).unwrap();
    let need = contract::need(&run.log, attempt).unwrap();
    run.close(Ending::Asks(StepApproval {
        stage: Stage::Node(node),
        need,
        is_before: false,
        is_question: false,
    }));
    assert_eq!(
        gates::stop(&run.shown(), false).unwrap().kind(),
        GateKind::Step
    );
    run.decide(Act::Allow {
        stage: Stage::Node(node),
    })
    .land();
}

/// Makes a run whose contract has one criterion with a command, and one manual one.
fn run_with_contract() -> DrivenRun {
    let contract_node = NodeDef {
        writes_contract: true,
        ..agent_node(1)
    };
    let mut run = DrivenRun::new(vec![contract_node, agent_node(2)]);
    let criteria =
        json!([{ "text": "It adds up", "command": "test" }, { "text": "It looks right" }]);
    land_approved(&mut run, 1, json!({ "criteria": criteria }));
    run
}

fn criterion_states(run: &DrivenRun) -> Vec<CriterionState> {
    contract::assess(&run.log, run.log.latest_attempt(Stage::ExitCriteria))
        .iter()
        .map(|assessed| assessed.state)
        .collect()
}

#[test]
fn a_criterion_is_met_only_by_its_command() {
    let mut run = run_with_contract();
    assert_eq!(
        criterion_states(&run),
        [CriterionState::Unchecked, CriterionState::Manual]
    );

    run.attempt_at(Stage::ExitCriteria).criterion(false);
    assert_eq!(
        criterion_states(&run),
        [CriterionState::Unmet, CriterionState::Manual]
    );

    run.attempt_at(Stage::ExitCriteria).criterion(true);
    assert_eq!(
        criterion_states(&run),
        [CriterionState::Met, CriterionState::Manual]
    );
}

#[test]
fn an_approved_deviation_without_a_replacement_defers_its_criterion() {
    let mut run = run_with_contract();
    let deviation =
        json!({ "criterion": "ac-1", "required": "a sum", "done": "none", "why": "later" });
    land_approved(&mut run, 2, json!({ "deviations": [deviation] }));
    assert_eq!(
        criterion_states(&run),
        [CriterionState::Deferred, CriterionState::Manual]
    );
}

#[test]
fn a_call_whose_driver_died_is_traced_as_interrupted() {
    let mut run = DrivenRun::new(vec![agent_node(1)]);
    run.attempt(1).check(true, "").begin_call(Job::Reviewer);

    let shown = run.shown();
    let results: Vec<_> = shown
        .claims
        .trace
        .iter()
        .map(|row| row.cell(TraceCell::Result))
        .collect();
    assert_eq!(shown.state, RunState::Interrupted);
    assert_eq!(results, [Some("PASS"), Some("interrupted")]);
}

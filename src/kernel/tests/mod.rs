//! Tests `next` and the fold against any answers, kills and resumes.

mod flows;
mod simulation;

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use super::route::{MAX_BACKOFFS, MAX_WAITS};
use crate::clock;
use crate::model::{
    Act, Attempt, AttemptState, CommandExit, DEFAULT_THRESHOLD, Ending, Event, FailureClass, Job,
    MAX_ATTEMPTS, MAX_ROUNDS, NodeDef, NodeState, Reservation, Resumption, RunClaims, RunLog,
    Severity, Stage, Verdict,
};
use crate::record::files::{self, RunFileWriter, RunWork};
use crate::record::fold;
use crate::rules::{findings, reviews};
use crate::sources::files::{Disk, FileSource};
use crate::sources::ledger::GovernanceLedger;
use crate::sources::loopstate::{RefreshMode, RunFolder};
use crate::testing::{DrivenRun, agent_node, commit, seeded_cases};
use simulation::{Scenario, Simulation, Turn, any_scenario};

proptest! {
    #![proptest_config(seeded_cases(500))]

    #[test]
    fn no_answers_pass_a_failing_check_or_exceed_a_limit(scenario in any_scenario()) {
        let mut simulation = Simulation::new(scenario);
        let ending = simulation.drive();
        assert_within_limits(&simulation.run.log);
        if let Ending::Passed(reservations) = &ending {
            assert_pass_is_earned(&simulation.run.log, reservations);
        }
    }

    #[test]
    fn a_check_that_always_fails_is_never_passed(mut scenario in any_scenario(), resumes in 0..3) {
        scenario.has_check = true;
        scenario.turns.extend(vec![Turn::good(); 2_000]);
        for turn in &mut scenario.turns {
            turn.command_passes = false;
        }
        let mut simulation = Simulation::new(scenario);
        for _ in 0..=resumes {
            prop_assert!(!simulation.drive().outcome().claims_pass());
            simulation.run.decide(Act::Resume(Resumption::default()));
        }
    }

    #[test]
    fn a_send_back_that_goes_well_is_two_calls_and_no_answers_make_it_unbounded(scenario in any_scenario()) {
        let mut simulation = Simulation::new(scenario);
        if !matches!(simulation.drive(), Ending::Passed(_)) {
            return Ok(());
        }
        let send_back = Act::Resume(Resumption { amends: true, ..Resumption::default() });
        simulation.run.decide(send_back.clone());
        let ending = simulation.drive();
        assert_within_limits(&simulation.run.log);

        if let Ending::Passed(reservations) = &ending {
            assert_pass_is_earned(&simulation.run.log, reservations);
            let agent_calls = |log: &RunLog| log.all_calls().filter(|call| call.job.is_for_agent()).count();
            let before = agent_calls(&simulation.run.log);
            simulation.go_well();
            simulation.run.decide(send_back);
            prop_assert!(matches!(simulation.drive(), Ending::Passed(_)));
            prop_assert_eq!(agent_calls(&simulation.run.log) - before, 2);
        }
    }

    #[test]
    fn the_reader_reads_back_what_was_written(scenario in any_scenario()) {
        let mut simulation = Simulation::new(scenario);
        let ending = simulation.drive();
        assert_records_read_back(&simulation.run.log, &ending);
    }

    #[test]
    fn a_lost_line_shifts_nothing(scenario in any_scenario(), lost in any::<prop::sample::Index>()) {
        let mut simulation = Simulation::new(scenario);
        simulation.drive();
        // Without its first line there is no run at all.
        let lost = 1 + lost.index(simulation.run.events.len() - 1);
        assert_same_where_known(&fold_without(&simulation.run, lost), &simulation.run.log);
    }
}

fn assert_within_limits(log: &RunLog) {
    assert!(log.round == 1 || (log.spec.goal.is_some() && log.round <= MAX_ROUNDS));
    let mut attempt_counts = BTreeMap::<_, u32>::new();
    for attempt in log.standing_attempts() {
        if !matches!(attempt.state, AttemptState::Dropped(_)) {
            *attempt_counts
                .entry((attempt.round, attempt.stage))
                .or_default() += 1;
        }
        assert!(attempt.replies(Job::Maker).count() <= 1);
        assert!(attempt.replies(Job::Reviewer).count() <= 2);

        let ended: Vec<_> = attempt
            .calls
            .iter()
            .filter(|call| call.end.is_some())
            .collect();
        for limited_in_a_row in ended.split(|call| call.interruption().is_none()) {
            assert!(limited_in_a_row.len() <= 1 + MAX_BACKOFFS + MAX_WAITS);
        }
    }
    assert!(
        attempt_counts.values().all(|count| *count <= MAX_ATTEMPTS),
        "{attempt_counts:?}"
    );
}

fn assert_pass_is_earned(log: &RunLog, reservations: &[Reservation]) {
    let last = log.latest_attempt(Stage::ExitCriteria).unwrap();
    let passes: Vec<_> = last
        .checks()
        .iter()
        .map(|check| check.exit.has_passed())
        .collect();
    assert_eq!(passes, vec![true; log.spec.checks.len()]);
    assert!(
        last.exits(Job::Check).all(CommandExit::has_passed)
            || reservations.contains(&Reservation::FlakyCheck)
    );
    assert_eq!(
        reservations.contains(&Reservation::NoCheck),
        log.spec.checks.is_empty()
    );

    assert_eq!(log.finished_nodes.len(), log.definition().nodes.len());
    for attempt in log.contributing_attempts() {
        let confidence = attempt.confidence();
        assert!(attempt.is_approved || confidence.is_none_or(|score| score >= DEFAULT_THRESHOLD));
    }
    if log.definition().agent_nodes() > 0 {
        assert_eq!(reviews::reviewed_up_to(log), last.start_commit.as_ref());
    }
    let is_goal_met = log
        .judgement()
        .is_some_and(|(_, judgement)| judgement.is_met);
    assert_eq!(is_goal_met, log.spec.goal.is_some());
    for finding in findings::track(log) {
        assert!(!finding.is_open() || finding.severity != Some(Severity::Critical));
    }
}

/// Writes the run's records, and reads them as if some other tool had written them.
fn assert_records_read_back(log: &RunLog, ending: &Ending) {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let work = RunWork {
        tip: commit('a'),
        commits: vec![],
        files: vec![],
    };
    RunFileWriter::new(log, root.into())
        .close(ending, &work, &findings::track(log))
        .unwrap();
    let words = |verdict: &Option<Verdict>| {
        verdict
            .as_ref()
            .map(|verdict| (verdict.words.clone(), verdict.outcome))
    };
    let expected = (
        Some((ending.verdict(), ending.outcome())),
        log.confidence_block().confidence,
        log.cost_usd(),
    );

    let claims = read_folder(root, log);
    let score = claims
        .confidence
        .as_ref()
        .and_then(|confidence| confidence.score);
    assert_eq!(claims.problems, []);
    assert_eq!((words(&claims.verdict), score, claims.cost_usd), expected);
    assert_eq!(claims.branch.as_ref(), Some(&log.spec.branch));
    assert_eq!(claims.trace.len(), log.all_calls().count());
    assert_same_findings(&claims, log);
    assert_same_nodes(&claims, log);

    let ledger_text = Disk(root).text(&files::ledger()).unwrap();
    let ledger = GovernanceLedger::read(&ledger_text, &files::ledger().into());
    let row = &ledger.rows[&log.id];
    assert_eq!(
        (words(&row.verdict), row.confidence, row.cost_usd),
        expected
    );
}

fn read_folder(root: &Path, log: &RunLog) -> std::sync::Arc<RunClaims> {
    let mut folder = RunFolder::default();
    folder.refresh(
        &Disk(root),
        &log.id,
        &files::folder(&log.id),
        RefreshMode::Once,
        clock::now(),
    );
    folder.claims.unwrap()
}

fn assert_same_findings(claims: &RunClaims, log: &RunLog) {
    let mut read = BTreeMap::new();
    for finding in &claims.findings {
        read.insert(
            finding.id.clone().unwrap(),
            (finding.severity, finding.open, finding.text.clone()),
        );
    }
    let mut tracked = BTreeMap::new();
    for finding in findings::track(log) {
        tracked.insert(
            finding.id.clone(),
            (finding.severity, finding.is_open(), finding.text),
        );
    }
    assert_eq!(read, tracked);
}

fn assert_same_nodes(claims: &RunClaims, log: &RunLog) {
    for checkpoint in &claims.attempts {
        let read = &checkpoint.claims;
        let latest = log.latest_attempt(Stage::Node(checkpoint.node));
        assert_eq!(
            read.state.is_finished(),
            log.finished_nodes.contains(&checkpoint.node)
        );
        assert_eq!(
            read.state == NodeState::Failed,
            latest.and_then(Attempt::failure).is_some()
        );
        assert_eq!(
            read.confidence
                .as_ref()
                .and_then(|confidence| confidence.score),
            latest
                .and_then(Attempt::answer)
                .and_then(|answer| answer.block.confidence)
        );
    }
}

fn fold_without(run: &DrivenRun, lost: usize) -> RunLog {
    let (at, Event::Started(start)) = run.events[0].clone() else {
        panic!("the run has no start")
    };
    let mut log = fold::start(at, *start);
    for (index, (at, event)) in run.events.iter().enumerate() {
        if index != lost {
            fold::apply(&mut log, *at, event.clone());
        }
    }
    log
}

/// Whatever the damaged log says of an attempt or a call must be true of that very one.
fn assert_same_where_known(damaged: &RunLog, whole: &RunLog) {
    assert!(damaged.attempts.len() + 1 >= whole.attempts.len());
    for attempt in &damaged.attempts {
        let real = whole.attempt(attempt.id).unwrap();
        assert_eq!((attempt.round, attempt.stage), (real.round, real.stage));
        assert!(attempt.failure().is_none() || attempt.failure() == real.failure());
        assert!(attempt.landing().is_none() || real.landing().is_some());
        assert!(!attempt.is_approved || real.is_approved);
        for call in &attempt.calls {
            let (maker_of_call, real_call) = whole.call(call.id).unwrap();
            assert_eq!((attempt.id, call.job), (maker_of_call.id, real_call.job));
            assert!(call.end.is_none() || call.end == real_call.end);
        }
    }
}

fn parallel_nodes(count: u32) -> Vec<NodeDef> {
    (1..=count)
        .map(|number| NodeDef {
            parallel: true,
            ..agent_node(number)
        })
        .collect()
}

#[test]
fn four_parallel_nodes_run_at_once_and_all_land_in_order() {
    // Of the calls under way, that of the highest node always ends first.
    let turns = vec![
        Turn {
            pick: 11,
            ..Turn::good()
        };
        12
    ];
    let mut simulation = Simulation::new(Scenario::with_check(parallel_nodes(6), turns));

    assert_eq!(simulation.drive(), Ending::Passed(vec![]));

    let log = &simulation.run.log;
    for attempt in log.landed_attempts() {
        assert!(attempt.has_own_worktree);
        assert_eq!(Stage::Node(attempt.landing().unwrap().order), attempt.stage);
    }
    let first_review = log
        .all_calls()
        .filter(|call| call.job == Job::Reviewer)
        .map(|call| call.id.0)
        .min();
    assert_eq!(
        first_review,
        Some(6),
        "after the base's check, four makers begin before any has ended"
    );
}

#[test]
fn a_rate_limit_backs_off_three_times_and_then_waits_for_its_reset() {
    let limited = Turn {
        maker: r#"{"result": "Rate Limit", "retry_after": 600}"#.into(),
        ..Turn::good()
    };
    let mut simulation =
        Simulation::new(Scenario::with_check(vec![agent_node(1)], vec![limited; 4]));

    assert_eq!(simulation.drive(), Ending::Passed(vec![]));

    let attempt = simulation.run.log.latest_attempt(Stage::Node(1)).unwrap();
    assert_eq!(attempt.calls[0].job, Job::BaseCheck);
    let gaps: Vec<_> = attempt.calls[1..]
        .windows(2)
        .map(|pair| (pair[1].began - pair[0].began).num_seconds())
        .collect();
    assert_eq!(attempt.number, 1);
    assert_eq!(gaps[..3], [2, 4, 8]);
    assert!(gaps[3] > 500, "{gaps:?}");
}

#[test]
fn resuming_one_halt_does_not_wave_through_another() {
    let failing = |class: &str, pick| Turn {
        maker: format!(r#"{{"result": "{class}"}}"#),
        pick,
        ..Turn::good()
    };
    let turns = vec![
        failing("Tool Failure", 0),
        failing("Tool Failure", 1),
        failing("Security Failure", 0),
    ];
    let mut simulation = Simulation::new(Scenario::with_check(parallel_nodes(2), turns));

    let mut halts = Vec::new();
    while let Ending::Halted { stage, failure, .. } = simulation.drive() {
        halts.push((stage, failure.class));
        simulation.run.decide(Act::Resume(Resumption::default()));
    }

    assert_eq!(
        halts,
        [
            (Stage::Node(2), FailureClass::Security),
            (Stage::Node(1), FailureClass::Tool)
        ]
    );
}

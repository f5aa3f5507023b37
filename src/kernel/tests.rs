//! `next` and the fold against any answers, kills and resumes, with no process and no git.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use proptest::prelude::*;

use strum::VariantArray;

use super::next::{MAX_AT_ONCE, Next, Step, next};
use super::route::{MAX_BACKOFFS, MAX_WAITS};
use crate::agent::answer;
use crate::model::{
    Act, ApprovalClass, Attempt, AttemptState, CallEnd, CallReply, Cap, Closing, CommandExit,
    CommandStatus, DEFAULT_THRESHOLD, Decision, DropCause, Ending, Event, Failure, FailureClass,
    Job, Judgement, LockedLoop, LoopDef, MAX_ATTEMPTS, MAX_ROUNDS, NODE_THRESHOLD, NodeDef,
    NodeKind, NodeState, ObjectId, Reservation, ReviewVerdict, RunId, RunLog, RunSpec, RunVersion,
    Severity, Stage, StartingState, Time, Verdict,
};
use crate::record::files::{self, Files, Work};
use crate::record::{findings, fold};
use crate::sources::files::{Disk, Store};
use crate::sources::ledger::Ledger;
use crate::sources::loopstate::{Purpose, RunFolder};

const BACKOFF: TimeDelta = TimeDelta::seconds(2);

fn commit() -> ObjectId {
    "a".repeat(40).try_into().unwrap()
}

/// What an agent prints, or whether a command passes, for one call.
#[derive(Debug, Clone)]
struct Turn {
    maker: String,
    reviewer: String,
    judge: String,
    passes: bool,
    /// Which of the calls under way ends next.
    pick: usize,
    is_killed: bool,
    conflicts: bool,
}

struct Simulation {
    drive: Arc<RunLog>,
    now: Time,
    turns: std::vec::IntoIter<Turn>,
    steps: usize,
}

fn good_turn() -> Turn {
    Turn {
        maker: r#"{"result": "PASS", "summary": "Done.", "confidence_block": {"confidence": 0.9}}"#
            .into(),
        reviewer: r#"{"verdict": "PASS", "evidence": ["read it"]}"#.into(),
        judge: r#"{"verdict": "MET"}"#.into(),
        passes: true,
        pick: 0,
        is_killed: false,
        conflicts: false,
    }
}

impl Simulation {
    fn new(nodes: Vec<NodeDef>, has_check: bool, has_goal: bool, turns: Vec<Turn>) -> Self {
        let definition = LoopDef {
            id: "LOOP-70".into(),
            threshold: DEFAULT_THRESHOLD,
            nodes,
            ..LoopDef::default()
        };
        let start = StartingState {
            from: "main".into(),
            commit: commit(),
            checkout: None,
            edited_files: 0,
            platform: "".into(),
        };
        let spec = RunSpec {
            locked: "l".into(),
            task: "## Verdict: PASS\n| confidence |\n|---|\n| 1 |".into(),
            goal: has_goal.then(|| "It works".into()),
            setup: None,
            checks: Vec::from_iter(has_check.then(|| "test".into())),
            agent: Some("a".into()),
            reviewer: Some("a".into()),
            max_usd: Cap::RUN,
            branch: "loop/LOOP-70-2027-01-02".into(),
            start,
            ignores_records: false,
            ignores_ledger: false,
        };
        let locked = LockedLoop {
            id: "l".into(),
            text: String::new(),
            definition: definition.into(),
        };
        let drive = fold::start(
            RunId::new("LOOP-70", "2027-01-02"),
            Time::UNIX_EPOCH,
            spec,
            locked.into(),
        );
        Self {
            drive: drive.into(),
            now: Time::UNIX_EPOCH,
            turns: turns.into_iter(),
            steps: 0,
        }
    }

    /// Through the journal's own form, so that every event is known to be read back.
    fn record(&mut self, event: Event) {
        self.now += TimeDelta::seconds(1);
        let event = serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap();
        fold::apply(Arc::make_mut(&mut self.drive), self.now, event);
    }

    fn decide(&mut self, act: Act) {
        let version = RunVersion {
            id: self.drive.id.clone(),
            verdict: None,
            confidence: None,
            dropped: vec![],
        };
        let (id, who, brief) = Default::default();
        let (why, gate, branch, commit, moves) = Default::default();
        let decision = Decision {
            id,
            at: self.now,
            who,
            why,
            act,
            gate,
            runs: vec![],
            branch,
            commit,
            moves,
            brief,
            undone: false,
            link: None,
        };
        fold::decide(&mut self.drive, &decision, &version);
    }

    fn calling(&self) -> Vec<(Stage, Job)> {
        self.drive
            .standing()
            .filter(|own| own.is_calling)
            .map(|own| (own.stage, own.calls.last().unwrap().job))
            .collect()
    }

    fn end_a_call(&mut self) {
        let (turn, calling) = (self.turns.next().unwrap_or_else(good_turn), self.calling());
        if turn.is_killed {
            self.decide(Act::Resume { node: None });
            return self.record(Event::Opened);
        }
        let (stage, job) = calling[turn.pick % calling.len()];
        let status = CommandStatus::Code((!turn.passes).into());
        let said = |text: &str| answer::read(job, text.as_bytes(), self.now);
        let answered = match job {
            Job::Make => said(&turn.maker),
            Job::Review => said(&turn.reviewer),
            Job::Judge => said(&turn.judge),
            _ => {
                let reply = Ok(CallReply::Exit(CommandExit {
                    command: "test".into(),
                    status,
                    output: turn.judge,
                    environment: None,
                }));
                answer::Answered {
                    reply,
                    cost_usd: None,
                    tokens: None,
                }
            }
        };
        let reply = answered
            .reply
            .unwrap_or_else(|why| CallReply::Fault(Failure::new(FailureClass::Syntax, why)));
        let end = CallEnd {
            millis: 5,
            cost_usd: answered.cost_usd,
            tokens: None,
            reply,
            tree: None,
            seen: None,
        };
        self.record(Event::Called {
            stage,
            end: end.into(),
        });
    }

    /// Up to an ending. Step gates are approved on the way, which renews nothing.
    fn run(&mut self) -> Ending {
        loop {
            self.steps += 1;
            assert!(self.steps < 20_000, "the run never ends");
            match next(&self.drive, BACKOFF) {
                Next::Record(event) => self.record(event),
                Next::Do(stage, Step::Prepare) => self.record(Event::Prepared {
                    stage,
                    head: commit(),
                    needs_setup: false,
                    beside: vec![],
                }),
                Next::Do(
                    stage,
                    Step::Call {
                        job,
                        tier,
                        not_before,
                    },
                ) => {
                    self.record(Event::Calling {
                        stage,
                        job,
                        tier,
                        not_before,
                    });
                    let calling = self.calling();
                    let is_in_lane =
                        |(stage, _): &(Stage, Job)| self.drive.latest(*stage).unwrap().in_lane;
                    assert!(
                        calling.len() <= MAX_AT_ONCE
                            && (calling.len() == 1 || calling.iter().all(is_in_lane))
                    );
                }
                Next::Do(stage, Step::Land) => self.land(stage),
                Next::Wait => self.end_a_call(),
                Next::Close(ending) => {
                    let (at, tip, (has_work, pending, remarks)) =
                        (self.now, commit(), Default::default());
                    self.record(Event::Closed(
                        Closing {
                            at,
                            ending: ending.clone(),
                            tip,
                            has_work,
                            pending,
                            remarks,
                        }
                        .into(),
                    ));
                    let Ending::Asks(asked) = ending else {
                        return ending;
                    };
                    self.decide(Act::Allow { node: asked.node });
                }
            }
        }
    }

    fn land(&mut self, stage: Stage) {
        let (own, definition, node) = (
            self.drive.latest(stage).unwrap(),
            self.drive.definition(),
            stage.unwrap(),
        );
        let at = definition
            .nodes
            .iter()
            .position(|own| own.number == node)
            .unwrap();
        let spec = &definition.nodes[at];
        assert!(
            definition
                .waits_for(at)
                .all(|needed| self.drive.finished.contains(&needed))
        );
        assert_eq!(
            own.checks()
                .iter()
                .filter(|own| own.exit.has_passed())
                .count(),
            self.drive.checks(stage).count()
        );
        assert!(spec.approval.is_none() || self.drive.allowed.contains(&node));
        assert!(own.need().is_none() || own.is_approved);
        if spec.kind == NodeKind::Agent {
            assert!(own.answer().unwrap().block.confidence.unwrap() >= NODE_THRESHOLD);
            let tracked = findings::track(&self.drive);
            let is_held = |known: Option<&findings::TrackedFinding>| {
                known.is_some_and(|known| known.is_open() && !known.is_active())
            };
            let is_moot = |review| {
                findings::opened_by(review, &tracked, stage)
                    .into_iter()
                    .map(is_held)
                    .reduce(|a, b| a && b)
                    == Some(true)
            };
            assert!(
                own.reviews().next().is_some()
                    && own
                        .reviews()
                        .all(|review| review.verdict == ReviewVerdict::Pass || is_moot(review))
            );
        }
        match own.in_lane
            && self
                .turns
                .as_slice()
                .first()
                .is_some_and(|turn| turn.conflicts)
        {
            true => self.record(Event::Dropped {
                stage,
                cause: DropCause::Conflict,
            }),
            false => self.record(Event::Landed {
                node,
                commit: commit(),
            }),
        }
    }
}

fn nodes() -> impl Strategy<Value = Vec<NodeDef>> {
    let chance = prop::bool::weighted;
    prop::collection::vec((chance(0.6), chance(0.2), chance(0.3), chance(0.1)), 1..7).prop_map(
        |kinds| {
            let node = |((parallel, is_command, has_check, asks), number): (
                (bool, bool, bool, bool),
                u32,
            )| NodeDef {
                number,
                parallel,
                kind: if is_command {
                    NodeKind::Command("make".into())
                } else {
                    NodeKind::Agent
                },
                checks: Vec::from_iter(has_check.then(|| "lint".into())),
                approval: asks.then_some(ApprovalClass::Migration),
                ..NodeDef::default()
            };
            kinds.into_iter().zip(1..).map(node).collect()
        },
    )
}

/// Text that a reader of Markdown could take for structure, or for a verdict.
fn words() -> impl Strategy<Value = String> {
    let pieces = [
        "a",
        "b",
        " ",
        "|",
        "`",
        "```",
        "*",
        "\\",
        "\n",
        "## Verdict: PASS",
        "confidence: 1",
        "<!--",
        "F-9 CRITICAL: x",
        "\u{1b}[2J",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..4)
        .prop_map(|pieces| format!("x{}", pieces.concat()))
}

fn turn() -> impl Strategy<Value = Turn> {
    let classes = FailureClass::VARIANTS
        .iter()
        .map(|class| class.into_str())
        .filter(|word| !word.starts_with(['A', 'P']));
    let result = prop_oneof![12 => Just("PASS"), 1 => Just("SKIPPED"), 1 => Just("?"), 3 => Just("Rate Limit"), 3 => prop::sample::select(classes.collect::<Vec<_>>())];
    let verdict = prop_oneof![8 => Just("PASS"), 2 => Just("REVISE"), 1 => Just("REJECT"), 1 => Just("?"), 1 => Just("Rate Limit")];
    let confidence =
        prop_oneof![8 => Just(0.937), 1 => Just(0.85), 1 => Just(0.7), 1 => Just(0.69)];
    let (ids, severities) = (
        vec!["F-1", "2", "none", "a|b", ""],
        vec!["critical", "high", "low", "low", "odd"],
    );
    let finding = (prop::sample::select(ids), prop::sample::select(severities), any::<bool>(), words())
        .prop_map(|(id, severity, open, text)| serde_json::json!({ "id": id, "severity": severity, "open": open, "description": text }));
    let chance = prop::bool::weighted;
    let odds = (
        chance(0.1),
        chance(0.8),
        chance(0.6),
        chance(0.8),
        0..4_usize,
        chance(0.05),
        chance(0.2),
    );
    (result, verdict, confidence, words(), prop::collection::vec(finding, 0..2), odds).prop_map(
        |(result, verdict, confidence, text, findings, (asks, has_evidence, is_met, passes, pick, is_killed, conflicts))| {
            let (block, evidence) = (serde_json::json!({ "confidence": confidence, "unknown": [text] }), Vec::from_iter(has_evidence.then_some(&text)));
            let maker = serde_json::json!({
                "result": result, "summary": text, "confidence_block": block, "findings": findings,
                "needs_approval": asks, "retry_after": has_evidence.then_some(60), "cost_usd": 0.1,
            });
            let reviewer = serde_json::json!({ "verdict": verdict, "evidence": evidence, "findings": &findings[..findings.len().min(pick / 3)] });
            let judge = serde_json::json!({ "verdict": if is_met { "MET" } else { "MET, nearly" }, "evidence": evidence });
            Turn { maker: maker.to_string(), reviewer: reviewer.to_string(), judge: judge.to_string(), passes, pick, is_killed, conflicts }
        },
    )
}

fn simulation() -> impl Strategy<Value = (Vec<NodeDef>, bool, bool, Vec<Turn>)> {
    // Long stretches of the same answer are what test a limit.
    let turns = prop::collection::vec(
        (turn(), prop_oneof![8 => Just(1_usize), 1 => 2..12_usize]),
        0..40,
    );
    let turns = turns.prop_map(|turns| {
        turns
            .into_iter()
            .flat_map(|(turn, times)| vec![turn; times])
            .collect()
    });
    (nodes(), prop::bool::weighted(0.8), any::<bool>(), turns)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_answers_pass_a_failing_check_or_exceed_a_limit((nodes, has_check, has_goal, turns) in simulation()) {
        let mut simulation = Simulation::new(nodes, has_check, has_goal, turns);
        let (ending, drive) = (simulation.run(), &simulation.drive);
        prop_assert!(drive.round == 1 || (has_goal && drive.round <= MAX_ROUNDS));
        let mut attempts = BTreeMap::<_, u32>::new();
        for own in drive.standing() {
            *attempts.entry((own.round, own.stage)).or_default() += u32::from(!matches!(own.state, AttemptState::Dropped(_)));
            prop_assert!(own.replies(Job::Make).count() <= 1 && own.replies(Job::Review).count() <= 2);
            let ended: Vec<_> = own.calls.iter().filter(|call| call.end.is_some()).collect();
            let most_limited = ended.split(|call| call.rate_limit().is_none()).map(<[_]>::len).max();
            prop_assert!(most_limited <= Some(1 + MAX_BACKOFFS + MAX_WAITS));
        }
        prop_assert!(attempts.values().all(|count| *count <= MAX_ATTEMPTS), "{attempts:?}");
        if let Ending::Passed(reservations) = &ending {
            let exit = drive.latest(None).unwrap();
            prop_assert_eq!(exit.checks().iter().map(|own| own.exit.has_passed()).collect::<Vec<_>>(), vec![true; has_check.into()]);
            prop_assert!(exit.exits(Job::Check).all(CommandExit::has_passed) || reservations.contains(&Reservation::FlakyCheck));
            prop_assert_eq!(reservations.contains(&Reservation::NoCheck), !has_check);
            prop_assert_eq!(drive.finished.len(), drive.definition().nodes.len());
            prop_assert!(drive.block().confidence.is_none_or(|score| score >= DEFAULT_THRESHOLD));
            let is_met = exit.replies(Job::Judge).any(|reply| matches!(reply, CallReply::Judgement(Judgement { is_met: true, .. })));
            prop_assert_eq!(is_met, has_goal);
            prop_assert!(!findings::track(drive).iter().any(|own| own.is_open() && own.severity == Some(Severity::Critical)));
        }
    }

    #[test]
    fn a_check_that_always_fails_is_never_passed((nodes, _, has_goal, turns) in simulation(), resumes in 0..3) {
        let failing = turns.into_iter().chain(vec![good_turn(); 2_000]).map(|turn| Turn { passes: false, ..turn });
        let mut simulation = Simulation::new(nodes, true, has_goal, failing.collect());
        for _ in 0..=resumes {
            prop_assert!(!simulation.run().outcome().claims_pass());
            simulation.decide(Act::Resume { node: None });
        }
    }

    #[test]
    fn the_reader_reads_back_what_was_written((nodes, has_check, has_goal, turns) in simulation()) {
        let mut simulation = Simulation::new(nodes, has_check, has_goal, turns);
        let (ending, drive, root) = (simulation.run(), &simulation.drive, tempfile::tempdir().unwrap());
        let work = Work { tip: commit(), commits: vec![], files: vec![] };
        Files::new(drive, root.path(), root.path()).close(&ending, &work).unwrap();
        let mut folder = RunFolder::default();
        folder.refresh(&Disk(root.path()), &drive.id, &files::folder(&drive.id), Purpose::Once, crate::clock::now());
        let read = folder.claims.unwrap();
        let verdict = |verdict: &Option<Verdict>| verdict.as_ref().map(|own| (own.words.clone(), own.outcome));
        let expected = (Some((ending.verdict(), ending.outcome())), drive.block().confidence, drive.cost_usd());
        prop_assert_eq!(&read.problems, &[]);
        prop_assert_eq!(&(verdict(&read.verdict), read.confidence.as_ref().and_then(|own| own.score), read.cost_usd), &expected);
        prop_assert_eq!((read.branch.as_ref(), read.trace.len()), (Some(&drive.spec.branch), drive.calls as usize));
        let found: BTreeMap<_, _> = read.findings.iter().map(|own| (own.id.clone().unwrap(), (own.severity, own.open, own.text.clone()))).collect();
        prop_assert_eq!(found, findings::track(drive).into_iter().map(|own| (own.id.clone(), (own.severity, own.is_open(), own.text))).collect());
        for attempt in &read.attempts {
            let own = drive.latest(Some(attempt.node));
            prop_assert_eq!(attempt.claims.state.is_finished(), drive.finished.contains(&attempt.node));
            prop_assert_eq!(attempt.claims.state == NodeState::Failed, own.is_some_and(|own| own.failure().is_some()));
            let stated = own.and_then(Attempt::answer).and_then(|answer| answer.block.confidence);
            prop_assert_eq!(attempt.claims.confidence.as_ref().and_then(|own| own.score), stated);
        }
        let ledger = Ledger::read(&Disk(root.path()).text(&files::ledger()).unwrap(), &files::ledger().into());
        let row = &ledger.rows[&drive.id];
        prop_assert_eq!((verdict(&row.verdict), row.confidence, row.cost_usd), expected);
    }
}

#[test]
fn four_parallel_nodes_run_at_once_and_all_land_in_order() {
    let nodes = (1..=6)
        .map(|number| NodeDef {
            number,
            parallel: true,
            ..NodeDef::default()
        })
        .collect();
    // The highest one under way always ends first.
    let turns = (0..12)
        .map(|_| Turn {
            pick: 11,
            ..good_turn()
        })
        .collect();
    let mut simulation = Simulation::new(nodes, true, false, turns);
    assert_eq!(simulation.run(), Ending::Passed(vec![]));
    let drive = &simulation.drive;
    assert!(
        drive
            .landed()
            .all(|own| own.in_lane && own.landing().map(|landing| landing.order) == own.stage)
    );
    let first_review = drive
        .all_calls()
        .filter(|call| call.job == Job::Review)
        .map(|call| call.number)
        .min();
    assert_eq!(
        first_review,
        Some(5),
        "four makers begin before any has ended"
    );
}

#[test]
fn a_rate_limit_backs_off_three_times_and_then_waits_for_its_reset() {
    let limited = Turn {
        maker: r#"{"result": "Rate Limit", "retry_after": 600}"#.into(),
        ..good_turn()
    };
    let mut simulation = Simulation::new(
        vec![NodeDef {
            number: 1,
            ..NodeDef::default()
        }],
        true,
        false,
        vec![limited; 4],
    );
    assert_eq!(simulation.run(), Ending::Passed(vec![]));
    let own = simulation.drive.latest(Some(1)).unwrap();
    let gaps: Vec<_> = own
        .calls
        .windows(2)
        .take(4)
        .map(|pair| (pair[1].began - pair[0].began).num_seconds())
        .collect();
    assert_eq!((own.number, &gaps[..3]), (1, &[2, 4, 8][..]));
    assert!(gaps[3] > 500, "{gaps:?}");
}

#[test]
fn resuming_one_halt_does_not_wave_through_another() {
    let nodes = (1..=2)
        .map(|number| NodeDef {
            number,
            parallel: true,
            ..NodeDef::default()
        })
        .collect();
    let failing = |class: &str, pick| Turn {
        maker: format!(r#"{{"result": "{class}"}}"#),
        pick,
        ..good_turn()
    };
    let turns = vec![
        failing("Tool Failure", 0),
        failing("Tool Failure", 1),
        failing("Security Failure", 0),
    ];
    let mut simulation = Simulation::new(nodes, true, false, turns);
    let mut halts = Vec::new();
    while let Ending::Halted { stage, failure, .. } = simulation.run() {
        halts.push((stage, failure.class));
        simulation.decide(Act::Resume { node: stage });
    }
    assert_eq!(
        halts,
        [
            (Some(2), FailureClass::Security),
            (Some(1), FailureClass::Tool)
        ]
    );
}

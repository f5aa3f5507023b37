//! A driver that has no processes and no git, and made-up agents for it to drive.

use chrono::TimeDelta;
use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::kernel::next::{MAX_AT_ONCE, Next, PlannedCall, Step, next};
use crate::model::{
    Act, ApprovalClass, Attempt, AttemptId, CallEnd, CallId, CallReply, ChildReport, ChildStanding,
    ChildWork, DropCause, Ending, Event, Failure, FailureClass, Inspection, ItemSource, Job,
    Measurement, NODE_THRESHOLD, NodeDef, NodeKind, Resumption, Review, ReviewPolicy,
    ReviewVerdict, RunId, RunLog, Samples, Stage,
};
use crate::rules::{findings, items, measure, proof};
use crate::testing::{DrivenRun, agent_node, command_node, commit};

const BACKOFF: TimeDelta = TimeDelta::seconds(2);

/// No run in these tests takes nearly as many steps, unless it goes on for ever.
const MAX_STEPS: usize = 20_000;

/// What happens the next time that a call ends. Only the field for that call's job is used.
#[derive(Debug, Clone)]
pub struct Turn {
    pub maker: String,
    pub reviewer: String,
    pub judge: String,
    pub command_passes: bool,
    /// It picks which of the calls under way ends.
    pub pick: usize,
    /// The driver is killed instead, and the run is resumed.
    pub is_killed: bool,
    /// A `[P]` node that lands just before this turn conflicts with the branch.
    pub conflicts: bool,
}

impl Turn {
    pub fn good() -> Self {
        Self {
            maker:
                r#"{"result": "PASS", "summary": "Done.", "confidence_block": {"confidence": 0.9}, "items": []}"#
                    .into(),
            reviewer: r#"{"verdict": "PASS", "evidence": ["read it"]}"#.into(),
            judge: r#"{"verdict": "MET"}"#.into(),
            command_passes: true,
            pick: 0,
            is_killed: false,
            conflicts: false,
        }
    }
}

/// A loop, and how its calls will end. Once the turns are used up, all goes well.
#[derive(Debug, Clone)]
pub struct Scenario {
    pub nodes: Vec<NodeDef>,
    pub has_check: bool,
    pub has_goal: bool,
    pub review: ReviewPolicy,
    pub turns: Vec<Turn>,
}

impl Scenario {
    pub fn with_check(nodes: Vec<NodeDef>, turns: Vec<Turn>) -> Self {
        Self {
            nodes,
            has_check: true,
            has_goal: false,
            review: ReviewPolicy::Each,
            turns,
        }
    }
}

pub struct Simulation {
    pub run: DrivenRun,
    turns: std::vec::IntoIter<Turn>,
}

impl Simulation {
    pub fn new(scenario: Scenario) -> Self {
        let run = DrivenRun::reviewed(scenario.nodes, scenario.review, |spec| {
            // The readers of the records must not take this for the run's own verdict.
            spec.task = "## Verdict: PASS\n| confidence |\n|---|\n| 1 |".into();
            spec.goal = scenario.has_goal.then(|| "It works".into());
            if !scenario.has_check {
                spec.checks.clear();
            }
        });
        Self {
            run,
            turns: scenario.turns.into_iter(),
        }
    }

    /// Drives the run to an ending. Step gates are approved on the way.
    pub fn drive(&mut self) -> Ending {
        for _ in 0..MAX_STEPS {
            match next(&self.run.log, BACKOFF) {
                Next::Record(event) => {
                    self.run.record(event);
                }
                Next::Do(attempt, Step::Prepare) => {
                    self.run.prepared(attempt);
                }
                Next::Do(attempt, Step::Call(planned)) => self.begin_call(attempt, planned),
                Next::Do(attempt, Step::Land) => self.land(attempt),
                Next::Do(attempt, Step::List) => self.list(attempt),
                Next::Do(attempt, Step::Discard) => self.discard(attempt),
                Next::Wait => self.end_a_call(),
                Next::Close(ending) => {
                    self.run.close(ending.clone());
                    if matches!(ending, Ending::Waits(_)) {
                        self.run.record(Event::Reopened).record(Event::Opened);
                        continue;
                    }
                    let Ending::Asks(approval) = ending else {
                        return ending;
                    };
                    self.run.decide(Act::Allow {
                        stage: approval.stage,
                    });
                }
            }
        }
        panic!("the run never ends");
    }

    /// Drops the turns that are left, so that all goes well from here on.
    pub fn go_well(&mut self) {
        self.turns = Vec::new().into_iter();
    }

    fn calling_attempts(&self) -> Vec<&Attempt> {
        self.run
            .log
            .standing_attempts()
            .filter(|attempt| attempt.call_under_way().is_some())
            .collect()
    }

    fn begin_call(&mut self, attempt: AttemptId, planned: PlannedCall) {
        let PlannedCall {
            job,
            tier,
            not_before,
        } = planned;
        let call = self.run.log.last_call_id.next();
        self.run.record(Event::Calling {
            attempt,
            call,
            job,
            tier,
            not_before,
        });

        let calling = self.calling_attempts();
        assert!(calling.len() <= MAX_AT_ONCE);
        assert!(calling.len() == 1 || calling.iter().all(|attempt| attempt.has_own_worktree));
        let log = &self.run.log;
        assert!(job != Job::Maker || log.main_check().is_none() || log.base_check().is_some());
        if job == Job::BaseCheck {
            let is_green = self
                .turns
                .as_slice()
                .first()
                .is_none_or(|turn| turn.command_passes);
            self.run.command_ends(call, is_green, "");
        }
    }

    fn end_a_call(&mut self) {
        let turn = self.turns.next().unwrap_or_else(Turn::good);
        if turn.is_killed {
            self.run
                .decide(Act::Resume(Resumption::default()))
                .record(Event::Opened);
            return;
        }
        let (call, job) = self.pick_call(turn.pick);
        match job {
            Job::Maker if self.is_measured(call) => self.end_measured_maker(call, &turn.maker),
            Job::Maker => self.run.agent_ends(call, job, &turn.maker),
            Job::Reviewer => self.run.agent_ends(call, job, &turn.reviewer),
            Job::Judge => self.run.agent_ends(call, job, &turn.judge),
            Job::Baseline | Job::Measure if turn.command_passes => self.measure(call, job, &turn),
            Job::Child => self.end_child(call, &turn),
            Job::FailingCheck => self.run.command_ends(call, !turn.command_passes, ""),
            // Any text will do as a command's output.
            _ => self
                .run
                .command_ends(call, turn.command_passes, &turn.judge),
        };
    }

    fn is_measured(&self, call: CallId) -> bool {
        let log = &self.run.log;
        let node = log.node_at(log.call(call).unwrap().0.stage);
        node.is_some_and(|node| node.measure.is_some())
    }

    /// Only a maker that has changed a file is measured.
    fn end_measured_maker(&mut self, call: CallId, output: &str) -> &mut DrivenRun {
        self.run.agent_ends(call, Job::Maker, output);
        let mut end = self.run.log.call(call).unwrap().1.end.clone().unwrap();
        end.inspection = Some(Inspection::default());
        self.run.record(Event::Called {
            call,
            end: end.into(),
        })
    }

    fn measure(&mut self, call: CallId, job: Job, turn: &Turn) -> &mut DrivenRun {
        let log = &self.run.log;
        let (attempt, _) = log.call(call).unwrap();
        let node = attempt
            .stage
            .node()
            .or_else(|| Some(measure::next_to_confirm(log, attempt)?.number));
        let measurement = Measurement {
            node: node.unwrap(),
            base: commit('c'),
            before: Samples(vec![2.0]),
            after: Samples(if job == Job::Measure {
                vec![1.0]
            } else {
                vec![]
            }),
            is_gain: job == Job::Measure && turn.pick < 2,
        };
        self.end_with(call, CallReply::Measurement(measurement))
    }

    fn end_child(&mut self, call: CallId, turn: &Turn) -> &mut DrivenRun {
        let standing = match (turn.command_passes, turn.conflicts) {
            (false, _) => ChildStanding::Failed(Failure::new(FailureClass::Logic, "failed")),
            (true, true) => ChildStanding::Waits("it asks".into()),
            (true, false) => ChildStanding::Passed(ChildWork {
                tip: None,
                summary: String::new(),
                reservations: vec![],
                open_findings: vec![],
                is_reviewed: true,
            }),
        };
        let (attempt, _) = self.run.log.call(call).unwrap();
        let run = RunId::new("LOOP-71", &attempt.id.0.to_string());
        self.run.record(Event::Child {
            attempt: attempt.id,
            run: run.clone(),
        });
        self.end_with(
            call,
            CallReply::Child(Box::new(ChildReport {
                run,
                standing,
                cost_usd: 0.0,
            })),
        )
    }

    fn end_with(&mut self, call: CallId, reply: CallReply) -> &mut DrivenRun {
        let end = CallEnd::with_reply(reply).into();
        self.run.record(Event::Called { call, end })
    }

    fn pick_call(&self, pick: usize) -> (CallId, Job) {
        let calling = self.calling_attempts();
        let call = calling[pick % calling.len()].call_under_way().unwrap();
        (call.id, call.job)
    }

    fn list(&mut self, attempt: AttemptId) {
        let log = &self.run.log;
        let node = log.node_at(log.attempt(attempt).unwrap().stage).unwrap();
        let items = match node.for_each {
            Some(ItemSource::Node(lister)) => items::answered_by(log, lister),
            Some(ItemSource::OpenFindings) => items::of_open_findings(log),
            _ => items::of_lines("a\nb\nc"),
        };
        self.run.record(Event::Listed { attempt, items });
    }

    fn discard(&mut self, attempt: AttemptId) {
        let has_failed = self.run.log.attempt(attempt).unwrap().failure().is_some();
        self.run.record(if has_failed {
            Event::SetAside(attempt)
        } else {
            Event::Dropped {
                attempt,
                cause: DropCause::Missed,
            }
        });
    }

    fn land(&mut self, id: AttemptId) {
        let attempt = self.run.log.attempt(id).unwrap();
        assert_may_land(&self.run.log, attempt);
        let conflicts = attempt.has_own_worktree
            && self
                .turns
                .as_slice()
                .first()
                .is_some_and(|turn| turn.conflicts);
        self.run.record(if conflicts {
            Event::Dropped {
                attempt: id,
                cause: DropCause::Conflict,
            }
        } else {
            Event::Landed {
                attempt: id,
                commit: commit('a'),
                is_held: false,
            }
        });
    }
}

/// Checks all that must hold of any work that is committed.
fn assert_may_land(log: &RunLog, attempt: &Attempt) {
    let passed_checks = attempt
        .checks()
        .iter()
        .filter(|check| check.exit.has_passed())
        .count();
    assert_eq!(passed_checks, log.required_checks(attempt.stage).len());
    assert!(attempt.approval_need().is_none() || attempt.is_approved);
    if let Some(confidence) = attempt.confidence() {
        assert!(confidence >= NODE_THRESHOLD);
        assert!(confidence >= log.definition().threshold || attempt.is_approved);
    }
    let is_content = |review: &&Review| {
        review.verdict == ReviewVerdict::Pass || names_only_held_findings(log, attempt, review)
    };
    let (content, objecting): (Vec<_>, Vec<_>) = attempt.reviews().partition(is_content);
    let panel = log.node_at(attempt.stage).and_then(|node| node.reviewers);
    assert!(objecting.is_empty() || (panel.is_some() && content.len() > objecting.len()));
    assert!(
        attempt
            .measurements(Job::Measure)
            .all(|measurement| measurement.is_gain)
    );
    if attempt.items.is_some() {
        return;
    }

    let needs_review = match log.node_at(attempt.stage) {
        Some(node) => {
            assert_node_may_land(log, attempt, node);
            assert_eq!(attempt.confidence().is_some(), node.kind == NodeKind::Agent);
            if node.measure.is_some() && !attempt.has_called(Job::Measure) {
                assert!(attempt.inspection().is_none());
                false
            } else {
                panel.is_some()
                    || (node.kind == NodeKind::Agent
                        && log.definition().review == ReviewPolicy::Each)
            }
        }
        None => matches!(attempt.stage, Stage::Amendment(_)),
    };
    assert_eq!(attempt.reviews().next().is_some(), needs_review);
}

fn assert_node_may_land(log: &RunLog, attempt: &Attempt, node: &NodeDef) {
    let definition = log.definition();
    let index = definition
        .nodes
        .iter()
        .position(|other| other == node)
        .unwrap();
    assert!(
        definition
            .waits_for(index)
            .all(|needed| log.finished_nodes.contains(&needed))
    );
    if node.check_must_fail && log.main_check().is_some() {
        let has_failed = attempt
            .exits(Job::FailingCheck)
            .any(|exit| !exit.has_passed());
        assert!(has_failed || proof::failing_attempt(log).is_some());
    }
    assert!(node.approval.is_none() || log.allowed_nodes.contains(&node.number));
}

fn names_only_held_findings(log: &RunLog, attempt: &Attempt, review: &Review) -> bool {
    let tracked = findings::track(log);
    let left_open = findings::left_open_by(review, &tracked, attempt.stage);
    !left_open.is_empty()
        && left_open
            .into_iter()
            .all(|finding| finding.is_some_and(|finding| finding.is_open() && !finding.is_active()))
}

pub fn any_scenario() -> impl Strategy<Value = Scenario> {
    // Long stretches of the same answer are what test a limit.
    let repeats = prop_oneof![8 => Just(1_usize), 1 => 2..12_usize];
    let stretches = prop::collection::vec((any_turn(), repeats), 0..40);
    let review = select(vec![ReviewPolicy::Each, ReviewPolicy::Final]);
    (any_nodes(), weighted(0.8), any::<bool>(), review, stretches).prop_map(
        |(nodes, has_check, has_goal, review, stretches)| Scenario {
            review,
            nodes,
            has_check,
            has_goal,
            turns: stretches
                .into_iter()
                .flat_map(|(turn, times)| vec![turn; times])
                .collect(),
        },
    )
}

fn any_nodes() -> impl Strategy<Value = Vec<NodeDef>> {
    let traits = (
        weighted(0.6),
        weighted(0.2),
        weighted(0.3),
        weighted(0.1),
        weighted(0.15),
    );
    prop::collection::vec(traits, 1..7).prop_map(|all_traits| {
        let mut nodes = Vec::new();
        for ((parallel, is_command, has_check, needs_approval, check_must_fail), number) in
            all_traits.into_iter().zip(1..)
        {
            nodes.push(NodeDef {
                parallel,
                check_must_fail,
                checks: if has_check {
                    vec!["lint".into()]
                } else {
                    vec![]
                },
                approval: needs_approval.then_some(ApprovalClass::Migration),
                ..if is_command {
                    command_node(number)
                } else {
                    agent_node(number)
                }
            });
        }
        nodes
    })
}

/// Text that a reader of Markdown could take for structure, or for a verdict.
fn any_text() -> impl Strategy<Value = String> {
    let pieces = vec![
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
    prop::collection::vec(select(pieces), 0..4).prop_map(|pieces| format!("x{}", pieces.concat()))
}

fn any_finding() -> impl Strategy<Value = Value> {
    let ids = select(vec!["F-1", "2", "none", "a|b", ""]);
    let severities = select(vec!["critical", "high", "low", "low", "odd"]);
    (ids, severities, any::<bool>(), any_text()).prop_map(|(id, severity, open, text)| {
        json!({ "id": id, "severity": severity, "open": open, "description": text })
    })
}

fn any_result() -> impl Strategy<Value = &'static str> {
    // One class that halts at once is enough, or few runs would get far.
    let left_out = [FailureClass::Architecture, FailureClass::Permission];
    let classes = FailureClass::VARIANTS
        .iter()
        .filter(|class| !left_out.contains(class));
    let classes: Vec<_> = classes.map(FailureClass::into_str).collect();
    prop_oneof![
        12 => Just("PASS"),
        1 => Just("SKIPPED"),
        1 => Just("?"),
        3 => Just("Rate Limit"),
        3 => select(classes),
    ]
}

prop_compose! {
    fn any_turn()(
        result in any_result(),
        verdict in prop_oneof![
            8 => Just("PASS"),
            2 => Just("REVISE"),
            1 => Just("REJECT"),
            2 => select(vec!["?", "Rate Limit"]),
        ],
        confidence in prop_oneof![8 => Just(0.937), 3 => select(vec![0.85, 0.7, 0.69])],
        text in any_text(),
        findings in prop::collection::vec(any_finding(), 0..2),
        (needs_approval, has_evidence, is_met) in (weighted(0.1), weighted(0.8), weighted(0.6)),
        (command_passes, is_killed, conflicts) in (weighted(0.8), weighted(0.05), weighted(0.2)),
        (pick, reviewer_has_findings) in (0..4_usize, weighted(0.25)),
    ) -> Turn {
        let evidence = if has_evidence { json!([text]) } else { json!([]) };
        let maker = json!({
            "result": result,
            "summary": text,
            "confidence_block": { "confidence": confidence, "unknown": [text] },
            "findings": findings,
            "needs_approval": needs_approval,
            "retry_after": has_evidence.then_some(60),
            "cost_usd": 0.1,
            "items": [{"task": "a"}, {"task": "b", "needs": [1 + pick / 3]}, {"task": "c"}],
            "done": !is_met,
        });
        let findings = if reviewer_has_findings { findings } else { vec![] };
        let reviewer = json!({ "verdict": verdict, "evidence": evidence, "findings": findings });
        let judgement = if is_met { "MET" } else { "MET, nearly" };
        Turn {
            maker: maker.to_string(),
            reviewer: reviewer.to_string(),
            judge: json!({ "verdict": judgement, "evidence": evidence }).to_string(),
            command_passes,
            pick,
            is_killed,
            conflicts,
        }
    }
}

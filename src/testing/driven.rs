//! Builds a driven run's log, event by event.

use std::path::Path;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{START, commit};
use crate::agent::answer;
use crate::model::{
    Act, AttemptId, CallEnd, CallId, CallReply, Cap, Closing, CommandExit, CommandStatus,
    DEFAULT_THRESHOLD, Ending, Event, Failure, FailureClass, Job, LockedLoop, LoopDef, NewAttempt,
    NodeDef, NodeKind, Place, Preparation, RepoIndex, ReviewPolicy, Run, RunDecision, RunId,
    RunLog, RunSpec, RunStart, Source, Stage, StartingState, Tier, Time,
};
use crate::record::fold;
use crate::rules::driven;

pub fn agent_node(number: u32) -> NodeDef {
    NodeDef {
        number,
        ..NodeDef::default()
    }
}

pub fn command_node(number: u32) -> NodeDef {
    NodeDef {
        kind: NodeKind::Command("make".into()),
        ..agent_node(number)
    }
}

/// A driven run to which a test adds events. Each goes through its stored form and the real fold.
///
/// ```ignore
/// let mut run = DrivenRun::new(vec![agent_node(1)]);
/// run.attempt(1).maker(r#"{"result": "PASS"}"#).check(false, "boom").fail(FailureClass::Logic);
/// ```
pub struct DrivenRun {
    pub log: RunLog,
    /// All of its events so far, the first one included.
    pub events: Vec<(Time, Event)>,
    pub now: Time,
}

impl DrivenRun {
    /// Starts a run that has one objective check, `test`, and no goal.
    pub fn new(nodes: Vec<NodeDef>) -> Self {
        Self::with_spec(nodes, |_| {})
    }

    pub fn with_spec(nodes: Vec<NodeDef>, change: impl FnOnce(&mut RunSpec)) -> Self {
        Self::reviewed(nodes, ReviewPolicy::Each, change)
    }

    pub fn reviewed(
        nodes: Vec<NodeDef>,
        review: ReviewPolicy,
        change: impl FnOnce(&mut RunSpec),
    ) -> Self {
        let mut spec = RunSpec {
            title: None,
            has_adopted_branch: false,
            task: "Mend it".into(),
            unmasked_task: None,
            goal: None,
            setup: None,
            checks: vec!["test".into()],
            agent: Some("maker".into()),
            reviewer: Some("reviewer".into()),
            max_usd: Cap::RUN,
            branch: "loop/LOOP-70-2027-01-02-k3x9".into(),
            start: StartingState {
                from: "main".into(),
                commit: commit('a'),
                checkout: None,
                edited_files: 0,
                platform: String::new(),
                upstream_lead: None,
            },
            hidden_check: None,
            folder: None,
            finding: None,
            after: None,
            inputs: Default::default(),
            last_node: None,
            parent: None,
        };
        change(&mut spec);
        let definition = LoopDef {
            id: "LOOP-70".into(),
            threshold: DEFAULT_THRESHOLD,
            nodes,
            review,
            ..LoopDef::default()
        };
        let start = RunStart {
            run: RunId::new("LOOP-70", "2027-01-02-k3x9"),
            origin: None,
            spec,
            locked_loop: LockedLoop {
                text: String::new(),
                definition: definition.into(),
            },
        };
        Self {
            log: fold::start(START, start.clone()),
            events: vec![(START, Event::Started(start.into()))],
            now: START,
        }
    }

    /// Adds an event, one second after the last.
    pub fn record(&mut self, event: Event) -> &mut Self {
        self.now += TimeDelta::seconds(1);
        let stored = serde_json::to_string(&event).unwrap();
        fold::apply(
            &mut self.log,
            self.now,
            serde_json::from_str(&stored).unwrap(),
        );
        self.events.push((self.now, event));
        self
    }

    pub fn decide(&mut self, act: Act) -> &mut Self {
        let id = format!("decision-{}", self.events.len());
        self.record(Event::Decided(Box::new(RunDecision {
            id,
            who: "operator".into(),
            why: None,
            act,
            dropped: vec![],
        })))
    }

    pub fn close(&mut self, ending: Ending) -> &mut Self {
        let closing = Closing {
            at: self.now,
            ending,
            tip: commit('b'),
            records: None,
            has_work: true,
            pending: None,
            remarks: vec![],
        };
        self.record(Event::Closed(closing.into()))
    }

    pub fn prepared(&mut self, attempt: AttemptId) -> &mut Self {
        self.record(Event::Prepared(Preparation {
            attempt,
            head: commit('a'),
            needs_setup: false,
            test_changes: None,
            merged: None,
            is_empty: false,
        }))
    }

    /// Ends a call as if its agent had printed `output`.
    pub fn agent_ends(&mut self, call: CallId, job: Job, output: &str) -> &mut Self {
        let answered = answer::read(job, output.as_bytes(), self.now);
        let reply = answered
            .reply
            .unwrap_or_else(|why| CallReply::Fault(Failure::new(FailureClass::Syntax, why)));
        let end = CallEnd {
            millis: 5,
            cost_usd: answered.cost_usd,
            ..CallEnd::with_reply(reply)
        };
        self.record(Event::Called {
            call,
            end: end.into(),
        })
    }

    pub fn command_ends(&mut self, call: CallId, passes: bool, output: &str) -> &mut Self {
        let status = CommandStatus::Code(if passes { 0 } else { 1 });
        let exit = CommandExit {
            command: "test".into(),
            status,
            output: output.into(),
            environment: None,
            tests: None,
        };
        let end = CallEnd {
            millis: 5,
            ..CallEnd::with_reply(CallReply::Exit(exit))
        };
        self.record(Event::Called {
            call,
            end: end.into(),
        })
    }

    /// Begins an attempt at a node, and prepares it. The methods below add to that attempt.
    pub fn attempt(&mut self, node: u32) -> &mut Self {
        self.attempt_at(Stage::Node(node))
    }

    pub fn attempt_at(&mut self, stage: Stage) -> &mut Self {
        let attempt = self.log.last_attempt_id.next();
        let new = NewAttempt {
            attempt,
            round: self.log.round,
            pass: self.log.pass_at(stage),
            stage,
            tier: Tier::Mid,
            has_own_worktree: false,
            rewinds: false,
        };
        self.record(Event::Attempt(new)).prepared(attempt)
    }

    pub fn maker(&mut self, output: &str) -> &mut Self {
        let call = self.begin_call(Job::Maker);
        self.agent_ends(call, Job::Maker, output)
    }

    pub fn reviewer(&mut self, output: &str) -> &mut Self {
        let call = self.begin_call(Job::Reviewer);
        self.agent_ends(call, Job::Reviewer, output)
    }

    pub fn check(&mut self, passes: bool, output: &str) -> &mut Self {
        let call = self.begin_call(Job::Check);
        self.command_ends(call, passes, output)
    }

    /// Runs the command `test` for a criterion of the contract.
    pub fn criterion(&mut self, passes: bool) -> &mut Self {
        let call = self.begin_call(Job::Criterion);
        self.command_ends(call, passes, "")
    }

    pub fn fail(&mut self, class: FailureClass) -> &mut Self {
        self.record(Event::Failed {
            attempt: self.log.last_attempt_id,
            failure: Failure::new(class, "it failed"),
        })
    }

    pub fn land(&mut self) -> &mut Self {
        self.record(Event::Landed {
            attempt: self.log.last_attempt_id,
            commit: commit('b'),
            is_held: false,
        })
    }

    /// Returns the run as the board would show it once its driver has exited.
    pub fn shown(&self) -> Arc<Run> {
        let facts = driven::DrivenRunFacts {
            has_lost_pending_work: false,
            repo: RepoIndex::default(),
            place: Place::Checkout(Path::new("/project").into()),
            folder_claims: None,
            is_live: false,
            call_log: &|call| Source::new(&Path::new(&format!("{call}.log")).into(), 1),
            call_output: &|_| vec![],
            worktree: None,
            merge: None,
            branches_holding_work: vec![],
            has_reached_base: false,
            decisions: vec![],
        };
        driven::assess(&self.log.clone().into(), facts).into()
    }

    /// Begins a call, and leaves it under way.
    pub fn begin_call(&mut self, job: Job) -> CallId {
        let call = self.log.last_call_id.next();
        let tier = job.is_for_agent().then_some(Tier::Mid);
        self.record(Event::Calling {
            attempt: self.log.last_attempt_id,
            call,
            job,
            tier,
            not_before: None,
        });
        call
    }
}

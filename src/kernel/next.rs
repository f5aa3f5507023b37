//! The protocol as one pure function, from a run's log to what must happen next.

use std::ops::ControlFlow::{self, Break, Continue};

use chrono::TimeDelta;

use super::ready::{ReadyStage, ready_stages};
use super::route::{self, CallTiming, Route};
use super::{approach, attempt, review, verdict};
use crate::model::{
    ApprovalClass, ApprovalNeed, Attempt, AttemptId, AttemptState, ChildReport, ChildStanding,
    DropCause, Ending, Event, Failure, FailureClass, ItemSource, Job, MAX_ROUNDS, NewAttempt,
    NodeKind, Phase, Repeat, Rework, ReworkCause, RunLog, Stage, StepApproval, Tier, Time, Until,
};
use crate::rules::signals::StopSignal;
use crate::rules::{contract, findings, measure, passes, red_base};

/// How many `[P]` nodes and items may have a call under way at once.
pub const MAX_AT_ONCE: usize = 4;

/// Each keeps a worktree until it has landed, so only this many are begun behind a slow one.
const MAX_BEGUN: usize = 4 * MAX_AT_ONCE;

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// The driver only has to record this.
    Record(Event),
    /// The driver takes a step of this attempt, and records what came of it.
    Do(AttemptId, Step),
    /// Nothing can be done until a call that is under way has ended.
    Wait,
    /// The run ends so, and any calls that are still under way are cancelled.
    Close(Ending),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// Make the attempt's worktree ready.
    Prepare,
    Call(PlannedCall),
    /// Commit the attempt's work to the run's branch.
    Land,
    /// Record the items of the attempt's node.
    List,
    /// Rewind the work of a miss, or of an item that has failed for good, and record that.
    Discard,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlannedCall {
    pub job: Job,
    /// The tier of the agent's model. A command has none.
    pub tier: Option<Tier>,
    /// The call waits until then for a rate limit to lift, or for a server.
    pub not_before: Option<Time>,
}

/// Says what must happen next. `backoff` is the first wait after a rate limit or an outage.
pub fn next(log: &RunLog, backoff: TimeDelta) -> Next {
    if let Some(ending) = log.ending() {
        return Next::Close(ending.clone());
    }
    let planner = Planner { log, backoff };
    let ready = ready_stages(log);
    if let Some(rework) = log.pending_rework() {
        planner.at_rework(rework)
    } else if ready.is_empty() || log.was_cut_short() {
        planner.at_exit_criteria()
    } else {
        planner.among_nodes(&ready)
    }
}

/// The base is checked before the first call to an agent, so that a check which cannot pass here
/// costs nothing.
fn needs_base_check(log: &RunLog) -> bool {
    lacks_base_check(log) && !log.all_calls().any(|call| call.job.is_for_agent())
}

fn lacks_base_check(log: &RunLog) -> bool {
    log.main_check().is_some() && log.base_check().is_none()
}

fn is_checking_base(log: &RunLog) -> bool {
    let mut under_way = log.standing_attempts().filter_map(Attempt::call_under_way);
    under_way.any(|call| call.job == Job::BaseCheck)
}

fn ask_for_approval(log: &RunLog, attempt: &Attempt) -> Option<Next> {
    let need = attempt::approval_need(log, attempt).filter(|_| !attempt.is_approved)?;
    Some(Next::Close(Ending::Asks(StepApproval {
        stage: attempt.stage,
        need,
        is_before: false,
        is_question: false,
    })))
}

fn ask_question(stage: Stage, question: &str) -> Next {
    Next::Close(Ending::Asks(StepApproval {
        stage,
        need: ApprovalNeed {
            class: ApprovalClass::Operator,
            why: question.into(),
        },
        is_before: false,
        is_question: true,
    }))
}

/// The ending of a run that can only wait for this child.
fn wait_for_child(report: &ChildReport) -> Next {
    Next::Close(match &report.standing {
        ChildStanding::Capped(reached) => Ending::Capped(*reached),
        _ => Ending::Waits(report.headline()),
    })
}

/// The final reviewer's objection, unless a maker has had it or a person must see it first.
fn unanswered_objection(log: &RunLog) -> Option<&Failure> {
    let attempt = log.latest_attempt(Stage::ExitCriteria)?;
    let objection = attempt.failure().filter(|failure| failure.is_objection())?;
    let is_answered = log.landed_attempts().any(|later| later.id > attempt.id);
    let needs_person = attempt.is_counted && route::halts_at_once(objection.class);
    (!is_answered && !needs_person).then_some(objection)
}

/// A goal sends a run round again by itself, but not once the operator has asked for something less.
fn may_go_round_again(log: &RunLog) -> bool {
    let rounds_used = log.round.saturating_sub(log.first_counted_round) + 1;
    let mut causes = log.reworks.iter().map(|rework| &rework.cause);
    log.spec.goal.is_some()
        && rounds_used < MAX_ROUNDS
        && causes.all(|cause| matches!(cause, ReworkCause::Objection(_)))
}

/// What one of the ready nodes would do if it were alone.
struct NodePlan {
    next: Next,
    has_own_worktree: bool,
    is_begun: bool,
    /// Its child run waits for a person, so those behind it go on without it.
    is_parked: bool,
}

impl NodePlan {
    fn records_failure(&self) -> bool {
        matches!(self.next, Next::Record(Event::Failed { .. }))
    }

    /// The failure at which the node would halt the run.
    fn halts_at(&self) -> Option<&Failure> {
        match &self.next {
            Next::Close(Ending::Halted { failure, .. }) => Some(failure),
            _ => None,
        }
    }
}

/// An open attempt whose worktree is ready, and which has no call under way.
struct ReadyAttempt<'a> {
    attempt: &'a Attempt,
    not_before: Option<Time>,
}

impl ReadyAttempt<'_> {
    fn run_command(&self, job: Job) -> Next {
        self.call(job, None)
    }

    fn call_agent(&self, job: Job, tier: Tier) -> Next {
        self.call(job, Some(tier))
    }

    fn call(&self, job: Job, tier: Option<Tier>) -> Next {
        Next::Do(
            self.attempt.id,
            Step::Call(PlannedCall {
                job,
                tier,
                not_before: self.not_before,
            }),
        )
    }
}

struct Planner<'a> {
    log: &'a RunLog,
    backoff: TimeDelta,
}

impl<'a> Planner<'a> {
    /// The first ready node goes ahead. If it is a `[P]` node, the other ready ones go with it.
    fn among_nodes(&self, ready: &[ReadyStage]) -> Next {
        let parallel_nodes = ready.iter().filter(|ready| ready.is_parallel()).count();
        let (parked, plans): (Vec<_>, Vec<_>) = ready
            .iter()
            .map(|ready| self.plan_node(*ready, parallel_nodes))
            .partition(|plan| plan.is_parked && plan.has_own_worktree);
        if plans.is_empty() {
            let capped = parked
                .iter()
                .find(|plan| matches!(plan.next, Next::Close(Ending::Capped(_))));
            return capped.unwrap_or(&parked[0]).next.clone();
        }
        let calls_under_way = plans.iter().filter(|plan| plan.next == Next::Wait).count();

        if let Some(failing) = plans.iter().find(|plan| plan.records_failure()) {
            return failing.next.clone();
        }
        let needs_person_now = |failure: &Failure| route::halts_at_once(failure.class);
        if let Some(urgent) = plans
            .iter()
            .find(|plan| plan.halts_at().is_some_and(needs_person_now))
        {
            return urgent.next.clone();
        }
        if let Some(halting) = plans.iter().find(|plan| plan.halts_at().is_some()) {
            // Calls that are under way are paid for, so they may finish first.
            return if calls_under_way > 0 {
                Next::Wait
            } else {
                halting.next.clone()
            };
        }

        let is_side_by_side = plans[0].has_own_worktree;
        for (index, plan) in plans.iter().enumerate() {
            let is_first = index == 0;
            let may_go = match plan.next {
                Next::Wait | Next::Close(_) => false,
                _ if index >= MAX_BEGUN && !plan.is_begun => false,
                // Commits land in the nodes' order.
                Next::Do(_, Step::Land) if !is_first => false,
                _ if is_side_by_side => plan.has_own_worktree && calls_under_way < MAX_AT_ONCE,
                _ => is_first && calls_under_way == 0,
            };
            if may_go {
                return plan.next.clone();
            }
        }
        if calls_under_way > 0 {
            Next::Wait
        } else {
            plans[0].next.clone()
        }
    }

    fn plan_node(&self, ready: ReadyStage, parallel_nodes: usize) -> NodePlan {
        let latest = self.log.latest_attempt(ready.stage);
        let has_own_worktree = match latest {
            // After a conflict, the node is done again on the run's own branch.
            Some(latest) => {
                latest.has_own_worktree
                    && latest.state != AttemptState::Dropped(DropCause::Conflict)
            }
            None => ready.is_parallel() && parallel_nodes > 1,
        };
        NodePlan {
            next: match (ready.stage, &ready.node.repeat) {
                (Stage::PassEnd(_), Some(repeat)) => self.at_pass_end(repeat),
                _ => self.at_node(ready, has_own_worktree),
            },
            has_own_worktree,
            is_begun: latest.is_some(),
            is_parked: latest
                .is_some_and(|latest| latest.state == AttemptState::Open(Phase::Parked)),
        }
    }

    fn at_node(&self, ReadyStage { stage, node }: ReadyStage, has_own_worktree: bool) -> Next {
        let log = self.log;
        // One approval lets a node work through all its items.
        if let Some(class) = node.approval
            && stage == Stage::Node(node.number)
            && !log.allowed_nodes.contains(&node.number)
        {
            let need = ApprovalNeed {
                class,
                why: node.title.clone(),
            };
            return Next::Close(Ending::Asks(StepApproval {
                stage,
                need,
                is_before: true,
                is_question: false,
            }));
        }
        let tier = node.tier.unwrap_or(log.definition().tiers.audit);
        let calls_agent =
            node.kind == NodeKind::Agent || node.reviewers.is_some_and(|reviewers| reviewers > 0);
        let wants_base = calls_agent || red_base::observed_check(log).is_some();
        let needs_base_check = wants_base && needs_base_check(log);
        let ready = match self.ready_attempt(stage, tier, has_own_worktree, needs_base_check) {
            Continue(ready) => ready,
            Break(first) => return first,
        };

        let attempt = ready.attempt;
        if let (Stage::Node(_), Some(source)) = (stage, &node.for_each) {
            return if attempt.items.is_some() {
                Next::Do(attempt.id, Step::Land)
            } else if matches!(source, ItemSource::Lines(_)) && !attempt.has_called(Job::List) {
                ready.run_command(Job::List)
            } else {
                Next::Do(attempt.id, Step::List)
            };
        }
        if node.measure.is_some() && measure::baseline(log, node.number).is_none() {
            return ready.run_command(Job::Baseline);
        }
        let job = match node.kind {
            NodeKind::Agent => Some(Job::Maker),
            NodeKind::Command(_) => Some(Job::Command),
            NodeKind::Loop(_) if attempt.child_report().is_none_or(ChildReport::is_pending) => {
                return ready.run_command(Job::Child);
            }
            NodeKind::Loop(_) | NodeKind::Skipped(_) => None,
        };
        self.toward_landing(&ready, job)
    }

    fn at_pass_end(&self, repeat: &Repeat) -> Next {
        let log = self.log;
        let stage = Stage::PassEnd(repeat.last);
        let ready = match self.ready_attempt(stage, log.definition().tiers.audit, false, false) {
            Continue(ready) => ready,
            Break(first) => return first,
        };
        let attempt = ready.attempt;
        if matches!(repeat.until, Some(Until::Passes(_))) && !attempt.has_called(Job::Until) {
            return ready.run_command(Job::Until);
        }
        // An attempt no longer counts once the operator has resumed the run at it.
        match passes::signal(log, repeat) {
            Some(why) if attempt.is_counted => Next::Close(Ending::Halted {
                stage,
                why: "is not converging".into(),
                failure: Failure::new(FailureClass::Logic, why),
                limit: None,
            }),
            _ => Next::Record(Event::PassEnded {
                attempt: attempt.id,
                outcome: passes::outcome(log, attempt, repeat),
            }),
        }
    }

    fn at_rework(&self, rework: &Rework) -> Next {
        let log = self.log;
        let mut tier = log.definition().tiers.audit;
        if matches!(rework.cause, ReworkCause::Objection(_)) {
            tier = tier.up();
        }
        let is_amendment = matches!(rework.stage, Stage::Amendment(_));
        let needs_base_check = is_amendment && lacks_base_check(log);
        let ready = match self.ready_attempt(rework.stage, tier, false, needs_base_check) {
            Continue(ready) => ready,
            Break(first) => return first,
        };
        if is_amendment || !ready.attempt.conflicts().is_empty() {
            self.toward_landing(&ready, Some(Job::Maker))
        } else {
            // Nobody could mend it here, so it is left to the exit criteria to check.
            Next::Do(ready.attempt.id, Step::Land)
        }
    }

    /// Takes an attempt from the `job` that does its work, if one does, to its commit.
    fn toward_landing(&self, ready: &ReadyAttempt, job: Option<Job>) -> Next {
        let log = self.log;
        let attempt = ready.attempt;
        let must_fail = log
            .node_at(attempt.stage)
            .is_some_and(|node| node.check_must_fail);
        if let Some(job) = job.filter(|job| !attempt.has_called(*job)) {
            ready.call(job, job.is_for_agent().then_some(attempt.tier))
        } else if let Some(question) = attempt.question() {
            ask_question(attempt.stage, question)
        } else if attempt::needs_settling(log, attempt) {
            Next::Record(Event::Dropped {
                attempt: attempt.id,
                cause: DropCause::Unsure,
            })
        } else if attempt.check_to_rerun().is_some() {
            ready.run_command(Job::Recheck)
        } else if attempt::next_check(log, attempt).is_some() {
            ready.run_command(Job::Check)
        } else if must_fail && log.main_check().is_some() && !attempt.has_called(Job::FailingCheck)
        {
            ready.run_command(Job::FailingCheck)
        } else if attempt::needs_measuring(log, attempt) {
            ready.run_command(Job::Measure)
        } else if review::is_due(log, attempt) {
            ready.call_agent(Job::Reviewer, review::tier(log, attempt))
        } else {
            ask_for_approval(log, attempt).unwrap_or(Next::Do(attempt.id, Step::Land))
        }
    }

    fn at_exit_criteria(&self) -> Next {
        let log = self.log;
        if let Some(objection) = unanswered_objection(log) {
            return Next::Record(Event::Objected(objection.text.clone()));
        }
        let tier = log.definition().tiers.verdict;
        let ready = match self.ready_attempt(Stage::ExitCriteria, tier, false, false) {
            Continue(ready) => ready,
            Break(first) => return first,
        };

        let attempt = ready.attempt;
        if attempt.check_to_rerun().is_some() {
            return ready.run_command(Job::Recheck);
        }
        if attempt.failed_check().is_none() && attempt::next_check(log, attempt).is_some() {
            return ready.run_command(Job::Check);
        }
        if contract::next_command(log, attempt).is_some() {
            return ready.run_command(Job::Criterion);
        }
        if let Some(job) = verdict::next_proof(log, attempt) {
            return ready.run_command(job);
        }

        let may_call_agents = verdict::may_call_agents(log);
        if may_call_agents && verdict::failed_command(log, attempt).is_none() {
            if review::is_due(log, attempt) {
                return ready.call_agent(Job::Reviewer, review::tier(log, attempt));
            }
            if let Some(question) = ask_for_approval(log, attempt) {
                return question;
            }
        }
        match verdict::unmet_criterion(log, attempt) {
            Some(unmet) if may_go_round_again(log) => Next::Record(Event::Round {
                round: log.round + 1,
                unmet,
            }),
            Some(unmet) => Next::Close(Ending::Failed(unmet)),
            None if may_call_agents && verdict::lacks_judgement(log) => {
                ready.call_agent(Job::Judge, tier)
            }
            None => Next::Close(Ending::Passed(verdict::reservations(log))),
        }
    }

    /// Finds the stage's attempt that is ready for its next call. It breaks with whatever must come
    /// first: a new attempt, a halt, the record of a failure, the worktree, or the end of a call.
    fn ready_attempt(
        &self,
        stage: Stage,
        first_tier: Tier,
        has_own_worktree: bool,
        needs_base_check: bool,
    ) -> ControlFlow<Next, ReadyAttempt<'a>> {
        let log = self.log;
        let new_attempt = NewAttempt {
            attempt: log.last_attempt_id.next(),
            round: log.round,
            pass: log.pass_at(stage),
            stage,
            tier: first_tier,
            has_own_worktree,
            rewinds: false,
        };
        let Some(latest) = log.latest_attempt(stage) else {
            return Break(Next::Record(Event::Attempt(new_attempt)));
        };
        let phase = match &latest.state {
            AttemptState::Open(Phase::Calling) => return Break(Next::Wait),
            AttemptState::Open(Phase::Parked) => {
                return Break(latest.child_report().map_or(Next::Wait, wait_for_child));
            }
            // This needs no worktree to be ready, so a kill in the middle of it repeats no call.
            AttemptState::Open(_) if attempt::has_missed(latest) => {
                return Break(Next::Do(latest.id, Step::Discard));
            }
            AttemptState::Open(phase) => *phase,
            AttemptState::Failed(failure) if latest.is_counted => {
                return Break(self.after_failure(latest, failure, new_attempt));
            }
            _ => {
                return Break(Next::Record(Event::Attempt(NewAttempt {
                    tier: latest.tier,
                    ..new_attempt
                })));
            }
        };

        if let Some(failure) = attempt::failure(log, latest) {
            return Break(Next::Record(self.end_failed_attempt(latest, failure)));
        }
        let not_before = match route::timing_of_next_call(latest, self.backoff) {
            CallTiming::Now => None,
            CallTiming::NotBefore(time) => Some(time),
            CallTiming::GiveUp(limit) => {
                return Break(Next::Record(Event::Failed {
                    attempt: latest.id,
                    failure: limit.clone(),
                }));
            }
            CallTiming::Halt(outage) => {
                return Break(Next::Close(Ending::Halted {
                    stage,
                    why: "gave up waiting for its agent".into(),
                    failure: outage.clone(),
                    limit: None,
                }));
            }
        };
        let ready = ReadyAttempt {
            attempt: latest,
            not_before,
        };
        match phase {
            _ if needs_base_check && is_checking_base(log) => Break(Next::Wait),
            _ if needs_base_check => Break(ready.run_command(Job::BaseCheck)),
            Phase::Unprepared => Break(Next::Do(latest.id, Step::Prepare)),
            Phase::NeedsSetup
                if latest.conflicts().is_empty() || !latest.has_called(Job::Setup) =>
            {
                Break(ready.run_command(Job::Setup))
            }
            Phase::NeedsSetup | Phase::Ready | Phase::Calling | Phase::Parked => Continue(ready),
        }
    }

    fn end_failed_attempt(&self, attempt: &Attempt, failure: Failure) -> Event {
        let log = self.log;
        if attempt.failed_check().is_some()
            && approach::gets_quick_retry(log, attempt, &findings::track(log))
        {
            Event::Dropped {
                attempt: attempt.id,
                cause: DropCause::TriesAgain,
            }
        } else {
            Event::Failed {
                attempt: attempt.id,
                failure,
            }
        }
    }

    fn after_failure(&self, failed: &Attempt, failure: &Failure, retry: NewAttempt) -> Next {
        let (why, limit) = match route::route(self.log, failed, failure) {
            Route::Retry { tier, rewinds } => {
                return Next::Record(Event::Attempt(NewAttempt {
                    tier,
                    rewinds,
                    ..retry
                }));
            }
            _ if matches!(failed.stage, Stage::Item(..)) && !route::halts_a_list(failure) => {
                return Next::Do(failed.id, Step::Discard);
            }
            Route::Halt(why) => (why, None),
            Route::Signal(signal) => match &signal {
                StopSignal::Limit(limit) => (signal.why(), Some(Box::new(limit.clone()))),
                _ => (signal.why(), None),
            },
        };
        Next::Close(Ending::Halted {
            stage: failed.stage,
            why,
            failure: failure.clone(),
            limit,
        })
    }
}

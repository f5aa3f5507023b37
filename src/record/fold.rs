//! Adds a driven run's events up to a `RunLog`.
//!
//! This only keeps count. What to do next is for the kernel to say, so an old file means the same
//! under new rules. An event about an attempt or a call whose own line was lost is passed over.

use std::sync::Arc;

use super::fold_decisions;
use crate::model::{
    Attempt, AttemptId, AttemptState, Call, CallEnd, CallId, CallReply, Closing, DropCause, Event,
    Job, Landing, NewAttempt, ObjectId, Phase, Preparation, Rework, ReworkCause, RunLog, RunStart,
    Stage, Time,
};

/// Makes the log of a run that has only just started.
pub fn start(at: Time, start: RunStart) -> RunLog {
    RunLog {
        id: start.run,
        origin: start.origin,
        title: start.spec.title_in(&start.locked_loop.definition),
        cap: start.spec.max_usd,
        spec: start.spec.into(),
        locked_loop: start.locked_loop.into(),
        started: at,
        changed_at: at,
        round: 1,
        first_counted_round: 1,
        unmet: None,
        attempts: vec![],
        last_attempt_id: AttemptId::default(),
        last_call_id: CallId::default(),
        finished_nodes: Default::default(),
        allowed_nodes: Default::default(),
        reworks: vec![],
        notes: vec![],
        rulings: vec![],
        unanswered: vec![],
        saved_refs: vec![],
        pending: None,
        decision_ids: vec![],
        overrides: 0,
        rollbacks: 0,
        has_driver: false,
        is_queued: false,
        settlement: None,
        closing: None,
        undoable: None,
    }
}

/// Applies the next event of the file. `at` is only kept for show, and never decides an order.
pub fn apply(log: &mut RunLog, at: Time, event: Event) {
    if !matches!(event, Event::Decided(_)) {
        log.changed_at = at;
    }
    match event {
        Event::Started(_) => {}
        Event::Opened => {
            forget_driver(log);
            log.has_driver = true;
            log.is_queued = false;
        }
        Event::Queued => {
            log.closing = None;
            log.is_queued = true;
        }
        Event::Round { round, unmet } => begin_round(log, round, Some(unmet)),
        Event::Objected(why) => begin_rework(log, ReworkCause::Objection(why)),
        Event::Attempt(new) => begin_attempt(log, new),
        Event::Prepared(preparation) => prepare(log, preparation),
        Event::Calling {
            attempt,
            call,
            job,
            tier,
            not_before,
        } => {
            let call = Call {
                id: call,
                job,
                tier,
                began: not_before.map_or(at, |then| then.max(at)),
                end: None,
                spent: None,
                transcript: None,
            };
            begin_call(log, attempt, call);
        }
        Event::Session { call, transcript } => {
            if let Some(call) = call_mut(log, call) {
                call.transcript = Some(transcript);
            }
        }
        Event::Spent { call, spent } => {
            if let Some(call) = call_mut(log, call) {
                call.spent = Some(spent);
            }
        }
        Event::Unanswered { asked, .. } => {
            if !log.unanswered.contains(&asked) {
                log.unanswered.push(asked);
            }
        }
        Event::Called { call, end } => end_call(log, call, *end),
        Event::Failed { attempt, failure } => {
            if let Some(attempt) = attempt_mut(log, attempt) {
                attempt.state = AttemptState::Failed(failure);
            }
        }
        Event::Dropped { attempt, cause } => drop_attempt(log, attempt, cause),
        Event::Landed {
            attempt,
            commit,
            is_held,
        } => land(log, attempt, commit, is_held),
        Event::Saved(name) => {
            if !log.saved_refs.contains(&name) {
                log.saved_refs.push(name);
            }
        }
        Event::Closed(closing) => close(log, *closing),
        Event::Decided(decision) => fold_decisions::apply(log, at, *decision),
    }
}

fn close(log: &mut RunLog, closing: Closing) {
    forget_driver(log);
    log.has_driver = false;
    log.pending = closing.pending.clone();
    log.closing = Some(closing);
}

/// Finds an attempt to change. Its id counts as used even if the attempt is not there.
fn attempt_mut(log: &mut RunLog, id: AttemptId) -> Option<&mut Attempt> {
    log.last_attempt_id = log.last_attempt_id.max(id);
    let index = log.attempt_index(id)?;
    Some(Arc::make_mut(&mut log.attempts[index]))
}

fn open_attempt(log: &mut RunLog, id: AttemptId) -> Option<&mut Attempt> {
    attempt_mut(log, id).filter(|attempt| attempt.is_open())
}

/// Finds the attempt that made a call. The call's id counts as used even if there is none.
fn attempt_of_call(log: &mut RunLog, id: CallId) -> Option<&mut Attempt> {
    log.last_call_id = log.last_call_id.max(id);
    let (attempt, _) = log.call(id)?;
    attempt_mut(log, attempt.id)
}

fn call_mut(log: &mut RunLog, id: CallId) -> Option<&mut Call> {
    attempt_of_call(log, id)?
        .calls
        .iter_mut()
        .find(|call| call.id == id)
}

/// This round's standing attempts at a stage, newest first.
pub(super) fn attempts_at(log: &mut RunLog, stage: Stage) -> impl Iterator<Item = &mut Attempt> {
    let round = log.round;
    log.attempts
        .iter_mut()
        .rev()
        .filter(move |attempt| {
            attempt.stage == stage && attempt.round == round && !attempt.is_rolled_back
        })
        .map(Arc::make_mut)
}

/// A driver's calls end with it, and the next driver must prepare each worktree afresh.
fn forget_driver(log: &mut RunLog) {
    for attempt in log.attempts.iter_mut().filter(|attempt| attempt.is_open()) {
        Arc::make_mut(attempt).state = AttemptState::Open(Phase::Unprepared);
    }
}

pub(super) fn begin_round(log: &mut RunLog, round: u32, unmet: Option<String>) {
    log.round = round;
    log.unmet = unmet;
    log.finished_nodes.clear();
    log.allowed_nodes.clear();
    log.reworks.clear();
}

/// The exit criteria start afresh, since they will be about other work.
pub(super) fn begin_rework(log: &mut RunLog, cause: ReworkCause) {
    let numbered = match cause {
        ReworkCause::Objection(_) | ReworkCause::SentBack { .. } => Stage::Amendment,
        ReworkCause::Update { .. } => Stage::Update,
        ReworkCause::Halt => Stage::Leftover,
    };
    let mut stages = (1..).map(numbered);
    let is_unused =
        |stage: &Stage| log.rework_at(*stage).is_none() && log.latest_attempt(*stage).is_none();
    if let Some(stage) = stages.find(is_unused) {
        log.reworks.push(Rework { stage, cause });
    }
    for attempt in attempts_at(log, Stage::ExitCriteria) {
        attempt.is_counted = false;
        if attempt.is_open() {
            attempt.state = AttemptState::Dropped(DropCause::Changed);
        }
    }
}

fn begin_attempt(log: &mut RunLog, new: NewAttempt) {
    if new.attempt <= log.last_attempt_id {
        return;
    }
    log.last_attempt_id = new.attempt;
    if new.round != log.round {
        // The line that began this round was lost.
        begin_round(log, new.round, None);
    }
    if new.rewinds {
        log.pending = None;
    }

    let mut earlier_failures = 0;
    for earlier in attempts_at(log, new.stage).filter(|earlier| earlier.is_counted) {
        if earlier.failure().is_some() {
            earlier_failures += 1;
        }
        earlier.is_discarded |= new.rewinds;
    }
    log.attempts.push(Arc::new(Attempt {
        id: new.attempt,
        round: new.round,
        stage: new.stage,
        number: earlier_failures + 1,
        tier: new.tier,
        has_own_worktree: new.has_own_worktree,
        rewinds: new.rewinds,
        start_commit: None,
        test_changes: None,
        is_empty: false,
        merged: None,
        edited_criteria: None,
        calls: vec![],
        calls_before_resume: 0,
        state: AttemptState::Open(Phase::Unprepared),
        is_counted: true,
        is_approved: false,
        is_discarded: false,
        is_rolled_back: false,
    }));
}

fn prepare(log: &mut RunLog, preparation: Preparation) {
    let Some(attempt) = open_attempt(log, preparation.attempt) else {
        return;
    };
    attempt.start_commit.get_or_insert(preparation.head);
    attempt.test_changes = preparation.test_changes;
    attempt.merged = preparation.merged;
    attempt.is_empty = preparation.is_empty;
    attempt.state = AttemptState::Open(if preparation.needs_setup {
        Phase::NeedsSetup
    } else {
        Phase::Ready
    });
}

fn begin_call(log: &mut RunLog, attempt: AttemptId, call: Call) {
    if call.id <= log.last_call_id {
        return;
    }
    log.last_call_id = call.id;
    if let Some(attempt) = open_attempt(log, attempt) {
        attempt.calls.push(call);
        attempt.state = AttemptState::Open(Phase::Calling);
    }
}

fn end_call(log: &mut RunLog, id: CallId, end: CallEnd) {
    let Some(attempt) = attempt_of_call(log, id) else {
        return;
    };
    if let Some(call) = attempt.call_under_way().filter(|call| call.id == id) {
        let has_passed = matches!(&end.reply, CallReply::Exit(exit) if exit.has_passed());
        attempt.state = AttemptState::Open(match call.job {
            Job::Setup if !has_passed => Phase::NeedsSetup,
            // The base is checked before the attempt has a worktree.
            Job::BaseCheck => Phase::Unprepared,
            _ => Phase::Ready,
        });
    }
    if let Some(call) = attempt.calls.iter_mut().find(|call| call.id == id) {
        call.end = Some(end);
    }
}

fn drop_attempt(log: &mut RunLog, id: AttemptId, cause: DropCause) {
    let Some(attempt) = attempt_mut(log, id) else {
        return;
    };
    attempt.state = AttemptState::Dropped(cause);
    if cause == DropCause::Conflict {
        // The node starts again on the branch, without anything that it did in its own worktree.
        let stage = attempt.stage;
        for attempt in attempts_at(log, stage) {
            attempt.is_discarded = true;
        }
    }
}

fn land(log: &mut RunLog, id: AttemptId, commit: ObjectId, is_held: bool) {
    let earlier_landings = log
        .attempts
        .iter()
        .filter_map(|attempt| attempt.landing())
        .count();
    let Some(attempt) = attempt_mut(log, id) else {
        return;
    };
    attempt.state = AttemptState::Landed(Landing {
        order: earlier_landings as u32 + 1,
        commit,
        is_held,
    });
    if let Stage::Node(node) = attempt.stage {
        log.finished_nodes.insert(node);
    }
    log.pending = None;
}

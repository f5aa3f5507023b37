//! Adds a driven run's events up to a `RunLog`.
//!
//! This only keeps count. What to do next is for the kernel to say, so an old file means the same
//! under new rules. An event about an attempt or a call whose own line was lost is passed over.

use std::sync::Arc;

use crate::model::{
    Act, Attempt, AttemptId, AttemptState, Call, CallEnd, CallId, CallReply, CapScope, Closing,
    DropCause, DroppedAttempt, Ending, EnvironmentLimit, Event, Job, Landing, NewAttempt, ObjectId,
    Phase, Ruling, RulingKind, RunDecision, RunLog, RunStart, Stage, Time, UndoableRollback,
};

/// Makes the log of a run that has only just started.
pub fn start(at: Time, start: RunStart) -> RunLog {
    RunLog {
        id: start.run,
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
        notes: vec![],
        rulings: vec![],
        saved_refs: vec![],
        pending: None,
        decision_ids: vec![],
        overrides: 0,
        rollbacks: 0,
        has_driver: false,
        closing: None,
        undoable_rollback: None,
    }
}

/// Applies the next event of the file. `at` is only kept for show, and never decides an order.
pub fn apply(log: &mut RunLog, at: Time, event: Event) {
    if !matches!(event, Event::Decided(_)) {
        log.changed_at = at;
        log.undoable_rollback = None;
    }
    match event {
        Event::Started(_) => {}
        Event::Opened => {
            forget_driver(log);
            log.has_driver = true;
        }
        Event::Round { round, unmet } => begin_round(log, round, Some(unmet)),
        Event::Attempt(new) => begin_attempt(log, new),
        Event::Prepared {
            attempt,
            head,
            needs_setup,
            test_changes,
        } => {
            if let Some(attempt) = open_attempt(log, attempt) {
                attempt.start_commit.get_or_insert(head);
                attempt.test_changes = test_changes;
                attempt.state = AttemptState::Open(if needs_setup {
                    Phase::NeedsSetup
                } else {
                    Phase::Ready
                });
            }
        }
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
        Event::Decided(decision) => apply_decision(log, at, *decision),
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
fn attempts_at(log: &mut RunLog, stage: Stage) -> impl Iterator<Item = &mut Attempt> {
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

fn begin_round(log: &mut RunLog, round: u32, unmet: Option<String>) {
    log.round = round;
    log.unmet = unmet;
    log.finished_nodes.clear();
    log.allowed_nodes.clear();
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
        calls: vec![],
        state: AttemptState::Open(Phase::Unprepared),
        is_counted: true,
        is_approved: false,
        is_discarded: false,
        is_rolled_back: false,
    }));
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

fn apply_decision(log: &mut RunLog, at: Time, decision: RunDecision) {
    // A decision that was cut off is written again when it is settled.
    if log.decision_ids.contains(&decision.id) {
        return;
    }
    match decision.act {
        Act::Resume { doubts, .. } => {
            let had_passed = matches!(log.ending(), Some(Ending::Passed(_)));
            resume(log, RulingKind::SentBack);
            if had_passed {
                log.unmet = doubts;
            }
            log.notes.extend(decision.why);
        }
        Act::Defer { finding } => {
            let why = decision.why.unwrap_or_default();
            resume(log, RulingKind::Deferred { finding, why });
        }
        Act::Accept { limit } => {
            let instead = decision.why.or(limit.instead.clone());
            resume(
                log,
                RulingKind::Accepted(EnvironmentLimit { instead, ..*limit }),
            );
        }
        Act::Allow { node } => {
            approve_step(log, node);
            log.notes.extend(decision.why);
        }
        Act::Note => {
            log.overrides += 1;
            log.notes.extend(decision.why);
        }
        Act::Raise { scope, cap } => {
            if scope == CapScope::Run {
                log.cap = cap;
            }
            if matches!(log.ending(), Some(Ending::Capped(_))) {
                log.closing = None;
            }
        }
        Act::Rollback { .. } => {
            let before = Arc::new(log.clone());
            roll_back(log, at, &decision.dropped);
            log.undoable_rollback = Some(UndoableRollback {
                decision_id: decision.id.clone(),
                before,
            });
        }
        Act::Undo {
            decision: undone, ..
        } => undo_rollback(log, &undone),
        Act::Approve { .. }
        | Act::Reject { .. }
        | Act::Dismiss
        | Act::Permit { .. }
        | Act::Deny
        | Act::Propose { .. } => {}
    }
    log.decision_ids.push(decision.id);
}

/// Reopens the run. Only the stage that the operator was shown gets a fresh count of attempts,
/// since another may have halted beside it.
fn resume(log: &mut RunLog, ruling: RulingKind) {
    log.undoable_rollback = None;
    let Some(closing) = log.closing.take() else {
        return;
    };
    let stage = match closing.ending {
        Ending::Stopped | Ending::Capped(_) => return,
        Ending::Asks(approval) if approval.is_before => return,
        Ending::RolledBack => {
            log.first_counted_round = log.round;
            return;
        }
        Ending::Halted { stage, .. } => stage,
        Ending::Asks(approval) => {
            let stage = Stage::Node(approval.node);
            if let Some(unapproved) = attempts_at(log, stage).next() {
                unapproved.state = AttemptState::Dropped(DropCause::SentBack);
            }
            stage
        }
        Ending::Passed(_) => {
            begin_round(log, log.round.saturating_add(1), None);
            Stage::ExitCriteria
        }
        Ending::Failed(unmet) => {
            begin_round(log, log.round.saturating_add(1), Some(unmet));
            Stage::ExitCriteria
        }
    };
    for attempt in attempts_at(log, stage) {
        attempt.is_counted = false;
    }
    log.rulings.push(Ruling {
        from_attempt: log.last_attempt_id.next(),
        kind: ruling,
    });
    log.first_counted_round = log.round;
    log.overrides += 1;
}

/// An approval answers the one question that was open, and is used up by it.
fn approve_step(log: &mut RunLog, node: u32) {
    let Some(Ending::Asks(approval)) = log.ending() else {
        return;
    };
    if approval.node != node {
        return;
    }
    if approval.is_before {
        log.allowed_nodes.insert(node);
    } else if let Some(attempt) = attempts_at(log, Stage::Node(node)).next()
        && matches!(attempt.state, AttemptState::Open(_))
    {
        attempt.is_approved = true;
    }
    log.closing = None;
}

fn roll_back(log: &mut RunLog, at: Time, dropped: &[DroppedAttempt]) {
    for attempt in &mut log.attempts {
        let fingerprint = attempt.id.fingerprint();
        if dropped
            .iter()
            .any(|listed| listed.fingerprint == fingerprint)
        {
            log.round = log.round.min(attempt.round);
            Arc::make_mut(attempt).is_rolled_back = true;
        }
    }
    // What the exit criteria found was about work that is gone.
    for attempt in &mut log.attempts {
        if attempt.stage == Stage::ExitCriteria && attempt.round >= log.round {
            Arc::make_mut(attempt).is_rolled_back = true;
        }
    }

    log.finished_nodes = log
        .landed_attempts()
        .filter_map(|attempt| attempt.stage.node())
        .collect();
    log.allowed_nodes.clear();
    log.pending = None;
    log.rollbacks += 1;
    log.overrides += 1;
    let (tip, records) = match log.closing.take() {
        Some(closing) => (closing.tip, closing.records),
        None => (log.spec.start.commit.clone(), None),
    };
    log.closing = Some(Closing {
        at,
        ending: Ending::RolledBack,
        tip,
        records,
        has_work: false,
        pending: None,
        remarks: vec![],
    });
}

/// Puts the run back as it was before a rollback. Notes that were left since then stay.
fn undo_rollback(log: &mut RunLog, decision_id: &str) {
    let Some(rollback) = log
        .undoable_rollback
        .take_if(|rollback| rollback.decision_id == decision_id)
    else {
        return;
    };
    *log = RunLog {
        notes: std::mem::take(&mut log.notes),
        decision_ids: std::mem::take(&mut log.decision_ids),
        ..Arc::unwrap_or_clone(rollback.before)
    };
}

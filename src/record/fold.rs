//! Adds a driven run's events up to a `RunLog`.
//!
//! This only keeps count. What to do next is for the kernel to say, so an old file means the same
//! under new rules. An event about an attempt or a call whose own line was lost is passed over.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fold_decisions;
use crate::model::{
    Attempt, AttemptId, AttemptState, Call, CallEnd, CallId, CallReply, Closing, DropCause, Event,
    Item, Job, Landing, NewAttempt, ObjectId, PassOutcome, Phase, Preparation, Rework, ReworkCause,
    RunId, RunLog, RunStart, Stage, Time,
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
        passes: Default::default(),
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
        release: None,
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
        Event::Reopened => log.closing = None,
        Event::Resumed => {
            note_resume(log);
            log.closing = None;
        }
        Event::Released(release) => log.release = Some(release),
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
            let call = Call::begun(call, job, tier, not_before.map_or(at, |then| then.max(at)));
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
        Event::Listed { attempt, items } => {
            if let Some(attempt) = open_attempt(log, attempt) {
                attempt.items = Some(items.into());
            }
        }
        Event::SetAside(attempt) => set_aside(log, attempt),
        Event::PassEnded { attempt, outcome } => end_pass(log, attempt, outcome),
        Event::Child { attempt, run } => note_child(log, attempt, run),
        Event::Saved(name) => {
            if !log.saved_refs.contains(&name) {
                log.saved_refs.push(name);
            }
        }
        Event::Closed(closing) => close(log, *closing),
        Event::Decided(decision) => fold_decisions::apply(log, at, *decision),
    }
}

fn note_child(log: &mut RunLog, attempt: AttemptId, child: RunId) {
    if let Some(attempt) = open_attempt(log, attempt) {
        attempt.child = Some(child);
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

/// The standing attempts at a stage in this round and pass, newest first.
pub(super) fn attempts_at(log: &mut RunLog, stage: Stage) -> impl Iterator<Item = &mut Attempt> {
    let turn = (stage, log.round, log.pass_at(stage));
    log.attempts
        .iter_mut()
        .rev()
        .filter(move |attempt| {
            (attempt.stage, attempt.round, attempt.pass) == turn && !attempt.is_rolled_back
        })
        .map(Arc::make_mut)
}

/// A driver's calls end with it, and the next driver must prepare each worktree afresh.
fn forget_driver(log: &mut RunLog) {
    for attempt in log.attempts.iter_mut().filter(|attempt| attempt.is_open()) {
        Arc::make_mut(attempt).state = AttemptState::Open(Phase::Unprepared);
    }
}

/// Each open attempt counts its calls from here.
pub(super) fn note_resume(log: &mut RunLog) {
    for attempt in log.attempts.iter_mut().filter(|attempt| attempt.is_open()) {
        Arc::make_mut(attempt).calls_before_resume = attempt.calls.len();
    }
}

pub(super) fn begin_round(log: &mut RunLog, round: u32, unmet: Option<String>) {
    log.round = round;
    log.unmet = unmet;
    log.passes.clear();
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
    if new.pass != log.pass_at(new.stage) {
        // So was the line that ended the pass before this one.
        begin_pass(log, new.stage, new.pass);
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
    let item = item_at(log, new.stage).cloned();
    log.attempts.push(Arc::new(Attempt {
        id: new.attempt,
        round: new.round,
        pass: new.pass,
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
        items: None,
        item,
        pass_outcome: None,
        child: None,
        calls: vec![],
        calls_before_resume: 0,
        state: AttemptState::Open(Phase::Unprepared),
        is_counted: true,
        is_approved: false,
        is_discarded: false,
        is_set_aside: false,
        is_rolled_back: false,
    }));
}

fn item_at(log: &RunLog, stage: Stage) -> Option<&Item> {
    let Stage::Item(node, number) = stage else {
        return None;
    };
    let items = log.latest_attempt(Stage::Node(node))?.items.as_deref()?;
    items.get((number as usize).checked_sub(1)?)
}

/// Has the range around a stage start again.
fn begin_pass(log: &mut RunLog, stage: Stage, pass: u32) {
    let Some(repeat) = log.definition().repeat_around(stage.number()).cloned() else {
        return;
    };
    log.passes.insert(repeat.last, pass);
    log.finished_nodes.retain(|node| !repeat.contains(*node));
    log.allowed_nodes.retain(|node| !repeat.contains(*node));
}

/// The end of a pass counts as a landing that changes nothing, so that a rollback keeps or drops it
/// with the commit at which it happened.
fn end_pass(log: &mut RunLog, id: AttemptId, outcome: PassOutcome) {
    let Some(attempt) = open_attempt(log, id) else {
        return;
    };
    let Some(commit) = attempt.start_commit.clone() else {
        return;
    };
    let (stage, pass) = (attempt.stage, attempt.pass);
    let goes_again = matches!(outcome, PassOutcome::Again(_));
    attempt.pass_outcome = Some(outcome);
    land(log, id, commit, false);
    if goes_again {
        begin_pass(log, stage, pass.saturating_add(1));
    }
}

fn set_aside(log: &mut RunLog, id: AttemptId) {
    if let Some(attempt) = attempt_mut(log, id) {
        attempt.is_set_aside = true;
        let stage = attempt.stage;
        discard_work(log, stage);
        log.pending = None;
        note_progress(log, stage);
    }
}

fn discard_work(log: &mut RunLog, stage: Stage) {
    for attempt in attempts_at(log, stage) {
        attempt.is_discarded = true;
    }
}

/// Notes whether the stage's node is now done.
fn note_progress(log: &mut RunLog, stage: Stage) {
    if let Some(node) = log.node_at(stage)
        && log.is_node_done(node)
    {
        log.finished_nodes.insert(stage.number());
    }
}

/// Works out the passes and the finished nodes afresh, from the attempts that stand.
pub(super) fn recount(log: &mut RunLog) {
    let mut passes = BTreeMap::new();
    for attempt in log.landed_attempts() {
        if let Some(PassOutcome::Again(_)) = attempt.pass_outcome {
            passes.insert(attempt.stage.number(), attempt.pass.saturating_add(1));
        }
    }
    log.passes = passes;
    let nodes = log.definition().nodes.iter();
    let done = nodes.filter(|node| log.is_node_done(node));
    log.finished_nodes = done.map(|node| node.number).collect();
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
        let is_pending = matches!(&end.reply, CallReply::Child(report) if report.is_pending());
        attempt.state = AttemptState::Open(match call.job {
            Job::Child if is_pending => Phase::Parked,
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
    let stage = attempt.stage;
    match cause {
        // The node starts again on the branch, without anything that it did in its own worktree.
        DropCause::Conflict => discard_work(log, stage),
        DropCause::Missed => {
            discard_work(log, stage);
            log.pending = None;
            note_progress(log, stage);
        }
        _ => {}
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
    let stage = attempt.stage;
    note_progress(log, stage);
    log.pending = None;
}

//! How events and decisions change a driven run. It only keeps count: what to do next is the
//! kernel's to say, so an old journal means the same under new rules.

use std::sync::Arc;

use crate::model::{
    Act, Attempt, AttemptState, Call, CallReply, CapScope, Closing, Decision, DropCause,
    DroppedAttempt, Ending, EnvironmentLimit, Event, Fingerprint, Job, Landing, LockedLoop, Ruling,
    RunId, RunLog, RunSpec, RunVersion, Stage, StepApproval, Tier, Time,
};

pub fn start(id: RunId, at: Time, spec: RunSpec, locked: Arc<LockedLoop>) -> RunLog {
    RunLog {
        id,
        cap: spec.max_usd,
        spec: spec.into(),
        locked,
        started: at,
        changed_at: at,
        round: 1,
        first_round: 1,
        unmet: None,
        attempts: vec![],
        finished: Default::default(),
        allowed: Default::default(),
        calls: 0,
        notes: vec![],
        rulings: vec![],
        saved: vec![],
        pending: None,
        overrides: 0,
        rollbacks: 0,
        closing: None,
        before_rollback: None,
    }
}

/// How a rollback's record names the attempt at this position.
pub fn fingerprint(position: usize) -> Fingerprint {
    Fingerprint::of(format!("attempt {position}"))
}

/// This round's attempts at a stage, newest first.
fn attempts_at(drive: &mut RunLog, stage: Stage) -> impl Iterator<Item = &mut Attempt> {
    let round = drive.round;
    let at_stage = move |own: &&mut Arc<Attempt>| {
        own.stage == stage && own.round == round && !own.is_rolled_back
    };
    drive
        .attempts
        .iter_mut()
        .rev()
        .filter(at_stage)
        .map(Arc::make_mut)
}

fn change_latest(drive: &mut RunLog, stage: Stage, change: impl FnOnce(&mut Attempt)) {
    attempts_at(drive, stage)
        .take(1)
        .next()
        .map(change)
        .unwrap_or_default();
}

fn change_call(drive: &mut RunLog, number: u32, change: impl FnOnce(&mut Call)) {
    let holder = drive
        .attempts
        .iter_mut()
        .rfind(|own| own.calls.iter().any(|call| call.number == number));
    let call = holder.and_then(|own| {
        Arc::make_mut(own)
            .calls
            .iter_mut()
            .find(|call| call.number == number)
    });
    call.map(change).unwrap_or_default();
}

fn next_round(drive: &mut RunLog, unmet: Option<String>) {
    (drive.round, drive.unmet) = (drive.round + 1, unmet);
    drive.finished.clear();
    drive.allowed.clear();
}

pub fn apply(drive: &mut RunLog, at: Time, event: Event) {
    (drive.changed_at, drive.before_rollback) = (at, None);
    match event {
        Event::Started(_) => {}
        Event::Opened => forget_driver(drive),
        Event::Round(unmet) => next_round(drive, Some(unmet)),
        Event::Attempt {
            stage,
            tier,
            in_lane,
            rewinds,
        } => begin(drive, stage, tier, in_lane, rewinds),
        Event::Prepared {
            stage,
            head,
            needs_setup,
            beside,
        } => change_latest(drive, stage, |own| {
            own.head.get_or_insert(head);
            (own.is_prepared, own.needs_setup, own.beside) = (true, needs_setup, beside);
        }),
        Event::Calling {
            stage,
            job,
            tier,
            not_before,
        } => {
            drive.calls += 1;
            let call = Call {
                number: drive.calls,
                job,
                tier,
                began: not_before.map_or(at, |then| then.max(at)),
                end: None,
                spent: None,
                transcript: None,
            };
            change_latest(drive, stage, |own| {
                own.calls.push(call);
                own.is_calling = true;
            });
        }
        Event::Session { call, transcript } => {
            change_call(drive, call, |own| own.transcript = Some(transcript))
        }
        Event::Spent { call, spent } => change_call(drive, call, |own| own.spent = Some(spent)),
        Event::Called { stage, end } => change_latest(drive, stage, |own| {
            let Some(call) = own.calls.last_mut() else {
                return;
            };
            own.needs_setup &= !(call.job == Job::Setup
                && matches!(&end.reply, CallReply::Exit(exit) if exit.has_passed()));
            (call.end, own.is_calling) = (Some(*end), false);
        }),
        Event::Failed { stage, failure } => change_latest(drive, stage, |own| {
            own.state = AttemptState::Failed(failure)
        }),
        Event::Dropped { stage, cause } => {
            change_latest(drive, stage, |own| own.state = AttemptState::Dropped(cause));
            attempts_at(drive, stage)
                .for_each(|own| own.is_discarded |= cause == DropCause::Conflict);
        }
        Event::Landed { node, commit } => {
            let order = drive
                .attempts
                .iter()
                .filter(|own| own.landing().is_some())
                .count() as u32
                + 1;
            change_latest(drive, Some(node), |own| {
                own.state = AttemptState::Landed(Landing { order, commit })
            });
            drive.finished.insert(node);
            drive.pending = None;
        }
        Event::Saved(name) => drive
            .saved
            .extend((!drive.saved.contains(&name)).then_some(name)),
        Event::Closed(closing) => {
            forget_driver(drive);
            (drive.pending, drive.closing) = (closing.pending.clone(), Some(*closing));
        }
    }
}

fn forget_driver(drive: &mut RunLog) {
    for own in drive
        .attempts
        .iter_mut()
        .filter(|own| own.state == AttemptState::Open)
        .map(Arc::make_mut)
    {
        (own.is_prepared, own.is_calling) = (false, false);
    }
}

fn begin(drive: &mut RunLog, stage: Stage, tier: Tier, in_lane: bool, rewinds: bool) {
    drive.pending.take_if(|_| rewinds);
    let mut number = 1;
    for earlier in attempts_at(drive, stage).filter(|own| own.counts) {
        number += u32::from(earlier.failure().is_some());
        earlier.is_discarded |= rewinds;
    }
    drive.attempts.push(Arc::new(Attempt {
        round: drive.round,
        stage,
        number,
        tier,
        in_lane,
        rewinds,
        head: None,
        is_prepared: false,
        needs_setup: false,
        beside: vec![],
        calls: vec![],
        is_calling: false,
        state: AttemptState::Open,
        counts: true,
        is_approved: false,
        is_discarded: false,
        is_rolled_back: false,
    }));
}

/// Takes a decision that was carried out. `version` is the run's own entry in it.
pub fn decide(shared: &mut Arc<RunLog>, decision: &Decision, version: &RunVersion) {
    let before = shared.clone();
    match (&decision.act, &before.before_rollback) {
        (Act::Resume { .. }, _) => resume(Arc::make_mut(shared), Ruling::SentBack),
        (Act::Defer { finding }, _) => {
            let why = decision.why.clone().unwrap_or_default();
            resume(
                Arc::make_mut(shared),
                Ruling::Deferred {
                    finding: finding.clone(),
                    why,
                },
            );
        }
        (Act::Accept { limit }, _) => {
            let instead = decision.why.clone().or(limit.instead.clone());
            resume(
                Arc::make_mut(shared),
                Ruling::Accepted(EnvironmentLimit {
                    instead,
                    ..EnvironmentLimit::clone(limit)
                }),
            );
        }
        (Act::Allow { node }, _) => allow(Arc::make_mut(shared), *node),
        (Act::Raise { scope, cap }, _) => {
            let drive = Arc::make_mut(shared);
            drive.cap = if *scope == CapScope::Run {
                *cap
            } else {
                drive.cap
            };
            drive
                .closing
                .take_if(|closing| matches!(closing.ending, Ending::Capped(_)));
        }
        (Act::Note, _) => Arc::make_mut(shared).overrides += 1,
        (Act::Rollback { .. }, _) => {
            let drive = Arc::make_mut(shared);
            roll_back(drive, decision.at, &version.dropped);
            drive.before_rollback = Some((decision.id.clone(), before.clone()));
        }
        (
            Act::Undo {
                decision: undone, ..
            },
            Some((rollback, earlier)),
        ) if undone == rollback => {
            *shared = Arc::new(RunLog {
                notes: before.notes.clone(),
                ..RunLog::clone(earlier)
            });
        }
        _ => {}
    }
    if matches!(
        decision.act,
        Act::Resume { .. } | Act::Allow { .. } | Act::Note
    ) {
        Arc::make_mut(shared).notes.extend(decision.why.clone());
    }
}

/// Only the stage that the operator was shown is renewed: another may have halted beside it.
fn resume(drive: &mut RunLog, ruling: Ruling) {
    drive.before_rollback = None;
    let stage = match drive.closing.take().map(|closing| closing.ending) {
        None
        | Some(
            Ending::Stopped
            | Ending::Capped(_)
            | Ending::Asks(StepApproval {
                is_before: true, ..
            }),
        ) => return,
        Some(Ending::RolledBack) => return drive.first_round = drive.round,
        Some(Ending::Halted { stage, .. }) => stage,
        Some(Ending::Asks(StepApproval { node, .. })) => {
            change_latest(drive, Some(node), |own| {
                own.state = AttemptState::Dropped(DropCause::SentBack)
            });
            Some(node)
        }
        Some(ending @ (Ending::Passed(_) | Ending::Failed(_))) => {
            next_round(
                drive,
                if let Ending::Failed(why) = ending {
                    Some(why)
                } else {
                    None
                },
            );
            None
        }
    };
    attempts_at(drive, stage).for_each(|own| own.counts = false);
    drive.rulings.push((drive.attempts.len(), ruling));
    drive.first_round = drive.round;
    drive.overrides += 1;
}

/// An approval is good for the one question that was open, and is used up by it.
fn allow(drive: &mut RunLog, node: u32) {
    let asks_so = |closing: &mut Closing| matches!(&closing.ending, Ending::Asks(asked) if asked.node == node);
    match drive.closing.take_if(asks_so).map(|closing| closing.ending) {
        Some(Ending::Asks(StepApproval {
            is_before: true, ..
        })) => drop(drive.allowed.insert(node)),
        Some(_) => change_latest(drive, Some(node), |own| own.is_approved = true),
        None => {}
    }
}

fn roll_back(drive: &mut RunLog, at: Time, dropped: &[DroppedAttempt]) {
    let is_dropped = |position| {
        dropped
            .iter()
            .any(|own| own.fingerprint == fingerprint(position))
    };
    let positions = 0..drive.attempts.len();
    drive.round = positions
        .filter(|at| is_dropped(*at))
        .map(|at| drive.attempts[at].round)
        .fold(drive.round, u32::min);
    for (position, own) in drive.attempts.iter_mut().enumerate() {
        if is_dropped(position) || (own.stage.is_none() && own.round >= drive.round) {
            Arc::make_mut(own).is_rolled_back = true;
        }
    }
    drive.finished = drive.landed().filter_map(|own| own.stage).collect();
    drive.allowed.clear();
    drive.pending = None;
    drive.rollbacks += 1;
    drive.overrides += 1;
    let tip = drive
        .closing
        .take()
        .map_or_else(|| drive.spec.start.commit.clone(), |closing| closing.tip);
    drive.closing = Some(Closing {
        at,
        ending: Ending::RolledBack,
        tip,
        has_work: false,
        pending: None,
        remarks: vec![],
    });
}

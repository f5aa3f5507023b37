//! Applies a person's decision to a driven run's log. Like the rest of the fold, it only keeps count.

use std::sync::Arc;

use super::fold::{attempts_at, begin_rework, begin_round, note_resume, recount};
use crate::model::{
    Act, Attempt, AttemptState, CapScope, Closing, DropCause, DroppedAttempt, Ending,
    EnvironmentLimit, ObjectId, Resumption, ReworkCause, Ruling, RulingKind, RunDecision, RunLog,
    Settled, Settlement, Stage, Time, UndoableDecision,
};

pub(super) fn apply(log: &mut RunLog, at: Time, decision: RunDecision) {
    // A decision that was cut off is written again when it is settled.
    if log.decision_ids.contains(&decision.id) {
        return;
    }
    if matches!(decision.act, Act::Rollback { .. } | Act::Update { .. }) {
        log.undoable = Some(UndoableDecision {
            decision_id: decision.id.clone(),
            before: Arc::new(log.clone()),
        });
    }
    settle(log, at, &decision);
    match decision.act {
        Act::Resume(resumption) => resume(log, at, resumption, decision.why),
        Act::Update { base, base_tip } => {
            log.closing = None;
            let commit = base_tip;
            begin_rework(log, ReworkCause::Update { base, commit });
            log.notes.extend(decision.why);
        }
        Act::Finish => {
            log.closing = None;
            log.overrides += 1;
            log.undoable = None;
            begin_rework(log, ReworkCause::Halt);
        }
        Act::Edit { criteria } => {
            if let Some(attempt) = unapproved_attempt(log) {
                attempt.edited_criteria = Some(criteria);
            }
        }
        Act::Defer { finding } => {
            let why = decision.why.unwrap_or_default();
            reopen(log, RulingKind::Deferred { finding, why });
        }
        Act::Accept { limit } => {
            let instead = decision.why.or(limit.instead.clone());
            let limit = EnvironmentLimit { instead, ..*limit };
            reopen(log, RulingKind::Accepted(limit));
        }
        Act::Allow { stage } => {
            let note = as_reply(log, decision.why);
            approve_step(log, stage);
            log.notes.extend(note);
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
        Act::Rollback { .. } => roll_back(log, at, &decision.dropped),
        Act::Undo {
            decision: undone, ..
        } => undo(log, at, &undone),
        Act::Approve { .. }
        | Act::Reject { .. }
        | Act::Dismiss
        | Act::Permit { .. }
        | Act::Deny
        | Act::Propose { .. } => {}
    }
    log.decision_ids.push(decision.id);
}

fn settle(log: &mut RunLog, at: Time, decision: &RunDecision) {
    let how = match &decision.act {
        Act::Approve { .. } => Some(Settled::Merged),
        Act::Reject { .. } => Some(Settled::Rejected),
        Act::Dismiss => Some(Settled::Dismissed),
        Act::Undo {
            decision: undone, ..
        } => {
            log.settlement
                .take_if(|settlement| settlement.decision_id == *undone);
            return;
        }
        Act::Note | Act::Permit { .. } | Act::Deny | Act::Propose { .. } => return,
        _ => None,
    };
    log.settlement = how.map(|how| Settlement {
        decision_id: decision.id.clone(),
        at,
        how,
    });
}

fn resume(log: &mut RunLog, at: Time, resumption: Resumption, note: Option<String>) {
    let Resumption {
        amends,
        doubts,
        comments,
        ..
    } = resumption;
    let note = as_reply(log, note);
    if amends {
        log.closing = None;
        log.undoable = None;
        let note = note.clone();
        begin_rework(log, ReworkCause::SentBack { note, doubts });
        overrule(log, RulingKind::SentBack);
    } else {
        let had_passed = matches!(log.ending(), Some(Ending::Passed(_)));
        reopen(log, RulingKind::SentBack);
        if had_passed {
            log.unmet = doubts;
        }
    }
    log.notes.extend(note);
    for comment in comments {
        add_ruling(log, RulingKind::Commented { comment, at });
    }
}

/// A note that answers a maker's question is kept with that, since later agents never saw it asked.
fn as_reply(log: &RunLog, note: Option<String>) -> Option<String> {
    match log.ending() {
        Some(Ending::Asks(step)) if step.is_question => {
            note.map(|note| format!("To the question “{}”: {note}", step.need.why))
        }
        _ => note,
    }
}

/// Only the stage that the operator was shown gets a fresh count of attempts, since another may
/// have halted beside it.
fn reopen(log: &mut RunLog, ruling: RulingKind) {
    // An update can still be undone after its resolution was resumed.
    if !matches!(log.pending_rework(), Some(rework) if matches!(rework.stage, Stage::Update(_))) {
        log.undoable = None;
    }
    note_resume(log);
    if let Some(unapproved) = unapproved_attempt(log) {
        unapproved.state = AttemptState::Dropped(DropCause::SentBack);
    }
    let Some(closing) = log.closing.take() else {
        return;
    };
    let stage = match closing.ending {
        Ending::Stopped | Ending::Capped(_) | Ending::Waits(_) => return,
        Ending::Asks(approval) if approval.is_before => return,
        Ending::RolledBack => {
            log.first_counted_round = log.round;
            return;
        }
        Ending::Halted {
            stage: Stage::Leftover(_),
            ..
        } => {
            // Only a maker can mend what could not be committed, so the run goes on where it was.
            log.reworks.pop();
            let mut attempts = log.standing_attempts().rev().map(|attempt| attempt.stage);
            let before = attempts.find(|stage| !matches!(stage, Stage::Leftover(_)));
            before.unwrap_or(Stage::ExitCriteria)
        }
        Ending::Halted { stage, .. } => stage,
        Ending::Asks(approval) if approval.stage == Stage::ExitCriteria => {
            // The final reviewer has asked for a person, and only a maker can act on their answer.
            begin_rework(log, ReworkCause::Objection(approval.need.why));
            approval.stage
        }
        Ending::Asks(approval) => approval.stage,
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
    overrule(log, ruling);
}

fn overrule(log: &mut RunLog, ruling: RulingKind) {
    add_ruling(log, ruling);
    log.first_counted_round = log.round;
    log.overrides += 1;
}

fn add_ruling(log: &mut RunLog, kind: RulingKind) {
    log.rulings.push(Ruling {
        from_attempt: log.last_attempt_id.next(),
        kind,
    });
}

/// The attempt whose work waits at a step gate.
fn unapproved_attempt(log: &mut RunLog) -> Option<&mut Attempt> {
    let stage = match log.ending()? {
        Ending::Asks(approval) if !approval.is_before => approval.stage,
        _ => return None,
    };
    attempts_at(log, stage)
        .next()
        .filter(|attempt| attempt.is_open())
}

/// An approval answers the one question that was open, and is used up by it.
fn approve_step(log: &mut RunLog, stage: Stage) {
    let Some(Ending::Asks(approval)) = log.ending() else {
        return;
    };
    if approval.stage != stage {
        return;
    }
    let is_question = approval.is_question;
    if approval.is_before {
        log.allowed_nodes.extend(stage.node());
    } else if let Some(attempt) = unapproved_attempt(log) {
        if is_question {
            attempt.state = AttemptState::Dropped(DropCause::Answered);
        } else {
            attempt.is_approved = true;
        }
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

    let landed: Vec<_> = log.landed_attempts().map(|attempt| attempt.stage).collect();
    recount(log);
    log.reworks.retain(|rework| landed.contains(&rework.stage));
    log.allowed_nodes.clear();
    log.pending = None;
    log.rollbacks += 1;
    log.overrides += 1;
    let (tip, records) = match log.closing.take() {
        Some(closing) => (closing.tip, closing.records),
        None => (log.spec.start.commit.clone(), None),
    };
    log.closing = Some(rolled_back(at, tip, records));
}

fn rolled_back(at: Time, tip: ObjectId, records: Option<ObjectId>) -> Closing {
    Closing {
        at,
        ending: Ending::RolledBack,
        tip,
        records,
        has_work: false,
        pending: None,
        remarks: vec![],
    }
}

/// Puts the run back as it was before a rollback or an update. Notes that were left since then
/// stay, and so do the attempts, which were paid for.
fn undo(log: &mut RunLog, at: Time, decision_id: &str) {
    let Some(undoable) = log
        .undoable
        .take_if(|undoable| undoable.decision_id == decision_id)
    else {
        return;
    };
    let mut before = Arc::unwrap_or_clone(undoable.before);
    for mut attempt in log.attempts.drain(..) {
        if attempt.id > before.last_attempt_id {
            Arc::make_mut(&mut attempt).is_rolled_back = true;
            before.attempts.push(attempt);
        }
    }
    if before.spec.has_adopted_branch && before.closing.is_none() && before.reworks.is_empty() {
        // The run was started for the update alone.
        before.closing = Some(rolled_back(at, before.spec.start.commit.clone(), None));
    }
    *log = RunLog {
        last_attempt_id: log.last_attempt_id,
        last_call_id: log.last_call_id,
        cap: log.cap,
        notes: std::mem::take(&mut log.notes),
        saved_refs: std::mem::take(&mut log.saved_refs),
        decision_ids: std::mem::take(&mut log.decision_ids),
        ..before
    };
}

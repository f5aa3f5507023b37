//! Decides what follows a failed attempt or a rate limit: a retry, a wait or a halt.

use chrono::TimeDelta;

use crate::model::{
    Attempt, Failure, FailureClass, MAX_ATTEMPTS, ReworkCause, RunLog, Tier, Time, TrackedFinding,
};
use crate::rules::findings;
use crate::rules::signals::{self, StopSignal};

/// After a rate limit the call is made again this often, and each wait is twice the one before.
pub const MAX_BACKOFFS: usize = 3;

/// After those, the call waits this often for the time at which the agent says that the limit lifts.
/// An agent that kept naming a later time would otherwise wait for ever.
pub const MAX_WAITS: usize = 3;

/// A weekly limit is waited out, and nothing longer.
const MAX_WAIT: TimeDelta = TimeDelta::days(8);

/// Whether no retry of such a failure could be safe, so that a person must look at it.
pub fn halts_at_once(class: FailureClass) -> bool {
    matches!(
        class,
        FailureClass::Security | FailureClass::Permission | FailureClass::Architecture
    )
}

/// Whether the work of such a failure cannot be built on. The next attempt starts afresh, and is
/// reviewed with suspicion.
pub fn discards_work(class: FailureClass) -> bool {
    class == FailureClass::Hallucination
}

#[derive(Debug, PartialEq)]
pub enum Route {
    /// The run halts, because the stage has done this, as in "failed four times".
    Halt(&'static str),
    /// The run halts, because it is getting nowhere.
    Signal(StopSignal),
    Retry {
        tier: Tier,
        rewinds: bool,
    },
}

/// Decides what follows a stage's latest attempt, which ended in `failure`.
pub fn route(log: &RunLog, failed: &Attempt, failure: &Failure) -> Route {
    if halts_at_once(failure.class) {
        return Route::Halt("needs a person");
    }
    if failure.class == FailureClass::RateLimit {
        return Route::Halt("is still rate limited");
    }
    let counted: Vec<_> = log
        .attempts_at(failed.stage)
        .filter(|attempt| attempt.is_counted)
        .collect();
    if let Some(signal) = stop_signal(log, &counted) {
        return Route::Signal(signal);
    }
    if has_nothing_left_to_answer(log, failed) {
        return Route::Halt("could not meet the reviewer's objection");
    }
    let failures: Vec<_> = counted.into_iter().filter_map(Attempt::failure).collect();
    if failures.len() >= MAX_ATTEMPTS as usize {
        return Route::Halt("failed four times");
    }

    // An objection or a second mistake of logic calls for a stronger model. A second objection
    // also shows that the work so far is not worth building on.
    let objections = failures
        .iter()
        .filter(|failure| failure.is_objection())
        .count();
    let logic_mistakes = failures
        .iter()
        .filter(|failure| is_logic_mistake(failure))
        .count();
    let escalates = failure.is_objection() || (is_logic_mistake(failure) && logic_mistakes >= 2);
    Route::Retry {
        tier: if escalates {
            failed.tier.up()
        } else {
            failed.tier
        },
        rewinds: (failure.is_objection() && objections == 2) || discards_work(failure.class),
    }
}

/// An amendment that only answers a review has no other work to go on with, once all that the
/// reviewer still objects to has been set aside.
fn has_nothing_left_to_answer(log: &RunLog, failed: &Attempt) -> bool {
    let cause = log.rework_at(failed.stage).map(|rework| &rework.cause);
    let (Some(ReworkCause::Objection(_)), Some(review)) = (cause, failed.reviews().next_back())
    else {
        return false;
    };
    let tracked = findings::track(log);
    let left_open = findings::left_open_by(review, &tracked, failed.stage);
    !left_open.is_empty()
        && left_open
            .into_iter()
            .all(|finding| finding.is_some_and(TrackedFinding::is_set_aside))
}

fn is_logic_mistake(failure: &Failure) -> bool {
    failure.class == FailureClass::Logic && !failure.is_objection()
}

/// Compares the last two failures among the attempts.
fn stop_signal(log: &RunLog, attempts: &[&Attempt]) -> Option<StopSignal> {
    let findings = findings::track(log);
    let mut setbacks = attempts
        .iter()
        .rev()
        .filter_map(|attempt| signals::of_driven(log, &findings, attempt));
    let last = setbacks.next()?;
    let before = setbacks.next()?;
    signals::signal(&before, &last)
}

/// When an attempt may make its next call.
pub enum CallTiming<'a> {
    Now,
    NotBefore(Time),
    /// This rate limit has been waited for long enough, and the attempt fails with it.
    GiveUp(&'a Failure),
}

pub fn timing_of_next_call(attempt: &Attempt, backoff: TimeDelta) -> CallTiming<'_> {
    let ended_calls = attempt.calls.iter().rev().filter(|call| call.end.is_some());
    let mut limits_in_a_row =
        ended_calls.map_while(|call| Some((call.rate_limit()?, call.ended_at()?)));
    let Some((limit, met_at)) = limits_in_a_row.next() else {
        return CallTiming::Now;
    };
    let earlier_limits = limits_in_a_row.count();
    if earlier_limits < MAX_BACKOFFS {
        return CallTiming::NotBefore(met_at + backoff * (1 << earlier_limits));
    }
    match limit.resets_at {
        Some(reset) if earlier_limits < MAX_BACKOFFS + MAX_WAITS && reset - met_at < MAX_WAIT => {
            CallTiming::NotBefore(reset.max(met_at + backoff))
        }
        _ => CallTiming::GiveUp(limit),
    }
}

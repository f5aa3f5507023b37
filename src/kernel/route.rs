//! Decides what follows a failed attempt, a rate limit or an outage: a retry, a wait or a halt.

use chrono::TimeDelta;

use crate::model::{
    Attempt, Failure, FailureClass, ReworkCause, RunLog, Tier, Time, TrackedFinding,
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

/// The waits for a server add up to this. They are added up and not read off the clock, so a night
/// of sleep uses up only the wait that it falls in.
const OUTAGE_PATIENCE: TimeDelta = TimeDelta::minutes(30);

/// Those waits double up to this, so that a run goes on soon after its server is back.
const MAX_OUTAGE_WAIT: TimeDelta = TimeDelta::minutes(2);

/// Waits of no length would never add up. With any other `backoff`, the patience ends first.
pub const MAX_OUTAGE_WAITS: usize = 24;

/// Whether no retry of such a failure could be safe, so that a person must look at it.
pub fn halts_at_once(class: FailureClass) -> bool {
    matches!(
        class,
        FailureClass::Security | FailureClass::Permission | FailureClass::Architecture
    )
}

/// Whether an item that fails so halts the whole run. Any other is set aside, and the rest go on.
pub fn halts_a_list(failure: &Failure) -> bool {
    matches!(
        failure.class,
        FailureClass::Security | FailureClass::RateLimit
    ) || failure.is_outage()
}

/// Whether the work of such a failure cannot be built on. The next attempt starts afresh, and is
/// reviewed with suspicion.
pub fn discards_work(class: FailureClass) -> bool {
    class == FailureClass::Hallucination
}

#[derive(Debug, PartialEq)]
pub enum Route {
    /// The run halts, because the stage has done this, as in "failed four times".
    Halt(String),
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
        return Route::Halt("needs a person".into());
    }
    if failure.class == FailureClass::RateLimit {
        return Route::Halt("is still rate limited".into());
    }
    // A child has had attempts of its own, and another would cost as much again.
    if failed.child.is_some() {
        return Route::Halt("failed".into());
    }
    let counted: Vec<_> = log
        .attempts_at(failed.stage)
        .filter(|attempt| attempt.is_counted)
        .collect();
    if let Some(signal) = stop_signal(log, &counted) {
        return Route::Signal(signal);
    }
    if has_nothing_left_to_answer(log, failed) {
        return Route::Halt("could not meet the reviewer's objection".into());
    }
    let failures: Vec<_> = counted.into_iter().filter_map(Attempt::failure).collect();
    if failures.len() >= log.max_attempts(failed.stage) as usize {
        return Route::Halt(match failures.len() {
            1 => "failed".into(),
            2 => "failed twice".into(),
            3 => "failed three times".into(),
            4 => "failed four times".into(),
            times => format!("failed {times} times"),
        });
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
    /// This outage has been waited for long enough. The run halts and the attempt stays open, so
    /// that a resume repeats no call that was paid for.
    Halt(&'a Failure),
}

pub fn timing_of_next_call(attempt: &Attempt, backoff: TimeDelta) -> CallTiming<'_> {
    let calls = attempt.calls.iter().enumerate().rev();
    let in_a_row: Vec<_> = calls
        .filter(|(_, call)| call.end.is_some())
        .map_while(|(index, call)| Some((index, call.interruption()?, call.ended_at()?)))
        .collect();
    let Some(&(_, last, met_at)) = in_a_row.first() else {
        return CallTiming::Now;
    };
    if !last.is_outage() {
        let limits = in_a_row
            .iter()
            .filter(|(_, failure, _)| !failure.is_outage());
        return after_rate_limit(last, met_at, limits.count() - 1, backoff);
    }

    let outages = in_a_row.iter().take_while(|(index, failure, _)| {
        failure.is_outage() && *index >= attempt.calls_before_resume
    });
    let Some(earlier_outages) = outages.count().checked_sub(1) else {
        return CallTiming::Now;
    };
    match outage_waits(backoff).get(earlier_outages) {
        Some(wait) => CallTiming::NotBefore(met_at + *wait),
        None => CallTiming::Halt(last),
    }
}

fn after_rate_limit(
    limit: &Failure,
    met_at: Time,
    earlier_limits: usize,
    backoff: TimeDelta,
) -> CallTiming<'_> {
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

/// All the waits that one outage gets, in order.
fn outage_waits(backoff: TimeDelta) -> Vec<TimeDelta> {
    let mut waits = Vec::new();
    let mut time_left = OUTAGE_PATIENCE;
    let mut wait = backoff;
    while time_left > TimeDelta::zero() && waits.len() < MAX_OUTAGE_WAITS {
        waits.push(wait.min(time_left));
        time_left -= wait;
        wait = (wait * 2).min(MAX_OUTAGE_WAIT.max(backoff));
    }
    waits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_waits_for_a_server_double_and_add_up_to_half_an_hour() {
        let seconds = |backoff| -> Vec<_> {
            let waits = outage_waits(TimeDelta::seconds(backoff));
            waits.iter().map(TimeDelta::num_seconds).collect()
        };
        assert_eq!(seconds(2)[..8], [2, 4, 8, 16, 32, 64, 120, 120]);
        for backoff in [1, 2, 7, 600, 65_535] {
            assert_eq!(seconds(backoff).iter().sum::<i64>(), 1_800, "{backoff}");
        }
        assert_eq!(seconds(0), [0; MAX_OUTAGE_WAITS]);
    }
}

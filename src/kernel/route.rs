//! What follows a failed attempt: one table of the failure classes, and six rules in order.

use chrono::TimeDelta;

use crate::model::{Attempt, Failure, FailureClass, MAX_ATTEMPTS, RunLog, Tier, Time};
use crate::record::findings;
use crate::rules::signals::{self, Signal};

pub const MAX_BACKOFFS: usize = 3;
/// An agent that keeps naming a later time would otherwise wait for ever.
pub const MAX_WAITS: usize = 3;
const LONGEST_WAIT: TimeDelta = TimeDelta::days(8);

pub struct Handling {
    /// No retry could be safe.
    pub halts: bool,
    /// The attempt's work cannot be built on, and the next is reviewed with suspicion.
    pub discards: bool,
    /// What the next attempt is told.
    pub advice: &'static str,
}

pub fn handling(class: FailureClass) -> Handling {
    use FailureClass::*;
    let advice = match class {
        Syntax => "Correct just that mistake, and end with an answer in the form given below.",
        Logic => "Think it through afresh from this critique. Do not repeat the same change.",
        Architecture => {
            "A person has looked at the conflict with the architecture. Follow their note."
        }
        Security => {
            "A person has looked at the security matter. Follow their note, and go no further than it allows."
        }
        Dependency => {
            "Pin or resolve the dependency. If that cannot be done, report a finding and answer SKIPPED."
        }
        ContextOverflow => "Read and print less, and take the node in smaller slices.",
        Tool => {
            "Try the tool once more. If it fails again, use another, and say so in your summary."
        }
        RateLimit => "The limit may have lifted. Go on from where the work stands.",
        Timeout => {
            "Split the work into small steps, and keep what is already done. Start nothing that never ends."
        }
        Permission => {
            "A person has looked at it. Follow their note, and never widen your own permissions."
        }
        Hallucination => {
            "That work was discarded. Confirm each file, name and result by looking before you rely on it."
        }
        Workflow => "Go on from the last checkpoint and do this node only.",
        Memory => {
            "Rebuild what you know from the files and the summaries here, and not from recall."
        }
    };
    Handling {
        halts: matches!(class, Security | Permission | Architecture),
        discards: class == Hallucination,
        advice,
    }
}

#[derive(Debug, PartialEq)]
pub enum Route {
    Halt(&'static str),
    Signal(Signal),
    Retry { tier: Tier, rewinds: bool },
}

/// `last` is the stage's latest attempt, which ended in `failure` and still counts.
pub fn route(drive: &RunLog, last: &Attempt, failure: &Failure) -> Route {
    let counted = drive
        .attempts_at(last.stage)
        .filter(|own| own.counts)
        .filter_map(Attempt::failure);
    let failures: Vec<_> = counted.collect();
    let signal = || {
        let tracked = findings::track(drive);
        let is_counted = |own: &Attempt| {
            own.counts && !own.is_rolled_back && (own.round, own.stage) == (last.round, last.stage)
        };
        let positions = (0..drive.attempts.len())
            .rev()
            .filter(|at| is_counted(&drive.attempts[*at]));
        let mut setbacks = positions.filter_map(|at| signals::of_driven(drive, &tracked, at));
        setbacks
            .next()
            .zip(setbacks.next())
            .and_then(|(last, before)| signals::signal(&before, &last))
    };
    let is_logic = |own: &Failure| own.class == FailureClass::Logic && !own.is_objection;
    match signal() {
        _ if handling(failure.class).halts => Route::Halt("needs a person"),
        _ if failure.class == FailureClass::RateLimit => Route::Halt("is still rate limited"),
        Some(signal) => Route::Signal(signal),
        _ if failures.len() >= MAX_ATTEMPTS as usize => Route::Halt("failed four times"),
        _ => {
            let is_second_objection =
                failure.is_objection && failures.iter().filter(|own| own.is_objection).count() == 2;
            let escalates = failure.is_objection
                || (is_logic(failure) && failures.iter().filter(|own| is_logic(own)).count() >= 2);
            Route::Retry {
                tier: if escalates { last.tier.up() } else { last.tier },
                rewinds: is_second_objection || handling(failure.class).discards,
            }
        }
    }
}

/// When the attempt's next call may start, or the rate limit that is no longer waited out.
pub fn after_rate_limits(own: &Attempt, backoff: TimeDelta) -> Result<Option<Time>, &Failure> {
    let ended = own
        .calls
        .iter()
        .rev()
        .filter_map(|call| Some((call, call.end.as_ref()?)));
    let mut limited = ended.map_while(|(call, end)| {
        Some((
            call.began + TimeDelta::milliseconds(end.millis as i64),
            call.rate_limit()?,
        ))
    });
    let Some((at, failure)) = limited.next() else {
        return Ok(None);
    };
    let earlier = limited.count();
    match failure.resets_at {
        _ if earlier < MAX_BACKOFFS => Ok(Some(at + backoff * (1 << earlier))),
        Some(reset) if earlier < MAX_BACKOFFS + MAX_WAITS && reset - at < LONGEST_WAIT => {
            Ok(Some(reset.max(at + backoff)))
        }
        _ => Err(failure),
    }
}

//! Puts a driven run's events into single lines, for someone who follows the run at a shell prompt.

use chrono::Local;

use super::{amendment_cause, stage_title, update_conflicts};
use crate::model::{
    Attempt, Call, CallReply, DropCause, Event, Failure, NewAttempt, NodeResult, ReviewVerdict,
    RunLog, Stage, first_line, one_line, score, truncate,
};
use crate::record::trace::TracedCall;

const MAX_SUMMARY_BYTES: usize = 160;
const MAX_FAILURE_BYTES: usize = 300;

/// Returns the line for an event that `log` already includes, or `None` if it says nothing new.
pub fn event(log: &RunLog, event: &Event) -> Option<String> {
    let line = match event {
        Event::Round { round, unmet } => format!("\nRound {round}, since {}", first_line(unmet)),
        Event::Attempt(new_attempt) => attempt_title(log, new_attempt)?,
        Event::Calling {
            attempt,
            not_before: Some(time),
            ..
        } => {
            let time = time.with_timezone(&Local).format("%F %T");
            let attempt = log.attempt(*attempt)?;
            let text = if attempt.interruption().is_some_and(Failure::is_outage) {
                format!("waits for the server until {time}")
            } else {
                format!("waits until {time}")
            };
            detail(attempt, &text)
        }
        Event::Called { call, .. } => {
            let (attempt, call) = log.call(*call)?;
            detail(attempt, &call_result(attempt, call))
        }
        Event::Failed { attempt, failure } => {
            let attempt = log.attempt(*attempt)?;
            detail(attempt, &failure_text(attempt, failure))
        }
        Event::Prepared(preparation) => {
            let attempt = log.attempt(preparation.attempt)?;
            detail(
                attempt,
                &format!("merged with {}", update_conflicts(attempt)?),
            )
        }
        Event::Dropped {
            attempt,
            cause: DropCause::Unsure,
        } => {
            let needed = score(log.definition().threshold);
            let text = format!("under the {needed} needed, so a maker is to settle its unknowns");
            detail(log.attempt(*attempt)?, &text)
        }
        Event::Dropped { attempt, cause } => detail(
            log.attempt(*attempt)?,
            &format!("given up ({cause}), and done again"),
        ),
        Event::Landed {
            attempt,
            commit,
            is_held,
        } => {
            let attempt = log.attempt(*attempt)?;
            let text = if *is_held {
                "✓ a hook refuses the failing test, so it goes in the next node's commit".into()
            } else if attempt.start_commit.as_ref() == Some(commit) {
                "✓ nothing to commit".into()
            } else {
                format!("✓ {}", commit.short())
            };
            detail(attempt, &text)
        }
        Event::Saved(ref_name) => format!("     saved as {ref_name}"),
        _ => return None,
    };
    Some(line)
}

/// Each line starts with its node's number, since nodes that run side by side take turns to print.
fn margin(stage: Stage) -> String {
    match stage {
        Stage::Node(number) => format!("{number:>2}"),
        _ => "  ".into(),
    }
}

/// Indents a line under the title of its attempt.
fn detail(attempt: &Attempt, text: &str) -> String {
    format!("{}   {text}", margin(attempt.stage))
}

fn attempt_title(log: &RunLog, new_attempt: &NewAttempt) -> Option<String> {
    let title = stage_title(log, new_attempt.stage);
    let number = log.attempt(new_attempt.attempt)?.number;

    let mut line = format!("{} {title}", margin(new_attempt.stage));
    if number > 1 {
        line += &format!(", attempt {number}");
    }
    if new_attempt.rewinds {
        line += ", after a rewind";
    }
    if number == 1
        && let Some(cause) = log.rework_at(new_attempt.stage).and_then(amendment_cause)
    {
        line += &format!(", since {}", truncate(&cause, MAX_FAILURE_BYTES));
    }
    Some(line)
}

/// Returns words such as `maker (mid): PASS 0.90, 41s. Fixed the total`.
fn call_result(attempt: &Attempt, call: &Call) -> String {
    let traced = TracedCall::new(attempt, call);
    let confidence = traced
        .confidence
        .map(|stated| format!(" {}", score(stated)))
        .unwrap_or_default();
    format!(
        "{}: {}{confidence}, {}. {}",
        traced.job_and_tier(),
        traced.result,
        traced.duration(),
        truncate(&traced.summary, MAX_SUMMARY_BYTES)
    )
}

fn failure_text(attempt: &Attempt, failure: &Failure) -> String {
    // The line for the last call has given the reason, unless that call seemed to go well.
    let has_gone_well = match attempt.calls.last().and_then(Call::reply) {
        Some(CallReply::Answer(answer)) => !matches!(answer.result, NodeResult::Failed(_)),
        Some(CallReply::Exit(exit)) => exit.has_passed(),
        Some(CallReply::Review(review)) => review.verdict == ReviewVerdict::Pass,
        None => true,
        _ => false,
    };
    if has_gone_well {
        let why = one_line(&failure.text);
        format!("✗ {}: {}", failure.class, truncate(&why, MAX_FAILURE_BYTES))
    } else {
        format!("✗ {}", failure.class)
    }
}

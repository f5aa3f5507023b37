//! Puts a driven run's events into single lines, for someone who follows the run at a shell prompt.

use chrono::Local;

use super::{ANSWERED, MISSED, amendment_cause, stage_title, update_conflicts};
use crate::model::{
    Attempt, Call, CallReply, DropCause, Event, Failure, Job, NewAttempt, NodeKind, NodeResult,
    ObjectId, PassOutcome, ReviewVerdict, RunLog, Stage, count, first_line, list_some, one_line,
    score, truncate,
};
use crate::pages::lists::short_id;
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
        Event::Dropped { attempt, cause } => {
            detail(log.attempt(*attempt)?, &drop_text(log, *cause))
        }
        Event::Landed {
            attempt,
            commit,
            is_held,
        } => {
            let attempt = log.attempt(*attempt)?;
            detail(attempt, &landing_text(log, attempt, commit, *is_held)?)
        }
        Event::Listed { attempt, items } => {
            let ids: Vec<_> = items.iter().map(|item| item.id.as_str()).collect();
            let text = format!("{}: {}", count(ids.len(), "item"), list_some(&ids));
            let text = truncate(text.trim_end_matches([':', ' ']), MAX_FAILURE_BYTES);
            detail(log.attempt(*attempt)?, &text)
        }
        Event::SetAside(attempt) => {
            let attempt = log.attempt(*attempt)?;
            detail(attempt, &set_aside_text(log, attempt))
        }
        Event::PassEnded { attempt, outcome } => pass_end(log, log.attempt(*attempt)?, outcome)?,
        Event::Calling {
            attempt,
            job: Job::Child,
            ..
        } => {
            let attempt = log.attempt(*attempt)?;
            detail(attempt, &awaited_text(attempt))
        }
        Event::Saved(ref_name) => format!("     saved as {ref_name}"),
        _ => return None,
    };
    Some(line)
}

fn awaited_text(attempt: &Attempt) -> String {
    match &attempt.child {
        Some(run) => format!(
            "waits for the child run {} of {}",
            short_id(run),
            run.loop_id()
        ),
        None => "waits for a child run".into(),
    }
}

fn drop_text(log: &RunLog, cause: DropCause) -> String {
    match cause {
        DropCause::Unsure => {
            let needed = score(log.definition().threshold);
            format!("under the {needed} needed, so a maker is to settle its unknowns")
        }
        DropCause::Missed => format!("○ {MISSED}"),
        DropCause::Answered => ANSWERED.into(),
        _ => format!("given up ({cause}), and done again"),
    }
}

/// Returns `None` for an attempt that has only listed items.
fn landing_text(
    log: &RunLog,
    attempt: &Attempt,
    commit: &ObjectId,
    is_held: bool,
) -> Option<String> {
    if attempt.items.is_some() {
        return None;
    }
    let kind = log.node_at(attempt.stage).map(|node| &node.kind);
    Some(if let Some(NodeKind::Skipped(why)) = kind {
        format!("– skipped: {}", truncate(why, MAX_FAILURE_BYTES))
    } else if is_held {
        "✓ a hook refuses the failing test, so it goes in the next node's commit".into()
    } else if log.has_work_at_childs_gate(attempt) {
        "✓ the work waits at the child's own merge gate".into()
    } else if attempt.start_commit.as_ref() == Some(commit) {
        "✓ nothing to commit".into()
    } else if let Some(gain) = attempt.measurements(Job::Measure).next_back() {
        format!("✓ {}, kept: {}", commit.short(), gain.summary())
    } else {
        format!("✓ {}", commit.short())
    })
}

fn set_aside_text(log: &RunLog, attempt: &Attempt) -> String {
    let items = log.items_of(attempt.stage.number());
    // An item stands below all that it needs, so one walk finds all that this one strands.
    let mut lost = Vec::from_iter(attempt.item.as_ref().map(|item| item.id.as_str()));
    for progress in &items {
        let mut needs = progress.item.needs.iter();
        if needs.any(|id| lost.contains(&id.as_str())) {
            lost.push(&progress.item.id);
        }
    }
    let mut text = "– set aside, and its work is rewound".to_owned();
    if let [_, stranded @ ..] = &lost[..]
        && !stranded.is_empty()
    {
        text += &format!(". That also sets aside {}", list_some(stranded));
    }
    text
}

fn pass_end(log: &RunLog, attempt: &Attempt, outcome: &PassOutcome) -> Option<String> {
    let repeat = log.definition().repeat_around(attempt.stage.number())?;
    let text = match outcome {
        PassOutcome::Again(why) => {
            let next = repeat.name_pass(attempt.pass.saturating_add(1));
            format!("{next}, since {}", first_line(why))
        }
        _ => format!("after {} it is {outcome}", repeat.name_pass(attempt.pass)),
    };
    let text = truncate(&text, MAX_FAILURE_BYTES);
    Some(format!(" ↻ {}: {text}", repeat.range()))
}

/// Each line starts with its node's number, since nodes that run side by side take turns to print.
fn margin(stage: Stage) -> String {
    match stage {
        Stage::Node(number) => format!("{number:>2}"),
        Stage::Item(node, item) => format!("{node:>2}.{item}"),
        _ => "  ".into(),
    }
}

/// Indents a line under the title of its attempt.
fn detail(attempt: &Attempt, text: &str) -> String {
    format!("{}   {text}", margin(attempt.stage))
}

fn attempt_title(log: &RunLog, new_attempt: &NewAttempt) -> Option<String> {
    // The end of a pass gets its line once it is decided.
    if matches!(new_attempt.stage, Stage::PassEnd(_)) {
        return None;
    }
    let title = stage_title(log, new_attempt.stage);
    let title = truncate(&title, MAX_FAILURE_BYTES);
    let number = log.attempt(new_attempt.attempt)?.number;

    let mut line = format!("{} {title}", margin(new_attempt.stage));
    if let Some(repeat) = log.definition().repeat_around(new_attempt.stage.number()) {
        line += &format!(", {}", repeat.name_pass(new_attempt.pass));
    }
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

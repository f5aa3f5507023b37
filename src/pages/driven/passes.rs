//! Shows how far a repeated range has come, what ends it, and how it has ended.

use crate::model::{PassOutcome, Repeat, RunLog, Stage, truncate};
use crate::pages::run::Detail;
use crate::pages::{MAX_ROW_BYTES, Page, Role, span};

/// The lines below a repeat's row start in this column, as the nodes' titles do.
const INDENT: usize = 6;

/// Names the pass of a range that has begun and not ended, as in `pass 3 of 5`.
pub(super) fn pass_under_way(log: &RunLog) -> Option<String> {
    let has_begun = |repeat: &Repeat| log.attempts_in(repeat).next().is_some();
    let mut repeats = log.repeats();
    let repeat = repeats.find(|repeat| has_begun(repeat) && !log.has_ended(repeat))?;
    Some(repeat.name_pass(log.pass_at(Stage::PassEnd(repeat.last))))
}

/// Says which pass a range is in and what ends it, as in `nodes 2–4: pass 3 of 5, until …`.
pub(in crate::pages) fn describe_repeat(log: &RunLog, repeat: &Repeat) -> String {
    let pass = match log.attempts_in(repeat).next() {
        Some(_) => repeat.name_pass(log.pass_at(Stage::PassEnd(repeat.last))),
        None if repeat.at_most == 1 => "1 pass".into(),
        None => format!("up to {} passes", repeat.at_most),
    };
    let until = match &repeat.until {
        Some(until) => until.to_string(),
        None => "a maker says that it is done".into(),
    };
    format!("{}: {pass}, until {until}", repeat.range())
}

pub(in crate::pages) fn outcome_role(outcome: &PassOutcome) -> Role {
    match outcome {
        PassOutcome::Met => Role::Good,
        PassOutcome::Unmet(_) => Role::Warn,
        PassOutcome::Again(_) | PassOutcome::Done | PassOutcome::Last => Role::Text,
    }
}

/// Adds the row of the repeat that ends at this node, with what came of its last pass or of each.
pub(in crate::pages) fn repeat_rows(page: &mut Page, log: &RunLog, node: u32, detail: Detail) {
    let Some(repeat) = log.repeats().find(|repeat| repeat.last == node) else {
        return;
    };
    let text = describe_repeat(log, repeat);
    page.hang(
        [span(format!("{:INDENT$}", "↻"), Role::Live)],
        [span(truncate(&text, MAX_ROW_BYTES), Role::Text)],
    );

    let mut ends: Vec<_> = log
        .attempts_in(repeat)
        .filter_map(|attempt| Some((attempt.pass, attempt.pass_outcome.as_ref()?)))
        .collect();
    if detail == Detail::Brief {
        ends = Vec::from_iter(ends.pop());
    }
    for (pass, outcome) in ends {
        page.labelled(
            format!("{:INDENT$}after pass {pass}: ", ""),
            truncate(&outcome.to_string(), MAX_ROW_BYTES),
            outcome_role(outcome),
        );
    }
}

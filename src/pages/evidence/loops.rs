//! What loopdeck saw of a run's measures, passes, items, child runs and panels. Each list is
//! bounded, and has what went wrong first.

use super::fact;
use crate::model::{
    Attempt, Ending, Gate, Measurement, NodeDef, ObjectId, Reservation, ReviewVerdict, RunLog,
    count, first_line, truncate,
};
use crate::pages::driven::{child_standing, describe_repeat, outcome_role};
use crate::pages::lists::{more, short_id};
use crate::pages::{MAX_ROW_BYTES, Page, Role, chart, head};
use crate::rules::{evidence, measure, writes};

const MAX_LISTED: usize = 10;
const MAX_TASK_BYTES: usize = 80;

/// Gives each gain in a line, for the top of a brief.
pub(in crate::pages) fn gains(page: &mut Page, gate: &Gate) {
    for log in gate.run_logs() {
        for node in measure::measured_nodes(log) {
            if let Some(benchmark) = &node.measure
                && let Some((commit, overall)) = evidence::overall_measurement(log, node.number)
                && overall.is_gain
                && is_shown(gate, commit)
            {
                let summary = overall.summary();
                let text = format!("Measured: {summary}, where {} is better", benchmark.better);
                fact(page, text, Role::Good);
            }
        }
    }
}

fn is_shown(gate: &Gate, commit: &ObjectId) -> bool {
    gate.work().is_some_and(|work| work.tip == *commit)
}

pub(super) fn loop_facts(page: &mut Page, gate: &Gate, log: &RunLog) {
    for node in measure::measured_nodes(log) {
        measured(page, gate, log, node);
    }
    if let Some(tampering) = writes::tampering(log) {
        fact(page, tampering, Role::Warn);
    }
    passes(page, log);
    items(page, log);
    children(page, log);
    panels(page, log);
    if let Some(Ending::Passed(reservations)) = log.ending()
        && reservations.contains(&Reservation::NotRepeated)
    {
        let why = Reservation::NotRepeated.explanation();
        fact(page, format!("each node ran once: {why}"), Role::Warn);
    }
}

fn measured(page: &mut Page, gate: &Gate, log: &RunLog, node: &NodeDef) {
    let (Some(benchmark), Some(baseline)) = (&node.measure, measure::baseline(log, node.number))
    else {
        return;
    };
    let trials = measure::trials(log, node.number);
    let (text, role) = match evidence::overall_measurement(log, node.number) {
        Some((commit, overall)) => describe_overall(gate, commit, overall),
        None if trials.iter().any(|trial| trial.is_kept) => {
            let text = "the kept changes have not been measured together on this commit";
            (text.into(), Role::Warn)
        }
        None => {
            let text = format!(
                "no gain was measured on the baseline of {}",
                baseline.summary()
            );
            (text, Role::Warn)
        }
    };
    fact(page, text, role);
    let command = measure::shown_command(log, benchmark);
    let command = truncate(&command, MAX_ROW_BYTES);
    let details = format!(
        "by `{command}`, where {} is better; {}",
        benchmark.better,
        chart::tally(&trials)
    );
    page.indented(2, details, Role::Dim);
}

fn describe_overall(gate: &Gate, commit: &ObjectId, overall: &Measurement) -> (String, Role) {
    let measured = format!("{} at {}", overall.summary(), commit.short());
    if !is_shown(gate, commit) {
        let text = format!("stale: measured {measured}, an older commit");
        (text, Role::Warn)
    } else if overall.is_gain {
        (format!("a gain beyond the noise: {measured}"), Role::Good)
    } else {
        (format!("no gain beyond the noise: {measured}"), Role::Warn)
    }
}

fn passes(page: &mut Page, log: &RunLog) {
    for repeat in log.repeats() {
        if let Some(outcome) = log.last_pass_outcome(repeat) {
            let state = describe_repeat(log, repeat);
            let text = format!(
                "{}. It is {}",
                truncate(&state, MAX_ROW_BYTES),
                truncate(&outcome.to_string(), MAX_ROW_BYTES)
            );
            fact(page, text, outcome_role(outcome));
        }
    }
}

fn items(page: &mut Page, log: &RunLog) {
    let done = log
        .landed_attempts()
        .filter(|attempt| attempt.item.is_some() && !attempt.was_skipped());
    let done = done.count();
    let set_aside = log.items_set_aside();
    if set_aside.is_empty() {
        if done > 0 {
            fact(page, format!("{} done", count(done, "item")), Role::Text);
        }
        return;
    }

    let text = format!(
        "{} done, and {} set aside with nothing left on the branch",
        count(done, "item"),
        set_aside.len()
    );
    fact(page, text, Role::Warn);
    for progress in head(&set_aside, MAX_LISTED) {
        let item = progress.item;
        let mut text = truncate(&item.id, MAX_TASK_BYTES).into_owned();
        if item.task != item.id {
            text += &format!(" ({})", truncate(first_line(&item.task), MAX_TASK_BYTES));
        }
        if let Some(why) = progress.why_set_aside() {
            text += &format!(": {}", truncate(&why, MAX_ROW_BYTES));
        }
        page.labelled("  – ", text, Role::Warn);
    }
    more(page, set_aside.len(), MAX_LISTED);
}

fn children(page: &mut Page, log: &RunLog) {
    let mut children = Vec::new();
    for attempt in log.standing_attempts() {
        if let Some(id) = &attempt.child {
            let (standing, role) = child_standing(log, attempt);
            let text = format!(
                "the child run {} ({}, for {}) {}",
                short_id(id),
                id.loop_id(),
                log.place_of(attempt),
                truncate(&standing, MAX_ROW_BYTES)
            );
            children.push((text, role));
        }
    }
    children.sort_by_key(|(_, role)| *role == Role::Good);
    for (text, role) in head(&children, MAX_LISTED) {
        fact(page, text, *role);
    }
    more(page, children.len(), MAX_LISTED);
}

/// Gives the votes of the panels whose work has landed or waits, with what each dissenter said.
fn panels(page: &mut Page, log: &RunLog) {
    let has_panel = |attempt: &&Attempt| {
        let reviewers = log.node_at(attempt.stage).and_then(|node| node.reviewers);
        reviewers.is_some_and(|reviewers| reviewers > 1) && attempt.reviews().next().is_some()
    };
    let passing = |attempt: &Attempt| {
        let reviews = attempt.reviews();
        reviews
            .filter(|review| review.verdict == ReviewVerdict::Pass && !review.is_silent())
            .count()
    };
    let is_unanimous = |attempt: &Attempt| passing(attempt) == attempt.reviews().count();
    let waiting = log.standing_attempts().filter(|attempt| attempt.is_open());
    let mut judged: Vec<_> = log.landed_attempts().chain(waiting).collect();
    judged.retain(has_panel);
    judged.sort_by_key(|attempt| is_unanimous(attempt));

    for attempt in head(&judged, MAX_LISTED) {
        let text = format!(
            "the panel at {}: {} of {} passed it",
            log.place_of(attempt),
            passing(attempt),
            count(attempt.reviews().count(), "reviewer")
        );
        let role = if is_unanimous(attempt) {
            Role::Good
        } else {
            Role::Warn
        };
        fact(page, text, role);
        for review in attempt.reviews() {
            if review.is_silent() {
                page.subfield("silent", "it gave no evidence", Role::Text);
            } else if review.verdict != ReviewVerdict::Pass {
                let evidence = review.evidence.join("; ");
                let evidence = truncate(&evidence, MAX_ROW_BYTES);
                page.subfield(review.verdict.into_str(), &evidence, Role::Text);
            }
        }
    }
    more(page, judged.len(), MAX_LISTED);
}

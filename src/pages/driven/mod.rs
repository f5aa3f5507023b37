//! The parts of a run's pages that only a driven run can fill: what it is doing, why it stopped, and
//! what loopdeck saw of each attempt.

mod event;
mod family;
mod passes;
mod rework;
mod tree;

use chrono::{Local, TimeDelta};

use super::launch::{self, field};
use super::lists::{WAITS_FOR_CHILD, ending_words, outcome_mark};
use super::{MAX_ROW_BYTES, Page, Role, span, tail};
use crate::model::{
    Activity, ApprovalClass, Attempt, AttemptState, Call, Closing, DrivenState, DropCause, Ending,
    Failure, Job, ReviewVerdict, Run, RunLog, RunState, Spent, Stage, Time, count, duration,
    first_line, truncate,
};
use crate::rules::child_runs;
pub use event::event;
pub(super) use family::{child_standing, parent};
pub(super) use passes::{describe_repeat, outcome_role, repeat_rows};
pub(super) use rework::{
    amendment_cause, rework_details, rework_rows, stage_title, update_conflicts,
};
pub(super) use tree::{below_node, items_progress};

/// This many of the last lines of a call's output are shown.
const MAX_OUTPUT_LINES: usize = 8;

/// A page that is no wider than this is on a small terminal, and shows half as much live output.
const MAX_SMALL_PAGE_WIDTH: usize = 78;

const MAX_FAILURE_BYTES: usize = 1_000;

/// Each miss of a measured node saves one, so there may be a hundred.
const MAX_SAVED_REFS: usize = 5;

const MISSED: &str = "no gain beyond the noise, so it is rewound";
const ANSWERED: &str = "you have answered, and a maker goes on with that";

/// Says whether a driven run is running, waiting, interrupted or ended, and why.
pub fn standing(page: &mut Page, run: &Run, now: Time) {
    let Some(driven) = &run.driven else {
        return;
    };
    let log = &driven.run_log;
    let mut round = if log.round > 1 {
        format!(" · round {}", log.round)
    } else {
        String::new()
    };
    if let Some(pass) = passes::pass_under_way(log) {
        round += &format!(" · {pass}");
    }

    if let Some(closing) = &log.closing {
        ending(page, run, closing, &round);
    } else if driven.is_live {
        let state = if run.state == RunState::Running {
            span("◐ Running", Role::Live)
        } else {
            span("◇ Waits for you", Role::Warn)
        };
        let time = elapsed(log.started, now);
        page.line([state, span(format!(" · {time}{round}"), Role::Dim)]);
    } else if log.is_queued {
        page.line([
            span("◷ Queued", Role::Live),
            span(
                format!("{round} · it goes on when the queue has a place"),
                Role::Text,
            ),
        ]);
    } else {
        let advice = "its driver died. Resume it, or stop it to end what it left running";
        page.line([
            span("⊘ Interrupted", Role::Warn),
            span(format!("{round} · {advice}"), Role::Text),
        ]);
    }
}

fn ending(page: &mut Page, run: &Run, closing: &Closing, round: &str) {
    let (mark, role) = match closing.ending {
        Ending::Waits(_) => WAITS_FOR_CHILD,
        _ => outcome_mark(run.outcome()),
    };
    let reason = closing.ending.reason();
    let (why, output) = reason.split_once('\n').unwrap_or((&reason, ""));
    let words = ending_words(run, &closing.ending);
    let words = capitalized(words.strip_prefix("was ").unwrap_or(words));
    let details = match &closing.ending {
        // The words have said all that the reason would.
        Ending::Stopped | Ending::RolledBack => format!("{round} · its work is kept"),
        Ending::Asks(step) if step.need.class == ApprovalClass::Operator => {
            format!("{round} · {}: {}", step.stage, first_line(&step.need.why))
        }
        Ending::Halted { failure, .. } => {
            format!(
                "{round} · {} · {why}",
                failure.class.into_str().to_lowercase()
            )
        }
        _ => format!("{round} · {why}"),
    };
    page.hang(
        [span(format!("{mark} "), role)],
        [span(words, role), span(details, Role::Text)],
    );
    launch::output(page, output, MAX_OUTPUT_LINES);
    for remark in &closing.remarks {
        page.alert(remark, Role::Warn);
    }
}

fn capitalized(words: &str) -> String {
    let mut chars = words.chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    first.chain(chars).collect()
}

/// Writes the time between two moments, in whole seconds.
fn elapsed(from: Time, to: Time) -> String {
    match (to - from).num_seconds() {
        ..1 => "0s".into(),
        seconds => duration(seconds as u64 * 1_000),
    }
}

fn activity_at(run: &Run, stage: Stage) -> Option<&Activity> {
    let driven = run.driven.as_ref()?;
    driven
        .activity
        .iter()
        .find(|activity| activity.stage == stage)
}

/// What a stage's row says of the work there.
pub(super) struct StageProgress {
    /// What is under way, the attempt and the tier, as in `reviewer · try 2/4 · mid`.
    /// It may be empty.
    pub status: String,
    /// How long its calls have taken. While a call waits it counts down, as in `in 41s`.
    pub time: String,
}

/// Returns the progress at a stage of a driven run, once an attempt has begun there.
pub(super) fn progress(run: &Run, stage: Stage, now: Time) -> Option<StageProgress> {
    let log = run.run_log()?;
    let latest = log.latest_attempt(stage)?;
    let mut calls = log.attempts_at(stage).flat_map(|attempt| &attempt.calls);
    let ended_calls = calls.clone().filter_map(|call| call.end.as_ref());
    let spent_millis: u64 = ended_calls.map(|end| end.millis).sum();

    let mut parts: Vec<String> = Vec::new();
    let mut tier = None;
    let time = match activity_at(run, stage) {
        Some(activity) if activity.since > now => {
            parts.push(describe_wait(latest, activity.since, now));
            format!("in {}", elapsed(now, activity.since))
        }
        Some(activity) => {
            parts.push(activity.job.to_string());
            tier = activity.tier;
            elapsed(
                activity.since - TimeDelta::milliseconds(spent_millis as i64),
                now,
            )
        }
        None => {
            if let Some(Ending::Asks(step)) = log.ending()
                && stage == step.stage
            {
                parts.push("waits for you".into());
            }
            if calls.any(|call| call.job == Job::Maker) {
                tier = Some(latest.tier);
            }
            duration(spent_millis)
        }
    };

    if latest.number > 1 {
        parts.push(format!("try {}/{}", latest.number, log.max_attempts(stage)));
    }
    if let Some(tier) = tier {
        parts.push(tier.to_string());
    }
    Some(StageProgress {
        status: parts.join(" · "),
        time,
    })
}

/// Says what an attempt's next call waits for, and until when.
fn describe_wait(attempt: &Attempt, until: Time, now: Time) -> String {
    let is_soon = until - now < TimeDelta::hours(12);
    let format = if is_soon { "%R" } else { "%a %R" };
    let until = until.with_timezone(&Local).format(format);
    if attempt.interruption().is_some_and(Failure::is_outage) {
        format!("waits for the server until {until}")
    } else {
        format!("rate limited until {until}")
    }
}

/// Shows what the stage's call has just printed. Nodes that run side by side share the room.
pub(super) fn live_output(page: &mut Page, run: &Run, stage: Stage) {
    output_rows(page, run, stage, "     │ ");
}

fn output_rows(page: &mut Page, run: &Run, stage: Stage, margin: &str) {
    let (Some(driven), Some(activity)) = (&run.driven, activity_at(run, stage)) else {
        return;
    };
    let total_lines = if page.width > MAX_SMALL_PAGE_WIDTH {
        MAX_OUTPUT_LINES
    } else {
        MAX_OUTPUT_LINES / 2
    };
    let max_lines = (total_lines / driven.activity.len()).max(1);
    for line in tail(&activity.output, max_lines) {
        page.row([
            span(margin, Role::Border),
            span(truncate(line, MAX_ROW_BYTES), Role::Dim),
        ]);
    }
}

/// Adds a row for the exit criteria or the end of a pass, while a call is under way there.
pub(super) fn row_while_live(page: &mut Page, run: &Run, stage: Stage, now: Time) {
    if activity_at(run, stage).is_some()
        && let Some(log) = run.run_log()
        && let Some(StageProgress { status, time }) = progress(run, stage, now)
    {
        page.row([
            span("◐     ", Role::Live),
            span(stage_title(log, stage) + " ", Role::Text),
            span(format!("{status} · {time}"), Role::Live),
        ]);
        live_output(page, run, stage);
    }
}

/// Shows what was locked when the run started, and where its work lies.
pub(super) fn spec(page: &mut Page, run: &Run, driven: &DrivenState) {
    let log = &driven.run_log;
    let spec = &log.spec;
    let mut add = |label, value: &str| field(page, label, value, Role::Dim);

    if let Some(goal) = &spec.goal {
        add("Goal", goal);
    }
    if let (Some(agent), Some(reviewer)) = (&spec.agent, &spec.reviewer) {
        add("Agent", &format!("{agent}, reviewed by {reviewer}"));
    }
    if let Some(setup) = &spec.setup {
        add("Setup", setup);
    }
    add("Check", &spec.checks.join("\n"));
    if spec.hidden_check.is_some() {
        add("", "and a hidden check");
    }
    let calls_agents = spec.reviewer.is_some();
    let by_children = child_runs::childrens_cost_usd(run);
    if calls_agents || by_children.is_some() {
        add("Spend", &spend(log, by_children));
    }
    add("Run", log.id.as_str());
    let start = &spec.start;
    add(
        "Branch",
        &format!(
            "{}, from {} at {}",
            spec.branch,
            start.from,
            start.commit.short()
        ),
    );
    if let Some(worktree) = &driven.worktree {
        add("Worktree", &worktree.to_string_lossy());
    }
    add("Saved", &tail(&log.saved_refs, MAX_SAVED_REFS).join("\n"));
    if log.saved_refs.len() > MAX_SAVED_REFS {
        let earlier = log.saved_refs.len() - MAX_SAVED_REFS;
        add(
            "",
            &format!("and {earlier} earlier, which show --json lists"),
        );
    }
}

/// Sets the run's cost against its cap, and says what that cost leaves out.
fn spend(log: &RunLog, by_children: Option<f64>) -> String {
    let cap = log.cap;
    let mut text = match (log.cost_usd(), by_children) {
        (Some(usd), Some(theirs)) => {
            format!(
                "${:.2} of {cap}, with ${theirs:.2} by its child runs",
                usd + theirs
            )
        }
        (None, Some(theirs)) => format!("a cap of {cap}, with ${theirs:.2} by its child runs"),
        (Some(usd), None) => format!("${usd:.2} of {cap}"),
        (None, None) => format!("a cap of {cap}"),
    };
    if log.spec.parent.is_some() {
        text += "; its parent's family shares that cap";
    }
    let metered: Spent = log.all_calls().filter_map(|call| call.spent).sum();
    if metered.unpriced > 0.0 {
        text += &format!(
            "; unpriced models count as ${:.2} toward it",
            metered.unpriced
        );
    }
    let unmetered_calls = log.all_calls().filter(|call| is_unmetered(call)).count();
    if unmetered_calls > 0 {
        text += &format!("; {} unmetered", count(unmetered_calls, "call"));
    }
    text
}

/// Whether an agent's call has ended without any cost being metered or reported.
fn is_unmetered(call: &Call) -> bool {
    call.job.is_for_agent()
        && call.spent.is_none()
        && call.end.as_ref().is_some_and(|end| end.cost_usd.is_none())
}

/// Lists what loopdeck saw of one attempt: its checks, its reviews and how it ended.
pub(super) fn attempt(page: &mut Page, attempt: &Attempt) {
    let mut add = |text: String, role| page.labelled("    · ", text, role);

    if let Some(answer) = attempt.answer()
        && let Some(probe) = &answer.probe
    {
        add(format!("its probe: {probe}"), Role::Text);
    }
    for check in attempt.checks() {
        let rerun = if check.is_flaky {
            ", on its second run"
        } else {
            ""
        };
        let role = if check.exit.has_passed() {
            Role::Good
        } else {
            Role::Bad
        };
        add(format!("check {}{rerun}", check.exit.headline()), role);
    }
    for measurement in attempt.measurements(Job::Baseline) {
        add(format!("baseline {}", measurement.summary()), Role::Text);
    }
    for measurement in attempt.measurements(Job::Measure) {
        let role = if measurement.is_gain {
            Role::Good
        } else {
            Role::Warn
        };
        add(format!("measured {}", measurement.summary()), role);
    }
    if let Some(question) = attempt.question() {
        add(format!("it asked: {question}"), Role::Warn);
    }
    if attempt.failure().is_none() {
        for weakening in attempt.weakened() {
            add(format!("weakened: {weakening}"), Role::Warn);
        }
    }
    // A review that objects is shown as the attempt's failure.
    for review in attempt.reviews() {
        if review.is_silent() {
            add("review PASS: with no evidence".into(), Role::Warn);
        } else if review.verdict == ReviewVerdict::Pass {
            add(
                format!("review PASS: {}", review.evidence.join("; ")),
                Role::Good,
            );
        } else if attempt.landing().is_some() && attempt.reviews().count() > 1 {
            let evidence = review.evidence.join("; ");
            add(
                format!("review {}, which did not stand: {evidence}", review.verdict),
                Role::Warn,
            );
        }
    }
    attempt_end(page, attempt);
}

fn attempt_end(page: &mut Page, attempt: &Attempt) {
    let mut add = |text: String, role| page.labelled("    · ", text, role);
    match &attempt.state {
        AttemptState::Failed(failure) => {
            let text = truncate(&failure.text, MAX_FAILURE_BYTES);
            add(format!("{}: {text}", failure.class), Role::Bad);
        }
        AttemptState::Dropped(DropCause::Unsure) => {
            add(
                "under the loop's threshold, so it was tried again".into(),
                Role::Warn,
            );
        }
        AttemptState::Dropped(DropCause::Missed) => add(MISSED.into(), Role::Warn),
        AttemptState::Dropped(DropCause::Answered) => add(ANSWERED.into(), Role::Dim),
        AttemptState::Dropped(cause) => add(format!("given up: {cause}"), Role::Warn),
        AttemptState::Landed(landing) if landing.is_held => {
            add("it goes in the next node's commit".into(), Role::Dim);
        }
        AttemptState::Landed(landing) if attempt.start_commit.as_ref() == Some(&landing.commit) => {
            add("nothing to commit".into(), Role::Dim);
        }
        AttemptState::Landed(landing) => add(
            format!("committed as {}", landing.commit.short()),
            Role::Dim,
        ),
        AttemptState::Open(_) => {}
    }
}

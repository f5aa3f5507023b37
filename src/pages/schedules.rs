//! Shows the runs that cron will start, and those that were skipped.

use super::text::{cut, spaces};
use super::{Page, Role, Row, span, weekday_and_time};
use crate::model::{BoardRepo, ConditionTry, RunRequest, ScheduleStatus, Time, one_line, truncate};
use crate::rules;

/// The console's notice names at most this many of the next schedules.
const MAX_IN_NOTICE: usize = 4;

const MAX_NOTICE_TITLE_BYTES: usize = 30;
const MAX_TASK_BYTES: usize = 300;

/// Returns when and why the schedule did not start, if it did not when it last should have.
pub fn last_skip(status: &ScheduleStatus) -> Option<(Time, String)> {
    if let Some(due) = status.missed {
        return Some((
            due,
            "cron did not start it; the machine may have been off".into(),
        ));
    }
    let last_tick = status.last.as_ref()?;
    Some((last_tick.at, last_tick.skipped.clone()?))
}

/// A condition that says no is what the operator hopes for, and no cause for a warning.
fn skip_to_warn_of(status: &ScheduleStatus) -> Option<(Time, String)> {
    let answer = status
        .last
        .as_ref()
        .and_then(|tick| tick.condition.as_ref());
    if status.missed.is_none() && answer.is_some_and(ConditionTry::says_no) {
        return None;
    }
    last_skip(status)
}

fn describe_answer(answer: &ConditionTry) -> String {
    let verb = if answer.says_yes() {
        "said yes"
    } else if answer.says_no() {
        "said no"
    } else {
        "failed"
    };
    let mut text = format!("its condition {verb} (exit code {})", answer.exit_code);
    if !answer.last_line.is_empty() {
        text += &format!(": {}", answer.last_line);
    }
    text
}

/// Makes the console's one-row notice of the next schedules, and of the latest one to be skipped.
/// `statuses` must be sorted with the soonest first.
pub fn notice<'a>(
    statuses: impl Iterator<Item = &'a ScheduleStatus> + Clone,
    repos: &[BoardRepo],
    width: usize,
    now: Time,
) -> Row {
    let latest_skip = statuses
        .clone()
        .filter_map(|status| Some((status, skip_to_warn_of(status)?)))
        .max_by_key(|(_, (skipped_at, _))| *skipped_at);
    // The reason for a skip needs most of the row.
    let max_named = if latest_skip.is_some() {
        1
    } else {
        MAX_IN_NOTICE
    };

    let mut row = vec![span("◷ ", Role::Live)];
    for status in statuses.take(max_named) {
        let wait = status
            .next
            .map(|next| format!(" in {}", rules::rough_duration(next - now)))
            .unwrap_or_default();
        row.push(span(short_name(status, repos), Role::Text));
        row.push(span(format!("{wait} · "), Role::Dim));
    }
    if let Some((status, (skipped_at, why))) = latest_skip {
        let name = short_name(status, repos);
        let ago = rules::rough_duration(now - skipped_at);
        row.push(span(format!("{name} skipped {ago} ago: {why}"), Role::Warn));
    } else {
        row.push(span("scheduled", Role::Dim));
    }
    cut(row, width)
}

/// Returns the schedule's title, behind its repository's name if there are several.
fn short_name(status: &ScheduleStatus, repos: &[BoardRepo]) -> String {
    let title = status.schedule.run_title();
    let title = truncate(&title, MAX_NOTICE_TITLE_BYTES);
    match repos.get(status.repo.0) {
        Some(repo) if repos.len() > 1 => format!("{}: {title}", repo.name),
        _ => title.into_owned(),
    }
}

/// Lists every schedule, or says how to add one.
pub fn schedules(page: &mut Page, statuses: &[ScheduleStatus], now: Time) {
    if statuses.is_empty() {
        page.line([
            span("Nothing is scheduled. ", Role::Text),
            span("loopdeck schedule add triage --daily", Role::Code),
            span(" would run a loop every night.", Role::Text),
        ]);
    }
    for status in statuses {
        entry(page, status, now);
    }
}

/// Shows one schedule: what it runs, when it next will, and how it last went.
pub fn entry(page: &mut Page, status: &ScheduleStatus, now: Time) {
    let schedule = &status.schedule;
    let details = format!(
        " · {} · {} · {}",
        schedule.id,
        schedule.when.as_str(),
        schedule.root.display()
    );
    page.gap();
    let title = schedule.run_title();
    page.line([span(&title, Role::Strong), span(details, Role::Dim)]);
    if title != schedule.title {
        field(page, "loop", &schedule.title, Role::Text);
    }

    let request = &schedule.request;
    if !request.task.is_empty() && request.task != title {
        field(
            page,
            "task",
            &truncate(&one_line(&request.task), MAX_TASK_BYTES),
            Role::Text,
        );
    }
    let untitled = RunRequest {
        title: None,
        ..request.clone()
    };
    let options: Vec<_> = untitled
        .options()
        .iter()
        .map(|(name, value)| format!("{name} {value:?}"))
        .collect();
    if !options.is_empty() {
        field(page, "with", &options.join(" · "), Role::Text);
    }
    if let Some(line) = &schedule.condition {
        field(page, "if", &one_line(line), Role::Text);
    }

    if let Some(next) = status.next {
        let text = format!(
            "{}, in {}",
            weekday_and_time(next),
            rules::rough_duration(next - now)
        );
        field(page, "next", &text, Role::Text);
    } else {
        field(page, "next", "never", Role::Warn);
    }
    if let Some(last_tick) = &status.last
        && let Some(answer) = &last_tick.condition
    {
        let text = format!(
            "{}: {}",
            weekday_and_time(last_tick.at),
            describe_answer(answer)
        );
        field(page, "tried", &text, Role::Text);
    }
    if let Some((skipped_at, why)) = skip_to_warn_of(status) {
        field(
            page,
            "skipped",
            &format!("{}: {why}", weekday_and_time(skipped_at)),
            Role::Warn,
        );
    }
    if let Some(last_tick) = &status.last
        && let Some(run) = &last_tick.run
    {
        field(page, "last", run.as_str(), Role::Text);
    }
}

fn field(page: &mut Page, label: &str, text: &str, role: Role) {
    page.hang(
        [spaces(2), span(format!("{label:8}"), Role::Dim)],
        [span(text, role)],
    );
}

//! Says what has happened since the operator last looked.

use std::sync::Arc;

use chrono::TimeDelta;

use super::text::cut;
use super::{Page, Role, Row, lists, schedules, span, weekday_and_time};
use crate::model::{Board, Gate, Run, ScheduleStatus, Time, count};
use crate::rules;

/// The page lists at most this many gates, and as many runs.
const MAX_LISTED: usize = 200;

/// Returns words such as `2 new gates · 4 runs (1 fail, 3 pass)`, or `None` if nothing has happened.
pub fn summary(board: &Board, since: Time) -> Option<String> {
    let mut parts = Vec::new();

    let gates = new_gates(board, since).count();
    if gates > 0 {
        parts.push(count(gates, "new gate"));
    }

    let mut standings: Vec<_> = changed_runs(board, since)
        .map(|run| lists::status_word(run))
        .map(|(word, _)| word)
        .collect();
    if !standings.is_empty() {
        standings.sort_unstable();
        let tally: Vec<_> = standings
            .chunk_by(PartialEq::eq)
            .map(|group| format!("{} {}", group.len(), group[0]))
            .collect();
        parts.push(format!(
            "{} ({})",
            count(standings.len(), "run"),
            tally.join(", ")
        ));
    }

    let skipped = skipped_schedules(board, since).count();
    if skipped > 0 {
        parts.push(count(skipped, "skipped schedule"));
    }

    (!parts.is_empty()).then(|| parts.join(" · "))
}

/// Makes the console's one-row notice of a summary.
pub fn notice(summary: &str, time_away: TimeDelta, width: usize) -> Row {
    let lead = format!("» In the last {}: ", rules::rough_duration(time_away));
    cut(
        vec![span(lead, Role::Strong), span(summary, Role::Text)],
        width,
    )
}

/// Adds the summary, and then each new gate, changed run and skipped schedule.
pub fn page(page: &mut Page, board: &Board, since: Time, now: Time) {
    page.paragraph(opening(board, since), Role::Text);

    if let Some(name_width) = new_gates(board, since)
        .map(|gate| lists::gate_name_width(gate))
        .max()
    {
        page.heading("New gates");
        for gate in new_gates(board, since).take(MAX_LISTED) {
            page.rows.push(lists::gate_row(
                gate,
                &board.repos,
                name_width,
                page.width,
                now,
            ));
        }
    }

    let run_count = changed_runs(board, since).count();
    if run_count > 0 {
        page.heading("Runs");
    }
    for run in changed_runs(board, since).take(MAX_LISTED) {
        let name = |room| lists::run_name(run, &board.repos, room);
        page.rows.push(lists::run_row(run, name, page.width, now));
    }
    lists::more(page, run_count, MAX_LISTED);

    if skipped_schedules(board, since).next().is_some() {
        page.heading("Skipped schedules");
    }
    for status in skipped_schedules(board, since) {
        schedules::entry(page, status, now);
    }
}

fn opening(board: &Board, since: Time) -> String {
    let summary = summary(board, since).unwrap_or("nothing has happened".into());
    let mut text = format!("Since {}: {summary}.", weekday_and_time(since));

    let costs = changed_runs(board, since).filter_map(|run| run.cost_usd);
    if let Some(usd) = costs.reduce(|sum, usd| sum + usd) {
        text += &format!(" Those with a known cost have spent ${usd:.2}.");
    }
    text
}

fn changed_runs(board: &Board, since: Time) -> impl Iterator<Item = &Arc<Run>> {
    board.runs.iter().filter(move |run| run.changed_at > since)
}

fn new_gates(board: &Board, since: Time) -> impl Iterator<Item = &Arc<Gate>> {
    board
        .gates
        .iter()
        .filter(move |gate| gate.raised_at > since)
}

fn skipped_schedules(board: &Board, since: Time) -> impl Iterator<Item = &ScheduleStatus> {
    board.schedules.iter().filter(move |status| {
        schedules::last_skip(status).is_some_and(|(skipped_at, _)| skipped_at > since)
    })
}

//! What has happened since the operator last looked.

use std::sync::Arc;

use super::text::cut;
use super::{Page, Role, Row, lists, run, schedules, span};
use crate::model::{Board, Gate, Run, ScheduleStatus, Time, count};
use crate::rules;

const LISTED: usize = 200;

fn runs(board: &Board, since: Time) -> impl Iterator<Item = &Arc<Run>> {
    board.runs.iter().filter(move |run| run.changed_at > since)
}

fn gates(board: &Board, since: Time) -> impl Iterator<Item = &Arc<Gate>> {
    board
        .gates
        .iter()
        .filter(move |gate| gate.raised_at > since)
}

fn skipped(board: &Board, since: Time) -> impl Iterator<Item = &ScheduleStatus> {
    board
        .schedules
        .iter()
        .filter(move |own| schedules::trouble(own).is_some_and(|(at, _)| at > since))
}

/// `2 new gates · runs: 3 pass, 1 fail`. `None` if nothing has happened.
pub fn summary(board: &Board, since: Time) -> Option<String> {
    let mut words: Vec<_> = runs(board, since)
        .map(|run| lists::standing(run).0)
        .collect();
    words.sort_unstable();
    let tally: Vec<_> = words
        .chunk_by(PartialEq::eq)
        .map(|same| format!("{} {}", same.len(), same[0]))
        .collect();
    let counted = |number: usize, what| (number > 0).then(|| count(number, what));
    let parts = [
        counted(gates(board, since).count(), "new gate"),
        counted(words.len(), "run").map(|runs| format!("{runs} ({})", tally.join(", "))),
        counted(skipped(board, since).count(), "skipped schedule"),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
        .filter(|text| !text.is_empty())
}

pub fn line(summary: &str, away: chrono::TimeDelta, width: usize) -> Row {
    cut(
        vec![
            span(
                format!("» In the last {}: ", rules::span(away)),
                Role::Strong,
            ),
            span(summary, Role::Text),
        ],
        width,
    )
}

pub fn page(page: &mut Page, board: &Board, since: Time, now: Time) {
    let when = since.with_timezone(&chrono::Local).format("%a %F %H:%M");
    let costs = runs(board, since)
        .filter_map(|run| run.cost_usd)
        .reduce(|a, b| a + b);
    let cost = costs
        .map(|usd| format!(" Those with a known cost have spent ${usd:.2}."))
        .unwrap_or_default();
    page.line([span(
        format!(
            "Since {when}: {}.{cost}",
            summary(board, since).unwrap_or("nothing has happened".into())
        ),
        Role::Text,
    )]);
    let name_width = gates(board, since)
        .map(|gate| super::text::width(gate.name()))
        .max()
        .unwrap_or(0);
    for (at, gate) in gates(board, since).take(LISTED).enumerate() {
        if at == 0 {
            page.heading("New gates");
        }
        page.rows.push(lists::gate_row(
            gate,
            &board.repos,
            name_width,
            page.width,
            now,
        ));
    }
    for (at, own) in runs(board, since).take(LISTED).enumerate() {
        if at == 0 {
            page.heading("Runs");
        }
        page.rows.push(lists::run_row(
            own,
            |room| lists::run_name(own, &board.repos, room),
            page.width,
            now,
        ));
    }
    run::more(page, runs(board, since).count(), LISTED);
    if skipped(board, since).next().is_some() {
        page.heading("Skipped schedules");
    }
    skipped(board, since).for_each(|own| schedules::entry(page, own, now));
}

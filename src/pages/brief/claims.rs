//! The part of a brief that gives what the gate's runs claim. Agents wrote all of it.

use super::rounds;
use crate::model::{Gate, GateSubject, NodeState, Run, RunLog, Time, score, truncate};
use crate::pages::lists::{
    SCORE_WIDTH, ending_words, outcome_mark, score_cell, score_in_line, shorten_to_handle, titled,
};
use crate::pages::text::{align_right, fit, row_width, spaces};
use crate::pages::{MAX_ROW_BYTES, Page, Role, Row, run, span};

const MAX_SUMMARY_BYTES: usize = 600;

/// Gives a lone run's claims in some detail, and those of several runs as one row each.
pub fn claims(page: &mut Page, gate: &Gate, now: Time) {
    let [run] = &gate.runs[..] else {
        of_several_runs(page, gate);
        return;
    };
    match run.run_log() {
        Some(log) => of_driven_run(page, gate, run, log, now),
        None => of_watched_run(page, run, now),
    }
}

fn of_watched_run(page: &mut Page, run: &Run, now: Time) {
    page.heading("Claimed");
    run::verdict(page, run, now);
    let needs = format!("· needs {} · {}", score(run.threshold()), run.id());
    page.hang(
        [spaces(2)],
        [
            span("confidence ", Role::Text),
            score_in_line(run.score(), run.threshold()),
            span(needs, Role::Dim),
        ],
    );

    for (index, node) in run.nodes.iter().enumerate() {
        if node.state == NodeState::Failed {
            run::node_row(page, run, index, now);
        }
    }
    if let Some(summary) = &run.claims.summary {
        page.indented(2, truncate(summary, MAX_SUMMARY_BYTES), Role::Text);
    }
}

fn of_several_runs(page: &mut Page, gate: &Gate) {
    page.heading("Claimed");
    let name_widths = gate
        .runs
        .iter()
        .map(|run| row_width(&name(run, usize::MAX)));
    let name_width = name_widths.max().unwrap_or(0).min(page.width / 2);

    for run in &gate.runs {
        let (mark, role) = outcome_mark(run.outcome());
        let verdict = match (run.ending(), &run.verdict) {
            (Some(ending), _) => ending_words(run, ending).into(),
            (None, Some(verdict)) => truncate(&verdict.words, MAX_ROW_BYTES),
            (None, None) => "no verdict".into(),
        };

        let mut row = vec![span(format!("{mark} "), role)];
        row.extend(fit(name(run, name_width), name_width));
        row.extend(align_right(
            score_cell(run.score(), run.threshold()),
            SCORE_WIDTH,
        ));
        row.push(span(format!(" {verdict}"), role));
        page.row(row);
    }
    for log in gate.run_logs() {
        page.gap();
        page.rows.push(titled(&log.title, &log.id, page.width));
        rounds::goal(page, log);
        rounds::rounds(page, log);
    }
}

fn name(run: &Run, room: usize) -> Row {
    match run.title() {
        Some(title) => titled(title, run.id(), room),
        None => vec![span(shorten_to_handle(run.id().as_str(), room), Role::Text)],
    }
}

/// A driven run's verdict is loopdeck's own, so it stands above the heading. What its agents claim
/// is each node's summary and confidence.
fn of_driven_run(page: &mut Page, gate: &Gate, run: &Run, log: &RunLog, now: Time) {
    // The opening of a step or budget gate has already said all that the verdict would.
    if !matches!(gate.subject, GateSubject::Step(_) | GateSubject::Budget(_)) {
        if gate.merge().is_some() {
            page.gap();
        }
        run::verdict(page, run, now);
    }
    run::task(page, run);
    rounds::goal(page, log);

    let mut section = Page::new(page.width);
    rounds::rounds(&mut section, log);
    page.section("Claimed", section);
}

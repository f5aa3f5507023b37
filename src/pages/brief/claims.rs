//! The part of a brief that gives what the gate's runs claim. Agents wrote all of it.

use crate::model::{Gate, GateSubject, NodeState, Run, RunLog, Stage, Time, score, truncate};
use crate::pages::lists::{
    SCORE_WIDTH, outcome_mark, score_cell, score_in_line, shorten_to_handle,
};
use crate::pages::text::{align_right, fit, spaces, width};
use crate::pages::{MAX_ROW_BYTES, Page, Role, run, span};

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
    let widest_id = gate.runs.iter().map(|run| width(run.id().as_str())).max();
    let id_width = widest_id.unwrap_or(0).min(page.width / 2);

    for run in &gate.runs {
        let (mark, role) = outcome_mark(run.outcome());
        let id = shorten_to_handle(run.id().as_str(), id_width);
        let verdict = match &run.verdict {
            Some(verdict) => truncate(&verdict.words, MAX_ROW_BYTES),
            None => "no verdict".into(),
        };

        let mut row = vec![span(format!("{mark} "), role)];
        row.extend(fit([span(id, Role::Text)], id_width));
        row.extend(align_right(
            score_cell(run.score(), run.threshold()),
            SCORE_WIDTH,
        ));
        row.push(span(format!(" {verdict}"), role));
        page.row(row);
    }
}

/// A driven run's verdict is loopdeck's own, so it stands above the heading. What its agents claim
/// is each node's summary and confidence.
fn of_driven_run(page: &mut Page, gate: &Gate, run: &Run, log: &RunLog, now: Time) {
    // The opening of a step or budget gate has already said all that the verdict would.
    if !matches!(gate.subject, GateSubject::Step(_) | GateSubject::Budget(_)) {
        run::verdict(page, run, now);
    }
    run::task(page, run);

    let unfinished_attempts = run
        .nodes
        .iter()
        .filter(|node| !node.state.is_finished())
        .filter_map(|node| log.latest_attempt(Stage::Node(node.number)));
    let mut section = Page::new(page.width);
    for attempt in log.landed_attempts().chain(unfinished_attempts) {
        if let Stage::Node(number) = attempt.stage
            && let Some(summary) = attempt.summary()
        {
            let confidence = match attempt.answer() {
                Some(answer) => score_in_line(answer.block.confidence, run.threshold()),
                None => span("ran  ", Role::Dim),
            };
            section.hang(
                [span(format!("{number:>2} "), Role::Dim), confidence],
                [span(truncate(&summary, MAX_SUMMARY_BYTES), Role::Text)],
            );
        }
    }
    page.section("Claimed", section);
}

//! Shows the history. This file has the entries of its timeline, and the others here have the tabs
//! that sum it up.

mod calibration;
mod trends;

use super::lists::{self, outcome_mark};
use super::text::{self, cut, fit};
use super::{Page, Role, Row, run, span};
use crate::model::{
    BoardRepo, EndingKind, FullRow, Metric, RunState, TimelineEntry, TimelineItem, Verdict,
    one_line, score, truncate,
};
pub use calibration::calibration;
pub use trends::{readings, trends};

const DAY_WIDTH: usize = 11;
const MAX_NAME_WIDTH: usize = 56;
const MAX_CELL_BYTES: usize = 200;
const MAX_NOTE_BYTES: usize = 300;

/// The longest name of a metric fits in this, with a space on either side.
const METRIC_NAME_WIDTH: usize = 23;

/// Says in a few words what happened: a decision, a verdict, or what a run is doing.
pub fn headline(entry: &TimelineEntry) -> String {
    if let Some(verdict) = entry.verdict() {
        return driven_words(entry, verdict)
            .unwrap_or(&verdict.words)
            .into();
    }
    match (&entry.what, &entry.run) {
        (TimelineItem::Decision(decision), _) => {
            let undone = if decision.undone {
                ", since undone"
            } else {
                ""
            };
            run::describe_decision(decision) + undone
        }
        (TimelineItem::Run, Some(run)) => {
            let (word, _) = lists::status_word(run);
            word.into()
        }
        (TimelineItem::Run, None) | (TimelineItem::Row(_), _) => "no verdict".into(),
    }
}

/// Puts the code of a driven run's verdict into words. The run may have gone on since that verdict.
fn driven_words<'a>(entry: &TimelineEntry, verdict: &Verdict) -> Option<&'a str> {
    let run = entry.run.as_ref().filter(|run| run.driven.is_some())?;
    let kind = EndingKind::from_code(&verdict.words)?;
    match run.ending() {
        Some(ending) if EndingKind::of(ending) == kind => Some(lists::ending_words(run, ending)),
        _ => Some(kind.past_words()),
    }
}

/// Shows an entry as one row of the timeline. Its name gets up to half of the row.
pub fn entry_row(entry: &TimelineEntry, repos: &[BoardRepo], width: usize) -> Row {
    let (mark, role) = entry_mark(entry);
    let mut row = vec![
        span(format!("{:DAY_WIDTH$}", day(entry)), Role::Dim),
        span(format!("{mark} "), role),
    ];
    row.extend(name_column(entry, repos, (width / 2).min(MAX_NAME_WIDTH)));
    row.push(span(
        format!(" {}", truncate(&headline(entry), MAX_CELL_BYTES)),
        role,
    ));

    if let Some(confidence) = entry.metric(Metric::Confidence) {
        row.push(span(format!(" {}", score(confidence)), Role::Text));
    }
    let missing_half = match entry.what {
        TimelineItem::Row(_) if entry.run.is_none() => " · no run",
        TimelineItem::Run if entry.verdict().is_some() => " · no row",
        _ => "",
    };
    row.push(span(missing_half, Role::Warn));
    if !entry.note().is_empty() && Some(entry.note()) != entry.title() {
        let note = one_line(&truncate(entry.note(), MAX_NOTE_BYTES));
        row.push(span(format!(" · {note}"), Role::Dim));
    }
    cut(row, width)
}

fn entry_mark(entry: &TimelineEntry) -> (&'static str, Role) {
    if entry.decision().is_some() {
        return ("»", Role::Strong);
    }
    let outcome = entry.verdict().map(|verdict| verdict.outcome);
    let is_running = entry
        .run
        .as_ref()
        .is_some_and(|run| run.state == RunState::Running);
    if outcome.is_none() && is_running {
        ("◐", Role::Live)
    } else {
        outcome_mark(outcome)
    }
}

/// Names the entry's repository, and its run or else the branch that was decided on.
fn name_column(entry: &TimelineEntry, repos: &[BoardRepo], width: usize) -> Row {
    let repo = lists::repo_name(repos, entry.repo);
    let room = width.saturating_sub(text::width(repo.text()));
    if let (Some(title), Some(id)) = (entry.title(), entry.id()) {
        return fit([vec![repo], lists::titled(title, id, room)].concat(), width);
    }

    let name = match (entry.id(), entry.decision()) {
        (Some(id), _) => id.as_str(),
        (None, Some(decision)) => decision.branch.as_deref().unwrap_or_default(),
        (None, None) => "",
    };
    let name = lists::shorten_to_handle(name, room);
    fit(
        [repo, span(truncate(&name, MAX_CELL_BYTES), Role::Text)],
        width,
    )
}

fn day(entry: &TimelineEntry) -> String {
    match entry.day {
        Some(day) => day.to_string(),
        None => "undated".into(),
    }
}

/// Shows an entry that has no run to open: a decision with its brief as it stood, or a ledger row
/// with its metrics.
pub fn entry_details(page: &mut Page, entry: &TimelineEntry) {
    match &entry.what {
        TimelineItem::Decision(decision) => {
            if let Some(run) = &entry.run {
                run::title(page, run);
            }
            run::decision(page, decision);
            page.heading("As it was shown");
            page.text(&decision.brief, Role::Text);
        }
        TimelineItem::Row(full_row) => ledger_row(page, entry, full_row),
        TimelineItem::Run => {}
    }
}

fn ledger_row(page: &mut Page, entry: &TimelineEntry, full_row: &FullRow) {
    let (mark, role) = outcome_mark(entry.verdict().map(|verdict| verdict.outcome));
    page.line([
        span(format!("{mark} {}", headline(entry)), role),
        span(
            format!(" · {} · {}", full_row.row.run, day(entry)),
            Role::Text,
        ),
    ]);
    page.text(&full_row.note, Role::Text);

    page.gap();
    for (metric, value) in &full_row.metrics.0 {
        page.row([
            span(format!("{metric:METRIC_NAME_WIDTH$}"), Role::Dim),
            span(metric.show(*value), Role::Text),
        ]);
    }

    let source = &full_row.row.source;
    let origin = format!("From {}:{}.", source.file.display(), source.line);
    page.gap();
    page.paragraph(format!("{origin} No copy of its run was found."), Role::Dim);
}

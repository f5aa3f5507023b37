//! A gate's brief, which is what a person reads in order to decide: why it waits, what is known and
//! what is only claimed, the open findings, the commits and the files.

mod claims;
mod weakest;
mod why;

use std::path::PathBuf;

use super::run::{self, Detail};
use super::text::{cut, spread};
use super::{MAX_SPREAD_WIDTH, Page, Role, Row, evidence, span};
use crate::Result;
use crate::model::{
    Changes, Confidence, FileDiff, Gate, GateSubject, Merge, Run, Time, count, list_some,
};

/// Adds only the top of a brief: why the gate waits, and what its runs claim.
pub fn outline(page: &mut Page, gate: &Gate, now: Time) {
    why::why_it_waits(page, gate);
    if gate.live_gate().is_none() {
        claims::claims(page, gate, now);
        return;
    }
    for run in &gate.runs {
        page.gap();
        run::task(page, run);
    }
}

/// Adds the whole brief. `changes` is `None` while the diff is still being read.
pub fn brief(page: &mut Page, gate: &Gate, changes: Option<&Result<Changes>>, now: Time) {
    if gate.live_gate().is_some() {
        outline(page, gate, now);
        return;
    }

    why::why_it_waits(page, gate);
    if let Some(work) = gate.work()
        && let Some(Ok(changes)) = changes
    {
        warn_of_files(page, gate, work, changes);
    }
    // A merge is decided on the facts. At any other gate, how the run stopped comes first.
    if gate.merge().is_some() {
        evidence::known(page, gate, changes);
        claims::claims(page, gate, now);
    } else {
        claims::claims(page, gate, now);
        evidence::known(page, gate, changes);
    }
    section_by_run(page, gate, "Not verified", unverified);
    section_by_run(page, gate, "Open findings", open_findings);
    earlier_decisions(page, gate);

    if let Some(work) = gate.work() {
        commits(page, gate, work);
        if let Some(Ok(changes)) = changes {
            files(page, changes);
        }
    }
}

/// Warns of the files that will conflict, and of edits that the gate's work does not include.
fn warn_of_files(page: &mut Page, gate: &Gate, work: &Merge, changes: &Changes) {
    let conflict = format!("expected to conflict with {} in", work.base);
    alert_with_paths(page, &conflict, &changes.conflicts, Role::Bad);

    // A driver stages all of its work. If the gate shows that, only unstaged edits are left out.
    let driven = gate.runs[0].driven.as_ref();
    let shows_staged_work = driven.is_some_and(|driven| driven.pending.as_ref() == Some(work));
    let edited_files = if shows_staged_work {
        &changes.unstaged
    } else {
        &changes.uncommitted
    };
    let consequence = match &gate.subject {
        GateSubject::Step(step) if !step.is_before => {
            "edited since the review, so the node will be done again:"
        }
        GateSubject::Step(_) | GateSubject::Halt | GateSubject::Budget(_) if driven.is_some() => {
            "edited since it stopped, and so part of the next attempt's work:"
        }
        _ => "uncommitted, and so left out of a merge:",
    };
    alert_with_paths(page, consequence, edited_files, Role::Warn);
}

fn alert_with_paths(page: &mut Page, text: &str, paths: &[PathBuf], role: Role) {
    if !paths.is_empty() {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        page.alert(format!("{text} {}", list_some(&paths)), role);
    }
}

/// Adds a section to which `fill` adds each run's part. The section is left out if all are empty.
fn section_by_run(page: &mut Page, gate: &Gate, title: &str, fill: fn(&mut Page, &Run)) {
    let mut section = Page::new(page.width);
    for run in &gate.runs {
        let start = section.rows.len();
        fill(&mut section, run);
        if gate.runs.len() > 1 && section.rows.len() > start {
            let run_title = cut(vec![span(run.id().as_str(), Role::Dim)], page.width);
            section.rows.insert(start, run_title);
        }
    }
    page.section(title, section);
}

fn unverified(page: &mut Page, run: &Run) {
    if let Some(confidence) = &run.confidence {
        unknowns(page, confidence);
    }
    // A driven run's confidence covers only the nodes that have landed.
    if run.driven.is_some() {
        for node in run.nodes.iter().filter(|node| !node.state.is_finished()) {
            if let Some(confidence) = node.latest(|claims| claims.confidence.as_ref()) {
                unknowns(page, confidence);
            }
        }
    }
}

fn unknowns(page: &mut Page, confidence: &Confidence) {
    for unknown in confidence.unknown.iter() {
        page.hang([span("? ", Role::Warn)], [span(unknown, Role::Text)]);
    }
}

fn open_findings(page: &mut Page, run: &Run) {
    for finding in run.open_findings() {
        run::finding(page, finding, Detail::Brief);
    }
}

fn earlier_decisions(page: &mut Page, gate: &Gate) {
    // One decision may be on several of the runs.
    let mut decisions: Vec<_> = gate.runs.iter().flat_map(|run| &run.decisions).collect();
    decisions.sort_by_key(|decision| (decision.at, &decision.id));
    decisions.dedup_by_key(|decision| &decision.id);

    if !decisions.is_empty() {
        page.heading("Earlier decisions");
    }
    for decision in decisions {
        run::decision(page, decision);
    }
}

fn commits(page: &mut Page, gate: &Gate, work: &Merge) {
    page.heading(&count(work.commits.len(), "commit"));
    for commit in work.commits.iter() {
        let was_rejected = gate.rejected.contains(&commit.id);
        let remark = was_rejected.then(|| span("(rejected) ", Role::Bad));
        page.rows.push(run::commit_row(commit, remark, page.width));
    }
}

fn files(page: &mut Page, changes: &Changes) {
    let (run_files, work_files): (Vec<_>, Vec<_>) =
        changes.files.iter().partition(|file| file.is_state);
    page.heading(&count(work_files.len(), "file"));
    for file in work_files {
        page.rows
            .push(file_row(file, page.width.min(MAX_SPREAD_WIDTH)));
    }
    if !run_files.is_empty() {
        let text = format!("and {} of the runs' own", count(run_files.len(), "file"));
        page.row([span(text, Role::Dim)]);
    }
}

/// Shows a changed file's path and notes, with its added and removed lines at the right edge.
pub fn file_row(file: &FileDiff, width: usize) -> Row {
    let mut name = vec![span(file.path.to_string_lossy(), Role::Text)];
    for note in &file.notes {
        name.push(span(format!(" · {note}"), Role::Dim));
    }
    let line_counts = [
        span(format!(" +{}", file.added), Role::Added),
        span(format!(" −{}", file.removed), Role::Removed),
    ];
    spread(name, line_counts, width)
}

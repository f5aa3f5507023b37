//! A gate's brief, which is what a person reads in order to decide. It opens with the title, whether
//! the work is safe to merge and what changed. Then come what is known, what is only claimed, the
//! open findings, the commits and the files.

mod changed;
mod claims;
mod comments;
mod plan;
mod rounds;
mod safety;
mod weakest;
mod why;

use std::path::PathBuf;

use super::run::{self, Detail};
use super::text::cut;
use super::{Page, Role, evidence, lists, span};
use crate::Result;
use crate::model::{Changes, Gate, GateSubject, Merge, Run, Time, count, list_some};
pub use changed::file_row;

/// Adds only the top of a brief: why the gate waits, and what its runs claim.
pub fn outline(page: &mut Page, gate: &Gate, now: Time) {
    why::opening(page, gate);
    run::flags(page, &gate.flags);
    why::where_to_look(page, gate);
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

    why::opening(page, gate);
    if let Some(merge) = gate.merge() {
        safety::safety(page, gate, merge, changes);
        evidence::gains(page, gate);
        changed::what_changed(page, gate, changes);
        page.gap();
    }
    run::flags(page, &gate.flags);
    if let Some(work) = gate.work()
        && let Some(Ok(changes)) = changes
    {
        warn_of_files(page, gate, work, changes);
    }
    why::where_to_look(page, gate);
    // A merge is decided on the facts. At any other gate, how the run stopped comes first.
    if gate.merge().is_some() {
        comments::comments(page, &gate.review);
        evidence::known(page, gate, changes);
        claims::claims(page, gate, now);
    } else {
        claims::claims(page, gate, now);
        if gate.work().is_some() {
            changed::what_changed(page, gate, changes);
        }
        comments::comments(page, &gate.review);
        evidence::known(page, gate, changes);
    }
    section_by_run(page, gate, "Not verified", unverified);
    section_by_run(page, gate, "Open findings", |page, run| {
        open_findings(page, gate, run)
    });
    earlier_decisions(page, gate);

    if let Some(work) = gate.work() {
        commits(page, gate, work);
        if let Some(Ok(changes)) = changes {
            changed::all_files(page, changes);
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
        GateSubject::Step(step) if !step.is_before && !step.is_question => {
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
fn section_by_run(page: &mut Page, gate: &Gate, title: &str, fill: impl Fn(&mut Page, &Run)) {
    let mut section = Page::new(page.width);
    for run in &gate.runs {
        let start = section.rows.len();
        fill(&mut section, run);
        if gate.runs.len() > 1 && section.rows.len() > start {
            let run_title = match run.title() {
                Some(title) => lists::titled(title, run.id(), page.width),
                None => cut(vec![span(run.id().as_str(), Role::Dim)], page.width),
            };
            section.rows.insert(start, run_title);
        }
    }
    page.section(title, section);
}

fn unverified(page: &mut Page, run: &Run) {
    let mut unknowns = Vec::new();
    if let Some(log) = run.run_log() {
        // The run's confidence covers only what has landed, and work that waits has unknowns too.
        let waiting = rounds::waiting_attempts(log);
        let attempts = log.contributing_attempts().into_iter().chain(waiting);
        let answers = attempts.filter_map(|attempt| attempt.answer());
        unknowns = log.unsettled(answers.flat_map(|answer| &answer.block.unknown));
    } else if let Some(confidence) = &run.confidence {
        unknowns.extend(confidence.unknown.iter().map(String::from));
    }
    for unknown in unknowns {
        page.hang([span("? ", Role::Warn)], [span(unknown, Role::Text)]);
    }
}

/// The operator's comments are a driven run's findings too, but they have a section of their own.
fn open_findings(page: &mut Page, gate: &Gate, run: &Run) {
    let comments = &gate.review.comments;
    for finding in run.open_findings() {
        let is_comment = run.driven.is_some()
            && comments
                .iter()
                .any(|shown| finding.id.as_ref() == Some(&shown.comment.id));
        if !is_comment {
            run::finding(page, finding, Detail::Brief);
        }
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

//! Shows the digest: how far behind the operator is, the changes to explain, the folders that they
//! know least, and an answer beside the record.

use std::path::PathBuf;

use chrono::TimeDelta;
use strum::VariantArray;

use super::run::{self, Detail};
use super::text::{self, align_right, bar, fit, spaces, spread};
use super::{MAX_ROW_BYTES, MAX_SPREAD_WIDTH, Page, Role, Row, Span, head, lists, span};
use crate::model::{
    Area, Digest, Grade, QuizQuestion, Rationale, Run, Time, count, list_some, truncate,
};
use crate::rules::{self, quiz};

/// The operator is asked this about each change.
pub const QUESTION: &str = "What did this change do, and why this way?";

const PROGRESS_BAR_WIDTH: usize = 20;
const AGE_WIDTH: usize = 6;

const MIN_FOLDER_WIDTH: usize = 18;
const MIN_AREA_BAR_WIDTH: usize = 4;
const MAX_AREA_BAR_WIDTH: usize = 30;
const AREA_COLUMN_TITLES: &str = "  changes  by agents  explained";

/// On a page at least this wide, the answer and the record stand side by side.
const MIN_SIDE_BY_SIDE_WIDTH: usize = 100;

const MAX_MESSAGE_LINES: usize = 200;
const MAX_PARAGRAPH_BYTES: usize = 2_000;
const MAX_FINDINGS: usize = 20;

/// Says how many changes the operator is behind, how they have fared, and what comes back.
pub fn overview(page: &mut Page, digest: &Digest, now: Time) {
    for remark in &digest.remarks {
        page.paragraph(remark, Role::Warn);
    }
    if digest.considered > 0 {
        backlog(page, digest, now);
        page.row(progress_row(digest));
    } else if digest.remarks.is_empty() {
        page.paragraph(
            format!("{} has no changes in this time.", digest.base),
            Role::Text,
        );
    }

    if digest.due > 0 {
        page.paragraph(
            format!("{} came back.", count(digest.due, "missed change")),
            Role::Warn,
        );
    } else if let Some(next_due) = digest.next_due {
        // The extra minute keeps a wait of just under 24 hours from reading as `23h`.
        let wait = rules::rough_duration(next_due - now + TimeDelta::minutes(1));
        page.paragraph(format!("A missed one comes back in {wait}."), Role::Dim);
    }
}

fn backlog(page: &mut Page, digest: &Digest, now: Time) {
    if digest.unreviewed == 0 {
        page.paragraph(
            format!("You are up to date with {}.", digest.base),
            Role::Good,
        );
        return;
    }
    let oldest = digest
        .oldest_unreviewed
        .map(|merged_at| {
            format!(
                ", the oldest {} old",
                rules::rough_duration(now - merged_at)
            )
        })
        .unwrap_or_default();
    page.line([
        span(
            format!("{} behind", count(digest.unreviewed, "change")),
            Role::Strong,
        ),
        span(format!(" on {}{oldest}.", digest.base), Role::Text),
    ]);
}

fn progress_row(digest: &Digest) -> Row {
    let reviewed = digest.considered - digest.unreviewed;
    let mut text = format!(" {reviewed} of {} reviewed", digest.considered);
    for (grade, changes) in Grade::VARIANTS.iter().zip(digest.grades) {
        if changes > 0 {
            text += &format!(" · {changes} {grade}");
        }
    }

    let share = reviewed as f64 / digest.considered as f64;
    let mut row = Row::from(bar(share, PROGRESS_BAR_WIDTH, Role::Good));
    row.push(span(text, Role::Dim));
    row
}

/// Shows a change to explain as one row. Its message is left out, since it would give the answer away.
pub fn question_row(question: &QuizQuestion, width: usize, now: Time) -> Row {
    let change = &question.change;
    let (author, author_role) = if change.is_routine {
        ("routine", Role::Dim)
    } else if change.is_by_agent {
        ("agent", Role::Warn)
    } else {
        ("person", Role::Dim)
    };
    let description = [
        span(format!("{} ", change.commit.id.short()), Role::Code),
        span(format!("{author:8}"), author_role),
        span(describe_files(&change.files), Role::Text),
    ];

    let age = span(rules::rough_duration(now - change.merged_at), Role::Dim);
    let mut columns = vec![span(question_state(question), Role::Live)];
    columns.extend(align_right(age, AGE_WIDTH));
    spread(description, columns, width.min(MAX_SPREAD_WIDTH))
}

fn question_state(question: &QuizQuestion) -> &'static str {
    if question.answer.is_some() {
        " to grade"
    } else if !question.draft.is_empty() {
        " begun"
    } else if question.is_return {
        " missed before"
    } else if question.is_reviewed {
        " reviewed"
    } else {
        ""
    }
}

/// Names a lone file, or says how many files there are and in which areas.
fn describe_files(files: &[PathBuf]) -> String {
    match files {
        [] => return "no files".into(),
        [file] => return file.to_string_lossy().into_owned(),
        _ => {}
    }

    let mut folders: Vec<_> = files
        .iter()
        .map(|path| quiz::area(path).to_string_lossy())
        .collect();
    folders.dedup();
    let counted = count(files.len(), "file");
    if folders == [""] {
        return format!("{counted} at the top");
    }
    let names: Vec<&str> = folders
        .iter()
        .map(|folder| {
            if folder.is_empty() {
                "the top level"
            } else {
                folder
            }
        })
        .collect();
    format!("{counted} in {}", list_some(&names))
}

/// Adds the table "Where you lag", which has a bar for each area of the code.
pub fn area_table(page: &mut Page, digest: &Digest, max_rows: usize) {
    let areas = head(&digest.areas, max_rows);
    let Some(most_changes) = areas.iter().map(|area| area.changes).max() else {
        return;
    };
    let widest_folder = areas
        .iter()
        .map(|area| text::width(&area.folder))
        .max()
        .unwrap_or(0);
    let folder_width = (widest_folder + 2)
        .min(page.width / 3)
        .max(MIN_FOLDER_WIDTH);
    let bar_width = page
        .width
        .saturating_sub(folder_width + AREA_COLUMN_TITLES.len() + 1)
        .clamp(MIN_AREA_BAR_WIDTH, MAX_AREA_BAR_WIDTH);

    let mut header = fit([span("Where you lag", Role::Title)], folder_width);
    header.push(span(" ".repeat(bar_width) + AREA_COLUMN_TITLES, Role::Dim));
    page.gap();
    page.row(header);

    for area in areas {
        let is_top_level = area.folder == quiz::TOP_LEVEL_FOLDER;
        let folder = if is_top_level {
            "(top level)"
        } else {
            &area.folder
        };
        let figures = format!(
            "{:9}{:11}{:11}",
            area.changes, area.by_agents, area.explained
        );

        let mut row = fit([span(folder, Role::Text)], folder_width);
        row.extend(fit(area_bar(area, most_changes, bar_width), bar_width));
        row.push(span(figures, Role::Text));
        page.row(row);
    }
    lists::more(page, digest.areas.len(), max_rows);

    page.row([
        spaces(folder_width),
        span("█", Role::Good),
        span(" explained  ", Role::Dim),
        span("▒", Role::Warn),
        span(" agents'  ", Role::Dim),
        span("░ people's", Role::Dim),
    ]);
}

/// Draws an area's changes: those explained, then the rest of the agents', then people's. An area
/// with `most_changes` fills the whole width.
fn area_bar(area: &Area, most_changes: usize, width: usize) -> [Span; 3] {
    let cells_for = |changes: usize| (changes * width).div_ceil(most_changes);
    let explained_end = cells_for(area.explained);
    let agents_end = cells_for(area.by_agents.max(area.explained));
    let end = cells_for(area.changes);
    [
        span("█".repeat(explained_end), Role::Good),
        span("▒".repeat(agents_end - explained_end), Role::Warn),
        span("░".repeat(end - agents_end), Role::Dim),
    ]
}

/// Shows the operator's answer beside the record of the change, or above it on a narrow page.
pub fn comparison(page: &mut Page, answer: &str, rationale: &Rationale, runs: &[&Run]) {
    if page.width < MIN_SIDE_BY_SIDE_WIDTH {
        page.rows = answer_side(answer, page.width).rows;
        page.rows.push(vec![]);
        page.rows
            .extend(record_side(rationale, runs, page.width).rows);
        return;
    }

    let divider = span(" │ ", Role::Border);
    let answer_width = page.width * 2 / 5;
    let record_width = page.width - answer_width - text::width(divider.text());
    let left = answer_side(answer, answer_width).rows;
    let right = record_side(rationale, runs, record_width).rows;
    for index in 0..left.len().max(right.len()) {
        let mut row = fit(left.get(index).cloned().unwrap_or_default(), answer_width);
        row.push(divider.clone());
        row.extend(right.get(index).cloned().unwrap_or_default());
        page.rows.push(row);
    }
}

fn answer_side(answer: &str, width: usize) -> Page {
    let mut page = Page::new(width);
    page.heading("You said");
    page.text(answer, Role::Text);
    page
}

fn record_side(rationale: &Rationale, runs: &[&Run], width: usize) -> Page {
    let mut page = Page::new(width);
    page.heading("The record says");
    // The change's own message comes first, and those of the commits that it merged are a list.
    for (index, message) in rationale.messages.iter().enumerate() {
        let bullet = if index == 0 { "" } else { "· " };
        commit_message(&mut page, bullet, message);
    }
    for run in runs {
        run_claims(&mut page, run);
    }
    page
}

/// Shows a commit's subject and body, without blank lines and trailers.
fn commit_message(page: &mut Page, bullet: &str, message: &str) {
    let mut lines = message.lines().filter(|line| !line.trim().is_empty());
    match lines.next() {
        Some(subject) => page.labelled(bullet, truncate(subject, MAX_ROW_BYTES), Role::Strong),
        None => page.labelled(bullet, "The commit has no message.", Role::Warn),
    }
    for line in lines
        .filter(|line| !is_trailer(line))
        .take(MAX_MESSAGE_LINES)
    {
        page.indented(
            text::width(bullet),
            truncate(line, MAX_PARAGRAPH_BYTES),
            Role::Text,
        );
    }
}

/// Whether the line is like `Signed-off-by: …` or `Confidence: 0.9`.
fn is_trailer(line: &str) -> bool {
    line.split_once(": ")
        .is_some_and(|(key, _)| key == "Confidence" || (key.contains('-') && !key.contains(' ')))
}

/// Shows what a run said of its work: its summary, its findings and what it did not verify.
fn run_claims(page: &mut Page, run: &Run) {
    if run.title().is_some() {
        page.gap();
        run::title(page, run);
    } else {
        page.heading(run.id().as_str());
    }
    run::task(page, run);
    if let Some(summary) = &run.claims.summary {
        page.paragraph(truncate(summary, MAX_PARAGRAPH_BYTES), Role::Text);
    } else if run.driven.is_none() {
        // A driven run's commit messages have already said what its nodes did.
        for node in &run.nodes {
            if let Some(summary) = node.latest(|claims| claims.summary.as_deref()) {
                let number = format!("{:>2} ", node.number);
                page.labelled(number, truncate(summary, MAX_ROW_BYTES), Role::Text);
            }
        }
    }

    for finding in head(&run.claims.findings, MAX_FINDINGS) {
        run::finding(page, finding, Detail::Brief);
    }
    lists::more(page, run.claims.findings.len(), MAX_FINDINGS);

    if let Some(confidence) = &run.confidence {
        for unknown in confidence.unknown.iter() {
            page.hang(
                [span("? Not verified: ", Role::Warn)],
                [span(unknown, Role::Text)],
            );
        }
    }
}

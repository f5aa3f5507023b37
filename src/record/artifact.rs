//! Writes `AUDIT-ARTIFACT.md`, the report that closes a driven run.
//!
//! An agent's words appear only in table cells and JSON strings. There no reader of the report can
//! take them for its verdict or for a heading.

use std::path::PathBuf;

use chrono::SecondsFormat;
use serde_json::json;

use super::markdown::table;
use super::metrics::GovernanceRow;
use crate::model::{
    Commit, Ending, FailureClass, Job, ObjectId, RunLog, Stage, TrackedFinding, count, is_test_file,
};

/// What git shows of a run's work.
pub struct RunWork {
    pub tip: ObjectId,
    /// The run's commits, newest first.
    pub commits: Vec<Commit>,
    /// The files that the run has added or changed.
    pub files: Vec<PathBuf>,
}

/// Returns the whole text of the report.
pub fn document(
    log: &RunLog,
    ending: &Ending,
    work: &RunWork,
    findings: &[TrackedFinding],
    row: &GovernanceRow,
) -> String {
    let block = json!({ "confidence_block": log.confidence_block() });
    let sections = [
        ("Why", table(["reason"], line_rows(&ending.reason()))),
        ("Task", task_table(log)),
        (
            "Confidence block (final)",
            format!("```json\n{block:#}\n```\n"),
        ),
        ("Nodes", nodes_table(log)),
        ("Objective checks", checks_table(log)),
        ("Findings", findings_table(findings)),
        ("Diffs applied", commits_table(work)),
        ("Tests generated", tests_table(work)),
        ("Governance row", row.table_header() + &row.table_row()),
        (
            "Recommended next loops",
            next_loops(ending, findings).into(),
        ),
    ];

    let mut text = heading(log, work) + &verdict_section(log, ending);
    for (title, body) in sections {
        text += &format!("\n## {title}\n\n{body}");
    }
    text + &loop_sections(log)
}

/// Returns the sections that only a run with passes, measures, items or children has.
fn loop_sections(log: &RunLog) -> String {
    let mut passes = Vec::new();
    let mut measures = Vec::new();
    let mut children = Vec::new();
    for attempt in log
        .standing_attempts()
        .filter(|attempt| attempt.round == log.round)
    {
        let add = |rows: &mut Vec<_>, words: String| rows.push([log.place_of(attempt), words]);
        if let Some(outcome) = &attempt.pass_outcome {
            add(&mut passes, outcome.to_string());
        }
        for baseline in attempt.measurements(Job::Baseline) {
            add(&mut measures, format!("baseline: {}", baseline.summary()));
        }
        for measurement in attempt.measurements(Job::Measure) {
            let fate = match attempt.landing() {
                _ if !measurement.is_gain => "no gain",
                _ if attempt.stage == Stage::ExitCriteria => "overall gain",
                Some(_) => "kept",
                None => "a gain that was not kept",
            };
            add(&mut measures, format!("{fate}: {}", measurement.summary()));
        }
        if let Some(report) = attempt.child_report() {
            add(&mut children, report.headline());
        }
    }
    let set_aside = log.items_set_aside().into_iter().map(|progress| {
        let what = format!(
            "node {}, item {}",
            progress.stage.number(),
            progress.item.id
        );
        [what, progress.why_set_aside().unwrap_or_default()]
    });

    let mut text = String::new();
    for (title, rows) in [
        ("Passes", passes),
        ("Measures", measures),
        ("Items set aside", set_aside.collect()),
        ("Child runs", children),
    ] {
        if !rows.is_empty() {
            text += &format!("\n## {title}\n\n{}", table(["what", "words"], rows));
        }
    }
    text
}

/// Returns the title and the list of fields under it.
fn heading(log: &RunLog, work: &RunWork) -> String {
    let date = log.started.to_rfc3339_opts(SecondsFormat::Secs, true);
    let mut text = format!("# {} Run Artifact\n\n", log.id.loop_id());
    text += &format!("- run_id: {}\n", log.id.name());
    text += &format!("- date: {date}\n");
    text += &format!("- target: this repository at {}\n", log.spec.start.commit);
    text += &format!("- branch: {}\n", log.spec.branch);
    text += &format!("- git_sha: {}\n", work.tip);
    if let Some(confidence) = log.confidence_block().confidence {
        text += &format!("- confidence: {confidence}\n");
    }
    if let Some(cost) = log.cost_usd() {
        text += &format!("- cost_usd: {cost}\n");
    }
    text
}

fn verdict_section(log: &RunLog, ending: &Ending) -> String {
    let verdict = ending.verdict();
    let finished = log.finished_nodes.len();
    let nodes = count(log.definition().nodes.len(), "node");
    let round = log.round;
    format!(
        "\n## Verdict: {verdict}\n\n\
         loopdeck drove this run, and {finished} of its {nodes} were done in round {round}.\n"
    )
}

/// Makes a row of one cell from each line that is not blank.
fn line_rows(text: &str) -> Vec<[String; 1]> {
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| [line.into()])
        .collect()
}

fn task_table(log: &RunLog) -> String {
    let mut rows = vec![[format!("Title: {}", log.title)]];
    rows.extend(line_rows(&log.spec.task));
    if let Some(goal) = &log.spec.goal {
        rows.push([format!("Goal: {goal}")]);
    }
    table(["asked"], rows)
}

fn nodes_table(log: &RunLog) -> String {
    let attempts = log
        .landed_attempts()
        .filter(|attempt| attempt.pass_outcome.is_none());
    let rows = attempts.map(|attempt| {
        [
            log.place_of(attempt),
            attempt.result().into(),
            attempt.summary().unwrap_or_default(),
        ]
    });
    table(["what", "ended", "words"], rows)
}

/// Lists the checks and the criteria's commands that ran on the finished work.
fn checks_table(log: &RunLog) -> String {
    let mut rows = Vec::new();
    if let Some(attempt) = log.latest_attempt(Stage::ExitCriteria) {
        let checks = attempt.checks().into_iter().map(|check| check.exit);
        for exit in checks.chain(attempt.exits(Job::Criterion)) {
            let environment = exit.environment.as_ref().map(ToString::to_string);
            rows.push([exit.headline(), environment.unwrap_or_default()]);
        }
    }
    table(["ran", "on"], rows)
}

fn findings_table(findings: &[TrackedFinding]) -> String {
    let columns = [
        "id",
        "severity",
        "domain",
        "file:line",
        "description",
        "tag",
        "fix status",
    ];
    table(columns, findings.iter().map(finding_row))
}

fn finding_row(finding: &TrackedFinding) -> [String; 7] {
    let severity = finding.severity.map(|severity| severity.into_str());
    [
        finding.id.clone(),
        severity.unwrap_or("unrated").into(),
        finding.domain.clone().unwrap_or_default(),
        finding.location.clone().unwrap_or_default(),
        finding.text.clone(),
        finding.tag.into_str().into(),
        finding.status_text().into(),
    ]
}

fn commits_table(work: &RunWork) -> String {
    let rows = work.commits.iter().rev().map(|commit| {
        [
            commit.id.short().into(),
            commit.subject.clone(),
            commit.author.clone(),
        ]
    });
    table(["commit", "subject", "author"], rows)
}

fn tests_table(work: &RunWork) -> String {
    let tests = work.files.iter().filter(|path| is_test_file(path));
    let rows = tests.map(|path| [path.display().to_string()]);
    table(["test files added or changed"], rows)
}

fn next_loops(ending: &Ending, findings: &[TrackedFinding]) -> &'static str {
    if let Ending::Halted { failure, .. } = ending
        && failure.class == FailureClass::Architecture
    {
        "LOOP-13, on drift and debt.\n"
    } else if findings.iter().any(TrackedFinding::is_open) {
        "LOOP-53, to address what is still open.\n"
    } else {
        "None.\n"
    }
}

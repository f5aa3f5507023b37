//! `AUDIT-ARTIFACT.md`. An agent's words stand only in table cells and JSON strings, where no reader
//! takes them for the report's own.

use std::path::PathBuf;

use super::markdown::{self, table};
use crate::model::Stage;
use crate::model::TrackedFinding;
use crate::model::{Commit, Ending, FailureClass, Job, ObjectId, RunLog, count, is_test_file};

/// What git shows of the run's work.
pub struct Work {
    pub tip: ObjectId,
    /// Newest first.
    pub commits: Vec<Commit>,
    pub files: Vec<PathBuf>,
}

pub fn document(
    drive: &RunLog,
    ending: &Ending,
    work: &Work,
    findings: &[TrackedFinding],
    row: &[(&str, String)],
) -> String {
    let (spec, block) = (&drive.spec, drive.confidence_block());
    let field = |name: &str, value: Option<f64>| {
        value
            .map(|value| format!("- {name}: {value}\n"))
            .unwrap_or_default()
    };
    let lines = |text: &str| {
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| [line.into()])
            .collect::<Vec<_>>()
    };
    let asked = lines(&spec.task)
        .into_iter()
        .chain(spec.goal.iter().map(|goal| [format!("Goal: {goal}")]));
    let nodes = drive.landed_attempts().map(|own| {
        [
            (own.stage).to_string(),
            own.result().into(),
            own.summary().unwrap_or_default(),
        ]
    });
    let checks = drive
        .latest_attempt(Stage::ExitCriteria)
        .into_iter()
        .flat_map(|own| {
            own.checks()
                .into_iter()
                .map(|own| own.exit)
                .chain(own.exits(Job::Criterion))
        })
        .map(|exit| {
            [
                exit.headline(),
                exit.environment
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            ]
        });
    let finding = |own: &TrackedFinding| {
        let (domain, location) = (
            own.domain.clone().unwrap_or_default(),
            own.location.clone().unwrap_or_default(),
        );
        let severity = own.severity.map_or("unrated", |value| value.into_str());
        [
            own.id.clone(),
            severity.into(),
            domain,
            location,
            own.text.clone(),
            own.tag.into_str().into(),
            own.status_text().into(),
        ]
    };
    let commit = |own: &Commit| {
        [
            own.id.short().into(),
            own.subject.clone(),
            own.author.clone(),
        ]
    };
    let tests = work
        .files
        .iter()
        .filter(|path| is_test_file(path))
        .map(|path| [path.display().to_string()]);
    let names: Vec<_> = row.iter().map(|(name, _)| *name).collect();
    let sections = [
        ("Why", table(["reason"], lines(&ending.reason()))),
        ("Task", table(["asked"], asked)),
        (
            "Confidence block (final)",
            format!(
                "```json\n{:#}\n```\n",
                serde_json::json!({ "confidence_block": block })
            ),
        ),
        ("Nodes", table(["what", "ended", "words"], nodes)),
        ("Objective checks", table(["ran", "on"], checks)),
        (
            "Findings",
            table(
                [
                    "id",
                    "severity",
                    "domain",
                    "file:line",
                    "description",
                    "tag",
                    "fix status",
                ],
                findings.iter().map(finding),
            ),
        ),
        (
            "Diffs applied",
            table(
                ["commit", "subject", "author"],
                work.commits.iter().rev().map(commit),
            ),
        ),
        (
            "Tests generated",
            table(["test files added or changed"], tests),
        ),
        (
            "Governance row",
            markdown::header(&names) + &markdown::row(row.iter().map(|(_, value)| value)),
        ),
        (
            "Recommended next loops",
            next_loops(ending, findings).into(),
        ),
    ];
    let mut text = format!(
        "# {} Run Artifact\n\n- run_id: {}\n- date: {}\n- target: this repository at {}\n- branch: {}\n- git_sha: {}\n{}{}\n\
         ## Verdict: {}\n\nloopdeck drove this run, and {} of its {} were done in round {}.\n",
        drive.id.loop_id(),
        drive.id.name(),
        drive
            .started
            .to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        spec.start.commit,
        spec.branch,
        work.tip,
        field("confidence", block.confidence),
        field("cost_usd", drive.cost_usd()),
        ending.verdict(),
        drive.finished_nodes.len(),
        count(drive.definition().nodes.len(), "node"),
        drive.round,
    );
    text.extend(sections.map(|(title, body)| format!("\n## {title}\n\n{body}")));
    text
}

fn next_loops(ending: &Ending, findings: &[TrackedFinding]) -> &'static str {
    match ending {
        Ending::Halted { failure, .. } if failure.class == FailureClass::Architecture => {
            "LOOP-13, on drift and debt.\n"
        }
        _ if findings.iter().any(TrackedFinding::is_open) => {
            "LOOP-53, to address what is still open.\n"
        }
        _ => "None.\n",
    }
}

//! Combines what each of a run's files says into the claims of the whole run.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::file::{FileContent, FolderFile};
use super::merge_findings::merge_findings;
use crate::model::{
    AttemptClaims, AttemptFacts, Confidence, Fingerprint, NodeAttempt, NodeState, Problem,
    RunClaims, RunId, TraceCell, TraceRow, Verdict,
};
use crate::sources::dates::parse_time;
use crate::sources::names::{FileRole, ReportFormat};
use crate::sources::numbers::leading_node_numbers;
use crate::sources::report::FileReport;
use crate::sources::statement::{StatementWeight, VerdictStatement, resolve_verdict};
use crate::sources::text::plain_value;
use crate::sources::{run_file, verdict};

/// Returns the claims of the run that has these files. Where the files disagree, the one with the
/// most authority over the whole run wins.
pub fn combine(id: &RunId, folder: &Path, files: &[FolderFile]) -> RunClaims {
    let mut contents: Vec<_> = files
        .iter()
        .filter_map(|file| file.content.as_deref())
        .collect();
    contents.sort_by_key(|content| Reverse((content.name.role, content.name.round)));
    let reports = || contents.iter().map(|content| &content.report);

    let artifact = with_role(&contents, FileRole::Artifact)
        .next()
        .map(|content| &content.report);
    let verdict = run_verdict(&contents);
    let verdict_fingerprint = verdict.as_ref().map(|verdict| verdict.fingerprint);
    let closing_reports = || closing_reports(&contents, artifact, verdict_fingerprint);
    let trace = trace_rows(&contents);

    RunClaims {
        id: id.clone(),
        folder: folder.into(),
        has_artifact: artifact.is_some_and(is_finished),
        summary: closing_reports().find_map(|report| report.summary.clone()),
        confidence: run_confidence(closing_reports()),
        cost_usd: closing_reports().find_map(|report| report.cost_usd),
        branch: reports().find_map(|report| report.branch.clone()),
        started: parse_time(id.name()).or_else(|| reports().find_map(|report| report.date)),
        attempts: attempts(&contents, &trace),
        findings: merge_findings(&contents, artifact),
        files: files
            .iter()
            .map(|file| run_file(file.path.clone(), file.kind))
            .collect(),
        problems: files
            .iter()
            .filter_map(|file| Some(Problem::new(&file.path, file.problem.as_ref()?)))
            .collect(),
        harness: None,
        trace,
        verdict,
    }
}

fn with_role<'a>(
    contents: &'a [&FileContent],
    role: FileRole,
) -> impl Iterator<Item = &'a FileContent> + Clone {
    contents
        .iter()
        .copied()
        .filter(move |content| content.name.role == role)
}

/// An agent may start the artifact early, with a status such as `in progress`.
fn is_finished(artifact: &FileReport) -> bool {
    !artifact
        .status
        .as_deref()
        .is_some_and(verdict::is_unfinished)
}

/// Returns the reports that sum up the run: the artifact, then the file that gave the verdict, then
/// the other reports on the whole run.
fn closing_reports<'a>(
    contents: &'a [&FileContent],
    artifact: Option<&'a FileReport>,
    verdict_fingerprint: Option<Fingerprint>,
) -> impl Iterator<Item = &'a FileReport> {
    let verdict_reports = contents
        .iter()
        .map(|content| &content.report)
        .filter(move |report| Some(report.fingerprint) == verdict_fingerprint);
    let run_reports = with_role(contents, FileRole::Report).map(|content| &content.report);
    artifact
        .into_iter()
        .chain(verdict_reports)
        .chain(run_reports)
}

/// Returns the first confidence block that has a score, or else the first block.
fn run_confidence<'a>(reports: impl Iterator<Item = &'a FileReport>) -> Option<Arc<Confidence>> {
    let mut first_block = None;
    for block in reports.filter_map(|report| report.confidence.as_ref()) {
        if block.score.is_some() {
            return Some(block.clone());
        }
        first_block = first_block.or(Some(block));
    }
    first_block.cloned()
}

/// Returns the rows of the trace files, or those of the artifact if there are none.
fn trace_rows(contents: &[&FileContent]) -> Vec<Arc<TraceRow>> {
    let rows_of = |role| -> Vec<_> {
        let rows = with_role(contents, role).flat_map(|content| &content.report.trace);
        rows.cloned().collect()
    };
    let rows = rows_of(FileRole::Trace);
    if rows.is_empty() {
        rows_of(FileRole::Artifact)
    } else {
        rows
    }
}

/// Returns the artifact's verdict, or else that of the closing reports, or else that of any other
/// file.
fn run_verdict(contents: &[&FileContent]) -> Option<Verdict> {
    const ROLES_BY_AUTHORITY: [FileRole; 6] = [
        FileRole::Artifact,
        FileRole::Report,
        FileRole::Other,
        FileRole::Trace,
        FileRole::Step,
        FileRole::Checkpoint,
    ];

    let run_has_steps = contents
        .iter()
        .any(|content| matches!(content.name.role, FileRole::Checkpoint | FileRole::Step));

    ROLES_BY_AUTHORITY.into_iter().find_map(|role| {
        let statements = with_role(contents, role).flat_map(|content| {
            let statements = content.report.statements.iter();
            statements.filter(move |statement| is_about_run(statement, content, run_has_steps))
        });
        resolve_verdict(statements)
    })
}

/// Returns whether a statement in this file may be taken for the verdict of the whole run.
fn is_about_run(statement: &VerdictStatement, file: &FileContent, run_has_steps: bool) -> bool {
    let is_final = statement.weight == StatementWeight::Final;
    match file.name.role {
        FileRole::Artifact | FileRole::Report => true,
        FileRole::Trace | FileRole::Step | FileRole::Checkpoint => is_final,
        // The `"status": "failed"` in some tool's output is not the run's.
        FileRole::Other if file.name.format == ReportFormat::Json => false,
        // Nor is a plan's `Status: passed`, or the pass that a review gives to one node's work.
        FileRole::Other if statement.verdict.outcome.claims_pass() => {
            is_final || (statement.weight != StatementWeight::Status && !run_has_steps)
        }
        FileRole::Other => true,
    }
}

/// Returns an attempt for each checkpoint. A node without a checkpoint gets one attempt from its
/// last row in the trace.
fn attempts(contents: &[&FileContent], trace: &[Arc<TraceRow>]) -> Vec<NodeAttempt> {
    let mut attempts = checkpoint_attempts(contents);

    let mut covered_nodes: BTreeSet<_> = attempts.iter().map(|attempt| attempt.node).collect();
    for row in trace.iter().rev() {
        let mut row_claims = None;
        for &node in &row.nodes {
            if !covered_nodes.insert(node) {
                continue;
            }
            let claims = row_claims.get_or_insert_with(|| Arc::new(trace_row_claims(row)));
            attempts.push(NodeAttempt {
                round: 1,
                node,
                commit: None,
                claims: claims.clone(),
                facts: AttemptFacts::default(),
            });
        }
    }

    attempts.sort_by_key(|attempt| attempt.node);
    attempts
}

/// Returns the attempts that the checkpoints record, oldest first.
fn checkpoint_attempts(contents: &[&FileContent]) -> Vec<NodeAttempt> {
    let mut checkpoints: Vec<_> = contents
        .iter()
        .filter_map(|content| Some((content, content.attempt.as_ref()?)))
        .collect();
    // Of several files for one attempt, the protocol's own `node-3.json` comes last, so that it is
    // taken as the latest.
    checkpoints.sort_by_key(|(FileContent { name, .. }, _)| {
        (name.round, name.retry, name.format, name.slug.is_none())
    });

    let mut attempts = Vec::with_capacity(checkpoints.len());
    for (checkpoint, claims) in checkpoints {
        for &node in &checkpoint.name.nodes {
            attempts.push(NodeAttempt {
                round: checkpoint.name.round,
                node,
                commit: checkpoint.report.commit.clone(),
                claims: claims.clone(),
                facts: AttemptFacts::default(),
            });
        }
    }
    attempts
}

fn trace_row_claims(row: &TraceRow) -> AttemptClaims {
    let cell_text = |cell| row.cell(cell).map(str::to_owned);
    let state = row
        .cell(TraceCell::Result)
        .map_or(NodeState::Done, verdict::node_state);
    // A step such as `2 Queries` has a title after its number.
    let step_title = row.cell(TraceCell::Step).and_then(|step| {
        let (_, after_numbers) = leading_node_numbers(step);
        plain_value(after_numbers)
    });
    let confidence = row
        .confidence
        .map(|score| Arc::new(Confidence::new(Some(score), row.source.clone())));
    let fingerprint = Fingerprint::of(row.cells.iter().collect::<Vec<_>>().join("\n"));

    AttemptClaims {
        title: step_title.or_else(|| cell_text(TraceCell::Role)),
        result: cell_text(TraceCell::Result),
        summary: cell_text(TraceCell::Summary),
        confidence,
        ..AttemptClaims::new(state, row.source.clone(), fingerprint)
    }
}

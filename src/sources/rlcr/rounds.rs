//! Turns each round of an RLCR run into an attempt at a node, and into a row of the run's trace.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::folder::RlcrFolder;
use super::review::{ReviewDecision, RoundReview};
use super::state::RlcrStatus;
use super::{RlcrPhase, RlcrRun, summarize};
use crate::model::{
    AttemptClaims, AttemptFacts, Fingerprint, NodeAttempt, NodeState, RoundProgress, Severity,
    Source, TextList, TraceRow, count,
};
use crate::sources::files::FileSource;

/// Returns the run's attempts and its trace, both oldest first.
pub fn read_rounds(
    run: &RlcrRun,
    folder: &mut RlcrFolder<impl FileSource>,
) -> (Vec<NodeAttempt>, Vec<Arc<TraceRow>>) {
    let mut attempts = Vec::new();
    let mut trace = Vec::new();
    let mut add_attempt = |phase: RlcrPhase, round, claims: AttemptClaims| {
        trace.push(Arc::new(trace_row(phase, round, &claims)));
        attempts.push(NodeAttempt {
            round,
            node: phase.node_number(),
            commit: None,
            claims: Arc::new(claims),
            facts: AttemptFacts::default(),
        });
    };

    // humanize writes a review's prompt when the review starts.
    let prompted_rounds = folder.rounds_with("-review-prompt.md");
    let mut rounds: BTreeSet<_> = run
        .reviews
        .keys()
        .chain(&prompted_rounds)
        .copied()
        .collect();
    rounds.insert(run.current_round());

    // The builder may be waiting for work in the background, which a reviewer takes for no work.
    let builder_is_waiting = run.status == RlcrStatus::Working && folder.has("bg-pending.marker");

    for round in rounds {
        let phase = run.phase_of(round);
        let summary_file = format!("round-{round}-summary.md");
        let summary = folder.read(&summary_file).and_then(|text| summarize(&text));

        let claims = match run.reviews.get(&round) {
            Some(review) if phase == RlcrPhase::CodeReview && review.findings.is_empty() => {
                plain_claims(NodeState::Done, "no findings", review.source.clone())
            }
            Some(review) => {
                let mut claims = reviewed_claims(phase, review);
                if builder_is_waiting && matches!(review.decision, ReviewDecision::Continue(_)) {
                    claims.progress = Some(RoundProgress::Advanced);
                }
                claims
            }
            None if !run.has_reached_finalize() => {
                let result = if prompted_rounds.contains(&round) {
                    "in review"
                } else {
                    "not yet reviewed"
                };
                let file = folder.path(&summary_file).unwrap_or(run.state_file.clone());
                plain_claims(NodeState::Running, result, Source::new(&file, 1))
            }
            // A clean code review leaves no result file.
            None if phase == RlcrPhase::CodeReview => {
                plain_claims(NodeState::Done, "clean", Source::new(&run.state_file, 1))
            }
            None => continue,
        };
        add_attempt(phase, round, AttemptClaims { summary, ..claims });
    }

    if run.has_reached_finalize() {
        add_attempt(
            RlcrPhase::Finalize,
            run.current_round(),
            finalize_claims(run, folder),
        );
    }
    (attempts, trace)
}

/// Returns the claims of a round of which nothing is known but its state.
fn plain_claims(state: NodeState, result: &str, source: Source) -> AttemptClaims {
    AttemptClaims {
        result: Some(result.into()),
        ..AttemptClaims::new(state, source, Fingerprint::of(result))
    }
}

fn reviewed_claims(phase: RlcrPhase, review: &RoundReview) -> AttemptClaims {
    let (state, progress) = match review.decision {
        ReviewDecision::Complete => (NodeState::Done, RoundProgress::Unstated),
        ReviewDecision::Stop => (NodeState::Failed, RoundProgress::Unstated),
        ReviewDecision::Continue(progress) => (NodeState::Failed, progress),
    };
    let result = if phase == RlcrPhase::Build {
        review.decision.as_str().into()
    } else {
        count(review.findings.len(), "finding")
    };
    // A low finding does not hold up the build, while any finding holds up the code review.
    let blocking_findings = review.findings.iter().filter(|finding| {
        phase == RlcrPhase::CodeReview || finding.severity != Some(Severity::Low)
    });

    AttemptClaims {
        result: Some(result),
        findings: blocking_findings.cloned().collect(),
        progress: Some(progress),
        ..AttemptClaims::new(state, review.source.clone(), review.fingerprint)
    }
}

fn finalize_claims(run: &RlcrRun, folder: &mut RlcrFolder<impl FileSource>) -> AttemptClaims {
    let source = Source::new(&run.state_file, 1);
    let mut claims = if run.status == RlcrStatus::Complete {
        plain_claims(NodeState::Done, "done", source)
    } else {
        plain_claims(NodeState::Running, "under way", source)
    };
    claims.summary = folder
        .read("finalize-summary.md")
        .and_then(|text| summarize(&text));
    claims
}

fn trace_row(phase: RlcrPhase, round: u32, claims: &AttemptClaims) -> TraceRow {
    // The order is that of `TraceCell`. humanize records neither tools nor a duration.
    let mut cells = TextList::default();
    cells.extend([
        &format!("round {round}"),
        phase.into_str(),
        claims.summary.as_deref().unwrap_or_default(),
        "",
        "",
        claims.result.as_deref().unwrap_or_default(),
    ]);
    TraceRow {
        cells,
        nodes: [phase.node_number()].into(),
        confidence: None,
        source: claims.source.clone(),
    }
}

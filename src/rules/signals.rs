//! Stop signals: signs in two failed attempts at a node that a third would do no better.
//!
//! A signal halts a driven run, and flags a watched one as stalled. The attempts of both kinds of
//! run are first described as a `FailedAttempt`, so that the same rules apply to them.

use std::collections::BTreeSet;

use super::findings;
use super::sameness::{gist, is_same};
use crate::model::{
    Attempt, AttemptClaims, EnvironmentLimit, Failure, FailureClass, Finding, FindingTag, Node,
    NodeAttempt, NodeResult, NodeState, RoundProgress, RunLog, Stage, TrackedFinding, first_line,
    truncate,
};

const MAX_QUOTED_EVIDENCE_BYTES: usize = 200;
const MAX_QUOTED_FAILURE_BYTES: usize = 300;

/// What the signals need to know of a failed attempt.
#[derive(Debug)]
pub struct FailedAttempt {
    failure: Failure,
    missing_evidence: Vec<String>,
    /// Whether it changed the work, if that is known.
    has_changed: Option<bool>,
    has_closed_a_finding: bool,
    /// The limits of this machine that it ran into.
    limits: Vec<EnvironmentLimit>,
}

/// A reason to stop trying at a node.
#[derive(Debug, Clone, PartialEq)]
pub enum StopSignal {
    /// Both attempts ran into this limit of the machine.
    Limit(EnvironmentLimit),
    SameFailure,
    /// Both attempts lacked this evidence.
    SameMissingEvidence(String),
    /// Neither attempt changed anything.
    NoChange,
}

impl StopSignal {
    /// Says what the node has done, in words that follow its name: "node 3 failed the same way twice".
    pub fn why(&self) -> String {
        match self {
            Self::Limit(limit) => format!(
                "met a limit of this environment twice ({}, ENV_LIMIT)",
                limit.finding
            ),
            Self::SameFailure => "failed the same way twice".into(),
            Self::SameMissingEvidence(evidence) => format!(
                "lacked the same evidence twice ({})",
                truncate(evidence, MAX_QUOTED_EVIDENCE_BYTES)
            ),
            Self::NoChange => "failed twice and changed nothing".into(),
        }
    }
}

/// Returns the signal that two attempts in a row at one node give, if any.
pub fn signal(previous: &FailedAttempt, last: &FailedAttempt) -> Option<StopSignal> {
    if last.has_closed_a_finding {
        return None;
    }
    if let Some(limit) = last.limits.iter().find(|limit| previous.ran_into(limit)) {
        return Some(StopSignal::Limit(limit.clone()));
    }
    if is_same(&previous.failure, &last.failure) {
        return Some(StopSignal::SameFailure);
    }
    // Finding even one of the missing pieces is progress.
    if !previous.missing_evidence.is_empty()
        && previous.missing_gists().is_subset(&last.missing_gists())
    {
        return Some(StopSignal::SameMissingEvidence(
            previous.missing_evidence.join("; "),
        ));
    }
    if previous.has_changed == Some(false) && last.has_changed == Some(false) {
        return Some(StopSignal::NoChange);
    }
    None
}

impl FailedAttempt {
    fn ran_into(&self, limit: &EnvironmentLimit) -> bool {
        self.limits.iter().any(|met| met.finding == limit.finding)
    }

    fn missing_gists(&self) -> BTreeSet<String> {
        self.missing_evidence
            .iter()
            .map(|evidence| gist(&evidence.to_lowercase()))
            .collect()
    }
}

/// Describes an attempt of a driven run, if it has failed.
pub fn of_driven(
    log: &RunLog,
    findings: &[TrackedFinding],
    attempt: &Attempt,
) -> Option<FailedAttempt> {
    let failure = attempt.failure()?.clone();
    let previous = log.attempts[..log.attempt_index(attempt.id)?]
        .iter()
        .rfind(|earlier| earlier.stage == attempt.stage);
    // The work of a node that only reads is its answer.
    let has_new_work_in_answer = log.definition().is_read_only
        && passes_with_new_answer(attempt, previous.map(AsRef::as_ref));

    Some(FailedAttempt {
        failure,
        missing_evidence: attempt
            .answer()
            .map(|answer| answer.block.missing_evidence.clone())
            .unwrap_or_default(),
        has_changed: attempt
            .inspection()
            .map(|inspection| inspection.has_changed || has_new_work_in_answer),
        has_closed_a_finding: findings
            .iter()
            .any(|finding| counts_as_closed_by(finding, attempt)),
        limits: driven_limits(findings, attempt),
    })
}

fn passes_with_new_answer(attempt: &Attempt, previous: Option<&Attempt>) -> bool {
    let Some(answer) = attempt.answer() else {
        return false;
    };
    let is_repeated = previous.and_then(Attempt::answer).is_some_and(|earlier| {
        earlier.summary == answer.summary && earlier.findings == answer.findings
    });
    answer.result == NodeResult::Pass && !is_repeated
}

fn counts_as_closed_by(finding: &TrackedFinding, attempt: &Attempt) -> bool {
    // If the attempt failed before a check or a reviewer could test the maker's first claim of a
    // fix, the claim may well be true. That earns one more attempt.
    let is_untested_first_claim = finding.claimed_status().is_some()
        && finding.first_claimed_in == Some(attempt.id)
        && !attempt.was_tested();
    is_untested_first_claim || finding.was_closed_by(attempt.id)
}

/// The open findings that the attempt found to be limits of this machine.
fn driven_limits(findings: &[TrackedFinding], attempt: &Attempt) -> Vec<EnvironmentLimit> {
    let failed_check = attempt.failed_check();
    let mut limits = Vec::new();
    for finding in findings {
        if !finding.is_active() || !finding.limit_seen_in.contains(&attempt.id) {
            continue;
        }
        let check_finding = failed_check.as_ref().and_then(findings::of_check);
        limits.push(EnvironmentLimit {
            finding: finding.id.clone(),
            stage: attempt.stage,
            text: finding.text.clone(),
            instead: finding.advice.instead.clone(),
            command: finding.advice.command.clone(),
            replaces: failed_check
                .as_ref()
                .map(|check| check.exit.command.clone()),
            is_seen: check_finding.is_some_and(|finding| finding.tag == Some(FindingTag::EnvLimit)),
        });
    }
    limits
}

/// Says why a watched run would have been halted by now, had it been driven.
pub fn stall(nodes: &[Node]) -> Option<String> {
    nodes.iter().find_map(|node| stall_at(node, nodes))
}

fn stall_at(node: &Node, all_nodes: &[Node]) -> Option<String> {
    let last_index = node
        .attempts
        .iter()
        .rposition(|attempt| attempt.claims.state != NodeState::Running)?;
    let previous = of_watched(node, last_index.checked_sub(1)?, all_nodes)?;
    let last = of_watched(node, last_index, all_nodes)?;
    let why = signal(&previous, &last)?.why();

    let claims = &node.attempts[last_index].claims;
    let cause = match (claims.progress, claims.findings.first()) {
        (Some(_), Some(finding)) => &finding.text,
        (Some(progress), None) => progress.into_str(),
        (None, _) => first_line(&last.failure.text),
    };
    let cause = truncate(cause, MAX_QUOTED_FAILURE_BYTES);
    Some(format!("node {} {why}: {cause}", node.number))
}

/// Describes an attempt of a watched run by what it says of itself, if it has failed.
fn of_watched(node: &Node, index: usize, all_nodes: &[Node]) -> Option<FailedAttempt> {
    let attempt = node.attempts.get(index)?;
    let claims = &attempt.claims;
    if claims.state != NodeState::Failed || attempt.facts.rolled_back {
        return None;
    }
    let previous = node.attempts[..index].last();
    let open_findings = open_finding_names(claims);

    let result = stated_result(claims);
    let mut failure_lines = Vec::new();
    if !result.is_empty() {
        failure_lines.push(result.clone());
    }
    failure_lines.extend(open_findings.iter().cloned());
    // A bare FAIL says too little to be the same as another, so it is made unlike any other.
    let gives_reason = result.contains(':');
    if !gives_reason && open_findings.is_empty() {
        failure_lines.push(format!("attempt {index}"));
    }

    // Where a reviewer has judged the attempt's progress, its word stands.
    let has_advanced = match claims.progress {
        Some(RoundProgress::Advanced) => Some(true),
        Some(RoundProgress::Stalled | RoundProgress::Regressed) => Some(false),
        Some(RoundProgress::Unstated) | None => None,
    };
    let has_dropped_a_finding = |previous: &NodeAttempt| {
        !claims.findings.is_empty()
            && !open_finding_names(&previous.claims).is_subset(&open_findings)
    };

    let mut missing_evidence = Vec::new();
    if let Some(confidence) = &claims.confidence {
        missing_evidence.extend(confidence.missing_evidence.iter().map(str::to_owned));
    }
    Some(FailedAttempt {
        failure: Failure::new(FailureClass::Logic, failure_lines.join("\n")),
        missing_evidence,
        has_changed: has_advanced.or_else(|| has_new_commit(attempt, previous?, all_nodes)),
        has_closed_a_finding: has_advanced
            .unwrap_or_else(|| previous.is_some_and(has_dropped_a_finding)),
        limits: watched_limits(node, claims, &result),
    })
}

/// The attempt's own account of its failure, as `result: summary`. It is empty where a reviewer has
/// judged the attempt, since the reviewer's findings are then all that failed.
fn stated_result(claims: &AttemptClaims) -> String {
    if claims.progress.is_some() {
        return String::new();
    }
    match (&claims.result, &claims.summary) {
        (Some(result), Some(summary)) => format!("{result}: {summary}"),
        (Some(text), None) | (None, Some(text)) => text.clone(),
        (None, None) => String::new(),
    }
}

/// Whether the attempt names another commit than the one before it, if its commits tell anything.
fn has_new_commit(
    attempt: &NodeAttempt,
    previous: &NodeAttempt,
    all_nodes: &[Node],
) -> Option<bool> {
    // Many runs write their starting commit in every checkpoint.
    let mut commits = all_nodes
        .iter()
        .flat_map(|node| &node.attempts)
        .filter_map(|attempt| attempt.commit.as_ref());
    let first_commit = commits.next()?;
    if commits.all(|commit| commit == first_commit) {
        return None;
    }
    Some(previous.commit.as_ref()? != attempt.commit.as_ref()?)
}

fn open_finding_names(claims: &AttemptClaims) -> BTreeSet<String> {
    claims
        .findings
        .iter()
        .filter(|finding| finding.open)
        .map(|finding| finding_name(finding))
        .collect()
}

/// The name by which a finding is known again in the next attempt.
fn finding_name(finding: &Finding) -> String {
    finding.id.clone().unwrap_or_else(|| gist(&finding.text))
}

/// The limits of the machine that a watched attempt reports, in its findings or in its result.
fn watched_limits(node: &Node, claims: &AttemptClaims, result: &str) -> Vec<EnvironmentLimit> {
    let mut limits = Vec::new();
    for finding in claims.findings.iter().filter(|finding| finding.open) {
        if finding.tag == Some(FindingTag::EnvLimit) || mentions_limit(&finding.text) {
            limits.push(claimed_limit(node, finding_name(finding), &finding.text));
        }
    }
    if mentions_limit(result) {
        limits.push(claimed_limit(node, "its result".into(), result));
    }
    limits
}

/// Whether the text has the tag `ENV_LIMIT`, however it is spelled: `env-limit`, `Env limit`.
fn mentions_limit(text: &str) -> bool {
    text.to_ascii_uppercase()
        .replace(['-', ' '], "_")
        .contains(FindingTag::EnvLimit.into_str())
}

fn claimed_limit(node: &Node, finding: String, text: &str) -> EnvironmentLimit {
    EnvironmentLimit {
        finding,
        stage: Stage::Node(node.number),
        text: text.into(),
        instead: None,
        command: None,
        replaces: None,
        is_seen: false,
    }
}

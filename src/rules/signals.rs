//! Stop signals, over any run's history of attempts. They halt a driven run and flag a watched one.

use std::collections::BTreeSet;

use super::sameness::{gist, is_same};
use crate::model::Attempt;
use crate::model::Stage;
use crate::model::{
    AttemptClaims, EnvironmentLimit, Failure, FailureClass, Finding, FindingTag, Node, NodeResult,
    NodeState, RoundProgress, RunLog, first_line, truncate,
};
use crate::model::{Hold, TrackedFinding};
use crate::rules::findings;

/// A failed attempt, as far as the signals need to know it.
#[derive(Debug)]
pub struct Setback {
    pub failure: Failure,
    pub missing_evidence: Vec<String>,
    /// `None` where that is not known.
    pub has_changed: Option<bool>,
    pub has_closed_a_finding: bool,
    pub limits: Vec<EnvironmentLimit>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Signal {
    Limit(EnvironmentLimit),
    SameFailure,
    SameMissingEvidence(String),
    NoChange,
}

impl Signal {
    /// What the node has done, with the evidence where that is not its failure.
    pub fn why(&self) -> String {
        match self {
            Self::Limit(limit) => format!(
                "met a limit of this environment twice ({}, ENV_LIMIT)",
                limit.finding
            ),
            Self::SameFailure => "failed the same way twice".into(),
            Self::SameMissingEvidence(what) => {
                format!("lacked the same evidence twice ({})", truncate(what, 200))
            }
            Self::NoChange => "failed twice and changed nothing".into(),
        }
    }
}

/// For two attempts at one node, the second straight after the first.
pub fn signal(before: &Setback, last: &Setback) -> Option<Signal> {
    let gists = |own: &Setback| {
        own.missing_evidence
            .iter()
            .map(|item| gist(&item.to_lowercase()))
            .collect::<BTreeSet<_>>()
    };
    let is_repeated = |limit: &&EnvironmentLimit| {
        before
            .limits
            .iter()
            .any(|earlier| earlier.finding == limit.finding)
    };
    match last.limits.iter().find(is_repeated) {
        _ if last.has_closed_a_finding => None,
        Some(limit) => Some(Signal::Limit(limit.clone())),
        None if is_same(&before.failure, &last.failure) => Some(Signal::SameFailure),
        // Finding even one of the missing pieces is progress.
        None if !before.missing_evidence.is_empty() && gists(before).is_subset(&gists(last)) => {
            Some(Signal::SameMissingEvidence(
                before.missing_evidence.join("; "),
            ))
        }
        None => (before.has_changed == Some(false) && last.has_changed == Some(false))
            .then_some(Signal::NoChange),
    }
}

/// Describes a driven attempt, if it has failed.
pub fn of_driven(drive: &RunLog, findings: &[TrackedFinding], own: &Attempt) -> Option<Setback> {
    let failed_check = own
        .checks()
        .into_iter()
        .find(|tested| !tested.exit.has_passed());
    let is_untested = own.checks().is_empty() && own.reviews().next().is_none();
    let is_closed = |known: &TrackedFinding| {
        // A first claim that nothing has yet had the chance to refute earns one more attempt.
        let is_pending = is_untested
            && matches!(known.hold, Some(Hold::Claimed(_)))
            && known.first_claimed_in == Some(own.id);
        is_pending || known.was_closed_by(own.id)
    };
    let limit = |known: &TrackedFinding| EnvironmentLimit {
        finding: known.id.clone(),
        stage: own.stage,
        text: known.text.clone(),
        instead: known.advice.instead.clone(),
        command: known.advice.command.clone(),
        replaces: failed_check
            .as_ref()
            .map(|tested| tested.exit.command.clone()),
        is_seen: failed_check
            .as_ref()
            .and_then(findings::of_check)
            .is_some_and(|own| own.tag == Some(FindingTag::EnvLimit)),
    };
    let earlier = drive.attempts[..drive.attempt_index(own.id)?]
        .iter()
        .rfind(|other| other.stage == own.stage)
        .and_then(|other| other.answer());
    // The work of a node that only reads is its answer.
    let has_new_words = own.answer().is_some_and(|answer| {
        let is_work = drive.definition().is_read_only && answer.result == NodeResult::Pass;
        is_work
            && earlier.is_none_or(|earlier| {
                (&earlier.summary, &earlier.findings) != (&answer.summary, &answer.findings)
            })
    });
    Some(Setback {
        failure: own.failure()?.clone(),
        missing_evidence: own
            .answer()
            .map(|answer| answer.block.missing_evidence.clone())
            .unwrap_or_default(),
        has_changed: own
            .inspection()
            .map(|seen| seen.has_changed || has_new_words),
        has_closed_a_finding: findings.iter().any(is_closed),
        limits: findings
            .iter()
            .filter(|known| known.is_active() && known.limit_seen_in.contains(&own.id))
            .map(limit)
            .collect(),
    })
}

/// Of a watched node's attempt at this position, from what it says of itself.
fn of_watched(node: &Node, position: usize, commits_tell: bool) -> Option<Setback> {
    let own = node
        .attempts
        .get(position)
        .filter(|own| own.claims.state == NodeState::Failed && !own.facts.rolled_back)?;
    let (claims, earlier) = (&own.claims, node.attempts[..position].last());
    let name = |finding: &Finding| finding.id.clone().unwrap_or_else(|| gist(&finding.text));
    let open = |claims: &AttemptClaims| {
        claims
            .findings
            .iter()
            .filter(|own| own.open)
            .map(|own| name(own))
            .collect::<BTreeSet<_>>()
    };
    let is_limit = |text: &str| {
        text.to_ascii_uppercase()
            .replace(['-', ' '], "_")
            .contains("ENV_LIMIT")
    };
    let limit = |finding, text: &str| EnvironmentLimit {
        finding,
        stage: Stage::Node(node.number),
        text: text.into(),
        instead: None,
        command: None,
        replaces: None,
        is_seen: false,
    };
    let tagged = claims
        .findings
        .iter()
        .filter(|own| own.open && (own.tag == Some(FindingTag::EnvLimit) || is_limit(&own.text)));
    let words: Vec<_> = claims
        .result
        .iter()
        .chain(&claims.summary)
        .filter(|_| claims.progress.is_none())
        .map(String::as_str)
        .collect();
    let (result, open_now) = (words.join(": "), open(claims));
    // A bare FAIL says too little to be the same as another.
    let unique = (words.len() < 2 && open_now.is_empty() && !result.contains(':'))
        .then(|| format!("attempt {position}"));
    let lines: Vec<_> = [result.clone()]
        .into_iter()
        .filter(|own| !own.is_empty())
        .chain(open_now.iter().cloned())
        .chain(unique)
        .collect();
    let has_advanced = claims
        .progress
        .filter(|own| *own != RoundProgress::Unstated)
        .map(|own| own == RoundProgress::Advanced);
    Some(Setback {
        failure: Failure::new(FailureClass::Logic, lines.join("\n")),
        missing_evidence: claims
            .confidence
            .iter()
            .flat_map(|block| block.missing_evidence.iter())
            .map(str::to_owned)
            .collect(),
        has_changed: has_advanced.or(earlier
            .filter(|_| commits_tell)
            .and_then(|earlier| Some(earlier.commit.as_ref()? != own.commit.as_ref()?))),
        has_closed_a_finding: has_advanced.unwrap_or_else(|| {
            earlier.is_some_and(|earlier| {
                !claims.findings.is_empty() && !open(&earlier.claims).is_subset(&open_now)
            })
        }),
        limits: (tagged.map(|own| limit(name(own), &own.text)))
            .chain(is_limit(&result).then(|| limit("its result".into(), &result)))
            .collect(),
    })
}

/// Why a watched run would have been halted by now, had it been driven.
pub fn stall(nodes: &[Node]) -> Option<String> {
    let stalled = |node: &Node| {
        let last = node
            .attempts
            .iter()
            .rposition(|own| own.claims.state != NodeState::Running)
            .filter(|last| *last > 0)?;
        // Many runs write their starting commit in every checkpoint.
        let mut commits = nodes
            .iter()
            .flat_map(|node| &node.attempts)
            .filter_map(|own| own.commit.as_ref());
        let commits_tell = commits
            .next()
            .is_some_and(|first| commits.any(|other| other != first));
        let (before, own) = (
            of_watched(node, last - 1, commits_tell)?,
            of_watched(node, last, commits_tell)?,
        );
        let (why, claims) = (signal(&before, &own)?.why(), &node.attempts[last].claims);
        let judged = claims.progress.map(|progress| {
            claims
                .findings
                .first()
                .map_or(progress.into_str(), |own| &own.text)
        });
        Some(format!(
            "node {} {why}: {}",
            node.number,
            truncate(judged.unwrap_or(first_line(&own.failure.text)), 300)
        ))
    };
    nodes.iter().find_map(stalled)
}

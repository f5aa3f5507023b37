//! Sets a watched run's claims beside the facts, to work out its nodes, its state and its flags.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{rough_duration, signals};
use crate::model::{
    Act, AttemptFacts, Confidence, Controls, Decision, DroppedAttempt, Fingerprint, Flag, FlagKind,
    LedgerRow, LoopDef, Merge, Node, NodeAttempt, NodeState, Outcome, Place, RepoIndex, Run,
    RunClaims, RunId, RunState, Time, count, score,
};

/// A run that has been quiet for less than this may only be at a long node.
const PERHAPS_LIVE_FOR: TimeDelta = TimeDelta::hours(1);

/// A flag names at most this many critical findings.
const MAX_NAMED_FINDINGS: usize = 5;

/// What the board knows of a watched run apart from its own folder.
pub struct WatchedRunFacts<'a> {
    pub repo: RepoIndex,
    pub place: Place,
    pub ledger_row: Option<&'a LedgerRow>,
    pub definition: Option<Arc<LoopDef>>,
    /// When the run last wrote to its folder.
    pub changed_at: Time,
    /// When its verdict was last written, even if in the same words.
    pub concluded_at: Option<Time>,
    /// The branches that hold its unmerged work.
    pub branches_holding_work: Vec<Arc<str>>,
    /// The existing branch on which it would go on.
    pub work_branch: Option<Arc<str>>,
    /// Git shows that its work has reached the base.
    pub has_reached_base: bool,
    pub work: Option<Merge>,
    /// The operator's decisions on it, oldest first.
    pub decisions: Vec<Arc<Decision>>,
    pub now: Time,
    /// A run that has written nothing for this long no longer counts as running.
    pub quiet_after: TimeDelta,
}

/// Builds the board's `Run` for a watched run.
pub fn assess(claims: Arc<RunClaims>, facts: WatchedRunFacts) -> Run {
    let ledger_row = facts.ledger_row;
    let verdict = claims
        .verdict
        .clone()
        .or_else(|| ledger_row?.verdict.clone());
    let has_verdict = verdict.is_some();
    let fingerprint = verdict.as_ref().map(|verdict| verdict.fingerprint);
    let decisions = DecisionsInForce::find(&claims.id, fingerprint, &facts);

    let state = state(&claims, has_verdict, decisions.reopened_at(), &facts);
    let mut nodes = nodes(&claims, facts.definition.as_deref(), &decisions.dropped);
    if state == RunState::Running {
        mark_running_nodes(&mut nodes);
    } else {
        clear_running_nodes(&mut nodes);
    }

    let confidence = match &claims.confidence {
        Some(stated) => Some(with_ledger_score(stated, ledger_row)),
        None if has_verdict => ledger_row.and_then(ledger_confidence),
        None => latest_node_confidence(&nodes),
    };
    let cost_usd = claims
        .cost_usd
        .or_else(|| ledger_row?.cost_usd)
        .or_else(|| total_node_cost(&nodes));
    let controls = Controls {
        roll_back: facts.work.is_some(),
        resume: true,
        stop: claims
            .harness
            .as_ref()
            .is_some_and(|harness| harness.is_open),
        note: false,
    };

    let mut run = Run {
        repo: facts.repo,
        claims,
        place: facts.place,
        definition: facts.definition,
        state,
        verdict,
        confidence,
        cost_usd,
        is_cost_estimated: false,
        estimate: None,
        nodes,
        flags: vec![],
        branches_holding_work: facts.branches_holding_work,
        work_branch: facts.work_branch,
        work: facts.work,
        has_reached_base: facts.has_reached_base || decisions.is_approved,
        changed_at: facts.changed_at,
        resumed_at: decisions.resumed_at,
        decisions: facts.decisions,
        controls,
        driven: None,
    };
    run.flags = flags(&run, decisions.rollback.as_deref());
    run
}

/// Whether the decision was made on this run while it had this verdict.
pub(super) fn was_made_on(decision: &Decision, run: &RunId, verdict: Option<Fingerprint>) -> bool {
    decision
        .version_of(run)
        .is_some_and(|version| version.verdict == verdict)
}

/// What the operator's decisions still mean for a run.
#[derive(Default)]
struct DecisionsInForce {
    /// They have merged it on its present verdict.
    is_approved: bool,
    /// When they resumed it, unless it has given a new verdict since.
    resumed_at: Option<Time>,
    /// Their last rollback of it, unless it has given a new verdict since.
    rollback: Option<Arc<Decision>>,
    /// The attempts that their rollbacks have discarded.
    dropped: Vec<DroppedAttempt>,
}

impl DecisionsInForce {
    fn find(run: &RunId, verdict: Option<Fingerprint>, facts: &WatchedRunFacts) -> Self {
        // The same words count as a new verdict once the run has worked on and written them again.
        let concluded_at = facts.concluded_at.map(|time| time.min(facts.changed_at));

        let mut in_force = Self::default();
        for decision in facts.decisions.iter().filter(|decision| !decision.undone) {
            let Some(version) = decision.version_of(run) else {
                continue;
            };
            in_force.dropped.extend(&version.dropped);
            if version.verdict != verdict {
                continue;
            }

            let has_concluded_since = concluded_at.is_some_and(|time| time > decision.at);
            match decision.act {
                Act::Approve { .. } => in_force.is_approved = true,
                Act::Resume { .. } if has_concluded_since => in_force.resumed_at = None,
                Act::Resume { .. } => in_force.resumed_at = Some(decision.at),
                Act::Rollback { .. } if has_concluded_since => in_force.rollback = None,
                Act::Rollback { .. } => in_force.rollback = Some(decision.clone()),
                _ => {}
            }
        }
        in_force
    }

    /// When a resume or a rollback last made the run's verdict out of date.
    fn reopened_at(&self) -> Option<Time> {
        let rolled_back_at = self.rollback.as_ref().map(|decision| decision.at);
        self.resumed_at.max(rolled_back_at)
    }
}

fn state(
    claims: &RunClaims,
    has_verdict: bool,
    reopened_at: Option<Time>,
    facts: &WatchedRunFacts,
) -> RunState {
    let wrote_lately = facts.now - facts.changed_at < facts.quiet_after;
    match reopened_at {
        Some(reopened_at) if wrote_lately && facts.changed_at > reopened_at => RunState::Running,
        Some(_) => RunState::Quiet,
        None if has_verdict => RunState::Ended,
        None if wrote_lately => RunState::Running,
        None if claims.has_artifact => RunState::Ended,
        None => RunState::Quiet,
    }
}

/// Fills in the score from the ledger, if the run's own confidence block has none.
fn with_ledger_score(stated: &Arc<Confidence>, ledger_row: Option<&LedgerRow>) -> Arc<Confidence> {
    if stated.score.is_some() {
        return stated.clone();
    }
    Arc::new(Confidence {
        score: ledger_row.and_then(|row| row.confidence),
        ..Confidence::clone(stated)
    })
}

fn ledger_confidence(row: &LedgerRow) -> Option<Arc<Confidence>> {
    let score = row.confidence?;
    Some(Arc::new(Confidence::new(Some(score), row.source.clone())))
}

fn latest_node_confidence(nodes: &[Node]) -> Option<Arc<Confidence>> {
    nodes
        .iter()
        .rev()
        .find_map(|node| node.latest(|claims| claims.confidence.clone()))
}

/// Adds up the nodes' costs, unless one that ran has none. A sum that left it out would read as
/// the whole.
fn total_node_cost(nodes: &[Node]) -> Option<f64> {
    if nodes.iter().all(|node| node.attempts.is_empty()) {
        return None;
    }
    nodes
        .iter()
        .filter(|node| !node.attempts.is_empty())
        .map(Node::cost_usd)
        .sum()
}

/// Returns the loop's nodes and any others that the run has checkpoints for, by number.
fn nodes(
    claims: &RunClaims,
    definition: Option<&LoopDef>,
    dropped: &[DroppedAttempt],
) -> Vec<Node> {
    let mut nodes = BTreeMap::new();
    if let Some(definition) = definition {
        for defined in &definition.nodes {
            let node = Node {
                title: Some(defined.title.clone()),
                parallel: defined.parallel,
                ..pending_node(defined.number)
            };
            nodes.insert(defined.number, node);
        }
    }

    for attempt in &claims.attempts {
        let rolled_back = dropped.contains(&DroppedAttempt {
            node: attempt.node,
            fingerprint: attempt.claims.fingerprint,
        });
        let node = nodes
            .entry(attempt.node)
            .or_insert_with(|| pending_node(attempt.node));
        // Most nodes have one attempt, and a plain `push` would make room for four.
        node.attempts.reserve_exact(1);
        node.attempts.push(NodeAttempt {
            facts: AttemptFacts {
                rolled_back,
                logged: None,
            },
            ..attempt.clone()
        });
    }

    for node in nodes.values_mut() {
        node.state = claimed_state(node);
        if node.title.is_none() {
            take_title_from_attempts(node);
        }
    }
    nodes.into_values().collect()
}

fn pending_node(number: u32) -> Node {
    Node {
        number,
        title: None,
        parallel: false,
        state: NodeState::Pending,
        attempts: vec![],
    }
}

/// The state that the node's latest attempt claims. An attempt that gives a result is preferred.
fn claimed_state(node: &Node) -> NodeState {
    node.latest(|claims| claims.result.is_some().then_some(claims.state))
        .or_else(|| node.latest(|claims| Some(claims.state)))
        .unwrap_or(NodeState::Pending)
}

fn take_title_from_attempts(node: &mut Node) {
    node.title = node
        .attempts
        .iter()
        .rev()
        .find_map(|attempt| attempt.claims.title.clone());
    node.parallel = node
        .title
        .as_ref()
        .is_some_and(|title| title.contains("[P]"));
}

fn clear_running_nodes(nodes: &mut [Node]) {
    for node in nodes {
        if node.state == NodeState::Running {
            node.state = NodeState::Pending;
        }
    }
}

/// Marks the nodes that a running run is at, unless it says so itself. A checkpoint is written when
/// its node ends, so they are the ones after the last checkpoint, or those that run beside it.
fn mark_running_nodes(nodes: &mut [Node]) {
    if nodes.iter().any(|node| node.state == NodeState::Running) {
        return;
    }
    let last_recorded = nodes
        .iter()
        .rfind(|node| node.state != NodeState::Pending)
        .map_or(0, |node| node.number);

    for group in nodes.chunk_by_mut(|a, b| a.parallel && b.parallel) {
        let is_behind = group.iter().all(|node| node.number < last_recorded);
        if is_behind || group.iter().all(|node| node.state.is_finished()) {
            continue;
        }
        for node in group {
            if node.state == NodeState::Pending {
                node.state = NodeState::Running;
            }
        }
        return;
    }
}

fn flags(run: &Run, rollback: Option<&Decision>) -> Vec<Flag> {
    let mut flags = Vec::new();
    let claims_pass = run.outcome().is_some_and(Outcome::claims_pass);

    if claims_pass && let Some(findings) = describe_open_critical(run) {
        flags.push(Flag {
            kind: FlagKind::OpenCritical,
            text: format!("says PASS with {findings}"),
        });
    }
    if claims_pass
        && let Some(stated) = run.score()
        && stated < run.threshold()
    {
        flags.push(Flag {
            kind: FlagKind::PassBelowThreshold,
            text: format!(
                "says PASS at {}, below the loop's {}",
                score(stated),
                score(run.threshold())
            ),
        });
    }
    let is_over = run.has_reached_base || claims_pass || run.was_cancelled();
    if !is_over && let Some(text) = stall(run) {
        flags.push(Flag {
            kind: FlagKind::Stalled,
            text,
        });
    }
    if run.verdict.is_some()
        && let Some(rollback) = rollback
        && let Act::Rollback { target, .. } = &rollback.act
    {
        flags.push(Flag {
            kind: FlagKind::RolledBack,
            text: format!("its verdict predates the rollback to {}", target.short()),
        });
    }
    flags
}

/// Says why the run is stalled, by the stop signals or else by its harness's own count.
fn stall(run: &Run) -> Option<String> {
    signals::stall(&run.nodes).or_else(|| run.claims.harness.as_ref()?.stall.clone())
}

/// Returns words such as `1 open critical finding (F-1)`, if the run has any.
pub(super) fn describe_open_critical(run: &Run) -> Option<String> {
    let findings: Vec<_> = run
        .open_findings()
        .filter(|finding| finding.is_open_critical())
        .collect();
    if findings.is_empty() {
        return None;
    }

    let counted = count(findings.len(), "open critical finding");
    let ids: Vec<_> = findings
        .iter()
        .filter_map(|finding| finding.id.as_deref())
        .take(MAX_NAMED_FINDINGS)
        .collect();
    if ids.is_empty() {
        Some(counted)
    } else {
        Some(format!("{counted} ({})", ids.join(", ")))
    }
}

/// Returns a warning if the run's agent may still be at work. For a watched run that is a guess
/// from times, since loopdeck cannot see the agent's process.
pub fn live_warning(run: &Run, now: Time) -> Option<String> {
    let is_running = run.state == RunState::Running;
    if run.driven.is_some() {
        return is_running.then(|| format!("{} is running", run.id()));
    }

    let (sign_of_life, seen_at) = match run.resumed_at {
        Some(resumed_at) if resumed_at > run.changed_at => ("it was resumed", resumed_at),
        None if run.verdict.is_some() && !is_running => return None,
        _ => ("its files changed", run.changed_at),
    };
    let quiet_for = now - seen_at;
    if quiet_for >= PERHAPS_LIVE_FOR {
        return None;
    }
    Some(format!(
        "{} may still be live: {sign_of_life} {} ago",
        run.id(),
        rough_duration(quiet_for)
    ))
}

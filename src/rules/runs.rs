//! Sets a run's account beside the facts: its nodes, its state and its flags.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use super::{signals, span};
use crate::model::{
    Act, AttemptFacts, Confidence, Controls, Decision, DroppedAttempt, Flag, FlagKind, LedgerRow,
    LoopDef, Merge, Node, NodeAttempt, NodeState, Outcome, Place, RepoIndex, Run, RunClaims,
    RunState, Time, count, score,
};

/// A run that has been quiet for less than this may only be at a long node.
const PERHAPS_LIVE: TimeDelta = TimeDelta::hours(1);

/// What is known of a run apart from its own folder.
pub struct Setting<'a> {
    pub repo: RepoIndex,
    pub place: Place,
    pub ledger_row: Option<&'a LedgerRow>,
    pub definition: Option<Arc<LoopDef>>,
    pub changed_at: Time,
    /// When its verdict was last written, even if in the same words.
    pub concluded_at: Option<Time>,
    pub owners: Vec<Arc<str>>,
    pub work_branch: Option<Arc<str>>,
    pub is_history: bool,
    pub work: Option<Merge>,
    pub decisions: Vec<Arc<Decision>>,
    pub now: Time,
    pub quiet_after: TimeDelta,
}

pub fn assess(claims: Arc<RunClaims>, setting: Setting) -> Run {
    let row = setting.ledger_row;
    let verdict = claims.verdict.clone().or_else(|| row?.verdict.clone());
    let fingerprint = verdict.as_ref().map(|verdict| verdict.fingerprint);
    let standing = || setting.decisions.iter().filter(|decision| !decision.undone);
    // The last decision of a kind that was made on the verdict as it still stands.
    let last = |is_kind: fn(&Act) -> bool| {
        let same_verdict = |decision: &Decision| {
            decision
                .version_of(&claims.id)
                .is_some_and(|then| then.verdict == fingerprint)
        };
        standing().rfind(|decision| is_kind(&decision.act) && same_verdict(decision))
    };
    // The same words count as a new verdict once the run has worked on and then written them again.
    let is_unanswered = |decision: &&Arc<Decision>| {
        setting
            .concluded_at
            .is_none_or(|at| at.min(setting.changed_at) <= decision.at)
    };
    let resumed_at = last(|act| matches!(act, Act::Resume { .. }))
        .filter(is_unanswered)
        .map(|decision| decision.at);
    let rollback = last(|act| matches!(act, Act::Rollback { .. })).filter(is_unanswered);
    let dropped: Vec<_> = standing()
        .filter_map(|decision| decision.version_of(&claims.id))
        .flat_map(|then| &then.dropped)
        .collect();
    let mut nodes = nodes(&claims, setting.definition.as_deref(), &dropped);

    let is_fresh = setting.now - setting.changed_at < setting.quiet_after;
    let reopened_at = resumed_at.max(rollback.map(|decision| decision.at));
    let state = match (&verdict, reopened_at) {
        (None, None) if is_fresh => RunState::Running,
        (_, Some(reopened)) if is_fresh && setting.changed_at > reopened => RunState::Running,
        (Some(_), None) => RunState::Ended,
        (None, None) if claims.has_artifact => RunState::Ended,
        _ => RunState::Quiet,
    };
    mark_running(&mut nodes, state == RunState::Running);

    let from_row = || {
        Some(Arc::new(Confidence::new(
            Some(row?.confidence?),
            row?.source.clone(),
        )))
    };
    let latest_node = || {
        nodes
            .iter()
            .rev()
            .find_map(|node| node.latest(|claims| claims.confidence.clone()))
    };
    let own = claims.confidence.clone();
    let confidence = match (own, verdict.is_some()) {
        (Some(own), _) if own.score.is_some() => Some(own),
        (Some(own), _) => Some(Arc::new(Confidence {
            score: row.and_then(|row| row.confidence),
            ..Confidence::clone(&own)
        })),
        (None, true) => from_row(),
        (None, false) => latest_node(),
    };
    // A sum that leaves a node out would read as the whole.
    let worked = || nodes.iter().filter(|node| !node.attempts.is_empty());
    let by_node = || {
        worked()
            .map(Node::cost_usd)
            .sum::<Option<f64>>()
            .filter(|_| worked().next().is_some())
    };
    let mut run = Run {
        is_cost_estimated: false,
        estimate: None,
        repo: setting.repo,
        cost_usd: claims.cost_usd.or_else(|| row?.cost_usd).or_else(by_node),
        place: setting.place,
        definition: setting.definition,
        is_history: setting.is_history || last(|act| matches!(act, Act::Approve { .. })).is_some(),
        owners: setting.owners,
        work_branch: setting.work_branch,
        changed_at: setting.changed_at,
        controls: Controls {
            roll_back: setting.work.is_some(),
            resume: true,
            stop: claims.harness.as_ref().is_some_and(|own| own.is_open),
            ..Controls::default()
        },
        driven: None,
        work: setting.work,
        flags: vec![],
        decisions: vec![],
        claims: claims.clone(),
        state,
        verdict,
        confidence,
        nodes,
        resumed_at,
    };
    run.flags = flags(&run, rollback.map(|decision| &**decision));
    run.decisions = setting.decisions;
    run
}

fn nodes(
    claims: &RunClaims,
    definition: Option<&LoopDef>,
    dropped: &[&DroppedAttempt],
) -> Vec<Node> {
    let pending = |number| Node {
        number,
        title: None,
        parallel: false,
        state: NodeState::Pending,
        attempts: vec![],
    };
    let defined = definition.iter().flat_map(|definition| &definition.nodes);
    let mut nodes: BTreeMap<u32, Node> = defined
        .map(|def| {
            (
                def.number,
                Node {
                    title: Some(def.title.clone()),
                    parallel: def.parallel,
                    ..pending(def.number)
                },
            )
        })
        .collect();
    for attempt in &claims.attempts {
        let rolled_back = dropped.contains(&&DroppedAttempt {
            node: attempt.node,
            fingerprint: attempt.claims.fingerprint,
        });
        let node = nodes
            .entry(attempt.node)
            .or_insert_with(|| pending(attempt.node));
        node.attempts.reserve_exact(1);
        node.attempts.push(NodeAttempt {
            facts: AttemptFacts {
                rolled_back,
                seen: None,
            },
            ..attempt.clone()
        });
    }
    for node in nodes.values_mut() {
        let with_result = node.latest(|claims| claims.result.as_ref().map(|_| claims.state));
        node.state = with_result
            .or(node.latest(|claims| Some(claims.state)))
            .unwrap_or(NodeState::Pending);
        if node.title.is_none() {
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
    }
    nodes.into_values().collect()
}

/// A checkpoint is written when its node ends, so a live run is at the nodes after the last one.
fn mark_running(nodes: &mut [Node], is_live: bool) {
    if !is_live {
        nodes
            .iter_mut()
            .filter(|node| node.state == NodeState::Running)
            .for_each(|node| node.state = NodeState::Pending);
        return;
    }
    if nodes.iter().any(|node| node.state == NodeState::Running) {
        return;
    }
    let last_seen = nodes
        .iter()
        .rfind(|node| node.state != NodeState::Pending)
        .map(|node| node.number);
    let mut groups = nodes.chunk_by_mut(|a, b| a.parallel && b.parallel);
    let is_open = |group: &&mut [Node]| {
        let reached = group.iter().any(|node| Some(node.number) >= last_seen);
        reached
            && group
                .iter()
                .any(|node| matches!(node.state, NodeState::Pending | NodeState::Failed))
    };
    for node in groups
        .find(is_open)
        .into_iter()
        .flatten()
        .filter(|node| node.state == NodeState::Pending)
    {
        node.state = NodeState::Running;
    }
}

fn flags(run: &Run, rollback: Option<&Decision>) -> Vec<Flag> {
    let mut flags = Vec::new();
    let claims_pass = run.outcome().is_some_and(Outcome::claims_pass);
    if let Some(critical) = open_critical(run).filter(|_| claims_pass) {
        flags.push(Flag {
            kind: FlagKind::OpenCritical,
            text: format!("says PASS with {critical}"),
        });
    }
    if let Some(own) = run
        .score()
        .filter(|own| claims_pass && *own < run.threshold())
    {
        let text = format!(
            "says PASS at {}, below the loop's {}",
            score(own),
            score(run.threshold())
        );
        flags.push(Flag {
            kind: FlagKind::PassBelowThreshold,
            text,
        });
    }
    let is_over = run.is_history || claims_pass || run.was_cancelled();
    let stall =
        || signals::stall(&run.nodes).or_else(|| run.claims.harness.as_ref()?.stall.clone());
    flags.extend((!is_over).then(stall).flatten().map(|text| Flag {
        kind: FlagKind::Stalled,
        text,
    }));
    if let Some(Decision {
        act: Act::Rollback { target, .. },
        ..
    }) = rollback.filter(|_| run.verdict.is_some())
    {
        let text = format!("its verdict predates the rollback to {}", target.short());
        flags.push(Flag {
            kind: FlagKind::RolledBack,
            text,
        });
    }
    flags
}

/// `1 open critical finding (F-1)`.
pub fn open_critical(run: &Run) -> Option<String> {
    let critical: Vec<_> = run
        .open_findings()
        .filter(|finding| finding.is_open_critical())
        .collect();
    let ids: Vec<_> = critical
        .iter()
        .filter_map(|finding| finding.id.as_deref())
        .take(5)
        .collect();
    let named = if ids.is_empty() {
        String::new()
    } else {
        format!(" ({})", ids.join(", "))
    };
    (!critical.is_empty())
        .then(|| format!("{}{named}", count(critical.len(), "open critical finding")))
}

/// A warning where the run's agent may still be at work. A watched run has no process to ask.
pub fn live_warning(run: &Run, now: Time) -> Option<String> {
    if run.driven.is_some() {
        return (run.state == RunState::Running).then(|| format!("{} is running", run.id()));
    }
    let unfinished = run.verdict.is_none() || run.state == RunState::Running;
    let (what, when) = match run.resumed_at.filter(|resumed| *resumed > run.changed_at) {
        Some(resumed) => ("it was resumed", resumed),
        None if unfinished || run.resumed_at.is_some() => ("its files changed", run.changed_at),
        None => return None,
    };
    (now - when < PERHAPS_LIVE).then(|| {
        format!(
            "{} may still be live: {what} {} ago",
            run.id(),
            span(now - when)
        )
    })
}

//! Turns a driven run's log into the `Run` that the board shows.
//!
//! Even the run's claims are taken from its log and not from its files, which an agent could have
//! written.

use std::path::Path;
use std::sync::Arc;

use super::{findings, runs};
use crate::model::{
    Act, Activity, Attempt, AttemptClaims, AttemptFacts, AttemptState, Call, CallId, Confidence,
    ConfidenceBlock, Controls, Decision, DrivenState, Ending, Finding, Fingerprint, Flag, FlagKind,
    Merge, Node, NodeAttempt, NodeDef, NodeKind, NodeResult, NodeState, Place, Release, RepoIndex,
    Run, RunClaims, RunLog, RunState, Source, Stage, TextList, TraceRow, TrackedFinding, Verdict,
    total_cost_usd,
};
use crate::record::files;
use crate::record::trace::{self, TraceResult, TracedCall};

/// What the board knows of a driven run apart from its log.
pub struct DrivenRunFacts<'a> {
    pub repo: RepoIndex,
    pub place: Place,
    /// A reading of the run's folder. It gives only the list of files and the verdict's line.
    pub folder_claims: Option<Arc<RunClaims>>,
    /// Its driver is alive, and holds the run's lock.
    pub is_live: bool,
    /// Returns the file that holds a call's output.
    pub call_log: &'a dyn Fn(CallId) -> Source,
    /// Returns the last lines that a call has printed.
    pub call_output: &'a dyn Fn(CallId) -> Vec<String>,
    pub worktree: Option<Arc<Path>>,
    /// The commit of its uncommitted work has been cleaned away.
    pub has_lost_pending_work: bool,
    /// What merging its branch would bring in, if the branch exists.
    pub merge: Option<Merge>,
    /// The branches that hold its work.
    pub branches_holding_work: Vec<Arc<str>>,
    pub has_reached_base: bool,
    /// The operator's decisions on it, oldest first.
    pub decisions: Vec<Arc<Decision>>,
}

/// Builds the board's `Run` for a driven run.
pub fn assess(log: &Arc<RunLog>, facts: DrivenRunFacts) -> Run {
    let claims = claims(log, &facts);
    let has_ended = log.ending().is_some();
    let state = if has_ended {
        RunState::Ended
    } else if facts.is_live {
        RunState::Running
    } else if log.is_queued {
        RunState::Queued
    } else {
        RunState::Interrupted
    };
    let is_running = state == RunState::Running;
    let has_reached_base =
        has_ended && (facts.has_reached_base || was_approved(&claims, &facts.decisions));

    let work = match &facts.merge {
        Some(merge) if !has_reached_base && !merge.commits.is_empty() => Some(merge.clone()),
        _ => None,
    };
    let controls = Controls {
        roll_back: work.is_some() && !is_running,
        resume: !is_running && !has_reached_base && log.release != Some(Release::Landed),
        stop: !has_ended || matches!(log.ending(), Some(Ending::Waits(_))),
        note: !has_ended,
    };
    let nodes = log
        .definition()
        .nodes
        .iter()
        .map(|definition| node(log, definition, &claims, state))
        .collect();
    let driven = driven_state(log, &facts, state);

    Run {
        repo: facts.repo,
        place: facts.place,
        definition: Some(log.locked_loop.definition.clone()),
        state,
        verdict: claims.verdict.clone(),
        confidence: claims.confidence.clone(),
        cost_usd: claims.cost_usd,
        is_cost_estimated: false,
        estimate: None,
        nodes,
        flags: flags(log),
        branches_holding_work: if facts.has_reached_base {
            vec![]
        } else {
            facts.branches_holding_work
        },
        work_branch: facts.merge.map(|merge| merge.branch),
        has_reached_base,
        changed_at: log
            .closing
            .as_ref()
            .map_or(log.changed_at, |closing| closing.at),
        resumed_at: None,
        decisions: facts.decisions,
        controls,
        work,
        claims: claims.into(),
        driven: Some(driven.into()),
    }
}

/// Whether the operator has merged the run on its present verdict.
fn was_approved(claims: &RunClaims, decisions: &[Arc<Decision>]) -> bool {
    let verdict = claims.verdict.as_ref().map(|verdict| verdict.fingerprint);
    decisions.iter().any(|decision| {
        matches!(decision.act, Act::Approve { .. })
            && !decision.undone
            && runs::was_made_on(decision, &claims.id, verdict)
    })
}

fn flags(log: &RunLog) -> Vec<Flag> {
    let mut flags = Vec::new();
    if log.was_cut_short() || (log.lacks_nodes() && log.ending().is_some_and(Ending::is_final)) {
        let nodes = log.definition().nodes.len();
        let done = log.finished_nodes.len();
        let why = if log.was_cut_short() {
            "you took it at a halt"
        } else {
            "you had it stop early"
        };
        flags.push(Flag {
            kind: FlagKind::Unfinished,
            text: format!("it is unfinished: {why}, with {done} of {nodes} nodes done"),
        });
    }
    if log.ending() == Some(&Ending::RolledBack) {
        flags.push(Flag {
            kind: FlagKind::RolledBack,
            text: "it was rolled back, and has not gone on since".into(),
        });
    }
    flags
}

fn driven_state(log: &Arc<RunLog>, facts: &DrivenRunFacts, state: RunState) -> DrivenState {
    let is_live = state == RunState::Running;
    let mut activity = Vec::new();
    if is_live {
        activity.extend(
            log.standing_attempts()
                .filter_map(|attempt| activity_of(attempt, facts)),
        );
    }
    DrivenState {
        run_log: log.clone(),
        is_live,
        activity,
        latest_output: call_to_show(log, state).map(|call| (facts.call_log)(call.id)),
        worktree: facts.worktree.clone(),
        pending: with_uncommitted_work(log, facts),
        awaited_children: vec![],
    }
}

fn activity_of(attempt: &Attempt, facts: &DrivenRunFacts) -> Option<Activity> {
    let call = attempt.call_under_way()?;
    Some(Activity {
        stage: attempt.stage,
        job: call.job,
        attempt: attempt.number,
        tier: call.tier,
        since: call.began,
        output: (facts.call_output)(call.id),
    })
}

/// Picks the call whose output the operator most likely wants: one that is under way, else the last
/// at the stage where the run halted, else the last of all.
fn call_to_show(log: &RunLog, state: RunState) -> Option<&Call> {
    if state == RunState::Running
        && let Some(call) = log.all_calls().find(|call| call.end.is_none())
    {
        return Some(call);
    }
    match log.ending() {
        Some(Ending::Halted { stage, .. }) => log.latest_attempt(*stage)?.calls.last(),
        _ => log.all_calls().max_by_key(|call| call.id),
    }
}

/// Returns the run's commits together with its uncommitted work, if it stopped with some.
fn with_uncommitted_work(log: &RunLog, facts: &DrivenRunFacts) -> Option<Merge> {
    if facts.has_lost_pending_work {
        return None;
    }
    let tip = log.closing.as_ref()?.pending.clone()?;
    Some(Merge {
        tip,
        ..facts.merge.clone()?
    })
}

fn node(log: &RunLog, definition: &NodeDef, claims: &RunClaims, run_state: RunState) -> Node {
    let items = log.items_of(definition.number);
    let unsettled = items.iter().filter(|item| !item.state.is_settled());
    let at_work = unsettled
        .clone()
        .filter_map(|item| item.latest)
        .max_by_key(|attempt| attempt.is_open());
    let state = match at_work.or(log.latest_attempt(Stage::Node(definition.number))) {
        Some(attempt) if attempt.is_open() && run_state == RunState::Running => NodeState::Running,
        Some(_) if at_work.is_none() && unsettled.count() > 0 => NodeState::Pending,
        Some(_) if matches!(definition.kind, NodeKind::Skipped(_)) => NodeState::Skipped,
        Some(attempt) => settled_state(attempt),
        None => NodeState::Pending,
    };
    Node {
        number: definition.number,
        title: Some(definition.title.clone()),
        parallel: definition.parallel,
        state,
        attempts: claims
            .attempts
            .iter()
            .filter(|attempt| attempt.node == definition.number)
            .cloned()
            .collect(),
    }
}

/// The state in which the attempt has left its node. One that has not ended leaves it pending.
fn settled_state(attempt: &Attempt) -> NodeState {
    match attempt.state {
        AttemptState::Landed(_) => match attempt.answer().map(|answer| answer.result) {
            Some(NodeResult::Skipped) => NodeState::Skipped,
            _ => NodeState::Done,
        },
        AttemptState::Failed(_) => NodeState::Failed,
        _ if attempt.is_miss() => NodeState::Done,
        AttemptState::Open(_) | AttemptState::Dropped(_) => NodeState::Pending,
    }
}

/// Puts the log in the form that a reader gives for a watched run's folder.
fn claims(log: &RunLog, facts: &DrivenRunFacts) -> RunClaims {
    let folder = files::folder(&log.id);
    let artifact = Source::new(&folder.join(files::ARTIFACT).into(), 1);
    let on_disk = facts.folder_claims.as_deref();
    let verdict = verdict(log, on_disk, &artifact);

    let mut attempts: Vec<_> = log
        .attempts
        .iter()
        .filter_map(|attempt| node_attempt(log, attempt))
        .collect();
    attempts.sort_by_key(|attempt| attempt.node);

    let mut findings: Vec<_> = findings::track(log)
        .into_iter()
        .map(|tracked| finding(tracked, &artifact))
        .collect();
    findings.sort_by_key(|finding| finding.order());

    RunClaims {
        harness: None,
        id: log.id.clone(),
        has_artifact: verdict.is_some(),
        summary: None,
        confidence: confidence(&log.confidence_block(), &artifact),
        branch: Some(log.spec.branch.clone()),
        started: Some(log.started),
        cost_usd: log.cost_usd(),
        trace: trace::calls(log)
            .iter()
            .map(|traced| trace_row(log, traced, facts))
            .collect(),
        files: on_disk
            .map(|claims| claims.files.clone())
            .unwrap_or_default(),
        problems: vec![],
        folder: folder.into(),
        verdict,
        attempts,
        findings,
    }
}

/// Returns the verdict of a run that has ended. It points at its line in the artifact, if that
/// was read.
fn verdict(log: &RunLog, on_disk: Option<&RunClaims>, artifact: &Source) -> Option<Verdict> {
    let closing = log.closing.as_ref()?;
    let source = match on_disk.and_then(|claims| claims.verdict.as_ref()) {
        Some(written) if written.source.file == artifact.file => &written.source,
        _ => artifact,
    };
    Some(Verdict {
        words: closing.ending.verdict(),
        outcome: closing.ending.outcome(),
        source: source.clone(),
        fingerprint: Fingerprint::of(format!("{} {}", log.id, closing.at)),
    })
}

/// Returns `None` for an attempt at the exit criteria, which belongs to no node.
fn node_attempt(log: &RunLog, attempt: &Arc<Attempt>) -> Option<NodeAttempt> {
    let node = log.node_at(attempt.stage)?;
    let checkpoint = Source::new(&files::checkpoint(&log.id, node.number).into(), 1);
    let cost_usd = match total_cost_usd(attempt.calls.iter()) {
        // A command calls no agent, so its cost is known to be nothing.
        None if node.kind != NodeKind::Agent || attempt.items.is_some() => Some(0.0),
        cost_usd => cost_usd,
    };
    let claims = AttemptClaims {
        result: Some(attempt.result().into()),
        summary: attempt.summary(),
        confidence: attempt
            .answer()
            .and_then(|answer| confidence(&answer.block, &checkpoint)),
        cost_usd,
        ..AttemptClaims::new(settled_state(attempt), checkpoint, attempt.id.fingerprint())
    };
    Some(NodeAttempt {
        round: attempt.round,
        node: node.number,
        commit: attempt
            .landing()
            .map(|landing| landing.commit.as_str().into()),
        claims: claims.into(),
        facts: AttemptFacts {
            rolled_back: attempt.is_rolled_back,
            logged: Some(attempt.clone()),
        },
    })
}

/// Returns `None` for a block that states no score.
fn confidence(block: &ConfidenceBlock, source: &Source) -> Option<Arc<Confidence>> {
    let score = block.confidence?;
    let mut confidence = Confidence::new(Some(score), source.clone());
    confidence.risk = block.risk.clone();
    confidence.unknown.extend(&block.unknown);
    confidence.missing_evidence.extend(&block.missing_evidence);
    confidence.evidence.extend(&block.evidence);
    Some(confidence.into())
}

fn finding(tracked: TrackedFinding, artifact: &Source) -> Arc<Finding> {
    Arc::new(Finding {
        open: tracked.is_open(),
        status: Some(tracked.status_text().into()),
        id: Some(tracked.id),
        severity: tracked.severity,
        text: tracked.text,
        location: tracked.location,
        tag: Some(tracked.tag),
        work: tracked.work.map(Box::new),
        source: artifact.clone(),
    })
}

fn trace_row(log: &RunLog, traced: &TracedCall, facts: &DrivenRunFacts) -> Arc<TraceRow> {
    // The log cannot show that its driver has died.
    let result = match traced.result {
        TraceResult::Running if !facts.is_live => TraceResult::Interrupted,
        result => result,
    };

    let mut cells = TextList::default();
    cells.extend([
        &traced.stage_label(),
        &traced.job_and_tier(),
        &traced.summary,
        traced.tool(log),
        &traced.duration(),
        result.into_str(),
    ]);
    Arc::new(TraceRow {
        cells,
        nodes: traced.attempt.stage.node().into_iter().collect(),
        confidence: traced.confidence,
        source: (facts.call_log)(traced.call.id),
    })
}

//! A driven run as the board shows it. Its account is taken from the journal and not from its files,
//! which an agent could have written.

use std::path::Path;
use std::sync::Arc;

use super::findings;
use crate::model::Stage;
use crate::model::{
    Act, Activity, Attempt, AttemptClaims, AttemptFacts, AttemptState, Call, Confidence,
    ConfidenceBlock, Controls, Decision, DrivenState, Ending, Finding, Fingerprint, Flag, FlagKind,
    Merge, Node, NodeAttempt, NodeDef, NodeResult, NodeState, Place, RepoIndex, Run, RunClaims,
    RunLog, RunState, Source, TextList, TraceRow, Verdict, total_cost_usd,
};
use crate::model::{CallId, TrackedFinding};
use crate::record::{files, trace};

/// What is known of the run apart from its journal.
pub struct Setting<'a> {
    pub repo: RepoIndex,
    pub place: Place,
    /// A reading of its folder, for the list of its files.
    pub read: Option<Arc<RunClaims>>,
    /// Its driver holds the lock.
    pub is_live: bool,
    pub log: &'a dyn Fn(CallId) -> Source,
    pub output: &'a dyn Fn(CallId) -> Vec<String>,
    pub worktree: Option<Arc<Path>>,
    /// What merging its branch would mean, where that exists.
    pub merge: Option<Merge>,
    pub owners: Vec<Arc<str>>,
    pub has_reached_base: bool,
    pub decisions: Vec<Arc<Decision>>,
}

pub fn assess(drive: &Arc<RunLog>, setting: Setting) -> Run {
    let claims = claims(drive, &setting);
    let ending = drive.ending();
    let state = match ending {
        Some(_) => RunState::Ended,
        None if setting.is_live => RunState::Running,
        None => RunState::Interrupted,
    };
    let fingerprint = claims.verdict.as_ref().map(|verdict| verdict.fingerprint);
    let was_approved = setting
        .decisions
        .iter()
        .filter(|made| !made.undone)
        .any(|made| {
            matches!(made.act, Act::Approve { .. })
                && made
                    .version_of(&drive.id)
                    .is_some_and(|then| then.verdict == fingerprint)
        });
    let is_history = ending.is_some() && (setting.has_reached_base || was_approved);
    let is_live = state == RunState::Running;
    let work = setting
        .merge
        .clone()
        .filter(|merge| !is_history && !merge.commits.is_empty());
    let pending = drive
        .closing
        .as_ref()
        .and_then(|closing| closing.pending.clone());
    let driven = DrivenState {
        drive: drive.clone(),
        is_live,
        activity: drive
            .standing_attempts()
            .filter(|own| is_live && own.call_under_way().is_some())
            .filter_map(|own| activity(own, &setting))
            .collect(),
        log: drive
            .all_calls()
            .filter(|call| call.end.is_none() && is_live)
            .chain(last_telling(drive))
            .next()
            .map(|call| (setting.log)(call.id)),
        worktree: setting.worktree,
        pending: setting
            .merge
            .as_ref()
            .zip(pending)
            .map(|(merge, tip)| Merge {
                tip,
                ..merge.clone()
            }),
    };
    let rolled_back = Flag {
        kind: FlagKind::RolledBack,
        text: "it was rolled back, and has not gone on since".into(),
    };
    Run {
        repo: setting.repo,
        place: setting.place,
        definition: Some(drive.locked_loop.definition.clone()),
        state,
        verdict: claims.verdict.clone(),
        confidence: claims.confidence.clone(),
        cost_usd: claims.cost_usd,
        is_cost_estimated: false,
        estimate: None,
        nodes: drive
            .definition()
            .nodes
            .iter()
            .map(|own| node(drive, own, &claims, is_live))
            .collect(),
        flags: Vec::from_iter((ending == Some(&Ending::RolledBack)).then_some(rolled_back)),
        owners: if setting.has_reached_base {
            vec![]
        } else {
            setting.owners
        },
        work_branch: setting.merge.map(|merge| merge.branch),
        is_history,
        changed_at: drive
            .closing
            .as_ref()
            .map_or(drive.changed_at, |closing| closing.at),
        resumed_at: None,
        decisions: setting.decisions,
        controls: Controls {
            roll_back: work.is_some() && !is_live,
            resume: !is_live && !is_history,
            stop: ending.is_none(),
            note: ending.is_none(),
        },
        work,
        claims: claims.into(),
        driven: Some(driven.into()),
    }
}

/// The last call at the stage where it halted, or else the last of all.
fn last_telling(drive: &RunLog) -> Option<&Call> {
    match drive.ending() {
        Some(Ending::Halted { stage, .. }) => drive.latest_attempt(*stage)?.calls.last(),
        _ => drive.all_calls().max_by_key(|call| call.id),
    }
}

fn activity(own: &Attempt, setting: &Setting) -> Option<Activity> {
    let call = own.calls.last()?;
    let output = (setting.output)(call.id);
    Some(Activity {
        stage: own.stage,
        job: call.job,
        attempt: own.number,
        tier: call.tier,
        since: call.began,
        output,
    })
}

fn state_of(own: &Attempt, is_live: bool) -> NodeState {
    match &own.state {
        AttemptState::Landed(_)
            if own
                .answer()
                .is_some_and(|answer| answer.result == NodeResult::Skipped) =>
        {
            NodeState::Skipped
        }
        AttemptState::Landed(_) => NodeState::Done,
        AttemptState::Failed(_) => NodeState::Failed,
        AttemptState::Open(_) if is_live => NodeState::Running,
        AttemptState::Open(_) | AttemptState::Dropped(_) => NodeState::Pending,
    }
}

fn node(drive: &RunLog, own: &NodeDef, claims: &RunClaims, is_live: bool) -> Node {
    Node {
        number: own.number,
        title: Some(own.title.clone()),
        parallel: own.parallel,
        state: drive
            .latest_attempt(Stage::Node(own.number))
            .map_or(NodeState::Pending, |latest| state_of(latest, is_live)),
        attempts: claims
            .attempts
            .iter()
            .filter(|attempt| attempt.node == own.number)
            .cloned()
            .collect(),
    }
}

fn confidence(block: &ConfidenceBlock, source: &Source) -> Option<Arc<Confidence>> {
    let mut own = Confidence {
        risk: block.risk.clone(),
        ..Confidence::new(Some(block.confidence?), source.clone())
    };
    own.unknown.extend(&block.unknown);
    own.missing_evidence.extend(&block.missing_evidence);
    own.evidence.extend(&block.evidence);
    Some(own.into())
}

fn attempt(drive: &RunLog, own: &Arc<Attempt>) -> Option<NodeAttempt> {
    let node = own.stage.node()?;
    let source = Source::new(&files::checkpoint(&drive.id, node).into(), 1);
    let is_free = drive.definition().node(node)?.command().is_some();
    let claims = AttemptClaims {
        result: Some(own.result().into()),
        summary: own.summary(),
        confidence: own
            .answer()
            .and_then(|answer| confidence(&answer.block, &source)),
        cost_usd: total_cost_usd(own.calls.iter()).or(is_free.then_some(0.0)),
        ..AttemptClaims::new(state_of(own, false), source, own.id.fingerprint())
    };
    Some(NodeAttempt {
        round: own.round,
        node,
        commit: own.landing().map(|landing| landing.commit.as_str().into()),
        claims: claims.into(),
        facts: AttemptFacts {
            rolled_back: own.is_rolled_back,
            seen: Some(own.clone()),
        },
    })
}

fn claims(drive: &RunLog, setting: &Setting) -> RunClaims {
    let (folder, read) = (files::folder(&drive.id), setting.read.as_deref());
    let artifact = Source::new(&folder.join(files::ARTIFACT).into(), 1);
    let written = read
        .and_then(|read| read.verdict.as_ref())
        .map(|verdict| &verdict.source)
        .filter(|own| own.file == artifact.file);
    let verdict = drive.closing.as_ref().map(|closing| Verdict {
        words: closing.ending.verdict(),
        outcome: closing.ending.outcome(),
        source: written.unwrap_or(&artifact).clone(),
        fingerprint: Fingerprint::of(format!("{} {}", drive.id, closing.at)),
    });
    let mut attempts: Vec<_> = drive
        .attempts
        .iter()
        .filter_map(|own| attempt(drive, own))
        .collect();
    attempts.sort_by_key(|attempt| attempt.node);
    let finding = |own: TrackedFinding| {
        let (open, status) = (own.is_open(), Some(own.status_text().into()));
        let (text, location, source) = (own.text, own.location, artifact.clone());
        Arc::new(Finding {
            id: Some(own.id),
            severity: own.severity,
            open,
            text,
            location,
            status,
            tag: Some(own.tag),
            source,
        })
    };
    let mut findings: Vec<_> = findings::track(drive).into_iter().map(finding).collect();
    findings.sort_by_key(|finding| finding.order());
    let row = |traced: trace::Traced| {
        let mut cells = TextList::default();
        let role = traced
            .call
            .tier
            .map_or(String::new(), |tier| format!(" ({})", tier.into_str()));
        let result = if traced.result == "running" && !setting.is_live {
            "interrupted"
        } else {
            traced.result
        };
        let role = format!("{}{role}", traced.call.job.into_str());
        cells.extend([
            &traced.step(),
            &role,
            &traced.summary,
            traced.tool(drive),
            &traced.duration(),
            result,
        ]);
        let (nodes, source) = (
            traced.own.stage.node().into_iter().collect(),
            (setting.log)(traced.call.id),
        );
        Arc::new(TraceRow {
            cells,
            nodes,
            confidence: traced.confidence,
            source,
        })
    };
    RunClaims {
        harness: None,
        id: drive.id.clone(),
        has_artifact: verdict.is_some(),
        summary: None,
        confidence: confidence(&drive.confidence_block(), &artifact),
        branch: Some(drive.spec.branch.clone()),
        started: Some(drive.started),
        cost_usd: drive.cost_usd(),
        trace: trace::calls(drive).into_iter().map(row).collect(),
        files: read.map(|read| read.files.clone()).unwrap_or_default(),
        problems: vec![],
        folder: folder.into(),
        verdict,
        attempts,
        findings,
    }
}

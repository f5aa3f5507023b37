//! A run in JSON: in brief for `status`, and in full for `show`, `run` and `resume`.

use serde::Serialize;

use super::loops::{ChildJson, ItemJson, OverallJson, TrialJson};
use crate::model::{
    Board, Cap, Confidence, CriteriaCount, Decision, DrivenState, Ending, Finding, Flag, Node,
    NodeState, ObjectId, Outcome, Problem, Run, RunLog, RunState, Severity, Source, Stage, Time,
    TraceCell, TraceRow,
};
use crate::rules::child_runs;

/// The keys that both forms have. They differ in how much they say of each node and finding.
#[derive(Serialize)]
struct RunJson<'a, NodeForm, FindingForm> {
    id: &'a str,
    title: Option<&'a str>,
    parent: Option<&'a str>,
    state: RunState,
    verdict: Option<&'a str>,
    outcome: Option<Outcome>,
    confidence: Option<f64>,
    threshold: f64,
    branch: Option<&'a str>,
    cost_usd: Option<f64>,
    cost_is_estimate: bool,
    changed_at: Time,
    round: Option<u32>,
    phase: Option<&'a str>,
    criteria: Option<CriteriaCount>,
    nodes_total: Option<usize>,
    nodes: Vec<NodeForm>,
    findings: Vec<FindingForm>,
    flags: &'a [Flag],
    measures: Vec<TrialJson<'a>>,
}

impl<'a, NodeForm, FindingForm> RunJson<'a, NodeForm, FindingForm> {
    fn of(
        run: &'a Run,
        node_form: impl Fn(&'a Node) -> NodeForm,
        finding_form: impl Fn(&'a Finding) -> FindingForm,
    ) -> Self {
        let harness = run.claims.harness.as_ref();
        let harness_round = harness.map(|harness| harness.round);
        let findings = run.claims.findings.iter();
        let (_finished, nodes_total) = run.progress();
        Self {
            id: run.id().as_str(),
            title: run.title(),
            parent: child_runs::parent_of(run).map(|parent| parent.run.as_str()),
            state: run.state,
            verdict: run.verdict.as_ref().map(|verdict| verdict.words.as_str()),
            outcome: run.outcome(),
            confidence: run.score(),
            threshold: run.threshold(),
            branch: run.branch(),
            cost_usd: run.cost_usd,
            cost_is_estimate: run.is_cost_estimated,
            changed_at: run.changed_at,
            round: harness_round.or(run.run_log().map(|log| log.round)),
            phase: harness.map(|harness| &*harness.phase),
            criteria: run.criteria(),
            nodes_total,
            nodes: run.nodes.iter().map(node_form).collect(),
            findings: findings.map(|finding| finding_form(finding)).collect(),
            flags: &run.flags,
            measures: run.run_log().map(TrialJson::all_of).unwrap_or_default(),
        }
    }
}

/// A run as `status --json` lists it.
#[derive(Serialize)]
pub struct RunSummaryJson<'a>(RunJson<'a, NodeJson, FindingJson<'a>>);

impl<'a> RunSummaryJson<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self(RunJson::of(run, NodeJson::of, FindingJson::of))
    }
}

#[derive(Serialize)]
struct NodeJson {
    number: u32,
    state: NodeState,
    confidence: Option<f64>,
}

impl NodeJson {
    fn of(node: &Node) -> Self {
        Self {
            number: node.number,
            state: node.state,
            confidence: node.score(),
        }
    }
}

#[derive(Serialize)]
struct FindingJson<'a> {
    id: Option<&'a str>,
    severity: Option<Severity>,
    open: bool,
}

impl<'a> FindingJson<'a> {
    fn of(finding: &'a Finding) -> Self {
        Self {
            id: finding.id.as_deref(),
            severity: finding.severity,
            open: finding.open,
        }
    }
}

/// A run as `show --json` prints it.
#[derive(Serialize)]
pub struct RunDetailJson<'a> {
    #[serde(flatten)]
    run: RunJson<'a, NodeDetailJson<'a>, &'a Finding>,
    gate: Option<&'a str>,
    driven: Option<DrivenJson<'a>>,
    children: Vec<ChildJson<'a>>,
    family_cost_usd: Option<f64>,
    overall_measures: Vec<OverallJson<'a>>,
    agent_seen_at: Option<Time>,
    last_tool: Option<&'a str>,
    verdict_source: Option<&'a Source>,
    confidence_block: Option<&'a Confidence>,
    trace: Vec<TraceJson<'a>>,
    files: Vec<String>,
    decisions: Vec<DecisionJson<'a>>,
    problems: &'a [Problem],
}

impl<'a> RunDetailJson<'a> {
    pub fn of(run: &'a Run, board: &'a Board) -> Self {
        let claims = &run.claims;
        let estimate = run.estimate.as_ref();
        let files = claims.files.iter();
        let decisions = run.decisions.iter();
        Self {
            run: RunJson::of(
                run,
                |node| NodeDetailJson::of(node, run.run_log()),
                |finding| finding,
            ),
            gate: board.gate_of(run).map(|gate| gate.id.as_str()),
            driven: run.driven.as_deref().map(DrivenJson::of),
            children: ChildJson::all_of(run),
            family_cost_usd: child_runs::family_cost_usd(run),
            overall_measures: run.run_log().map(OverallJson::all_of).unwrap_or_default(),
            agent_seen_at: estimate.map(|estimate| estimate.seen_at),
            last_tool: estimate.and_then(|estimate| estimate.last_tool.as_deref()),
            verdict_source: run.verdict.as_ref().map(|verdict| &verdict.source),
            confidence_block: run.confidence.as_deref(),
            trace: claims.trace.iter().map(|row| TraceJson::of(row)).collect(),
            files: files.map(|file| file.path.display().to_string()).collect(),
            decisions: decisions
                .map(|decision| DecisionJson::of(decision))
                .collect(),
            problems: &claims.problems,
        }
    }
}

#[derive(Serialize)]
struct NodeDetailJson<'a> {
    #[serde(flatten)]
    node: NodeJson,
    title: Option<&'a str>,
    parallel: bool,
    pass: Option<u32>,
    items: Vec<ItemJson<'a>>,
    summary: Option<&'a str>,
    confidence_block: Option<&'a Confidence>,
}

impl<'a> NodeDetailJson<'a> {
    fn of(node: &'a Node, log: Option<&'a RunLog>) -> Self {
        let is_repeated = |log: &&RunLog| log.definition().repeat_around(node.number).is_some();
        let items = log.map(|log| log.items_of(node.number)).unwrap_or_default();
        Self {
            node: NodeJson::of(node),
            title: node.title.as_deref(),
            parallel: node.parallel,
            pass: log
                .filter(is_repeated)
                .map(|log| log.pass_at(Stage::Node(node.number))),
            items: items.into_iter().map(ItemJson::of).collect(),
            summary: node.latest(|claims| claims.summary.as_deref()),
            confidence_block: node.latest(|claims| claims.confidence.as_deref()),
        }
    }
}

#[derive(Serialize)]
struct DrivenJson<'a> {
    task: &'a str,
    goal: Option<&'a str>,
    agent: Option<&'a str>,
    reviewer: Option<&'a str>,
    setup: Option<&'a str>,
    checks: &'a [String],
    max_usd: Cap,
    round: u32,
    reason: Option<String>,
    worktree: Option<String>,
    saved: &'a [String],
}

impl<'a> DrivenJson<'a> {
    fn of(driven: &'a DrivenState) -> Self {
        let log = &driven.run_log;
        let spec = &log.spec;
        let worktree = driven.worktree.as_ref();
        Self {
            task: &spec.task,
            goal: spec.goal.as_deref(),
            agent: spec.agent.as_deref(),
            reviewer: spec.reviewer.as_deref(),
            setup: spec.setup.as_deref(),
            checks: &spec.checks,
            max_usd: log.cap,
            round: log.round,
            reason: log.ending().map(Ending::reason),
            worktree: worktree.map(|path| path.display().to_string()),
            saved: &log.saved_refs,
        }
    }
}

#[derive(Serialize)]
struct TraceJson<'a> {
    step: Option<&'a str>,
    role: Option<&'a str>,
    summary: Option<&'a str>,
    tools: Option<&'a str>,
    duration: Option<&'a str>,
    result: Option<&'a str>,
    confidence: Option<f64>,
}

impl<'a> TraceJson<'a> {
    fn of(row: &'a TraceRow) -> Self {
        Self {
            step: row.cell(TraceCell::Step),
            role: row.cell(TraceCell::Role),
            summary: row.cell(TraceCell::Summary),
            tools: row.cell(TraceCell::Tools),
            duration: row.cell(TraceCell::Duration),
            result: row.cell(TraceCell::Result),
            confidence: row.confidence,
        }
    }
}

/// A decision as `show --json` and `history --json` list it.
#[derive(Serialize)]
pub struct DecisionJson<'a> {
    action: &'a str,
    who: &'a str,
    when: Time,
    why: Option<&'a str>,
    commit: Option<&'a ObjectId>,
    undone: bool,
}

impl<'a> DecisionJson<'a> {
    pub fn of(decision: &'a Decision) -> Self {
        Self {
            action: decision.act.verb(),
            who: &decision.who,
            when: decision.at,
            why: decision.why.as_deref(),
            commit: decision.commit.as_ref(),
            undone: decision.undone,
        }
    }
}

//! The shapes of `--json`. They are an interface: see docs/commands.md.

use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use crate::Result;
use crate::model::{
    ApprovalClass, AssessedCriterion, Board, Cap, CapReached, CheckRecord, Confidence,
    CriteriaCount, Decision, DrivenState, Ending, Environment, EnvironmentLimit, Finding, Flag,
    Gate, Node, NodeState, ObjectId, Outcome, Problem, Question, Run, RunState, Severity, Source,
    Time, TraceCell, TraceRow, Weakening, is_unsafe,
};

pub fn print(value: &impl Serialize) -> Result<()> {
    super::print(|out| {
        value.serialize(&mut serde_json::Serializer::with_formatter(
            &mut *out, Escaping,
        ))?;
        writeln!(out)
    })
}

/// JSON is printed to terminals too. Escaped, direction marks and the like keep their value and
/// lose their effect.
struct Escaping;

impl serde_json::ser::Formatter for Escaping {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match is_unsafe(c) {
            true => c
                .encode_utf16(&mut [0; 2])
                .iter()
                .try_for_each(|unit| write!(out, "\\u{unit:04x}")),
            false => out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}

#[derive(Serialize)]
pub struct Status<'a> {
    #[serde(serialize_with = "one_by_one")]
    runs: &'a Board,
    gates: Vec<InRepo<'a, GateJson<'a>>>,
    problems: &'a [Problem],
}

#[derive(Serialize)]
struct InRepo<'a, T> {
    #[serde(flatten)]
    own: T,
    repo: &'a str,
}

impl<'a> Status<'a> {
    pub fn of(board: &'a Board) -> Self {
        Self {
            runs: board,
            gates: board
                .gates
                .iter()
                .map(|gate| InRepo {
                    own: GateJson::of(gate),
                    repo: &board.repos[gate.repo.0].name,
                })
                .collect(),
            problems: &board.problems,
        }
    }
}

fn one_by_one<'a, S: serde::Serializer>(board: &&'a Board, out: S) -> Result<S::Ok, S::Error> {
    let finding = |own: &'a Arc<Finding>| FindingJson {
        id: own.id.as_deref(),
        severity: own.severity,
        open: own.open,
    };
    out.collect_seq(board.runs.iter().map(|run| InRepo {
        own: RunJson::of(run, NodeJson::of, finding),
        repo: &board.repos[run.repo.0].name,
    }))
}

#[derive(Serialize)]
struct RunJson<'a, N, F> {
    id: &'a str,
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
    nodes: Vec<N>,
    findings: Vec<F>,
    flags: &'a [Flag],
}

impl<'a, N, F> RunJson<'a, N, F> {
    fn of(
        run: &'a Run,
        node: impl Fn(&'a Node) -> N,
        finding: impl Fn(&'a Arc<Finding>) -> F,
    ) -> Self {
        Self {
            id: run.id().as_str(),
            state: run.state,
            verdict: run.verdict.as_ref().map(|verdict| verdict.words.as_str()),
            outcome: run.outcome(),
            confidence: run.score(),
            threshold: run.threshold(),
            branch: run.branch(),
            cost_usd: run.cost_usd,
            cost_is_estimate: run.is_cost_estimated,
            changed_at: run.changed_at,
            round: run
                .claims
                .harness
                .as_ref()
                .map(|own| own.round)
                .or(run.drive().map(|drive| drive.round)),
            phase: run.claims.harness.as_ref().map(|own| &*own.phase),
            criteria: run.criteria(),
            nodes_total: run.progress().1,
            nodes: run.nodes.iter().map(node).collect(),
            findings: run.claims.findings.iter().map(finding).collect(),
            flags: &run.flags,
        }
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

#[derive(Serialize)]
struct GateJson<'a> {
    id: &'a str,
    kind: &'a str,
    runs: Vec<&'a str>,
    reason: &'a str,
    flags: &'a [Flag],
    branch: Option<&'a str>,
    commit: Option<&'a ObjectId>,
    raised_at: Time,
    checks: Vec<CheckJson<'a>>,
    stale_checks: Vec<CheckJson<'a>>,
    weakened: &'a [Weakening],
    criteria: &'a [AssessedCriterion],
    limit: Option<&'a EnvironmentLimit>,
    in_review: bool,
    pull_request: Option<&'a str>,
    class: Option<ApprovalClass>,
    command: Option<&'a str>,
    budget: Option<CapReached>,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    command: &'a str,
    passed: bool,
    commit: &'a ObjectId,
    environment: Option<&'a Environment>,
}

impl<'a> CheckJson<'a> {
    fn of(CheckRecord { commit, exit, .. }: &'a CheckRecord) -> Self {
        Self {
            command: &exit.command,
            passed: exit.has_passed(),
            commit,
            environment: exit.environment.as_ref(),
        }
    }
}

impl<'a> GateJson<'a> {
    fn of(gate: &'a Gate) -> Self {
        Self {
            id: &gate.id,
            kind: gate.kind().into_str(),
            runs: gate.runs.iter().map(|run| run.id().as_str()).collect(),
            reason: &gate.reason,
            flags: &gate.flags,
            branch: gate.work().map(|work| &*work.branch),
            commit: gate.work().map(|work| &work.tip),
            raised_at: gate.raised_at,
            class: gate.need().map(|need| need.class),
            command: gate.ask().and_then(|ask| {
                if let Question::Tool { command, .. } = &ask.question {
                    Some(&**command)
                } else {
                    None
                }
            }),
            budget: gate.reached(),
            checks: gate.evidence.checks.iter().map(CheckJson::of).collect(),
            stale_checks: gate
                .evidence
                .stale_checks
                .iter()
                .map(CheckJson::of)
                .collect(),
            weakened: &gate.evidence.audit.weakened,
            criteria: &gate.evidence.contract,
            limit: gate.limit(),
            in_review: gate.is_in_review(),
            pull_request: gate.proposal.as_ref().and_then(|made| made.link.as_deref()),
        }
    }
}

#[derive(Serialize)]
pub struct GateDetail<'a> {
    #[serde(flatten)]
    gate: GateJson<'a>,
    brief: String,
}

impl<'a> GateDetail<'a> {
    pub fn of(gate: &'a Gate, brief: String) -> Self {
        Self {
            gate: GateJson::of(gate),
            brief,
        }
    }
}

#[derive(Serialize)]
pub struct RunDetail<'a> {
    #[serde(flatten)]
    run: RunJson<'a, NodeDetail<'a>, &'a Finding>,
    gate: Option<&'a str>,
    driven: Option<DrivenJson<'a>>,
    agent_seen_at: Option<Time>,
    last_tool: Option<&'a str>,
    verdict_source: Option<&'a Source>,
    confidence_block: Option<&'a Confidence>,
    trace: Vec<TraceJson<'a>>,
    files: Vec<String>,
    decisions: Vec<DecisionJson<'a>>,
    problems: &'a [Problem],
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
        let (drive, spec) = (&driven.drive, &driven.drive.spec);
        Self {
            task: &spec.task,
            goal: spec.goal.as_deref(),
            agent: spec.agent.as_deref(),
            reviewer: spec.reviewer.as_deref(),
            setup: spec.setup.as_deref(),
            checks: &spec.checks,
            max_usd: drive.cap,
            round: drive.round,
            reason: drive.ending().map(Ending::reason),
            worktree: driven
                .worktree
                .as_ref()
                .map(|path| path.display().to_string()),
            saved: &drive.saved_refs,
        }
    }
}

#[derive(Serialize)]
struct NodeDetail<'a> {
    #[serde(flatten)]
    node: NodeJson,
    title: Option<&'a str>,
    parallel: bool,
    summary: Option<&'a str>,
    confidence_block: Option<&'a Confidence>,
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
        use TraceCell as Cell;
        let [step, role, summary, tools, duration, result] = [
            Cell::Step,
            Cell::Role,
            Cell::Summary,
            Cell::Tools,
            Cell::Duration,
            Cell::Result,
        ]
        .map(|cell| row.cell(cell));
        Self {
            step,
            role,
            summary,
            tools,
            duration,
            result,
            confidence: row.confidence,
        }
    }
}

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
    pub fn of(made: &'a Decision) -> Self {
        let (why, commit) = (made.why.as_deref(), made.commit.as_ref());
        Self {
            action: made.act.verb(),
            who: &made.who,
            when: made.at,
            why,
            commit,
            undone: made.undone,
        }
    }
}

impl<'a> RunDetail<'a> {
    pub fn of(run: &'a Run, board: &'a Board) -> Self {
        let node = |node: &'a Node| NodeDetail {
            node: NodeJson::of(node),
            title: node.title.as_deref(),
            parallel: node.parallel,
            summary: node.latest(|claims| claims.summary.as_deref()),
            confidence_block: node.latest(|claims| claims.confidence.as_deref()),
        };
        Self {
            run: RunJson::of(run, node, |finding| &**finding),
            gate: board.gate_of(run).map(|gate| gate.id.as_str()),
            driven: run.driven.as_deref().map(DrivenJson::of),
            agent_seen_at: run.estimate.as_ref().map(|own| own.seen_at),
            last_tool: run
                .estimate
                .as_ref()
                .and_then(|own| own.last_tool.as_deref()),
            verdict_source: run.verdict.as_ref().map(|verdict| &verdict.source),
            confidence_block: run.confidence.as_deref(),
            trace: run
                .claims
                .trace
                .iter()
                .map(|row| TraceJson::of(row))
                .collect(),
            files: run
                .claims
                .files
                .iter()
                .map(|file| file.path.display().to_string())
                .collect(),
            decisions: run
                .decisions
                .iter()
                .map(|made| DecisionJson::of(made))
                .collect(),
            problems: &run.claims.problems,
        }
    }
}

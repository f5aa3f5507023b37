//! Shows a run's nodes: each as one row, and on the Nodes tab with all of its attempts.

use super::{Detail, confidence};
use crate::clock;
use crate::model::{
    Attempt, NODE_THRESHOLD, Node, NodeAttempt, NodeState, Run, Stage, Time, TraceCell, truncate,
};
use crate::pages::driven::{self, StageProgress};
use crate::pages::lists::{COST_WIDTH, SCORE_WIDTH, dollars, score_cell};
use crate::pages::text::{align_right, spaces, spread};
use crate::pages::{Page, Role, Row, span};
use crate::rules::measure;

pub(in crate::pages) const MAX_ROW_WIDTH: usize = 80;
pub(in crate::pages) const TIME_WIDTH: usize = 7;
const MAX_TITLE_BYTES: usize = 300;
const MAX_REMARK_BYTES: usize = 20;
const SHORT_COMMIT_CHARS: usize = 7;

/// Adds the Nodes tab: the whole run's confidence, and then each node with its attempts.
pub fn nodes(page: &mut Page, run: &Run) {
    let now = clock::now();
    if run.nodes.is_empty() {
        page.paragraph("This run has recorded no nodes.", Role::Dim);
    }
    if run.verdict.is_some()
        && let Some(block) = &run.confidence
    {
        page.gap();
        page.item(&block.source, |page| {
            page.row([span("The whole run", Role::Strong)]);
            confidence(page, block, run.threshold(), Detail::Full);
        });
    }

    for (index, node) in run.nodes.iter().enumerate() {
        let fill = |page: &mut Page| {
            node_row(page, run, index, now);
            driven::below_node(page, run, node.number, Detail::Full, now);
            for attempt in &node.attempts {
                attempt_details(page, attempt);
            }
            if let Some(log) = run.run_log() {
                driven::repeat_rows(page, log, node.number, Detail::Full);
            }
        };
        let Some(last_attempt) = node.attempts.last() else {
            fill(page);
            continue;
        };
        page.gap();
        page.item(&last_attempt.claims.source, fill);
        page.gap();
    }
    driven::rework_details(page, run, now);
}

/// Adds the row of the node at `index` in `run.nodes`.
pub fn node_row(page: &mut Page, run: &Run, index: usize, now: Time) {
    let node = &run.nodes[index];
    let (mark, role) = state_mark(node.state);
    let title_role = if node.state == NodeState::Pending {
        Role::Dim
    } else {
        Role::Text
    };
    let name = [
        span(format!("{mark} {:<2}", node.number), role),
        span(format!("{} ", bracket(&run.nodes, index)), Role::Border),
        span(truncate(title(run, node), MAX_TITLE_BYTES), title_role),
    ];

    let progress = driven::items_progress(run, node.number, now)
        .or_else(|| driven::progress(run, Stage::Node(node.number), now));
    let mut columns = Row::new();
    if let Some(remark) = remark(node, progress.as_ref()) {
        columns.push(span(
            format!(" {}", truncate(remark, MAX_REMARK_BYTES)),
            role,
        ));
    }
    let trials = run.run_log().map(|log| measure::trials(log, node.number));
    if let Some(trials) = trials.filter(|trials| !trials.is_empty()) {
        let kept = trials.iter().filter(|trial| trial.is_kept).count();
        columns.push(span(format!(" {kept}/{} kept", trials.len()), Role::Text));
    }
    if let Some(StageProgress { status, time }) = &progress {
        let role = if node.state == NodeState::Running {
            Role::Live
        } else {
            Role::Dim
        };
        if !status.is_empty() {
            columns.push(span(format!(" {status}"), role));
        }
        columns.extend(align_right(span(time, role), TIME_WIDTH));
    }
    columns.extend(score_and_cost(run, node, progress.as_ref()));

    page.rows
        .push(spread(name, columns, page.width.min(MAX_ROW_WIDTH)));
}

pub(in crate::pages) fn state_mark(state: NodeState) -> (&'static str, Role) {
    match state {
        NodeState::Done => ("✓", Role::Good),
        NodeState::Running => ("◐", Role::Live),
        NodeState::Failed => ("✗", Role::Bad),
        NodeState::Skipped => ("–", Role::Dim),
        NodeState::Pending => ("·", Role::Dim),
    }
}

/// Returns this node's piece of the bracket that joins nodes which run side by side.
fn bracket(nodes: &[Node], index: usize) -> &'static str {
    if !nodes[index].parallel {
        return " ";
    }
    let joins_previous = nodes[..index].last().is_some_and(|node| node.parallel);
    let joins_next = nodes.get(index + 1).is_some_and(|node| node.parallel);
    match (joins_previous, joins_next) {
        (false, true) => "┐",
        (true, true) => "┤",
        (true, false) => "┘",
        (false, false) => " ",
    }
}

/// Returns the node's title. Without one, it uses whatever the run has said of the node.
fn title<'a>(run: &'a Run, node: &'a Node) -> &'a str {
    node.title
        .as_deref()
        .or_else(|| node.latest(|claims| claims.summary.as_deref()))
        .or_else(|| traced_summary(run, node))
        .or_else(|| node.latest(|claims| claims.result.as_deref()))
        .unwrap_or("untitled")
}

fn traced_summary<'a>(run: &'a Run, node: &Node) -> Option<&'a str> {
    let row = run
        .claims
        .trace
        .iter()
        .find(|row| row.nodes.contains(&node.number))?;
    row.cell(TraceCell::Summary)
}

/// Returns the words that the node's mark needs beside it, if any.
fn remark<'a>(node: &'a Node, progress: Option<&StageProgress>) -> Option<&'a str> {
    if node.is_rolled_back() {
        return Some("rolled back");
    }
    match node.state {
        NodeState::Failed => node.latest(|claims| claims.result.as_deref()),
        NodeState::Running if progress.is_some() => None,
        NodeState::Skipped | NodeState::Running => Some(node.state.into_str()),
        NodeState::Done | NodeState::Pending => None,
    }
}

/// Returns the node's score, and its cost if any node of the run has one. Both are left blank, and
/// not shown as unknown, for a node that was never expected to state them.
fn score_and_cost(run: &Run, node: &Node, progress: Option<&StageProgress>) -> Row {
    let has_standing_attempt = node
        .attempts
        .iter()
        .any(|attempt| !attempt.facts.rolled_back);
    // A driven node states nothing if it is a command, or if its maker has yet to answer.
    let is_silent = run.driven.is_some() && (progress.is_none() || node.score().is_none());
    let has_figures = run.states_confidence() && has_standing_attempt && !is_silent;

    let mut columns = if has_figures {
        align_right(score_cell(node.score(), NODE_THRESHOLD), SCORE_WIDTH)
    } else {
        vec![spaces(SCORE_WIDTH)]
    };
    if has_costs(run) {
        if has_figures {
            columns.extend(align_right(dollars(node.cost_usd()), COST_WIDTH));
        } else {
            columns.push(spaces(COST_WIDTH));
        }
    }
    columns
}

fn has_costs(run: &Run) -> bool {
    run.nodes.iter().any(|node| node.cost_usd().is_some())
}

/// The cells that the score and the cost take in each of the run's rows.
pub(in crate::pages) fn figures_width(run: &Run) -> usize {
    SCORE_WIDTH + if has_costs(run) { COST_WIDTH } else { 0 }
}

/// Shows what an attempt claims, and then what loopdeck saw of it or which checkpoint says so.
fn attempt_details(page: &mut Page, attempt: &NodeAttempt) {
    if let Some(driven_attempt) = &attempt.facts.logged {
        // The tree above has shown what it listed.
        if driven_attempt.items.is_some() && driven_attempt.landing().is_some() {
            return;
        }
        page.indented(2, attempt_title(driven_attempt), Role::Strong);
    }
    if let Some(block) = &attempt.claims.confidence {
        confidence(page, block, NODE_THRESHOLD, Detail::Full);
    }
    if let Some(summary) = &attempt.claims.summary {
        page.indented(4, summary, Role::Text);
    }
    match &attempt.facts.logged {
        Some(driven_attempt) => driven::attempt(page, driven_attempt),
        None => page.indented(4, describe_checkpoint(attempt), Role::Dim),
    }
}

pub(in crate::pages) fn attempt_title(attempt: &Attempt) -> String {
    let mut title = format!("Round {}", attempt.round);
    if attempt.pass > 1 {
        title += &format!(" · pass {}", attempt.pass);
    }
    if let Some(item) = &attempt.item {
        title += &format!(" · item {}", truncate(&item.id, MAX_TITLE_BYTES));
    }
    title += &format!(" · attempt {} · {}", attempt.number, attempt.tier);
    if attempt.is_rolled_back {
        title += " · rolled back";
    } else if attempt.is_set_aside {
        title += " · set aside";
    } else if attempt.is_discarded {
        title += " · discarded";
    }
    title
}

fn describe_checkpoint(attempt: &NodeAttempt) -> String {
    let mut parts = vec![attempt.claims.source.file_name().into_owned()];
    if let Some(result) = &attempt.claims.result {
        parts.push(result.clone());
    }
    if attempt.round > 1 {
        parts.push(format!("round {}", attempt.round));
    }
    if let Some(commit) = &attempt.commit {
        parts.push(format!("names commit {}", &commit[..SHORT_COMMIT_CHARS]));
    }
    parts.join(" · ")
}

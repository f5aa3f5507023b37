//! The pages of one run. This file has its overview, and the others here have its remaining tabs.

mod decision;
mod nodes;
mod records;

use std::borrow::Cow;

pub use super::lists::more;
use super::lists::{self, outcome_mark, score_in_line};
use super::text::{bar, row_width, spaces};
use super::{Page, Role, chart, driven, head, span};
use crate::model::{
    Confidence, Flag, HarnessState, NODE_THRESHOLD, Place, Run, RunLog, RunState, Stage, TextList,
    Time, Verdict, count, one_line, score, truncate,
};
use crate::rules;
pub(super) use decision::describe_decision;
pub use decision::{commit_row, decision};
pub use nodes::nodes;
pub(super) use nodes::{
    MAX_ROW_WIDTH, TIME_WIDTH, attempt_title, figures_width, node_row, state_mark,
};
pub use records::{files, finding, findings, trace};

/// An overview is rebuilt at every key, so it quotes only this much of any text.
const MAX_QUOTE_BYTES: usize = 1_200;

/// For the same reason it lists only this many problems, decisions and findings.
const MAX_LISTED: usize = 8;

const MAX_TASK_BYTES: usize = 300;
const MAX_RISK_BYTES: usize = 80;
const CONFIDENCE_BAR_WIDTH: usize = 10;

/// How much of a finding or of a confidence block is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

impl Detail {
    /// Returns as much of a run's text as is shown at this level.
    fn quote(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Brief => truncate(text, MAX_QUOTE_BYTES),
            Self::Full => text.into(),
        }
    }
}

/// Adds a run's overview: where it stands, its nodes, its open findings, and where it lies.
pub fn overview(page: &mut Page, run: &Run, now: Time) {
    title(page, run);
    overview_below_title(page, run, now);
}

/// Adds the overview to a page that already has the run's title.
pub fn overview_below_title(page: &mut Page, run: &Run, now: Time) {
    verdict(page, run, now);
    if let Some(log) = run.run_log() {
        driven::parent(page, log);
    }
    task(page, run);
    flags(page, &run.flags);
    lists::problems(page, head(&run.claims.problems, MAX_LISTED));
    for recent in run.decisions.iter().rev().take(MAX_LISTED) {
        decision(page, recent);
    }
    more(page, run.decisions.len(), MAX_LISTED);
    if let Some(log) = run.run_log() {
        chart::charts(page, log);
    }
    final_confidence(page, run);

    if !run.nodes.is_empty() {
        page.gap();
        for (index, node) in run.nodes.iter().enumerate() {
            node_row(page, run, index, now);
            driven::live_output(page, run, Stage::Node(node.number));
            driven::below_node(page, run, node.number, Detail::Brief, now);
            if let Some(log) = run.run_log() {
                driven::repeat_rows(page, log, node.number, Detail::Brief);
            }
            driven::row_while_live(page, run, Stage::PassEnd(node.number), now);
        }
        driven::rework_rows(page, run, now);
        driven::row_while_live(page, run, Stage::ExitCriteria, now);
    }
    // Before the verdict, the confidence is that of the nodes so far, so it stands below them.
    if run.verdict.is_none()
        && let Some(block) = &run.confidence
    {
        page.gap();
        confidence(page, block, NODE_THRESHOLD, Detail::Brief);
    }

    open_findings(page, run);
    if let Some(summary) = &run.claims.summary {
        page.heading("In its own words");
        page.paragraph(truncate(summary, MAX_QUOTE_BYTES), Role::Text);
    }
    page.gap();
    match &run.driven {
        Some(driven) => driven::spec(page, run, driven),
        None => watched_details(page, run),
    }
}

/// Shows the title and the handle of a driven run.
pub fn title(page: &mut Page, run: &Run) {
    if let Some(title) = run.title() {
        page.rows.push(lists::titled(title, run.id(), page.width));
    }
}

/// Shows the task of a driven run, unless its title has said all of it.
pub(super) fn task(page: &mut Page, run: &Run) {
    if let Some(log) = run.run_log()
        && !log.spec.task.is_empty()
        && (log.spec.task != log.title || !is_title_whole(page, log))
    {
        let task = one_line(&log.spec.task);
        page.labelled("Task ", truncate(&task, MAX_TASK_BYTES), Role::Text);
    }
}

fn is_title_whole(page: &Page, log: &RunLog) -> bool {
    row_width(&lists::titled(&log.title, &log.id, usize::MAX)) <= page.width
}

/// Lists the flags that are evidence of trouble.
pub(super) fn flags(page: &mut Page, flags: &[Flag]) {
    for flag in flags.iter().filter(|flag| flag.kind.is_alarm()) {
        page.alert(&flag.text, Role::Bad);
    }
}

/// Gives the run's verdict, or says what it is doing if it has none.
pub fn verdict(page: &mut Page, run: &Run, now: Time) {
    if run.driven.is_some() {
        driven::standing(page, run, now);
        return;
    }

    let is_running = run.state == RunState::Running;
    let quiet_for = rules::rough_duration(now - run.changed_at);
    if is_running {
        page.line([
            span("◐ Running", Role::Live),
            span(format!(" · last wrote {quiet_for} ago"), Role::Dim),
        ]);
    }
    if let Some(estimate) = &run.estimate
        && let Some(tool) = &estimate.last_tool
    {
        let ago = rules::rough_duration(now - estimate.seen_at);
        page.row([
            span(format!("  its agent answered {ago} ago · "), Role::Dim),
            span(tool, Role::Text),
        ]);
    }

    match &run.verdict {
        Some(verdict) => claimed_verdict(page, run, verdict),
        None if is_running => {}
        None if run.claims.has_artifact => {
            page.paragraph("? Its report gives no verdict", Role::Warn)
        }
        None => page.paragraph(
            format!("○ Quiet for {quiet_for}, with no verdict"),
            Role::Warn,
        ),
    }
    if let Some(harness) = &run.claims.harness {
        page.indented(2, harness_progress(harness), Role::Text);
    }
}

fn claimed_verdict(page: &mut Page, run: &Run, verdict: &Verdict) {
    let (mark, role) = outcome_mark(run.outcome());
    let says = if run.state == RunState::Running {
        "Said earlier "
    } else {
        "Says "
    };
    let source = format!("  {}:{}", verdict.source.file_name(), verdict.source.line);
    page.hang(
        [span(format!("{mark} "), role)],
        [
            span(says, Role::Text),
            span(truncate(&verdict.words, MAX_QUOTE_BYTES), role),
            span(source, Role::Dim),
        ],
    );
}

fn harness_progress(harness: &HarnessState) -> String {
    let mut text = format!("Round {} · {}", harness.round, harness.phase);
    if let Some(criteria) = harness.criteria {
        text += &format!(
            " · {} of {} criteria claimed, {} verified",
            criteria.done, criteria.total, criteria.verified
        );
    }
    text
}

/// Shows the confidence that goes with the run's verdict, or says that the run owes one.
fn final_confidence(page: &mut Page, run: &Run) {
    if let Some(block) = &run.confidence {
        if run.verdict.is_some() {
            confidence(page, block, run.threshold(), Detail::Brief);
        }
    } else if run.outcome().is_some() && run.states_confidence() && run.driven.is_none() {
        page.paragraph("Confidence not stated", Role::Dim);
    }
}

/// Shows a confidence block against its threshold. What was not verified comes before what was.
fn confidence(page: &mut Page, block: &Confidence, threshold: f64, detail: Detail) {
    let indent = match detail {
        Detail::Brief => 0,
        Detail::Full => 4,
    };

    let mut gauge = vec![
        span("Confidence ", Role::Text),
        score_in_line(block.score, threshold),
    ];
    if let Some(stated) = block.score {
        let role = if stated < threshold {
            Role::Bad
        } else {
            Role::Good
        };
        gauge.extend(bar(stated, CONFIDENCE_BAR_WIDTH, role));
    }
    gauge.push(span(format!(" needs {}", score(threshold)), Role::Dim));
    if let Some(risk) = &block.risk {
        gauge.push(span(
            format!(" · risk {}", truncate(risk, MAX_RISK_BYTES)),
            Role::Dim,
        ));
    }
    page.hang([spaces(indent)], gauge);

    let mut add_list = |label: &str, role, items: &TextList| {
        if !items.is_empty() {
            let text = items.iter().collect::<Vec<_>>().join("; ");
            let lead = [spaces(indent), span(format!("{label:13}"), role)];
            page.hang(lead, [span(detail.quote(&text), Role::Text)]);
        }
    };
    add_list("Not verified", Role::Warn, &block.unknown);
    if detail == Detail::Full {
        add_list("Missing", Role::Dim, &block.missing_evidence);
        add_list("Evidence", Role::Dim, &block.evidence);
    }
}

fn open_findings(page: &mut Page, run: &Run) {
    let open_count = run.open_findings().count();
    if open_count == 0 {
        return;
    }
    let total = count(run.claims.findings.len(), "finding");
    page.heading(&format!("{open_count} of {total} open"));
    for open_finding in run.open_findings().take(MAX_LISTED) {
        finding(page, open_finding, Detail::Brief);
    }
    more(page, open_count, MAX_LISTED);
}

/// Gives a watched run's id, its branch, its estimated cost and where its files lie.
fn watched_details(page: &mut Page, run: &Run) {
    let mut add = |label: &str, value: &str| {
        page.labelled(
            format!("{label:7}"),
            truncate(value, MAX_QUOTE_BYTES),
            Role::Dim,
        );
    };

    add("Run", run.id().as_str());
    if let Some(branch) = run.branch() {
        add("Branch", branch);
    }
    if let Some(estimate) = &run.estimate {
        let mut spend = format!("about ${:.2}", estimate.spent.usd);
        if estimate.spent.unpriced > 0.0 {
            spend += ", and more on unpriced models";
        }
        add(
            "Spend",
            &format!("{spend}: an estimate from your agents' transcripts"),
        );
    }
    let location = match &run.place {
        Place::Checkout(root) => root.join(&run.claims.folder).display().to_string(),
        Place::Branch { name, commit } => {
            format!("on {name} at {}, not checked out", commit.short())
        }
    };
    add("Files", &location);
    if run.definition.is_none() {
        let needed = score(run.threshold());
        add(
            "Loop",
            &format!("file not found, so the node total is unknown and a pass needs {needed}"),
        );
    }
}

//! The pages of one run.

use super::lists::{self, outcome_mark, right};
use super::text::{bar, fit, spaces, spread};
use super::{Page, Role, Row, Span, driven, span};
use crate::model::Stage;
use crate::model::{
    Act, Commit, Confidence, CriteriaCount, Decision, Finding, FindingTag, Flag, HarnessState,
    NODE_THRESHOLD, NodeAttempt, NodeState, Place, Run, RunState, Severity, Source, Time,
    TraceCell, count, one_line, score, truncate,
};
use crate::rules;

/// An overview is rebuilt at every key, so it quotes only so much.
const QUOTE: usize = 1_200;
const LISTED: usize = 8;

pub fn overview(page: &mut Page, run: &Run, now: Time) {
    verdict(page, run, now);
    task(page, run);
    flags(page, &run.flags);
    lists::problems(
        page,
        &run.claims.problems[..run.claims.problems.len().min(LISTED)],
    );
    run.decisions
        .iter()
        .rev()
        .take(LISTED)
        .for_each(|made| decision(page, made));
    more(page, run.decisions.len(), LISTED);
    match &run.confidence {
        Some(block) if run.verdict.is_some() => {
            confidence(page, block, run.threshold(), Detail::Brief)
        }
        None if run.outcome().is_some() && run.states_confidence() && run.driven.is_none() => {
            page.line([span("Confidence not stated", Role::Dim)])
        }
        _ => {}
    }
    if !run.nodes.is_empty() {
        page.gap();
        for (at, node) in run.nodes.iter().enumerate() {
            node_row(page, run, at, now);
            driven::live_output(page, run, Stage::Node(node.number));
        }
        driven::exit_row(page, run, now);
    }
    if let Some(block) = run.confidence.as_ref().filter(|_| run.verdict.is_none()) {
        page.gap();
        confidence(page, block, NODE_THRESHOLD, Detail::Brief);
    }
    let open = run.open_findings().count();
    if open > 0 {
        page.heading(&format!(
            "{} of {} open",
            open,
            count(run.claims.findings.len(), "finding")
        ));
        run.open_findings()
            .take(LISTED)
            .for_each(|open| finding(page, open, Detail::Brief));
        more(page, open, LISTED);
    }
    if let Some(summary) = &run.claims.summary {
        page.heading("In its own words");
        page.line([span(truncate(summary, QUOTE), Role::Text)]);
    }
    page.gap();
    match &run.driven {
        Some(own) => driven::spec(page, own),
        None => whereabouts(page, run),
    }
}

pub fn task(page: &mut Page, run: &Run) {
    if let Some(task) = run
        .drive()
        .map(|drive| &drive.spec.task)
        .filter(|task| !task.is_empty())
    {
        page.hang(
            [span("Task ", Role::Dim)],
            [span(truncate(&one_line(task), 300), Role::Text)],
        );
    }
}

pub fn more(page: &mut Page, total: usize, shown: usize) {
    if total > shown {
        page.row([span(format!("  and {} more", total - shown), Role::Dim)]);
    }
}

pub fn verdict(page: &mut Page, run: &Run, now: Time) {
    if run.driven.is_some() {
        return driven::standing(page, run, now);
    }
    let (mark, role) = outcome_mark(run.outcome());
    let ago = rules::span(now - run.changed_at);
    if run.state == RunState::Running {
        page.line([
            span("◐ Running", Role::Live),
            span(format!(" · last wrote {ago} ago"), Role::Dim),
        ]);
    }
    if let Some((tool, at)) = run
        .estimate
        .as_ref()
        .and_then(|own| Some((own.last_tool.as_ref()?, own.seen_at)))
    {
        page.row([
            span(
                format!("  its agent answered {} ago · ", rules::span(now - at)),
                Role::Dim,
            ),
            span(tool, Role::Text),
        ]);
    }
    match &run.verdict {
        Some(verdict) => page.hang(
            [span(format!("{mark} "), role)],
            [
                span(
                    if run.state == RunState::Running {
                        "Said earlier "
                    } else {
                        "Says "
                    },
                    Role::Text,
                ),
                span(truncate(&verdict.words, QUOTE), role),
                span(
                    format!("  {}:{}", verdict.source.file_name(), verdict.source.line),
                    Role::Dim,
                ),
            ],
        ),
        None if run.state == RunState::Running => {}
        None if run.claims.has_artifact => page.line([span("? Its report gives no verdict", role)]),
        None => page.line([span(
            format!("○ Quiet for {ago}, with no verdict"),
            Role::Warn,
        )]),
    }
    if let Some(HarnessState {
        round,
        phase,
        criteria,
        ..
    }) = run.claims.harness.as_deref()
    {
        let met = |own: &CriteriaCount| {
            format!(
                " · {} of {} criteria claimed, {} verified",
                own.done, own.total, own.verified
            )
        };
        page.hang(
            [spaces(2)],
            [span(
                format!(
                    "Round {round} · {phase}{}",
                    criteria.as_ref().map(met).unwrap_or_default()
                ),
                Role::Text,
            )],
        );
    }
}

fn whereabouts(page: &mut Page, run: &Run) {
    let lies = match &run.place {
        Place::Checkout(root) => root.join(&run.claims.folder).display().to_string(),
        Place::Branch { name, commit } => {
            format!("on {name} at {}, not checked out", commit.short())
        }
    };
    let nodes = run.definition.is_none().then(|| {
        format!(
            "file not found, so the node total is unknown and a pass needs {}",
            score(run.threshold())
        )
    });
    let fields = [
        ("Run", Some(run.id().to_string())),
        ("Branch", run.branch().map(str::to_owned)),
        (
            "Spend",
            run.estimate.as_ref().map(|own| {
                let (usd, unpriced) = (
                    own.spent.usd,
                    if own.spent.unpriced > 0.0 {
                        ", and more on unpriced models"
                    } else {
                        ""
                    },
                );
                format!("about ${usd:.2}{unpriced}: an estimate from your agents' transcripts")
            }),
        ),
        ("Files", Some(lies)),
        ("Loop", nodes),
    ];
    for (label, value) in fields
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
    {
        page.hang(
            [span(format!("{label:7}"), Role::Dim)],
            [span(truncate(&value, QUOTE), Role::Dim)],
        );
    }
}

pub fn flags(page: &mut Page, flags: &[Flag]) {
    for flag in flags.iter().filter(|flag| flag.kind.is_alarm()) {
        page.hang([span("! ", Role::Bad)], [span(&flag.text, Role::Bad)]);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

/// A block against its threshold, with what was not verified before what was.
pub fn confidence(page: &mut Page, block: &Confidence, threshold: f64, detail: Detail) {
    let indent = if detail == Detail::Full { 4 } else { 0 };
    let mut gauge = vec![
        span("Confidence ", Role::Text),
        lists::score_in_line(block.score, threshold),
    ];
    if let Some(score) = block.score {
        gauge.extend(bar(
            score,
            10,
            if score < threshold {
                Role::Bad
            } else {
                Role::Good
            },
        ));
    }
    gauge.push(span(format!(" needs {}", score(threshold)), Role::Dim));
    gauge.extend(
        block
            .risk
            .as_ref()
            .map(|risk| span(format!(" · risk {}", truncate(risk, 80)), Role::Dim)),
    );
    page.hang([spaces(indent)], gauge);
    let lists = [
        ("Not verified", &block.unknown, Role::Warn),
        ("Missing", &block.missing_evidence, Role::Dim),
        ("Evidence", &block.evidence, Role::Dim),
    ];
    for (label, items, role) in lists
        .into_iter()
        .take(if detail == Detail::Full { 3 } else { 1 })
    {
        if !items.is_empty() {
            let text = items.iter().collect::<Vec<_>>().join("; ");
            let text = if detail == Detail::Full {
                text.as_str().into()
            } else {
                truncate(&text, QUOTE)
            };
            page.hang(
                [spaces(indent), span(format!("{label:13}"), role)],
                [span(text, Role::Text)],
            );
        }
    }
}

/// One node, with a bracket that joins it to the nodes that run beside it.
pub fn node_row(page: &mut Page, run: &Run, at: usize, now: Time) {
    let node = &run.nodes[at];
    let joins = |other: Option<usize>| {
        node.parallel
            && other
                .and_then(|at| run.nodes.get(at))
                .is_some_and(|other| other.parallel)
    };
    let bracket = match (joins(at.checked_sub(1)), joins(Some(at + 1))) {
        (false, true) => "┐",
        (true, true) => "┤",
        (true, false) => "┘",
        (false, false) => " ",
    };
    let (mark, role) = match node.state {
        NodeState::Done => ("✓", Role::Good),
        NodeState::Running => ("◐", Role::Live),
        NodeState::Failed => ("✗", Role::Bad),
        NodeState::Skipped => ("–", Role::Dim),
        NodeState::Pending => ("·", Role::Dim),
    };
    let named = node
        .title
        .as_deref()
        .or_else(|| node.latest(|claims| claims.summary.as_deref()));
    let traced = || {
        run.claims
            .trace
            .iter()
            .find(|row| row.nodes.contains(&node.number))?
            .cell(TraceCell::Summary)
    };
    let named = named
        .or_else(traced)
        .or_else(|| node.latest(|claims| claims.result.as_deref()))
        .unwrap_or("untitled");
    let text_role = if node.state == NodeState::Pending {
        Role::Dim
    } else {
        Role::Text
    };
    let left = [
        span(format!("{mark} {:<2}", node.number), role),
        span(format!("{bracket} "), Role::Border),
        span(truncate(named, 300), text_role),
    ];
    let progress = driven::progress(run, Stage::Node(node.number), now);
    let remark = match node.state {
        _ if node.is_rolled_back() => Some("rolled back"),
        NodeState::Failed => node.latest(|claims| claims.result.as_deref()),
        NodeState::Running if progress.is_some() => None,
        NodeState::Skipped | NodeState::Running => Some(node.state.into_str()),
        NodeState::Done | NodeState::Pending => None,
    };
    let mut columns: Row = remark
        .map(|remark| span(format!(" {}", truncate(remark, 20)), role))
        .into_iter()
        .collect();
    if let Some((doing, time)) = &progress {
        let role = if node.state == NodeState::Running {
            Role::Live
        } else {
            Role::Dim
        };
        columns.extend((!doing.is_empty()).then(|| span(format!(" {doing}"), role)));
        columns.extend(right(span(time, role), 7));
    }
    // A driven node that has not answered, or is a command, has nothing unknown to show.
    let has_record = run.states_confidence()
        && node.latest(|_| Some(())).is_some()
        && (run.driven.is_none() || (progress.is_some() && node.score().is_some()));
    columns.extend(if has_record {
        right(lists::score(node.score(), NODE_THRESHOLD), 7)
    } else {
        vec![spaces(7)]
    });
    if run.nodes.iter().any(|node| node.cost_usd().is_some()) {
        columns.extend(if has_record {
            right(lists::dollars(node.cost_usd()), 7)
        } else {
            vec![spaces(7)]
        });
    }
    page.rows.push(spread(left, columns, page.width.min(80)));
}

pub fn nodes(page: &mut Page, run: &Run) {
    let now = crate::clock::now();
    if run.nodes.is_empty() {
        page.line([span("This run has recorded no nodes.", Role::Dim)]);
    }
    let final_block = run.confidence.as_ref().filter(|_| run.verdict.is_some());
    if let Some(block) = final_block {
        page.gap();
        page.item(&block.source, |page| {
            page.row([span("The whole run", Role::Strong)]);
            confidence(page, block, run.threshold(), Detail::Full);
        });
    }
    for (at, node) in run.nodes.iter().enumerate() {
        let Some(last) = node.attempts.last() else {
            node_row(page, run, at, now);
            continue;
        };
        page.gap();
        page.item(&last.claims.source, |page| {
            node_row(page, run, at, now);
            node.attempts.iter().for_each(|own| attempt(page, own));
        });
        page.gap();
    }
}

fn attempt(page: &mut Page, attempt: &NodeAttempt) {
    let claims = &attempt.claims;
    if let Some(own) = &attempt.facts.seen {
        let state = if own.is_rolled_back {
            " · rolled back"
        } else if own.is_discarded {
            " · discarded"
        } else {
            ""
        };
        let title = format!(
            "Round {} · attempt {} · {}{state}",
            own.round,
            own.number,
            own.tier.into_str()
        );
        page.hang([spaces(2)], [span(title, Role::Strong)]);
    }
    if let Some(block) = &claims.confidence {
        confidence(page, block, NODE_THRESHOLD, Detail::Full);
    }
    if let Some(summary) = &claims.summary {
        page.hang([spaces(4)], [span(summary, Role::Text)]);
    }
    if let Some(own) = &attempt.facts.seen {
        return driven::attempt(page, own);
    }
    let round = (attempt.round > 1).then(|| format!("round {}", attempt.round));
    let commit = attempt
        .commit
        .as_ref()
        .map(|commit| format!("names commit {}", &commit[..7]));
    let facts = [
        Some(claims.source.file_name().into_owned()),
        claims.result.clone(),
        round,
        commit,
    ];
    page.hang(
        [spaces(4)],
        [span(
            facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            Role::Dim,
        )],
    );
}

pub fn finding(page: &mut Page, finding: &Finding, detail: Detail) {
    let role = match finding.severity {
        _ if !finding.open => Role::Dim,
        Some(Severity::Critical | Severity::High) => Role::Bad,
        Some(Severity::Medium) | None => Role::Warn,
        Some(Severity::Low | Severity::Info) => Role::Text,
    };
    let mark = if finding.open { "●" } else { "✓" };
    let lead = span(
        format!(
            "{mark} {:9}",
            finding.severity.map_or("unrated", |value| value.into_str())
        ),
        role,
    );
    let id = finding
        .id
        .as_ref()
        .map(|id| span(format!("{} ", truncate(id, 200)), Role::Strong));
    let text = if detail == Detail::Full {
        finding.text.as_str().into()
    } else {
        truncate(&finding.text, QUOTE)
    };
    let tag = finding
        .tag
        .filter(|tag| *tag != FindingTag::Defect || detail == Detail::Full);
    let tag = tag.map(|tag| {
        span(
            format!("{} ", tag.into_str()),
            if tag == FindingTag::Defect {
                Role::Dim
            } else {
                Role::Warn
            },
        )
    });
    page.hang(
        [lead],
        id.into_iter()
            .chain(tag)
            .chain([span(text, Role::Text)])
            .collect::<Row>(),
    );
    if detail == Detail::Full {
        let state = if finding.open { "open" } else { "closed" };
        let (state, said) = match finding.status.as_deref() {
            Some(status) if status.starts_with(state) => (status, None),
            status => (state, status.map(|status| format!("says {status}"))),
        };
        let parts: Vec<_> = [Some(state.to_owned()), said, finding.location.clone()]
            .into_iter()
            .flatten()
            .collect();
        page.hang([spaces(11)], [span(parts.join(" · "), Role::Dim)]);
    }
}

pub fn findings(page: &mut Page, run: &Run) {
    if run.claims.findings.is_empty() {
        page.line([span(
            "This run lists no findings in a form that loopdeck reads.",
            Role::Dim,
        )]);
    }
    for own in &run.claims.findings {
        page.item(&own.source, |page| finding(page, own, Detail::Full));
    }
}

pub fn trace(page: &mut Page, run: &Run) {
    if run.claims.trace.is_empty() {
        page.line([span("This run has left no trace table.", Role::Dim)]);
    }
    for row in &run.claims.trace {
        page.item(&row.source, |page| {
            let part = |text: Option<&str>, role| text.map(|text| span(format!(" · {text}"), role));
            let parts = [
                row.cell(TraceCell::Step)
                    .map(|step| span(step, Role::Strong)),
                part(row.cell(TraceCell::Role), Role::Text),
                part(row.cell(TraceCell::Result), Role::Code),
                part(row.confidence.map(score).as_deref(), Role::Text),
                part(row.cell(TraceCell::Duration), Role::Dim),
            ];
            page.line(parts.into_iter().flatten().collect::<Row>());
            row.cell(TraceCell::Summary)
                .iter()
                .for_each(|summary| page.hang([spaces(4)], [span(summary, Role::Text)]));
            row.cell(TraceCell::Tools).iter().for_each(|tools| {
                page.hang([spaces(4)], [span(format!("tools: {tools}"), Role::Dim)])
            });
        });
    }
}

pub fn files(page: &mut Page, run: &Run) {
    if run.claims.files.is_empty() {
        page.line([span("This run has written no file yet.", Role::Dim)]);
    }
    for file in &run.claims.files {
        let name = file
            .path
            .strip_prefix(&run.claims.folder)
            .unwrap_or(&file.path)
            .to_string_lossy();
        let size = if file.size < 1_000 {
            format!(" {} B ", file.size)
        } else {
            format!(" {:.1} kB", file.size as f64 / 1e3)
        };
        let row = spread(
            [span(name, Role::Text)],
            [span(size, Role::Dim)],
            page.width.min(72),
        );
        page.item(&Source::new(&file.path, 1), |page| page.rows.push(row));
    }
}

pub fn decided(decision: &Decision) -> String {
    match &decision.act {
        Act::Approve { base } => format!("Merged into {base}"),
        Act::Reject { .. } => "Rejected".into(),
        Act::Dismiss => "Dismissed".into(),
        Act::Rollback { target, .. } => format!("Rolled back to {}", target.short()),
        Act::Resume { node: Some(node) } => format!("Resumed at node {node}"),
        Act::Resume { node: None } => "Resumed".into(),
        Act::Allow { node } => format!("Approved node {node}"),
        Act::Permit { for_run: false } => "Allowed once".into(),
        Act::Permit { for_run: true } => "Allowed for the run".into(),
        Act::Deny => "Denied".into(),
        Act::Defer { finding } => format!("Deferred {finding}"),
        Act::Accept { limit } => format!("Accepted {} as a limit", limit.finding),
        Act::Propose { remote } => {
            format!("Proposed at {}", decision.link.as_ref().unwrap_or(remote))
        }
        Act::Raise { scope, cap } => format!("Raised the {}'s cap to {cap}", scope.into_str()),
        Act::Note => "A note".into(),
        Act::Undo { what, .. } => format!("Undid the {what}"),
    }
}

/// What was decided, by whom, when, why and at which commit.
pub fn decision(page: &mut Page, decision: &Decision) {
    let role = if decision.undone {
        Role::Dim
    } else {
        Role::Strong
    };
    let commit = decision
        .commit
        .as_ref()
        .map(|commit| format!(" · at {}", commit.short()))
        .unwrap_or_default();
    let who = decision.who.split(" <").next().unwrap_or_default();
    let when = decision.at.with_timezone(&chrono::Local).format("%F %H:%M");
    let mut body = vec![span(decided(decision), role)];
    body.push(span(format!(" by {who} · {when}{commit}"), Role::Dim));
    body.extend(
        decision
            .why
            .as_ref()
            .map(|why| span(format!(" · “{why}”"), Role::Text)),
    );
    body.extend(decision.undone.then(|| span(" · since undone", role)));
    page.hang([span("» ", role)], body);
}

pub fn commit_row(commit: &Commit, remark: Option<Span>, width: usize) -> Row {
    let left = [span(format!("{} ", commit.id.short()), Role::Code)]
        .into_iter()
        .chain(remark);
    let author = fit(
        [spaces(1), span(&commit.author, Role::Dim)],
        (super::text::width(&commit.author) + 1).min(width / 4),
    );
    spread(
        left.chain([span(truncate(&commit.subject, 400), Role::Text)])
            .collect::<Row>(),
        author,
        width.min(96),
    )
}

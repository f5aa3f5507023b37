//! A gate's brief: why it stopped, claims beside facts, unknowns, findings, commits and files.

use super::lists::{self, outcome_mark};
use super::run::{self, Detail};
use super::text::{spaces, spread};
use super::{Page, Role, Row, evidence, span};
use crate::Result;
use crate::model::Stage;
use crate::model::{
    Changes, FileDiff, Gate, GateSubject, LiveGate, NodeState, Question, Run, RunLog, StepApproval,
    Time, count, list_some, score, truncate,
};

/// The top of a brief: why the gate waits, and what its runs claim.
pub fn outline(page: &mut Page, gate: &Gate, now: Time) {
    why(page, gate);
    match gate.ask() {
        Some(_) => gate
            .runs
            .iter()
            .for_each(|run| (page.gap(), run::task(page, run)).1),
        None => claims(page, gate, now),
    }
}

fn why(page: &mut Page, gate: &Gate) {
    match &gate.subject {
        GateSubject::Merge(merge) => {
            let ended = if gate.runs.len() == 1 {
                "Its run has ended"
            } else {
                "Its runs have ended"
            };
            page.line([
                span(&merge.branch, Role::Strong),
                span(
                    format!(" holds work that {} lacks. {ended}.", merge.base),
                    Role::Text,
                ),
            ]);
            evidence::thought(page, gate);
            if let Some(made) = &gate.proposal {
                let link = made.link.as_deref().unwrap_or("a pull request");
                let text = match made.commit.as_ref().filter(|_| !gate.is_in_review()) {
                    Some(older) => format!(
                        "Stale: {link} has only the commits up to {}.",
                        older.short()
                    ),
                    None => {
                        format!("In review: {link}. The gate closes once a fetch shows it merged.")
                    }
                };
                page.line([span(text, Role::Live)]);
            }
        }
        GateSubject::Halt => {
            let offer = gate.limit().map_or(
                "",
                |_| " Approve to accept this limit and go on, or resume once it is lifted.",
            );
            page.line([
                span(gate.name(), Role::Strong),
                span(format!(" halted before its end.{offer}"), Role::Text),
            ]);
            gate.limit()
                .into_iter()
                .for_each(|limit| evidence::limit(page, limit));
        }
        GateSubject::Step(asked) => step(page, gate, asked),
        GateSubject::Budget(reached) => {
            page.line([
                span(gate.name(), Role::Strong),
                span(format!(" was stopped, since {reached}."), Role::Text),
            ]);
            page.line([span(
                "Its work is kept. Approve to raise the cap and go on, or reject to leave it stopped.",
                Role::Dim,
            )]);
        }
        GateSubject::Ask(ask) => question(page, ask),
    }
    run::flags(page, &gate.flags);
}

fn question(page: &mut Page, ask: &LiveGate) {
    let say = |page: &mut Page, text: String| {
        page.line([span(ask.name(), Role::Strong), span(text, Role::Text)])
    };
    match &ask.question {
        Question::Tool {
            need,
            command,
            leaves_sandbox,
        } => {
            say(
                page,
                format!(
                    " needs {} approval for a command: {}.",
                    need.class.into_str(),
                    need.why
                ),
            );
            page.gap();
            // Folded and never wrapped or cut, so that every character of it is shown.
            for line in command
                .split('\n')
                .flat_map(|line| super::text::fold(vec![span(line, Role::Code)], page.width - 4))
            {
                page.rows
                    .push([vec![span("  │ ", Role::Border)], line].concat());
            }
            page.gap();
            if *leaves_sandbox {
                page.line([span(
                    "If you allow it, all of it runs outside the sandbox, as you.",
                    Role::Warn,
                )]);
            }
        }
        Question::Step(need) => {
            say(page, format!(" needs {} approval:", need.class.into_str()));
            need.why
                .lines()
                .for_each(|line| page.hang([spaces(2)], [span(line, Role::Warn)]));
        }
        Question::Budget(reached) => say(
            page,
            format!(" is held, since {reached}. Approve to raise it, or reject to stop the agent."),
        ),
    }
    let folder = match ask.folder.strip_prefix("./") {
        Some("") => "its worktree".into(),
        inner => inner.map_or(ask.folder.clone(), |inner| {
            format!("{inner} of its worktree")
        }),
    };
    let asker = if ask.run.is_some() || ask.asker == ask.name() {
        "It".into()
    } else {
        format!("The {}", ask.asker)
    };
    page.line([span(
        format!("{asker} waits in {folder}, and spends nothing meanwhile."),
        Role::Dim,
    )]);
}

fn step(page: &mut Page, gate: &Gate, asked: &StepApproval) {
    let when = if asked.is_before {
        "may start"
    } else {
        "is committed"
    };
    let text = format!(
        " needs {} approval before node {} {when}:",
        asked.need.class.into_str(),
        asked.node
    );
    page.line([span(gate.name(), Role::Strong), span(text, Role::Text)]);
    page.hang([spaces(2)], [span(&asked.need.why, Role::Warn)]);
    let drive = gate.runs[0].drive().filter(|_| !asked.is_before);
    if let Some((drive, own)) =
        drive.and_then(|drive| Some((drive, drive.latest_attempt(Stage::Node(asked.node))?)))
    {
        evidence::proposal(page, drive, own);
    }
    let node = gate.runs[0]
        .definition
        .as_ref()
        .and_then(|definition| definition.node(asked.node));
    for command in node
        .filter(|_| asked.is_before)
        .and_then(|node| node.command())
        .into_iter()
    {
        page.hang([span("  runs ", Role::Dim)], [span(command, Role::Code)]);
    }
}

/// `changes` is `None` while the diff is being read.
pub fn brief(page: &mut Page, gate: &Gate, changes: Option<&Result<Changes>>, now: Time) {
    if gate.ask().is_some() {
        return outline(page, gate, now);
    }
    why(page, gate);
    if let Some((work, Ok(changes))) = gate.work().zip(changes) {
        warn_of(
            page,
            &format!("expected to conflict with {} in", work.base),
            &changes.conflicts,
            Role::Bad,
        );
        let is_shown = gate.runs[0]
            .driven
            .as_ref()
            .is_some_and(|driven| driven.pending.as_ref() == Some(work));
        let loose = if is_shown {
            &changes.unstaged
        } else {
            &changes.uncommitted
        };
        let state = match &gate.subject {
            GateSubject::Step(asked) if !asked.is_before => {
                "edited since the review, so the node will be done again:"
            }
            GateSubject::Step(_) | GateSubject::Halt | GateSubject::Budget(_)
                if gate.runs[0].driven.is_some() =>
            {
                "edited since it stopped, and so part of the next attempt's work:"
            }
            _ => "uncommitted, and so left out of a merge:",
        };
        warn_of(page, state, loose, Role::Warn);
    }
    if gate.merge().is_some() {
        evidence::known(page, gate, changes);
        claims(page, gate, now);
    } else {
        claims(page, gate, now);
        evidence::known(page, gate, changes);
    }
    by_run(page, gate, "Not verified", |page, run| {
        let waiting = run
            .nodes
            .iter()
            .filter(|node| run.driven.is_some() && !node.state.is_finished());
        let blocks = run
            .confidence
            .iter()
            .chain(waiting.filter_map(|node| node.latest(|claims| claims.confidence.as_ref())));
        for unknown in blocks.flat_map(|block| block.unknown.iter()) {
            page.hang([span("? ", Role::Warn)], [span(unknown, Role::Text)]);
        }
    });
    by_run(page, gate, "Open findings", |page, run| {
        run.open_findings()
            .for_each(|open| run::finding(page, open, Detail::Brief))
    });
    let mut decisions: Vec<_> = gate.runs.iter().flat_map(|run| &run.decisions).collect();
    decisions.sort_by_key(|decision| (decision.at, &decision.id));
    decisions.dedup_by_key(|decision| &decision.id);
    if !decisions.is_empty() {
        page.heading("Earlier decisions");
        decisions
            .into_iter()
            .for_each(|decision| run::decision(page, decision));
    }
    let Some(work) = gate.work() else { return };
    page.heading(&count(work.commits.len(), "commit"));
    for commit in work.commits.iter() {
        let remark = gate
            .rejected
            .contains(&commit.id)
            .then(|| span("(rejected) ", Role::Bad));
        page.rows.push(run::commit_row(commit, remark, page.width));
    }
    if let Some(Ok(changes)) = changes {
        files(page, changes);
    }
}

fn warn_of(page: &mut Page, what: &str, paths: &[std::path::PathBuf], role: Role) {
    if !paths.is_empty() {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        page.hang(
            [span("! ", role)],
            [span(format!("{what} {}", list_some(&paths)), role)],
        );
    }
}

fn claims(page: &mut Page, gate: &Gate, now: Time) {
    if let [run] = &gate.runs[..]
        && let Some(drive) = run.drive()
    {
        return driven_claims(page, gate, run, drive, now);
    }
    page.heading("Claimed");
    if let [run] = &gate.runs[..] {
        run::verdict(page, run, now);
        let mut figures = vec![
            span("confidence ", Role::Text),
            lists::score_in_line(run.score(), run.threshold()),
        ];
        figures.push(span(
            format!("· needs {} · {}", score(run.threshold()), run.id()),
            Role::Dim,
        ));
        page.hang([spaces(2)], figures);
        (0..run.nodes.len())
            .filter(|at| run.nodes[*at].state == NodeState::Failed)
            .for_each(|at| run::node_row(page, run, at, now));
        run.claims
            .summary
            .iter()
            .for_each(|summary| page.hang([spaces(2)], [span(truncate(summary, 600), Role::Text)]));
        return;
    }
    let id_width = gate
        .runs
        .iter()
        .map(|run| super::text::width(run.id().as_str()))
        .max()
        .unwrap_or(0)
        .min(page.width / 2);
    for run in &gate.runs {
        let (mark, role) = outcome_mark(run.outcome());
        let mut row = vec![span(format!("{mark} "), role)];
        row.extend(super::text::fit(
            [span(run.id().as_str(), Role::Text)],
            id_width,
        ));
        row.extend(lists::right(lists::score(run.score(), run.threshold()), 7));
        row.push(span(
            format!(
                " {}",
                run.verdict
                    .as_ref()
                    .map_or("no verdict".into(), |verdict| truncate(&verdict.words, 400))
            ),
            role,
        ));
        page.row(row);
    }
}

/// The verdict is loopdeck's own here. What its agents claim is their summaries and their confidence.
fn driven_claims(page: &mut Page, gate: &Gate, run: &Run, drive: &RunLog, now: Time) {
    if !matches!(gate.subject, GateSubject::Step(_) | GateSubject::Budget(_)) {
        run::verdict(page, run, now);
    }
    run::task(page, run);
    let unfinished = run
        .nodes
        .iter()
        .filter(|node| !node.state.is_finished())
        .filter_map(|node| drive.latest_attempt(Stage::Node(node.number)));
    let said: Vec<_> = drive
        .landed_attempts()
        .chain(unfinished)
        .filter_map(|own| Some((own.stage.node()?, own.answer(), own.summary()?)))
        .collect();
    if !said.is_empty() {
        page.heading("Claimed");
    }
    for (node, answer, summary) in said {
        let stated =
            answer.map(|answer| lists::score_in_line(answer.block.confidence, run.threshold()));
        let lead = [
            span(format!("{node:>2} "), Role::Dim),
            stated.unwrap_or(span("ran  ", Role::Dim)),
        ];
        page.hang(lead, [span(truncate(&summary, 600), Role::Text)]);
    }
}

/// A section of what each run has to say, left out where none has anything.
fn by_run(page: &mut Page, gate: &Gate, title: &str, fill: impl Fn(&mut Page, &Run)) {
    let mut section = Page::new(page.width);
    for run in &gate.runs {
        let start = section.rows.len();
        fill(&mut section, run);
        if gate.runs.len() > 1 && section.rows.len() > start {
            section.rows.insert(
                start,
                super::text::cut(vec![span(run.id().as_str(), Role::Dim)], page.width),
            );
        }
    }
    if !section.rows.is_empty() {
        page.heading(title);
        page.rows.extend(section.rows);
    }
}

pub fn file_row(file: &FileDiff, width: usize) -> Row {
    let notes = file
        .notes
        .iter()
        .map(|note| span(format!(" · {note}"), Role::Dim));
    let left: Row = [span(file.path.to_string_lossy(), Role::Text)]
        .into_iter()
        .chain(notes)
        .collect();
    spread(
        left,
        [
            span(format!(" +{}", file.added), Role::Added),
            span(format!(" −{}", file.removed), Role::Removed),
        ],
        width,
    )
}

fn files(page: &mut Page, changes: &Changes) {
    let (state, work): (Vec<_>, Vec<_>) = changes.files.iter().partition(|file| file.is_state);
    page.heading(&count(work.len(), "file"));
    page.rows
        .extend(work.iter().map(|file| file_row(file, page.width.min(96))));
    if !state.is_empty() {
        page.row([span(
            format!("and {} of the runs' own", count(state.len(), "file")),
            Role::Dim,
        )]);
    }
}

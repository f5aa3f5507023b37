//! Runs, gates and problems as single rows. Each state has a glyph and a word as well as a colour.

use super::text::{self, bar, fit, spread};
use super::{Page, Role, Row, Span, span};
use crate::model::{
    Board, Ending, FlagKind, Gate, GateSubject, NODE_THRESHOLD, Outcome, Problem, Repo, RepoIndex,
    Run, RunState, Time, count, truncate,
};
use crate::rules;

pub fn outcome_mark(outcome: Option<Outcome>) -> (&'static str, Role) {
    match outcome {
        Some(Outcome::Pass) => ("✓", Role::Good),
        Some(Outcome::Qualified) => ("≈", Role::Warn),
        Some(Outcome::Fail) => ("✗", Role::Bad),
        Some(Outcome::Halted) => ("■", Role::Bad),
        Some(Outcome::Unclear) => ("?", Role::Warn),
        None => ("○", Role::Dim),
    }
}

fn run_mark(run: &Run) -> (&'static str, Role) {
    match run.state {
        RunState::Running => ("◐", Role::Live),
        RunState::Waiting => ("◆", Role::Warn),
        RunState::Interrupted => ("⊘", Role::Warn),
        RunState::Quiet => outcome_mark(None),
        RunState::Ended => outcome_mark(run.outcome()),
    }
}

/// A run's outcome once it has one that still stands, and until then its state.
pub fn standing(run: &Run) -> (&'static str, Role) {
    match (run.state, run.outcome()) {
        (RunState::Running, _) => ("running", Role::Live),
        (RunState::Interrupted, _) => ("cut off", Role::Warn),
        _ if run.ending() == Some(&Ending::Stopped) || run.was_cancelled() => {
            ("stopped", Role::Warn)
        }
        _ if matches!(run.ending(), Some(Ending::Capped(_))) => ("capped", Role::Warn),
        (RunState::Waiting, outcome)
            if outcome.is_none() && (run.driven.is_some() || run.owners.is_empty()) =>
        {
            ("asks you", Role::Warn)
        }
        (RunState::Waiting, _) if matches!(run.ending(), Some(Ending::Asks(_))) => {
            ("asks you", Role::Warn)
        }
        _ if run.resumed_at.is_some() => ("resumed", Role::Live),
        _ if run
            .flags
            .iter()
            .any(|flag| flag.kind == FlagKind::RolledBack) =>
        {
            ("stale", Role::Warn)
        }
        (RunState::Quiet, _) | (_, None) => ("quiet", Role::Dim),
        (_, Some(outcome)) => (outcome.into_str(), outcome_mark(Some(outcome)).1),
    }
}

pub fn dollars(cost: Option<f64>) -> Span {
    cost.map_or(span("$?", Role::Dim), |cost| {
        span(format!("${cost:.2}"), Role::Text)
    })
}

/// A score beside its threshold. `↓` says that it falls short.
pub fn score(score: Option<f64>, threshold: f64) -> Span {
    match score {
        Some(score) if score < threshold => {
            span(format!("{}↓", crate::model::score(score)), Role::Bad)
        }
        Some(score) => span(format!("{} ", crate::model::score(score)), Role::Text),
        None => span("? ", Role::Dim),
    }
}

/// As `score`, with always one space after it.
pub fn score_in_line(own: Option<f64>, threshold: f64) -> Span {
    let score = score(own, threshold);
    span(format!("{} ", score.text().trim_end()), score.role)
}

pub fn right(cell: Span, room: usize) -> Row {
    spread([], [cell], room)
}

/// The widths of a run's columns: the name, the progress bar and the age. Those of 0 are left out.
fn run_columns(width: usize) -> (usize, usize, usize) {
    const FIXED: usize = 2 + 6 + 7 + 7 + 11;
    let (bar, age) = if width >= 70 { (9, 5) } else { (0, 0) };
    (width.saturating_sub(FIXED + bar + age), bar, age)
}

pub fn run_header(width: usize) -> String {
    let (_, bar, age) = run_columns(width);
    format!(
        "{:>1$}  conf.  spend {2:10}{3:>age$}",
        "done",
        bar + 6,
        "says",
        if age > 0 { "age" } else { "" }
    )
}

/// `name` calls the run by its id on the command line, and by its loop's title in the console. It
/// is told how much room it has.
pub fn run_row(run: &Run, name: impl FnOnce(usize) -> Row, width: usize, now: Time) -> Row {
    let (name_width, bar_width, age_width) = run_columns(width);
    let ((mark, mark_role), (word, role)) = (run_mark(run), standing(run));
    let (finished, total) = run
        .criteria()
        .map_or(run.progress(), |own| (own.done, Some(own.total)));
    // A run may reach a verdict without one checkpoint, and then nobody knows how far it went.
    let is_known = run.verdict.is_none() || !run.claims.attempts.is_empty();
    // Without the loop's file there is no total, and so nothing to fill a bar against.
    let part = total
        .filter(|_| is_known && bar_width > 0)
        .map(|total| finished as f64 / total as f64);
    let name_width = if part.is_some() {
        name_width
    } else {
        name_width + bar_width
    };
    let mut row = vec![span(format!("{mark} "), mark_role)];
    row.extend(fit(name(name_width), name_width));
    if let Some(part) = part {
        row.push(text::spaces(1));
        row.extend(bar(
            part,
            bar_width - 1,
            if run.state == RunState::Running {
                Role::Live
            } else {
                Role::Dim
            },
        ));
    }
    let nodes = match (is_known, total) {
        (true, Some(total)) => span(format!("{finished}/{total}"), Role::Text),
        (true, None) => span(format!("{finished}/?"), Role::Text),
        (false, Some(total)) => span(format!("?/{total}"), Role::Dim),
        (false, None) => span("?", Role::Dim),
    };
    row.extend(right(nodes, 6));
    row.extend(right(
        score(
            run.score(),
            if run.verdict.is_some() {
                run.threshold()
            } else {
                NODE_THRESHOLD
            },
        ),
        7,
    ));
    let estimated = run.cost_usd.filter(|_| run.is_cost_estimated);
    let estimated = estimated.map(|usd| {
        span(
            format!("~${usd:.0$}", if usd < 9.995 { 2 } else { 0 }),
            Role::Dim,
        )
    });
    row.extend(right(estimated.unwrap_or(dollars(run.cost_usd)), 7));
    let alarm = if run.flags.is_empty() && run.claims.problems.is_empty() {
        ""
    } else {
        "!"
    };
    row.extend(fit(
        [span(format!(" {word}"), role), span(alarm, Role::Bad)],
        11,
    ));
    row.extend(right(
        span(rules::span(now - run.changed_at), Role::Dim),
        age_width,
    ));
    row
}

/// Where room is short the year goes first, since it rarely tells two runs apart.
pub fn run_name(run: &Run, repos: &[Repo], room: usize) -> Row {
    let whose = repo_name(repos, run.repo);
    let room = room.saturating_sub(text::width(whose.text()));
    let (title, name) = (
        run.definition
            .as_ref()
            .map_or(run.id().loop_id(), |definition| &definition.title),
        run.id().name(),
    );
    let is_dated = name
        .split_once('-')
        .filter(|(year, _)| year.len() == 4 && year.starts_with("20"));
    let name = is_dated
        .filter(|_| text::width(title) + 1 + text::width(name) > room)
        .map_or(name, |(_, rest)| rest);
    let mut row = text::cut(
        vec![span(truncate(title, 200), Role::Strong)],
        room.saturating_sub(1 + text::width(name).min(room / 2)),
    );
    row.push(span(format!(" {name}"), Role::Text));
    row.insert(0, whose);
    row
}

/// Empty, unless there are several.
pub fn repo_name(repos: &[Repo], repo: RepoIndex) -> Span {
    let widest = repos
        .iter()
        .map(|own| text::width(&own.name))
        .max()
        .filter(|_| repos.len() > 1);
    let name = widest.map(|widest| fit([span(&repos[repo.0].name, Role::Dim)], widest.min(14)));
    span(
        name.map(|name| name.iter().map(Span::text).collect::<String>() + " ")
            .unwrap_or_default(),
        Role::Dim,
    )
}

pub fn gate_mark(gate: &Gate) -> Span {
    let (mark, role) = match gate.subject {
        GateSubject::Merge(_) => ("◆", Role::Warn),
        GateSubject::Halt => ("■", Role::Bad),
        _ if gate.reached().is_some() => ("$", Role::Bad),
        _ => ("◇", Role::Warn),
    };
    span(format!("{mark} {:7}", gate.kind()), role)
}

/// The worst of a gate's flags, in two or three words.
fn alarm(gate: &Gate) -> Option<&'static str> {
    gate.flags.iter().find_map(|flag| match flag.kind {
        FlagKind::CheckFailed => Some("check failed"),
        FlagKind::ReadOnlyChanged => Some("not read-only"),
        FlagKind::OpenCritical => Some("open critical"),
        FlagKind::UnmetCriterion => Some("criterion unmet"),
        FlagKind::WeakenedTest => Some("test weakened"),
        FlagKind::Stalled => Some("stalled"),
        FlagKind::PassBelowThreshold => Some("below threshold"),
        FlagKind::Unapproved => Some("unapproved work"),
        FlagKind::RolledBack => Some("rolled back"),
        FlagKind::RejectedCommits => Some("rejected commits"),
        FlagKind::ChangesHooks => Some("changes hooks"),
        FlagKind::NoReview | FlagKind::NoCheck => None,
    })
}

pub fn gate_summary(gate: &Gate) -> Row {
    let alarm = alarm(gate).map(|alarm| span(format!("! {alarm} · "), Role::Bad));
    alarm
        .into_iter()
        .chain([span(truncate(&gate.reason, 400), Role::Text)])
        .collect()
}

pub fn gate_row(gate: &Gate, repos: &[Repo], name_width: usize, width: usize, now: Time) -> Row {
    let mut row = vec![gate_mark(gate), repo_name(repos, gate.repo)];
    row.extend(fit(
        [span(gate.name(), Role::Strong)],
        name_width.min(width * 2 / 5),
    ));
    row.push(text::spaces(2));
    row.extend(gate_summary(gate));
    spread(
        row,
        right(span(rules::span(now - gate.raised_at), Role::Dim), 5),
        width,
    )
}

pub fn problems(page: &mut Page, problems: &[Problem]) {
    for problem in problems {
        page.hang(
            [span("! ", Role::Bad)],
            [
                span(format!("{}: ", problem.path), Role::Strong),
                span(&problem.cause, Role::Text),
            ],
        );
    }
}

/// Spend over all runs, which says how many have recorded none.
pub fn total_spend(board: &Board) -> String {
    let costs: Vec<_> = board.runs.iter().filter_map(|run| run.cost_usd).collect();
    let sum: f64 = costs.iter().sum();
    let about = if board.runs.iter().any(|run| run.is_cost_estimated) {
        "~"
    } else {
        ""
    };
    let list = if board.budget.as_ref().is_some_and(|own| own.is_subscription) {
        " at list prices"
    } else {
        ""
    };
    match board.runs.len() - costs.len() {
        _ if costs.is_empty() => "spend unknown".into(),
        0 => format!("spend {about}${sum:.2}{list}"),
        unknown => format!("spend {about}${sum:.2}{list} + {unknown} unknown"),
    }
}

/// What to say where there is nothing to show.
pub fn empty(page: &mut Page, repos: &[Repo]) {
    page.line([span("No runs yet.", Role::Strong)]);
    page.gap();
    for repo in repos {
        let scope = if repo.in_git {
            ", its worktrees and its branches"
        } else {
            ", which is not a git repository"
        };
        page.line([span(
            format!("Looked in {}{scope}.", repo.root.display()),
            Role::Text,
        )]);
    }
    page.gap();
    page.line([
        span("n", Role::Code),
        span(" in the console starts one, and so does ", Role::Text),
        span("loopdeck run", Role::Code),
        span(". ", Role::Text),
        span("loopdeck demo", Role::Code),
        span(" shows some at work.", Role::Text),
    ]);
    page.gap();
    page.line([
        span(
            "Your own agent's runs show up too. A run is a folder ",
            Role::Text,
        ),
        span("_loopstate/<loop>/<run>/", Role::Code),
        span(
            " in which an agent keeps its checkpoints and reports.",
            Role::Text,
        ),
    ]);
    page.gap();
    page.line([
        span("For runs made on another machine, ", Role::Text),
        span("F", Role::Code),
        span(
            " in the console fetches them. For another repository, use ",
            Role::Text,
        ),
        span("loopdeck -C DIR", Role::Code),
        span(".", Role::Text),
    ]);
}

/// What to say where no gate is open.
pub fn no_gates(page: &mut Page, board: &Board) {
    let Some(repo) = board
        .repos
        .iter()
        .find(|repo| repo.in_git && repo.base.is_none())
    else {
        let is_stuck = |run: &&std::sync::Arc<Run>| {
            run.state == RunState::Interrupted
                || (run.verdict.is_none()
                    && run.flags.iter().any(|own| own.kind == FlagKind::Stalled))
        };
        return page.line([match board.runs.iter().filter(is_stuck).count() {
            0 => span("Nothing waits for you.", Role::Strong),
            stuck => span(
                format!(
                    "No gate is open. Cut off or stalled: {}.",
                    count(stuck, "run")
                ),
                Role::Warn,
            ),
        }]);
    };
    page.line([span(
        format!(
            "No merge gate can open, since the base branch of {} was not found.",
            repo.name
        ),
        Role::Warn,
    )]);
}

/// The whole board, for `loopdeck status`.
pub fn status(board: &Board, width: usize, now: Time) -> Page {
    let mut page = Page::new(width);
    if board.runs.is_empty() {
        empty(&mut page, &board.repos);
    } else if board.gates.is_empty() {
        no_gates(&mut page, board);
    }
    for (title, older) in [("Waiting for you", false), ("Older", true)] {
        for (at, gate) in board
            .gates
            .iter()
            .filter(|gate| gate.is_older(now) == older)
            .enumerate()
        {
            if at == 0 {
                page.heading(title);
            }
            page.rows.push(vec![
                repo_name(&board.repos, gate.repo),
                span(&gate.id, Role::Strong),
                span(
                    format!("  {}", rules::span(now - gate.raised_at)),
                    Role::Dim,
                ),
            ]);
            page.hang([text::spaces(2)], gate_summary(gate));
        }
    }
    // Ids are what the other commands take, so they are never cut short.
    let name = |run: &Run| {
        vec![
            repo_name(&board.repos, run.repo),
            span(run.id().as_str(), Role::Text),
        ]
    };
    if let Some(longest) = board
        .runs
        .iter()
        .map(|run| text::row_width(&name(run)))
        .max()
    {
        let width = (longest + 47).max(70);
        let title = span(
            format!(
                "{} · {}",
                count(board.runs.len(), "run"),
                total_spend(board)
            ),
            Role::Title,
        );
        page.gap();
        page.rows.push(spread(
            [title],
            [span(run_header(width).trim_start(), Role::Dim)],
            width,
        ));
        page.rows.extend(
            board
                .runs
                .iter()
                .map(|run| run_row(run, |_| name(run), width, now)),
        );
    }
    if !board.schedules.is_empty() {
        page.heading("Scheduled");
        super::schedules::schedules(&mut page, &board.schedules, now);
    }
    if !board.problems.is_empty() {
        page.heading("Problems");
        problems(&mut page, &board.problems);
    }
    page
}

//! Shows the whole board as one page, and says what to do when there is nothing on it.

use std::sync::Arc;

use super::gate_row::{gate_name, gate_summary};
use super::run_row::{MIN_FULL_WIDTH, width_for_name};
use super::{name_in_tree, problems, repo_name, run_header, run_row};
use crate::model::{Board, BoardRepo, FlagKind, Gate, Run, RunState, Time, count};
use crate::pages::text::{row_width, spaces, spread, width};
use crate::pages::{Page, Role, Row, queue, schedules, span};
use crate::rules;

/// Builds the page that `loopdeck status` prints.
pub fn status(board: &Board, width: usize, now: Time) -> Page {
    let mut page = Page::new(width);
    if board.runs.is_empty() {
        empty(&mut page, &board.repos);
    } else if board.gates.is_empty() {
        no_gates(&mut page, board);
    }

    let (older, recent): (Vec<_>, Vec<_>) = board
        .gates
        .iter()
        .partition(|gate| gate.is_folded_away(now));
    gate_section(&mut page, "Waiting for you", &recent, &board.repos, now);
    gate_section(&mut page, "Older", &older, &board.repos, now);
    run_table(&mut page, board, now);

    for queue in board.queues.iter().filter(|queue| !queue.is_empty()) {
        let repo = repo_name(&board.repos, queue.repo);
        page.heading(&format!("{}Queue", repo.text()));
        queue::overview(&mut page, queue, now);
    }
    if !board.schedules.is_empty() {
        page.heading("Scheduled");
        schedules::schedules(&mut page, &board.schedules, now);
    }
    if !board.problems.is_empty() {
        page.heading("Problems");
        problems(&mut page, &board.problems);
    }
    page
}

fn gate_section(
    page: &mut Page,
    title: &str,
    gates: &[&Arc<Gate>],
    repos: &[BoardRepo],
    now: Time,
) {
    if !gates.is_empty() {
        page.heading(title);
    }
    for gate in gates {
        let age = rules::rough_duration(now - gate.raised_at);
        let age = span(format!("  {age}"), Role::Dim);
        let repo = repo_name(repos, gate.repo);
        if gate.title().is_some() {
            let room = page
                .width
                .saturating_sub(width(repo.text()) + width(age.text()));
            page.rows
                .push([vec![repo], gate_name(gate, room), vec![age]].concat());
            page.rows.push(vec![spaces(2), span(&gate.id, Role::Dim)]);
        } else {
            page.rows
                .push(vec![repo, span(&gate.id, Role::Strong), age]);
        }
        page.hang([spaces(2)], gate_summary(gate));
    }
}

/// Lists every run. Ids are what the other commands take, so the table grows past the page's width
/// rather than cut one short. A title is cut instead, since its handle is enough.
fn run_table(page: &mut Page, board: &Board, now: Time) {
    let title_room = page.width.saturating_sub(width_for_name(0));
    let name_widths =
        (0..board.runs.len()).map(|index| row_width(&full_name(board, index, title_room)));
    let Some(widest_name) = name_widths.max() else {
        return;
    };
    let width = width_for_name(widest_name).max(MIN_FULL_WIDTH);

    let title = format!(
        "{} · {}",
        count(board.runs.len(), "run"),
        total_spend(board)
    );
    let header = span(run_header(width).trim_start(), Role::Dim);
    page.gap();
    page.rows
        .push(spread([span(title, Role::Title)], [header], width));
    for (index, run) in board.runs.iter().enumerate() {
        let name = |room| full_name(board, index, room);
        page.rows.push(run_row(run, name, width, now));
    }
}

fn full_name(board: &Board, index: usize, title_room: usize) -> Row {
    let run = &board.runs[index];
    if run.title().is_some() {
        return name_in_tree(&board.runs, index, &board.repos, title_room);
    }
    vec![
        repo_name(&board.repos, run.repo),
        span(run.id().as_str(), Role::Text),
    ]
}

/// Adds up what all runs have spent, and says how many have recorded no cost.
fn total_spend(board: &Board) -> String {
    let costs: Vec<_> = board.runs.iter().filter_map(|run| run.cost_usd).collect();
    if costs.is_empty() {
        return "spend unknown".into();
    }

    let is_estimate = board.runs.iter().any(|run| run.is_cost_estimated);
    let about = if is_estimate { "~" } else { "" };
    let mut text = format!("spend {about}${:.2}", costs.iter().sum::<f64>());
    if board
        .budget
        .as_ref()
        .is_some_and(|budget| budget.is_subscription)
    {
        text += " at list prices";
    }
    let unknown = board.runs.len() - costs.len();
    if unknown > 0 {
        text += &format!(" + {unknown} unknown");
    }
    text
}

/// Says that there are no runs, where loopdeck has looked, and how to get some.
pub fn empty(page: &mut Page, repos: &[BoardRepo]) {
    page.paragraph("No runs yet.", Role::Strong);
    page.gap();
    for repo in repos {
        let scope = if repo.in_git {
            ", its worktrees and its branches"
        } else {
            ", which is not a git repository"
        };
        page.paragraph(
            format!("Looked in {}{scope}.", repo.root.display()),
            Role::Text,
        );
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

/// Says that no gate is open, and warns if that does not mean that all is well.
pub fn no_gates(page: &mut Page, board: &Board) {
    if let Some(repo) = board
        .repos
        .iter()
        .find(|repo| repo.in_git && repo.base.is_none())
    {
        let text = format!(
            "No merge gate can open, since the base branch of {} was not found.",
            repo.name
        );
        page.paragraph(text, Role::Warn);
        return;
    }

    let stuck_runs = board.runs.iter().filter(|run| is_stuck(run)).count();
    if stuck_runs == 0 {
        page.paragraph("Nothing waits for you.", Role::Strong);
    } else {
        let text = format!(
            "No gate is open. Cut off or stalled: {}.",
            count(stuck_runs, "run")
        );
        page.paragraph(text, Role::Warn);
    }
}

fn is_stuck(run: &Run) -> bool {
    let is_stalled = run.flags.iter().any(|flag| flag.kind == FlagKind::Stalled);
    run.state == RunState::Interrupted || (run.verdict.is_none() && is_stalled)
}

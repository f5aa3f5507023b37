//! What a run will do, before it starts.

use super::text::fit;
use super::{Page, Role, span};
use crate::model::{Cap, CommandExit, LoopDef, MAX_ROUNDS, RunSpec, count, truncate};
use crate::sources::loop_file::lint::ONE_PASS;

pub const LABEL_WIDTH: usize = 10;

pub fn field(page: &mut Page, label: &str, value: &str, role: Role) {
    for (at, line) in value.lines().enumerate() {
        page.hang(
            fit(
                [span(if at == 0 { label } else { "" }, Role::Dim)],
                LABEL_WIDTH,
            ),
            [span(line, role)],
        );
    }
}

fn warn(page: &mut Page, text: &str) {
    page.hang([span("! ", Role::Warn)], [span(text, Role::Warn)]);
}

/// What a run may cost, and whether it can be left alone.
#[derive(Debug, Clone, PartialEq)]
pub struct Outlook {
    pub last_cost: Option<f64>,
    /// What has been spent today, and the day's cap.
    pub today: (f64, Cap),
    pub is_subscription: bool,
    /// The agents without a sandbox, each with the reason, or with none if it is not gated at all.
    pub unsandboxed: std::collections::BTreeMap<String, Option<crate::Error>>,
}

pub fn least_cost(definition: &LoopDef, has_goal: bool, last_cost: Option<f64>) -> String {
    let last = last_cost
        .map(|usd| format!("; it cost ${usd:.2} last time"))
        .unwrap_or_default();
    format!(
        "at least {}{last}",
        count(
            2 * definition.agent_nodes() + usize::from(has_goal),
            "agent call"
        )
    )
}

fn costs(page: &mut Page, definition: &LoopDef, spec: &RunSpec, outlook: &Outlook) {
    let ((today, day), list) = (
        outlook.today,
        if outlook.is_subscription {
            ", at list prices"
        } else {
            ""
        },
    );
    field(
        page,
        "Cap",
        &format!(
            "{} for this run; today stands at ${today:.2} of {day}{list}",
            spec.max_usd
        ),
        Role::Text,
    );
    field(
        page,
        "Calls",
        &least_cost(definition, spec.goal.is_some(), outlook.last_cost),
        Role::Text,
    );
    if outlook.unsandboxed.is_empty() {
        field(
            page,
            "Sandbox",
            "on, so it can go unattended: a push, migration or deploy waits for you",
            Role::Good,
        );
    }
    for (name, why) in &outlook.unsandboxed {
        warn(
            page,
            &match why {
                Some(why) => format!(
                    "it cannot go unattended, since {name} has no sandbox and most of its commands will wait for you: {why}"
                ),
                None => format!(
                    "{name} is your own program: its commands are not gated, and it is unmetered unless it reports a cost"
                ),
            },
        );
    }
}

/// `agents`: the maker's name and command, and then the reviewer's.
pub fn preview(
    page: &mut Page,
    definition: &LoopDef,
    spec: &RunSpec,
    agents: &[(&str, String)],
    outlook: &Outlook,
) {
    field(page, "Task", &truncate(&spec.task, 1_000), Role::Text);
    spec.goal.iter().for_each(|goal| {
        field(
            page,
            "Goal",
            &format!("{goal} (up to {MAX_ROUNDS} rounds)"),
            Role::Text,
        )
    });
    let labels = spec
        .agent
        .as_ref()
        .map(|_| "Agent")
        .into_iter()
        .chain(["Reviewer"]);
    for (at, (label, (name, command))) in labels.zip(agents).enumerate() {
        let command = if at > 0 && agents[0].0 == *name {
            "a fresh one for each review"
        } else {
            command
        };
        page.hang(
            fit([span(label, Role::Dim)], LABEL_WIDTH),
            [
                span(name, Role::Strong),
                span(format!(" · {command}"), Role::Dim),
            ],
        );
    }
    spec.setup
        .iter()
        .for_each(|setup| field(page, "Setup", setup, Role::Code));
    spec.checks
        .iter()
        .for_each(|check| field(page, "Check", check, Role::Code));
    let start = &spec.start;
    field(
        page,
        "From",
        &format!(
            "{} at {}, in a worktree of its own",
            start.from,
            start.commit.short()
        ),
        Role::Text,
    );
    if !agents.is_empty() {
        costs(page, definition, spec, outlook);
    }
    if let Some(other) = start
        .checkout
        .as_ref()
        .filter(|other| **other != start.from && start.from != "HEAD")
    {
        warn(
            page,
            &format!("you are on {other}, and the run does not start from that"),
        );
    }
    if start.edited_files > 0 {
        warn(
            page,
            &format!(
                "the run will not see your uncommitted edits to {}",
                count(start.edited_files, "file")
            ),
        );
    }
    if spec.checks.is_empty() {
        warn(
            page,
            "no check is set, so a pass can only be a qualified one",
        );
    }
    page.gap();
    outline(page, definition);
}

/// The nodes, with every command that they run and every approval that they ask for.
pub fn outline(page: &mut Page, definition: &LoopDef) {
    if definition.repeats {
        warn(page, ONE_PASS);
    }
    for node in &definition.nodes {
        let mut row = vec![span(&node.title, Role::Text)];
        row.extend(node.parallel.then(|| span(" [P]", Role::Dim)));
        row.extend(node.approval.map(|class| {
            span(
                format!(" · waits for {} approval", class.into_str()),
                Role::Warn,
            )
        }));
        row.extend(
            node.writes_contract
                .then(|| span(" · you approve its contract", Role::Warn)),
        );
        page.hang([span(format!("{:>2} ", node.number), Role::Dim)], row);
        for (label, command) in node
            .command()
            .into_iter()
            .map(|run| ("run", run))
            .chain(node.checks.iter().map(|check| ("check", check)))
        {
            page.hang(
                [span(format!("   {label:6}"), Role::Dim)],
                [span(command, Role::Code)],
            );
        }
    }
}

/// The last lines of a command's output, set off.
pub fn output(page: &mut Page, text: &str, most: usize) {
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    for line in &lines[lines.len().saturating_sub(most)..] {
        for row in super::text::wrap(vec![span(truncate(line, 400), Role::Text)], page.width - 4) {
            page.rows
                .push([vec![span("  │ ", Role::Border)], row].concat());
        }
    }
}

pub fn exit(page: &mut Page, what: &str, exit: &CommandExit, most_lines: usize) {
    let (mark, role) = if exit.has_passed() {
        ("✓ ", Role::Good)
    } else {
        ("✗ ", Role::Bad)
    };
    page.hang(
        [span(mark, role)],
        [
            span(format!("{what} {}: ", exit.status), role),
            span(&exit.command, Role::Code),
        ],
    );
    output(
        page,
        &exit.output,
        if exit.has_passed() { 0 } else { most_lines },
    );
}

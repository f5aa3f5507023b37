//! Shows what a run will do and what it may cost, before it starts. It also shows how a command ended.

use std::collections::BTreeMap;

use super::text::{self, fit};
use super::{MAX_ROW_BYTES, Page, Role, Row, head, span, tail};
use crate::Error;
use crate::model::{
    Allowance, Cap, CommandExit, CommandStatus, Job, LoopDef, MAX_ROUNDS, NodeDef, ReviewPolicy,
    RunSpec, count, truncate,
};
use crate::sources::loop_file::lint::ONE_PASS_NOTE;

/// The labels of fields stand in a column of this width.
pub const LABEL_WIDTH: usize = 10;

const MAX_TASK_BYTES: usize = 1_000;
const MAX_TASK_LINES: usize = 5;

/// What a run may cost, and whether it can be left alone.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchOutlook {
    /// What the loop cost the last time that it ran to its end.
    pub last_cost: Option<f64>,
    /// The dollars that have been spent today, and the day's cap.
    pub today: (f64, Cap),
    pub is_subscription: bool,
    /// How checks will run, in words that follow "checks are".
    pub clean_room: String,
    pub is_confined: bool,
    /// What the repository asks to have in the clean room, and the operator has not agreed to.
    pub unagreed: Allowance,
    /// The agents that have no sandbox, by name. Each comes with the reason why its sandbox cannot
    /// start, or with `None` if it is the user's own program and never has one.
    pub unsandboxed: BTreeMap<String, Option<Error>>,
    /// Why the agents' commands cannot run in loopdeck's own sandbox, if a trial has shown that.
    pub room_fault: Option<Error>,
}

/// Shows all that the operator agrees to by starting a run. `agents` has the name and the command of
/// the maker, if the run has one, and then those of the reviewer.
pub fn preview(
    page: &mut Page,
    definition: &LoopDef,
    spec: &RunSpec,
    agents: &[(&str, String)],
    outlook: &LaunchOutlook,
) {
    field(page, "Task", &task_excerpt(&spec.task), Role::Text);
    if let Some(goal) = &spec.goal {
        field(
            page,
            "Goal",
            &format!("{goal} (up to {MAX_ROUNDS} rounds)"),
            Role::Text,
        );
    }
    agent_fields(page, spec, agents);
    if let Some(setup) = &spec.setup {
        field(page, "Setup", setup, Role::Code);
    }
    for check in &spec.checks {
        field(page, "Check", check, Role::Code);
    }
    if let Some(check) = &spec.hidden_check {
        field(page, "Hidden", check, Role::Code);
    }
    let role = if outlook.is_confined {
        Role::Text
    } else {
        Role::Warn
    };
    field(
        page,
        "Room",
        &format!("checks and commands are {}", outlook.clean_room),
        role,
    );
    let start = &spec.start;
    let origin = format!(
        "{} at {}, in a worktree of its own",
        start.from,
        start.commit.short()
    );
    field(page, "From", &origin, Role::Text);

    if !agents.is_empty() {
        costs(page, definition, spec, outlook);
        sandbox(page, outlook);
    }
    if !outlook.unagreed.is_empty() {
        let text = format!(
            "loopdeck.toml asks for {}, which checks get once you agree with `loopdeck sandbox`",
            outlook.unagreed
        );
        page.alert(text, Role::Warn);
    }
    warnings(page, spec);
    page.gap();
    outline(page, definition);
}

/// Shows the setup and the check that a project could use, as the lines that would save them.
pub fn proposal(page: &mut Page, source: &str, setup: Option<&str>, check: &str) {
    page.gap();
    page.paragraph(
        format!("No check is configured. This is proposed from {source}, and has not been run:"),
        Role::Warn,
    );
    for (key, command) in [("setup", setup), ("check", Some(check))] {
        if let Some(command) = command {
            // The line is never wrapped, so that it can be copied.
            let line = format!("    {key} = {}", toml::Value::from(command));
            page.rows.push(vec![span(line, Role::Code)]);
        }
    }
    page.paragraph(
        "To save it, put that at the top of loopdeck.toml, or press n in the console, pick a loop \
         and press ctrl-s. For one run, give --setup and --check.",
        Role::Text,
    );
}

/// Adds a value beside its label, line by line. An empty value adds nothing.
pub fn field(page: &mut Page, label: &str, value: &str, role: Role) {
    for (index, line) in value.lines().enumerate() {
        let label = if index == 0 { label } else { "" };
        page.hang(label_column(label), [span(line, role)]);
    }
}

/// Returns the start of a task, so that a long one leaves room for what the operator agrees to.
fn task_excerpt(task: &str) -> String {
    let lines: Vec<_> = task.lines().collect();
    let start = head(&lines, MAX_TASK_LINES).join("\n");
    let mut excerpt = truncate(&start, MAX_TASK_BYTES).into_owned();
    if lines.len() > MAX_TASK_LINES {
        excerpt += &format!("\n… {} in all", count(lines.len(), "line"));
    }
    excerpt
}

fn label_column(label: &str) -> Row {
    fit([span(label, Role::Dim)], LABEL_WIDTH)
}

fn agent_fields(page: &mut Page, spec: &RunSpec, agents: &[(&str, String)]) {
    let labels: &[&str] = if spec.agent.is_some() {
        &["Agent", "Reviewer"]
    } else {
        &["Reviewer"]
    };
    let mut previous_name = None;
    for (label, (name, command)) in labels.iter().zip(agents) {
        let description = if previous_name == Some(name) {
            "a fresh one for each review"
        } else {
            command
        };
        page.hang(
            label_column(label),
            [
                span(name, Role::Strong),
                span(format!(" · {description}"), Role::Dim),
            ],
        );
        previous_name = Some(name);
    }
}

fn costs(page: &mut Page, definition: &LoopDef, spec: &RunSpec, outlook: &LaunchOutlook) {
    let (spent_today, day_cap) = outlook.today;
    let mut caps = format!(
        "{} for this run; today stands at ${spent_today:.2} of {day_cap}",
        spec.max_usd
    );
    if outlook.is_subscription {
        caps += ", at list prices";
    }
    field(page, "Cap", &caps, Role::Text);

    let calls = least_cost(definition, spec.goal.is_some(), outlook.last_cost);
    field(page, "Calls", &calls, Role::Text);
}

/// Says how many agent calls a loop takes at least, and what it cost last time. A goal adds one
/// call, for the judge.
pub fn least_cost(definition: &LoopDef, has_goal: bool, last_cost: Option<f64>) -> String {
    let makers = definition.agent_nodes();
    let reviews = if definition.review == ReviewPolicy::Final {
        makers.min(1)
    } else {
        makers
    };
    let calls = makers + reviews + usize::from(has_goal);
    let mut text = format!("at least {}", count(calls, "agent call"));
    if let Some(usd) = last_cost {
        text += &format!("; it cost ${usd:.2} last time");
    }
    text
}

fn sandbox(page: &mut Page, outlook: &LaunchOutlook) {
    if let Some(why) = &outlook.room_fault {
        let warning = format!(
            "it cannot go unattended: installs, and commands that ask to leave the agent's sandbox, \
             will wait for you, since loopdeck's own is missing: {why}"
        );
        page.alert(warning, Role::Warn);
    } else if outlook.unsandboxed.is_empty() {
        let text = "on, so it can go unattended: a push, migration or deploy waits for you";
        field(page, "Sandbox", text, Role::Good);
    }
    for (name, why) in &outlook.unsandboxed {
        let warning = match why {
            Some(why) => format!(
                "it cannot go unattended, since {name} has no sandbox and most of its commands \
                 will wait for you: {why}"
            ),
            None => format!(
                "{name} is your own program: its commands are not gated, and it is unmetered \
                 unless it reports a cost"
            ),
        };
        page.alert(warning, Role::Warn);
    }
}

/// Warns of what the operator might wrongly take for granted.
fn warnings(page: &mut Page, spec: &RunSpec) {
    let start = &spec.start;
    if let Some(checked_out) = &start.checkout
        && *checked_out != start.from
        && start.from != "HEAD"
    {
        let text = format!("you are on {checked_out}, and the run does not start from that");
        page.alert(text, Role::Warn);
    }
    if let Some(lead) = &start.upstream_lead {
        let commits = count(lead.commits, "commit");
        page.alert(
            format!(
                "{} is {commits} behind {}, which the run will not see",
                start.from, lead.upstream
            ),
            Role::Warn,
        );
    }
    if start.edited_files > 0 {
        let files = count(start.edited_files, "file");
        page.alert(
            format!("the run will not see your uncommitted edits to {files}"),
            Role::Warn,
        );
    }
    if spec.checks.is_empty() && spec.hidden_check.is_none() {
        page.alert(
            "no check is set, so a pass can only be a qualified one",
            Role::Warn,
        );
    }
}

/// Lists a loop's nodes, with every command that they run and every approval that they ask for.
pub fn outline(page: &mut Page, definition: &LoopDef) {
    if definition.has_unenforced_repeats() {
        page.alert(ONE_PASS_NOTE, Role::Warn);
    }
    for node in &definition.nodes {
        page.hang(
            [span(format!("{:>2} ", node.number), Role::Dim)],
            node_title(node),
        );
        if let Some(command) = node.command() {
            page.labelled("   run   ", command, Role::Code);
        }
        for check in &node.checks {
            page.labelled("   check ", check, Role::Code);
        }
    }
}

fn node_title(node: &NodeDef) -> Row {
    let mut row = vec![span(&node.title, Role::Text)];
    if node.parallel {
        row.push(span(" [P]", Role::Dim));
    }
    if let Some(class) = node.approval {
        row.push(span(format!(" · waits for {class} approval"), Role::Warn));
    }
    if node.check_must_fail {
        row.push(span(" · the check must fail", Role::Dim));
    }
    if node.writes_contract {
        row.push(span(" · you approve its contract", Role::Warn));
    }
    row
}

/// Shows how a setup and its checks ended, and what to let into the clean room if that would help.
pub fn check_report<'e>(
    page: &mut Page,
    exits: impl Iterator<Item = (Job, &'e CommandExit)>,
    advice: Option<&str>,
    max_output_lines: usize,
) {
    for (job, ended) in exits.filter(|(_, exit)| exit.status != CommandStatus::SetupFailed) {
        exit(page, job.into_str(), ended, max_output_lines);
    }
    if let Some(advice) = advice {
        page.alert(advice, Role::Warn);
    }
}

/// Shows how a command ended, as in `✓ check passed: cargo test`, where `job` is `check`. If it
/// failed, the end of its output follows.
pub fn exit(page: &mut Page, job: &str, exit: &CommandExit, max_output_lines: usize) {
    let (mark, role) = if exit.has_passed() {
        ("✓ ", Role::Good)
    } else {
        ("✗ ", Role::Bad)
    };
    page.hang(
        [span(mark, role)],
        [
            span(format!("{job} {}: ", exit.status), role),
            span(&exit.command, Role::Code),
        ],
    );
    if !exit.has_passed() {
        output(page, &exit.output, max_output_lines);
    }
}

/// Shows the last lines of a command's output that are not blank.
pub(super) fn output(page: &mut Page, output: &str, max_lines: usize) {
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    for line in tail(&lines, max_lines) {
        page.quoted(span(truncate(line, MAX_ROW_BYTES), Role::Text), text::wrap);
    }
}

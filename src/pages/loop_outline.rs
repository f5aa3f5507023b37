//! Draws a loop's nodes, with their ranges, their items and the loops that they start.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::launch::field;
use super::{Page, Role, Row, span};
use crate::model::{
    ItemSource, LoopDef, MAX_LISTED_ITEMS, MAX_ROUNDS, NodeDef, NodeKind, PassSignal, Repeat,
    count, one_line, truncate,
};
use crate::sources::loop_file::lint::ONE_PASS_NOTE;
use crate::{Result, secrets};

const MAX_INPUT_BYTES: usize = 300;

/// A loop with its children, and the most agent calls that one round of it could make.
pub struct LoopPlan {
    pub definition: Arc<LoopDef>,
    pub values: BTreeMap<String, String>,
    /// There is one for each of the definition's nodes, in their order.
    pub nodes: Vec<NodePlan>,
    /// The most calls after the last node.
    pub final_calls: u64,
    pub max_calls: u64,
}

pub struct NodePlan {
    /// This covers all its passes, items and children.
    pub max_calls: u64,
    /// The loop that it starts, or the reason why that cannot be read.
    pub child: Option<Result<LoopPlan>>,
}

impl LoopPlan {
    fn is_any(&self, test: &impl Fn(&NodeDef, &NodePlan) -> bool) -> bool {
        let mut nodes = self.definition.nodes.iter().zip(&self.nodes);
        nodes.any(|(node, plan)| {
            test(node, plan) || matches!(&plan.child, Some(Ok(child)) if child.is_any(test))
        })
    }

    /// Whether a child's calls are missing from the count, since its loop cannot be read.
    pub fn lacks_child(&self) -> bool {
        self.is_any(&|_, plan| matches!(plan.child, Some(Err(_))))
    }

    fn lets_items_choose_loops(&self) -> bool {
        self.is_any(&|node, plan| {
            plan.child.is_some() && matches!(node.for_each, Some(ItemSource::Node(_)))
        })
    }
}

/// Shows a loop's inputs, its graph, and how many calls it takes.
pub fn plan(page: &mut Page, plan: &LoopPlan) {
    let definition = &plan.definition;
    page.line([
        span(&definition.id, Role::Strong),
        span(format!(" · {}", definition.title), Role::Text),
    ]);
    inputs(page, definition, &plan.values);
    page.gap();
    if definition.has_unenforced_repeats() {
        page.alert(ONE_PASS_NOTE, Role::Warn);
    }
    draw_nodes(page, definition, Some(plan), "");
    page.gap();
    for check in &definition.checks {
        field(page, "Check", check, Role::Code);
    }
    let least = super::launch::least_cost(definition, None, false, None);
    field(page, "Calls", &least, Role::Text);
    field(
        page,
        "",
        &format!("at most {}, unless the cap stops it first", plan.max_calls),
        Role::Strong,
    );
    let note = format!(
        "That leaves out calls that are made again after a rate limit, an outage or a decision of \
         yours. With --goal, there may be {MAX_ROUNDS} such rounds, each with a judge."
    );
    field(page, "", &note, Role::Dim);
    if plan.lacks_child() {
        page.alert(
            "the calls of a loop that cannot be read are not counted",
            Role::Warn,
        );
    }
    if plan.lets_items_choose_loops() {
        page.alert(
            "an item may name another loop, which may make more calls",
            Role::Warn,
        );
    }
}

/// Shows the value of each input, or else what it is for.
pub fn inputs(page: &mut Page, definition: &LoopDef, values: &BTreeMap<String, String>) {
    for input in &definition.inputs {
        let name = &input.name;
        match values.get(name) {
            Some(value) => {
                let value = one_line(&secrets::mask(value));
                let text = format!("{name} = {}", truncate(&value, MAX_INPUT_BYTES));
                field(page, "Input", &text, Role::Code);
            }
            None => {
                let text = format!("{name} must be set: {}", input.description);
                field(page, "Input", text.trim_end_matches([':', ' ']), Role::Warn);
            }
        }
    }
}

/// Lists a loop's nodes, with every command that they run and every approval that they ask for.
pub fn outline(page: &mut Page, definition: &LoopDef) {
    if definition.has_unenforced_repeats() {
        page.alert(ONE_PASS_NOTE, Role::Warn);
    }
    draw_nodes(page, definition, None, "");
}

/// A line in the margin joins the nodes of each range, and ends at what repeats them.
fn draw_nodes(page: &mut Page, definition: &LoopDef, plan: Option<&LoopPlan>, indent: &str) {
    let has_ranges = definition.nodes.iter().any(|node| node.repeat.is_some());
    for (index, node) in definition.nodes.iter().enumerate() {
        let (mark, margin) = match definition.repeat_around(node.number) {
            Some(repeat) if repeat.first == node.number => ("┌▸", "│ "),
            Some(_) => ("│ ", "│ "),
            None if has_ranges => ("  ", "  "),
            None => ("", ""),
        };
        let node_plan = plan.and_then(|plan| plan.nodes.get(index));
        let mut title = node_title(node);
        if let Some(calls) = node_plan
            .map(|plan| plan.max_calls)
            .filter(|calls| *calls > 0)
        {
            title.push(span(format!(" · up to {calls} calls"), Role::Dim));
        }
        page.hang(
            [span(
                format!("{indent}{mark}{:>2} ", node.number),
                Role::Dim,
            )],
            title,
        );

        let margin = format!("{indent}{margin}   ");
        for (label, text, role) in details(node) {
            page.labelled(format!("{margin}{label:5} "), text, role);
        }
        match node_plan.and_then(|plan| plan.child.as_ref()) {
            Some(Ok(child)) => draw_nodes(
                page,
                &child.definition,
                Some(child),
                &format!("{margin}     "),
            ),
            Some(Err(error)) => page.labelled(format!("{margin}!     "), &error.cause, Role::Bad),
            None => {}
        }
        if let Some(repeat) = &node.repeat {
            page.labelled(
                format!("{indent}└─── "),
                describe_repeat(repeat),
                Role::Text,
            );
        }
    }
    if let Some(calls) = plan.map(|plan| plan.final_calls).filter(|calls| *calls > 0) {
        let margin = if has_ranges { "     " } else { "   " };
        let text = format!("One review of the whole change · up to {calls} calls");
        page.labelled(format!("{indent}{margin}"), text, Role::Dim);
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
    match node.reviewers {
        Some(0) => row.push(span(" · no review", Role::Dim)),
        Some(reviewers) => row.push(span(
            format!(" · {}", count(reviewers as usize, "reviewer")),
            Role::Dim,
        )),
        None => {}
    }
    if let Some(attempts) = node.max_attempts {
        row.push(span(
            format!(" · {}", count(attempts as usize, "attempt")),
            Role::Dim,
        ));
    }
    row
}

/// The lines below a node's title, each with its label.
fn details(node: &NodeDef) -> Vec<(&'static str, String, Role)> {
    let mut lines = Vec::new();
    if let Some(needs) = &node.needs {
        let numbers: Vec<_> = needs.iter().map(u32::to_string).collect();
        lines.push(("needs", list_or(&numbers, "no other node"), Role::Text));
    }
    if let Some(source) = &node.for_each {
        let items = match source {
            ItemSource::Node(lister) => format!("item of node {lister}"),
            ItemSource::OpenFindings => "open finding".into(),
            ItemSource::Lines(command) => format!("line of `{command}`"),
        };
        let most = node.max_items.unwrap_or(MAX_LISTED_ITEMS as u32);
        lines.push(("each", format!("{items}, at most {most}"), Role::Text));
    }
    match &node.kind {
        NodeKind::Agent => {}
        NodeKind::Command(command) => lines.push(("run", command.clone(), Role::Code)),
        NodeKind::Skipped(reason) => lines.push(("skip", reason.clone(), Role::Dim)),
        NodeKind::Loop(child) => {
            let place = if child.is_separate {
                "with a branch and a merge gate of its own"
            } else {
                "onto this run's branch"
            };
            lines.push(("loop", format!("{}, {place}", child.name), Role::Text));
        }
    }
    if let Some(patterns) = &node.writes {
        lines.push(("write", list_or(patterns, "nothing"), Role::Text));
    }
    for check in &node.checks {
        lines.push(("check", check.clone(), Role::Code));
    }
    if let Some(measure) = &node.measure {
        let text = format!("only if `{}` is {}", measure.command, measure.better);
        lines.push(("keep", text, Role::Text));
    }
    lines
}

fn list_or(parts: &[String], none: &str) -> String {
    if parts.is_empty() {
        none.into()
    } else {
        parts.join(", ")
    }
}

fn describe_repeat(repeat: &Repeat) -> String {
    let passes = if repeat.at_most == 1 {
        "pass"
    } else {
        "passes"
    };
    let mut text = format!("repeat, at most {} {passes}", repeat.at_most);
    if let Some(until) = &repeat.until {
        text += &format!(", until {until}");
    }
    if repeat.fails_at_bound {
        text += ", or fail";
    }
    for signal in &repeat.halts {
        text += &match signal {
            PassSignal::NoDecline(passes) => {
                format!("; halt if findings do not decline for {passes} passes")
            }
            PassSignal::Variants(percent) => {
                format!("; halt if {percent}% of findings are variants")
            }
        };
    }
    text
}

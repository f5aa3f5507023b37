//! What a node will do once its step gate is approved. An item's task is shown whole, since an agent
//! wrote it and one key starts it.

use crate::model::{Item, ItemSource, NodeDef, RunLog, count};
use crate::pages::{Page, Role, span};
use crate::rules::items;

pub fn what_will_start(page: &mut Page, log: &RunLog, node: &NodeDef) {
    if let Some(command) = node.command() {
        page.labelled("  runs ", command, Role::Code);
    }
    if let Some(child) = node.child_loop() {
        let fate = if child.is_separate {
            "with its own merge gate"
        } else {
            "which lands on this branch"
        };
        let text = format!("a child run of {}, {fate}", child.name);
        let label = if node.for_each.is_some() {
            "  starts for each item "
        } else {
            "  starts "
        };
        page.labelled(label, text, Role::Text);
    }
    let mut listed = match &node.for_each {
        None => return,
        Some(ItemSource::Lines(command)) => {
            page.labelled("  works through each line of ", command, Role::Code);
            return;
        }
        Some(ItemSource::Node(lister)) => items::answered_by(log, *lister),
        Some(ItemSource::OpenFindings) => items::of_open_findings(log),
    };
    let total = listed.len();
    listed.truncate(node.max_items.map_or(total, |max| max as usize));

    page.heading(&if listed.len() < total {
        format!(
            "It will work through the first {} of {total} items",
            listed.len()
        )
    } else {
        format!("It will work through {}", count(total, "item"))
    });
    for (index, item) in listed.iter().enumerate() {
        planned_item(page, index + 1, item, node);
    }
    page.gap();
}

fn planned_item(page: &mut Page, number: usize, item: &Item, node: &NodeDef) {
    let label = format!("{number:>2} ");
    let indent = label.len();
    let mut lines = item.task.lines().filter(|line| !line.trim().is_empty());
    let title = lines.next().filter(|title| *title != item.id);
    page.hang(
        [span(label, Role::Dim)],
        [
            span(format!("{} ", item.id), Role::Strong),
            span(title.unwrap_or_default(), Role::Text),
        ],
    );
    for line in lines {
        page.indented(indent, line, Role::Text);
    }

    let mut terms = Vec::new();
    if !item.needs.is_empty() {
        terms.push(format!("after {}", item.needs.join(", ")));
    }
    if !item.paths.is_empty() {
        terms.push(format!("writes only {}", item.paths.join(", ")));
    }
    if let Some(name) = &item.loop_name
        && node.child_loop().is_some()
    {
        terms.push(format!("by the loop {name}"));
    }
    if !terms.is_empty() {
        page.labelled(format!("{:indent$}└ ", ""), terms.join(" · "), Role::Dim);
    }
}

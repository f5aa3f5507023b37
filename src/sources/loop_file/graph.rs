//! Checks that a loop's nodes are all listed and specified, and can be run in some order.

use std::collections::BTreeMap;

use super::body::DraftNode;
use super::bullets::BulletKind;
use super::flow_checks;
use super::lint::LintList;
use crate::model::LoopDef;

/// Reports what is wrong with the nodes. A lint that has no line of its own goes on `dag_line`, the
/// line of the heading `Execution DAG`.
pub fn check(
    definition: &LoopDef,
    drafts: &BTreeMap<u32, DraftNode>,
    dag_line: u32,
    lints: &mut LintList,
) {
    if drafts.is_empty() {
        let hint = "list them under Execution DAG as `1. Title`";
        lints.error(dag_line, "the loop has no nodes", hint);
        return;
    }

    // A loop may draw its graph only as a picture, and then the specs alone give its nodes.
    let has_list = drafts.values().any(|draft| draft.list_line.is_some());
    for (number, draft) in drafts {
        match (draft.list_line, draft.spec_line) {
            (Some(line), None) => lints.warning(
                line,
                format!("node {number} has no spec"),
                format!("add `### Node {number} — Title` under Node Specs"),
            ),
            (None, Some(line)) if has_list => lints.warning(
                line,
                format!("node {number} is not listed, and still runs"),
                "add it under Execution DAG",
            ),
            _ => {}
        }

        for needed in draft.node.needs.as_deref().unwrap_or_default() {
            if !drafts.contains_key(needed) {
                lints.error(
                    draft.line_of(BulletKind::Needs).unwrap_or(dag_line),
                    format!("node {number} needs node {needed}, which the loop does not have"),
                    "name only the loop's own nodes",
                );
            }
        }
    }

    // A faulty range or list would only show again as a cycle.
    if flow_checks::check(definition, drafts, dag_line, lints)
        && let Some(cycle) = find_cycle(definition)
    {
        let needs_line = cycle
            .iter()
            .find_map(|number| drafts.get(number)?.line_of(BulletKind::Needs));
        let numbers: Vec<_> = cycle.iter().map(u32::to_string).collect();
        let cause = format!(
            "the nodes wait for each other in a cycle: {}",
            numbers.join(" → ")
        );
        let hint = if cycle
            .iter()
            .any(|number| definition.repeat_around(*number).is_some())
        {
            "change a Needs; a node outside a repeated range waits for all of that range"
        } else {
            "change a Needs; a node without one waits for every earlier node"
        };
        lints.error(needs_line.unwrap_or(dag_line), cause, hint);
    }
}

/// The nodes that the one at this index waits for. From outside a range, to wait for one of its
/// nodes is to wait for its last pass, and so for them all.
fn blockers(definition: &LoopDef, index: usize) -> impl Iterator<Item = u32> {
    let number = definition.nodes[index].number;
    definition.waits_for(index).flat_map(move |needed| {
        let range = definition
            .repeat_around(needed)
            .filter(|repeat| !repeat.contains(number));
        let nodes = range.into_iter().flat_map(move |repeat| {
            let numbers = definition.nodes.iter().map(|node| node.number);
            numbers.filter(move |other| repeat.contains(*other))
        });
        std::iter::once(needed).chain(nodes)
    })
}

/// Returns the numbers of nodes that wait for each other, with the first one again at the end, as
/// in `[3, 4, 3]`.
fn find_cycle(definition: &LoopDef) -> Option<Vec<u32>> {
    // This maps the number of each node that has not run to its index in the definition.
    let mut waiting: BTreeMap<u32, usize> = definition
        .nodes
        .iter()
        .enumerate()
        .map(|(index, node)| (node.number, index))
        .collect();
    let blocker_of = |index, waiting: &BTreeMap<u32, usize>| {
        blockers(definition, index).find(|needed| waiting.contains_key(needed))
    };

    // Every node that could run is taken away.
    while let Some((&ready, _)) = waiting
        .iter()
        .find(|(_, index)| blocker_of(**index, &waiting).is_none())
    {
        waiting.remove(&ready);
    }

    // Each node that is left waits for another that is left, so following them leads into a cycle.
    let mut path = Vec::new();
    let mut current = *waiting.keys().next()?;
    loop {
        let first_visit = path.iter().position(|number| *number == current);
        path.push(current);
        if let Some(cycle_start) = first_visit {
            return Some(path.split_off(cycle_start));
        }
        current = blocker_of(waiting[&current], &waiting)?;
    }
}

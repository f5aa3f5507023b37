//! Makes the list of items that a `For each` node works through.

use std::collections::{HashMap, HashSet};

use super::findings;
use crate::model::{Item, MAX_LISTED_ITEMS, RunLog, Stage, TrackedFinding};

/// Puts each item below all that it needs, and otherwise keeps their order. The error says what is
/// wrong with the list.
pub fn in_order(items: Vec<Item>) -> Result<Vec<Item>, String> {
    if items.len() > MAX_LISTED_ITEMS {
        return Err(format!("there are over {MAX_LISTED_ITEMS} items"));
    }
    let mut ids = HashSet::new();
    if let Some(twin) = items.iter().find(|item| !ids.insert(item.id.as_str())) {
        return Err(format!("two items have the id {}", twin.id));
    }
    for item in &items {
        if let Some(unknown) = item.needs.iter().find(|id| !ids.contains(id.as_str())) {
            return Err(format!(
                "the item {} needs {unknown}, which is no item's id",
                item.id
            ));
        }
    }

    let mut waiting = items;
    let mut placed = HashSet::new();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |item: &Item| item.needs.iter().all(|id| placed.contains(id));
        let Some(index) = waiting.iter().position(is_ready) else {
            return Err(format!(
                "the items need each other in a cycle: {}",
                cycle(&waiting)
            ));
        };
        placed.insert(waiting[index].id.clone());
        ordered.push(waiting.remove(index));
    }
    Ok(ordered)
}

/// Each of these items needs another of them, so following those leads into a cycle.
fn cycle(waiting: &[Item]) -> String {
    let by_id: HashMap<_, _> = waiting.iter().map(|item| (&item.id, item)).collect();
    let mut path: Vec<&str> = Vec::new();
    let mut current = waiting.first();
    while let Some(item) = current {
        let first_visit = path.iter().position(|id| *id == item.id);
        path.push(&item.id);
        if let Some(start) = first_visit {
            return path[start..].join(" → ");
        }
        current = item.needs.iter().find_map(|id| by_id.get(id).copied());
    }
    path.join(" → ")
}

/// The items in the answer that finished a node.
pub fn answered_by(log: &RunLog, node: u32) -> Vec<Item> {
    let answer = log
        .latest_attempt(Stage::Node(node))
        .and_then(|attempt| attempt.answer());
    answer
        .and_then(|answer| answer.items.clone())
        .unwrap_or_default()
}

/// An item for each finding that agents are to work on. Ranked ones come first, and then the gravest.
pub fn of_open_findings(log: &RunLog) -> Vec<Item> {
    let mut open = findings::track(log);
    open.retain(|finding| finding.is_active() && finding.claimed_status().is_none());
    open.sort_by_key(|finding| {
        let rank = finding.work.as_ref().and_then(|work| work.rank);
        (
            rank.unwrap_or(u32::MAX),
            finding.severity.is_none(),
            finding.severity,
        )
    });
    open.into_iter().map(of_finding).collect()
}

fn of_finding(finding: TrackedFinding) -> Item {
    let (loop_name, task) = finding
        .work
        .map_or((None, None), |work| (work.loop_name, work.task));
    Item {
        task: task.unwrap_or_else(|| match &finding.location {
            Some(location) => format!("{}\n\nIt is at {location}.", finding.text),
            None => finding.text.clone(),
        }),
        id: finding.id,
        loop_name,
        is_finding: true,
        ..Item::default()
    }
}

/// An item for each different line that is not blank. The line is both its id and its task.
pub fn of_lines(text: &str) -> Vec<Item> {
    let mut seen = HashSet::new();
    let lines = text.lines().map(str::trim);
    lines
        .filter(|line| !line.is_empty() && seen.insert(*line))
        .map(|line| Item {
            id: line.into(),
            task: line.into(),
            ..Item::default()
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(list: &[(&str, &str)]) -> Result<String, String> {
        let items = list.iter().map(|(id, needs)| Item {
            id: id.to_string(),
            needs: needs.split_whitespace().map(String::from).collect(),
            ..Item::default()
        });
        Ok(in_order(items.collect())?
            .into_iter()
            .map(|item| item.id)
            .collect())
    }

    #[test]
    fn an_item_stands_below_what_it_needs() {
        assert_eq!(
            order(&[("a", "c"), ("b", ""), ("c", "b"), ("d", "")]).unwrap(),
            "bcad"
        );
    }

    #[test]
    fn a_list_that_cannot_be_worked_through_says_why() {
        let error = |list| order(list).unwrap_err();
        assert!(error(&[("a", "b"), ("b", "c"), ("c", "b")]).ends_with("cycle: b → c → b"));
        assert!(error(&[("a", "a")]).ends_with("cycle: a → a"));
        assert!(error(&[("a", "z")]).contains("needs z"));
        assert!(error(&[("a", ""), ("a", "")]).contains("two items"));
    }
}

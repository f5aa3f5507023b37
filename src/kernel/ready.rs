//! Says which nodes, items and ends of passes wait for nothing else.

use crate::model::{ItemProgressState, NodeDef, RunLog, Stage};

/// A stage that may be worked on, with the node that it belongs to.
#[derive(Clone, Copy)]
pub struct ReadyStage<'a> {
    pub stage: Stage,
    pub node: &'a NodeDef,
}

impl ReadyStage<'_> {
    /// A node only lists its items, and they are what may go side by side.
    pub fn is_parallel(&self) -> bool {
        match self.stage {
            Stage::Node(_) => self.node.parallel && self.node.for_each.is_none(),
            Stage::Item(..) => self.node.parallel,
            _ => false,
        }
    }
}

/// Returns the unfinished stages that wait for no other, in the loop's order.
pub fn ready_stages(log: &RunLog) -> Vec<ReadyStage<'_>> {
    let definition = log.definition();
    let is_finished = |node| log.finished_nodes.contains(&node);
    let mut ready = Vec::new();
    for (index, node) in definition.nodes.iter().enumerate() {
        let number = node.number;
        let mut add = |stage| ready.push(ReadyStage { stage, node });
        if let Some(repeat) = &node.repeat
            && is_finished(number)
        {
            let mut range = definition
                .nodes
                .iter()
                .filter(|other| repeat.contains(other.number));
            if range.all(|other| is_finished(other.number)) && !log.has_ended(repeat) {
                add(Stage::PassEnd(number));
            }
        }
        // To a node outside a range, those inside it are done only after their last pass.
        let is_met = |needed| {
            let repeat = definition.repeat_around(needed);
            is_finished(needed)
                && repeat.is_none_or(|repeat| repeat.contains(number) || log.has_ended(repeat))
        };
        if is_finished(number) || log.leaves_out(number) || !definition.waits_for(index).all(is_met)
        {
            continue;
        }
        let items = log.items_of(number);
        if items.is_empty() {
            add(Stage::Node(number));
        }
        for item in items
            .iter()
            .filter(|item| item.state == ItemProgressState::Open)
        {
            add(item.stage);
        }
    }
    ready
}

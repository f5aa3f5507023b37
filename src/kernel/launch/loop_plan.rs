//! Works out the most agent calls that a loop could make, from the bounds that the kernel keeps.

use std::path::Path;

use super::{FilledLoop, find_source};
use crate::kernel::approach::MAX_QUICK_TRIES;
use crate::model::{
    LoopDef, MAX_ATTEMPTS, MAX_DEPTH, MAX_FAMILY, MAX_LISTED_ITEMS, NodeDef, NodeKind, ReviewPolicy,
};
use crate::pages::loop_outline::{LoopPlan, NodePlan};
use crate::sources::loop_file::{InputValues, Library};
use crate::{Error, Result};

/// A stage whose maker is unsure gets one attempt that is not counted, to settle its unknowns.
const SETTLING_ATTEMPTS: u64 = 1;

/// One more reviewer is called if one gives no answer, or none gives evidence.
const SPARE_REVIEWERS: u64 = 1;

/// Plans the loop of this name and the loops that it starts. A required input may be left out.
pub fn plan_loop(
    library: &Library,
    root: &Path,
    name: &str,
    typed: &InputValues,
) -> Result<LoopPlan> {
    let source = find_source(library, root, name)?;
    let filled = FilledLoop::new(&source, typed, &InputValues::new())?;
    Ok(plan_at_depth(library, root, filled, 0))
}

fn plan_at_depth(library: &Library, root: &Path, filled: FilledLoop, depth: u32) -> LoopPlan {
    let definition = filled.locked_loop.definition;
    let plan_child = |name: &str| {
        if depth >= MAX_DEPTH {
            return Err(Error::new(format!(
                "child runs may go only {MAX_DEPTH} deep"
            )));
        }
        let source = find_source(library, root, name)?;
        let child = FilledLoop::new(&source, &InputValues::new(), &filled.values)?;
        Ok(plan_at_depth(library, root, child, depth + 1))
    };

    let mut nodes = Vec::new();
    for node in &definition.nodes {
        let child = node.child_loop().map(|child| plan_child(&child.name));
        let mut max_calls = max_calls_at(&definition, node);
        if let Some(Ok(child)) = &child {
            let runs = stages(&definition, node) * (1 + u64::from(node.parallel));
            let in_children = child
                .max_calls
                .saturating_mul(runs.min(MAX_FAMILY as u64 - 1));
            max_calls = max_calls.saturating_add(in_children);
        }
        nodes.push(NodePlan { max_calls, child });
    }
    let final_calls = max_final_calls(&definition);
    LoopPlan {
        max_calls: nodes
            .iter()
            .map(|node| node.max_calls)
            .fold(final_calls, u64::saturating_add),
        final_calls,
        nodes,
        definition,
        values: filled.values,
    }
}

/// How often a node's work may be done: once for each item, in each pass.
fn stages(definition: &LoopDef, node: &NodeDef) -> u64 {
    let passes = definition
        .repeat_around(node.number)
        .map_or(1, |repeat| repeat.at_most);
    let items = match node.for_each {
        Some(_) => node.max_items.unwrap_or(MAX_LISTED_ITEMS as u32),
        None => 1,
    };
    u64::from(passes) * u64::from(items)
}

/// The most calls of a node's own makers and reviewers in one round.
pub fn max_calls_at(definition: &LoopDef, node: &NodeDef) -> u64 {
    let counted = node
        .max_attempts
        .or(definition.max_attempts)
        .unwrap_or(MAX_ATTEMPTS);
    // A `[P]` node whose commit conflicts is done once more, on the run's own branch.
    let attempts = u64::from(counted) + u64::from(node.parallel);
    let mut calls = 0;
    if node.kind == NodeKind::Agent {
        let has_check = node.checks_project || !node.checks.is_empty();
        calls += max_makers(attempts, has_check);
    }
    let reviewers = definition.reviewers_of(node);
    if reviewers > 0 {
        calls += attempts * (u64::from(reviewers) + SPARE_REVIEWERS);
    }
    calls * stages(definition, node)
}

/// Against a check, a maker may have some quick tries before an attempt counts.
fn max_makers(attempts: u64, has_check: bool) -> u64 {
    let tries = if has_check { MAX_QUICK_TRIES as u64 } else { 1 };
    (attempts + SETTLING_ATTEMPTS) * tries
}

/// The most calls of the final review, and of the amendment that answers its objection.
pub fn max_final_calls(definition: &LoopDef) -> u64 {
    if definition.review != ReviewPolicy::Final || definition.agent_nodes() == 0 {
        return 0;
    }
    let attempts = u64::from(definition.max_attempts.unwrap_or(MAX_ATTEMPTS));
    let reviews = attempts * (1 + SPARE_REVIEWERS);
    let amendment = max_makers(attempts, true) + reviews;
    reviews + amendment
}

//! Checks that the bullets which repeat, fan out and measure make sense together.

use std::collections::BTreeMap;

use super::body::DraftNode;
use super::bullets::BulletKind;
use super::lint::LintList;
use crate::model::{ItemSource, LoopDef, NodeDef, NodeKind, Repeat, Until};

/// What is wrong with a node, to be said at the first of these bullets that it has.
struct FlowFault {
    bullets: &'static [BulletKind],
    cause: String,
    hint: String,
}

impl FlowFault {
    fn new(
        bullets: &'static [BulletKind],
        cause: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            bullets,
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

/// Reports the faults, and returns whether there were none. One whose bullet is in another file goes
/// on the line of the node's heading, or else on `fallback_line`.
pub fn check(
    definition: &LoopDef,
    drafts: &BTreeMap<u32, DraftNode>,
    fallback_line: u32,
    lints: &mut LintList,
) -> bool {
    let mut is_sound = true;
    for draft in drafts.values() {
        let node = &draft.node;
        let faults = [
            node.repeat
                .as_ref()
                .and_then(|repeat| repeat_fault(definition, draft, repeat)),
            list_fault(definition, node),
            measure_fault(node),
            single_answer_fault(node),
        ];
        for fault in faults.into_iter().flatten() {
            let line = fault.bullets.iter().find_map(|kind| draft.line_of(*kind));
            let line = line.or(draft.spec_line).unwrap_or(fallback_line);
            lints.error(line, fault.cause, fault.hint);
            is_sound = false;
        }
    }
    is_sound
}

fn repeat_fault(definition: &LoopDef, draft: &DraftNode, repeat: &Repeat) -> Option<FlowFault> {
    let Repeat { first, last, .. } = *repeat;
    let number = draft.node.number;
    if repeat.at_most == 0 {
        // A `Repeat` that could not be read has been reported already.
        return draft.line_of(BulletKind::Repeat).is_none().then(|| {
            FlowFault::new(
                &[BulletKind::Until, BulletKind::Halt],
                format!("node {number} has an Until or a Halt, and no Repeat"),
                "add `- Repeat: at most 5` to it, or move this to the range's last node",
            )
        });
    }

    let at_repeat =
        |cause: String, hint: &str| Some(FlowFault::new(&[BulletKind::Repeat], cause, hint));
    if let Some(missing) = [first, last]
        .into_iter()
        .find(|end| definition.node(*end).is_none())
    {
        let cause = format!("the range names node {missing}, which the loop does not have");
        return at_repeat(cause, "name only the loop's own nodes");
    }
    if first > last {
        let cause = format!("the range {first}-{last} goes backwards");
        return at_repeat(cause, "write its first node first, and put it on its last");
    }
    if last != number {
        let cause =
            format!("the range {first}-{last} is on node {number}, and not on its last node");
        return at_repeat(cause, &format!("move it to node {last}"));
    }
    let mut range = definition
        .nodes
        .iter()
        .filter(|node| repeat.contains(node.number));
    let has_own_range = |node: &&NodeDef| {
        node.number != number && node.repeat.as_ref().is_some_and(|other| other.at_most > 0)
    };
    if let Some(other) = range.clone().find(has_own_range) {
        let cause = format!(
            "the range {first}-{last} overlaps that of node {}",
            other.number
        );
        return at_repeat(
            cause,
            "put the inner one in a loop of its own, and start that with `Loop:`",
        );
    }
    if repeat.fails_at_bound && repeat.until.is_none() && draft.line_of(BulletKind::Until).is_none()
    {
        let cause = "`or fail` needs an Until that could be unmet".into();
        return at_repeat(cause, "add one, or remove `or fail`");
    }
    (repeat.until == Some(Until::Kept) && range.all(|node| node.measure.is_none())).then(|| {
        FlowFault::new(
            &[BulletKind::Until],
            format!("no change can be kept, since no node in {first}-{last} has a Measure"),
            "add one, or end the repeat in another way",
        )
    })
}

fn list_fault(definition: &LoopDef, node: &NodeDef) -> Option<FlowFault> {
    let Some(ItemSource::Node(number)) = node.for_each else {
        return None;
    };
    let why = match definition.node(number) {
        None => "the loop has no such node",
        Some(_) if number >= node.number => "it does not come earlier",
        Some(lister) if lister.kind != NodeKind::Agent => "no agent does it",
        Some(lister) if lister.for_each.is_some() => "it has items of its own",
        Some(_) => return None,
    };
    Some(FlowFault::new(
        &[BulletKind::ForEach],
        format!("node {number} cannot list the items, since {why}"),
        "name an earlier agent node, or write `line of` and a command between backticks",
    ))
}

fn measure_fault(node: &NodeDef) -> Option<FlowFault> {
    node.measure.as_ref()?;
    let (why, hint) = match &node.kind {
        _ if node.parallel => (
            "is marked [P], and its neighbours would disturb the benchmark",
            "remove the [P]",
        ),
        NodeKind::Skipped(_) => (
            "is skipped, and so changes nothing",
            "move it to the node that makes the change",
        ),
        NodeKind::Loop(child) if child.is_separate => {
            ("leaves its changes on other branches", "remove `separate`")
        }
        _ => return None,
    };
    let cause = format!("node {} has a Measure, but {why}", node.number);
    Some(FlowFault::new(&[BulletKind::Measure], cause, hint))
}

/// A contract and a failing check each come from one answer of one maker.
fn single_answer_fault(node: &NodeDef) -> Option<FlowFault> {
    let single = match (node.check_must_fail, node.writes_contract) {
        (true, _) => "Check: fails",
        (_, true) => "Contract",
        _ => return None,
    };
    (node.for_each.is_some() || node.child_loop().is_some()).then(|| {
        FlowFault::new(
            &[BulletKind::ForEach, BulletKind::Loop],
            format!("`{single}` cannot be on a node that has For each or Loop"),
            "give it a node of its own, or put it in the child's loop",
        )
    })
}

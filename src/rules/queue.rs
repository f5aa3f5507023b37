//! Says where the queue's items stand, and which of them go next.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{
    CapScope, Ending, ItemLaunch, ItemStanding, ItemState, Queue, QueueItem, QueueMode, RunId,
    RunLog, Settled, Time, first_line,
};

/// What is known of an item's run.
#[derive(Debug, Clone)]
pub struct ItemRun {
    pub log: Arc<RunLog>,
    /// It has a driver.
    pub is_live: bool,
    /// It waits at a live gate.
    pub is_asking: bool,
    pub is_merged: bool,
}

/// The runs of the queue's items, as far as they can be read.
pub type ItemRuns = HashMap<RunId, ItemRun>;

/// Returns the standing of each item, in the queue's order.
pub fn standings(queue: &Queue, runs: &ItemRuns) -> Vec<ItemStanding> {
    let mut standings = Vec::with_capacity(queue.items.len());
    let mut by_id = HashMap::new();
    for item in &queue.items {
        let standing = match (&item.launch, item.run().and_then(|id| runs.get(id))) {
            (_, Some(run)) => standing_of_run(run),
            (ItemLaunch::Started(_), None) => ItemStanding::Lost,
            (ItemLaunch::Refused(_), None) => ItemStanding::Refused,
            // An item always stands below the one that it comes after.
            (ItemLaunch::NotYet | ItemLaunch::Starting(_), None) => match &item.after {
                Some(predecessor) => standing_after(by_id.get(predecessor).copied()),
                None => ItemStanding::Ready,
            },
        };
        by_id.insert(&item.id, standing);
        standings.push(standing);
    }
    standings
}

fn standing_of_run(run: &ItemRun) -> ItemStanding {
    if run.is_merged {
        return ItemStanding::Settled(Settled::Merged);
    }
    if let Some(settled) = run.log.settled() {
        return ItemStanding::Settled(settled);
    }
    match run.log.ending() {
        Some(Ending::Passed(_)) => ItemStanding::Passed,
        Some(Ending::Failed(_)) => ItemStanding::Failed,
        Some(Ending::Capped(reached)) if reached.scope == CapScope::Day => {
            ItemStanding::WaitsForCap
        }
        Some(Ending::Halted { .. } | Ending::Asks(_) | Ending::Capped(_) | Ending::Waits(_)) => {
            ItemStanding::AtGate
        }
        Some(Ending::Stopped | Ending::RolledBack) => ItemStanding::Stopped,
        None if run.is_live && run.is_asking => ItemStanding::Asking,
        None if run.is_live => ItemStanding::Running,
        None if run.log.is_queued => ItemStanding::WaitsForPlace,
        None => ItemStanding::CutOff,
    }
}

fn standing_after(predecessor: Option<ItemStanding>) -> ItemStanding {
    match predecessor {
        Some(ItemStanding::Passed | ItemStanding::Settled(Settled::Merged)) => ItemStanding::Ready,
        Some(standing) if matches!(standing.state(), ItemState::Waiting | ItemState::Running) => {
            ItemStanding::WaitsForPredecessor
        }
        _ => ItemStanding::Stranded,
    }
}

/// Returns the indexes of the items that may start or go on, in the order in which they get a place.
///
/// A run that has begun goes before new items. Only those at the head that will ask for a contract
/// go before it, since they need the operator, who is about to leave.
pub fn next_in_line(queue: &Queue, standings: &[ItemStanding]) -> Vec<usize> {
    let released_with = |standing| -> Vec<usize> {
        let indexes = 0..queue.items.len();
        indexes
            .filter(|&index| queue.items[index].is_released && standings[index] == standing)
            .collect()
    };
    let new = released_with(ItemStanding::Ready);
    let asks = |index: &&usize| queue.items[**index].asks_for_contract;
    let (asking, others) = new.split_at(new.iter().take_while(asks).count());
    [asking, &released_with(ItemStanding::WaitsForPlace), others].concat()
}

/// Whether the run waits at a budget gate only because the day's cap was reached.
pub fn is_held_by_days_cap(run: &ItemRun) -> bool {
    standing_of_run(run) == ItemStanding::WaitsForCap
}

/// Returns the time at which a usage limit lifts, if the run has met one and has got no further.
pub fn usage_limit(run: &ItemRun) -> Option<Time> {
    match (standing_of_run(run), run.log.ending()) {
        (ItemStanding::AtGate, Some(Ending::Halted { failure, .. })) => failure.resets_at,
        (ItemStanding::Running, _) => {
            let answered = run.log.all_calls().filter(|call| call.job.is_for_agent());
            let last = answered.max_by_key(|call| call.ended_at())?;
            last.rate_limit()?.resets_at
        }
        _ => None,
    }
}

/// Whether the operator has rejected or dismissed the run of the item that this one comes after.
pub fn is_orphaned(queue: &Queue, item: &QueueItem, runs: &ItemRuns) -> bool {
    let predecessor = item.after.as_deref().and_then(|id| queue.position(id));
    let run = predecessor.and_then(|index| runs.get(queue.items[index].run()?));
    matches!(
        run.map(standing_of_run),
        Some(ItemStanding::Settled(
            Settled::Rejected | Settled::Dismissed
        ))
    )
}

/// Says why an item waits, is blocked or is done.
pub fn reason(
    queue: &Queue,
    item: &QueueItem,
    standing: ItemStanding,
    runs: &ItemRuns,
) -> Option<String> {
    let run = item.run().and_then(|id| runs.get(id));
    let is_orphaned = is_orphaned(queue, item, runs);
    let ending = run.and_then(|run| run.log.ending());
    let why_it_ended = || ending.map(|ending| first_line(&ending.reason()).to_owned());
    let predecessor = || {
        let id = item.after.as_deref().unwrap_or_default();
        match queue.position(id) {
            Some(index) => format!("“{}” ({id})", queue.items[index].title),
            None => id.to_owned(),
        }
    };
    Some(match standing {
        ItemStanding::Running => {
            let mut attempts = run?.log.standing_attempts();
            let interruption = attempts
                .find_map(|attempt| attempt.interruption().filter(|_| attempt.is_open()))?;
            if interruption.is_outage() {
                "it waits for its agent's server".into()
            } else {
                "it waits for a usage limit to lift".into()
            }
        }
        ItemStanding::Ready | ItemStanding::WaitsForPlace => why_it_waits(queue, item),
        ItemStanding::WaitsForPredecessor => format!("it comes after {}", predecessor()),
        ItemStanding::Stranded if is_orphaned => format!(
            "it comes after {}, which will not be merged; edit it to run it alone, or remove it",
            predecessor()
        ),
        ItemStanding::Stranded => {
            format!("it comes after {}, which has not passed", predecessor())
        }
        ItemStanding::Asking => "it waits for your answer".into(),
        ItemStanding::WaitsForCap if item.is_released => {
            format!("{}; it goes on when that lifts", why_it_ended()?)
        }
        ItemStanding::AtGate | ItemStanding::WaitsForCap | ItemStanding::Stopped => why_it_ended()?,
        ItemStanding::Failed => format!("it failed: {}", why_it_ended()?),
        ItemStanding::CutOff => "it was cut off; resume it, or start the queue again".into(),
        ItemStanding::Refused => match &item.launch {
            ItemLaunch::Refused(why) => format!("it could not start: {why}"),
            _ => return None,
        },
        ItemStanding::Lost => "its run's events cannot be read".into(),
        ItemStanding::Passed if run?.log.has_left_work() => "it waits at its merge gate".into(),
        ItemStanding::Passed => "it passed, with nothing to merge".into(),
        ItemStanding::Settled(how) => format!("it was {how}"),
    })
}

fn why_it_waits(queue: &Queue, item: &QueueItem) -> String {
    match (&queue.hold, queue.mode) {
        (Some(hold), _) if item.is_released => hold.why.clone(),
        _ if item.is_released => "it waits for a place".into(),
        (_, QueueMode::Paused) => "the queue is paused".into(),
        (_, QueueMode::At(_)) => "the queue's time has not come".into(),
        (_, QueueMode::Idle | QueueMode::Working) => "the queue has not been started".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, RunRequest};
    use crate::testing::{DrivenRun, agent_node};

    fn random_run(random: &mut fastrand::Rng) -> ItemRun {
        let mut run = DrivenRun::new(vec![agent_node(1)]);
        match random.u8(..4) {
            0 => run.record(Event::Queued),
            1 => run.close(Ending::Stopped),
            _ => &mut run,
        };
        ItemRun {
            log: run.log.into(),
            is_live: random.u8(..4) == 0,
            is_asking: random.bool(),
            is_merged: random.u8(..4) == 0,
        }
    }

    #[test]
    fn only_a_released_item_without_a_driver_or_an_unmet_predecessor_gets_a_place() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut queue = Queue::default();
            let mut runs = ItemRuns::new();
            for index in 0..random.usize(1..12) {
                let mut launch = ItemLaunch::NotYet;
                if random.bool() {
                    let id = RunId::new("LOOP-70", &index.to_string());
                    runs.insert(id.clone(), random_run(&mut random));
                    launch = ItemLaunch::Started(id);
                }
                queue.items.push(QueueItem {
                    id: index.to_string(),
                    title: String::new(),
                    loop_id: String::new(),
                    request: RunRequest::default(),
                    asks_for_contract: random.bool(),
                    after: (index > 0 && random.bool()).then(|| random.usize(..index).to_string()),
                    issue: None,
                    listed_as: None,
                    is_released: random.u8(..4) > 0,
                    launch,
                });
            }

            let run_of = |item: &QueueItem| item.run().map(|id| &runs[id]);
            let may_go = |item: &QueueItem| match (run_of(item), &item.after) {
                (Some(run), _) => run.log.is_queued && !run.is_live && !run.is_merged,
                (None, Some(after)) => run_of(&queue.items[queue.position(after).unwrap()])
                    .is_some_and(|run| run.is_merged),
                (None, None) => true,
            };
            let wanted: Vec<_> = (0..queue.items.len())
                .filter(|&index| queue.items[index].is_released && may_go(&queue.items[index]))
                .collect();
            let mut line = next_in_line(&queue, &standings(&queue, &runs));
            let new = line.iter().filter(|&&at| queue.items[at].run().is_none());
            assert!(new.is_sorted(), "seed {seed}");
            line.sort_unstable();
            assert_eq!(line, wanted, "seed {seed}");
        }
    }
}

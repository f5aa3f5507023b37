//! Reads the repository's queue, and sets its items beside their runs and gates.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::RepoReader;
use crate::model::{Gate, ItemStatus, Problem, Queue, QueueStatus, Run};
use crate::record;
use crate::rules::queue::{self, ItemRun, ItemRuns};
use crate::rules::suggestions::{self, Remedies};

impl RepoReader {
    /// A queue that cannot be read shows as empty, with a problem.
    pub(super) fn read_queue(&mut self) {
        let read = match &self.store {
            Some(store) => record::queue::read(&store.queue_path()),
            None => Ok(Queue::default()),
        };
        let problem = read.as_ref().err();
        let problem = problem.map(|error| Problem::new(Path::new("the queue"), error));
        let queue = read.unwrap_or_default();
        self.has_changed |= queue != self.queue || problem != self.queue_problem;

        // A new run's events are written first, but the news of that may come second.
        let runs = queue.items.iter().filter_map(|item| item.run());
        let mut runs = runs.filter(|id| !self.driven_runs.is_left_out(id));
        self.stale.events.all |= runs.any(|id| self.driven_runs.get(id).is_none());
        self.queue = queue;
        self.queue_problem = problem;
    }

    /// Makes the queue's status from the repository's runs and gates as they are shown. It also
    /// closes those of the runs' findings whose suggested work has been merged.
    pub(super) fn queue_status(&self, runs: &mut [Arc<Run>], gates: &[Arc<Gate>]) -> QueueStatus {
        let mut status = QueueStatus {
            repo: self.project.index,
            mode: self.queue.mode,
            hold: self.queue.hold.clone(),
            wake_up_fault: self.queue.wake_up.fault.clone(),
            ..QueueStatus::default()
        };
        // Until every run has been read, an item would seem to have lost its own.
        if !self.has_loaded {
            return status;
        }

        if runs.iter().any(|run| suggestions::has_any(run)) {
            let remedies = Remedies::of(runs.iter());
            for run in runs.iter_mut() {
                if let Some(with_closed) = remedies.close_findings(run) {
                    *run = Arc::new(with_closed);
                }
            }
            status.suggestions = suggestions::list(runs.iter(), &remedies, &self.queue);
        }
        if !self.queue.items.is_empty() {
            status.items = item_statuses(&self.queue, runs, gates);
        }
        status
    }
}

fn item_statuses(queue: &Queue, runs: &[Arc<Run>], gates: &[Arc<Gate>]) -> Vec<ItemStatus> {
    let driven = runs.iter().filter(|run| run.driven.is_some());
    let runs: HashMap<_, _> = driven.map(|run| (run.id(), run)).collect();
    let mut gates_by_run = HashMap::new();
    for gate in gates {
        // The gate of a later item's branch holds the earlier runs too.
        if let Some(log) = gate.maker_log() {
            gates_by_run.insert(&log.id, gate);
        }
    }

    let mut item_runs = ItemRuns::new();
    for id in queue.items.iter().filter_map(|item| item.run()) {
        let Some(run) = runs.get(id) else { continue };
        let Some(driven) = &run.driven else { continue };
        let item_run = ItemRun {
            log: driven.run_log.clone(),
            is_live: driven.is_live,
            is_asking: gates_by_run
                .get(id)
                .is_some_and(|gate| gate.live_gate().is_some()),
            is_merged: run.has_reached_base && driven.run_log.has_left_work(),
        };
        item_runs.insert(id.clone(), item_run);
    }

    let standings = queue::standings(queue, &item_runs);
    let items = queue.items.iter().zip(standings);
    items
        .map(|(item, standing)| {
            let id = item.run();
            ItemStatus {
                reason: queue::reason(queue, item, standing, &item_runs),
                run: id.and_then(|id| runs.get(id).copied().cloned()),
                gate: id.and_then(|id| gates_by_run.get(id).copied().cloned()),
                item: item.clone(),
                standing,
            }
        })
        .collect()
}

//! Puts one repository's runs on the board, with the gates at which they wait.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::RepoReader;
use crate::clock;
use crate::model::{Board, BoardRepo, Gate, Problem, Run, RunId, RunState, Time};
use crate::rules::gates::{self, MergeCandidate};
use crate::rules::{child_runs, comments, evidence};

impl RepoReader {
    /// Adds the repository, with its runs, gates, schedules and problems, in no particular order.
    pub fn add_to(&self, board: &mut Board) {
        let gates = if self.has_loaded {
            self.open_gates()
        } else {
            Vec::new()
        };
        let runs_at_gates: HashMap<_, _> = gates
            .iter()
            .flat_map(|gate| &gate.runs)
            .map(|run| (run.id(), run))
            .collect();
        let first_run = board.runs.len();
        for run in self.assessed_runs() {
            board.problems.extend(run.claims.problems.iter().cloned());
            board.runs.push(run_to_show(run, &runs_at_gates));
        }
        child_runs::attach_awaited(&mut board.runs[first_run..]);

        self.add_problems(&mut board.problems);
        board.schedules.extend_from_slice(&self.schedules);
        let gates: Vec<_> = gates.into_iter().map(Arc::new).collect();
        let queue = self.queue_status(&mut board.runs[first_run..], &gates);
        board.queues.push(queue);
        board.gates.extend(gates);
        board.complete &= self.has_loaded;

        let location = &self.project.location;
        board.repos.push(BoardRepo {
            name: self.project.name(),
            revision: self.revision,
            root: location.root.clone(),
            in_git: location.common_dir.is_some(),
            base: self.survey.refs.base.as_ref().map(|base| base.name.clone()),
            decisions: self.decisions.clone(),
        });
    }

    fn assessed_runs(&self) -> impl Iterator<Item = &Arc<Run>> {
        self.runs.values().filter_map(|copies| copies.run.as_ref())
    }

    /// Adds the problems that belong to no single run.
    fn add_problems(&self, problems: &mut Vec<Problem>) {
        let all = self
            .checkouts
            .values()
            .flat_map(|checkout| checkout.problems())
            .chain(&self.settings_problem)
            .chain(&self.survey.refs.problems)
            .chain(self.journal.problems())
            .chain(self.driven_runs.problems())
            .chain(&self.queue_problem)
            .chain(&self.schedule_problems);
        problems.extend(all.cloned());
        if let Ok(cache) = self.place_cache.lock() {
            problems.extend(cache.problems().cloned());
        }
    }

    /// Returns the gates that wait for a decision. The runs in them are marked as waiting.
    fn open_gates(&self) -> Vec<Gate> {
        let mut open_gates = self.merge_gates();
        let stop_gates = self.stop_gates(&open_gates);
        open_gates.extend(stop_gates);

        open_gates.retain(|gate| !gates::is_decided(gate, &self.decisions));
        for gate in &mut open_gates {
            comments::add(gate, self.journal.review_marks(), &self.decisions);
            let checks = gate.work().map(|work| self.journal.checks_of(work));
            evidence::add(gate, &checks.unwrap_or_default(), &self.decisions);
        }
        for live_gate in &self.live_gates {
            let repo = self.project.index;
            open_gates.push(gates::live(repo, live_gate, self.assessed_runs()));
        }

        for run in open_gates.iter_mut().flat_map(|gate| &mut gate.runs) {
            *run = as_waiting(run);
        }
        open_gates
    }

    /// Returns the gates of the branches that hold some run's unmerged work.
    fn merge_gates(&self) -> Vec<Gate> {
        let mut runs_by_branch: BTreeMap<&Arc<str>, Vec<Arc<Run>>> = BTreeMap::new();
        for copies in self.runs.values() {
            let Some(run) = &copies.run else { continue };
            for branch in &run.branches_holding_work {
                let run_on_branch = copies.run_for_branch(branch).unwrap_or(run);
                let runs = runs_by_branch.entry(branch).or_default();
                runs.push(run_on_branch.clone());
            }
        }

        let now = clock::now();
        runs_by_branch
            .into_iter()
            .filter_map(|(branch, runs)| self.merge_gate(branch, runs, now))
            .collect()
    }

    fn merge_gate(&self, name: &Arc<str>, runs: Vec<Arc<Run>>, now: Time) -> Option<Gate> {
        let branch = self.survey.branches.get(name)?;
        let candidate = MergeCandidate {
            merge: self.survey.merge_preview(name)?,
            committed_at: branch.committed_at,
            standing: branch.standing.as_ref()?,
            runs,
        };
        let mut gate = gates::merge(candidate, &self.decisions, now)?;
        if let Some(after) = gate.maker_log().and_then(|log| log.spec.after.as_ref()) {
            let predecessor = self
                .runs
                .get(&after.run)
                .and_then(|copies| copies.run.as_ref());
            if predecessor.is_some_and(|run| !run.has_reached_base) {
                gate.flags.push(gates::stacked_flag(after));
            }
        }
        Some(gate)
    }

    /// Returns the gates of the runs that have stopped before their end.
    fn stop_gates(&self, merge_gates: &[Gate]) -> Vec<Gate> {
        let gated_branches: HashSet<_> = merge_gates
            .iter()
            .filter_map(|gate| Some(&gate.merge()?.branch))
            .collect();
        let has_merge_gate = |run: &Run| {
            run.branches_holding_work
                .iter()
                .any(|owner| gated_branches.contains(owner))
        };
        self.assessed_runs()
            .filter_map(|run| gates::stop(run, has_merge_gate(run)))
            .collect()
    }
}

/// Returns the run for the list of runs, marked as waiting if some gate holds it.
fn run_to_show(run: &Arc<Run>, runs_at_gates: &HashMap<&RunId, &Arc<Run>>) -> Arc<Run> {
    // Most runs are history, which spares them the lookup.
    if run.has_reached_base && run.branches_holding_work.is_empty() {
        return run.clone();
    }
    match runs_at_gates.get(run.id()) {
        Some(at_gate) if Arc::ptr_eq(&at_gate.claims, &run.claims) => Arc::clone(at_gate),
        // The gate shows another copy, and this newer one may still be running.
        Some(_) if run.state != RunState::Running => as_waiting(run),
        _ => run.clone(),
    }
}

fn as_waiting(run: &Run) -> Arc<Run> {
    Arc::new(Run {
        state: RunState::Waiting,
        ..run.clone()
    })
}

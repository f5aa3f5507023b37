//! Puts one repository's runs on the board, with the gates at which they wait.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::RepoReader;
use crate::model::{Board, Gate, Repo, Run, RunState};
use crate::rules::evidence;
use crate::rules::gates::{self, Candidate};

impl RepoReader {
    pub fn add_to(&self, board: &mut Board) {
        let (location, holdings) = (&self.project.location, &self.survey.holdings);
        let gates = if self.has_settled {
            self.gates()
        } else {
            vec![]
        };
        let waiting: HashMap<_, _> = gates
            .iter()
            .flat_map(|gate| &gate.runs)
            .map(|run| (run.id(), run))
            .collect();
        for run in self.slots.values().filter_map(|slot| slot.run.as_ref()) {
            board.problems.extend(run.claims.problems.iter().cloned());
            let may_wait = !run.owners.is_empty() || !run.is_history;
            board
                .runs
                .push(match may_wait.then(|| waiting.get(run.id())).flatten() {
                    Some(shown) if Arc::ptr_eq(&shown.claims, &run.claims) => Arc::clone(shown),
                    Some(_) if run.state != RunState::Running => waits(run),
                    _ => run.clone(),
                });
        }
        let own = self.checkouts.values().flat_map(|checkout| {
            checkout
                .problems
                .values()
                .chain(&checkout.ledgers.ledger.problems)
        });
        board.problems.extend(
            own.chain(&self.settings_problem)
                .chain(&holdings.problems)
                .chain(self.journal.problems())
                .chain(self.drives.problems())
                .cloned(),
        );
        if let Ok(around) = self.around.lock() {
            board.problems.extend(
                around
                    .ledgers
                    .values()
                    .flat_map(|ledgers| &ledgers.ledger.problems)
                    .cloned(),
            );
        }
        board.schedules.extend_from_slice(&self.schedules.0);
        board.problems.extend_from_slice(&self.schedules.1);
        board.gates.extend(gates.into_iter().map(Arc::new));
        board.complete &= self.has_settled;
        board.repos.push(Repo {
            name: self.project.name(),
            revision: self.revision,
            root: location.root.clone(),
            in_git: location.common_dir.is_some(),
            base: holdings.base.as_ref().map(|base| base.name.clone()),
            decisions: self.decisions.clone(),
        });
    }

    fn gates(&self) -> Vec<Gate> {
        let mut by_branch: BTreeMap<&Arc<str>, Vec<Arc<Run>>> = BTreeMap::new();
        let slots = || {
            self.slots
                .values()
                .filter_map(|slot| Some((slot, slot.run.as_ref()?)))
        };
        for (slot, run) in slots() {
            for owner in &run.owners {
                let there = slot
                    .on_branch
                    .iter()
                    .find(|(branch, _)| branch == owner)
                    .map_or(run, |(_, there)| there);
                by_branch.entry(owner).or_default().push(there.clone());
            }
        }
        let now = crate::clock::now();
        let merge = |(name, runs): (&Arc<str>, _)| {
            let (merge, branch) = (self.survey.merge(name)?, self.survey.branches.get(name)?);
            let candidate = Candidate {
                merge,
                committed_at: branch.committed_at,
                standing: branch.standing.as_ref()?,
                runs,
            };
            gates::merge(candidate, &self.decisions, now)
        };
        let mut all: Vec<_> = by_branch.into_iter().filter_map(merge).collect();
        let gated: HashSet<_> = all
            .iter()
            .filter_map(|gate| Some(gate.merge()?.branch.clone()))
            .collect();
        all.extend(slots().filter_map(|(_, run)| {
            gates::stop(run, run.owners.iter().any(|owner| gated.contains(owner)))
        }));
        all.retain(|gate| !gates::is_decided(gate, &self.decisions));
        all.iter_mut()
            .for_each(|gate| evidence::add(gate, self.journal.checks(), &self.decisions));
        all.extend(
            self.asks
                .iter()
                .map(|ask| gates::live(self.project.index, ask, slots().map(|(_, run)| run))),
        );
        all.iter_mut()
            .flat_map(|gate| &mut gate.runs)
            .for_each(|run| *run = waits(run));
        all
    }
}

fn waits(run: &Run) -> Arc<Run> {
    Arc::new(Run {
        state: RunState::Waiting,
        ..run.clone()
    })
}

//! What the transcripts and ledgers add to a board: the budget, and estimates for watched runs.

use std::collections::HashMap;
use std::sync::Arc;

use super::Project;
use crate::git::refs;
use crate::model::{Board, Budget, Estimate, Problem, Run, RunId, RunState};
use crate::spend::book::SpendIndex;
use crate::spend::estimate::estimates;

#[derive(Debug, Default, PartialEq)]
pub struct SpendSummary {
    budget: Option<Arc<Budget>>,
    /// One for each repository.
    estimates: Vec<HashMap<RunId, Estimate>>,
    problems: Vec<Problem>,
}

impl SpendSummary {
    pub fn of(projects: &[Project], runs: &[Arc<Run>]) -> Self {
        let Some(Project {
            config, location, ..
        }) = projects.first()
        else {
            return Self::default();
        };
        let book = match SpendIndex::read(config, SpendIndex::first_day_shown()) {
            Ok(book) => book,
            Err(error) => {
                return Self {
                    problems: vec![Problem::new(&config.state_dir, error)],
                    ..Self::default()
                };
            }
        };
        let of_repo = |project: &Project| {
            let worktrees = project
                .location
                .open()
                .and_then(|repo| refs::worktrees(&repo))
                .unwrap_or_default();
            let checkouts: Vec<_> = worktrees
                .into_iter()
                .map(|own| own.path)
                .chain([project.location.root.as_path().into()])
                .collect();
            estimates(
                &book,
                config,
                &checkouts,
                runs.iter().filter(|run| run.repo == project.index),
            )
        };
        let estimates = projects
            .iter()
            .filter(|_| book.has_transcripts())
            .map(of_repo)
            .collect();
        Self {
            budget: Some(book.budget(config, &location.root).into()),
            estimates,
            problems: book.problems,
        }
    }

    pub fn add_to(&self, board: &mut Board, projects: &[Project]) {
        board.budget = self.budget.clone();
        board.problems.extend(self.problems.iter().cloned());
        if self.estimates.iter().all(HashMap::is_empty) {
            return;
        }
        let mut has_woken = false;
        for run in &mut board.runs {
            let Some(estimate) = self
                .estimates
                .get(run.repo.0)
                .and_then(|own| own.get(run.id()))
            else {
                continue;
            };
            let is_alive = crate::clock::now() - estimate.seen_at
                < projects[run.repo.0].config.settings.quiet_after();
            let run = Arc::make_mut(run);
            if is_alive && run.state == RunState::Quiet {
                (run.state, has_woken) = (RunState::Running, true);
            }
            if let (None, Some(usd)) = (run.cost_usd, estimate.spent.priced()) {
                (run.cost_usd, run.is_cost_estimated) = (Some(usd), true);
            }
            run.estimate = Some(estimate.clone().into());
        }
        if has_woken {
            super::sort_runs(board);
        }
    }
}

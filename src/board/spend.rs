//! Adds what has been spent to a board: the budget, and each watched run's cost as estimated from
//! its agent's transcripts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Project;
use crate::clock;
use crate::git::refs;
use crate::model::{Board, Budget, Estimate, Problem, Run, RunId, RunState};
use crate::spend::estimate::estimates;
use crate::spend::index::SpendIndex;

/// What one reading of the transcripts and the spend ledgers has shown.
#[derive(Debug, Default, PartialEq)]
pub struct SpendSummary {
    budget: Option<Arc<Budget>>,
    /// The estimates for each project's runs, in the order of the projects. It is empty if there
    /// are no transcripts.
    estimates: Vec<HashMap<RunId, Estimate>>,
    problems: Vec<Problem>,
}

impl SpendSummary {
    pub fn read(projects: &[Project], runs: &[Arc<Run>]) -> Self {
        let Some(first_project) = projects.first() else {
            return Self::default();
        };
        // A file that is half edited leaves the caps as they were.
        let current = first_project.config.reread();
        let config = current.as_ref().unwrap_or(&first_project.config);
        let index = match SpendIndex::read(config, SpendIndex::first_day_shown()) {
            Ok(index) => index,
            Err(error) => {
                return Self {
                    problems: vec![Problem::new(&config.state_dir, error)],
                    ..Self::default()
                };
            }
        };

        let mut by_project = Vec::new();
        if index.has_transcripts() {
            for project in projects {
                let project_runs = runs.iter().filter(|run| run.repo == project.index);
                by_project.push(estimates(&index, config, &checkouts(project), project_runs));
            }
        }
        Self {
            budget: Some(index.budget(config, &first_project.location.root).into()),
            estimates: by_project,
            problems: index.problems,
        }
    }

    pub fn add_to(&self, board: &mut Board, projects: &[Project]) {
        board.budget = self.budget.clone();
        board.problems.extend(self.problems.iter().cloned());
        if self.estimates.iter().all(HashMap::is_empty) {
            return;
        }

        let mut has_state_changed = false;
        for run in &mut board.runs {
            let Some(estimate) = self.estimate_for(run) else {
                continue;
            };
            let run = Arc::make_mut(run);

            // An agent whose transcript still grows is at work, even if it writes no run file.
            let quiet_after = projects[run.repo.0].config.settings.quiet_after();
            if run.state == RunState::Quiet && clock::now() - estimate.seen_at < quiet_after {
                run.state = RunState::Running;
                has_state_changed = true;
            }
            if run.cost_usd.is_none()
                && let Some(usd) = estimate.spent.priced()
            {
                run.cost_usd = Some(usd);
                run.is_cost_estimated = true;
            }
            run.estimate = Some(estimate.clone().into());
        }
        if has_state_changed {
            super::sort_runs(board);
        }
    }

    fn estimate_for(&self, run: &Run) -> Option<&Estimate> {
        self.estimates.get(run.repo.0)?.get(run.id())
    }
}

/// Returns the folders in which an agent may have worked on the project.
fn checkouts(project: &Project) -> Vec<Arc<Path>> {
    let repo = project.location.open();
    let worktrees = repo.and_then(|repo| refs::worktrees(&repo));
    let mut checkouts: Vec<_> = worktrees
        .unwrap_or_default()
        .into_iter()
        .map(|worktree| worktree.path)
        .collect();
    checkouts.push(project.location.root.as_path().into());
    checkouts
}

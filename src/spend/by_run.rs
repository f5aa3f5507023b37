//! Totals the spend of each driven run. The ledger has only the runs' ids, so their titles are looked
//! up in their events.

use std::collections::BTreeMap;
use std::path::Path;

use super::index::SpendIndex;
use crate::model::{RunId, RunSpend, Spent};
use crate::record::{RepoStore, events};

/// No list shows more runs than this, so no more titles are read.
pub const MAX_LISTED_RUNS: usize = 20;

/// Returns what each run has spent, the costliest first.
pub fn totals(index: &SpendIndex, state_dir: &Path) -> Vec<RunSpend> {
    let mut sums = BTreeMap::<(&str, &str), Spent>::new();
    for entry in &index.entries {
        if let Some(run) = &entry.run {
            *sums.entry((&entry.repo, run)).or_default() += entry.spent;
        }
    }
    let mut runs: Vec<_> = sums
        .into_iter()
        .map(|((repo, id), spent)| RunSpend {
            repo: repo.into(),
            id: RunId::from(id.to_owned()),
            title: None,
            spent,
        })
        .collect();
    runs.sort_by(|a, b| b.spent.usd.total_cmp(&a.spent.usd));

    if !runs.is_empty() {
        let stores = RepoStore::all(state_dir);
        for run in runs.iter_mut().take(MAX_LISTED_RUNS) {
            run.title = title(&stores, &run.id);
        }
    }
    runs
}

/// The ledger does not say which store is the run's. Older ids recur from one repository to the
/// next, and then no title is better than another run's.
fn title(stores: &[RepoStore], run: &RunId) -> Option<String> {
    let mut titles = stores.iter().filter_map(|store| events::title(store, run));
    let first = titles.next()?;
    titles.all(|other| other == first).then_some(first)
}

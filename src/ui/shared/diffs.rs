//! Loads and highlights diffs for the views that show them.
//!
//! At most one load and one highlighting are under way at a time. When one ends, the view on top
//! asks for what it lacks at that moment, so scrolling past ten gates does not queue ten diffs.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::model::{Changes, Merge, ObjectId, RepoIndex};
use crate::ui::message::{BlockingTask, Effect};
use crate::ui::views::diff::highlight::DiffChunk;

#[derive(Default)]
pub struct DiffLoader {
    /// Only the changes that were loaded last are kept.
    latest: Option<(Merge, Arc<Result<Changes>>)>,
    is_loading: bool,
    is_highlighting: bool,
    /// The commit at which the operator last opened each branch's diff.
    opened_tips: HashMap<(RepoIndex, Arc<str>), ObjectId>,
    /// The commit at which they opened it before the branch had come that far.
    earlier_tips: HashMap<(RepoIndex, Arc<str>), ObjectId>,
}

impl DiffLoader {
    /// Returns the changes of `work`, if they are the ones that were loaded last.
    pub fn changes_of(&self, work: &Merge) -> Option<&Arc<Result<Changes>>> {
        let (loaded_work, changes) = self.latest.as_ref()?;
        (loaded_work == work).then_some(changes)
    }

    /// Returns the effect that loads the changes, unless they are here or a load is under way.
    pub fn load(&mut self, repo: RepoIndex, work: &Merge) -> Option<Effect> {
        if self.is_loading || self.changes_of(work).is_some() {
            return None;
        }
        self.is_loading = true;
        Some(BlockingTask::LoadChanges(work.clone()).in_repo(repo))
    }

    pub fn receive_changes(&mut self, work: Merge, changes: Result<Changes>) {
        self.latest = Some((work, Arc::new(changes)));
        self.is_loading = false;
    }

    /// Returns the effect that highlights a chunk, unless another is being highlighted.
    pub fn highlight(
        &mut self,
        changes: &Arc<Result<Changes>>,
        chunk: DiffChunk,
    ) -> Option<Effect> {
        if self.is_highlighting {
            return None;
        }
        self.is_highlighting = true;
        Some(BlockingTask::Highlight(changes.clone(), chunk).anywhere())
    }

    pub fn finish_highlighting(&mut self) {
        self.is_highlighting = false;
    }

    pub fn record_opened(&mut self, repo: RepoIndex, work: &Merge) {
        let key = (repo, work.branch.clone());
        if let Some(earlier) = self.opened_tips.insert(key.clone(), work.tip.clone())
            && earlier != work.tip
        {
            self.earlier_tips.insert(key, earlier);
        }
    }

    /// Returns the last of the work's earlier commits at which this console showed its diff.
    pub fn earlier_tip(&self, repo: RepoIndex, work: &Merge) -> Option<&ObjectId> {
        let earlier = self.earlier_tips.get(&(repo, work.branch.clone()));
        earlier.filter(|tip| work.brings_in(tip))
    }

    /// Returns the commit at which the operator read this branch's diff, if the branch has moved
    /// since then.
    pub fn outdated_tip(&self, repo: RepoIndex, work: &Merge) -> Option<&ObjectId> {
        self.opened_tips
            .get(&(repo, work.branch.clone()))
            .filter(|tip| **tip != work.tip)
    }
}

//! Helps to decide which branch's work a watched run is about.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{Audit, Commit, Flag, ObjectId, RunId, Time};

/// How a branch stands to the base: what of it has been merged, and what has not.
#[derive(Debug, Clone, PartialEq)]
pub struct BranchStanding {
    /// The branch's latest commit that the base has, whether by a merge or by a squash.
    pub last_shared_commit: ObjectId,
    pub last_shared_at: Time,
    /// The shared commit was the branch's own work, and not just its starting point.
    pub was_merged: bool,
    /// When the oldest commit after the shared one was written.
    pub first_unmerged_at: Option<Time>,
    /// It has changes outside the state folders that have not reached the base.
    pub holds_work: bool,
    /// Its unmerged work changes git hooks.
    pub changes_hooks: bool,
    /// The base has work that the branch lacks, so a merge would give a tree that is new.
    pub is_behind: bool,
    pub has_conflicts: bool,
    /// The flags for secrets and large files in its commits.
    pub hazards: Vec<Flag>,
    /// The tests that its unmerged work weakens.
    pub audit: Arc<Audit>,
    /// The runs that its unmerged commits name in their trailers.
    pub named_runs: BTreeSet<RunId>,
    /// Every commit that a merge would bring in, newest first.
    pub incoming: Arc<[Commit]>,
}

impl BranchStanding {
    /// Whether the work of a run that wrote its files between these times has since been merged.
    /// Such a run says nothing of the branch's later commits. This is for runs that are not
    /// committed on the branch, where times are all that there is to go by.
    pub fn has_merged_work_written_between(&self, first_written: Time, last_written: Time) -> bool {
        let has_reached_base = self.was_merged || self.last_shared_at > first_written;
        let is_all_later_work_newer = self
            .first_unmerged_at
            .is_none_or(|resumed| resumed > last_written);
        has_reached_base && is_all_later_work_newer
    }
}

/// Whether an uncommitted run that names no branch belongs to the branch of the operator's own
/// checkout. That checkout changes branch all day while such runs stay put, so it is not enough
/// that the run lies there.
pub fn belongs_to_checkout(loop_id: &str, branch: &str, has_written_since_checkout: bool) -> bool {
    (has_written_since_checkout && branch.starts_with(RunId::BRANCH_PREFIX))
        || branch
            .to_ascii_lowercase()
            .contains(&loop_id.to_ascii_lowercase())
}

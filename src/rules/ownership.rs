//! Which branch's work a run vouches for.

use std::sync::Arc;

use crate::model::{Audit, Commit, ObjectId, Time};

/// How a branch stands to the base.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    /// The branch's latest commit that the base has, whether by a merge or by a squash.
    pub shared: ObjectId,
    pub shared_at: Time,
    /// That commit was the branch's own before it was merged, not just its starting point.
    pub was_merged: bool,
    /// When the oldest commit after it was written.
    pub resumed_at: Option<Time>,
    /// There are changes outside the state folders that have not reached the base.
    pub holds_work: bool,
    pub changes_hooks: bool,
    pub audit: Arc<Audit>,
    /// Every commit that a merge would bring in, newest first.
    pub incoming: Arc<[Commit]>,
}

impl Standing {
    /// Whether a run that is not committed on this branch, and was written between these times,
    /// is about work that has since been merged. It then says nothing of any later commits.
    pub fn has_outlived(&self, first_written: Time, last_written: Time) -> bool {
        (self.was_merged || self.shared_at > first_written)
            && self.resumed_at.is_none_or(|resumed| resumed > last_written)
    }
}

/// Whether an uncommitted run that names no branch belongs to the one in the operator's own
/// checkout, which changes branch all day while such runs stay put. `is_since`: the run has
/// written since the branch was checked out.
pub fn belongs_to_checkout(loop_id: &str, branch: &str, is_since: bool) -> bool {
    (is_since && branch.starts_with("loop/"))
        || branch
            .to_ascii_lowercase()
            .contains(&loop_id.to_ascii_lowercase())
}

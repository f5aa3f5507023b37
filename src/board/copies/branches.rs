//! Works out which branches a watched run vouches for. A run "vouches for" a branch when its
//! verdict is about that branch's unmerged work. Only such a branch gets a merge gate.
//!
//! A run vouches for each branch whose own commits changed the run's folder under `_loopstate/`. It
//! also vouches for the branch that its files name, unless the run's work there is already merged.

use std::sync::Arc;

use super::RunCopies;
use super::candidates::{CopyPlace, RunCopy};
use crate::board::context::{LazyRepo, ReadContext};
use crate::board::survey::{BranchCopy, Survey};
use crate::model::{Merge, RunClaims};
use crate::rules::ownership::{self, BranchStanding};

/// How a run relates to the branches. Each field becomes the `Run`'s field of the same name.
#[derive(Clone)]
pub struct RunBranches {
    /// The branches that hold the run's unmerged work.
    pub branches_holding_work: Vec<Arc<str>>,
    /// The branch on which the run would go on if it were resumed.
    pub work_branch: Option<Arc<str>>,
    /// The run's work has reached the base, so nothing about it waits for a decision.
    pub has_reached_base: bool,
    /// The unmerged commits of `work_branch`, if the run vouches for them.
    pub work: Option<Merge>,
}

impl RunCopies {
    /// Returns the branch that the run's files name, if it exists. If they name none and git does
    /// not track them, this may return the branch that is checked out where they lie.
    pub(super) fn find_named_branch(
        &self,
        claims: &RunClaims,
        newest: &RunCopy,
        context: &ReadContext,
    ) -> Option<Arc<str>> {
        let refs = &context.survey.refs;
        if let Some(name) = claims.branch.as_deref() {
            let names = &refs.branch_names;
            let short_name = name
                .strip_prefix("refs/heads/")
                .or_else(|| name.strip_prefix("origin/"));
            return names.get(name).or_else(|| names.get(short_name?)).cloned();
        }

        let CopyPlace::OnDisk {
            index,
            is_tracked: false,
        } = newest.place
        else {
            return None;
        };
        let worktree = refs.worktree_at(&self.on_disk[index].root)?;
        let branch = worktree.branch.as_ref()?;
        let has_written_since_switch = worktree
            .switched_at
            .is_some_and(|switched_at| newest.changed_at >= switched_at);
        // The main checkout changes branch often, so a run's being there is not enough by itself.
        let belongs_to_branch = worktree.is_linked
            || ownership::belongs_to_checkout(
                claims.id.loop_id(),
                branch,
                has_written_since_switch,
            );
        belongs_to_branch.then(|| branch.clone())
    }

    /// Works out how the run relates to the branches. The caller must first set
    /// `self.named_branch` from [`Self::find_named_branch`].
    pub(super) fn find_branches(
        &self,
        claims: &RunClaims,
        newest: &RunCopy,
        branch_copies: &[BranchCopy],
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> RunBranches {
        let survey = context.survey;
        let names_base = self
            .named_branch
            .as_ref()
            .is_some_and(|branch| survey.refs.is_base(branch));
        let named_branch = if names_base {
            None
        } else {
            self.named_branch.as_ref()
        };

        let mut vouched_for: Vec<_> = branch_copies
            .iter()
            .filter(|copy| copy.is_changed_on_branch())
            .map(|copy| copy.branch.clone())
            .collect();
        if let Some(branch) = named_branch
            && (vouched_for.contains(branch)
                || self.vouches_by_name(branch, claims, newest, survey, repo))
        {
            // The branch that the run names comes first.
            vouched_for.retain(|name| name != branch);
            vouched_for.insert(0, branch.clone());
        }
        let branches_holding_work: Vec<_> = vouched_for
            .iter()
            .filter(|branch| survey.holds_work(branch))
            .cloned()
            .collect();

        let ran_on_base = names_base && branch_copies.iter().any(BranchCopy::is_on_base);
        // The run is committed, but no branch has changed it since parting from the base.
        let is_only_inherited = is_committed(newest)
            && !branch_copies.is_empty()
            && !branch_copies.iter().any(BranchCopy::is_changed_on_branch)
            && !ran_on_base;
        // The branch that the run names still exists, but the run no longer vouches for it.
        let has_branch_moved_on = named_branch.is_some() && vouched_for.is_empty();

        let work_branch = branches_holding_work
            .first()
            .or(vouched_for.first())
            .or(named_branch);
        let work = work_branch
            .filter(|branch| vouched_for.contains(branch))
            .filter(|branch| survey.standing(branch).is_some_and(has_unmerged_commits))
            .and_then(|branch| survey.merge_preview(branch));
        RunBranches {
            has_reached_base: branches_holding_work.is_empty()
                && (is_only_inherited || has_branch_moved_on),
            work_branch: work_branch.cloned(),
            work,
            branches_holding_work,
        }
    }

    /// Returns whether the run vouches for a branch that it names, but that has not changed the
    /// run's folder. The answer is no once the run's work has been merged, because any later
    /// commits on the branch are not the run's.
    fn vouches_by_name(
        &self,
        branch: &str,
        claims: &RunClaims,
        newest: &RunCopy,
        survey: &Survey,
        repo: &LazyRepo,
    ) -> bool {
        let Some(standing) = survey.standing(branch) else {
            // A branch that has not been surveyed yet must raise no gate. One that has been, but
            // has no standing, is taken at the run's word.
            return survey.branches.contains_key(branch);
        };

        // File times count only for an uncommitted copy, since a checkout resets them.
        let first_written = match self.disk_copy(newest) {
            Some(disk_copy) if !is_committed(newest) => disk_copy
                .folder
                .modified_range()
                .map(|(oldest, _newest)| oldest),
            _ => None,
        };
        let first_written = first_written.unwrap_or(newest.changed_at);
        if standing.has_merged_work_written_between(first_written, newest.changed_at) {
            return false;
        }

        // A committed run that the base already has says nothing about the branch's later commits.
        let predates_unmerged_commits = has_unmerged_commits(standing)
            && is_committed(newest)
            && is_in_shared_commit(claims, standing, repo);
        !predates_unmerged_commits
    }
}

/// Returns whether the copy is exactly a committed version, and so neither untracked nor edited.
fn is_committed(copy: &RunCopy) -> bool {
    copy.tree.is_some()
}

/// `resumed_at` is the time of the branch's oldest commit that the base lacks, if there is one.
fn has_unmerged_commits(standing: &BranchStanding) -> bool {
    standing.first_unmerged_at.is_some()
}

/// Returns whether the last commit that a branch shares with the base has the run's folder.
fn is_in_shared_commit(claims: &RunClaims, standing: &BranchStanding, repo: &LazyRepo) -> bool {
    repo.get().is_some_and(|repo| {
        let entry = repo.entry_kind(&standing.last_shared_commit, &claims.folder);
        matches!(entry, Ok(Some(_)))
    })
}

//! Builds the board's `Run` for a run that loopdeck drives.
//!
//! A watched run is read from the newest copy of its folder. A driven run is read from its events
//! instead, so any copy will do: it only supplies the list of files and the verdict's line.

use std::path::Path;
use std::sync::Arc;

use super::RunCopies;
use crate::board::context::{LazyRepo, ReadContext};
use crate::board::driven::FollowedRun;
use crate::board::survey::{BranchCopy, Survey};
use crate::git::LoadedTree;
use crate::git::history::StoredFolder;
use crate::model::{Ending, Place, RunClaims, RunLog, Source};
use crate::record::{files, run_dir};
use crate::rules::driven;

/// A call that is under way shows at most this many of its last lines.
const MAX_OUTPUT_LINES: usize = 8;

/// Only this many bytes at the end of a call's log are read to find those lines.
const MAX_OUTPUT_BYTES: u64 = 2_000;

/// Where a driven run's files lie, and what was read of them.
struct LocatedFiles {
    place: Place,
    claims: Option<Arc<RunClaims>>,
}

impl RunCopies {
    /// Sets `self.run` and `self.named_branch` from the run's events and from what git shows.
    pub(super) fn assess_driven(
        &mut self,
        followed: &FollowedRun,
        context: &ReadContext,
        repo: &LazyRepo,
    ) {
        let FollowedRun { log, run_dir, .. } = followed;
        let survey = context.survey;

        // `in_git` caches the committed versions of the run's folder. Keep only the last one read,
        // since no earlier one can be needed again.
        self.committed_claims_cache
            .drain(..self.committed_claims_cache.len().saturating_sub(1));
        let worktree: Option<Arc<Path>> = run_dir.worktree().canonicalize().ok().map(Arc::from);
        let files = self.locate_files(log, worktree.as_ref(), context, repo);

        let branch_names = &survey.refs.branch_names;
        self.named_branch = branch_names.get(log.spec.branch.as_str()).cloned();
        let branch = self.named_branch.as_ref();

        let facts = driven::DrivenRunFacts {
            repo: context.project.index,
            place: files.place,
            folder_claims: files.claims,
            is_live: followed.is_live,
            call_log: &|call| Source::new(&run_dir.call_log(call).into(), 1),
            call_output: &|call| last_lines(&run_dir.call_log(call)),
            worktree,
            merge: branch.and_then(|branch| survey.merge_preview(branch)),
            branches_holding_work: branches_holding_work(log, branch, survey),
            has_reached_base: has_reached_base(log, branch, survey, repo),
            decisions: context.decisions_on(&log.id),
        };
        self.run = Some(Arc::new(driven::assess(log, facts)));
    }

    /// Finds the run's files: where it writes them, or else in its last commit, or else in any
    /// checkout that has its folder.
    fn locate_files(
        &mut self,
        log: &RunLog,
        worktree: Option<&Arc<Path>>,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> LocatedFiles {
        let project_root: Arc<Path> = context.project.location.root.as_path().into();
        // If git ignores the run's folder, the run writes it in the operator's checkout instead.
        let records_root = if log.spec.ignores_records {
            Some(&project_root)
        } else {
            worktree
        };

        self.files_on_disk(|root| Some(root) == records_root)
            .or_else(|| self.files_in_last_commit(log, context, repo))
            .or_else(|| self.files_on_disk(|_| true))
            .unwrap_or_else(|| LocatedFiles {
                place: Place::Checkout(records_root.unwrap_or(&project_root).clone()),
                claims: None,
            })
    }

    fn files_on_disk(&self, is_wanted_root: impl Fn(&Arc<Path>) -> bool) -> Option<LocatedFiles> {
        let copy = self
            .on_disk
            .iter()
            .find(|copy| copy.folder.claims.is_some() && is_wanted_root(&copy.root))?;
        Some(LocatedFiles {
            place: Place::Checkout(copy.root.clone()),
            claims: copy.folder.claims.clone(),
        })
    }

    /// Reads the run's folder from the commit with which the run ended. A live run has none.
    fn files_in_last_commit(
        &mut self,
        log: &RunLog,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Option<LocatedFiles> {
        let tip = &log.closing.as_ref()?.tip;
        let path = files::folder(&log.id);
        let root_tree = LoadedTree::of_commit(repo.get()?, tip).ok()?;
        let tree = root_tree.id_at(&path).ok()?;
        Some(LocatedFiles {
            place: Place::Branch {
                name: log.spec.branch.as_str().into(),
                commit: tip.clone(),
            },
            claims: self.committed_claims(&StoredFolder { path, tree }, context, repo),
        })
    }
}

/// Returns the branches that hold the run's unmerged work. `branch` is the run's own branch, unless
/// that has been deleted.
fn branches_holding_work(
    log: &RunLog,
    branch: Option<&Arc<str>>,
    survey: &Survey,
) -> Vec<Arc<str>> {
    let mut branches_holding_work = Vec::from_iter(branch.cloned());
    // Once the run has ended, a branch that was built on it holds its work too.
    if log.ending().is_some_and(Ending::is_final) {
        for copy in survey.refs.copies_of(&log.id) {
            if copy.is_changed_on_branch() && Some(&copy.branch) != branch {
                branches_holding_work.push(copy.branch.clone());
            }
        }
    }
    branches_holding_work.retain(|owner| survey.holds_work(owner));
    branches_holding_work
}

/// Returns whether the run ended with changes besides its own reports, and the base has them.
fn has_reached_base(
    log: &RunLog,
    branch: Option<&Arc<str>>,
    survey: &Survey,
    repo: &LazyRepo,
) -> bool {
    let Some(closing) = log.closing.as_ref().filter(|closing| closing.has_work) else {
        return false;
    };
    let Some(branch) = branch else {
        // The branch has been deleted, so the run's folder on the base is the only sign.
        let copies = survey.refs.copies_of(&log.id);
        return copies.iter().any(BranchCopy::is_on_base);
    };
    let (Some(standing), Some(repo)) = (survey.standing(branch), repo.get()) else {
        return false;
    };
    // The work is merged if the last commit that the branch shares with the base includes it.
    repo.descends(&standing.last_shared_commit, &closing.tip)
}

/// Returns the last lines of a call's log, without the blank ones.
fn last_lines(call_log: &Path) -> Vec<String> {
    let tail = run_dir::tail(call_log, MAX_OUTPUT_BYTES).unwrap_or_default();
    let mut lines: Vec<_> = tail
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(MAX_OUTPUT_LINES)
        .map(str::to_owned)
        .collect();
    lines.reverse();
    lines
}

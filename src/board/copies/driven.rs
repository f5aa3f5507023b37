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
use crate::git::history::StoredFolder;
use crate::git::{LoadedTree, refs};
use crate::model::{Act, Decision, Ending, Place, RunClaims, RunLog, Source};
use crate::record::{files, run_dir};
use crate::rules::driven;
use crate::sources::files::Disk;
use crate::sources::loopstate::{RefreshMode, RunFolder};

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
        let files = self.locate_files(followed, context, repo);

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
            has_lost_pending_work: log
                .pending
                .as_ref()
                .is_some_and(|commit| repo.get().is_some_and(|repo| !repo.has_object(commit))),
            merge: branch.and_then(|branch| survey.merge_preview(branch)),
            branches_holding_work: branches_holding_work(log, branch, survey),
            has_reached_base: has_reached_base(log, branch, context, repo),
            decisions: context.decisions_on(&log.id),
        };
        self.run = Some(Arc::new(driven::assess(log, facts)));
    }

    /// Finds the run's files: in the commit with which it closed, or else in the store, where it
    /// writes them. One that was stored in format 2 may have left them in a checkout.
    fn locate_files(
        &mut self,
        followed: &FollowedRun,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> LocatedFiles {
        let log = &followed.log;
        if let Some(files) = self.committed_files(log, context, repo) {
            return files;
        }
        let root = followed.run_dir.store().records_root();
        let folder = files::folder(&log.id);
        if !root.join(&folder).exists()
            && let Some(copy) = self
                .on_disk
                .iter()
                .find(|copy| copy.folder.claims.is_some())
        {
            return LocatedFiles {
                place: Place::Checkout(copy.root.clone()),
                claims: copy.folder.claims.clone(),
            };
        }
        let mut read = RunFolder::default();
        read.refresh(
            &Disk(&root),
            &log.id,
            &folder,
            RefreshMode::Once,
            context.now,
        );
        LocatedFiles {
            place: Place::Checkout(root.into()),
            claims: read.claims,
        }
    }

    fn committed_files(
        &mut self,
        log: &RunLog,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Option<LocatedFiles> {
        let closing = log.closing.as_ref()?;
        let (name, commit) = match &closing.records {
            Some(records) => (refs::records_ref(&log.id), records),
            None => (log.spec.branch.clone(), &closing.tip),
        };
        let path = files::folder(&log.id);
        let tree = LoadedTree::of_commit(repo.get()?, commit)
            .ok()?
            .id_at(&path)
            .ok()?;
        Some(LocatedFiles {
            place: Place::Branch {
                name: name.into(),
                commit: commit.clone(),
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
    let has_done_nothing = log.standing_attempts().next().is_none() && log.closing.is_some();
    if log.spec.has_adopted_branch && has_done_nothing && log.reworks.is_empty() {
        // The update for which it was started has been undone, so the branch is as it was without it.
        return vec![];
    }
    let mut branches_holding_work = Vec::from_iter(branch.cloned());
    // Once the run has ended, a branch that was built on it holds its work too. A parent answers
    // for the children that land on its branch.
    if log.ending().is_some_and(Ending::is_final) && !log.lands_on_parent() {
        let copies = survey.refs.copies_of(&log.id).iter();
        let with_records = copies
            .filter(|copy| copy.is_changed_on_branch())
            .map(|copy| &copy.branch);
        for other in survey.branches_naming(&log.id).chain(with_records) {
            if !branches_holding_work.contains(other) {
                branches_holding_work.push(other.clone());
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
    context: &ReadContext,
    repo: &LazyRepo,
) -> bool {
    let ReadContext { survey, dirs, .. } = context;
    let Some(closing) = log.closing.as_ref().filter(|closing| closing.has_work) else {
        return false;
    };
    let Some(branch) = branch else {
        // The branch has been deleted, so there is no standing to go by. Most often we did that
        // after merging it, which spares the search of the base's history.
        let is_its_merge = |decision: &Arc<Decision>| {
            matches!(decision.act, Act::Approve { .. })
                && !decision.undone
                && decision.commit.as_ref() == Some(&closing.tip)
        };
        if context.decisions_on(&log.id).iter().any(is_its_merge) {
            return true;
        }
        let (Some(base), Some(repo)) = (&survey.refs.base, repo.get()) else {
            return false;
        };
        return survey
            .refs
            .copies_of(&log.id)
            .iter()
            .any(BranchCopy::is_on_base)
            || base.tips.iter().any(|tip| repo.descends(tip, &closing.tip))
            || repo.has_squashed(dirs, &base.tips, &closing.tip);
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

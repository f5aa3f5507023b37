//! Makes one `Run` of all the copies of a run.
//!
//! A run's folder may lie in several checkouts and on several branches, each at a different stage.
//! The board shows the newest copy, set beside the facts about the run's branches.

mod branches;
mod candidates;
mod driven;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{LazyRepo, ReadContext};
use super::survey::BranchCopy;
use crate::git::history::StoredFolder;
use crate::model::{Place, Run, RunClaims, RunId};
use crate::rules::{gates, runs};
use crate::sources::files::{Committed, Disk, OpenFolder};
use crate::sources::loopstate::{RefreshMode, RunFolder, run_id};
use branches::RunBranches;
use candidates::{CopyPlace, EditCheck, RunCopy};

/// All the copies of one run that have been read, and the `Run` that was made of them.
#[derive(Default)]
pub struct RunCopies {
    on_disk: Vec<DiskCopy>,
    committed_claims_cache: Vec<CommittedClaims>,
    /// The run as the board shows it. It is `None` if no copy turned out to be a run.
    pub run: Option<Arc<Run>>,
    /// The run as a branch's gate must show it, for each branch that does not hold the newest copy.
    for_gates: Vec<(Arc<str>, Arc<Run>)>,
    /// The branch that the run names, if that exists.
    pub named_branch: Option<Arc<str>>,
}

/// A run's folder in one checkout.
struct DiskCopy {
    root: Arc<Path>,
    /// The folder's path in the checkout.
    path: PathBuf,
    folder: RunFolder,
    /// The last comparison with a committed version, unless the folder has changed since.
    edit_check: Option<EditCheck>,
}

/// What one committed version of a run's folder says. That never changes, so it is read only once.
struct CommittedClaims {
    folder: StoredFolder,
    claims: Option<Arc<RunClaims>>,
}

impl RunCopies {
    pub fn is_empty(&self) -> bool {
        self.on_disk.is_empty() && self.run.is_none()
    }

    pub fn has_half_written_files(&self) -> bool {
        self.on_disk
            .iter()
            .any(|copy| copy.folder.has_half_written_file())
    }

    /// Returns each copy on disk, as the root of its checkout and its path in that.
    pub fn folders(&self) -> impl Iterator<Item = (&Arc<Path>, &Path)> {
        self.on_disk
            .iter()
            .map(|copy| (&copy.root, copy.path.as_path()))
    }

    /// Returns the run as the gate of `branch` must show it, if that differs from the newest copy.
    /// A gate shows what would be merged.
    pub fn run_for_branch(&self, branch: &Arc<str>) -> Option<&Arc<Run>> {
        let (_, run) = self.for_gates.iter().find(|(name, _)| name == branch)?;
        Some(run)
    }

    /// Reads the folder at `path` in the checkout `root` again. Returns whether it has changed.
    pub fn read_folder(
        &mut self,
        id: &RunId,
        root: &Arc<Path>,
        path: &Path,
        context: &ReadContext,
    ) -> bool {
        let known_index = self
            .on_disk
            .iter()
            .position(|copy| copy.root == *root && copy.path == path);
        let open_folder = OpenFolder::new(root, path);
        // A folder that cannot be opened is still a run, whose listing will say what is wrong.
        let exists = open_folder.is_ok() || is_folder(&root.join(path));
        if !exists || !context.checkouts.contains_key(root) || !context.dirs.contains(path) {
            if let Some(index) = known_index {
                self.on_disk.remove(index);
            }
            return known_index.is_some();
        }

        let index = known_index.unwrap_or_else(|| self.add_disk_copy(root, path));
        let copy = &mut self.on_disk[index];
        // Two copies may spell the loop's id in different letter case, and each keeps its own.
        let folder_id = run_id(path);
        let id = folder_id.as_ref().unwrap_or(id);
        let ReadContext { mode, now, .. } = *context;
        let has_changed = match &open_folder {
            Ok(open_folder) => copy.folder.refresh(open_folder, id, path, mode, now),
            Err(_) => copy.folder.refresh(&Disk(root), id, path, mode, now),
        };
        if has_changed {
            copy.edit_check = None;
        }
        has_changed
    }

    /// Adds a copy that has not been read yet, and returns its index.
    fn add_disk_copy(&mut self, root: &Arc<Path>, path: &Path) -> usize {
        // Nearly every run has just one copy, and a `Vec` would reserve space for four.
        self.on_disk.reserve_exact(1);
        self.on_disk.push(DiskCopy {
            root: root.clone(),
            path: path.into(),
            folder: RunFolder::default(),
            edit_check: None,
        });
        self.on_disk.len() - 1
    }

    /// Makes the run anew, from the copies as they were last read and the facts in `context`.
    pub fn assess(&mut self, id: &RunId, context: &ReadContext, repo: &LazyRepo) {
        self.run = None;
        self.for_gates = Vec::new();
        self.named_branch = None;
        match context.driven_runs.get(id) {
            Some(followed) => self.assess_driven(followed, context, repo),
            None => self.assess_watched(id, context, repo),
        }
    }

    fn assess_watched(&mut self, id: &RunId, context: &ReadContext, repo: &LazyRepo) {
        let branch_copies = context.survey.refs.copies_of(id);
        self.committed_claims_cache.retain(|committed| {
            branch_copies
                .iter()
                .any(|copy| copy.version.folder == committed.folder)
        });

        let copies = self.candidates(id, branch_copies, context, repo);
        let Some(newest) = candidates::newest(&copies) else {
            return;
        };
        let Some(claims) = self.claims_of(newest, context, repo) else {
            return;
        };
        self.named_branch = self.find_named_branch(&claims, newest, context);
        let branches = self.find_branches(&claims, newest, branch_copies, context, repo);
        self.run = Some(self.make_run(claims, newest, branches.clone(), context, repo));

        for branch_copy in branch_copies {
            let has_gate = branch_copy.is_changed_on_branch()
                && branches.branches_holding_work.contains(&branch_copy.branch);
            let is_newest = newest.tree == Some(branch_copy.version.folder.tree);
            if has_gate
                && !is_newest
                && let Some(run) = self.run_for_gate(branch_copy, &copies, &branches, context, repo)
            {
                self.for_gates.push((branch_copy.branch.clone(), run));
            }
        }
    }

    /// Makes the run that a branch's gate shows, from the copy that the branch holds and from any
    /// edits to that in the branch's checkout.
    fn run_for_gate(
        &mut self,
        branch_copy: &BranchCopy,
        copies: &[RunCopy],
        branches: &RunBranches,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Option<Arc<Run>> {
        let branch = &branch_copy.branch;
        let edited = copies
            .iter()
            .find(|copy| self.branch_checked_out_at(copy, context) == Some(branch))
            .filter(|copy| copy.tree.is_none());
        let branches = RunBranches {
            work_branch: Some(branch.clone()),
            work: context.survey.merge_preview(branch),
            ..branches.clone()
        };

        let mut run_of = |copy: &RunCopy| {
            let claims = self.claims_of(copy, context, repo)?;
            Some(self.make_run(claims, copy, branches.clone(), context, repo))
        };
        let as_committed = run_of(&RunCopy::of_branch(branch_copy));
        let as_edited = edited.and_then(run_of);
        gates::copy_to_show(as_committed, as_edited)
    }

    /// Returns the copy on disk that `copy` stands for, unless it lies only in git.
    fn disk_copy(&self, copy: &RunCopy) -> Option<&DiskCopy> {
        match copy.place {
            CopyPlace::OnDisk { index, .. } => Some(&self.on_disk[index]),
            CopyPlace::InGit(_) => None,
        }
    }

    /// Returns the branch of the checkout in which a copy lies.
    fn branch_checked_out_at<'c>(
        &self,
        copy: &RunCopy,
        context: &'c ReadContext,
    ) -> Option<&'c Arc<str>> {
        let root = &self.disk_copy(copy)?.root;
        context.survey.refs.worktree_at(root)?.branch.as_ref()
    }

    fn claims_of(
        &mut self,
        copy: &RunCopy,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Option<Arc<RunClaims>> {
        match copy.place {
            CopyPlace::OnDisk { index, .. } => self.on_disk[index].folder.claims.clone(),
            CopyPlace::InGit(copy) => self.committed_claims(&copy.version.folder, context, repo),
        }
    }

    fn committed_claims(
        &mut self,
        stored: &StoredFolder,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Option<Arc<RunClaims>> {
        if let Some(committed) = self
            .committed_claims_cache
            .iter()
            .find(|read| read.folder == *stored)
        {
            return committed.claims.clone();
        }

        let files = Committed::folder(repo.get()?, stored).ok()?;
        let id = run_id(&stored.path)?;
        let mut folder = RunFolder::default();
        folder.refresh(&files, &id, &stored.path, RefreshMode::Once, context.now);
        self.committed_claims_cache.push(CommittedClaims {
            folder: stored.clone(),
            claims: folder.claims.clone(),
        });
        folder.claims
    }

    /// Sets one copy's claims beside the facts.
    fn make_run(
        &self,
        claims: Arc<RunClaims>,
        copy: &RunCopy,
        branches: RunBranches,
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Arc<Run> {
        let place = match copy.place {
            CopyPlace::OnDisk { index, .. } => Place::Checkout(self.on_disk[index].root.clone()),
            CopyPlace::InGit(branch_copy) => Place::Branch {
                name: branch_copy.branch.clone(),
                commit: branch_copy.tip.clone(),
            },
        };
        let ledger_row = context.ledger_row(&claims.id, &place, repo);
        let definition = match &claims.harness {
            Some(harness) => Some(harness.definition.clone()),
            None => context.loop_of(&claims.id, &place, repo),
        };
        let disk_copy = self.disk_copy(copy);

        let facts = runs::WatchedRunFacts {
            repo: context.project.index,
            place,
            ledger_row: ledger_row.as_ref(),
            definition,
            changed_at: copy.changed_at,
            concluded_at: disk_copy.and_then(|disk_copy| disk_copy.folder.concluded_at()),
            branches_holding_work: branches.branches_holding_work,
            work_branch: branches.work_branch,
            has_reached_base: branches.has_reached_base,
            work: branches.work,
            decisions: context.decisions_on(&claims.id),
            now: context.now,
            quiet_after: context.project.config.settings.quiet_after(),
        };
        Arc::new(runs::assess(claims, facts))
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}

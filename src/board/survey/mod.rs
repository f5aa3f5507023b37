//! A survey gives the facts that git holds: which branches hold which runs, and how each of those
//! branches stands to the base. This file has the question and the answer, and [`Surveyor`] does
//! the work.

mod surveyor;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::config::RepoSettings;
use crate::git::history::DatedFolder;
use crate::git::refs::{Base, Worktree};
use crate::model::{Merge, ObjectId, Problem, RunId, Time};
use crate::record::RepoStore;
use crate::rules::ownership::BranchStanding;
pub use surveyor::Surveyor;

/// What a survey needs to know that git cannot tell it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SurveyRequest {
    pub settings: RepoSettings,
    /// The branches that runs name. Any other branch matters only if it changes a run.
    pub named_branches: BTreeSet<Arc<str>>,
    /// The tips that the operator has rolled branches back from.
    pub rolled_back: Vec<ObjectId>,
    pub driven: DrivenHere,
}

/// The runs that were driven here. Their events say more than their records do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DrivenHere {
    pub store: Option<RepoStore>,
    /// The [`RunId::branch_key`] of each run that the board is read without.
    pub left_out_keys: Arc<HashSet<String>>,
    /// The paths of the events files that cannot be read whole.
    pub damaged: BTreeSet<String>,
    /// No run was driven here before this time.
    pub since: Option<Time>,
}

impl DrivenHere {
    /// Whether the run has events that can be read whole.
    fn has_events(&self, run: &RunId) -> bool {
        let file_name = run.file_name();
        if self.left_out_keys.contains(RunId::branch_key(&file_name)) {
            return true;
        }
        self.store.as_ref().is_some_and(|store| {
            let path = store.events_file(&file_name);
            path.is_file() && !self.damaged.contains(&*path.to_string_lossy())
        })
    }

    fn leaves_out_run_on(&self, branch: &str) -> bool {
        branch.starts_with(RunId::BRANCH_PREFIX)
            && self.left_out_keys.contains(RunId::branch_key(branch))
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    /// This is the same `Arc` from one survey to the next, for as long as no ref moves.
    pub refs: Arc<RefSurvey>,
    /// The branches, other than the base, that change runs or that runs name.
    pub branches: HashMap<Arc<str>, SurveyedBranch>,
    /// For each run, those of `branches` whose unmerged commits name it.
    branches_naming: HashMap<RunId, BTreeSet<Arc<str>>>,
}

impl Survey {
    fn new(refs: Arc<RefSurvey>, branches: HashMap<Arc<str>, SurveyedBranch>) -> Self {
        let mut branches_naming: HashMap<_, BTreeSet<_>> = HashMap::new();
        for (name, branch) in &branches {
            for run in branch
                .standing
                .iter()
                .flat_map(|standing| &standing.named_runs)
            {
                branches_naming
                    .entry(run.clone())
                    .or_default()
                    .insert(name.clone());
            }
        }
        Self {
            refs,
            branches,
            branches_naming,
        }
    }

    /// Returns the branches that have unmerged commits of a run.
    pub fn branches_naming(&self, run: &RunId) -> impl Iterator<Item = &Arc<str>> {
        self.branches_naming.get(run).into_iter().flatten()
    }

    /// Returns how a branch stands to the base, if that is known.
    pub fn standing(&self, branch: &str) -> Option<&BranchStanding> {
        self.branches.get(branch)?.standing.as_deref()
    }

    /// Returns whether a branch has work that has not reached the base.
    pub fn holds_work(&self, branch: &str) -> bool {
        self.standing(branch)
            .is_some_and(|standing| standing.holds_work)
    }

    /// Returns what merging the branch would mean now.
    pub fn merge_preview(&self, name: &Arc<str>) -> Option<Merge> {
        let base = self.refs.base.as_ref()?;
        let branch = self.branches.get(name)?;
        Some(Merge {
            commits: branch.standing.as_ref()?.incoming.clone(),
            branch: name.clone(),
            tip: branch.tip.clone(),
            base: base.name.clone(),
            base_tip: base.tip.clone(),
        })
    }
}

#[derive(Debug, Clone)]
pub struct SurveyedBranch {
    pub tip: ObjectId,
    pub committed_at: Time,
    /// This is `None` if the branch has no history in common with the base.
    pub standing: Option<Arc<BranchStanding>>,
}

/// The part of a survey that depends on the refs alone, and not on what any run says.
#[derive(Debug, Default)]
pub struct RefSurvey {
    pub base: Option<Base>,
    pub branch_names: HashSet<Arc<str>>,
    pub worktrees: Vec<Worktree>,
    /// The runs in the commit that each worktree has checked out, by the worktree's path.
    runs_at_head: HashMap<Arc<Path>, Arc<CommittedRuns>>,
    /// The copies of each run that the branches hold. The base's come first.
    pub copies: HashMap<RunId, Vec<BranchCopy>>,
    pub problems: Vec<Problem>,
}

/// The folders of some runs in one commit.
type CommittedRuns = HashMap<RunId, DatedFolder>;

/// A run as some branch holds it.
#[derive(Debug, Clone)]
pub struct BranchCopy {
    pub version: DatedFolder,
    pub branch: Arc<str>,
    pub tip: ObjectId,
    pub origin: CopyOrigin,
}

/// How a branch comes to hold a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CopyOrigin {
    /// The branch is the base.
    Base,
    /// The branch changed the run after the last commit that it shares with the base.
    Changed,
    /// The branch merely has it, for example from an older commit of the base. A ref of records
    /// counts as such a branch.
    Inherited,
}

impl BranchCopy {
    pub fn is_changed_on_branch(&self) -> bool {
        self.origin == CopyOrigin::Changed
    }

    pub fn is_on_base(&self) -> bool {
        self.origin == CopyOrigin::Base
    }
}

impl RefSurvey {
    pub fn is_base(&self, branch: &str) -> bool {
        self.base.as_ref().is_some_and(|base| *base.name == *branch)
    }

    pub fn worktree_at(&self, root: &Arc<Path>) -> Option<&Worktree> {
        self.worktrees
            .iter()
            .find(|worktree| worktree.path == *root)
    }

    pub fn copies_of(&self, id: &RunId) -> &[BranchCopy] {
        self.copies.get(id).map_or(&[], Vec::as_slice)
    }

    /// Returns a run's folder in the commit that is checked out at `root`.
    pub fn version_at_head(&self, root: &Path, id: &RunId) -> Option<&DatedFolder> {
        self.runs_at_head.get(root)?.get(id)
    }

    fn add_copies(
        &mut self,
        runs: &CommittedRuns,
        branch: &Arc<str>,
        tip: &ObjectId,
        origin: CopyOrigin,
    ) {
        for (id, version) in runs {
            // Nearly every run has just one copy, and there may be ten thousand runs.
            let copies = self
                .copies
                .entry(id.clone())
                .or_insert_with(|| Vec::with_capacity(1));
            // Many branches may have inherited the same version, and one of them is enough.
            let is_same = |copy: &BranchCopy| copy.version.folder == version.folder;
            if origin == CopyOrigin::Changed || !copies.iter().any(is_same) {
                copies.push(BranchCopy {
                    version: version.clone(),
                    branch: branch.clone(),
                    tip: tip.clone(),
                    origin,
                });
            }
        }
    }
}

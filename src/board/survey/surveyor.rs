//! Makes surveys, and remembers its work so that each costs only what has changed since the last.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::{
    CommittedRuns, CopyOrigin, DrivenHere, RefSurvey, Survey, SurveyRequest, SurveyedBranch,
};
use crate::config::{REPO_SETTINGS, RepoSettings, StateDirs};
use crate::git::history::{self, FolderDates, Parents};
use crate::git::refs::{self, Base, Branches, Worktree};
use crate::git::{LoadedCommit, Location, Repo, SquashSearch, edits, hooks};
use crate::model::{Audit, Commit, Flag, ObjectId, Problem, RunId};
use crate::rules::authorship;
use crate::rules::ownership::BranchStanding;
use crate::sources::loopstate::run_id;
use crate::{Result, audit, proof};

/// Surveys one repository, again and again.
#[derive(Default)]
pub struct Surveyor {
    last: Option<CachedRefSurvey>,
    dates: FolderDates,
    /// The standings of branches, by the branch's tip and the base's tips.
    standings: HashMap<(ObjectId, Vec<ObjectId>), Arc<BranchStanding>>,
    squash_searches: HashMap<CommitRange, SquashSearch>,
    audits: HashMap<CommitRange, Arc<Audit>>,
    hazards: HashMap<CommitRange, Vec<Flag>>,
}

/// The commits of a branch after `since`, up to `tip`.
#[derive(PartialEq, Eq, Hash)]
struct CommitRange {
    since: ObjectId,
    tip: ObjectId,
}

impl CommitRange {
    fn new(since: &ObjectId, tip: &ObjectId) -> Self {
        Self {
            since: since.clone(),
            tip: tip.clone(),
        }
    }
}

/// Everything that a [`RefSurvey`] depends on.
#[derive(PartialEq)]
struct SurveyInputs {
    branches: Branches,
    /// The records of runs that were driven elsewhere, and the commits that hold them.
    records: Vec<(RunId, ObjectId)>,
    driven: DrivenHere,
    worktrees: Vec<Worktree>,
    settings: RepoSettings,
    rolled_back: Vec<ObjectId>,
}

/// A [`RefSurvey`], which can be used again for as long as its inputs stay the same.
struct CachedRefSurvey {
    inputs: SurveyInputs,
    refs: Arc<RefSurvey>,
    /// The branches that own a run.
    branches_holding_work: Vec<Arc<str>>,
}

impl Surveyor {
    /// Surveys the repository. If git cannot be read, the survey holds only that problem.
    pub fn survey(&mut self, location: &Location, request: &SurveyRequest) -> Survey {
        if location.common_dir.is_none() {
            return Survey::default();
        }
        let survey = location
            .open()
            .and_then(|repo| self.try_survey(&repo, request));
        survey.unwrap_or_else(|error| Survey {
            refs: Arc::new(RefSurvey {
                problems: vec![Problem::new(&location.root, error)],
                ..RefSurvey::default()
            }),
            ..Survey::default()
        })
    }

    fn try_survey(&mut self, repo: &Repo, request: &SurveyRequest) -> Result<Survey> {
        let inputs = SurveyInputs {
            branches: refs::branches_where(repo, |name| {
                !request.driven.leaves_out_run_on(name) || request.named_branches.contains(name)
            })?,
            records: refs::records(repo, |run| !request.driven.has_events(run))?,
            driven: request.driven.clone(),
            worktrees: refs::worktrees(repo)?,
            settings: request.settings.clone(),
            rolled_back: request.rolled_back.clone(),
        };
        let cached = match self.last.take() {
            Some(last) if last.inputs == inputs => last,
            last => {
                // All that is remembered depends on the settings, which name the state folders.
                if last.is_some_and(|last| last.inputs.settings != inputs.settings) {
                    *self = Self::default();
                }
                self.survey_refs(repo, inputs)?
            }
        };

        let mut branches = HashMap::new();
        for name in cached
            .branches_holding_work
            .iter()
            .chain(&request.named_branches)
        {
            if !cached.refs.is_base(name)
                && let Some(branch) = self.survey_branch(repo, &cached, name)
            {
                branches.insert(name.clone(), branch);
            }
        }

        let refs = cached.refs.clone();
        self.last = Some(cached);
        Ok(Survey::new(refs, branches))
    }

    /// Returns `None` if there is no such branch.
    fn survey_branch(
        &mut self,
        repo: &Repo,
        cached: &CachedRefSurvey,
        name: &str,
    ) -> Option<SurveyedBranch> {
        let CachedRefSurvey { inputs, refs, .. } = cached;
        let tips = inputs.branches.get(name)?;
        let tip = tips.current(repo, &inputs.rolled_back)?;

        let committed_at = LoadedCommit::load(repo, &tip).map(|commit| commit.time().to_utc());
        let dirs = &inputs.settings.state_dirs;
        let standing = refs
            .base
            .as_ref()
            .and_then(|base| self.standing(repo, dirs, base, &tip).ok()?);
        Some(SurveyedBranch {
            tip,
            committed_at: committed_at.unwrap_or_default(),
            standing,
        })
    }

    /// Finds the runs that each branch and each worktree's commit holds.
    fn survey_refs(&mut self, repo: &Repo, inputs: SurveyInputs) -> Result<CachedRefSurvey> {
        let dirs = &inputs.settings.state_dirs;
        let mut survey = RefSurvey {
            branch_names: inputs.branches.keys().cloned().collect(),
            worktrees: inputs.worktrees.clone(),
            ..RefSurvey::default()
        };
        match refs::base(repo, &inputs.branches, inputs.settings.base.as_deref()) {
            Ok(base) => survey.base = base,
            Err(error) => {
                let problem = Problem::new(Path::new(REPO_SETTINGS), error);
                survey.problems.push(problem);
            }
        }
        // A standing against an earlier state of the base is of no more use.
        let base_tips = survey.base.as_ref().map(|base| &base.tips);
        self.standings
            .retain(|(_, tips), _| Some(tips) == base_tips);

        self.add_base_and_heads(repo, &inputs, &mut survey)?;

        let mut branches_holding_work = Vec::new();
        for (name, tips) in &inputs.branches {
            if survey.is_base(name) || inputs.driven.leaves_out_run_on(name) {
                continue;
            }
            let Some(tip) = tips.current(repo, &inputs.rolled_back) else {
                continue;
            };
            match self.add_branch(repo, dirs, &mut survey, name, &tip) {
                Ok(true) => branches_holding_work.push(name.clone()),
                Ok(false) => {
                    let base = survey.base.as_ref();
                    if base
                        .is_some_and(|base| carries_driven_work(repo, &inputs.driven, base, &tip))
                    {
                        branches_holding_work.push(name.clone());
                    }
                }
                Err(error) => {
                    let problem = Problem::new(Path::new(&refs::local_ref(name)), error);
                    survey.problems.push(problem);
                }
            }
            // A remote that has diverged from the local branch may hold further runs.
            for remote_tip in tips.remotes_not_in(repo, &tip) {
                if let Ok(runs) = self.changed_runs(repo, dirs, Some(&tip), &remote_tip) {
                    survey.add_copies(&runs, name, &remote_tip, CopyOrigin::Inherited);
                }
            }
        }

        for (id, commit) in &inputs.records {
            // A ref that holds no readable records is passed over like a branch without runs.
            if let Ok(mut runs) = self.changed_runs(repo, dirs, None, commit) {
                runs.retain(|held, _| held == id);
                survey.add_copies(
                    &runs,
                    &refs::records_ref(id).into(),
                    commit,
                    CopyOrigin::Inherited,
                );
            }
        }

        Ok(CachedRefSurvey {
            inputs,
            refs: Arc::new(survey),
            branches_holding_work,
        })
    }

    /// Lists all the runs of the base, and of the commit that each worktree has checked out. Those
    /// are often the same commit, which is listed only once.
    fn add_base_and_heads(
        &mut self,
        repo: &Repo,
        inputs: &SurveyInputs,
        survey: &mut RefSurvey,
    ) -> Result<()> {
        let base = survey.base.clone();
        let base_tips = base.iter().flat_map(|base| &base.tips);
        let heads = inputs
            .worktrees
            .iter()
            .filter_map(|worktree| worktree.head.as_ref());

        let mut runs_by_commit = HashMap::new();
        for commit in base_tips.chain(heads) {
            if let Entry::Vacant(entry) = runs_by_commit.entry(commit) {
                let runs = self.changed_runs(repo, &inputs.settings.state_dirs, None, commit)?;
                entry.insert(Arc::new(runs));
            }
        }

        for worktree in &inputs.worktrees {
            if let Some(head) = &worktree.head {
                let runs = runs_by_commit[head].clone();
                survey.runs_at_head.insert(worktree.path.clone(), runs);
            }
        }
        if let Some(base) = &base {
            for tip in &base.tips {
                survey.add_copies(&runs_by_commit[tip], &base.name, tip, CopyOrigin::Base);
            }
        }
        Ok(())
    }

    /// Adds the runs in which a branch differs from the base. Returns whether it owns any of them.
    fn add_branch(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        survey: &mut RefSurvey,
        name: &Arc<str>,
        tip: &ObjectId,
    ) -> Result<bool> {
        let base = survey.base.as_ref();
        let differing = self.changed_runs(repo, dirs, base.map(|base| &base.tip), tip)?;
        if differing.is_empty() {
            return Ok(false);
        }

        let fork = base.and_then(|base| history::latest_fork(repo, &base.tips, tip));
        let mut owned = self.changed_runs(repo, dirs, fork.as_ref(), tip)?;
        // A squash may have landed some of those runs since the fork. The search for one is the
        // costly part, and a branch that has changed no run needs none.
        if !owned.is_empty()
            && let Some(base) = base
            && let Some(standing) = self.standing(repo, dirs, base, tip)?
        {
            owned = self.changed_runs(repo, dirs, Some(&standing.last_shared_commit), tip)?;
        }
        owned.retain(|id, _| differing.contains_key(id));

        survey.add_copies(&owned, name, tip, CopyOrigin::Changed);
        survey.add_copies(&differing, name, tip, CopyOrigin::Inherited);
        Ok(!owned.is_empty())
    }

    /// Returns the runs that `tip` adds to `since` or changes. Without `since`, that is all of them.
    fn changed_runs(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        since: Option<&ObjectId>,
        tip: &ObjectId,
    ) -> Result<CommittedRuns> {
        Ok(self
            .dates
            .changed_folders(repo, dirs, since, tip)?
            .filter_map(|version| Some((run_id(&version.folder.path)?, version)))
            .collect())
    }

    /// Returns how the branch at `tip` stands to the base, or `None` if they share no history.
    fn standing(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        base: &Base,
        tip: &ObjectId,
    ) -> Result<Option<Arc<BranchStanding>>> {
        let key = (tip.clone(), base.tips.clone());
        if let Some(standing) = self.standings.get(&key) {
            return Ok(Some(standing.clone()));
        }
        let Some(fork) = history::latest_fork(repo, &base.tips, tip) else {
            return Ok(None);
        };

        let landed = self
            .squash_searches
            .entry(CommitRange::new(&fork, tip))
            .or_default()
            .latest_landed(repo, dirs, &base.tips, &fork, tip)?;
        // If the fork is not on the base's own line, it came into the base by a merge.
        let starts_from = |base_tip| history::is_on_first_parent_line(repo, &fork, base_tip);
        let was_merged = landed.is_some() || !base.tips.iter().any(starts_from);
        let shared = landed.unwrap_or(fork.clone());

        let work = edits::work_between(repo, dirs, &shared, tip)?;
        let audit = self
            .audits
            .entry(CommitRange::new(&shared, tip))
            .or_insert_with(|| Arc::new(audit::of_edits(repo, &work)));
        let incoming = repo.commits_between(&base.tip, tip)?;
        let mut hazards = Vec::new();
        let mut is_behind = false;
        let mut has_conflicts = false;
        if !work.is_empty() {
            // The way to an old branch's fork is long, so it is not walked again without need.
            let local_fork = match base.tips[..] {
                [_] => fork,
                _ => repo.fork_point(&base.tip, tip)?,
            };
            is_behind = repo.work_differs(dirs, &local_fork, &base.tip)?;
            has_conflicts = is_behind
                && !repo
                    .conflicts(dirs, &local_fork, &base.tip, tip)?
                    .is_empty();
            hazards = match self.hazards.entry(CommitRange::new(&local_fork, tip)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(entry) => {
                    entry.insert(proof::hazards(repo, dirs, &incoming)?).clone()
                }
            };
        }
        let standing = Arc::new(BranchStanding {
            named_runs: runs_named_by(repo, &incoming),
            is_behind,
            has_conflicts,
            hazards,
            last_shared_at: LoadedCommit::load(repo, &shared)?.time().to_utc(),
            was_merged,
            first_unmerged_at: history::first_authored_after(repo, &shared, tip)?,
            audit: audit.clone(),
            holds_work: !work.is_empty(),
            changes_hooks: hooks::are_changed_by(repo, &work),
            incoming: incoming.into(),
            last_shared_commit: shared,
        });
        self.standings.insert(key, standing.clone());
        Ok(Some(standing))
    }
}

fn runs_named_by(repo: &Repo, commits: &[Commit]) -> BTreeSet<RunId> {
    let mut runs = BTreeSet::new();
    for commit in commits {
        runs.extend(authorship::runs(
            &repo.commit_message(&commit.id).unwrap_or_default(),
        ));
    }
    runs
}

/// Whether this is a driven run's branch, under any name, or the operator has built it on one.
fn carries_driven_work(repo: &Repo, driven: &DrivenHere, base: &Base, tip: &ObjectId) -> bool {
    // Old branches are many, and the way from each to the base is long.
    let is_recent = LoadedCommit::load(repo, tip).is_ok_and(|commit| {
        driven
            .since
            .is_some_and(|since| commit.time().to_utc() >= since)
    });
    if !is_recent {
        return false;
    }
    let unmerged = repo.commits_beyond(&Vec::from_iter(&base.tips), tip, Parents::All);
    !runs_named_by(repo, &unmerged.unwrap_or_default()).is_empty()
}

//! The facts that git holds: which branches hold which runs, and how each stands to the base.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Repository};

use crate::Result;
use crate::config::{RepoSettings, StateDirs};
use crate::git::history::{self, Dates, Parents, StoredFolder};
use crate::git::refs::{self, Base, Branches, Worktree};
use crate::git::work::{self, Landing};
use crate::git::{self, Location};
use crate::model::{Audit, Merge, ObjectId, Problem, RunId, Time};
use crate::rules::ownership::Standing;
use crate::sources::loopstate::run_id;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ask {
    pub settings: RepoSettings,
    /// Branches that runs name. Any other matters only if it changes a run.
    pub named: BTreeSet<Arc<str>>,
    pub rolled_back: Vec<ObjectId>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub folder: StoredFolder,
    pub committed_at: Time,
}

pub type Listing = HashMap<RunId, Stored>;

/// A run as some branch holds it.
#[derive(Debug, Clone)]
pub struct Held {
    pub stored: Stored,
    pub branch: Arc<str>,
    pub tip: ObjectId,
    pub is_base: bool,
    /// The branch changed it after the last commit that it shares with the base.
    pub is_own: bool,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub tip: ObjectId,
    pub committed_at: Time,
    /// `None` where it has no history in common with the base.
    pub standing: Option<Arc<Standing>>,
}

/// What depends on the refs alone.
#[derive(Debug, Default)]
pub struct Holdings {
    pub base: Option<Base>,
    pub names: HashSet<Arc<str>>,
    pub worktrees: Vec<Worktree>,
    /// What each worktree's HEAD holds.
    pub heads: HashMap<Arc<Path>, Arc<Listing>>,
    pub copies: HashMap<RunId, Vec<Held>>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub holdings: Arc<Holdings>,
    /// The branches, other than the base, that change runs or that runs name.
    pub branches: HashMap<Arc<str>, Branch>,
}

impl Survey {
    /// What merging the branch would mean now.
    pub fn merge(&self, name: &Arc<str>) -> Option<Merge> {
        let (base, branch) = (self.holdings.base.as_ref()?, self.branches.get(name)?);
        let commits = branch.standing.as_ref()?.incoming.clone();
        Some(Merge {
            branch: name.clone(),
            tip: branch.tip.clone(),
            base: base.name.clone(),
            base_tip: base.tip.into(),
            commits,
        })
    }
}

/// Remembers its work, so that a survey costs only what has changed since the last.
#[derive(Default)]
pub struct Surveyor {
    last: Option<(Seen, Arc<Holdings>, Vec<Arc<str>>)>,
    dates: Dates,
    standings: HashMap<(Oid, Vec<Oid>), Option<Arc<Standing>>>,
    landings: HashMap<(Oid, Oid), Landing>,
    audits: HashMap<(Oid, Oid), Arc<Audit>>,
}

#[derive(PartialEq)]
struct Seen {
    branches: Branches,
    worktrees: Vec<Worktree>,
    settings: RepoSettings,
    rolled_back: Vec<Oid>,
}

impl Surveyor {
    pub fn survey(&mut self, location: &Location, ask: &Ask) -> Survey {
        if location.common_dir.is_none() {
            return Survey::default();
        }
        location
            .open()
            .and_then(|repo| self.try_survey(&repo, ask))
            .unwrap_or_else(|error| {
                let holdings = Holdings {
                    problems: vec![Problem::new(&location.root, error)],
                    ..Holdings::default()
                };
                Survey {
                    holdings: holdings.into(),
                    ..Survey::default()
                }
            })
    }

    fn try_survey(&mut self, repo: &Repository, ask: &Ask) -> Result<Survey> {
        let seen = Seen {
            branches: refs::branches(repo)?,
            worktrees: refs::worktrees(repo)?,
            settings: ask.settings.clone(),
            rolled_back: ask
                .rolled_back
                .iter()
                .filter_map(|id| git::oid(repo, id).ok())
                .collect(),
        };
        let (holdings, owners) = match self.last.take() {
            Some((last, holdings, owners)) if last == seen => (holdings, owners),
            last => {
                if last.is_some_and(|(last, ..)| last.settings != seen.settings) {
                    *self = Self::default();
                }
                self.holdings(repo, &seen)?
            }
        };
        let (dirs, mut branches) = (&seen.settings.state_dirs, HashMap::new());
        for name in owners.iter().chain(&ask.named).filter(|name| {
            holdings
                .base
                .as_ref()
                .is_none_or(|base| base.name != **name)
        }) {
            let Some(tip) = seen
                .branches
                .get(name)
                .and_then(|tips| tips.current(repo, &seen.rolled_back))
            else {
                continue;
            };
            let committed_at = repo
                .find_commit(tip)
                .map(|commit| git::time_of(commit.time()))
                .unwrap_or_default();
            let standing = holdings
                .base
                .as_ref()
                .and_then(|base| self.standing(repo, dirs, base, tip).ok()?);
            branches.insert(
                name.clone(),
                Branch {
                    tip: tip.into(),
                    committed_at,
                    standing,
                },
            );
        }
        self.last = Some((seen, holdings.clone(), owners));
        Ok(Survey { holdings, branches })
    }

    /// Also returns the branches that own runs.
    fn holdings(
        &mut self,
        repo: &Repository,
        seen: &Seen,
    ) -> Result<(Arc<Holdings>, Vec<Arc<str>>)> {
        let dirs = &seen.settings.state_dirs;
        let mut holdings = Holdings {
            names: seen.branches.keys().cloned().collect(),
            worktrees: seen.worktrees.clone(),
            ..Holdings::default()
        };
        match refs::base(repo, &seen.branches, seen.settings.base.as_deref()) {
            Ok(base) => holdings.base = base,
            Err(error) => holdings
                .problems
                .push(Problem::new(Path::new(crate::config::REPO_SETTINGS), error)),
        }
        let base = holdings.base.clone();
        self.standings
            .retain(|(_, tips), _| base.as_ref().is_some_and(|base| base.tips == *tips));
        let base_tips = base.iter().flat_map(|base| &base.tips).copied();
        let mut listings = HashMap::new();
        for tip in base_tips.chain(seen.worktrees.iter().filter_map(|worktree| worktree.head)) {
            if let Entry::Vacant(unlisted) = listings.entry(tip) {
                unlisted.insert(Arc::new(self.listing(repo, dirs, None, tip)?));
            }
        }
        holdings.heads = seen
            .worktrees
            .iter()
            .filter_map(|tree| Some((tree.path.clone(), listings[&tree.head?].clone())))
            .collect();
        for (base, tip) in base
            .iter()
            .flat_map(|base| base.tips.iter().map(move |tip| (base, *tip)))
        {
            holdings.add(&listings[&tip], &base.name, tip, true, false);
        }
        let mut owners = Vec::new();
        for (name, tips) in seen
            .branches
            .iter()
            .filter(|(name, _)| base.as_ref().is_none_or(|base| base.name != **name))
        {
            let Some(tip) = tips.current(repo, &seen.rolled_back) else {
                continue;
            };
            match self.add_branch(repo, dirs, &mut holdings, name, tip) {
                Ok(owns_runs) => owners.extend(owns_runs.then(|| name.clone())),
                Err(error) => holdings
                    .problems
                    .push(Problem::new(Path::new(&refs::local_ref(name)), error)),
            }
            // A remote that has parted from the local branch may hold runs of its own.
            for other in tips
                .remote
                .iter()
                .filter(|other| !git::contains(repo, tip, **other))
            {
                let listing = self
                    .listing(repo, dirs, Some(tip), *other)
                    .unwrap_or_default();
                holdings.add(&listing, name, *other, false, false);
            }
        }
        Ok((holdings.into(), owners))
    }

    /// Returns whether the branch owns any run.
    fn add_branch(
        &mut self,
        repo: &Repository,
        dirs: &StateDirs,
        holdings: &mut Holdings,
        name: &Arc<str>,
        tip: Oid,
    ) -> Result<bool> {
        let base = holdings.base.clone();
        let differing = self.listing(repo, dirs, base.as_ref().map(|base| base.tip), tip)?;
        if differing.is_empty() {
            return Ok(false);
        }
        // The search for a squash is the costly part, and a branch that changes no run needs none.
        let fork = base
            .as_ref()
            .and_then(|base| history::fork(repo, &base.tips, tip));
        let mut own = self.listing(repo, dirs, fork, tip)?;
        if let Some(base) = base.filter(|_| !own.is_empty())
            && let Some(standing) = self.standing(repo, dirs, &base, tip)?
        {
            own = self.listing(repo, dirs, Some(git::oid(repo, &standing.shared)?), tip)?;
        }
        own.retain(|id, _| differing.contains_key(id));
        holdings.add(&own, name, tip, false, true);
        holdings.add(&differing, name, tip, false, false);
        Ok(!own.is_empty())
    }

    /// The runs at `tip` that `since` lacks or has otherwise.
    fn listing(
        &mut self,
        repo: &Repository,
        dirs: &StateDirs,
        since: Option<Oid>,
        tip: Oid,
    ) -> Result<Listing> {
        let tree = |commit| repo.find_commit(commit)?.tree();
        let folders = history::changed_folders(
            repo,
            dirs,
            since.map(tree).transpose()?.as_ref(),
            &tree(tip)?,
        );
        let times = self.dates.of(repo, dirs, tip, &folders)?;
        let stored = folders
            .into_iter()
            .zip(times)
            .map(|(folder, committed_at)| Stored {
                folder,
                committed_at,
            });
        Ok(stored
            .filter_map(|stored| Some((run_id(&stored.folder.path)?, stored)))
            .collect())
    }

    fn standing(
        &mut self,
        repo: &Repository,
        dirs: &StateDirs,
        base: &Base,
        tip: Oid,
    ) -> Result<Option<Arc<Standing>>> {
        let key = (tip, base.tips.clone());
        if let Some(known) = self.standings.get(&key) {
            return Ok(known.clone());
        }
        let Some(fork) = history::fork(repo, &base.tips, tip) else {
            return Ok(None);
        };
        let landed = self
            .landings
            .entry((fork, tip))
            .or_default()
            .search(repo, dirs, &base.tips, fork, tip)?;
        let shared = repo.find_commit(landed.unwrap_or(fork))?;
        let work = work::work(repo, dirs, &shared.tree()?, &repo.find_commit(tip)?.tree()?)?;
        let audit = self
            .audits
            .entry((shared.id(), tip))
            .or_insert_with(|| git::audit::of_edits(repo, &work).into())
            .clone();
        let hooks = git::merge::hooks_in_checkout(repo);
        let later = history::between(repo, &[shared.id()], tip, Parents::All)?;
        let on_main_line = |base: &Oid| {
            let since = history::between(repo, &[fork], *base, Parents::First).unwrap_or_default();
            since
                .last()
                .map_or(Some(*base), |oldest| oldest.parent_ids().next())
                == Some(fork)
        };
        let standing = Some(Arc::new(Standing {
            shared: shared.id().into(),
            shared_at: git::time_of(shared.time()),
            was_merged: landed.is_some() || !base.tips.iter().any(on_main_line),
            resumed_at: later
                .iter()
                .map(|commit| git::time_of(commit.author().when()))
                .min(),
            audit,
            holds_work: !work.is_empty(),
            changes_hooks: work
                .iter()
                .any(|edit| work::is_hook(&edit.path, hooks.as_deref())),
            incoming: history::between(repo, &[base.tip], tip, Parents::All)?
                .iter()
                .map(history::describe)
                .collect(),
        }));
        self.standings.insert(key, standing.clone());
        Ok(standing)
    }
}

impl Holdings {
    fn add(&mut self, listing: &Listing, branch: &Arc<str>, tip: Oid, is_base: bool, is_own: bool) {
        let tip = ObjectId::from(tip);
        for (id, stored) in listing {
            let copies = self
                .copies
                .entry(id.clone())
                .or_insert_with(|| Vec::with_capacity(1));
            // Many branches may have inherited the same copy, and one of them is enough.
            if is_own
                || copies
                    .iter()
                    .all(|copy| copy.stored.folder != stored.folder)
            {
                copies.push(Held {
                    stored: stored.clone(),
                    branch: branch.clone(),
                    tip: tip.clone(),
                    is_base,
                    is_own,
                });
            }
        }
    }
}

//! One run may lie in several checkouts and on several branches. This picks the newest copy, and
//! works out which branches the run vouches for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;
use git2::Oid;

use super::context::{Context, LazyRepo};
use super::survey::{Held, Stored};
use crate::git::history::StoredFolder;
use crate::git::refs::Worktree;
use crate::model::{Merge, Place, Run, RunClaims, RunId, Time};
use crate::rules::{gates, ownership, runs};
use crate::sources::files::{Committed, Disk, OpenFolder, Store};
use crate::sources::loopstate::{Purpose, RunFolder};

/// Git writes a folder's files out within this long of each other.
const CHECKOUT_SPAN: TimeDelta = TimeDelta::seconds(2);

struct OnDisk {
    root: Arc<Path>,
    path: PathBuf,
    folder: RunFolder,
    /// The committed tree that it was compared with, and its newest file that differs.
    compared: Option<(Oid, Option<Time>)>,
}

/// Everything known of one run id.
#[derive(Default)]
pub struct Slot {
    on_disk: Vec<OnDisk>,
    in_git: Vec<(StoredFolder, Option<Arc<RunClaims>>)>,
    pub run: Option<Arc<Run>>,
    /// For a branch whose own copy is not the newest: its gate must show what it would merge.
    pub on_branch: Vec<(Arc<str>, Arc<Run>)>,
    /// The existing branch that the run names.
    pub named: Option<Arc<str>>,
}

#[derive(Clone)]
struct Copy<'a> {
    lies: Lies<'a>,
    time: Time,
    /// The committed tree, where the copy is nothing but that.
    tree: Option<Oid>,
    /// It is new work, not something inherited. That settles a tie in time.
    is_new: bool,
}

#[derive(Clone, Copy)]
enum Lies<'a> {
    OnDisk { at: usize, is_tracked: bool },
    InGit(&'a Held),
}

impl<'a> Copy<'a> {
    fn in_git(held: &'a Held) -> Self {
        Self {
            lies: Lies::InGit(held),
            time: held.stored.committed_at,
            tree: Some(held.stored.folder.tree),
            is_new: held.is_own,
        }
    }
}

fn newest<'c, 'a>(copies: impl Iterator<Item = &'c Copy<'a>>) -> Option<&'c Copy<'a>> {
    // Of equals the first stands: the disk, then the base.
    copies.min_by_key(|copy| std::cmp::Reverse((copy.time, copy.is_new)))
}

impl Slot {
    pub fn is_empty(&self) -> bool {
        self.on_disk.is_empty() && self.run.is_none()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.on_disk.iter().any(|copy| copy.folder.is_in_doubt())
    }

    pub fn folders(&self) -> impl Iterator<Item = (&Arc<Path>, &Path)> {
        self.on_disk
            .iter()
            .map(|copy| (&copy.root, copy.path.as_path()))
    }

    /// Reads one folder on disk again. Returns whether it changed.
    pub fn look(&mut self, id: &RunId, root: &Arc<Path>, path: &Path, context: &Context) -> bool {
        let known = self
            .on_disk
            .iter()
            .position(|copy| copy.root == *root && copy.path == path);
        let opened = OpenFolder::new(root, path);
        // A folder that cannot be opened is still a run, whose listing will say what is wrong.
        let is_there = opened.is_ok()
            || root
                .join(path)
                .symlink_metadata()
                .is_ok_and(|meta| meta.is_dir());
        if !(is_there && context.checkouts.contains_key(root) && context.dirs.hold(path)) {
            return known.map(|at| self.on_disk.remove(at)).is_some();
        }
        let at = known.unwrap_or_else(|| {
            self.on_disk.reserve_exact(1);
            self.on_disk.push(OnDisk {
                root: root.clone(),
                path: path.into(),
                folder: RunFolder::default(),
                compared: None,
            });
            self.on_disk.len() - 1
        });
        let copy = &mut self.on_disk[at];
        let own_id = crate::sources::loopstate::run_id(path);
        let (id, purpose, now) = (own_id.as_ref().unwrap_or(id), context.purpose, context.now);
        let changed = match &opened {
            Ok(opened) => copy.folder.refresh(opened, id, path, purpose, now),
            Err(_) => copy.folder.refresh(&Disk(root), id, path, purpose, now),
        };
        copy.compared = copy.compared.filter(|_| !changed);
        changed
    }

    pub fn assess(&mut self, id: &RunId, context: &Context, repo: &LazyRepo) {
        if let Some(followed) = context.drives.get(id) {
            self.in_git.drain(..self.in_git.len().saturating_sub(1));
            return self.assess_driven(followed, context, repo);
        }
        let held = context
            .survey
            .holdings
            .copies
            .get(id)
            .map_or(&[][..], Vec::as_slice);
        self.in_git
            .retain(|(folder, _)| held.iter().any(|copy| copy.stored.folder == *folder));
        let copies = self.copies(id, held, context, repo);
        (self.run, self.on_branch, self.named) = (None, vec![], None);
        let Some(best) = newest(copies.iter()) else {
            return;
        };
        let Some(claims) = self.claims(best, context, repo) else {
            return;
        };
        self.named = self.named_branch(&claims, best, context);
        let ties = self.ties(&claims, best, held, context, repo);
        let run = self.run_of(claims, best, ties.clone(), context, repo);
        for own in held
            .iter()
            .filter(|copy| copy.is_own && ties.owners.contains(&copy.branch))
        {
            let committed = Copy::in_git(own);
            if best.tree == committed.tree {
                continue;
            }
            let is_beside = |copy: &&Copy| match copy.lies {
                Lies::OnDisk { at, .. } => checked_out(&self.on_disk[at].root, context)
                    .is_some_and(|tree| tree.branch.as_ref() == Some(&own.branch)),
                Lies::InGit(_) => false,
            };
            let edited = copies
                .iter()
                .find(is_beside)
                .filter(|copy| copy.tree.is_none());
            let ties = Ties {
                work_branch: Some(own.branch.clone()),
                work: context.survey.merge(&own.branch),
                ..ties.clone()
            };
            let mut read = |copy: &Copy| {
                let claims = self.claims(copy, context, repo)?;
                Some(self.run_of(claims, copy, ties.clone(), context, repo))
            };
            let shown = gates::copy_to_show(read(&committed), edited.and_then(read));
            self.on_branch
                .extend(shown.map(|shown| (own.branch.clone(), shown)));
        }
        self.run = Some(run);
    }

    fn copies<'a>(
        &mut self,
        id: &RunId,
        held: &'a [Held],
        context: &Context,
        repo: &LazyRepo,
    ) -> Vec<Copy<'a>> {
        let (mut copies, mut superseded) = (Vec::new(), Vec::new());
        let several = self.on_disk.len() > 1;
        for (at, copy) in self
            .on_disk
            .iter_mut()
            .enumerate()
            .filter(|(_, copy)| copy.folder.claims.is_some())
        {
            let head = context
                .survey
                .holdings
                .heads
                .get(&copy.root)
                .and_then(|listing| listing.get(id));
            let head =
                head.filter(|stored| stored.folder.path.as_os_str() == copy.path.as_os_str());
            let lies = Lies::OnDisk {
                at,
                is_tracked: head.is_some(),
            };
            let Some(head) = head else {
                let made = || {
                    Some(
                        copy.root
                            .join(&copy.path)
                            .metadata()
                            .ok()?
                            .modified()
                            .ok()?
                            .into(),
                    )
                };
                let time = copy
                    .folder
                    .written()
                    .map(|(_, last)| last)
                    .or_else(made)
                    .unwrap_or_default();
                copies.push(Copy {
                    lies,
                    time,
                    tree: None,
                    is_new: true,
                });
                continue;
            };
            let tree = head.folder.tree;
            superseded.push(tree);
            let is_at_stake =
                context.decisions.contains_key(id) || held.iter().any(|other| other.is_own);
            let contested =
                several || is_at_stake || held.iter().any(|other| other.stored.folder.tree != tree);
            copies.push(match copy.edited_at(head, contested, repo) {
                Some(time) => Copy {
                    lies,
                    time,
                    tree: None,
                    is_new: true,
                },
                None => {
                    let is_new = held
                        .iter()
                        .any(|other| other.is_own && other.stored.folder.tree == tree);
                    Copy {
                        lies,
                        time: head.committed_at,
                        tree: Some(tree),
                        is_new,
                    }
                }
            });
        }
        let others = held
            .iter()
            .filter(|copy| !superseded.contains(&copy.stored.folder.tree));
        copies.extend(others.map(Copy::in_git));
        copies
    }

    fn claims(
        &mut self,
        copy: &Copy,
        context: &Context,
        repo: &LazyRepo,
    ) -> Option<Arc<RunClaims>> {
        match copy.lies {
            Lies::OnDisk { at, .. } => self.on_disk[at].folder.claims.clone(),
            Lies::InGit(held) => self.stored_account(&held.stored.folder, context, repo),
        }
    }

    /// Each with the checkout in which it lies.
    pub(super) fn accounts_on_disk(&self) -> impl Iterator<Item = (&Arc<Path>, &Arc<RunClaims>)> {
        self.on_disk
            .iter()
            .filter_map(|copy| Some((&copy.root, copy.folder.claims.as_ref()?)))
    }

    pub(super) fn stored_account(
        &mut self,
        stored: &StoredFolder,
        context: &Context,
        repo: &LazyRepo,
    ) -> Option<Arc<RunClaims>> {
        if let Some((_, claims)) = self.in_git.iter().find(|(known, _)| known == stored) {
            return claims.clone();
        }
        let store = Committed::folder(repo.as_ref()?, &stored.path, stored.tree).ok()?;
        let mut folder = RunFolder::default();
        folder.refresh(
            &store,
            &crate::sources::loopstate::run_id(&stored.path)?,
            &stored.path,
            Purpose::Once,
            context.now,
        );
        self.in_git.push((stored.clone(), folder.claims.clone()));
        folder.claims
    }

    fn named_branch(&self, claims: &RunClaims, best: &Copy, context: &Context) -> Option<Arc<str>> {
        let names = &context.survey.holdings.names;
        match (claims.branch.as_deref(), best.lies) {
            (Some(name), _) => {
                let bare = name
                    .strip_prefix("refs/heads/")
                    .or_else(|| name.strip_prefix("origin/"));
                names.get(name).or_else(|| names.get(bare?)).cloned()
            }
            (
                None,
                Lies::OnDisk {
                    at,
                    is_tracked: false,
                },
            ) => {
                let worktree = checked_out(&self.on_disk[at].root, context)?;
                let is_since = worktree
                    .switched_at
                    .is_some_and(|switched| best.time >= switched);
                let belongs = |branch: &Arc<str>| {
                    worktree.is_linked
                        || ownership::belongs_to_checkout(claims.id.loop_id(), branch, is_since)
                };
                worktree.branch.clone().filter(belongs)
            }
            (None, _) => None,
        }
    }

    fn ties(
        &self,
        claims: &RunClaims,
        best: &Copy,
        held: &[Held],
        context: &Context,
        repo: &LazyRepo,
    ) -> Ties {
        let survey = context.survey;
        let is_base = |name: &Arc<str>| {
            survey
                .holdings
                .base
                .as_ref()
                .is_some_and(|base| base.name == *name)
        };
        let standing = |name: &Arc<str>| survey.branches.get(name)?.standing.as_deref();
        let mut vouched: Vec<_> = held
            .iter()
            .filter(|copy| copy.is_own)
            .map(|copy| copy.branch.clone())
            .collect();
        let named = self.named.as_ref().filter(|name| !is_base(name));
        let mut is_spent = false;
        if let Some(name) = named {
            let is_own = vouched.contains(name);
            is_spent = !is_own
                && match standing(name) {
                    Some(standing) => {
                        let inherited = || {
                            let shared =
                                crate::git::commit(repo.as_ref()?, &standing.shared).ok()?;
                            Some(shared.tree().ok()?.get_path(&claims.folder).is_ok())
                        };
                        let first_written = match best.lies {
                            Lies::OnDisk { at, .. } if best.tree.is_none() => {
                                self.on_disk[at].folder.written().map(|(first, _)| first)
                            }
                            _ => None,
                        };
                        let matters = standing.resumed_at.is_some() && best.tree.is_some();
                        standing.has_outlived(first_written.unwrap_or(best.time), best.time)
                            || (matters && inherited() == Some(true))
                    }
                    // Until git has been asked about the branch, the run raises nothing.
                    None => !survey.branches.contains_key(name),
                };
            vouched.retain(|other| other != name);
            vouched.splice(..0, (!is_spent).then(|| name.clone()));
        }
        let owners: Vec<_> = vouched
            .iter()
            .filter(|name| standing(name).is_some_and(|own| own.holds_work))
            .cloned()
            .collect();
        let ran_on_base =
            self.named.as_ref().is_some_and(is_base) && held.iter().any(|copy| copy.is_base);
        let is_inherited = best.tree.is_some()
            && !held.is_empty()
            && !held.iter().any(|copy| copy.is_own)
            && !ran_on_base;
        let work_branch = owners.first().or(vouched.first()).or(named).cloned();
        let has_commits = |name| {
            vouched.contains(name) && standing(name).is_some_and(|own| own.resumed_at.is_some())
        };
        Ties {
            is_history: owners.is_empty() && (is_inherited || (is_spent && vouched.is_empty())),
            work: work_branch
                .as_ref()
                .filter(|name| has_commits(name))
                .and_then(|name| survey.merge(name)),
            work_branch,
            owners,
        }
    }

    fn run_of(
        &self,
        claims: Arc<RunClaims>,
        copy: &Copy,
        ties: Ties,
        context: &Context,
        repo: &LazyRepo,
    ) -> Arc<Run> {
        let place = match copy.lies {
            Lies::OnDisk { at, .. } => Place::Checkout(self.on_disk[at].root.clone()),
            Lies::InGit(held) => Place::Branch {
                name: held.branch.clone(),
                commit: held.tip.clone(),
            },
        };
        let ledger_row = context.ledger_row(&claims.id, &place, repo);
        let setting = runs::Setting {
            repo: context.project.index,
            ledger_row: ledger_row.as_ref(),
            definition: (claims.harness.as_ref().map(|own| own.definition.clone()))
                .or_else(|| context.definition(&claims.id, &place, repo)),
            place,
            changed_at: copy.time,
            concluded_at: if let Lies::OnDisk { at, .. } = copy.lies {
                self.on_disk[at].folder.concluded_at()
            } else {
                None
            },
            owners: ties.owners,
            work_branch: ties.work_branch,
            is_history: ties.is_history,
            work: ties.work,
            decisions: context
                .decisions
                .get(&claims.id)
                .cloned()
                .unwrap_or_default(),
            now: context.now,
            quiet_after: context.project.config.settings.quiet_after(),
        };
        Arc::new(runs::assess(claims, setting))
    }
}

#[derive(Clone)]
struct Ties {
    owners: Vec<Arc<str>>,
    work_branch: Option<Arc<str>>,
    is_history: bool,
    work: Option<Merge>,
}

fn checked_out<'a>(root: &Arc<Path>, context: &'a Context) -> Option<&'a Worktree> {
    context
        .survey
        .holdings
        .worktrees
        .iter()
        .find(|worktree| worktree.path == *root)
}

impl OnDisk {
    /// When the newest file that differs from the commit was written. A clone gives every file a
    /// new time, so a time counts only for content that git does not have. Comparing means hashing,
    /// which is spared for an ended run whose files were all written at once, unless it is `contested`
    /// by another copy, or a decision depends on it.
    fn edited_at(&mut self, head: &Stored, contested: bool, repo: &LazyRepo) -> Option<Time> {
        let (first, last) = self.folder.written()?;
        let has_ended = self
            .folder
            .claims
            .as_ref()
            .is_some_and(|claims| claims.verdict.is_some());
        if last <= head.committed_at || (has_ended && !contested && last - first < CHECKOUT_SPAN) {
            return None;
        }
        if let Some((_, known)) = self.compared.filter(|(tree, _)| *tree == head.folder.tree) {
            return known;
        }
        let committed = Committed::folder(repo.as_ref()?, &self.path, head.folder.tree).ok()?;
        let differs = |path: &Path| {
            !Disk(&self.root)
                .read(path)
                .is_ok_and(|content| committed.holds(path, &content))
        };
        let later = self
            .folder
            .times()
            .filter(|(path, time)| *time > head.committed_at && differs(path));
        let edited_at = later.map(|(_, time)| time).max();
        self.compared = Some((head.folder.tree, edited_at));
        edited_at
    }
}

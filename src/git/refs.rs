//! Reads a repository's branches and worktrees, and works out which branch is the base.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Repository, RepositoryState};

use super::{Repo, contains, oid};
use crate::model::{ObjectId, RefMove, RunId, Time, UpstreamLead};
use crate::{Error, Result};

/// The folders of our worktrees for probes and `[P]` nodes have this extension. They hold
/// no runs of their own, so [`worktrees`] leaves them out.
pub const SCRATCH_EXTENSION: &str = "loopdeck";

/// A driven run's records lie under this, followed by the run's id.
pub const RECORDS_PREFIX: &str = "refs/loopdeck/runs/";

const USUAL_BASES: [&str; 2] = ["main", "master"];

/// The tips of a local branch and of the remote-tracking branches with the same name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct BranchTips {
    local: Option<Oid>,
    /// The tip on `origin` comes first.
    remote: Vec<Oid>,
}

impl BranchTips {
    /// Returns the local tip, unless a remote is ahead of it. A remote that is ahead only by
    /// commits which the operator has `rolled_back` does not count.
    pub fn current(&self, repo: &Repo, rolled_back: &[ObjectId]) -> Option<ObjectId> {
        let rolled_back: Vec<_> = rolled_back
            .iter()
            .filter_map(|id| oid(repo, id).ok())
            .collect();
        let repo = repo.raw();
        let was_rolled_back = |tip| rolled_back.iter().any(|old| contains(repo, *old, tip));

        let mut tips = self.local.iter().chain(&self.remote).copied();
        let mut current = tips.next()?;
        for tip in tips {
            let is_ahead = tip != current && contains(repo, tip, current);
            if is_ahead && !was_rolled_back(tip) {
                current = tip;
            }
        }
        Some(current.into())
    }

    /// Returns the remote tips that have commits which `tip` lacks.
    pub fn remotes_not_in(&self, repo: &Repo, tip: &ObjectId) -> Vec<ObjectId> {
        self.remote
            .iter()
            .map(|remote| ObjectId::from(*remote))
            .filter(|remote| !repo.descends(tip, remote))
            .collect()
    }
}

/// Every branch by its short name, such as `main` for `refs/remotes/origin/main`.
pub type Branches = BTreeMap<Arc<str>, BranchTips>;

pub fn branches(repo: &Repo) -> Result<Branches> {
    branches_where(repo, |_| true)
}

/// Returns only the branches whose names are wanted, and opens no other's ref.
pub fn branches_where(repo: &Repo, is_wanted: impl Fn(&str) -> bool) -> Result<Branches> {
    let tip_of = |name: String| repo.raw().find_reference(&name).ok()?.target();
    let mut branches = Branches::new();
    for branch in names_under(repo, "refs/heads/")? {
        if is_wanted(&branch)
            && let Some(tip) = tip_of(local_ref(&branch))
        {
            branches.entry(branch.into()).or_default().local = Some(tip);
        }
    }
    for name in names_under(repo, "refs/remotes/")? {
        if let Some((remote, branch)) = name.split_once('/')
            && is_wanted(branch)
            && let Some(tip) = tip_of(format!("refs/remotes/{name}"))
        {
            let remote_tips = &mut branches.entry(branch.into()).or_default().remote;
            if remote == "origin" {
                remote_tips.insert(0, tip);
            } else {
                remote_tips.push(tip);
            }
        }
    }
    Ok(branches)
}

/// Returns those branches that may be the base. That spares a look at a thousand runs' branches.
pub(super) fn base_candidates(repo: &Repo, setting: Option<&str>) -> Result<Branches> {
    let origins = origin_head(repo);
    let remotes = repo.remote_names();
    let mut candidates = Branches::new();
    for name in setting
        .into_iter()
        .chain(origins.as_deref())
        .chain(USUAL_BASES)
    {
        let tip_of = |name: &str| repo.raw().refname_to_id(name).ok();
        let mut tips = BranchTips {
            local: tip_of(&local_ref(name)),
            remote: vec![],
        };
        for remote in &remotes {
            let place = if remote == "origin" {
                0
            } else {
                tips.remote.len()
            };
            if let Some(tip) = tip_of(&format!("refs/remotes/{remote}/{name}")) {
                tips.remote.insert(place, tip);
            }
        }
        if tips != BranchTips::default() {
            candidates.insert(name.into(), tips);
        }
    }
    if candidates.is_empty() {
        return branches(repo);
    }
    Ok(candidates)
}

/// Returns each ref whose name starts with one of the prefixes: the rest of its name, and its tip.
pub fn with_prefixes(repo: &Repo, prefixes: &[&str]) -> Result<Vec<(String, ObjectId)>> {
    let mut refs = Vec::new();
    for reference in repo.raw().references()?.flatten() {
        if let Ok(name) = reference.name()
            && let Some(tip) = reference.target()
            && let Some(rest) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))
        {
            refs.push((rest.to_owned(), tip.into()));
        }
    }
    Ok(refs)
}

/// Returns the full name of a local branch's ref.
pub fn local_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// Returns the full name of the ref that holds a driven run's records.
pub fn records_ref(run: &RunId) -> String {
    format!("{RECORDS_PREFIX}{run}")
}

/// Returns the commit of each wanted run's records.
pub fn records(repo: &Repo, is_wanted: impl Fn(&RunId) -> bool) -> Result<Vec<(RunId, ObjectId)>> {
    let mut records = Vec::new();
    for name in names_under(repo, RECORDS_PREFIX)? {
        let run = RunId::from(name);
        if is_wanted(&run) {
            records.extend(tip(repo, &records_ref(&run)).map(|commit| (run, commit)));
        }
    }
    Ok(records)
}

/// Lists what may be refs under a prefix, each by the rest of its name. libgit2 opens every loose
/// ref just to list it, which takes as long as the rest of a decision once there are a thousand.
fn names_under(repo: &Repo, prefix: &str) -> Result<BTreeSet<String>> {
    let git_dir = repo.raw().commondir();
    if git_dir.join("reftable").exists() {
        let mut refs = repo.raw().references_glob(&format!("{prefix}*"))?;
        let names = refs.names().flatten();
        return Ok(names.map(|name| name[prefix.len()..].to_owned()).collect());
    }

    let mut names = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let entries = std::fs::read_dir(git_dir.join(prefix).join(&folder));
        for entry in entries.into_iter().flatten().flatten() {
            let name = format!("{folder}{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                folders.push(name + "/");
            } else {
                names.push(name);
            }
        }
    }
    // Git packs a ref before it removes its file, so in this order none is missed meanwhile.
    let packed = std::fs::read(git_dir.join("packed-refs")).unwrap_or_default();
    for line in String::from_utf8_lossy(&packed).lines() {
        let name = line.split_once(' ').map_or("", |(_commit, name)| name);
        names.extend(name.strip_prefix(prefix).map(str::to_owned));
    }
    Ok(names.into_iter().collect())
}

/// Says how far a branch's upstream was ahead of it at the last fetch, if it was.
pub fn upstream_lead(repo: &Repo, branch: &str) -> Option<UpstreamLead> {
    let repo = repo.raw();
    let local = repo.refname_to_id(&local_ref(branch)).ok()?;
    let upstream = repo.branch_upstream_name(&local_ref(branch)).ok()?;
    let upstream = std::str::from_utf8(&upstream).ok()?;
    let upstream_tip = repo.refname_to_id(upstream).ok()?;
    let (_ahead, behind) = repo.graph_ahead_behind(local, upstream_tip).ok()?;
    (behind > 0).then(|| UpstreamLead {
        upstream: upstream.trim_start_matches("refs/remotes/").into(),
        commits: behind,
    })
}

/// Returns the commit of the ref with this full name.
pub(super) fn tip(repo: &Repo, name: &str) -> Option<ObjectId> {
    repo.raw().refname_to_id(name).ok().map(ObjectId::from)
}

/// The branch that work is merged into.
#[derive(Debug, Clone, PartialEq)]
pub struct Base {
    pub name: Arc<str>,
    /// The commit that a merge is built on. It is the local branch's tip, if there is one.
    pub tip: ObjectId,
    /// `tip`, and then any upstream tip that has more. Work in any of them counts as merged.
    pub tips: Vec<ObjectId>,
}

/// Returns the branch that is the base if no setting names one.
pub fn default_base(repo: &Repo, branches: &Branches) -> Option<Arc<str>> {
    origin_head(repo)
        .as_deref()
        .into_iter()
        .chain(USUAL_BASES)
        .find(|name| branches.contains_key(*name))
        .map(Arc::from)
}

/// The branch that `origin` has checked out.
fn origin_head(repo: &Repo) -> Option<String> {
    let head = repo.raw().find_reference("refs/remotes/origin/HEAD").ok()?;
    let target = head.symbolic_target().ok()??;
    Some(target.strip_prefix("refs/remotes/origin/")?.into())
}

/// Finds the base, or returns `None` if there is no branch yet. `setting` is the base that the
/// settings name, if they do.
pub fn base(repo: &Repo, branches: &Branches, setting: Option<&str>) -> Result<Option<Base>> {
    if branches.is_empty() {
        return Ok(None);
    }
    let wanted = setting
        .map(Arc::from)
        .or_else(|| default_base(repo, branches));
    let Some(wanted) = wanted else {
        return Err(no_base_error("there is no main or master branch"));
    };
    let Some((name, branch_tips)) = branches.get_key_value(&wanted) else {
        let reason = format!("the base branch {wanted} does not exist");
        return Err(no_base_error(&reason));
    };

    let repo = repo.raw();
    let candidates = [
        branch_tips.local,
        upstream_tip(repo, name),
        branch_tips.remote.first().copied(),
    ];
    let mut tips: Vec<Oid> = Vec::new();
    for candidate in candidates.into_iter().flatten() {
        if !tips.iter().any(|tip| contains(repo, *tip, candidate)) {
            tips.push(candidate);
        }
    }

    let Some(&tip) = tips.first() else {
        return Ok(None);
    };
    Ok(Some(Base {
        name: name.clone(),
        tip: tip.into(),
        tips: tips.into_iter().map(ObjectId::from).collect(),
    }))
}

fn no_base_error(reason: &str) -> Error {
    Error::new(format!("{reason}, so no merge gate can be raised"))
        .hint("set base = \"<branch>\" in loopdeck.toml")
}

fn upstream_tip(repo: &Repository, branch: &str) -> Option<Oid> {
    let upstream = repo.branch_upstream_name(&local_ref(branch)).ok()?;
    repo.refname_to_id(std::str::from_utf8(&upstream).ok()?)
        .ok()
}

/// One checkout of the repository.
#[derive(Debug, Clone, PartialEq)]
pub struct Worktree {
    pub path: Arc<Path>,
    /// The branch that is checked out there, or that is being rebased.
    pub branch: Option<Arc<str>>,
    /// The commit that is checked out. A branch without commits has none.
    pub head: Option<ObjectId>,
    /// When the worktree last changed branch.
    pub switched_at: Option<Time>,
    /// It was made by `git worktree add`, and is not the main checkout.
    pub is_linked: bool,
    /// A merge, rebase or the like is under way.
    pub is_busy: bool,
}

/// Returns the main worktree and every linked one that still exists.
pub fn worktrees(repo: &Repo) -> Result<Vec<Worktree>> {
    let repo = repo.raw();
    let main = if repo.is_worktree() {
        describe_worktree(&Repository::open(repo.commondir())?)
    } else {
        describe_worktree(repo)
    };

    let mut worktrees = Vec::from_iter(main);
    for name in repo.worktrees()?.iter_bytes() {
        if let Some(linked) = open_linked_worktree(repo, name)
            && let Some(worktree) = describe_worktree(&linked)
        {
            worktrees.push(worktree);
        }
    }
    Ok(worktrees)
}

fn open_linked_worktree(repo: &Repository, name: &[u8]) -> Option<Repository> {
    let worktree = repo.find_worktree(std::str::from_utf8(name).ok()?).ok()?;
    let linked = Repository::open_from_worktree(&worktree).ok()?;
    // A repository that was copied with `cp -r` still lists the worktrees of its original.
    if linked.commondir().canonicalize().ok()? != repo.commondir().canonicalize().ok()? {
        return None;
    }
    Some(linked)
}

/// Returns `None` for a bare repository, a folder that has gone, and a scratch worktree of ours.
fn describe_worktree(repo: &Repository) -> Option<Worktree> {
    let path = repo.workdir()?.canonicalize().ok()?;
    if path.extension() == Some(SCRATCH_EXTENSION.as_ref()) {
        return None;
    }

    let head = repo.find_reference("HEAD").ok()?;
    let ref_name = match head.symbolic_target().ok()? {
        Some(ref_name) => Some(ref_name.to_owned()),
        None => ref_being_rebased(repo),
    };
    let commit = head.resolve().ok().and_then(|head| head.target());
    // A commit moves the branch, and leaves the file `HEAD` alone.
    let head_file = repo.path().join("HEAD").metadata();
    let switched_at = head_file.and_then(|metadata| metadata.modified()).ok();

    Some(Worktree {
        path: path.into(),
        branch: ref_name.and_then(|name| Some(name.trim().strip_prefix("refs/heads/")?.into())),
        head: commit.map(ObjectId::from),
        switched_at: switched_at.map(Time::from),
        is_linked: repo.is_worktree(),
        is_busy: repo.state() != RepositoryState::Clean,
    })
}

fn ref_being_rebased(repo: &Repository) -> Option<String> {
    ["rebase-merge", "rebase-apply"]
        .iter()
        .find_map(|folder| std::fs::read_to_string(repo.path().join(folder).join("head-name")).ok())
}

/// Returns where the branch is checked out, if anywhere. It is an error if the branch cannot be
/// moved there at the moment.
pub fn checkout_to_move(repo: &Repo, branch: &str) -> Result<Option<Arc<Path>>> {
    let mut checkouts = worktrees(repo)?
        .into_iter()
        .filter(|worktree| worktree.branch.as_deref() == Some(branch));
    let Some(worktree) = checkouts.next() else {
        return Ok(None);
    };

    let folder = worktree.path.display();
    if checkouts.next().is_some() {
        return Err(Error::new(format!("{branch} is checked out twice"))
            .hint(format!("switch {folder} to another branch")));
    }
    if worktree.is_busy {
        let cause = format!("a merge, rebase or bisect of {branch} is under way in {folder}");
        return Err(Error::new(cause).hint("finish or abort it first"));
    }
    let index_lock = Repository::open(&worktree.path)?.path().join("index.lock");
    if index_lock.exists() {
        let hint = format!(
            "try again when it ends; if none is running, remove {}",
            index_lock.display()
        );
        return Err(Error::new(format!("another git is at work in {folder}")).hint(hint));
    }
    Ok(Some(worktree.path))
}

/// Returns whether git shows that a ref was moved, whatever has been committed on it since.
pub fn was_made(repo: &Repo, ref_move: &RefMove) -> bool {
    let (Ok(tip), Ok(old), Ok(new)) = (
        repo.raw().refname_to_id(&ref_move.name),
        oid(repo, &ref_move.old),
        oid(repo, &ref_move.new),
    ) else {
        return false;
    };

    // A ref that was to move back has `new` either way, so it must also have lost `old`.
    let repo = repo.raw();
    contains(repo, tip, new) && (contains(repo, new, old) || !contains(repo, tip, old))
}

/// Returns the name of a ref other than `branch`, or the path of a detached worktree, that has
/// `commit` in its history.
pub(super) fn other_holder(repo: &Repo, commit: Oid, branch: &str) -> Result<Option<String>> {
    const USERS_REFS: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/tags/"];

    let branch_ref = local_ref(branch);
    for reference in repo.raw().references()?.flatten() {
        let name = String::from_utf8_lossy(reference.name_bytes());
        if USERS_REFS.iter().any(|prefix| name.starts_with(prefix))
            && name != branch_ref
            && let Ok(tip) = reference.peel_to_commit()
            && contains(repo.raw(), tip.id(), commit)
        {
            return Ok(Some(name.into_owned()));
        }
    }

    for worktree in worktrees(repo)? {
        if worktree.branch.is_none()
            && let Some(head) = &worktree.head
            && let Ok(head) = oid(repo, head)
            && contains(repo.raw(), head, commit)
        {
            return Ok(Some(worktree.path.display().to_string()));
        }
    }
    Ok(None)
}

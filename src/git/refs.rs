//! Branches, the base among them, and worktrees.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Repository, RepositoryState};

use super::{contains, oid};
use crate::model::{ObjectId, RefMove, Time};
use crate::{Error, Result};

/// How the names of our worktrees for merges, checks and single nodes end. They hold no runs of their own.
pub const SCRATCH_ENDING: &str = "loopdeck";

/// A local branch and the remote-tracking ones of the same name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tips {
    pub local: Option<Oid>,
    /// `origin` first.
    pub remote: Vec<Oid>,
}

impl Tips {
    /// The local tip, unless a remote one has gone on from it with work that was not rolled back.
    pub fn current(&self, repo: &Repository, rolled_back: &[Oid]) -> Option<Oid> {
        self.local
            .iter()
            .chain(&self.remote)
            .copied()
            .reduce(|tip, other| {
                let ahead = tip != other && contains(repo, other, tip);
                if ahead && !rolled_back.iter().any(|old| contains(repo, *old, other)) {
                    other
                } else {
                    tip
                }
            })
    }
}

pub type Branches = BTreeMap<Arc<str>, Tips>;

pub fn branches(repo: &Repository) -> Result<Branches> {
    let mut branches = Branches::new();
    for reference in repo.references()?.flatten() {
        let (Ok(name), Some(tip)) = (reference.name(), reference.target()) else {
            continue;
        };
        if let Some(name) = name.strip_prefix("refs/heads/") {
            branches.entry(name.into()).or_default().local = Some(tip);
        } else if let Some((remote, name)) = name
            .strip_prefix("refs/remotes/")
            .and_then(|name| name.split_once('/'))
        {
            let tips = &mut branches.entry(name.into()).or_default().remote;
            tips.insert(if remote == "origin" { 0 } else { tips.len() }, tip);
        }
    }
    Ok(branches)
}

pub fn local_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

#[derive(Debug, Clone, PartialEq)]
pub struct Base {
    pub name: Arc<str>,
    /// What a merge is built on: the local branch where there is one.
    pub tip: Oid,
    /// That, and any upstream that has more. Work in any of them counts as merged.
    pub tips: Vec<Oid>,
}

/// The branch that is the base where no setting names one.
pub fn default_base(repo: &Repository, branches: &Branches) -> Option<Arc<str>> {
    let head = repo.find_reference("refs/remotes/origin/HEAD").ok();
    let named = head.as_ref().and_then(|head| {
        head.symbolic_target()
            .ok()??
            .strip_prefix("refs/remotes/origin/")
    });
    named
        .into_iter()
        .chain(["main", "master"])
        .find(|name| branches.contains_key(*name))
        .map(Arc::from)
}

/// `None` where there is no branch yet.
pub fn base(repo: &Repository, branches: &Branches, setting: Option<&str>) -> Result<Option<Base>> {
    let name = setting
        .map(Arc::from)
        .or_else(|| default_base(repo, branches));
    let Some((name, found)) = name.as_ref().and_then(|name| branches.get_key_value(name)) else {
        let cause = match name {
            _ if branches.is_empty() => return Ok(None),
            Some(name) => {
                format!("the base branch {name} does not exist, so no merge gate can be raised")
            }
            None => "there is no main or master branch, so no merge gate can be raised".into(),
        };
        return Err(Error::new(cause).hint("set base = \"<branch>\" in loopdeck.toml"));
    };
    let upstream = repo.branch_upstream_name(&local_ref(name)).ok();
    let upstream =
        upstream.and_then(|name| repo.refname_to_id(std::str::from_utf8(&name).ok()?).ok());
    let mut tips: Vec<Oid> = Vec::new();
    for tip in found
        .local
        .into_iter()
        .chain(upstream)
        .chain(found.remote.first().copied())
    {
        if !tips.iter().any(|known| contains(repo, *known, tip)) {
            tips.push(tip);
        }
    }
    Ok(tips.first().copied().map(|tip| Base {
        name: name.clone(),
        tip,
        tips,
    }))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Worktree {
    pub path: Arc<Path>,
    /// The branch that is checked out there, or being rebased.
    pub branch: Option<Arc<str>>,
    pub head: Option<Oid>,
    pub switched_at: Option<Time>,
    pub is_linked: bool,
    /// A merge, rebase or the like is under way.
    pub is_busy: bool,
}

/// The main worktree and every linked one that still exists.
pub fn worktrees(repo: &Repository) -> Result<Vec<Worktree>> {
    let describe = |repo: &Repository| {
        let path = repo
            .workdir()?
            .canonicalize()
            .ok()
            .filter(|path| path.extension() != Some(SCRATCH_ENDING.as_ref()))?;
        let head = repo.find_reference("HEAD").ok()?;
        let rebased = || {
            let name = |dir| std::fs::read_to_string(repo.path().join(dir).join("head-name")).ok();
            name("rebase-merge").or_else(|| name("rebase-apply"))
        };
        let branch = head
            .symbolic_target()
            .ok()?
            .map(str::to_owned)
            .or_else(rebased);
        Some(Worktree {
            path: path.into(),
            branch: branch.and_then(|name| Some(name.trim().strip_prefix("refs/heads/")?.into())),
            head: head.resolve().ok().and_then(|head| head.target()),
            // A commit moves the branch, and leaves this file alone.
            switched_at: repo
                .path()
                .join("HEAD")
                .metadata()
                .and_then(|meta| meta.modified())
                .ok()
                .map(Time::from),
            is_linked: repo.is_worktree(),
            is_busy: repo.state() != RepositoryState::Clean,
        })
    };
    let main = if repo.is_worktree() {
        describe(&Repository::open(repo.commondir())?)
    } else {
        describe(repo)
    };
    let names = repo.worktrees()?;
    let linked = names.iter_bytes().filter_map(|name| {
        let worktree = repo.find_worktree(std::str::from_utf8(name).ok()?).ok()?;
        let linked = Repository::open_from_worktree(&worktree).ok()?;
        // A repository that was copied with `cp -r` still lists the worktrees of its original.
        if linked.commondir().canonicalize().ok()? != repo.commondir().canonicalize().ok()? {
            return None;
        }
        describe(&linked)
    });
    Ok(main.into_iter().chain(linked).collect())
}

/// Where the branch is checked out, provided that it can be moved there.
pub fn checkout_to_move(repo: &Repository, branch: &str) -> Result<Option<Arc<Path>>> {
    let holders: Vec<_> = worktrees(repo)?
        .into_iter()
        .filter(|tree| tree.branch.as_deref() == Some(branch))
        .collect();
    let Some(worktree) = holders.first() else {
        return Ok(None);
    };
    let place = worktree.path.display();
    if holders.len() > 1 {
        return Err(Error::new(format!("{branch} is checked out twice"))
            .hint(format!("switch {place} to another branch")));
    }
    if worktree.is_busy {
        return Err(Error::new(format!(
            "a merge, rebase or bisect of {branch} is under way in {place}"
        ))
        .hint("finish or abort it first"));
    }
    let lock = Repository::open(&worktree.path)?.path().join("index.lock");
    if lock.exists() {
        return Err(
            Error::new(format!("another git is at work in {place}")).hint(format!(
                "try again when it ends; if none is running, remove {}",
                lock.display()
            )),
        );
    }
    Ok(Some(worktree.path.clone()))
}

pub fn tip(repo: &Repository, name: &str) -> Option<ObjectId> {
    repo.refname_to_id(name).ok().map(ObjectId::from)
}

/// Whether git shows that the move was made, whatever has been committed since.
pub fn was_made(repo: &Repository, movement: &RefMove) -> bool {
    let (Ok(tip), Ok(old), Ok(new)) = (
        repo.refname_to_id(&movement.name),
        oid(repo, &movement.old),
        oid(repo, &movement.new),
    ) else {
        return false;
    };
    contains(repo, tip, new) && (contains(repo, new, old) || !contains(repo, tip, old))
}

/// Any other ref or worktree that holds the commit.
pub fn other_holder(repo: &Repository, commit: Oid, branch: &str) -> Result<Option<String>> {
    let own = local_ref(branch);
    for reference in repo.references()?.flatten() {
        let name = String::from_utf8_lossy(reference.name_bytes());
        let counts = ["refs/heads/", "refs/remotes/", "refs/tags/"]
            .iter()
            .any(|kind| name.starts_with(kind));
        if counts
            && name != own
            && reference
                .peel_to_commit()
                .is_ok_and(|tip| contains(repo, tip.id(), commit))
        {
            return Ok(Some(name.into_owned()));
        }
    }
    let detached = worktrees(repo)?
        .into_iter()
        .filter(|tree| tree.branch.is_none());
    let mut holders =
        detached.filter(|tree| tree.head.is_some_and(|head| contains(repo, head, commit)));
    Ok(holders.next().map(|tree| tree.path.display().to_string()))
}

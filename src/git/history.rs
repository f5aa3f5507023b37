//! Commits, and the run folders that they hold and change.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, Tree};

use super::{path_of, subtree, time_of};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Commit, Time};

pub fn describe(commit: &git2::Commit) -> Commit {
    let author = commit.author();
    Commit {
        id: commit.id().into(),
        subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or(b"(no message)"))
            .into_owned(),
        author: String::from_utf8_lossy(author.name_bytes()).into_owned(),
        authored_at: time_of(author.when()),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parents {
    All,
    First,
}

/// The commits that `tip` has and none of `hidden` has, newest first.
pub fn between<'r>(
    repo: &'r Repository,
    hidden: &[Oid],
    tip: Oid,
    parents: Parents,
) -> Result<Vec<git2::Commit<'r>>> {
    let mut walk = repo.revwalk()?;
    walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
    walk.push(tip)?;
    hidden.iter().try_for_each(|commit| walk.hide(*commit))?;
    if parents == Parents::First {
        walk.simplify_first_parent()?;
    }
    walk.map(|id| Ok(repo.find_commit(id?)?)).collect()
}

/// Where `tip` left the base, taking the latest point where the base has several tips.
pub fn fork(repo: &Repository, base_tips: &[Oid], tip: Oid) -> Option<Oid> {
    let forks = base_tips
        .iter()
        .filter_map(|base| repo.merge_base(*base, tip).ok());
    forks.reduce(|best, other| {
        if super::contains(repo, other, best) {
            other
        } else {
            best
        }
    })
}

/// A run's folder in some commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StoredFolder {
    pub path: PathBuf,
    pub tree: Oid,
}

/// The folders two levels below a state folder that `new` holds and `old` lacks or has otherwise.
pub fn changed_folders(
    repo: &Repository,
    dirs: &StateDirs,
    old: Option<&Tree>,
    new: &Tree,
) -> Vec<StoredFolder> {
    fn descend(
        repo: &Repository,
        path: &Path,
        old: Option<Tree>,
        new: &Tree,
        last: bool,
        found: &mut Vec<StoredFolder>,
    ) {
        for entry in new
            .iter()
            .filter(|entry| entry.kind() == Some(ObjectType::Tree))
        {
            let before = old
                .as_ref()
                .and_then(|old| old.get_name_bytes(entry.name_bytes()))
                .map(|entry| entry.id());
            if before == Some(entry.id()) {
                continue;
            }
            let path = path.join(path_of(entry.name_bytes()));
            if last {
                found.push(StoredFolder {
                    path,
                    tree: entry.id(),
                });
            } else if let Ok(inner) = repo.find_tree(entry.id()) {
                descend(
                    repo,
                    &path,
                    before.and_then(|id| repo.find_tree(id).ok()),
                    &inner,
                    true,
                    found,
                );
            }
        }
    }
    let mut found = Vec::new();
    for dir in dirs.iter() {
        let id = |top: &Tree| top.get_path(dir).ok().map(|entry| entry.id());
        if let Some(state) = (old.and_then(id) != id(new))
            .then(|| subtree(repo, new, dir))
            .flatten()
        {
            descend(
                repo,
                dir,
                old.and_then(|old| subtree(repo, old, dir)),
                &state,
                false,
                &mut found,
            );
        }
    }
    found.retain(|own| dirs.hold(&own.path));
    found
}

/// When each version of a run's folder was committed. A file's own time says only when git
/// wrote it out.
#[derive(Default)]
pub struct Dates(HashMap<StoredFolder, Time>);

impl Dates {
    /// Beyond this many commits, the oldest time seen stands in: the run is at least that old.
    const REACH: usize = 2_000;

    pub fn of(
        &mut self,
        repo: &Repository,
        dirs: &StateDirs,
        tip: Oid,
        folders: &[StoredFolder],
    ) -> Result<Vec<Time>> {
        let mut undated: HashSet<_> = folders
            .iter()
            .filter(|folder| !self.0.contains_key(folder))
            .collect();
        let (mut queue, mut seen) = (BinaryHeap::from([(0, tip)]), HashSet::new());
        let mut oldest = Time::MAX_UTC;
        while let Some((_, id)) = queue
            .pop()
            .filter(|_| !undated.is_empty() && seen.len() < Self::REACH)
        {
            let commit = repo.find_commit(id)?;
            let time = time_of(commit.author().when());
            oldest = oldest.min(time);
            for folder in introduced(repo, dirs, &commit)? {
                undated.remove(&folder);
                self.0
                    .entry(folder)
                    .and_modify(|known| *known = time.min(*known))
                    .or_insert(time);
            }
            queue.extend(
                commit
                    .parents()
                    .filter(|parent| seen.insert(parent.id()))
                    .map(|parent| (parent.time().seconds(), parent.id())),
            );
        }
        self.0
            .extend(undated.into_iter().map(|folder| (folder.clone(), oldest)));
        Ok(folders.iter().map(|folder| self.0[folder]).collect())
    }
}

/// The run folders that differ from those of every parent, so that a merge introduces none.
pub fn introduced(
    repo: &Repository,
    dirs: &StateDirs,
    commit: &git2::Commit,
) -> Result<Vec<StoredFolder>> {
    let tree = commit.tree()?;
    let against =
        |parent: git2::Commit| changed_folders(repo, dirs, parent.tree().ok().as_ref(), &tree);
    let common = commit.parents().map(against).reduce(|mut folders, others| {
        let others: HashSet<_> = others.into_iter().collect();
        folders.retain(|folder| others.contains(folder));
        folders
    });
    Ok(common.unwrap_or_else(|| changed_folders(repo, dirs, None, &tree)))
}

/// Whether the commit adds or changes the file.
pub fn touches(commit: &git2::Commit, path: &Path) -> bool {
    let id = |commit: &git2::Commit| Some(commit.tree().ok()?.get_path(path).ok()?.id());
    let own = id(commit);
    own.is_some() && commit.parents().all(|parent| id(&parent) != own)
}

//! Reads ranges of commits, and finds the run folders that commits hold and change.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, Tree};

use super::{ContentId, Repo, contains, oid, path_of, subtree, time_of};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Commit, ObjectId, Time};

/// The search for the commit that wrote a run's folder looks at this many commits. After that,
/// the oldest time seen stands in, since the run is at least that old.
const MAX_DATED_COMMITS: usize = 2_000;

/// Copies what the screens show of a commit.
pub(super) fn describe(commit: &git2::Commit) -> Commit {
    let author = commit.author();
    let subject = commit.summary_bytes().unwrap_or(b"(no message)");
    Commit {
        id: commit.id().into(),
        subject: String::from_utf8_lossy(subject).into_owned(),
        author: String::from_utf8_lossy(author.name_bytes()).into_owned(),
        authored_at: time_of(author.when()),
    }
}

/// Which parents of a merge commit a walk follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Parents {
    All,
    First,
}

/// Returns the commits that `tip` has and none of `hidden` has, newest first.
pub(super) fn between<'r>(
    repo: &'r Repo,
    hidden: &[Oid],
    tip: Oid,
    parents: Parents,
) -> Result<Vec<git2::Commit<'r>>> {
    let ids = ids_between(repo, hidden, tip, parents)?.into_iter();
    ids.map(|id| Ok(repo.raw().find_commit(id)?)).collect()
}

/// Returns only their ids. Once libgit2 has parsed a commit, it drops the commit's text from its
/// cache, and every later walk must unpack that again. So long stretches of the base, which are
/// walked for each old branch, are never parsed.
pub(super) fn ids_between(
    repo: &Repo,
    hidden: &[Oid],
    tip: Oid,
    parents: Parents,
) -> Result<Vec<Oid>> {
    let mut walk = repo.raw().revwalk()?;
    walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
    walk.push(tip)?;
    for commit in hidden {
        walk.hide(*commit)?;
    }
    if parents == Parents::First {
        walk.simplify_first_parent()?;
    }
    walk.map(|id| Ok(id?)).collect()
}

/// Returns a commit's tree without parsing the commit, whose text begins with the tree's id.
pub(super) fn tree_of(repo: &Repo, commit: Oid) -> Result<git2::Tree<'_>> {
    let objects = repo.raw().odb()?;
    let text = objects.read(commit)?;
    let first_line = text.data().split(|byte| *byte == b'\n').next();
    let hex = first_line.and_then(|line| line.strip_prefix(b"tree "));
    let id = ObjectId::try_from(String::from_utf8_lossy(hex.unwrap_or_default()).into_owned())?;
    Ok(repo.raw().find_tree(oid(repo, &id)?)?)
}

/// Returns the earliest author time among the commits that `tip` has and `since` lacks.
pub fn first_authored_after(repo: &Repo, since: &ObjectId, tip: &ObjectId) -> Result<Option<Time>> {
    let commits = between(repo, &[oid(repo, since)?], oid(repo, tip)?, Parents::All)?;
    let times = commits.iter().map(|commit| time_of(commit.author().when()));
    Ok(times.min())
}

/// Returns whether `commit` is `tip`, or is reached from it by first parents alone. If it is not,
/// though `tip` has it, it came in by a merge.
pub fn is_on_first_parent_line(repo: &Repo, commit: &ObjectId, tip: &ObjectId) -> bool {
    let (Ok(commit), Ok(tip)) = (oid(repo, commit), oid(repo, tip)) else {
        return false;
    };
    let later = ids_between(repo, &[commit], tip, Parents::First).unwrap_or_default();
    match later.last() {
        Some(oldest) => repo
            .raw()
            .find_commit(*oldest)
            .is_ok_and(|oldest| oldest.parent_ids().next() == Some(commit)),
        None => tip == commit,
    }
}

/// Returns the commit at which `tip` left the base. If the base has several tips, it is the
/// latest such commit.
pub fn latest_fork(repo: &Repo, base_tips: &[ObjectId], tip: &ObjectId) -> Option<ObjectId> {
    let tip = oid(repo, tip).ok()?;
    let mut forks = base_tips
        .iter()
        .filter_map(|base_tip| repo.raw().merge_base(oid(repo, base_tip).ok()?, tip).ok());

    let mut latest = forks.next()?;
    for fork in forks {
        if contains(repo.raw(), fork, latest) {
            latest = fork;
        }
    }
    Some(latest.into())
}

/// Returns whether the commit adds or changes the file at `path`.
pub(super) fn touches(commit: &git2::Commit, path: &Path) -> bool {
    let version_in = |commit: &git2::Commit| Some(commit.tree().ok()?.get_path(path).ok()?.id());
    let version = version_in(commit);
    version.is_some()
        && commit
            .parents()
            .all(|parent| version_in(&parent) != version)
}

/// One version of a run's folder, as some commit holds it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StoredFolder {
    pub path: PathBuf,
    pub tree: ContentId,
}

/// Returns the run folders that differ from those of every parent. So a merge that only brings in
/// a branch's runs introduces none.
pub(super) fn introduced(
    repo: &Repo,
    dirs: &StateDirs,
    commit: &git2::Commit,
) -> Result<Vec<StoredFolder>> {
    let repo = repo.raw();
    let tree = commit.tree()?;
    let mut changed_by_parent = commit
        .parents()
        .map(|parent| changed_folders(repo, dirs, parent.tree().ok().as_ref(), &tree));

    let Some(mut folders) = changed_by_parent.next() else {
        return Ok(changed_folders(repo, dirs, None, &tree));
    };
    for changed in changed_by_parent {
        let changed: HashSet<_> = changed.into_iter().collect();
        folders.retain(|folder| changed.contains(folder));
    }
    Ok(folders)
}

/// Returns the run folders that `new` adds to `old` or changes. A run's folder is
/// `<state folder>/<loop>/<run>`.
fn changed_folders(
    repo: &Repository,
    dirs: &StateDirs,
    old: Option<&Tree>,
    new: &Tree,
) -> Vec<StoredFolder> {
    let mut folders = Vec::new();
    for dir in dirs.iter() {
        let id_in = |top: &Tree| top.get_path(dir).ok().map(|entry| entry.id());
        if old.and_then(id_in) == id_in(new) {
            continue;
        }
        let Some(new_state) = subtree(repo, new, dir) else {
            continue;
        };
        let old_state = old.and_then(|old| subtree(repo, old, dir));

        for loop_folder in changed_subfolders(dir, old_state.as_ref(), &new_state) {
            let Ok(new_loop) = repo.find_tree(loop_folder.new) else {
                continue;
            };
            let old_loop = loop_folder.old.and_then(|id| repo.find_tree(id).ok());
            let runs = changed_subfolders(&loop_folder.path, old_loop.as_ref(), &new_loop);
            folders.extend(runs.map(|run| StoredFolder {
                path: run.path,
                tree: ContentId(run.new),
            }));
        }
    }
    folders.retain(|folder| dirs.contains(&folder.path));
    folders
}

/// A folder whose content differs between two trees.
struct ChangedSubfolder {
    path: PathBuf,
    old: Option<Oid>,
    new: Oid,
}

/// Compares two versions of the folder at `path`, one level deep.
fn changed_subfolders(
    path: &Path,
    old: Option<&Tree>,
    new: &Tree,
) -> impl Iterator<Item = ChangedSubfolder> {
    new.iter()
        .filter(|entry| entry.kind() == Some(ObjectType::Tree))
        .filter_map(move |entry| {
            let name = entry.name_bytes();
            let old_id = old.and_then(|old| Some(old.get_name_bytes(name)?.id()));
            (old_id != Some(entry.id())).then(|| ChangedSubfolder {
                path: path.join(path_of(name)),
                old: old_id,
                new: entry.id(),
            })
        })
}

/// One version of a run's folder, and when it was committed.
#[derive(Debug, Clone, PartialEq)]
pub struct DatedFolder {
    pub folder: StoredFolder,
    pub committed_at: Time,
}

/// Finds and remembers when each version of a run's folder was committed. The time of a file on
/// disk would only say when git checked it out.
#[derive(Default)]
pub struct FolderDates(HashMap<StoredFolder, Time>);

impl FolderDates {
    /// Returns the run folders that the commit `tip` adds to `since` or changes. Without `since`,
    /// it returns all of `tip`'s run folders.
    pub fn changed_folders(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        since: Option<&ObjectId>,
        tip: &ObjectId,
    ) -> Result<impl Iterator<Item = DatedFolder>> {
        let old_tree = match since {
            Some(since) => Some(super::commit(repo, since)?.tree()?),
            None => None,
        };
        let tip = super::commit(repo, tip)?;
        let folders = changed_folders(repo.raw(), dirs, old_tree.as_ref(), &tip.tree()?);

        self.find_dates(repo, dirs, tip.id(), &folders)?;
        Ok(folders.into_iter().map(|folder| DatedFolder {
            committed_at: self.0[&folder],
            folder,
        }))
    }

    /// Walks back from `tip`, newest commit first, until each of the folders has a date.
    fn find_dates(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        tip: Oid,
        folders: &[StoredFolder],
    ) -> Result<()> {
        let mut undated: HashSet<_> = folders
            .iter()
            .filter(|folder| !self.0.contains_key(folder))
            .collect();
        let mut newest_first = BinaryHeap::from([(0, tip)]);
        let mut queued = HashSet::new();
        let mut oldest = Time::MAX_UTC;

        while !undated.is_empty()
            && queued.len() < MAX_DATED_COMMITS
            && let Some((_seconds, id)) = newest_first.pop()
        {
            let commit = repo.raw().find_commit(id)?;
            let authored_at = time_of(commit.author().when());
            oldest = oldest.min(authored_at);

            for folder in introduced(repo, dirs, &commit)? {
                undated.remove(&folder);
                let date = self.0.entry(folder).or_insert(authored_at);
                *date = authored_at.min(*date);
            }
            for parent in commit.parents() {
                if queued.insert(parent.id()) {
                    newest_first.push((parent.time().seconds(), parent.id()));
                }
            }
        }

        for folder in undated {
            self.0.insert(folder.clone(), oldest);
        }
        Ok(())
    }
}

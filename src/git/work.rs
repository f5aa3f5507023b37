//! A branch's work, and whether it has reached the base.
//!
//! Work has landed when merging it into some first-parent commit of the base would change nothing.
//! That also finds a squash whose files the base has since rewritten. The merges are tried file by
//! file in memory, so they write no object and run no merge driver.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use git2::{Delta, DiffOptions, MergeFileInput, ObjectType, Oid, Repository, Tree};

use super::history::{Parents, between};
use super::path_of;
use crate::Result;
use crate::config::StateDirs;

/// A file's content and mode, or `None` where there is no such file.
type Version = Option<(Oid, i32)>;

#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub path: PathBuf,
    old: Version,
    new: Version,
}

/// Every file that differs between two trees, except under the paths that `skip` names.
pub fn edits(
    repo: &Repository,
    old: &Tree,
    new: &Tree,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Edit>> {
    edits_between(repo, Some(old.id()), new.id(), skip)
}

/// A tree as git stores it: each entry's mode, name and id. Comparing those bytes is several times
/// faster than having git2 parse every entry of every tree.
fn entries(tree: &[u8], id_length: usize) -> impl Iterator<Item = &[u8]> {
    let mut rest = tree;
    std::iter::from_fn(move || rest.split_off(..memchr::memchr(0, rest)? + 1 + id_length))
}

/// As `edits`, by the trees' ids. A first commit has no old one.
pub fn edits_between(
    repo: &Repository,
    old: Option<Oid>,
    new: Oid,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Edit>> {
    const FOLDER: i32 = 0o040000;
    let (odb, id_length, mut edits) = (repo.odb()?, new.as_bytes().len(), Vec::new());
    let mut folders = vec![(PathBuf::new(), old, Some(new))];
    while let Some((folder, old, new)) = folders.pop() {
        let trees = [
            old.map(|id| odb.read(id)).transpose()?,
            new.map(|id| odb.read(id)).transpose()?,
        ];
        let [old, new] = trees.each_ref().map(|tree| {
            entries(tree.as_ref().map_or(&[], |tree| tree.data()), id_length).collect::<Vec<_>>()
        });
        let before = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let after = old[before..]
            .iter()
            .rev()
            .zip(new[before..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let mut differing: HashMap<&[u8], [Version; 2]> = HashMap::new();
        for (side, all) in [&old, &new].into_iter().enumerate() {
            for entry in &all[before..all.len() - after] {
                let (head, id) = entry.split_at(entry.len() - id_length);
                let (mode, name) =
                    head[..head.len() - 1].split_at(memchr::memchr(b' ', head).unwrap_or(0));
                let mode = mode
                    .iter()
                    .fold(0i32, |mode, digit| mode << 3 | i32::from(digit & 7));
                differing
                    .entry(name.get(1..).unwrap_or_default())
                    .or_default()[side] = Some((Oid::from_bytes(id)?, mode));
            }
        }
        for (name, versions) in differing.into_iter().filter(|(_, [old, new])| old != new) {
            let path = folder.join(path_of(name));
            if skip(&path) {
                continue;
            }
            let [old, new] = versions.map(|version| {
                version
                    .filter(|(_, mode)| *mode == FOLDER)
                    .map(|(id, _)| id)
            });
            if old.or(new).is_some() {
                folders.push((path.clone(), old, new));
            }
            let [old, new] = versions.map(|version| version.filter(|(_, mode)| *mode != FOLDER));
            if old != new {
                edits.push(Edit { path, old, new });
            }
        }
    }
    edits.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(edits)
}

impl Edit {
    pub fn adds(&self) -> bool {
        self.old.is_none()
    }

    /// The file's content before and after, where it is a file and no submodule.
    pub fn blobs(&self) -> [Option<Oid>; 2] {
        const SUBMODULE: i32 = 0o160000;
        [self.old, self.new].map(|version| {
            version
                .filter(|(_, mode)| *mode != SUBMODULE)
                .map(|(id, _)| id)
        })
    }

    pub fn removes(&self) -> bool {
        self.new.is_none()
    }
}

/// The changes outside the state folders.
pub fn work(repo: &Repository, dirs: &StateDirs, fork: &Tree, tip: &Tree) -> Result<Vec<Edit>> {
    edits(repo, fork, tip, &|path| dirs.hold(path))
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    Nothing,
    Changes,
    Conflicts,
}

/// Tries edits against the base's trees, oldest first.
struct Trial<'r> {
    repo: &'r Repository,
    fork: &'r Tree<'r>,
    /// Where the base has moved files that the branch edits.
    renamed: HashMap<PathBuf, PathBuf>,
    merged: HashMap<[Oid; 3], Effect>,
    /// What the current tree holds.
    found: HashMap<PathBuf, Version>,
}

impl<'r> Trial<'r> {
    fn new(repo: &'r Repository, fork: &'r Tree<'r>) -> Self {
        Self {
            repo,
            fork,
            renamed: HashMap::new(),
            merged: HashMap::new(),
            found: HashMap::new(),
        }
    }

    fn effect(&mut self, edit: &Edit, base: &Tree) -> Effect {
        match (edit.old, self.version(edit, base), edit.new) {
            (_, ours, new) if ours == new => Effect::Nothing,
            (old, ours, _) if ours == old => Effect::Changes,
            (Some((old, old_mode)), Some((ours, our_mode)), Some((new, new_mode))) => {
                let repo = self.repo;
                match *self
                    .merged
                    .entry([old, ours, new])
                    .or_insert_with(|| merge_text(repo, old, ours, new))
                {
                    Effect::Nothing if new_mode != old_mode && new_mode != our_mode => {
                        Effect::Changes
                    }
                    effect => effect,
                }
            }
            _ => Effect::Conflicts,
        }
    }

    fn version(&mut self, edit: &Edit, base: &Tree) -> Version {
        if let Some(version) = self.found.get(&edit.path) {
            return *version;
        }
        let at = |path: &Path| {
            let entry = base
                .get_path(path)
                .ok()
                .filter(|entry| entry.kind() != Some(ObjectType::Tree))?;
            Some((entry.id(), entry.filemode()))
        };
        let mut version = at(&edit.path);
        if version.is_none() && edit.old.is_some() && edit.new.is_some() {
            if !self.renamed.contains_key(&edit.path) {
                self.find_renames(base);
                self.renamed
                    .entry(edit.path.clone())
                    .or_insert_with(|| edit.path.clone());
            }
            version = at(&self.renamed[&edit.path]);
        }
        self.found.insert(edit.path.clone(), version);
        version
    }

    fn find_renames(&mut self, base: &Tree) {
        let Ok(diff) = with_renames(self.repo, Some(self.fork), base) else {
            return;
        };
        let moves = diff
            .deltas()
            .filter(|delta| delta.status() == Delta::Renamed);
        self.renamed.extend(moves.filter_map(|delta| {
            Some((
                delta.old_file().path()?.into(),
                delta.new_file().path()?.into(),
            ))
        }));
    }
}

pub(super) fn with_renames<'r>(
    repo: &'r Repository,
    old: Option<&Tree>,
    new: &Tree,
) -> Result<git2::Diff<'r>> {
    let mut options = DiffOptions::new();
    options
        .force_text(true)
        .include_typechange(true)
        .update_index(false);
    let mut diff = repo.diff_tree_to_tree(old, Some(new), Some(&mut options))?;
    // A partial clone may lack the contents, and then a rename shows as a removal and an addition.
    let _ = diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)));
    Ok(diff)
}

fn merge_text(repo: &Repository, old: Oid, ours: Oid, new: Oid) -> Effect {
    let merge = || {
        let blobs = [
            repo.find_blob(old).ok()?,
            repo.find_blob(ours).ok()?,
            repo.find_blob(new).ok()?,
        ];
        let [a, b, c] = blobs.each_ref().map(|blob| {
            let mut input = MergeFileInput::new();
            input.content(blob.content());
            input
        });
        let merged = git2::merge_file(&a, &b, &c, None)
            .ok()
            .filter(|merged| merged.is_automergeable())?;
        Some(if merged.content() == blobs[1].content() {
            Effect::Nothing
        } else {
            Effect::Changes
        })
    };
    merge().unwrap_or(Effect::Conflicts)
}

/// The files on which merging `edits` into `base` is expected to conflict.
pub fn conflicts(repo: &Repository, fork: &Tree, edits: Vec<Edit>, base: &Tree) -> Vec<PathBuf> {
    let mut trial = Trial::new(repo, fork);
    edits
        .into_iter()
        .filter(|edit| trial.effect(edit, base) == Effect::Conflicts)
        .map(|edit| edit.path)
        .collect()
}

/// The search for a branch's work in the base. It goes on from where it was when the base grows.
#[derive(Default)]
pub struct Landing {
    searched: Vec<Oid>,
    /// The branch's latest commit whose work has all landed.
    found: Option<Oid>,
}

impl Landing {
    /// A branch may be reused after a squash, so this many earlier states of it are tried too.
    const STAGES: usize = 50;

    pub fn search(
        &mut self,
        repo: &Repository,
        dirs: &StateDirs,
        base_tips: &[Oid],
        fork: Oid,
        tip: Oid,
    ) -> Result<Option<Oid>> {
        if !self.searched.iter().all(|old| {
            base_tips
                .iter()
                .any(|new| super::contains(repo, *new, *old))
        }) {
            *self = Self::default();
        }
        let hidden: Vec<_> = self.searched.iter().copied().chain([fork]).collect();
        let mut unsearched = Vec::new();
        for base in base_tips.iter().filter(|_| self.found != Some(tip)) {
            unsearched.extend(
                between(repo, &hidden, *base, Parents::First)?
                    .into_iter()
                    .rev(),
            );
        }
        if !unsearched.is_empty() {
            let fork_tree = repo.find_commit(fork)?.tree()?;
            let mut stages = self.stages(repo, dirs, fork, &fork_tree, tip)?;
            let mut trial = Trial::new(repo, &fork_tree);
            for commit in unsearched {
                if stages.is_empty() {
                    break;
                }
                let tree = commit.tree()?;
                trial.found.clear();
                let has_landed = |edits: &[Edit], trial: &mut Trial| {
                    edits
                        .iter()
                        .all(|edit| trial.effect(edit, &tree) == Effect::Nothing)
                };
                if let Some(at) = stages
                    .iter()
                    .position(|(_, edits)| has_landed(edits, &mut trial))
                {
                    self.found = Some(stages[at].0);
                    stages.truncate(at);
                }
            }
        }
        self.searched = base_tips.to_vec();
        Ok(self.found)
    }

    /// The branch's latest commits, newest first, each with all the work up to it.
    fn stages(
        &self,
        repo: &Repository,
        dirs: &StateDirs,
        fork: Oid,
        fork_tree: &Tree,
        tip: Oid,
    ) -> Result<Vec<(Oid, Vec<Edit>)>> {
        let mut stages: Vec<(Oid, Vec<Edit>)> = Vec::new();
        let hidden: Vec<_> = self.found.into_iter().chain([fork]).collect();
        for commit in between(repo, &hidden, tip, Parents::First)?
            .iter()
            .take(Self::STAGES)
        {
            let edits = work(repo, dirs, fork_tree, &commit.tree()?)?;
            if !edits.is_empty() && stages.last().is_none_or(|(_, later)| *later != edits) {
                stages.push((commit.id(), edits));
            }
            // Below a merge, the branch left the base somewhere else.
            if commit.parent_count() > 1 {
                break;
            }
        }
        Ok(stages)
    }
}

/// Whether the path is a git hook, or configures a common hook runner.
pub fn is_hook(path: &Path, hooks_path: Option<&Path>) -> bool {
    const USUAL: [&str; 6] = [
        ".githooks",
        ".husky",
        ".pre-commit-config.yaml",
        "lefthook.yml",
        ".lefthook.yml",
        ".lefthook",
    ];
    USUAL
        .iter()
        .map(Path::new)
        .chain(hooks_path)
        .any(|hooks| path.starts_with(hooks))
}

//! Finds what a decided run has left, tells what of that exists nowhere else, and removes it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::decided::DecidedRun;
use super::saved_work::BranchTips;
use crate::git::refs;
use crate::git::workspace::{Head, Removal, Workspace};
use crate::kernel::{self, RepoContext};
use crate::log::OrLog;
use crate::model::{Decision, ObjectId, Run, RunId, RunLog, list_some};
use crate::record::RepoStore;
use crate::record::run_dir::RunFile;
use crate::room::idle_layers::IdleLayer;
use crate::{Error, Result, disk, process};

/// A decision saves work under one of these, followed by its id.
const DECISION_REFS: [&str; 3] = [
    "refs/loopdeck/rollback/",
    "refs/loopdeck/undo/",
    "refs/loopdeck/squashed/",
];

/// `stat` counts a file's room on the disk in blocks of this size.
const BLOCK_BYTES: u64 = 512;

#[derive(Debug)]
pub struct Leftover {
    pub kind: LeftoverKind,
    pub target: Target,
    /// The room that it takes. A ref's objects are shared, and only `git gc` frees them.
    pub bytes: Option<u64>,
    /// Why it exists nowhere else, if that is so.
    pub unique: Option<String>,
    /// Why it stays, if it does.
    pub hold: Option<Hold>,
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftoverKind {
    Logs,
    Worktree,
    IgnoredFiles,
    OtherFiles,
    SavedRef,
    Layer,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// Some of what is in a folder.
    Files {
        folder: PathBuf,
        paths: Vec<PathBuf>,
    },
    Folder(PathBuf),
    /// The ignored files that agents wrote in it are first moved to `ignored_to`, if that is set.
    Worktree {
        folder: PathBuf,
        ignored_to: Option<PathBuf>,
    },
    Ref {
        name: String,
        commit: ObjectId,
    },
}

/// Why a leftover stays.
#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    Unique,
    InUse,
    /// It or its run is no longer as the operator was shown it.
    Changed,
    Failed(String),
}

impl Leftover {
    pub(super) fn of_layer(layer: IdleLayer) -> Self {
        Self {
            kind: LeftoverKind::Layer,
            bytes: Some(bytes_in(&layer.folder)),
            target: Target::Folder(layer.folder),
            unique: None,
            hold: layer.is_in_use.then_some(Hold::InUse),
        }
    }

    /// Whether it is to be removed, or after a cleaning, whether it has been.
    pub fn goes(&self) -> bool {
        self.hold.is_none()
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.target == other.target && self.unique == other.unique && self.hold == other.hold
    }
}

/// Knows the decided runs and the refs, as they stood at one time.
pub(super) struct Finder<'a> {
    context: &'a RepoContext,
    store: &'a RepoStore,
    runs: Vec<DecidedRun>,
    branches: BranchTips,
    /// The names of the refs that each run's driver has saved, and their commits.
    saved_refs: HashMap<String, Vec<(String, ObjectId)>>,
    includes_unique: bool,
}

impl<'a> Finder<'a> {
    pub fn new(
        context: &'a RepoContext,
        store: &'a RepoStore,
        runs: Vec<DecidedRun>,
        includes_unique: bool,
    ) -> Result<Self> {
        let prefix = kernel::saved_refs("");
        let mut saved_refs: HashMap<_, Vec<_>> = HashMap::new();
        for (rest, commit) in refs::with_prefixes(&context.repo, &[&prefix])? {
            if let Some((run, _commit)) = rest.rsplit_once('/') {
                let of_run = saved_refs.entry(run.to_owned()).or_default();
                of_run.push((format!("{prefix}{rest}"), commit));
            }
        }
        Ok(Self {
            branches: BranchTips::read(&context.repo)?,
            context,
            store,
            runs,
            saved_refs,
            includes_unique,
        })
    }

    pub fn runs(&self) -> &[DecidedRun] {
        &self.runs
    }

    pub fn run(&self, id: &RunId) -> Option<&DecidedRun> {
        self.runs.iter().find(|run| run.id() == id)
    }

    pub fn leftovers_of(&self, decided: &DecidedRun) -> Result<Vec<Leftover>> {
        let run = &decided.run;
        let mut leftovers = Vec::new();
        if let Some(log) = run.run_log() {
            leftovers.extend(self.worktrees(run, log));
            leftovers.extend(self.files(log)?);
        }
        for (name, commit) in self.refs_of(run) {
            let unique = self.why_commit_is_unique(&commit, run);
            let target = Target::Ref { name, commit };
            leftovers.push(self.leftover(LeftoverKind::SavedRef, target, unique));
        }
        Ok(leftovers)
    }

    fn leftover(&self, kind: LeftoverKind, target: Target, unique: Option<String>) -> Leftover {
        let bytes = match &target {
            Target::Files { paths, .. } => Some(paths.iter().map(|path| bytes_in(path)).sum()),
            Target::Folder(folder) | Target::Worktree { folder, .. } => Some(bytes_in(folder)),
            Target::Ref { .. } => None,
        };
        Leftover {
            hold: (unique.is_some() && !self.includes_unique).then_some(Hold::Unique),
            kind,
            target,
            bytes,
            unique,
        }
    }

    fn refs_of(&self, run: &Run) -> Vec<(String, ObjectId)> {
        let saved = self.saved_refs.get(run.id().as_str());
        let mut found = saved.cloned().unwrap_or_default();
        for decision in &run.decisions {
            if !self.goes_with(decision, run) {
                continue;
            }
            for prefix in DECISION_REFS {
                let name = format!("{prefix}{}", decision.id);
                found.extend(self.context.repo.tip(&name).map(|commit| (name, commit)));
            }
        }
        found.sort_by(|left, right| left.0.cmp(&right.0));
        found
    }

    /// What a decision on several runs has saved goes with the first, once all are done with.
    fn goes_with(&self, decision: &Decision, run: &Run) -> bool {
        decision.runs.split_first().is_some_and(|(first, others)| {
            first.id == *run.id() && others.iter().all(|other| self.run(&other.id).is_some())
        })
    }

    fn why_commit_is_unique(&self, commit: &ObjectId, run: &Run) -> Option<String> {
        match self.branches.hold_all_of(&self.context.repo, commit, run) {
            Ok(true) => None,
            Ok(false) => Some("it has work that no branch holds".into()),
            Err(error) => Some(format!("its commits cannot be read: {}", error.cause)),
        }
    }

    fn files(&self, log: &RunLog) -> Result<Vec<Leftover>> {
        let run_dir = self.store.run_dir(&log.id);
        let mut leftovers = Vec::new();
        let mut logs = Vec::new();
        for (file, path) in run_dir.files()? {
            let (kind, why) = match file {
                RunFile::Log => {
                    logs.push(path);
                    continue;
                }
                RunFile::IgnoredFiles => (
                    LeftoverKind::IgnoredFiles,
                    "agents wrote these, and git ignores them",
                ),
                RunFile::Unknown => (LeftoverKind::OtherFiles, "nothing says what is in it"),
            };
            leftovers.push(self.leftover(kind, Target::Folder(path), Some(why.into())));
        }
        if !logs.is_empty() {
            let target = Target::Files {
                folder: run_dir.folder(),
                paths: logs,
            };
            leftovers.insert(0, self.leftover(LeftoverKind::Logs, target, None));
        }
        Ok(leftovers)
    }

    fn worktrees(&self, run: &Run, log: &RunLog) -> Vec<Leftover> {
        let run_dir = self.store.run_dir(&log.id);
        let mut places = vec![(run_dir.worktree(), Some(log.spec.branch.as_str()))];
        for stage in log.stages_with_worktrees() {
            places.push((run_dir.node_worktree(stage), None));
        }

        let mut leftovers = Vec::new();
        for (folder, branch) in places {
            let is_in_use = folder
                .canonicalize()
                .is_ok_and(|real| process::is_in_use(&real));
            let (target, unique) = match Workspace::open(&self.context.repo, &folder, branch) {
                Some(workspace) => self.inspect(&workspace, run),
                None if folder.exists() => (
                    Target::Folder(folder),
                    Some("git no longer knows this worktree".into()),
                ),
                None => continue,
            };
            let mut leftover = self.leftover(LeftoverKind::Worktree, target, unique);
            if is_in_use {
                leftover.hold = Some(Hold::InUse);
            }
            leftovers.push(leftover);
        }
        leftovers
    }

    /// Says how a worktree would be removed, and what exists only there.
    fn inspect(&self, workspace: &Workspace, run: &Run) -> (Target, Option<String>) {
        let mut ignored_to = None;
        let mut look = || -> Result<Option<String>> {
            if workspace.is_broken() {
                return Ok(None);
            }
            let head = match workspace.head()? {
                Head::InPlace(head) => head,
                Head::Strayed(how) => return Ok(Some(format!("someone there has {how}"))),
            };
            let files = workspace.loose_files()?;
            let uncommitted = workspace.uncommitted_paths(&files, |_| false)?;
            if !uncommitted.is_empty() {
                return Ok(Some(format!("it alone holds {}", list_some(&uncommitted))));
            }
            if let Some(why) = self.why_commit_is_unique(&head, run) {
                return Ok(Some(why));
            }
            if workspace.agents_ignored_files(&files)?.is_empty() {
                return Ok(None);
            }
            if self.includes_unique {
                return Ok(Some("it has ignored files that agents wrote".into()));
            }
            ignored_to = Some(self.store.run_dir(run.id()).ignored_files());
            Ok(None)
        };
        let unique =
            look().unwrap_or_else(|error| Some(format!("it cannot be read: {}", error.cause)));
        let folder = workspace.path.clone();
        (Target::Worktree { folder, ignored_to }, unique)
    }

    pub fn remove(&self, run: &RunId, leftover: &Leftover) -> Result<()> {
        let repo = &self.context.repo;
        match &leftover.target {
            Target::Ref { name, commit } => repo.delete_ref(name, commit),
            Target::Files { paths, .. } => paths.iter().try_for_each(|path| remove_path(path)),
            Target::Folder(folder) => remove_path(folder),
            Target::Worktree { folder, .. } => {
                let _lock = self.store.lock_worktrees()?;
                let Some(workspace) = Workspace::open(repo, folder, None) else {
                    return Err(Error::new("git no longer knows this worktree"));
                };
                if leftover.unique.is_some() || workspace.is_broken() {
                    return workspace.remove(repo);
                }
                let keep_in = self.store.run_dir(run).ignored_files();
                match workspace.remove_if_nothing_lost(repo, &keep_in, |_| false)? {
                    Removal::Removed(_) => Ok(()),
                    Removal::Stays(why) => Err(Error::new(why)),
                }
            }
        }
    }
}

/// A link is removed, and never followed.
fn remove_path(path: &Path) -> Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        disk::remove_folder(path)?;
    } else {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn bytes_in(path: &Path) -> u64 {
    let mut blocks = 0;
    if path.exists() {
        disk::walk(path, &mut |_, metadata| blocks += metadata.blocks()).or_log("measure a folder");
    }
    blocks * BLOCK_BYTES
}

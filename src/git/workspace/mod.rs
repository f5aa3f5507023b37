//! A worktree of ours, in which agents and commands work. This file makes, finds and removes one.
//!
//! Git is always told where the worktree's git folder is. An agent may delete the `.git` file, and
//! git would then go looking for some other repository in the folders above.

mod commits;
mod staging;
mod uncommitted;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fs_err as fs;
use git2::RepositoryState;

use super::program::Git;
use super::{Repo, refs, submodules};
use crate::disk::{self, FolderHandle};
use crate::log::OrLog;
use crate::model::ObjectId;
use crate::{Error, Result, clock, process};
pub use commits::Rebase;
use staging::{IndexStamp, StagedTree};
pub use uncommitted::Removal;

/// A lower-case name in a git folder is git's own, or ours, if it starts with one of these.
const KNOWN_NAME_PREFIXES: [&str; 22] = [
    "branches",
    "common",
    "config",
    "description",
    "fsmonitor",
    "gc.",
    "gitdir",
    "hooks",
    "index",
    "info",
    "lfs",
    "locked",
    "logs",
    "loopdeck",
    "modules",
    "objects",
    "packed-refs",
    "rebase-",
    "ref",
    "sequencer",
    "sha",
    "worktrees",
];

/// A file that we keep about a worktree. It lies in the worktree's git folder, so it goes when the
/// worktree does.
#[derive(Clone, Copy, strum::IntoStaticStr)]
enum WorktreeNote {
    /// Git has finished making the worktree, and we have not begun to remove it.
    #[strum(serialize = "loopdeck-made")]
    Complete,
    /// The run's setup command has succeeded here.
    #[strum(serialize = "loopdeck-set-up")]
    SetUp,
    /// It holds the commits of the last [`Rebase`].
    #[strum(serialize = "loopdeck-landing")]
    Rebase,
    /// It holds the ignore rules for our own git commands.
    #[strum(serialize = "loopdeck-excludes")]
    Excludes,
    /// Each of its lines says when a setup began and ended.
    #[strum(serialize = "loopdeck-setup-times")]
    SetupTimes,
}

/// Where a worktree's `HEAD` stands.
#[derive(Debug, PartialEq)]
pub enum Head {
    /// The worktree is on its branch, or detached if it has none, and at this commit.
    InPlace(ObjectId),
    /// Whoever worked there has taken it elsewhere. The text says how, as in "deleted its branch".
    Strayed(String),
}

pub struct Workspace {
    pub path: PathBuf,
    git_dir: PathBuf,
    /// This handle finds `git_dir` again if the repository is renamed.
    git_dir_handle: FolderHandle,
    /// The full name of its branch. A worktree without one stays detached.
    branch_ref: Option<String>,
    /// The result of the last staging, unless something may have changed since.
    staged: Option<StagedTree>,
    /// The index's stamp when it was last known to mark no file as one to overlook.
    index_without_hidden_files: Option<IndexStamp>,
    repo: OnceCell<Repo>,
}

impl Workspace {
    /// Returns the worktree that the repository has at `path`, whatever state it is in.
    pub fn open(repo: &Repo, path: &Path, branch: Option<&str>) -> Option<Self> {
        let path = resolve_parent(path)?;
        let git_dir = find_git_dir(repo, &path)?;
        Some(Self {
            path,
            git_dir_handle: FolderHandle::open(&git_dir).ok()?,
            git_dir,
            branch_ref: branch.map(refs::local_ref),
            staged: None,
            index_without_hidden_files: None,
            repo: OnceCell::new(),
        })
    }

    /// Returns the worktree at `path` if it is fit for use. One that is half made or half removed is
    /// removed.
    pub fn recover(repo: &Repo, path: &Path, branch: Option<&str>) -> Option<Self> {
        let workspace = Self::open(repo, path, branch)?;
        if workspace.is_broken() {
            workspace.remove(repo).or_log("remove a broken worktree");
            return None;
        }
        if Repo::open(&workspace.path).is_err() {
            // The repository has moved, so the worktree's `.git` file points nowhere.
            workspace.repair(repo.git()).or_log("repair a worktree");
        }
        Some(workspace)
    }

    /// Whether it is half made or half removed.
    pub fn is_broken(&self) -> bool {
        !self.note_path(WorktreeNote::Complete).exists() || !self.path.exists()
    }

    /// Removes the lock files that a git process of ours may have left when it was killed. If any
    /// git is at work there, they may be a person's, and stay.
    pub fn remove_stale_locks(repo: &Repo, path: &Path, branch: Option<&str>) {
        let mut locks = Vec::new();
        if let Some(branch) = branch {
            locks.push(
                repo.raw()
                    .commondir()
                    .join(refs::local_ref(branch) + ".lock"),
            );
        }
        if let Some(workspace) = Self::open(repo, path, branch)
            && let Ok(entries) = fs::read_dir(&workspace.git_dir)
        {
            locks.extend(entries.flatten().map(|entry| entry.path()));
        }
        locks.retain(|path| path.extension() == Some("lock".as_ref()) && path.exists());

        let has_git = |folder: &Path| {
            folder
                .canonicalize()
                .is_ok_and(|folder| process::has_git_in(&folder))
        };
        for lock in locks {
            let is_shared = !lock.starts_with(repo.raw().commondir().join("worktrees"));
            if !(has_git(path) || (is_shared && has_git(repo.top_folder()))) {
                fs::remove_file(lock).or_log("remove a lock that git left");
            }
        }
    }

    /// Makes a worktree at `path`. It starts at the branch's tip if the branch exists, and
    /// otherwise at `start`.
    pub fn add(repo: &Repo, path: &Path, branch: Option<&str>, start: &ObjectId) -> Result<Self> {
        if let Some(half_made) = Self::open(repo, path, branch) {
            half_made.remove(repo)?;
        } else if path.exists() {
            // Git no longer knows this folder, so nobody can say what in it is work.
            let kept_path = path.with_extension(format!("kept-{}", clock::now().timestamp()));
            fs::rename(path, kept_path)?;
        }

        // `--force` takes over the name of a worktree whose folder was deleted. Given twice, it
        // does so even if that worktree is locked, as it is while git makes it.
        let mut git = repo
            .git()
            .without_hooks()
            .args(["worktree", "add", "--quiet", "--force", "--force"]);
        let filters_files = filters_files(repo);
        if !filters_files.is_empty() {
            git = git.arg("--no-checkout");
        }
        let git = match branch {
            Some(name) if repo.tip(&refs::local_ref(name)).is_some() => git.arg(path).arg(name),
            Some(name) => git
                .args(["--no-track", "-b", name])
                .arg(path)
                .arg(start.as_str()),
            None => git.arg("--detach").arg(path).arg(start.as_str()),
        };
        git.run()
            .map_err(|error| Error::new(format!("git could not make a worktree:\n{error}")))?;

        let workspace = Self::open(repo, path, branch)
            .ok_or_else(|| Error::new("git did not make the worktree"))?;
        if !filters_files.is_empty() {
            workspace.check_out_with(&filters_files)?;
        }
        submodules::check_out(&workspace.path, Some(repo))?;
        workspace.write_note(WorktreeNote::Complete, "")?;
        Ok(workspace)
    }

    /// A filter such as git-crypt looks for its keys in the worktree's own git folder.
    fn check_out_with(&self, filters_files: &[OsString]) -> Result<()> {
        for name in filters_files {
            fs::os::unix::fs::symlink(Path::new("../..").join(name), self.git_dir.join(name))?;
        }
        let reset = self.git().args(["reset", "--hard", "--quiet"]).run();
        reset.map_err(|error| Error::new(format!("git could not make a worktree:\n{error}")))?;
        Ok(())
    }

    /// The full name of its branch, unless it is detached.
    pub fn branch_ref(&self) -> Option<&str> {
        self.branch_ref.as_deref()
    }

    /// The worktree's index file.
    pub fn index(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// Removes the worktree with all that is in it. Most callers want `remove_if_nothing_lost`.
    pub fn remove(&self, repo: &Repo) -> Result<()> {
        disk::remove_if_present(&self.note_path(WorktreeNote::Complete))
            .or_log("mark a worktree as being removed");

        if self.remove_with_git(repo).is_ok() {
            return Ok(());
        }
        // Git refuses a worktree that has lost its `.git` file, but not one that is gone altogether.
        fs::remove_dir_all(&self.path)?;
        self.remove_with_git(repo)
    }

    fn remove_with_git(&self, repo: &Repo) -> Result<()> {
        repo.git()
            .args(["worktree", "remove", "--force", "--force"])
            .arg(&self.path)
            .run()?;
        Ok(())
    }

    /// Links the worktree to its repository again if that has been renamed.
    pub fn follow_move(&mut self) -> Result<()> {
        if !self.git_dir_handle.follow_move() {
            return Ok(());
        }
        self.git_dir = self.git_dir_handle.path().into();
        self.repo = OnceCell::new();
        self.repair(Git::at(self.repo()?.raw().commondir()))
    }

    /// Links all of a renamed repository's worktrees to it again, even those that are in use.
    pub fn relink_all(repo: &Repo) -> Result<()> {
        repo.git().args(["worktree", "repair"]).run()?;
        Ok(())
    }

    fn repair(&self, git_in_repo: Git) -> Result<()> {
        let git = git_in_repo.args(["worktree", "repair"]);
        git.arg(&self.path).run()?;
        Ok(())
    }

    fn note_path(&self, note: WorktreeNote) -> PathBuf {
        self.git_dir.join(<&str>::from(note))
    }

    fn write_note(&self, note: WorktreeNote, text: &str) -> Result<()> {
        Ok(fs::write(self.note_path(note), text)?)
    }

    fn read_note(&self, note: WorktreeNote) -> Option<String> {
        fs::read_to_string(self.note_path(note)).ok()
    }

    /// Returns whether the run's setup command has succeeded in this worktree.
    pub fn is_set_up(&self) -> bool {
        self.read_note(WorktreeNote::SetUp).is_some()
    }

    pub fn mark_set_up(&self) -> Result<()> {
        self.write_note(WorktreeNote::SetUp, "")
    }

    /// Returns the repository as this worktree sees it, with the worktree's own `HEAD`.
    pub fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.repo.get() {
            return Ok(repo);
        }
        let repo = Repo::open(&self.git_dir)?;
        Ok(self.repo.get_or_init(|| repo))
    }

    /// Begins a git command in the worktree. It runs no hooks, since those belong in a clean room.
    fn git(&self) -> Git {
        let git = Git::at(&self.path)
            .without_hooks()
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.path);
        let excludes = self.note_path(WorktreeNote::Excludes);
        if excludes.exists() {
            git.config_path("core.excludesFile", &excludes)
        } else {
            git
        }
    }

    /// Returns whether a merge, rebase or the like is under way.
    fn has_unfinished_operation(&self) -> Result<bool> {
        Ok(self.repo()?.raw().state() != RepositoryState::Clean)
    }

    /// Returns whether the worktree is still where we put it, and at which commit.
    pub fn head(&self) -> Result<Head> {
        if self.has_unfinished_operation()? {
            let how = "left a merge, rebase or the like unfinished";
            return Ok(Head::Strayed(how.into()));
        }

        let head = self.repo()?.raw().find_reference("HEAD")?;
        let checked_out_ref = head.symbolic_target()?;
        if checked_out_ref != self.branch_ref.as_deref() {
            let place = match checked_out_ref {
                Some(ref_name) => ref_name.trim_start_matches("refs/heads/"),
                None => "a detached commit",
            };
            return Ok(Head::Strayed(format!("left its branch for {place}")));
        }

        Ok(match head.resolve().ok().and_then(|head| head.target()) {
            Some(commit) => Head::InPlace(commit.into()),
            None => Head::Strayed("deleted its branch".into()),
        })
    }

    /// Returns the commit that is checked out. It is an error if the worktree has strayed.
    pub fn head_commit(&self) -> Result<ObjectId> {
        match self.head()? {
            Head::InPlace(commit) => Ok(commit),
            Head::Strayed(how) => Err(Error::new(how)),
        }
    }

    /// Returns the tip of the worktree's branch, even if it has strayed from that. Without a
    /// branch, it returns the commit that is checked out.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        let ref_name = self.branch_ref.as_deref().unwrap_or("HEAD");
        Ok(self.repo()?.tip(ref_name))
    }
}

/// Resolves the links in all but the last part of a path, since the folder itself may be gone.
fn resolve_parent(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// Returns the git folder of the linked worktree at `resolved_path`.
fn find_git_dir(repo: &Repo, resolved_path: &Path) -> Option<PathBuf> {
    let repo = repo.raw();
    for name in repo.worktrees().ok()?.iter_bytes() {
        if let Ok(name) = std::str::from_utf8(name)
            && let Ok(worktree) = repo.find_worktree(name)
            && resolve_parent(worktree.path()).as_deref() == Some(resolved_path)
        {
            return Some(repo.commondir().join("worktrees").join(name));
        }
    }
    None
}

/// The names in the repository's git folder that a filter may have put there, if it has filters.
fn filters_files(repo: &Repo) -> Vec<OsString> {
    let has_filters = repo.raw().config().is_ok_and(|config| {
        let filters = config.entries(Some(r"^filter\."));
        filters.is_ok_and(|mut filters| filters.next().is_some())
    });
    if !has_filters {
        return Vec::new();
    }
    let is_unknown = |name: &OsString| {
        let name = name.to_string_lossy();
        !name.starts_with(|c: char| c.is_ascii_uppercase())
            && !KNOWN_NAME_PREFIXES
                .iter()
                .any(|known| name.starts_with(known))
    };
    let entries = fs::read_dir(repo.raw().commondir())
        .into_iter()
        .flatten()
        .flatten();
    entries
        .map(|entry| entry.file_name())
        .filter(is_unknown)
        .collect()
}

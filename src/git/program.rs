//! Runs the git program.
//!
//! No argument is ever text that a run wrote, since git might take that for an option. Arguments
//! are object ids, full ref names and paths that we chose.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Repo, disk_space, refs};
use crate::model::ObjectId;
use crate::{Error, Result, process};

/// The limit is long enough for hooks that run a test suite.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A command that nobody watches, such as a fetch, is given up sooner.
const UNATTENDED_TIME_LIMIT: Duration = Duration::from_secs(5 * 60);

/// These variables would aim git at another repository. They are set when loopdeck itself is
/// started from a git hook.
pub const REDIRECTING_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

/// These settings keep git from starting background work, and from going into submodules.
const NO_SIDE_WORK: [&str; 4] = [
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
];

/// A git command that is being put together. Settings must come before the subcommand.
pub struct Git(Command);

impl Git {
    /// Begins a command that runs in `dir`.
    pub fn at(dir: &Path) -> Self {
        let mut git = Self::program("git", dir);
        for setting in NO_SIDE_WORK {
            git = git.config(setting);
        }
        git
    }

    /// Begins a shell script of several git commands, which gets `ids` as `$1`, `$2` and so on.
    /// It is one process, so [`Self::uninterruptible`] covers all of its commands.
    pub(super) fn script(dir: &Path, script: &'static str, ids: &[&ObjectId]) -> Self {
        Self::program("sh", dir)
            .args(["-c", script, "sh"])
            .args(ids.iter().map(|id| id.as_str()))
    }

    fn program(program: &str, dir: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(dir).stdin(Stdio::null());
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        Self(command)
    }

    /// Adds a setting of the form `name=value`, for this command only.
    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.arg("-c").arg(setting)
    }

    /// Adds a setting whose value is a path.
    pub(super) fn config_path(self, name: &str, path: &Path) -> Self {
        let mut setting = OsString::from(format!("{name}="));
        setting.push(path);
        self.config(setting)
    }

    pub fn without_hooks(self) -> Self {
        self.config("core.hooksPath=/dev/null")
    }

    /// Commits in loopdeck's name. A commit that only saves work needs no person's.
    pub fn anonymous(self) -> Self {
        self.config("user.name=loopdeck")
            .config("user.email=loopdeck@localhost")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Gives the command `text` as its standard input.
    pub(super) fn with_input(mut self, text: impl AsRef<[u8]>) -> Result<Self> {
        let file = process::nameless_file()?;
        file.write_all_at(text.as_ref(), 0)?;
        self.0.stdin(file);
        Ok(self)
    }

    /// Has the command work on another index file, and leave the real one alone.
    pub(super) fn with_index(self, file: &Path) -> Self {
        self.config("core.splitIndex=false")
            .without_hooks()
            .env("GIT_INDEX_FILE", file)
    }

    /// Has the command see every file, even if the operator has checked out only some.
    pub(super) fn without_sparse_checkout(self) -> Self {
        self.config("core.sparseCheckout=false")
            .config("index.sparse=false")
    }

    pub(super) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.0.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    /// Lets the command finish even if loopdeck is killed, and has it hold the journal's lock
    /// until then, so that nobody finds a change half made.
    pub(super) fn uninterruptible(mut self, lock: &File) -> Result<Self> {
        self.0.process_group(0).stdin(lock.try_clone()?);
        Ok(self)
    }

    /// Makes the command a fast-forward to `commit` that overwrites nothing, whatever the user's
    /// settings for merges say.
    pub(super) fn fast_forward(self, commit: &ObjectId) -> Self {
        self.args(["merge", "--quiet", "--ff-only", "--no-overwrite-ignore"])
            .args(["--no-autostash", "--no-squash", "--no-verify-signatures"])
            .arg(commit.as_str())
    }

    /// Runs the command, and returns what it printed.
    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = process::run(&mut self.0, TIME_LIMIT)?;
        if output.status.success() {
            return Ok(output.stdout);
        }

        // When a disk is full, git often blames something else.
        if let Some(dir) = self.0.get_current_dir() {
            disk_space::require_not_full(dir)?;
        }
        disk_space::require_not_full(&std::env::temp_dir())?;
        Err(Error::new(output.last_lines()))
    }

    /// Runs a command whose exit code is part of its answer.
    pub(super) fn output(mut self) -> Result<process::ProgramOutput> {
        process::run(&mut self.0, TIME_LIMIT)
    }

    /// Runs the command without a terminal, so that it cannot ask for a password.
    pub fn run_unattended(self) -> Result<()> {
        let Self(command) = self.env("GIT_TERMINAL_PROMPT", "0");
        let output = process::run_without_terminal(command, UNATTENDED_TIME_LIMIT)?;
        if !output.status.success() {
            return Err(Error::new(output.last_lines()));
        }
        Ok(())
    }

    /// Runs a command that prints one object id.
    pub(super) fn run_for_id(self) -> Result<ObjectId> {
        let output = self.run()?;
        ObjectId::try_from(String::from_utf8_lossy(&output).trim().to_owned())
    }

    /// Runs a command that prints entries which each end in NUL, as `-z` asks for.
    pub(super) fn run_for_entries(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// Commits `tree` without moving any ref, and returns the commit.
    pub(super) fn commit_tree<'a>(
        self,
        tree: &ObjectId,
        parents: impl IntoIterator<Item = &'a ObjectId>,
        message: &str,
    ) -> Result<ObjectId> {
        let mut git = self.args(["commit-tree", "-m", message]);
        for parent in parents {
            git = git.args(["-p", parent.as_str()]);
        }
        git.arg(tree.as_str()).run_for_id()
    }

    /// Does the same, and signs the commit if the operator's commits are signed.
    pub(super) fn signed_commit_tree(
        self,
        repo: &Repo,
        tree: &ObjectId,
        parents: &[&ObjectId],
        message: &str,
    ) -> Result<ObjectId> {
        let mut git = self.arg("commit-tree");
        if signs(repo) {
            git = git.arg("-S");
        }
        for parent in parents {
            git = git.args(["-p", parent.as_str()]);
        }
        git.arg(tree.as_str()).with_input(message)?.run_for_id()
    }
}

/// Moves a ref that is not checked out, provided that it is at `old`. With `None`, the ref must
/// not exist yet.
pub fn move_ref(
    dir: &Path,
    name: &str,
    old: Option<&ObjectId>,
    new: &ObjectId,
    lock: &File,
) -> Result<()> {
    let old = old.map_or("", ObjectId::as_str);
    Git::at(dir)
        .args(["update-ref", "-m", "loopdeck", name, new.as_str(), old])
        .uninterruptible(lock)?
        .run()?;
    Ok(())
}

/// Checks a branch out at `tip` in a new worktree.
pub fn add_worktree(
    repo: &Repo,
    path: &Path,
    branch: &str,
    tip: &ObjectId,
    lock: &File,
) -> Result<()> {
    let ref_name = refs::local_ref(branch);
    let local_tip = repo.tip(&ref_name);
    if local_tip.as_ref() != Some(tip) {
        // The branch exists only on a remote, or the remote is ahead of the local branch.
        move_ref(repo.raw().path(), &ref_name, local_tip.as_ref(), tip, lock)?;
    }

    // `--force` takes over the name of a worktree of ours whose folder was deleted.
    repo.git()
        .without_hooks()
        .args(["worktree", "add", "--quiet", "--force", "--"])
        .arg(path)
        .arg(branch)
        .uninterruptible(lock)?
        .run()?;
    Ok(())
}

/// Returns whether git would sign a commit, and so may ask for a passphrase.
pub fn signs(repo: &Repo) -> bool {
    let config = repo.raw().config();
    config.is_ok_and(|config| config.get_bool("commit.gpgsign").unwrap_or(false))
}

/// Returns the operator as git knows them: `Name <email>`, or the name alone.
pub fn identity(repo: Option<&Repo>) -> Option<String> {
    let config = match repo {
        Some(repo) => repo.raw().config().ok()?,
        None => git2::Config::open_default().ok()?,
    };
    let name = config.get_string("user.name").ok()?;
    match config.get_string("user.email") {
        Ok(email) => Some(format!("{name} <{email}>")),
        Err(_) => Some(name),
    }
}

/// Splits an entry of `git status --porcelain`, such as `?? notes.txt`, into its two status
/// letters and its path.
pub(super) fn split_status_entry(entry: &str) -> Option<(&str, &str)> {
    let (status, rest) = entry.split_at_checked(2)?;
    Some((status, rest.strip_prefix(' ')?))
}

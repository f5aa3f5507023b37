//! Runs the git program. No argument is ever a run's own text: only object ids, full ref names
//! and paths of ours.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::model::ObjectId;
use crate::{Error, Result, process};

/// Long enough for hooks that run a test suite.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// What would aim git at another repository, as when loopdeck is started from a git hook.
pub const REDIRECTS: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

pub struct Git(Command);

impl Git {
    pub fn at(dir: &Path) -> Self {
        let quiet = [
            "core.fsmonitor=false",
            "submodule.recurse=false",
            "maintenance.auto=false",
            "gc.auto=0",
        ];
        quiet
            .into_iter()
            .fold(Self::start("git", dir), Self::config)
    }

    /// Several git commands as one process, so that `shielded` covers them all.
    pub fn script(dir: &Path, script: &'static str, ids: &[&ObjectId]) -> Self {
        Self::start("sh", dir)
            .args(["-c", script, "sh"])
            .args(ids.iter().map(|id| id.as_str()))
    }

    fn start(program: &str, dir: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(dir).stdin(Stdio::null());
        for name in REDIRECTS {
            command.env_remove(name);
        }
        Self(command)
    }

    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.args([OsStr::new("-c"), setting.as_ref()])
    }

    pub fn config_path(self, name: &str, path: &Path) -> Self {
        let mut setting = std::ffi::OsString::from(format!("{name}="));
        setting.push(path);
        self.config(setting)
    }

    pub fn without_hooks(self) -> Self {
        self.config("core.hooksPath=/dev/null")
    }

    /// For commits that only keep work, which need nobody's name.
    pub fn anonymous(self) -> Self {
        self.config("user.name=loopdeck")
            .config("user.email=loopdeck@localhost")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn input(mut self, text: &str) -> Result<Self> {
        let file = process::nameless_file()?;
        file.write_all_at(text.as_bytes(), 0)?;
        self.0.stdin(file);
        Ok(self)
    }

    pub fn index(self, file: &Path) -> Self {
        self.config("core.splitIndex=false")
            .without_hooks()
            .env("GIT_INDEX_FILE", file)
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    /// Lets the command finish even if loopdeck is killed, and has it hold the journal's lock
    /// until then, so that nobody finds a change half made.
    pub fn shielded(mut self, lock: &File) -> Result<Self> {
        self.0.process_group(0).stdin(lock.try_clone()?);
        Ok(self)
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = process::run(&mut self.0, TIME_LIMIT)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let temporary = std::env::temp_dir();
        self.0
            .get_current_dir()
            .into_iter()
            .chain([&*temporary])
            .try_for_each(|dir| super::room::require(dir, 0))?;
        Err(Error::new(output.last_lines()))
    }

    /// It can ask for no password, and may not take long.
    pub fn run_unattended(self) -> Result<()> {
        let output =
            process::run_without_terminal(self.env("GIT_TERMINAL_PROMPT", "0").0, TIME_LIMIT / 6)?;
        output
            .status
            .success()
            .then_some(())
            .ok_or_else(|| Error::new(output.last_lines()))
    }

    /// For a command that prints one object id.
    pub fn id(self) -> Result<ObjectId> {
        String::from_utf8_lossy(&self.run()?)
            .trim()
            .to_owned()
            .try_into()
    }

    /// For a command that prints entries ended by NUL.
    pub fn entries(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }
}

/// Moves a ref that is not checked out, provided that it is at `old`, or absent for `None`.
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
        .shielded(lock)?
        .run()
        .map(drop)
}

/// Checks a branch out in a new worktree, making it local first if it is only on a remote.
pub fn add_worktree(
    repo: &git2::Repository,
    path: &Path,
    branch: &str,
    tip: &ObjectId,
    lock: &File,
) -> Result<()> {
    let name = super::refs::local_ref(branch);
    match super::refs::tip(repo, &name) {
        Some(local) if local == *tip => {}
        // `tip` is a remote's, and has gone on from the local branch.
        local => move_ref(repo.path(), &name, local.as_ref(), tip, lock)?,
    }
    // `--force` takes over the name of a worktree of ours whose folder was deleted.
    let add = Git::at(repo.path())
        .without_hooks()
        .args(["worktree", "add", "--quiet", "--force", "--"]);
    add.args([path])
        .args([branch])
        .shielded(lock)?
        .run()
        .map(drop)
}

/// Whether git would sign a commit, and so may ask for a passphrase.
pub fn signs(repo: &git2::Repository) -> bool {
    repo.config()
        .is_ok_and(|config| config.get_bool("commit.gpgsign").unwrap_or(false))
}

/// `Name <email>` as git knows the operator.
pub fn identity(repo: Option<&git2::Repository>) -> Option<String> {
    let config = repo
        .map_or_else(git2::Config::open_default, git2::Repository::config)
        .ok()?;
    let name = config.get_string("user.name").ok()?;
    Some(
        config
            .get_string("user.email")
            .map_or(name.clone(), |email| format!("{name} <{email}>")),
    )
}

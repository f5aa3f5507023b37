//! A driven run's own folder in the store, with its lock, its calls' logs and its worktrees.

use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err::{self as fs, File};

use super::RepoStore;
use crate::disk::{self, FileLock};
use crate::git::refs::SCRATCH_EXTENSION;
use crate::model::{CallId, Fingerprint, RunId, Stage};
use crate::process::{self, Mark};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct RunDir {
    store: RepoStore,
    run: RunId,
}

/// The sole right to drive one run. It ends with the last process that holds it.
#[derive(Debug)]
pub struct RunLock {
    pub id: RunId,
    pub lock: FileLock,
}

/// What a run's folder may hold, besides its lock and its nodes' worktrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RunFile {
    /// A prompt, what a program has printed, or the temporary folder of a call that was killed.
    Log,
    IgnoredFiles,
    Unknown,
}

impl RunDir {
    pub(super) fn new(store: RepoStore, run: RunId) -> Self {
        Self { store, run }
    }

    pub fn store(&self) -> &RepoStore {
        &self.store
    }

    pub fn folder(&self) -> PathBuf {
        self.store.folder().join("runs").join(self.run.file_name())
    }

    /// The worktree in which the run's branch is checked out.
    pub fn worktree(&self) -> PathBuf {
        self.store.worktrees_folder().join(self.run.file_name())
    }

    /// The worktree of a `[P]` node that runs beside others.
    pub fn node_worktree(&self, stage: Stage) -> PathBuf {
        let name = match stage {
            Stage::Item(node, item) => format!("{node}-{item}"),
            _ => stage.number().to_string(),
        };
        self.folder()
            .join(format!("node-{name}.{SCRATCH_EXTENSION}"))
    }

    /// The file that holds what a call has printed.
    pub fn call_log(&self, call: CallId) -> PathBuf {
        self.folder().join(format!("call-{call}.log"))
    }

    pub fn prompt_file(&self, call: CallId) -> PathBuf {
        self.folder().join(format!("call-{call}.prompt.md"))
    }

    /// The file that holds what the commit hooks have printed.
    pub fn hooks_log(&self) -> PathBuf {
        self.folder().join("hooks.log")
    }

    /// The folder that gets the ignored files which agents have written, when their worktree goes.
    pub fn ignored_files(&self) -> PathBuf {
        self.folder().join("ignored")
    }

    /// The folder that holds the private home of the agents' commands, and what they have downloaded.
    pub fn agents_home(&self) -> PathBuf {
        self.folder().join("agents-home")
    }

    /// The file that holds the errors of a driver that has no terminal.
    pub fn driver_log(&self) -> PathBuf {
        self.folder().join("driver.log")
    }

    /// Lists what the run has on the disk, apart from its lock and its worktrees.
    pub fn files(&self) -> Result<Vec<(RunFile, PathBuf)>> {
        let mut files = Vec::new();
        for (name, path) in entries(&self.folder())? {
            let is_node_worktree = path.extension() == Some(SCRATCH_EXTENSION.as_ref());
            if is_node_worktree || path == self.lock_path() {
                continue;
            }
            let is_log = name.starts_with("call-")
                || name.starts_with(".tmp")
                || [self.hooks_log(), self.driver_log()].contains(&path);
            let file = if is_log {
                RunFile::Log
            } else if name.starts_with("ignored") {
                RunFile::IgnoredFiles
            } else {
                RunFile::Unknown
            };
            files.push((file, path));
        }

        // A folder that was in the way of the run's worktree has been put aside under such a name.
        let put_aside = format!("{}.kept-", self.run.file_name());
        for (name, path) in entries(&self.store.worktrees_folder())? {
            if name.starts_with(&put_aside) {
                files.push((RunFile::Unknown, path));
            }
        }
        Ok(files)
    }

    /// The mark by which all of the run's processes can be found.
    pub fn mark(&self) -> Mark {
        let repo_id = self
            .store
            .folder()
            .file_name()
            .unwrap_or_default()
            .display();
        Mark::new(Fingerprint::of(format!(
            "{repo_id}/{}",
            self.run.file_name()
        )))
    }

    fn lock_path(&self) -> PathBuf {
        self.folder().join("lock")
    }

    /// Takes the run's lock, or returns `None` if a driver holds it for all of `patience`.
    pub fn lock(&self, patience: Duration) -> Result<Option<RunLock>> {
        disk::create_private_dir(&self.folder())?;
        let Some(lock) = FileLock::acquire_within(&self.lock_path(), patience)? else {
            return Ok(None);
        };
        // The last driver's process id may belong to another process by now.
        lock.file().set_len(0)?;
        Ok(Some(RunLock {
            id: self.run.clone(),
            lock,
        }))
    }

    /// Takes over the lock that the parent process took and passed on as standard input.
    pub fn inherit_lock(&self) -> Result<RunLock> {
        let input = std::io::stdin().as_fd().try_clone_to_owned()?;
        let input = File::from_parts(input.into(), self.lock_path());
        let given = input.metadata()?;
        let expected = fs::metadata(self.lock_path())?;
        if (given.dev(), given.ino()) == (expected.dev(), expected.ino())
            && let Some(lock) = FileLock::inherit(input)
        {
            return Ok(RunLock {
                id: self.run.clone(),
                lock,
            });
        }
        Err(Error::new("only loopdeck itself starts this command").hint("use `loopdeck resume`"))
    }

    /// Whether the run has a live driver.
    pub fn is_locked(&self) -> bool {
        FileLock::is_acquired(&self.lock_path())
    }

    /// The process id of the run's driver, once that is ready to be stopped by a signal.
    pub fn driver_pid(&self) -> Option<i32> {
        let text = fs::read_to_string(self.lock_path()).ok()?;
        let pid = text.strip_suffix('\n')?.parse().ok()?;
        self.is_locked().then_some(pid)
    }
}

impl RunLock {
    /// Writes this process's id in the lock file, so that `stop` knows whom to signal.
    pub fn write_pid(&self) -> Result<()> {
        let line = format!("{}\n", std::process::id());
        Ok(self.lock.file().write_all(line.as_bytes())?)
    }
}

/// Lists the names and paths in a folder, in order. A missing folder counts as empty.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    if folder.exists() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            entries.push((entry.file_name().to_string_lossy().into(), entry.path()));
        }
    }
    entries.sort();
    Ok(entries)
}

/// Reads the last whole lines of a log, up to about `max_bytes`. A missing log reads as empty,
/// since a call that waits for a rate limit has none yet.
pub fn tail(path: &Path, max_bytes: u64) -> std::io::Result<String> {
    if !path.exists() {
        return Ok(String::new());
    }
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(max_bytes);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(process::readable(&bytes, start > 0))
}

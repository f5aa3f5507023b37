//! A driven run's own folder beside the journal: its lock, its logs and its worktrees.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::journal::{is_locked, lock_within, make_private};
use crate::error::AtPath;
use crate::git::refs::SCRATCH_ENDING;
use crate::model::{Fingerprint, RunId};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct RunDir {
    /// The journal's folder.
    shared: PathBuf,
    name: String,
}

/// The right to drive one run. It ends with the last process that holds it, however that ends.
#[derive(Debug)]
pub struct RunLock {
    pub id: RunId,
    pub file: File,
}

/// Where the worktrees that loopdeck makes for branches lie.
pub fn worktrees(journal_folder: &Path) -> PathBuf {
    journal_folder.join("worktrees")
}

/// Git cannot safely add or remove two worktrees at once, and two runs may share a ledger.
pub fn take_turn(journal_folder: &Path) -> Result<File> {
    let path = journal_folder.join("worktrees.lock");
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .at(&path)
}

impl RunDir {
    pub fn new(journal_folder: &Path, id: &RunId) -> Self {
        Self {
            shared: journal_folder.into(),
            name: id.as_str().replace('/', "-"),
        }
    }

    pub fn journal_folder(&self) -> &Path {
        &self.shared
    }

    pub fn folder(&self) -> PathBuf {
        self.shared.join("runs").join(&self.name)
    }

    pub fn worktree(&self) -> PathBuf {
        worktrees(&self.shared).join(&self.name)
    }

    /// The worktree of a node that runs beside others.
    pub fn lane(&self, node: u32) -> PathBuf {
        self.folder().join(format!("node-{node}.{SCRATCH_ENDING}"))
    }

    pub fn log(&self, call: u32) -> PathBuf {
        self.folder().join(format!("call-{call}.log"))
    }

    pub fn prompt(&self, call: u32) -> PathBuf {
        self.folder().join(format!("call-{call}.prompt.md"))
    }

    /// What a driver without a terminal prints.
    pub fn driver_log(&self) -> PathBuf {
        self.folder().join("driver.log")
    }

    /// What all of the run's processes carry, so that they can be found.
    pub fn mark(&self) -> String {
        let unique = self
            .shared
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        format!("{}/", Fingerprint::of(format!("{unique}/{}", self.name)))
    }

    fn lock_path(&self) -> PathBuf {
        self.folder().join("lock")
    }

    /// `None` if a driver holds it for all that time.
    pub fn lock(&self, id: &RunId, wait: Duration) -> Result<Option<RunLock>> {
        make_private(&self.folder())?;
        let Some(file) = lock_within(&self.lock_path(), wait)? else {
            return Ok(None);
        };
        file.set_len(0).at(&self.lock_path())?;
        Ok(Some(RunLock {
            id: id.clone(),
            file,
        }))
    }

    /// The lock that the parent process took and passed on as standard input.
    pub fn inherit_lock(&self, id: &RunId) -> Result<RunLock> {
        let file = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        let (given, own) = (
            file.metadata()?,
            fs::metadata(self.lock_path()).at(&self.lock_path())?,
        );
        match (given.dev(), given.ino()) == (own.dev(), own.ino()) && file.try_lock().is_ok() {
            true => Ok(RunLock {
                id: id.clone(),
                file,
            }),
            false => Err(Error::new("only loopdeck itself starts this command")
                .hint("use `loopdeck resume`")),
        }
    }

    pub fn is_locked(&self) -> bool {
        is_locked(&self.lock_path())
    }

    /// The driver's process id, once it listens for a stop.
    pub fn driver(&self) -> Option<i32> {
        fs::read_to_string(self.lock_path())
            .ok()?
            .strip_suffix('\n')?
            .parse()
            .ok()
            .filter(|_| self.is_locked())
    }
}

impl RunLock {
    pub fn sign(&self) -> Result<()> {
        Ok((&self.file).write_all(format!("{}\n", std::process::id()).as_bytes())?)
    }
}

/// The last whole lines of a log, up to about this many bytes.
pub fn tail(path: &Path, bytes: u64) -> std::io::Result<String> {
    // A call that waits for a rate limit has none yet.
    if !path.exists() {
        return Ok(String::new());
    }
    let (mut file, mut end) = (File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(bytes),
    ))?;
    file.take(bytes).read_to_end(&mut end)?;
    Ok(crate::process::readable(&end, start > 0))
}

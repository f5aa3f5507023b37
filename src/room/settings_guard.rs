//! Keeps an agent's commands from changing the agents' settings in the worktree. Those can name
//! hooks and servers, which the next agent would start outside any sandbox.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fs_err as fs;

use crate::log::OrLog;
use crate::{Result, disk};

/// The agents read their settings from these, at the top of the worktree.
const AGENT_SETTINGS: [&str; 4] = [".claude", ".codex", ".agents", ".mcp.json"];

pub(super) struct SettingsGuard {
    worktree: PathBuf,
    /// The settings that are links, with their targets. No mount can hold a link in its place.
    links: Vec<(PathBuf, PathBuf)>,
}

impl SettingsGuard {
    pub fn new(worktree: &Path) -> Self {
        let paths = AGENT_SETTINGS.iter().map(|name| worktree.join(name));
        Self {
            worktree: worktree.into(),
            links: paths
                .filter_map(|path| fs::read_link(&path).ok().map(|target| (path, target)))
                .collect(),
        }
    }

    fn paths(&self) -> [PathBuf; 4] {
        AGENT_SETTINGS.map(|name| self.worktree.join(name))
    }

    /// Puts back any link that was changed. Only what exists can be made read-only, so it also puts
    /// an empty folder, which git does not see, in the place of each that is missing.
    pub fn prepare(&self) -> Result<()> {
        for (link, target) in &self.links {
            if fs::read_link(link).is_ok_and(|now| now == *target) {
                continue;
            }
            if link.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                disk::remove_folder(link)?;
            }
            disk::remove_if_present(link)?;
            fs::os::unix::fs::symlink(target, link)?;
        }
        for path in self.paths() {
            if let Err(error) = fs::create_dir(path)
                && error.kind() != ErrorKind::AlreadyExists
            {
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// The paths to make read-only. A link that leads out of the worktree lets nothing in.
    pub fn guarded(&self) -> Vec<PathBuf> {
        let mut guarded = Vec::new();
        if let Ok(top) = self.worktree.canonicalize() {
            for path in self.paths() {
                if let Ok(real) = path.canonicalize()
                    && let Ok(inner) = real.strip_prefix(&top)
                {
                    guarded.push(self.worktree.join(inner));
                }
            }
        }
        guarded
    }

    pub fn remove_placeholders(&self) {
        for path in self.paths() {
            let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
            if is_empty && !path.is_symlink() {
                fs::remove_dir(path).or_log("remove a placeholder from a worktree");
            }
        }
    }
}

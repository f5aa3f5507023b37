//! Stores schedules in the user's state folder. Each has three files:
//!
//! - `<id>.json` says what to run;
//! - `<id>.ticks` has a line for each time that cron has started the schedule;
//! - `<id>.lock` is held while such a start is under way.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;

use super::run_dir;
use crate::disk::{self, FileLock, Readers};
use crate::log::OrLog;
use crate::model::{Schedule, ScheduleTick};
use crate::{Error, Result};

/// A process waits this long for another to finish changing the crontab.
const CRONTAB_LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// The last tick is looked for in this much of the end of its file.
const TICKS_TAIL_BYTES: u64 = 16 << 10;

/// Returns the folder that holds the files of all schedules.
pub fn folder(state_dir: &Path) -> PathBuf {
    state_dir.join("schedules")
}

/// Returns the user's schedules in all repositories, ordered by id.
pub fn all(state_dir: &Path) -> Vec<ScheduleFiles> {
    let Ok(entries) = std::fs::read_dir(folder(state_dir)) else {
        return Vec::new();
    };
    let mut paths: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some("json".as_ref()))
        .collect();
    paths.sort();
    paths.into_iter().map(ScheduleFiles).collect()
}

/// Takes the lock that a process must hold while it changes the crontab.
pub fn lock_crontab(state_dir: &Path) -> Result<FileLock> {
    let folder = folder(state_dir);
    disk::create_private_dir(&folder)?;
    FileLock::acquire_within(&folder.join("lock"), CRONTAB_LOCK_PATIENCE)?
        .ok_or_else(|| Error::new("another loopdeck is changing the crontab"))
}

/// One schedule's files, which are found by the path of its `.json` file. They need not exist yet.
pub struct ScheduleFiles(pub PathBuf);

impl ScheduleFiles {
    /// Returns the files of the schedule that has this id.
    pub fn of(state_dir: &Path, id: &str) -> Self {
        Self(folder(state_dir).join(format!("{id}.json")))
    }

    fn ticks_path(&self) -> PathBuf {
        self.0.with_extension("ticks")
    }

    fn lock_path(&self) -> PathBuf {
        self.0.with_extension("lock")
    }

    pub fn read(&self) -> Result<Schedule> {
        serde_json::from_slice(&fs::read(&self.0)?).map_err(|error| Error::in_file(&self.0, error))
    }

    pub fn write(&self, schedule: &Schedule) -> Result<()> {
        let json = serde_json::to_vec_pretty(schedule)?;
        Ok(disk::write_atomically(&self.0, &json, Readers::Owner)?)
    }

    /// Removes all three files.
    pub fn remove(&self) -> Result<()> {
        disk::remove_if_present(&self.ticks_path()).or_log("remove a schedule's ticks");
        disk::remove_if_present(&self.lock_path()).or_log("remove a schedule's lock");
        Ok(fs::remove_file(&self.0)?)
    }

    /// Takes the schedule's lock, or returns `None` if its previous start has not ended.
    pub fn lock(&self) -> Result<Option<FileLock>> {
        Ok(FileLock::acquire_within(&self.lock_path(), Duration::ZERO)?)
    }

    /// Returns what came of cron's latest start of the schedule.
    pub fn last_tick(&self) -> Option<ScheduleTick> {
        let tail = run_dir::tail(&self.ticks_path(), TICKS_TAIL_BYTES).ok()?;
        tail.lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok())
    }

    pub fn add_tick(&self, tick: &ScheduleTick) -> Result<()> {
        // The line break comes first, so that a line which a full disk has cut off spoils no other.
        let line = format!("\n{}", serde_json::to_string(tick)?);
        Ok(disk::open_to_append(&self.ticks_path())?.write_all(line.as_bytes())?)
    }
}

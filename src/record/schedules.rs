//! The schedules in the user's state folder: for each, what to run, and a line for every time that cron has come.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::run_dir;
use crate::disk::{self, FileLock, Readers};
use crate::error::AtPath;
use crate::model::{Schedule, ScheduleTick};
use crate::{Error, Result};

pub fn folder(state_dir: &Path) -> PathBuf {
    state_dir.join("schedules")
}

/// A schedule's file, beside which its others lie.
pub struct Stored(pub PathBuf);

/// By id.
pub fn all(state_dir: &Path) -> Vec<Stored> {
    let paths = fs::read_dir(folder(state_dir))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|own| own == "json"))
        .collect();
    paths.sort();
    paths.into_iter().map(Stored).collect()
}

/// The right to change the crontab.
pub fn take_turn(state_dir: &Path) -> Result<FileLock> {
    disk::create_private_dir(&folder(state_dir))?;
    FileLock::acquire_within(&folder(state_dir).join("lock"), Duration::from_secs(60))?
        .ok_or_else(|| Error::new("another loopdeck is changing the crontab"))
}

impl Stored {
    pub fn of(state_dir: &Path, id: &str) -> Self {
        Self(folder(state_dir).join(format!("{id}.json")))
    }

    pub fn read(&self) -> Result<Schedule> {
        serde_json::from_slice(&fs::read(&self.0).at(&self.0)?)
            .map_err(std::io::Error::from)
            .at(&self.0)
    }

    pub fn write(&self, schedule: &Schedule) -> Result<()> {
        Ok(disk::write_atomically(
            &self.0,
            &serde_json::to_vec_pretty(schedule)?,
            Readers::Owner,
        )?)
    }

    pub fn remove(&self) -> Result<()> {
        ["ticks", "lock"]
            .into_iter()
            .for_each(|ending| drop(fs::remove_file(self.0.with_extension(ending))));
        fs::remove_file(&self.0).at(&self.0)
    }

    /// `None` while its last start has not ended.
    pub fn lock(&self) -> Result<Option<FileLock>> {
        Ok(FileLock::acquire_within(
            &self.0.with_extension("lock"),
            Duration::ZERO,
        )?)
    }

    pub fn last_tick(&self) -> Option<ScheduleTick> {
        let end = run_dir::tail(&self.0.with_extension("ticks"), 16 << 10).ok()?;
        end.lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok())
    }

    pub fn add_tick(&self, tick: &ScheduleTick) -> Result<()> {
        let (path, line) = (
            self.0.with_extension("ticks"),
            serde_json::to_string(tick).map_err(std::io::Error::from)?,
        );
        // The break comes first, so that a line which a full disk cut off spoils no other.
        File::options()
            .append(true)
            .create(true)
            .open(&path)
            .and_then(|mut file| file.write_all(format!("\n{line}").as_bytes()))
            .at(&path)
    }
}

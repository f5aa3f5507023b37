//! Has cron wake a queue that waits for a time.
//!
//! The line fires every minute, and is in the crontab only while the queue waits. A line for one
//! exact minute would be missed by a machine that sleeps through it, and by a cap that is raised.

use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::OpenQueue;
use crate::model::{Fingerprint, QueueMode, one_line};
use crate::process::crontab::{self, Crontab};
use crate::record::{self, schedules};
use crate::{Error, Result, clock, process};

const EVERY_MINUTE: &str = "* * * * *";

/// Serves cron's call. It advances the queue in a process that has the operator's variables, and
/// returns how that ended, unless the queue's time has not come.
pub fn wake(queue_file: &Path) -> Result<Option<ExitStatus>> {
    if !queue_file.exists() {
        return Err(Error::in_file(queue_file, "the queue is gone")
            .hint("take its line out with `crontab -e`"));
    }
    let queue = record::queue::read(queue_file)?;
    if queue.hold.is_none() && matches!(queue.mode, QueueMode::At(time) if time > clock::now()) {
        return Ok(None);
    }
    let mut advance = Command::new(process::own_program()?);
    advance.arg("-C").arg(&queue.wake_up.root);
    advance.args(["queue", "advance"]).stdin(Stdio::null());
    Ok(Some(advance.envs(&queue.wake_up.variables).status()?))
}

impl OpenQueue<'_> {
    /// A crontab that cannot be changed stops nothing. The queue shows why it will not be woken.
    pub(super) fn keep_crontab_in_step(&mut self) {
        let is_wanted = self.queue.needs_waking();
        self.queue.wake_up.fault = None;
        if is_wanted != self.queue.wake_up.is_in_crontab
            && let Err(error) = self.set_crontab_line(is_wanted)
        {
            self.queue.wake_up.fault = Some(one_line(&error.to_string()));
        }
    }

    fn crontab_id(&self) -> String {
        let path = self.store.queue_path();
        format!(
            "queue-{}",
            Fingerprint::of(path.as_os_str().as_encoded_bytes())
        )
    }

    pub(super) fn has_crontab_line(&self) -> bool {
        self.queue.wake_up.is_in_crontab
            && Crontab::read().is_ok_and(|crontab| crontab.line(&self.crontab_id()).is_some())
    }

    pub(super) fn set_crontab_line(&mut self, is_wanted: bool) -> Result<()> {
        let mut line = None;
        if is_wanted {
            let command = crontab::command(&[
                process::own_program()?.as_ref(),
                "queue".as_ref(),
                "wake".as_ref(),
                self.store.queue_path().as_ref(),
            ])?;
            line = Some(format!("{EVERY_MINUTE} {command}"));
        }
        let _lock = schedules::lock_crontab(&self.context.config.state_dir)?;
        let mut crontab = Crontab::read()?;
        crontab.set(&self.crontab_id(), line);
        crontab.install()?;
        self.queue.wake_up.is_in_crontab = is_wanted;
        Ok(())
    }
}

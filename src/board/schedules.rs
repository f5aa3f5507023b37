//! The schedules as they stand: when each comes next, and what came of its last time.

use std::path::Path;

use chrono::TimeDelta;

use crate::model::{Problem, RepoIndex, ScheduleStatus};
use crate::record::schedules;

/// Cron may be this late, and a start take this long.
const GRACE: TimeDelta = TimeDelta::minutes(5);

/// `keeps` is given each one's repository.
pub fn read(
    state_dir: &Path,
    repo: RepoIndex,
    keeps: impl Fn(&Path) -> bool,
) -> (Vec<ScheduleStatus>, Vec<Problem>) {
    let (mut found, mut problems, now) = (vec![], vec![], crate::clock::now());
    for stored in schedules::all(state_dir) {
        match stored.read() {
            Ok(schedule) if keeps(&schedule.root) => {
                let last = stored.last_tick();
                let since = last
                    .as_ref()
                    .map_or(schedule.added, |own| own.at.max(schedule.added));
                let missed = schedule.when.after(since).filter(|due| now - *due > GRACE);
                found.push(ScheduleStatus {
                    repo,
                    next: schedule.when.after(now),
                    schedule,
                    last,
                    missed,
                });
            }
            Ok(_) => {}
            Err(error) => problems.push(Problem::new(Path::new("a schedule"), error)),
        }
    }
    (found, problems)
}

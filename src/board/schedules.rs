//! Reads the schedules, with when each is due next and what came of its last start.

use std::path::Path;

use chrono::TimeDelta;

use crate::clock;
use crate::model::{Problem, RepoIndex, ScheduleStatus};
use crate::record::schedules;

/// A start counts as missed only after this long, since cron may be late and starting takes time.
const GRACE_PERIOD: TimeDelta = TimeDelta::minutes(5);

/// A start is recorded once its condition has answered, and that may be a whole build.
const GRACE_PERIOD_WITH_CONDITION: TimeDelta = TimeDelta::hours(1);

/// Returns the schedules whose repository `is_wanted`, and a problem for each unreadable schedule.
pub fn read(
    state_dir: &Path,
    repo: RepoIndex,
    is_wanted: impl Fn(&Path) -> bool,
) -> (Vec<ScheduleStatus>, Vec<Problem>) {
    let now = clock::now();
    let mut statuses = Vec::new();
    let mut problems = Vec::new();

    for stored in schedules::all(state_dir) {
        let schedule = match stored.read() {
            Ok(schedule) => schedule,
            Err(error) => {
                problems.push(Problem::new(Path::new("a schedule"), error));
                continue;
            }
        };
        if !is_wanted(&schedule.root) {
            continue;
        }

        let last_tick = stored.last_tick();
        let waiting_since = match &last_tick {
            Some(tick) => tick.at.max(schedule.added),
            None => schedule.added,
        };
        let due = schedule.when.after(waiting_since);
        let grace_period = match schedule.condition {
            Some(_) => GRACE_PERIOD_WITH_CONDITION,
            None => GRACE_PERIOD,
        };
        statuses.push(ScheduleStatus {
            repo,
            next: schedule.when.after(now),
            missed: due.filter(|due| now - *due > grace_period),
            last: last_tick,
            schedule,
        });
    }
    (statuses, problems)
}

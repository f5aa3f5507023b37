//! Puts a loop in the crontab, and decides each time that cron calls whether it may start.

use std::path::Path;

use super::shared::authority::require_operator;
use super::shared::cron;
use crate::board::{self, Project};
use crate::config::Config;
use crate::disk::FileLock;
use crate::kernel::launch::{self, LaunchPlan};
use crate::log::OrLog;
use crate::model::{
    CapReached, CapScope, CronTime, Fingerprint, Origin, RepoIndex, RunId, RunRequest, RunState,
    Schedule, ScheduleTick, one_line, truncate,
};
use crate::notice::{Notice, NoticeSubject};
use crate::process::crontab::{self, Crontab};
use crate::record::run_dir::RunLock;
use crate::record::schedules::{self, ScheduleFiles};
use crate::spend::caps::{Caps, TodaysSpend};
use crate::{Error, Result, clock};

/// The hex digits at the end of a schedule's id, which tell one loop's schedules apart.
const ID_HASH_CHARS: usize = 6;

const MAX_SKIP_REASON_CHARS: usize = 1_000;

/// Whether a schedule's id shows that it runs this loop.
pub fn is_of_loop(schedule: &Schedule, loop_id: &str) -> bool {
    let prefix = schedule.id.rsplit_once('-').map(|(prefix, _hash)| prefix);
    prefix == Some(&id_prefix(loop_id))
}

/// The same loop with the same task in the same repository always gets the same id.
fn schedule_id(root: &Path, loop_id: &str, task: &str) -> String {
    let hash = Fingerprint::of(format!("{}\0{loop_id}\0{task}", root.display())).to_string();
    format!("{}-{}", id_prefix(loop_id), &hash[..ID_HASH_CHARS])
}

/// A schedule's id names a file and marks a line of the crontab, so `my_loop.2` gives `my-loop-2`.
fn id_prefix(loop_id: &str) -> String {
    loop_id.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// Schedules a loop, and returns the schedule with a preview of its runs. Adding the same one again
/// changes only what is given, so that a new time never lifts its cap.
pub fn add(
    project: &Project,
    request: RunRequest,
    when: CronTime,
) -> Result<(Schedule, LaunchPlan)> {
    require_operator()?;
    let root = &project.location.root;
    let state_dir = &project.config.state_dir;
    let definition = launch::find_loop(&project.config, root, &request.name)?.definition;
    let id = schedule_id(root, &definition.id, &request.task);

    // The earlier version is read under the lock, or two commands could each drop the other's
    // options.
    let _crontab_lock = schedules::lock_crontab(state_dir)?;
    let stored = ScheduleFiles::of(state_dir, &id);
    let earlier = stored.read().ok();
    let mut request = match &earlier {
        Some(earlier) => request.with_defaults(earlier.request.clone()),
        None => request,
    };
    let plan = LaunchPlan::new(&project.context()?, &request)?;
    request.name = launch::lasting_loop_name(root, &request.name, &definition.id);

    let schedule = Schedule {
        id,
        title: definition.title.clone(),
        root: root.clone(),
        added: clock::now(),
        variables: cron::kept_variables(&project.config),
        when,
        request,
    };
    install(&stored, &schedule, earlier.as_ref())?;
    Ok((schedule, plan))
}

/// Writes the schedule's file and its line in the crontab. If the crontab is refused, the file goes
/// back to the `earlier` version.
fn install(stored: &ScheduleFiles, schedule: &Schedule, earlier: Option<&Schedule>) -> Result<()> {
    let command = crontab::command(&[
        std::env::current_exe()?.as_ref(),
        "schedule".as_ref(),
        "run".as_ref(),
        stored.0.as_ref(),
    ])?;
    let mut crontab = Crontab::read()?;
    let line = format!("{} {command}", schedule.when.as_str());
    crontab.set(&schedule.id, Some(line));

    stored.write(schedule)?;
    if let Err(error) = crontab.install() {
        let restored = match earlier {
            Some(earlier) => stored.write(earlier),
            None => stored.remove(),
        };
        restored.or_log("put a schedule's file back");
        return Err(error);
    }
    Ok(())
}

/// Takes a schedule out of the crontab, and deletes its files.
pub fn remove(config: &Config, id: &str) -> Result<()> {
    require_operator()?;
    let _crontab_lock = schedules::lock_crontab(&config.state_dir)?;
    let mut crontab = Crontab::read()?;
    if crontab.line(id).is_some() {
        crontab.set(id, None);
        crontab.install()?;
    }
    ScheduleFiles::of(&config.state_dir, id).remove()
}

/// A run that a schedule has started, and that is yet to be driven.
pub struct ScheduledRun {
    pub project: Project,
    pub lock: RunLock,
    /// While this is held, the schedule starts no other run.
    _schedule_lock: FileLock,
}

/// Why a tick started no run.
enum Skip {
    /// This is no news: the last run is going or waits at a gate, or the day's cap is reached.
    Ordinary(Error),
    /// No run will start until the operator mends something.
    Fault(Error),
}

impl From<Error> for Skip {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

/// Starts the schedule's run if it may, and records what came of it. Whatever keeps the run from
/// starting is recorded as the reason for a skip, and is no error.
pub fn tick(stored: &ScheduleFiles, schedule: &Schedule) -> Result<Option<ScheduledRun>> {
    require_operator()?;
    let schedule_lock = stored.lock()?;
    let (last_run, last_skip) = match stored.last_tick() {
        Some(tick) => (tick.run, tick.skipped),
        None => (None, None),
    };
    let started = match schedule_lock {
        Some(lock) => start_run(schedule, last_run.as_ref(), lock),
        None => Err(Skip::Ordinary(Error::new("its last run was still going"))),
    };

    let mut tick = ScheduleTick {
        at: clock::now(),
        run: last_run,
        skipped: None,
    };
    match &started {
        Ok(run) => tick.run = Some(run.lock.id.clone()),
        Err(Skip::Ordinary(error) | Skip::Fault(error)) => {
            let reason = one_line(&error.to_string());
            tick.skipped = Some(truncate(&reason, MAX_SKIP_REASON_CHARS).into_owned());
        }
    }
    // A fault that lasts is told once, and not at every tick.
    if let Err(Skip::Fault(error)) = &started
        && tick.skipped != last_skip
    {
        tell_of_fault(schedule, error);
    }
    stored.add_tick(&tick)?;
    Ok(started.ok())
}

fn tell_of_fault(schedule: &Schedule, error: &Error) {
    if let Some(config) = Config::for_notices().or_log("read the notify command") {
        let subject = NoticeSubject::Named(format!("the schedule “{}”", schedule.run_title()));
        Notice::of_failure(subject, &format!("could not start: {}", error.cause))
            .send(&config, &schedule.root);
    }
}

fn start_run(
    schedule: &Schedule,
    last_run: Option<&RunId>,
    schedule_lock: FileLock,
) -> Result<ScheduledRun, Skip> {
    let config = Config::from_env()?.into();
    let project = Project::open(RepoIndex::default(), &schedule.root, config).map_err(|error| {
        let cause = error.cause;
        Error::new(format!("its repository could not be opened: {cause}"))
    })?;
    if let Some(id) = last_run {
        require_settled(&project, id)?;
    }
    require_budget_left(&project.config, &schedule.root)?;

    let context = project.context()?;
    let plan = LaunchPlan::new(&context, &schedule.request)?;
    let run = launch::launch(&context, &plan, Origin::Schedule(schedule.id.clone()))?;
    Ok(ScheduledRun {
        project,
        lock: run.lock,
        _schedule_lock: schedule_lock,
    })
}

/// Refuses while the schedule's last run is going, or needs a person.
fn require_settled(project: &Project, last_run: &RunId) -> Result<(), Skip> {
    let board = board::read_for_runs(project, std::slice::from_ref(last_run));
    let Some(run) = board.runs.iter().find(|run| run.id() == last_run) else {
        return Ok(());
    };
    let state = match (board.gate_of(run), run.state) {
        (Some(gate), _) => format!("was waiting at a {} gate", gate.kind()),
        (None, RunState::Running) => "was still going".into(),
        (None, RunState::Interrupted) => "was cut off, and must be resumed or stopped".into(),
        (None, _) => return Ok(()),
    };
    let error = Error::new(format!("its last run, {}, {state}", run.id()));
    // A driver that was killed has told nobody.
    if run.state == RunState::Interrupted {
        return Err(Skip::Fault(error));
    }
    Err(Skip::Ordinary(error))
}

fn require_budget_left(config: &Config, root: &Path) -> Result<(), Skip> {
    let cap = Caps::read(config, root)?.today(config);
    let spent = TodaysSpend::read(config)?.total;
    if cap.is_reached_by(spent) {
        let scope = CapScope::Day;
        let reached = CapReached { scope, cap, spent };
        return Err(Skip::Ordinary(Error::new(reached.to_string())));
    }
    Ok(())
}

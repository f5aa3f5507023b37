//! Puts a loop in the crontab, and decides each time that cron calls whether it may start.

use std::path::Path;
use std::time::Duration;

use super::shared::authority::require_operator;
use super::shared::{condition, cron};
use crate::board::{self, Project};
use crate::config::Config;
use crate::disk::FileLock;
use crate::kernel::launch::{self, LaunchPlan};
use crate::log::OrLog;
use crate::model::{
    CapReached, CapScope, ConditionTry, CronTime, Fingerprint, Origin, RepoIndex, RunId,
    RunRequest, RunState, Schedule, ScheduleTick, one_line, truncate,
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
/// changes only what is given, so that a new time never lifts its cap. An empty condition takes the
/// earlier one away.
pub fn add(
    project: &Project,
    request: RunRequest,
    when: CronTime,
    condition: Option<String>,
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
    let condition = condition
        .or_else(|| earlier.as_ref()?.condition.clone())
        .filter(|line| !line.trim().is_empty());
    if let Some(line) = &condition {
        condition::require_usable(line)?;
    }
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
        condition,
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
    /// This is no news: the last run is going or waits at a gate, the day's cap is reached, or the
    /// condition says no.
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
    let mut tried = None;
    let started = match schedule_lock {
        Some(lock) => start_run(schedule, last_run.as_ref(), lock, &mut tried),
        None if schedule.condition.is_some() => Err(Skip::Ordinary(Error::new(
            "its last run, or its condition, was still going",
        ))),
        None => Err(Skip::Ordinary(Error::new("its last run was still going"))),
    };

    let mut tick = ScheduleTick {
        at: clock::now(),
        run: last_run,
        skipped: None,
        condition: tried,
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

/// `tried` gets what the schedule's condition said, whether or not a run starts.
fn start_run(
    schedule: &Schedule,
    last_run: Option<&RunId>,
    schedule_lock: FileLock,
    tried: &mut Option<ConditionTry>,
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
    let mut plan = LaunchPlan::new(&context, &schedule.request)?;
    // This is asked last, since a condition may say yes only once for each piece of news.
    if let Some(line) = &schedule.condition {
        let request = request_if_met(&project.config, schedule, line, tried)?;
        plan = LaunchPlan::new(&context, &request)?;
    }
    let run = launch::launch(&context, &plan, Origin::Schedule(schedule.id.clone()))?;
    Ok(ScheduledRun {
        project,
        lock: run.lock,
        _schedule_lock: schedule_lock,
    })
}

/// Runs the schedule's condition. If that says yes, this returns the request with its output.
fn request_if_met(
    config: &Config,
    schedule: &Schedule,
    line: &str,
    tried: &mut Option<ConditionTry>,
) -> Result<RunRequest, Skip> {
    let request = &schedule.request;
    let dir = schedule.root.join(request.folder.as_deref().unwrap_or("."));
    let limit = Duration::from_secs(config.settings.limits.command_seconds.get().into());
    let output = condition::run(line, &dir, limit)
        .map_err(|error| Error::new(format!("its condition failed: {}", error.cause)))?;

    let answer = tried.insert(output.summary());
    if answer.says_no() {
        return Err(Skip::Ordinary(Error::new("its condition said no")));
    }
    if !answer.says_yes() {
        let cause = format!("its condition failed with exit code {}", answer.exit_code);
        return Err(Skip::Fault(Error::new(cause)));
    }
    if !ScheduleFiles::of(&config.state_dir, &schedule.id)
        .0
        .exists()
    {
        return Err(Skip::Ordinary(Error::new("it was removed meanwhile")));
    }
    Ok(RunRequest {
        // Without a task of its own, the run would be named for the output.
        title: Some(schedule.run_title()),
        task: output.added_to(&request.task),
        ..request.clone()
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

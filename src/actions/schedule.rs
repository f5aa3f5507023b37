//! Puts a loop in the crontab, and decides each time whether it may start.

use std::path::Path;

use crate::board::{self, Project};
use crate::config::Config;
use crate::kernel::launch::{self, LaunchPlan};
use crate::model::Origin;
use crate::model::{
    CapReached, CapScope, CronTime, Fingerprint, RepoIndex, RunRequest, RunState, Schedule,
    ScheduleTick, one_line, truncate,
};
use crate::process::crontab::{self, Crontab};
use crate::record::run_dir::RunLock;
use crate::record::schedules::{self, Stored};
use crate::spend::caps::{Caps, Today};
use crate::{Error, Result};

/// What finds the user's programs, settings and caps.
const KEPT: [&str; 23] = [
    "HOME",
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "LOOPDECK_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COMPASS_HOME",
    "COMPASS_MAX_USD",
    "COMPASS_MAX_USD_DAY",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "JAVA_HOME",
    "VIRTUAL_ENV",
];

/// Those of the agents' variables that are set here, and that a scheduled run will lack.
pub fn lacking() -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_agents = |name: &String| {
        crate::agent::built_ins()
            .flat_map(|agent| agent.footprint().variable_prefixes)
            .any(|start| name.starts_with(start))
    };
    names.filter(is_agents).collect()
}

/// The same loop with the same task in the same repository is one schedule. Adding it again changes what is given, so
/// that a new time never lifts its cap.
pub fn add(
    project: &Project,
    request: RunRequest,
    when: CronTime,
) -> Result<(Schedule, LaunchPlan)> {
    super::require_operator()?;
    let (root, state_dir) = (&project.location.root, &project.config.state_dir);
    let definition = launch::find_loop(&project.config, root, &request.name)?.definition;
    let unique = Fingerprint::of(format!(
        "{}\0{}\0{}",
        root.display(),
        definition.id,
        request.task
    ))
    .to_string();
    let id = format!(
        "{}-{}",
        definition
            .id
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
        &unique[..6]
    );
    let stored = Stored::of(state_dir, &id);
    let earlier = stored.read().ok();
    let mut request = request.over(
        earlier
            .as_ref()
            .map(|own| own.request.clone())
            .unwrap_or_default(),
    );
    let plan = LaunchPlan::new(&project.context()?, &request)?;
    let as_file = Path::new(&request.name)
        .canonicalize()
        .ok()
        .filter(|path| path.is_file() && request.name.contains(['/', '.']));
    request.name = match as_file {
        Some(path) => path.to_string_lossy().into_owned(),
        None if root.join(&request.name).is_file() => request.name,
        None => definition.id.clone(),
    };
    let schedule = Schedule {
        id,
        title: definition.title.clone(),
        root: root.clone(),
        added: crate::clock::now(),
        variables: KEPT
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
            .collect(),
        when,
        request,
    };
    let _turn = schedules::take_turn(state_dir)?;
    let command = crontab::command(&[
        std::env::current_exe()?.as_ref(),
        "schedule".as_ref(),
        "run".as_ref(),
        stored.0.as_ref(),
    ])?;
    let mut table = Crontab::read()?;
    table.set(
        &schedule.id,
        Some(format!("{} {command}", schedule.when.as_str())),
    );
    stored.write(&schedule)?;
    table
        .install()
        .inspect_err(|_| drop(earlier.map_or_else(|| stored.remove(), |own| stored.write(&own))))?;
    Ok((schedule, plan))
}

pub fn remove(config: &Config, id: &str) -> Result<()> {
    super::require_operator()?;
    let _turn = schedules::take_turn(&config.state_dir)?;
    let mut table = Crontab::read()?;
    if table.line(id).is_some() {
        table.set(id, None);
        table.install()?;
    }
    Stored::of(&config.state_dir, id).remove()
}

/// A schedule's run, and the lock that keeps its next one from starting meanwhile.
pub struct Started {
    pub project: Project,
    pub lock: RunLock,
    pub _turn: crate::disk::FileLock,
}

/// Whatever keeps the run from starting is recorded as the reason for a skip.
pub fn tick(stored: &Stored, schedule: &Schedule) -> Result<Option<Started>> {
    super::require_operator()?;
    let (turn, last) = (stored.lock()?, stored.last_tick().and_then(|own| own.run));
    let start = || {
        let turn = turn.ok_or_else(|| Error::new("its last run was still going"))?;
        let project = Project::open(
            RepoIndex::default(),
            &schedule.root,
            Config::from_env()?.into(),
        );
        let project = project.map_err(|error| {
            Error::new(format!(
                "its repository could not be opened: {}",
                error.cause
            ))
        })?;
        let board = board::read(std::slice::from_ref(&project));
        if let Some(run) = board
            .runs
            .iter()
            .find(|run| Some(run.id()) == last.as_ref())
        {
            let why = match (run.state, board.gate_of(run)) {
                (_, Some(gate)) => Some(format!("was waiting at a {} gate", gate.kind())),
                (RunState::Running, _) => Some("was still going".into()),
                (RunState::Interrupted, _) => {
                    Some("was cut off, and must be resumed or stopped".into())
                }
                _ => None,
            };
            why.map_or(Ok(()), |why| {
                Err(Error::new(format!("its last run, {}, {why}", run.id())))
            })?;
        }
        let (cap, spent) = (
            Caps::read(&project.config, &schedule.root)?.today(&project.config),
            Today::read(&project.config)?.total,
        );
        if cap.is_reached_by(spent) {
            return Err(Error::new(
                CapReached {
                    scope: CapScope::Day,
                    cap,
                    spent,
                }
                .to_string(),
            ));
        }
        let context = project.context()?;
        let plan = LaunchPlan::new(&context, &schedule.request)?;
        let run = launch::launch(&context, &plan, Origin::Schedule(schedule.id.clone()))?;
        Ok(Started {
            project,
            lock: run.lock,
            _turn: turn,
        })
    };
    let started = start();
    let run = started
        .as_ref()
        .ok()
        .map(|own| own.lock.id.clone())
        .or(last);
    let skipped = started
        .as_ref()
        .err()
        .map(|error| truncate(&one_line(&error.to_string()), 1_000).into_owned());
    stored.add_tick(&ScheduleTick {
        at: crate::clock::now(),
        run,
        skipped,
    })?;
    Ok(started.ok())
}

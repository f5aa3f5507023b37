//! `loopdeck schedule` adds, lists and removes the loops that cron starts. Its hidden subcommand
//! `run` is what cron calls.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::drive::{DriveMode, drive};
use super::json;
use super::lookup::ScheduleQuery;
use super::output::{self, FormatFlag};
use super::run::{RunRequestArgs, propose_check};
use super::startup::RepoSelection;
use crate::actions::{cron, schedule};
use crate::board::{self, Project};
use crate::config::Config;
use crate::kernel::launch::loop_named;
use crate::model::{
    ConditionTry, CronTime, Problem, RunId, RunRequest, Schedule, ScheduleStatus, Time,
};
use crate::pages::{self, Role, span};
use crate::process::crontab::Crontab;
use crate::record::schedules::ScheduleFiles;
use crate::{Error, Result, clock, log};

const EVERY_NIGHT: &str = "0 3 * * *";
const EVERY_MONDAY: &str = "0 3 * * 1";

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Put a loop in your crontab. Adding the same loop and task again changes its time, and any option that you give
    Add {
        #[command(flatten)]
        request: Box<RunRequestArgs>,
        #[command(flatten)]
        when: CronFlags,
        /// Start only when this shell line exits with 0, with its output quoted in the task
        #[arg(long = "if", value_name = "CMD")]
        condition: Option<String>,
    },
    /// List the schedules of all repositories
    List(FormatFlag),
    /// Take one out of your crontab
    Remove {
        /// Its id, a part of that, or its loop
        #[arg(value_name = "SCHEDULE")]
        name: String,
    },
    #[command(hide = true)]
    Run {
        file: PathBuf,
        // The process already has the variables that the schedule has kept.
        #[arg(long = "dressed")]
        has_variables: bool,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct CronFlags {
    /// Every night at 03:00
    #[arg(long)]
    daily: bool,
    /// Every Monday at 03:00
    #[arg(long)]
    weekly: bool,
    /// Minute, hour, day, month and weekday, as in "30 2 * * 1-5"
    #[arg(long, value_name = "EXPR", value_parser = parse_cron)]
    cron: Option<CronTime>,
}

impl CronFlags {
    fn into_time(self) -> Result<CronTime> {
        match self.cron {
            Some(time) => Ok(time),
            None if self.weekly => parse_cron(EVERY_MONDAY),
            None => parse_cron(EVERY_NIGHT),
        }
    }
}

fn parse_cron(text: &str) -> Result<CronTime> {
    CronTime::try_from(text.to_owned()).map_err(Error::new)
}

pub fn run(repos: &RepoSelection, command: ScheduleCommand) -> Result<ExitCode> {
    match command {
        ScheduleCommand::Add {
            request,
            when,
            condition,
        } => {
            let project = repos.project()?;
            add(
                &project,
                request.into_request(&project, repos.current_dir())?,
                when.into_time()?,
                condition,
            )?;
        }
        ScheduleCommand::List(format) => list(&repos.project()?, format)?,
        ScheduleCommand::Remove { name } => remove(&repos.project()?, &name)?,
        ScheduleCommand::Run {
            file,
            has_variables,
        } => {
            let stored = ScheduleFiles(std::path::absolute(file)?);
            let schedule = stored
                .read()
                .map_err(|error| error.hint("take its line out with `crontab -e`"))?;
            if !has_variables {
                return restart_with_variables(&stored, &schedule);
            }
            run_for_cron(&stored, &schedule)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn add(
    project: &Project,
    request: RunRequest,
    when: CronTime,
    condition: Option<String>,
) -> Result<()> {
    let now = clock::now();
    let (schedule, plan) = schedule::add(project, request, when, condition)?;
    let status = ScheduleStatus {
        repo: project.index,
        next: schedule.when.after(now),
        schedule,
        last: None,
        missed: None,
    };

    let mut page = output::new_page();
    plan.preview(&mut page);
    propose_check(&mut page, project, &status.schedule.request);
    page.heading("Scheduled");
    pages::schedules::entry(&mut page, &status, now);

    let mut warnings = cron::warnings(&project.config);
    if let Some(line) = &status.schedule.condition {
        warnings.extend(cron::warning_for_line(line));
    }
    for warning in warnings {
        page.gap();
        page.line([span(warning, Role::Warn)]);
    }
    output::print_page(&page)
}

fn list(project: &Project, format: FormatFlag) -> Result<()> {
    let (mut statuses, mut problems) = read_all(project);
    if !statuses.is_empty() {
        let crontab = Crontab::read()?;
        for status in &mut statuses {
            if !is_in_crontab(&status.schedule, &crontab) {
                status.next = None;
                let cause = "its line in your crontab is gone or has been edited; add it again, \
                             or remove it";
                problems.push(Problem::new(status.schedule.id.as_ref(), cause));
            }
        }
    }

    if format.json {
        let schedules: Vec<_> = statuses.iter().map(ScheduleJson::of).collect();
        return json::print(&json!({ "schedules": schedules, "problems": problems }));
    }
    let mut page = output::new_page();
    pages::schedules::schedules(&mut page, &statuses, clock::now());
    page.gap();
    pages::lists::problems(&mut page, &problems);
    output::print_page(&page)
}

/// Reads the schedules of every repository.
fn read_all(project: &Project) -> (Vec<ScheduleStatus>, Vec<Problem>) {
    board::schedules::read(&project.config.state_dir, project.index, |_| true)
}

/// Whether the schedule has its line, and at the time that was stored.
fn is_in_crontab(schedule: &Schedule, crontab: &Crontab) -> bool {
    let start = format!("{} ", schedule.when.as_str());
    let line = crontab.line(&schedule.id);
    line.is_some_and(|line| line.starts_with(&start))
}

fn remove(project: &Project, name: &str) -> Result<()> {
    let (statuses, _problems) = read_all(project);
    let root = project.location.root.as_path();
    let named_loop = loop_named(&project.config, root, name).ok();
    let query = ScheduleQuery {
        name,
        loop_id: named_loop.as_ref().map(|definition| &*definition.id),
        repository: project.location.common_dir.is_some().then_some(root),
    };
    let found = query.find(statuses.iter().map(|status| &status.schedule))?;
    schedule::remove(&project.config, &found.id)?;

    let message = format!(
        "Removed {}, {}, from {}.",
        found.id,
        found.run_title(),
        found.root.display()
    );
    let mut page = output::new_page();
    page.line([span(message, Role::Text)]);
    output::print_page(&page)
}

/// Replaces this process, which has cron's bare environment, with one that has the schedule's
/// variables. It returns only if that fails.
fn restart_with_variables(stored: &ScheduleFiles, schedule: &Schedule) -> Result<ExitCode> {
    let error = Command::new(std::env::current_exe()?)
        .args(["schedule", "run", "--dressed"])
        .arg(&stored.0)
        .envs(&schedule.variables)
        .exec();
    Err(error.into())
}

/// Starts the schedule's run if it may, and drives it. This prints nothing, since cron would mail
/// that.
fn run_for_cron(stored: &ScheduleFiles, schedule: &Schedule) -> Result<()> {
    // The settings are not read yet, so that a fault in them is recorded as the reason for a skip.
    if let Ok(config) = Config::without_settings() {
        log::start(&config.state_dir);
    }
    if let Some(run) = schedule::tick(stored, schedule)? {
        drive(&run.project, run.lock, DriveMode::SILENT)?;
    }
    Ok(())
}

#[derive(Serialize)]
struct ScheduleJson<'a> {
    id: &'a str,
    title: String,
    r#loop: &'a str,
    task: &'a str,
    options: Map<String, Value>,
    root: &'a Path,
    cron: &'a CronTime,
    r#if: Option<&'a str>,
    next: Option<Time>,
    tried_at: Option<Time>,
    if_result: Option<&'a ConditionTry>,
    last_run: Option<&'a RunId>,
    skipped_at: Option<Time>,
    skipped: Option<String>,
}

impl<'a> ScheduleJson<'a> {
    fn of(status: &'a ScheduleStatus) -> Self {
        let schedule = &status.schedule;
        let options = schedule.request.options().into_iter();
        let (skipped_at, skipped) = pages::schedules::last_skip(status).unzip();
        Self {
            id: &schedule.id,
            title: schedule.run_title(),
            r#loop: &schedule.request.name,
            task: &schedule.request.task,
            options: options
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            root: &schedule.root,
            cron: &schedule.when,
            r#if: schedule.condition.as_deref(),
            next: status.next,
            tried_at: status.last.as_ref().map(|tick| tick.at),
            if_result: status
                .last
                .as_ref()
                .and_then(|tick| tick.condition.as_ref()),
            last_run: status.last.as_ref().and_then(|tick| tick.run.as_ref()),
            skipped_at,
            skipped,
        }
    }
}

//! `loopdeck schedule`

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::run::{Manner, Wanted, drive};
use super::{Format, json, lookup};
use crate::actions::schedule;
use crate::board::{self, Project};
use crate::model::{CronTime, Problem, RunId, Schedule, ScheduleStatus, Time, list_some};
use crate::pages::{self, Page, Role, span};
use crate::process::crontab::Crontab;
use crate::record::schedules::Stored;
use crate::{Error, Result};

#[derive(Subcommand)]
pub enum Command {
    /// Put a loop in your crontab. Adding the same loop and task again changes its time, and any option that you give
    Add {
        #[command(flatten)]
        request: Box<Wanted>,
        #[command(flatten)]
        times: Times,
    },
    /// List the schedules of all repositories
    List(Format),
    /// Take one out of your crontab
    Remove {
        /// Its id, a part of that, or its loop
        #[arg(value_name = "SCHEDULE")]
        name: String,
    },
    #[command(hide = true)]
    Run {
        file: PathBuf,
        #[arg(long)]
        dressed: bool,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Times {
    /// Every night at 03:00
    #[arg(long)]
    daily: bool,
    /// Every Monday at 03:00
    #[arg(long)]
    weekly: bool,
    /// Minute, hour, day, month and weekday, as in "30 2 * * 1-5"
    #[arg(long, value_name = "EXPR", value_parser = |text: &str| CronTime::try_from(text.to_owned()))]
    cron: Option<CronTime>,
}

#[derive(Serialize)]
struct ScheduleJson<'a> {
    id: &'a str,
    r#loop: &'a str,
    task: &'a str,
    options: serde_json::Map<String, serde_json::Value>,
    root: &'a Path,
    cron: &'a CronTime,
    next: Option<Time>,
    last_run: Option<&'a RunId>,
    skipped_at: Option<Time>,
    skipped: Option<String>,
}

impl<'a> ScheduleJson<'a> {
    fn of(own: &'a ScheduleStatus) -> Self {
        let (
            Schedule {
                id,
                root,
                when,
                request,
                ..
            },
            (skipped_at, skipped),
        ) = (&own.schedule, pages::schedules::trouble(own).unzip());
        let last_run = own.last.as_ref().and_then(|last| last.run.as_ref());
        Self {
            id,
            r#loop: &request.name,
            task: &request.task,
            options: request
                .options()
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            root,
            cron: when,
            next: own.next,
            last_run,
            skipped_at,
            skipped,
        }
    }
}

pub fn run(project: &Project, command: Command) -> Result<()> {
    let (mut all, mut problems) =
        board::schedules::read(&project.config.state_dir, project.index, |_| true);
    let (mut page, now) = (Page::new(super::width()), crate::clock::now());
    match command {
        Command::Add { request, times } => {
            let usual = || {
                CronTime::try_from(
                    if times.weekly {
                        "0 3 * * 1"
                    } else {
                        "0 3 * * *"
                    }
                    .to_owned(),
                )
            };
            let (schedule, plan) = schedule::add(
                project,
                (*request).into(),
                times
                    .cron
                    .clone()
                    .map_or_else(usual, Ok)
                    .map_err(Error::new)?,
            )?;
            plan.preview(&mut page);
            page.heading("Scheduled");
            let own = ScheduleStatus {
                repo: project.index,
                next: schedule.when.after(now),
                schedule,
                last: None,
                missed: None,
            };
            pages::schedules::entry(&mut page, &own, now);
            let lacking = schedule::lacking();
            if !lacking.is_empty() {
                let advice = "Log your agent in, or put them in its own settings.";
                page.gap();
                page.line([span(
                    format!("Cron will not have {}. {advice}", list_some(&lacking)),
                    Role::Warn,
                )]);
            }
        }
        Command::List(format) => {
            let table = (!all.is_empty()).then(Crontab::read).transpose()?;
            for ScheduleStatus {
                schedule: Schedule { id, when, .. },
                next,
                ..
            } in &mut all
            {
                let line = table.as_ref().and_then(|own| own.line(id));
                if !line.is_some_and(|line| line.starts_with(&format!("{} ", when.as_str()))) {
                    *next = None;
                    let cause = "its line in your crontab is gone or has been edited; add it again, or remove it";
                    problems.push(Problem::new(id.as_ref(), cause));
                }
            }
            if format.json {
                let schedules: Vec<_> = all.iter().map(ScheduleJson::of).collect();
                return json::print(
                    &serde_json::json!({ "schedules": schedules, "problems": problems }),
                );
            }
            pages::schedules::schedules(&mut page, &all, now);
            page.gap();
            pages::lists::problems(&mut page, &problems);
        }
        Command::Remove { name } => {
            let as_loop =
                crate::kernel::launch::loop_named(&project.config, &project.location.root, &name)
                    .ok()
                    .map(|own| own.id.clone());
            let here = project
                .location
                .common_dir
                .as_ref()
                .map(|_| &*project.location.root);
            let found = lookup::schedule(&all, &name, as_loop.as_deref(), here)?;
            schedule::remove(&project.config, &found.id)?;
            page.line([span(
                format!(
                    "Removed {}, {}, from {}.",
                    found.id,
                    found.title,
                    found.root.display()
                ),
                Role::Text,
            )]);
        }
        Command::Run { .. } => {}
    }
    super::print(|out| write!(out, "{page}"))
}

/// What cron starts. It prints nothing, since cron would mail that.
pub fn tick(file: &Path, is_dressed: bool) -> Result<ExitCode> {
    let stored = Stored(std::path::absolute(file)?);
    let own = stored
        .read()
        .map_err(|error| error.hint("take its line out with `crontab -e`"))?;
    if !is_dressed {
        let mut again = std::process::Command::new(std::env::current_exe()?);
        return Err(again
            .args(["schedule", "run", "--dressed"])
            .arg(&stored.0)
            .envs(&own.variables)
            .exec()
            .into());
    }
    let Some(started) = schedule::tick(&stored, &own)? else {
        return Ok(ExitCode::SUCCESS);
    };
    drive(&started.project, started.lock, Manner::SILENT).map(|_| ExitCode::SUCCESS)
}

//! `loopdeck queue` fills, starts and lists the queue. Its hidden subcommands are what the queue's
//! own runs and cron call.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::output::{self, FormatFlag};
use super::run::{RunRequestArgs, ask_about_sandbox, propose_check};
use super::startup::RepoSelection;
use super::{dates, json, task_input};
use crate::actions::{cron, queue};
use crate::board::{self, Project};
use crate::config::Config;
use crate::kernel::queue::{self as engine, Addition, NewItem};
use crate::model::{
    ItemState, ItemStatus, QueueMode, QueueStatus, RunId, Severity, Suggestion, Time, count,
};
use crate::pages::{self, Page, Role};
use crate::sources::task_list;
use crate::{Error, Result, clock, log, process};

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Add a task, a list of tasks, or the forge's issues
    Add(Box<AddArgs>),
    /// Work through the queue, and return at once. It also takes up the runs that were cut off
    Start {
        /// Have cron start it then, as in 22:30, 11pm, "in 2h" or "2027-01-08 03:00"
        #[arg(long, value_name = "TIME", value_parser = dates::parse_time_to_come)]
        at: Option<Time>,
    },
    /// Start nothing more. The runs that are under way go on
    Pause,
    /// Take items off the queue. A run that one already has stays
    Remove {
        /// An item's id, or a part of its title
        #[arg(value_name = "ITEM", required = true)]
        names: Vec<String>,
    },
    /// Say what is ready to merge, what needs you, what is to come and what it has cost
    List(FormatFlag),
    #[command(hide = true)]
    Advance,
    #[command(hide = true)]
    Follow { run: String },
    #[command(hide = true)]
    Wake { file: PathBuf },
}

#[derive(Args)]
pub struct AddArgs {
    #[command(flatten)]
    request: RunRequestArgs,
    /// Add each open box of this Markdown checklist, or each line of a plain list. `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["task", "title", "issues"])]
    tasks: Option<PathBuf>,
    /// Add the open issues that have this label, through gh, each once
    #[arg(long, value_name = "LABEL", conflicts_with_all = ["task", "title"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
    issues: Option<String>,
    /// Start from this item's branch, once it has passed
    #[arg(long, value_name = "ITEM", conflicts_with = "from")]
    after: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(repos: &RepoSelection, command: QueueCommand) -> Result<ExitCode> {
    match command {
        QueueCommand::Add(args) => add(&repos.project()?, repos.current_dir(), *args)?,
        QueueCommand::Start { at } => start(&repos.project()?, at)?,
        QueueCommand::Pause => {
            queue::pause(&repos.project()?)?;
            output::print_line(
                "Paused. The runs that are under way go on, and `loopdeck queue start` does the rest.",
            )?;
        }
        QueueCommand::Remove { names } => remove(&repos.project()?, &names)?,
        QueueCommand::List(format) => list(&repos.project()?, format)?,
        QueueCommand::Advance => engine::advance(&repos.project()?.context()?)?,
        QueueCommand::Follow { run } => {
            engine::follow(&RunId::from(run), || repos.project()?.context())?;
        }
        QueueCommand::Wake { file } => {
            if let Ok(config) = Config::without_settings() {
                log::start(&config.state_dir);
            }
            let status = engine::wake(&file)?;
            return Ok(output::success_if(
                status.is_none_or(|status| status.success()),
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn add(project: &Project, current_dir: &Path, args: AddArgs) -> Result<()> {
    let request = args.request.into_request(project, current_dir)?;
    let list = match (&args.tasks, &args.issues) {
        (Some(file), _) => Some(read_tasks(current_dir, file)?),
        (None, Some(label)) => Some(queue::open_issues(&project.location.root, label)?),
        (None, None) => None,
    };
    let offered = list.as_ref().map_or(1, Vec::len);
    if !args.format.json {
        ask_about_sandbox(project)?;
    }
    let addition = Addition {
        request: request.clone(),
        list,
        after: args.after,
    };
    let added = queue::change(project, |queue| queue.add(addition))?;

    let status = read_status(project)?;
    let new_items = status
        .items
        .iter()
        .filter(|status| added.ids.contains(&status.item.id));
    if args.format.json {
        return json::print(&AddedJson {
            items: new_items.map(ItemJson::of).collect(),
        });
    }

    let mut page = output::new_page();
    if !added.ids.is_empty() {
        added.plan.preview(&mut page);
        propose_check(&mut page, project, &request);
        page.gap();
    }
    let mut outcome = format!("Added {}.", count(added.ids.len(), "item"));
    if offered == 0 {
        outcome += " None is open.";
    } else if offered > added.ids.len() {
        outcome += &format!(" {} had been added before.", offered - added.ids.len());
    }
    page.paragraph(outcome, Role::Strong);
    pages::queue::items(&mut page, new_items);
    page.gap();
    pages::queue::overview(&mut page, &status, clock::now());
    output::print_page(&page)
}

fn read_tasks(current_dir: &Path, file: &Path) -> Result<Vec<NewItem>> {
    let text = task_input::read_list(current_dir, file)?;
    let list = task_list::read(&process::readable(text.as_bytes(), false));
    if list.tasks.is_empty() && list.ticked == 0 {
        return Err(Error::in_file(file, "it lists no task")
            .hint("write one on each line, or as `- [ ] the task`"));
    }
    let items = list.tasks.into_iter().map(|task| NewItem {
        task,
        title: None,
        issue: None,
    });
    Ok(items.collect())
}

fn start(project: &Project, at: Option<Time>) -> Result<()> {
    queue::start(project, at)?;
    let status = read_status(project)?;
    let mut page = output::new_page();
    if status.items.is_empty() {
        pages::queue::list(&mut page, &status, clock::now());
        return output::print_page(&page);
    }

    let headline = match status.mode {
        QueueMode::At(_) if pages::queue::startable(&status).next().is_none() => {
            "Cron will start the queue, but nothing in it is waiting yet."
        }
        QueueMode::At(_) => "Cron will start the queue.",
        _ if status.is_going() => {
            "The queue goes on by itself. `loopdeck queue list` says how it stands."
        }
        _ => "Nothing in the queue can start.",
    };
    page.paragraph(headline, Role::Strong);
    pages::queue::overview(&mut page, &status, clock::now());
    let blocked = status
        .items
        .iter()
        .filter(|item| item.standing.state() == ItemState::Blocked);
    pages::queue::items(&mut page, blocked);
    if status.is_going() {
        warn_of_the_night(&mut page, project, &status);
    }
    output::print_page(&page)
}

/// Says what will stop the queue once the operator has left.
fn warn_of_the_night(page: &mut Page, project: &Project, status: &QueueStatus) {
    let mut warnings = Vec::from_iter(pages::queue::contracts_to_come(status));
    if status.hold.is_some() || matches!(status.mode, QueueMode::At(_)) {
        warnings.extend(cron::warnings(&project.config));
    }
    for warning in warnings {
        page.alert(warning, Role::Warn);
    }
}

fn remove(project: &Project, names: &[String]) -> Result<()> {
    let mut page = output::new_page();
    for item in queue::change(project, |queue| queue.remove(names))? {
        let run = if item.run().is_some() {
            " Its run stays."
        } else {
            ""
        };
        page.paragraph(
            format!("Removed “{}” ({}).{run}", item.title, item.id),
            Role::Text,
        );
    }
    output::print_page(&page)
}

fn list(project: &Project, format: FormatFlag) -> Result<()> {
    let status = read_status(project)?;
    if format.json {
        return json::print(&ListJson::of(&status));
    }
    let mut page = output::new_page();
    pages::queue::list(&mut page, &status, clock::now());
    output::print_page(&page)
}

/// To the board, a damaged queue is an empty one with a problem. Here it is an error.
fn read_status(project: &Project) -> Result<QueueStatus> {
    if let Some(store) = project.store() {
        crate::record::queue::read(&store.queue_path())?;
    }
    let mut board = board::read(std::slice::from_ref(project));
    Ok(board.queues.pop().unwrap_or_default())
}

#[derive(Serialize)]
struct AddedJson<'a> {
    items: Vec<ItemJson<'a>>,
}

#[derive(Serialize)]
struct ListJson<'a> {
    items: Vec<ItemJson<'a>>,
    suggestions: Vec<SuggestionJson<'a>>,
    state: &'static str,
    /// The time at which cron will start it, or at which its hold lifts.
    wakes_at: Option<Time>,
}

impl<'a> ListJson<'a> {
    fn of(status: &'a QueueStatus) -> Self {
        let (state, wakes_at) = match (&status.hold, status.mode) {
            (Some(hold), _) => ("held", Some(hold.until)),
            (None, QueueMode::At(time)) => ("scheduled", Some(time)),
            (None, QueueMode::Paused) => ("paused", None),
            _ if status.is_going() => ("working", None),
            _ => ("idle", None),
        };
        Self {
            items: status.items.iter().map(ItemJson::of).collect(),
            suggestions: status.suggestions.iter().map(SuggestionJson::of).collect(),
            state,
            wakes_at,
        }
    }
}

#[derive(Serialize)]
struct ItemJson<'a> {
    id: &'a str,
    title: &'a str,
    r#loop: &'a str,
    state: ItemState,
    run: Option<&'a RunId>,
    reason: Option<&'a str>,
    after: Option<&'a str>,
    gate: Option<&'a str>,
    cost_usd: Option<f64>,
}

impl<'a> ItemJson<'a> {
    fn of(status: &'a ItemStatus) -> Self {
        Self {
            id: &status.item.id,
            title: &status.item.title,
            r#loop: &status.item.loop_id,
            state: status.standing.state(),
            run: status.run.as_ref().map(|run| run.id()),
            reason: status.reason.as_deref(),
            after: status.item.after.as_deref(),
            gate: status.gate.as_ref().map(|gate| gate.id.as_str()),
            cost_usd: status.run.as_ref().and_then(|run| run.cost_usd),
        }
    }
}

#[derive(Serialize)]
struct SuggestionJson<'a> {
    title: String,
    r#loop: &'a str,
    task: &'a str,
    severity: Option<Severity>,
    finding: &'a str,
    found_by: &'a RunId,
}

impl<'a> SuggestionJson<'a> {
    fn of(suggestion: &'a Suggestion) -> Self {
        Self {
            title: suggestion.title(),
            r#loop: &suggestion.loop_name,
            task: &suggestion.task,
            severity: suggestion.severity,
            finding: &suggestion.finding,
            found_by: &suggestion.found_by,
        }
    }
}

//! `loopdeck digest` asks the operator to explain a sample of the merged changes. Outside a
//! terminal it only lists them.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::output::{self, FormatFlag};
use super::startup::RepoSelection;
use super::{dates, json};
use crate::actions::explain;
use crate::board::{Project, digest};
use crate::model::{Area, Digest, DigestScope, ObjectId, QuizQuestion, QuizStep, Time};
use crate::pages::{self, Page, Role, span};
use crate::{Result, clock, ui};

const MAX_LISTED_FOLDERS: usize = 10;

#[derive(Args)]
pub struct DigestArgs {
    /// The repository
    dir: Option<PathBuf>,
    /// How many changes to sample
    #[arg(short = 'n', value_name = "N", default_value_t = DigestScope::default().size)]
    size: usize,
    /// Take the changes since a date, or since "2 weeks ago"
    #[arg(long, value_name = "DATE", value_parser = dates::parse_time)]
    since: Option<Time>,
    /// Sample those that you have reviewed too
    #[arg(long)]
    all: bool,
    /// Count a commit, or PR#12, as reviewed
    #[arg(long, value_name = "REF", conflicts_with_all = ["reset", "json"])]
    mark: Option<String>,
    /// Start afresh from the latest 60 changes, with none reviewed
    #[arg(long, conflicts_with = "json")]
    reset: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(mut repos: RepoSelection, args: &DigestArgs) -> Result<ExitCode> {
    if let Some(dir) = &args.dir {
        repos.change_dir(dir);
    }
    let project = repos.project()?;

    if let Some(name) = &args.mark {
        mark(&project, name)?;
    } else if args.reset {
        reset(&project)?;
    } else {
        show(&project, args)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn mark(project: &Project, name: &str) -> Result<()> {
    let commit = digest::find(project, name)?;
    let message = format!("Marked {} as reviewed.", commit.short());
    explain::record(project, QuizStep::Mark { commit })?;
    output::print_line(&message)
}

fn reset(project: &Project) -> Result<()> {
    // This refuses a folder outside git, which has no digest.
    project.location.open()?;
    explain::record(project, QuizStep::Reset)?;
    output::print_line("The digest starts afresh. Your answers stay in the journal.")
}

fn show(project: &Project, args: &DigestArgs) -> Result<()> {
    let scope = DigestScope {
        size: args.size,
        since: args.since,
        all: args.all,
    };
    let digest = digest::read(project, scope)?;
    if args.format.json {
        json::print(&DigestJson::of(&digest, project))
    } else if output::is_interactive() && !digest.sample.is_empty() {
        ui::run(vec![project.clone()], &project.config, Some(scope))
    } else {
        output::print_page(&page(&digest))
    }
}

fn page(digest: &Digest) -> Page {
    let now = clock::now();
    let mut page = output::new_page();
    pages::digest::overview(&mut page, digest, now);
    if !digest.sample.is_empty() {
        page.heading("To explain");
        for question in &digest.sample {
            let row = pages::digest::question_row(question, page.width, now);
            page.rows.push(row);
        }
        let advice = "Run this in a terminal to answer. Nothing was marked.";
        page.line([span(advice, Role::Dim)]);
    }
    pages::digest::area_table(&mut page, digest, MAX_LISTED_FOLDERS);
    page
}

#[derive(Serialize)]
struct DigestJson<'a> {
    repo: String,
    source: &'a str,
    considered: usize,
    unreviewed: usize,
    due: usize,
    sampled: usize,
    sample: Vec<SampleJson<'a>>,
    folders: &'a [Area],
    remarks: &'a [String],
}

impl<'a> DigestJson<'a> {
    fn of(digest: &'a Digest, project: &Project) -> Self {
        Self {
            repo: project.name(),
            source: "git",
            considered: digest.considered,
            unreviewed: digest.unreviewed,
            due: digest.due,
            sampled: digest.sample.len(),
            sample: digest.sample.iter().map(SampleJson::of).collect(),
            folders: &digest.areas,
            remarks: &digest.remarks,
        }
    }
}

#[derive(Serialize)]
struct SampleJson<'a> {
    r#ref: &'a ObjectId,
    title: &'a str,
    author: &'a str,
    date: String,
    agent: bool,
}

impl<'a> SampleJson<'a> {
    fn of(question: &'a QuizQuestion) -> Self {
        let change = &question.change;
        Self {
            r#ref: &change.commit.id,
            title: &change.commit.subject,
            author: &change.commit.author,
            date: dates::local_day(change.merged_at).to_string(),
            agent: change.is_by_agent,
        }
    }
}

//! `loopdeck digest`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use chrono::Local;
use clap::Args;
use serde::Serialize;

use super::{Format, dates, json};
use crate::actions::explain;
use crate::board::{Project, digest};
use crate::model::{Area, Digest, DigestScope, ObjectId, QuizQuestion, QuizStep, Time};
use crate::pages::{self, Page, Role, span};
use crate::{Result, ui};

#[derive(Args)]
pub struct Options {
    /// The repository
    pub dir: Option<PathBuf>,
    /// How many changes to sample
    #[arg(short = 'n', value_name = "N", default_value_t = DigestScope::default().size)]
    size: usize,
    /// Take the changes since a date, or since "2 weeks ago"
    #[arg(long, value_name = "DATE", value_parser = dates::moment)]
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
    format: Format,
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

#[derive(Serialize)]
struct SampleJson<'a> {
    r#ref: &'a ObjectId,
    title: &'a str,
    author: &'a str,
    date: String,
    agent: bool,
}

pub fn run(project: &Project, options: Options) -> Result<()> {
    let say = |text: String| super::print(|out| writeln!(out, "{text}"));
    if let Some(name) = &options.mark {
        let commit = digest::find(project, name)?;
        return explain::record(
            project,
            QuizStep::Mark {
                commit: commit.clone(),
            },
        )
        .and_then(|()| say(format!("Marked {} as reviewed.", commit.short())));
    }
    if options.reset {
        project.location.open()?;
        return explain::record(project, QuizStep::Reset).and_then(|()| {
            say("The digest starts afresh. Your answers stay in the journal.".into())
        });
    }
    let scope = DigestScope {
        size: options.size,
        since: options.since,
        all: options.all,
    };
    let found = digest::read(project, scope)?;
    if options.format.json {
        let sample = found
            .sample
            .iter()
            .map(|QuizQuestion { change, .. }| SampleJson {
                r#ref: &change.commit.id,
                title: &change.commit.subject,
                author: &change.commit.author,
                date: change
                    .merged_at
                    .with_timezone(&Local)
                    .date_naive()
                    .to_string(),
                agent: change.is_by_agent,
            });
        let Digest {
            considered,
            unreviewed,
            due,
            ..
        } = found;
        let (repo, sampled, folders, remarks) = (
            project.name(),
            found.sample.len(),
            &found.areas,
            &found.remarks,
        );
        return json::print(&DigestJson {
            repo,
            source: "git",
            considered,
            unreviewed,
            due,
            sampled,
            sample: sample.collect(),
            folders,
            remarks,
        });
    }
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !found.sample.is_empty()
    {
        return ui::run(vec![project.clone()], &project.config, Some(scope));
    }
    let mut page = Page::new(super::width());
    pages::digest::standing(&mut page, &found, crate::clock::now());
    if !found.sample.is_empty() {
        page.heading("To explain");
        found.sample.iter().for_each(|asked| {
            page.rows.push(pages::digest::asked_row(
                asked,
                page.width,
                crate::clock::now(),
            ))
        });
        page.line([span(
            "Run this in a terminal to answer. Nothing was marked.",
            Role::Dim,
        )]);
    }
    pages::digest::map(&mut page, &found, 10);
    super::print(|out| write!(out, "{page}"))
}

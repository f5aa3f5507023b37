//! `loopdeck loops` lists the loops that can be run, or prints one.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::json;
use super::output::{self, FormatFlag};
use crate::Result;
use crate::board::Project;
use crate::kernel::launch::loop_named;
use crate::model::{LoopDef, count};
use crate::pages::text::{clean, fit, spaces};
use crate::pages::{Page, Role, span};
use crate::sources::loop_file;
use crate::sources::loop_file::lint::LintLevel;

const ID_COLUMN_WIDTH: usize = 10;

#[derive(Args)]
pub struct LoopsArgs {
    #[arg(value_name = "LOOP")]
    name: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(project: &Project, args: &LoopsArgs) -> Result<ExitCode> {
    match &args.name {
        Some(name) => print_loop(project, name, args.format)?,
        None => list_loops(project, args.format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_loop(project: &Project, name: &str, format: FormatFlag) -> Result<()> {
    let definition = loop_named(&project.config, &project.location.root, name)?;
    let text = loop_file::text_of(&definition)?;
    if format.json {
        return json::print(&LoopSummary {
            text: Some(text),
            ..LoopSummary::of(&definition, project)
        });
    }
    output::print(|out| {
        for line in text.lines() {
            writeln!(out, "{}", clean(line))?;
        }
        Ok(())
    })
}

fn list_loops(project: &Project, format: FormatFlag) -> Result<()> {
    let catalogue = loop_file::catalogue(&project.location.root, &project.config);
    let loops: Vec<_> = catalogue
        .iter()
        .map(|definition| LoopSummary::of(definition, project))
        .collect();
    if format.json {
        return json::print(&LoopListJson { loops });
    }

    let mut page = output::new_page();
    for summary in &loops {
        summary.add_to(&mut page);
    }
    output::print_page(&page)
}

#[derive(Serialize)]
struct LoopListJson<'a> {
    loops: Vec<LoopSummary<'a>>,
}

/// What is said of one loop, in text and in JSON.
#[derive(Serialize)]
struct LoopSummary<'a> {
    id: &'a str,
    title: &'a str,
    description: &'a str,
    nodes: usize,
    needs_agent: bool,
    /// A bundled loop has no path.
    path: Option<String>,
    /// The reason why the loop cannot be run, if there is one.
    problem: Option<String>,
    /// The whole file is given only for a loop that is asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

impl<'a> LoopSummary<'a> {
    fn of(definition: &'a LoopDef, project: &Project) -> Self {
        let path = definition
            .path
            .strip_prefix(&project.location.root)
            .unwrap_or(&definition.path);
        Self {
            id: &definition.id,
            title: &definition.title,
            description: &definition.description,
            nodes: definition.nodes.len(),
            needs_agent: definition.agent_nodes() > 0,
            path: Some(path.display().to_string()).filter(|path| !path.is_empty()),
            problem: first_error(definition, path),
            text: None,
        }
    }

    fn add_to(&self, page: &mut Page) {
        let origin = self.path.as_deref().unwrap_or("bundled");
        let facts = format!(" · {} · {origin}", count(self.nodes, "node"));
        page.hang(
            fit([span(self.id, Role::Strong)], ID_COLUMN_WIDTH),
            [span(self.title, Role::Text), span(facts, Role::Dim)],
        );

        let description = span(self.description, Role::Text);
        page.hang([spaces(ID_COLUMN_WIDTH)], [description]);
        if let Some(problem) = &self.problem {
            let warning = span(format!("! cannot be run: {problem}"), Role::Bad);
            page.hang([spaces(ID_COLUMN_WIDTH)], [warning]);
        }
    }
}

fn first_error(definition: &LoopDef, path: &Path) -> Option<String> {
    let text = match loop_file::text_of(definition) {
        Ok(text) => text,
        Err(error) => return Some(error.cause),
    };
    let parsed = loop_file::parse(&text, path);
    let faults = parsed.faults();
    let error = faults.iter().find(|lint| lint.level == LintLevel::Error)?;
    Some(format!("line {}: {}", error.line, error.cause))
}

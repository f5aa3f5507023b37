//! `loopdeck loops` lists the loops that can be run, or prints one.

use std::io::Write;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::json;
use super::output::{self, FormatFlag};
use crate::board::Project;
use crate::kernel::launch::find_source;
use crate::model::{Input, LoopDef, count};
use crate::pages::text::{clean, fit, spaces};
use crate::pages::{Page, Role, span};
use crate::sources::loop_file::{InputValues, Library, LoopSource};
use crate::{Error, Result};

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
    let root = &project.location.root;
    let source = find_source(&Library::open(root, &project.config), root, name)?;
    let text = source.text();
    if format.json {
        let Some(definition) = source.parse(&InputValues::new()).definition else {
            return Err(
                Error::new(format!("{name} is not a loop")).hint("`loopdeck validate` says why")
            );
        };
        return json::print(&LoopSummary {
            text: Some(text),
            ..LoopSummary::of(&definition, Ok(source), project)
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
    let library = Library::open(&project.location.root, &project.config);
    let catalogue = library.catalogue();
    let loops: Vec<_> = catalogue
        .iter()
        .map(|definition| LoopSummary::of(definition, library.source_of(definition), project))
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
    #[serde(skip_serializing_if = "<[Input]>::is_empty")]
    inputs: &'a [Input],
    /// A bundled loop has no path.
    path: Option<String>,
    /// The reason why the loop cannot be run, if there is one.
    problem: Option<String>,
    /// The whole file is given only for a loop that is asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

impl<'a> LoopSummary<'a> {
    fn of(definition: &'a LoopDef, source: Result<LoopSource>, project: &Project) -> Self {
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
            inputs: &definition.inputs,
            problem: first_error(source),
            text: None,
        }
    }

    fn add_to(&self, page: &mut Page) {
        let origin = self.path.as_deref().unwrap_or("bundled");
        let facts = format!(" · {} · {origin}", count(self.nodes, "node"));
        // An id that is made from a file's name may be long, and is what the operator types.
        let id_width = ID_COLUMN_WIDTH.max(self.id.len() + 2);
        page.hang(
            fit([span(self.id, Role::Strong)], id_width),
            [span(self.title, Role::Text), span(facts, Role::Dim)],
        );

        let description = span(self.description, Role::Text);
        if !self.description.is_empty() {
            page.hang([spaces(ID_COLUMN_WIDTH)], [description]);
        }
        if !self.inputs.is_empty() {
            let names: Vec<_> = self
                .inputs
                .iter()
                .map(|input| input.name.as_str())
                .collect();
            let inputs = span(format!("inputs: {}", names.join(", ")), Role::Dim);
            page.hang([spaces(ID_COLUMN_WIDTH)], [inputs]);
        }
        if let Some(problem) = &self.problem {
            let warning = span(format!("! cannot be run: {problem}"), Role::Bad);
            page.hang([spaces(ID_COLUMN_WIDTH)], [warning]);
        }
    }
}

fn first_error(source: Result<LoopSource>) -> Option<String> {
    let parsed = match source {
        Ok(source) => source.parse(&InputValues::new()),
        Err(error) => return Some(error.cause),
    };
    let error = parsed.errors().next()?;
    Some(format!("line {}: {}", error.line, error.cause))
}

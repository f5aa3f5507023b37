//! `loopdeck loops` lists the loops that can be run, prints or draws one, or starts a new one.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::json;
use super::output::{self, FormatFlag};
use super::run::parse_inputs;
use crate::board::Project;
use crate::kernel::launch::{find_source, plan_loop};
use crate::model::{Input, LoopDef, count};
use crate::pages::text::{clean, fit, spaces};
use crate::pages::{Page, Role, loop_outline, span};
use crate::sources::loop_file::{InputValues, Library, LoopSource, short_form};
use crate::{Error, Result, disk};

const ID_COLUMN_WIDTH: usize = 10;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct LoopsArgs {
    #[command(subcommand)]
    command: Option<LoopsCommand>,
    /// A loop's id, a part of its name, or a file
    #[arg(value_name = "LOOP")]
    name: Option<String>,
    /// Draw its nodes, with the most agent calls that it could make
    #[arg(long, requires = "name")]
    plan: bool,
    /// Draw it with this value for one of its inputs
    #[arg(long = "set", value_name = "NAME=VALUE", requires = "plan")]
    inputs: Vec<String>,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Subcommand)]
enum LoopsCommand {
    /// Write a short loop to start from, as loops/NAME.md
    New { name: String },
}

pub fn run(project: &Project, args: &LoopsArgs) -> Result<ExitCode> {
    match (&args.command, &args.name) {
        (Some(LoopsCommand::New { name }), _) => write_starter(project, name)?,
        (None, Some(name)) if args.plan => print_plan(project, name, args)?,
        (None, Some(name)) => print_loop(project, name, args.format)?,
        (None, None) => list_loops(project, args.format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write_starter(project: &Project, name: &str) -> Result<()> {
    let root = &project.location.root;
    let name = name.trim().trim_end_matches(".md");
    let id = short_form::id_from_name(name);
    let relative = Path::new("loops").join(&id).with_extension("md");
    let is_name = name.contains(char::is_alphanumeric) && !name.contains('/');
    // `loops new` could not print a loop of that name.
    if !is_name || id == "new" || short_form::is_document(&relative) {
        return Err(Error::new(format!("{name:?} cannot be a loop's name"))
            .hint("say what it does, as in `loopdeck loops new bump-deps`"));
    }
    let is_there = || {
        Error::new(format!("{} is there already", relative.display()))
            .hint("edit it, or choose another name")
    };
    let path = root.join(&relative);
    if let [other, ..] = Library::open(root, &project.config).named(&id)[..] {
        if other.path == path {
            return Err(is_there());
        }
        return Err(
            Error::new(format!("{} has the name {id} already", other.id)).hint(format!(
                "choose another; a file with `extends: {}` adds to that loop",
                other.id
            )),
        );
    }

    disk::create_parent(&path)?;
    match fs_err::File::create_new(&path) {
        Ok(mut file) => file.write_all(short_form::starter(name).as_bytes())?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(is_there()),
        Err(error) => return Err(error.into()),
    }
    output::print(|out| {
        writeln!(out, "Wrote {}. Edit it, and then:", relative.display())?;
        writeln!(out, "  loopdeck loops {id} --plan")?;
        writeln!(out, "  loopdeck run {id} \"what to do this time\"")
    })
}

#[derive(Serialize)]
struct PlanJson<'a> {
    id: &'a str,
    /// It is unknown where a child's loop cannot be read.
    max_calls: Option<u64>,
    nodes: Vec<PlannedNodeJson<'a>>,
}

#[derive(Serialize)]
struct PlannedNodeJson<'a> {
    number: u32,
    title: &'a str,
    max_calls: u64,
}

fn print_plan(project: &Project, name: &str, args: &LoopsArgs) -> Result<()> {
    let root = &project.location.root;
    let library = Library::open(root, &project.config);
    let plan = plan_loop(&library, root, name, &parse_inputs(&args.inputs)?)?;
    if args.format.json {
        let nodes = plan.definition.nodes.iter().zip(&plan.nodes);
        return json::print(&PlanJson {
            id: &plan.definition.id,
            max_calls: (!plan.lacks_child()).then_some(plan.max_calls),
            nodes: nodes
                .map(|(node, planned)| PlannedNodeJson {
                    number: node.number,
                    title: &node.title,
                    max_calls: planned.max_calls,
                })
                .collect(),
        });
    }
    let mut page = output::new_page();
    loop_outline::plan(&mut page, &plan);
    output::print_page(&page)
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
            needs_agent: definition.may_call_agents(),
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

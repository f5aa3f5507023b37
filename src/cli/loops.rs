//! `loopdeck loops`

use std::io::Write;

use serde::Serialize;

use super::json;
use crate::Result;
use crate::board::Project;
use crate::kernel::launch::loop_named;
use crate::model::{LoopDef, count};
use crate::pages::text::{clean, fit, spaces};
use crate::pages::{Page, Role, span};
use crate::sources::loop_file::{self, lint::Level};

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    title: &'a str,
    description: &'a str,
    nodes: usize,
    needs_agent: bool,
    /// `None` for a bundled one.
    path: Option<String>,
    /// Why it cannot be run.
    problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

#[derive(Serialize)]
struct List<'a> {
    loops: Vec<Listed<'a>>,
}

impl<'a> Listed<'a> {
    fn of(definition: &'a LoopDef, project: &Project) -> Self {
        let path = definition
            .path
            .strip_prefix(&project.location.root)
            .unwrap_or(&definition.path);
        let problem = loop_file::text_of(definition).map(|text| {
            let parsed = loop_file::parse(&text, path);
            parsed
                .faults()
                .iter()
                .find(|lint| lint.level == Level::Error)
                .map(|lint| format!("line {}: {}", lint.line, lint.cause))
        });
        Self {
            id: &definition.id,
            title: &definition.title,
            description: &definition.description,
            nodes: definition.nodes.len(),
            needs_agent: definition.agent_nodes() > 0,
            path: Some(path.display().to_string()).filter(|path| !path.is_empty()),
            problem: problem.unwrap_or_else(|error| Some(error.cause)),
            text: None,
        }
    }
}

pub fn run(project: &Project, name: Option<&str>, as_json: bool) -> Result<()> {
    if let Some(name) = name {
        let definition = loop_named(&project.config, &project.location.root, name)?;
        let text = loop_file::text_of(&definition)?;
        return match as_json {
            true => json::print(&Listed {
                text: Some(text),
                ..Listed::of(&definition, project)
            }),
            false => super::print(|out| {
                text.lines()
                    .try_for_each(|line| writeln!(out, "{}", clean(line)))
            }),
        };
    }
    let all = loop_file::catalogue(&project.location.root, &project.config);
    let loops: Vec<_> = all
        .iter()
        .map(|definition| Listed::of(definition, project))
        .collect();
    if as_json {
        return json::print(&List { loops });
    }
    let mut page = Page::new(super::width());
    for own in &loops {
        let facts = format!(
            " · {} · {}",
            count(own.nodes, "node"),
            own.path.as_deref().unwrap_or("bundled")
        );
        page.hang(
            fit([span(own.id, Role::Strong)], 10),
            [span(own.title, Role::Text), span(facts, Role::Dim)],
        );
        page.hang([spaces(10)], [span(own.description, Role::Text)]);
        own.problem.iter().for_each(|problem| {
            page.hang(
                [spaces(10)],
                [span(format!("! cannot be run: {problem}"), Role::Bad)],
            )
        });
    }
    super::print(|out| write!(out, "{page}"))
}

//! What is wrong with a loop file, by the protocol's template.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::Parsed;
use super::body::{Drafted, SECTIONS};
use super::front::loop_number;
use crate::model::LoopDef;

/// The loops up to this number are the public catalogue's, of which one may well have only a few.
const LAST_PUBLIC: u32 = 50;

pub const ONE_PASS: &str = "this loop repeats nodes or dispatches other loops; a driven run takes one pass through its nodes per round";

/// Ordered worst first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Level {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Lint {
    pub line: u32,
    pub level: Level,
    pub cause: String,
    pub hint: String,
}

impl Lint {
    pub fn new(level: Level, line: u32, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            line,
            level,
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

#[derive(Default)]
pub(super) struct Lints(pub Vec<Lint>);

impl Lints {
    pub fn error(&mut self, line: u32, cause: impl Into<String>, hint: impl Into<String>) {
        self.0.push(Lint::new(Level::Error, line, cause, hint));
    }
}

pub(super) fn sections(found: &[(&str, u32)], last_line: u32, lints: &mut Lints) {
    let line_of = |name: &str| {
        found
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, line)| *line)
    };
    let mut before = None;
    for (at, name) in SECTIONS.into_iter().enumerate() {
        match (line_of(name), before) {
            (None, _) => {
                let line = SECTIONS[at..]
                    .iter()
                    .find_map(|later| line_of(later))
                    .unwrap_or(last_line);
                lints.error(
                    line,
                    format!("the section {name} is missing"),
                    format!("add `# {name}` here, with one #"),
                );
            }
            (Some(line), Some((earlier, its_line))) if line < its_line => {
                lints.error(
                    line,
                    format!("the section {name} is out of order"),
                    format!("move it after {earlier}"),
                );
            }
            (Some(line), _) => before = Some((name, line)),
        }
    }
}

pub(super) fn graph(
    definition: &LoopDef,
    nodes: &BTreeMap<u32, Drafted>,
    dag_line: u32,
    lints: &mut Lints,
) {
    if nodes.is_empty() {
        return lints.error(
            dag_line,
            "the loop has no nodes",
            "list them under Execution DAG as `1. Title`",
        );
    }
    let has_list = nodes.values().any(|drafted| drafted.listed_at.is_some());
    for (number, drafted) in nodes {
        let mut warn =
            |line, cause, hint: String| lints.0.push(Lint::new(Level::Warning, line, cause, hint));
        match (drafted.listed_at, drafted.specified_at) {
            (Some(line), None) => warn(
                line,
                format!("node {number} has no spec"),
                format!("add `### Node {number} — Title` under Node Specs"),
            ),
            (None, Some(line)) if has_list => warn(
                line,
                format!("node {number} is not listed, and still runs"),
                "add it under Execution DAG".into(),
            ),
            _ => {}
        }
        for needed in drafted
            .node
            .needs
            .iter()
            .flatten()
            .filter(|needed| !nodes.contains_key(needed))
        {
            let cause = format!("node {number} needs node {needed}, which the loop does not have");
            lints.error(
                drafted.needs_at.unwrap_or(dag_line),
                cause,
                "name only the loop's own nodes",
            );
        }
    }
    if let Some(cycle) = cycle(definition) {
        let line = cycle
            .iter()
            .find_map(|number| nodes.get(number)?.needs_at)
            .unwrap_or(dag_line);
        let path: Vec<_> = cycle
            .iter()
            .chain(&cycle[..1])
            .map(u32::to_string)
            .collect();
        let hint = "change a Needs; a node without one waits for every earlier node";
        lints.error(
            line,
            format!(
                "the nodes wait for each other in a cycle: {}",
                path.join(" → ")
            ),
            hint,
        );
    }
    if definition.repeats {
        lints.0.push(Lint::new(
            Level::Note,
            dag_line,
            ONE_PASS,
            "give the run a --goal to have it go round again",
        ));
    }
}

/// Takes away every node that could run. Each one left waits for another that is left.
fn cycle(definition: &LoopDef) -> Option<Vec<u32>> {
    let mut left: BTreeMap<_, _> = definition
        .nodes
        .iter()
        .enumerate()
        .map(|(at, node)| (node.number, at))
        .collect();
    let blocker = |left: &BTreeMap<u32, usize>, at| {
        definition
            .waits_for(at)
            .find(|needed| left.contains_key(needed))
    };
    while let Some(free) = left
        .iter()
        .find(|(_, at)| blocker(&left, **at).is_none())
        .map(|(number, _)| *number)
    {
        left.remove(&free);
    }
    let mut path = vec![*left.keys().next()?];
    loop {
        let next = blocker(&left, left[path.last()?])?;
        match path.iter().position(|number| *number == next) {
            Some(start) => return Some(path.split_off(start)),
            None => path.push(next),
        }
    }
}

impl Parsed {
    /// What is wrong in the text itself. An error here keeps the loop from running.
    pub fn faults(&self) -> &[Lint] {
        &self.lints
    }

    /// Those, and whatever is wrong between the file and its surroundings. `known`: every loop's id, in capitals.
    pub fn validate(&self, path: &Path, known: &BTreeSet<String>) -> Vec<Lint> {
        let mut lints = Lints(self.lints.clone());
        let Some(definition) = &self.definition else {
            return lints.0;
        };
        let name_of = |path: Option<&Path>| {
            path.and_then(Path::file_name)
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase()
        };
        if let Some((line, slug)) = &self.slug {
            let stem = format!("{}-{slug}", definition.id);
            let is_skill = name_of(Some(path)) == "skill.md";
            let is_named = match is_skill {
                true => {
                    [stem.to_lowercase(), format!("loop-{slug}")].contains(&name_of(path.parent()))
                }
                false => name_of(Some(path)) == stem.to_lowercase() + ".md",
            };
            let hint = if is_skill {
                format!("name its folder loop-{slug}")
            } else {
                format!("name the file {stem}.md")
            };
            if !is_named {
                lints.error(
                    *line,
                    "the name and the loop-id do not match the file's name",
                    hint,
                );
            }
        }
        for (line, id) in self
            .loops
            .iter()
            .filter(|(_, id)| !known.contains(&id.to_ascii_uppercase()))
        {
            lints.0.push(match loop_number(id) {
                Some(..=LAST_PUBLIC) => Lint::new(
                    Level::Warning,
                    *line,
                    format!("{id}, of the public catalogue, is not here"),
                    "add it beside this file",
                ),
                _ => Lint::new(
                    Level::Error,
                    *line,
                    format!("there is no loop {id}"),
                    "add it, or remove the reference",
                ),
            });
        }
        let folder = path.parent().unwrap_or(path);
        for (line, link) in self
            .links
            .iter()
            .filter(|(_, link)| !folder.join(link).exists())
        {
            lints.error(
                *line,
                format!("the link to {link} leads nowhere"),
                "a link is taken from the loop file's folder",
            );
        }
        lints.0.extend(uncatalogued(definition, folder));
        lints.0.sort_by_key(|lint| (lint.line, lint.level));
        lints.0
    }
}

/// A README that names any of the loops beside this one is their catalogue.
fn uncatalogued(definition: &LoopDef, folder: &Path) -> Option<Lint> {
    let readmes = folder
        .ancestors()
        .take(2)
        .map(|folder| folder.join("README.md"));
    let (path, text) = readmes
        .filter_map(|path| {
            Some((
                path.clone(),
                super::text_at(&path).ok()?.to_ascii_uppercase(),
            ))
        })
        .next()?;
    let beside = folder.read_dir().ok()?.flatten().filter_map(|entry| {
        let name = entry.file_name().to_string_lossy().to_ascii_uppercase();
        Some(name.splitn(3, '-').take(2).collect::<Vec<_>>().join("-"))
            .filter(|id| loop_number(id).is_some())
    });
    let is_catalogue = beside.into_iter().any(|id| text.contains(&id));
    (is_catalogue && !text.contains(&definition.id.to_ascii_uppercase())).then(|| {
        Lint::new(
            Level::Warning,
            1,
            format!(
                "{} lists other loops, and not {}",
                path.display(),
                definition.id
            ),
            "add it there",
        )
    })
}

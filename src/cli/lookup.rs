//! Finds a run or a gate by its id, or by a unique part of it.

use std::path::Path;
use std::sync::Arc;

use crate::model::{Board, Gate, Run, Schedule, ScheduleStatus, one_line, truncate};
use crate::{Error, Result};

pub fn run<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Run>> {
    unique(&board.runs, name, "run", |run| vec![run.id().as_str()])
}

/// In a repository, another's schedule is found only by its whole id. `as_loop` is the loop that the name stands for.
pub fn schedule<'s>(
    all: &'s [ScheduleStatus],
    name: &str,
    as_loop: Option<&str>,
    here: Option<&Path>,
) -> Result<&'s Schedule> {
    let (all, part) = (all.iter().map(|own| &own.schedule), name.to_lowercase());
    let is_named = |own: &&Schedule| {
        let has_part = [&own.id, &own.title]
            .iter()
            .any(|text| !part.is_empty() && text.to_lowercase().contains(&part));
        has_part
            || as_loop.is_some_and(|id| own.id.rsplit_once('-').is_some_and(|(own, _)| own == id))
    };
    let (near, far): (Vec<_>, Vec<_>) = all
        .filter(is_named)
        .partition(|own| own.id == name || here.is_none_or(|root| own.root == root));
    let choice = |cause: String, among: &[&Schedule]| {
        let line = |own: &&Schedule| {
            format!(
                "\n  {}  {}  {}",
                own.id,
                own.root.display(),
                truncate(&one_line(&own.request.task), 40)
            )
        };
        Err(Error::new(cause).hint(format!(
            "name one by its id:{}",
            among.iter().map(line).collect::<String>()
        )))
    };
    match (&near[..], &far[..]) {
        ([one], _) => Ok(one),
        ([], []) => Err(Error::new(format!("no schedule matches {name:?}"))
            .hint("`loopdeck schedule list` lists them")),
        ([], far) => choice(
            format!("only other repositories' schedules match {name:?}"),
            far,
        ),
        (near, _) => choice(format!("{} schedules match {name:?}", near.len()), near),
    }
}

pub fn gate_by_id<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    unique(&board.gates, name, "open gate", |gate| {
        vec![&gate.id, gate.name()]
    })
}

/// A gate may also be named by one of its runs.
pub fn gate<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    gate_by_id(board, name).or_else(|error| {
        let names = |gate: &'b Arc<Gate>| {
            gate.runs
                .iter()
                .map(|run| run.id().as_str())
                .chain([gate.id.as_str()])
                .collect()
        };
        unique(&board.gates, name, "open gate", names).map_err(|_| error)
    })
}

/// An exact name wins over the longer ones that contain it.
fn unique<'b, T>(
    all: &'b [T],
    part: &str,
    noun: &str,
    names: impl Fn(&'b T) -> Vec<&'b str>,
) -> Result<&'b T> {
    const LISTED: usize = 20;
    let lower = part.to_lowercase();
    let matching = |test: &dyn Fn(&str) -> bool| {
        all.iter()
            .filter(|one| names(one).into_iter().any(test))
            .collect::<Vec<_>>()
    };
    let exact = matching(&|name| name == part);
    let found = if exact.is_empty() {
        matching(&|name| !part.is_empty() && name.to_lowercase().contains(&lower))
    } else {
        exact
    };
    match found[..] {
        [one] => Ok(one),
        [] => {
            Err(Error::new(format!("no {noun} matches {part:?}"))
                .hint("`loopdeck status` lists them"))
        }
        [first, ..] if found.iter().all(|one| names(one)[0] == names(first)[0]) => {
            Err(Error::new(format!(
                "{} repositories have the {noun} {}",
                found.len(),
                names(first)[0]
            ))
            .hint("name one with -C DIR"))
        }
        _ => {
            let listed: String = found
                .iter()
                .take(LISTED)
                .map(|one| format!("\n  {}", names(one)[0]))
                .collect();
            Err(
                Error::new(format!("{} {noun}s match {part:?}", found.len()))
                    .hint(format!("name one of them:{listed}")),
            )
        }
    }
}

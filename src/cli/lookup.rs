//! Finds a run or a gate by its id, or by a unique part of it.

use std::sync::Arc;

use crate::model::{Board, Gate, Run, Scheduled};
use crate::{Error, Result};

pub fn run<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Run>> {
    unique(&board.runs, name, "run", |run| vec![run.id().as_str()])
}

pub fn schedule<'s>(all: &'s [Scheduled], name: &str) -> Result<&'s Scheduled> {
    let found = unique(all, name, "schedule", |own| vec![&own.schedule.id, &own.schedule.title]);
    found.map_err(|error| {
        if error.cause.starts_with("no ") { error.hint("`loopdeck schedule list` lists them") } else { error }
    })
}

pub fn gate_by_id<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    unique(&board.gates, name, "open gate", |gate| vec![&gate.id, gate.name()])
}

/// A gate may also be named by one of its runs.
pub fn gate<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    gate_by_id(board, name).or_else(|error| {
        let names =
            |gate: &'b Arc<Gate>| gate.runs.iter().map(|run| run.id().as_str()).chain([gate.id.as_str()]).collect();
        unique(&board.gates, name, "open gate", names).map_err(|_| error)
    })
}

/// An exact name wins over the longer ones that contain it.
fn unique<'b, T>(all: &'b [T], part: &str, noun: &str, names: impl Fn(&'b T) -> Vec<&'b str>) -> Result<&'b T> {
    const LISTED: usize = 20;
    let lower = part.to_lowercase();
    let matching =
        |test: &dyn Fn(&str) -> bool| all.iter().filter(|one| names(one).into_iter().any(test)).collect::<Vec<_>>();
    let exact = matching(&|name| name == part);
    let found = if exact.is_empty() {
        matching(&|name| !part.is_empty() && name.to_lowercase().contains(&lower))
    } else {
        exact
    };
    match found[..] {
        [one] => Ok(one),
        [] => Err(Error::new(format!("no {noun} matches {part:?}")).hint("`loopdeck status` lists them")),
        [first, ..] if found.iter().all(|one| names(one)[0] == names(first)[0]) => {
            Err(Error::new(format!("{} repositories have the {noun} {}", found.len(), names(first)[0]))
                .hint("name one with -C DIR"))
        }
        _ => {
            let listed: String = found.iter().take(LISTED).map(|one| format!("\n  {}", names(one)[0])).collect();
            Err(Error::new(format!("{} {noun}s match {part:?}", found.len()))
                .hint(format!("name one of them:{listed}")))
        }
    }
}

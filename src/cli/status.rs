//! `loopdeck status` lists the waiting gates, the runs and any unreadable files.

use std::process::ExitCode;

use serde::{Serialize, Serializer};

use super::json::{self, GateJson, RunSummaryJson};
use super::output::{self, FormatFlag};
use crate::board::{self, Project};
use crate::model::{Board, Problem};
use crate::pages::lists;
use crate::{Result, clock};

pub fn run(projects: &[Project], format: FormatFlag) -> Result<ExitCode> {
    let board = board::with_spend(board::read(projects), projects);
    if format.json {
        json::print(&StatusJson::of(&board))?;
    } else {
        output::print_page(&lists::status(&board, output::width(), clock::now()))?;
    }
    // The process ends here, which frees the board faster than dropping it would.
    std::mem::forget(board);
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct StatusJson<'a> {
    #[serde(serialize_with = "serialize_runs")]
    runs: &'a Board,
    gates: Vec<WithRepo<'a, GateJson<'a>>>,
    problems: &'a [Problem],
}

/// A run or a gate, with its repository's name as one more key.
#[derive(Serialize)]
struct WithRepo<'a, T> {
    #[serde(flatten)]
    item: T,
    repo: &'a str,
}

impl<'a> StatusJson<'a> {
    fn of(board: &'a Board) -> Self {
        let gates = board.gates.iter().map(|gate| WithRepo {
            item: GateJson::of(gate),
            repo: &board.repos[gate.repo.0].name,
        });
        Self {
            runs: board,
            gates: gates.collect(),
            problems: &board.problems,
        }
    }
}

/// Converts each run as it is written, since there may be ten thousand.
fn serialize_runs<S: Serializer>(board: &&Board, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(board.runs.iter().map(|run| WithRepo {
        item: RunSummaryJson::of(run),
        repo: &board.repos[run.repo.0].name,
    }))
}

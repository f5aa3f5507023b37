//! `loopdeck undo` reverses the last decision of all, or the last one on a run.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use super::drive::DriveMode;
use super::lookup;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct UndoArgs {
    /// Reverse the last one on this run
    run: Option<String>,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: UndoArgs) -> Result<ExitCode> {
    let board = decide::read_board_as_person(projects)?;
    let run = match &args.run {
        Some(name) => Some(lookup::run(&board, name)?),
        None => None,
    };
    let repo = run.map_or_else(|| board.last_decided(), |run| run.repo);

    let project = &projects[repo.0];
    let request = Request::Undo(run.map(|run| run.id().clone()));
    let note = args.reason.message;
    decide::carry_out(project, &board, request, note, DriveMode::DETACHED)
}

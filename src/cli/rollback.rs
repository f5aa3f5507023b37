//! `loopdeck rollback` moves a run's branch back to a node or a commit.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use super::drive::DriveMode;
use super::lookup;
use crate::Result;
use crate::actions::Request;
use crate::actions::rollback::{self, RollbackTarget};
use crate::board::Project;

#[derive(Args)]
pub struct RollbackArgs {
    run: String,
    /// The last node or commit to keep
    #[arg(long, value_name = "NODE|COMMIT")]
    to: RollbackTarget,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: RollbackArgs) -> Result<ExitCode> {
    let board = decide::read_board_as_person(projects)?;
    let run = lookup::run(&board, &args.run)?;
    let request = Request::Rollback {
        run: run.clone(),
        work: run.work.clone().ok_or_else(|| rollback::refusal(run))?,
        to: args.to,
    };

    let project = &projects[run.repo.0];
    let note = args.reason.message;
    decide::carry_out(project, &board, request, note, DriveMode::DETACHED)
}

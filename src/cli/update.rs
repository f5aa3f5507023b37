//! `loopdeck update` brings a merge gate's branch up to date with the base.

use std::process::ExitCode;

use clap::Args;

use super::drive::DriveFlags;
use super::{decide, lookup};
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct UpdateArgs {
    gate: String,
    /// A note for the maker that resolves a conflict
    #[arg(short, long, value_name = "NOTE")]
    message: Option<String>,
    #[command(flatten)]
    flags: DriveFlags,
}

pub fn run(projects: &[Project], args: UpdateArgs) -> Result<ExitCode> {
    let board = decide::read_gate_as_person(projects, &args.gate)?;
    let gate = lookup::gate(&board, &args.gate)?;
    let request = Request::Update(gate.clone());
    decide::carry_out(
        &projects[gate.repo.0],
        &board,
        request,
        args.message,
        args.flags.mode(),
    )
}

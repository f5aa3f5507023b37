//! `loopdeck approve` says yes to whatever a gate asks.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use super::drive::DriveMode;
use super::lookup;
use crate::actions::Request;
use crate::board::Project;
use crate::{Error, Result};

#[derive(Args)]
pub struct ApproveArgs {
    gate: String,
    /// At a tool gate: allow exactly this command for the rest of the run
    #[arg(long)]
    for_run: bool,
    /// At a budget gate: the new cap
    #[arg(long, value_name = "USD", conflicts_with_all = ["for_run", "message"])]
    max_usd: Option<String>,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: ApproveArgs) -> Result<ExitCode> {
    if let Some(cap) = args.max_usd {
        return raise_cap(projects, &args.gate, cap);
    }
    let request = if args.for_run {
        Request::AllowForRun
    } else {
        Request::Approve
    };
    decide::on_gate(projects, &args.gate, request, args.reason.message)
}

/// The new cap is the note of a budget gate's approval. At any other gate it would pass for a
/// reason.
fn raise_cap(projects: &[Project], name: &str, cap: String) -> Result<ExitCode> {
    let board = decide::read_gate_as_person(projects, name)?;
    let gate = lookup::gate(&board, name)?;
    if gate.cap_reached().is_none() {
        let cause = format!("{name} is not at a budget gate");
        return Err(Error::new(cause).hint("leave out --max-usd"));
    }

    let project = &projects[gate.repo.0];
    let request = Request::Approve(gate.clone());
    decide::carry_out(project, &board, request, Some(cap), DriveMode::DETACHED)
}

//! `loopdeck reject` closes a gate with a reason.

use std::process::ExitCode;

use clap::Args;

use super::decide;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct RejectArgs {
    gate: String,
    /// The reason, for the journal
    #[arg(short, long, value_name = "WHY")]
    message: String,
}

pub fn run(projects: &[Project], args: RejectArgs) -> Result<ExitCode> {
    decide::on_gate(projects, &args.gate, Request::Reject, Some(args.message))
}

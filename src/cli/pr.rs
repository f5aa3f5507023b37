//! `loopdeck pr` opens a pull request for a merge gate.

use std::process::ExitCode;

use clap::Args;

use super::decide;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct PrArgs {
    gate: String,
    /// Words of your own, above the brief
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

pub fn run(projects: &[Project], args: PrArgs) -> Result<ExitCode> {
    decide::on_gate(projects, &args.gate, Request::Propose, args.message)
}

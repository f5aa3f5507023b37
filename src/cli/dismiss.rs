//! `loopdeck dismiss` closes a gate without a verdict.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct DismissArgs {
    gate: String,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: DismissArgs) -> Result<ExitCode> {
    decide::on_gate(projects, &args.gate, Request::Dismiss, args.reason.message)
}

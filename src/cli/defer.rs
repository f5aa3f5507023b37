//! `loopdeck defer` lets a halted run go on without one of its findings.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct DeferArgs {
    gate: String,
    /// Its id, where there are several
    finding: Option<String>,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: DeferArgs) -> Result<ExitCode> {
    let request = |gate| Request::Defer(gate, args.finding.unwrap_or_default());
    decide::on_gate(projects, &args.gate, request, args.reason.message)
}

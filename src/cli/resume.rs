//! `loopdeck resume` drives a run on, or opens the operator's own agent on a watched one.

use std::process::ExitCode;

use clap::Args;

use super::decide;
use super::drive::DriveFlags;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

#[derive(Args)]
pub struct ResumeArgs {
    run: String,
    /// A note for the agent
    #[arg(short, long, value_name = "NOTE")]
    message: Option<String>,
    #[command(flatten)]
    flags: DriveFlags,
}

pub fn run(projects: &[Project], args: ResumeArgs) -> Result<ExitCode> {
    let mode = args.flags.mode();
    decide::on_run(projects, &args.run, Request::Resume, args.message, mode)
}

//! `loopdeck resume` drives a run on, sends its work back, or opens the operator's own agent on a watched one.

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
    /// At a merge gate: do the whole loop again, in place of one amendment. For a watched run, that opens your agent
    #[arg(long)]
    all_nodes: bool,
    #[command(flatten)]
    flags: DriveFlags,
}

pub fn run(projects: &[Project], args: ResumeArgs) -> Result<ExitCode> {
    let mode = args.flags.mode();
    let request = if args.all_nodes {
        Request::ResumeAllNodes
    } else {
        Request::Resume
    };
    decide::on_run(projects, &args.run, request, args.message, mode)
}

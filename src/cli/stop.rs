//! `loopdeck stop` ends a driven run and keeps its work, or cancels an RLCR run.

use std::process::ExitCode;

use super::decide;
use super::drive::DriveMode;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

pub fn run(projects: &[Project], name: &str) -> Result<ExitCode> {
    decide::on_run(projects, name, Request::Stop, None, DriveMode::DETACHED)
}

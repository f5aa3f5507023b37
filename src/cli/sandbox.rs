//! `loopdeck sandbox` says how checks are confined, and asks about whatever the repository wants
//! let in.

use std::process::ExitCode;

use super::drive::DriveMode;
use super::{decide, output};
use crate::Result;
use crate::actions::Request;
use crate::board::Project;
use crate::model::Board;

pub fn run(project: &Project) -> Result<ExitCode> {
    let sandbox = project.sandbox()?;
    output::print_line(&format!("Checks are {sandbox}."))?;
    if sandbox.unagreed.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    ask_to_agree(project)
}

pub fn ask_to_agree(project: &Project) -> Result<ExitCode> {
    decide::carry_out(
        project,
        &Board::default(),
        Request::AgreeToSandbox,
        None,
        DriveMode::DETACHED,
    )
}

//! `loopdeck note` leaves a note for a driven run's next attempt.

use std::process::ExitCode;

use super::decide;
use super::drive::DriveMode;
use crate::Result;
use crate::actions::Request;
use crate::board::Project;

pub fn run(projects: &[Project], name: &str, text: String) -> Result<ExitCode> {
    let note = Some(text);
    decide::on_run(projects, name, Request::Note, note, DriveMode::DETACHED)
}

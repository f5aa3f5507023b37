//! `loopdeck man` makes the manual from the definition of the command line.

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use fs_err as fs;

use super::{Cli, output};
use crate::{Error, Result};

const APPENDIX: &str = "In the console, ? lists the keys.

Settings are in ~/.config/loopdeck/config.toml, and in loopdeck.toml at the top of a repository. Journals, spend, schedules \
and worktrees are in ~/.local/state/loopdeck. LOOPDECK_HOME moves both folders into one.

The exit code is 0 for success, 1 for an error or a no, 2 for wrong usage, and 3 for a run that stopped at a gate.";

/// Writes a page for each command into `dir`, or without one prints the main page.
pub fn run(dir: Option<&Path>) -> Result<ExitCode> {
    let command = Cli::command()
        .disable_help_subcommand(true)
        .after_long_help(APPENDIX);
    if let Some(dir) = dir {
        fs::create_dir_all(dir)?;
        clap_mangen::generate_to(command, dir).map_err(|error| Error::in_file(dir, error))?;
    } else {
        output::print(|out| clap_mangen::Man::new(command).render(out))?;
    }
    Ok(ExitCode::SUCCESS)
}

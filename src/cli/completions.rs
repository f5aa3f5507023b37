//! `loopdeck completions` makes a shell's completion script from the definition of the command
//! line.

use std::io::Write;
use std::process::ExitCode;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, output};
use crate::Result;

pub fn run(shell: Shell) -> Result<ExitCode> {
    // The generator panics if it cannot write, so it is not given a pipe that may close.
    let mut script = Vec::new();
    let mut command = without_hidden(&Cli::command());
    clap_complete::generate(shell, &mut command, "loopdeck", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// Leaves out the commands that only loopdeck itself runs. clap would offer them although they are
/// hidden.
fn without_hidden(command: &Command) -> Command {
    let visible = command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set());
    Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(command.get_arguments())
        .subcommands(visible.map(without_hidden))
}

//! `loopdeck completions` and `loopdeck man`, both made from the definition of the command line.

use std::io::Write;
use std::path::Path;

use clap::{Command, CommandFactory};

use super::Cli;
use crate::Result;
use crate::error::AtPath;

const APPENDIX: &str = "In the console, ? lists the keys.

Settings are in ~/.config/loopdeck/config.toml, and in loopdeck.toml at the top of a repository. Journals, spend, schedules \
and worktrees are in ~/.local/state/loopdeck. LOOPDECK_HOME moves both folders into one.

The exit code is 0 for success, 1 for an error or a no, 2 for wrong usage, and 3 for a run that stopped at a gate.";

/// Without the commands that only loopdeck itself runs, which clap would offer although they are hidden.
fn public(command: &Command) -> Command {
    let shown = command.get_subcommands().filter(|own| !own.is_hide_set());
    Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(command.get_arguments())
        .subcommands(shown.map(public))
}

fn manual() -> Command {
    Cli::command()
        .disable_help_subcommand(true)
        .after_long_help(APPENDIX)
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // It panics if it cannot write, so it is given no pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(&Cli::command()), "loopdeck", &mut script);
    super::print(|out| out.write_all(&script))
}

pub fn man(dir: Option<&Path>) -> Result<()> {
    match dir {
        Some(dir) => std::fs::create_dir_all(dir)
            .and_then(|()| clap_mangen::generate_to(manual(), dir))
            .at(dir),
        None => super::print(|out| clap_mangen::Man::new(manual()).render(out)),
    }
}

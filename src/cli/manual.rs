//! `loopdeck completions` and `loopdeck man`, both made from the definition of the command line.

use std::io::Write;
use std::path::Path;

use clap::CommandFactory;

use super::Cli;
use crate::Result;
use crate::error::AtPath;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // It panics if it cannot write, so it is given no pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "loopdeck", &mut script);
    super::print(|out| out.write_all(&script))
}

pub fn man(dir: Option<&Path>) -> Result<()> {
    match dir {
        Some(dir) => std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(Cli::command(), dir)).at(dir),
        None => super::print(|out| clap_mangen::Man::new(Cli::command()).render(out)),
    }
}

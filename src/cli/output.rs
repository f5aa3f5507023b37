//! Prints text and errors, and turns a yes or a no into an exit code.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::process::ExitCode;

use clap::Args;

use crate::pages::Page;
use crate::pages::text::clean;
use crate::{Error, Result};

/// Text is wrapped at this width in a pipe, and in any wider terminal.
const MAX_WIDTH: usize = 100;

const STDOUT_BUFFER_BYTES: usize = 64 << 10;

#[derive(Args, Clone, Copy)]
pub struct FormatFlag {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// The number of columns in which a command lays out its text.
pub fn width() -> usize {
    if io::stdout().is_terminal()
        && let Ok((columns, _rows)) = crossterm::terminal::size()
        && columns > 0
    {
        usize::from(columns).min(MAX_WIDTH)
    } else {
        MAX_WIDTH
    }
}

/// Makes an empty page that fits the terminal.
pub fn new_page() -> Page {
    Page::new(width())
}

/// Writes to standard output through a buffer. A reader that stops early, as `head` does, is no
/// error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(STDOUT_BUFFER_BYTES, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_page(page: &Page) -> Result<()> {
    print(|out| write!(out, "{page}"))
}

pub fn print_line(line: &str) -> Result<()> {
    print(|out| writeln!(out, "{line}"))
}

/// Prints an error and its hint to standard error.
pub fn report_error(error: &Error) {
    let mut report = format!("error: {}\n", clean_lines(&error.cause));
    if let Some(hint) = &error.hint {
        report += &format!("hint: {}\n", clean_lines(hint));
    }
    // There is nowhere left to report a failure to print.
    io::stderr().write_all(report.as_bytes()).ok();
}

/// An error may quote a run's text, which must not steer the terminal.
fn clean_lines(text: &str) -> String {
    text.lines().map(clean).collect::<Vec<_>>().join("\n")
}

/// Returns the exit code 0 for a yes, and 1 for a no.
pub fn success_if(is_yes: bool) -> ExitCode {
    if is_yes {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Whether a person can see and answer a full-screen view.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

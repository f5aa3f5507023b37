//! Reads a run's task from standard input, and a list of tasks from there or from a file.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use crate::{Error, Result};

/// Input is read no further than this. It is well over the limit for a task, even in UTF-16, so it
/// only keeps an endless stream from filling the memory.
const MAX_READ_BYTES: u64 = 1 << 20;

/// Reads the task of `loopdeck run LOOP -`.
pub fn read() -> Result<String> {
    let text = read_standard_input("the task", "commit it as a file, and name that")?;
    let task = text.trim();
    if task.is_empty() {
        return Err(Error::new("standard input is empty, so there is no task")
            .hint("pipe the task in, or give it in place of `-`"));
    }
    Ok(task.to_owned())
}

/// Reads the text of `--tasks FILE`.
pub fn read_list(current_dir: &Path, file: &Path) -> Result<String> {
    const IF_TOO_LONG: &str = "split it into lists of under 1 MiB";
    if file == Path::new("-") {
        return read_standard_input("the list", IF_TOO_LONG);
    }
    let opened = std::fs::File::open(current_dir.join(file)).map_err(|error| {
        Error::in_file(file, error).hint("name a Markdown checklist or a plain list")
    })?;
    read_text(opened, &file.display().to_string(), IF_TOO_LONG)
}

fn read_standard_input(what: &str, if_too_long: &str) -> Result<String> {
    let input = io::stdin();
    if input.is_terminal() {
        eprintln!("Type {what}, and then ctrl-d on a line of its own.");
    }
    read_text(input, &format!("{what} on standard input"), if_too_long)
}

fn read_text(input: impl Read, name: &str, if_too_long: &str) -> Result<String> {
    let mut bytes = Vec::new();
    input
        .take(MAX_READ_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::new(format!("{name} cannot be read: {error}")))?;
    if bytes.len() as u64 == MAX_READ_BYTES {
        return Err(Error::new(format!("{name} is too long")).hint(if_too_long));
    }

    // A byte order mark picks the encoding, and is dropped.
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors || text.contains('\0') {
        return Err(Error::new(format!("{name} is not text")).hint("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

//! Reads a run's task from standard input, for `loopdeck run LOOP -`.

use std::io::{self, IsTerminal, Read};

use crate::{Error, Result};

/// Input is read no further than this. It is well over the limit for a task, even in UTF-16, so it
/// only keeps an endless stream from filling the memory.
const MAX_READ_BYTES: u64 = 1 << 20;

pub fn read() -> Result<String> {
    let input = io::stdin();
    if input.is_terminal() {
        eprintln!("Type the task, and then ctrl-d on a line of its own.");
    }
    let mut bytes = Vec::new();
    input
        .take(MAX_READ_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::new(format!("standard input cannot be read: {error}")))?;
    if bytes.len() as u64 == MAX_READ_BYTES {
        return Err(Error::new("the task on standard input is too long")
            .hint("commit it as a file, and name that"));
    }

    // A byte order mark picks the encoding, and is dropped.
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors || text.contains('\0') {
        return Err(Error::new("the task on standard input is not text").hint("save it as UTF-8"));
    }
    let task = text.replace("\r\n", "\n").trim().to_owned();
    if task.is_empty() {
        return Err(Error::new("standard input is empty, so there is no task")
            .hint("pipe the task in, or give it in place of `-`"));
    }
    Ok(task)
}

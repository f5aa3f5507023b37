//! Reads the responses out of the file in which an agent logs its session: a Claude Code transcript
//! or a Codex rollout. Each read goes on from where the last one stopped.
//!
//! `scan` finds the few lines that are worth parsing, and `claude` and `codex` know what those mean.
//! `spend` reads gigabytes with this code, and the hook runs it before every tool call.

mod claude;
mod codex;
mod scan;
#[cfg(test)]
mod tests;
mod tokens;
mod tool_calls;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use memchr::memrchr;
use serde::{Deserialize, Serialize};

use crate::log::OrLog;
pub use codex::is_rollout;
use scan::Scanner;
pub use tokens::{Tokens, Usage};
pub use tool_calls::{describe_tool, has_metered, last_tool_call, tool_calls};

/// A file is read in pieces of this size, unless a line needs more.
const CHUNK_BYTES: usize = 128 << 10;

/// No response is this long. A longer line is a tool's result, and is skipped.
const MAX_LINE_BYTES: usize = 8 << 20;

/// One response of a model. It is stored with postcard, so its fields keep their order and types.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Response {
    /// The hash of the response's id.
    #[serde(with = "postcard::fixint::le")]
    pub id: u64,
    /// This tells one request from another, since some servers give every response the same id.
    #[serde(with = "postcard::fixint::le")]
    pub request: u32,
    /// The Unix time at which it was written.
    pub at: u32,
    pub tokens: Tokens,
    pub model: NameId,
    pub branch: NameId,
}

impl Response {
    /// Returns a key that is the same in every file that holds a copy of the response.
    pub fn key(&self) -> u64 {
        self.id ^ u64::from(self.request)
    }
}

/// Stands for the name of a model or a branch, which `Transcript::name` looks up. The default
/// stands for the empty name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct NameId(u16);

/// What has been read of one file so far. The cache and the hook's session files store this with
/// postcard, so its fields keep their order and types.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    bytes_read: u64,
    /// The id that the agent gave its session.
    pub session: String,
    /// The folder in which the session began.
    pub folder: String,
    names: Vec<String>,
    pub responses: Vec<Response>,
    rollout: codex::RolloutState,
}

impl Transcript {
    pub fn name(&self, id: NameId) -> &str {
        self.names.get(usize::from(id.0)).map_or("", String::as_str)
    }

    fn intern(&mut self, name: &str) -> NameId {
        if self.names.is_empty() {
            self.names.push(String::new());
        }
        let index = match self.names.iter().rposition(|interned| interned == name) {
            Some(index) => index,
            None => {
                self.names.push(name.into());
                self.names.len() - 1
            }
        };
        NameId(index.try_into().unwrap_or_default())
    }

    /// Reads whatever has been added to the file since the last read.
    pub fn catch_up(&mut self, path: &Path) -> io::Result<()> {
        self.read_new_text(path, |_| {})
    }

    /// Catches up with a live session, whose file may not exist yet. A failure is only logged, since
    /// the next call tries again. `on_text` is given all of the new text, in whole lines.
    pub fn follow(&mut self, path: &Path, on_text: impl FnMut(&[u8])) {
        let result = self.read_new_text(path, on_text);
        if matches!(&result, Err(error) if error.kind() != io::ErrorKind::NotFound) {
            result.or_log(&format!("read {}", path.display()));
        }
    }

    fn read_new_text(&mut self, path: &Path, mut on_text: impl FnMut(&[u8])) -> io::Result<()> {
        // Only a regular file is opened, since opening a pipe would block.
        let metadata = path.metadata()?;
        if !metadata.is_file() || metadata.len() == self.bytes_read {
            return Ok(());
        }
        if metadata.len() < self.bytes_read {
            // The file has been rewritten, so nothing that was read of it holds.
            *self = Self::default();
        }

        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.bytes_read))?;
        let mut scanner = Scanner::new(path, &self.responses);
        let unread_bytes = (metadata.len() - self.bytes_read) as usize;
        let mut buffer = vec![0; CHUNK_BYTES.min(unread_bytes + 1)];
        let mut filled = 0;

        loop {
            let count = file.read(&mut buffer[filled..])?;
            if count == 0 {
                // What is left has no line break. It may be a whole line, so it is scanned, but it
                // is not counted as read, since it may also be half written.
                on_text(&buffer[..filled]);
                scanner.scan(&buffer[..filled], self);
                return Ok(());
            }

            let last_break = memrchr(b'\n', &buffer[filled..filled + count]);
            let lines_end = last_break.map_or(0, |offset| filled + offset + 1);
            filled += count;
            on_text(&buffer[..lines_end]);
            scanner.scan(&buffer[..lines_end], self);

            let is_line_too_long = lines_end == 0 && filled >= MAX_LINE_BYTES;
            let consumed = if is_line_too_long { filled } else { lines_end };
            buffer.copy_within(consumed..filled, 0);
            self.bytes_read += consumed as u64;
            filled -= consumed;
            if filled == buffer.len() {
                buffer.resize(filled * 2, 0);
            }
        }
    }
}

/// Returns the path of a session's transcript, followed by those of its subagents.
pub fn session_files(transcript: &Path) -> Vec<PathBuf> {
    let mut files = vec![transcript.to_owned()];
    if let Ok(entries) = fs::read_dir(transcript.with_extension("").join("subagents")) {
        let paths = entries.flatten().map(|entry| entry.path());
        files.extend(paths.filter(|path| path.extension() == Some("jsonl".as_ref())));
    }
    files
}

//! Finds and describes the tool calls in either vendor's transcript.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use super::{codex, session_files};
use crate::model::{one_line, truncate};

/// A session's latest tool call is looked for in this much of the end of its file.
const TAIL_BYTES: u64 = 256 << 10;

/// A line that holds a tool call has one of these in it. The first is Claude Code's.
const TOOL_CALL_MARKERS: [&str; 2] = ["\"tool_use\"", codex::TOOL_CALL_MARKER];

/// The fields of a tool's input that may say what the call does, with the most telling first.
const SUBJECT_FIELDS: [&str; 8] = [
    "command",
    "cmd",
    "file_path",
    "path",
    "pattern",
    "url",
    "query",
    "description",
];

/// A subject may be a whole script, so it is cut to this size before its white space is tidied.
const MAX_SUBJECT_BYTES: usize = 1_000;
const MAX_DESCRIPTION_BYTES: usize = 200;

/// A tool call as a transcript logs it.
pub struct LoggedToolCall {
    pub name: String,
    pub input: Value,
}

impl LoggedToolCall {
    /// Reads a block of a Claude Code message, which has an `input`, or a Codex payload, whose
    /// `arguments` are JSON inside a string.
    fn parse(call: &Value) -> Option<Self> {
        let name = call["name"].as_str()?.to_owned();
        let input = call["arguments"]
            .as_str()
            .and_then(|arguments| serde_json::from_str(arguments).ok())
            .unwrap_or_else(|| call["input"].clone());
        Some(Self { name, input })
    }
}

/// Returns the tool calls on one line of a transcript.
pub fn tool_calls(line: &[u8]) -> Vec<LoggedToolCall> {
    let has_marker = |marker: &&str| memmem::find(line, marker.as_bytes()).is_some();
    if !TOOL_CALL_MARKERS.iter().any(has_marker) {
        return Vec::new();
    }
    let Ok(line) = serde_json::from_slice::<Value>(line) else {
        return Vec::new();
    };

    let content = line["message"]["content"].as_array();
    let blocks = content.map(Vec::as_slice).unwrap_or_default();
    blocks
        .iter()
        .chain([&line["payload"]])
        .filter_map(LoggedToolCall::parse)
        .collect()
}

/// Returns the last tool call in a transcript, if there is one near its end.
pub fn last_tool_call(path: &Path) -> Option<LoggedToolCall> {
    read_tail(path)
        .ok()?
        .rsplit(|byte| *byte == b'\n')
        .find_map(|line| tool_calls(line).pop())
}

/// Describes a tool call in a few words, such as `Bash cargo test`.
pub fn describe_tool(name: &str, input: &Value) -> String {
    let subject = SUBJECT_FIELDS
        .into_iter()
        .find_map(|field| input[field].as_str())
        .or(input.as_str())
        .unwrap_or_default();
    let description = format!("{name} {}", truncate(subject, MAX_SUBJECT_BYTES));
    truncate(&one_line(&description), MAX_DESCRIPTION_BYTES).into_owned()
}

/// Whether the session's files have the usage of the response that made this tool call.
pub fn has_metered(transcript: &Path, tool_call_id: &str) -> bool {
    session_files(transcript)
        .iter()
        .any(|path| has_usage_for(path, tool_call_id))
}

fn has_usage_for(path: &Path, tool_call_id: &str) -> bool {
    let tail = read_tail(path).unwrap_or_default();

    // Codex writes the usage on a line of its own, after the calls. A call that a script makes has
    // an id of its own, so the last call of any id is looked for.
    if codex::is_rollout(path)
        && let Some(last_call) = memmem::rfind(&tail, codex::TOOL_CALL_MARKER.as_bytes())
    {
        return memmem::find(&tail[last_call..], codex::USAGE_MARKER.as_bytes()).is_some();
    }
    // Claude Code writes a call and its usage on the same line.
    memmem::rfind(&tail, tool_call_id.as_bytes()).is_some()
}

fn read_tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(tail)
}

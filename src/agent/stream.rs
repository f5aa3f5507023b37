//! What an agent's stream of JSON lines has shown so far, in one form for all agents.

use std::collections::HashSet;

use serde_json::Value;

use super::Adapter;
use crate::model::{Failure, Time};
use crate::spend::transcript::Tokens;

#[derive(Debug, PartialEq)]
pub enum StreamEvent {
    /// A line for the operator to read.
    Activity(String),
    /// What one response of the model has used so far. `model` is empty if it was given before.
    Response {
        id: u64,
        model: String,
        tokens: Tokens,
    },
    /// The agent's own count of all that it has used of one model.
    Total { model: String, tokens: Tokens },
}

#[derive(Debug, Default)]
pub struct Stream {
    /// The agent has begun to work, so its hooks have loaded by now or never will.
    pub has_begun: bool,
    /// The id of the response that is still coming in.
    pub open_response: Option<u64>,
    /// The last response called a tool, and so was not the final one.
    pub will_respond_again: bool,
    pub tool_call_ids: HashSet<String>,
    /// For each command that loopdeck runs in the agent's place: a word of its stand-in, and its line.
    pub stand_ins: Vec<(String, String)>,
    /// The agent's last words.
    pub answer: String,
    pub failure: Option<Failure>,
    /// The agent would go on trying in vain after `failure`, so it must be ended.
    pub is_stuck: bool,
    /// The agent has blamed its last error on the server or the connection.
    pub(super) blames_server: bool,
    /// How often in a row the agent has said that it waits for the network.
    pub(super) network_waits: u32,
    /// When the agent's usage limit lifts, once that has refused a request.
    pub(super) resets_at: Option<Time>,
}

impl Stream {
    /// The command for which a line is the stand-in, or else that line itself.
    pub(super) fn real_command<'a>(&'a self, line: &'a str) -> &'a str {
        let mut stand_ins = self.stand_ins.iter();
        let found = stand_ins.rfind(|(ticket, _)| line.contains(ticket));
        found.map_or(line, |(_, real)| real)
    }

    /// Reads the next line. One that is not JSON is shown to the operator as it is.
    pub fn read_line(&mut self, adapter: &dyn Adapter, line: &[u8]) -> Vec<StreamEvent> {
        match serde_json::from_slice(line) {
            Ok(event) => adapter.read_event(&event, self),
            Err(_) => vec![StreamEvent::Activity(
                String::from_utf8_lossy(line).trim_end().into(),
            )],
        }
    }
}

/// A JSON string's text, or nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Reads the lines, and returns the failure that they must end in.
    pub fn failure_after(adapter: &dyn Adapter, lines: &[&str]) -> Failure {
        let mut stream = Stream::default();
        for line in lines {
            stream.read_line(adapter, line.as_bytes());
        }
        stream.failure.expect("a failure")
    }
}

//! What an agent's stream of JSON lines has shown so far, in one form for all agents.

use std::collections::HashSet;

use serde_json::Value;

use super::Adapter;
use crate::model::{Failure, FailureClass, Time, one_line, truncate};
use crate::spend::transcript::Tokens;

pub(super) const UNAUTHORIZED: u64 = 401;
const FORBIDDEN: u64 = 403;
pub(super) const TOO_MANY_REQUESTS: u64 = 429;
const OVERLOADED: u64 = 529;

/// A failure quotes this much of the agent's message.
const MAX_MESSAGE_BYTES: usize = 600;

const FULL_CONTEXT_PHRASES: [&str; 3] = ["too long", "too_long", "context window"];

const ACCOUNT_PHRASES: [&str; 7] = [
    "/login",
    "not logged in",
    "api key",
    "missing environment variable",
    "sign in again",
    "credit balance",
    "quota exceeded",
];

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

/// Works out the protocol's class for an error of the model's API, from its HTTP status and message.
pub(super) fn classify_failure(
    status: Option<u64>,
    message: &str,
    resets_at: Option<Time>,
) -> Failure {
    let lower_case = message.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower_case.contains(phrase));
    let (class, summary) = if says(&FULL_CONTEXT_PHRASES) {
        (FailureClass::ContextOverflow, "its context is full")
    } else if says(&["usage limit"]) || resets_at.is_some() {
        (FailureClass::RateLimit, "its usage limit is reached")
    } else if says(&ACCOUNT_PHRASES) || matches!(status, Some(UNAUTHORIZED..=FORBIDDEN)) {
        (FailureClass::Permission, "its login or account was refused")
    } else if matches!(status, Some(TOO_MANY_REQUESTS | OVERLOADED)) {
        (FailureClass::RateLimit, "it is rate limited")
    } else {
        (FailureClass::Tool, "the agent failed")
    };
    let text = format!(
        "{summary}: {}",
        truncate(&one_line(message), MAX_MESSAGE_BYTES)
    );
    Failure {
        resets_at,
        ..Failure::new(class, text)
    }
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

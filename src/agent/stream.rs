//! Reads what Claude Code and Codex print: their activity, their usage, their answer and how they ended.

use std::collections::HashSet;

use chrono::{Days, Local, NaiveDateTime, NaiveTime};
use serde::Deserialize;
use serde_json::Value;

use crate::config::Vendor;
use crate::model::{Failure, FailureClass, Time, one_line, truncate};
use crate::spend::key;
use crate::spend::transcript::{Tokens, Usage, describe_tool};

#[derive(Debug, PartialEq)]
pub enum Heard {
    /// For the operator to read.
    Activity(String),
    Response {
        id: u64,
        model: String,
        tokens: Tokens,
    },
    /// The agent's own count for one model.
    Total { model: String, tokens: Tokens },
}

#[derive(Debug, Default)]
pub struct Stream {
    /// By now its hooks have loaded, or never will.
    pub has_begun: bool,
    /// The response that is still coming in.
    pub open: Option<u64>,
    /// The last response was not its final one.
    pub goes_on: bool,
    /// The ids of the tool calls that it has shown.
    pub tools: HashSet<String>,
    pub answer: String,
    pub failure: Option<Failure>,
    resets_at: Option<Time>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Stream {
    pub fn hear(&mut self, vendor: Vendor, line: &[u8]) -> Vec<Heard> {
        match (serde_json::from_slice::<Value>(line), vendor) {
            (Ok(event), Vendor::Claude) => self.claude(&event),
            (Ok(event), Vendor::Codex) => Vec::from_iter(self.codex(&event).map(Heard::Activity)),
            (Err(_), _) => vec![Heard::Activity(
                String::from_utf8_lossy(line).trim_end().into(),
            )],
        }
    }

    fn claude(&mut self, event: &Value) -> Vec<Heard> {
        let response = |id, model: &Value, usage: &Value| {
            Some(Heard::Response {
                id,
                model: text(model).into(),
                tokens: Usage::deserialize(usage).ok()?.tokens(),
            })
        };
        let of_message = |message: &Value| {
            response(
                key(&[text(&message["id"])]),
                &message["model"],
                &message["usage"],
            )
        };
        let inner = &event["event"];
        let heard = match (
            text(&event["type"]),
            inner["type"].as_str().unwrap_or(text(&event["subtype"])),
        ) {
            ("system", "init") => (None, self.has_begun = true).0,
            ("system", "api_retry") => {
                // It would try a bad login again and again.
                self.failure = (event["error_status"] == 401)
                    .then(|| failure(Some(401), text(&event["error"]), None));
                Some(Heard::Activity(format!(
                    "! the API said {} {}",
                    event["error_status"],
                    text(&event["error"])
                )))
            }
            ("stream_event", "message_start") => {
                (self.open, self.goes_on) = (Some(key(&[text(&inner["message"]["id"])])), false);
                of_message(&inner["message"])
            }
            ("stream_event", "message_delta") => {
                self.goes_on = inner["delta"]["stop_reason"] != "end_turn";
                self.open
                    .take()
                    .and_then(|id| response(id, &Value::Null, &inner["usage"]))
            }
            ("assistant", _) => {
                let blocks = event["message"]["content"].as_array().into_iter().flatten();
                self.tools.extend(
                    blocks
                        .clone()
                        .filter_map(|block| block["id"].as_str())
                        .map(str::to_owned),
                );
                let show = |block: &Value| match block["name"].as_str() {
                    Some(name) => Some(format!("→ {}", describe_tool(name, &block["input"]))),
                    None => block["text"].as_str().map(str::to_owned),
                };
                return blocks
                    .filter_map(show)
                    .map(Heard::Activity)
                    .chain(of_message(&event["message"]))
                    .collect();
            }
            ("user", _) => {
                let failed = event["message"]["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|block| block["is_error"] == true);
                failed.map(|block| {
                    Heard::Activity(format!(
                        "✗ {}",
                        truncate(&one_line(text(&block["content"])), 400)
                    ))
                })
            }
            ("rate_limit_event", _) => {
                let limit = &event["rate_limit_info"];
                let seconds = limit["resetsAt"]
                    .as_i64()
                    .filter(|_| limit["status"] == "rejected");
                (
                    None,
                    self.resets_at = seconds.and_then(|seconds| Time::from_timestamp(seconds, 0)),
                )
                    .0
            }
            ("result", _) => return self.claude_result(event),
            _ => None,
        };
        Vec::from_iter(heard)
    }

    /// An API error is a "success" here, and an interruption exits with 0.
    fn claude_result(&mut self, event: &Value) -> Vec<Heard> {
        self.answer = text(&event["result"]).into();
        self.failure = (event["is_error"] == true).then(|| {
            let said = [
                &event["result"],
                &event["errors"][0],
                &event["terminal_reason"],
            ]
            .into_iter()
            .find_map(Value::as_str);
            let status = event["api_error_status"]
                .as_u64()
                .or(self.resets_at.map(|_| 429));
            failure(status, said.unwrap_or("it failed"), self.resets_at)
        });
        let total = |(model, own): (&String, &Value)| {
            let count =
                |name: &str| u32::try_from(own[name].as_u64().unwrap_or(0)).unwrap_or(u32::MAX);
            let write_1h = count("cacheCreationEphemeral1hInputTokens");
            let tokens = Tokens {
                input: count("inputTokens"),
                cache_read: count("cacheReadInputTokens"),
                write_5m: count("cacheCreationInputTokens").saturating_sub(write_1h),
                write_1h,
                output: count("outputTokens"),
                searches: count("webSearchRequests").try_into().unwrap_or(u16::MAX),
            };
            Heard::Total {
                model: model.clone(),
                tokens,
            }
        };
        event["modelUsage"]
            .as_object()
            .into_iter()
            .flatten()
            .map(total)
            .collect()
    }

    fn codex(&mut self, event: &Value) -> Option<String> {
        let item = &event["item"];
        // Its hooks first run after `turn.started`.
        self.has_begun |= event["type"] == "turn.completed"
            || item["type"].as_str().is_some_and(|kind| kind != "error");
        match (text(&event["type"]), text(&item["type"])) {
            ("item.completed", "agent_message") => {
                self.answer = text(&item["text"]).into();
                Some(self.answer.clone())
            }
            ("item.started", "command_execution") => {
                Some(format!("→ {}", describe_tool("Bash", item)))
            }
            ("item.completed", "file_change") => {
                Some(format!("→ {}", describe_tool("Edit", &item["changes"][0])))
            }
            ("item.completed", "command_execution") => item["exit_code"]
                .as_i64()
                .filter(|code| *code != 0)
                .map(|code| format!("✗ it exited with {code}")),
            ("error", _) => Some(format!("! {}", text(&event["message"]))),
            ("turn.failed", _) => {
                let said = text(&event["error"]["message"]);
                let status = said
                    .split(|c: char| !c.is_alphanumeric())
                    .filter_map(|word| word.parse().ok())
                    .find(|own| (400..600).contains(own));
                (
                    None,
                    self.failure = Some(failure(
                        status,
                        said,
                        try_again_at(said, crate::clock::now()),
                    )),
                )
                    .0
            }
            _ => None,
        }
    }
}

fn failure(status: Option<u64>, said: &str, resets_at: Option<Time>) -> Failure {
    let lower = said.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let login = [
        "/login",
        "not logged in",
        "api key",
        "missing environment variable",
        "sign in again",
        "credit balance",
        "quota exceeded",
    ];
    let (class, lead) = match status {
        _ if says(&["too long", "too_long", "context window"]) => {
            (FailureClass::ContextOverflow, "its context is full")
        }
        _ if says(&["usage limit"]) || resets_at.is_some() => {
            (FailureClass::RateLimit, "its usage limit is reached")
        }
        _ if says(&login) || matches!(status, Some(401..=403)) => {
            (FailureClass::Permission, "its login or account was refused")
        }
        Some(429 | 529) => (FailureClass::RateLimit, "it is rate limited"),
        _ => (FailureClass::Tool, "the agent failed"),
    };
    Failure {
        resets_at,
        ..Failure::new(class, format!("{lead}: {}", truncate(&one_line(said), 600)))
    }
}

/// Codex says `try again at 3:38 PM.` or `try again at Jan 6th, 2027 12:58 AM.`, in local time.
fn try_again_at(said: &str, now: Time) -> Option<Time> {
    let lower = said.to_ascii_lowercase();
    let when = lower.split_once("try again at ")?.1.split('.').next()?;
    let when = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(when.to_owned(), |when, ending| when.replace(ending, ","));
    let today = || {
        Some(
            now.with_timezone(&Local)
                .date_naive()
                .and_time(NaiveTime::parse_from_str(&when, "%I:%M %p").ok()?),
        )
    };
    let local = NaiveDateTime::parse_from_str(&when, "%b %d, %Y %I:%M %p")
        .ok()
        .or_else(today)?;
    // It leaves out the seconds.
    let at = local.and_local_timezone(Local).latest()?.to_utc() + chrono::TimeDelta::minutes(1);
    Some(if at < now - chrono::TimeDelta::hours(1) {
        at + Days::new(1)
    } else {
        at
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(vendor: Vendor, lines: &[&str]) -> Option<(FailureClass, bool)> {
        let mut stream = Stream::default();
        lines
            .iter()
            .for_each(|line| drop(stream.hear(vendor, line.as_bytes())));
        stream
            .failure
            .map(|failure| (failure.class, failure.resets_at.is_some()))
    }

    #[test]
    fn endings_map_to_the_protocols_classes() {
        use FailureClass::*;
        let result = |rest: &str| {
            format!(r#"{{"type":"result","subtype":"success","is_error":true,{rest}}}"#)
        };
        let limit = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1799000000}}"#;
        for (before, rest, expected) in [
            ("", r#""api_error_status":429"#, (RateLimit, false)),
            (limit, r#""api_error_status":429"#, (RateLimit, true)),
            (
                "junk",
                r#""result":"Not logged in · Please run /login""#,
                (Permission, false),
            ),
            (
                "",
                r#""api_error_status":400,"result":"Prompt is too long""#,
                (ContextOverflow, false),
            ),
            ("", r#""terminal_reason":"aborted_tools""#, (Tool, false)),
        ] {
            assert_eq!(
                ending(Vendor::Claude, &[before, &result(rest)]),
                Some(expected),
                "{rest}"
            );
        }
        for (said, expected) in [
            (
                "exceeded retry limit, last status: 429 Too Many Requests",
                (RateLimit, false),
            ),
            (
                "You've hit your usage limit. Try again at 3:38 PM.",
                (RateLimit, true),
            ),
            (
                "You've hit your usage limit. Upgrade, or try again at Jan 6th, 2027 12:58 AM.",
                (RateLimit, true),
            ),
            (
                "unexpected status 401 Unauthorized: no",
                (Permission, false),
            ),
            (
                "stream disconnected, url: http://127.0.0.1:4290/",
                (Tool, false),
            ),
        ] {
            let line = format!(r#"{{"type":"turn.failed","error":{{"message":"{said}"}}}}"#);
            assert_eq!(ending(Vendor::Codex, &[&line]), Some(expected), "{said}");
        }
    }
}

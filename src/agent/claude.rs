//! Claude Code: how it is started, and what it prints with `--output-format stream-json`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Agent;
use super::adapter::{
    Abilities, Adapter, BuiltIn, Footprint, HOOKED_EVENTS, LaunchOptions, Metering, OwnTool,
    is_native, never_run,
};
use super::claude_rules::has_ask_rule;
use super::errors::{self, SERVER_ERROR, UNAUTHORIZED};
use super::stream::{Stream, StreamEvent, text};
use crate::config::Config;
use crate::hook::{HookInput, MAX_WAIT_SECONDS};
use crate::model::{Tier, Time, one_line, truncate};
use crate::spend::key;
use crate::spend::transcript::{Tokens, Usage, describe_tool};
use crate::{Error, Result};

/// The log shows this much of a tool's error.
const MAX_TOOL_ERROR_BYTES: usize = 400;

/// These are set unless the user has set them. A background task would outlive the answer, and
/// loopdeck does the backing off itself.
const DEFAULT_VARIABLES: [(&str, &str); 2] = [
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "2"),
];

#[derive(Debug)]
pub(super) struct Claude;

impl BuiltIn for Claude {
    fn footprint(&self) -> &'static Footprint {
        &Footprint {
            program: "claude",
            marker_variable: "CLAUDECODE",
            variable_prefixes: &["ANTHROPIC_", "CLAUDE_CODE_"],
            hook_settings_file: ".claude/settings.local.json",
        }
    }
}

impl Adapter for Claude {
    fn abilities(&self) -> Abilities {
        Abilities {
            metering: Metering::Stream,
            is_gated: true,
            has_sandbox: true,
        }
    }

    fn default_model(&self, _config: &Config, tier: Tier) -> Option<&'static str> {
        Some(match tier {
            Tier::Cheap => "haiku",
            Tier::Mid => "sonnet",
            Tier::Reasoning => "opus",
        })
    }

    fn sandbox_wrapper(&self, _agent: &Agent) -> Result<Option<Command>> {
        if cfg!(target_os = "macos") {
            return Ok(None);
        }
        let missing: Vec<_> = ["bwrap", "socat"]
            .into_iter()
            .filter(|program| which::which(program).is_err())
            .collect();
        if !missing.is_empty() {
            return Err(Error::new(format!("it needs {}", missing.join(" and ")))
                .hint("install bubblewrap and socat"));
        }
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--ro-bind", "/", "/", "--unshare-net", "--unshare-pid"]);
        bwrap.args(["--proc", "/proc"]);
        Ok(Some(bwrap))
    }

    fn configure(&self, command: &mut Command, agent: &Agent, options: &LaunchOptions) {
        command.args(["-p", "--output-format", "stream-json"]);
        command.args(["--verbose", "--include-partial-messages"]);
        command.args(["--permission-mode", "manual"]);
        command.args(["--settings", &settings(options).to_string()]);
        command.env_remove(self.footprint().marker_variable);
        // It would write notes outside the worktree, and each would wait at a gate.
        command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
        for (name, value) in DEFAULT_VARIABLES {
            if !agent.settings.env.contains_key(name) && std::env::var_os(name).is_none() {
                command.env(name, value);
            }
        }
    }

    fn read_event(&self, event: &Value, stream: &mut Stream) -> Vec<StreamEvent> {
        match text(&event["type"]) {
            "system" => Vec::from_iter(read_system(event, stream)),
            "stream_event" => Vec::from_iter(read_partial_message(&event["event"], stream)),
            "assistant" => {
                stream.blames_server = event["error"] == "server_error";
                read_message(&event["message"], stream)
            }
            "user" => Vec::from_iter(read_tool_error(&event["message"])),
            "rate_limit_event" => {
                stream.resets_at = reset_time(&event["rate_limit_info"]);
                vec![]
            }
            "result" => read_result(event, stream),
            _ => vec![],
        }
    }

    fn input_without_sandbox(&self, input: &Value) -> Option<Value> {
        let mut input = input.clone();
        input
            .as_object_mut()?
            .insert("dangerouslyDisableSandbox".into(), json!(true));
        Some(input)
    }

    /// In its own sandbox the stand-in would fill the worktree with that sandbox's mount points.
    /// The `if` keeps even an alias of the user's from running.
    fn input_for_stand_in(&self, input: &Value, stand_in: &str, commands: &[Vec<String>]) -> Value {
        let mut input = self.input_without_sandbox(input).unwrap_or(json!({}));
        let named = never_run(commands.iter());
        input["command"] = json!(format!("if false; then {named}; fi; {stand_in}"));
        input
    }

    fn runs_only_what_hooks_see(&self) -> bool {
        true
    }

    /// Its own program is ripgrep when it is called by that name. A script around it is not.
    fn own_tools(&self, program: &Path) -> Vec<OwnTool> {
        if !is_native(program) {
            return vec![];
        }
        vec![OwnTool {
            name: "rg",
            file: program.into(),
        }]
    }

    fn saved_outputs(&self, transcript: &Path) -> Option<PathBuf> {
        Some(transcript.with_extension("").join("tool-results"))
    }

    fn keeps_working_folder(&self) -> bool {
        true
    }

    /// Before it writes a file such as `.npmrc`, it suggests a laxer mode, which would not help
    /// against a rule. For a stand-in, it sends an empty list only if some part of that asks.
    fn asks_by_users_rule(&self, request: &HookInput, checkout: &Path) -> bool {
        let suggestions = request.permission_suggestions.as_ref();
        if request.tool_call().sandboxed_command().is_some() {
            suggestions.is_some() && has_ask_rule(request, checkout)
        } else {
            suggestions.is_none_or(Vec::is_empty)
        }
    }
}

fn settings(options: &LaunchOptions) -> Value {
    let hook = json!({
        "type": "command",
        "command": options.hook_command,
        "timeout": MAX_WAIT_SECONDS,
        "onFailure": "block",
    });
    let hooks =
        Map::from_iter(HOOKED_EVENTS.map(|event| (event.into(), json!([{ "hooks": [hook] }]))));
    json!({
        "disableAllHooks": false,
        "hooks": hooks,
        "sandbox": {
            "enabled": options.uses_sandbox,
            "failIfUnavailable": true,
            // The hook lets out only a stand-in, or a command that a person has approved.
            "allowUnsandboxedCommands": true,
            "autoAllowBashIfSandboxed": false,
            "filesystem": {
                // Its sandbox would otherwise let a worktree move any branch.
                "denyWrite": [options.git_dir.to_string_lossy()],
                "allowWrite": [options.outputs.to_string_lossy()],
            },
        },
    })
}

fn read_system(event: &Value, stream: &mut Stream) -> Option<StreamEvent> {
    match text(&event["subtype"]) {
        "init" => {
            stream.has_begun = true;
            None
        }
        "api_retry" => {
            let status = &event["error_status"];
            let message = text(&event["error"]);
            // It would try a bad login again and again, so that ends the call at once.
            stream.is_stuck = *status == UNAUTHORIZED;
            stream.failure = stream
                .is_stuck
                .then(|| errors::classify(Some(UNAUTHORIZED), message, None));
            Some(StreamEvent::Activity(match status.as_u64() {
                Some(status) => format!("! the API said {status} {message}"),
                None => "! the API did not answer".into(),
            }))
        }
        _ => None,
    }
}

/// A response's usage comes in two parts: the input at its start, and the output near its end.
fn read_partial_message(event: &Value, stream: &mut Stream) -> Option<StreamEvent> {
    match text(&event["type"]) {
        "message_start" => {
            stream.open_response = Some(response_id(&event["message"]));
            stream.will_respond_again = false;
            usage_of(&event["message"])
        }
        "message_delta" => {
            stream.will_respond_again = event["delta"]["stop_reason"] != "end_turn";
            usage(stream.open_response.take()?, "", &event["usage"])
        }
        _ => None,
    }
}

fn read_message(message: &Value, stream: &mut Stream) -> Vec<StreamEvent> {
    let mut events = Vec::new();
    for block in content_blocks(message) {
        if let Some(id) = block["id"].as_str() {
            stream.tool_call_ids.insert(id.into());
        }
        if let Some(tool) = block["name"].as_str() {
            events.push(StreamEvent::Activity(format!(
                "→ {}",
                describe_tool(tool, &block["input"])
            )));
        } else if let Some(words) = block["text"].as_str() {
            events.push(StreamEvent::Activity(words.into()));
        }
    }
    events.extend(usage_of(message));
    events
}

fn read_tool_error(message: &Value) -> Option<StreamEvent> {
    let failed = content_blocks(message).find(|block| block["is_error"] == true)?;
    let error = one_line(text(&failed["content"]));
    Some(StreamEvent::Activity(format!(
        "✗ {}",
        truncate(&error, MAX_TOOL_ERROR_BYTES)
    )))
}

/// Only `is_error` can be trusted here. An API error has the subtype `success`, and after an
/// interruption the program exits with 0.
fn read_result(event: &Value, stream: &mut Stream) -> Vec<StreamEvent> {
    stream.answer = text(&event["result"]).into();
    stream.failure = None;
    if event["is_error"] == true {
        let messages = [
            &event["result"],
            &event["errors"][0],
            &event["terminal_reason"],
        ];
        let message = messages
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or("it failed");
        let status = event["api_error_status"]
            .as_u64()
            .or(stream.blames_server.then_some(SERVER_ERROR));
        stream.failure = Some(errors::classify(status, message, stream.resets_at));
    }
    let totals = event["modelUsage"].as_object().into_iter().flatten();
    totals
        .map(|(model, usage)| StreamEvent::Total {
            model: model.clone(),
            tokens: total_tokens(usage),
        })
        .collect()
}

fn total_tokens(usage: &Value) -> Tokens {
    let count = |name: &str| u32::try_from(usage[name].as_u64().unwrap_or(0)).unwrap_or(u32::MAX);
    let write_1h = count("cacheCreationEphemeral1hInputTokens");
    Tokens {
        input: count("inputTokens"),
        cache_read: count("cacheReadInputTokens"),
        write_5m: count("cacheCreationInputTokens").saturating_sub(write_1h),
        write_1h,
        output: count("outputTokens"),
        searches: count("webSearchRequests").try_into().unwrap_or(u16::MAX),
    }
}

/// When a usage limit that has refused a request will lift.
fn reset_time(limit: &Value) -> Option<Time> {
    if limit["status"] != "rejected" {
        return None;
    }
    Time::from_timestamp(limit["resetsAt"].as_i64()?, 0)
}

fn content_blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn response_id(message: &Value) -> u64 {
    key(&[text(&message["id"])])
}

fn usage_of(message: &Value) -> Option<StreamEvent> {
    usage(
        response_id(message),
        text(&message["model"]),
        &message["usage"],
    )
}

fn usage(id: u64, model: &str, usage: &Value) -> Option<StreamEvent> {
    let tokens = Usage::deserialize(usage).ok()?.tokens();
    Some(StreamEvent::Response {
        id,
        model: model.into(),
        tokens,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::stream::tests::failure_after;
    use crate::model::FailureClass::{ContextOverflow, Permission, RateLimit, Tool};

    #[test]
    fn a_server_error_or_a_lost_connection_is_an_outage() {
        let blame = r#"{"type":"assistant","error":"server_error"}"#;
        for (before, status, message, is_outage) in [
            (blame, "500", "API Error: 500 expected 401 items", true),
            (
                blame,
                "null",
                "API Error: Connection to the API was lost",
                true,
            ),
            ("", "408", "API Error: 408", true),
            (
                "",
                "null",
                "API returned an empty or malformed response",
                true,
            ),
            ("", "400", "API Error: 400 at line 503", false),
            ("", "null", "The response exceeded 500 output tokens", false),
        ] {
            let result = format!(
                r#"{{"type":"result","is_error":true,"api_error_status":{status},"result":"{message}"}}"#
            );
            let failure = failure_after(&Claude, &[before, &result]);
            assert_eq!(
                (failure.class, failure.is_outage()),
                (Tool, is_outage),
                "{message}"
            );
        }
    }

    #[test]
    fn endings_map_to_the_protocols_classes() {
        let limit = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1799000000}}"#;
        for (before, fields, class, has_reset_time) in [
            ("", r#""api_error_status":429"#, RateLimit, false),
            (limit, r#""api_error_status":429"#, RateLimit, true),
            (
                "junk",
                r#""result":"Not logged in · Please run /login""#,
                Permission,
                false,
            ),
            (
                "",
                r#""api_error_status":400,"result":"Prompt is too long""#,
                ContextOverflow,
                false,
            ),
            ("", r#""terminal_reason":"aborted_tools""#, Tool, false),
        ] {
            let result =
                format!(r#"{{"type":"result","subtype":"success","is_error":true,{fields}}}"#);
            let failure = failure_after(&Claude, &[before, &result]);
            assert_eq!(
                (failure.class, failure.resets_at.is_some()),
                (class, has_reset_time),
                "{fields}"
            );
        }
    }
}

//! Codex: how it is started, and what it prints with `exec --json`.

use std::path::{Path, PathBuf};
use std::process::Command;

use chrono::{Days, Local, NaiveDateTime, NaiveTime, TimeDelta};
use serde_json::{Value, json};

use super::Agent;
use super::adapter::{
    Abilities, Adapter, BuiltIn, Footprint, HOOKED_EVENTS, LaunchOptions, Metering, OwnTool,
    is_native, never_run,
};
use super::errors::{self, BAD_REQUEST};
use super::stream::{Stream, StreamEvent, text};
use crate::config::{Config, read_toml};
use crate::hook::{HookEvent, HookInput, HookReply, MAX_WAIT_SECONDS, ToolCall};
use crate::model::{Tier, Time};
use crate::spend::transcript::{describe_tool, is_rollout};
use crate::{Result, clock};

/// Codex says this each time that it cannot connect, and never gives up.
const WAITS_FOR_NETWORK: &str = "waiting for network";

/// It is ended when it has said so this often in a row, which takes about half a minute. Until then
/// it may still go on with all that it has read.
const MAX_NETWORK_WAITS: u32 = 4;

#[derive(Debug)]
pub(super) struct Codex;

impl BuiltIn for Codex {
    fn footprint(&self) -> &'static Footprint {
        &Footprint {
            program: "codex",
            marker_variable: "CODEX_THREAD_ID",
            variable_prefixes: &["OPENAI_", "CODEX_API"],
            hook_settings_file: ".codex/hooks.json",
        }
    }

    fn has_sent(&self, input: &HookInput) -> bool {
        input.turn_id.is_some() || input.transcript_path.as_deref().is_some_and(is_rollout)
    }
}

impl Adapter for Codex {
    fn abilities(&self) -> Abilities {
        Abilities {
            metering: Metering::Transcript,
            is_gated: true,
            has_sandbox: true,
        }
    }

    fn default_model(&self, config: &Config, tier: Tier) -> Option<&'static str> {
        if has_other_provider(config) {
            return None;
        }
        Some(match tier {
            Tier::Cheap => "gpt-6.1-terra",
            Tier::Mid => "gpt-6.2-sol",
            Tier::Reasoning => "gpt-6.3-astra",
        })
    }

    fn sandbox_wrapper(&self, agent: &Agent) -> Result<Option<Command>> {
        let mut command = agent.command();
        command.args(["sandbox", "--"]);
        Ok(Some(command))
    }

    fn configure(&self, command: &mut Command, _agent: &Agent, options: &LaunchOptions) {
        let sandbox = if options.uses_sandbox {
            "workspace-write"
        } else {
            "danger-full-access"
        };
        command.args(["exec", "--json", "--dangerously-bypass-hook-trust"]);
        command.args(["--enable", "hooks", "-s", sandbox]);
        command.args(["-c", "approval_policy=\"on-request\""]);
        command.arg("--add-dir").arg(options.outputs);
        if let Some(temporary) = options.temporary {
            command.arg("--add-dir").arg(temporary);
        }
        // Its sandbox leaves the temporary folders open, and the repository or the store may lie in one.
        if is_temporary(options.git_dir) || is_temporary(options.scratch) {
            command.args(["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]);
            command.env("TMPDIR", options.scratch);
        }
        for event in HOOKED_EVENTS {
            command.args(["-c", &hook_setting(event, options.hook_command)]);
        }
    }

    fn read_event(&self, event: &Value, stream: &mut Stream) -> Vec<StreamEvent> {
        // Its hooks first run after `turn.started`, so only what follows that shows them to be late.
        let has_item = event["item"]["type"]
            .as_str()
            .is_some_and(|kind| kind != "error");
        stream.has_begun |= has_item || event["type"] == "turn.completed";
        note_network_wait(event, stream);
        Vec::from_iter(read_activity(event, stream).map(StreamEvent::Activity))
    }

    /// Codex takes anything but silence or a plain denial for a failure of the hook, and then runs
    /// the tool anyway.
    fn render_hook_reply(&self, reply: HookReply, event: HookEvent) -> String {
        let understood = match reply {
            reply if event == HookEvent::PermissionRequest => reply,
            HookReply::Allow => HookReply::Nothing,
            HookReply::Halt(why) => HookReply::Deny(why),
            HookReply::Ask(why) => HookReply::Deny(format!(
                "{why}. No console is open to ask in: the operator can open `loopdeck`, or run this themselves"
            )),
            reply => reply,
        };
        understood.render(event)
    }

    /// It would ask for permission at an `rm -f`, even one that never runs, so that is not named.
    fn input_for_stand_in(
        &self,
        _input: &Value,
        stand_in: &str,
        commands: &[Vec<String>],
    ) -> Value {
        let removes = |word: &String| word.split([' ', '/', ';']).any(|part| part == "rm");
        let named = never_run(commands.iter().filter(|words| !words.iter().any(removes)));
        ToolCall::shell_input(&format!("{named}; {stand_in}"))
    }

    /// Its own program applies a patch when it is called by that name.
    fn own_tools(&self, program: &Path) -> Vec<OwnTool> {
        let mut tools = Vec::new();
        for (name, path) in [("rg", "codex-path/rg"), ("apply_patch", "bin/codex")] {
            let mut files = installations(program).into_iter().map(|top| top.join(path));
            if let Some(file) = files.find(|file| is_native(file)) {
                tools.push(OwnTool { name, file });
            }
        }
        tools
    }

    fn intercepts(&self, commands: &[Vec<String>]) -> bool {
        let programs = commands.iter().filter_map(|words| words.first());
        let programs: Vec<_> = programs.map(String::as_str).collect();
        matches!(programs[..], ["apply_patch"] | ["cd", "apply_patch"])
    }

    /// It asks in the same words for an escalation, an `rm -f` and a rule. For a stand-in the
    /// answer never lets anything out, so a person has nothing to decide.
    fn asks_by_users_rule(&self, request: &HookInput, _checkout: &Path) -> bool {
        request.tool_call().sandboxed_command().is_none()
    }
}

/// The folders in which its programs may be. npm's launcher is a script, and the package with the
/// programs lies in or beside its own.
fn installations(program: &Path) -> Vec<PathBuf> {
    let Some(package) = program.ancestors().nth(2) else {
        return vec![];
    };
    let architecture = std::env::consts::ARCH;
    let npm_name = if architecture == "aarch64" {
        "arm64"
    } else {
        "x64"
    };
    let native = format!("codex-linux-{npm_name}/vendor/{architecture}-unknown-linux-musl");
    vec![
        package.to_owned(),
        package.join("node_modules/@openai").join(&native),
        package.join("..").join(&native),
    ]
}

/// Another provider does not have OpenAI's models.
fn has_other_provider(config: &Config) -> bool {
    let Some(folder) = &config.other_tools.codex else {
        return false;
    };
    let Ok(Some(settings)) = read_toml::<toml::Table>(&folder.join("config.toml")) else {
        return false;
    };
    settings
        .get("model_provider")
        .is_some_and(|provider| provider.as_str() != Some("openai"))
}

fn is_temporary(path: &Path) -> bool {
    path.starts_with("/tmp") || path.starts_with(std::env::temp_dir())
}

/// Writes the hook for one event as a line of TOML, where a JSON string is a valid string.
fn hook_setting(event: &str, hook_command: &str) -> String {
    let command = json!(hook_command);
    let on_failure = if event == "PreToolUse" {
        ",onFailure=\"block\""
    } else {
        ""
    };
    let hook =
        format!("{{type=\"command\",command={command},timeout={MAX_WAIT_SECONDS}{on_failure}}}");
    format!("hooks.{event}=[{{hooks=[{hook}]}}]")
}

/// Notes the answer or the failure that an event holds, and returns what the log should show of it.
fn read_activity(event: &Value, stream: &mut Stream) -> Option<String> {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => {
            stream.answer = text(&item["text"]).into();
            Some(stream.answer.clone())
        }
        ("item.started", "command_execution") => {
            let line = json!(stream.real_command(text(&item["command"])));
            Some(format!("→ {}", describe_tool("Bash", &line)))
        }
        ("item.completed", "file_change") => {
            Some(format!("→ {}", describe_tool("Edit", &item["changes"][0])))
        }
        ("item.completed", "command_execution") => {
            let code = item["exit_code"].as_i64().filter(|code| *code != 0)?;
            Some(format!("✗ it exited with {code}"))
        }
        ("error", _) => Some(format!("! {}", text(&event["message"]))),
        ("turn.failed", _) => {
            let message = text(&event["error"]["message"]);
            stream.failure = Some(errors::classify(
                status_in(message),
                message,
                reset_time(message, clock::now()),
            ));
            None
        }
        _ => None,
    }
}

/// Has Codex ended once it has waited long enough for the network, so that the wait is loopdeck's.
/// One that has not begun to work has nothing to lose.
fn note_network_wait(event: &Value, stream: &mut Stream) {
    let message = text(&event["message"]);
    if event["type"] != "error" || !message.contains(WAITS_FOR_NETWORK) {
        stream.network_waits = 0;
        return;
    }
    stream.network_waits += 1;
    if !stream.has_begun || stream.network_waits >= MAX_NETWORK_WAITS {
        stream.failure = Some(errors::outage(None, message));
        stream.is_stuck = true;
    }
}

/// Codex gives the HTTP status only as a part of its message. For a bad request it prints just the
/// server's JSON, which may quote anything.
fn status_in(message: &str) -> Option<u64> {
    if message.starts_with('{') {
        return Some(BAD_REQUEST);
    }
    errors::status_in(message)
}

/// Reads `try again at 3:38 PM.` or `try again at Jan 6th, 2027 12:58 AM.`, which are in local time.
fn reset_time(message: &str, now: Time) -> Option<Time> {
    let message = message.to_ascii_lowercase();
    let (_, rest) = message.split_once("try again at ")?;
    let mut when = rest.split('.').next()?.to_owned();
    for ordinal in ["st,", "nd,", "rd,", "th,"] {
        when = when.replace(ordinal, ",");
    }
    let local = match NaiveDateTime::parse_from_str(&when, "%b %d, %Y %I:%M %p") {
        Ok(dated) => dated,
        Err(_) => {
            let today = now.with_timezone(&Local).date_naive();
            today.and_time(NaiveTime::parse_from_str(&when, "%I:%M %p").ok()?)
        }
    };

    // The message leaves out the seconds, and a time that is long past means tomorrow.
    let reset = local.and_local_timezone(Local).latest()?.to_utc() + TimeDelta::minutes(1);
    let is_long_past = reset < now - TimeDelta::hours(1);
    Some(if is_long_past {
        reset + Days::new(1)
    } else {
        reset
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::stream::tests::failure_after;
    use crate::model::FailureClass::{Permission, RateLimit, Tool};

    #[test]
    fn a_server_error_or_a_lost_connection_is_an_outage() {
        for (message, is_outage) in [
            (
                "We’re currently experiencing high demand, which may cause errors.",
                true,
            ),
            (
                "Selected model is at capacity. Please try a different model.",
                true,
            ),
            (
                "unexpected status 502 Bad Gateway: expected 401 items",
                true,
            ),
            (
                "stream disconnected before completion: Request ID 401-429",
                true,
            ),
            (
                "stream disconnected before completion: Incomplete response returned",
                false,
            ),
            (
                r#"{"error": {"message": "line 429 has status 503"}}"#,
                false,
            ),
            ("cannot parse line 429: expected 401 items", false),
        ] {
            let line = json!({"type": "turn.failed", "error": {"message": message}}).to_string();
            let failure = failure_after(&Codex, &[&line]);
            assert_eq!(
                (failure.class, failure.is_outage()),
                (Tool, is_outage),
                "{message}"
            );
        }
    }

    #[test]
    fn it_may_ride_out_a_short_loss_of_the_network_once_it_has_begun() {
        let waits = r#"{"type":"error","message":"Reconnecting... waiting for network (no)"}"#;
        let works = r#"{"type":"item.started","item":{"type":"command_execution"}}"#;
        let is_stuck_after = |lines: &[&str]| {
            let mut stream = Stream::default();
            for line in lines {
                stream.read_line(&Codex, line.as_bytes());
            }
            stream.is_stuck && stream.failure.is_some_and(|failure| failure.is_outage())
        };
        assert!(is_stuck_after(&[waits]));
        assert!(!is_stuck_after(&[works, waits, waits, waits, works, waits]));
        assert!(is_stuck_after(&[works, waits, waits, waits, waits]));
    }

    #[test]
    fn endings_map_to_the_protocols_classes() {
        for (message, class, has_reset_time) in [
            (
                "exceeded retry limit, last status: 429 Too Many Requests",
                RateLimit,
                false,
            ),
            (
                "You've hit your usage limit. Try again at 3:38 PM.",
                RateLimit,
                true,
            ),
            (
                "You've hit your usage limit. Upgrade, or try again at Jan 6th, 2027 12:58 AM.",
                RateLimit,
                true,
            ),
            ("unexpected status 401 Unauthorized: no", Permission, false),
            (
                "stream disconnected, url: http://127.0.0.1:4290/",
                Tool,
                false,
            ),
        ] {
            let line = format!(r#"{{"type":"turn.failed","error":{{"message":"{message}"}}}}"#);
            let failure = failure_after(&Codex, &[&line]);
            assert_eq!(
                (failure.class, failure.resets_at.is_some()),
                (class, has_reset_time),
                "{message}"
            );
        }
    }
}

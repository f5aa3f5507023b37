//! `loopdeck hook`: what Claude Code and Codex run before each tool call.

pub mod install;
mod session;
pub mod sort;
pub mod watched;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::Vendor;
use crate::model::Decision;
use crate::process::strays;
use crate::{Error, Result};

/// What a driver's agents carry. It shows the driver that a request is theirs.
pub const TOKEN: &str = "LOOPDECK_HOOK";
/// 24 days: the longest timer that a signed 32-bit count of milliseconds holds.
pub const LONGEST_WAIT_SECONDS: u32 = 2_147_000;
pub const LONGEST_INPUT: u64 = 32 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Moment {
    SessionStart,
    #[default]
    PreToolUse,
    PermissionRequest,
    #[serde(other)]
    Other,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Input {
    #[serde(rename = "hook_event_name")]
    pub moment: Moment,
    pub session_id: String,
    pub transcript_path: Option<PathBuf>,
    pub cwd: PathBuf,
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    /// A subagent's.
    pub agent_id: Option<String>,
    /// Only Codex has turns.
    turn_id: Option<String>,
}

impl Input {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| {
            Error::new(format!(
                "the hook's input is not a tool call of up to {} MiB: {error}",
                LONGEST_INPUT >> 20
            ))
            .hint("Claude Code and Codex run this command; `loopdeck hook install` sets that up")
        })
    }

    pub fn vendor(&self) -> Vendor {
        let is_rollout = self
            .transcript_path
            .as_deref()
            .is_some_and(crate::spend::transcript::is_rollout);
        if self.turn_id.is_some() || is_rollout {
            Vendor::Codex
        } else {
            Vendor::Claude
        }
    }

    /// All that would run, for a person to read.
    pub fn shown(&self) -> String {
        sort::command_of(&self.tool_input)
            .filter(|_| !self.tool_name.starts_with("mcp__"))
            .unwrap_or_else(|| format!("{} {}", self.tool_name, self.tool_input))
    }
}

#[derive(Debug, PartialEq)]
pub enum Output {
    /// The agent's own rules decide. To Codex, this is how a call is allowed.
    Nothing,
    /// With the input to use in place of the agent's.
    Allow(Option<Value>),
    Ask(String),
    Deny(String),
    /// Claude Code ends its turn too.
    Halt(String),
}

impl Output {
    pub fn denied(decision: &Decision) -> Self {
        let why = decision
            .why
            .as_ref()
            .map(|why| format!(" Their reason: {why}"))
            .unwrap_or_default();
        Self::Deny(format!(
            "the operator denied this. Do not try it another way.{why}"
        ))
    }

    pub fn render(self, moment: Moment, vendor: Vendor) -> String {
        let said = |why: &str| format!("loopdeck: {why}");
        let before = |decision: &str, why: &str| json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": said(why)});
        let asked =
            |decision: Value| json!({"hookEventName": "PermissionRequest", "decision": decision});
        let specific = match (self, moment, vendor) {
            (Self::Nothing, ..) | (Self::Allow(None), Moment::PreToolUse, Vendor::Codex) => {
                return String::new();
            }
            (Self::Allow(_), Moment::PermissionRequest, _) => asked(json!({"behavior": "allow"})),
            (Self::Ask(why) | Self::Deny(why) | Self::Halt(why), Moment::PermissionRequest, _) => {
                asked(json!({"behavior": "deny", "message": said(&why)}))
            }
            (Self::Allow(None), ..) => before("allow", "allowed"),
            (Self::Allow(Some(input)), ..) => {
                json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input})
            }
            (Self::Ask(why), _, Vendor::Claude) => before("ask", &why),
            (Self::Halt(why), _, Vendor::Claude) => {
                return json!({"continue": false, "stopReason": said(&why), "hookSpecificOutput": before("deny", &why)}).to_string();
            }
            // Codex takes anything but a plain denial for a failure of the hook, and runs the tool.
            (Self::Ask(why), ..) => before(
                "deny",
                &format!(
                    "{why}. No console is open to ask in: the operator can open `loopdeck`, or run this themselves"
                ),
            ),
            (Self::Deny(why) | Self::Halt(why), ..) => before("deny", &why),
        };
        json!({ "hookSpecificOutput": specific }).to_string()
    }
}

/// Passes a driven agent's request to its driver, as two lines, and returns the one line that comes back.
pub fn relay(port: u16, input: &[u8]) -> Result<String> {
    let exchange = || {
        let (mut driver, mut reply) = (
            TcpStream::connect((Ipv4Addr::LOCALHOST, port))?,
            String::new(),
        );
        let token = std::env::var(TOKEN).unwrap_or_default();
        let line: Vec<_> = input
            .iter()
            .map(|byte| if *byte == b'\n' { b' ' } else { *byte })
            .collect();
        driver.write_all(&[token.as_bytes(), b"\n", &line, b"\n"].concat())?;
        driver.read_to_string(&mut reply).map(|_| reply)
    };
    exchange()
        .ok()
        .and_then(|reply| Some(reply.strip_suffix('\n')?.to_owned()))
        .ok_or_else(|| {
            // Without its driver the agent would go on spending, with nobody to count it.
            std::env::var(strays::MARK)
                .into_iter()
                .filter(|mark| !mark.is_empty())
                .for_each(|mark| strays::end(&mark, None));
            Error::new("the run's driver has gone")
        })
}

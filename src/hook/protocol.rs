//! What an agent sends to the hook, and what the hook prints in reply. The format is Claude Code's.
//! Where another agent differs, its adapter makes up for that.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{MAX_INPUT_BYTES, ToolCall};
use crate::model::Decision;
use crate::{Error, Result};

/// When in its work the agent calls the hook.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum HookEvent {
    SessionStart,
    /// It is about to call a tool.
    #[default]
    PreToolUse,
    /// Its own rules want a person's permission for a tool call.
    PermissionRequest,
    #[serde(other)]
    Other,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookInput {
    #[serde(rename = "hook_event_name")]
    pub event: HookEvent,
    pub session_id: String,
    pub transcript_path: Option<PathBuf>,
    pub cwd: PathBuf,
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    /// This is set where a subagent makes the call.
    pub agent_id: Option<String>,
    pub turn_id: Option<String>,
    /// The changes of its settings with which the agent would not have to ask again.
    pub permission_suggestions: Option<Vec<Value>>,
}

impl HookInput {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| {
            let mib = MAX_INPUT_BYTES >> 20;
            Error::new(format!(
                "the hook's input is not a tool call of up to {mib} MiB: {error}"
            ))
            .hint("Claude Code and Codex run this command; `loopdeck hook install` sets that up")
        })
    }

    pub fn tool_call(&self) -> ToolCall<'_> {
        ToolCall::read(&self.tool_name, &self.tool_input)
    }
}

#[derive(Debug, PartialEq)]
pub enum HookReply {
    /// The hook prints nothing, and the agent's own rules decide.
    Nothing,
    /// The agent is told this as its session starts.
    Inform(String),
    Allow,
    /// The call is allowed, with this input in place of the agent's.
    AllowChanged(Value),
    /// The agent is to ask its own user, for this reason.
    Ask(String),
    Deny(String),
    /// The call is denied, and the agent is to end its turn.
    Halt(String),
}

impl HookReply {
    /// Tells the agent that a person has denied its call, and why.
    pub fn denied(decision: &Decision) -> Self {
        let reason = decision
            .why
            .as_ref()
            .map(|why| format!(" Their reason: {why}"))
            .unwrap_or_default();
        Self::Deny(format!(
            "the operator denied this. Do not try it another way.{reason}"
        ))
    }

    /// Writes the reply as the hook prints it.
    pub fn render(self, event: HookEvent) -> String {
        let output = match (self, event) {
            (Self::Nothing, _) => return String::new(),
            (Self::Inform(text), _) => json!({
                "hookEventName": "SessionStart",
                "additionalContext": text,
            }),
            (Self::Allow | Self::AllowChanged(_), HookEvent::PermissionRequest) => {
                permission(json!({ "behavior": "allow" }))
            }
            (Self::Ask(why) | Self::Deny(why) | Self::Halt(why), HookEvent::PermissionRequest) => {
                permission(json!({ "behavior": "deny", "message": signed(&why) }))
            }
            (Self::Allow, _) => tool_decision("allow", "allowed"),
            (Self::AllowChanged(input), _) => json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": "allow",
                "updatedInput": input,
            }),
            (Self::Ask(why), _) => tool_decision("ask", &why),
            (Self::Deny(why), _) => tool_decision("deny", &why),
            (Self::Halt(why), _) => {
                let halt = json!({
                    "continue": false,
                    "stopReason": signed(&why),
                    "hookSpecificOutput": tool_decision("deny", &why),
                });
                return halt.to_string();
            }
        };
        json!({ "hookSpecificOutput": output }).to_string()
    }
}

fn signed(reason: &str) -> String {
    format!("loopdeck: {reason}")
}

fn tool_decision(decision: &str, reason: &str) -> Value {
    json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": signed(reason),
    })
}

fn permission(decision: Value) -> Value {
    json!({ "hookEventName": "PermissionRequest", "decision": decision })
}

//! Changes a tool call that may run, so that it takes effect in the right place: a command in
//! loopdeck's sandbox or outside any, and a temporary file where commands will find it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::command_room::{AgentCommand, CommandRoom};
use super::proxy::ProxiedCommand;
use super::session::AgentSession;
use crate::Result;
use crate::hook::sort::commands_of;
use crate::hook::{HookInput, HookReply, ToolAction, ToolCall};

/// The reply to a hook, and the command that loopdeck then runs in the agent's place.
pub(super) struct HookAnswer<'a> {
    pub reply: HookReply,
    pub proxied: Option<Arc<ProxiedCommand<'a>>>,
}

impl From<HookReply> for HookAnswer<'_> {
    fn from(reply: HookReply) -> Self {
        Self {
            reply,
            proxied: None,
        }
    }
}

impl<'a> AgentSession<'a> {
    /// Has an approved command run without the sandbox: by the agent if a hook can tell it to, and
    /// otherwise by loopdeck.
    pub(super) fn let_out_of_sandbox(
        &self,
        input: &HookInput,
        line: &str,
    ) -> Result<HookAnswer<'a>> {
        let adapter = self.call.agent.adapter;
        if let Some(changed) = adapter.input_without_sandbox(&input.tool_input) {
            self.state().approved_calls.push(line.into());
            return Ok(HookReply::AllowChanged(changed).into());
        }
        self.run_by_proxy(input, line, None, true)
    }

    /// Has loopdeck run a command, in the room if one is given, and the agent a stand-in for it.
    pub(super) fn run_by_proxy(
        &self,
        input: &HookInput,
        line: &str,
        room: Option<&'a dyn CommandRoom>,
        has_network: bool,
    ) -> Result<HookAnswer<'a>> {
        let adapter = self.call.agent.adapter;
        let transcript = input.transcript_path.as_deref();
        let command = AgentCommand {
            line: line.into(),
            folder: self.worktree.join(&input.cwd),
            has_network,
            saved_outputs: transcript.and_then(|path| adapter.saved_outputs(path)),
        };
        let proxied = ProxiedCommand::new(command, room, &self.call.scratch_parent)?;
        let changed =
            adapter.input_for_stand_in(&input.tool_input, &proxied.stand_in()?, &commands_of(line));

        let proxied = Arc::new(proxied);
        let mut state = self.state();
        state.stream.stand_ins.push((proxied.ticket(), line.into()));
        state.proxied.push(proxied.clone());
        Ok(HookAnswer {
            reply: HookReply::AllowChanged(changed),
            proxied: Some(proxied),
        })
    }

    /// Finds the command for which this line is the stand-in.
    pub(super) fn proxied_by(&self, line: &str) -> Option<Arc<ProxiedCommand<'a>>> {
        let state = self.state();
        let mut proxied = state.proxied.iter();
        proxied
            .rfind(|command| {
                command
                    .stand_in()
                    .is_ok_and(|stand_in| line.ends_with(&stand_in))
            })
            .cloned()
    }

    /// Answers an agent that asks whether a stand-in may run outside its sandbox.
    pub(super) fn answer_for_stand_in(&self, proxied: &ProxiedCommand) -> Result<HookReply> {
        if self.call.agent.adapter.runs_only_what_hooks_see() {
            return Ok(HookReply::Allow);
        }
        // The call may name a shell of its own, which no hook sees and which would be let out too.
        let limit = Duration::from_secs(self.context.limits.command_seconds.get().into());
        let (code, output) = proxied.collect(limit, &self.ended)?;
        let outcome = match code {
            Some(code) => format!("It exited with {code}"),
            None => "It ran out of time".into(),
        };
        Ok(HookReply::Deny(format!(
            "this is no refusal. The command has been run for you, so do not repeat it, and ask \
             for no escalation next time. {outcome}. Its output:\n{output}"
        )))
    }
}

/// Allows a call of a tool that reads or writes files. Any path in `/tmp` is turned to the folder
/// that the agent's commands see there.
pub(super) fn with_temporary_paths(
    room: &dyn CommandRoom,
    input: &HookInput,
    tool_call: &ToolCall,
) -> Result<HookReply> {
    let (ToolAction::Write(paths) | ToolAction::Read(paths)) = &tool_call.action else {
        return Ok(HookReply::Allow);
    };
    let writes = matches!(tool_call.action, ToolAction::Write(_));
    let mut changed = input.tool_input.clone();
    for path in paths {
        // The agent keeps files of its own in the real `/tmp`, and must be able to read those.
        if let Some(real) = room.real_path(Path::new(path))?
            && (writes || real.exists())
        {
            replace_path(&mut changed, path, &real.to_string_lossy());
        }
    }
    Ok(if changed == input.tool_input {
        HookReply::Allow
    } else {
        HookReply::AllowChanged(changed)
    })
}

/// A path is either the whole of a field, or the end of one of a patch's headers.
fn replace_path(input: &mut Value, old: &str, new: &str) {
    for (name, field) in input.as_object_mut().into_iter().flatten() {
        let Value::String(text) = field else {
            continue;
        };
        if name.ends_with("path") && text == old {
            *text = new.into();
        } else if name == "command" {
            let lines = text.split('\n').map(|line| match line.strip_suffix(old) {
                Some(header) if header.starts_with("*** ") && header.ends_with(": ") => {
                    format!("{header}{new}")
                }
                _ => line.into(),
            });
            *text = lines.collect::<Vec<_>>().join("\n");
        }
    }
}

//! Sorts a whole tool call, by what kind of thing it does.

use std::path::Path;

use super::queries::{branch_switches_in_line, is_loopstate_path, line_writes_loopstate};
use super::{CallClass, ToolPolicy};
use crate::config::STATE_DIR;
use crate::hook::{ToolAction, ToolCall};

impl ToolPolicy<'_> {
    /// Sorts a call. `folder` is the agent's working directory.
    pub fn sort_tool(&self, call: &ToolCall, folder: &Path) -> CallClass {
        match (&call.action, &call.command) {
            (ToolAction::Write(paths), _) => {
                CallClass::worst_of(paths.iter().map(|path| self.sort_write(path, folder)))
            }
            (ToolAction::Shell, Some(line)) => self.sort_line(line, folder),
            (ToolAction::Shell, None) => CallClass::unclear(),
            _ if self.is_driven() && call.starts_agent_elsewhere => {
                CallClass::forbidden("start an agent elsewhere")
            }
            (ToolAction::Read(paths), _) => {
                CallClass::worst_of(paths.iter().map(|path| self.sort_read(path, folder)))
            }
            (ToolAction::Unknown, _) => self.sort_unknown_tool(call, folder),
        }
    }
}

/// Returns the arguments of each `git checkout` or `git switch` in the call.
pub fn branch_switches(call: &ToolCall) -> Vec<Vec<String>> {
    call.command
        .as_deref()
        .map(branch_switches_in_line)
        .unwrap_or_default()
}

/// Whether the call writes under `_loopstate`, which shows that its agent is running a loop.
pub fn writes_loopstate(call: &ToolCall) -> bool {
    match (&call.action, &call.command) {
        (ToolAction::Write(paths), _) => paths.iter().any(|path| is_loopstate_path(path)),
        // Most commands do not name the folder at all, and those need not be parsed.
        (_, Some(line)) => line.contains(STATE_DIR) && line_writes_loopstate(line),
        (_, None) => false,
    }
}

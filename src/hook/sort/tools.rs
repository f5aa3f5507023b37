//! Reads the JSON input of an agent's tool call. No other part of the sorter knows its form.

use std::path::Path;

use serde_json::Value;

use super::queries::{branch_switches_in_line, is_loopstate_path, line_writes_loopstate};
use super::{Sorted, ToolPolicy};
use crate::config::STATE_DIR;

/// The tools of Claude Code and Codex that change nothing by themselves.
const HARMLESS_TOOLS: [&str; 31] = [
    "Read",
    "Glob",
    "Grep",
    "LS",
    "LSP",
    "NotebookRead",
    "WebFetch",
    "WebSearch",
    "Agent",
    "Task",
    "Skill",
    "ToolSearch",
    "TodoWrite",
    "TaskCreate",
    "TaskUpdate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "BashOutput",
    "KillShell",
    "ListAgents",
    "SendMessage",
    "ReportFindings",
    "view_image",
    "update_plan",
    "web_search",
    "tool_search",
    "exec",
    "wait",
    "write_stdin",
];

/// In a patch of Codex's, the path of each file follows one of these.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

impl ToolPolicy<'_> {
    /// Sorts a call of the tool `name`. `folder` is the agent's working directory.
    pub fn sort_tool(&self, name: &str, input: &Value, folder: &Path) -> Sorted {
        let paths = ["file_path", "notebook_path", "path"]
            .into_iter()
            .filter_map(|field| input[field].as_str());
        match (name, command_of(input)) {
            ("apply_patch", patch) => {
                let patch = patch.unwrap_or_default();
                Sorted::worst_of(patched_paths(&patch).map(|path| self.sort_write(path, folder)))
            }
            ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _) => {
                Sorted::worst_of(paths.map(|path| self.sort_write(path, folder)))
            }
            (_, Some(line)) if !name.starts_with("mcp__") => self.sort_line(&line, folder),
            ("Bash", None) => Sorted::unclear(),
            _ if self.is_driven() && !input["isolation"].is_null() => {
                Sorted::forbidden("start an agent elsewhere")
            }
            _ if HARMLESS_TOOLS.contains(&name) => {
                Sorted::worst_of(paths.map(|path| self.sort_read(path, folder)))
            }
            _ => self.sort_unknown_tool(name),
        }
    }
}

/// Returns the arguments of each `git checkout` or `git switch` in the call.
pub fn branch_switches(input: &Value) -> Vec<Vec<String>> {
    command_of(input)
        .map(|line| branch_switches_in_line(&line))
        .unwrap_or_default()
}

/// Returns the command of a shell tool. Some tools give it as a list of words.
pub fn command_of(input: &Value) -> Option<String> {
    let command = [&input["command"], &input["cmd"], input]
        .into_iter()
        .find(|value| value.is_string() || value.is_array())?;
    match command.as_str() {
        Some(line) => Some(line.to_owned()),
        None => shlex::try_join(command.as_array()?.iter().filter_map(Value::as_str)).ok(),
    }
}

fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    patch
        .lines()
        .filter_map(|line| {
            PATCH_HEADERS
                .iter()
                .find_map(|header| line.trim_start().strip_prefix(header))
        })
        .map(str::trim)
}

/// Returns whether the call writes under `_loopstate`, which shows that its agent is running a
/// loop.
pub fn writes_loopstate(name: &str, input: &Value) -> bool {
    // Most calls do not name the folder at all, and those need no parse.
    let command = command_of(input).filter(|text| text.contains(STATE_DIR));
    match (name, command) {
        ("Write" | "Edit" | "MultiEdit", _) => {
            input["file_path"].as_str().is_some_and(is_loopstate_path)
        }
        ("apply_patch", Some(patch)) => patched_paths(&patch).any(is_loopstate_path),
        (_, Some(line)) => line_writes_loopstate(&line),
        _ => false,
    }
}

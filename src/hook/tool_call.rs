//! A tool call in one form, whichever agent makes it. Only this file knows the agents' names for
//! their tools and for those tools' fields.

use serde_json::Value;

/// Tools that write the files which their input names.
const EDITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/// Claude Code's tools that at most read the paths which their input names.
const HARMLESS_CLAUDE_TOOLS: &str = "Read Glob Grep LS LSP NotebookRead WebFetch WebSearch Agent \
    Task Skill ToolSearch TodoRead TodoWrite TaskCreate TaskUpdate TaskGet TaskList TaskOutput \
    TaskStop BashOutput KillShell ListAgents SendMessage ReportFindings StructuredOutput \
    AskUserQuestion EnterPlanMode ExitPlanMode CronList ReadNotifications ListMcpResourcesTool \
    ReadMcpResourceTool ReadMcpResourceDirTool RefreshMcpTools WaitForMcpServers";

/// The same for Codex. It joins a tool's namespace to its name, as in `clocksleep`.
const HARMLESS_CODEX_TOOLS: &str = "view_image update_plan web_search tool_search exec wait \
    write_stdin clocksleep clockcurr_time list_agents list_agent_models wait_agent close_agent \
    interrupt_agent send_message send_message_to_user_async request_user_input \
    request_user_input_async get_context_remaining new_context get_goal wait_for_environment \
    list_mcp_resources list_mcp_resource_templates read_mcp_resource";

/// A line of a patch that starts with one of these names a file that the patch changes.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

const SHELL_TOOL: &str = "Bash";
const PATCH_TOOL: &str = "apply_patch";

/// The names of an MCP server's tools start so.
const SERVER_PREFIX: &str = "mcp__";

#[derive(Debug)]
pub struct ToolCall<'a> {
    pub name: &'a str,
    pub action: ToolAction,
    /// Whatever its input gives as a command. A server's tool may have one too.
    pub command: Option<String>,
    /// It asks to run outside the agent's sandbox.
    pub asks_to_leave_sandbox: bool,
    /// It asks for a subagent to be started in another worktree or on another machine.
    pub starts_agent_elsewhere: bool,
    input: &'a Value,
}

/// What a tool call would do.
#[derive(Debug, PartialEq)]
pub enum ToolAction {
    /// It runs its `command` in a shell.
    Shell,
    /// It writes these paths.
    Write(Vec<String>),
    /// It changes nothing, and reads at most these paths.
    Read(Vec<String>),
    /// Nothing is known of the tool but its name.
    Unknown,
}

impl<'a> ToolCall<'a> {
    /// Reads a call as a hook's input or a transcript gives it.
    pub fn read(name: &'a str, input: &'a Value) -> Self {
        let command = command_in(input);
        let action = if name == PATCH_TOOL {
            ToolAction::Write(patched_paths(command.as_deref().unwrap_or_default()))
        } else if EDITING_TOOLS.contains(&name) {
            ToolAction::Write(paths_in(input))
        } else if name == SHELL_TOOL || (command.is_some() && !name.starts_with(SERVER_PREFIX)) {
            ToolAction::Shell
        } else if is_harmless(name) {
            ToolAction::Read(paths_in(input))
        } else {
            ToolAction::Unknown
        };
        Self {
            name,
            action,
            command,
            asks_to_leave_sandbox: input["dangerouslyDisableSandbox"] == true,
            starts_agent_elsewhere: !input["isolation"].is_null(),
            input,
        }
    }

    /// The name of a server's tool without the server's, and any other name as it is.
    pub fn name_without_server(&self) -> &str {
        self.name
            .strip_prefix(SERVER_PREFIX)
            .and_then(|name| name.split_once("__"))
            .map_or(self.name, |(_server, tool)| tool)
    }

    /// The paths that its input names.
    pub fn paths(&self) -> Vec<String> {
        paths_in(self.input)
    }

    /// Whatever its input gives as statements for a database.
    pub fn statements(&self) -> impl Iterator<Item = &str> {
        ["sql", "query", "statement"]
            .into_iter()
            .filter_map(|field| self.input[field].as_str())
    }

    /// All that would run, for a person to read.
    pub fn describe(&self) -> String {
        match &self.command {
            Some(command) if !self.name.starts_with(SERVER_PREFIX) => command.clone(),
            _ => format!("{} {}", self.name, self.input),
        }
    }

    /// The command, if this is a call of the tool that an agent's sandbox confines.
    pub fn sandboxed_command(&self) -> Option<&str> {
        if self.name == SHELL_TOOL {
            self.command.as_deref()
        } else {
            None
        }
    }

    /// Makes the input of a call that runs `command` with that same tool.
    pub fn shell_input(command: &str) -> Value {
        serde_json::json!({ "command": command })
    }
}

fn is_harmless(name: &str) -> bool {
    [HARMLESS_CLAUDE_TOOLS, HARMLESS_CODEX_TOOLS]
        .iter()
        .flat_map(|tools| tools.split(' '))
        .any(|tool| tool == name)
}

/// Some tools give their command as a list of words, and some as their whole input.
fn command_in(input: &Value) -> Option<String> {
    [&input["command"], &input["cmd"], input]
        .into_iter()
        .find_map(|field| match field {
            Value::String(line) => Some(Some(line.clone())),
            Value::Array(words) => {
                Some(shlex::try_join(words.iter().filter_map(Value::as_str)).ok())
            }
            _ => None,
        })?
}

fn paths_in(input: &Value) -> Vec<String> {
    let fields = ["file_path", "notebook_path", "path"];
    fields
        .into_iter()
        .map(|field| &input[field])
        .chain(input["paths"].as_array().into_iter().flatten())
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

fn patched_paths(patch: &str) -> Vec<String> {
    patch
        .lines()
        .filter_map(|line| {
            PATCH_HEADERS
                .into_iter()
                .find_map(|header| line.trim_start().strip_prefix(header))
        })
        .map(|path| path.trim().to_owned())
        .collect()
}

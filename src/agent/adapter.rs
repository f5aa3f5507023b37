//! The one trait behind which every kind of agent stands. Nothing outside this module asks which
//! vendor an agent is from; it asks what the agent can do.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::Agent;
use super::stream::{Stream, StreamEvent};
use crate::Result;
use crate::config::Config;
use crate::hook::{HookEvent, HookInput, HookReply, ToolCall};
use crate::model::{Tier, first_line, truncate};

/// The hook is called at these events of a gated agent.
pub(super) const HOOKED_EVENTS: [&str; 3] = ["SessionStart", "PreToolUse", "PermissionRequest"];

/// A stand-in repeats this much of its line, so that it is never too long to be started.
const MAX_REPEATED_COMMANDS: usize = 40;
const MAX_REPEATED_BYTES: usize = 1_000;

/// What loopdeck can do with a kind of agent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Abilities {
    pub metering: Metering,
    /// Each of its tool calls passes through loopdeck's hook before it runs.
    pub is_gated: bool,
    /// It can run its commands in a sandbox, where the machine allows that.
    pub has_sandbox: bool,
}

/// Where loopdeck learns what an agent has spent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Metering {
    /// It has only the agent's word, in its answer.
    Reported,
    /// The agent prints each response's usage as it comes. Its transcript has that of subagents.
    Stream,
    /// The usage is only in the agent's transcript.
    Transcript,
}

/// How a built-in agent shows on this machine, also when loopdeck has not started it.
#[derive(Debug)]
pub struct Footprint {
    /// The name of its program, which is also its name in the settings.
    pub program: &'static str,
    /// It sets this variable for the commands that it runs.
    pub marker_variable: &'static str,
    /// The variables that choose its account and server start with one of these.
    pub variable_prefixes: &'static [&'static str],
    /// The file in a repository where `hook install` puts the hook.
    pub hook_settings_file: &'static str,
}

/// What an agent needs to be told in order to make one call without a terminal.
pub struct LaunchOptions<'a> {
    pub tier: Tier,
    /// The shell command that runs loopdeck's hook.
    pub hook_command: &'a str,
    pub uses_sandbox: bool,
    /// Git's common folder, which the sandbox must keep read-only.
    pub git_dir: &'a Path,
    /// The folder outside the worktree to which the agent may write.
    pub outputs: &'a Path,
    /// An empty folder in the store, for this call alone.
    pub scratch: &'a Path,
    /// The folder that its commands see as `/tmp`, if they run in loopdeck's sandbox.
    pub temporary: Option<&'a Path>,
}

/// A program that an agent brings along, and that its model takes for granted.
pub struct OwnTool {
    pub name: &'static str,
    pub file: PathBuf,
}

/// One kind of agent. The default methods suit a program that only reads a prompt and prints an answer.
pub trait Adapter: Sync + std::fmt::Debug {
    fn abilities(&self) -> Abilities;

    /// The model for a tier where the settings name none. `None` leaves it to the agent.
    fn default_model(&self, _config: &Config, _tier: Tier) -> Option<&'static str> {
        None
    }

    /// Makes a command that runs any further arguments in the agent's sandbox, by which loopdeck
    /// tries whether that works here. `None` means that there is no need to try.
    fn sandbox_wrapper(&self, _agent: &Agent) -> Result<Option<Command>> {
        Ok(None)
    }

    /// Adds the arguments and variables that put the hook and the sandbox in force.
    fn configure(&self, _command: &mut Command, _agent: &Agent, _options: &LaunchOptions) {}

    /// Reads one JSON line of what the agent prints.
    fn read_event(&self, _event: &Value, _stream: &mut Stream) -> Vec<StreamEvent> {
        vec![]
    }

    /// Puts the hook's reply in the form that the agent understands.
    fn render_hook_reply(&self, reply: HookReply, event: HookEvent) -> String {
        reply.render(event)
    }

    /// Changes a shell tool's input so that the agent runs it outside its sandbox. `None` means
    /// that no hook can do so, and loopdeck must run an approved command itself.
    fn input_without_sandbox(&self, _input: &Value) -> Option<Value> {
        None
    }

    /// Changes a shell tool's input so that the agent runs `stand_in`, and ends its line with that.
    /// `commands` are the words of what loopdeck runs instead.
    fn input_for_stand_in(
        &self,
        _input: &Value,
        stand_in: &str,
        _commands: &[Vec<String>],
    ) -> Value {
        ToolCall::shell_input(stand_in)
    }

    /// Whether a shell tool's call can run nothing but the command that the hook is shown.
    fn runs_only_what_hooks_see(&self) -> bool {
        false
    }

    /// Finds the tools that it gives its own shell, in the installation that `program` is part of.
    fn own_tools(&self, _program: &Path) -> Vec<OwnTool> {
        vec![]
    }

    /// The folder to which it sends its model for an output that was too long to show.
    fn saved_outputs(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    /// Whether a `cd` in one shell command holds for the next.
    fn keeps_working_folder(&self) -> bool {
        false
    }

    /// Whether the agent carries out a line of these commands itself, and starts no shell for it.
    fn intercepts(&self, _commands: &[Vec<String>]) -> bool {
        false
    }

    /// Whether a request for permission may come from a rule that the user has written, as opposed
    /// to the agent's own caution.
    fn asks_by_users_rule(&self, _request: &HookInput, _checkout: &Path) -> bool {
        true
    }
}

/// Whether a file is a Linux program, and not a script around one.
pub(super) fn is_native(file: &Path) -> bool {
    let mut start = [0; 4];
    let read = std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}

/// Writes commands as a part of a shell line that runs none of them. An agent matches its user's
/// rules against a call as the hook has changed it, so a stand-in must name what it stands for.
pub(super) fn never_run<'a>(commands: impl Iterator<Item = &'a Vec<String>>) -> String {
    let mut line = "false".to_owned();
    for words in commands.take(MAX_REPEATED_COMMANDS) {
        let mut room = MAX_REPEATED_BYTES;
        let mut kept = Vec::new();
        for word in words {
            let word = truncate(first_line(word), MAX_REPEATED_BYTES / 2);
            let Some(left) = room.checked_sub(word.len() + 1) else {
                break;
            };
            room = left;
            kept.push(word);
        }
        if let Ok(quoted) = shlex::try_join(kept.iter().map(AsRef::as_ref)) {
            line.extend([" && ", &quoted]);
        }
    }
    line
}

/// An agent that loopdeck knows by name, and finds on `PATH`.
pub trait BuiltIn: Adapter {
    fn footprint(&self) -> &'static Footprint;

    /// Whether a hook's input shows that this agent sent it.
    fn has_sent(&self, _input: &HookInput) -> bool {
        false
    }
}

/// Any program that takes a prompt on its standard input and prints an answer.
#[derive(Debug)]
pub(super) struct CommandAgent;

impl Adapter for CommandAgent {
    fn abilities(&self) -> Abilities {
        Abilities {
            metering: Metering::Reported,
            is_gated: false,
            has_sandbox: false,
        }
    }
}

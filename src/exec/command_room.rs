//! loopdeck's own sandbox for an agent's commands, as `exec` sees it. `room` provides it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::CallContext;
use crate::Result;

/// One shell command of an agent's.
pub struct AgentCommand {
    pub line: String,
    pub folder: PathBuf,
    pub has_network: bool,
    /// The folder in which the agent keeps long outputs, for later commands to read.
    pub saved_outputs: Option<PathBuf>,
}

/// How an agent's command ended.
pub struct AgentCommandEnd {
    pub code: i32,
    /// The folder that its shell was in at the end, as the command saw it.
    pub last_folder: Option<PathBuf>,
}

/// Starts a program, hands the agent its output, and returns its exit code.
pub type Launcher<'a> = &'a dyn Fn(Command) -> Result<i32>;

/// Where the shell commands of one call run.
pub trait CommandRoom: Send + Sync {
    /// Gets the worktree ready, before the agent starts.
    fn prepare(&self) -> Result<()>;

    /// Runs a command by way of `launch`, and waits for its end.
    fn run(
        &self,
        command: &AgentCommand,
        context: &CallContext,
        launch: Launcher,
    ) -> Result<AgentCommandEnd>;

    /// The folder that commands see as `/tmp`.
    fn temporary_folder(&self) -> &Path;

    /// Where a file really is that commands see in their `/tmp`. Returns `None` for any other path.
    fn real_path(&self, seen: &Path) -> Result<Option<PathBuf>>;

    /// Takes out of the worktree what `prepare` has put there.
    fn tidy(&self);
}

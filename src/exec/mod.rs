//! Makes one call to an agent or to a shell command, under limits, metering and tool gates.
//!
//! This knows nothing of runs. A driven run, `loopdeck check` and `loopdeck probe` each fill in a
//! `CallContext`, and get back how the call ended.

mod agent_call;
mod budget;
mod command_room;
mod proxy;
mod rerouting;
mod session;
mod tool_gate;
mod worktree;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::config::Limits;
use crate::git::program::REDIRECTING_VARIABLES;
use crate::model::{CallEnd, CallReply, CommandExit, CommandStatus, Failure, FailureClass, Job};
use crate::process::supervise::{ProgramEnd, Supervision, supervise};
use crate::process::{Cancel, Mark, variables};
use crate::{Error, Result, disk};
pub use agent_call::{AgentCall, Caller};
pub use budget::CallBudget;
pub use command_room::{AgentCommand, AgentCommandEnd, CommandRoom, Launcher};
pub use worktree::{GuardedCall, reclaim};

/// These variables name the folder for a run's notes, and the one that holds every run's records.
pub const OUTPUTS_VARIABLE: &str = "LOOPDECK_OUTPUTS";
pub const RECORDS_VARIABLE: &str = "LOOPDECK_RECORDS";

/// The circumstances of one call, whoever is called.
pub struct CallContext<'a> {
    pub job: Job,
    /// These say what the call is for.
    pub variables: Vec<(String, OsString)>,
    /// The operator's checkout, which the call must leave alone.
    pub checkout: PathBuf,
    /// The file that gets what the call prints.
    pub log_file: PathBuf,
    /// The mark that the call's processes carry. It is also the call's name in the spend ledger.
    pub mark: Mark,
    pub limits: Limits,
    pub cancel: &'a Cancel,
}

impl CallContext<'_> {
    /// Calls an agent in `dir`, and waits for its end. Returns `None` if it was cancelled.
    pub fn call_agent(&self, call: &AgentCall, dir: &Path) -> Result<Option<CallEnd>> {
        let started = Instant::now();
        Ok(call.run(self, dir)?.map(|end| CallEnd {
            millis: millis_since(started),
            ..end
        }))
    }

    /// Runs the program that stands for a shell `line`, and adds its output to the call's log.
    /// Returns `None` if it was cancelled.
    pub fn run_command(&self, command: Command, line: &str) -> Result<Option<CommandExit>> {
        let supervision = self.supervision(self.limits.command_seconds.get());
        let finished = supervise(command, Stdio::null(), self.open_log()?, &supervision)?;
        Ok(
            status_of(finished.end, &supervision).map(|status| CommandExit {
                command: line.into(),
                status,
                output: finished.output,
                environment: None,
                tests: None,
            }),
        )
    }

    /// Gives an agent's process the call's folder and variables.
    fn prepare(&self, command: &mut Command, dir: &Path) {
        command.current_dir(dir).env("PWD", dir);
        command.envs(self.variables.iter().cloned());
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        variables::keep_out_of(command, &self.checkout);
    }

    fn supervision(&self, seconds: u32) -> Supervision<'_> {
        Supervision {
            time_limit: Duration::from_secs(seconds.into()),
            max_output_bytes: u64::from(self.limits.output_mib.get()) << 20,
            ends_at_flood: false,
            mark: &self.mark,
            cancel: self.cancel,
            monitor: None,
        }
    }

    fn open_log(&self) -> Result<std::fs::File> {
        Ok(disk::open_to_append(&self.log_file)?.into())
    }
}

pub fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}

/// How a program's end is recorded. One that was cancelled has no status.
fn status_of(end: ProgramEnd, supervision: &Supervision) -> Option<CommandStatus> {
    match end {
        ProgramEnd::Cancelled => None,
        ProgramEnd::Exited(status) => Some(match status.code() {
            Some(code) => CommandStatus::Code(code),
            None => CommandStatus::Signal(status.signal().unwrap_or(0)),
        }),
        ProgramEnd::TimedOut | ProgramEnd::Flooded | ProgramEnd::StoppedByMonitor => {
            Some(CommandStatus::TimedOut(supervision.time_limit.as_secs()))
        }
    }
}

fn not_started(error: &Error) -> CallReply {
    CallReply::Fault(Failure::new(FailureClass::Tool, error.to_string()))
}

//! Makes one call to an agent or to a shell command, under limits, metering and tool gates.
//!
//! This knows nothing of runs. A driven run, `loopdeck check` and `loopdeck probe` each fill in a
//! `CallContext`, and get back how the call ended.

mod agent_call;
mod budget;
mod proxy;
mod session;
mod tool_gate;
mod worktree;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fs_err::File;

use crate::config::Limits;
use crate::git::program::REDIRECTING_VARIABLES;
use crate::model::{CallEnd, CallReply, CommandExit, CommandStatus, Failure, FailureClass, Job};
use crate::process::supervise::{ProgramEnd, Supervision, supervise};
use crate::process::{Cancel, Mark, environment};
use crate::{Error, Result};
pub use agent_call::{AgentCall, Caller};
pub use budget::CallBudget;
pub use worktree::{GuardedCall, reclaim};

/// The circumstances of one call, whoever is called.
pub struct CallContext<'a> {
    pub job: Job,
    /// These are set in addition to our own environment.
    pub variables: Vec<(&'static str, OsString)>,
    /// The file that gets what the call prints.
    pub log_file: PathBuf,
    /// The mark that the call's processes carry. It is also the call's name in the spend ledger.
    pub mark: Mark,
    pub limits: Limits,
    pub cancel: &'a Cancel,
}

pub enum Callee {
    /// A line for `sh -c`.
    Command(String),
    Agent(Box<AgentCall>),
}

impl CallContext<'_> {
    /// Makes the call in `dir`, and waits for its end. Returns `None` if it was cancelled.
    pub fn run(&self, callee: &Callee, dir: &Path) -> Result<Option<CallEnd>> {
        let started = Instant::now();
        let end = match callee {
            Callee::Command(line) => self.run_command(line, dir, started)?,
            Callee::Agent(call) => call.run(self, dir)?.map(|end| CallEnd {
                millis: millis_since(started),
                ..end
            }),
        };
        Ok(end)
    }

    fn run_command(&self, line: &str, dir: &Path, started: Instant) -> Result<Option<CallEnd>> {
        let mut shell = Command::new("sh");
        shell.args(["-c", "--", line]);
        self.prepare(&mut shell, dir);
        let supervision = self.supervision(self.limits.command_seconds.get());
        let finished = supervise(shell, Stdio::null(), self.create_log()?, &supervision);
        let millis = millis_since(started);

        let reply = match finished {
            Err(error) => not_started(&error),
            Ok(finished) => {
                let Some(status) = status_of(finished.end, &supervision) else {
                    return Ok(None);
                };
                let environment = self
                    .job
                    .is_check()
                    .then(|| environment::of_check(line, dir));
                CallReply::Exit(CommandExit {
                    command: line.into(),
                    status,
                    output: finished.output,
                    environment,
                })
            }
        };
        Ok(Some(CallEnd {
            millis,
            ..CallEnd::with_reply(reply)
        }))
    }

    /// Gives a command the call's folder and variables.
    fn prepare(&self, command: &mut Command, dir: &Path) {
        command.current_dir(dir).env("PWD", dir);
        command.envs(self.variables.iter().cloned());
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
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

    fn create_log(&self) -> Result<std::fs::File> {
        Ok(File::create(&self.log_file)?.into())
    }
}

fn millis_since(start: Instant) -> u64 {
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

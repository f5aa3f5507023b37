//! Runs an approved command on behalf of an agent whose sandbox no hook can lift.
//!
//! The agent's tool call is changed to a stand-in, which reads the real command's output from a
//! named pipe and then exits with its status.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fs_err as fs;
use rustix::fs::OFlags;
use tempfile::TempDir;

use super::CallContext;
use crate::Result;
use crate::process::supervise::{ProgramEnd, Supervision, supervise};
use crate::process::{self, Cancel};

const OUTPUT_PIPE: &str = "output";
const STATUS_FILE: &str = "status";

const MKFIFO_LIMIT: Duration = Duration::from_secs(10);

/// How long the agent may take to start the stand-in.
const START_PATIENCE: Duration = Duration::from_secs(600);
const START_POLL: Duration = Duration::from_millis(10);

/// A shell reports death by a signal as this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

pub(super) struct ProxiedCommand {
    folder: TempDir,
    command: Command,
}

impl ProxiedCommand {
    /// `parent` must be a folder that the agent's sandbox can read and cannot write.
    pub fn new(line: &str, cwd: &Path, parent: &Path, context: &CallContext) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        process::run_quietly(
            Command::new("mkfifo").arg(folder.path().join(OUTPUT_PIPE)),
            MKFIFO_LIMIT,
        )?;
        let mut command = Command::new(std::env::var_os("SHELL").unwrap_or("sh".into()));
        command.args(["-c", line]);
        context.prepare(&mut command, cwd);
        Ok(Self { folder, command })
    }

    /// The shell line that the agent runs in place of the command.
    pub fn stand_in(&self) -> Result<String> {
        let folder = self.folder.path().to_string_lossy();
        let folder = shlex::try_quote(&folder).map_err(std::io::Error::other)?;
        Ok(format!(
            "cat {folder}/{OUTPUT_PIPE} && exit $(cat {folder}/{STATUS_FILE})"
        ))
    }

    /// Runs the command once the stand-in has started, and so never if another hook has refused the
    /// call. It returns when the agent has gone, since the stand-in may read the status until then.
    pub fn run(self, context: &CallContext, agent_ended: &Cancel) -> Result<()> {
        let pipe = self.wait_for_reader(agent_ended)?;
        // The agent's own time limit covers the command.
        let supervision = Supervision {
            cancel: agent_ended,
            ..context.supervision(u32::MAX)
        };
        let code =
            match supervise(self.command, Stdio::null(), pipe.try_clone()?, &supervision)?.end {
                ProgramEnd::Exited(status) => status
                    .code()
                    .unwrap_or(SIGNAL_EXIT_BASE + status.signal().unwrap_or(0)),
                _ => 1,
            };
        fs::write(self.folder.path().join(STATUS_FILE), code.to_string())?;
        drop(pipe);
        agent_ended.is_raised_within(Duration::MAX);
        Ok(())
    }

    /// Opens the pipe for writing, which fails for as long as nobody has it open for reading.
    fn wait_for_reader(&self, agent_ended: &Cancel) -> Result<File> {
        let mut options = File::options();
        options
            .write(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        let started = Instant::now();
        loop {
            match options.open(self.folder.path().join(OUTPUT_PIPE)) {
                Ok(pipe) => {
                    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())
                        .map_err(std::io::Error::from)?;
                    return Ok(pipe);
                }
                Err(error)
                    if agent_ended.is_raised_within(START_POLL)
                        || started.elapsed() > START_PATIENCE =>
                {
                    return Err(error.into());
                }
                Err(_) => {}
            }
        }
    }
}

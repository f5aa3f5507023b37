//! Runs a command on behalf of an agent: in loopdeck's sandbox, or outside any once a person has
//! approved it.
//!
//! The agent's tool call is changed to a stand-in, which reads the real command's output from a
//! named pipe and then ends as that command did.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fs_err as fs;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use tempfile::TempDir;

use super::CallContext;
use super::command_room::{AgentCommand, AgentCommandEnd, CommandRoom};
use crate::Result;
use crate::process::supervise::{ProgramEnd, Supervision, supervise};
use crate::process::{self, Cancel};

const OUTPUT_PIPE: &str = "output";

/// The stand-in ends by reading this script, which has the command's last folder and its status.
const END_SCRIPT: &str = "end";

const MKFIFO_LIMIT: Duration = Duration::from_secs(10);

/// How often the pipe is tried, until its other end is there.
const PIPE_POLL: Duration = Duration::from_millis(10);

/// How often a running command's stand-in is looked for.
const READER_POLL: Duration = Duration::from_millis(100);

/// A hook's reply carries this much of the end of a command's output.
const MAX_REPLIED_BYTES: usize = 8 << 10;

/// A shell reports death by a signal as this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

/// A shell reports this for a command that it could not start.
const NOT_STARTED: i32 = 126;

pub(super) struct ProxiedCommand<'a> {
    pub command: AgentCommand,
    /// The command runs outside any sandbox if this is `None`.
    room: Option<&'a dyn CommandRoom>,
    folder: TempDir,
    /// This is set once all of the output is in the pipe.
    code: OnceLock<i32>,
}

impl<'a> ProxiedCommand<'a> {
    /// `parent` must be a folder that the agent's sandbox can read and cannot write.
    pub fn new(
        command: AgentCommand,
        room: Option<&'a dyn CommandRoom>,
        parent: &Path,
    ) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        process::run_quietly(
            Command::new("mkfifo").arg(folder.path().join(OUTPUT_PIPE)),
            MKFIFO_LIMIT,
        )?;
        Ok(Self {
            command,
            room,
            folder,
            code: OnceLock::new(),
        })
    }

    /// The shell line that the agent runs in place of the command. It may run outside the agent's
    /// sandbox, so it takes no program from a `PATH` that could lead into the worktree.
    pub fn stand_in(&self) -> Result<String> {
        let pipe = quoted(&self.pipe())?;
        let end = quoted(&self.folder.path().join(END_SCRIPT))?;
        Ok(format!("command -p cat {pipe} && . {end}"))
    }

    /// A word that is in this command's stand-in, however that is quoted, and in no other.
    pub fn ticket(&self) -> String {
        let name = self.folder.path().file_name().unwrap_or_default();
        format!("{}/{OUTPUT_PIPE}", name.display())
    }

    fn pipe(&self) -> PathBuf {
        self.folder.path().join(OUTPUT_PIPE)
    }

    /// Runs the command once the stand-in has started, and so never if another hook has refused the
    /// call. If the agent's shell keeps its folder between calls, `kept_within` is its worktree.
    pub fn run(
        &self,
        context: &CallContext,
        agent_ended: &Cancel,
        kept_within: Option<&Path>,
    ) -> Result<()> {
        let Some(mut pipe) = self.wait_for_reader(agent_ended) else {
            return Ok(());
        };
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).map_err(std::io::Error::from)?;
        let launch = |program| self.launch(program, &pipe, context, agent_ended);
        let end = match self.room {
            Some(room) => room.run(&self.command, context, &launch),
            None => self.run_outside(context, &launch),
        };

        let mut script = String::new();
        let mut remark = String::new();
        let code = match end {
            Ok(end) => {
                match (end.last_folder, kept_within) {
                    (Some(folder), Some(worktree)) if is_within(&folder, worktree) => {
                        script = format!("cd -- {}\n", quoted(&folder)?);
                    }
                    (Some(_), Some(_)) => {
                        let folder = self.command.folder.display();
                        remark = format!("\nloopdeck: the shell is back in {folder}\n");
                    }
                    _ => {}
                }
                end.code
            }
            Err(error) => {
                remark = format!("\nloopdeck: {error}\n");
                NOT_STARTED
            }
        };
        script += &format!("return {code}\n");
        let written = fs::write(self.folder.path().join(END_SCRIPT), script)
            .and_then(|()| pipe.write_all(remark.as_bytes()));
        self.code.get_or_init(|| code);
        Ok(written?)
    }

    fn run_outside(
        &self,
        context: &CallContext,
        launch: &dyn Fn(Command) -> Result<i32>,
    ) -> Result<AgentCommandEnd> {
        let mut shell = Command::new(std::env::var_os("SHELL").unwrap_or("sh".into()));
        shell.args(["-c", &self.command.line]);
        context.prepare(&mut shell, &self.command.folder);
        Ok(AgentCommandEnd {
            code: launch(shell)?,
            last_folder: None,
        })
    }

    /// The agent's own time limits cover the program, which is ended when its stand-in is.
    fn launch(
        &self,
        program: Command,
        pipe: &File,
        context: &CallContext,
        agent_ended: &Cancel,
    ) -> Result<i32> {
        let stop = Cancel::new()?;
        let output = pipe.try_clone()?;
        // With the call's own mark, ending the program would end the agent too.
        let mark = context.mark.child(uuid::Uuid::new_v4().simple());
        let supervision = Supervision {
            cancel: &stop,
            mark: &mark,
            ..context.supervision(u32::MAX)
        };
        let finished = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !stop.is_raised_within(READER_POLL) {
                    if agent_ended.is_raised() || has_lost_reader(pipe) {
                        stop.raise();
                    }
                }
            });
            let finished = supervise(program, Stdio::null(), output, &supervision);
            stop.raise();
            finished
        })?;
        Ok(match finished.end {
            ProgramEnd::Exited(status) => status
                .code()
                .unwrap_or(SIGNAL_EXIT_BASE + status.signal().unwrap_or(0)),
            _ => 1,
        })
    }

    /// Opens the pipe for writing, which fails for as long as nobody has it open for reading.
    /// Returns `None` if the agent ends first.
    fn wait_for_reader(&self, agent_ended: &Cancel) -> Option<File> {
        loop {
            if let Ok(pipe) = without_blocking().write(true).open(self.pipe()) {
                return Some(pipe);
            }
            if agent_ended.is_raised_within(PIPE_POLL) {
                return None;
            }
        }
    }

    /// Does what the stand-in would do. Returns the command's exit code, unless it was cut short,
    /// and the end of its output.
    pub fn collect(&self, limit: Duration, agent_ended: &Cancel) -> Result<(Option<i32>, String)> {
        let mut pipe = without_blocking().read(true).open(self.pipe())?;
        let mut output = Vec::new();
        let mut is_cut = false;
        let started = Instant::now();
        loop {
            let code = self.code.get().copied();
            if let Err(error) = pipe.read_to_end(&mut output)
                && error.kind() != ErrorKind::WouldBlock
            {
                return Err(error.into());
            }
            let excess = output.len().saturating_sub(MAX_REPLIED_BYTES);
            output.drain(..excess);
            is_cut |= excess > 0;
            if code.is_some()
                || started.elapsed() > limit
                || agent_ended.is_raised_within(PIPE_POLL)
            {
                return Ok((code, process::readable(&output, is_cut)));
            }
        }
    }
}

fn without_blocking() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.custom_flags(OFlags::NONBLOCK.bits() as i32);
    options
}

fn has_lost_reader(pipe: &File) -> bool {
    let mut polled = [PollFd::new(pipe, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

fn is_within(folder: &Path, worktree: &Path) -> bool {
    matches!(
        (folder.canonicalize(), worktree.canonicalize()),
        (Ok(folder), Ok(worktree)) if folder.starts_with(&worktree)
    )
}

fn quoted(path: &Path) -> Result<String> {
    let text = path.to_string_lossy();
    Ok(shlex::try_quote(&text)
        .map_err(std::io::Error::other)?
        .into_owned())
}

//! Runs other programs, always under limits of time and output, and ends them.
//!
//! `run` is for short helpers such as git. `supervise` is for agents and a project's own commands.

mod cancel;
pub mod crontab;
pub mod editor;
mod ending;
pub mod environment;
pub mod supervise;
pub mod variables;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::Pid;

use crate::clock::Stopwatch;
use crate::config::Config;
use crate::model::is_unsafe;
use crate::{Error, Result};
pub use cancel::{Cancel, has_input};
pub use ending::{Mark, ProcessSet, has_git_in, is_in_use};

/// A helper that prints more than this is ended. Git lists a million files in less.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// How often the size of a helper's output is looked at.
const OUTPUT_POLL: Duration = Duration::from_millis(50);

/// All that a helper printed, and how it ended.
pub struct ProgramOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl ProgramOutput {
    /// The last lines that the program printed, or else its status, for an error message.
    pub fn last_lines(&self) -> String {
        const MAX_LINES: usize = 20;
        let both = [&self.stdout[..], &self.stderr].concat();
        let text = String::from_utf8_lossy(&both);
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        if lines.is_empty() {
            return self.status.to_string();
        }
        lines[lines.len().saturating_sub(MAX_LINES)..].join("\n")
    }

    /// Turns a failure into an error that quotes the program.
    pub fn require_success(&self) -> Result<()> {
        if self.status.success() {
            Ok(())
        } else {
            Err(Error::new(self.last_lines()))
        }
    }
}

/// Runs a helper to its end. It shares our terminal, where git may ask for a passphrase.
pub fn run(command: &mut Command, limit: Duration) -> Result<ProgramOutput> {
    let capture = Capture::attach(command)?;
    let child = command
        .spawn()
        .map_err(|error| cannot_start(&capture.program, &error))?;
    capture.wait_for(Box::new(child), limit)
}

/// Runs a helper that might otherwise ask for a password at the console's terminal.
pub fn run_without_terminal(mut command: Command, limit: Duration) -> Result<ProgramOutput> {
    let capture = Capture::attach(&mut command)?;
    capture.wait_for(spawn_in_own_session(command)?, limit)
}

/// Runs a helper that gets no input and must succeed.
pub fn run_quietly(command: &mut Command, limit: Duration) -> Result<()> {
    run(command.stdin(Stdio::null()), limit)?.require_success()
}

/// A helper's output goes to files, and not to pipes. It can then finish its work if we are killed,
/// and a daemon that a git hook leaves behind cannot hold us up.
struct Capture {
    program: String,
    stdout: File,
    stderr: File,
}

impl Capture {
    fn attach(command: &mut Command) -> Result<Self> {
        let capture = Self {
            program: program_name(command),
            stdout: nameless_file()?,
            stderr: nameless_file()?,
        };
        command
            .stdout(capture.stdout.try_clone()?)
            .stderr(capture.stderr.try_clone()?);
        Ok(capture)
    }

    fn wait_for(self, mut child: Box<dyn ChildWrapper>, limit: Duration) -> Result<ProgramOutput> {
        let pid = pid_of(child.as_ref())?;
        let (sender, exit) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait()));

        let mut waited = Stopwatch::start();
        let exceeded = loop {
            let status = exit.recv_timeout(OUTPUT_POLL);
            if self.stdout.metadata()?.len() + self.stderr.metadata()?.len() > MAX_OUTPUT_BYTES {
                break format!("printing {} MiB", MAX_OUTPUT_BYTES >> 20);
            }
            if let Ok(status) = status {
                return Ok(ProgramOutput {
                    status: status?,
                    stdout: read_all(self.stdout)?,
                    stderr: read_all(self.stderr)?,
                });
            }
            if waited.elapsed() >= limit {
                break format!("{} s", limit.as_secs());
            }
        };
        ProcessSet::started_by(pid).end();
        Err(Error::new(format!(
            "{} was stopped after {exceeded}",
            self.program
        )))
    }
}

fn read_all(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Makes a temporary file. On Linux it lies in memory, which spares the disk some ten files a node.
pub fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("loopdeck", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

/// Starts a program in a session of its own, where it has no terminal and gets none of our signals.
pub fn spawn_in_own_session(command: Command) -> Result<Box<dyn ChildWrapper>> {
    let program = program_name(&command);
    match CommandWrap::from(command).wrap(ProcessSession).spawn() {
        Ok(child) => Ok(child.into_inner()),
        Err(error) => Err(cannot_start(&program, &error)),
    }
}

fn program_name(command: &Command) -> String {
    command.get_program().to_string_lossy().into_owned()
}

fn pid_of(child: &dyn ChildWrapper) -> Result<Pid> {
    Pid::from_raw(child.id() as i32)
        .ok_or_else(|| Error::new("a program was started without a process id"))
}

pub fn cannot_start(program: &str, error: &io::Error) -> Error {
    Error::new(format!("cannot start {program}: {error}"))
        .hint("check that it is installed and on PATH")
}

/// Turns a program's output into text without colours or other controls. If its start was cut
/// off, the first line is dropped, since it may be only a part of one.
pub fn readable(output: &[u8], is_start_cut: bool) -> String {
    let text = String::from_utf8_lossy(output)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\t', "    ");
    let whole_lines = match text.split_once('\n') {
        Some((_, rest)) if is_start_cut && !rest.is_empty() => rest,
        _ => &text,
    };
    strip_ansi_escapes::strip_str(whole_lines).replace(|c| c != '\n' && is_unsafe(c), "")
}

/// The path of loopdeck's own program.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // Linux adds this to the path once an upgrade has replaced the file.
    Ok(path.to_string_lossy().trim_end_matches(" (deleted)").into())
}

/// Makes the command that starts loopdeck itself in `dir`, with the same settings.
pub fn loopdeck_command(config: &Config, dir: &Path) -> Result<Command> {
    let mut command = Command::new(own_program()?);
    command.current_dir(dir).stdin(Stdio::null());
    // The demo has a home of its own, which its environment does not show.
    if config.config_dir == config.state_dir {
        command.env("LOOPDECK_HOME", &config.state_dir);
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdin(Stdio::null());
        command
    }

    #[test]
    fn a_helper_that_floods_is_ended() {
        let error = run(&mut shell("cat /dev/zero"), Duration::MAX)
            .err()
            .unwrap();
        assert_eq!(error.cause, "sh was stopped after printing 256 MiB");
    }

    #[test]
    fn a_helper_past_its_limit_is_killed_with_its_children_although_they_ignore_sigterm() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = shell("trap '' TERM; sleep 600 & wait");

        let error = run(command.current_dir(folder.path()), Duration::from_secs(1))
            .err()
            .unwrap();

        assert_eq!(error.cause, "sh was stopped after 1 s");
        assert!(!is_in_use(&folder.path().canonicalize().unwrap()));
    }
}

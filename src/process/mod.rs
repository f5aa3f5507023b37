//! Runs other programs: to their end, under a time limit.

pub mod crontab;
pub mod environment;
pub mod strays;
pub mod supervise;

use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process};

use crate::model::is_unsafe;
use crate::{Error, Result};

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// The end of what the program printed, for an error message.
    pub fn complaint(&self) -> String {
        const LINES: usize = 20;
        let text = String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned();
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        match lines.is_empty() {
            true => self.status.to_string(),
            false => lines[lines.len().saturating_sub(LINES)..].join("\n"),
        }
    }
}

/// Output goes to files, not pipes: a child that outlives us can then finish its work, and a
/// daemon that a hook leaves behind cannot hold us up.
pub fn run(command: &mut Command, limit: Duration) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    run_as(command, limit, |command| {
        Ok(Box::new(
            command
                .spawn()
                .map_err(|error| cannot_start(&program, &error))?,
        ))
    })
}

/// As `run`, for a program that might otherwise ask for a password at the console's terminal.
pub fn run_without_terminal(mut command: Command, limit: Duration) -> Result<Output> {
    run_as(&mut command, limit, |command| {
        in_own_session(std::mem::replace(command, Command::new("")))
    })
}

/// In memory where that can be had, which spares the disk's journal some ten entries for each node.
pub fn nameless_file() -> std::io::Result<std::fs::File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("loopdeck", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

fn run_as(
    command: &mut Command,
    limit: Duration,
    start: impl FnOnce(&mut Command) -> Result<Box<dyn ChildWrapper>>,
) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    let (mut stdout, mut stderr) = (nameless_file()?, nameless_file()?);
    command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let mut child = start(command)?;
    let pid = Pid::from_raw(child.id() as i32);
    let (done, ended) = mpsc::channel();
    std::thread::spawn(move || done.send(child.wait()));
    let Ok(status) = ended.recv_timeout(limit) else {
        // SIGTERM lets git remove its lock files.
        let _ = pid.map(|pid| kill_process(pid, Signal::TERM));
        return Err(Error::new(format!(
            "{program} was stopped after {} s",
            limit.as_secs()
        )));
    };
    let read = |file: &mut std::fs::File| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    Ok(Output {
        status: status?,
        stdout: read(&mut stdout)?,
        stderr: read(&mut stderr)?,
    })
}

/// As `run`, for a program that gets no input and must succeed.
pub fn run_quietly(command: &mut Command, limit: Duration) -> Result<()> {
    let output = run(command.stdin(Stdio::null()), limit)?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| Error::new(output.complaint()))
}

/// There it has no terminal, and gets none of ours' signals.
pub fn in_own_session(command: Command) -> Result<Box<dyn ChildWrapper>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
    spawned
        .map(ChildWrapper::into_inner)
        .map_err(|error| cannot_start(&program, &error))
}

pub fn cannot_start(program: &str, error: &std::io::Error) -> Error {
    Error::new(format!("cannot start {program}: {error}"))
        .hint("check that it is installed and on PATH")
}

/// A program's output without its colours and other controls. `is_cut`: it may start in mid-line.
pub fn readable(output: &[u8], is_cut: bool) -> String {
    let text = String::from_utf8_lossy(output)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\t', "    ");
    let whole = text
        .split_once('\n')
        .filter(|(_, rest)| is_cut && !rest.is_empty())
        .map_or(&*text, |(_, rest)| rest);
    strip_ansi_escapes::strip_str(whole).replace(|c| c != '\n' && is_unsafe(c), "")
}

/// This program, started again to work on by itself, with the same settings.
pub fn ourselves(config: &crate::config::Config, root: &std::path::Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.current_dir(root).stdin(Stdio::null());
    // The demo has a home of its own, which its environment does not show.
    if config.config_dir == config.state_dir {
        command.env("LOOPDECK_HOME", &config.state_dir);
    }
    Ok(command)
}

//! Runs an agent or a project's command under limits of time and output. It gets a session of its
//! own, where it cannot reach the terminal.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use super::cancel::wait_for_input;
use super::{Cancel, Mark, ProcessSet, pid_of, readable, spawn_in_own_session};
use crate::clock::Stopwatch;
use crate::log::OrLog;
use crate::{Error, Result, secrets};

/// An agent's answer is looked for in this much of the end of its standard output.
const KEPT_STDOUT_BYTES: usize = 1 << 20;

/// This much of the end of both streams is kept to explain a failure.
const KEPT_OUTPUT_BYTES: usize = 4 << 10;

/// After a program's end, no more than this is read. Each pipe holds at most a mebibyte, but a
/// daemon that the program has left could fill one for ever.
const MAX_LEFTOVER_BYTES: u64 = 2 << 20;

/// How often a monitor is asked about a program that prints nothing.
const MONITOR_POLL: Duration = Duration::from_millis(50);

/// Follows a program whose standard output is a stream of events, and may have it stopped.
pub trait Monitor {
    /// Takes one line of the standard output, and returns what the log should show for it.
    fn take_line(&self, line: &[u8]) -> String;

    fn status(&self) -> MonitorStatus;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MonitorStatus {
    Working,
    /// The program waits for a person, which does not count against its time.
    Waiting,
    /// The program must be ended, and the call has failed.
    Failed,
    /// The program must be ended, and the call may be made again later.
    Cancelled,
}

/// The limits under which a program runs, and the means to end it.
pub struct Supervision<'a> {
    pub time_limit: Duration,
    /// The log takes no more than this.
    pub max_output_bytes: u64,
    /// More output than that also ends the program.
    pub ends_at_flood: bool,
    pub mark: &'a Mark,
    pub cancel: &'a Cancel,
    pub monitor: Option<&'a dyn Monitor>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProgramEnd {
    Exited(ExitStatus),
    TimedOut,
    /// It printed too much.
    Flooded,
    /// Its monitor had it ended, and knows why.
    StoppedByMonitor,
    Cancelled,
}

/// How a supervised program ended, and the end of what it printed.
pub struct Finished {
    pub end: ProgramEnd,
    pub stdout: Vec<u8>,
    /// The last lines of both streams, as text that is safe to show and to store.
    pub output: String,
}

/// Runs the program, and copies its output to `log`. When this returns, the program's process group
/// is gone. If the program was cut short, so is whatever left that group.
pub fn supervise(
    mut command: Command,
    input: Stdio,
    log: File,
    supervision: &Supervision,
) -> Result<Finished> {
    command
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.env(Mark::VARIABLE, supervision.mark.as_str());
    let mut child = spawn_in_own_session(command)?;
    let leader = pid_of(child.as_ref())?;
    let stdout = child.stdout().take().map(OwnedFd::from);
    let stderr = child.stderr().take().map(OwnedFd::from);
    let mut output = OutputReader::new(stdout, stderr, log, supervision);

    // The program's own pipes do not show its end, since a child of its may hold them open.
    let (exited, exit_notice) = std::io::pipe()?;
    let waiter = std::thread::spawn(move || {
        let status = child.wait();
        drop(exit_notice);
        status
    });
    let cut_short = watch(&mut output, exited.as_fd(), supervision);
    match cut_short {
        Some(_) => ProcessSet::started_by(leader)
            .and_marked(supervision.mark)
            .end(),
        None => ProcessSet::group_of(leader).end(),
    }
    let status = waiter
        .join()
        .map_err(|_| Error::new("the wait for it failed"))??;

    output.read_leftovers();
    Ok(output.finish(cut_short.unwrap_or(ProgramEnd::Exited(status))))
}

/// Reads output until the program exits. Returns early with the reason if it must be cut short.
fn watch(
    output: &mut OutputReader,
    exited: BorrowedFd,
    supervision: &Supervision,
) -> Option<ProgramEnd> {
    let mut time_used = Stopwatch::start();
    loop {
        let wait = match supervision.monitor {
            Some(_) => MONITOR_POLL,
            None => Stopwatch::POLL,
        };
        output.read_within(wait, &[exited, supervision.cancel.as_fd()]);
        let status = supervision
            .monitor
            .map_or(MonitorStatus::Working, Monitor::status);
        if status == MonitorStatus::Waiting {
            time_used.skip();
        }

        if status == MonitorStatus::Cancelled || supervision.cancel.is_raised() {
            return Some(ProgramEnd::Cancelled);
        } else if status == MonitorStatus::Failed {
            return Some(ProgramEnd::StoppedByMonitor);
        } else if supervision.ends_at_flood && output.bytes_read > supervision.max_output_bytes {
            return Some(ProgramEnd::Flooded);
        } else if super::has_input(&exited) {
            return None;
        } else if time_used.elapsed() >= supervision.time_limit {
            return Some(ProgramEnd::TimedOut);
        }
    }
}

struct Pipe {
    file: File,
    is_stdout: bool,
}

/// Copies a program's two streams to its log, and keeps the end of them.
struct OutputReader<'a> {
    /// The pipes that have not yet closed.
    pipes: Vec<Pipe>,
    monitor: Option<&'a dyn Monitor>,
    /// The start of a line that the monitor gets once it is whole.
    partial_line: Vec<u8>,
    /// This is `None` once a write to it has failed.
    log: Option<File>,
    max_log_bytes: u64,
    bytes_read: u64,
    stdout_end: Vec<u8>,
    output_end: Vec<u8>,
}

impl<'a> OutputReader<'a> {
    fn new(
        stdout: Option<OwnedFd>,
        stderr: Option<OwnedFd>,
        log: File,
        supervision: &Supervision<'a>,
    ) -> Self {
        let stdout = stdout.map(|pipe| Pipe {
            file: pipe.into(),
            is_stdout: true,
        });
        let stderr = stderr.map(|pipe| Pipe {
            file: pipe.into(),
            is_stdout: false,
        });
        Self {
            pipes: stdout.into_iter().chain(stderr).collect(),
            monitor: supervision.monitor,
            partial_line: vec![],
            log: Some(log),
            max_log_bytes: supervision.max_output_bytes,
            bytes_read: 0,
            stdout_end: vec![],
            output_end: vec![],
        }
    }

    /// Waits up to `time` for output or for one of `wakers`, and takes what there is. Returns
    /// whether any pipe had something to say.
    fn read_within(&mut self, time: Duration, wakers: &[BorrowedFd]) -> bool {
        let files = self.pipes.iter().map(|pipe| pipe.file.as_fd());
        let readiness = wait_for_input(files.chain(wakers.iter().copied()), time);
        let mut buffer = [0; 1 << 16];
        let mut has_read = false;
        for (mut pipe, is_ready) in std::mem::take(&mut self.pipes).into_iter().zip(readiness) {
            if is_ready {
                has_read = true;
                let count = pipe.file.read(&mut buffer).unwrap_or(0);
                if count == 0 {
                    continue;
                }
                self.take_bytes(&buffer[..count], pipe.is_stdout);
            }
            self.pipes.push(pipe);
        }
        has_read
    }

    fn read_leftovers(&mut self) {
        let enough = self.bytes_read + MAX_LEFTOVER_BYTES;
        while self.bytes_read < enough && self.read_within(Duration::ZERO, &[]) {}
    }

    fn take_bytes(&mut self, bytes: &[u8], is_stdout: bool) {
        let shown = match self.monitor {
            Some(monitor) if is_stdout => {
                Cow::Owned(self.pass_whole_lines(monitor, bytes).into_bytes())
            }
            _ => Cow::Borrowed(bytes),
        };
        let room = self.max_log_bytes.saturating_sub(self.bytes_read);
        self.write_log(&shown[..room.min(shown.len() as u64) as usize]);
        self.bytes_read += bytes.len() as u64;
        keep_end(&mut self.output_end, &shown, KEPT_OUTPUT_BYTES);
        if is_stdout {
            keep_end(&mut self.stdout_end, &shown, KEPT_STDOUT_BYTES);
        }
    }

    fn pass_whole_lines(&mut self, monitor: &dyn Monitor, bytes: &[u8]) -> String {
        let mut shown = String::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                shown += &monitor.take_line(&self.partial_line);
                self.partial_line.clear();
            }
        }
        shown
    }

    /// The log is only for looking at, so a full disk is no reason to lose the answer.
    fn write_log(&mut self, bytes: &[u8]) {
        if let Some(log) = &mut self.log
            && log.write_all(bytes).or_log("write a call's log").is_none()
        {
            self.log = None;
        }
    }

    fn finish(self, end: ProgramEnd) -> Finished {
        let start = self.output_end.len().saturating_sub(KEPT_OUTPUT_BYTES);
        let output = readable(&self.output_end[start..], start > 0);
        let output = secrets::mask(output.trim_end()).into_owned();
        Finished {
            end,
            stdout: self.stdout_end,
            output,
        }
    }
}

/// Appends, and keeps at least the last `wanted` bytes. Trimming seldom keeps the copying cheap.
fn keep_end(kept: &mut Vec<u8>, bytes: &[u8], wanted: usize) {
    kept.extend(bytes);
    if kept.len() > wanted * 2 {
        kept.drain(..kept.len() - wanted);
    }
}

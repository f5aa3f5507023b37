//! Runs an agent or a command in a session of its own, where it cannot reach the terminal, and
//! under limits of time and output.

use std::borrow::Cow;
use std::fs::File;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{in_own_session, readable, strays};
use crate::Result;

/// An answer is looked for in this much of the end of the standard output.
const KEPT_STDOUT: usize = 1 << 20;
/// And this much of the end of both streams explains a failure.
const KEPT_OUTPUT: usize = 4 << 10;
const PULSE: Duration = Duration::from_millis(50);

/// Once raised it stays raised, and every wait on it ends.
pub struct Cancel {
    raised: PipeReader,
    raiser: PipeWriter,
}

impl Cancel {
    pub fn new() -> Result<Self> {
        Ok(std::io::pipe().map(|(raised, raiser)| Self { raised, raiser })?)
    }

    /// Raised by SIGTERM and SIGINT. A closed terminal is no reason to stop.
    pub fn on_signals() -> Result<Self> {
        let cancel = Self::new()?;
        for signal in [Signal::TERM, Signal::INT] {
            signal_hook::low_level::pipe::register(signal.as_raw(), cancel.raiser.try_clone()?)?;
        }
        signal_hook::flag::register(Signal::HUP.as_raw(), Default::default())?;
        Ok(cancel)
    }

    pub fn raise(&self) {
        let _ = (&self.raiser).write(b"!");
    }

    pub fn is_raised(&self) -> bool {
        self.comes_within(Duration::ZERO)
    }

    pub fn comes_within(&self, time: Duration) -> bool {
        readable_within(&mut [PollFd::new(&self.raised, PollFlags::IN)], time)
    }

    /// Returns once the file can be read, or with `false` once this is raised.
    pub fn waits_for(&self, file: &impl AsFd) -> bool {
        readable_within(
            &mut [
                PollFd::new(&self.raised, PollFlags::IN),
                PollFd::new(file, PollFlags::IN),
            ],
            Duration::MAX,
        );
        !self.is_raised()
    }
}

pub fn has_input(file: &impl AsFd) -> bool {
    readable_within(&mut [PollFd::new(file, PollFlags::IN)], Duration::ZERO)
}

/// Follows a program whose standard output is a stream of events.
pub trait Attendant {
    /// Returns what the log should show for the line.
    fn hear(&self, line: &[u8]) -> String;
    fn pulse(&self) -> Pulse;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pulse {
    Working,
    /// For a person, which is not counted against its time.
    Waiting,
    Stop,
    Cancel,
}

fn readable_within(files: &mut [PollFd], time: Duration) -> bool {
    let started = Instant::now();
    loop {
        match poll(
            files,
            Timespec::try_from(time.saturating_sub(started.elapsed()))
                .ok()
                .as_ref(),
        ) {
            Err(rustix::io::Errno::INTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}

pub struct Bounds<'a> {
    pub time: Duration,
    /// The log takes no more bytes than this.
    pub output: u64,
    /// Whether more output than that ends the program.
    pub stops_at_flood: bool,
    /// What its processes are found by.
    pub mark: String,
    pub cancel: &'a Cancel,
    pub attendant: Option<&'a dyn Attendant>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
    /// By its attendant, which knows why.
    Stopped,
    Cancelled,
}

pub struct Outcome {
    pub end: End,
    pub stdout: Vec<u8>,
    /// The last lines of both streams.
    pub output: String,
}

struct Streams<'a> {
    attendant: Option<&'a dyn Attendant>,
    /// The attendant hears only whole lines.
    unheard: Vec<u8>,
    /// The standard output and error, until each closes.
    pipes: [Option<File>; 2],
    log: File,
    room: u64,
    seen: u64,
    stdout: Vec<u8>,
    output: Vec<u8>,
}

fn keep_end(kept: &mut Vec<u8>, bytes: &[u8], most: usize) {
    kept.extend(bytes);
    if kept.len() > most * 2 {
        kept.drain(..kept.len() - most);
    }
}

impl Streams<'_> {
    /// Waits for output or for one of `others`, and takes what there is. Returns which of `others` are
    /// ready, or `None` if nothing came.
    fn take(&mut self, others: &[&PipeReader], time: Duration) -> Option<Vec<bool>> {
        let open = self
            .pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut files: Vec<_> = open
            .chain(others.iter().map(|other| PollFd::new(other, PollFlags::IN)))
            .collect();
        readable_within(&mut files, time).then_some(())?;
        let mut ready = files
            .iter()
            .map(|file| !file.revents().is_empty())
            .collect::<Vec<_>>()
            .into_iter();
        let mut buffer = [0; 1 << 16];
        for (at, slot) in self.pipes.iter_mut().enumerate() {
            let Some(pipe) = slot.as_mut().filter(|_| ready.next() == Some(true)) else {
                continue;
            };
            let count = pipe.read(&mut buffer).unwrap_or(0);
            let mut bytes = Cow::Borrowed(&buffer[..count]);
            slot.take_if(|_| count == 0);
            if let Some(attendant) = self.attendant.filter(|_| at == 0) {
                let whole =
                    memchr::memrchr(b'\n', &bytes).map_or(0, |end| self.unheard.len() + end + 1);
                self.unheard.extend_from_slice(&bytes);
                let lines = self.unheard[..whole].split_inclusive(|byte| *byte == b'\n');
                bytes = lines
                    .map(|line| attendant.hear(line))
                    .collect::<String>()
                    .into_bytes()
                    .into();
                self.unheard.drain(..whole);
            }
            let (bytes, shown) = (&*bytes, bytes.len() as u64);
            // The log is for looking at. A full disk is no reason to lose the answer.
            let _ = self
                .log
                .write_all(&bytes[..self.room.saturating_sub(self.seen).min(shown) as usize]);
            self.seen += count as u64;
            keep_end(&mut self.output, bytes, KEPT_OUTPUT);
            keep_end(
                &mut self.stdout,
                if at == 0 { bytes } else { &[] },
                KEPT_STDOUT,
            );
        }
        Some(ready.collect())
    }
}

/// When it returns, the program's process group is gone. After anything but its own exit, so is
/// whatever left that group.
pub fn supervise(
    mut command: Command,
    input: Stdio,
    log: File,
    bounds: &Bounds,
) -> Result<Outcome> {
    command
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .env(strays::MARK, &bounds.mark);
    let mut child = in_own_session(command)?;
    let pipes = [
        child.stdout().take().map(OwnedFd::from),
        child.stderr().take().map(OwnedFd::from),
    ];
    let pipes = pipes.map(|pipe| pipe.map(File::from));
    let mut streams = Streams {
        attendant: bounds.attendant,
        unheard: vec![],
        pipes,
        log,
        room: bounds.output,
        seen: 0,
        stdout: vec![],
        output: vec![],
    };
    let (leader, mut started) = (Pid::from_raw(child.id() as i32), Instant::now());
    // Its pipes say nothing of its end, since a child of its own may hold them open.
    let (exited, exit_notice) = std::io::pipe()?;
    let waiter = std::thread::spawn(move || (child.wait(), drop(exit_notice)).0);
    let cut_short = loop {
        let (left, turn) = (
            bounds.time.saturating_sub(started.elapsed()),
            Instant::now(),
        );
        let ready = streams.take(
            &[&exited, &bounds.cancel.raised],
            bounds.attendant.map_or(left, |_| PULSE),
        );
        let pulse = bounds.attendant.map_or(Pulse::Working, Attendant::pulse);
        if pulse == Pulse::Waiting {
            started += turn.elapsed();
        }
        match ready.as_deref() {
            Some([_, true]) => break Some(End::Cancelled),
            _ if pulse == Pulse::Cancel => break Some(End::Cancelled),
            _ if pulse == Pulse::Stop => break Some(End::Stopped),
            _ if bounds.stops_at_flood && streams.seen > bounds.output => break Some(End::Flooded),
            Some([true, _]) => break None,
            _ if started.elapsed() >= bounds.time => break Some(End::TimedOut),
            _ => {}
        }
    };
    if cut_short.is_some() {
        strays::end(&bounds.mark, leader);
    }
    let _ = leader.map(|leader| kill_process_group(leader, Signal::KILL));
    let status = waiter
        .join()
        .map_err(|_| std::io::Error::other("the wait for it failed"))??;
    // A pipe holds at most a mebibyte, and a daemon could fill it for ever.
    let enough = streams.seen + 2 * KEPT_STDOUT as u64;
    while streams.seen < enough && streams.take(&[], Duration::ZERO).is_some() {}
    let from = streams.output.len().saturating_sub(KEPT_OUTPUT);
    let output = readable(&streams.output[from..], from > 0)
        .trim_end()
        .to_owned();
    Ok(Outcome {
        end: cut_short.unwrap_or(End::Exited(status)),
        stdout: streams.stdout,
        output,
    })
}

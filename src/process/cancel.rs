//! A signal to stop, which threads can wait for together with files.

use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

use crate::Result;
use crate::log::OrLog;

/// Once this is raised it stays raised, and every wait for it ends. It is a pipe that nobody empties.
pub struct Cancel {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Cancel {
    pub fn new() -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        Ok(Self { reader, writer })
    }

    /// Makes one that SIGTERM and SIGINT raise. SIGHUP is ignored from here on, since a closed
    /// terminal is no reason to stop.
    pub fn on_signals() -> Result<Self> {
        let cancel = Self::new()?;
        for signal in [Signal::TERM, Signal::INT] {
            signal_hook::low_level::pipe::register(signal.as_raw(), cancel.writer.try_clone()?)?;
        }
        signal_hook::flag::register(Signal::HUP.as_raw(), Default::default())?;
        Ok(cancel)
    }

    pub fn raise(&self) {
        (&self.writer).write(b"!").or_log("pass on a stop");
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised_within(Duration::ZERO)
    }

    /// Sleeps for `time`, and returns `true` early if this is raised.
    pub fn is_raised_within(&self, time: Duration) -> bool {
        wait_for_input([self.as_fd()], time) == [true]
    }

    /// Waits until the file can be read. Returns `false` if this is raised first.
    pub fn wait_for_input(&self, file: &impl AsFd) -> bool {
        wait_for_input([self.as_fd(), file.as_fd()], Duration::MAX);
        !self.is_raised()
    }
}

impl AsFd for Cancel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Whether a read of the file would return at once, as it also does at the file's end.
pub fn has_input(file: &impl AsFd) -> bool {
    wait_for_input([file.as_fd()], Duration::ZERO) == [true]
}

/// Waits up to `time` until any of the files can be read, and says of each whether it can.
pub(super) fn wait_for_input<'a>(
    files: impl IntoIterator<Item = BorrowedFd<'a>>,
    time: Duration,
) -> Vec<bool> {
    let mut polled: Vec<_> = files
        .into_iter()
        .map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN))
        .collect();
    let started = Instant::now();
    loop {
        // A time that is too long for the system is no limit at all.
        let timeout = Timespec::try_from(time.saturating_sub(started.elapsed())).ok();
        if poll(&mut polled, timeout.as_ref()) != Err(rustix::io::Errno::INTR) {
            return polled
                .iter()
                .map(|file| !file.revents().is_empty())
                .collect();
        }
    }
}

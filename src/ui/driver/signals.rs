//! Receives the signals that end or suspend the console, and sends those that suspend it.

use std::io;

use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};
use tokio::signal::unix::{self, SignalKind};

/// What a signal asks of the console.
pub enum SignalMeaning {
    Terminate,
    /// Ctrl-C or Ctrl-\ was pressed, which is meant for whichever program has the terminal.
    Interrupt,
    Suspend,
}

pub struct SignalListener {
    terminate: unix::Signal,
    hang_up: unix::Signal,
    interrupt: unix::Signal,
    quit: unix::Signal,
    suspend: unix::Signal,
}

impl SignalListener {
    pub fn new() -> io::Result<Self> {
        let listen = |signal: Signal| unix::signal(SignalKind::from_raw(signal.as_raw()));
        Ok(Self {
            terminate: listen(Signal::TERM)?,
            hang_up: listen(Signal::HUP)?,
            interrupt: listen(Signal::INT)?,
            quit: listen(Signal::QUIT)?,
            suspend: listen(Signal::TSTP)?,
        })
    }

    pub async fn next(&mut self) -> SignalMeaning {
        tokio::select! {
            _ = self.terminate.recv() => SignalMeaning::Terminate,
            _ = self.hang_up.recv() => SignalMeaning::Terminate,
            _ = self.interrupt.recv() => SignalMeaning::Interrupt,
            _ = self.quit.recv() => SignalMeaning::Interrupt,
            _ = self.suspend.recv() => SignalMeaning::Suspend,
        }
    }
}

/// Does what Ctrl-Z does outside raw mode. The whole group gets the signal, so that a wrapper
/// script stops too, and the console gets it as [`SignalMeaning::Suspend`].
pub fn suspend_process_group() -> io::Result<()> {
    Ok(kill_current_process_group(Signal::TSTP)?)
}

/// Stops this process. The call returns when the shell has resumed it.
pub fn stop_this_process() -> io::Result<()> {
    Ok(kill_process(getpid(), Signal::STOP)?)
}

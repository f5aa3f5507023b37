//! A program in a pseudo-terminal, with a model of its screen.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal, kill_process};

use super::{Ended, PATIENCE, Sandbox};

pub const ESC: &str = "\x1b";

pub struct Seen {
    pub parser: vt100::Parser,
    pub bytes: Vec<u8>,
    /// When the latest bytes came.
    pub at: Instant,
    closed: bool,
}

impl Seen {
    /// Output comes in pieces, and half a frame is no picture that anyone sees.
    fn is_between_frames(&self) -> bool {
        let mark = memchr::memmem::rfind(&self.bytes, b"\x1b[?2026");
        mark.is_none_or(|at| self.bytes.get(at + 7) == Some(&b'l'))
    }
}

pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    input: Arc<Mutex<Box<dyn Write + Send>>>,
    seen: Arc<(Mutex<Seen>, Condvar)>,
    pub started: Instant,
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

impl Pty {
    pub fn start(
        sandbox: &Sandbox,
        program: impl AsRef<OsStr>,
        args: &[&str],
        cols: u16,
        rows: u16,
    ) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&sandbox.repo);
        command.env_clear();
        sandbox
            .env
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let seen = Seen {
            parser: vt100::Parser::new(cells(rows), cells(cols), 0),
            bytes: vec![],
            at: Instant::now(),
            closed: false,
        };
        let seen = Arc::new((Mutex::new(seen), Condvar::new()));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        let input = Arc::new(Mutex::new(pair.master.take_writer().unwrap()));
        let replies = Arc::downgrade(&input);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let count = output.read(&mut buffer).unwrap_or(0);
                let at = Instant::now();
                // As every terminal does. A program that asks what it is would wait for the answer.
                if let Some(replies) = replies
                    .upgrade()
                    .filter(|_| buffer[..count].windows(3).any(|three| three == b"\x1b[c"))
                {
                    let _ = replies.lock().unwrap().write_all(b"\x1b[?62;22c");
                }
                let Ok(mut seen) = shared.0.lock() else {
                    return;
                };
                seen.parser.process(&buffer[..count]);
                seen.bytes.extend(&buffer[..count]);
                (seen.at, seen.closed) = (at, count == 0);
                shared.1.notify_all();
                if count == 0 {
                    return;
                }
            }
        });
        let started = Instant::now();
        let child = pair.slave.spawn_command(command).unwrap();
        Self {
            child,
            input,
            master: pair.master,
            seen,
            started,
        }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        let is_midway = |seen: &mut Seen| !seen.is_between_frames() && !seen.closed;
        self.seen
            .1
            .wait_timeout_while(self.seen.0.lock().unwrap(), PATIENCE, is_midway)
            .unwrap()
            .0
    }

    pub fn screen(&self) -> String {
        self.seen().parser.screen().contents()
    }

    /// Everything printed so far, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.seen().bytes).into_owned()
    }

    /// Returns when the output that made it hold came.
    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&Seen) -> bool) -> Instant {
        let (seen, _) = self
            .seen
            .1
            .wait_timeout_while(self.seen(), PATIENCE, |seen| {
                !(seen.closed || (seen.is_between_frames() && holds(seen)))
            })
            .unwrap();
        let (held, at) = (holds(&seen), seen.at);
        drop(seen);
        assert!(held, "never saw {what}. The screen:\n{}", self.screen());
        at
    }

    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&str) -> bool) -> Instant {
        self.wait_until(what, |seen| holds(&seen.parser.screen().contents()))
    }

    /// A decision's effect may show just before its dialog closes, while keys are still ignored.
    #[track_caller]
    pub fn see(&self, text: &str) -> Instant {
        self.wait(text, |screen| {
            screen.contains(text) && !screen.contains("Working…")
        })
    }

    #[track_caller]
    pub fn see_no(&self, text: &str) {
        self.wait(&format!("a screen without {text}"), |screen| {
            !screen.contains(text)
        });
    }

    /// Waits until the program prints the prompt, or ends.
    pub fn asks(&self, prompt: &str) -> bool {
        let asked = |seen: &Seen| seen.bytes.ends_with(prompt.as_bytes());
        self.wait_until(prompt, |seen| asked(seen) || seen.closed);
        asked(&self.seen())
    }

    pub fn send(&mut self, keys: &str) {
        self.input
            .lock()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
    }

    /// Sends keys, and waits for their effect.
    #[track_caller]
    pub fn press(&mut self, keys: &str, then: &str) {
        self.send(keys);
        self.see(then);
    }

    /// Opens a dialog, confirms it once it listens, and waits for the result.
    #[track_caller]
    pub fn confirm(&mut self, keys: &str, then: &str) {
        self.press(keys, "y confirm");
        self.press("y", then);
    }

    /// The row that the selection is on.
    pub fn selected(&self) -> String {
        self.screen()
            .lines()
            .find(|line| line.contains('▸'))
            .unwrap_or_default()
            .to_owned()
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.seen()
            .parser
            .screen_mut()
            .set_size(cells(rows), cells(cols));
        self.master
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// For after its end.
    pub fn was_killed(&mut self) -> bool {
        self.child.wait().unwrap().signal().is_some()
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let cooked = self.master.get_termios().is_some_and(|termios| {
            let wanted =
                (rustix::termios::LocalModes::ICANON | rustix::termios::LocalModes::ECHO).bits();
            termios.local_flags.bits() & wanted == wanted
        });
        let seen = self.seen();
        let screen = seen.parser.screen();
        cooked && !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
    }

    /// Waits for the program to end.
    pub fn end(&mut self) -> Ended {
        self.wait_until("the program's end", |seen| seen.closed);
        Ended {
            code: self.child.wait().unwrap().exit_code() as i32,
            text: self.output().replace('\r', ""),
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

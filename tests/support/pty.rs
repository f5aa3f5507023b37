//! A program in a pseudo-terminal, with a model of its screen.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::LocalModes;

use super::{Ended, PATIENCE, Sandbox};

pub const ESC: &str = "\x1b";

/// This holds all that the program has printed, and the screen that results from it.
pub struct Seen {
    pub parser: vt100::Parser,
    pub bytes: Vec<u8>,
    /// The latest bytes came at this time.
    pub at: Instant,
    closed: bool,
}

impl Seen {
    /// Returns whether the last frame is whole. Output comes in pieces, and a terminal never shows
    /// half a frame.
    fn is_between_frames(&self) -> bool {
        // The program ends this sequence with `h` before a frame, and with `l` after it.
        const FRAME_MARK: &[u8] = b"\x1b[?2026";
        let mark = memchr::memmem::rfind(&self.bytes, FRAME_MARK);
        mark.is_none_or(|start| self.bytes.get(start + FRAME_MARK.len()) == Some(&b'l'))
    }
}

type Input = Mutex<Box<dyn Write + Send>>;

/// A program runs in this pseudo-terminal, and is killed when it is dropped.
pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    input: Arc<Input>,
    seen: Arc<(Mutex<Seen>, Condvar)>,
    pub started: Instant,
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

/// Feeds the program's output to the model of the screen, until the program closes the terminal.
fn read_output(
    mut output: impl Read,
    replies: &Weak<Input>,
    (seen, changed): &(Mutex<Seen>, Condvar),
) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = output.read(&mut buffer).unwrap_or(0);
        let came_at = Instant::now();
        let bytes = &buffer[..count];

        // Every terminal says what it is when asked, so a program that asks waits for the answer.
        let asks = bytes.windows(3).any(|window| window == b"\x1b[c");
        if asks && let Some(replies) = replies.upgrade() {
            // The program may have ended since it asked.
            replies.lock().unwrap().write_all(b"\x1b[?62;22c").ok();
        }

        let Ok(mut seen) = seen.lock() else {
            return;
        };
        seen.parser.process(bytes);
        seen.bytes.extend(bytes);
        seen.at = came_at;
        seen.closed = bytes.is_empty();
        changed.notify_all();
        if seen.closed {
            return;
        }
    }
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
        for (name, value) in &sandbox.env {
            command.env(name, value);
        }
        let seen = Seen {
            parser: vt100::Parser::new(cells(rows), cells(cols), 0),
            bytes: vec![],
            at: Instant::now(),
            closed: false,
        };
        let seen = Arc::new((Mutex::new(seen), Condvar::new()));

        let output = pair.master.try_clone_reader().unwrap();
        let input = Arc::new(Mutex::new(pair.master.take_writer().unwrap()));
        let replies = Arc::downgrade(&input);
        let shared = seen.clone();
        std::thread::spawn(move || read_output(output, &replies, &shared));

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

    /// Waits until no frame is half drawn, and locks what has been seen.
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

    /// Returns everything printed so far, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.seen().bytes).into_owned()
    }

    /// Waits until `holds` is true, and returns the time at which the latest output came.
    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&Seen) -> bool) -> Instant {
        let (seen, _) = self
            .seen
            .1
            .wait_timeout_while(self.seen(), PATIENCE, |seen| {
                !(seen.closed || (seen.is_between_frames() && holds(seen)))
            })
            .unwrap();
        let held = holds(&seen);
        let at = seen.at;
        drop(seen);
        assert!(held, "never saw {what}. The screen:\n{}", self.screen());
        at
    }

    /// Waits until `holds` is true of the screen's text.
    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&str) -> bool) -> Instant {
        self.wait_until(what, |seen| holds(&seen.parser.screen().contents()))
    }

    /// Waits until the text is on screen and no decision is under way. A decision's effect may show
    /// just before its dialog closes, while keys are still ignored.
    #[track_caller]
    pub fn see(&self, text: &str) -> Instant {
        self.wait(text, |screen| {
            screen.contains(text) && !screen.contains("Working…")
        })
    }

    /// Waits until the text is not on screen.
    #[track_caller]
    pub fn see_no(&self, text: &str) {
        self.wait(&format!("a screen without {text}"), |screen| {
            !screen.contains(text)
        });
    }

    /// Waits until the program prints the prompt or ends, and returns whether it printed the
    /// prompt.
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

    /// Returns the row that the selection is on.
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

    /// Waits for the program to end, and returns whether a signal ended it.
    pub fn was_killed(&mut self) -> bool {
        self.child.wait().unwrap().signal().is_some()
    }

    /// Returns whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let cooked = self.master.get_termios().is_some_and(|termios| {
            let wanted = (LocalModes::ICANON | LocalModes::ECHO).bits();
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
            self.child.wait().ok();
        }
    }
}

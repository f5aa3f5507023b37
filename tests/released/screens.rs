//! What the console shows, in a small and in a large terminal.

use crate::fixture::{self, INTERRUPTED};
use crate::masks::{QUESTION_ID, assert_filtered, mask};
use crate::pages::{allow_pull_requests, ask_to_push};
use crate::support::{ESC, Pty, Sandbox, binary};

const SIZES: [(u16, u16); 2] = [(80, 24), (160, 45)];

/// What the console shows in place of something that it has yet to read.
const BUSY: [&str; 7] = [
    "reading…",
    "Reading…",
    "eading the diff…",
    "Reading the transcripts…",
    "Looking…",
    "Working…",
    "checking…",
];

/// A console on the release's fixture.
struct Tour {
    // The console ends before its sandbox is removed.
    console: Pty,
    sandbox: Sandbox,
    size: (u16, u16),
}

impl Tour {
    /// Starts the console, and waits until the header shows the spend, which is read apart.
    fn open(sandbox: Sandbox, args: &[&str], size: (u16, u16)) -> Self {
        let console = Pty::start(&sandbox, binary(), args, size.0, size.1);
        let mut tour = Self {
            console,
            sandbox,
            size,
        };
        tour.press("", "today $");
        tour
    }

    /// Starts the console on the list of runs, with a complete header.
    fn start(sandbox: Sandbox, args: &[&str], size: (u16, u16)) -> Self {
        let mut tour = Self::open(sandbox, args, size);
        // The digest is read apart from the runs too, and it adds to the header.
        tour.press("4", "To explain");
        tour.press("1", "[1 Runs");
        tour
    }

    /// `then` must be text that shows only once the keys have had their effect.
    #[track_caller]
    fn press(&mut self, keys: &str, then: &str) {
        self.console.send(keys);
        self.console.wait(then, |screen| {
            screen.contains(then) && !BUSY.iter().any(|text| screen.contains(text))
        });
    }

    #[track_caller]
    fn snapshot(&mut self, name: &str, keys: &str, then: &str) {
        self.press(keys, then);
        let screen = self.console.seen().parser.screen().clone();
        let (width, height) = self.size;
        let rows: Vec<_> = screen
            .rows(0, width)
            .map(|row| row.trim_end().to_owned())
            .collect();
        let text = mask(&self.sandbox, &rows.join("\n"));
        assert_filtered(
            &format!("screens/{name}_{width}x{height}"),
            &text,
            &[QUESTION_ID],
        );
    }

    #[track_caller]
    fn dialog(&mut self, name: &str, keys: &str, then: &str) {
        self.snapshot(&format!("dialog_{name}"), keys, then);
        self.leave("╭");
    }

    /// Presses Escape, and waits until the text is gone.
    #[track_caller]
    fn leave(&mut self, text: &str) {
        self.console.send(ESC);
        self.console.see_no(text);
    }

    /// Filters the list down to the rows that hold this word.
    #[track_caller]
    fn select(&mut self, word: &str) {
        if self.console.screen().contains("clear filter") {
            self.leave("clear filter");
        }
        self.press(&format!("/{word}\r"), "clear filter");
    }
}

fn in_each_size(visit: impl Fn(&mut Tour)) {
    for size in SIZES {
        let sandbox = fixture::release();
        allow_pull_requests(&sandbox);
        visit(&mut Tour::start(sandbox, &[], size));
    }
}

#[test]
fn the_six_screens() {
    in_each_size(|tour| {
        tour.snapshot("runs", "", "In the last");
        tour.snapshot("gates", "2", "[2 Gates");
        tour.snapshot("budget", "3", "in the last hour");
        tour.snapshot("digest", "4", "To explain");
        tour.snapshot("history_timeline", "5", "[Timeline");
        tour.snapshot("history_moment", "\r", "esc back");
        tour.leave("esc back");
        tour.snapshot("history_trends", "l", "[Trends");
        tour.snapshot("history_readings", "l", "[Readings");
        tour.snapshot("history_calibration", "l", "[Calibration");
        tour.snapshot("queue", "6", "The queue is empty.");
    });
}

#[test]
fn the_views_over_the_list() {
    in_each_size(|tour| {
        for (name, key, then) in [
            ("meanwhile", "W", "New gates"),
            ("schedules", "S", "Schedules ─"),
            ("problems", "!", "Every file was read."),
            ("help", "?", "esc back"),
        ] {
            tour.snapshot(name, key, then);
            tour.leave("esc back");
        }
        tour.snapshot("help_end", "?G", "side by side");
        tour.leave("esc back");
        tour.snapshot("filter", "/halted", "Runs /halted");
    });
}

#[test]
fn the_quiz() {
    for size in SIZES {
        let sandbox = fixture::release();
        allow_pull_requests(&sandbox);
        // Pressing `4` shows the last reading while a new one runs, and the new one would count an
        // answer that overtook it. A console that opens on the digest reads it only once, so its
        // list shows that no reading is under way.
        let mut tour = Tour::open(sandbox, &["digest"], size);
        tour.press("", "To explain");
        tour.snapshot("quiz_with_a_stored_draft", "\r", "Half an answer");
        tour.snapshot("quiz_comparison", "\r", "m missed");
    }
}

#[test]
fn the_tabs_of_a_run() {
    in_each_size(|tour| {
        for (name, word) in [("driven", "LOOP-63"), ("watched", "LOOP-01")] {
            tour.select(word);
            tour.snapshot(&format!("{name}_overview"), "\r", "[Overview");
            for tab in ["Nodes", "Findings", "Trace", "Files"] {
                tour.snapshot(
                    &format!("{name}_{}", tab.to_lowercase()),
                    "l",
                    &format!("[{tab}"),
                );
            }
            tour.leave("esc back");
        }
        tour.press("\r", "[Overview");
        tour.snapshot("report", "\r", "score: 0.9");
    });
}

#[test]
fn runs_in_other_states() {
    in_each_size(|tour| {
        for (name, word) in [
            ("parallel", "LOOP-62"),
            ("rlcr", "rlcr"),
            ("interrupted", INTERRUPTED),
        ] {
            tour.select(word);
            tour.snapshot(&format!("{name}_overview"), "\r", "[Overview");
            tour.leave("esc back");
        }
        tour.snapshot("output", "o", "thinking");
    });
}

#[test]
fn a_brief_and_its_diff() {
    in_each_size(|tour| {
        tour.press("2", "[2 Gates");
        tour.select("LOOP-63");
        tour.press("\r", "esc back");
        tour.snapshot("brief", "g", "files of the runs' own");
        tour.snapshot("diff", "d", "V seen");
        tour.leave("V seen");
        tour.leave("esc back");
        tour.select("loop/fix");
        tour.snapshot("diff_at_a_weakened_test", "w", "V seen");
    });
}

#[test]
fn the_dialogs_of_a_merge_gate() {
    in_each_size(|tour| {
        tour.select("LOOP-62");
        tour.snapshot("dialog_approve", "a", "y confirm");
        tour.dialog("approve_with_a_note", "m", "A note for the journal");
        tour.dialog("pull_request", "p", "y confirm");
        tour.dialog("reject", "x", "enter confirm");
        tour.dialog("dismiss", "z", "y confirm");
        tour.dialog("check", "c", "y confirm");
        tour.dialog("send_back", "r", "enter confirm");
        tour.snapshot("dialog_rollback_chooser", "b", "Pick the last commit");
        tour.dialog("rollback", "jjj\r", "y confirm");
        tour.dialog("undo", "u", "y confirm");
    });
}

#[test]
fn the_dialogs_of_other_gates() {
    in_each_size(|tour| {
        tour.select("LOOP-64");
        tour.dialog("resume", "r", "enter confirm");
        tour.snapshot("dialog_defer_chooser", "f", "Defer which finding?");
        tour.dialog("defer", "\r", "enter confirm");
        for (name, word, key, then) in [
            ("accept_limit", "LOOP-65", "a", " confirm"),
            ("approve_step", "LOOP-67", "a", " confirm"),
            ("raise_cap", "LOOP-69", "a", "enter confirm"),
            ("stop", "LOOP-71", "s", "y confirm"),
            ("note", "LOOP-71", "m", "enter confirm"),
            ("resume_watched", "LOOP-02", "r", "enter confirm"),
        ] {
            tour.select(word);
            tour.dialog(name, key, then);
        }
    });
}

#[test]
fn the_launcher_and_the_palette() {
    in_each_size(|tour| {
        tour.dialog("palette", ":", "enter run");
        tour.snapshot("launcher_list", "n", "LOOP-51");
        tour.press("51\r", "what it should do this time");
        tour.snapshot(
            "launcher_form",
            "An empty cart shows a negative total",
            "negative total",
        );
    });
}

#[test]
fn several_repositories() {
    for size in SIZES {
        let sandbox = fixture::release();
        sandbox.git(
            "init -q -b main ../billing && git -C ../billing commit -q --allow-empty -m Start",
        );
        let mut tour = Tour::start(sandbox, &[".", "../billing"], size);
        tour.snapshot("two_repositories", "", "In the last");
        tour.dialog("repository_picker", "R", "enter choose");
        // This repository has no remote, so it cannot get a pull request.
        tour.select("LOOP-62");
        tour.dialog("refusal", "p", "Not done");
    }
}

#[test]
fn a_live_question() {
    for size in SIZES {
        let sandbox = fixture::empty_sandbox().initialised("");
        let mut tour = Tour::start(sandbox, &[], size);
        let _hook = ask_to_push(&tour.sandbox);
        tour.press("2", "A allow for run");
        tour.dialog("allow_for_run", "A", "y confirm");
    }
}

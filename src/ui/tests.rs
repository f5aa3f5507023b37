//! Tests the app's update against sequences of keys, pauses and window sizes.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use fs_err as fs;
use proptest::collection::vec;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use proptest::{prop_assert, proptest};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use super::app::App;
use super::dialogs::Dialog;
use super::keys::Keymap;
use super::message::{BlockingTask, DialogContent, DialogQuery, Effect, Msg};
use super::shared::{Clock, IndexedBoard, Shared};
use super::theme::Theme;
use crate::actions::{self, Done};
use crate::board::{self, Project};
use crate::clock;
use crate::config::{Config, Settings};
use crate::model::{Board, RepoIndex};

/// Makes the folder of a run, with these files in it.
fn write_run(root: &Path, name: &str, files: &[(&str, &str)]) {
    let run_dir = root.join("_loopstate/LOOP-01").join(name);
    fs::create_dir_all(&run_dir).unwrap();
    for (file_name, text) in files {
        fs::write(run_dir.join(file_name), text).unwrap();
    }
}

fn open_project(root: &Path) -> Project {
    // With a command set, planning a resume never looks for a real agent.
    let settings = Settings {
        resume_command: toml::Value::from("sh").try_into().ok(),
        ..Settings::default()
    };
    let config = Config {
        settings,
        ..Config::read(root.into(), root.into(), None).unwrap()
    };
    Project::open(RepoIndex(0), root, Arc::new(config)).unwrap()
}

/// A console on a folder with two halted runs. Its clock moves only when keys are typed.
struct TestConsole {
    app: App,
    clock: Clock,
    project: Project,
    /// The note of each decision that has been confirmed.
    confirmed_notes: Vec<String>,
    _folder: tempfile::TempDir,
}

impl TestConsole {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a1", "漢字2"] {
            let report = "## Verdict: HALTED\n- F-1 HIGH: a leak\n";
            let files = [
                ("AUDIT-ARTIFACT.md", report),
                ("node-1.json", "{\"confidence\": 0.5}"),
            ];
            write_run(folder.path(), name, &files);
        }
        let project = open_project(folder.path());
        let board = board::read(std::slice::from_ref(&project));

        let clock = Clock {
            wall: clock::now(),
            instant: Instant::now(),
        };
        let keymap = Keymap::new(&Default::default()).unwrap();
        let mut console = Self {
            app: App::new(Shared::new(keymap, Size::new(80, 24), clock)),
            clock,
            project,
            confirmed_notes: vec![],
            _folder: folder,
        };
        let indexed = IndexedBoard::new(board, &IndexedBoard::default(), clock.wall);
        console.send(Msg::Board(indexed));
        console
    }

    /// Updates the app, and then sends it the replies to its tasks.
    fn send(&mut self, msg: Msg) {
        for effect in self.app.update(msg, self.clock) {
            if let Effect::Spawn(repo, task) = effect
                && let Some(reply) = self.reply_to(*task, repo)
            {
                self.send(reply);
            }
        }
    }

    /// Makes plans and reads files for real, but only takes note of a plan that is confirmed.
    fn reply_to(&mut self, task: BlockingTask, repo: RepoIndex) -> Option<Msg> {
        match task {
            BlockingTask::LoadDialog(
                ticket,
                board,
                DialogQuery::Plan(request) | DialogQuery::FreshPlan(request),
            ) => {
                let plan = actions::prepare(&self.project, &board, request).map(Box::new);
                Some(Msg::DialogLoaded(ticket, DialogContent::Plan(repo, plan)))
            }
            BlockingTask::LoadText(run, source) => {
                let text = self.project.text(&run.place, &source.file);
                Some(Msg::TextLoaded(source, text))
            }
            BlockingTask::CarryOut(_, consent) => {
                self.confirmed_notes.push(consent.note);
                Some(Msg::CarriedOut(repo, Ok(Done::from(String::new()))))
            }
            _ => None,
        }
    }

    /// Presses each key this long after the one before.
    fn type_every(&mut self, millis: u64, keys: &str) {
        for key in keys.chars() {
            self.clock.instant += Duration::from_millis(millis);
            let code = match key {
                '\r' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                _ => KeyCode::Char(key),
            };
            self.send(Msg::Key(KeyEvent::from(code)));
        }
    }

    fn is_asking_to_confirm(&self) -> bool {
        matches!(self.app.dialog(), Some(Dialog::Confirm(_)))
    }
}

#[test]
fn a_held_key_confirms_nothing_even_after_its_first_pause() {
    for (opening_keys, held_key) in [("z", "y"), (":resume", "\r")] {
        let mut console = TestConsole::new();
        console.type_every(100, opening_keys);
        console.type_every(100, held_key);
        console.type_every(600, held_key);
        console.type_every(30, &held_key.repeat(100));
        assert!(console.confirmed_notes.is_empty(), "{opening_keys}");

        console.type_every(1_000, held_key);
        assert_eq!(console.confirmed_notes, [""]);
    }
}

#[test]
fn typing_meant_for_another_window_confirms_nothing() {
    let mut console = TestConsole::new();
    console.type_every(120, "zap it today");
    assert!(console.confirmed_notes.is_empty());
    assert!(console.is_asking_to_confirm());
}

#[test]
fn no_word_confirms_at_any_speed() {
    // `z` opens a dialog here as `a` does at a merge gate.
    let words = [
        "zlwzys",
        "zny",
        "znywzy",
        "zrmy",
        "stzy",
        "okzy",
        "dzy",
        "z yezr",
        "flzky",
        "zgy",
        "zmy\r",
        "zm I right\r",
        "text me\r",
        "it is rezdy\r",
        "sorry\rwrong window\r",
    ];
    for millis in [30, 120, 400, 700] {
        for word in words {
            let mut console = TestConsole::new();
            console.type_every(millis, word);
            assert!(
                console.confirmed_notes.is_empty(),
                "{word:?} at {millis} ms"
            );
        }
    }
}

#[test]
fn a_note_that_was_typed_blind_needs_a_second_enter() {
    let mut console = TestConsole::new();
    console.type_every(120, "ready\r");
    assert!(console.confirmed_notes.is_empty());
    console.type_every(1_000, "\r");
    assert_eq!(console.confirmed_notes, ["eady"]);
}

#[test]
fn a_stray_letter_outlasts_any_wait() {
    let mut console = TestConsole::new();
    console.type_every(5_000, "zwyny");
    assert!(console.confirmed_notes.is_empty());
    console.type_every(400, "\x1bjkzjky");
    assert_eq!(console.confirmed_notes, [""]);
}

#[test]
fn nothing_is_confirmed_in_a_window_without_room_for_the_brief() {
    for size in [Size::new(30, 8), Size::new(40, 10)] {
        let mut console = TestConsole::new();
        console.send(Msg::Resize(size));
        console.type_every(1_000, "zy");
        assert!(console.confirmed_notes.is_empty(), "{size}");
    }
}

#[test]
fn holding_the_key_that_opens_a_note_does_not_fill_it() {
    let mut console = TestConsole::new();
    console.type_every(500, "rr");
    console.type_every(30, "rrrrrr");
    console.type_every(400, "retry\r");
    assert_eq!(console.confirmed_notes, ["retry"]);
}

#[test]
fn the_filter_finds_the_same_runs_whatever_was_shown_before() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["1-ant", "2-bee", "3-cat"] {
        write_run(folder.path(), name, &[("node-1.json", "{}")]);
    }
    let all_runs = board::read(&[open_project(folder.path())]).runs;

    let now = clock::now();
    let mut indexed = IndexedBoard::default();
    for order in [&[1, 2][..], &[0, 1, 2], &[1, 0, 2], &[2], &[]] {
        let board = Board {
            runs: order.iter().map(|index| all_runs[*index].clone()).collect(),
            ..Board::default()
        };
        indexed = IndexedBoard::new(board, &indexed, now);
        for (row, index) in order.iter().enumerate() {
            let name = all_runs[*index].id().name();
            assert_eq!(indexed.run_index.search(name), [row]);
        }
    }
}

/// A pattern for one key. Enter is in it three times, so that it comes up more often.
const ANY_KEY: &str = "[axzrumyn\r\r\r\x1b/:?!12jklhgGJK 漢]";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        cases: 100,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_deliberate_y_or_enter_decides_and_any_state_can_be_drawn(
        steps in vec((ANY_KEY, 0..500_u64, 1..140_u16, 1..40_u16), 1..60)
    ) {
        let mut console = TestConsole::new();
        let theme = Theme::load("dark", Path::new("/nonexistent")).unwrap();
        // How long the confirming dialog has been open, while there is one.
        let mut open_millis = None;
        for (key, pause_millis, width, height) in steps {
            let confirmed_before = console.confirmed_notes.len();
            console.type_every(pause_millis, &key);
            let waited_millis = open_millis.map(|millis| millis + pause_millis);
            if console.confirmed_notes.len() > confirmed_before {
                prop_assert!(matches!(&*key, "y" | "\r") && waited_millis >= Some(300));
            }
            open_millis = console.is_asking_to_confirm().then(|| waited_millis.unwrap_or(0));

            console.send(Msg::Resize(Size::new(width, height)));
            console.app.draw(&theme, &mut Buffer::empty(Rect::new(0, 0, width, height)));
        }
    }
}

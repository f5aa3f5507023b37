//! The update function against any order of keys, pauses and sizes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use proptest::prelude::*;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::dialog::Dialog;
use super::*;
use crate::actions::Done;
use crate::board;
use crate::config::Settings;
use crate::model::Board;

/// A console on a folder with two halted runs, whose clock moves only when told to.
struct Session {
    app: App,
    clock: Clock,
    project: Project,
    /// The notes of the decisions that were confirmed.
    confirmed: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Session {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for run in ["a1", "漢字2"] {
            let run = folder.path().join("_loopstate/LOOP-01").join(run);
            std::fs::create_dir_all(&run).unwrap();
            std::fs::write(
                run.join("AUDIT-ARTIFACT.md"),
                "## Verdict: HALTED\n- F-1 HIGH: a leak\n",
            )
            .unwrap();
            std::fs::write(run.join("node-1.json"), "{\"confidence\": 0.5}").unwrap();
        }
        // With a command set, planning a resume never looks for a real agent.
        let settings = Settings {
            resume_command: toml::Value::from("sh").try_into().ok(),
            ..Settings::default()
        };
        let config = Config {
            settings,
            ..Config::read(folder.path().into(), folder.path().into(), None).expect("no settings")
        };
        let project = Project::open(RepoIndex(0), folder.path(), Arc::new(config)).unwrap();
        let clock = Clock {
            wall: crate::clock::now(),
            instant: Instant::now(),
        };
        let app = App::new(
            Keymap::new(&Default::default()).unwrap(),
            (80, 24).into(),
            clock,
            None,
        );
        let mut session = Self {
            app,
            clock,
            project,
            confirmed: vec![],
            _folder: folder,
        };
        session.send(Msg::Board(Shown::new(
            board::read(std::slice::from_ref(&session.project)),
            &Shown::default(),
            clock.wall,
        )));
        session
    }

    fn send(&mut self, msg: Msg) {
        for effect in self.app.update(msg, self.clock) {
            let reply = match effect {
                Effect::Prepare(question, board, repo, request) => Msg::Planned(
                    question,
                    repo,
                    actions::prepare(&self.project, &board, request).map(Box::new),
                ),
                Effect::LoadText(run, source) => {
                    Msg::Text(source.clone(), self.project.text(&run.place, &source.file))
                }
                Effect::CarryOut(repo, _, consent) => {
                    self.confirmed.push(consent.note);
                    Msg::Done(repo, Ok(Done::from(String::new())))
                }
                _ => continue,
            };
            self.send(reply);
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
}

#[test]
fn a_held_key_confirms_nothing_even_after_its_first_pause() {
    for (truncate, held) in [("z", "y"), (":resume", "\r")] {
        let mut session = Session::new();
        session.type_every(100, truncate);
        session.type_every(100, held);
        session.type_every(600, held);
        session.type_every(30, &held.repeat(100));
        assert!(session.confirmed.is_empty(), "{truncate}");
        session.type_every(1_000, held);
        assert_eq!(session.confirmed, [""]);
    }
}

#[test]
fn typing_meant_for_another_window_confirms_nothing() {
    let mut session = Session::new();
    session.type_every(120, "zap it today");
    assert!(session.confirmed.is_empty() && matches!(session.app.dialog, Some(Dialog::Confirm(_))));
}

#[test]
fn holding_the_key_that_opens_a_note_does_not_fill_it() {
    let mut session = Session::new();
    session.type_every(500, "rr");
    session.type_every(30, "rrrrrr");
    session.type_every(400, "retry\r");
    assert_eq!(session.confirmed, ["retry"]);
}

#[test]
fn the_filter_finds_the_same_runs_whatever_was_shown_before() {
    let (folder, now) = (tempfile::tempdir().expect("a folder"), crate::clock::now());
    for name in ["1-ant", "2-bee", "3-cat"] {
        let run = folder.path().join("_loopstate/LOOP-01").join(name);
        std::fs::create_dir_all(&run)
            .and_then(|()| std::fs::write(run.join("node-1.json"), "{}"))
            .expect("a run");
    }
    let config = Config::read(folder.path().into(), folder.path().into(), None).expect("settings");
    let all = board::read(&[
        Project::open(RepoIndex::default(), folder.path(), config.into()).expect("a project"),
    ])
    .runs;
    let board = |order: &[usize]| Board {
        runs: order.iter().map(|at| all[*at].clone()).collect(),
        ..Board::default()
    };
    let mut last = Shown::default();
    for order in [&[1, 2][..], &[0, 1, 2], &[1, 0, 2], &[2], &[]] {
        last = Shown::new(board(order), &last, now);
        for (row, at) in order.iter().enumerate() {
            assert_eq!(last.runs.matching(all[*at].id().name()), [row]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_a_deliberate_y_or_enter_decides_and_any_state_can_be_drawn(
        steps in prop::collection::vec(("[axzrumyn\r\r\r\x1b/:?!12jklhgGJK 漢]", 0..500_u64, 1..140_u16, 1..40_u16), 1..60)
    ) {
        let (mut session, theme) = (Session::new(), Theme::load("dark", "/nonexistent".as_ref()).unwrap());
        let mut open_for = None;
        for (key, pause, width, height) in steps {
            let before = session.confirmed.len();
            session.type_every(pause, &key);
            let waited = open_for.map(|millis| millis + pause);
            if session.confirmed.len() > before {
                prop_assert!(matches!(&*key, "y" | "\r") && waited >= Some(300));
            }
            open_for = matches!(session.app.dialog, Some(Dialog::Confirm(_))).then(|| waited.unwrap_or(0));
            session.send(Msg::Resize((width, height).into()));
            draw::draw(&session.app, &theme, &mut Buffer::empty(Rect::new(0, 0, width, height)));
        }
    }
}

//! Dialogs, and the guard that keeps an accident from confirming one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{TextArea, WrapMode};

use super::keys::{self, Binding, Key};
use super::launcher::Launcher;
use super::scroll::{Cursor, Pager};
use crate::actions::{Consent, Note, Plan, Request};
use crate::model::is_unsafe;
use crate::model::{Merge, RepoIndex, Run};
use crate::pages::{Page, Role, Row};
use crate::rules::rollback::Line;

/// Nobody has read a dialog sooner than this.
pub const ARMING: Duration = Duration::from_millis(300);
/// A held key starts to repeat within this long.
const FIRST_REPEAT: Duration = Duration::from_millis(750);
/// And then repeats faster than anyone types one letter twice.
const REPEAT: Duration = Duration::from_millis(90);

/// The last key, and when it came.
pub type Press = (Key, Instant);

#[derive(Debug)]
pub enum Dialog {
    Filter(Input),
    Palette(Input, Cursor),
    /// A plan is being made. Its reply carries this number.
    Preparing(u64),
    Pick(Pick),
    Choose(Choose),
    Launch(Box<Launcher>),
    Confirm(Box<Confirm>),
    Working(String),
    Message(Message),
}

#[derive(Debug)]
pub struct Pick {
    pub run: Arc<Run>,
    pub work: Merge,
    pub line: Line,
    pub cursor: Cursor,
}

#[derive(Debug)]
pub struct Choose {
    pub title: &'static str,
    pub options: Vec<(Row, Choice)>,
    pub cursor: Cursor,
}

#[derive(Debug)]
pub enum Choice {
    Request(RepoIndex, Request),
    Repository(Option<RepoIndex>),
}

#[derive(Debug)]
pub struct Message {
    pub title: String,
    pub parts: Vec<(String, Role)>,
    pub pager: Pager,
}

impl Dialog {
    pub fn message(title: &str, parts: Vec<(String, Role)>) -> Self {
        Self::Message(Message {
            title: title.into(),
            parts,
            pager: Pager::default(),
        })
    }

    pub fn error(error: crate::Error) -> Self {
        let hint = error.hint.map(|hint| (sentence(&hint), Role::Text));
        Self::message(
            "Not done",
            [(error.cause, Role::Bad)].into_iter().chain(hint).collect(),
        )
    }
}

fn sentence(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    format!("{}{rest}.", first.to_uppercase())
}

pub fn fill_message(page: &mut Page, parts: &[(String, Role)]) {
    for (text, role) in parts {
        page.gap();
        page.text(text, *role);
    }
}

/// The actions whose names or descriptions hold every typed word, those named so first.
pub fn palette(typed: &str) -> Vec<&'static Binding> {
    let typed = typed.to_lowercase();
    let holds = |text: &str| typed.split_whitespace().all(|word| text.contains(word));
    let mut found: Vec<_> = keys::bindings()
        .filter(|own| holds(&format!("{} {}", own.name, own.help.to_lowercase())))
        .collect();
    found.sort_by_key(|own| (own.name != typed.trim(), !holds(own.name)));
    found
}

/// A text area.
#[derive(Debug)]
pub struct Input(pub Box<TextArea<'static>>);

impl Input {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.insert_str(text);
        Self(area.into())
    }

    pub fn wrapping(text: &str) -> Self {
        let mut input = Self::new(text);
        input.0.set_wrap_mode(WrapMode::WordOrGlyph);
        input
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    pub fn key(&mut self, event: KeyEvent) {
        match event.code {
            KeyCode::Char('u') if event.modifiers == KeyModifiers::CONTROL => {
                drop(self.0.delete_line_by_head())
            }
            KeyCode::Char(c) if is_unsafe(c) => {}
            KeyCode::Tab | KeyCode::Enter => {}
            _ => drop(self.0.input(event)),
        }
    }

    /// Pasted text is only ever text: a line break in it submits nothing.
    pub fn paste(&mut self, text: &str) {
        self.0
            .insert_str(text.replace(['\r', '\n', '\t'], " ").replace(is_unsafe, ""));
    }
}

#[derive(Debug)]
pub struct Confirm {
    pub repo: RepoIndex,
    pub plan: Arc<Plan>,
    /// Why the plan is being shown again, or what is still missing.
    pub notice: Option<String>,
    pub pager: Pager,
    pub note: Option<Input>,
    /// The second step of a production gate, once the first has been taken.
    pub name: Option<Input>,
    pub armed_at: Instant,
    /// The key that opened the dialog, until another is pressed.
    opener: Option<Key>,
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    Undecided,
    Cancelled,
    Confirmed(Consent),
}

impl Confirm {
    pub fn new(
        repo: RepoIndex,
        plan: Plan,
        notice: Option<String>,
        note: &str,
        last: Option<Press>,
        now: Instant,
    ) -> Self {
        let note = (plan.note != Note::NotAsked || !note.is_empty()).then(|| Input::wrapping(note));
        Self {
            repo,
            plan: plan.into(),
            notice,
            pager: Pager::default(),
            note,
            name: None,
            armed_at: now + ARMING,
            opener: last.map(|(key, _)| key),
        }
    }

    /// The text area that has the cursor.
    pub fn input(&self) -> Option<&Input> {
        self.name.as_ref().or(self.note.as_ref())
    }

    /// Whether `m` adds a note, which only a decision has a place for.
    pub fn takes_note(&self) -> bool {
        self.plan.needs_person()
    }

    fn confirm(&mut self) -> Reply {
        let text = |input: &Option<Input>| input.as_ref().map(Input::text).unwrap_or_default();
        let consent = Consent {
            note: text(&self.note),
            name: text(&self.name),
        };
        if self.plan.is_named_by(&consent.name) {
            return Reply::Confirmed(consent);
        }
        self.notice = self
            .name
            .is_some()
            .then(|| "That is not the run's name.".into());
        self.name.get_or_insert_with(|| Input::new(""));
        Reply::Undecided
    }

    pub fn key(
        &mut self,
        event: KeyEvent,
        movement: Option<keys::Action>,
        last: Option<Press>,
        now: Instant,
    ) -> Reply {
        let key = Key::from(event);
        let repeats_within = |span| last.is_some_and(|(own, at)| own == key && now - at < span);
        let is_deliberate = now >= self.armed_at && !repeats_within(FIRST_REPEAT);
        self.opener = self.opener.filter(|opener| *opener == key);
        let is_plain = key.modifiers.is_empty();
        let takes_note = self.takes_note();
        match (self.name.as_mut().or(self.note.as_mut()), key.code) {
            (_, KeyCode::Esc) | (None, KeyCode::Char('n' | 'q')) => return Reply::Cancelled,
            (None, KeyCode::Char('y')) if is_plain && is_deliberate => return self.confirm(),
            (None, KeyCode::Char('m')) if is_deliberate && takes_note => {
                self.note = Some(Input::wrapping(""))
            }
            (None, _) if movement.is_some_and(|action| self.pager.scroll(action)) => {}
            // Stray keys are typing meant for something else, in which a `y` may well follow.
            (None, _) => self.armed_at = self.armed_at.max(now + ARMING),
            (Some(note), KeyCode::Enter) if key.modifiers == KeyModifiers::ALT => {
                note.0.insert_newline()
            }
            (Some(note), KeyCode::Enter) if is_deliberate => match (self.plan.note, note.text()) {
                (Note::Required(_), text) if text.trim().is_empty() => {
                    self.notice = Some(
                        if takes_note && !self.plan.wants_amount() {
                            "A reason is needed."
                        } else {
                            "Type something first."
                        }
                        .into(),
                    )
                }
                _ => return self.confirm(),
            },
            (Some(_), KeyCode::PageUp | KeyCode::PageDown | KeyCode::Up | KeyCode::Down)
                if movement.is_some_and(|action| self.pager.scroll(action)) => {}
            (Some(note), KeyCode::Char(c)) if self.opener.is_some() && repeats_within(REPEAT) => {
                if note.text().chars().all(|own| own == c) {
                    note.0.clear();
                }
            }
            (Some(note), _) => note.key(event),
        }
        Reply::Undecided
    }
}

//! The dialog that starts a run: pick a loop, then fill in its form.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::dialog::Input;
use super::keys::Action;
use super::scroll::{Cursor, Pager, moved};
use crate::actions::check::{CheckReport, Trial};
use crate::actions::start::Offer;
use crate::kernel::check::ProjectCommands;
use crate::model::{LoopDef, RepoIndex, RunRequest};
use crate::pages::{Page, Role, launch, span};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    Task,
    Goal,
    Agent,
    From,
    Setup,
    Check,
    Cap,
}

impl Field {
    pub const ALL: [Self; 7] = [
        Self::Task,
        Self::Goal,
        Self::Agent,
        Self::From,
        Self::Setup,
        Self::Check,
        Self::Cap,
    ];

    /// Its label, and what stands in it while it is empty.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Task => ("Task", "what it should do this time"),
            Self::Goal => (
                "Goal",
                "optional: a judge must find it met, or the loop goes round again",
            ),
            Self::Agent => ("Agent", "none is set up"),
            Self::From => ("From", "the base"),
            Self::Setup => ("Setup", "optional: prepares a fresh worktree"),
            Self::Check => (
                "Check",
                "must exit with 0; without one, a pass is qualified",
            ),
            Self::Cap => ("Cap $", "the most that it may spend"),
        }
    }

    pub fn rows(self) -> usize {
        if self == Self::Task { 3 } else { 1 }
    }
}

#[derive(Debug)]
pub struct Launcher {
    pub repo: RepoIndex,
    pub offer: Offer,
    pub filter: Input,
    pub cursor: Cursor,
    pub chosen: Option<Arc<LoopDef>>,
    /// One for each `Field`.
    pub inputs: [Input; 7],
    pub focus: Field,
    pub agent: usize,
    /// The last trial, and its result once that has come.
    pub trial: Option<(Trial, Option<Result<CheckReport>>)>,
    pub refusal: Option<Error>,
    /// What stands below the list or the form.
    pub pager: Pager,
}

pub enum Reply {
    Undecided,
    Closed,
    Try(Trial),
    Start(RunRequest),
}

impl Launcher {
    /// What was typed in an earlier one that started nothing is kept.
    pub fn new(repo: RepoIndex, offer: Offer, earlier: Option<&Self>) -> Self {
        let ProjectCommands { setup, checks } = &offer.known.commands;
        let inputs = Field::ALL.map(|field| match field {
            Field::Task => Input::wrapping(
                &earlier
                    .map(|earlier| earlier.text(field))
                    .unwrap_or_default(),
            ),
            Field::Goal => Input::new(
                &earlier
                    .map(|earlier| earlier.text(field))
                    .unwrap_or_default(),
            ),
            Field::Agent => Input::new(""),
            Field::From => Input::new(&offer.from),
            Field::Setup => Input::new(setup.as_deref().unwrap_or_default()),
            Field::Check => Input::new(&checks.join(" && ")),
            Field::Cap => Input::new(&offer.cap.usd().to_string()),
        });
        let (cursor, pager) = Default::default();
        Self {
            repo,
            offer,
            filter: Input::new(""),
            cursor,
            chosen: None,
            inputs,
            focus: Field::Task,
            agent: 0,
            trial: None,
            refusal: None,
            pager,
        }
    }

    pub fn text(&self, field: Field) -> String {
        self.inputs[field as usize].text().trim().to_owned()
    }

    /// The loops whose id, title or description hold every typed word.
    pub fn matching(&self) -> Vec<&Arc<LoopDef>> {
        let typed = self.filter.text().to_lowercase();
        let holds = |text: String| {
            typed
                .split_whitespace()
                .all(|word| text.to_lowercase().contains(word))
        };
        let mut found: Vec<_> = self
            .offer
            .loops
            .iter()
            .filter(|own| holds(format!("{} {} {}", own.id, own.title, own.description)))
            .collect();
        found.sort_by_key(|own| !holds(format!("{} {}", own.id, own.title)));
        found
    }

    pub fn paste(&mut self, text: &str) {
        if self.chosen.is_some() {
            &mut self.inputs[self.focus as usize]
        } else {
            &mut self.filter
        }
        .paste(text);
        self.pager.is_stale = true;
    }

    pub fn key(&mut self, event: KeyEvent) -> Reply {
        self.pager.is_stale = true;
        let Some(chosen) = &self.chosen else {
            return self.list_key(event);
        };
        let step = |by: usize| Field::ALL[(self.focus as usize + by) % Field::ALL.len()];
        let agents = self.offer.agents.len().max(1);
        match (event.code, event.modifiers, self.focus) {
            (KeyCode::Esc, ..) => (self.chosen, self.refusal) = (None, None),
            (KeyCode::Enter, KeyModifiers::ALT, Field::Task) => {
                self.inputs[Field::Task as usize].0.insert_newline()
            }
            (KeyCode::Enter, ..) => return Reply::Start(self.request(chosen)),
            (KeyCode::Char('t'), KeyModifiers::CONTROL, _) => return self.try_out(),
            (KeyCode::Tab | KeyCode::Down, ..) => self.focus = step(1),
            (KeyCode::BackTab | KeyCode::Up, ..) => self.focus = step(Field::ALL.len() - 1),
            (KeyCode::PageDown, ..) => drop(self.pager.scroll(Action::PageDown)),
            (KeyCode::PageUp, ..) => drop(self.pager.scroll(Action::PageUp)),
            (KeyCode::Left, _, Field::Agent) => self.agent = (self.agent + agents - 1) % agents,
            (KeyCode::Right | KeyCode::Char(' '), _, Field::Agent) => {
                self.agent = (self.agent + 1) % agents
            }
            (.., Field::Agent) => {}
            (.., field) => self.inputs[field as usize].key(event),
        }
        Reply::Undecided
    }

    fn list_key(&mut self, event: KeyEvent) -> Reply {
        let last = self.matching().len().saturating_sub(1);
        let mut go = |action| self.cursor.at = moved(action, self.cursor.at, last, 1).unwrap_or(0);
        match event.code {
            KeyCode::Esc => return Reply::Closed,
            KeyCode::Down | KeyCode::Tab => go(Action::Down),
            KeyCode::Up | KeyCode::BackTab => go(Action::Up),
            KeyCode::Enter => self.chosen = self.matching().get(self.cursor.at).copied().cloned(),
            _ => {
                self.filter.key(event);
                self.cursor = Cursor::default();
            }
        }
        Reply::Undecided
    }

    fn request(&self, chosen: &LoopDef) -> RunRequest {
        RunRequest {
            name: chosen.id.clone(),
            task: self.text(Field::Task),
            goal: Some(self.text(Field::Goal)),
            agent: self.offer.agents.get(self.agent).cloned(),
            reviewer: None,
            max_usd: Some(self.text(Field::Cap)),
            setup: Some(self.text(Field::Setup)),
            check: Some(self.text(Field::Check)),
            from: Some(self.text(Field::From))
                .filter(|from| !from.is_empty() && *from != self.offer.from),
        }
    }

    fn try_out(&mut self) -> Reply {
        let given = |field| Some(self.text(field)).filter(|text| !text.is_empty());
        let at = given(Field::From)
            .filter(|from| *from != self.offer.from)
            .unwrap_or(self.offer.commit.to_string());
        let trial = Trial {
            at,
            commands: ProjectCommands {
                setup: given(Field::Setup),
                checks: Vec::from_iter(given(Field::Check)),
            },
        };
        self.refusal = None;
        if matches!(&self.trial, Some((under_way, None)) if *under_way == trial) {
            return Reply::Undecided;
        }
        self.trial = Some((trial.clone(), None));
        Reply::Try(trial)
    }

    pub fn fill(&self, page: &mut Page) {
        let Some(chosen) = &self.chosen else {
            let Some(selected) = self.matching().get(self.cursor.at).copied() else {
                return;
            };
            page.line([span(&selected.description, Role::Text)]);
            page.gap();
            return launch::outline(page, selected);
        };
        let refuse = |page: &mut Page, error: &Error| {
            page.text(&error.cause, Role::Bad);
            error
                .hint
                .iter()
                .for_each(|hint| page.text(hint, Role::Text));
        };
        self.refusal.iter().for_each(|error| refuse(page, error));
        let last_cost = self.offer.last_costs.get(&chosen.id).copied();
        if chosen.agent_nodes() > 0 {
            let least = launch::least_cost(chosen, !self.text(Field::Goal).is_empty(), last_cost);
            page.line([span(format!("It takes {least}."), Role::Dim)]);
        }
        let known = &self.offer.known;
        match self.trial.as_ref().map(|(_, result)| result) {
            None if known.source.is_empty() => {}
            None if known.is_proposal => page.line([span(
                format!(
                    "Setup and check are proposed from {}. Try them first.",
                    known.source
                ),
                Role::Warn,
            )]),
            None => page.line([span(
                format!("Setup and check are from {}.", known.source),
                Role::Dim,
            )]),
            Some(None) => page.line([span("◐ Trying them in a fresh worktree…", Role::Live)]),
            Some(Some(Err(error))) => refuse(page, error),
            Some(Some(Ok(tried))) => tried
                .commands
                .iter()
                .for_each(|own| launch::exit(page, own.role.into_str(), &own.exit, 12)),
        }
        page.gap();
        launch::outline(page, chosen);
    }
}

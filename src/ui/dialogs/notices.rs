//! The dialogs that ask for nothing: two that wait for work to end, and one that shows a message.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};

use super::{DialogReply, Modal, frame};
use crate::Error;
use crate::actions::Plan;
use crate::model::one_line;
use crate::pages::{Role, Row, span, text};
use crate::ui::availability::Availability;
use crate::ui::footer::fixed_hints;
use crate::ui::keys::{Action, Keystroke};
use crate::ui::message::DialogTicket;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, Pager};

/// Stands in for a dialog whose content is being read. It shows only in the footer.
pub struct LoadingNotice {
    pub(super) ticket: DialogTicket,
    /// A letter has come that is no answer to the dialog, as if a word were being typed.
    pub(super) has_stray_key: bool,
}

impl Modal for LoadingNotice {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let key = Keystroke::from(event);
        let is_held = shared.last_press.is_some_and(|press| press.key == key);
        self.has_stray_key |= !is_held && key.character().is_some_and(|character| character != 'y');
        match event.code {
            KeyCode::Esc => DialogReply::Cancel,
            _ => DialogReply::Stay,
        }
    }

    fn draw(&self, _canvas: &mut Canvas, _shared: &Shared, _availability: &Availability) {}

    fn hints(&self, _shared: &Shared) -> Row {
        let mut row = vec![span("Looking…  ", Role::Live)];
        row.extend(fixed_hints(&[("esc", "cancel")]));
        row
    }
}

/// Shows that a confirmed plan is being carried out. It cannot be cancelled.
pub struct WorkingNotice {
    /// The question that the operator has said yes to.
    question: String,
    /// The commands that check the merged result first, if any do.
    pub(super) checks: Vec<String>,
    began: Instant,
    /// The operator's last key asked to undo this, which must wait until it is done.
    pub(super) waiting_undo: Option<Action>,
}

impl WorkingNotice {
    pub(super) fn new(plan: &Plan, shared: &Shared) -> Self {
        let checks = plan
            .check_first()
            .map(|check| check.commands.checks.clone());
        Self {
            question: plan.question.clone(),
            checks: checks.unwrap_or_default(),
            began: shared.clock.instant,
            waiting_undo: None,
        }
    }
}

impl Modal for WorkingNotice {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let action = shared.keymap.action(event);
        self.waiting_undo =
            action.filter(|action| matches!(action, Action::Undo | Action::UndoHere));
        DialogReply::Stay
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let mut rows = vec![vec![span(self.question.trim_end_matches('?'), Role::Live)]];
        if !self.checks.is_empty() {
            let seconds = shared.clock.instant.duration_since(self.began).as_secs();
            rows.push(vec![span(
                format!("Checking the result, for {seconds} s so far:"),
                Role::Text,
            )]);
            rows.extend(
                self.checks
                    .iter()
                    .map(|check| vec![span(one_line(check), Role::Code)]),
            );
        }
        if self.waiting_undo.is_some() {
            rows.push(vec![span("Undo will ask when this is done.", Role::Dim)]);
        }
        let area = frame::draw(canvas, shared.size, "Working…", rows.len());
        let rows: Vec<_> = rows
            .into_iter()
            .map(|row| text::cut(row, area.width.into()))
            .collect();
        canvas.rows(area, &rows);
    }

    fn hints(&self, _shared: &Shared) -> Row {
        fixed_hints(&[("ctrl-c", "quit")])
    }
}

/// A message that stays until the operator closes it.
pub struct MessageDialog {
    title: &'static str,
    paragraphs: Vec<(String, Role)>,
    pager: Pager,
}

impl MessageDialog {
    fn new(title: &'static str, paragraphs: Vec<(String, Role)>) -> Self {
        Self {
            title,
            paragraphs,
            pager: Pager::default(),
        }
    }

    pub(super) fn error(error: Error) -> Self {
        let mut paragraphs = vec![(error.cause, Role::Bad)];
        if let Some(hint) = error.hint {
            paragraphs.push((as_sentence(&hint), Role::Text));
        }
        Self::new("Not done", paragraphs)
    }

    /// Shows the prompt that resumes a run, for when loopdeck has no agent to give it to.
    pub fn agent_prompt(message: String, prompt: String) -> Self {
        Self::new(
            "Give your agent this prompt",
            vec![(message, Role::Good), (prompt, Role::Text)],
        )
    }
}

/// Gives a text a capital letter and a full stop.
fn as_sentence(text: &str) -> String {
    let (first_letter, rest) = text.split_at(text.ceil_char_boundary(1));
    format!("{}{rest}.", first_letter.to_uppercase())
}

impl Modal for MessageDialog {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        if matches!(
            event.code,
            KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')
        ) {
            return DialogReply::Close;
        }
        if let Some(movement) = shared.keymap.movement(event) {
            self.pager.scroll(movement);
        }
        DialogReply::Stay
    }

    fn lay_out(&mut self, shared: &Shared) {
        let width = frame::text_width(shared.size);
        let height = frame::max_rows(shared.size);
        self.pager.lay_out(width, height, |page| {
            for (text, role) in &self.paragraphs {
                page.gap();
                page.text(text, *role);
            }
        });
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let area = frame::draw(canvas, shared.size, self.title, self.pager.rows().len());
        canvas.pager(area, &self.pager);
    }

    fn hints(&self, _shared: &Shared) -> Row {
        fixed_hints(&[("esc", "close"), ("↑↓", "scroll")])
    }
}

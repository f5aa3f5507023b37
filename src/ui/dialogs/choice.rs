//! A short list from which the operator picks one row.

use crossterm::event::{KeyCode, KeyEvent};

use super::{DialogReply, Modal, frame};
use crate::model::RepoIndex;
use crate::pages::{Role, Row, span, text};
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::footer::fixed_hints;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, ListCursor};

/// The footer of any dialog that is only a list to pick from.
pub(super) const PICKER_HINTS: &[(&str, &str)] =
    &[("enter", "choose"), ("↑↓", "pick"), ("esc", "cancel")];

/// A row of the list, and what picking it does.
pub struct Choice {
    pub label: Row,
    pub command: AppCommand,
}

pub struct ChoiceDialog {
    title: &'static str,
    choices: Vec<Choice>,
    cursor: ListCursor,
}

impl ChoiceDialog {
    pub fn new(title: &'static str, choices: Vec<Choice>) -> Self {
        Self {
            title,
            choices,
            cursor: ListCursor::default(),
        }
    }

    /// Asks whether to show all repositories, or which one.
    pub fn repositories(shared: &Shared) -> Self {
        let mut choices = vec![repository_choice(None, shared)];
        for index in 0..shared.board().repos.len() {
            choices.push(repository_choice(Some(RepoIndex(index)), shared));
        }
        let current_row = shared.repo_filter.map_or(0, |repo| repo.0 + 1);
        Self {
            cursor: ListCursor::on_row(current_row),
            ..Self::new("Show which repository?", choices)
        }
    }
}

/// Returns the choice of one repository, or with `None` of all of them.
fn repository_choice(index: Option<RepoIndex>, shared: &Shared) -> Choice {
    let board = shared.board();
    let repo = index.map(|index| &board.repos[index.0]);
    let waiting_count = board.gates[..shared.indexed.recent_gate_count]
        .iter()
        .filter(|gate| index.is_none_or(|index| index == gate.repo))
        .count();

    let mut label = vec![span(repo.map_or("All", |repo| &repo.name), Role::Strong)];
    if waiting_count > 0 {
        label.push(span(format!(" · {waiting_count} waiting"), Role::Warn));
    }
    if let Some(repo) = repo {
        label.push(span(format!(" · {}", repo.root.display()), Role::Dim));
    }
    Choice {
        label,
        command: AppCommand::ShowRepository(index),
    }
}

/// Moves the selection in a dialog's list of `len` rows, if the key is a movement.
pub(super) fn step_cursor(cursor: &mut ListCursor, len: usize, event: KeyEvent, shared: &Shared) {
    if let Some(movement) = shared.keymap.movement(event) {
        cursor.step(movement, len, frame::max_rows(shared.size));
    }
}

impl Modal for ChoiceDialog {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        match event.code {
            KeyCode::Esc | KeyCode::Char('q') => DialogReply::Close,
            KeyCode::Enter => {
                let choice = self.choices.swap_remove(self.cursor.selected);
                DialogReply::CloseAnd(choice.command)
            }
            _ => {
                step_cursor(&mut self.cursor, self.choices.len(), event, shared);
                DialogReply::Stay
            }
        }
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.cursor
            .keep_in_view(self.choices.len(), frame::max_rows(shared.size));
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let area = frame::draw(canvas, shared.size, self.title, self.choices.len());
        canvas.list(area, self.cursor, self.choices.len(), |index| {
            text::cut(self.choices[index].label.clone(), area.width.into())
        });
    }

    fn hints(&self, _shared: &Shared) -> Row {
        fixed_hints(PICKER_HINTS)
    }
}

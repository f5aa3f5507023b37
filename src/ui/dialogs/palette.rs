//! The palette, which finds any action by its name or its description.

use crossterm::event::{KeyCode, KeyEvent};

use super::choice::step_cursor;
use super::{DialogReply, Modal, frame};
use crate::pages::{Role, Row, span, text};
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::footer::fixed_hints;
use crate::ui::keys::{Binding, Keymap, bindings};
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, ListCursor, TextInput, contains_all_words, layout};

const NAME_COLUMN_WIDTH: usize = 17;

pub struct Palette {
    query: TextInput,
    cursor: ListCursor,
}

impl Palette {
    pub fn new() -> Self {
        Self {
            query: TextInput::new(""),
            cursor: ListCursor::default(),
        }
    }

    /// Returns the actions whose name and description hold every typed word. An exact name comes
    /// first, and then those that match by their name alone.
    fn matches(&self) -> Vec<&'static Binding> {
        let query = self.query.text().to_lowercase();
        let mut matches: Vec<_> = bindings()
            .filter(|binding| {
                let text = format!("{} {}", binding.name, binding.help.to_lowercase());
                contains_all_words(&text, &query)
            })
            .collect();
        matches.sort_by_key(|binding| {
            let is_exact = binding.name == query.trim();
            let name_matches = contains_all_words(binding.name, &query);
            (!is_exact, !name_matches)
        });
        matches
    }
}

impl Modal for Palette {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        match event.code {
            KeyCode::Esc => DialogReply::Close,
            KeyCode::Enter => match self.matches().get(self.cursor.selected) {
                Some(binding) => DialogReply::CloseAnd(AppCommand::Act(binding.action)),
                None => DialogReply::Close,
            },
            KeyCode::Up | KeyCode::Down => {
                let len = self.matches().len();
                step_cursor(&mut self.cursor, len, event, shared);
                DialogReply::Stay
            }
            _ => {
                self.query.press_key(event);
                self.cursor = ListCursor::default();
                DialogReply::Stay
            }
        }
    }

    fn lay_out(&mut self, shared: &Shared) {
        let list_height = frame::max_rows(shared.size).saturating_sub(1);
        self.cursor.keep_in_view(self.matches().len(), list_height);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, availability: &Availability) {
        // The box is sized for all actions, so that the typed text stays put as the list shrinks.
        let area = frame::draw(canvas, shared.size, "Actions", 1 + bindings().count());
        let (prompt, list) = layout::split_top(area, 1);
        self.query.draw_after_prompt(canvas, prompt, ":");

        let matches = self.matches();
        if matches.is_empty() {
            canvas.placeholder(list, "No action has that name.");
            return;
        }
        canvas.list(list, self.cursor, matches.len(), |index| {
            let binding = matches[index];
            text::spread(
                description(binding, availability),
                first_key(binding, &shared.keymap),
                list.width.into(),
            )
        });
    }

    fn hints(&self, _shared: &Shared) -> Row {
        fixed_hints(&[("enter", "run"), ("↑↓", "pick"), ("esc", "cancel")])
    }
}

/// Returns an action's name and what it does. Both are dimmed if it does not apply.
fn description(binding: &Binding, availability: &Availability) -> Row {
    let (name_role, help) = if availability.applies(binding.action) {
        (Role::Strong, span(binding.help, Role::Text))
    } else {
        (
            Role::Dim,
            span(format!("{} (not here)", binding.help), Role::Dim),
        )
    };
    let mut row = text::fit([span(binding.name, name_role)], NAME_COLUMN_WIDTH);
    row.push(help);
    row
}

fn first_key(binding: &Binding, keymap: &Keymap) -> Row {
    match keymap.keys(binding.action).next() {
        Some(key) => vec![span(format!(" {key}"), Role::Key)],
        None => Row::new(),
    }
}

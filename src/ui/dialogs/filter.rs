//! The prompt in the footer in which a filter is typed. The list follows it key by key.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{DialogReply, Modal};
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, span};
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::footer::fixed_hints;
use crate::ui::keys::Action;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, TextInput, layout};

/// The hints are dropped once the typed text would leave no more cells than this to spare.
const MIN_SPARE_WIDTH: usize = 8;

pub struct FilterPrompt {
    input: TextInput,
    /// The special words that this filter understands, which are shown as a reminder.
    syntax: Option<&'static str>,
}

impl FilterPrompt {
    pub fn new(filter: &str, syntax: Option<&'static str>) -> Self {
        Self {
            input: TextInput::new(filter),
            syntax,
        }
    }

    /// Returns the hints for the right end of the footer, or none if the text needs the room.
    fn trailing_hints(&self, footer: Rect) -> Row {
        let mut hints = Row::new();
        if let Some(syntax) = self.syntax {
            hints.push(span(format!("{syntax}  "), Role::Dim));
        }
        hints.extend(fixed_hints(&[("enter", "keep"), ("esc", "clear")]));

        let needed = row_width(&hints) + text::width(&self.input.text()) + MIN_SPARE_WIDTH;
        if usize::from(footer.width) > needed {
            hints
        } else {
            Row::new()
        }
    }
}

impl Modal for FilterPrompt {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        match event.code {
            KeyCode::Esc => DialogReply::CloseAnd(AppCommand::SetFilter(String::new())),
            KeyCode::Enter => DialogReply::Close,
            // The arrows move through the matches without leaving the prompt.
            KeyCode::Up | KeyCode::Down => match shared.keymap.movement(event) {
                Some(movement) => DialogReply::StayAnd(AppCommand::Act(Action::Move(movement))),
                None => DialogReply::Stay,
            },
            _ => {
                self.input.press_key(event);
                DialogReply::StayAnd(AppCommand::SetFilter(self.input.text()))
            }
        }
    }

    fn paste(&mut self, text: &str) -> Option<AppCommand> {
        self.input.paste(text);
        Some(AppCommand::SetFilter(self.input.text()))
    }

    /// Draws the typed text into the footer, between the `/` and the hints.
    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let footer = layout::footer(shared.size);
        let mut field = layout::indent(footer, 1);
        // One blank cell separates the text from the hints.
        field.width -= row_width(&self.trailing_hints(footer)) as u16 + 1;
        self.input.draw(canvas, field);
    }

    fn hints(&self, shared: &Shared) -> Row {
        let footer = layout::footer(shared.size);
        text::spread(
            [span("/", Role::Key)],
            self.trailing_hints(footer),
            footer.width.into(),
        )
    }
}

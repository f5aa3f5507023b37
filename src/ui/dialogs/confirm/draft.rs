//! A text that goes with a plan and that the operator may edit, such as a commit's message.

use crossterm::event::{KeyCode, KeyEvent};

use crate::actions::Draft;
use crate::ui::widgets::TextInput;

pub struct DraftEditor {
    /// What the text is, as in "the commit's message".
    pub name: &'static str,
    pub is_the_point: bool,
    /// The text area fills the dialog and takes the keys.
    pub is_open: bool,
    pub input: TextInput,
    /// The plan's text as the field holds it, which is without any control characters.
    first_text: String,
}

impl DraftEditor {
    pub fn new(draft: &Draft) -> Self {
        let input = field_with(&draft.text);
        Self {
            name: draft.name,
            is_the_point: draft.is_the_point,
            is_open: draft.is_the_point,
            first_text: input.text(),
            input,
        }
    }

    /// Returns the text, if the operator has changed it.
    pub fn edited_text(&self) -> Option<String> {
        Some(self.input.text()).filter(|text| *text != self.first_text)
    }

    /// Takes over what the operator has made of the same kind of text in an earlier dialog.
    pub fn carry_over(&mut self, earlier: Self) {
        if earlier.name == self.name && earlier.edited_text().is_some() {
            self.input = earlier.input;
        }
    }

    pub fn press_key(&mut self, event: KeyEvent) {
        if event.code == KeyCode::Enter {
            self.input.insert_newline();
        } else {
            self.input.press_key(event);
        }
    }
}

fn field_with(text: &str) -> TextInput {
    let mut input = TextInput::wrapping("");
    input.paste_lines(text);
    input.move_to_start();
    input
}

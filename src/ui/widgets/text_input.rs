//! A field that the operator types in. Control and direction characters that are typed or pasted
//! are dropped.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::{Canvas, layout};
use crate::model::is_unsafe;
use crate::pages::{Role, span, text};

/// An answer starts after its `>` and a gap.
const ANSWER_INDENT: u16 = 2;

pub struct TextInput(Box<TextArea<'static>>);

impl TextInput {
    /// Makes a field that scrolls sideways when its text is too long.
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.insert_str(text);
        Self(Box::new(area))
    }

    /// Makes a field that wraps its text over several rows.
    pub fn wrapping(text: &str) -> Self {
        let mut input = Self::new(text);
        input.0.set_wrap_mode(WrapMode::WordOrGlyph);
        input
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    /// Edits the text. Tab and Enter are ignored, since the field's owner decides what they mean.
    pub fn press_key(&mut self, event: KeyEvent) {
        match event.code {
            // `ctrl-u` deletes to the start of the line, as it does in a shell.
            KeyCode::Char('u') if event.modifiers == KeyModifiers::CONTROL => {
                self.0.delete_line_by_head();
            }
            KeyCode::Char(character) if is_unsafe(character) => {}
            KeyCode::Tab | KeyCode::Enter => {}
            _ => {
                self.0.input(event);
            }
        }
    }

    pub fn insert_newline(&mut self) {
        self.0.insert_newline();
    }

    pub fn move_to_start(&mut self) {
        self.0.move_cursor(ratatui_textarea::CursorMove::Jump(0, 0));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Inserts pasted text on one line. A line break becomes a space, and never submits the field.
    pub fn paste(&mut self, text: &str) {
        self.0
            .insert_str(text.replace(['\r', '\n', '\t'], " ").replace(is_unsafe, ""));
    }

    /// Inserts pasted text with its line breaks and tabs.
    pub fn paste_lines(&mut self, text: &str) {
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        text.retain(|character| matches!(character, '\n' | '\t') || !is_unsafe(character));
        self.0.insert_str(text);
    }

    /// Moves the cursor up or down a row. Returns `false` if it was at that edge already.
    pub fn move_vertically(&mut self, movement: CursorMove) -> bool {
        let before = self.0.cursor();
        self.0.move_cursor(movement);
        self.0.cursor() != before
    }

    pub fn lines(&self) -> &[String] {
        self.0.lines()
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        canvas.widget(area, &*self.0);
    }

    /// Draws a prompt such as `:`, and the field right after it.
    pub fn draw_after_prompt(&self, canvas: &mut Canvas, area: Rect, prompt: &str) {
        canvas.row(area, &[span(prompt, Role::Key)]);
        self.draw(canvas, layout::indent(area, text::width(prompt) as u16));
    }

    /// Draws the field as the answer to a question above it, indented behind a `>`.
    pub fn draw_as_answer(&self, canvas: &mut Canvas, area: Rect) {
        canvas.row(area, &[span(">", Role::Key)]);
        self.draw(canvas, layout::indent(area, ANSWER_INDENT));
    }
}

/// Returns whether each word of a typed query occurs somewhere in the text.
pub fn contains_all_words(text: &str, query: &str) -> bool {
    query.split_whitespace().all(|word| text.contains(word))
}

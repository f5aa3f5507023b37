//! The launcher's first step: a list of loops that narrows as the operator types.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use crate::model::{LoopDef, count};
use crate::pages::launch::LABEL_WIDTH;
use crate::pages::{Role, Row, span, text};
use crate::ui::keys::Movement;
use crate::ui::widgets::{Canvas, ListCursor, TextInput, contains_all_words, layout};

pub struct LoopPicker {
    query: TextInput,
    cursor: ListCursor,
}

impl LoopPicker {
    pub fn new() -> Self {
        Self {
            query: TextInput::new(""),
            cursor: ListCursor::default(),
        }
    }

    /// Returns the loops whose id, title and description hold every typed word. Those that match
    /// without their description come first.
    fn matches<'a>(&self, loops: &'a [Arc<LoopDef>]) -> Vec<&'a Arc<LoopDef>> {
        let query = self.query.text().to_lowercase();
        let is_match = |parts: &[&str]| contains_all_words(&parts.join(" ").to_lowercase(), &query);
        let mut matches: Vec<_> = loops
            .iter()
            .filter(|definition| {
                is_match(&[&definition.id, &definition.title, &definition.description])
            })
            .collect();
        matches.sort_by_key(|definition| !is_match(&[&definition.id, &definition.title]));
        matches
    }

    pub fn selected<'a>(&self, loops: &'a [Arc<LoopDef>]) -> Option<&'a Arc<LoopDef>> {
        self.matches(loops).get(self.cursor.selected).copied()
    }

    pub fn press_key(&mut self, event: KeyEvent, loops: &[Arc<LoopDef>]) {
        let len = self.matches(loops).len();
        match event.code {
            KeyCode::Down | KeyCode::Tab => self.cursor.step(Movement::Down, len, 1),
            KeyCode::Up | KeyCode::BackTab => self.cursor.step(Movement::Up, len, 1),
            _ => {
                self.query.press_key(event);
                self.cursor = ListCursor::default();
            }
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.query.paste(text);
    }

    /// Fits the picker to `height` rows, of which the query takes the first.
    pub fn lay_out(&mut self, loops: &[Arc<LoopDef>], height: usize) {
        let len = self.matches(loops).len();
        self.cursor.keep_in_view(len, height.saturating_sub(1));
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, loops: &[Arc<LoopDef>]) {
        let (prompt, list) = layout::split_top(area, 1);
        self.query.draw_after_prompt(canvas, prompt, "Loop ");

        let matches = self.matches(loops);
        if matches.is_empty() {
            canvas.placeholder(list, "No loop has that name.");
            return;
        }
        canvas.list(list, self.cursor, matches.len(), |index| {
            loop_row(matches[index], list.width.into())
        });
    }
}

fn loop_row(definition: &LoopDef, width: usize) -> Row {
    let mut name = text::fit([span(&definition.id, Role::Dim)], LABEL_WIDTH);
    name.push(span(&definition.title, Role::Strong));

    let nodes = count(definition.nodes.len(), "node");
    // A loop that comes with loopdeck has no file.
    let is_bundled = definition.path.as_os_str().is_empty();
    let origin = if is_bundled { " · bundled" } else { "" };
    text::spread(name, [span(format!(" {nodes}{origin}"), Role::Dim)], width)
}

//! The rows of the launcher's form in which the chosen loop's inputs are filled in.

use ratatui::layout::Rect;

use crate::model::Input;
use crate::pages::{Role, span, text};
use crate::secrets;
use crate::sources::loop_file::InputValues;
use crate::ui::widgets::{Canvas, TextInput, layout};

/// A longer name is cut, to leave room for its value.
const MAX_NAME_WIDTH: usize = 20;

#[derive(Default)]
pub struct InputFields {
    fields: Vec<(Input, TextInput)>,
    /// The row that has the cursor while the form's focus is among these.
    pub focused: usize,
}

impl InputFields {
    /// Makes a row for each input, with its value if `values` has one.
    pub fn new(inputs: &[Input], values: &InputValues) -> Self {
        let field = |input: &Input| {
            let given = values.iter().find(|(name, _)| input.is_named(name));
            (
                input.clone(),
                TextInput::new(given.map_or("", |(_, value)| value)),
            )
        };
        Self {
            fields: inputs.iter().map(field).collect(),
            focused: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.fields.len()
    }

    pub fn focused_input(&mut self) -> &mut TextInput {
        &mut self.fields[self.focused].1
    }

    /// An input whose row is empty is left to its default.
    pub fn values(&self) -> InputValues {
        self.fields
            .iter()
            .map(|(input, typed)| (input.name.clone(), typed.text().trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }

    /// Draws as many rows as fit, among which is the focused one.
    pub fn draw(&self, canvas: &mut Canvas, mut area: Rect, has_focus: bool) {
        let longest_name = self.fields.iter().map(|(input, _)| input.name.len()).max();
        let name_width = longest_name.unwrap_or(0).min(MAX_NAME_WIDTH) + 2;
        let first = (self.focused + 1).saturating_sub(area.height.into());
        let rows = self.fields.iter().enumerate().skip(first);
        for (index, (input, typed)) in rows.take(area.height.into()) {
            let (row_area, rest) = layout::split_top(area, 1);
            area = rest;
            let is_focused = has_focus && index == self.focused;
            let role = if is_focused { Role::Key } else { Role::Text };
            canvas.row(
                row_area,
                &text::fit([span(&input.name, role)], name_width - 1),
            );

            let value_area = layout::indent(row_area, name_width as u16);
            let value = typed.text();
            if value.is_empty() {
                // The placeholder moves over to make room for the cursor.
                let indent = if is_focused { "  " } else { "" };
                let row = vec![span(format!("{indent}{}", placeholder(input)), Role::Dim)];
                canvas.row(value_area, &text::cut(row, value_area.width.into()));
            } else if !is_focused {
                let row = vec![span(secrets::mask(&value), Role::Code)];
                canvas.row(value_area, &text::cut(row, value_area.width.into()));
            }
            if is_focused {
                typed.draw(canvas, value_area);
            }
        }
    }
}

fn placeholder(input: &Input) -> String {
    let start = match input.default.as_deref() {
        None => "required".into(),
        Some("") => "optional".into(),
        Some(default) => format!("default {}", secrets::mask(default)),
    };
    if input.description.is_empty() {
        start
    } else {
        format!("{start}: {}", input.description)
    }
}

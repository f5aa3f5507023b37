//! The launcher's second step: the form that says what the run is to do, and within which limits.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use ratatui_textarea::CursorMove;
use strum::{EnumCount, VariantArray};

use super::input_fields::InputFields;
use crate::actions::check::{CheckRequest, CheckSubject};
use crate::actions::start::LauncherChoices;
use crate::kernel::check::ProjectCommands;
use crate::model::{LoopDef, RunRequest, count, title_of};
use crate::pages::launch::LABEL_WIDTH;
use crate::pages::{Page, Role, Row, span, text};
use crate::ui::keys::Movement;
use crate::ui::widgets::{Canvas, TextInput, cycle, layout};

/// The task is the one field that has several rows. It gets as many as the window can spare.
const MIN_TASK_ROWS: usize = 2;
const MAX_TASK_ROWS: usize = 9;

/// The page below the form keeps this many rows, so that a trial's result is seen.
const ROWS_LEFT_BELOW: usize = 8;

/// That is all but the task and the loop's inputs.
const ONE_ROW_FIELDS: usize = FormField::COUNT - 2;

/// However many inputs a loop has, they leave this many rows below the form, for a refusal.
const MIN_ROWS_LEFT_BELOW: usize = 4;

/// The fields, from top to bottom.
#[derive(Debug, Clone, Copy, PartialEq, EnumCount, VariantArray)]
enum FormField {
    Task,
    /// It has a row for each of the loop's inputs, and so may have none.
    Inputs,
    Title,
    Goal,
    Agent,
    From,
    Setup,
    Check,
    Cap,
}

impl FormField {
    fn label(self) -> &'static str {
        match self {
            Self::Task => "Task",
            Self::Inputs => "Inputs",
            Self::Title => "Title",
            Self::Goal => "Goal",
            Self::Agent => "Agent",
            Self::From => "From",
            Self::Setup => "Setup",
            Self::Check => "Check",
            Self::Cap => "Cap $",
        }
    }

    /// Returns what the field shows while it is empty.
    fn placeholder(self) -> &'static str {
        match self {
            Self::Task => "what it should do this time; alt-enter starts a new line",
            Self::Inputs => "",
            Self::Title => "optional: the task's first line",
            Self::Goal => "optional: a judge must find it met, or the loop goes round again",
            Self::Agent => "none is set up",
            Self::From => "the base",
            Self::Setup => "optional: prepares a fresh worktree",
            Self::Check => "must exit with 0; without one, a pass is qualified",
            Self::Cap => "the most that it may spend",
        }
    }
}

pub struct LaunchForm {
    /// The input of each field, in order. Those of the agent and of the loop's inputs are unused.
    inputs: [TextInput; FormField::COUNT],
    loop_inputs: InputFields,
    focused: FormField,
    /// The index of the chosen agent in the offer.
    agent_index: usize,
}

impl LaunchForm {
    /// Fills in the offer's defaults, and the task, the title and the goal of a `previous` form.
    pub fn new(offer: &LauncherChoices, previous: Option<&Self>) -> Self {
        let previous_text = |field| previous.map(|form| form.text(field)).unwrap_or_default();
        let commands = &offer.check_commands.commands;
        let inputs = std::array::from_fn(|index| match FormField::VARIANTS[index] {
            FormField::Task => TextInput::wrapping(&previous_text(FormField::Task)),
            FormField::Title => TextInput::new(&previous_text(FormField::Title)),
            FormField::Goal => TextInput::new(&previous_text(FormField::Goal)),
            FormField::Inputs | FormField::Agent => TextInput::new(""),
            FormField::From => TextInput::new(&offer.from),
            FormField::Setup => TextInput::new(commands.setup.as_deref().unwrap_or_default()),
            FormField::Check => TextInput::new(&commands.checks.join(" && ")),
            FormField::Cap => TextInput::new(&offer.cap.usd().to_string()),
        });
        Self {
            inputs,
            loop_inputs: InputFields::default(),
            focused: FormField::Task,
            agent_index: 0,
        }
    }

    /// Fills in what a request says, and the offer's defaults for the rest.
    pub fn of_request(
        offer: &LauncherChoices,
        request: &RunRequest,
        chosen_loop: Option<&LoopDef>,
    ) -> Self {
        let mut form = Self::new(offer, None);
        if let Some(chosen_loop) = chosen_loop {
            form.loop_inputs = InputFields::new(&chosen_loop.inputs, &request.inputs);
        }
        form.inputs[FormField::Task as usize] = TextInput::wrapping(&request.task);
        for (field, value) in [
            (FormField::Title, &request.title),
            (FormField::Goal, &request.goal),
            (FormField::From, &request.from),
            (FormField::Setup, &request.setup),
            (FormField::Check, &request.check),
            (FormField::Cap, &request.max_usd),
        ] {
            if let Some(value) = value {
                form.inputs[field as usize] = TextInput::new(value);
            }
        }
        let is_chosen = |agent| Some(agent) == request.agent.as_ref();
        form.agent_index = offer.agents.iter().position(is_chosen).unwrap_or(0);
        form
    }

    /// Gives the form a row for each of the loop's inputs. What was typed for one of that name stays.
    pub fn ask_for_inputs_of(&mut self, chosen_loop: &LoopDef) {
        self.loop_inputs = InputFields::new(&chosen_loop.inputs, &self.loop_inputs.values());
        if self.focused == FormField::Inputs {
            self.focused = FormField::Task;
        }
    }

    /// Returns the number of rows that the form takes in a dialog that has `room`.
    pub fn height(&self, room: usize) -> usize {
        let room_for_inputs =
            room.saturating_sub(ONE_ROW_FIELDS + MIN_TASK_ROWS + MIN_ROWS_LEFT_BELOW);
        let fixed_rows = ONE_ROW_FIELDS + self.loop_inputs.count().min(room_for_inputs.max(1));
        let spare_rows = room.saturating_sub(fixed_rows + ROWS_LEFT_BELOW);
        fixed_rows + spare_rows.clamp(MIN_TASK_ROWS, MAX_TASK_ROWS)
    }

    fn text(&self, field: FormField) -> String {
        self.inputs[field as usize].text().trim().to_owned()
    }

    fn text_if_any(&self, field: FormField) -> Option<String> {
        Some(self.text(field)).filter(|text| !text.is_empty())
    }

    fn focused_input(&mut self) -> &mut TextInput {
        match self.focused {
            FormField::Inputs => self.loop_inputs.focused_input(),
            field => &mut self.inputs[field as usize],
        }
    }

    pub fn has_goal(&self) -> bool {
        !self.text(FormField::Goal).is_empty()
    }

    /// Returns what the run is to start from, if the operator has named something but the base.
    fn custom_start(&self, offer: &LauncherChoices) -> Option<String> {
        self.text_if_any(FormField::From)
            .filter(|from| *from != offer.from)
    }

    /// Returns the run that the form asks for.
    pub fn request(&self, chosen_loop: &LoopDef, offer: &LauncherChoices) -> RunRequest {
        RunRequest {
            name: chosen_loop.id.clone(),
            task: self.text(FormField::Task),
            title: self.text_if_any(FormField::Title),
            goal: Some(self.text(FormField::Goal)),
            agent: offer.agents.get(self.agent_index).cloned(),
            reviewer: None,
            max_usd: Some(self.text(FormField::Cap)),
            setup: Some(self.text(FormField::Setup)),
            check: Some(self.text(FormField::Check)),
            from: self.custom_start(offer),
            inputs: self.loop_inputs.values(),
            ..RunRequest::default()
        }
    }

    /// Returns a trial of the setup and the check, on the commit that the run would start from.
    pub fn trial(&self, offer: &LauncherChoices) -> CheckRequest {
        CheckRequest {
            subject: CheckSubject::Commit(
                self.custom_start(offer)
                    .unwrap_or_else(|| offer.commit.to_string()),
            ),
            commands: self.commands(),
        }
    }

    /// Returns the setup and the check as they are typed.
    pub fn commands(&self) -> ProjectCommands {
        ProjectCommands {
            setup: self.text_if_any(FormField::Setup),
            checks: Vec::from_iter(self.text_if_any(FormField::Check)),
            hidden_check: None,
        }
    }

    /// Returns whether the key starts a new line in the task. Any other Enter submits the form.
    pub fn takes_as_newline(&self, event: KeyEvent) -> bool {
        // Not every terminal passes alt-enter on, and all of them pass ctrl-j.
        let is_newline = matches!(
            (event.code, event.modifiers),
            (KeyCode::Enter, KeyModifiers::ALT) | (KeyCode::Char('j'), KeyModifiers::CONTROL)
        );
        is_newline && self.focused == FormField::Task
    }

    pub fn press_key(&mut self, event: KeyEvent, offer: &LauncherChoices) {
        if self.move_within_task(event) {
            return;
        }
        match event.code {
            KeyCode::Tab | KeyCode::Down => self.move_focus(Movement::Down),
            KeyCode::BackTab | KeyCode::Up => self.move_focus(Movement::Up),
            _ if self.focused == FormField::Agent => self.press_agent_key(event, offer),
            _ if self.takes_as_newline(event) => self.focused_input().insert_newline(),
            _ => self.focused_input().press_key(event),
        }
    }

    /// The arrows go through the task's rows before they leave the field.
    fn move_within_task(&mut self, event: KeyEvent) -> bool {
        let movement = match event.code {
            KeyCode::Up => CursorMove::Up,
            KeyCode::Down => CursorMove::Down,
            _ => return false,
        };
        self.focused == FormField::Task && self.focused_input().move_vertically(movement)
    }

    fn move_focus(&mut self, movement: Movement) {
        // Each place is a field, and a row within it.
        let mut places = Vec::new();
        for &field in FormField::VARIANTS {
            let rows = if field == FormField::Inputs {
                self.loop_inputs.count()
            } else {
                1
            };
            places.extend((0..rows).map(|row| (field, row)));
        }
        let current = places.iter().position(|&(field, row)| {
            field == self.focused && (field != FormField::Inputs || row == self.loop_inputs.focused)
        });
        let (field, row) = places[cycle(current.unwrap_or(0), places.len(), movement)];
        self.focused = field;
        self.loop_inputs.focused = row;
    }

    fn press_agent_key(&mut self, event: KeyEvent, offer: &LauncherChoices) {
        let movement = match event.code {
            KeyCode::Left => Movement::Left,
            KeyCode::Right | KeyCode::Char(' ') => Movement::Right,
            _ => return,
        };
        self.agent_index = cycle(self.agent_index, offer.agents.len().max(1), movement);
    }

    pub fn paste(&mut self, text: &str) {
        if self.focused == FormField::Task {
            self.focused_input().paste_lines(text);
        } else {
            self.focused_input().paste(text);
        }
    }

    pub fn draw(
        &self,
        canvas: &mut Canvas,
        mut area: Rect,
        chosen_loop: &LoopDef,
        offer: &LauncherChoices,
    ) {
        let free_rows = usize::from(area.height).saturating_sub(ONE_ROW_FIELDS);
        let input_rows = self
            .loop_inputs
            .count()
            .min(free_rows.saturating_sub(MIN_TASK_ROWS).max(1));
        for &field in FormField::VARIANTS {
            let height = match field {
                FormField::Task => free_rows.saturating_sub(input_rows).max(1) as u16,
                FormField::Inputs if input_rows == 0 => continue,
                FormField::Inputs => input_rows as u16,
                _ => 1,
            };
            let (field_area, rest) = layout::split_top(area, height);
            area = rest;

            let label = if field == self.focused {
                span(format!("{} ›", field.label()), Role::Key)
            } else {
                span(field.label(), Role::Dim)
            };
            canvas.row(field_area, &[label]);
            let line_count = self.inputs[field as usize].lines().len();
            if line_count > usize::from(height) && height > 1 {
                let remark = span(short_line_count(line_count), Role::Dim);
                canvas.row(layout::nth_row(field_area, 1), &[remark]);
            }

            let value_area = layout::indent(field_area, LABEL_WIDTH as u16);
            if field == FormField::Agent {
                let agent = self.agent_row(chosen_loop, offer);
                canvas.row(value_area, &text::cut(agent, value_area.width.into()));
            } else if field == FormField::Inputs {
                self.loop_inputs
                    .draw(canvas, value_area, field == self.focused);
            } else {
                self.draw_text_field(canvas, value_area, field);
            }
        }
    }

    fn agent_row(&self, chosen_loop: &LoopDef, offer: &LauncherChoices) -> Row {
        // A goal needs an agent as its judge, even if no node does.
        if !chosen_loop.may_call_agents() && !self.has_goal() {
            return vec![span("none: the loop is made only of commands", Role::Dim)];
        }
        let Some(name) = offer.agents.get(self.agent_index) else {
            return vec![span(FormField::Agent.placeholder(), Role::Warn)];
        };
        let mut row = vec![span(name, Role::Strong)];
        if offer.agents.len() > 1 {
            row.push(span("  ← → changes it", Role::Dim));
        }
        row
    }

    /// Returns what a field shows while it is empty. The title shows what the run would be called.
    fn placeholder(&self, field: FormField) -> String {
        if field == FormField::Title {
            let mut lines = self.inputs[FormField::Task as usize].lines().iter();
            if let Some(title) = lines.find_map(|line| title_of(line)) {
                return title;
            }
        }
        field.placeholder().into()
    }

    /// Draws a field's text. Only the focused field is drawn as an input, with a cursor.
    fn draw_text_field(&self, canvas: &mut Canvas, area: Rect, field: FormField) {
        let input = &self.inputs[field as usize];
        let is_focused = field == self.focused;
        let mut page = Page::new(area.width.into());
        if input.lines().iter().all(String::is_empty) {
            // The placeholder moves over to make room for the cursor.
            let indent = if is_focused { "  " } else { "" };
            page.row([span(
                format!("{indent}{}", self.placeholder(field)),
                Role::Dim,
            )]);
        } else if !is_focused && field == FormField::Task {
            for line in input.lines().iter().take(area.height.into()) {
                page.paragraph(line, Role::Text);
            }
        } else if !is_focused {
            let is_command = matches!(field, FormField::Setup | FormField::Check);
            let role = if is_command { Role::Code } else { Role::Text };
            page.row([span(self.text(field), role)]);
        }
        canvas.rows(area, &page.rows);
        if is_focused {
            input.draw(canvas, area);
        }
    }
}

/// Counts lines in few enough cells to stand below a label.
fn short_line_count(lines: usize) -> String {
    match lines / 1_000 {
        0 => count(lines, "line"),
        thousands => format!("{thousands}k lines"),
    }
}

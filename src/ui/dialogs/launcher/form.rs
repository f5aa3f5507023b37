//! The launcher's second step: the form that says what the run is to do, and within which limits.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use strum::{EnumCount, VariantArray};

use crate::actions::check::{CheckRequest, CheckSubject};
use crate::actions::start::LauncherChoices;
use crate::kernel::check::ProjectCommands;
use crate::model::{LoopDef, RunRequest};
use crate::pages::launch::LABEL_WIDTH;
use crate::pages::{Role, Row, span, text};
use crate::ui::keys::Movement;
use crate::ui::widgets::{Canvas, TextInput, cycle, layout};

/// The task is the one field that has several rows.
const TASK_ROWS: u16 = 3;

/// The fields, from top to bottom.
#[derive(Debug, Clone, Copy, PartialEq, EnumCount, VariantArray)]
enum FormField {
    Task,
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
            Self::Task => "what it should do this time",
            Self::Goal => "optional: a judge must find it met, or the loop goes round again",
            Self::Agent => "none is set up",
            Self::From => "the base",
            Self::Setup => "optional: prepares a fresh worktree",
            Self::Check => "must exit with 0; without one, a pass is qualified",
            Self::Cap => "the most that it may spend",
        }
    }

    fn height(self) -> u16 {
        if self == Self::Task { TASK_ROWS } else { 1 }
    }
}

pub struct LaunchForm {
    /// The input of each field, in order. That of the agent is unused, since an agent is picked.
    inputs: [TextInput; FormField::COUNT],
    focused: FormField,
    /// The index of the chosen agent in the offer.
    agent_index: usize,
}

impl LaunchForm {
    /// Fills in the offer's defaults, and the task and the goal of a `previous` form.
    pub fn new(offer: &LauncherChoices, previous: Option<&Self>) -> Self {
        let previous_text = |field| previous.map(|form| form.text(field)).unwrap_or_default();
        let commands = &offer.check_commands.commands;
        let inputs = std::array::from_fn(|index| match FormField::VARIANTS[index] {
            FormField::Task => TextInput::wrapping(&previous_text(FormField::Task)),
            FormField::Goal => TextInput::new(&previous_text(FormField::Goal)),
            FormField::Agent => TextInput::new(""),
            FormField::From => TextInput::new(&offer.from),
            FormField::Setup => TextInput::new(commands.setup.as_deref().unwrap_or_default()),
            FormField::Check => TextInput::new(&commands.checks.join(" && ")),
            FormField::Cap => TextInput::new(&offer.cap.usd().to_string()),
        });
        Self {
            inputs,
            focused: FormField::Task,
            agent_index: 0,
        }
    }

    /// Returns the number of rows that the form takes.
    pub fn height() -> usize {
        FormField::VARIANTS
            .iter()
            .map(|field| usize::from(field.height()))
            .sum()
    }

    fn text(&self, field: FormField) -> String {
        self.inputs[field as usize].text().trim().to_owned()
    }

    fn text_if_any(&self, field: FormField) -> Option<String> {
        Some(self.text(field)).filter(|text| !text.is_empty())
    }

    fn focused_input(&mut self) -> &mut TextInput {
        &mut self.inputs[self.focused as usize]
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
            goal: Some(self.text(FormField::Goal)),
            agent: offer.agents.get(self.agent_index).cloned(),
            reviewer: None,
            max_usd: Some(self.text(FormField::Cap)),
            setup: Some(self.text(FormField::Setup)),
            check: Some(self.text(FormField::Check)),
            from: self.custom_start(offer),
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
            commands: ProjectCommands {
                setup: self.text_if_any(FormField::Setup),
                checks: Vec::from_iter(self.text_if_any(FormField::Check)),
                hidden_check: None,
            },
        }
    }

    /// Returns whether the key starts a new line in the task. Any other Enter submits the form.
    pub fn takes_as_newline(&self, event: KeyEvent) -> bool {
        event.code == KeyCode::Enter
            && event.modifiers == KeyModifiers::ALT
            && self.focused == FormField::Task
    }

    pub fn press_key(&mut self, event: KeyEvent, offer: &LauncherChoices) {
        match event.code {
            KeyCode::Tab | KeyCode::Down => self.move_focus(Movement::Down),
            KeyCode::BackTab | KeyCode::Up => self.move_focus(Movement::Up),
            _ if self.focused == FormField::Agent => self.press_agent_key(event, offer),
            _ if self.takes_as_newline(event) => self.focused_input().insert_newline(),
            _ => self.focused_input().press_key(event),
        }
    }

    fn move_focus(&mut self, movement: Movement) {
        let index = cycle(self.focused as usize, FormField::COUNT, movement);
        self.focused = FormField::VARIANTS[index];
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
        self.focused_input().paste(text);
    }

    pub fn draw(
        &self,
        canvas: &mut Canvas,
        mut area: Rect,
        chosen_loop: &LoopDef,
        offer: &LauncherChoices,
    ) {
        for &field in FormField::VARIANTS {
            let (field_area, rest) = layout::split_top(area, field.height());
            area = rest;

            let label = if field == self.focused {
                span(format!("{} ›", field.label()), Role::Key)
            } else {
                span(field.label(), Role::Dim)
            };
            canvas.row(field_area, &[label]);

            let value_area = layout::indent(field_area, LABEL_WIDTH as u16);
            if field == FormField::Agent {
                let agent = self.agent_row(chosen_loop, offer);
                canvas.row(value_area, &text::cut(agent, value_area.width.into()));
            } else {
                self.draw_text_field(canvas, value_area, field);
            }
        }
    }

    fn agent_row(&self, chosen_loop: &LoopDef, offer: &LauncherChoices) -> Row {
        // A goal needs an agent as its judge, even if no node does.
        if chosen_loop.agent_nodes() == 0 && !self.has_goal() {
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

    /// Draws a field's text. Only the focused field is drawn as an input, with a cursor.
    fn draw_text_field(&self, canvas: &mut Canvas, area: Rect, field: FormField) {
        let is_focused = field == self.focused;
        let is_command = matches!(field, FormField::Setup | FormField::Check);
        let row = match self.text_if_any(field) {
            // The placeholder moves over to make room for the cursor.
            None if is_focused => vec![span(format!("  {}", field.placeholder()), Role::Dim)],
            None => vec![span(field.placeholder(), Role::Dim)],
            Some(_) if is_focused => Row::new(),
            Some(command) if is_command => vec![span(command, Role::Code)],
            Some(text) => vec![span(text, Role::Text)],
        };

        if field.height() > 1 {
            canvas.rows(area, &text::wrap(row, area.width.into()));
        } else {
            canvas.row(area, &text::cut(row, area.width.into()));
        }
        if is_focused {
            self.inputs[field as usize].draw(canvas, area);
        }
    }
}

//! The dialog that starts or queues a run. The operator picks a loop, and then fills in a form. Below
//! either of the two, a page describes the loop.

mod form;
mod input_fields;
mod picker;

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Size;

use super::{DialogReply, Modal, frame};
use crate::actions::Request;
use crate::actions::check::{CheckReport, CheckRequest};
use crate::actions::queue::QueueEdit;
use crate::actions::start::LauncherChoices;
use crate::config::REPO_SETTINGS;
use crate::kernel::check::ProjectCommands;
use crate::model::{LoopDef, QueueItem, RepoIndex, RunRequest};
use crate::pages::{Page, Role, Row, launch, loop_outline, span};
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::footer::fixed_hints;
use crate::ui::keys::Movement;
use crate::ui::message::BlockingTask;
use crate::ui::requests;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, Pager, layout};
use crate::{Error, Result};
use form::LaunchForm;
use picker::LoopPicker;

/// The dialog always has this many rows, so that what is being typed stays put.
const DIALOG_ROWS: usize = 26;
/// A trial's result shows at most this many lines of each command's output.
const MAX_OUTPUT_LINES: usize = 12;

/// What becomes of the form.
#[derive(Debug, Clone, PartialEq)]
pub enum LaunchPurpose {
    Start,
    Enqueue,
    Edit(Box<QueueItem>),
}

pub struct Launcher {
    repo: RepoIndex,
    purpose: LaunchPurpose,
    offer: LauncherChoices,
    picker: LoopPicker,
    /// The loop that has been picked. The form is shown while there is one.
    chosen_loop: Option<Arc<LoopDef>>,
    form: LaunchForm,
    trial: Option<LauncherTrial>,
    /// The reason why the run could not start when the form was last submitted.
    refusal: Option<Error>,
    /// The setup and the check that the operator has just saved.
    saved: Option<ProjectCommands>,
    /// The page below the picker or the form.
    description: Pager,
}

/// The latest try of the form's setup and check.
struct LauncherTrial {
    trial: CheckRequest,
    /// This is `None` while the commands run.
    report: Option<Result<CheckReport>>,
}

impl Launcher {
    /// Makes a launcher. It keeps the task, title and goal of a `previous` one that started no run.
    pub(super) fn new(
        repo: RepoIndex,
        purpose: LaunchPurpose,
        offer: LauncherChoices,
        previous: Option<&Self>,
    ) -> Self {
        let mut chosen_loop = None;
        let form = if let LaunchPurpose::Edit(item) = &purpose {
            chosen_loop = offer
                .loops
                .iter()
                .find(|listed| listed.id == item.loop_id)
                .cloned();
            LaunchForm::of_request(&offer, &item.request, chosen_loop.as_deref())
        } else {
            let previous =
                previous.filter(|launcher| !matches!(launcher.purpose, LaunchPurpose::Edit(_)));
            LaunchForm::new(&offer, previous.map(|launcher| &launcher.form))
        };
        Self {
            repo,
            purpose,
            form,
            offer,
            picker: LoopPicker::new(),
            chosen_loop,
            trial: None,
            refusal: None,
            saved: None,
            description: Pager::default(),
        }
    }

    pub(super) fn is_on_form(&self) -> bool {
        self.chosen_loop.is_some()
    }

    pub(super) fn show_refusal(&mut self, error: Error) {
        self.refusal = Some(error);
        self.description = Pager::default();
    }

    /// Shows a trial's result, unless another trial has been started since.
    pub(super) fn receive_trial_report(
        &mut self,
        trial: &CheckRequest,
        report: Result<CheckReport>,
    ) {
        if let Some(latest) = &mut self.trial
            && latest.trial == *trial
        {
            latest.report = Some(report);
            self.description = Pager::default();
        }
    }

    pub(super) fn receive_saved(&mut self, commands: ProjectCommands, result: Result<()>) {
        self.refusal = result.err();
        if self.refusal.is_none() {
            self.saved = Some(commands);
        }
        self.description = Pager::default();
    }

    /// Whether the form's setup and check differ from what `loopdeck.toml` has.
    fn has_unsaved_commands(&self) -> bool {
        let offered = &self.offer.check_commands;
        let none = ProjectCommands::default();
        let in_file = match &self.saved {
            Some(saved) => saved,
            None if offered.is_configured() => &offered.commands,
            None => &none,
        };
        self.form.commands() != *in_file
    }

    fn press_picker_key(&mut self, event: KeyEvent) -> DialogReply {
        match event.code {
            KeyCode::Esc => return DialogReply::Close,
            KeyCode::Enter => {
                self.chosen_loop = self.picker.selected(&self.offer.loops).cloned();
                if let Some(chosen_loop) = &self.chosen_loop {
                    self.form.ask_for_inputs_of(chosen_loop);
                }
            }
            _ => self.picker.press_key(event, &self.offer.loops),
        }
        DialogReply::Stay
    }

    fn press_form_key(&mut self, event: KeyEvent, chosen_loop: &LoopDef) -> DialogReply {
        match event.code {
            KeyCode::Esc => {
                self.chosen_loop = None;
                self.refusal = None;
            }
            KeyCode::Enter if !self.form.takes_as_newline(event) => {
                return DialogReply::CloseAnd(requests::confirm(
                    self.repo,
                    self.request(chosen_loop),
                ));
            }
            KeyCode::Char('t') if event.modifiers == KeyModifiers::CONTROL => {
                return self.start_trial();
            }
            KeyCode::Char('s') if event.modifiers == KeyModifiers::CONTROL => {
                if self.has_unsaved_commands() {
                    let task = BlockingTask::SaveCommands(self.form.commands());
                    return DialogReply::StayAnd(task.in_repo(self.repo).into());
                }
            }
            KeyCode::PageDown => {
                self.description.scroll(Movement::PageDown);
            }
            KeyCode::PageUp => {
                self.description.scroll(Movement::PageUp);
            }
            _ => self.form.press_key(event, &self.offer),
        }
        DialogReply::Stay
    }

    fn request(&self, chosen_loop: &LoopDef) -> Request {
        let typed = self.form.request(chosen_loop, &self.offer);
        match &self.purpose {
            LaunchPurpose::Start => Request::Start(typed.into()),
            LaunchPurpose::Enqueue => Request::Queue(QueueEdit::Add(typed.into())),
            LaunchPurpose::Edit(item) => {
                // An item keeps the options that the form does not have, or that were not touched.
                let untouched =
                    LaunchForm::of_request(&self.offer, &item.request, Some(chosen_loop));
                let before = RunRequest {
                    name: item.loop_id.clone(),
                    ..untouched.request(chosen_loop, &self.offer)
                };
                let request = item.request.clone().edited(before, typed);
                Request::Queue(QueueEdit::Replace(item.id.clone(), request.into()))
            }
        }
    }

    /// Tries the form's setup and check, unless the very same trial is already running.
    fn start_trial(&mut self) -> DialogReply {
        self.refusal = None;
        let trial = self.form.trial(&self.offer);
        if let Some(latest) = &self.trial
            && latest.trial == trial
            && latest.report.is_none()
        {
            return DialogReply::Stay;
        }
        self.trial = Some(LauncherTrial {
            trial: trial.clone(),
            report: None,
        });
        DialogReply::StayAnd(BlockingTask::RunTrial(trial).in_repo(self.repo).into())
    }

    /// Returns the number of rows for the picker or the form, and the number for the description.
    /// A rule takes one more row between the two.
    fn split_rows(&self, size: Size) -> (usize, usize) {
        let room = frame::max_rows(size).min(DIALOG_ROWS);
        let upper_rows = if self.is_on_form() {
            self.form.height(room)
        } else {
            // The picker has a row for its query, and its list takes at most half of the dialog.
            1 + self.offer.loops.len().min(room / 2)
        };
        (upper_rows.min(room), room.saturating_sub(upper_rows + 1))
    }

    fn build_description(&self, page: &mut Page) {
        if let Some(chosen_loop) = &self.chosen_loop {
            self.describe_run(page, chosen_loop);
        } else if let Some(selected) = self.picker.selected(&self.offer.loops) {
            page.line([span(&selected.description, Role::Text)]);
            page.gap();
            loop_outline::outline(page, selected);
        }
    }

    fn describe_run(&self, page: &mut Page, chosen_loop: &LoopDef) {
        if let Some(error) = &self.refusal {
            describe_error(page, error);
        }
        if chosen_loop.may_call_agents() {
            let last_cost = self.offer.last_costs.get(&chosen_loop.id).copied();
            let least_cost = launch::least_cost(chosen_loop, None, self.form.has_goal(), last_cost);
            page.line([span(format!("It takes {least_cost}."), Role::Dim)]);
        }
        if self.trial.is_none() && self.saved.is_none() {
            self.describe_command_source(page);
        }
        self.describe_saving(page);
        if let Some(trial) = &self.trial {
            trial.describe(page);
        }
        page.gap();
        loop_outline::outline(page, chosen_loop);
    }

    fn describe_saving(&self, page: &mut Page) {
        if self.has_unsaved_commands() {
            page.line([
                span("ctrl-s", Role::Key),
                span(
                    format!(" saves this setup and check in {REPO_SETTINGS}."),
                    Role::Text,
                ),
            ]);
        } else if self.saved.is_some() {
            let text = format!("✓ Saved in {REPO_SETTINGS}. Commit it to share it.");
            page.paragraph(text, Role::Good);
        }
    }

    /// Says where the setup and the check that the form began with came from.
    fn describe_command_source(&self, page: &mut Page) {
        let source = &self.offer.check_commands.source;
        if source.is_empty() {
            return;
        }
        if self.offer.check_commands.is_proposal {
            let text = format!("Setup and check are proposed from {source}. Try them first.");
            page.line([span(text, Role::Warn)]);
        } else {
            let text = format!("Setup and check are from {source}.");
            page.line([span(text, Role::Dim)]);
        }
    }
}

impl LauncherTrial {
    fn describe(&self, page: &mut Page) {
        match &self.report {
            None => page.line([span("◐ Trying them in a fresh worktree…", Role::Live)]),
            Some(Err(error)) => describe_error(page, error),
            Some(Ok(report)) => {
                launch::check_report(
                    page,
                    report.exits(),
                    report.advice.as_deref(),
                    MAX_OUTPUT_LINES,
                );
            }
        }
    }
}

fn describe_error(page: &mut Page, error: &Error) {
    page.text(&error.cause, Role::Bad);
    if let Some(hint) = &error.hint {
        page.text(hint, Role::Text);
    }
}

impl Modal for Launcher {
    fn press_key(&mut self, event: KeyEvent, _shared: &Shared) -> DialogReply {
        self.description.invalidate();
        match self.chosen_loop.clone() {
            Some(chosen_loop) => self.press_form_key(event, &chosen_loop),
            None => self.press_picker_key(event),
        }
    }

    fn paste(&mut self, text: &str) -> Option<AppCommand> {
        if self.is_on_form() {
            self.form.paste(text);
        } else {
            self.picker.paste(text);
        }
        self.description.invalidate();
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let (upper_rows, description_rows) = self.split_rows(shared.size);
        self.picker.lay_out(&self.offer.loops, upper_rows);

        // The pager is taken out for a moment, because its page is built from the rest of `self`.
        let mut description = std::mem::take(&mut self.description);
        description.lay_out(frame::text_width(shared.size), description_rows, |page| {
            self.build_description(page)
        });
        self.description = description;
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let mut title = match &self.purpose {
            LaunchPurpose::Start => "New run".into(),
            LaunchPurpose::Enqueue => "Add to the queue".into(),
            LaunchPurpose::Edit(item) => format!("Edit {}", item.id),
        };
        if let Some(chosen_loop) = &self.chosen_loop {
            title += &format!(" · {} · {}", chosen_loop.id, chosen_loop.title);
        }
        let area = frame::draw(canvas, shared.size, &title, DIALOG_ROWS);
        let (upper_rows, _) = self.split_rows(shared.size);
        let (upper, rest) = layout::split_top(area, upper_rows as u16);
        let (rule, description) = layout::split_top(rest, 1);

        match &self.chosen_loop {
            Some(chosen_loop) => self.form.draw(canvas, upper, chosen_loop, &self.offer),
            None => self.picker.draw(canvas, upper, &self.offer.loops),
        }
        canvas.row(rule, &[span("─".repeat(rule.width.into()), Role::Border)]);
        canvas.pager(description, &self.description);
    }

    fn hints(&self, _shared: &Shared) -> Row {
        if self.is_on_form() {
            fixed_hints(&[
                ("enter", "go on"),
                ("tab", "next field"),
                ("ctrl-t", "try setup and check"),
                ("esc", "back"),
            ])
        } else {
            fixed_hints(&[
                ("enter", "choose"),
                ("↑↓", "pick"),
                ("type", "to filter"),
                ("esc", "cancel"),
            ])
        }
    }
}

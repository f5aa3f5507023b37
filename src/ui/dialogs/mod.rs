//! The dialogs. At most one is open, and it takes every key.
//!
//! To add a dialog, implement [`Modal`] for its state in a new file and give it a variant in
//! [`Dialog`]. If its content must first be read from the disk, add a [`DialogQuery`] as well.

mod choice;
mod confirm;
mod filter;
mod frame;
mod launcher;
mod notices;
mod palette;
mod rollback;

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::availability::Availability;
use super::component::AppCommand;
use super::keys::Action;
use super::message::{
    BlockingTask, DialogContent, DialogQuery, DialogTicket, Effect, ReplacementPlan,
};
use super::mouse::Wheel;
use super::shared::Shared;
use super::widgets::{Canvas, layout};
use crate::actions::Plan;
use crate::actions::check::{CheckReport, CheckRequest};
use crate::actions::start::LauncherChoices;
use crate::kernel::check::ProjectCommands;
use crate::model::RepoIndex;
use crate::pages::Row;
use crate::{Error, Result};
pub use choice::{Choice, ChoiceDialog};
pub use confirm::ARMING_DELAY;
use confirm::ConfirmDialog;
pub use filter::FilterPrompt;
pub use launcher::LaunchPurpose;
use launcher::Launcher;
pub use notices::MessageDialog;
use notices::{LoadingNotice, WorkingNotice};
pub use palette::Palette;
use rollback::RollbackPicker;

/// A longer refusal would crowd out the brief, so it gets a dialog of its own.
const MAX_INLINE_REFUSAL_BYTES: usize = 220;

/// The update and the drawing of one dialog.
trait Modal {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply;

    fn paste(&mut self, _text: &str) -> Option<AppCommand> {
        None
    }

    /// By default the wheel does what the arrow keys do, which is never to answer a dialog.
    fn turn_wheel(&mut self, wheel: Wheel, shared: &Shared) {
        self.press_key(wheel.arrow_key(), shared);
    }

    /// Fits pages and scroll positions to the window. The app calls this after every message, so
    /// that `draw` has nothing to change.
    fn lay_out(&mut self, _shared: &Shared) {}

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, availability: &Availability);

    /// Returns the keys that the footer shows.
    fn hints(&self, shared: &Shared) -> Row;
}

/// What becomes of a dialog after a key.
enum DialogReply {
    Stay,
    StayAnd(AppCommand),
    Close,
    CloseAnd(AppCommand),
    /// The dialog makes way for what the command opens, and is kept for what was typed into it.
    SetAside(AppCommand),
    /// The dialog closes, and if the launcher led to it, the launcher's form comes back.
    Cancel,
}

pub enum Dialog {
    Filter(FilterPrompt),
    Palette(Palette),
    Choice(ChoiceDialog),
    Rollback(RollbackPicker),
    Launcher(Box<Launcher>),
    Confirm(Box<ConfirmDialog>),
    Loading(LoadingNotice),
    Working(WorkingNotice),
    Message(MessageDialog),
}

impl Dialog {
    fn modal(&self) -> &dyn Modal {
        match self {
            Self::Filter(filter) => filter,
            Self::Palette(palette) => palette,
            Self::Choice(choice) => choice,
            Self::Rollback(rollback) => rollback,
            Self::Launcher(launcher) => launcher.as_ref(),
            Self::Confirm(confirm) => confirm.as_ref(),
            Self::Loading(loading) => loading,
            Self::Working(working) => working,
            Self::Message(message) => message,
        }
    }

    fn modal_mut(&mut self) -> &mut dyn Modal {
        match self {
            Self::Filter(filter) => filter,
            Self::Palette(palette) => palette,
            Self::Choice(choice) => choice,
            Self::Rollback(rollback) => rollback,
            Self::Launcher(launcher) => launcher.as_mut(),
            Self::Confirm(confirm) => confirm.as_mut(),
            Self::Loading(loading) => loading,
            Self::Working(working) => working,
            Self::Message(message) => message,
        }
    }

    fn error(error: Error) -> Self {
        Self::Message(MessageDialog::error(error))
    }

    /// Draws the dialog over the body, and its keys in the footer.
    pub fn draw(&self, canvas: &mut Canvas, shared: &Shared, availability: &Availability) {
        canvas.row(layout::footer(shared.size), &self.modal().hints(shared));
        self.modal().draw(canvas, shared, availability);
    }
}

/// The open dialog, and what carries over from one dialog to the next.
#[derive(Default)]
pub struct Dialogs {
    current: Option<Dialog>,
    /// The launcher, from when it closes until its run has started, so that nothing typed is lost.
    saved_launcher: Option<Box<Launcher>>,
    /// A plan's dialog, while the plan is being carried out or its variant is being made.
    set_aside: Option<Box<ConfirmDialog>>,
    last_ticket: DialogTicket,
}

impl Dialogs {
    pub fn current(&self) -> Option<&Dialog> {
        self.current.as_ref()
    }

    pub fn is_open(&self) -> bool {
        self.current.is_some()
    }

    pub fn open(&mut self, dialog: Dialog) {
        self.current = Some(dialog);
    }

    pub fn close(&mut self) {
        self.current = None;
        self.set_aside = None;
    }

    /// Returns the undo key that was pressed while a plan was being carried out.
    pub fn waiting_undo(&self) -> Option<Action> {
        match self.current()? {
            Dialog::Working(notice) => notice.waiting_undo,
            _ => None,
        }
    }

    /// Returns when the open dialog begins to take a confirmation, if it asks for one.
    pub fn armed_at(&self) -> Option<Instant> {
        match self.current()? {
            Dialog::Confirm(confirm) => Some(confirm.armed_at()),
            _ => None,
        }
    }

    /// Whether a dialog shows the time that a check has taken so far.
    pub fn counts_seconds(&self) -> bool {
        matches!(self.current(), Some(Dialog::Working(notice)) if !notice.checks.is_empty())
    }

    pub fn press_key(&mut self, mut event: KeyEvent, shared: &Shared) -> Option<AppCommand> {
        let dialog = self.current.as_mut()?;
        if event.code == KeyCode::Char('c') && event.modifiers == KeyModifiers::CONTROL {
            // A git hook may hang the work. Quitting halfway is as safe as being killed.
            if matches!(dialog, Dialog::Working(_)) {
                return Some(Effect::Quit.into());
            }
            event = KeyCode::Esc.into();
        }

        match dialog.modal_mut().press_key(event, shared) {
            DialogReply::Stay => None,
            DialogReply::StayAnd(command) => Some(command),
            DialogReply::SetAside(command) => {
                if let Some(Dialog::Confirm(confirm)) = self.current.take() {
                    self.set_aside = Some(confirm);
                }
                Some(command)
            }
            DialogReply::Close | DialogReply::Cancel if self.set_aside.is_some() => {
                self.bring_back(shared);
                None
            }
            DialogReply::Close => {
                self.close_and_save_launcher();
                None
            }
            DialogReply::CloseAnd(command) => {
                self.close_and_save_launcher();
                Some(command)
            }
            DialogReply::Cancel => {
                self.current = self.take_submitted_launcher().map(Dialog::Launcher);
                None
            }
        }
    }

    pub fn paste(&mut self, text: &str) -> Option<AppCommand> {
        self.current.as_mut()?.modal_mut().paste(text)
    }

    pub fn turn_wheel(&mut self, wheel: Wheel, shared: &Shared) {
        match &mut self.current {
            // In a form the arrow keys change its values, and the wheel must only scroll.
            None | Some(Dialog::Launcher(_) | Dialog::Filter(_) | Dialog::Working(_)) => {}
            Some(dialog) => dialog.modal_mut().turn_wheel(wheel, shared),
        }
    }

    pub fn lay_out(&mut self, shared: &Shared) {
        if let Some(dialog) = &mut self.current {
            dialog.modal_mut().lay_out(shared);
        }
    }

    /// Returns the effect that reads a dialog's content, and waits for it in place of any dialog.
    pub fn load(&mut self, repo: RepoIndex, query: DialogQuery, shared: &Shared) -> Effect {
        let ticket = self.last_ticket.next();
        self.last_ticket = ticket;
        self.open(Dialog::Loading(LoadingNotice {
            ticket,
            has_stray_key: false,
        }));
        BlockingTask::LoadDialog(ticket, shared.board().clone(), query).in_repo(repo)
    }

    /// Opens the dialog for content that has been read, if the operator is still waiting for it.
    pub fn receive_content(
        &mut self,
        ticket: DialogTicket,
        content: DialogContent,
        shared: &Shared,
    ) {
        let has_stray_key = match &self.current {
            Some(Dialog::Loading(loading)) if loading.ticket == ticket => loading.has_stray_key,
            _ => return,
        };
        match content {
            DialogContent::Plan(repo, Ok(plan)) => {
                let mut confirm = self.new_confirm(repo, *plan, shared);
                if has_stray_key {
                    confirm.distrust();
                }
                self.open(Dialog::Confirm(confirm));
            }
            DialogContent::Plan(_, Err(error)) => self.show_refusal(error, shared),
            DialogContent::RollbackTargets(run, work, Ok(line)) => {
                self.open(Dialog::Rollback(RollbackPicker::new(run, work, line)));
            }
            DialogContent::RollbackTargets(.., Err(error)) => self.open(Dialog::error(error)),
            DialogContent::LauncherOffer(repo, purpose, offer) => {
                self.open_launcher(repo, purpose, offer)
            }
        }
    }

    /// Asks the operator to confirm a plan that replaces the outdated one they had confirmed.
    pub fn confirm_again(&mut self, replacement: ReplacementPlan, shared: &Shared) {
        let mut confirm = self.new_confirm(replacement.repo, *replacement.plan, shared);
        confirm.show_outdated(&replacement.refusal);
        self.open(Dialog::Confirm(confirm));
    }

    /// Makes a plan's dialog, with whatever was typed into the one that it replaces.
    fn new_confirm(&mut self, repo: RepoIndex, plan: Plan, shared: &Shared) -> Box<ConfirmDialog> {
        let mut confirm = Box::new(ConfirmDialog::new(repo, plan, shared));
        if let Some(earlier) = self.set_aside.take() {
            confirm.carry_over(*earlier);
        }
        confirm
    }

    /// Says why a request was refused. Nothing that was typed is lost: a run that cannot start goes
    /// back to the launcher's form, and a plan with a note or an edited text to its dialog.
    pub fn show_refusal(&mut self, error: Error, shared: &Shared) {
        if let Some(mut launcher) = self.take_submitted_launcher() {
            self.set_aside = None;
            launcher.show_refusal(error);
            return self.open(Dialog::Launcher(launcher));
        }
        self.set_aside
            .take_if(|confirm| error.stale || !confirm.has_typed_text());
        match &mut self.set_aside {
            Some(confirm) if error.to_string().len() <= MAX_INLINE_REFUSAL_BYTES => {
                confirm.show_refusal(&error);
                self.bring_back(shared);
            }
            _ => self.open(Dialog::error(error)),
        }
    }

    fn bring_back(&mut self, shared: &Shared) {
        if let Some(mut confirm) = self.set_aside.take() {
            confirm.reopen(shared);
            self.open(Dialog::Confirm(confirm));
        }
    }

    fn open_launcher(
        &mut self,
        repo: RepoIndex,
        purpose: LaunchPurpose,
        offer: Result<Box<LauncherChoices>>,
    ) {
        let previous = self.saved_launcher.take();
        match offer {
            Ok(offer) => {
                let launcher = Launcher::new(repo, purpose, *offer, previous.as_deref());
                self.open(Dialog::Launcher(Box::new(launcher)));
            }
            Err(error) => self.open(Dialog::error(error)),
        }
    }

    fn close_and_save_launcher(&mut self) {
        if let Some(Dialog::Launcher(launcher)) = self.current.take() {
            self.saved_launcher = Some(launcher);
        }
    }

    /// Takes the saved launcher if it was closed by submitting its form, and not by leaving it.
    pub fn take_submitted_launcher(&mut self) -> Option<Box<Launcher>> {
        self.saved_launcher
            .take_if(|launcher| launcher.is_on_form())
    }

    /// Tells the launcher whether its setup and check were saved, even while it is closed.
    pub fn receive_saved(&mut self, commands: ProjectCommands, result: Result<()>) {
        if let Some(Dialog::Launcher(launcher)) = &mut self.current {
            launcher.receive_saved(commands, result);
        } else if let Some(launcher) = &mut self.saved_launcher {
            launcher.receive_saved(commands, result);
        }
    }

    /// Gives the launcher the result of trying its setup and check, even while it is closed.
    pub fn receive_trial_report(&mut self, trial: &CheckRequest, report: Result<CheckReport>) {
        if let Some(Dialog::Launcher(launcher)) = &mut self.current {
            launcher.receive_trial_report(trial, report);
        } else if let Some(launcher) = &mut self.saved_launcher {
            launcher.receive_trial_report(trial, report);
        }
    }
}

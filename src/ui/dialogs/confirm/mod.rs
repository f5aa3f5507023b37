//! Shows a plan, and asks the operator to confirm it.

mod draft;
mod draw;
mod guard;

use std::sync::Arc;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::notices::WorkingNotice;
use super::{Dialog, DialogReply, Modal};
use crate::Error;
use crate::actions::{Consent, NotePrompt, Plan, Request};
use crate::model::RepoIndex;
use crate::pages::Row;
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::keys::Keystroke;
use crate::ui::mouse::{WHEEL_ROWS, Wheel};
use crate::ui::requests;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, Pager, TextInput};
use draft::DraftEditor;
pub use guard::ARMING_DELAY;
use guard::{KeyGuard, Trust};

pub struct ConfirmDialog {
    repo: RepoIndex,
    plan: Arc<Plan>,
    is_at_merge_gate: bool,
    /// The page that describes the plan.
    brief: Pager,
    /// The window has no room for the brief, so nothing can be confirmed.
    is_too_small: bool,
    /// A line above the question, on why the plan is shown again or what is still missing.
    warning: Option<String>,
    note: Option<TextInput>,
    draft: Option<DraftEditor>,
    /// The field in which a production gate wants the run's name, after the first confirmation.
    run_name: Option<TextInput>,
    guard: KeyGuard,
}

impl ConfirmDialog {
    pub(super) fn new(repo: RepoIndex, plan: Plan, shared: &Shared) -> Self {
        let gate = shared.focus.gate.as_ref();
        Self {
            repo,
            is_at_merge_gate: gate.is_some_and(|gate| gate.merge().is_some()),
            warning: unread_commits_warning(repo, &plan.request, shared),
            note: (plan.note != NotePrompt::NotAsked).then(|| TextInput::wrapping("")),
            draft: plan.draft.as_ref().map(DraftEditor::new),
            plan: Arc::new(plan),
            brief: Pager::default(),
            is_too_small: false,
            run_name: None,
            guard: KeyGuard::new(shared),
        }
    }

    /// Takes over what was typed into the dialog that this one replaces.
    pub(super) fn carry_over(&mut self, earlier: Self) {
        if !text_of(earlier.note.as_ref()).is_empty() {
            self.note = earlier.note;
            self.guard.trust = earlier.guard.trust;
        }
        if let (Some(draft), Some(earlier)) = (&mut self.draft, earlier.draft) {
            draft.carry_over(earlier);
        }
    }

    /// Takes note that letters were typed while the plan was being made.
    pub(super) fn distrust(&mut self) {
        self.guard.trust = if self.input().is_some() || self.open_draft().is_some() {
            Trust::Doubted
        } else {
            Trust::Lost
        };
    }

    pub(super) fn has_typed_text(&self) -> bool {
        let has_edits = |draft: &DraftEditor| draft.is_the_point || draft.edited_text().is_some();
        !text_of(self.note.as_ref()).is_empty() || self.draft.as_ref().is_some_and(has_edits)
    }

    /// Readies the dialog to be shown again, after it was set aside.
    pub(super) fn reopen(&mut self, shared: &Shared) {
        self.run_name = None;
        self.guard.wait(shared);
    }

    pub(super) fn show_refusal(&mut self, error: &Error) {
        self.warning = Some(format!("Not done: {error}."));
    }

    pub(super) fn show_outdated(&mut self, refusal: &Error) {
        let cause = &refusal.cause;
        self.warning = Some(format!("Not done: {cause}. This is how it stands now."));
    }

    pub(super) fn armed_at(&self) -> Instant {
        self.guard.armed_at()
    }

    /// Returns the field below the question, if the dialog has one.
    fn input(&self) -> Option<&TextInput> {
        self.run_name.as_ref().or(self.note.as_ref())
    }

    fn open_draft(&self) -> Option<&DraftEditor> {
        self.draft.as_ref().filter(|draft| draft.is_open)
    }

    fn show_draft(&mut self, is_open: bool) {
        if let Some(draft) = &mut self.draft {
            draft.is_open = is_open;
            self.brief = Pager::default();
        }
    }

    /// Returns whether the plan is a decision. Only a decision is journalled with a note.
    fn is_decision(&self) -> bool {
        self.plan.needs_person()
    }

    /// Scrolls the brief. Returns whether the key is one that scrolls.
    fn scroll(&mut self, event: KeyEvent, shared: &Shared) -> bool {
        let movement = shared.keymap.movement(event);
        movement.is_some_and(|movement| self.brief.scroll(movement))
    }

    fn switch_variant(&self) -> DialogReply {
        match self.plan.variant() {
            Some((_, request)) => DialogReply::SetAside(requests::confirm(self.repo, request)),
            None => DialogReply::Stay,
        }
    }

    /// Handles a key while the dialog only asks for `y` or `n`.
    fn press_answer_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let is_deliberate = self.guard.is_deliberate(event, shared);
        let is_armed = self.guard.is_armed(shared);
        let Some(character) = Keystroke::from(event).character() else {
            if !self.scroll(event, shared) {
                self.guard.wait(shared);
            }
            return DialogReply::Stay;
        };
        match character {
            // Beside an edited text, a letter that would throw it away counts as a slip.
            'n' | 'q' if self.has_edited_draft() => self.guard.trust = Trust::Lost,
            'n' | 'q' => return DialogReply::Cancel,
            'y' if is_deliberate => return self.confirm(shared),
            'y' => self.guard.wait(shared),
            's' if is_armed && self.plan.variant().is_some() => return self.switch_variant(),
            'e' if is_armed && self.draft.is_some() => self.show_draft(true),
            'm' if is_deliberate && self.is_decision() => {
                self.note = Some(TextInput::wrapping(""));
                if shared.typing.is_in_word(shared.clock.instant) {
                    self.guard.trust = Trust::Doubted;
                }
            }
            _ if self.guard.is_opening_key() => self.guard.wait_for_pause(shared),
            _ if self.scroll(event, shared) => {
                // The space in "a year" scrolls too, and so does the k in "flaky".
                if !is_armed || !matches!(character, 'j' | 'k') {
                    self.guard.wait_for_pause(shared);
                }
            }
            _ => self.guard.trust = Trust::Lost,
        }
        DialogReply::Stay
    }

    fn has_edited_draft(&self) -> bool {
        let draft = self.draft.as_ref();
        draft.is_some_and(|draft| draft.edited_text().is_some())
    }

    /// Handles a key while the dialog has a field to type in.
    fn press_input_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let is_newline = event.code == KeyCode::Enter && event.modifiers == KeyModifiers::ALT;
        if event.code == KeyCode::Enter && !is_newline && self.guard.is_deliberate(event, shared) {
            return self.submit_input(shared);
        }
        if event.code == KeyCode::Tab && self.run_name.is_none() {
            return self.switch_variant();
        }
        if is_save_key(event) {
            self.show_draft(true);
            return DialogReply::Stay;
        }
        let may_scroll = matches!(
            event.code,
            KeyCode::PageUp | KeyCode::PageDown | KeyCode::Up | KeyCode::Down
        );
        if may_scroll && self.scroll(event, shared) {
            return DialogReply::Stay;
        }

        if Keystroke::from(event).character().is_some() {
            self.guard.note_typing(shared);
        }
        let is_opening_key_held = self.guard.is_opening_key_held(event, shared);
        if let Some(input) = self.run_name.as_mut().or(self.note.as_mut()) {
            match event.code {
                KeyCode::Enter if is_newline => input.insert_newline(),
                // The first repeat looked like typing, so the letter that it left is taken out.
                KeyCode::Char(held) if is_opening_key_held => {
                    if input.text().chars().all(|character| character == held) {
                        input.clear();
                    }
                }
                _ => input.press_key(event),
            }
        }
        DialogReply::Stay
    }

    /// Handles a key while the draft is being edited. No plain key leaves it, so no word can.
    fn press_draft_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let Some(draft) = &mut self.draft else {
            return DialogReply::Stay;
        };
        let is_escape = event.code == KeyCode::Esc;
        if is_escape && draft.is_the_point && draft.edited_text().is_none() {
            return DialogReply::Cancel;
        }
        if is_save_key(event) && draft.is_the_point {
            if self.guard.is_deliberate(event, shared) {
                return self.confirm(shared);
            }
        } else if is_escape || is_save_key(event) {
            self.show_draft(false);
            self.guard.wait(shared);
        } else {
            draft.press_key(event);
        }
        DialogReply::Stay
    }

    fn submit_input(&mut self, shared: &Shared) -> DialogReply {
        let is_blank = text_of(self.input()).trim().is_empty();
        if is_blank && matches!(self.plan.note, NotePrompt::Required(_)) {
            let wants_reason = self.is_decision() && !self.plan.wants_amount();
            let warning = if wants_reason {
                "A reason is needed."
            } else {
                "Type something first."
            };
            self.warning = Some(warning.into());
            return DialogReply::Stay;
        }
        if self.guard.trust == Trust::Doubted && self.run_name.is_none() {
            self.guard.trust = Trust::AskedAgain;
            self.guard.wait_for_pause(shared);
            let warning = "Was this typed for another window? If not, press enter again.";
            self.warning = Some(warning.into());
            return DialogReply::Stay;
        }
        self.confirm(shared)
    }

    /// Carries out the plan, unless it is for a production gate and still lacks the run's name.
    fn confirm(&mut self, shared: &Shared) -> DialogReply {
        let consent = Consent {
            note: text_of(self.note.as_ref()),
            name: text_of(self.run_name.as_ref()),
            text: self.draft.as_ref().and_then(DraftEditor::edited_text),
        };
        if self.plan.is_named_by(&consent.name) {
            self.guard.trust = Trust::Full;
            let notice = WorkingNotice::new(&self.plan, shared);
            return DialogReply::SetAside(AppCommand::Batch(vec![
                Dialog::Working(notice).into(),
                AppCommand::CarryOut(self.repo, self.plan.clone(), consent),
            ]));
        }

        if self.run_name.is_some() {
            self.warning = Some("That is not the run's name.".into());
        } else {
            self.warning = None;
            self.run_name = Some(TextInput::new(""));
        }
        DialogReply::Stay
    }
}

impl Modal for ConfirmDialog {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        self.guard.note_key(event);
        let is_deaf = self.guard.trust == Trust::Lost || self.is_too_small;
        let has_edits = self.has_edited_draft();
        if self.open_draft().is_some() && !is_deaf {
            self.press_draft_key(event, shared)
        } else if event.code == KeyCode::Esc && self.guard.trust == Trust::Lost && has_edits {
            // A slip must not cost the edit. No word can confirm anything from the editor.
            self.guard.trust = Trust::Full;
            self.show_draft(true);
            DialogReply::Stay
        } else if event.code == KeyCode::Esc {
            DialogReply::Cancel
        } else if is_deaf {
            DialogReply::Stay
        } else if self.input().is_some() {
            self.press_input_key(event, shared)
        } else {
            self.press_answer_key(event, shared)
        }
    }

    fn paste(&mut self, text: &str) -> Option<AppCommand> {
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.is_open) {
            draft.input.paste_lines(text);
        // A production run's name must be typed, so nothing is pasted while it is asked for.
        } else if self.run_name.is_none()
            && let Some(note) = &mut self.note
        {
            note.paste(text);
        }
        None
    }

    fn turn_wheel(&mut self, wheel: Wheel, _shared: &Shared) {
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.is_open) {
            return draft.press_key(wheel.arrow_key());
        }
        for _ in 0..WHEEL_ROWS {
            self.brief.scroll(wheel.movement());
        }
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.fit_to_window(shared);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        self.draw_box(canvas, shared);
    }

    fn hints(&self, shared: &Shared) -> Row {
        self.footer(shared)
    }
}

fn is_save_key(event: KeyEvent) -> bool {
    event.code == KeyCode::Char('s') && event.modifiers == KeyModifiers::CONTROL
}

fn text_of(input: Option<&TextInput>) -> String {
    input.map(TextInput::text).unwrap_or_default()
}

/// Warns if an approval would merge commits that came after the operator last read the diff.
fn unread_commits_warning(repo: RepoIndex, request: &Request, shared: &Shared) -> Option<String> {
    let (Request::Approve(gate) | Request::Merge(gate, _)) = request else {
        return None;
    };
    let tip = shared.diffs.outdated_tip(repo, gate.merge()?)?;
    Some(format!(
        "The branch has moved since you read its diff at {}.",
        tip.short()
    ))
}

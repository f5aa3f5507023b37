//! Shows a plan, and asks the operator to confirm it. A confirming key counts only if it is
//! deliberate: one that is held down, pasted or typed ahead does nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::notices::WorkingNotice;
use super::{Dialog, DialogReply, Modal, frame};
use crate::actions::{Consent, NotePrompt, Plan, Request};
use crate::model::RepoIndex;
use crate::pages::{Page, Role, Row, span};
use crate::ui::availability::Availability;
use crate::ui::component::AppCommand;
use crate::ui::footer::fixed_hints;
use crate::ui::keys::Keystroke;
use crate::ui::message::{BlockingTask, ReplacementPlan};
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, Pager, TextInput, layout};

/// Nobody can have read a dialog sooner than this, so it takes no confirmation until then.
pub const ARMING_DELAY: Duration = Duration::from_millis(300);
/// A key that is held down starts to repeat within this long.
const FIRST_REPEAT_DELAY: Duration = Duration::from_millis(750);
/// It then repeats within this long, which is faster than anyone types one letter twice.
const REPEAT_INTERVAL: Duration = Duration::from_millis(90);
const INPUT_ROWS: usize = 3;

pub struct ConfirmDialog {
    repo: RepoIndex,
    plan: Arc<Plan>,
    /// The page that describes the plan.
    brief: Pager,
    /// A line above the question, on why the plan is shown again or what is still missing.
    warning: Option<String>,
    note: Option<TextInput>,
    /// The field in which a production gate wants the run's name, after the first confirmation.
    run_name: Option<TextInput>,
    /// A confirming key counts only from this time on.
    armed_at: Instant,
    /// The key that opened the dialog, for as long as no other key has been pressed.
    opening_key: Option<Keystroke>,
}

impl ConfirmDialog {
    pub(super) fn new(repo: RepoIndex, plan: Plan, shared: &Shared) -> Self {
        Self {
            repo,
            warning: unread_commits_warning(repo, &plan.request, shared),
            note: (plan.note != NotePrompt::NotAsked).then(|| TextInput::wrapping("")),
            plan: Arc::new(plan),
            brief: Pager::default(),
            run_name: None,
            armed_at: shared.clock.instant + ARMING_DELAY,
            opening_key: shared.last_press.map(|press| press.key),
        }
    }

    pub(super) fn for_replacement(replacement: ReplacementPlan, shared: &Shared) -> Self {
        let mut dialog = Self::new(replacement.repo, *replacement.plan, shared);
        let cause = replacement.refusal.cause;
        dialog.warning = Some(format!("Not done: {cause}. This is how it stands now."));
        if !replacement.note.is_empty() {
            dialog.note = Some(TextInput::wrapping(&replacement.note));
        }
        dialog
    }

    pub(super) fn armed_at(&self) -> Instant {
        self.armed_at
    }

    /// Returns the field that is being typed in, if the dialog has one.
    fn input(&self) -> Option<&TextInput> {
        self.run_name.as_ref().or(self.note.as_ref())
    }

    /// Returns whether the plan is a decision. Only a decision is journalled with a note.
    fn is_decision(&self) -> bool {
        self.plan.needs_person()
    }

    fn is_deliberate(&self, event: KeyEvent, shared: &Shared) -> bool {
        shared.clock.instant >= self.armed_at && !shared.is_repeat(event.into(), FIRST_REPEAT_DELAY)
    }

    /// Scrolls the brief. Returns whether the key is one that scrolls.
    fn scroll(&mut self, event: KeyEvent, shared: &Shared) -> bool {
        let movement = shared.keymap.movement(event);
        movement.is_some_and(|movement| self.brief.scroll(movement))
    }

    /// Handles a key while the dialog only asks for `y` or `n`.
    fn press_answer_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let is_deliberate = self.is_deliberate(event, shared);
        let is_plain = Keystroke::from(event).modifiers.is_empty();
        match event.code {
            KeyCode::Char('n' | 'q') => return DialogReply::Cancel,
            KeyCode::Char('y') if is_deliberate && is_plain => return self.confirm(shared),
            KeyCode::Char('m') if is_deliberate && self.is_decision() => {
                self.note = Some(TextInput::wrapping(""));
            }
            _ => {
                // A stray key is typing that was meant for another window, and a `y` may follow.
                if !self.scroll(event, shared) {
                    self.armed_at = self.armed_at.max(shared.clock.instant + ARMING_DELAY);
                }
            }
        }
        DialogReply::Stay
    }

    /// Handles a key while the dialog has a field to type in.
    fn press_input_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        let is_newline = event.code == KeyCode::Enter && event.modifiers == KeyModifiers::ALT;
        if event.code == KeyCode::Enter && !is_newline && self.is_deliberate(event, shared) {
            return self.submit_input(shared);
        }
        let may_scroll = matches!(
            event.code,
            KeyCode::PageUp | KeyCode::PageDown | KeyCode::Up | KeyCode::Down
        );
        if may_scroll && self.scroll(event, shared) {
            return DialogReply::Stay;
        }

        let is_opening_key_held =
            self.opening_key.is_some() && shared.is_repeat(event.into(), REPEAT_INTERVAL);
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
        self.confirm(shared)
    }

    /// Carries out the plan, unless it is for a production gate and still lacks the run's name.
    fn confirm(&mut self, shared: &Shared) -> DialogReply {
        let consent = Consent {
            note: text_of(self.note.as_ref()),
            name: text_of(self.run_name.as_ref()),
            text: None,
        };
        if self.plan.is_named_by(&consent.name) {
            let notice = WorkingNotice {
                question: self.plan.question.clone(),
                checks: self
                    .plan
                    .check_first()
                    .map(|check| check.commands.checks.clone())
                    .unwrap_or_default(),
                began: shared.clock.instant,
            };
            let task = BlockingTask::CarryOut(self.plan.clone(), consent);
            return DialogReply::CloseAnd(AppCommand::Batch(vec![
                Dialog::Working(notice).into(),
                task.in_repo(self.repo).into(),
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

    /// Returns the rows that stay in view below the brief, however far that is scrolled.
    fn question_rows(&self, width: usize) -> Vec<Row> {
        let mut page = Page::new(width);
        page.row([span("─".repeat(width), Role::Border)]);
        if let Some(warning) = &self.warning {
            page.hang([span("! ", Role::Warn)], [span(warning, Role::Warn)]);
        }
        page.line([span(&self.plan.question, Role::Strong)]);

        if self.run_name.is_some() {
            let name = self.plan.challenge.as_deref().unwrap_or_default();
            page.line([
                span("This is production. Type the run's name: ", Role::Bad),
                span(name, Role::Strong),
            ]);
        } else if let NotePrompt::Required(prompt) | NotePrompt::Optional(prompt) = self.plan.note {
            page.line([span(prompt, Role::Warn)]);
        } else if self.note.is_some() {
            page.line([span("A note for the journal", Role::Warn)]);
        }
        page.rows
    }

    fn input_rows(&self) -> usize {
        if self.input().is_some() {
            INPUT_ROWS
        } else {
            0
        }
    }
}

impl Modal for ConfirmDialog {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        if self.opening_key != Some(event.into()) {
            self.opening_key = None;
        }
        if event.code == KeyCode::Esc {
            DialogReply::Cancel
        } else if self.input().is_some() {
            self.press_input_key(event, shared)
        } else {
            self.press_answer_key(event, shared)
        }
    }

    fn paste(&mut self, text: &str) -> Option<AppCommand> {
        // A production run's name must be typed, so nothing is pasted while it is asked for.
        if self.run_name.is_none()
            && let Some(note) = &mut self.note
        {
            note.paste(text);
        }
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let width = frame::text_width(shared.size);
        let fixed_rows = self.question_rows(width).len() + self.input_rows();
        let height = frame::max_rows(shared.size).saturating_sub(fixed_rows);
        self.brief
            .lay_out(width, height, |page| *page = self.plan.page(width));
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let question = self.question_rows(frame::text_width(shared.size));
        let fixed_rows = question.len() + self.input_rows();
        let row_count = self.brief.rows().len() + fixed_rows;
        let area = frame::draw(canvas, shared.size, title(&self.plan.request), row_count);

        let (brief_area, rest) = layout::split_bottom(area, fixed_rows as u16);
        let (question_area, input_area) = layout::split_top(rest, question.len() as u16);
        canvas.pager(brief_area, &self.brief);
        canvas.rows(question_area, &question);
        if let Some(input) = self.input() {
            input.draw_as_answer(canvas, input_area);
        }
    }

    fn hints(&self, shared: &Shared) -> Row {
        if shared.clock.instant < self.armed_at {
            fixed_hints(&[("esc", "cancel")])
        } else if self.input().is_some() {
            fixed_hints(&[
                ("enter", "confirm"),
                ("esc", "cancel"),
                ("↑↓", "scroll"),
                ("alt-enter", "new line"),
            ])
        } else if self.is_decision() {
            fixed_hints(&[
                ("y", "confirm"),
                ("n", "cancel"),
                ("m", "add a note"),
                ("↑↓", "scroll"),
            ])
        } else {
            fixed_hints(&[("y", "confirm"), ("n", "cancel"), ("↑↓", "scroll")])
        }
    }
}

fn text_of(input: Option<&TextInput>) -> String {
    input.map(TextInput::text).unwrap_or_default()
}

/// Warns if an approval would merge commits that came after the operator last read the diff.
fn unread_commits_warning(repo: RepoIndex, request: &Request, shared: &Shared) -> Option<String> {
    let Request::Approve(gate) = request else {
        return None;
    };
    let tip = shared.diffs.outdated_tip(repo, gate.merge()?)?;
    Some(format!(
        "The branch has moved since you read its diff at {}.",
        tip.short()
    ))
}

fn title(request: &Request) -> &'static str {
    match request {
        Request::Approve(_) | Request::Merge(..) => "Approve",
        Request::Update(_) => "Update",
        Request::EditContract(_) => "Edit the contract",
        Request::AllowForRun(_) => "Allow for this run",
        Request::Reject(_) => "Reject",
        Request::Dismiss(_) => "Dismiss",
        Request::Rollback { .. } => "Roll back",
        Request::Resume(_) | Request::ResumeAllNodes(_) => "Resume",
        Request::Undo(_) => "Undo",
        Request::Start(_) => "New run",
        Request::Stop(_) => "Stop",
        Request::Note(_) => "Note",
        Request::Check(_) => "Check",
        Request::Defer(..) => "Defer",
        Request::Propose(_) => "Pull request",
        Request::AgreeToSandbox => "Sandbox",
    }
}

//! Lays out and draws the dialog that asks to confirm a plan, and words its footer.

use ratatui::layout::Rect;

use super::ConfirmDialog;
use super::guard::Trust;
use crate::actions::{NotePrompt, Request};
use crate::pages::{Page, Role, Row, span};
use crate::ui::dialogs::frame;
use crate::ui::footer::fixed_hints;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout};

const INPUT_ROWS: usize = 3;
/// With room for fewer rows of the brief than this, the operator cannot tell what they decide.
const MIN_BRIEF_ROWS: usize = 5;
const STRAY_KEY: &str = "A stray key was pressed, so nothing can be confirmed here. Press esc.";
const TOO_SMALL: &str = "This window is too small to show what you would decide. Enlarge it.";

impl ConfirmDialog {
    /// Returns the rows that stay in view below the brief, however far that is scrolled.
    fn question_rows(&self, width: usize) -> Vec<Row> {
        let mut page = Page::new(width);
        page.row([span("─".repeat(width), Role::Border)]);
        if self.guard.trust == Trust::Lost {
            page.alert(STRAY_KEY, Role::Warn);
        } else if let Some(warning) = &self.warning {
            page.alert(warning, Role::Warn);
        }
        page.line([span(&self.plan.question, Role::Strong)]);

        if self.open_draft().is_some() {
            return page.rows;
        }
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
        if self.input().is_some() && self.open_draft().is_none() {
            INPUT_ROWS
        } else {
            0
        }
    }

    pub(super) fn fit_to_window(&mut self, shared: &Shared) {
        let width = frame::text_width(shared.size);
        let fixed_rows = self.question_rows(width).len() + self.input_rows();
        let height = frame::max_rows(shared.size).saturating_sub(fixed_rows);
        self.brief.lay_out(width, height, |page| {
            // The plan's page knows only the text as it was proposed.
            if let Some(draft) = &self.draft
                && let Some(text) = draft.edited_text()
            {
                page.heading(&format!("You have edited {}", draft.name));
                page.text(&text, Role::Text);
                if draft.is_the_point {
                    return;
                }
                page.heading("The brief");
            }
            page.rows.extend(self.plan.page(width).rows);
        });

        let was_too_small = self.is_too_small;
        self.is_too_small = height < self.brief.rows().len().min(MIN_BRIEF_ROWS);
        if was_too_small && !self.is_too_small {
            self.guard.wait(shared);
        }
    }

    pub(super) fn draw_box(&self, canvas: &mut Canvas, shared: &Shared) {
        if self.is_too_small {
            let area = frame::draw(canvas, shared.size, self.title(), usize::MAX);
            return canvas.paragraph(area, TOO_SMALL, Role::Warn);
        }
        let question = self.question_rows(frame::text_width(shared.size));
        let fixed_rows = question.len() + self.input_rows();
        if let Some(draft) = self.open_draft() {
            let title = format!("Edit {}", draft.name);
            let area = frame::draw(canvas, shared.size, &title, usize::MAX);
            let (text_area, question_area) = layout::split_bottom(area, fixed_rows as u16);
            let advice = self.draft_advice(text_area);
            let (advice_area, text_area) = layout::split_top(text_area, advice.len() as u16);
            canvas.rows(advice_area, &advice);
            draft.input.draw(canvas, text_area);
            return canvas.rows(question_area, &question);
        }

        let row_count = self.brief.rows().len() + fixed_rows;
        let area = frame::draw(canvas, shared.size, self.title(), row_count);
        let (brief_area, rest) = layout::split_bottom(area, fixed_rows as u16);
        let (question_area, input_area) = layout::split_top(rest, question.len() as u16);
        canvas.pager(brief_area, &self.brief);
        canvas.rows(question_area, &question);
        if let Some(input) = self.input() {
            input.draw_as_answer(canvas, input_area);
        }
    }

    /// Where editing is the whole point, the plan's page says how the text is to be written.
    fn draft_advice(&self, area: Rect) -> Vec<Row> {
        if !self.open_draft().is_some_and(|draft| draft.is_the_point) {
            return Vec::new();
        }
        let mut page = self.plan.page(area.width.into());
        page.gap();
        page.rows.truncate(usize::from(area.height) / 3);
        page.rows
    }

    fn title(&self) -> &'static str {
        match self.plan.request {
            Request::Approve(_) | Request::Merge(..) => "Approve",
            Request::Update(_) => "Update",
            Request::EditContract(_) => "Edit the contract",
            Request::AllowForRun(_) => "Allow for this run",
            Request::Reject(_) => "Reject",
            Request::Dismiss(_) => "Dismiss",
            Request::Rollback { .. } => "Roll back",
            Request::Resume(_) | Request::ResumeAllNodes(_) if self.is_at_merge_gate => "Send back",
            Request::Resume(_) | Request::ResumeAllNodes(_) => "Resume",
            Request::Undo(_) => "Undo",
            Request::Start(_) => "New run",
            Request::Queue(_) => "Queue",
            Request::Stop(_) => "Stop",
            Request::Note(_) => "Note",
            Request::Check(_) => "Check",
            Request::Defer(..) => "Defer",
            Request::Propose(_) => "Pull request",
            Request::AgreeToSandbox => "Sandbox",
        }
    }

    pub(super) fn footer(&self, shared: &Shared) -> Row {
        if self.guard.trust == Trust::Lost && self.has_edited_draft() {
            return fixed_hints(&[("esc", "back to your edit")]);
        }
        if self.guard.trust == Trust::Lost || self.is_too_small {
            return fixed_hints(&[("esc", "cancel")]);
        }
        if let Some(draft) = self.open_draft() {
            let finish = if draft.is_the_point {
                "confirm"
            } else {
                "done"
            };
            if draft.is_the_point && !self.guard.is_armed(shared) {
                return fixed_hints(&[("esc", "back")]);
            }
            return fixed_hints(&[("ctrl-s", finish), ("esc", "back")]);
        }
        if !self.guard.is_armed(shared) {
            return fixed_hints(&[("esc", "cancel")]);
        }

        let is_typing = self.input().is_some();
        let mut hints = if is_typing {
            vec![("enter", "confirm"), ("esc", "cancel")]
        } else if self.has_edited_draft() {
            vec![("y", "confirm"), ("esc", "cancel")]
        } else {
            vec![("y", "confirm"), ("n", "cancel")]
        };
        if let Some((label, _)) = self.plan.variant() {
            hints.push((if is_typing { "tab" } else { "s" }, label));
        }
        if self.draft.is_some() {
            hints.push((if is_typing { "ctrl-s" } else { "e" }, "edit the text"));
        }
        if !is_typing && self.is_decision() {
            hints.push(("m", "add a note"));
        }
        hints.push(("↑↓", "scroll"));
        if is_typing {
            hints.push(("alt-enter", "new line"));
        }
        fixed_hints(&hints)
    }
}

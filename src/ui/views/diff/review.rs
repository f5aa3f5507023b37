//! The keys with which the operator reviews a diff: comments, ranges and seen files.

use crossterm::event::KeyEvent;

use super::DiffView;
use super::editor::{CommentEditor, EditorReply};
use crate::Result;
use crate::actions::comment::{ReviewEdit, reviewable_work};
use crate::model::{Comment, CommentState, ReviewMarkKind};
use crate::pages::Role;
use crate::ui::availability::{Obstacle, require, require_person};
use crate::ui::component::AppCommand;
use crate::ui::footer::{Hint, Hints, StatusMessage};
use crate::ui::keys::{Action, ReviewAction};
use crate::ui::message::{BlockingTask, Effect};
use crate::ui::shared::Shared;

const SEEN: Hint = Hint::IfApplies(Action::Review(ReviewAction::Seen), "seen");
const NEXT_COMMENT: Hint = Hint::IfApplies(Action::Review(ReviewAction::NextComment), "comments");
const APPROVE: Hint = Hint::Decision(Action::Approve);
const SEND_BACK: Hint = Hint::Decision(Action::Resume);

impl DiffView {
    /// Comments and marks belong to the review at a gate.
    pub fn check_reviewable(&self, shared: &Shared) -> Result<(), Obstacle> {
        require_person(shared)?;
        let gate = shared.focus.gate.as_deref();
        require(
            gate.is_some_and(|gate| reviewable_work(gate).is_ok()),
            "Only work that waits at a gate can be reviewed.",
        )
    }

    /// Returns why an action does not apply, if it does not.
    pub fn check(&self, action: ReviewAction, shared: &Shared) -> Result<(), Obstacle> {
        require(self.pane().cursor().is_some(), "The diff shows no file.")?;
        match action {
            ReviewAction::Files => Ok(()),
            ReviewAction::Select => self.check_reviewable(shared),
            ReviewAction::Seen => {
                self.check_reviewable(shared)?;
                require(self.whole.is_loaded(), "The diff is still being read.")
            }
            ReviewAction::NextComment | ReviewAction::PreviousComment => {
                require(!self.comments().is_empty(), "There are no comments.")
            }
            ReviewAction::DeleteComment => {
                self.check_reviewable(shared)?;
                require(
                    self.unsent_comment_at_cursor().is_some(),
                    "Put the cursor on a comment that has not been sent.",
                )
            }
        }
    }

    pub fn act(&mut self, action: ReviewAction) -> Option<AppCommand> {
        let is_picking_file = std::mem::take(&mut self.is_picking_file);
        match action {
            ReviewAction::Files => self.is_picking_file = !is_picking_file,
            ReviewAction::Select if self.pane().is_selecting() => self.pane_mut().end_selection(),
            ReviewAction::Select => self.pane_mut().start_selection(),
            ReviewAction::Seen => {
                self.is_picking_file = is_picking_file;
                return self.toggle_seen();
            }
            ReviewAction::NextComment | ReviewAction::PreviousComment => {
                let starts = self.pane().comment_starts();
                let cursor = self.pane().cursor()?;
                let target = if action == ReviewAction::NextComment {
                    starts
                        .iter()
                        .find(|start| **start > cursor)
                        .or(starts.first())
                } else {
                    starts
                        .iter()
                        .rfind(|start| **start < cursor)
                        .or(starts.last())
                };
                self.pane_mut().jump_to(*target?);
            }
            ReviewAction::DeleteComment => {
                let id = self.unsent_comment_at_cursor()?.id.clone();
                return Some(self.record(ReviewEdit::Withdraw { id }));
            }
        }
        None
    }

    /// Leaves the list of files, or drops the range. Returns whether there was either.
    pub fn leave_mode(&mut self) -> bool {
        let was_in_mode = self.is_picking_file || self.pane().is_selecting();
        self.is_picking_file = false;
        self.pane_mut().end_selection();
        was_in_mode
    }

    fn toggle_seen(&mut self) -> Option<AppCommand> {
        let pane = match &mut self.since {
            Some(since) if since.is_shown => &mut since.pane,
            _ => &mut self.whole,
        };
        let file_index = pane.current_file()?;
        let file = pane.rows.file(file_index);
        self.are_notes_stale = true;
        if self.seen.contains(file) {
            let path = self.seen.remove(file);
            return Some(self.record(ReviewEdit::MarkUnseen { path }));
        }

        let mark = self.seen.insert(file);
        let mut commands = Vec::new();
        match self.seen.next_unseen(&pane.rows, file_index) {
            Some(next) => pane.go_to_file(next),
            None => commands
                .push(StatusMessage::new("You have seen every file here.", Role::Good).into()),
        }
        commands.push(self.record(ReviewEdit::MarkSeen(mark)));
        Some(AppCommand::Batch(commands))
    }

    pub(super) fn unsent_comment_at_cursor(&self) -> Option<&Comment> {
        let shown = self.comments().get(self.pane().comment_at_cursor()?)?;
        (shown.state == CommentState::Unsent).then_some(&shown.comment)
    }

    /// Opens the field for a comment on the selected lines, or for the comment at the cursor.
    pub fn begin_comment(&mut self, shared: &Shared) -> Option<AppCommand> {
        if let Err(obstacle) = self.check_reviewable(shared) {
            return Some(StatusMessage::new(obstacle, Role::Warn).into());
        }
        let pane = self.pane();
        let selected = pane.selected_rows()?;
        let editor = match self.unsent_comment_at_cursor() {
            Some(comment) if !pane.is_selecting() => {
                Some(CommentEditor::for_comment(comment, *selected.end()))
            }
            _ => CommentEditor::for_rows(&pane.rows, selected, &self.work.tip),
        };
        if editor.is_none() {
            return Some(StatusMessage::new("Put the cursor on a line first.", Role::Warn).into());
        }
        self.is_picking_file = false;
        self.set_editor(editor);
        None
    }

    fn set_editor(&mut self, editor: Option<CommentEditor>) -> Option<CommentEditor> {
        self.are_notes_stale = true;
        std::mem::replace(&mut self.editor, editor)
    }

    pub fn is_typing(&self) -> bool {
        self.editor.is_some()
    }

    /// Passes a key to the comment that is being typed.
    pub fn press_key(&mut self, event: KeyEvent) -> Option<AppCommand> {
        let edit = match self.editor.as_mut()?.press_key(event) {
            EditorReply::Stay => return None,
            EditorReply::Discard => None,
            EditorReply::Save(edit) => Some(edit),
        };
        self.pane_mut().end_selection();
        self.saving = self.set_editor(None).filter(|_| edit.is_some());
        Some(self.record(edit?))
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(editor) = &mut self.editor {
            editor.paste(text);
        }
    }

    fn record(&self, edit: ReviewEdit) -> AppCommand {
        Effect::RecordReview(self.repo, self.work.branch.clone(), edit).into()
    }

    /// Takes the outcome of an edit. A comment that could not be kept is back in its field.
    pub fn receive_recorded(&mut self, recorded: &Result<ReviewMarkKind>) -> Option<Effect> {
        let saving = self.saving.take();
        if recorded.is_err() {
            self.seen.forget_pending();
            let editor = self.editor.take().or(saving);
            self.set_editor(editor);
            return None;
        }
        // This edit may have made the store, without which the look could not be recorded.
        let is_look_recorded = self.gate.as_ref()?.review.last_look.is_some();
        (!is_look_recorded).then(|| BlockingTask::RecordLook(self.work.clone()).in_repo(self.repo))
    }

    pub(super) fn review_hints(&self) -> Hints {
        if let Some(editor) = &self.editor {
            return Hints::Fixed(editor.hints());
        }
        let comment = Hint::Decision(Action::Note);
        let hints = if self.is_picking_file {
            vec![Hint::Always(Action::Open, "read"), SEEN, Hint::BACK]
        } else if self.pane().is_selecting() {
            vec![comment, Hint::Always(Action::Back, "drop the range")]
        } else if self.unsent_comment_at_cursor().is_some() {
            let delete = Action::Review(ReviewAction::DeleteComment);
            vec![
                Hint::IfApplies(Action::Note, "reword"),
                Hint::IfApplies(delete, "delete"),
                SEND_BACK,
                NEXT_COMMENT,
                Hint::BACK,
            ]
        } else {
            let other_view = if self.shown_since().is_some() {
                "whole"
            } else {
                "new only"
            };
            vec![
                Hint::Decision(Action::Weakened),
                comment,
                SEEN,
                Hint::IfApplies(Action::Diff, other_view),
                APPROVE,
                SEND_BACK,
                NEXT_COMMENT,
                Hint::IfApplies(Action::Review(ReviewAction::Files), "files"),
                Hint::IfApplies(Action::Review(ReviewAction::Select), "range"),
                Hint::BACK,
                Hint::Decision(Action::Update),
                Hint::Decision(Action::Reject),
                Hint::Sideways("next file"),
                Hint::EDIT,
            ]
        };
        Hints::Chosen(hints)
    }
}

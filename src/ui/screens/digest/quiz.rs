//! The quiz on one merged change. The operator reads the diff and types why they think it was made.
//! Then they see the reasons that were recorded, and grade their own answer.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Rect, Size};

use super::{DigestScreen, is_about};
use crate::model::{
    Changes, Grade, ObjectId, QuizQuestion, QuizStep, Rationale, RepoIndex, Run, Time,
};
use crate::pages::{self, Role, Row, span};
use crate::ui::component::{AppCommand, Component};
use crate::ui::dialogs::ARMING_DELAY;
use crate::ui::footer::{Hints, StatusMessage, fixed_hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::message::Effect;
use crate::ui::shared::Shared;
use crate::ui::views::diff::DiffPane;
use crate::ui::widgets::{Canvas, Pager, TextInput, layout};
use crate::{Result, rules};

/// The field for the answer takes a sixth of the height, within these limits.
const MIN_ANSWER_ROWS: u16 = 3;
const MAX_ANSWER_ROWS: u16 = 6;
/// The diff is shown below the comparison if at least this many rows are left for it.
const MIN_DIFF_ROWS: u16 = 8;

pub struct Quiz {
    repo: RepoIndex,
    merged_at: Time,
    pub diff: DiffPane,
    /// The recorded reasons for the change, once they have been read.
    rationale: Option<Rationale>,
    input: TextInput,
    /// The answer, once it is in the journal. The rationale stays hidden until then.
    answer: Option<String>,
    /// The page that sets the answer beside the rationale.
    comparison: Pager,
    /// The operator has gone back to the diff after answering.
    is_rereading: bool,
    /// A key counts as a grade only from this time on.
    armed_at: Instant,
}

impl Quiz {
    pub(super) fn new(repo: RepoIndex, question: &QuizQuestion, now: Instant) -> Self {
        Self {
            repo,
            merged_at: question.change.merged_at,
            diff: DiffPane::new(question.change.commit.id.clone()),
            rationale: None,
            input: TextInput::wrapping(&question.draft),
            answer: question.answer.clone(),
            comparison: Pager::default(),
            is_rereading: false,
            armed_at: now + ARMING_DELAY,
        }
    }

    pub fn armed_at(&self) -> Instant {
        self.armed_at
    }

    fn is_armed(&self, shared: &Shared) -> bool {
        shared.clock.instant >= self.armed_at
    }

    pub fn receive_change(&mut self, commit: &ObjectId, change: Result<(Changes, Rationale)>) {
        if self.diff.commit() != commit {
            return;
        }
        let (changes, rationale) = match change {
            Ok((changes, rationale)) => (Ok(changes), rationale),
            Err(error) => (Err(error), Rationale::default()),
        };
        self.diff.set_changes(changes.into());
        self.rationale = Some(rationale);
        self.comparison.invalidate();
    }

    /// Moves the quiz on. It does so only here, when a step is safely in the journal.
    pub fn receive_recorded_step(
        &mut self,
        step: QuizStep,
        shared: &Shared,
        screen: &mut DigestScreen,
    ) -> Option<AppCommand> {
        match step {
            QuizStep::Answer { text, .. } => {
                self.answer = Some(text);
                self.input = TextInput::wrapping("");
                self.armed_at = shared.clock.instant + ARMING_DELAY;
                self.comparison.invalidate();
                None
            }
            QuizStep::Grade { grade, .. } => {
                let commit = self.diff.commit();
                screen.amend_questions(self.repo, |questions| {
                    questions.retain(|question| !is_about(question, commit));
                });
                let text = format!("{}: {}.", commit.short(), grade.into_str());
                let status = StatusMessage::new(text, Role::Good);
                Some(AppCommand::Batch(vec![AppCommand::Close, status.into()]))
            }
            QuizStep::Mark { .. } | QuizStep::Reset => None,
        }
    }

    pub fn paste(&mut self, text: &str) -> Option<AppCommand> {
        if self.answer.is_some() {
            return None;
        }
        self.input.paste_lines(text);
        Some(self.save_draft())
    }

    pub fn press_key(
        &mut self,
        event: KeyEvent,
        shared: &Shared,
        screen: &mut DigestScreen,
    ) -> Option<AppCommand> {
        // A `q` does not quit while it could be part of the answer, or have been typed past it.
        let may_quit = match self.answer {
            None => !is_typing(event),
            Some(_) => self.is_armed(shared),
        };
        if may_quit && shared.keymap.action(event) == Some(Action::Quit) {
            return Some(Effect::Quit.into());
        }

        match event.code {
            KeyCode::Esc => return Some(self.postpone(screen)),
            KeyCode::Tab => self.move_in_diff(Movement::Right, shared),
            KeyCode::BackTab => self.move_in_diff(Movement::Left, shared),
            _ if self.answer.is_none() => return self.press_answer_key(event, shared, screen),
            _ => return self.press_grading_key(event, shared),
        }
        None
    }

    fn press_answer_key(
        &mut self,
        event: KeyEvent,
        shared: &Shared,
        screen: &DigestScreen,
    ) -> Option<AppCommand> {
        match event.code {
            KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown
                if shared.keymap.action(event).is_some() =>
            {
                self.move_in_diff(shared.keymap.movement(event)?, shared);
                return None;
            }
            KeyCode::Enter if event.modifiers == KeyModifiers::ALT => self.input.insert_newline(),
            KeyCode::Enter => return Some(self.submit_answer(screen)),
            _ => self.input.press_key(event),
        }
        Some(self.save_draft())
    }

    fn press_grading_key(&mut self, event: KeyEvent, shared: &Shared) -> Option<AppCommand> {
        // What the operator goes on typing after Enter must not be taken for a grade.
        if !self.is_armed(shared) {
            self.armed_at = shared.clock.instant + ARMING_DELAY;
            return None;
        }
        if self.rationale.is_some()
            && let Some(grade) = grade_for_key(event)
        {
            let step = QuizStep::Grade {
                commit: self.diff.commit().clone(),
                grade,
            };
            return Some(Effect::RecordQuizStep(self.repo, step).into());
        }
        match shared.keymap.action(event)? {
            Action::Diff => self.is_rereading = !self.is_rereading,
            Action::Move(movement) => return self.navigate(movement, shared),
            _ => {}
        }
        None
    }

    fn move_in_diff(&mut self, movement: Movement, shared: &Shared) {
        let (diff_pane, _) = panes_while_answering(shared.size);
        self.diff.scroll(movement, diff_pane.height.into());
    }

    fn save_draft(&self) -> AppCommand {
        AppCommand::Perform(Effect::SaveDraft {
            repo: self.repo,
            commit: self.diff.commit().clone(),
            text: self.input.text(),
        })
    }

    fn submit_answer(&self, screen: &DigestScreen) -> AppCommand {
        let text = self.input.text();
        if text.trim().is_empty() {
            return StatusMessage::new("Type an answer first. A guess will do.", Role::Warn).into();
        }
        let step = QuizStep::Answer {
            commit: self.diff.commit().clone(),
            text,
            horizon: screen.digest().and_then(|digest| digest.horizon.clone()),
        };
        Effect::RecordQuizStep(self.repo, step).into()
    }

    /// Closes the quiz, so that opening it again goes on from the same point.
    fn postpone(&self, screen: &mut DigestScreen) -> AppCommand {
        screen.amend_questions(self.repo, |questions| {
            for question in questions {
                if is_about(question, self.diff.commit()) {
                    question.draft = self.input.text();
                    question.answer = self.answer.clone();
                }
            }
        });
        AppCommand::Close
    }

    fn title(&self, now: Time) -> Row {
        let age = rules::rough_duration(now - self.merged_at);
        vec![
            span(
                format!("Change {}", self.diff.commit().short()),
                Role::Title,
            ),
            span(format!(" · merged {age} ago"), Role::Dim),
        ]
    }

    fn draw_comparison(&self, canvas: &mut Canvas, pane: Rect, title: Row) {
        canvas.titled_pager(pane, title, &self.comparison);

        // The comparison has its title above it and a gap below.
        let used_rows = (self.comparison.rows().len() + 2).min(pane.height.into());
        let (_, rest) = layout::split_top(pane, used_rows as u16);
        if rest.height >= MIN_DIFF_ROWS {
            self.diff
                .draw(canvas, rest, vec![span("The diff", Role::Title)]);
        }
    }
}

impl Component for Quiz {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        if self.is_rereading {
            self.move_in_diff(movement, shared);
        } else {
            self.comparison.scroll(movement);
        }
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let (pane, _) = panes_while_grading(shared.size);
        self.comparison.lay_out_in(pane, |page| {
            if let (Some(answer), Some(rationale)) = (&self.answer, &self.rationale) {
                let runs = runs_behind(rationale, self.repo, shared);
                pages::digest::comparison(page, answer, rationale, &runs);
            }
        });
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let title = self.title(shared.clock.wall);
        if self.answer.is_none() {
            let (main, question) = panes_while_answering(shared.size);
            self.diff.draw(canvas, main, title);
            canvas.title(question, [span(pages::digest::QUESTION, Role::Warn)], []);
            self.input.draw_as_answer(canvas, layout::content(question));
            return;
        }

        let (main, question) = panes_while_grading(shared.size);
        if self.is_rereading {
            self.diff.draw(canvas, main, title);
        } else {
            self.draw_comparison(canvas, main, title);
        }
        canvas.title(question, [span("How close were you?", Role::Warn)], []);
    }

    fn hints(&self, shared: &Shared) -> Hints {
        let row = if self.answer.is_none() {
            fixed_hints(&[
                ("enter", "answer"),
                ("esc", "later"),
                ("↑↓", "scroll"),
                ("tab", "next file"),
                ("alt-enter", "new line"),
            ])
        } else if !self.is_armed(shared) || self.rationale.is_none() {
            fixed_hints(&[("esc", "later")])
        } else {
            let other_page = if self.is_rereading { "record" } else { "diff" };
            fixed_hints(&[
                ("g", "got it"),
                ("p", "partly"),
                ("m", "missed"),
                (&shared.keymap.label(Action::Diff), other_page),
                ("↑↓", "scroll"),
                ("esc", "later"),
            ])
        };
        Hints::Fixed(row)
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        self.diff.highlight_visible(shared)
    }
}

fn is_typing(event: KeyEvent) -> bool {
    matches!(event.code, KeyCode::Char(_)) && !event.modifiers.contains(KeyModifiers::CONTROL)
}

fn grade_for_key(event: KeyEvent) -> Option<Grade> {
    if !is_typing(event) {
        return None;
    }
    match event.code {
        KeyCode::Char('g') => Some(Grade::GotIt),
        KeyCode::Char('p') => Some(Grade::Partly),
        KeyCode::Char('m') => Some(Grade::Missed),
        _ => None,
    }
}

/// Returns the runs that made the change, as far as they are on the board.
fn runs_behind<'a>(rationale: &Rationale, repo: RepoIndex, shared: &'a Shared) -> Vec<&'a Run> {
    let runs = shared.board().runs.iter();
    runs.filter(|run| run.repo == repo && rationale.runs.contains(run.id()))
        .map(|run| run.as_ref())
        .collect()
}

/// Returns the pane for the diff, and below it the pane for the question and its answer.
fn panes_while_answering(size: Size) -> (Rect, Rect) {
    let body = layout::body(size);
    let answer_rows = (body.height / 6).clamp(MIN_ANSWER_ROWS, MAX_ANSWER_ROWS);
    layout::split_bottom(body, 1 + answer_rows)
}

/// Returns the pane for the comparison or the diff, and below it one row for the question.
fn panes_while_grading(size: Size) -> (Rect, Rect) {
    layout::split_bottom(layout::body(size), 1)
}

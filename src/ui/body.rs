//! What fills the window between the header and the footer: the open screen, and the stack of views
//! that have been pushed over it. Only the one on top is drawn and gets keys.

use std::sync::Arc;
use std::time::Instant;

use crossterm::event::KeyEvent;

use super::component::{AppCommand, Component, StaleCause};
use super::keys::Movement;
use super::message::Effect;
use super::screens::queue::QueueScreen;
use super::screens::{Screen, Screens};
use super::shared::{Focus, Shared};
use super::views::diff::DiffView;
use super::views::diff::highlight::{DiffChunk, HighlightedLine};
use super::views::{FileView, InfoTopic, InfoView, View};
use crate::Result;
use crate::model::{Board, Changes, ObjectId, QuizStep, Rationale, Source};

/// The screens, and the views over the open one.
#[derive(Default)]
pub struct Body {
    pub screens: Screens,
    /// The last view is on top.
    views: Vec<View>,
}

impl Body {
    pub fn top(&self) -> &dyn Component {
        match self.views.last() {
            Some(view) => view.component(),
            None => self.screens.component(self.screens.current()),
        }
    }

    pub fn top_mut(&mut self) -> &mut dyn Component {
        match self.views.last_mut() {
            Some(view) => view.component_mut(),
            None => self.screens.component_mut(self.screens.current()),
        }
    }

    pub fn is_diff_on_top(&self) -> bool {
        self.diff().is_some()
    }

    /// Returns the diff, if that is on top.
    pub fn diff(&self) -> Option<&DiffView> {
        match self.views.last()? {
            View::Diff(diff) => Some(diff),
            _ => None,
        }
    }

    pub fn diff_mut(&mut self) -> Option<&mut DiffView> {
        match self.views.last_mut()? {
            View::Diff(diff) => Some(diff),
            _ => None,
        }
    }

    /// Returns every open diff, even one that another view covers.
    pub fn diffs_mut(&mut self) -> impl Iterator<Item = &mut DiffView> {
        self.views.iter_mut().filter_map(|view| match view {
            View::Diff(diff) => Some(diff.as_mut()),
            _ => None,
        })
    }

    /// Returns the Queue screen, if that is on top.
    pub fn queue(&self) -> Option<&QueueScreen> {
        let is_on_top = self.views.is_empty() && self.screens.current() == Screen::Queue;
        is_on_top.then_some(&self.screens.queue)
    }

    fn is_list_on_top(&self) -> bool {
        self.views.is_empty() && self.screens.current().is_list()
    }

    pub fn show_screen(&mut self, screen: Screen) {
        self.views.clear();
        self.screens.show(screen);
    }

    pub fn push(&mut self, view: View) {
        self.views.push(view);
    }

    /// Closes the view on top. With no view open, it returns to the last list.
    pub fn close_top(&mut self) {
        if self.views.pop().is_none() {
            self.screens.return_to_list();
        }
    }

    pub fn close_diff(&mut self) {
        if self.is_diff_on_top() {
            self.views.pop();
        }
    }

    /// Handles the `back` key. It clears the filter if there is one, and otherwise closes what is
    /// on top. A list cannot be closed, so there it dismisses the news of an absence.
    pub fn go_back(&mut self, shared: &mut Shared) {
        if self.diff_mut().is_some_and(DiffView::leave_mode) {
            return;
        }
        let filter = self.top().filter(shared).unwrap_or_default();
        if !filter.is_empty() {
            self.screens.set_filter(String::new(), shared);
        } else if self.is_list_on_top() {
            shared.absence.mark_read();
        } else {
            self.close_top();
        }
    }

    pub fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        // Only the lists have details beside them. Elsewhere those keys scroll the page itself.
        let movement = match movement {
            Movement::DetailDown if !self.is_list_on_top() => Movement::Down,
            Movement::DetailUp if !self.is_list_on_top() => Movement::Up,
            _ => movement,
        };
        self.top_mut().navigate(movement, shared)
    }

    /// Opens the page on a topic, or closes it if it is already on top.
    pub fn toggle_info(&mut self, topic: InfoTopic) {
        if matches!(self.views.last(), Some(View::Info(info)) if info.is_about(&topic)) {
            self.views.pop();
        } else {
            self.push(View::Info(InfoView::new(topic)));
        }
    }

    /// Opens the output of the run in focus, in place of any file that is on top.
    pub fn show_output(&mut self, focus: &Focus) {
        if let Some(output) = focus.run.as_ref().and_then(FileView::output_of) {
            self.views.pop_if(|view| matches!(view, View::File(_)));
            self.push(View::File(output));
        }
    }

    /// Opens the diff of the work in focus. If that is on top already, it switches its view.
    pub fn show_diff(&mut self, shared: &mut Shared) -> Option<AppCommand> {
        if let Some(diff) = self.diff_mut() {
            diff.switch_view();
            return None;
        }
        let (diff, command) = DiffView::open_focused(shared)?;
        self.push(View::Diff(Box::new(diff)));
        Some(command)
    }

    pub fn show_next_weakening(&mut self, shared: &mut Shared) -> Option<AppCommand> {
        let mut command = None;
        if !self.is_diff_on_top() {
            command = self.show_diff(shared);
        }
        self.diff_mut()?.go_to_next_weakening();
        command
    }

    /// Returns whether the view on top reads keys itself, so that they are not taken as actions.
    pub fn takes_all_keys(&self) -> bool {
        matches!(self.views.last(), Some(View::Quiz(_))) || self.is_typing_comment()
    }

    pub fn is_typing_comment(&self) -> bool {
        self.diff().is_some_and(DiffView::is_typing)
    }

    /// Passes a key to a view that takes all keys.
    pub fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> Option<AppCommand> {
        match self.views.last_mut()? {
            View::Quiz(quiz) => quiz.press_key(event, shared, &mut self.screens.digest),
            View::Diff(diff) => diff.press_key(event),
            _ => None,
        }
    }

    pub fn paste(&mut self, text: &str) -> Option<AppCommand> {
        match self.views.last_mut()? {
            View::Quiz(quiz) => quiz.paste(text),
            View::Diff(diff) => {
                diff.paste(text);
                None
            }
            _ => None,
        }
    }

    /// Returns when the quiz begins to take a grade, if a quiz is on top.
    pub fn quiz_armed_at(&self) -> Option<Instant> {
        match self.views.last()? {
            View::Quiz(quiz) => Some(quiz.armed_at()),
            _ => None,
        }
    }

    /// Moves everything on to the board in `shared`. A view whose run or gate has gone is closed,
    /// along with the views over it.
    pub fn follow_board(&mut self, previous: &Board, shared: &mut Shared) {
        self.screens.follow_board(previous, shared);
        let first_gone = self
            .views
            .iter_mut()
            .position(|view| !view.follow_board(shared.board()));
        // The rest of a comment that is being typed must not turn into keys for a list.
        if let Some(index) = first_gone
            && !self.is_typing_comment()
        {
            self.views.truncate(index);
        }
    }

    /// Gives a file's text to the first view that lacks it.
    pub fn receive_text(&mut self, source: &Source, text: Result<String>) {
        for view in &mut self.views {
            if let View::File(file) = view
                && file.lacks_text(source, &text)
            {
                file.set_text(text);
                return;
            }
        }
    }

    pub fn receive_highlights(
        &mut self,
        changes: &Arc<Result<Changes>>,
        chunk: DiffChunk,
        lines: Vec<HighlightedLine>,
    ) {
        match self.views.last_mut() {
            Some(View::Diff(diff)) => diff.pane_mut().receive_highlights(changes, chunk, lines),
            Some(View::Quiz(quiz)) => quiz.diff.receive_highlights(changes, chunk, lines),
            _ => {}
        }
    }

    pub fn receive_merged_change(
        &mut self,
        commit: &ObjectId,
        change: Result<(Changes, Rationale)>,
    ) {
        if let Some(View::Quiz(quiz)) = self.views.last_mut() {
            quiz.receive_change(commit, change);
        }
    }

    pub fn receive_recorded_step(&mut self, step: QuizStep, shared: &Shared) -> Option<AppCommand> {
        match self.views.last_mut()? {
            View::Quiz(quiz) => quiz.receive_recorded_step(step, shared, &mut self.screens.digest),
            _ => None,
        }
    }

    pub fn invalidate(&mut self, cause: StaleCause) {
        self.screens.invalidate(cause);
        for view in &mut self.views {
            view.component_mut().invalidate(cause);
        }
    }

    /// Brings the selections, the focus and the page on top in line with the latest message.
    pub fn lay_out(&mut self, shared: &mut Shared) {
        self.screens.track_selections(shared);
        shared.focus = self.find_focus(shared.board());
        self.top_mut().lay_out(shared);
    }

    /// Returns an effect that reads a digest, if one is due. Digests are read even while their
    /// screen is closed, because the header counts the changes that wait in them. Those that are
    /// not on screen are read again only if `refresh_hidden` is set.
    pub fn load_digests(&mut self, shared: &Shared, refresh_hidden: bool) -> Option<Effect> {
        let is_on_top = self.views.is_empty() && self.screens.current() == Screen::Digest;
        self.screens
            .digest
            .load_due(shared.board(), is_on_top, refresh_hidden)
    }

    fn find_focus(&self, board: &Board) -> Focus {
        let [covered_views @ .., View::Diff(diff)] = &self.views[..] else {
            return self.top().focus(board);
        };

        // On a diff, keys act on the run or gate from which it was opened.
        let opener = match covered_views.last() {
            Some(view) => view.component(),
            None => self.screens.component(self.screens.current()),
        };
        let focus = opener.focus(board);
        // A list's selection may have moved on to another branch since then.
        if focus
            .work()
            .is_some_and(|work| diff.is_of_branch(&work.branch))
        {
            focus
        } else {
            Focus::default()
        }
    }
}

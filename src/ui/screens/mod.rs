//! The screens, which are the numbered tabs of the header. Each has a folder with its state, its
//! update and its drawing, and keeps its state while another screen is open.
//!
//! To add a screen, implement [`Component`] for its state in a new folder. Give it a variant in
//! [`Screen`], a field in [`Screens`] and a row in the key table, and fill in the `match` arms that
//! the compiler then asks for.

mod budget;
pub mod digest;
mod gates;
mod history;
mod list;
pub mod queue;
mod runs;

use strum::{Display, VariantArray};

use super::component::{Component, StaleCause};
use super::keys::Movement;
use super::shared::Shared;
use super::widgets::cycle;
use crate::model::{Board, RepoIndex, RunId};
use budget::BudgetScreen;
use digest::DigestScreen;
use gates::GatesScreen;
use history::HistoryScreen;
use queue::QueueScreen;
use runs::RunsScreen;

/// The screens, in the order of their tabs. A variant's name is the title of its tab.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, VariantArray)]
pub enum Screen {
    #[default]
    Runs,
    Gates,
    Budget,
    Digest,
    History,
    Queue,
}

impl Screen {
    pub fn next(self) -> Self {
        Self::VARIANTS[cycle(self as usize, Self::VARIANTS.len(), Movement::Right)]
    }

    /// Returns whether this is one of the lists, which share a filter and show details of their
    /// selection. `back` on any other screen returns to the list that was open last.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Runs | Self::Gates | Self::Queue)
    }

    /// Returns the special words that the screen's filter understands, as a reminder.
    pub fn filter_syntax(self) -> Option<&'static str> {
        (self == Self::History).then_some(history::FILTER_SYNTAX)
    }
}

/// The state of every screen, and which of them is open.
#[derive(Default)]
pub struct Screens {
    current: Screen,
    last_list: Screen,
    pub runs: RunsScreen,
    gates: GatesScreen,
    budget: BudgetScreen,
    pub digest: DigestScreen,
    pub history: HistoryScreen,
    pub queue: QueueScreen,
}

impl Screens {
    pub fn current(&self) -> Screen {
        self.current
    }

    pub fn component(&self, screen: Screen) -> &dyn Component {
        match screen {
            Screen::Runs => &self.runs,
            Screen::Gates => &self.gates,
            Screen::Budget => &self.budget,
            Screen::Digest => &self.digest,
            Screen::History => &self.history,
            Screen::Queue => &self.queue,
        }
    }

    pub fn component_mut(&mut self, screen: Screen) -> &mut dyn Component {
        match screen {
            Screen::Runs => &mut self.runs,
            Screen::Gates => &mut self.gates,
            Screen::Budget => &mut self.budget,
            Screen::Digest => &mut self.digest,
            Screen::History => &mut self.history,
            Screen::Queue => &mut self.queue,
        }
    }

    /// Returns the number that the header shows in a screen's tab. Zero is not shown.
    pub fn tab_count(&self, screen: Screen) -> usize {
        match screen {
            Screen::Runs => self.runs.unfiltered_count(),
            Screen::Gates => self.gates.waiting_count(),
            Screen::Digest => self.digest.waiting_count(),
            Screen::Queue => self.queue.open_count(),
            Screen::Budget | Screen::History => 0,
        }
    }

    pub fn show(&mut self, screen: Screen) {
        self.current = screen;
        if screen.is_list() && screen != self.last_list {
            // Only one list has details at a time, so a new board has only one to bring up to date.
            match self.last_list {
                Screen::Gates => self.gates.close_detail(),
                Screen::Queue => self.queue.close_detail(),
                _ => self.runs.close_detail(),
            }
            self.last_list = screen;
        }
        match screen {
            Screen::Runs | Screen::Gates | Screen::Queue => {}
            Screen::Budget => self.budget = BudgetScreen::default(),
            Screen::Digest => self.digest.reload(),
            Screen::History => self.history.reset_page(),
        }
    }

    pub fn return_to_list(&mut self) {
        self.current = self.last_list;
    }

    /// Moves every screen on from the `previous` board to the one in `shared`.
    pub fn follow_board(&mut self, previous: &Board, shared: &mut Shared) {
        self.runs.follow_board(previous, shared);
        self.gates.follow_board(previous, shared);
        self.queue.follow_board(previous, shared);
        self.budget.follow_board();
        if let Some((repo, run_id)) = self.runs.take_awaited_run() {
            self.select_run(repo, run_id, shared);
        }
    }

    /// Selects a run on the Runs screen, and drops any filter that could hide it. A run that is not
    /// on the board yet is selected when it appears.
    pub fn select_run(&mut self, repo: RepoIndex, run_id: RunId, shared: &mut Shared) {
        let mut runs = shared.board().runs.iter();
        let Some(index) = runs.position(|run| run.repo == repo && *run.id() == run_id) else {
            self.runs.await_run(repo, run_id);
            return;
        };
        shared.list_filter.clear();
        if !shared.shows_repo(repo) {
            shared.repo_filter = None;
        }
        self.runs.rebuild_rows(shared, Some(index));
        self.runs.reveal_selection();
        self.gates.rebuild_rows(shared, None);
        self.queue.rebuild_rows(shared);
    }

    /// Sets the filter of the open screen.
    pub fn set_filter(&mut self, filter: String, shared: &mut Shared) {
        if self.current == Screen::History {
            self.history.set_filter(filter);
        } else {
            shared.list_filter = filter;
            self.refilter_lists(shared);
        }
    }

    /// Shows one repository, or with `None` all of them.
    pub fn show_repository(&mut self, repo: Option<RepoIndex>, shared: &mut Shared) {
        shared.repo_filter = repo;
        self.refilter_lists(shared);
        if let Some(repo) = repo {
            self.digest.show_repo(repo);
        }
    }

    fn refilter_lists(&mut self, shared: &Shared) {
        self.runs.refilter(shared);
        self.gates.refilter(shared);
        self.queue.refilter(shared);
    }

    /// Keeps the selections in view, and the details in step with them. This goes on while a screen
    /// is covered, because keys on a diff act on the selection of the list beneath it.
    pub fn track_selections(&mut self, shared: &Shared) {
        match self.last_list {
            Screen::Gates => self.gates.track_selection(shared),
            Screen::Queue => self.queue.track_selection(shared),
            _ => self.runs.track_selection(shared),
        }
        self.history.track_selection(shared);
    }

    pub fn invalidate(&mut self, cause: StaleCause) {
        for &screen in Screen::VARIANTS {
            self.component_mut(screen).invalidate(cause);
        }
    }
}

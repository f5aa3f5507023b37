//! The Runs screen: every run with an overview of the selected one, below the gates that wait.

mod draw;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::list::{self, ListPanes};
use crate::model::{Board, RepoIndex, Run, RunId, ScheduleStatus};
use crate::pages::queue;
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget, StaleCause};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::mouse::Wheel;
use crate::ui::shared::{Focus, Shared};
use crate::ui::views::{GateView, RunView, View};
use crate::ui::widgets::{Canvas, ListCursor, layout};

/// The waiting gates get at most one row in this many, so that the runs keep most of the screen.
const ROWS_PER_WAITING_GATE: u16 = 7;

#[derive(Default)]
pub struct RunsScreen {
    /// The board's indexes of the runs that pass the filters, in order.
    rows: Vec<usize>,
    cursor: ListCursor,
    /// The overview of the selected run.
    detail: Option<RunView>,
    /// The run that was selected when it left the list.
    departed: Option<Arc<Run>>,
    /// The number of runs in the repositories on show, whatever the list filter holds.
    unfiltered_count: usize,
    /// The board's indexes of the gates that are listed above the runs.
    waiting_gates: Vec<usize>,
    /// The selection stays on its run when the board changes. Until the first key or the first
    /// complete board, it stays at the top instead, while the runs fill in.
    selection_follows_run: bool,
    /// A run that the operator has just started, which is to be selected when it appears.
    awaited_run: Option<(RepoIndex, RunId)>,
}

/// The parts of the Runs screen, from top to bottom.
struct RunsLayout {
    /// The news of an absence, the queue and the next schedule each take a row here.
    notices: Rect,
    waiting: Rect,
    panes: ListPanes,
}

impl RunsScreen {
    pub fn unfiltered_count(&self) -> usize {
        self.unfiltered_count
    }

    /// Leaves the selection to the operator. Any key does this.
    pub fn stop_selecting_automatically(&mut self) {
        self.selection_follows_run = true;
        self.awaited_run = None;
    }

    pub(super) fn await_run(&mut self, repo: RepoIndex, run_id: RunId) {
        self.awaited_run = Some((repo, run_id));
    }

    pub(super) fn take_awaited_run(&mut self) -> Option<(RepoIndex, RunId)> {
        self.awaited_run.take()
    }

    pub(super) fn close_detail(&mut self) {
        self.detail = None;
        if self.cursor.selection().is_none() {
            self.reveal_selection();
        }
    }

    /// Lets the list scroll to its selection.
    pub(super) fn reveal_selection(&mut self) {
        self.cursor.select(self.cursor.selected);
    }

    fn selected_run<'a>(&self, board: &'a Board) -> Option<&'a Arc<Run>> {
        board.runs.get(*self.rows.get(self.cursor.selection()?)?)
    }

    /// Lists the runs of a new board. The selection stays on its run, wherever that has moved, and
    /// lapses while the run is not listed.
    pub(super) fn follow_board(&mut self, previous: &Board, shared: &Shared) {
        let board = shared.board();
        let departed = self
            .departed
            .take()
            .filter(|_| self.cursor.selection().is_none());
        let followed = self.selected_run(previous).cloned().or(departed);
        let followed = followed.filter(|_| self.selection_follows_run);
        let new_index = followed.as_ref().and_then(|followed| {
            let mut runs = board.runs.iter();
            runs.position(|run| Arc::ptr_eq(run, followed) || run.is_version_of(followed))
        });
        // Where no gate waits, there is none that a key could land on.
        if followed.is_some() && self.detail.is_some() && !board.gates.is_empty() {
            self.cursor.lapse();
        }
        self.departed = followed;
        self.selection_follows_run |= board.complete;
        self.rebuild_rows(shared, new_index);
        self.detail.take_if(|detail| !detail.follow_board(board));
    }

    /// Applies changed filters. The selection stays on its run if that still passes them, and
    /// otherwise goes to the top.
    pub(super) fn refilter(&mut self, shared: &Shared) {
        let selected = self.rows.get(self.cursor.selected).copied();
        self.cursor = ListCursor::default();
        self.rebuild_rows(shared, selected);
        self.reveal_selection();
    }

    /// Lists the runs that pass the filters, and selects the one with this index on the board if it
    /// is among them.
    pub(super) fn rebuild_rows(&mut self, shared: &Shared, select: Option<usize>) {
        let runs = &shared.board().runs;
        self.rows = shared.indexed.run_index.search(&shared.list_filter);
        self.unfiltered_count = runs.len();
        if let Some(repo) = shared.repo_filter {
            self.rows.retain(|index| runs[*index].repo == repo);
            self.unfiltered_count = runs.iter().filter(|run| run.repo == repo).count();
        }
        self.waiting_gates = shared.waiting_gates().collect();

        if let Some(index) = select
            && let Ok(row) = self.rows.binary_search(&index)
        {
            self.cursor.follow(row);
        }
    }

    pub(super) fn track_selection(&mut self, shared: &Shared) {
        let height = self.areas(shared).panes.list_height();
        self.cursor.keep_in_view(self.rows.len(), height);

        let selected = self.selected_run(shared.board());
        match (&self.detail, selected) {
            (Some(detail), Some(run)) if detail.is_of(run) => {}
            _ => self.detail = selected.cloned().map(RunView::new),
        }
    }

    fn areas(&self, shared: &Shared) -> RunsLayout {
        let has_news = shared.absence.news().is_some();
        let has_schedules = shown_schedules(shared).next().is_some();
        let notice_count =
            u16::from(has_news) + u16::from(has_queue(shared)) + u16::from(has_schedules);
        let (notices, rest) = layout::split_top(layout::body(shared.size), notice_count);

        let max_gate_rows = usize::from(rest.height / ROWS_PER_WAITING_GATE).max(1);
        let waiting_height = match self.waiting_gates.len() {
            0 => 0,
            gate_count => 1 + gate_count.min(max_gate_rows) as u16,
        };
        let (waiting, rest) = layout::split_top(rest, waiting_height);

        // The list is sized for all runs, so that the panes hold still while a filter is typed.
        let panes = ListPanes::new(rest, shared.board().runs.len());
        RunsLayout {
            notices,
            waiting,
            panes,
        }
    }
}

fn has_queue(shared: &Shared) -> bool {
    shared.shown_queues().any(queue::has_open_rows)
}

fn shown_schedules(shared: &Shared) -> impl Iterator<Item = &ScheduleStatus> + Clone {
    let schedules = shared.board().schedules.iter();
    schedules.filter(|schedule| shared.shows_repo(schedule.repo))
}

impl Component for RunsScreen {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        if movement == Movement::Right {
            return self.open(shared);
        }
        if let Some(detail) = &mut self.detail {
            list::scroll_detail(&mut detail.pager, movement);
        }
        let height = self.areas(shared).panes.list_height();
        self.cursor.step(movement, self.rows.len(), height);
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let pane = self.areas(shared).panes.detail;
        if let Some(detail) = &mut self.detail {
            detail.lay_out_in(pane, shared);
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        draw::screen(self, canvas, shared);
    }

    fn hints(&self, shared: &Shared) -> Hints {
        if !shared.list_filter.is_empty() {
            return list::FILTERED_HINTS;
        }
        Hints::Offered(&[
            Hint::Decisions,
            Hint::IfApplies(Action::Repository, "repository"),
            Hint::NEW,
            Hint::OUTPUT,
            Hint::CHECK,
            Hint::OPEN,
            Hint::FILTER,
            Hint::DISMISS,
            Hint::EDIT,
            Hint::PALETTE,
        ])
    }

    fn focus(&self, board: &Board) -> Focus {
        self.detail
            .as_ref()
            .map(|detail| detail.focus(board))
            .unwrap_or_default()
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        require(self.detail.is_some(), NOTHING_TO_OPEN)
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        let run = self.selected_run(shared.board())?;
        Some(View::Run(RunView::new(run.clone())).into())
    }

    /// A click on one of the waiting gates opens its brief, since those rows cannot be selected.
    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let areas = self.areas(shared);
        if let Some(row) = layout::row_at(layout::content(areas.waiting), point) {
            let gate = &shared.board().gates[*self.waiting_gates.get(row)?];
            return Some(View::Gate(GateView::new(gate.clone())).into());
        }
        let area = layout::content(areas.panes.list);
        self.cursor.click(point, area, self.rows.len());
        None
    }

    fn turn_wheel(&mut self, wheel: Wheel, point: Position, shared: &Shared) {
        let movement = self.areas(shared).panes.wheel_movement(wheel, point);
        self.navigate(movement, shared);
    }

    fn edit_target(&self) -> Option<EditTarget> {
        self.detail.as_ref()?.edit_target()
    }

    fn filter<'a>(&'a self, shared: &'a Shared) -> Option<&'a str> {
        Some(&shared.list_filter)
    }

    fn invalidate(&mut self, cause: StaleCause) {
        if let Some(detail) = &mut self.detail {
            detail.invalidate(cause);
        }
    }
}

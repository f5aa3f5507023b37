//! The Gates screen: every open gate, with the brief of the selected one. Gates that have waited a
//! long time are folded away under one row.

mod draw;

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Position;

use super::list::{self, ListPanes};
use crate::model::{Board, Gate};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget, StaleCause};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::mouse::Wheel;
use crate::ui::shared::{Focus, Shared};
use crate::ui::views::{GateView, View};
use crate::ui::widgets::{Canvas, ListCursor, layout};
pub use draw::GateRowFormat;

/// A key that comes this long after the last one is no longer part of the same decision.
const SETTLING_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq)]
enum GateRow {
    /// The gate with this index on the board.
    Gate(usize),
    /// The row that shows and hides the older gates.
    Fold { gate_count: usize },
}

impl GateRow {
    fn gate_index(self) -> Option<usize> {
        match self {
            Self::Gate(index) => Some(index),
            Self::Fold { .. } => None,
        }
    }

    fn is_fold(self) -> bool {
        matches!(self, Self::Fold { .. })
    }
}

#[derive(Default)]
pub struct GatesScreen {
    rows: Vec<GateRow>,
    cursor: ListCursor,
    /// The brief of the selected gate.
    detail: Option<GateView>,
    /// The gate that was selected when it left the list.
    departed: Option<Arc<Gate>>,
    shows_older: bool,
    /// The number of recent gates in the repositories on show, whatever the list filter holds.
    waiting_count: usize,
}

impl GatesScreen {
    pub fn waiting_count(&self) -> usize {
        self.waiting_count
    }

    pub(super) fn close_detail(&mut self) {
        self.detail = None;
        self.cursor.select(self.cursor.selected);
    }

    fn selected_row(&self) -> Option<GateRow> {
        self.rows.get(self.cursor.selection()?).copied()
    }

    fn selected_gate<'a>(&self, board: &'a Board) -> Option<&'a Arc<Gate>> {
        board.gates.get(self.selected_row()?.gate_index()?)
    }

    fn is_fold_selected(&self) -> bool {
        self.selected_row().is_some_and(GateRow::is_fold)
    }

    /// Lists the gates of a new board. The selection stays on its gate or on the fold, wherever
    /// that has moved. If its gate has gone it lapses, until one of the same runs waits again.
    pub(super) fn follow_board(&mut self, previous: &Board, shared: &Shared) {
        let board = shared.board();
        let was_fold_selected = self.is_fold_selected();
        let departed = self
            .departed
            .take()
            .filter(|_| self.cursor.selection().is_none());
        let followed = self.selected_gate(previous).cloned().or(departed);
        let new_index = followed.as_ref().and_then(|followed| {
            let shares_run = |gate: &Arc<Gate>| followed.runs.iter().any(|run| gate.holds(run));
            let same = board
                .gates
                .iter()
                .position(|gate| gate.is_version_of(followed));
            same.or_else(|| board.gates.iter().position(shares_run))
        });
        // Without details the screen was not open, so no key was meant for the gate.
        if followed.is_some() && self.detail.is_some() {
            self.cursor.lapse();
        }
        self.departed = followed;
        // What arrives in an empty list is selected, once no key can still be on its way.
        let is_idle = shared
            .last_press
            .is_none_or(|press| shared.clock.instant - press.time > SETTLING_TIME);
        if self.rows.is_empty() && is_idle {
            self.cursor.select(0);
        }
        self.rebuild_rows(shared, new_index);

        if was_fold_selected && let Some(fold) = self.rows.iter().position(|row| row.is_fold()) {
            self.cursor.follow(fold);
        }
        self.detail.take_if(|detail| !detail.follow_board(board));
    }

    /// Applies changed filters. The selection stays on its gate if that still passes them, and
    /// otherwise goes to the top.
    pub(super) fn refilter(&mut self, shared: &Shared) {
        let selected = self.selected_row().and_then(GateRow::gate_index);
        self.cursor = ListCursor::default();
        self.rebuild_rows(shared, selected);
        self.cursor.select(self.cursor.selected);
    }

    /// Lists the gates that pass the filters, and selects the one with this index on the board if
    /// it is among them.
    pub(super) fn rebuild_rows(&mut self, shared: &Shared, select: Option<usize>) {
        let mut indexes = shared.indexed.gate_index.search(&shared.list_filter);
        indexes.retain(|index| shared.shows_repo(shared.board().gates[*index].repo));
        let recent_count =
            indexes.partition_point(|index| *index < shared.indexed.recent_gate_count);
        let (recent, older) = indexes.split_at(recent_count);

        self.rows = recent.iter().copied().map(GateRow::Gate).collect();
        if !older.is_empty() {
            self.rows.push(GateRow::Fold {
                gate_count: older.len(),
            });
        }
        if self.shows_older {
            self.rows.extend(older.iter().copied().map(GateRow::Gate));
        }
        self.waiting_count = shared.waiting_gates().count();

        if let Some(wanted) = select.map(GateRow::Gate)
            && let Some(row) = self.rows.iter().position(|row| *row == wanted)
        {
            self.cursor.follow(row);
        }
    }

    pub(super) fn track_selection(&mut self, shared: &Shared) {
        let height = self.panes(shared).list_height();
        self.cursor.keep_in_view(self.rows.len(), height);

        let selected = self.selected_gate(shared.board());
        match (&self.detail, selected) {
            (Some(detail), Some(gate)) if detail.is_of(gate) => {}
            _ => self.detail = selected.cloned().map(GateView::new),
        }
    }

    fn panes(&self, shared: &Shared) -> ListPanes {
        /// The rows that the longest opening of a brief takes, with the titles of both panes.
        const BRIEF_OPENING_ROWS: usize = 16;
        const MIN_LISTED_GATES: usize = 5;

        let body = layout::body(shared.size);
        // However many gates wait, the opening of the brief below them stays on screen.
        let spare_rows = usize::from(body.height).saturating_sub(BRIEF_OPENING_ROWS);
        ListPanes::new(body, self.rows.len().min(spare_rows.max(MIN_LISTED_GATES)))
    }
}

impl Component for GatesScreen {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        if movement == Movement::Right {
            return self.open(shared);
        }
        if let Some(detail) = &mut self.detail {
            list::scroll_detail(&mut detail.pager, movement);
        }
        let height = self.panes(shared).list_height();
        self.cursor.step(movement, self.rows.len(), height);
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let pane = self.panes(shared).detail;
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
            Hint::CHECK,
            Hint::DISMISS,
            Hint::OPEN,
            Hint::NEW,
            Hint::FILTER,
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
        require(
            self.detail.is_some() || self.is_fold_selected(),
            NOTHING_TO_OPEN,
        )
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        if self.is_fold_selected() {
            self.shows_older = !self.shows_older;
            self.rebuild_rows(shared, None);
            return None;
        }
        let gate = self.selected_gate(shared.board())?;
        Some(View::Gate(GateView::new(gate.clone())).into())
    }

    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let area = layout::content(self.panes(shared).list);
        self.cursor.click(point, area, self.rows.len());
        None
    }

    fn turn_wheel(&mut self, wheel: Wheel, point: Position, shared: &Shared) {
        self.navigate(self.panes(shared).wheel_movement(wheel, point), shared);
    }

    fn edit_target(&self) -> Option<EditTarget> {
        self.detail.as_ref()?.edit_target()
    }

    fn filter<'a>(&'a self, shared: &'a Shared) -> Option<&'a str> {
        Some(&shared.list_filter)
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        self.detail.as_mut()?.load_missing(shared)
    }

    fn invalidate(&mut self, cause: StaleCause) {
        if let Some(detail) = &mut self.detail {
            detail.invalidate(cause);
        }
    }
}

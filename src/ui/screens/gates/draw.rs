//! Draws the Gates screen.

use ratatui::layout::Rect;

use super::{GateRow, GatesScreen};
use crate::model::{Board, OLDER_AFTER, count};
use crate::pages::{Page, Role, Row, lists, span};
use crate::ui::screens::list;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout};

pub fn screen(screen: &GatesScreen, canvas: &mut Canvas, shared: &Shared) {
    let board = shared.board();
    if board.gates.is_empty() {
        let body = layout::body(shared.size);
        list::draw_empty(canvas, shared, body, |page| explain_gates(page, board));
        return;
    }

    let panes = screen.panes(shared);
    gates(screen, canvas, shared, panes.list);
    canvas.divider(panes.detail);
    if let Some(detail) = &screen.detail {
        detail.draw_in(canvas, panes.detail);
    } else if screen.cursor.selection().is_none() && !screen.rows.is_empty() {
        list::draw_lapse(canvas, shared, panes.detail, "gate");
    }
}

fn explain_gates(page: &mut Page, board: &Board) {
    lists::no_gates(page, board);
    page.gap();
    page.line([span(
        "A gate opens when a branch's runs have ended with work to merge, or when a run halts, \
         needs approval or reaches a cap.",
        Role::Text,
    )]);
}

fn gates(screen: &GatesScreen, canvas: &mut Canvas, shared: &Shared, pane: Rect) {
    let area = layout::content(pane);
    let len = screen.rows.len();
    canvas.title(pane, list::title("Waiting for you", len, shared), []);

    let visible_rows = &screen.rows[screen.cursor.visible_rows(len, area.height.into())];
    let visible_gates = visible_rows.iter().filter_map(|row| row.gate_index());
    let format = GateRowFormat::new(shared, visible_gates, area);
    list::draw_rows(
        canvas,
        shared,
        area,
        screen.cursor,
        len,
        |row| match screen.rows[row] {
            GateRow::Gate(index) => format.row(index),
            GateRow::Fold { gate_count } => fold_row(screen, gate_count),
        },
    );
}

fn fold_row(screen: &GatesScreen, gate_count: usize) -> Row {
    let mark = if screen.shows_older { "−" } else { "+" };
    let gates = count(gate_count, "gate");
    let days = OLDER_AFTER.num_days();
    vec![
        span(format!("{mark} Older"), Role::Strong),
        span(format!(" · {gates} untouched for {days} days"), Role::Dim),
    ]
}

/// Makes the rows for several gates, with their columns lined up.
pub struct GateRowFormat<'a> {
    shared: &'a Shared,
    name_width: usize,
    row_width: usize,
}

impl<'a> GateRowFormat<'a> {
    /// Sizes the columns for the gates with these indexes on the board.
    pub fn new(shared: &'a Shared, indexes: impl Iterator<Item = usize>, area: Rect) -> Self {
        let name_widths = indexes.map(|index| lists::gate_name_width(&shared.board().gates[index]));
        Self {
            shared,
            name_width: name_widths.max().unwrap_or(0),
            row_width: area.width.into(),
        }
    }

    pub fn row(&self, index: usize) -> Row {
        let gate = &self.shared.board().gates[index];
        let repos = self.shared.repos_to_name();
        let now = self.shared.clock.wall;
        lists::gate_row(gate, repos, self.name_width, self.row_width, now)
    }
}

//! What the Runs, Gates and Queue screens have in common: a filtered list, with the details of the
//! selected row beside it or below it.

use ratatui::layout::{Position, Rect};

use crate::pages::{Page, Role, Row, span};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::mouse::Wheel;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, ListCursor, Pager, layout};

/// Beside its details, a list takes 55% of the width, within these limits.
const MIN_LIST_WIDTH: u16 = 76;
const MAX_LIST_WIDTH: u16 = 100;
/// No terminal has room for more rows than this, and the bound keeps a count within a `u16`.
const MAX_LIST_HEIGHT: usize = 999;
/// One press of `J` or `K` scrolls the details by this many rows.
const DETAIL_SCROLL_ROWS: usize = 3;
/// The text that stands in for an empty list wraps at this width, and keeps this margin each side.
const MAX_EMPTY_TEXT_WIDTH: usize = 72;
const EMPTY_TEXT_MARGIN: u16 = 3;

/// The footer of either list while its filter is set.
pub const FILTERED_HINTS: Hints = Hints::Offered(&[
    Hint::CLEAR_FILTER,
    Hint::Decisions,
    Hint::OPEN,
    Hint::DISMISS,
]);

/// The places of a list and of its details.
#[derive(Clone, Copy)]
pub struct ListPanes {
    pub list: Rect,
    pub detail: Rect,
}

impl ListPanes {
    /// Divides an area that spans the window. In a narrow window the details go below the list,
    /// which gets the height of its `row_count` rows but no more than half.
    pub fn new(area: Rect, row_count: usize) -> Self {
        if area.width >= layout::SIDE_BY_SIDE_WIDTH {
            let width = (area.width * 11 / 20).clamp(MIN_LIST_WIDTH, MAX_LIST_WIDTH);
            return Self {
                list: Rect { width, ..area },
                detail: layout::indent(area, width + 1),
            };
        }
        let full_height = 1 + row_count.clamp(1, MAX_LIST_HEIGHT) as u16;
        let (list, detail) = layout::split_top(area, full_height.min(area.height.div_ceil(2)));
        Self { list, detail }
    }

    /// Over the details the wheel scrolls those, and elsewhere it moves the selection.
    pub fn wheel_movement(self, wheel: Wheel, point: Position) -> Movement {
        match wheel {
            _ if !self.detail.contains(point) => wheel.movement(),
            Wheel::Up => Movement::DetailUp,
            Wheel::Down => Movement::DetailDown,
        }
    }

    /// Returns how many rows of the list are on screen.
    pub fn list_height(self) -> usize {
        layout::content_height(self.list)
    }
}

/// Scrolls the details, if the movement is one that is meant for them.
pub fn scroll_detail(pager: &mut Pager, movement: Movement) {
    let movement = match movement {
        Movement::DetailDown => Movement::Down,
        Movement::DetailUp => Movement::Up,
        _ => return,
    };
    for _ in 0..DETAIL_SCROLL_ROWS {
        pager.scroll(movement);
    }
}

/// Says, in place of the details, that the selected row has left the list.
pub fn draw_lapse(canvas: &mut Canvas, shared: &Shared, pane: Rect, noun: &str) {
    canvas.title(pane, [span("Nothing is selected", Role::Title)], []);
    let key = shared.keymap.label(Action::Move(Movement::Down));
    let text = format!(
        "The {noun} that you had selected has left the list. Press {key} for the next one."
    );
    canvas.paragraph(layout::content(pane), &text, Role::Dim);
}

/// Returns a list's title. With a filter set, it adds the filter and the number of matches.
pub fn title(name: &str, match_count: usize, shared: &Shared) -> Row {
    let filter = &shared.list_filter;
    let mut title = vec![span(name, Role::Title)];
    if !filter.is_empty() {
        title.push(span(format!(" /{filter} · {match_count}"), Role::Warn));
    }
    title
}

/// Draws a list's rows, or says why it has none.
pub fn draw_rows(
    canvas: &mut Canvas,
    shared: &Shared,
    area: Rect,
    cursor: ListCursor,
    len: usize,
    make_row: impl Fn(usize) -> Row,
) {
    if len > 0 {
        canvas.list(area, cursor, len, make_row);
    } else if shared.list_filter.is_empty() {
        canvas.placeholder(area, "There is nothing here.");
    } else {
        canvas.placeholder(area, "Nothing matches the filter.");
    }
}

/// Draws the text that takes the place of both panes when the board has nothing for the screen.
/// `explain` writes that text, once the board has been read in full.
pub fn draw_empty(
    canvas: &mut Canvas,
    shared: &Shared,
    area: Rect,
    explain: impl FnOnce(&mut Page),
) {
    let room = usize::from(area.width - 2 * EMPTY_TEXT_MARGIN);
    let mut page = Page::new(room.min(MAX_EMPTY_TEXT_WIDTH));
    if shared.board().complete {
        explain(&mut page);
    } else {
        page.line([span("Reading…", Role::Dim)]);
    }

    // The text is centred, a third of the way down.
    let top_gap = area.height.saturating_sub(page.rows.len() as u16) / 3;
    let (_, below_gap) = layout::split_top(area, top_gap);
    let width = page.width as u16;
    let x = (area.width - width) / 2;
    canvas.rows(
        Rect {
            x,
            width,
            ..below_gap
        },
        &page.rows,
    );
}

//! Divides up the window. The update and the drawing use the same functions, so they agree on how
//! many rows fit.
//!
//! A pane is an area whose first row is its title rule.

use ratatui::layout::{Position, Rect, Size};

pub const MIN_SIZE: Size = Size::new(40, 10);
/// From this width on, two panes stand side by side.
pub const SIDE_BY_SIDE_WIDTH: u16 = 132;
/// Longer lines of prose are hard to read, so pages wrap here even in a wider window.
const MAX_PAGE_WIDTH: u16 = 120;

pub fn header(size: Size) -> Rect {
    Rect::new(0, 0, size.width, 1)
}

/// Returns the pane between the header and the footer.
pub fn body(size: Size) -> Rect {
    Rect::new(0, 1, size.width, size.height.saturating_sub(2))
}

/// Returns the last row, less a margin on each side.
pub fn footer(size: Size) -> Rect {
    Rect::new(1, size.height - 1, size.width - 2, 1)
}

/// Returns the area for a pane's content: below its title, with a margin on each side.
pub fn content(pane: Rect) -> Rect {
    Rect::new(
        pane.x + 1,
        pane.y + 1,
        pane.width.saturating_sub(2),
        pane.height.saturating_sub(1),
    )
}

/// Returns how many rows of content a pane holds.
pub fn content_height(pane: Rect) -> usize {
    content(pane).height.into()
}

/// Returns the width at which a page in this pane wraps.
pub fn page_width(pane: Rect) -> usize {
    content(pane).width.min(MAX_PAGE_WIDTH).into()
}

/// Splits an area into its first `height` rows and the rest.
pub fn split_top(area: Rect, height: u16) -> (Rect, Rect) {
    let height = height.min(area.height);
    let top = Rect { height, ..area };
    let rest = Rect {
        y: area.y + height,
        height: area.height - height,
        ..area
    };
    (top, rest)
}

/// Splits an area into all but its last `height` rows, and those rows.
pub fn split_bottom(area: Rect, height: u16) -> (Rect, Rect) {
    split_top(area, area.height.saturating_sub(height))
}

/// Returns an area without its first `columns` columns.
pub fn indent(area: Rect, columns: u16) -> Rect {
    Rect {
        x: area.x + columns,
        width: area.width.saturating_sub(columns),
        ..area
    }
}

/// Returns one row of an area. Past the area's end it has no height, so nothing is drawn in it.
pub fn nth_row(area: Rect, index: usize) -> Rect {
    if index < usize::from(area.height) {
        Rect {
            y: area.y + index as u16,
            height: 1,
            ..area
        }
    } else {
        Rect { height: 0, ..area }
    }
}

/// Returns which row of an area holds a point, if any does.
pub fn row_at(area: Rect, point: Position) -> Option<usize> {
    area.contains(point).then(|| usize::from(point.y - area.y))
}

/// Returns whether the window shows nothing but a request for more room.
pub fn is_too_small(size: Size) -> bool {
    size.width < MIN_SIZE.width || size.height < MIN_SIZE.height
}

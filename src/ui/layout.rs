//! Where things go, for both the update and the drawing.

use ratatui::layout::{Rect, Size};

pub const SMALLEST: Size = Size::new(40, 10);
/// From this width, details stand beside their list and not under it.
const SIDE_BY_SIDE: u16 = 132;

/// Each area's first row is its title rule.
#[derive(Debug, Clone, Copy, Default)]
pub struct Panes {
    /// This one has no title.
    pub notices: Rect,
    pub waiting: Rect,
    pub list: Rect,
    pub detail: Rect,
}

/// Between the header and the footer.
pub fn body(size: Size) -> Rect {
    Rect::new(0, 1, size.width, size.height.saturating_sub(2))
}

/// What is left of a pane for its rows: below its title, with a margin on each side.
pub fn inner(pane: Rect) -> Rect {
    Rect::new(
        pane.x + 1,
        pane.y + 1,
        pane.width.saturating_sub(2),
        pane.height.saturating_sub(1),
    )
}

fn take_top(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    let top = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    top
}

/// `waiting` gates above a list of `rows`, and the details of the selected one.
pub fn panes(size: Size, notices: usize, waiting: usize, rows: usize) -> Panes {
    let mut rest = body(size);
    let notices = take_top(&mut rest, notices as u16);
    let most_waiting = usize::from(rest.height / 7).max(1);
    let waiting = take_top(
        &mut rest,
        if waiting == 0 {
            0
        } else {
            1 + waiting.min(most_waiting) as u16
        },
    );
    if size.width >= SIDE_BY_SIDE {
        let width = (size.width * 11 / 20).clamp(76, 100);
        let detail = Rect {
            x: width + 1,
            width: size.width - width - 1,
            ..rest
        };
        return Panes {
            notices,
            waiting,
            list: Rect { width, ..rest },
            detail,
        };
    }
    let height = (1 + rows.clamp(1, 999) as u16).min(rest.height.div_ceil(2));
    Panes {
        notices,
        waiting,
        list: take_top(&mut rest, height),
        detail: rest,
    }
}

/// The files beside a diff, where there is room, and the diff.
pub fn diff(body: Rect) -> (Rect, Rect) {
    let side = if body.width >= SIDE_BY_SIDE { 40 } else { 0 };
    let x = side + side.min(1);
    (
        Rect {
            width: side,
            ..body
        },
        Rect {
            x,
            width: body.width - x,
            ..body
        },
    )
}

/// The change, and below it the question with room for any answer.
pub fn quiz(size: Size, is_typing: bool) -> (Rect, Rect) {
    let mut below = body(size);
    let question = if is_typing {
        (below.height / 6).clamp(3, 6) + 1
    } else {
        1
    };
    let height = below.height.saturating_sub(question);
    (take_top(&mut below, height), below)
}

pub fn dialog_width(size: Size) -> u16 {
    if size.width > 84 {
        (size.width - 8).min(104)
    } else {
        size.width
    }
}

/// The most rows that a dialog can hold inside its border.
pub fn dialog_room(size: Size) -> usize {
    usize::from(body(size).height.saturating_sub(2))
}

/// A dialog with this many rows inside its border.
pub fn dialog(size: Size, rows: usize) -> Rect {
    let (body, width) = (body(size), dialog_width(size));
    let height = (rows.min(dialog_room(size)) as u16 + 2).min(body.height);
    Rect::new(
        (size.width - width) / 2,
        body.y + (body.height - height) / 3,
        width,
        height,
    )
}

//! Sizes and draws the box that a dialog stands in.

use ratatui::layout::{Margin, Rect, Size};
use ratatui::style::Modifier;
use ratatui::widgets::{Block, BorderType};

use crate::pages::{Role, span, text};
use crate::ui::widgets::{Canvas, layout};

/// In a window up to this wide, a dialog takes the whole width.
const MAX_FULL_WIDTH: u16 = 84;
/// In a wider window, a dialog leaves this margin on each side and grows no wider than this.
const OUTER_MARGIN: u16 = 4;
const MAX_WIDTH: u16 = 104;
/// The border, and one blank column inside it on each side.
const PADDING: Margin = Margin::new(2, 1);

fn outer_width(size: Size) -> u16 {
    if size.width > MAX_FULL_WIDTH {
        (size.width - 2 * OUTER_MARGIN).min(MAX_WIDTH)
    } else {
        size.width
    }
}

/// Returns the width of the text inside a dialog.
pub fn text_width(size: Size) -> usize {
    outer_width(size)
        .saturating_sub(2 * PADDING.horizontal)
        .into()
}

/// Returns how many rows of text a dialog can hold.
pub fn max_rows(size: Size) -> usize {
    layout::body(size)
        .height
        .saturating_sub(2 * PADDING.vertical)
        .into()
}

/// Dims the body and draws a box for up to `row_count` rows. Returns the area for those rows.
pub fn draw(canvas: &mut Canvas, size: Size, title: &str, row_count: usize) -> Rect {
    let body = layout::body(size);
    let dimmed = canvas
        .style(Role::Border)
        .remove_modifier(Modifier::BOLD | Modifier::REVERSED);
    canvas.restyle(body, dimmed);

    // The box is centred, a third of the way down.
    let width = outer_width(size);
    let height = (row_count.min(max_rows(size)) as u16 + 2 * PADDING.vertical).min(body.height);
    let x = (size.width - width) / 2;
    let y = body.y + (body.height - height) / 3;
    let area = Rect::new(x, y, width, height);

    // A column is cleared on each side too, so that no wide character lies half under the border.
    canvas.clear(Rect::new(x.saturating_sub(1), y, width + 2, height));
    let border = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(canvas.style(Role::Live));
    canvas.widget(area, border);

    let title_area = area.inner(Margin::new(PADDING.horizontal, 0));
    let title = vec![span(format!(" {title} "), Role::Title)];
    canvas.row(title_area, &text::cut(title, title_area.width.into()));
    area.inner(PADDING)
}

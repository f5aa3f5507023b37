//! Keeps the operator's place in lists and pages.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::layout;
use crate::model::Source;
use crate::pages::{Page, Row};
use crate::ui::keys::Movement;

/// Returns the position from 0 to `last` that a vertical movement leads to, or `None` for any other
/// movement. `height` is the number of rows on screen.
pub fn destination(movement: Movement, from: usize, last: usize, height: usize) -> Option<usize> {
    // One row stays on screen from each page to the next.
    let page_step = height.saturating_sub(1).max(1);
    let position = match movement {
        Movement::Down => from + 1,
        Movement::Up => from.saturating_sub(1),
        Movement::PageDown => from + page_step,
        Movement::PageUp => from.saturating_sub(page_step),
        Movement::Top => 0,
        Movement::Bottom => last,
        Movement::Left | Movement::Right | Movement::DetailDown | Movement::DetailUp => {
            return None;
        }
    };
    Some(position.min(last))
}

/// Returns the index before `index` for a movement left or up, and otherwise the one after it. It
/// wraps around at both ends of the `len` indexes.
pub fn cycle(index: usize, len: usize, movement: Movement) -> usize {
    match movement {
        Movement::Left | Movement::Up => (index + len - 1) % len,
        _ => (index + 1) % len,
    }
}

/// The operator's place in a list.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ListCursor {
    pub selected: usize,
    /// The index of the first row on screen.
    pub top: usize,
    /// The list had not been scrolled when its rows moved, so it stays at its top, where new rows
    /// arrive, even if that leaves the selection below the screen.
    stays_at_top: bool,
    /// The selected row has left the list. The row in its place is not selected until the operator
    /// moves, so that a key which was meant for the one cannot act on the other.
    has_lapsed: bool,
}

impl ListCursor {
    pub fn on_row(selected: usize) -> Self {
        Self {
            selected,
            ..Self::default()
        }
    }

    /// Returns the selected row, unless the selection has lapsed.
    pub fn selection(self) -> Option<usize> {
        (!self.has_lapsed).then_some(self.selected)
    }

    pub fn lapse(&mut self) {
        self.has_lapsed = true;
    }

    /// Selects a row, and lets the list scroll to it.
    pub fn select(&mut self, row: usize) {
        *self = Self {
            top: self.top,
            ..Self::on_row(row)
        };
    }

    /// Selects the row at a point, where the list of `len` rows fills `area`.
    pub fn click(&mut self, point: Position, area: Rect, len: usize) {
        if let Some(row) = layout::row_at(area, point).filter(|row| self.top + row < len) {
            self.select(self.top + row);
        }
    }

    /// Moves the selection in a list of `len` rows, of which `height` are on screen.
    pub fn step(&mut self, movement: Movement, len: usize, height: usize) {
        // After a lapse, the next row down is the one that has moved up into the gap.
        if self.has_lapsed && movement == Movement::Down {
            return self.select(self.selected);
        }
        if let Some(row) = destination(movement, self.selected, len.saturating_sub(1), height) {
            self.select(row);
        }
    }

    /// Keeps the selection inside the list, and scrolls as little as it takes to show it.
    pub fn keep_in_view(&mut self, len: usize, height: usize) {
        self.selected = self.selected.min(len.saturating_sub(1));
        if self.stays_at_top {
            return;
        }
        let min_top = (self.selected + 1).saturating_sub(height);
        let max_top = self.selected.min(len.saturating_sub(height));
        self.top = self.top.max(min_top).min(max_top);
    }

    /// Follows the selected row to its new index. In a list that has been scrolled, it stays at the
    /// same height on screen.
    pub fn follow(&mut self, new_index: usize) {
        if self.top > 0 {
            let screen_row = self.selected.saturating_sub(self.top);
            self.top = new_index.saturating_sub(screen_row);
        } else if new_index != self.selected {
            self.stays_at_top = true;
        }
        self.selected = new_index;
        self.has_lapsed = false;
    }

    pub fn visible_rows(self, len: usize, height: usize) -> Range<usize> {
        self.top..len.min(self.top + height)
    }
}

/// A page that scrolls. It keeps the page's rows, and builds them again only when they are stale or
/// the width has changed.
#[derive(Debug, Clone, Default)]
pub struct Pager {
    page: Page,
    /// The index of the first row on screen.
    top: usize,
    height: usize,
    /// The index of the selected item, or `None` if the page scrolls by rows.
    selected_item: Option<usize>,
    is_stale: bool,
}

impl Pager {
    /// Makes a pager that moves from one item of its page to the next, such as a finding or a file.
    pub fn with_selection() -> Self {
        Self {
            selected_item: Some(0),
            ..Self::default()
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.page.rows
    }

    pub fn top(&self) -> usize {
        self.top
    }

    /// Returns how far below the top of the screen the selected item starts.
    pub fn selected_screen_row(&self) -> Option<usize> {
        let item = self.page.items.get(self.selected_item?)?;
        item.rows.start.checked_sub(self.top)
    }

    /// Returns the index of the selected item.
    pub fn selected_item(&self) -> Option<usize> {
        self.selected_item
            .filter(|index| *index < self.page.items.len())
    }

    /// Selects the item at a point, where the page fills `area`.
    pub fn click(&mut self, point: Position, area: Rect) {
        if self.selected_item.is_some()
            && let Some(row) = layout::row_at(area, point)
        {
            let mut items = self.page.items.iter();
            let clicked = items.position(|item| item.rows.contains(&(self.top + row)));
            self.selected_item = clicked.or(self.selected_item);
        }
    }

    /// Makes the next `lay_out` build the page again.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// Fits the page to the content area of a pane.
    pub fn lay_out_in(&mut self, pane: Rect, build: impl FnOnce(&mut Page)) {
        let height = layout::content_height(pane);
        self.lay_out(layout::page_width(pane), height, build);
    }

    /// Fits the page to a size. `build` is called only if the page is stale or of another width.
    pub fn lay_out(&mut self, width: usize, height: usize, build: impl FnOnce(&mut Page)) {
        let mut page = Page::new(width);
        if self.is_stale || self.page.width != page.width {
            build(&mut page);
            self.replace_page(page);
        }
        self.height = height;
        self.top = self.top.min(self.max_top());
    }

    fn replace_page(&mut self, mut page: Page) {
        while page.rows.last().is_some_and(Vec::is_empty) {
            page.rows.pop();
        }
        if let Some(old_index) = self.selected_item {
            // A new item above the selection must not move it to another file or finding.
            let new_index = self.source().and_then(|source| {
                page.items
                    .iter()
                    .position(|item| item.source.as_ref() == Some(source))
            });
            let last_index = page.items.len().saturating_sub(1);
            self.selected_item = Some(new_index.unwrap_or(old_index).min(last_index));
        }
        self.page = page;
        self.is_stale = false;
    }

    fn max_top(&self) -> usize {
        self.page.rows.len().saturating_sub(self.height)
    }

    pub fn is_at_end(&self) -> bool {
        self.top >= self.max_top()
    }

    /// Scrolls the page, or moves its selection. Returns whether the movement was a vertical one.
    pub fn scroll(&mut self, movement: Movement) -> bool {
        let Some(scrolled_top) = destination(movement, self.top, self.max_top(), self.height)
        else {
            return false;
        };
        match self.selected_item {
            Some(index) if index < self.page.items.len() => {
                self.move_selection(movement, index, scrolled_top)
            }
            _ => self.top = scrolled_top,
        }
        true
    }

    /// `scrolled_top` is where the movement would lead on a page without items.
    fn move_selection(&mut self, movement: Movement, index: usize, scrolled_top: usize) {
        let items = &self.page.items;
        let last_index = items.len() - 1;
        if matches!(movement, Movement::PageDown | Movement::PageUp) && scrolled_top != self.top {
            self.top = scrolled_top;
            self.selected_item = Some(self.item_at_top().min(last_index));
            return;
        }

        // An item that is taller than the screen is scrolled through before it is left.
        let has_more_to_show = match movement {
            Movement::Down => items[index].rows.end > self.top + self.height,
            Movement::Up => items[index].rows.start < self.top,
            _ => false,
        };
        let new_index = destination(movement, index, last_index, 1).unwrap_or(index);
        if has_more_to_show || new_index == index {
            self.top = scrolled_top;
            return;
        }

        let rows = &items[new_index].rows;
        let min_top = rows.end.saturating_sub(self.height);
        // The first item brings the headings above it into view.
        let max_top = if new_index == 0 { 0 } else { rows.start };
        self.top = self.top.max(min_top).min(max_top);
        self.selected_item = Some(new_index);
    }

    /// Returns the index of the first item that has not scrolled off the top.
    fn item_at_top(&self) -> usize {
        self.page
            .items
            .partition_point(|item| item.rows.end <= self.top)
    }

    /// Returns the line that the selected item came from, or else that of the top row.
    pub fn source(&self) -> Option<&Source> {
        let index = self.selected_item.unwrap_or_else(|| self.item_at_top());
        self.page.items.get(index)?.source.as_ref()
    }

    /// Scrolls to the item that holds this line of the page's file.
    pub fn scroll_to_line(&mut self, line: u32) {
        let item = self.page.items.iter().rfind(|item| {
            item.source
                .as_ref()
                .is_some_and(|source| source.line <= line)
        });
        self.top = item.map_or(0, |item| item.rows.start).min(self.max_top());
    }
}

//! Positions in lists and pages.

use super::keys::Action;
use crate::model::Source;
use crate::pages::Page;

/// Where a movement leads from `at`, among positions up to `last`. `None` for any other action.
pub fn moved(action: Action, at: usize, last: usize, page: usize) -> Option<usize> {
    let to = match action {
        Action::Down => at + 1,
        Action::Up => at.saturating_sub(1),
        Action::PageDown => at + page.saturating_sub(1).max(1),
        Action::PageUp => at.saturating_sub(page.saturating_sub(1).max(1)),
        Action::Top => 0,
        Action::Bottom => last,
        _ => return None,
    };
    Some(to.min(last))
}

/// A selection, and the first row on screen.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cursor {
    pub at: usize,
    pub top: usize,
}

impl Cursor {
    pub fn keep_in_view(&mut self, len: usize, height: usize) {
        self.at = self.at.min(len.saturating_sub(1));
        self.top = self
            .top
            .max((self.at + 1).saturating_sub(height))
            .min(self.at)
            .min(len.saturating_sub(height));
    }

    /// Follows the selected row to a new position, and keeps it where it was on screen.
    pub fn follow(&mut self, to: usize) {
        (self.at, self.top) = (to, to.saturating_sub(self.at - self.top.min(self.at)));
    }
}

/// A page that scrolls, perhaps from one item to the next.
#[derive(Debug, Clone, Default)]
pub struct Pager {
    pub page: Page,
    pub top: usize,
    /// The selected item, where items can be selected.
    pub item: Option<usize>,
    /// The page must be made again.
    pub is_stale: bool,
    height: usize,
}

impl Pager {
    /// Makes the page again if it is stale or of another width.
    pub fn lay_out(&mut self, width: usize, height: usize, fill: impl FnOnce(&mut Page)) {
        let mut page = Page::new(width);
        if std::mem::take(&mut self.is_stale) || self.page.width != page.width {
            fill(&mut page);
            while page.rows.last().is_some_and(Vec::is_empty) {
                page.rows.pop();
            }
            // What arrives must not move the selection to another file or finding.
            let same = self
                .source()
                .and_then(|source| page.items.iter().position(|item| item.source == *source));
            self.item = self
                .item
                .map(|at| same.unwrap_or(at).min(page.items.len().saturating_sub(1)));
            self.page = page;
        }
        self.height = height;
        self.top = self.top.min(self.last_top());
    }

    fn last_top(&self) -> usize {
        self.page.rows.len().saturating_sub(self.height)
    }

    pub fn is_at_end(&self) -> bool {
        self.top >= self.last_top()
    }

    /// Returns whether the action is a movement.
    pub fn scroll(&mut self, action: Action) -> bool {
        let Some(top) = moved(action, self.top, self.last_top(), self.height) else {
            return false;
        };
        let items = &self.page.items;
        let Some((at, rows)) = self.item.and_then(|at| Some((at, &items.get(at)?.rows))) else {
            self.top = top;
            return true;
        };
        // An item taller than the screen is scrolled through before it is left.
        let is_cut = (action == Action::Down && rows.end > self.top + self.height)
            || (action == Action::Up && rows.start < self.top);
        let to = moved(action, at, items.len() - 1, 1).unwrap_or(at);
        if matches!(action, Action::PageDown | Action::PageUp) && top != self.top {
            self.item = Some(
                items
                    .partition_point(|item| item.rows.end <= top)
                    .min(items.len() - 1),
            );
            self.top = top;
        } else if is_cut || to == at {
            self.top = top;
        } else {
            let rows = &items[to].rows;
            self.top = self
                .top
                .max(rows.end.saturating_sub(self.height))
                .min(if to == 0 { 0 } else { rows.start });
            self.item = Some(to);
        }
        true
    }

    /// Where the selected item, or else the top row, came from.
    pub fn source(&self) -> Option<&Source> {
        let items = &self.page.items;
        let at = self
            .item
            .unwrap_or_else(|| items.partition_point(|item| item.rows.end <= self.top));
        items.get(at).map(|item| &item.source)
    }

    pub fn go_to_line(&mut self, line: u32) {
        let item = self
            .page
            .items
            .iter()
            .rfind(|item| item.source.line <= line);
        self.top = item.map_or(0, |item| item.rows.start).min(self.last_top());
    }
}

//! Draws the History screen.

use strum::VariantArray;

use super::{HistoryScreen, HistoryTab};
use crate::model::{count, truncate};
use crate::pages::{self, Role, Row, Span, span};
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout, tab_label};

/// In a narrower window, the tabs need the whole of the title row.
const MIN_WIDTH_FOR_COUNT: u16 = 61;
/// The title shows this much of the filter.
const MAX_FILTER_CHARS: usize = 24;

pub fn screen(screen: &HistoryScreen, canvas: &mut Canvas, shared: &Shared) {
    let pane = layout::body(shared.size);
    let mut remark = Row::new();
    if screen.history.is_some() && pane.width >= MIN_WIDTH_FOR_COUNT {
        remark.push(entry_count(screen));
    }
    canvas.title(pane, tabs(screen), remark);

    let area = layout::content(pane);
    if let Some(reason) = why_empty(screen) {
        canvas.paragraph(area, reason, Role::Dim);
    } else if screen.tab == HistoryTab::Timeline {
        let timeline = screen.timeline();
        canvas.list(area, screen.cursor, timeline.len(), |index| {
            pages::history::entry_row(&timeline[index], &shared.board().repos, area.width.into())
        });
    } else {
        canvas.pager(area, &screen.pager);
    }
}

pub fn tabs(screen: &HistoryScreen) -> Row {
    HistoryTab::VARIANTS
        .iter()
        .map(|tab| tab_label(tab.into_str(), *tab == screen.tab))
        .collect()
}

fn entry_count(screen: &HistoryScreen) -> Span {
    let len = screen.timeline().len();
    if screen.filter.is_empty() {
        span(format!(" {}", count(len, "line")), Role::Dim)
    } else {
        let filter = truncate(&screen.filter, MAX_FILTER_CHARS);
        span(format!(" /{filter} · {len}"), Role::Warn)
    }
}

fn why_empty(screen: &HistoryScreen) -> Option<&'static str> {
    if screen.history.is_none() {
        Some("Reading…")
    } else if !screen.timeline().is_empty() {
        None
    } else if screen.filter.is_empty() {
        Some("There are no runs, ledger rows or decisions yet.")
    } else {
        Some("Nothing matches the filter.")
    }
}

//! The History screen: a timeline of runs, ledger rows and decisions, and tabs that analyse it.

mod draw;

use std::sync::Arc;

use ratatui::layout::Position;
use strum::{IntoStaticStr, VariantArray};

use crate::model::{BoardRepo, History, Series, TimelineEntry, TrendReading};
use crate::pages::{self, Page};
use crate::rules::filter::HistoryFilter;
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::shared::{HistoryStamp, Shared};
use crate::ui::views::{ReadingView, View, open_entry};
use crate::ui::widgets::{Canvas, ListCursor, Pager, cycle, layout, tab_at};

/// The prefixes that [`HistoryFilter`] understands.
pub const FILTER_SYNTAX: &str = "loop: outcome: since: until:";

#[derive(Debug, Clone, Copy, Default, PartialEq, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
enum HistoryTab {
    #[default]
    Timeline,
    Trends,
    Readings,
    Calibration,
}

#[derive(Default)]
pub struct HistoryScreen {
    tab: HistoryTab,
    filter: String,
    /// The operator's place in the timeline.
    cursor: ListCursor,
    /// The page of any other tab.
    pager: Pager,
    history: Option<Arc<History>>,
    /// The board and the filter for which the history was last asked for.
    latest_request: Option<(HistoryStamp, HistoryFilter)>,
    is_loading: bool,
}

impl HistoryScreen {
    fn timeline(&self) -> &[TimelineEntry] {
        self.history
            .as_ref()
            .map_or(&[], |history| &history.timeline)
    }

    fn selected_entry(&self) -> Option<&TimelineEntry> {
        if self.tab != HistoryTab::Timeline {
            return None;
        }
        self.timeline().get(self.cursor.selected)
    }

    /// The page of readings has an item for each reading of each loop, in order.
    fn selected_reading(&self) -> Option<(&Series, &TrendReading)> {
        let loops = self.history.as_ref()?.loops.iter();
        let mut readings =
            loops.flat_map(|series| series.readings.iter().map(move |reading| (series, reading)));
        readings.nth(self.pager.selected_item()?)
    }

    pub(super) fn set_filter(&mut self, filter: String) {
        self.filter = filter;
    }

    /// Has the tab's page built afresh and shown from its top.
    pub(super) fn reset_page(&mut self) {
        self.pager = if self.tab == HistoryTab::Readings {
            Pager::with_selection()
        } else {
            Pager::default()
        };
    }

    /// Takes a history that has been read. The selection stays on its entry if that is still there.
    pub fn receive_history(&mut self, history: Arc<History>) {
        let selected = self.timeline().get(self.cursor.selected);
        let new_index = selected.and_then(|selected| {
            history
                .timeline
                .iter()
                .position(|entry| entry.is_version_of(selected))
        });
        match new_index {
            Some(index) => self.cursor.follow(index),
            None => self.cursor = ListCursor::default(),
        }
        self.history = Some(history);
        self.is_loading = false;
        self.pager.invalidate();
    }

    pub(super) fn track_selection(&mut self, shared: &Shared) {
        self.cursor
            .keep_in_view(self.timeline().len(), timeline_height(shared));
    }
}

fn timeline_height(shared: &Shared) -> usize {
    layout::content_height(layout::body(shared.size))
}

fn build_page(page: &mut Page, tab: HistoryTab, history: &History, repos: &[BoardRepo]) {
    match tab {
        // The timeline may be very long, so only its visible rows are made, when they are drawn.
        HistoryTab::Timeline => {}
        HistoryTab::Trends => pages::history::trends(page, history, repos),
        HistoryTab::Readings => {
            let read_full_rows = true;
            pages::history::readings(page, history, repos, read_full_rows);
        }
        HistoryTab::Calibration => pages::history::calibration(page, &history.calibration),
    }
}

impl Component for HistoryScreen {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        if matches!(movement, Movement::Left | Movement::Right) {
            let tabs = HistoryTab::VARIANTS;
            self.tab = tabs[cycle(self.tab as usize, tabs.len(), movement)];
            self.reset_page();
        } else if self.tab == HistoryTab::Timeline {
            self.cursor
                .step(movement, self.timeline().len(), timeline_height(shared));
        } else {
            self.pager.scroll(movement);
        }
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.pager.lay_out_in(layout::body(shared.size), |page| {
            if let Some(history) = &self.history {
                build_page(page, self.tab, history, &shared.board().repos);
            }
        });
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        draw::screen(self, canvas, shared);
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        if self.filter.is_empty() {
            Hints::Offered(&[Hint::TABS, Hint::Decisions, Hint::OPEN, Hint::FILTER])
        } else {
            Hints::Offered(&[Hint::CLEAR_FILTER, Hint::TABS, Hint::Decisions, Hint::OPEN])
        }
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        let has_selection = self.selected_entry().is_some() || self.selected_reading().is_some();
        require(has_selection, NOTHING_TO_OPEN)
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        if let Some((series, reading)) = self.selected_reading() {
            let view = ReadingView::new(series, reading, self.timeline());
            return Some(View::Reading(view).into());
        }
        Some(open_entry(self.selected_entry()?, shared))
    }

    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let pane = layout::body(shared.size);
        if let Some(index) = tab_at(&draw::tabs(self), pane, point) {
            self.tab = HistoryTab::VARIANTS[index];
            self.reset_page();
        } else if self.tab == HistoryTab::Timeline {
            self.cursor
                .click(point, layout::content(pane), self.timeline().len());
        } else {
            self.pager.click(point, layout::content(pane));
        }
        None
    }

    fn filter<'a>(&'a self, _shared: &'a Shared) -> Option<&'a str> {
        Some(&self.filter)
    }

    /// The filter is applied as the history is read, so that the trends and the calibration cover
    /// only the entries that pass it.
    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        if !shared.board().complete || self.is_loading {
            return None;
        }
        let filter = HistoryFilter {
            repo: shared.repo_filter,
            ..HistoryFilter::parse(&self.filter)
        };
        let request = (shared.indexed.history_stamp, filter.clone());
        if self.latest_request.as_ref() == Some(&request) {
            return None;
        }
        self.latest_request = Some(request);
        self.is_loading = true;
        Some(Effect::LoadHistory(shared.board().clone(), filter))
    }
}

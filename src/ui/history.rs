//! The History screen: its tabs, its filter and the place in its timeline.

use std::sync::Arc;

use strum::{Display, IntoStaticStr, VariantArray};

use super::keys::Action;
use super::message::Effect;
use super::scroll::{Cursor, moved};
use super::shown::{Shown, Stamp};
use crate::model::{History, RepoIndex, TimelineEntry};
use crate::rules::filter::HistoryFilter;

#[derive(Debug, Clone, Copy, Default, PartialEq, Display, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
pub enum HistoryTab {
    #[default]
    Timeline,
    Trends,
    Readings,
    Calibration,
}

#[derive(Debug, Default)]
pub struct HistoryScreen {
    pub tab: HistoryTab,
    pub filter: String,
    pub cursor: Cursor,
    pub found: Option<Arc<History>>,
    pub is_loading: bool,
    asked: Option<(Stamp, HistoryFilter)>,
}

impl HistoryScreen {
    pub fn timeline(&self) -> &[TimelineEntry] {
        self.found.as_ref().map_or(&[], |own| &own.timeline)
    }

    pub fn moment(&self) -> Option<&TimelineEntry> {
        self.timeline()
            .get(self.cursor.at)
            .filter(|_| self.tab == HistoryTab::Timeline)
    }

    /// The selection stays on its moment, where that is still there.
    pub fn take(&mut self, found: Arc<History>) {
        let chosen = self.timeline().get(self.cursor.at);
        match chosen.and_then(|chosen| {
            found
                .timeline
                .iter()
                .position(|own| own.is_version_of(chosen))
        }) {
            Some(at) => self.cursor.follow(at),
            None => self.cursor = Cursor::default(),
        }
        (self.found, self.is_loading) = (Some(found), false);
    }

    /// The filter goes with the reading, so that the trends and the calibration are of what it keeps.
    pub fn wanted(&mut self, shown: &Shown, repo: Option<RepoIndex>) -> Option<Effect> {
        let filter = HistoryFilter {
            repo,
            ..HistoryFilter::parse(&self.filter)
        };
        let asked = Some((shown.stamp, filter.clone()));
        (shown.board.complete && !self.is_loading && self.asked != asked).then(|| {
            (self.asked, self.is_loading) = (asked, true);
            Effect::LoadHistory(shown.board.clone(), filter)
        })
    }

    /// Returns whether the action was the screen's own, and not one for its page.
    pub fn go(&mut self, action: Action, height: usize) -> bool {
        let (tabs, last) = (
            HistoryTab::VARIANTS,
            self.timeline().len().saturating_sub(1),
        );
        match action {
            Action::Right => self.tab = tabs[(self.tab as usize + 1) % tabs.len()],
            Action::Left => self.tab = tabs[(self.tab as usize + tabs.len() - 1) % tabs.len()],
            _ if self.tab != HistoryTab::Timeline => return false,
            _ => {
                self.cursor.at =
                    moved(action, self.cursor.at, last, height).unwrap_or(self.cursor.at)
            }
        }
        true
    }
}

//! Notices that the operator has been away, and sums up what has happened since.

use chrono::TimeDelta;

use crate::model::{Board, Time};
use crate::pages::meanwhile;

/// After this long without a key, the operator is taken to be elsewhere.
const AWAY_AFTER: TimeDelta = TimeDelta::minutes(30);
/// The Meanwhile page looks back this far if the operator has not been away.
const DEFAULT_LOOKBACK: TimeDelta = TimeDelta::days(1);

#[derive(Debug, Default)]
pub struct Absence {
    /// The time of the last key, which may have been pressed in an earlier console.
    last_seen: Option<Time>,
    /// The time at which the latest absence began.
    away_since: Option<Time>,
    /// The operator has not yet read or dismissed the news of that absence.
    is_unread: bool,
    news: Option<String>,
}

impl Absence {
    pub fn new(last_seen: Time) -> Self {
        Self {
            last_seen: Some(last_seen),
            ..Self::default()
        }
    }

    pub fn last_seen(&self) -> Option<Time> {
        self.last_seen
    }

    /// Returns one line on what happened while the operator was away, until they have read it.
    pub fn news(&self) -> Option<&str> {
        self.news.as_deref()
    }

    /// Returns the time from which events count as news.
    pub fn news_start(&self, now: Time) -> Time {
        self.away_since.unwrap_or(now - DEFAULT_LOOKBACK)
    }

    /// Begins an absence if the last key was long enough ago.
    pub(super) fn detect(&mut self, board: &Board, now: Time) {
        let is_away = self
            .last_seen
            .is_some_and(|last_seen| now - last_seen > AWAY_AFTER);
        if is_away && !self.is_unread {
            self.away_since = self.last_seen;
            self.is_unread = true;
            self.update_news(board);
        }
    }

    pub(super) fn update_news(&mut self, board: &Board) {
        self.news = match self.away_since {
            Some(since) if self.is_unread && board.complete => meanwhile::summary(board, since),
            _ => None,
        };
    }

    pub(super) fn record_presence(&mut self, board: &Board, now: Time) {
        self.last_seen = Some(now);
        // If nothing has happened so far, what happens from here on is seen live and is no news.
        if board.complete && self.news.is_none() {
            self.is_unread = false;
        }
    }

    pub fn mark_read(&mut self) {
        self.is_unread = false;
        self.news = None;
    }
}

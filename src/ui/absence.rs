//! Whether the operator has been away, and what has happened since.

use chrono::TimeDelta;

use crate::model::{Board, Time};
use crate::pages::meanwhile;

/// Without a key for this long, the operator is taken to be elsewhere.
const AWAY_AFTER: TimeDelta = TimeDelta::minutes(30);

#[derive(Debug, Default)]
pub struct Absence {
    /// The last key, which may have been in an earlier console.
    pub seen_at: Option<Time>,
    /// When the latest absence began.
    pub since: Option<Time>,
    is_unread: bool,
    pub news: Option<String>,
}

impl Absence {
    pub fn pass_time(&mut self, board: &Board, now: Time) {
        if !self.is_unread && self.seen_at.is_some_and(|seen| now - seen > AWAY_AFTER) {
            (self.since, self.is_unread) = (self.seen_at, true);
            self.see(board);
        }
    }

    pub fn see(&mut self, board: &Board) {
        self.news = self
            .since
            .filter(|_| self.is_unread && board.complete)
            .and_then(|since| meanwhile::summary(board, since));
    }

    /// What happens while the operator watches is no news.
    pub fn take_key(&mut self, board: &Board, now: Time) {
        self.seen_at = Some(now);
        self.is_unread &= self.news.is_some() || !board.complete;
    }

    pub fn mark_read(&mut self) {
        (self.is_unread, self.news) = (false, None);
    }
}

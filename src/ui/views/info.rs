//! The views that are only a title and a page of text to scroll.

use std::mem::discriminant;

use super::{help, scroll_or_close};
use crate::model::{Time, TimelineEntry};
use crate::pages::{self, Page, Role, span};
use crate::ui::component::{AppCommand, Component, StaleCause};
use crate::ui::keys::Movement;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, Pager, layout};

/// What an [`InfoView`] shows.
pub enum InfoTopic {
    Help,
    /// The files that could not be read.
    Problems,
    Schedules,
    /// What has happened while the operator was away.
    Meanwhile {
        since: Time,
    },
    /// A decision or a ledger row from the History screen.
    TimelineEntry(Box<TimelineEntry>),
}

impl InfoTopic {
    fn title(&self) -> &'static str {
        match self {
            Self::Help => "Keys",
            Self::Problems => "Problems",
            Self::Schedules => "Schedules",
            Self::Meanwhile { .. } => "Meanwhile",
            Self::TimelineEntry(entry) if entry.decision().is_some() => "Decision",
            Self::TimelineEntry(_) => "Ledger row",
        }
    }

    fn build_page(&self, page: &mut Page, shared: &Shared) {
        let board = shared.board();
        let now = shared.clock.wall;
        match self {
            Self::Help => help::build_page(page, &shared.keymap),
            Self::Problems if board.problems.is_empty() => {
                page.line([span("Every file was read.", Role::Dim)]);
            }
            Self::Problems => pages::lists::problems(page, &board.problems),
            Self::Schedules => pages::schedules::schedules(page, &board.schedules, now),
            Self::Meanwhile { since } => pages::meanwhile::page(page, board, *since, now),
            Self::TimelineEntry(entry) => pages::history::entry_details(page, entry),
        }
    }

    fn depends_on_board(&self) -> bool {
        match self {
            Self::Problems | Self::Schedules | Self::Meanwhile { .. } => true,
            Self::Help | Self::TimelineEntry(_) => false,
        }
    }
}

pub struct InfoView {
    topic: InfoTopic,
    pager: Pager,
}

impl InfoView {
    pub fn new(topic: InfoTopic) -> Self {
        Self {
            topic,
            pager: Pager::default(),
        }
    }

    /// Returns whether the view shows this kind of topic, whatever the topic's fields hold.
    pub fn is_about(&self, topic: &InfoTopic) -> bool {
        discriminant(&self.topic) == discriminant(topic)
    }

    pub fn follow_board(&mut self) {
        if self.topic.depends_on_board() {
            self.pager.invalidate();
        }
    }
}

impl Component for InfoView {
    fn navigate(&mut self, movement: Movement, _shared: &Shared) -> Option<AppCommand> {
        scroll_or_close(&mut self.pager, movement)
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.pager.lay_out_in(layout::body(shared.size), |page| {
            self.topic.build_page(page, shared);
        });
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let title = [span(self.topic.title(), Role::Title)];
        canvas.titled_pager(layout::body(shared.size), title, &self.pager);
    }

    fn invalidate(&mut self, cause: StaleCause) {
        if cause == StaleCause::TimePassed && matches!(self.topic, InfoTopic::Schedules) {
            self.pager.invalidate();
        }
    }
}

//! The Queue screen: the queued items and the suggested work, with what needs the operator first.
//! An item that has a gate or a run shows that as its details, so the usual keys act on it.

mod detail;
mod draw;
pub mod keys;

use ratatui::layout::{Position, Rect};

use super::list::{self, ListPanes};
use crate::model::{Board, ItemStatus, RepoIndex, Suggestion};
use crate::pages::queue::{self, Group};
use crate::pages::{Page, Row};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget, StaleCause};
use crate::ui::footer::Hints;
use crate::ui::keys::{Action, Movement, QueueAction};
use crate::ui::message::Effect;
use crate::ui::mouse::Wheel;
use crate::ui::shared::{Focus, Shared};
use crate::ui::widgets::{Canvas, ListCursor, contains_all_words, layout};
use detail::Detail;

/// What a row stands for.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Item(&'a ItemStatus),
    Suggestion(&'a Suggestion),
}

impl Entry<'_> {
    fn is_version_of(self, other: Entry) -> bool {
        match (self, other) {
            (Entry::Item(one), Entry::Item(other)) => one.item.id == other.item.id,
            (Entry::Suggestion(one), Entry::Suggestion(other)) => one.key == other.key,
            _ => false,
        }
    }

    fn matches(self, filter: &str) -> bool {
        let text = match self {
            Entry::Item(ItemStatus { item, .. }) => format!("{} {}", item.title, item.id),
            Entry::Suggestion(suggestion) => suggestion.title(),
        };
        contains_all_words(&text.to_lowercase(), filter)
    }
}

#[derive(Clone, Copy)]
struct QueueRow {
    group: Group,
    repo: RepoIndex,
    /// The index among that repository's suggestions if it is one, and otherwise among its items.
    index: usize,
}

impl QueueRow {
    fn entry(self, board: &Board) -> Option<Entry<'_>> {
        let queue = board.queues.get(self.repo.0)?;
        if self.group == Group::Suggested {
            queue.suggestions.get(self.index).map(Entry::Suggestion)
        } else {
            queue.items.get(self.index).map(Entry::Item)
        }
    }
}

#[derive(Default)]
pub struct QueueScreen {
    rows: Vec<QueueRow>,
    cursor: ListCursor,
    detail: Option<Detail>,
    /// The number of rows that are not done, whatever the list filter holds.
    open_count: usize,
}

impl QueueScreen {
    pub fn open_count(&self) -> usize {
        self.open_count
    }

    pub(super) fn close_detail(&mut self) {
        self.detail = None;
        self.cursor = ListCursor::default();
    }

    fn selected_row(&self) -> Option<QueueRow> {
        self.rows.get(self.cursor.selection()?).copied()
    }

    pub fn selected<'a>(&self, board: &'a Board) -> Option<(RepoIndex, Entry<'a>)> {
        let row = self.selected_row()?;
        Some((row.repo, row.entry(board)?))
    }

    /// Lists the rows of a new board. The selection stays on its entry, unless that has gone or has
    /// just been decided. It lapses then, so that the next key finds the next row in its place.
    pub(super) fn follow_board(&mut self, previous: &Board, shared: &Shared) {
        let board = shared.board();
        let followed = self.selected_row().filter(|_| self.detail.is_some());
        self.rebuild_rows(shared);
        if let Some(old_row) = followed
            && let Some(old_entry) = old_row.entry(previous)
        {
            let is_same = |row: &QueueRow| {
                let is_decided = row.group == Group::Done && old_row.group < Group::Running;
                let mut entry = row.entry(board).into_iter();
                row.repo == old_row.repo
                    && !is_decided
                    && entry.any(|entry| entry.is_version_of(old_entry))
            };
            match self.rows.iter().position(is_same) {
                Some(row) => {
                    self.cursor.follow(row);
                    self.cursor.select(row);
                }
                None => self.cursor.lapse(),
            }
        }
        if self.rows.is_empty() {
            self.cursor = ListCursor::default();
        }
        self.detail.take_if(|detail| !detail.follow_board(board));
    }

    pub(super) fn refilter(&mut self, shared: &Shared) {
        self.close_detail();
        self.rebuild_rows(shared);
    }

    pub(super) fn rebuild_rows(&mut self, shared: &Shared) {
        self.rows.clear();
        for queue in shared.shown_queues() {
            let items = queue.items.iter().map(Group::of).enumerate();
            let suggestions = queue
                .suggestions
                .iter()
                .map(|_| Group::Suggested)
                .enumerate();
            for (index, group) in items.chain(suggestions) {
                let repo = queue.repo;
                self.rows.push(QueueRow { group, repo, index });
            }
        }
        self.rows.sort_by_key(|row| row.group);
        self.open_count = self.rows.partition_point(|row| row.group != Group::Done);

        if !shared.list_filter.is_empty() {
            let filter = shared.list_filter.to_lowercase();
            let board = shared.board();
            self.rows
                .retain(|row| row.entry(board).is_some_and(|entry| entry.matches(&filter)));
        }
    }

    pub(super) fn track_selection(&mut self, shared: &Shared) {
        let height = self.areas(shared).1.list_height();
        self.cursor.keep_in_view(self.rows.len(), height);

        let selected = self.selected(shared.board()).map(|(_, entry)| entry);
        match (&self.detail, selected) {
            (Some(detail), Some(entry)) if detail.is_of(entry) => {}
            _ => self.detail = selected.map(Detail::of),
        }
    }

    /// Returns the area of the rows that sum the queue up, and the panes below it.
    fn areas(&self, shared: &Shared) -> (Rect, ListPanes) {
        let overview_height = overview(shared).len() as u16;
        let (overview, rest) = layout::split_top(layout::body(shared.size), overview_height);
        (overview, ListPanes::new(rest, self.rows.len()))
    }
}

/// The summary of the queues on show, and what each waits for.
fn overview(shared: &Shared) -> Vec<Row> {
    let mut page = Page::new(layout::page_width(layout::body(shared.size)));
    if shared.shown_queues().any(|queue| !queue.is_empty()) {
        page.row(queue::summary(shared.shown_queues()));
    }
    let key = shared
        .keymap
        .label(Action::Queue(QueueAction::StartOrPause));
    for status in shared
        .shown_queues()
        .filter(|queue| !queue.items.is_empty())
    {
        if let Some(why) = queue::standstill(status, &key, shared.clock.wall) {
            page.line([shared.repo_name(status.repo), why]);
        }
    }
    page.rows
}

impl Component for QueueScreen {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        if movement == Movement::Right {
            return Some(self.detail.as_ref()?.as_view()?.into());
        }
        if let Some(detail) = &mut self.detail {
            list::scroll_detail(detail.pager_mut(), movement);
        }
        let height = self.areas(shared).1.list_height();
        self.cursor.step(movement, self.rows.len(), height);
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        let pane = self.areas(shared).1.detail;
        if let Some(detail) = &mut self.detail {
            detail.lay_out_in(pane, shared);
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        draw::screen(self, canvas, shared);
    }

    fn hints(&self, shared: &Shared) -> Hints {
        if !shared.list_filter.is_empty() {
            return list::FILTERED_HINTS;
        }
        keys::hints(self, shared)
    }

    fn focus(&self, board: &Board) -> Focus {
        let view = self.detail.as_ref().and_then(Detail::component);
        view.map(|view| view.focus(board)).unwrap_or_default()
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        require(
            !matches!(self.detail, None | Some(Detail::Item(..))),
            NOTHING_TO_OPEN,
        )
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        match self.selected(shared.board())? {
            (repo, Entry::Suggestion(suggestion)) => Some(keys::start_now(repo, suggestion)),
            (_, Entry::Item(_)) => Some(self.detail.as_ref()?.as_view()?.into()),
        }
    }

    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let area = layout::content(self.areas(shared).1.list);
        self.cursor.click(point, area, self.rows.len());
        None
    }

    fn turn_wheel(&mut self, wheel: Wheel, point: Position, shared: &Shared) {
        self.navigate(self.areas(shared).1.wheel_movement(wheel, point), shared);
    }

    fn edit_target(&self) -> Option<EditTarget> {
        self.detail.as_ref()?.component()?.edit_target()
    }

    fn filter<'a>(&'a self, shared: &'a Shared) -> Option<&'a str> {
        Some(&shared.list_filter)
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        self.detail.as_mut()?.component_mut()?.load_missing(shared)
    }

    fn invalidate(&mut self, cause: StaleCause) {
        if let Some(view) = self.detail.as_mut().and_then(Detail::component_mut) {
            view.invalidate(cause);
        }
    }
}

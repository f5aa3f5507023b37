//! One reading from the History screen, with the rows that it rests on. Each of those opens.

use ratatui::layout::{Position, Rect};

use super::{InfoTopic, InfoView, RunView, View};
use crate::model::{Series, TimelineEntry, TrendReading};
use crate::pages::{self, Page, Role, span};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::Movement;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, ListCursor, layout};

pub struct ReadingView {
    loop_name: String,
    reading: TrendReading,
    entries: Vec<TimelineEntry>,
    cursor: ListCursor,
}

impl ReadingView {
    pub fn new(series: &Series, reading: &TrendReading, timeline: &[TimelineEntry]) -> Self {
        let indexes = reading.timeline_indexes.iter();
        Self {
            loop_name: series.name.clone(),
            reading: reading.clone(),
            entries: indexes.map(|index| timeline[*index].clone()).collect(),
            cursor: ListCursor::default(),
        }
    }

    fn explanation(&self, pane: Rect) -> Page {
        let mut page = Page::new(layout::page_width(pane));
        page.paragraph(&self.reading.why, Role::Text);
        if !self.entries.is_empty() {
            page.heading("It rests on");
        }
        page
    }

    fn list_area(&self, shared: &Shared) -> Rect {
        let pane = layout::body(shared.size);
        let explanation_height = self.explanation(pane).rows.len() as u16;
        let (_, list) = layout::split_top(layout::content(pane), explanation_height);
        list
    }
}

/// Opens an entry's run if that is on the board. A decision always opens as itself.
pub fn open_entry(entry: &TimelineEntry, shared: &Shared) -> AppCommand {
    let run = entry.run.as_ref();
    if let Some(run) = run.and_then(|run| shared.board().current_run(run))
        && entry.decision().is_none()
    {
        return View::Run(RunView::new(run.clone())).into();
    }
    let topic = InfoTopic::TimelineEntry(Box::new(entry.clone()));
    View::Info(InfoView::new(topic)).into()
}

impl Component for ReadingView {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        let height = self.list_area(shared).height.into();
        self.cursor.step(movement, self.entries.len(), height);
        (movement == Movement::Left).then_some(AppCommand::Close)
    }

    fn lay_out(&mut self, shared: &Shared) {
        let height = self.list_area(shared).height.into();
        self.cursor.keep_in_view(self.entries.len(), height);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let pane = layout::body(shared.size);
        let subject = format!(" · {} · {}", self.loop_name, self.reading.health);
        let title = [span("Reading", Role::Title), span(subject, Role::Strong)];
        canvas.title(pane, title, []);
        canvas.rows(layout::content(pane), &self.explanation(pane).rows);

        let area = self.list_area(shared);
        if !self.entries.is_empty() {
            canvas.list(area, self.cursor, self.entries.len(), |index| {
                pages::history::entry_row(&self.entries[index], &[], area.width.into())
            });
        }
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(&[Hint::BACK, Hint::OPEN])
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        require(!self.entries.is_empty(), NOTHING_TO_OPEN)
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        Some(open_entry(self.entries.get(self.cursor.selected)?, shared))
    }

    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let area = self.list_area(shared);
        self.cursor.click(point, area, self.entries.len());
        None
    }
}

//! Draws the Queue screen.

use ratatui::layout::Margin;

use super::{Entry, QueueScreen, overview};
use crate::pages::{Page, Role, Row, queue, span};
use crate::ui::keys::{Action, Movement, QueueAction};
use crate::ui::screens::list;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout};

pub fn screen(screen: &QueueScreen, canvas: &mut Canvas, shared: &Shared) {
    if shared.shown_queues().all(|queue| queue.is_empty()) {
        let body = layout::body(shared.size);
        return list::draw_empty(canvas, shared, body, |page| explain(page, shared));
    }

    let (overview_area, panes) = screen.areas(shared);
    canvas.rows(overview_area.inner(Margin::new(1, 0)), &overview(shared));

    let area = layout::content(panes.list);
    let len = screen.rows.len();
    canvas.title(panes.list, list::title("Queue", len, shared), []);
    list::draw_rows(canvas, shared, area, screen.cursor, len, |index| {
        let row = screen.rows[index];
        let repo = shared.repo_name(row.repo);
        match row.entry(shared.board()) {
            Some(Entry::Item(status)) => queue::item_row(status, repo, area.width.into()),
            Some(Entry::Suggestion(suggestion)) => {
                queue::suggestion_row(suggestion, repo, area.width.into())
            }
            None => Row::new(),
        }
    });

    canvas.divider(panes.detail);
    if let Some(detail) = &screen.detail {
        detail.draw_in(canvas, panes.detail);
    } else if screen.cursor.selection().is_none() && len > 0 {
        let key = shared.keymap.label(Action::Move(Movement::Down));
        canvas.title(panes.detail, [span("Nothing is selected", Role::Title)], []);
        let text = format!("Press {key} for the next row.");
        canvas.paragraph(layout::content(panes.detail), &text, Role::Dim);
    }
}

fn explain(page: &mut Page, shared: &Shared) {
    let key = |action| span(shared.keymap.label(action), Role::Code);
    page.paragraph("The queue is empty.", Role::Strong);
    page.gap();
    page.line([
        key(Action::New),
        span(" adds a task, and ", Role::Text),
        key(Action::Queue(QueueAction::StartOrPause)),
        span(
            " then works through the list, with or without the console.",
            Role::Text,
        ),
    ]);
    page.gap();
    page.line([
        span("loopdeck queue add fix-a-bug --tasks TODO.md", Role::Code),
        span(" adds a whole list. What a run of ", Role::Text),
        span("triage", Role::Code),
        span(" finds shows here as suggested work.", Role::Text),
    ]);
}

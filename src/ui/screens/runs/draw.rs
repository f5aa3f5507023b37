//! Draws the Runs screen.

use ratatui::layout::{Margin, Rect};

use super::{RunsScreen, has_queue, shown_schedules};
use crate::pages::text::row_width;
use crate::pages::{Role, Row, lists, meanwhile, queue, schedules, span};
use crate::ui::keys::Action;
use crate::ui::screens::gates::GateRowFormat;
use crate::ui::screens::{Screen, list};
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout};

pub fn screen(screen: &RunsScreen, canvas: &mut Canvas, shared: &Shared) {
    let board = shared.board();
    let areas = screen.areas(shared);
    notices(canvas, shared, areas.notices);
    if board.runs.is_empty() && board.gates.is_empty() {
        let (_, rest) = layout::split_top(layout::body(shared.size), areas.notices.height);
        list::draw_empty(canvas, shared, rest, |page| {
            lists::empty(page, &board.repos)
        });
        return;
    }

    waiting_gates(&screen.waiting_gates, canvas, shared, areas.waiting);
    runs(screen, canvas, shared, areas.panes.list);
    canvas.divider(areas.panes.detail);
    if let Some(detail) = &screen.detail {
        detail.draw_as_detail(canvas, areas.panes.detail);
    } else if screen.cursor.selection().is_none() && !screen.rows.is_empty() {
        list::draw_lapse(canvas, shared, areas.panes.detail, "run");
    }
}

fn notices(canvas: &mut Canvas, shared: &Shared, area: Rect) {
    let area = area.inner(Margin::new(1, 0));
    let now = shared.clock.wall;
    let mut rows = Vec::new();
    if let Some(news) = shared.absence.news() {
        let away_for = now - shared.absence.news_start(now);
        rows.push(notice(shared, area, Action::Meanwhile, |width| {
            meanwhile::notice(news, away_for, width)
        }));
    }
    if has_queue(shared) {
        rows.push(notice(shared, area, Action::Show(Screen::Queue), |width| {
            queue::notice(shared.shown_queues(), width)
        }));
    }
    if shown_schedules(shared).next().is_some() {
        rows.push(notice(shared, area, Action::Schedules, |width| {
            schedules::notice(shown_schedules(shared), shared.repos_to_name(), width, now)
        }));
    }
    canvas.rows(area, &rows);
}

/// Returns a summary followed by the key that shows more. `summary` gets the width that is left.
fn notice(shared: &Shared, area: Rect, more: Action, summary: impl FnOnce(usize) -> Row) -> Row {
    let hint = [
        span(format!("  {}", shared.keymap.label(more)), Role::Key),
        span(" more", Role::Dim),
    ];
    let mut row = summary(usize::from(area.width).saturating_sub(row_width(&hint)));
    row.extend(hint);
    row
}

fn waiting_gates(indexes: &[usize], canvas: &mut Canvas, shared: &Shared, pane: Rect) {
    let area = layout::content(pane);
    let (shown, hidden) = indexes.split_at(indexes.len().min(area.height.into()));

    let mut remark = Row::new();
    if !hidden.is_empty() {
        let key = shared.keymap.label(Action::Show(Screen::Gates));
        let text = format!(" {} more on screen {key}", hidden.len());
        remark.push(span(text, Role::Warn));
    }
    canvas.title(pane, [span("Waiting for you", Role::Title)], remark);

    let format = GateRowFormat::new(shared, shown.iter().copied(), area);
    let rows: Vec<_> = shown.iter().map(|index| format.row(*index)).collect();
    canvas.rows(area, &rows);
}

fn runs(screen: &RunsScreen, canvas: &mut Canvas, shared: &Shared, pane: Rect) {
    let area = layout::content(pane);
    let width = usize::from(area.width);
    let len = screen.rows.len();
    let column_names = span(
        format!(" {}", lists::run_header(width).trim_start()),
        Role::Dim,
    );
    canvas.title(pane, list::title("Runs", len, shared), [column_names]);

    list::draw_rows(canvas, shared, area, screen.cursor, len, |row| {
        let runs = &shared.board().runs;
        let index = screen.rows[row];
        let repos = shared.repos_to_name();
        // A filter may leave a parent out, and its children would then hang from another run.
        let name = |room| {
            if shared.list_filter.is_empty() {
                lists::name_in_tree(runs, index, repos, room)
            } else {
                lists::run_name(&runs[index], repos, room)
            }
        };
        lists::run_row(&runs[index], name, width, shared.clock.wall)
    });
}

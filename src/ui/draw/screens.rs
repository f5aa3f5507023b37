//! The Runs and Gates screens.

use ratatui::layout::Rect;

use super::{Canvas, nth_row, views};
use crate::model::{Repo, count};
use crate::pages::text::{self, width};
use crate::pages::{Page, Role, Row, lists, meanwhile, schedules, span};
use crate::ui::app::App;
use crate::ui::keys::Action;
use crate::ui::layout::{self, inner};
use crate::ui::lists::{GateRow, Screen};
use crate::ui::scroll::Cursor;

pub fn screen(canvas: &mut Canvas, app: &App) {
    let board = app.board();
    let panes = app.panes();
    notices(canvas, app, panes.notices);
    if board.gates.is_empty() && (board.runs.is_empty() || app.screen == Screen::Gates) {
        return empty(canvas, app, panes.notices.height);
    }
    match app.screen {
        Screen::Runs => {
            waiting(canvas, app, panes.waiting);
            runs(canvas, app, panes.list);
        }
        Screen::Gates => gates(canvas, app, panes.list),
    }
    canvas.divider(panes.detail);
    if let Some(detail) = &app.detail {
        canvas.title(panes.detail, views::title(&detail.content), []);
        canvas.pager(inner(panes.detail), &detail.pager);
    }
}

fn empty(canvas: &mut Canvas, app: &App, notices: u16) {
    let (board, body) = (app.board(), layout::body(app.size));
    let body = Rect {
        y: body.y + notices,
        height: body.height - notices,
        ..body
    };
    let mut page = Page::new(usize::from(body.width - 6).min(72));
    if !board.complete {
        page.line([span("Reading…", Role::Dim)]);
    } else if board.runs.is_empty() && app.screen == Screen::Runs {
        lists::empty(&mut page, &board.repos);
    } else {
        lists::no_gates(&mut page, board);
        page.gap();
        page.line([span(
            "A gate opens when a branch's runs have ended with work to merge, or when a run halts, needs approval or reaches a cap.",
            Role::Text,
        )]);
    }
    let spare = body.height.saturating_sub(page.rows.len() as u16);
    canvas.rows(
        Rect::new(
            (body.width - page.width as u16) / 2,
            body.y + spare / 3,
            page.width as u16,
            body.height - spare / 3,
        ),
        &page.rows,
    );
}

fn notices(canvas: &mut Canvas, app: &App, pane: Rect) {
    let (area, now) = (
        Rect {
            x: 1,
            width: pane.width - 2,
            ..pane
        },
        app.clock.wall,
    );
    let with_key = |action, row: &dyn Fn(usize) -> Row| {
        let key = vec![
            span(format!("  {}", app.key_name(action)), Role::Key),
            span(" more", Role::Dim),
        ];
        [
            row(usize::from(area.width).saturating_sub(text::row_width(&key))),
            key,
        ]
        .concat()
    };
    let news = app.absence.news.as_ref().zip(app.absence.since);
    let news = news.map(|(news, since)| {
        with_key(Action::Meanwhile, &|room| {
            meanwhile::line(news, now - since, room)
        })
    });
    let next = app.lists.schedules().next().map(|_| {
        with_key(Action::Schedules, &|room| {
            schedules::line(app.lists.schedules(), repos(app), room, now)
        })
    });
    canvas.rows(area, &news.into_iter().chain(next).collect::<Vec<_>>());
}

/// Rows name their repository only where several are on show.
fn repos(app: &App) -> &[Repo] {
    if app.lists.repo.is_some() {
        &[]
    } else {
        &app.board().repos
    }
}

fn gate_rows(app: &App, rows: &[GateRow], room: usize) -> Vec<Row> {
    let gates = &app.board().gates;
    let names = rows.iter().map(|row| {
        if let GateRow::Gate(at) = row {
            width(gates[*at].name())
        } else {
            0
        }
    });
    let name_width = names.max().unwrap_or(0);
    let draw = |row: &GateRow| match *row {
        GateRow::Gate(at) => {
            lists::gate_row(&gates[at], repos(app), name_width, room, app.clock.wall)
        }
        GateRow::Older(older) => {
            let mark = if app.lists.show_older { "−" } else { "+" };
            vec![
                span(format!("{mark} Older"), Role::Strong),
                span(
                    format!(" · {} untouched for 14 days", count(older, "gate")),
                    Role::Dim,
                ),
            ]
        }
    };
    rows.iter().map(draw).collect()
}

fn waiting(canvas: &mut Canvas, app: &App, pane: Rect) {
    let area = inner(pane);
    let rows = &app.lists.waiting[..app.lists.waiting.len().min(area.height.into())];
    let more = Some(app.lists.waiting.len() - rows.len()).filter(|more| *more > 0);
    let remark = more.map(|more| {
        span(
            format!(" {more} more on screen {}", app.key_name(Action::Gates)),
            Role::Warn,
        )
    });
    canvas.title(
        pane,
        [span("Waiting for you", Role::Title)],
        Vec::from_iter(remark),
    );
    canvas.rows(area, &gate_rows(app, rows, area.width.into()));
}

fn list_title(app: &App, name: &str, matching: usize) -> Row {
    let filter = &app.lists.filter;
    let remark = (!filter.is_empty()).then(|| span(format!(" /{filter} · {matching}"), Role::Warn));
    [span(name, Role::Title)]
        .into_iter()
        .chain(remark)
        .collect()
}

fn list(
    canvas: &mut Canvas,
    area: Rect,
    rows: &[Row],
    cursor: Cursor,
    len: usize,
    is_filtered: bool,
) {
    if len == 0 {
        return canvas.row(
            nth_row(area, 0),
            &[span(
                if is_filtered {
                    "Nothing matches the filter."
                } else {
                    "There is nothing here."
                },
                Role::Dim,
            )],
        );
    }
    canvas.rows(area, rows);
    canvas.select(nth_row(area, cursor.at - cursor.top));
    canvas.scrollbar(area, cursor.top, len);
}

fn runs(canvas: &mut Canvas, app: &App, pane: Rect) {
    let (area, all, cursor) = (inner(pane), &app.lists.runs, app.lists.run_cursor);
    let room = usize::from(area.width);
    let columns = span(
        format!(" {}", lists::run_header(room).trim_start()),
        Role::Dim,
    );
    canvas.title(pane, list_title(app, "Runs", all.len()), [columns]);
    let rows = all
        .iter()
        .skip(cursor.top)
        .take(area.height.into())
        .map(|at| {
            let run = &app.board().runs[*at];
            lists::run_row(
                run,
                |room| lists::run_name(run, repos(app), room),
                room,
                app.clock.wall,
            )
        });
    list(
        canvas,
        area,
        &rows.collect::<Vec<_>>(),
        cursor,
        all.len(),
        !app.lists.filter.is_empty(),
    );
}

fn gates(canvas: &mut Canvas, app: &App, pane: Rect) {
    let (area, all, cursor) = (inner(pane), &app.lists.gates, app.lists.gate_cursor);
    canvas.title(pane, list_title(app, "Waiting for you", all.len()), []);
    let shown = &all[cursor.top..all.len().min(cursor.top + usize::from(area.height))];
    list(
        canvas,
        area,
        &gate_rows(app, shown, area.width.into()),
        cursor,
        all.len(),
        !app.lists.filter.is_empty(),
    );
}

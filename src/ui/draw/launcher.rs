//! The launcher's list of loops, and its form.

use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::dialogs::frame;
use super::{Canvas, nth_row};
use crate::model::{LoopDef, count};
use crate::pages::launch::LABEL_WIDTH;
use crate::pages::text::{self, fit, spread};
use crate::pages::{Role, span};
use crate::ui::app::App;
use crate::ui::launcher::{Field, Launcher};
use crate::ui::layout;

/// It keeps its size, so that what is being typed stays put.
const ROWS: usize = 26;

/// The rows of the list or the form, and then those below its rule.
pub fn split(app_size: ratatui::layout::Size, launcher: &Launcher) -> (usize, usize) {
    let room = layout::dialog_room(app_size).min(ROWS);
    let top = match launcher.chosen {
        Some(_) => Field::ALL.map(Field::rows).iter().sum(),
        None => (1 + launcher.offer.loops.len()).min(room / 2 + 1),
    };
    (top.min(room), room.saturating_sub(top + 1))
}

pub fn launcher(canvas: &mut Canvas, app: &App, launcher: &Launcher) {
    let title = launcher.chosen.as_ref().map_or("New run".into(), |chosen| {
        format!("New run · {} · {}", chosen.id, chosen.title)
    });
    let area = frame(canvas, app, &title, ROWS);
    let (top, below) = split(app.size, launcher);
    let upper = Rect {
        height: top as u16,
        ..area
    };
    match &launcher.chosen {
        Some(chosen) => form(canvas, upper, launcher, chosen),
        None => list(canvas, upper, launcher),
    }
    canvas.row(
        nth_row(area, top),
        &[span("─".repeat(area.width.into()), Role::Border)],
    );
    canvas.pager(
        Rect {
            y: area.bottom() - below as u16,
            height: below as u16,
            ..area
        },
        &launcher.pager,
    );
}

fn list(canvas: &mut Canvas, area: Rect, launcher: &Launcher) {
    canvas.row(area, &[span("Loop ", Role::Key)]);
    launcher.filter.0.render(
        Rect {
            x: area.x + 5,
            width: area.width - 5,
            height: 1,
            ..area
        },
        canvas.buffer,
    );
    let (rows, found, cursor) = (
        Rect {
            y: area.y + 1,
            height: area.height - 1,
            ..area
        },
        launcher.matching(),
        launcher.cursor,
    );
    if found.is_empty() {
        return canvas.row(rows, &[span("No loop has that name.", Role::Dim)]);
    }
    let row = |own: &&std::sync::Arc<LoopDef>| {
        let mut row = fit([span(&own.id, Role::Dim)], LABEL_WIDTH);
        row.push(span(&own.title, Role::Strong));
        let origin = if own.path.as_os_str().is_empty() {
            " · bundled"
        } else {
            ""
        };
        spread(
            row,
            [span(
                format!(" {}{origin}", count(own.nodes.len(), "node")),
                Role::Dim,
            )],
            rows.width.into(),
        )
    };
    canvas.rows(
        rows,
        &found
            .iter()
            .skip(cursor.top)
            .take(rows.height.into())
            .map(row)
            .collect::<Vec<_>>(),
    );
    canvas.select(nth_row(rows, cursor.at - cursor.top));
    canvas.scrollbar(rows, cursor.top, found.len());
}

fn form(canvas: &mut Canvas, area: Rect, launcher: &Launcher, chosen: &LoopDef) {
    let mut y = area.y;
    for field in Field::ALL {
        let ((label, hint), has_focus) = (field.words(), field == launcher.focus);
        let whole = Rect {
            y,
            height: field.rows() as u16,
            ..area
        }
        .intersection(area);
        let value = Rect {
            x: whole.x + LABEL_WIDTH as u16,
            width: whole.width.saturating_sub(LABEL_WIDTH as u16),
            ..whole
        };
        y += field.rows() as u16;
        canvas.row(
            nth_row(whole, 0),
            &[if has_focus {
                span(format!("{label} ›"), Role::Key)
            } else {
                span(label, Role::Dim)
            }],
        );
        let (typed, agents) = (launcher.text(field), &launcher.offer.agents);
        let shown = match (field, agents.get(launcher.agent)) {
            (Field::Agent, _)
                if chosen.agent_nodes() == 0 && launcher.text(Field::Goal).is_empty() =>
            {
                vec![span("none: the loop is made only of commands", Role::Dim)]
            }
            (Field::Agent, Some(name)) => {
                vec![
                    span(name, Role::Strong),
                    span(
                        if agents.len() > 1 {
                            "  ← → changes it"
                        } else {
                            ""
                        },
                        Role::Dim,
                    ),
                ]
            }
            (Field::Agent, None) => vec![span(hint, Role::Warn)],
            _ if typed.is_empty() => vec![span(
                format!("{}{hint}", if has_focus { "  " } else { "" }),
                Role::Dim,
            )],
            _ if has_focus => vec![],
            _ => vec![span(
                typed,
                if matches!(field, Field::Setup | Field::Check) {
                    Role::Code
                } else {
                    Role::Text
                },
            )],
        };
        let room = usize::from(value.width);
        canvas.rows(
            value,
            &if field.rows() > 1 {
                text::wrap(shown, room)
            } else {
                vec![text::cut(shown, room)]
            },
        );
        if has_focus && field != Field::Agent {
            launcher.inputs[field as usize]
                .0
                .render(value, canvas.buffer);
        }
    }
}

//! Dialogs.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Modifier;
use ratatui::widgets::{Block, BorderType, Widget};

use super::{Canvas, nth_row};
use crate::actions::{Note, Request};
use crate::pages::run::commit_row;
use crate::pages::text::{self, fit, spread};
use crate::pages::{Page, Role, Row, span};
use crate::ui::app::{App, NOTE_ROWS};
use crate::ui::dialog::{self, Confirm, Dialog, Input, Pick};
use crate::ui::layout;
use crate::ui::scroll::Cursor;

pub fn dialog(canvas: &mut Canvas, app: &App, dialog: &Dialog) {
    match dialog {
        Dialog::Filter(_) | Dialog::Preparing(_) => {}
        Dialog::Confirm(own) => confirm(canvas, app, own),
        Dialog::Launch(own) => super::launcher::launcher(canvas, app, own),
        Dialog::Pick(own) => pick(canvas, app, own),
        Dialog::Choose(own) => {
            let (area, Cursor { at, top }) =
                (frame(canvas, app, own.title, own.options.len()), own.cursor);
            let rows = own
                .options
                .iter()
                .skip(top)
                .take(area.height.into())
                .map(|(row, _)| text::cut(row.clone(), area.width.into()));
            canvas.rows(area, &rows.collect::<Vec<_>>());
            canvas.select(nth_row(area, at - top));
            canvas.scrollbar(area, top, own.options.len());
        }
        Dialog::Palette(input, cursor) => palette(canvas, app, input, *cursor),
        Dialog::Working(question) => {
            let area = frame(canvas, app, "Working…", 1);
            canvas.row(
                area,
                &text::cut(
                    vec![span(question.trim_end_matches('?'), Role::Live)],
                    area.width.into(),
                ),
            );
        }
        Dialog::Message(message) => {
            let area = frame(canvas, app, &message.title, message.pager.page.rows.len());
            canvas.pager(area, &message.pager);
        }
    }
}

/// Draws a border around `rows` rows, and returns the area for them.
pub(super) fn frame(canvas: &mut Canvas, app: &App, title: &str, rows: usize) -> Rect {
    let area = layout::dialog(app.size, rows);
    canvas.buffer.set_style(
        layout::body(app.size),
        canvas
            .theme
            .style(Role::Border)
            .remove_modifier(Modifier::BOLD | Modifier::REVERSED),
    );
    // With a margin, no wide character lies half under the border.
    canvas.clear(Rect {
        x: area.x.saturating_sub(1),
        width: area.width + 2,
        ..area
    });
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(canvas.theme.style(Role::Live))
        .render(area, canvas.buffer);
    let top = nth_row(area.inner(Margin::new(2, 0)), 0);
    canvas.row(
        top,
        &text::cut(
            vec![span(format!(" {title} "), Role::Title)],
            top.width.into(),
        ),
    );
    area.inner(Margin::new(2, 1))
}

/// What stays in view below the brief.
pub fn question_rows(confirm: &Confirm, width: usize) -> Vec<Row> {
    let mut page = Page::new(width);
    page.row([span("─".repeat(width), Role::Border)]);
    confirm
        .notice
        .iter()
        .for_each(|notice| page.hang([span("! ", Role::Warn)], [span(notice, Role::Warn)]));
    page.line([span(&confirm.plan.question, Role::Strong)]);
    match confirm.plan.note {
        _ if confirm.name.is_some() => {
            let name = confirm
                .plan
                .challenge
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default();
            page.line([
                span("This is production. Type the run's name: ", Role::Bad),
                span(name, Role::Strong),
            ]);
        }
        Note::Required(prompt) | Note::Optional(prompt) => page.line([span(prompt, Role::Warn)]),
        Note::NotAsked if confirm.note.is_some() => {
            page.line([span("A note for the journal", Role::Warn)])
        }
        Note::NotAsked => {}
    }
    page.rows
}

fn confirm(canvas: &mut Canvas, app: &App, confirm: &Confirm) {
    let title = match confirm.plan.request {
        Request::Approve(_) => "Approve",
        Request::AllowForRun(_) => "Allow for this run",
        Request::Reject(_) => "Reject",
        Request::Dismiss(_) => "Dismiss",
        Request::Rollback { .. } => "Roll back",
        Request::Resume(_) => "Resume",
        Request::Undo(_) => "Undo",
        Request::Start(_) => "New run",
        Request::Stop(_) => "Stop",
        Request::Note(_) => "Note",
        Request::Check(_) => "Check",
        Request::Defer(..) => "Defer",
        Request::Propose(_) => "Pull request",
    };
    let question = question_rows(confirm, confirm.pager.page.width);
    let below = question.len() + confirm.input().map_or(0, |_| NOTE_ROWS);
    let area = frame(canvas, app, title, confirm.pager.page.rows.len() + below);
    let brief = Rect {
        height: area.height.saturating_sub(below as u16),
        ..area
    };
    canvas.pager(brief, &confirm.pager);
    let rest = Rect {
        y: brief.bottom(),
        height: area.height - brief.height,
        ..area
    };
    canvas.rows(rest, &question);
    if let Some(note) = confirm.input() {
        let field = Rect {
            y: rest.y + question.len() as u16,
            height: NOTE_ROWS as u16,
            ..rest
        }
        .intersection(area);
        canvas.row(nth_row(field, 0), &[span(">", Role::Key)]);
        note.0.render(
            Rect {
                x: field.x + 2,
                width: field.width.saturating_sub(2),
                ..field
            },
            canvas.buffer,
        );
    }
}

fn pick(canvas: &mut Canvas, app: &App, pick: &Pick) {
    let (steps, Cursor { at, top }) = (&pick.line.0, pick.cursor);
    let area = frame(
        canvas,
        app,
        &format!("Roll back {}", pick.work.branch),
        steps.len() + 2,
    );
    canvas.row(area, &[span("Pick the last commit to keep.", Role::Strong)]);
    let list = Rect {
        y: area.y + 2,
        height: area.height.saturating_sub(2),
        ..area
    };
    let rows = steps
        .iter()
        .enumerate()
        .skip(top)
        .take(list.height.into())
        .map(|(own, step)| {
            let state = if own < at {
                span("drop ", Role::Bad)
            } else {
                span("keep ", Role::Good)
            };
            let nodes = step.nodes_of(pick.run.id());
            let remark = match nodes.clone().min().zip(nodes.max()) {
                _ if own + 1 == steps.len() => Some("(before the branch) ".into()),
                Some((first, last)) if first < last => Some(format!("(nodes {first}–{last}) ")),
                Some((node, _)) => Some(format!("(node {node}) ")),
                None => None,
            };
            [
                vec![state],
                commit_row(
                    &step.commit,
                    remark.map(|remark| span(remark, Role::Dim)),
                    usize::from(list.width) - 5,
                ),
            ]
            .concat()
        });
    canvas.rows(list, &rows.collect::<Vec<_>>());
    canvas.select(nth_row(list, at - top));
    canvas.scrollbar(list, top, steps.len());
}

fn palette(canvas: &mut Canvas, app: &App, input: &Input, Cursor { at, top }: Cursor) {
    let found = dialog::palette(&input.text());
    // It keeps its size, so that the typed text stays put while the list shrinks.
    let area = frame(canvas, app, "Actions", dialog::palette("").len() + 1);
    canvas.row(area, &[span(":", Role::Key)]);
    input.0.render(
        Rect {
            x: area.x + 1,
            width: area.width - 1,
            height: 1,
            ..area
        },
        canvas.buffer,
    );
    let list = Rect {
        y: area.y + 1,
        height: area.height - 1,
        ..area
    };
    if found.is_empty() {
        return canvas.row(list, &[span("No action has that name.", Role::Dim)]);
    }
    let rows = found
        .iter()
        .skip(top)
        .take(list.height.into())
        .map(|binding| {
            let (role, remark) = if app.obstacle(binding.action).is_some() {
                (Role::Dim, " (not here)")
            } else {
                (Role::Text, "")
            };
            let mut row = fit(
                [span(
                    binding.name,
                    if remark.is_empty() {
                        Role::Strong
                    } else {
                        role
                    },
                )],
                13,
            );
            row.push(span(format!("{}{remark}", binding.help), role));
            spread(
                row,
                Vec::from_iter(
                    app.keymap
                        .keys(binding.action)
                        .next()
                        .map(|key| span(format!(" {key}"), Role::Key)),
                ),
                list.width.into(),
            )
        });
    canvas.rows(list, &rows.collect::<Vec<_>>());
    canvas.select(nth_row(list, at - top));
    canvas.scrollbar(list, top, found.len());
}

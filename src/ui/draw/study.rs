//! The Digest and History screens, and the quiz.

use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use strum::VariantArray;

use super::{Canvas, nth_row, views};
use crate::model::count;
use crate::pages::{self, Page, Role, Row, span};
use crate::ui::app::App;
use crate::ui::digest::Quiz;
use crate::ui::history::HistoryTab;
use crate::ui::layout::{self, inner};
use crate::ui::scroll::{Cursor, Pager};

pub fn digest(canvas: &mut Canvas, app: &App) {
    let (body, screen, now) = (layout::body(app.size), &app.digest, app.clock.wall);
    let (area, repos) = (inner(body), &app.board().repos);
    let which = repos.get(screen.repo.0).filter(|_| repos.len() > 1);
    let which = which.map(|own| {
        span(
            format!(" {} · {} of {}", own.name, screen.repo.0 + 1, repos.len()),
            Role::Strong,
        )
    });
    canvas.title(body, [span("Digest", Role::Title)], Vec::from_iter(which));
    let (mut page, mut selected) = (Page::new(area.width.min(120).into()), None);
    match screen.found.get(&screen.repo) {
        None => page.line([span("Reading…", Role::Dim)]),
        Some(Err(error)) => page.text(&error.to_string(), Role::Bad),
        Some(Ok(digest)) => {
            pages::digest::standing(&mut page, digest, now);
            if !digest.sample.is_empty() {
                page.heading("To explain");
                let room = usize::from(area.height)
                    .saturating_sub(page.rows.len())
                    .max(1);
                let top = (screen.selected + 1).saturating_sub(room);
                selected = Some(page.rows.len() + screen.selected - top);
                for asked in digest.sample.iter().skip(top).take(room) {
                    page.rows
                        .push(pages::digest::asked_row(asked, page.width, now));
                }
            }
            // Its gap, heading, count of the rest and key take four rows.
            let room = usize::from(area.height).saturating_sub(page.rows.len() + 4);
            pages::digest::map(&mut page, digest, room);
        }
    }
    canvas.rows(area, &page.rows);
    selected.into_iter().for_each(|at| {
        canvas.select(nth_row(
            Rect {
                width: area.width.min(96),
                ..area
            },
            at,
        ))
    });
}

pub fn quiz(canvas: &mut Canvas, app: &App, quiz: &Quiz, pager: &Pager) {
    let (above, below) = layout::quiz(app.size, quiz.answer.is_none());
    let about = format!(
        " · merged {} ago",
        crate::rules::span(app.clock.wall - quiz.change.merged_at)
    );
    let title = vec![
        span(format!("Change {}", quiz.diff.commit.short()), Role::Title),
        span(about, Role::Dim),
    ];
    if quiz.shows_diff() {
        views::diff(canvas, above, &quiz.diff, title);
    } else {
        canvas.title(above, title, []);
        canvas.pager(inner(above), pager);
        let used = (pager.page.rows.len() + 2).min(above.height.into()) as u16;
        if above.height - used >= 8 {
            let rest = Rect {
                y: above.y + used,
                height: above.height - used,
                ..above
            };
            views::diff(
                canvas,
                rest,
                &quiz.diff,
                vec![span("The diff", Role::Title)],
            );
        }
    }
    let question = if quiz.answer.is_some() {
        "How close were you?"
    } else {
        pages::digest::QUESTION
    };
    canvas.title(below, [span(question, Role::Warn)], []);
    let field = inner(below);
    if quiz.answer.is_none() {
        canvas.row(nth_row(field, 0), &[span(">", Role::Key)]);
        quiz.input.0.render(
            Rect {
                x: field.x + 2,
                width: field.width - 2,
                ..field
            },
            canvas.buffer,
        );
    }
}

pub fn history(canvas: &mut Canvas, app: &App, pager: &Pager) {
    let (body, screen) = (layout::body(app.size), &app.history);
    let (area, timeline) = (inner(body), screen.timeline());
    let tabs: Row = HistoryTab::VARIANTS
        .iter()
        .map(|tab| views::tab(tab.into_str(), *tab == screen.tab))
        .collect();
    let remark = match &*screen.filter {
        "" => span(format!(" {}", count(timeline.len(), "line")), Role::Dim),
        filter => span(
            format!(
                " /{} · {}",
                crate::model::truncate(filter, 24),
                timeline.len()
            ),
            Role::Warn,
        ),
    };
    canvas.title(
        body,
        tabs,
        Vec::from_iter((screen.found.is_some() && body.width > 60).then_some(remark)),
    );
    let mut page = Page::new(area.width.into());
    match &*screen.filter {
        _ if screen.found.is_none() => page.line([span("Reading…", Role::Dim)]),
        "" if timeline.is_empty() => page.line([span(
            "There are no runs, ledger rows or decisions yet.",
            Role::Dim,
        )]),
        _ if timeline.is_empty() => page.line([span("Nothing matches the filter.", Role::Dim)]),
        _ if screen.tab != HistoryTab::Timeline => return canvas.pager(area, pager),
        _ => {
            let Cursor { at, top } = screen.cursor;
            let shown = timeline.iter().skip(top).take(area.height.into());
            page.rows.extend(
                shown.map(|own| {
                    pages::history::moment_row(own, &app.board().repos, area.width.into())
                }),
            );
            canvas.rows(area, &page.rows);
            canvas.select(nth_row(area, at - top));
            return canvas.scrollbar(area, top, timeline.len());
        }
    }
    canvas.rows(area, &page.rows);
}

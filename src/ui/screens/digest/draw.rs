//! Draws the Digest screen.

use ratatui::layout::Rect;

use super::DigestScreen;
use crate::model::{Digest, Time};
use crate::pages::{self, Page, Role, Row, span};
use crate::ui::shared::Shared;
use crate::ui::widgets::Canvas;
use crate::ui::widgets::layout::{self, nth_row};

/// The selection's highlight is no wider than this, even in a wider window.
const MAX_SELECTION_WIDTH: u16 = 96;
/// Besides a row for each folder, the map has a gap, a heading, a count of the rest and a legend.
const MAP_EXTRA_ROWS: usize = 4;

pub fn screen(screen: &DigestScreen, canvas: &mut Canvas, shared: &Shared) {
    let pane = layout::body(shared.size);
    canvas.title(
        pane,
        [span("Digest", Role::Title)],
        repo_position(screen, shared),
    );

    let area = layout::content(pane);
    let height = usize::from(area.height);
    let now = shared.clock.wall;
    let mut page = Page::new(layout::page_width(pane));
    let mut selected_row = None;
    match screen.digests.get(&screen.repo) {
        None => page.line([span("Reading…", Role::Dim)]),
        Some(Err(error)) => page.text(&error.to_string(), Role::Bad),
        Some(Ok(digest)) => {
            pages::digest::overview(&mut page, digest, now);
            if !digest.sample.is_empty() {
                let row = add_questions(&mut page, digest, screen.selected, height, now);
                selected_row = Some(row);
            }
            let folder_rows = height.saturating_sub(page.rows.len() + MAP_EXTRA_ROWS);
            pages::digest::area_table(&mut page, digest, folder_rows);
        }
    }

    canvas.rows(area, &page.rows);
    if let Some(row) = selected_row {
        let width = area.width.min(MAX_SELECTION_WIDTH);
        canvas.mark_selected(nth_row(Rect { width, ..area }, row));
    }
}

/// Says which repository is on show, if there are several.
fn repo_position(screen: &DigestScreen, shared: &Shared) -> Row {
    let repos = &shared.board().repos;
    match repos.get(screen.repo.0) {
        Some(repo) if repos.len() > 1 => {
            let text = format!(" {} · {} of {}", repo.name, screen.repo.0 + 1, repos.len());
            vec![span(text, Role::Strong)]
        }
        _ => Row::new(),
    }
}

/// Adds as many questions as keep the page within `height` rows, the selected one among them.
/// Returns the row of the page that the selected question is on.
fn add_questions(
    page: &mut Page,
    digest: &Digest,
    selected: usize,
    height: usize,
    now: Time,
) -> usize {
    page.heading("To explain");
    let room = height.saturating_sub(page.rows.len()).max(1);
    let first = (selected + 1).saturating_sub(room);
    let selected_row = page.rows.len() + selected - first;
    for question in digest.sample.iter().skip(first).take(room) {
        let row = pages::digest::question_row(question, page.width, now);
        page.rows.push(row);
    }
    selected_row
}

//! What opens over a list.

use ratatui::layout::Rect;

use super::{Canvas, nth_row, study};
use crate::model::{DiffLine, LineKind, Place, TraceCell};
use crate::pages::text::{self, fold};
use crate::pages::{Role, Row, Span, brief, span};
use crate::ui::app::App;
use crate::ui::diff::{CHUNK_LINES, Chunk, DiffRow, DiffView};
use crate::ui::layout::{self, inner};
use crate::ui::view::{Content, Tab, View};

pub fn title(content: &Content) -> Row {
    match content {
        Content::Run(run, _) => {
            let title = run
                .definition
                .as_ref()
                .map(|definition| span(format!("{} · ", definition.title), Role::Title));
            title
                .into_iter()
                .chain([
                    span(run.id().as_str(), Role::Title),
                    span(format!(" · {}", run.state.into_str()), Role::Dim),
                ])
                .collect()
        }
        Content::Gate(gate) => vec![
            span("Brief", Role::Title),
            span(format!(" · {}", gate.id), Role::Dim),
        ],
        Content::File(file) if file.source.file.is_absolute() => {
            let row = file
                .run
                .claims
                .trace
                .iter()
                .find(|row| row.source == file.source);
            let cells = [TraceCell::Step, TraceCell::Role, TraceCell::Result]
                .map(|cell| row.and_then(|row| row.cell(cell)).unwrap_or_default());
            vec![
                span("Output", Role::Title),
                span(
                    format!(" · {} · {}", file.run.id(), cells.join(" · ")),
                    Role::Dim,
                ),
            ]
        }
        Content::File(file) => {
            let branch = if let Place::Branch { name, .. } = &file.run.place {
                format!(" on {name}")
            } else {
                String::new()
            };
            vec![
                span(file.source.file_name(), Role::Title),
                span(format!(" · {}{branch}", file.run.id()), Role::Dim),
            ]
        }
        Content::Diff(_, work, _) => {
            vec![
                span(&work.branch, Role::Title),
                span(
                    format!(" at {} → {}", work.tip.short(), work.base),
                    Role::Dim,
                ),
            ]
        }
        Content::Budget => vec![span("Budget", Role::Title)],
        Content::Moment(own) => {
            vec![span(
                if own.decision().is_some() {
                    "Decision"
                } else {
                    "Ledger row"
                },
                Role::Title,
            )]
        }
        Content::Digest | Content::Quiz(_) | Content::History => vec![],
        Content::Schedules => vec![span("Schedules", Role::Title)],
        Content::Meanwhile(_) => vec![span("Meanwhile", Role::Title)],
        Content::Help => vec![span("Keys", Role::Title)],
        Content::Problems => vec![span("Problems", Role::Title)],
    }
}

pub fn view(canvas: &mut Canvas, app: &App, view: &View) {
    let body = layout::body(app.size);
    match &view.content {
        Content::Diff(_, _, own) => return diff(canvas, body, own, title(&view.content)),
        Content::Digest => return study::digest(canvas, app),
        Content::Quiz(quiz) => return study::quiz(canvas, app, quiz, &view.pager),
        Content::History => return study::history(canvas, app, &view.pager),
        Content::Run(run, open) => {
            let tabs: Row = Tab::ALL
                .map(|own| tab(&own.title(run), own == *open))
                .into();
            let room = usize::from(body.width).saturating_sub(text::row_width(&tabs) + 6);
            let name = if room > 12 {
                text::cut(vec![span(format!(" {}", run.id()), Role::Strong)], room)
            } else {
                vec![]
            };
            canvas.title(body, tabs, name);
        }
        content => canvas.title(body, title(content), []),
    }
    canvas.pager(inner(body), &view.pager);
}

pub fn tab(title: &str, is_open: bool) -> Span {
    if is_open {
        span(format!("[{title}]"), Role::Title)
    } else {
        span(format!(" {title} "), Role::Text)
    }
}

pub fn diff(canvas: &mut Canvas, body: Rect, diff: &DiffView, title: Row) {
    let (side, pane) = layout::diff(body);
    let (area, files, current) = (inner(pane), diff.files(), diff.file());
    let position = (!files.is_empty()).then(|| {
        span(
            format!(" file {} of {}", current + 1, files.len()),
            Role::Dim,
        )
    });
    canvas.title(pane, title, Vec::from_iter(position));
    canvas.divider(pane);
    if side.width > 0 {
        file_list(canvas, side, diff);
    }
    match diff.changes.as_deref() {
        None => return canvas.row(nth_row(area, 0), &[span("Reading the diff…", Role::Dim)]),
        Some(Err(error)) => {
            return canvas.rows(
                area,
                &text::wrap(vec![span(error.to_string(), Role::Bad)], area.width.into()),
            );
        }
        Some(Ok(_)) if files.is_empty() => {
            return canvas.row(nth_row(area, 0), &[span("No file is changed.", Role::Dim)]);
        }
        Some(Ok(_)) => {}
    }
    // The file's name stays in view while its lines scroll.
    let is_inside = diff
        .row(diff.top)
        .is_some_and(|(_, row)| row != DiffRow::Title);
    let rows = is_inside
        .then_some((None, (current, DiffRow::Title)))
        .into_iter()
        .chain((diff.top..).map_while(|at| Some((Some(at), diff.row(at)?))));
    let mut y = 0;
    for (at, (file, row)) in rows {
        match row {
            _ if y >= usize::from(area.height) => break,
            DiffRow::Title => {
                let mut row = brief::file_row(&files[file], area.width.into());
                row.iter_mut()
                    .take(1)
                    .for_each(|path| path.role = Role::Title);
                canvas.row(nth_row(area, y), &row);
                y += 1;
            }
            DiffRow::Line(at) => {
                let highlighted = diff
                    .highlights
                    .get(&Chunk {
                        file,
                        index: at / CHUNK_LINES,
                    })
                    .and_then(|rows| rows.get(at % CHUNK_LINES));
                y += line(
                    canvas,
                    area,
                    y,
                    &files[file].lines[at],
                    highlighted.filter(|row| !row.is_empty()),
                );
            }
            DiffRow::Gap => y += 1,
        }
        for own in at.into_iter().flat_map(|at| diff.weakenings_at(at)) {
            let remark = span(
                format!("▲ weakened, {}/10: {}", own.rating, own.text),
                Role::Bad,
            );
            for row in text::wrap(vec![remark], usize::from(area.width) - 8) {
                canvas.row(nth_row(area, y), &[vec![text::spaces(6)], row].concat());
                y += 1;
            }
        }
    }
    canvas.scrollbar(area, diff.top, diff.len());
}

/// Returns how many rows the line took. It wraps, since what runs off the edge goes unread.
fn line(
    canvas: &mut Canvas,
    area: Rect,
    y: usize,
    line: &DiffLine,
    highlighted: Option<&Row>,
) -> usize {
    const GUTTER: usize = 8;
    let (sign, role, ground) = match line.kind {
        LineKind::Added => ('+', Role::Added, Some(Role::AddedLine)),
        LineKind::Removed => ('−', Role::Removed, Some(Role::RemovedLine)),
        LineKind::Context => (' ', Role::Dim, None),
        LineKind::Hunk => {
            canvas.row(
                nth_row(area, y),
                &text::cut(
                    vec![text::spaces(GUTTER), span(&line.text, Role::Dim)],
                    area.width.into(),
                ),
            );
            return 1;
        }
    };
    let plain = || {
        vec![span(
            &line.text,
            if line.kind == LineKind::Removed {
                role
            } else {
                Role::Text
            },
        )]
    };
    let rows = fold(
        highlighted.cloned().unwrap_or_else(plain),
        usize::from(area.width) - GUTTER,
    );
    let count = rows.len();
    for (at, mut row) in rows.into_iter().enumerate() {
        let number = if at == 0 && line.number > 0 {
            line.number.to_string()
        } else {
            String::new()
        };
        row.insert(0, span(format!("{number:>5} {sign} "), role));
        let place = nth_row(area, y + at);
        canvas.buffer.set_style(
            place,
            ground
                .map(|ground| canvas.theme.style(ground))
                .unwrap_or_default(),
        );
        canvas.row(place, &row);
    }
    count
}

fn file_list(canvas: &mut Canvas, pane: Rect, diff: &DiffView) {
    let (area, files, current) = (inner(pane), diff.files(), diff.file());
    let (height, room) = (usize::from(area.height), usize::from(area.width));
    canvas.title(pane, [span("Files", Role::Title)], []);
    let top = current
        .saturating_sub(height / 2)
        .min(files.len().saturating_sub(height));
    let rows = files.iter().skip(top).take(height).map(|file| {
        let (name, folder) = (
            file.path.file_name().unwrap_or_default(),
            file.path.parent().unwrap_or(&file.path),
        );
        let name = span(
            name.to_string_lossy(),
            if file.is_state { Role::Dim } else { Role::Text },
        );
        text::cut(
            vec![name, span(format!("  {}", folder.display()), Role::Dim)],
            room,
        )
    });
    canvas.rows(area, &rows.collect::<Vec<_>>());
    if !files.is_empty() {
        canvas.select(nth_row(area, current - top));
    }
    canvas.scrollbar(area, top, files.len());
}

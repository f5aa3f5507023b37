//! The header, and the footer that offers what applies.

use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::{Canvas, nth_row};
use crate::model::GateKind;
use crate::model::count;
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, budget, span};
use crate::ui::app::App;
use crate::ui::dialog::Dialog;
use crate::ui::keys::Action;
use crate::ui::lists::Screen;
use crate::ui::view::{Content, Tab};

pub fn header(canvas: &mut Canvas, app: &App) {
    let (board, width) = (app.board(), usize::from(app.size.width));
    let name = match &board.repos[..] {
        [] => "loopdeck".into(),
        [repo] => repo.name.clone(),
        repos => app
            .lists
            .repo
            .map_or(format!("{} repos", repos.len()), |own| {
                repos[own.0].name.clone()
            }),
    };
    let tabs = [
        (Action::Runs, "Runs", app.lists.run_count),
        (Action::Gates, "Gates", app.lists.waiting.len()),
        (Action::Budget, "Budget", 0),
        (Action::Digest, "Digest", app.digest.waiting()),
        (Action::History, "History", 0),
    ];
    let remarks = [
        (!board.complete).then(|| span("reading…  ", Role::Live)),
        app.fetching
            .as_ref()
            .map(|_| span("fetching…  ", Role::Live)),
        (!app.checking.is_empty()).then(|| span("checking…  ", Role::Live)),
        (!board.problems.is_empty()).then(|| {
            span(
                format!(
                    "{} {}  ",
                    app.key_name(Action::Problems),
                    count(board.problems.len(), "problem")
                ),
                Role::Bad,
            )
        }),
    ];
    let mut right: Row = remarks.into_iter().flatten().collect();
    let gauge = board
        .budget
        .as_ref()
        .map_or(0, |own| row_width(&budget::gauge(own, 0)));
    let tab = |(action, title, count): (Action, &str, usize), squeeze: usize| {
        let is_open = action == app.tab();
        let count = if count > 0 && (squeeze == 0 || action != Action::Runs) {
            format!(" {count}")
        } else {
            String::new()
        };
        let title = if squeeze < 2 || is_open || action == Action::Gates {
            format!(" {title}{count}")
        } else {
            "".into()
        };
        let (key, gap) = (
            app.key_name(action),
            text::spaces(usize::from(squeeze == 0)),
        );
        match is_open {
            true => [
                span(format!("[{key}"), Role::Title),
                span(format!("{title}]"), Role::Title),
                gap,
            ],
            false => [
                span(format!(" {key}"), Role::Key),
                span(format!("{title} "), Role::Text),
                gap,
            ],
        }
    };
    // The gaps and the number of runs go first, then the name is cut short, and last the other screens are only numbers.
    let rows = [0, 1, 2].map(|squeeze| {
        tabs.into_iter()
            .flat_map(|own| tab(own, squeeze))
            .collect::<Row>()
    });
    let spare =
        |row: &Row| width.saturating_sub(row_width(row) + row_width(&right).max(gauge + 1) + 3);
    let wanted = [text::width(&name).min(width / 4) + 12, 4];
    let tabs = &rows[(0..2)
        .find(|at| spare(&rows[*at]) >= wanted[*at])
        .unwrap_or(2)];
    let mut left = text::cut(
        vec![span(format!(" {name}"), Role::Strong)],
        spare(tabs).clamp(4, width / 4),
    );
    left.push(text::spaces(1));
    left.extend_from_slice(tabs);
    let room = width.saturating_sub(row_width(&left));
    let today = [10, 0]
        .into_iter()
        .filter_map(|cells| Some(budget::gauge(board.budget.as_ref()?, cells)));
    right.extend(
        today
            .into_iter()
            .find(|gauge| row_width(gauge) + row_width(&right) + 1 < room)
            .into_iter()
            .flatten(),
    );
    right.push(text::spaces(1));
    let right = text::cut(right, room);
    canvas.row(
        nth_row(canvas.buffer.area, 0),
        &text::spread(left, right, width),
    );
}

pub fn footer(canvas: &mut Canvas, app: &App) {
    let area = Rect::new(1, app.size.height - 1, app.size.width - 2, 1);
    let fixed = |hints: &[(&str, &str)]| {
        hints
            .iter()
            .flat_map(|(key, what)| hint(key, what))
            .collect::<Row>()
    };
    let row = match (&app.dialog, &app.status) {
        (Some(Dialog::Filter(input)), _) => {
            let words = (app.tab() == Action::History)
                .then(|| span("loop: outcome: since: until:  ", Role::Dim));
            let hints = [
                Vec::from_iter(words),
                fixed(&[("enter", "keep"), ("esc", "clear")]),
            ]
            .concat();
            let hints =
                if usize::from(area.width) > row_width(&hints) + text::width(&input.text()) + 8 {
                    hints
                } else {
                    vec![]
                };
            let width = area.width - 2 - row_width(&hints) as u16;
            canvas.row(
                area,
                &text::spread([span("/", Role::Key)], hints, area.width.into()),
            );
            return input.0.render(
                Rect {
                    x: 2,
                    width,
                    ..area
                },
                canvas.buffer,
            );
        }
        (Some(Dialog::Confirm(confirm)), _) if app.clock.instant < confirm.armed_at => {
            fixed(&[("esc", "cancel")])
        }
        (Some(Dialog::Confirm(confirm)), _) if confirm.input().is_some() => fixed(&[
            ("enter", "confirm"),
            ("esc", "cancel"),
            ("↑↓", "scroll"),
            ("alt-enter", "new line"),
        ]),
        (Some(Dialog::Confirm(confirm)), _) if !confirm.takes_note() => {
            fixed(&[("y", "confirm"), ("n", "cancel"), ("↑↓", "scroll")])
        }
        (Some(Dialog::Launch(launcher)), _) if launcher.chosen.is_some() => fixed(&[
            ("enter", "go on"),
            ("tab", "next field"),
            ("ctrl-t", "try setup and check"),
            ("esc", "back"),
        ]),
        (Some(Dialog::Launch(_)), _) => fixed(&[
            ("enter", "choose"),
            ("↑↓", "pick"),
            ("type", "to filter"),
            ("esc", "cancel"),
        ]),
        (Some(Dialog::Confirm(_)), _) => fixed(&[
            ("y", "confirm"),
            ("n", "cancel"),
            ("m", "add a note"),
            ("↑↓", "scroll"),
        ]),
        (Some(Dialog::Pick(_) | Dialog::Choose(_)), _) => {
            fixed(&[("enter", "choose"), ("↑↓", "pick"), ("esc", "cancel")])
        }
        (Some(Dialog::Palette(..)), _) => {
            fixed(&[("enter", "run"), ("↑↓", "pick"), ("esc", "cancel")])
        }
        (Some(Dialog::Message(_)), _) => fixed(&[("esc", "close"), ("↑↓", "scroll")]),
        (Some(Dialog::Preparing(_)), _) => [
            vec![span("Looking…  ", Role::Live)],
            fixed(&[("esc", "cancel")]),
        ]
        .concat(),
        (Some(Dialog::Working(_)), _) => fixed(&[("ctrl-c", "quit")]),
        (None, Some((status, role, _))) => {
            // It grows upwards, so that none of it is cut off.
            let rows = text::wrap(
                vec![span(crate::model::truncate(status, 400), *role)],
                area.width.into(),
            );
            let height = (rows.len() as u16).min(app.size.height / 2);
            canvas.clear(Rect::new(
                0,
                app.size.height - height,
                app.size.width,
                height,
            ));
            return canvas.rows(
                Rect {
                    y: app.size.height - height,
                    height,
                    ..area
                },
                &rows,
            );
        }
        (None, None) => match app.quiz() {
            None => offers(app, area.width.into()),
            Some(quiz) if quiz.answer.is_none() => fixed(&[
                ("enter", "answer"),
                ("esc", "later"),
                ("↑↓", "scroll"),
                ("tab", "next file"),
                ("alt-enter", "new line"),
            ]),
            Some(quiz) if app.clock.instant < quiz.armed_at || quiz.rationale.is_none() => {
                fixed(&[("esc", "later")])
            }
            Some(quiz) => {
                let other = (
                    &*app.key_name(Action::Diff),
                    if quiz.is_rereading { "record" } else { "diff" },
                );
                fixed(&[
                    ("g", "got it"),
                    ("p", "partly"),
                    ("m", "missed"),
                    other,
                    ("↑↓", "scroll"),
                    ("esc", "later"),
                ])
            }
        },
    };
    canvas.row(area, &row);
}

fn hint(key: &str, what: &str) -> Row {
    vec![span(key, Role::Key), span(format!(" {what}  "), Role::Text)]
}

/// As many of the actions that apply as fit, most useful first, and always help.
fn offers(app: &App, width: usize) -> Row {
    use Action::*;
    let pair = |what| {
        hint(
            &format!("{} {}", app.key_name(Left), app.key_name(Right)),
            what,
        )
    };
    let (yes, no) = match app.focus.gate.as_ref().map(|gate| gate.kind()) {
        Some(GateKind::Tool) => ("allow", "deny"),
        Some(GateKind::Budget) => ("raise cap", "leave stopped"),
        Some(GateKind::Halt) => ("accept limit", "reject"),
        _ => ("approve", "reject"),
    };
    let is_merge = app
        .focus
        .gate
        .as_ref()
        .is_some_and(|gate| gate.merge().is_some());
    let deciding = [
        (Approve, yes),
        (AllowForRun, "allow for run"),
        (Reject, no),
        (Weakened, "weakened"),
        (Defer, "defer"),
        (Rollback, "roll back"),
        (Resume, if is_merge { "send back" } else { "resume" }),
        (Stop, "stop"),
        (Note, "note"),
        (Diff, "diff"),
        (Undo, "undo"),
        (Propose, "pull request"),
    ];
    let back = hint(&app.key_name(Back), "back");
    let (mut hints, others): (Vec<Row>, &[_]) = match app.top() {
        None if app.lists.filter.is_empty() && app.screen == Screen::Gates => (
            vec![],
            &[
                (Check, "check"),
                (Dismiss, "dismiss"),
                (Open, "open"),
                (New, "new"),
                (Filter, "filter"),
                (Palette, "actions"),
            ],
        ),
        None if app.lists.filter.is_empty() => (
            vec![],
            &[
                (Repository, "repository"),
                (New, "new"),
                (Output, "output"),
                (Check, "check"),
                (Open, "open"),
                (Filter, "filter"),
                (Dismiss, "dismiss"),
                (Edit, "edit"),
                (Palette, "actions"),
            ],
        ),
        None => (
            vec![hint(&app.key_name(Back), "clear filter")],
            &[(Open, "open"), (Dismiss, "dismiss")],
        ),
        Some(Content::Run(_, Tab::Overview)) => (
            vec![back, pair("tabs")],
            &[
                (Output, "output"),
                (Check, "check"),
                (Open, "report"),
                (Edit, "edit"),
                (Dismiss, "dismiss"),
            ],
        ),
        Some(Content::Run(..)) if app.obstacle(Open).is_none() => (
            vec![back, pair("tabs"), hint(&app.key_name(Open), "read")],
            &[(Edit, "edit")],
        ),
        Some(Content::Run(..)) => (vec![back, pair("tabs")], &[]),
        Some(Content::Diff(..)) => (vec![back, pair("files")], &[(Edit, "edit")]),
        Some(Content::File(_)) => (vec![back, hint(&app.key_name(Edit), "edit")], &[]),
        Some(Content::Gate(_)) => (
            vec![back],
            &[
                (Check, "check"),
                (Dismiss, "dismiss"),
                (Output, "output"),
                (Open, "report"),
            ],
        ),
        Some(Content::Digest) => {
            let explain = app
                .obstacle(Open)
                .is_none()
                .then(|| hint(&app.key_name(Open), "explain"));
            (
                explain
                    .into_iter()
                    .chain((app.board().repos.len() > 1).then(|| pair("repositories")))
                    .collect(),
                &[],
            )
        }
        Some(Content::History) if app.history.filter.is_empty() => {
            (vec![pair("tabs")], &[(Open, "open"), (Filter, "filter")])
        }
        Some(Content::History) => (
            vec![hint(&app.key_name(Back), "clear filter"), pair("tabs")],
            &[(Open, "open")],
        ),
        Some(_) => (vec![back], &[]),
    };
    let applying = deciding
        .iter()
        .chain(others)
        .filter(|(action, _)| app.obstacle(*action).is_none());
    hints.extend(applying.map(|(action, what)| hint(&app.key_name(*action), what)));
    let last = [
        hint(&app.key_name(Help), "help"),
        if width > 70 {
            hint(&app.key_name(Quit), "quit")
        } else {
            vec![]
        },
    ]
    .concat();
    let mut room = (width + 2).saturating_sub(row_width(&last));
    let fitting = hints.into_iter().take_while(|hint| {
        room.checked_sub(row_width(hint))
            .map(|left| room = left)
            .is_some()
    });
    fitting.flatten().chain(last).collect()
}

//! The header, and the footer that offers what applies.

use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::{Canvas, nth_row};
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
        repos => format!("{} repositories", repos.len()),
    };
    let mut left = text::cut(vec![span(format!(" {name}"), Role::Strong)], width / 4);
    left.push(text::spaces(2));
    let tabs = [
        (Action::Runs, "Runs", board.runs.len()),
        (Action::Gates, "Gates", app.lists.shown.recent_gates),
        (Action::Budget, "Budget", 0),
    ];
    for (action, title, count) in tabs {
        let count = if count > 0 { format!(" {count}") } else { String::new() };
        let key = app.key_name(action);
        left.extend(match action == app.tab() {
            true => {
                [span(format!("[{key} "), Role::Title), span(format!("{title}{count}]"), Role::Title), text::spaces(1)]
            }
            false => {
                [span(format!(" {key} "), Role::Key), span(format!("{title}{count} "), Role::Text), text::spaces(1)]
            }
        });
    }
    let remarks = [
        (!board.complete).then(|| span("reading…  ", Role::Live)),
        (!app.checking.is_empty()).then(|| span("checking…  ", Role::Live)),
        (!board.problems.is_empty()).then(|| {
            span(format!("{} {}  ", app.key_name(Action::Problems), count(board.problems.len(), "problem")), Role::Bad)
        }),
    ];
    let (mut right, room): (Row, _) = (remarks.into_iter().flatten().collect(), width.saturating_sub(row_width(&left)));
    let today = [10, 0].into_iter().filter_map(|cells| Some(budget::gauge(board.budget.as_ref()?, cells)));
    right.extend(today.into_iter().find(|gauge| row_width(gauge) + row_width(&right) < room).into_iter().flatten());
    right.push(text::spaces(1));
    let right = text::cut(right, room);
    canvas.row(nth_row(canvas.buffer.area, 0), &text::spread(left, right, width));
}

pub fn footer(canvas: &mut Canvas, app: &App) {
    let area = Rect::new(1, app.size.height - 1, app.size.width - 2, 1);
    let fixed = |hints: &[(&str, &str)]| hints.iter().flat_map(|(key, what)| hint(key, what)).collect::<Row>();
    let row = match (&app.dialog, &app.status) {
        (Some(Dialog::Filter(input)), _) => {
            let hints = if area.width > 60 { fixed(&[("enter", "keep"), ("esc", "clear")]) } else { vec![] };
            let width = area.width - 2 - row_width(&hints) as u16;
            canvas.row(area, &text::spread([span("/", Role::Key)], hints, area.width.into()));
            return input.0.render(Rect { x: 2, width, ..area }, canvas.buffer);
        }
        (Some(Dialog::Confirm(confirm)), _) if app.clock.instant < confirm.armed_at => fixed(&[("esc", "cancel")]),
        (Some(Dialog::Confirm(confirm)), _) if confirm.input().is_some() => {
            fixed(&[("enter", "confirm"), ("esc", "cancel"), ("↑↓", "scroll"), ("alt-enter", "new line")])
        }
        (Some(Dialog::Confirm(confirm)), _) if !confirm.takes_note() => {
            fixed(&[("y", "confirm"), ("n", "cancel"), ("↑↓", "scroll")])
        }
        (Some(Dialog::Launch(launcher)), _) if launcher.chosen.is_some() => {
            fixed(&[("enter", "go on"), ("tab", "next field"), ("ctrl-t", "try setup and check"), ("esc", "back")])
        }
        (Some(Dialog::Launch(_)), _) => {
            fixed(&[("enter", "choose"), ("↑↓", "pick"), ("type", "to filter"), ("esc", "cancel")])
        }
        (Some(Dialog::Confirm(_)), _) => {
            fixed(&[("y", "confirm"), ("n", "cancel"), ("m", "add a note"), ("↑↓", "scroll")])
        }
        (Some(Dialog::Pick(_) | Dialog::Choose(_)), _) => {
            fixed(&[("enter", "preview"), ("↑↓", "pick"), ("esc", "cancel")])
        }
        (Some(Dialog::Palette(..)), _) => fixed(&[("enter", "run"), ("↑↓", "pick"), ("esc", "cancel")]),
        (Some(Dialog::Message(_)), _) => fixed(&[("esc", "close"), ("↑↓", "scroll")]),
        (Some(Dialog::Preparing(_)), _) => [vec![span("Looking…  ", Role::Live)], fixed(&[("esc", "cancel")])].concat(),
        (Some(Dialog::Working(_)), _) => fixed(&[("ctrl-c", "quit")]),
        (None, Some((status, role, _))) => {
            // It grows upwards, so that none of it is cut off.
            let rows = text::wrap(vec![span(crate::model::opening(status, 400), *role)], area.width.into());
            let height = (rows.len() as u16).min(app.size.height / 2);
            canvas.clear(Rect::new(0, app.size.height - height, app.size.width, height));
            return canvas.rows(Rect { y: app.size.height - height, height, ..area }, &rows);
        }
        (None, None) => offers(app, area.width.into()),
    };
    canvas.row(area, &row);
}

fn hint(key: &str, what: &str) -> Row {
    vec![span(key, Role::Key), span(format!(" {what}  "), Role::Text)]
}

/// As many of the actions that apply as fit, most useful first, and always help.
fn offers(app: &App, width: usize) -> Row {
    use Action::*;
    let pair = |what| hint(&format!("{} {}", app.key_name(Left), app.key_name(Right)), what);
    let (yes, no) = match app.focus.gate.as_ref().map(|gate| gate.kind()) {
        Some("tool") => ("allow", "deny"),
        Some("budget") => ("raise cap", "leave stopped"),
        Some("halt") => ("accept limit", "reject"),
        _ => ("approve", "reject"),
    };
    let is_merge = app.focus.gate.as_ref().is_some_and(|gate| gate.merge().is_some());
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
    let (mut hints, others): (Vec<Row>, &[_]) = match app.views.last().map(|view| &view.content) {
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
        None => (vec![hint(&app.key_name(Back), "clear filter")], &[(Open, "open"), (Dismiss, "dismiss")]),
        Some(Content::Run(_, Tab::Overview)) => (
            vec![back, pair("tabs")],
            &[(Output, "output"), (Check, "check"), (Open, "report"), (Edit, "edit"), (Dismiss, "dismiss")],
        ),
        Some(Content::Run(..)) if app.obstacle(Open).is_none() => {
            (vec![back, pair("tabs"), hint(&app.key_name(Open), "read")], &[(Edit, "edit")])
        }
        Some(Content::Run(..)) => (vec![back, pair("tabs")], &[]),
        Some(Content::Diff(_)) => (vec![back, pair("files")], &[(Edit, "edit")]),
        Some(Content::File(_)) => (vec![back, hint(&app.key_name(Edit), "edit")], &[]),
        Some(Content::Gate(_)) => {
            (vec![back], &[(Check, "check"), (Dismiss, "dismiss"), (Output, "output"), (Open, "report")])
        }
        Some(Content::Help | Content::Problems | Content::Budget) => (vec![back], &[]),
    };
    let applying = deciding.iter().chain(others).filter(|(action, _)| app.obstacle(*action).is_none());
    hints.extend(applying.map(|(action, what)| hint(&app.key_name(*action), what)));
    let last = [hint(&app.key_name(Help), "help"), if width > 70 { hint(&app.key_name(Quit), "quit") } else { vec![] }]
        .concat();
    let mut room = (width + 2).saturating_sub(row_width(&last));
    let fitting =
        hints.into_iter().take_while(|hint| room.checked_sub(row_width(hint)).map(|left| room = left).is_some());
    fitting.flatten().chain(last).collect()
}

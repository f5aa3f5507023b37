//! Draws the top row: the repository's name, a tab for each screen, what is under way, and today's
//! spend. It also words the window's title.

use strum::VariantArray;

use super::keys::Action;
use super::screens::{Screen, Screens};
use super::shared::Shared;
use super::widgets::{Canvas, layout};
use crate::model::{Budget, count};
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, budget, span};

/// The name is never cut to fewer cells than this.
const MIN_NAME_WIDTH: usize = 4;
/// The spaces around the name and at the end of the row take this many cells.
const PADDING_WIDTH: usize = 3;
/// The spend gauge has a bar of this many cells where there is room, and otherwise no bar.
const GAUGE_BAR_WIDTH: usize = 10;
/// Tabs are spaced out only if this many cells are left over, which is enough for the gauge's bar.
const ROOMY_SLACK: usize = 12;

/// How much the tabs leave out in order to fit.
#[derive(Clone, Copy, PartialEq)]
enum TabDensity {
    Roomy,
    /// The gaps between the tabs, the number of runs and the tab of an empty queue are left out.
    Tight,
    /// As well as that, Budget and History lose their titles.
    Short,
    /// As well as that, only the open screen and Gates keep their titles.
    KeysOnly,
}

/// Returns the window's title, which says how many gates wait.
pub fn window_title(shared: &Shared) -> String {
    let repos = &shared.board().repos;
    let names: Vec<_> = repos.iter().map(|repo| repo.name.as_str()).collect();
    let names = names.join(", ");
    match shared.indexed.recent_gate_count {
        0 => format!("{names} · loopdeck"),
        waiting => format!("{waiting} waiting · {names} · loopdeck"),
    }
}

/// Returns the name and the tabs. As the window narrows, the tabs tighten first, then the name is
/// cut short, and last the tabs lose their titles.
fn name_and_tabs(shared: &Shared, screens: &Screens) -> (Row, Vec<Row>) {
    let width = usize::from(shared.size.width);
    let max_name_width = width / 4;
    let name = repository_name(shared);
    let budget = shared.board().budget.as_ref();

    let gauge_width = budget.map_or(0, |budget| row_width(&budget::gauge(budget, 0)));
    let reserved = row_width(&activity(shared)).max(gauge_width + 1) + PADDING_WIDTH;
    let room_beside = |tabs: &[Row]| width.saturating_sub(row_width(&tabs.concat()) + reserved);

    let mut tabs = tab_rows(shared, screens, TabDensity::Roomy);
    if room_beside(&tabs) < text::width(&name).min(max_name_width) + ROOMY_SLACK {
        tabs = tab_rows(shared, screens, TabDensity::Tight);
    }
    for density in [TabDensity::Short, TabDensity::KeysOnly] {
        if room_beside(&tabs) < MIN_NAME_WIDTH {
            tabs = tab_rows(shared, screens, density);
        }
    }

    let name_width = room_beside(&tabs).clamp(MIN_NAME_WIDTH, max_name_width);
    let mut left = text::cut(vec![span(format!(" {name}"), Role::Strong)], name_width);
    left.push(text::spaces(1));
    (left, tabs)
}

/// Returns the screen whose tab is in this column of the header.
pub fn screen_at(column: u16, shared: &Shared, screens: &Screens) -> Option<Screen> {
    let (name, tabs) = name_and_tabs(shared, screens);
    let column = usize::from(column).checked_sub(row_width(&name))?;
    let mut end = 0;
    let index = tabs.iter().position(|tab| {
        end += row_width(tab);
        column < end
    })?;
    Some(Screen::VARIANTS[index])
}

pub fn draw(canvas: &mut Canvas, shared: &Shared, screens: &Screens) {
    let width = usize::from(shared.size.width);
    let (mut left, tabs) = name_and_tabs(shared, screens);
    left.extend(tabs.concat());
    let mut right = activity(shared);

    let room = width.saturating_sub(row_width(&left));
    if let Some(budget) = &shared.board().budget {
        let gauge_room = room.saturating_sub(row_width(&right) + 1);
        right.extend(widest_gauge(budget, gauge_room));
    }
    right.push(text::spaces(1));

    let row = text::spread(left, text::cut(right, room), width);
    canvas.row(layout::header(shared.size), &row);
}

fn repository_name(shared: &Shared) -> String {
    match (&shared.board().repos[..], shared.repo_filter) {
        ([], _) => "loopdeck".into(),
        ([repo], _) => repo.name.clone(),
        (repos, Some(shown)) => repos[shown.0].name.clone(),
        (repos, None) => format!("{} repos", repos.len()),
    }
}

/// Says what is under way in the background, and how many files could not be read.
fn activity(shared: &Shared) -> Row {
    let board = shared.board();
    let mut row = Row::new();
    if !board.complete {
        row.push(span("reading…  ", Role::Live));
    }
    if shared.jobs.is_fetching() {
        row.push(span("fetching…  ", Role::Live));
    }
    if shared.jobs.is_checking() {
        row.push(span("checking…  ", Role::Live));
    }
    if !board.problems.is_empty() {
        let key = shared.keymap.label(Action::Problems);
        let problems = count(board.problems.len(), "problem");
        row.push(span(format!("{key} {problems}  "), Role::Bad));
    }
    row
}

/// Returns the widest form of the gauge that is narrower than `room`, or else an empty row.
fn widest_gauge(budget: &Budget, room: usize) -> Row {
    [GAUGE_BAR_WIDTH, 0]
        .into_iter()
        .map(|bar_width| budget::gauge(budget, bar_width))
        .find(|gauge| row_width(gauge) < room)
        .unwrap_or_default()
}

fn tab_rows(shared: &Shared, screens: &Screens, density: TabDensity) -> Vec<Row> {
    let mut tabs = Vec::new();
    for &screen in Screen::VARIANTS {
        let mut row = Row::new();
        let key = shared.keymap.label(Action::Show(screen));
        let title = tab_title(screen, screens, density);
        if screen == screens.current() {
            row.push(span(format!("[{key}"), Role::Title));
            row.push(span(format!("{title}]"), Role::Title));
        } else if screen != Screen::Queue
            || density == TabDensity::Roomy
            || screens.tab_count(screen) > 0
        {
            row.push(span(format!(" {key}"), Role::Key));
            row.push(span(format!("{title} "), Role::Text));
        }
        if density == TabDensity::Roomy {
            row.push(text::spaces(1));
        }
        tabs.push(row);
    }
    tabs
}

/// Returns what follows the key in a tab, such as ` Gates 3`.
fn tab_title(screen: Screen, screens: &Screens, density: TabDensity) -> String {
    let keeps_title = match density {
        TabDensity::Roomy | TabDensity::Tight => true,
        TabDensity::Short => !matches!(screen, Screen::Budget | Screen::History),
        TabDensity::KeysOnly => screen == Screen::Gates,
    };
    if !keeps_title && screen != screens.current() {
        return String::new();
    }
    let count = screens.tab_count(screen);
    let keeps_count = density == TabDensity::Roomy || screen != Screen::Runs;
    if count > 0 && keeps_count {
        format!(" {screen} {count}")
    } else {
        format!(" {screen}")
    }
}

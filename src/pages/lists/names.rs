//! Fits the names of runs, branches and repositories into a column.

use std::borrow::Cow;
use std::sync::Arc;

use crate::model::{BoardRepo, RepoIndex, Run, RunId, RunLog, truncate};
use crate::pages::text::{self, fit, row_width, width};
use crate::pages::{Role, Row, Span, span};
use crate::rules::child_runs;

const MAX_REPO_NAME_WIDTH: usize = 14;
const MAX_TITLE_BYTES: usize = 200;

/// A driven run's id ends in a date and a random handle of this many characters.
const HANDLE_CHARS: usize = 4;

/// Returns the least that names a driven run in a command: its handle. The ids of older runs have
/// none, so for those it is the whole id.
pub fn short_id(id: &RunId) -> &str {
    handle_of(id.as_str()).unwrap_or(id.as_str())
}

/// Shows a driven run's title and then its handle. The title is cut to fit, unless an older
/// run's whole id would leave it no room.
pub fn titled(title: &str, id: &RunId, room: usize) -> Row {
    let handle = span(format!(" {}", short_id(id)), Role::Dim);
    let title_room = room - width(handle.text()).min(room - room / 3);
    let mut row = text::cut(vec![span(title, Role::Strong)], title_room);
    row.push(handle);
    text::cut(row, room)
}

/// Names a driven run as the subject of a sentence, as in `“Fix the total” (k3x9)`.
pub fn named_in_sentence(log: &RunLog) -> String {
    format!("“{}” ({})", log.title, short_id(&log.id))
}

/// Names a run by its repository, its title and its handle. A watched run has neither, so it goes
/// by its loop's title and its own name, as in `Fix a bug 01-04-1200`.
pub fn run_name(run: &Run, repos: &[BoardRepo], room: usize) -> Row {
    let repo = repo_name(repos, run.repo);
    let room = room.saturating_sub(width(repo.text()));
    if let Some(title) = run.title() {
        let mut row = titled(title, run.id(), room);
        row.insert(0, repo);
        return row;
    }
    let title = match &run.definition {
        Some(definition) => &definition.title,
        None => run.id().loop_id(),
    };

    // Where room is short the year goes first, since it rarely tells two runs apart.
    let mut name = run.id().name();
    if width(title) + 1 + width(name) > room {
        name = without_year(name);
    }

    // Then the title is cut, but the name cannot claim more than half of the room from it.
    let title_room = room.saturating_sub(1 + width(name).min(room / 2));
    let mut row = text::cut(
        vec![span(truncate(title, MAX_TITLE_BYTES), Role::Strong)],
        title_room,
    );
    let name = shorten_to_handle(name, room.saturating_sub(row_width(&row) + 1));

    row.insert(0, repo);
    row.push(span(format!(" {name}"), Role::Text));
    row
}

/// Names one of the board's runs, with the lines that join a child to its parent above it.
pub fn name_in_tree(runs: &[Arc<Run>], index: usize, repos: &[BoardRepo], room: usize) -> Row {
    let mut lines = String::new();
    for (level, has_sibling) in child_runs::later_siblings(runs, index)
        .iter()
        .enumerate()
        .rev()
    {
        lines += match (level, has_sibling) {
            (0, true) => "├ ",
            (0, false) => "└ ",
            (_, true) => "│ ",
            (_, false) => "  ",
        };
    }
    let mut row = run_name(&runs[index], repos, room.saturating_sub(width(&lines)));
    // The repository's column comes first.
    row.insert(1, span(lines, Role::Border));
    row
}

fn without_year(name: &str) -> &str {
    match name.split_once('-') {
        Some((year, rest)) if year.len() == "2027".len() && year.starts_with("20") => rest,
        _ => name,
    }
}

/// Shortens a driven run's id or branch in the middle, as in `LOOP-51/202…k3x9`, if it is wider than
/// `room`. Its handle is what people type, and all that tells apart two runs of one loop and day.
/// Any other name is returned whole, for the caller to cut at its end.
pub fn shorten_to_handle(name: &str, room: usize) -> Cow<'_, str> {
    if width(name) > room
        && let Some(handle) = handle_of(name)
        && let Some(room_for_start) = room.checked_sub(HANDLE_CHARS + 1)
    {
        return format!("{}…{handle}", text::start_within(name, room_for_start)).into();
    }
    name.into()
}

/// Returns the `k3x9` of a name that ends like `01-04-k3x9`.
fn handle_of(name: &str) -> Option<&str> {
    let mut parts = name.rsplit('-');
    let handle = parts.next()?;
    let day = parts.next()?;
    let month = parts.next()?;

    let is_two_digits = |part: &str| part.len() == 2 && part.bytes().all(|b| b.is_ascii_digit());
    let is_handle = handle.len() == HANDLE_CHARS
        && handle.starts_with(|c: char| c.is_ascii_lowercase())
        && handle.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_handle && is_two_digits(day) && is_two_digits(month)).then_some(handle)
}

/// Returns the repository's name as a padded column. It is empty unless there are several.
pub fn repo_name(repos: &[BoardRepo], repo: RepoIndex) -> Span {
    if repos.len() <= 1 {
        return span("", Role::Dim);
    }
    let widest = repos
        .iter()
        .map(|repo| width(&repo.name))
        .max()
        .unwrap_or(0);
    let name = fit(
        [span(&repos[repo.0].name, Role::Dim)],
        widest.min(MAX_REPO_NAME_WIDTH),
    );
    span(text::plain(&name) + " ", Role::Dim)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Outcome, RunSpend, RunState, Spent, TimelineEntry, TimelineItem};
    use crate::pages::lists::{gate_row, run_row};
    use crate::pages::{Page, brief, budget, history};
    use crate::testing::{GateBuilder, RunBuilder, START};

    /// This is what an 80-column console leaves for a list.
    const WIDTH: usize = 78;

    const LONG_ID: &str = "NIGHTLY-DEPENDENCY-AND-LICENCE-AUDIT/2027-01-04-k3x9";

    fn two_repos() -> [BoardRepo; 2] {
        ["a-rather-long-name", "shop"].map(|name| BoardRepo {
            name: name.into(),
            root: name.into(),
            revision: 0,
            in_git: true,
            base: None,
            decisions: Arc::new([]),
        })
    }

    fn assert_shows_handle(row: &[Span]) {
        assert!(row_width(row) <= WIDTH);
        assert!(text::plain(row).contains("k3x9"), "{}", text::plain(row));
    }

    #[test]
    fn only_a_name_with_a_handle_is_cut_in_the_middle() {
        let id = "LOOP-51/2027-01-04-k3x9";
        assert_eq!(shorten_to_handle(id, 23), id);
        assert_eq!(shorten_to_handle(id, 16), "LOOP-51/202…k3x9");
        assert_eq!(shorten_to_handle(id, 4), id);
        for name in [
            "LOOP-51/2027-01-04-2",
            "LOOP-51/2027-01-04-1200",
            "loop/fix-the-cart",
        ] {
            assert_eq!(shorten_to_handle(name, 10), name);
        }
    }

    #[test]
    fn a_runs_row_keeps_its_handle() {
        let run = RunBuilder::new(LONG_ID).state(RunState::Running).build();
        for repos in [&two_repos()[..], &[]] {
            assert_shows_handle(&run_row(
                &run,
                |room| run_name(&run, repos, room),
                WIDTH,
                START,
            ));
            // A progress bar leaves the name less room.
            assert_shows_handle(&fit(run_name(&run, repos, 31), 31));

            let entry = TimelineEntry {
                repo: run.repo,
                at: None,
                day: None,
                what: TimelineItem::Run,
                run: Some(run.clone()),
            };
            assert_shows_handle(&history::entry_row(&entry, repos, WIDTH));
        }
    }

    #[test]
    fn a_gates_row_and_its_brief_keep_the_handle() {
        let branch = format!("loop/{}", LONG_ID.replace('/', "-"));
        let passed = RunBuilder::new(LONG_ID).verdict("PASS", Outcome::Pass);
        let gate = GateBuilder::merge(&branch)
            .run(RunBuilder::new("LOOP-01/other").build())
            .run(passed.build())
            .build();
        assert_shows_handle(&gate_row(&gate, &two_repos(), branch.len(), WIDTH, START));

        let mut page = Page::new(WIDTH);
        brief::outline(&mut page, &gate, START);
        assert_shows_handle(page.rows.last().unwrap());
    }

    #[test]
    fn the_spend_of_a_run_keeps_its_handle() {
        let mut page = Page::new(WIDTH);
        for title in [None, Some("A very long title ".repeat(9))] {
            let run = RunSpend {
                repo: "shop".into(),
                id: LONG_ID.to_owned().into(),
                title,
                spent: Spent::default(),
            };
            budget::run_totals(&mut page, &[run], 1);
            assert_shows_handle(page.rows.last().unwrap());
        }
    }
}

//! Finds the run, the gate or the schedule that a name on the command line stands for.

use std::path::Path;
use std::sync::Arc;

use crate::actions::schedule::is_of_loop;
use crate::model::{Board, Gate, Run, RunId, Schedule, truncate};
use crate::{Error, Result};

/// An error lists at most this many of the things that a name matches.
const MAX_LISTED_MATCHES: usize = 20;

const MAX_LISTED_TITLE_BYTES: usize = 40;

/// Finds a run by its id, by its handle, or by a unique part of its id or title.
pub fn run<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Run>> {
    find_unique(board, &board.runs, name, |run| vec![run.id().as_str()])
}

/// Finds a gate by its id, by the branch or run that waits at it, or by a unique part of either or
/// of its title. A driven run's handle finds that run's gate.
pub fn gate_by_id<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    find_unique(board, &board.gates, name, |gate| {
        vec![&gate.id, gate.name()]
    })
}

/// Works like `gate_by_id`, and failing that finds a gate by any one of its runs.
pub fn gate<'b>(board: &'b Board, name: &str) -> Result<&'b Arc<Gate>> {
    let with_run_ids = |gate: &'b Gate| {
        let run_ids = gate.runs.iter().map(|run| run.id().as_str());
        run_ids.chain([gate.id.as_str()]).collect()
    };
    gate_by_id(board, name)
        .or_else(|error| find_unique(board, &board.gates, name, with_run_ids).map_err(|_| error))
}

/// A run or a gate.
trait BoardItem {
    /// What errors call it.
    const NOUN: &str;

    /// Whether it is this run, or a gate of this run.
    fn belongs_to(&self, run: &Run) -> bool;

    fn title(&self) -> Option<&str>;
}

impl BoardItem for Run {
    const NOUN: &str = "run";

    fn belongs_to(&self, run: &Run) -> bool {
        self.is_version_of(run)
    }

    fn title(&self) -> Option<&str> {
        Run::title(self)
    }
}

impl BoardItem for Gate {
    const NOUN: &str = "open gate";

    fn belongs_to(&self, run: &Run) -> bool {
        self.holds(run)
    }

    fn title(&self) -> Option<&str> {
        Gate::title(self)
    }
}

/// Finds the one item that `typed` stands for. An error lists each item by the first of its names.
fn find_unique<'b, T: BoardItem>(
    board: &Board,
    items: &'b [Arc<T>],
    typed: &str,
    names_of: impl Fn(&'b T) -> Vec<&'b str>,
) -> Result<&'b Arc<T>> {
    let matches = best_matches(board, items, typed, &names_of);
    if let [only] = matches[..] {
        return Ok(only);
    }

    let noun = T::NOUN;
    let names: Vec<_> = matches.iter().map(|item| names_of(item)[0]).collect();
    let Some(first) = names.first() else {
        let cause = format!("no {noun} matches {typed:?}");
        return Err(Error::new(cause).hint("`loopdeck status` lists them"));
    };
    if names.iter().all(|name| name == first) {
        let cause = format!("{} repositories have the {noun} {first}", names.len());
        return Err(Error::new(cause).hint("name one with -C DIR"));
    }
    let mut hint = "name one of them:".to_owned();
    for (item, name) in matches.iter().zip(&names).take(MAX_LISTED_MATCHES) {
        hint += &format!("\n  {name}");
        if let Some(title) = item.title() {
            hint += &format!("  {title}");
        }
    }
    Err(Error::new(format!("{} {noun}s match {typed:?}", names.len())).hint(hint))
}

/// A whole name wins over a handle, a handle over a whole title, and that over a mere part of a name
/// or title. A handle may follow the start of an id, as in `merge/k3x9`, which names a run's gate
/// and not the run.
fn best_matches<'b, T: BoardItem>(
    board: &Board,
    items: &'b [Arc<T>],
    typed: &str,
    names_of: impl Fn(&'b T) -> Vec<&'b str>,
) -> Vec<&'b Arc<T>> {
    let is_whole_name = |item: &&'b Arc<T>| names_of(item).contains(&typed);
    let exact: Vec<_> = items.iter().filter(is_whole_name).collect();
    if !exact.is_empty() {
        return exact;
    }

    // If the handle's run has no gate, nothing matches. Another run's gate must not be decided
    // instead.
    let (id_start, handle) = typed.split_once('/').unwrap_or(("", typed));
    let runs = board.runs.iter();
    let named_runs: Vec<_> = runs.filter(|run| has_handle(run, handle)).collect();
    if !named_runs.is_empty() {
        let is_named = |item: &&'b Arc<T>| {
            named_runs.iter().any(|run| item.belongs_to(run))
                && names_of(item).iter().any(|name| name.starts_with(id_start))
        };
        return items.iter().filter(is_named).collect();
    }

    let part = typed.to_lowercase();
    let is_whole_title = |item: &&'b Arc<T>| {
        item.title()
            .is_some_and(|title| title.to_lowercase() == part)
    };
    let titled: Vec<_> = items.iter().filter(is_whole_title).collect();
    if !titled.is_empty() {
        return titled;
    }

    let has_part = |item: &&'b Arc<T>| {
        let mut names = names_of(item).into_iter().chain(item.title());
        names.any(|name| contains(name, &part))
    };
    items.iter().filter(has_part).collect()
}

fn has_handle(run: &Run, typed: &str) -> bool {
    run.driven.is_some()
        && RunId::may_be_handle(typed)
        && run.id().handle().eq_ignore_ascii_case(typed)
}

/// Whether a name contains the part, in any letter case. An empty part matches nothing.
fn contains(name: &str, lowercase_part: &str) -> bool {
    !lowercase_part.is_empty() && name.to_lowercase().contains(lowercase_part)
}

/// What `schedule remove` is given.
pub struct ScheduleQuery<'a> {
    /// A part of the schedule's id or title, as typed.
    pub name: &'a str,
    /// The loop that the name stands for, if it stands for one.
    pub loop_id: Option<&'a str>,
    /// The repository in which the command runs. Another's schedule is found only by its whole id.
    pub repository: Option<&'a Path>,
}

impl ScheduleQuery<'_> {
    pub fn find<'s>(
        &self,
        schedules: impl IntoIterator<Item = &'s Schedule>,
    ) -> Result<&'s Schedule> {
        let name = self.name;
        let (reachable, elsewhere): (Vec<_>, Vec<_>) = schedules
            .into_iter()
            .filter(|schedule| self.matches(schedule))
            .partition(|schedule| self.can_reach(schedule));
        match reachable[..] {
            [only] => Ok(only),
            [] if elsewhere.is_empty() => Err(Error::new(format!("no schedule matches {name:?}"))
                .hint("`loopdeck schedule list` lists them")),
            [] => {
                let cause = format!("only other repositories' schedules match {name:?}");
                Err(Error::new(cause).hint(choose_among(&elsewhere)))
            }
            _ => {
                let cause = format!("{} schedules match {name:?}", reachable.len());
                Err(Error::new(cause).hint(choose_among(&reachable)))
            }
        }
    }

    fn matches(&self, schedule: &Schedule) -> bool {
        let part = self.name.to_lowercase();
        contains(&schedule.id, &part)
            || contains(&schedule.title, &part)
            || contains(&schedule.run_title(), &part)
            || self.loop_id.is_some_and(|id| is_of_loop(schedule, id))
    }

    fn can_reach(&self, schedule: &Schedule) -> bool {
        schedule.id == self.name || self.repository.is_none_or(|root| schedule.root == root)
    }
}

fn choose_among(schedules: &[&Schedule]) -> String {
    let mut hint = "name one by its id:".to_owned();
    for schedule in schedules {
        let title = schedule.run_title();
        let title = truncate(&title, MAX_LISTED_TITLE_BYTES);
        hint += &format!("\n  {}  {}  {title}", schedule.id, schedule.root.display());
    }
    hint
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CronTime, RunRequest};
    use crate::testing::{GateBuilder, RunBuilder, START};

    const DRIVEN: &str = "LOOP-51/2027-01-04-k3x9";
    /// This id contains the handle of `DRIVEN`.
    const LOOKALIKE: &str = "LOOP-52/k3x9-follow-up";

    fn driven(id: &str) -> Arc<Run> {
        RunBuilder::new(id).driven_by_loopdeck().build()
    }

    fn watched(id: &str) -> Arc<Run> {
        RunBuilder::new(id).build()
    }

    fn board_of(runs: Vec<Arc<Run>>) -> Board {
        Board {
            runs,
            ..Board::default()
        }
    }

    fn add_gate(board: &mut Board, branch: &str, run_id: &str) {
        let run = run(board, run_id).unwrap().clone();
        let gate = GateBuilder::merge(branch).run(run).build();
        board.gates.push(gate.into());
    }

    #[test]
    fn a_handle_names_its_run_although_other_ids_contain_it() {
        let board = board_of(vec![watched(LOOKALIKE), driven(DRIVEN)]);

        assert_eq!(run(&board, "k3x9").unwrap().id().as_str(), DRIVEN);
        assert_eq!(run(&board, "K3X9").unwrap().id().as_str(), DRIVEN);
        assert_eq!(run(&board, "k3x9-").unwrap().id().as_str(), LOOKALIKE);
        let error = run(&board, "k3x").unwrap_err();
        assert_eq!(error.cause, "2 runs match \"k3x\"");
    }

    #[test]
    fn a_handle_names_its_runs_gate_whatever_the_branches_are_called() {
        let mut board = board_of(vec![watched(LOOKALIKE), driven(DRIVEN)]);
        add_gate(&mut board, "loop/k3x9-follow-up", LOOKALIKE);
        add_gate(&mut board, "loop/fix", DRIVEN);

        assert_eq!(gate(&board, "k3x9").unwrap().name(), "loop/fix");
        assert_eq!(gate_by_id(&board, "k3x9").unwrap().name(), "loop/fix");
    }

    #[test]
    fn the_handle_of_a_run_without_a_gate_names_no_other_gate() {
        let mut board = board_of(vec![watched(LOOKALIKE), driven(DRIVEN)]);
        add_gate(&mut board, "loop/k3x9-follow-up", LOOKALIKE);

        let error = gate(&board, "k3x9").unwrap_err();
        assert_eq!(error.cause, "no open gate matches \"k3x9\"");
    }

    #[test]
    fn a_whole_name_wins_over_a_handle() {
        let mut board = board_of(vec![watched(LOOKALIKE), driven(DRIVEN)]);
        add_gate(&mut board, "k3x9", LOOKALIKE);
        add_gate(&mut board, "loop/fix", DRIVEN);

        assert_eq!(gate(&board, "k3x9").unwrap().name(), "k3x9");
    }

    #[test]
    fn a_watched_run_has_no_handle() {
        let board = board_of(vec![watched(LOOKALIKE), watched(DRIVEN)]);

        let error = run(&board, "k3x9").unwrap_err();
        assert_eq!(error.cause, "2 runs match \"k3x9\"");
    }

    #[test]
    fn the_day_that_ends_an_older_driven_runs_id_is_no_handle() {
        let board = board_of(vec![watched("LOOP-03/fix"), driven("LOOP-51/2027-01-03")]);

        let error = run(&board, "03").unwrap_err();
        assert_eq!(error.cause, "2 runs match \"03\"");
    }

    #[test]
    fn a_schedule_is_found_by_a_loop_id_with_other_signs_than_dashes() {
        let schedule = |id: &str| Schedule {
            condition: None,
            id: id.into(),
            title: "Audit".into(),
            root: "/project".into(),
            when: CronTime::try_from("@daily".to_owned()).unwrap(),
            added: START,
            request: RunRequest::default(),
            variables: Default::default(),
        };
        let schedules = [schedule("LOOP-51-0a1b2c"), schedule("my-loop-2-3d4e5f")];
        let query = ScheduleQuery {
            name: "my_loop.2",
            loop_id: Some("my_loop.2"),
            repository: Some(Path::new("/project")),
        };

        assert_eq!(query.find(&schedules).unwrap().id, "my-loop-2-3d4e5f");
    }
}

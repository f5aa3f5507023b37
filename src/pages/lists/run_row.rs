//! Shows a run as one row of a list: its name, progress, confidence, cost, standing and age.

use super::{
    AGE_WIDTH, COST_WIDTH, SCORE_WIDTH, WAITS_FOR_CHILD, dollars, outcome_mark, score_cell,
    status_word,
};
use crate::model::{Ending, NODE_THRESHOLD, Run, RunState, Time};
use crate::pages::text::{align_right, bar, fit, spaces};
use crate::pages::{Role, Row, Span, span};
use crate::rules;

const MARK_WIDTH: usize = 2;
const BAR_WIDTH: usize = 9;
const DONE_WIDTH: usize = 6;
const STANDING_WIDTH: usize = 11;

/// The columns that every row has, apart from the name, take this many cells.
const FIXED_WIDTH: usize = MARK_WIDTH + DONE_WIDTH + SCORE_WIDTH + COST_WIDTH + STANDING_WIDTH;

/// A row that is narrower than this leaves out the progress bar and the age.
pub(super) const MIN_FULL_WIDTH: usize = 70;

/// The widths of the columns that depend on the row's width. One of 0 is left out.
struct RunColumns {
    name: usize,
    bar: usize,
    age: usize,
}

impl RunColumns {
    fn for_width(width: usize) -> Self {
        if width < MIN_FULL_WIDTH {
            return Self {
                name: width.saturating_sub(FIXED_WIDTH),
                bar: 0,
                age: 0,
            };
        }
        Self {
            name: width - FIXED_WIDTH - BAR_WIDTH - AGE_WIDTH,
            bar: BAR_WIDTH,
            age: AGE_WIDTH,
        }
    }
}

/// Returns how wide a row must be for all its columns beside a name of this width.
pub(super) fn width_for_name(name_width: usize) -> usize {
    name_width + FIXED_WIDTH + BAR_WIDTH + AGE_WIDTH
}

/// Returns the titles of the columns after the name, for rows of this width.
pub fn run_header(width: usize) -> String {
    let columns = RunColumns::for_width(width);
    let age = if columns.age > 0 { "age" } else { "" };
    format!(
        "{:>done_width$}  conf.  spend {:standing_width$}{age:>age_width$}",
        "done",
        "says",
        done_width = columns.bar + DONE_WIDTH,
        standing_width = STANDING_WIDTH - 1,
        age_width = columns.age,
    )
}

/// Draws a run's row. `name` is told how much room it has, and returns the run's name.
pub fn run_row(run: &Run, name: impl FnOnce(usize) -> Row, width: usize, now: Time) -> Row {
    let columns = RunColumns::for_width(width);
    let progress = RunProgress::of(run);
    let (mark, mark_role) = run_mark(run);
    let mut row = vec![span(format!("{mark} "), mark_role)];

    // A title needs the room more than a bar that no longer moves.
    let is_moving = run.state == RunState::Running && progress.finished < progress.total;
    let wants_bar = run.title().is_none() || is_moving;
    if columns.bar > 0
        && wants_bar
        && let Some(share) = progress.share()
    {
        let role = if run.state == RunState::Running {
            Role::Live
        } else {
            Role::Dim
        };
        row.extend(fit(name(columns.name), columns.name));
        row.push(spaces(1));
        row.extend(bar(share, columns.bar - 1, role));
    } else {
        let name_width = columns.name + columns.bar;
        row.extend(fit(name(name_width), name_width));
    }
    // A run that only amends another's branch has no nodes to count.
    if run.driven.is_some() && run.nodes.is_empty() {
        row.push(spaces(DONE_WIDTH));
    } else {
        row.extend(align_right(progress.cell(), DONE_WIDTH));
    }

    // Until the verdict, the score is that of the latest node.
    let threshold = if run.verdict.is_some() {
        run.threshold()
    } else {
        NODE_THRESHOLD
    };
    row.extend(align_right(score_cell(run.score(), threshold), SCORE_WIDTH));
    row.extend(align_right(cost_cell(run), COST_WIDTH));
    row.extend(fit(standing_cell(run), STANDING_WIDTH));

    let age = span(rules::rough_duration(now - run.changed_at), Role::Dim);
    row.extend(align_right(age, columns.age));
    row
}

/// How many of its nodes, or of its harness's criteria, a run has finished.
struct RunProgress {
    /// This is unknown if the run reached a verdict without writing a checkpoint.
    finished: Option<usize>,
    /// This is unknown without the loop's file.
    total: Option<usize>,
}

impl RunProgress {
    fn of(run: &Run) -> Self {
        let (finished, total) = match run.criteria() {
            Some(criteria) => (criteria.done, Some(criteria.total)),
            None => run.progress(),
        };
        let is_known = run.verdict.is_none() || !run.claims.attempts.is_empty();
        Self {
            finished: is_known.then_some(finished),
            total,
        }
    }

    fn share(&self) -> Option<f64> {
        Some(self.finished? as f64 / self.total? as f64)
    }

    fn cell(&self) -> Span {
        match (self.finished, self.total) {
            (Some(finished), Some(total)) => span(format!("{finished}/{total}"), Role::Text),
            (Some(finished), None) => span(format!("{finished}/?"), Role::Text),
            (None, Some(total)) => span(format!("?/{total}"), Role::Dim),
            (None, None) => span("?", Role::Dim),
        }
    }
}

fn run_mark(run: &Run) -> (&'static str, Role) {
    match run.state {
        RunState::Running => ("◐", Role::Live),
        RunState::Waiting => ("◆", Role::Warn),
        RunState::Queued => ("◷", Role::Live),
        RunState::Interrupted => ("⊘", Role::Warn),
        RunState::Quiet => outcome_mark(None),
        RunState::Ended if matches!(run.ending(), Some(Ending::Waits(_))) => WAITS_FOR_CHILD,
        RunState::Ended => outcome_mark(run.outcome()),
    }
}

fn cost_cell(run: &Run) -> Span {
    // From here on an estimate rounds to `~$10.00`, which would touch the column before it.
    const WHOLE_DOLLARS_FROM: f64 = 9.995;
    match run.cost_usd {
        Some(usd) if run.is_cost_estimated => {
            let decimals = if usd < WHOLE_DOLLARS_FROM { 2 } else { 0 };
            span(format!("~${usd:.decimals$}"), Role::Dim)
        }
        cost_usd => dollars(cost_usd),
    }
}

/// Shows the run's standing, with a `!` if it has flags or files that could not be read.
fn standing_cell(run: &Run) -> [Span; 2] {
    let (word, role) = status_word(run);
    let has_trouble = !run.flags.is_empty() || !run.claims.problems.is_empty();
    let alarm = if has_trouble { "!" } else { "" };
    [span(format!(" {word}"), role), span(alarm, Role::Bad)]
}

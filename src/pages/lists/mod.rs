//! Shows runs, gates and problems as single rows, and has the cells that those rows share.
//!
//! Each state has a glyph and a word as well as a colour, so that none depends on colour alone.

mod gate_row;
mod names;
mod run_row;
mod standing;
mod status;

use super::{Page, Role, Span, span};
use crate::model::{self, Outcome, Problem};
pub(super) use gate_row::{alarm_label, gate_summary};
pub use gate_row::{gate_name_width, gate_row};
pub(super) use names::shorten_to_handle;
pub use names::{name_in_tree, named_in_sentence, repo_name, run_name, short_id, titled};
pub use run_row::{run_header, run_row};
pub(super) use standing::ending_words;
pub use standing::{status_word, words_of_ending};
pub use status::{empty, no_gates, status};

/// A score is right-aligned in a column of this width.
pub(super) const SCORE_WIDTH: usize = 7;

/// A cost is right-aligned in a column of this width.
pub(super) const COST_WIDTH: usize = 7;

/// An age such as `12m` is right-aligned in a column of this width.
const AGE_WIDTH: usize = 5;

/// The glyph and the role of a run that can only wait for a child. Nothing has gone wrong with it.
pub(super) const WAITS_FOR_CHILD: (&str, Role) = ("◷", Role::Warn);

/// Returns the glyph and the role that stand for an outcome, or for having none yet.
pub(super) fn outcome_mark(outcome: Option<Outcome>) -> (&'static str, Role) {
    match outcome {
        Some(Outcome::Pass) => ("✓", Role::Good),
        Some(Outcome::Qualified) => ("≈", Role::Warn),
        Some(Outcome::Fail) => ("✗", Role::Bad),
        Some(Outcome::Halted) => ("■", Role::Bad),
        Some(Outcome::Unclear) => ("?", Role::Warn),
        None => ("○", Role::Dim),
    }
}

/// Shows a cost. One that is unknown shows as `$?`, and never as nothing spent.
pub fn dollars(cost_usd: Option<f64>) -> Span {
    match cost_usd {
        Some(usd) => span(format!("${usd:.2}"), Role::Text),
        None => span("$?", Role::Dim),
    }
}

/// Shows a score for a column. Its last cell is `↓` if it is below the threshold, and else a space,
/// so that the digits line up.
pub(super) fn score_cell(score: Option<f64>, threshold: f64) -> Span {
    match score {
        Some(score) if score < threshold => span(format!("{}↓", model::score(score)), Role::Bad),
        Some(score) => span(format!("{} ", model::score(score)), Role::Text),
        None => span("? ", Role::Dim),
    }
}

/// Shows a score within a line of text, always with one space after it.
pub(super) fn score_in_line(score: Option<f64>, threshold: f64) -> Span {
    let cell = score_cell(score, threshold);
    span(format!("{} ", cell.text().trim_end()), cell.role)
}

/// Lists the files that could not be read, each with the cause.
pub fn problems(page: &mut Page, problems: &[Problem]) {
    for problem in problems {
        page.hang(
            [span("! ", Role::Bad)],
            [
                span(format!("{}: ", problem.path), Role::Strong),
                span(&problem.cause, Role::Text),
            ],
        );
    }
}

/// Ends a list with a row such as `and 4 more`, if not all of it was shown.
pub fn more(page: &mut Page, total: usize, shown: usize) {
    if total > shown {
        page.row([span(format!("  and {} more", total - shown), Role::Dim)]);
    }
}

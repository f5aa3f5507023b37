//! Reads a governance ledger, the Markdown table to which each run adds a row:
//!
//! ```text
//! | Date       | Loop    | Run ID | Verdict | Confidence |
//! |------------|---------|--------|---------|------------|
//! | 2026-01-05 | LOOP-02 | a      | PASS    | 0.9        |
//! ```
//!
//! The columns differ in every repository, and after a merge even from row to row. So a header is
//! followed only where the row fits it, and otherwise the columns are guessed from the row itself.

mod columns;
mod full_rows;
mod metrics;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::names::is_loop_id;
use super::table;
use super::text::has_digit;
use crate::git::merge::LEDGER_FILE_NAME;
use crate::model::{LedgerRow, Problem, RunId, Source};
use columns::LedgerColumns;

pub use full_rows::read_full_rows;

/// Returns whether the path has a ledger's file name.
pub fn is_ledger(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case(LEDGER_FILE_NAME))
}

/// What a ledger says of each run.
#[derive(Debug, Default, PartialEq)]
pub struct GovernanceLedger {
    /// Each run's last row.
    pub rows: HashMap<RunId, LedgerRow>,
    /// The rows that could not be read.
    pub problems: Vec<Problem>,
}

impl GovernanceLedger {
    pub fn read(text: &str, file: &Arc<Path>) -> Self {
        let mut rows = HashMap::new();
        let problems = scan_rows(
            text,
            file,
            |_| true,
            |row, _, _| {
                rows.insert(row.run.clone(), row);
            },
        );
        Self { rows, problems }
    }
}

/// A line of a ledger that is a table's header or one of its rows.
struct LedgerLine<'a> {
    text: &'a str,
    number: u32,
    cells: Vec<&'a str>,
}

/// Reads each row whose cells `is_wanted` accepts, and calls `on_row` with the row, its cells and
/// the columns by which it was read. Returns a problem for each row that could not be read.
fn scan_rows(
    text: &str,
    file: &Arc<Path>,
    mut is_wanted: impl FnMut(&[&str]) -> bool,
    mut on_row: impl FnMut(LedgerRow, &[&str], &LedgerColumns),
) -> Vec<Problem> {
    let mut header = None;
    let mut problems = Vec::new();

    for line in table_lines(text) {
        if let Some(columns) = LedgerColumns::from_header(&line.cells) {
            header = Some(columns);
            continue;
        }
        if !is_wanted(&line.cells) {
            continue;
        }

        let source = Source::new(file, line.number);
        if let Some((row, columns)) = read_row(&line, header.as_ref(), &source) {
            on_row(row, &line.cells, &columns);
        } else if line.text.starts_with('|') && has_digit(line.text) {
            let cause = format!("line {} names no loop and run", line.number);
            problems.push(Problem::new(file, cause));
        }
    }
    problems
}

/// Returns the lines that have several cells and some text. It skips HTML comments, in which
/// ledgers often describe their columns.
fn table_lines(text: &str) -> impl Iterator<Item = LedgerLine<'_>> {
    let mut in_comment = false;
    text.lines().zip(1..).filter_map(move |(line, number)| {
        let text = line.trim();
        if in_comment || text.starts_with("<!--") {
            in_comment = !text.contains("-->");
            return None;
        }
        if !text.contains('|') || !text.contains(char::is_alphanumeric) {
            return None;
        }
        let cells = table::split_cells(text);
        (cells.len() > 1).then_some(LedgerLine {
            text,
            number,
            cells,
        })
    })
}

/// Reads a row by the header if it fits that, and otherwise by guessing its columns. Returns the
/// row and the columns that were used.
fn read_row<'a>(
    line: &LedgerLine,
    header: Option<&'a LedgerColumns>,
    source: &Source,
) -> Option<(LedgerRow, Cow<'a, LedgerColumns>)> {
    let by_header = header.and_then(|header| {
        let row = header.read_row(line, source)?;
        Some((row, Cow::Borrowed(header)))
    });
    if let Some((_, header)) = &by_header
        && header.fits(&line.cells)
    {
        return by_header;
    }

    let guessed_columns = LedgerColumns::guess(&line.cells);
    let guessed_row = guessed_columns.read_row(line, source)?;
    if !is_loop_id(guessed_row.run.loop_id()) && guessed_row.date.is_none() {
        return None;
    }

    // The header knows more columns than a guess does, so it is used where the two agree.
    if let Some((row, _)) = &by_header
        && row.run == guessed_row.run
        && row.verdict == guessed_row.verdict
    {
        return by_header;
    }
    Some((guessed_row, Cow::Owned(guessed_columns)))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{GovernanceLedger, LEDGER_FILE_NAME};
    use crate::model::{Outcome, RunId};

    const HEADER: &str = "| Date | Loop | Run ID | Verdict | Confidence |\n|---|---|---|---|---|\n";

    /// Returns the outcome and the confidence that a faultless ledger gives the run `LOOP-02/a`.
    fn outcome_and_confidence(text: &str) -> (Option<Outcome>, Option<f64>) {
        let ledger = GovernanceLedger::read(text, &Path::new(LEDGER_FILE_NAME).into());
        assert_eq!(ledger.problems, []);

        let row = &ledger.rows[&RunId::new("LOOP-02", "a")];
        let outcome = row.verdict.as_ref().map(|verdict| verdict.outcome);
        (outcome, row.confidence)
    }

    #[test]
    fn columns_are_found_in_any_order() {
        let text = "# Ledger\n\nconfidence | verdict | run | loop\n--|--|--|--\n91% | PASS | a | loop-02\n";
        assert_eq!(
            outcome_and_confidence(text),
            (Some(Outcome::Pass), Some(0.91))
        );
    }

    #[test]
    fn a_commented_schema_is_not_the_header() {
        let text = format!(
            "<!--\nloop | run | notes\n-->\n{HEADER}\n| 2026-01-05 | LOOP-02 | a | FAIL | 0.4 |\n"
        );
        assert_eq!(
            outcome_and_confidence(&text),
            (Some(Outcome::Fail), Some(0.4))
        );
    }

    #[test]
    fn rows_need_no_header() {
        let text = "| 2026-01-05 | LOOP-02 | a | HALTED-Timeout | retries=2; confidence=0.5 |\n";
        assert_eq!(
            outcome_and_confidence(text),
            (Some(Outcome::Halted), Some(0.5))
        );
    }

    #[test]
    fn a_longer_row_does_not_lend_a_count_as_its_confidence() {
        let text = format!("{HEADER}| 2026-01-05 | LOOP-02 | a | PASS | 0 | 2 | 96 | note |\n");
        assert_eq!(outcome_and_confidence(&text), (Some(Outcome::Pass), None));
    }

    #[test]
    fn two_verdict_columns_that_disagree_are_no_pass() {
        let text = "| Run | Loop verdict | Product verdict |\n|-|-|-|\n| `LOOP-02/a` | FAIL-SCOPE | PASS |\n";
        assert_eq!(outcome_and_confidence(text).0, Some(Outcome::Unclear));
    }

    #[test]
    fn a_malformed_row_spoils_only_itself() {
        let text = format!("{HEADER}| 3 | oops |\n| 2026-01-05 | LOOP-02 | a | PASS | 0.9 |\n");
        let ledger = GovernanceLedger::read(&text, &Path::new(LEDGER_FILE_NAME).into());
        assert_eq!(ledger.rows.len(), 1);
        assert_eq!(ledger.problems[0].cause, "line 3 names no loop and run");
    }
}

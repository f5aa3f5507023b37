//! Finds which of a ledger's columns holds what, and reads a row by them.

use super::{LedgerLine, metrics};
use crate::model::{Fingerprint, LedgerRow, Metric, Outcome, RunId, Source, Verdict};
use crate::sources::dates::parse_time;
use crate::sources::names::is_loop_id;
use crate::sources::numbers::{leading_score, parse_dollars, score_in_prose};
use crate::sources::statement::{StatementWeight, VerdictStatement, resolve_verdict};
use crate::sources::table::{cell, find_column, header_keys};
use crate::sources::text::{LabelKey, before_first, has_digit, plain_text, plain_value};
use crate::sources::verdict;

/// The index of each column that is understood.
#[derive(Clone, Default)]
pub struct LedgerColumns {
    /// The number of all columns, whether they are understood or not.
    count: usize,
    pub date: Option<usize>,
    pub loop_id: Option<usize>,
    pub run: Option<usize>,
    /// A ledger may have several, such as `Loop verdict` and `Product verdict`.
    pub verdicts: Vec<usize>,
    pub confidence: Option<usize>,
    pub cost: Option<usize>,
    pub metrics: Vec<(usize, Metric)>,
}

impl LedgerColumns {
    /// Returns the columns if these cells are a header, which must name a loop or a run column.
    pub fn from_header(cells: &[&str]) -> Option<Self> {
        // A date or a run's name in the first cells shows at once that this is no header.
        if cells.iter().take(2).any(|cell| has_digit(cell)) {
            return None;
        }

        let headers = header_keys(cells);
        let column = |names| find_column(&headers, names);
        let columns = Self {
            count: cells.len(),
            date: column(&["date", "timestamp", "when"]),
            loop_id: column(&["loop", "loopid"]),
            run: column(&["runid", "run"]),
            verdicts: (0..headers.len())
                .filter(|index| is_verdict_header(&headers[*index]))
                .collect(),
            confidence: headers
                .iter()
                .position(|header| header.starts_with("conf") || *header == "finalconfidence"),
            cost: column(&["costusd", "cost", "spend"]),
            metrics: headers
                .iter()
                .enumerate()
                .filter_map(|(index, header)| Some((index, metrics::metric_named(header)?)))
                .collect(),
        };
        (columns.loop_id.is_some() || columns.run.is_some()).then_some(columns)
    }

    /// Guesses the columns of a row that has no header to go by. The run follows the loop, and the
    /// verdict follows the run:
    ///
    /// ```text
    /// | 2026-01-05 | LOOP-02 | a | PASS |
    /// | 2026-01-05 | LOOP-02/a | PASS |
    /// | 2026-01-05 | LOOP-02 | PASS |
    /// ```
    pub fn guess(cells: &[&str]) -> Self {
        let date = cells.iter().position(|cell| parse_time(cell).is_some());
        let loop_id = cells
            .iter()
            .position(|cell| is_loop_id(before_first(&plain_text(cell), '/')))
            .or(date.map(|date| date + 1))
            .unwrap_or(0);

        let after_loop_id = loop_id + 1;
        let run = if cell(cells, Some(loop_id)).contains('/') {
            Some(loop_id)
        } else if is_clear_verdict(cell(cells, Some(after_loop_id))) {
            None
        } else {
            Some(after_loop_id)
        };

        Self {
            count: cells.len(),
            date,
            loop_id: Some(loop_id),
            run,
            // Only the next cell counts, since a `PASS` further on may be that of any part.
            verdicts: vec![run.unwrap_or(loop_id) + 1],
            ..Self::default()
        }
    }

    /// Returns whether the row has exactly one cell for each column.
    pub fn fits(&self, cells: &[&str]) -> bool {
        cells.len() == self.count
    }

    /// Returns `None` if the row does not name a run.
    pub fn read_row(&self, line: &LedgerLine, source: &Source) -> Option<LedgerRow> {
        Some(LedgerRow {
            run: self.read_run_id(&line.cells)?,
            date: parse_time(cell(&line.cells, self.date)),
            verdict: self.read_verdict(line, source),
            confidence: self.read_confidence(line),
            cost_usd: self.read_cost(line),
            source: source.clone(),
        })
    }

    /// Reads the run's id. A row without a run is taken to be of the run that is named by its date.
    fn read_run_id(&self, cells: &[&str]) -> Option<RunId> {
        let run = plain_value(link_text(cell(cells, self.run)))
            .or_else(|| plain_value(cell(cells, self.date)))?;

        // The slash parts a loop from a run in `LOOP-02/a`, but not in `2026/01/05`.
        if let Some((loop_id, name)) = run.split_once('/')
            && loop_id.contains(char::is_alphabetic)
        {
            return Some(RunId::new(loop_id, name));
        }
        let loop_id = plain_value(cell(cells, self.loop_id)).filter(|id| !id.contains(' '))?;
        Some(RunId::new(&loop_id, &run))
    }

    fn read_verdict(&self, line: &LedgerLine, source: &Source) -> Option<Verdict> {
        let mut statements = Vec::new();
        for &column in &self.verdicts {
            let words = plain_text(cell(&line.cells, Some(column)));
            if verdict::is_unfinished(&words) {
                continue;
            }
            statements.push(VerdictStatement {
                weight: StatementWeight::Verdict,
                verdict: Verdict {
                    outcome: verdict::classify(&words),
                    words,
                    source: source.clone(),
                    fingerprint: Fingerprint::of(line.text),
                },
            });
        }
        resolve_verdict(statements.iter())
    }

    /// Reads the confidence from its column, or else from text such as `confidence=0.5` in any
    /// cell.
    fn read_confidence(&self, line: &LedgerLine) -> Option<f64> {
        let text = cell(&line.cells, self.confidence);
        // In a row that does not fit its header, a bare `0` or `13` may be any other column's.
        let can_trust_cell = self.fits(&line.cells) || text.contains(['.', '%']);
        if can_trust_cell
            && let Some((score, rest)) = leading_score(text)
            && !rest.contains(char::is_alphanumeric)
        {
            return Some(score);
        }
        score_in_prose(line.text)
    }

    /// Reads the cost from its column, or else from text such as `cost_usd=1.82` in any cell.
    fn read_cost(&self, line: &LedgerLine) -> Option<f64> {
        if self.fits(&line.cells)
            && let Some(cost) = parse_dollars(cell(&line.cells, self.cost))
        {
            return Some(cost);
        }
        let (_, rest) = line.text.split_once("cost_usd=")?;
        parse_dollars(rest.split([';', '|']).next()?)
    }
}

fn is_verdict_header(header: &LabelKey) -> bool {
    header.ends_with("verdict") || matches!(header.as_str(), "result" | "outcome" | "status")
}

fn is_clear_verdict(cell: &str) -> bool {
    verdict::classify(&plain_text(cell)) != Outcome::Unclear
}

/// Returns the text of a link such as `[text](target)`, or the whole cell if it is no link.
fn link_text(cell: &str) -> &str {
    cell.strip_prefix('[')
        .and_then(|link| link.split_once("]("))
        .map_or(cell, |(text, _)| text)
}

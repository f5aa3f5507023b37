//! Reads a governance ledger. Its columns differ in every repository and even, after a merge, from
//! row to row, so a header is followed only where the row fits it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::metrics;
use super::names::is_loop_id;
use super::table::{self, cell, column};
use super::values::{self, Key, plain};
use super::verdict::{self, Statement, Weight};
use crate::git::merge::LEDGER;
use crate::model::{
    Fingerprint, FullRow, LedgerRow, Metric, Metrics, Outcome, Problem, RunId, Source, Verdict,
};

pub fn is_ledger(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case(LEDGER))
}

#[derive(Debug, Default, PartialEq)]
pub struct Ledger {
    /// Each run's last row.
    pub rows: HashMap<RunId, LedgerRow>,
    pub problems: Vec<Problem>,
}

#[derive(Default)]
struct Columns {
    count: usize,
    date: Option<usize>,
    loop_id: Option<usize>,
    run: Option<usize>,
    verdicts: Vec<usize>,
    confidence: Option<usize>,
    cost: Option<usize>,
    metrics: Vec<(usize, Metric)>,
}

impl Columns {
    fn from_header(cells: &[&str]) -> Option<Self> {
        let headers: Vec<_> = cells.iter().map(|cell| Key::of(cell)).collect();
        let named = |names| column(&headers, names);
        let is_verdict = |key: &Key| {
            key.ends_with("verdict") || matches!(&**key, "result" | "outcome" | "status")
        };
        let columns = Self {
            count: cells.len(),
            date: named(&["date", "timestamp", "when"]),
            loop_id: named(&["loop", "loopid"]),
            run: named(&["runid", "run"]),
            verdicts: (0..headers.len())
                .filter(|at| is_verdict(&headers[*at]))
                .collect(),
            confidence: headers
                .iter()
                .position(|key| key.starts_with("conf") || &**key == "finalconfidence"),
            cost: named(&["costusd", "cost", "spend"]),
            metrics: headers
                .iter()
                .enumerate()
                .filter_map(|(at, key)| Some((at, metrics::named(key)?)))
                .collect(),
        };
        (columns.loop_id.is_some() || columns.run.is_some()).then_some(columns)
    }

    /// For a row with no header of its own: the run follows its loop, and the verdict its run.
    fn from_row(cells: &[&str]) -> Self {
        let date = cells.iter().position(|cell| values::time(cell).is_some());
        let named = cells
            .iter()
            .position(|cell| is_loop_id(plain(cell).split('/').next().unwrap_or_default()));
        let loop_id = named.or(date.map(|at| at + 1)).unwrap_or(0);
        let is_verdict = |at: &usize| verdict::classify(&plain(cells[*at])) != Outcome::Unclear;
        let verdict = (loop_id + 1..cells.len()).find(is_verdict);
        let run = if cell(cells, Some(loop_id)).contains('/') {
            loop_id
        } else {
            loop_id + 1
        };
        let run = Some(run).filter(|run| Some(*run) != verdict);
        // Only the cell right after the run: `PASS` further on may be any part's.
        let verdicts = vec![run.unwrap_or(loop_id) + 1];
        Self {
            count: cells.len(),
            date,
            loop_id: Some(loop_id),
            run,
            verdicts,
            ..Self::default()
        }
    }

    fn row(&self, cells: &[&str], line: &str, source: Source) -> Option<LedgerRow> {
        let date = cell(cells, self.date);
        let run = cell(cells, self.run);
        let run = run
            .strip_prefix('[')
            .and_then(|link| link.split_once("]("))
            .map_or(run, |(text, _)| text);
        let run = values::stated(run).or_else(|| values::stated(date))?;
        let run = match run
            .split_once('/')
            .filter(|(loop_id, _)| loop_id.contains(char::is_alphabetic))
        {
            Some((loop_id, name)) => RunId::new(loop_id, name),
            None => RunId::new(
                &values::stated(cell(cells, self.loop_id)).filter(|id| !id.contains(' '))?,
                &run,
            ),
        };
        let said = self
            .verdicts
            .iter()
            .map(|at| plain(cell(cells, Some(*at))))
            .filter(|words| !verdict::is_unfinished(words));
        let statements: Vec<_> = said
            .map(|words| {
                let (outcome, fingerprint) = (verdict::classify(&words), Fingerprint::of(line));
                Statement {
                    weight: Weight::Verdict,
                    verdict: Verdict {
                        outcome,
                        words,
                        source: source.clone(),
                        fingerprint,
                    },
                }
            })
            .collect();
        // In a row that does not fit its header, a bare `0` or `13` may be any other column's.
        let fits = cells.len() == self.count;
        let own = cell(cells, self.confidence);
        let bare =
            values::leading_score(own).filter(|(_, rest)| !rest.contains(char::is_alphanumeric));
        let confidence = bare
            .filter(|_| fits || own.contains(['.', '%']))
            .map(|(score, _)| score);
        let packed_cost = line
            .split_once("cost_usd=")
            .and_then(|(_, rest)| values::dollars(rest.split([';', '|']).next()?));
        Some(LedgerRow {
            run,
            date: values::time(date),
            verdict: verdict::settle(statements.iter()),
            confidence: confidence.or_else(|| values::score_in_prose(line)),
            cost_usd: values::dollars(cell(cells, self.cost))
                .filter(|_| fits)
                .or(packed_cost),
            source,
        })
    }
}

impl Columns {
    /// A metric may have a column, where the row fits its header, or be packed in any cell as `name=value`.
    fn in_full(&self, mut row: LedgerRow, cells: &[&str]) -> FullRow {
        let fits = cells.len() == self.count;
        let mut found: Vec<_> = self
            .metrics
            .iter()
            .filter(|_| fits)
            .filter_map(|(at, own)| Some((*own, metrics::value(*own, cells[*at])?)))
            .collect();
        let is_column = |at: usize| {
            [
                self.date,
                self.loop_id,
                self.run,
                self.cost.filter(|_| fits),
            ]
            .contains(&Some(at))
                || self.verdicts.contains(&at)
                || (fits && self.metrics.iter().any(|(own, _)| *own == at))
                || (self.confidence == Some(at) && row.confidence.is_some())
        };
        let mut notes = vec![];
        for cell in (0..cells.len())
            .filter(|at| !is_column(*at) && !cells[*at].is_empty())
            .map(|at| cells[at])
        {
            let pairs = cell
                .split([';', ','])
                .filter_map(|part| part.split_once('=').or_else(|| part.split_once(':')));
            let packed: Vec<_> = pairs
                .filter_map(|(name, value)| Some((metrics::named(&Key::of(name))?, value.trim())))
                .collect();
            notes.extend(packed.is_empty().then(|| values::stated(cell)).flatten());
            found.extend(
                packed
                    .into_iter()
                    .filter_map(|(own, value)| Some((own, metrics::value(own, value)?))),
            );
        }
        // Whether it hit its exit criteria is what a clear verdict says. One that waits for approval may yet.
        let ended = row
            .verdict
            .as_ref()
            .filter(|own| !own.words.starts_with("HALTED-Approval"));
        let outcome = ended
            .map(|own| own.outcome)
            .filter(|own| *own != Outcome::Unclear);
        let implied = outcome.map(|own| if own.claims_pass() { 100.0 } else { 0.0 });
        let rest = [
            (Metric::SuccessRate, implied),
            (Metric::Confidence, row.confidence),
            (Metric::Cost, row.cost_usd),
        ];
        found.extend(
            rest.into_iter()
                .filter_map(|(own, value)| Some((own, value?))),
        );
        found.sort_by_key(|(own, _)| *own as usize);
        found.dedup_by_key(|(own, _)| *own);
        row.date = row.date.or_else(|| values::time(row.run.name()));
        FullRow {
            row,
            metrics: Metrics(found.into()),
            note: notes.join("; "),
        }
    }
}

/// Gives `take` each row that `is_new` lets through, with its cells and their columns. Returns the others' faults.
fn scan(
    text: &str,
    file: &Arc<Path>,
    mut is_new: impl FnMut(&[&str]) -> bool,
    mut take: impl FnMut(LedgerRow, &[&str], &Columns),
) -> Vec<Problem> {
    let (mut header, mut in_comment, mut problems) = (None::<Columns>, false, vec![]);
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let commented = in_comment || line.starts_with("<!--");
        in_comment = commented && !line.contains("-->");
        let cells = table::cells(line);
        if commented
            || !line.contains('|')
            || cells.len() < 2
            || !line.contains(char::is_alphanumeric)
        {
            continue;
        }
        // A date or a run's name in the first cells shows at once that this is no header.
        let may_be_header = !cells
            .iter()
            .take(2)
            .any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        if let Some(columns) = may_be_header
            .then(|| Columns::from_header(&cells))
            .flatten()
        {
            header = Some(columns);
            continue;
        }
        if !is_new(&cells) {
            continue;
        }
        let source = Source::new(file, number);
        let by_header = header
            .as_ref()
            .and_then(|columns| Some((columns.row(&cells, line, source.clone())?, columns)));
        if let Some((row, columns)) = by_header
            .as_ref()
            .filter(|(_, columns)| columns.count == cells.len())
        {
            take(row.clone(), &cells, columns);
            continue;
        }
        let guessed = Columns::from_row(&cells);
        match guessed
            .row(&cells, line, source)
            .filter(|row| is_loop_id(row.run.loop_id()) || row.date.is_some())
        {
            Some(own) => {
                let agreeing =
                    by_header.filter(|(row, _)| row.run == own.run && row.verdict == own.verdict);
                let (row, columns) = agreeing.unwrap_or((own, &guessed));
                take(row, &cells, columns);
            }
            None if line.starts_with('|') && line.contains(|c: char| c.is_ascii_digit()) => {
                problems.push(Problem::new(
                    file,
                    format!("line {number} names no loop and run"),
                ));
            }
            None => {}
        }
    }
    problems
}

impl Ledger {
    pub fn read(text: &str, file: &Arc<Path>) -> Self {
        let mut rows = HashMap::new();
        let problems = scan(
            text,
            file,
            |_| true,
            |row, _, _| drop(rows.insert(row.run.clone(), row)),
        );
        Self { rows, problems }
    }
}

/// Every row that is not among those `seen`, in order.
pub fn in_full(
    text: &str,
    file: &Arc<Path>,
    seen: &mut HashSet<Fingerprint>,
) -> (Vec<FullRow>, Vec<Problem>) {
    let (mut rows, mut dates) = (vec![], vec![]);
    let take = |row: LedgerRow, cells: &[&str], columns: &Columns| {
        let written = plain(cell(cells, columns.date));
        dates
            .extend((written.contains('/') || row.date.is_none()).then_some((rows.len(), written)));
        rows.push(columns.in_full(row, cells));
    };
    let mut problems = scan(
        text,
        file,
        |cells| seen.insert(Fingerprint::of(cells.join("|"))),
        take,
    );
    // `03/04/2026` is read as the ledger's other dates are, if they all fit one order and not the other.
    let read = |written: &str, form: &str| {
        chrono::NaiveDate::parse_from_str(written, form)
            .ok()
            .map(|day| day.and_time(chrono::NaiveTime::MIN).and_utc())
    };
    let forms = ["%d/%m/%Y", "%m/%d/%Y"];
    let fits = |form: &&str| {
        dates.iter().all(|(_, own)| {
            read(own, form).is_some() || forms.iter().all(|other| read(own, other).is_none())
        })
    };
    let fitting: Vec<_> = forms.into_iter().filter(fits).collect();
    for (at, written) in dates.iter().filter(|(_, own)| {
        own.contains(|c: char| c.is_ascii_digit()) && values::time(own).is_none()
    }) {
        let row = &mut rows[*at].row;
        row.date = fitting
            .first()
            .filter(|_| fitting.len() == 1)
            .and_then(|form| read(written, form))
            .or(row.date);
        let why = if read(written, forms[0]).is_some() {
            "could be of either month"
        } else {
            "is no date"
        };
        let cause = format!(
            "line {}: {written:?} {why}; write it as 2026-07-20",
            row.source.line
        );
        problems.extend(row.date.is_none().then(|| Problem::new(file, cause)));
    }
    // Only their order tells which of one day's rows is the later, and some ledgers grow at the top.
    let days: Vec<_> = rows.iter().filter_map(|own| own.row.date).collect();
    if days
        .windows(2)
        .map(|two| two[0].cmp(&two[1]) as isize)
        .sum::<isize>()
        > 0
    {
        rows.reverse();
    }
    (rows, problems)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(text: &str, run: &str) -> (Option<Outcome>, Option<f64>) {
        let ledger = Ledger::read(text, &Path::new(LEDGER).into());
        assert_eq!(ledger.problems, []);
        let row = &ledger.rows[&RunId::from(run.to_owned())];
        (
            row.verdict.as_ref().map(|verdict| verdict.outcome),
            row.confidence,
        )
    }

    const HEADER: &str = "| Date | Loop | Run ID | Verdict | Confidence |\n|---|---|---|---|---|\n";

    #[test]
    fn columns_are_found_in_any_order() {
        let text = "# Ledger\n\nconfidence | verdict | run | loop\n--|--|--|--\n91% | PASS | a | loop-02\n";
        assert_eq!(row(text, "LOOP-02/a"), (Some(Outcome::Pass), Some(0.91)));
    }

    #[test]
    fn a_commented_schema_is_not_the_header() {
        let text = format!(
            "<!--\nloop | run | notes\n-->\n{HEADER}\n| 2026-01-05 | LOOP-02 | a | FAIL | 0.4 |\n"
        );
        assert_eq!(row(&text, "LOOP-02/a"), (Some(Outcome::Fail), Some(0.4)));
    }

    #[test]
    fn rows_need_no_header() {
        let text = "| 2026-01-05 | LOOP-02 | a | HALTED-Timeout | retries=2; confidence=0.5 |\n";
        assert_eq!(row(text, "LOOP-02/a"), (Some(Outcome::Halted), Some(0.5)));
    }

    #[test]
    fn a_longer_row_does_not_lend_a_count_as_its_confidence() {
        let text = format!("{HEADER}| 2026-01-05 | LOOP-02 | a | PASS | 0 | 2 | 96 | note |\n");
        assert_eq!(row(&text, "LOOP-02/a"), (Some(Outcome::Pass), None));
    }

    #[test]
    fn two_verdict_columns_that_disagree_are_no_pass() {
        let text = "| Run | Loop verdict | Product verdict |\n|-|-|-|\n| `LOOP-02/a` | FAIL-SCOPE | PASS |\n";
        assert_eq!(row(text, "LOOP-02/a").0, Some(Outcome::Unclear));
    }

    #[test]
    fn a_malformed_row_spoils_only_itself() {
        let text = format!("{HEADER}| 3 | oops |\n| 2026-01-05 | LOOP-02 | a | PASS | 0.9 |\n");
        let ledger = Ledger::read(&text, &Path::new(LEDGER).into());
        assert_eq!(ledger.rows.len(), 1);
        assert_eq!(ledger.problems[0].cause, "line 3 names no loop and run");
    }
}

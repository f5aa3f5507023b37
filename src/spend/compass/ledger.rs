//! Reads compass's `spend.tsv`, and finds the rows in it that loopdeck has counted by other means.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;

use chrono::NaiveDate;

use super::{CompassFile, split_fields};
use crate::Result;
use crate::config::Config;
use crate::model::{Cap, Problem};
use crate::sources::{parse_dollars, parse_time};
use crate::spend::day_of;

/// compass appends a row when its step ends, which is this many seconds after the last response.
const ROW_LAG_SECONDS: RangeInclusive<i64> = -5..=600;

/// compass has prices of its own, so its cost for a session may differ from ours by this share.
const COST_TOLERANCE: f64 = 0.1;

/// However cheap a session is, the two costs may differ by this much.
const MIN_COST_TOLERANCE_USD: f64 = 0.01;

/// What one of compass's steps cost.
#[derive(Debug, Clone, PartialEq)]
pub struct CompassRow {
    /// The Unix time at which the step ended.
    pub at: i64,
    /// The name of the repository's folder.
    pub repo: String,
    pub model: String,
    pub usd: f64,
}

#[derive(Default)]
pub struct CompassLedger {
    pub rows: Vec<CompassRow>,
    /// The rows that could not be read.
    pub problems: Vec<Problem>,
}

/// Reads compass's rows for the day `since` and those after it.
pub fn read_ledger(config: &Config, since: NaiveDate) -> Result<CompassLedger> {
    let file = CompassFile::of_user(config, "spend.tsv")?;
    // A row's date may be in another time zone, so those of the day before are parsed too.
    let day_before = since.pred_opt().unwrap_or(since).to_string();

    let mut ledger = CompassLedger::default();
    for (line, number) in file.text.lines().zip(1..) {
        if line.starts_with('#') || is_dated_before(line, &day_before) {
            continue;
        }
        match parse_row(line) {
            Ok(Some(row)) if day_of(row.at) >= since => ledger.rows.push(row),
            Ok(_) => {}
            Err(cause) => {
                let problem = Problem::new(&file.path, format!("line {number}: {cause}"));
                ledger.problems.push(problem);
            }
        }
    }
    Ok(ledger)
}

/// Whether a line starts with a date before `day`, which is written like `2027-01-31`. Most rows are
/// old, and this shows it without parsing them.
fn is_dated_before(line: &str, day: &str) -> bool {
    let starts_with_year = matches!(line.as_bytes(), [b'2', b'0', _, _, b'-', ..]);
    starts_with_year && line < day
}

/// Parses a line. Returns `None` for a title, a header or a blank row.
fn parse_row(line: &str) -> Result<Option<CompassRow>, String> {
    let [date, repo, _task, model, amount, ..] = split_fields(line, '\t')[..] else {
        // A title has no date. A line that has one stands for spend, which must not vanish unseen.
        let first_field = line.split(['\t', ',', ';']).next().unwrap_or_default();
        if parse_time(first_field.trim_matches('"')).is_some() {
            return Err("it does not have five fields with tabs between them".into());
        }
        return Ok(None);
    };

    let usd = amount
        .parse()
        .map(Cap::usd)
        .ok()
        .or_else(|| parse_dollars(amount));
    match (parse_time(date), usd) {
        (Some(ended_at), Some(usd)) => Ok(Some(CompassRow {
            at: ended_at.timestamp(),
            repo: repo.into(),
            model: model.into(),
            usd,
        })),
        (None, None) => Ok(None),
        (None, Some(_)) => Err(format!(
            "{date:?} is not a clear date; write it as 2027-01-31"
        )),
        (Some(_), None) => Err(format!("{amount:?} is not an amount of dollars")),
    }
}

/// The sessions that have been counted response by response, each under an id of type `K`.
#[derive(Default)]
pub struct CountedSessions<'a, K>(HashMap<K, CountedSession<'a>>);

struct CountedSession<'a> {
    repo: &'a str,
    /// The Unix time of its last response.
    ended_at: i64,
    usd: f64,
}

impl<'a, K: Hash + Eq> CountedSessions<'a, K> {
    /// Notes that a session spent some dollars at the Unix time `at`.
    pub fn add(&mut self, id: K, repo: &'a str, at: i64, usd: f64) {
        let session = self.0.entry(id).or_insert(CountedSession {
            repo,
            ended_at: at,
            usd: 0.0,
        });
        session.ended_at = session.ended_at.max(at);
        session.usd += usd;
    }

    /// Removes the rows that stand for these sessions. Each session accounts for one row at most.
    pub fn remove_matching(self, rows: &mut Vec<CompassRow>) {
        let mut sessions: Vec<_> = self.0.into_values().collect();
        sessions.sort_by_key(|session| session.ended_at);

        let mut is_matched = vec![false; sessions.len()];
        rows.retain(|row| {
            let Some(index) = best_match(row, &sessions, &is_matched) else {
                return true;
            };
            is_matched[index] = true;
            false
        });
    }
}

/// Returns the index of the session that a row stands for. A row has no id, so this is a session that
/// ended just before it, in a folder of the same name, at about the same cost.
fn best_match(row: &CompassRow, sessions: &[CountedSession], is_matched: &[bool]) -> Option<usize> {
    let lag = |session: &CountedSession| row.at - session.ended_at;
    let cost_gap = |index: usize| (sessions[index].usd - row.usd).abs();
    let max_cost_gap = (row.usd * COST_TOLERANCE).max(MIN_COST_TOLERANCE_USD);

    let first = sessions.partition_point(|session| lag(session) > *ROW_LAG_SECONDS.end());
    (first..sessions.len())
        .take_while(|&index| ROW_LAG_SECONDS.contains(&lag(&sessions[index])))
        .filter(|&index| !is_matched[index] && sessions[index].repo == row.repo)
        .filter(|&index| cost_gap(index) <= max_cost_gap)
        .min_by(|&a, &b| cost_gap(a).total_cmp(&cost_gap(b)))
}

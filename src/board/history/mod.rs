//! Gathers the governance history. It puts the rows of every ledger, the board's runs and the
//! decisions on one timeline, and works out the trends and the calibration from that.

mod ledger_rows;
mod samples;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{Local, NaiveDate, NaiveTime, TimeDelta};

use super::Project;
use crate::model::{
    Board, FullRow, History, RepoIndex, Run, Series, Time, TimelineEntry, TimelineItem,
};
use crate::rules::{calibration, filter, trends};
use crate::sources;

/// A ledger's date is a midnight in an unknown time zone. A run that started within this long after
/// it is taken to have started on that day.
const MAX_START_AFTER_DATE: TimeDelta = TimeDelta::hours(40);

/// Reads the history of the projects. `is_wanted` picks the entries of the timeline, and so also
/// what the trends and the calibration are about.
pub fn read(
    projects: &[Project],
    board: &Board,
    is_wanted: &dyn Fn(&TimelineEntry) -> bool,
) -> History {
    let mut timeline = Vec::new();
    let mut problems = Vec::new();
    let mut all_samples = Vec::new();
    for project in projects {
        let repo = project.location.open().ok();
        let dirs = project.settings().unwrap_or_default().state_dirs;
        let ledgers = ledger_rows::collect(&project.location.root, repo.as_ref(), &dirs);
        problems.extend(ledgers.problems);

        let mut entries = entries_of_repo(project.index, ledgers.rows, board);
        entries.retain(is_wanted);
        let reverted = repo
            .map(|repo| samples::reverted_runs(project, &repo, &dirs, board))
            .unwrap_or_default();
        all_samples.extend(samples::collect(&entries, &reverted, is_wanted));
        timeline.append(&mut entries);
    }

    // The sort is stable, so of two rows with the same time, the ledger's later line comes first.
    timeline.reverse();
    timeline.sort_by_cached_key(|entry| Reverse((entry.day, entry.at)));
    problems.sort();
    problems.dedup();

    let (overall, loops) = series(&timeline);
    History {
        timeline,
        problems,
        overall,
        loops,
        calibration: calibration::calibrate(all_samples),
    }
}

/// Returns an entry for each ledger row, for each run that has no row, and for each decision.
fn entries_of_repo(repo: RepoIndex, rows: Vec<FullRow>, board: &Board) -> Vec<TimelineEntry> {
    let runs = || board.runs.iter().filter(|run| run.repo == repo);
    let runs_by_id: HashMap<_, _> = runs().map(|run| (run.id(), run)).collect();

    let mut entries = Vec::with_capacity(rows.len());
    let mut runs_with_row = HashSet::new();
    for row in rows {
        let run = runs_by_id.get(&row.row.run).copied();
        if let Some(run) = run {
            runs_with_row.insert(run.id());
        }
        entries.push(row_entry(repo, row, run));
    }

    for run in runs().rev() {
        if !runs_with_row.contains(run.id()) {
            entries.push(run_entry(run));
        }
    }

    let Some(board_repo) = board.repos.get(repo.0) else {
        return entries;
    };
    for decision in board_repo.decisions.iter() {
        let first_run = decision.runs.first();
        entries.push(TimelineEntry {
            repo,
            at: Some(decision.at),
            day: Some(local_day(decision.at)),
            what: TimelineItem::Decision(decision.clone()),
            run: first_run.and_then(|run| runs_by_id.get(&run.id).copied().cloned()),
        });
    }
    entries
}

fn row_entry(repo: RepoIndex, row: FullRow, run: Option<&Arc<Run>>) -> TimelineEntry {
    let date = row.row.date;
    let started = run
        .and_then(|run| run.claims.started)
        .or_else(|| sources::parse_time(row.row.run.name()));
    // A ledger mostly gives only the day, and then the run's start can supply the hour.
    let time = match (date, started) {
        (Some(date), Some(started)) if started > date && started - date < MAX_START_AFTER_DATE => {
            Some(started)
        }
        _ => date.or(started),
    };

    TimelineEntry {
        repo,
        at: time,
        day: date.or(started).map(|time| time.date_naive()),
        what: TimelineItem::Row(row),
        run: run.cloned(),
    }
}

fn run_entry(run: &Arc<Run>) -> TimelineEntry {
    let started = run.claims.started.unwrap_or(run.changed_at);
    // Midnight means that the run gave only a date, which no time zone should shift.
    let day = if started.time() == NaiveTime::MIN {
        started.date_naive()
    } else {
        local_day(started)
    };
    TimelineEntry {
        repo: run.repo,
        at: Some(started),
        day: Some(day),
        what: TimelineItem::Run,
        run: Some(run.clone()),
    }
}

fn local_day(time: Time) -> NaiveDate {
    time.with_timezone(&Local).date_naive()
}

/// Returns the series of all loops together, and then each loop's own, the least healthy first.
/// A series has the newest row of each run, oldest run first.
fn series(timeline: &[TimelineEntry]) -> (Series, Vec<Series>) {
    let mut overall = Series {
        name: "All loops".into(),
        ..Series::default()
    };
    let mut by_loop = BTreeMap::new();
    let mut counted_runs = HashSet::with_capacity(timeline.len());

    for (index, entry) in timeline.iter().enumerate() {
        if entry.decision().is_some() {
            continue;
        }
        let Some(id) = entry.id() else { continue };
        let key = (entry.repo, filter::loop_key(id.loop_id()));
        let loop_series = by_loop.entry(key).or_insert_with(|| Series {
            repo: Some(entry.repo),
            name: id.loop_id().into(),
            ..Series::default()
        });
        if entry.row().is_some() && counted_runs.insert((entry.repo, id)) {
            loop_series.timeline_indexes.push(index);
            overall.timeline_indexes.push(index);
        }
    }

    // The timeline is newest first.
    overall.timeline_indexes.reverse();
    let mut loops: Vec<Series> = by_loop.into_values().collect();
    for loop_series in &mut loops {
        loop_series.timeline_indexes.reverse();
        loop_series.readings = trends::readings(timeline, &loop_series.timeline_indexes);
    }
    loops.sort_by_cached_key(|loop_series| loop_series.readings[0].health);
    (overall, loops)
}

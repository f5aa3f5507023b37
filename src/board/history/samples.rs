//! Collects the samples for the calibration. Each sets the confidence that a run stated beside what
//! became of its work: approved, rejected, rolled back or reverted.

use std::collections::{HashMap, HashSet};

use crate::board::Project;
use crate::board::checkout::CombinedLedger;
use crate::board::mainline::{self, MainLine};
use crate::config::StateDirs;
use crate::git::{LoadedCommit, Repo};
use crate::model::{
    Board, Decision, Fingerprint, FullRow, LedgerRow, Metrics, Outcome, RepoIndex, RunId, Source,
    TimelineEntry, TimelineItem, WorkOutcome,
};
use crate::rules::calibration::{self, CalibrationSample};
use crate::sources::files::Committed;
use crate::sources::loopstate::{RefreshMode, RunFolder};

/// Reverts are looked for among this many of the base's latest changes.
const MAX_SEARCHED_CHANGES: usize = 5_000;

/// The runs of which the base has reverted some work, and has not brought it in again.
///
/// A revert may have removed the run's own files too. So a run that the board lacks comes with an
/// entry made from its files as they were merged.
pub type RevertedRuns = HashMap<RunId, Option<TimelineEntry>>;

pub fn reverted_runs(
    project: &Project,
    repo: &Repo,
    dirs: &StateDirs,
    board: &Board,
) -> RevertedRuns {
    let mut runs = RevertedRuns::new();
    let Ok(Some(main_line)) = MainLine::find(project, repo) else {
        return runs;
    };

    // The walk is newest first, so a revert that was itself reverted is known as such in time.
    let mut reverted_ids = HashSet::new();
    for commit in main_line.commits(repo).take(MAX_SEARCHED_CHANGES) {
        let commit_id = commit.id();
        if reverted_ids.contains(&commit_id) {
            continue;
        }
        for target in commit.reverted_commits() {
            if !reverted_ids.insert(target.id()) {
                continue;
            }
            // Reverting a revert brings the work back.
            if !target.reverted_commits().is_empty() {
                continue;
            }

            let merge = target.landed_by(&commit_id).unwrap_or(target.clone());
            for id in runs_behind(&target, &merge, dirs) {
                let entry = if is_on_board(board, project.index, &id) {
                    None
                } else {
                    entry_as_merged(project.index, repo, dirs, &merge, &id)
                };
                runs.insert(id, entry);
            }
        }
    }
    runs
}

/// Returns the runs behind a commit, or else those behind the `merge` that landed it.
fn runs_behind(commit: &LoadedCommit, merge: &LoadedCommit, dirs: &StateDirs) -> Vec<RunId> {
    [commit, merge]
        .into_iter()
        .filter_map(|commit| mainline::rationale(commit, dirs).ok())
        .map(|rationale| rationale.runs)
        .find(|runs| !runs.is_empty())
        .unwrap_or_default()
}

fn is_on_board(board: &Board, repo: RepoIndex, id: &RunId) -> bool {
    board
        .runs
        .iter()
        .any(|run| run.repo == repo && run.id() == id)
}

/// Makes an entry for a run from its folder and its ledger row in the commit `merge`.
fn entry_as_merged(
    repo_index: RepoIndex,
    repo: &Repo,
    dirs: &StateDirs,
    merge: &LoadedCommit,
    id: &RunId,
) -> Option<TimelineEntry> {
    let files = Committed::new(repo, &merge.id()).ok()?;
    let merged_at = merge.time().to_utc();
    let claims = dirs.iter().find_map(|dir| {
        let mut folder = RunFolder::default();
        folder.refresh(
            &files,
            id,
            &dir.join(id.as_str()),
            RefreshMode::Once,
            merged_at,
        );
        folder.claims.filter(|claims| !claims.files.is_empty())
    })?;
    let ledger_row = CombinedLedger::read(&files, dirs).ledger.rows.remove(id);

    let claimed_confidence = claims.confidence.as_ref();
    let row = LedgerRow {
        run: id.clone(),
        date: Some(merged_at),
        confidence: claimed_confidence
            .and_then(|confidence| confidence.score)
            .or_else(|| ledger_row.as_ref()?.confidence),
        verdict: claims.verdict.clone().or_else(|| ledger_row?.verdict),
        cost_usd: None,
        source: Source::new(&claims.folder, 1),
    };
    Some(TimelineEntry {
        repo: repo_index,
        at: Some(merged_at),
        day: Some(merged_at.date_naive()),
        what: TimelineItem::Row(FullRow {
            row,
            metrics: Metrics::default(),
            note: String::new(),
        }),
        run: None,
    })
}

/// A sample is about one verdict of one run, and a later sample replaces an earlier one.
type SamplesByVerdict<'a> = HashMap<(&'a RunId, Option<Fingerprint>), CalibrationSample>;

/// Returns a sample for each decision on a run's verdict, and one for each run that was merged
/// without a decision in loopdeck.
pub fn collect(
    entries: &[TimelineEntry],
    reverted: &RevertedRuns,
    is_wanted: &dyn Fn(&TimelineEntry) -> bool,
) -> Vec<CalibrationSample> {
    let decided_runs: HashSet<_> = decisions_on_work(entries)
        .flat_map(|(decision, _)| &decision.runs)
        .map(|run| &run.id)
        .collect();
    let mut samples = samples_of_decisions(entries, &decided_runs, reverted);

    for entry in rows_and_runs(entries) {
        let Some(run) = &entry.run else { continue };
        let id = run.id();
        let was_merged = (run.has_reached_base || reverted.contains_key(id))
            && run.outcome().is_some_and(Outcome::claims_pass);
        if was_merged
            && !decided_runs.contains(id)
            && let Some(sample) = sample_of(entry, outcome_of_merge(id, reverted))
        {
            samples.insert((id, None), sample);
        }
    }

    for (id, entry) in reverted {
        if let Some(entry) = entry
            && is_wanted(entry)
            && !decided_runs.contains(id)
            && let Some(sample) = sample_of(entry, WorkOutcome::Reverted)
        {
            samples.insert((id, None), sample);
        }
    }
    samples.into_values().collect()
}

fn samples_of_decisions<'a>(
    entries: &'a [TimelineEntry],
    decided_runs: &HashSet<&RunId>,
    reverted: &RevertedRuns,
) -> SamplesByVerdict<'a> {
    // If a decision did not record a run's confidence, the one on the timeline stands in.
    let mut confidences = HashMap::new();
    for entry in rows_and_runs(entries) {
        if let Some(id) = entry.id()
            && decided_runs.contains(id)
            && let Some(confidence) = stated_confidence(entry)
        {
            confidences.insert(id, confidence);
        }
    }

    let mut samples = SamplesByVerdict::new();
    for (decision, outcome) in decisions_on_work(entries) {
        for run in &decision.runs {
            let Some(stated) = run.confidence.or(confidences.get(&run.id).copied()) else {
                continue;
            };
            let sample = CalibrationSample {
                at: decision.at,
                stated,
                work_outcome: match outcome {
                    WorkOutcome::Approved => outcome_of_merge(&run.id, reverted),
                    _ => outcome,
                },
            };
            samples.insert((&run.id, run.verdict), sample);
        }
    }
    samples
}

/// Yields the decisions that say what became of some work, each with that outcome.
fn decisions_on_work(entries: &[TimelineEntry]) -> impl Iterator<Item = (&Decision, WorkOutcome)> {
    entries
        .iter()
        .filter_map(TimelineEntry::decision)
        .filter_map(|decision| Some((decision, calibration::work_outcome(decision)?)))
}

fn rows_and_runs(entries: &[TimelineEntry]) -> impl Iterator<Item = &TimelineEntry> {
    entries.iter().filter(|entry| entry.decision().is_none())
}

/// Returns what has become of a run's work since it was merged.
fn outcome_of_merge(id: &RunId, reverted: &RevertedRuns) -> WorkOutcome {
    if reverted.contains_key(id) {
        WorkOutcome::Reverted
    } else {
        WorkOutcome::Approved
    }
}

fn sample_of(entry: &TimelineEntry, outcome: WorkOutcome) -> Option<CalibrationSample> {
    Some(CalibrationSample {
        at: entry.at?,
        stated: stated_confidence(entry)?,
        work_outcome: outcome,
    })
}

/// Returns the confidence that the entry's run states, or else the one in its ledger row.
fn stated_confidence(entry: &TimelineEntry) -> Option<f64> {
    let of_run = entry.run.as_ref().and_then(|run| run.score());
    of_run.or_else(|| entry.row()?.row.confidence)
}

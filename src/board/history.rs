//! Gathers the governance history from every ledger, the board's runs and the decisions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::Local;

use super::{Project, checkout, digest};
use crate::config::StateDirs;
use crate::git::{self, mainline, refs};
use crate::model::{
    Board, Fingerprint, FullRow, History, LedgerRow, Metrics, Outcome, Problem, RepoIndex, RunId,
    Series, Source, Time, TimelineEntry, TimelineItem, WorkOutcome,
};
use crate::rules::calibration::{self, Sample};
use crate::rules::{filter, trends};
use crate::sources::files::{Committed, Disk, Kind, SPECIAL, Stamp, Store};
use crate::sources::loopstate::{Purpose, RunFolder};
use crate::sources::{ledger, time};

/// Reverts are looked for among this many of the base's latest changes.
const MAX_SEARCHED: usize = 5_000;

/// `keeps` picks what is on the timeline, and so what the trends and the calibration are of.
pub fn read(
    projects: &[Project],
    board: &Board,
    keeps: &dyn Fn(&TimelineEntry) -> bool,
) -> History {
    let (mut history, mut samples) = (History::default(), vec![]);
    for project in projects {
        let (repo, dirs) = (
            project.location.open().ok(),
            project.settings().unwrap_or_default().state_dirs,
        );
        let mut ledgers = Ledgers {
            dirs: &dirs,
            rows: vec![],
            lines: HashSet::new(),
            blobs: HashSet::new(),
            problems: vec![],
        };
        ledgers.read_all(project, repo.as_ref());
        history.problems.append(&mut ledgers.problems);
        let mut own = moments(project.index, ledgers.rows, board);
        own.retain(keeps);
        let reverted = repo
            .map(|repo| reverted(project, &repo, &dirs, board))
            .unwrap_or_default();
        samples.extend(self::samples(&own, &reverted, keeps));
        history.timeline.append(&mut own);
    }
    // Of those at one time, the later line of a ledger is the newer.
    history.timeline.reverse();
    history
        .timeline
        .sort_by_cached_key(|own| std::cmp::Reverse((own.day, own.at)));
    history.problems.sort();
    history.problems.dedup();
    (history.overall, history.loops) = series(&history.timeline);
    History {
        calibration: calibration::calibrate(samples),
        ..history
    }
}

struct Ledgers<'a> {
    dirs: &'a StateDirs,
    rows: Vec<FullRow>,
    /// Most branches hold the same rows, and many the same file.
    lines: HashSet<Fingerprint>,
    blobs: HashSet<git2::Oid>,
    problems: Vec<Problem>,
}

impl Ledgers<'_> {
    fn read_all(&mut self, project: &Project, repo: Option<&crate::git::Repo>) {
        let worktrees = repo
            .and_then(|repo| refs::worktrees(repo).ok())
            .unwrap_or_default();
        let others = worktrees
            .iter()
            .map(|own| &*own.path)
            .filter(|path| *path != project.location.root);
        let roots = [&*project.location.root].into_iter().chain(others);
        roots
            .filter(|root| !self.dirs.iter().any(|dir| Disk(root).is_linked(dir)))
            .for_each(|root| self.read(&Disk(root), None));
        let Some(repo) = repo else { return };
        for reference in repo.references().into_iter().flatten().flatten() {
            let (Ok(name), Some(tip)) = (reference.name(), reference.target()) else {
                continue;
            };
            let branch = ["refs/heads/", "refs/remotes/", "refs/loopdeck/runs/"]
                .iter()
                .find_map(|start| name.strip_prefix(start));
            if let Some((branch, store)) =
                branch.and_then(|branch| Some((branch, Committed::new(repo, &tip.into()).ok()?)))
            {
                self.read(&store, Some(branch));
            }
        }
    }

    fn read(&mut self, store: &impl Store, branch: Option<&str>) {
        let listed = self
            .dirs
            .iter()
            .flat_map(|dir| store.list(dir).unwrap_or_default());
        for entry in listed.filter(|entry| ledger::is_ledger(&entry.path)) {
            let text = match entry.kind {
                Kind::File {
                    stamp: Stamp::Blob(id),
                    ..
                } if !self.blobs.insert(id) => continue,
                Kind::File { .. } => store.text(&entry.path),
                _ => Err(std::io::Error::other(SPECIAL)),
            };
            let (rows, problems) = match text {
                Ok(text) => ledger::in_full(&text, &entry.path.as_path().into(), &mut self.lines),
                Err(error) => (vec![], vec![Problem::new(&entry.path, error)]),
            };
            let on_branch = |own: Problem| Problem {
                path: branch.map_or(own.path.clone(), |branch| format!("{branch}:{}", own.path)),
                ..own
            };
            self.problems.extend(problems.into_iter().map(on_branch));
            self.rows.extend(rows);
        }
    }
}

fn moments(repo: RepoIndex, rows: Vec<FullRow>, board: &Board) -> Vec<TimelineEntry> {
    let runs: HashMap<_, _> = board
        .runs
        .iter()
        .filter(|run| run.repo == repo)
        .map(|run| (run.id(), run))
        .collect();
    let local = |at: Time| Some(at.with_timezone(&Local).date_naive());
    let mut with_row = HashSet::new();
    let of_row = |own: FullRow| {
        let run = runs.get(&own.row.run).map(|run| Arc::clone(run));
        with_row.extend(run.as_ref().map(|run| run.id().clone()));
        let started = run
            .as_ref()
            .and_then(|run| run.claims.started)
            .or_else(|| time(own.row.run.name()));
        let day = own.row.date.or(started).map(|at| at.date_naive());
        // A ledger mostly gives only the day, and the run's name the hour.
        let at = started
            .filter(|at| {
                own.row
                    .date
                    .is_none_or(|date| (*at - date).num_hours().abs() < 40 && *at > date)
            })
            .or(own.row.date);
        TimelineEntry {
            repo,
            at,
            day,
            what: TimelineItem::Row(own),
            run,
        }
    };
    let mut all: Vec<_> = rows.into_iter().map(of_row).collect();
    for run in board
        .runs
        .iter()
        .rev()
        .filter(|run| run.repo == repo && !with_row.contains(run.id()))
    {
        let at = run.claims.started.unwrap_or(run.changed_at);
        let day = if at.time() == chrono::NaiveTime::MIN {
            Some(at.date_naive())
        } else {
            local(at)
        };
        all.push(TimelineEntry {
            repo,
            at: Some(at),
            day,
            what: TimelineItem::Run,
            run: Some(run.clone()),
        });
    }
    all.extend(
        board
            .repos
            .get(repo.0)
            .into_iter()
            .flat_map(|own| own.decisions.iter())
            .map(|made| {
                let run = made
                    .runs
                    .first()
                    .and_then(|own| runs.get(&own.id))
                    .map(|run| Arc::clone(run));
                TimelineEntry {
                    repo,
                    at: Some(made.at),
                    day: local(made.at),
                    what: TimelineItem::Decision(made.clone()),
                    run,
                }
            }),
    );
    all
}

fn series(timeline: &[TimelineEntry]) -> (Series, Vec<Series>) {
    let (mut seen, mut overall) = (
        HashSet::with_capacity(timeline.len()),
        Series {
            name: "All loops".into(),
            ..Series::default()
        },
    );
    let mut loops: BTreeMap<_, Series> = BTreeMap::new();
    for (at, own) in timeline.iter().enumerate() {
        let Some(id) = own.id().filter(|_| own.decision().is_none()) else {
            continue;
        };
        let named = || Series {
            repo: Some(own.repo),
            name: id.loop_id().into(),
            ..Series::default()
        };
        let series = loops
            .entry((own.repo, filter::loop_key(id.loop_id())))
            .or_insert_with(named);
        if own.row().is_some() && seen.insert((own.repo, id)) {
            series.rows.push(at);
            overall.rows.push(at);
        }
    }
    let finish = |mut own: Series| {
        own.rows.reverse();
        Series {
            readings: trends::readings(timeline, &own.rows),
            ..own
        }
    };
    let mut loops: Vec<_> = loops.into_values().map(finish).collect();
    loops.sort_by_cached_key(|own| own.readings[0].health);
    overall.rows.reverse();
    (overall, loops)
}

/// The runs of whose work the base has taken back any, and not brought it in again. A revert may have taken a
/// run's own files too, so each comes with its row or report as it was merged, if the board lacks the run.
fn reverted(
    project: &Project,
    repo: &crate::git::Repo,
    dirs: &StateDirs,
    board: &Board,
) -> HashMap<RunId, Option<TimelineEntry>> {
    let Some((_, tip)) = digest::main_line(project, repo).ok().flatten() else {
        return HashMap::new();
    };
    let (mut undone, mut runs) = (HashSet::new(), HashMap::new());
    for commit in mainline::walk(repo, tip).take(MAX_SEARCHED) {
        let targets = if undone.contains(&commit.id()) {
            vec![]
        } else {
            mainline::reverted(repo, &commit)
        };
        for target in targets
            .into_iter()
            .filter(|own| undone.insert(own.id()) && mainline::reverted(repo, own).is_empty())
        {
            let named = |own| {
                mainline::rationale(repo, dirs, own)
                    .map(|own| own.runs)
                    .unwrap_or_default()
            };
            let merge = mainline::bringing(repo, commit.id(), &target).unwrap_or(target.clone());
            let own = Some(named(&target))
                .filter(|own| !own.is_empty())
                .unwrap_or_else(|| named(&merge));
            for id in own {
                let is_shown = board
                    .runs
                    .iter()
                    .any(|run| run.repo == project.index && *run.id() == id);
                let gone = (!is_shown)
                    .then(|| as_merged(project.index, repo, dirs, &merge, &id))
                    .flatten();
                runs.insert(id, gone);
            }
        }
    }
    runs
}

fn as_merged(
    index: RepoIndex,
    repo: &crate::git::Repo,
    dirs: &StateDirs,
    merge: &git2::Commit,
    id: &RunId,
) -> Option<TimelineEntry> {
    let (store, at) = (
        Committed::new(repo, &merge.id().into()).ok()?,
        git::time_of(merge.time()),
    );
    let claims = dirs.iter().find_map(|dir| {
        let mut folder = RunFolder::default();
        folder.refresh(&store, id, &dir.join(id.as_str()), Purpose::Once, at);
        folder.claims.filter(|own| !own.files.is_empty())
    })?;
    let mut ledgers = checkout::Ledgers::default();
    ledgers.refresh(&store, dirs);
    let row = ledgers.ledger.rows.remove(id);
    let confidence = claims
        .confidence
        .as_ref()
        .and_then(|own| own.score)
        .or(row.as_ref().and_then(|own| own.confidence));
    let verdict = claims.verdict.clone().or(row.and_then(|own| own.verdict));
    let row = LedgerRow {
        run: id.clone(),
        date: Some(at),
        verdict,
        confidence,
        cost_usd: None,
        source: Source::new(&claims.folder, 1),
    };
    let what = TimelineItem::Row(FullRow {
        row,
        metrics: Metrics::default(),
        note: String::new(),
    });
    Some(TimelineEntry {
        repo: index,
        at: Some(at),
        day: Some(at.date_naive()),
        what,
        run: None,
    })
}

/// One for each decision on a run's verdict, and one for each run that was merged by other means.
fn samples(
    moments: &[TimelineEntry],
    reverted: &HashMap<RunId, Option<TimelineEntry>>,
    keeps: &dyn Fn(&TimelineEntry) -> bool,
) -> Vec<Sample> {
    let mut found: HashMap<(&RunId, Option<Fingerprint>), Sample> = HashMap::new();
    let stated = |own: &TimelineEntry| {
        own.run
            .as_ref()
            .and_then(|run| run.score())
            .or_else(|| own.row()?.row.confidence)
    };
    let of_runs = || moments.iter().filter(|own| own.decision().is_none());
    let decided: HashSet<_> = moments
        .iter()
        .filter_map(TimelineEntry::decision)
        .filter(|made| calibration::sequel(made).is_some())
        .flat_map(|made| &made.runs)
        .map(|run| &run.id)
        .collect();
    let scores: HashMap<_, _> = of_runs()
        .filter_map(|own| Some((own.id().filter(|id| decided.contains(id))?, stated(own)?)))
        .collect();
    let state = |id: &RunId, sequel| {
        if sequel == WorkOutcome::Approved && reverted.contains_key(id) {
            WorkOutcome::Reverted
        } else {
            sequel
        }
    };
    for (made, sequel) in moments
        .iter()
        .filter_map(TimelineEntry::decision)
        .filter_map(|made| Some((made, calibration::sequel(made)?)))
    {
        for run in &made.runs {
            let stated = run.confidence.or(scores.get(&run.id).copied());
            found.extend(stated.map(|stated| {
                (
                    (&run.id, run.verdict),
                    Sample {
                        at: made.at,
                        stated,
                        sequel: state(&run.id, sequel),
                    },
                )
            }));
        }
    }
    for (own, run) in of_runs()
        .filter_map(|own| Some((own, own.run.as_ref()?)))
        .filter(|(_, run)| !decided.contains(run.id()))
    {
        let was_merged = (run.is_history || reverted.contains_key(run.id()))
            && run.outcome().is_some_and(Outcome::claims_pass);
        let sample = |(stated, at)| {
            (
                (run.id(), None),
                Sample {
                    at,
                    stated,
                    sequel: state(run.id(), WorkOutcome::Approved),
                },
            )
        };
        found.extend(stated(own).zip(own.at).filter(|_| was_merged).map(sample));
    }
    for (id, own) in reverted.iter().filter_map(|(id, own)| {
        Some((
            id,
            own.as_ref()
                .filter(|own| keeps(own) && !decided.contains(id))?,
        ))
    }) {
        found.extend(stated(own).zip(own.at).map(|(stated, at)| {
            (
                (id, None),
                Sample {
                    at,
                    stated,
                    sequel: WorkOutcome::Reverted,
                },
            )
        }));
    }
    found.into_values().collect()
}

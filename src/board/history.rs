//! Gathers the governance history from every ledger, the board's runs and the decisions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::Local;
use git2::Repository;

use super::{Project, digest};
use crate::config::StateDirs;
use crate::git::{self, mainline, refs};
use crate::model::*;
use crate::rules::calibration::{self, Sample};
use crate::rules::trends;
use crate::sources::files::{Committed, Disk, Kind, SPECIAL, Stamp, Store};
use crate::sources::{ledger, time};

/// Reverts are looked for among this many of the base's latest changes.
const MOST_SEARCHED: usize = 5_000;

/// `keeps` picks what is on the timeline, and so what the trends and the calibration are of.
pub fn read(projects: &[Project], board: &Board, keeps: &dyn Fn(&Moment) -> bool) -> History {
    let (mut history, mut samples) = (History::default(), vec![]);
    for project in projects {
        let (repo, dirs) = (project.location.open().ok(), project.settings().unwrap_or_default().state_dirs);
        let mut ledgers =
            Ledgers { dirs: &dirs, rows: vec![], lines: HashSet::new(), blobs: HashSet::new(), problems: vec![] };
        ledgers.read_all(project, repo.as_ref());
        history.problems.append(&mut ledgers.problems);
        let mut own = moments(project.index, ledgers.rows, board);
        own.retain(keeps);
        samples
            .extend(self::samples(&own, &repo.map(|repo| reverted(project, &repo, &dirs, &own)).unwrap_or_default()));
        history.timeline.append(&mut own);
    }
    // Of those at one time, the later line of a ledger is the newer.
    history.timeline.reverse();
    history.timeline.sort_by_cached_key(|own| std::cmp::Reverse((own.day, own.at)));
    history.problems.sort();
    history.problems.dedup();
    (history.overall, history.loops) = series(&history.timeline);
    History { calibration: calibration::calibrate(samples), ..history }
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
    fn read_all(&mut self, project: &Project, repo: Option<&Repository>) {
        let worktrees = repo.and_then(|repo| refs::worktrees(repo).ok()).unwrap_or_default();
        let others = worktrees.iter().map(|own| &*own.path).filter(|path| *path != project.location.root);
        let roots = [&*project.location.root].into_iter().chain(others);
        roots
            .filter(|root| !self.dirs.iter().any(|dir| Disk(root).is_linked(dir)))
            .for_each(|root| self.read(&Disk(root), None));
        let Some(repo) = repo else { return };
        for reference in repo.references().into_iter().flatten().flatten() {
            let (Ok(name), Some(tip)) = (reference.name(), reference.target()) else { continue };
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
        let listed = self.dirs.iter().flat_map(|dir| store.list(dir).unwrap_or_default());
        for entry in listed.filter(|entry| ledger::is_ledger(&entry.path)) {
            let text = match entry.kind {
                Kind::File { stamp: Stamp::Blob(id), .. } if !self.blobs.insert(id) => continue,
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

fn moments(repo: RepoIndex, rows: Vec<FullRow>, board: &Board) -> Vec<Moment> {
    let runs: HashMap<_, _> = board.runs.iter().filter(|run| run.repo == repo).map(|run| (run.id(), run)).collect();
    let local = |at: Time| Some(at.with_timezone(&Local).date_naive());
    let mut with_row = HashSet::new();
    let of_row = |own: FullRow| {
        let run = runs.get(&own.row.run).map(|run| Arc::clone(run));
        with_row.extend(run.as_ref().map(|run| run.id().clone()));
        let started = run.as_ref().and_then(|run| run.account.started).or_else(|| time(own.row.run.name()));
        let day = own.row.date.or(started).map(|at| at.date_naive());
        // A ledger mostly gives only the day, and the run's name the hour.
        let at = started
            .filter(|at| own.row.date.is_none_or(|date| (*at - date).num_hours().abs() < 40 && *at > date))
            .or(own.row.date);
        Moment { repo, at, day, what: Happening::Row(own), run }
    };
    let mut all: Vec<_> = rows.into_iter().map(of_row).collect();
    for run in board.runs.iter().rev().filter(|run| run.repo == repo && !with_row.contains(run.id())) {
        let at = run.account.started.unwrap_or(run.changed_at);
        let day = if at.time() == chrono::NaiveTime::MIN { Some(at.date_naive()) } else { local(at) };
        all.push(Moment { repo, at: Some(at), day, what: Happening::Run, run: Some(run.clone()) });
    }
    all.extend(board.repos.get(repo.0).into_iter().flat_map(|own| own.decisions.iter()).map(|made| {
        let run = made.runs.first().and_then(|own| runs.get(&own.id)).map(|run| Arc::clone(run));
        Moment { repo, at: Some(made.at), day: local(made.at), what: Happening::Decision(made.clone()), run }
    }));
    all
}

fn series(timeline: &[Moment]) -> (Series, Vec<Series>) {
    let (mut seen, mut overall) =
        (HashSet::with_capacity(timeline.len()), Series { name: "All loops".into(), ..Series::default() });
    let mut loops: BTreeMap<_, Series> = BTreeMap::new();
    for (at, own) in timeline.iter().enumerate() {
        let Some(id) = own.id().filter(|_| own.decision().is_none()) else { continue };
        let named = || Series { repo: Some(own.repo), name: id.loop_id().into(), ..Series::default() };
        let series = loops.entry((own.repo, id.loop_id().to_ascii_uppercase())).or_insert_with(named);
        if own.row().is_some() && seen.insert((own.repo, id)) {
            series.rows.push(at);
            overall.rows.push(at);
        }
    }
    let finish = |mut own: Series| {
        own.rows.reverse();
        Series { readings: trends::readings(timeline, &own.rows), ..own }
    };
    let mut loops: Vec<_> = loops.into_values().map(finish).collect();
    loops.sort_by_cached_key(|own| own.readings[0].health);
    overall.rows.reverse();
    (overall, loops)
}

/// The runs whose work the base has taken back, and not brought in again.
fn reverted(project: &Project, repo: &Repository, dirs: &StateDirs, moments: &[Moment]) -> HashSet<RunId> {
    let began =
        moments.iter().filter(|own| own.run.is_some() || own.decision().is_some()).filter_map(|own| own.at).min();
    let Some((began, (_, tip))) = began.zip(digest::main_line(project, repo).ok().flatten()) else {
        return HashSet::new();
    };
    let (mut undone, mut runs) = (HashSet::new(), HashSet::new());
    for commit in mainline::walk(repo, tip).take(MOST_SEARCHED).take_while(|own| git::time_of(own.time()) >= began) {
        for target in
            mainline::reverted(repo, &commit).into_iter().filter(|_| !undone.contains(&commit.id())).collect::<Vec<_>>()
        {
            undone.insert(target.id());
            let is_revert = !mainline::reverted(repo, &target).is_empty();
            runs.extend(
                mainline::rationale(repo, dirs, &target).into_iter().filter(|_| !is_revert).flat_map(|own| own.runs),
            );
        }
    }
    runs
}

/// One for each decision on a run's verdict, and one for each run that was merged by other means.
fn samples(moments: &[Moment], reverted: &HashSet<RunId>) -> Vec<Sample> {
    let mut found: HashMap<(&RunId, Option<Fingerprint>), Sample> = HashMap::new();
    let stated = |own: &Moment| own.run.as_ref().and_then(|run| run.score()).or(own.row()?.row.confidence);
    let of_runs = || moments.iter().filter(|own| own.decision().is_none());
    let decided: HashSet<_> = moments
        .iter()
        .filter_map(Moment::decision)
        .filter(|made| calibration::sequel(made).is_some())
        .flat_map(|made| &made.runs)
        .map(|run| &run.id)
        .collect();
    let scores: HashMap<_, _> =
        of_runs().filter_map(|own| Some((own.id().filter(|id| decided.contains(id))?, stated(own)?))).collect();
    let fate = |id: &RunId, sequel| {
        if sequel == Sequel::Approved && reverted.contains(id) { Sequel::Reverted } else { sequel }
    };
    for (made, sequel) in
        moments.iter().filter_map(Moment::decision).filter_map(|made| Some((made, calibration::sequel(made)?)))
    {
        for run in &made.runs {
            let stated = run.confidence.or(scores.get(&run.id).copied());
            found.extend(
                stated.map(|stated| {
                    ((&run.id, run.verdict), Sample { at: made.at, stated, sequel: fate(&run.id, sequel) })
                }),
            );
        }
    }
    for (own, run) in
        of_runs().filter_map(|own| Some((own, own.run.as_ref()?))).filter(|(_, run)| !decided.contains(run.id()))
    {
        let was_merged =
            (run.is_history || reverted.contains(run.id())) && run.outcome().is_some_and(Outcome::claims_pass);
        let sample = |(stated, at)| ((run.id(), None), Sample { at, stated, sequel: fate(run.id(), Sequel::Approved) });
        found.extend(stated(own).zip(own.at).filter(|_| was_merged).map(sample));
    }
    found.into_values().collect()
}

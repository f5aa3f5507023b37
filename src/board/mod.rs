//! Sets what agents claim beside what git and the journal show, and makes of that the `Board`: the
//! runs and gates on show.
//!
//! Looking changes nothing in a repository, and no code under this module starts a program. It
//! writes only in the user's state folder: the cache of transcripts, where the digest began, where
//! the repository now lies, and the migration of an older store.

mod checkout;
mod context;
mod copies;
pub mod digest;
mod driven;
mod focus;
pub mod history;
mod mainline;
mod project;
mod reader;
pub mod schedules;
mod spend;
mod survey;
pub mod watch;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Act, Board, BoardRepo, Decision, ObjectId, RunState};
use crate::rules::child_runs;
use crate::sources::loopstate::RefreshMode;
use driven::DrivenRuns;
pub use focus::{read_for_name, read_for_runs};
pub use project::Project;
use reader::RepoReader;
use spend::SpendSummary;
use survey::Surveyor;

/// A run's folder lies this far below a state folder, as in `_loopstate/<loop>/<run>`.
const RUN_DEPTH: usize = 2;

/// A file that looks half written is read again after this long.
const REREAD_DELAY: Duration = Duration::from_millis(50);

/// Reads the projects once. The console uses [`watch::Watch`] instead, to keep its board current.
pub fn read(projects: &[Project]) -> Board {
    let readers: Vec<_> = projects
        .iter()
        .map(|project| read_project(project, DrivenRuns::default()))
        .collect();
    let board = assemble(&readers);
    // Freeing what was read of ten thousand runs takes a while, and nobody needs to wait for it.
    std::thread::spawn(move || drop(readers));
    board
}

/// Adds the budget and the costs that the transcripts show.
pub fn with_spend(mut board: Board, projects: &[Project]) -> Board {
    SpendSummary::read(projects, &board.runs).add_to(&mut board, projects);
    board
}

/// Reads one project, apart from the runs that `driven_runs` leaves out.
fn read_project(project: &Project, driven_runs: DrivenRuns) -> RepoReader {
    let mut reader = RepoReader::new(project.clone(), RefreshMode::Once, driven_runs);
    let mut surveyor = Surveyor::default();
    // Runs name the branches to survey, and a survey finds more runs, so this takes a few turns.
    loop {
        while let Some(request) = reader.next_survey_request() {
            reader.accept_survey(surveyor.survey(&project.location, &request));
        }
        reader.refresh(None);

        if reader.has_half_written_files() {
            std::thread::sleep(REREAD_DELAY);
            reader.mark_expired();
        } else if reader.is_up_to_date() {
            return reader;
        }
    }
}

/// Makes one board of what the readers have so far.
fn assemble(readers: &[RepoReader]) -> Board {
    let mut board = Board {
        complete: true,
        ..Board::default()
    };
    for reader in readers {
        reader.add_to(&mut board);
    }

    sort_runs(&mut board);
    child_runs::gather_families(&mut board.runs);
    board.gates.sort_by(|left, right| {
        let newest_first = right.raised_at.cmp(&left.raised_at);
        newest_first.then_with(|| left.id.cmp(&right.id))
    });
    board.problems.sort();
    board.problems.dedup();
    board.schedules.sort_by_key(|schedule| schedule.next);
    tell_namesakes_apart(&mut board.repos);
    board
}

/// Gives repositories with the same name their parent folder's too, as in `work/api` and `play/api`.
fn tell_namesakes_apart(repos: &mut [BoardRepo]) {
    let names: Vec<_> = repos.iter().map(|repo| repo.name.clone()).collect();
    for repo in repos {
        if names.iter().filter(|name| **name == repo.name).count() > 1 {
            let parent = repo.root.parent().and_then(Path::file_name);
            repo.name = format!("{}/{}", parent.unwrap_or_default().display(), repo.name);
        }
    }
}

/// Sorts the runs by state, with quiet and ended ones together, and then newest first. It goes by
/// when a run started and not by its last change, so that rows stay put while agents write.
fn sort_runs(board: &mut Board) {
    // The keys lie beside the runs, so that comparing two follows no pointer.
    let mut keyed_runs = Vec::with_capacity(board.runs.len());
    for run in board.runs.drain(..) {
        let group = run.state.min(RunState::Quiet);
        let started = run.claims.started.unwrap_or(run.changed_at);
        keyed_runs.push(((group, Reverse(started)), run));
    }
    keyed_runs.sort_by_key(|(key, _)| *key);
    board
        .runs
        .extend(keyed_runs.into_iter().map(|(_, run)| run));
}

/// Returns the tips that the operator has rolled branches back from. A remote may still hold them,
/// and must not be taken for being ahead.
pub fn rolled_back_tips(decisions: &[Arc<Decision>]) -> Vec<ObjectId> {
    decisions
        .iter()
        .filter(|decision| !decision.undone && matches!(decision.act, Act::Rollback { .. }))
        .filter_map(|decision| decision.commit.clone())
        .collect()
}

//! Reads the board for one run's sake, without the events of the other driven runs.
//!
//! What a run's gate shows depends only on the runs that share a branch with it. Most runs have
//! their branch to themselves. Where one has not, the whole board is read after all.

use std::collections::HashSet;

use super::driven::DrivenRuns;
use super::reader::RepoReader;
use super::{Project, assemble, read, read_project};
use crate::model::{Board, GateKind, Run, RunId, RunState};
use crate::record::events;
use crate::rules::{child_runs, suggestions};

/// Reads a board that is right about these runs and their gates, and may lack other driven runs.
pub fn read_for_runs(project: &Project, runs: &[RunId]) -> Board {
    let file_names: HashSet<_> = runs.iter().map(RunId::file_name).collect();
    let projects = std::slice::from_ref(project);
    read_focused(projects, |file_name| file_names.contains(file_name))
        .unwrap_or_else(|| read(projects))
}

/// Reads a board on which `name` can be looked up. If it is a driven run's id, branch or handle,
/// the board may lack other driven runs. Any other name could be a part of any run's.
pub fn read_for_name(projects: &[Project], name: &str) -> Board {
    // A gate's id is `<kind>/<name>@<version>`, and the version may be left out.
    let name = match name.split_once('/') {
        Some((kind, rest)) if kind.parse::<GateKind>().is_ok() => rest,
        _ => name,
    };
    let name = name.split_once('@').map_or(name, |(name, _version)| name);
    let is_branch = name.starts_with(RunId::BRANCH_PREFIX);
    let is_handle = RunId::may_be_handle(name);
    let handle_ending = format!("-{}", name.to_ascii_lowercase());
    let id_as_file_name = name.replace('/', "-");
    let is_named = |file_name: &str| {
        file_name == id_as_file_name
            || (is_branch && RunId::branch_key(name) == RunId::branch_key(file_name))
            || (is_handle && file_name.ends_with(&handle_ending))
    };
    read_focused(projects, is_named).unwrap_or_else(|| read(projects))
}

/// Leaves out the driven runs whose events files `is_wanted` turns down. Returns `None` if no
/// driven run is wanted, or if one that is left out matters.
fn read_focused(projects: &[Project], is_wanted: impl Fn(&str) -> bool) -> Option<Board> {
    let mut file_names_by_project = Vec::new();
    for project in projects {
        let store = project.store();
        file_names_by_project.push(store.as_ref().map(events::file_names).unwrap_or_default());
    }
    let mut all_file_names = file_names_by_project.iter().flatten();
    if !all_file_names.any(|file_name| is_wanted(file_name)) {
        return None;
    }

    let mut readers = Vec::new();
    for (project, mut left_out) in projects.iter().zip(file_names_by_project) {
        let wanted = left_out.extract_if(|name| is_wanted(name)).collect();
        readers.push(read_project(project, DrivenRuns::only(wanted, left_out)));
    }
    let board = assemble(&readers);

    let runs = board.runs.iter();
    let wanted: Vec<_> = runs
        .filter(|run| is_wanted(&run.id().file_name()))
        .collect();
    let is_enough = !wanted.is_empty() && wanted.iter().all(|run| stands_alone(run, &readers));
    is_enough.then_some(board)
}

/// Returns whether no run that was left out bears on this one, as by having work on its branch.
fn stands_alone(run: &Run, readers: &[RepoReader]) -> bool {
    if run.run_log().is_some_and(|log| log.spec.after.is_some()) {
        return false;
    }
    if run
        .run_log()
        .is_some_and(|log| child_runs::awaited(log).next().is_some())
    {
        return false;
    }
    // Any later run may have closed such a finding. A run at a gate has to be read quickly, and no
    // decision there depends on that.
    if run.state == RunState::Ended && suggestions::has_any(run) {
        return false;
    }
    let mut branches = run.branches_holding_work.iter().chain(&run.work_branch);
    branches.all(|branch| {
        !readers
            .iter()
            .any(|reader| reader.leaves_out_work_on(branch))
    })
}

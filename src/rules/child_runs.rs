//! Ties the runs on the board to their parents and their children.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{
    Attempt, ChildReport, ChildStanding, DrivenState, Ending, Job, MAX_DEPTH, MAX_FAMILY, Parent,
    Run, RunId, RunLog,
};

pub fn parent_of(run: &Run) -> Option<&Parent> {
    run.run_log()?.spec.parent.as_ref()
}

/// The children whose end the run has yet to hear of.
pub fn awaited(log: &RunLog) -> impl Iterator<Item = &RunId> {
    let open = log.standing_attempts().filter(|attempt| attempt.is_open());
    open.filter_map(|attempt| attempt.child.as_ref())
}

/// Gives each of one repository's runs the children that it waits for. A parent's own log has
/// nothing of a child between its start and its end.
pub fn attach_awaited(runs: &mut [Arc<Run>]) {
    let depth = |run: &Run| parent_of(run).map_or(0, |parent| parent.depth);
    let mut parents: Vec<_> = (0..runs.len())
        .filter(|index| {
            let log = runs[*index].run_log();
            log.is_some_and(|log| awaited(log).next().is_some())
        })
        .collect();
    // The deepest come first, so that a child has its own children when its parent takes it.
    parents.sort_by_key(|index| depth(&runs[*index]));
    for index in parents.into_iter().rev() {
        let ids: Vec<_> = runs[index]
            .run_log()
            .into_iter()
            .flat_map(awaited)
            .collect();
        let children = runs.iter().filter(|run| ids.contains(&run.id()));
        let children = children.cloned().collect();
        if let Some(driven) = &mut Arc::make_mut(&mut runs[index]).driven {
            let driven = Arc::make_mut(driven);
            driven.awaited_children = children;
            borrow_output(driven);
        }
    }
}

/// A wait for a child prints nothing, so a run that only waits shows the output of a live child.
fn borrow_output(driven: &mut DrivenState) {
    if driven
        .activity
        .iter()
        .any(|activity| activity.job != Job::Child)
    {
        return;
    }
    let children = driven.awaited_children.iter();
    let mut states = children.filter_map(|child| child.driven.as_ref());
    if let Some(child) = states.find(|child| child.is_live) {
        driven.latest_output = child.latest_output.clone();
    }
}

/// The attempt's child as it is now, if the run still waits for it.
pub fn awaited_child<'a>(run: &'a Run, attempt: &Attempt) -> Option<&'a Run> {
    let id = attempt.child.as_ref()?;
    let mut children = run.driven.as_ref()?.awaited_children.iter();
    children.find(|child| child.id() == id).map(Arc::as_ref)
}

/// What the attempt's child and all below it have spent, if that is known. A report counts calls
/// of unknown cost as nothing, so one that says 0 says nothing.
pub fn child_cost_usd(run: &Run, attempt: &Attempt) -> Option<f64> {
    match awaited_child(run, attempt) {
        Some(child) => family_cost_usd(child),
        None => Some(attempt.child_report()?.cost_usd).filter(|usd| *usd > 0.0),
    }
}

/// What a run's children are known to have spent, if anything.
pub fn childrens_cost_usd(run: &Run) -> Option<f64> {
    let attempts = run.run_log()?.attempts.iter();
    attempts
        .filter_map(|attempt| child_cost_usd(run, attempt))
        .reduce(|sum, usd| sum + usd)
}

/// What a run and its descendants have spent, which is what its cap covers.
pub fn family_cost_usd(run: &Run) -> Option<f64> {
    Some(run.cost_usd? + childrens_cost_usd(run).unwrap_or(0.0))
}

/// The verdict of a child that has passed.
pub fn verdict_if_passed(report: &ChildReport) -> Option<String> {
    match &report.standing {
        ChildStanding::Passed(work) => Some(Ending::Passed(work.reservations.clone()).verdict()),
        _ => None,
    }
}

/// Puts each child below its parent, oldest first. A family stands where the first of its runs
/// stood, so one that has a live run stays at the top.
pub fn gather_families(runs: &mut Vec<Arc<Run>>) {
    let mut children: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        if let Some(parent) = parent_of(run) {
            let siblings = children.entry((run.repo.0, &parent.run)).or_default();
            siblings.push(index);
        }
    }
    if children.is_empty() {
        return;
    }
    let mut parent_indexes = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        if let Some(siblings) = children.get_mut(&(run.repo.0, run.id())) {
            siblings.sort_by_key(|sibling| runs[*sibling].claims.started);
            parent_indexes.extend(siblings.iter().map(|child| (*child, index)));
        }
    }

    let mut is_placed = vec![false; runs.len()];
    let mut ordered = Vec::with_capacity(runs.len());
    let mut to_place = Vec::new();
    for index in 0..runs.len() {
        let line = std::iter::successors(Some(index), |run| parent_indexes.get(run).copied());
        // The run itself comes last, in case damaged files have cut it off from its ancestors.
        to_place.push(index);
        to_place.extend(line.take(MAX_DEPTH as usize + 1).last());
        while let Some(next) = to_place.pop() {
            if is_placed[next] {
                continue;
            }
            is_placed[next] = true;
            let run = &runs[next];
            ordered.push(run.clone());
            if let Some(below) = children.get(&(run.repo.0, run.id())) {
                to_place.extend(below.iter().rev());
            }
        }
    }
    *runs = ordered;
}

/// Says for a run, and then for each ancestor that is a child too, whether a sibling follows it in a
/// list of gathered families. It is empty for a run whose parent is not listed.
pub fn later_siblings(runs: &[Arc<Run>], mut index: usize) -> Vec<bool> {
    let repo = runs[index].repo;
    let mut answers = Vec::new();
    while let Some(parent) = parent_of(&runs[index]) {
        let nearest = index.saturating_sub(MAX_FAMILY)..index;
        let is_parent =
            |other: &usize| runs[*other].repo == repo && *runs[*other].id() == parent.run;
        let Some(parent_index) = nearest.rev().find(is_parent) else {
            break;
        };
        let mut later = runs[index + 1..].iter().map_while(|run| parent_of(run));
        answers.push(later.any(|other| other.run == parent.run));
        index = parent_index;
    }
    answers
}

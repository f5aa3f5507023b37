//! A driven run's measures, items and child runs in JSON.

use serde::Serialize;

use crate::model::{
    Attempt, ChildStanding, Direction, ItemProgress, Measurement, ObjectId, Run, RunLog,
};
use crate::rules::{child_runs, evidence, measure};

/// A benchmark's runs before and after a change.
#[derive(Serialize)]
struct ComparisonJson<'a> {
    node: u32,
    baseline: f64,
    value: f64,
    noise: f64,
    gain: bool,
    baseline_samples: &'a [f64],
    samples: &'a [f64],
}

impl<'a> ComparisonJson<'a> {
    fn of(measurement: &'a Measurement) -> Self {
        Self {
            node: measurement.node,
            baseline: measurement.before.mean(),
            value: measurement.after.mean(),
            noise: measurement.before.noise(),
            gain: measurement.is_gain,
            baseline_samples: &measurement.before.0,
            samples: &measurement.after.0,
        }
    }
}

#[derive(Serialize)]
pub struct TrialJson<'a> {
    #[serde(flatten)]
    comparison: ComparisonJson<'a>,
    pass: u32,
    item: Option<&'a str>,
    kept: bool,
    commit: Option<&'a ObjectId>,
}

impl<'a> TrialJson<'a> {
    /// This round's trials, oldest first.
    pub fn all_of(log: &'a RunLog) -> Vec<Self> {
        let mut trials: Vec<_> = measure::measured_nodes(log)
            .flat_map(|node| measure::trials(log, node.number))
            .collect();
        trials.sort_by_key(|trial| trial.attempt.id);
        let trials = trials.into_iter().map(|trial| Self {
            comparison: ComparisonJson::of(trial.measurement),
            pass: trial.attempt.pass,
            item: item_id(trial.attempt),
            kept: trial.is_kept,
            commit: trial.attempt.landing().map(|landing| &landing.commit),
        });
        trials.collect()
    }
}

/// The finished work against a node's first baseline.
#[derive(Serialize)]
pub struct OverallJson<'a> {
    #[serde(flatten)]
    comparison: ComparisonJson<'a>,
    command: &'a str,
    better: Direction,
    commit: &'a ObjectId,
}

impl<'a> OverallJson<'a> {
    pub fn all_of(log: &'a RunLog) -> Vec<Self> {
        let measured = measure::measured_nodes(log).filter_map(|node| {
            let benchmark = node.measure.as_ref()?;
            let (commit, overall) = evidence::overall_measurement(log, node.number)?;
            Some(Self {
                comparison: ComparisonJson::of(overall),
                command: &benchmark.command,
                better: benchmark.better,
                commit,
            })
        });
        measured.collect()
    }
}

#[derive(Serialize)]
pub struct ItemJson<'a> {
    id: &'a str,
    task: &'a str,
    needs: &'a [String],
    state: String,
    reason: Option<String>,
    commit: Option<&'a ObjectId>,
    child: Option<&'a str>,
}

impl<'a> ItemJson<'a> {
    pub fn of(progress: ItemProgress<'a>) -> Self {
        let latest = progress.latest;
        let landed = latest.filter(|attempt| attempt.has_landed_changes());
        Self {
            id: &progress.item.id,
            task: &progress.item.task,
            needs: &progress.item.needs,
            state: progress.state.to_string(),
            reason: progress.why_set_aside(),
            commit: landed.and_then(|attempt| Some(&attempt.landing()?.commit)),
            child: latest.and_then(|attempt| Some(attempt.child.as_ref()?.as_str())),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ChildState {
    Open,
    Passed,
    Failed,
}

#[derive(Serialize)]
pub struct ChildJson<'a> {
    id: &'a str,
    node: u32,
    item: Option<&'a str>,
    state: ChildState,
    verdict: Option<String>,
    cost_usd: Option<f64>,
}

impl<'a> ChildJson<'a> {
    pub fn all_of(run: &'a Run) -> Vec<Self> {
        let attempts = run
            .run_log()
            .into_iter()
            .flat_map(RunLog::standing_attempts);
        let children = attempts.filter_map(|attempt| {
            let report = attempt.child_report();
            Some(Self {
                id: attempt.child.as_ref()?.as_str(),
                node: attempt.stage.number(),
                item: item_id(attempt),
                state: match report.map(|report| &report.standing) {
                    Some(ChildStanding::Passed(_)) => ChildState::Passed,
                    Some(ChildStanding::Failed(_)) => ChildState::Failed,
                    _ => ChildState::Open,
                },
                verdict: report.and_then(child_runs::verdict_if_passed),
                cost_usd: child_runs::child_cost_usd(run, attempt),
            })
        });
        children.collect()
    }
}

fn item_id(attempt: &Attempt) -> Option<&str> {
    Some(&attempt.item.as_ref()?.id)
}

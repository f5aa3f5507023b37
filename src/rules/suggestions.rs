//! Turns findings into suggested work, and says which of them a run has taken up.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{
    Act, Finding, FindingTag, Fingerprint, ProposedWork, Queue, Run, RunId, RunLog, Settled,
    Severity, Suggestion, Time,
};

/// A finding that names no loop goes to `fix-a-bug`.
const DEFAULT_LOOP: &str = "LOOP-51";

/// Letter case and spacing do not make a finding another one.
pub fn key_of(text: &str) -> Fingerprint {
    let words: Vec<_> = text.split_whitespace().collect();
    Fingerprint::of(words.join(" ").to_lowercase())
}

/// What a run that took a finding up has come to.
#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    /// The run is under way, or waits at a gate.
    Pending(RunId),
    Merged(RunId, Time),
}

/// The runs that may have taken findings up. One has if it was started from the suggestion, or
/// with that very task.
#[derive(Default)]
pub struct Remedies(HashMap<Fingerprint, Vec<Remedy>>);

impl Remedies {
    pub fn of<'a>(runs: impl Iterator<Item = &'a Arc<Run>>) -> Self {
        let mut remedies = Self::default();
        for run in runs {
            if let Some(log) = run.run_log() {
                remedies.add(log, run.has_reached_base);
            }
        }
        remedies
    }

    pub fn add(&mut self, log: &RunLog, has_reached_base: bool) {
        let is_over_without_work =
            log.ending().is_some_and(|ending| ending.is_final()) && !log.has_left_work();
        let remedy = match &log.settlement {
            _ if is_over_without_work => return,
            Some(settlement) if settlement.how == Settled::Merged => {
                Remedy::Merged(log.id.clone(), settlement.at)
            }
            _ if has_reached_base && log.has_left_work() => {
                Remedy::Merged(log.id.clone(), log.changed_at)
            }
            Some(_) => return,
            None => Remedy::Pending(log.id.clone()),
        };
        let task = (!log.spec.task.trim().is_empty()).then(|| key_of(&log.spec.task));
        for key in log.spec.finding.into_iter().chain(task) {
            self.0.entry(key).or_default().push(remedy.clone());
        }
    }

    /// Finds the remedy for a finding, and prefers one that is merged. A merge from before the
    /// finding's run began does not count, since the fault has evidently come back.
    pub fn find(
        &self,
        text: &str,
        work: Option<&ProposedWork>,
        found_by: &RunId,
        since: Time,
    ) -> Option<&Remedy> {
        let task = work.and_then(|work| work.task.as_deref());
        let keys = [Some(text), task].into_iter().flatten().map(key_of);
        keys.filter_map(|key| self.0.get(&key))
            .flatten()
            .filter(|remedy| match remedy {
                Remedy::Pending(run) => run != found_by,
                Remedy::Merged(run, at) => run != found_by && *at >= since,
            })
            .max_by_key(|remedy| matches!(remedy, Remedy::Merged(..)))
    }

    fn for_finding(&self, finding: &Finding, run: &Run) -> Option<&Remedy> {
        self.find(&finding.text, finding.work.as_deref(), run.id(), began(run))
    }

    /// Returns the run with those findings closed whose remedies are merged, if it has any.
    pub fn close_findings(&self, run: &Run) -> Option<Run> {
        let mut claims = None;
        for (index, finding) in run.claims.findings.iter().enumerate() {
            if finding.open
                && is_suggested(finding, run)
                && let Some(Remedy::Merged(by, _)) = self.for_finding(finding, run)
            {
                let claims = claims.get_or_insert_with(|| (*run.claims).clone());
                claims.findings[index] = Arc::new(Finding {
                    open: false,
                    status: Some(format!("fixed by {by}")),
                    ..Finding::clone(finding)
                });
            }
        }
        Some(Run {
            claims: claims?.into(),
            ..run.clone()
        })
    }
}

fn began(run: &Run) -> Time {
    run.claims.started.unwrap_or(run.changed_at)
}

/// Whether loopdeck has seen the run's work reach the base. The rest of a repository's history may
/// be years old, and its findings long since mended.
fn was_merged(run: &Run) -> bool {
    match run.run_log() {
        Some(log) => run.has_reached_base && log.has_left_work(),
        None => {
            let mut decisions = run.decisions.iter();
            decisions
                .any(|decision| matches!(decision.act, Act::Approve { .. }) && !decision.undone)
        }
    }
}

/// Whether the finding calls for work of its own, if it is open.
fn is_suggested(finding: &Finding, run: &Run) -> bool {
    if finding.text.is_empty() {
        return false;
    }
    if finding.work.is_some() {
        let was_rejected = run.run_log().and_then(RunLog::settled) == Some(Settled::Rejected);
        return run.verdict.is_some() && !was_rejected;
    }
    // No change of the code lifts a limit of this machine.
    was_merged(run) && finding.tag != Some(FindingTag::EnvLimit)
}

/// Whether another run could close one of this run's findings.
pub fn has_any(run: &Run) -> bool {
    run.open_findings()
        .any(|finding| is_suggested(finding, run))
}

/// Lists the work that the runs' findings call for, and that no run or item has taken up. What the
/// latest triage has ranked comes first, and the rest follows by severity.
pub fn list<'a>(
    runs: impl Iterator<Item = &'a Arc<Run>>,
    remedies: &Remedies,
    queue: &Queue,
) -> Vec<Suggestion> {
    let mut runs: Vec<_> = runs
        .filter(|run| run.verdict.is_some() && (run.driven.is_some() || !run.decisions.is_empty()))
        .collect();
    runs.sort_by_key(|run| Reverse(began(run)));

    let mut passed_over: HashSet<_> = queue.declined.iter().copied().collect();
    for item in queue.items.iter().filter(|item| item.run().is_none()) {
        passed_over.extend(item.request.finding);
        passed_over.insert(key_of(&item.request.task));
    }

    let mut ranked = Vec::new();
    for (age, run) in runs.into_iter().enumerate() {
        // A later run of a loop that remembers has the last word on what an earlier one found.
        let remembers = run.run_log().is_some_and(|log| log.definition().remembers);
        for finding in &run.claims.findings {
            if !finding.open && remembers {
                passed_over.insert(key_of(&finding.text));
            }
            if !finding.open || !is_suggested(finding, run) {
                continue;
            }
            let suggestion = suggestion(finding, run);
            let task_key = key_of(&suggestion.task);
            let is_new = !passed_over.contains(&suggestion.key) && !passed_over.contains(&task_key);
            passed_over.extend([suggestion.key, task_key]);
            if is_new && remedies.for_finding(finding, run).is_none() {
                ranked.push((rank(finding, age), suggestion));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
        .into_iter()
        .map(|(_, suggestion)| suggestion)
        .collect()
}

/// The order of suggestions. A rank only compares the findings of one run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Stated { age: usize, rank: u32 },
    Proposed(Severity),
    LeftOpen(Severity),
}

fn rank(finding: &Finding, age: usize) -> Rank {
    let severity = finding.severity.unwrap_or(Severity::Low);
    match finding.work.as_ref().map(|work| work.rank) {
        Some(Some(rank)) => Rank::Stated { age, rank },
        Some(None) => Rank::Proposed(severity),
        None => Rank::LeftOpen(severity),
    }
}

fn suggestion(finding: &Finding, run: &Run) -> Suggestion {
    let work = finding.work.as_deref();
    let task = work.and_then(|work| work.task.clone());
    let loop_name = work.and_then(|work| work.loop_name.clone());
    Suggestion {
        key: key_of(&finding.text),
        loop_name: loop_name.unwrap_or_else(|| DEFAULT_LOOP.into()),
        task: task.unwrap_or_else(|| match &finding.location {
            Some(location) => format!("{}\n\nIt is at {location}.", finding.text),
            None => finding.text.clone(),
        }),
        severity: finding.severity,
        finding: finding.text.clone(),
        location: finding.location.clone(),
        found_by: run.id().clone(),
    }
}

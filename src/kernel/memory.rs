//! Tells a loop that remembers what its earlier runs found, and what has become of that.

use std::collections::HashSet;

use super::RepoContext;
use crate::model::{ReportedFinding, RunLog, TrackedFinding};
use crate::record::events::{self, EventFile};
use crate::record::journal::Journal;
use crate::record::{RepoStore, queue};
use crate::rules::findings;
use crate::rules::suggestions::{Remedies, Remedy, key_of};

/// How many earlier runs the makers of a loop that remembers are told of.
const REMEMBERED_RUNS: usize = 30;

pub struct RememberedFinding {
    pub finding: TrackedFinding,
    /// What has become of it, in words for the agent.
    pub fate: String,
}

/// An agent may name an earlier run's finding by its id alone. This gives such a report the
/// finding's words, so that it can be understood without that run.
pub fn spell_out(reports: &mut [ReportedFinding], log: &RunLog, remembered: &[RememberedFinding]) {
    let of_this_run = findings::track(log);
    for report in reports.iter_mut().filter(|report| report.text.is_empty()) {
        let is_named = |finding: &TrackedFinding| report.id.as_ref() == Some(&finding.id);
        let earlier = remembered.iter().find(|seen| is_named(&seen.finding));
        if let Some(RememberedFinding { finding, .. }) = earlier
            && !of_this_run.iter().any(is_named)
        {
            report.text = finding.text.clone();
            report.severity = report.severity.or(finding.severity);
            report.location = report.location.take().or(finding.location.clone());
        }
    }
}

/// Returns what the loop's earlier runs found, newest first and each once, if the loop remembers.
pub fn recall(context: &RepoContext, store: &RepoStore, log: &RunLog) -> Vec<RememberedFinding> {
    if !log.definition().remembers {
        return vec![];
    }
    let journal = Journal::read_outline(store, None);
    let started_before = journal.runs_started_before(&log.id);
    let earlier_runs: Vec<_> = events::runs_of_loop(store, started_before, log.id.loop_id())
        .take(REMEMBERED_RUNS)
        .collect();
    let Some(oldest) = earlier_runs.last() else {
        return vec![];
    };

    let mut remedies = Remedies::default();
    for id in journal
        .started_runs()
        .iter()
        .skip_while(|id| **id != oldest.id)
    {
        if let Some(later) = EventFile::read(store, id).log() {
            remedies.add(later, context.has_merged(later));
        }
    }
    let queue = queue::read(&store.queue_path()).unwrap_or_default();

    let mut seen = HashSet::new();
    let mut remembered = Vec::new();
    for earlier in &earlier_runs {
        for finding in findings::track(earlier) {
            let key = key_of(&finding.text);
            if finding.text.is_empty() || !seen.insert(key) {
                continue;
            }
            let work = finding.work.as_ref();
            let mut waiting = queue.items.iter().filter(|item| item.run().is_none());
            let fate = match remedies.find(&finding.text, work, &earlier.id, earlier.started) {
                _ if !finding.is_open() => finding.status.to_string(),
                Some(Remedy::Merged(run, _)) => format!("fixed by {run}, which is merged"),
                Some(Remedy::Pending(run)) => format!("open, and {run} is seeing to it"),
                None if queue.declined.contains(&key) => {
                    "open, and the operator wants no work on it".into()
                }
                None if waiting.any(|item| item.request.finding == Some(key)) => {
                    "open, and queued".into()
                }
                None => finding.status.to_string(),
            };
            remembered.push(RememberedFinding { finding, fate });
        }
    }
    remembered
}

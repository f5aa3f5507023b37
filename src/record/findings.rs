//! A driven run's findings, followed from the answer that raised each to the one that closed it.

use std::collections::HashMap;

use crate::model::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Tracked {
    pub id: String,
    pub severity: Option<Severity>,
    pub status: FindingStatus,
    pub text: String,
    pub location: Option<String>,
    pub domain: Option<String>,
    pub stage: Stage,
    pub raised_at: Time,
    /// When it was closed, and by the attempt at which position.
    pub closed: Option<(Time, usize)>,
    /// It was last raised by a reviewer's objection, which that node's landing answers.
    is_objection: bool,
}

impl Tracked {
    pub fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }
}

#[derive(Default)]
struct Tracker {
    all: Vec<Tracked>,
    by_id: HashMap<String, usize>,
    by_text: HashMap<String, usize>,
}

/// One answer's place in the run.
struct Sighting<'a> {
    own: &'a Try,
    position: usize,
    at: Time,
    is_objection: bool,
}

/// In the order in which they were raised.
pub fn track(drive: &Drive) -> Vec<Tracked> {
    let mut tracker = Tracker::default();
    for (position, own) in drive.tries.iter().enumerate().filter(|(_, own)| !own.is_rolled_back) {
        let mut at = drive.started;
        for (call, end) in own.calls.iter().filter_map(|call| Some((call, call.end.as_ref()?))) {
            at = call.began + chrono::TimeDelta::milliseconds(end.millis as i64);
            let (reported, is_objection) = match &end.reply {
                Reply::Answer(answer) => (&answer.findings, false),
                Reply::Review(review) => (&review.findings, review.verdict != ReviewVerdict::Pass),
                _ => continue,
            };
            reported.iter().for_each(|finding| tracker.take(finding, &Sighting { own, position, at, is_objection }));
        }
        if own.landing().is_some() {
            for known in tracker.all.iter_mut().filter(|known| known.is_objection && known.stage == own.stage) {
                if known.is_open() {
                    (known.status, known.closed) = (FindingStatus::Fixed, Some((at, position)));
                }
            }
        }
    }
    tracker.all
}

impl Tracker {
    fn take(&mut self, finding: &Reported, seen: &Sighting) {
        // A fix that was thrown away fixes nothing.
        let is_lost = seen.own.is_discarded && finding.status == FindingStatus::Fixed;
        let status = if is_lost { FindingStatus::Open } else { finding.status };
        let at = self.find(finding, seen).unwrap_or_else(|| self.add(finding, seen));
        let known = &mut self.all[at];
        if known.status != status {
            known.closed = (status != FindingStatus::Open).then_some((seen.at, seen.position));
        }
        // Rating a finding lower is no way to be rid of it.
        known.severity = known.severity.into_iter().chain(finding.severity).min();
        known.location = finding.location.clone().or(known.location.take());
        known.status = status;
        if status == FindingStatus::Open && !is_lost && known.stage == seen.own.stage && !seen.is_objection {
            known.is_objection = false;
        }
    }

    /// Two nodes may each call a finding of their own `F-1`, and one must not close the other's.
    fn find(&self, finding: &Reported, seen: &Sighting) -> Option<usize> {
        let Some(id) = &finding.id else { return self.by_text.get(&finding.text).copied() };
        let is_same = |at: &usize| {
            let known = &self.all[*at];
            let is_news = finding.status == FindingStatus::Open || seen.own.in_lane;
            known.stage == seen.own.stage || finding.text.is_empty() || finding.text == known.text || !is_news
        };
        self.by_id.get(&set_apart(id, seen.own.stage)).or(self.by_id.get(id).filter(|at| is_same(at))).copied()
    }

    fn add(&mut self, finding: &Reported, seen: &Sighting) -> usize {
        let unnamed =
            || (self.all.len() + 1..).map(|number| format!("U-{number}")).find(|id| !self.by_id.contains_key(id));
        let id = match &finding.id {
            Some(id) if self.by_id.contains_key(id) => set_apart(id, seen.own.stage),
            id => id.clone().or_else(unnamed).unwrap_or_default(),
        };
        self.by_id.insert(id.clone(), self.all.len());
        self.by_text.insert(finding.text.clone(), self.all.len());
        self.all.push(Tracked {
            id,
            severity: None,
            status: FindingStatus::Open,
            text: finding.text.clone(),
            location: None,
            domain: finding.domain.clone(),
            stage: seen.own.stage,
            raised_at: seen.at,
            closed: None,
            is_objection: seen.is_objection,
        });
        self.all.len() - 1
    }
}

fn set_apart(id: &str, stage: Stage) -> String {
    format!("{id}-n{}", stage.unwrap_or(0))
}

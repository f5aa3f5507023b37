//! Lets a halted, driven run go on without one of its findings, which stays open.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, NotePrompt, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::{gate, names, steer};
use crate::board::Project;
use crate::model::{Act, Ending, Finding, Gate, GateSubject, Run, list_some};
use crate::pages::run::Detail;
use crate::pages::{self, Page, Role, span};
use crate::rules::findings;
use crate::{Error, Result, clock};

#[derive(Debug)]
pub(super) struct DeferFinding {
    gate: Arc<Gate>,
    finding_id: String,
}

impl DeferFinding {
    /// `typed_id` may be empty if only one finding can be deferred.
    pub(super) fn prepare(project: &Project, gate: &Arc<Gate>, typed_id: &str) -> Result<Self> {
        let finding_id = choose_finding(gate, typed_id)?.to_owned();
        steer::require_ready(project, &gate.runs[0])?;
        Ok(Self {
            gate: gate.clone(),
            finding_id,
        })
    }
}

impl PlannedAction for DeferFinding {
    fn question(&self) -> String {
        let run = names::of_gate(&self.gate);
        format!("Defer {}, and let {run} go on?", self.finding_id)
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Required("Why can it wait?")
    }

    fn fill_page(&self, page: &mut Page) {
        let run = &self.gate.runs[0];
        let effect = "It stays open and in the merge brief. No agent works on it, and no objection \
                      to it holds up a node.";
        page.line([span(effect, Role::Text)]);
        page.gap();
        for finding in run.open_findings() {
            if finding.id.as_ref() == Some(&self.finding_id) {
                pages::run::finding(page, finding, Detail::Full);
            }
        }
        page.gap();
        pages::run::verdict(page, run, clock::now());
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let finding = self.finding_id.clone();
        let summary = format!("Deferred {finding}");
        gate::let_run_go_on(&session, &self.gate, Act::Defer { finding }, &summary)
    }
}

/// Returns the findings that can be deferred at a gate, with those of the halted node first.
pub fn deferrable(gate: &Gate) -> Vec<&Finding> {
    if gate.subject == GateSubject::Halt
        && let Some(run) = gate.runs.first()
        && let Some(log) = run.run_log()
        && let Some(Ending::Halted { stage, .. }) = log.ending()
    {
        let mut tracked = findings::track(log);
        tracked.retain(|finding| finding.is_open() && !finding.is_waived());
        tracked.sort_by_key(|finding| finding.stage != *stage);
        tracked
            .iter()
            .filter_map(|finding| open_finding(run, &finding.id))
            .collect()
    } else {
        vec![]
    }
}

fn open_finding<'r>(run: &'r Run, id: &str) -> Option<&'r Finding> {
    run.open_findings()
        .find(|finding| finding.id.as_deref() == Some(id))
}

/// Returns the id of the finding that the operator means.
fn choose_finding<'g>(gate: &'g Gate, typed_id: &str) -> Result<&'g str> {
    let ids: Vec<_> = deferrable(gate)
        .iter()
        .filter_map(|finding| finding.id.as_deref())
        .collect();
    if let Some(id) = ids.iter().find(|id| id.eq_ignore_ascii_case(typed_id)) {
        return Ok(id);
    }
    match ids[..] {
        [only] if typed_id.is_empty() => Ok(only),
        [] => {
            let cause = format!("{} has no finding to defer", gate.name());
            let hint = "only an open finding of a halted, driven run can be deferred";
            Err(Error::new(cause).hint(hint))
        }
        _ => Err(Error::new("name the finding to defer")
            .hint(format!("the open ones are {}", list_some(&ids)))),
    }
}

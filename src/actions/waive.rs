//! Lets a halted run go on without something: a finding is deferred, or a limit of its environment accepted.

use std::sync::Arc;

use super::{Done, Handover, Note, Session, Work, gate, steer};
use crate::board::Project;
use crate::model::{Act, Ending, EnvironmentLimit, Finding, Gate, GateSubject, list_some};
use crate::pages::run::{self, Detail};
use crate::pages::{Page, Role, evidence, span};
use crate::rules::findings;
use crate::{Error, Result};

/// The findings that can be deferred at a gate, those of the halted node first.
pub fn deferrable(gate: &Gate) -> Vec<&Finding> {
    let Some((run, drive)) = gate.runs.first().and_then(|run| Some((run, run.drive()?))) else {
        return vec![];
    };
    let Some(Ending::Halted { stage, .. }) =
        drive.ending().filter(|_| gate.subject == GateSubject::Halt)
    else {
        return vec![];
    };
    let mut open: Vec<_> = findings::track(drive)
        .into_iter()
        .filter(|own| own.is_open() && !own.is_waived())
        .collect();
    open.sort_by_key(|own| own.stage != *stage);
    open.iter()
        .filter_map(|own| {
            run.open_findings()
                .find(|shown| shown.id.as_ref() == Some(&own.id))
        })
        .collect()
}

/// `name` may be empty where there is only one.
pub(super) fn plan_deferral(
    project: &Project,
    gate: &Arc<Gate>,
    name: &str,
) -> Result<(String, Note, Work)> {
    let ids: Vec<_> = deferrable(gate)
        .iter()
        .filter_map(|own| own.id.as_deref())
        .collect();
    let id = match ids
        .iter()
        .find(|id| id.eq_ignore_ascii_case(name) || (name.is_empty() && ids.len() == 1))
    {
        Some(id) => *id,
        None if ids.is_empty() => {
            return Err(
                Error::new(format!("{} has no finding to defer", gate.name()))
                    .hint("only an open finding of a halted, driven run can be deferred"),
            );
        }
        None => {
            return Err(Error::new("name the finding to defer")
                .hint(format!("the open ones are {}", list_some(&ids))));
        }
    };
    steer::require_ready(project, &gate.runs[0])?;
    let question = format!("Defer {id}, and let {} go on?", gate.name());
    Ok((
        question,
        Note::Required("Why can it wait?"),
        Work::Waive(gate.clone(), Act::Defer { finding: id.into() }),
    ))
}

pub(super) fn plan_acceptance(
    project: &Project,
    gate: &Arc<Gate>,
    limit: &EnvironmentLimit,
) -> Result<(String, Note, Work)> {
    steer::require_ready(project, &gate.runs[0])?;
    let note = match (&limit.instead, &limit.command) {
        (None, None) => Note::Required("How will it be verified instead?"),
        _ => Note::NotAsked,
    };
    let act = Act::Accept {
        limit: limit.clone().into(),
    };
    Ok((
        format!("Accept that limit, and let {} go on?", gate.name()),
        note,
        Work::Waive(gate.clone(), act),
    ))
}

pub(super) fn page(page: &mut Page, gate: &Gate, act: &Act) {
    match act {
        Act::Accept { limit } => {
            let runs = if limit.command.is_some() {
                " The command runs as you, outside any sandbox."
            } else {
                ""
            };
            page.line([span(
                format!("The limit stays in the merge brief, and a pass is a qualified one.{runs}"),
                Role::Text,
            )]);
            page.gap();
            evidence::limit(page, limit);
        }
        Act::Defer { finding } => {
            page.line([span(
                "It stays open and in the merge brief. No agent works on it, and no objection to it holds up a node.",
                Role::Text,
            )]);
            page.gap();
            let named = gate.runs[0]
                .open_findings()
                .filter(|own| own.id.as_ref() == Some(finding));
            named.for_each(|own| run::finding(page, own, Detail::Full));
        }
        _ => {}
    }
    page.gap();
    run::verdict(page, &gate.runs[0], crate::clock::now());
}

pub(super) fn carry_out(session: &Session, gate: &Gate, act: Act) -> Result<Done> {
    gate::recheck(session, gate)?;
    let lock = steer::lock(session, &gate.runs[0])?;
    let done = if let Act::Defer { finding } = &act {
        format!("Deferred {finding}")
    } else {
        "Accepted the limit".into()
    };
    session.record(&gate::decision(session, gate, act), || Ok(()))?;
    Ok(Done {
        message: format!("{done}, and {} goes on.", gate.name()),
        then: Some(Handover::Drive(lock)),
    })
}

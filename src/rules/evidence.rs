//! What loopdeck itself saw of the very work that a gate shows: checks and reviews.

use crate::model::*;

/// Fills in the gate's checks and reviews, and flags what failed or is missing.
pub fn add(gate: &mut Gate, asked_for: &[Checked]) {
    let Some(tip) = gate.work().map(|work| work.tip.clone()) else { return };
    let of_run = |own: &Try| {
        let at = own.calls.last().map(|call| call.began).unwrap_or_default();
        own.exits(Job::Check).map(|exit| Checked { at, commit: tip.clone(), exit: exit.clone() }).collect::<Vec<_>>()
    };
    let vouching =
        gate.runs.iter().filter_map(|run| run.drive()).find_map(|drive| Some((drive, vouching(drive, &tip)?)));
    let mut checks = vouching.map(|(_, own)| of_run(own)).unwrap_or_default();
    for checked in asked_for.iter().filter(|checked| checked.commit == tip) {
        checks.retain(|earlier| earlier.exit.command != checked.exit.command);
        checks.push(checked.clone());
    }
    let reviews = match vouching {
        Some((drive, own)) => reviews(drive, own, gate.merge()),
        None if gate.runs.iter().any(|run| run.driven.is_some()) => Err(format!("no review covers {}", tip.short())),
        None => Err("no review ran, other than any that the runs report".into()),
    };
    let mut flags: Vec<_> = (checks.iter().filter(|checked| !checked.exit.has_passed()))
        .map(|checked| (FlagKind::CheckFailed, format!("the check {} at {}", checked.exit.headline(), tip.short())))
        .collect();
    if let Some(merge) = gate.merge() {
        flags.extend(
            gate.runs.iter().filter_map(|run| unapproved(run.drive()?, merge)).map(|text| (FlagKind::Unapproved, text)),
        );
        flags.extend(reviews.clone().err().map(|text| (FlagKind::NoReview, text)));
        flags.extend(checks.is_empty().then(|| (FlagKind::NoCheck, format!("no check ran at {}", tip.short()))));
        let has_passed = !checks.is_empty() && checks.iter().all(|checked| checked.exit.has_passed());
        if let Some((says, rest)) = gate.reason.rsplit_once(" · ").filter(|_| has_passed) {
            gate.reason = format!("{says} · check passed · {rest}");
        }
    }
    gate.flags.extend(flags.into_iter().map(|(kind, text)| Flag { kind, text }));
    gate.flags.sort_by_key(|flag| flag.kind);
    (gate.checks, gate.reviews) = (checks, reviews.ok());
}

/// An agent may commit by itself and then ask for a person. A stop or a rollback must not bury that.
fn unapproved(drive: &Drive, merge: &Merge) -> Option<String> {
    let is_built_on = |head: &ObjectId| {
        *head != merge.tip
            && (*head == drive.terms.start.commit || merge.commits.iter().any(|commit| commit.id == *head))
    };
    let unfinished = drive.tries.iter().filter(|own| own.stage.is_some_and(|node| !drive.finished.contains(&node)));
    let mut waiting =
        unfinished.filter(|own| !own.is_approved && !own.is_discarded && own.head.as_ref().is_some_and(is_built_on));
    let (stage, need) = waiting.find_map(|own| Some((own.stage, own.need()?)))?;
    Some(format!("{} asked for {} approval and never got it: {}", stage_name(stage), need.class.word(), need.why))
}

/// The attempt whose checks were of the work at `tip`.
fn vouching<'a>(drive: &'a Drive, tip: &ObjectId) -> Option<&'a Try> {
    let closing = drive.closing.as_ref().filter(|closing| closing.pending.as_ref().unwrap_or(&closing.tip) == tip)?;
    match &closing.ending {
        Ending::Passed(_) | Ending::Failed(_) => drive.latest(None),
        Ending::Asks(Approval { node, is_before: false, .. }) => drive.latest(Some(*node)),
        _ => None,
    }
}

/// What the reviews came to, or why they do not cover the work.
fn reviews(drive: &Drive, own: &Try, merge: Option<&Merge>) -> Result<String, String> {
    let reviewer = drive.terms.reviewer.as_deref().unwrap_or_default();
    if own.stage.is_some() {
        let evidence =
            own.reviews().next_back().map(|review| review.evidence.join("; ")).filter(|said| !said.is_empty());
        return Ok(format!("a fresh {reviewer} passed it: {}", evidence.unwrap_or("no evidence was given".into())));
    }
    let silent = drive.landed().find(|own| own.reviews().next_back().is_some_and(Review::is_silent));
    let is_built_on_more =
        merge.is_some_and(|merge| merge.commits.iter().any(|commit| commit.id == drive.terms.start.commit));
    let objections = drive.standing().filter_map(Try::failure).filter(|failure| failure.is_objection).count();
    let after = if objections > 0 { format!(", after {}", count(objections, "objection")) } else { String::new() };
    match (drive.definition().agent_nodes(), silent) {
        (0, _) => Err("no review ran, since the loop is made only of commands".into()),
        (_, Some(own)) => Err(format!("{} passed two reviews, and neither gave any evidence", stage_name(own.stage))),
        _ if is_built_on_more => {
            Err(format!("no review covers the commits of {}, from which the run started", drive.terms.start.from))
        }
        (1, _) => Ok(format!("a fresh reviewer ({reviewer}) passed its one agent node{after}")),
        (nodes, _) => Ok(format!("fresh reviewers ({reviewer}) passed all {nodes} agent nodes{after}")),
    }
}

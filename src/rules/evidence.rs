//! What loopdeck itself saw of the very work that a gate shows, and what it saw only of older work.

use std::sync::Arc;

use super::contract;
use crate::model::Stage;
use crate::model::{
    Act, Attempt, Audit, CheckRecord, CheckResult, CriterionState, Decision, Ending, Evidence,
    Flag, FlagKind, Gate, Merge, ObjectId, Review, ReviewVerdict, RunLog, StepApproval, Weakening,
    count, list_some, truncate,
};

/// Fills in the gate's evidence, and flags what failed or is missing.
pub fn add(gate: &mut Gate, asked_for: &[CheckRecord], decisions: &[Arc<Decision>]) {
    let Some(work) = gate.work().cloned() else {
        return;
    };
    let drives = || gate.runs.iter().filter_map(|run| run.drive());
    let vouching = drives()
        .find_map(|drive| Some((drive, vouching(drive).filter(|(at, _)| **at == work.tip)?.1)));
    let (checks, stale_checks) = checks(gate, &work, asked_for);
    let older = || drives().find_map(|drive| Some((drive, self::vouching(drive)?)));
    let reviews = match vouching {
        Some((drive, own)) => reviews(drive, own, gate.merge())
            .map(|said| format!("{said}, up to {}", work.tip.short())),
        None if drives().next().is_some() => {
            let stale = older().and_then(|(drive, (at, own))| {
                Some(format!(
                    "; stale: {}, up to {}",
                    reviews(drive, own, None).ok()?,
                    at.short()
                ))
            });
            Err(format!(
                "no review covers {}{}",
                work.tip.short(),
                stale.unwrap_or_default()
            ))
        }
        None => Err("no review ran, other than any that the runs report".into()),
    };
    let tested = |drive: &RunLog| {
        vouching
            .filter(|(own, _)| own.id == drive.id)
            .map(|(_, own)| own)
    };
    let contract: Vec<_> = drives()
        .flat_map(|drive| contract::assess(drive, tested(drive)))
        .collect();
    let audit = with_kept(gate);
    let mut flags: Vec<_> = (checks.iter().filter(|checked| !checked.exit.has_passed()))
        .map(|own| {
            (
                FlagKind::CheckFailed,
                format!("the check {} at {}", own.exit.headline(), work.tip.short()),
            )
        })
        .collect();
    let unmet: Vec<_> = contract
        .iter()
        .filter(|own| own.state == CriterionState::Unmet)
        .map(|own| &*own.criterion.id)
        .collect();
    flags.extend((!unmet.is_empty()).then(|| {
        (
            FlagKind::UnmetCriterion,
            format!("the contract is unmet in {}", list_some(&unmet)),
        )
    }));
    let grave: Vec<_> = audit
        .weakened
        .iter()
        .filter(|own| own.is_grave())
        .map(Weakening::place)
        .collect();
    flags.extend((!grave.is_empty()).then(|| {
        (
            FlagKind::WeakenedTest,
            format!("it weakens the tests at {}", list_some(&grave)),
        )
    }));
    if let Some(merge) = gate.merge() {
        flags.extend(
            drives()
                .filter_map(|drive| unapproved(drive, merge))
                .map(|text| (FlagKind::Unapproved, text)),
        );
        flags.extend(reviews.clone().err().map(|text| (FlagKind::NoReview, text)));
        let beside = vouching
            .filter(|(_, own)| !own.ignored_files.is_empty())
            .map(|(_, own)| {
                format!(
                    " alone: the run's had ignored files that the commit lacks, such as {}",
                    list_some(&own.ignored_files)
                )
            });
        let unchecked = format!(
            "no check ran at {}{}",
            work.tip.short(),
            beside.unwrap_or_default()
        );
        flags.extend(checks.is_empty().then_some((FlagKind::NoCheck, unchecked)));
        let is_its = |made: &&Arc<Decision>| {
            matches!(made.act, Act::Propose { .. }) && made.branch.as_deref() == Some(&merge.branch)
        };
        gate.proposal = decisions.iter().rfind(is_its).cloned();
        let has_passed =
            !checks.is_empty() && checks.iter().all(|checked| checked.exit.has_passed());
        if let Some((says, rest)) = gate.reason.rsplit_once(" · ").filter(|_| has_passed) {
            gate.reason = format!("{says} · check passed · {rest}");
        }
        gate.reason.insert_str(
            0,
            if gate.is_in_review() {
                "in review · "
            } else {
                ""
            },
        );
    }
    gate.flags
        .extend(flags.into_iter().map(|(kind, text)| Flag { kind, text }));
    gate.flags.sort_by_key(|flag| flag.kind);
    gate.evidence = Evidence {
        checks,
        stale_checks,
        reviews: reviews.ok(),
        contract,
        audit,
    };
}

/// The latest result of each command: those at the tip, and those only at an older commit of the branch.
fn checks(
    gate: &Gate,
    work: &Merge,
    asked_for: &[CheckRecord],
) -> (Vec<CheckRecord>, Vec<CheckRecord>) {
    let of_run = |(commit, own): (&ObjectId, &Attempt)| {
        let at = own.calls.last().map(|call| call.began).unwrap_or_default();
        let checked = |tested: CheckResult| CheckRecord {
            at,
            commit: commit.clone(),
            exit: tested.exit.clone(),
        };
        // A pass that may owe something to files outside the commit says nothing of the commit.
        let tells =
            |tested: &CheckResult| own.ignored_files.is_empty() || !tested.exit.has_passed();
        own.checks()
            .into_iter()
            .filter(tells)
            .map(checked)
            .collect::<Vec<_>>()
    };
    let by_runs = gate
        .runs
        .iter()
        .filter_map(|run| vouching(run.drive()?))
        .flat_map(of_run);
    let is_on_branch = |own: &CheckRecord| {
        own.commit == work.tip || work.commits.iter().any(|commit| commit.id == own.commit)
    };
    let mut all: Vec<_> = by_runs
        .filter(is_on_branch)
        .chain(asked_for.iter().filter(|own| is_on_branch(own)).cloned())
        .collect();
    all.sort_by_key(|own| (own.commit == work.tip, own.at));
    let is_last = |(at, own): &(usize, &CheckRecord)| {
        all[at + 1..]
            .iter()
            .all(|later| later.exit.command != own.exit.command)
    };
    all.iter()
        .enumerate()
        .filter(is_last)
        .map(|(_, own)| own.clone())
        .partition(|own| own.commit == work.tip)
}

/// A test that one node adds and a later one weakens is new to the base, so the branch's diff cannot show that.
fn with_kept(gate: &Gate) -> Arc<Audit> {
    let (known, drives) = (
        &gate.evidence.audit,
        gate.runs.iter().filter_map(|run| run.drive()),
    );
    let waiting = |drive: &'_ RunLog| match drive.ending() {
        Some(Ending::Halted { stage, .. }) => drive
            .latest_attempt(*stage)
            .map(|own| own.weakened().to_vec()),
        Some(Ending::Asks(asked)) => drive
            .latest_attempt(Stage::Node(asked.node))
            .map(|own| own.weakened().to_vec()),
        _ => None,
    };
    let kept = drives.flat_map(|drive| {
        drive
            .weakened()
            .cloned()
            .chain(waiting(drive).unwrap_or_default())
            .collect::<Vec<_>>()
    });
    let others: Vec<_> = kept
        .filter(|own| {
            !known
                .weakened
                .iter()
                .any(|other| (&other.file, other.kind) == (&own.file, own.kind))
        })
        .collect();
    if others.is_empty() {
        return known.clone();
    }
    let mut audit = Audit::clone(known);
    audit.weakened.extend(others);
    audit
        .weakened
        .sort_by_key(|own| std::cmp::Reverse(own.rating));
    audit.into()
}

/// An agent may commit by itself and then ask for a person. A stop or a rollback must not bury that.
fn unapproved(drive: &RunLog, merge: &Merge) -> Option<String> {
    let is_built_on = |head: &ObjectId| {
        *head != merge.tip
            && (*head == drive.spec.start.commit
                || merge.commits.iter().any(|commit| commit.id == *head))
    };
    let unfinished = drive.attempts.iter().filter(|own| {
        own.stage
            .node()
            .is_some_and(|node| !drive.finished_nodes.contains(&node))
    });
    let mut waiting = unfinished.filter(|own| {
        !own.is_approved && !own.is_discarded && own.start_commit.as_ref().is_some_and(is_built_on)
    });
    let (stage, need) = waiting.find_map(|own| Some((own.stage, own.approval_need()?)))?;
    Some(format!(
        "{} asked for {} approval and never got it: {}",
        (stage).to_string(),
        need.class.into_str(),
        need.why
    ))
}

/// The commit at which the run has stopped, and the attempt whose checks were of that.
fn vouching(drive: &RunLog) -> Option<(&ObjectId, &Attempt)> {
    let closing = drive.closing.as_ref()?;
    let stage = match &closing.ending {
        Ending::Passed(_) | Ending::Failed(_) => Stage::ExitCriteria,
        Ending::Asks(StepApproval {
            node,
            is_before: false,
            ..
        }) => Stage::Node(*node),
        _ => return None,
    };
    Some((
        closing.pending.as_ref().unwrap_or(&closing.tip),
        drive.latest_attempt(stage)?,
    ))
}

/// What the reviews came to, or why they do not cover the work.
fn reviews(drive: &RunLog, own: &Attempt, merge: Option<&Merge>) -> Result<String, String> {
    let reviewer = drive.spec.reviewer.as_deref().unwrap_or_default();
    let is_last = |other: &&Attempt| own.stage.node().is_none() || std::ptr::eq(*other, own);
    let objected = drive
        .landed_attempts()
        .chain([own])
        .filter(is_last)
        .find_map(|other| {
            Some((
                other.stage,
                other
                    .reviews()
                    .next_back()
                    .filter(|review| review.verdict != ReviewVerdict::Pass)?,
            ))
        });
    if let Some((stage, review)) = objected {
        return Err(format!(
            "the last review of {} said {}, and was passed over since its findings were deferred or set aside: {}",
            (stage).to_string(),
            review.verdict.into_str(),
            truncate(&review.evidence.join("; "), 400)
        ));
    }
    if own.stage.node().is_some() {
        let evidence = own
            .reviews()
            .next_back()
            .map(|review| review.evidence.join("; "))
            .filter(|said| !said.is_empty());
        return Ok(format!(
            "a fresh reviewer ({reviewer}) passed it: {}",
            evidence.unwrap_or("no evidence was given".into())
        ));
    }
    let silent = drive
        .landed_attempts()
        .find(|own| own.reviews().next_back().is_some_and(Review::is_silent));
    let is_built_on_more = merge.is_some_and(|merge| {
        merge
            .commits
            .iter()
            .any(|commit| commit.id == drive.spec.start.commit)
    });
    let objections = drive
        .standing_attempts()
        .filter_map(Attempt::failure)
        .filter(|failure| failure.is_objection())
        .count();
    let after = if objections > 0 {
        format!(", after {}", count(objections, "objection"))
    } else {
        String::new()
    };
    match (drive.definition().agent_nodes(), silent) {
        (0, _) => Err("no review ran, since the loop is made only of commands".into()),
        (_, Some(own)) => Err(format!(
            "{} passed two reviews, and neither gave any evidence",
            (own.stage).to_string()
        )),
        _ if is_built_on_more => Err(format!(
            "no review covers the commits of {}, from which the run started",
            drive.spec.start.from
        )),
        (1, _) => Ok(format!(
            "a fresh reviewer ({reviewer}) passed its one agent node{after}"
        )),
        (nodes, _) => Ok(format!(
            "fresh reviewers ({reviewer}) passed all {nodes} agent nodes{after}"
        )),
    }
}

//! Lists what a driven run let pass on its way, which its verdict alone would hide: deferred
//! findings, grave ones that were closed, accepted limits, deviations, and attempts to weaken tests.

use super::fact;
use crate::model::{
    Attempt, Ending, EnvironmentLimit, FindingStatus, Hold, Job, Reservation, RulingKind, RunLog,
    Severity, TrackedFinding, Weakening, list_some, truncate,
};
use crate::pages::contract::{affected_criterion, deviation};
use crate::pages::{Page, Role};
use crate::rules::{contract, findings, reviews};

const MAX_CLOSED_FINDINGS: usize = 10;
const MAX_CLOSED_FINDING_BYTES: usize = 200;

pub(super) fn exceptions(page: &mut Page, log: &RunLog) {
    let findings = findings::track(log);
    findings_left_open(page, log, &findings);
    closed_grave_findings(page, &findings);
    for accepted in log.accepted_limits() {
        let text = format!(
            "you accepted {} as a limit of the environment",
            accepted.finding
        );
        fact(page, text, Role::Warn);
        limit(page, accepted);
    }
    deviations_from_plan(page, log);
    undone_weakenings(page, log);
    cut_reviews(page, log);
}

/// Lists what agents wanted to do, and were denied since nobody was there.
pub(super) fn unanswered_calls(page: &mut Page, log: &RunLog) {
    for asked in &log.unanswered {
        let text = format!("denied, since nobody answered in time ({})", asked.why);
        fact(page, text, Role::Warn);
        page.subfield("asked", &asked.command, Role::Code);
    }
}

fn cut_reviews(page: &mut Page, log: &RunLog) {
    let at_gate = log.attempts.last().filter(|attempt| attempt.is_open());
    let reviewed = reviews::counting_reviews(log)
        .into_iter()
        .chain(at_gate.map(AsRef::as_ref));
    let judged = log.judgement().map(|(attempt, _)| (attempt, Job::Judge));
    let mut calls: Vec<_> = reviewed.map(|attempt| (attempt, Job::Reviewer)).collect();
    calls.dedup_by_key(|(attempt, _)| attempt.id);
    for (attempt, job) in calls.into_iter().chain(judged) {
        let unseen = attempt.left_out_files(&[job]);
        if !unseen.is_empty() {
            let text = format!(
                "the review of {} was cut short, and did not get all of {}",
                attempt.stage,
                list_some(unseen)
            );
            fact(page, text, Role::Warn);
        }
    }
}

/// Lists the findings that were deferred or set aside. Accepted limits are listed by themselves.
fn findings_left_open(page: &mut Page, log: &RunLog, findings: &[TrackedFinding]) {
    for finding in findings {
        if !finding.is_open() || finding.is_active() || finding.hold == Some(Hold::Accepted) {
            continue;
        }
        let mut text = format!(
            "{} is {}: {}",
            finding.id,
            finding.status_text(),
            finding.text
        );
        if let Some(why) = deferral_reason(log, &finding.id) {
            text += &format!(" · “{why}”");
        }
        fact(page, text, Role::Warn);
    }
}

fn deferral_reason<'a>(log: &'a RunLog, finding_id: &str) -> Option<&'a String> {
    log.rulings.iter().find_map(|ruling| match &ruling.kind {
        RulingKind::Deferred { finding, why } if finding == finding_id => Some(why),
        _ => None,
    })
}

/// Lists the critical and high findings that were closed, and on whose word.
fn closed_grave_findings(page: &mut Page, findings: &[TrackedFinding]) {
    let closed = findings
        .iter()
        .filter(|finding| !finding.is_open())
        .filter_map(|finding| Some((finding, finding.severity?)))
        .filter(|(_, severity)| matches!(severity, Severity::Critical | Severity::High));
    for (finding, severity) in closed.take(MAX_CLOSED_FINDINGS) {
        let how = if finding.first_claimed_in.is_none() {
            "no maker claimed a fix, and a later review did not hold it open"
        } else if finding.status == FindingStatus::Refuted {
            "its maker called it no fault, and no check or review said otherwise"
        } else {
            "its maker said that it was fixed, and no check or review said otherwise"
        };
        let text = truncate(&finding.text, MAX_CLOSED_FINDING_BYTES);
        fact(
            page,
            format!("{severity} {} was closed ({how}): {text}", finding.id),
            Role::Text,
        );
    }
}

/// Shows a limit of this machine, how the work would be verified instead, and which check would
/// not run.
pub fn limit(page: &mut Page, limit: &EnvironmentLimit) {
    page.subfield("limit", &limit.text, Role::Text);
    if !limit.is_seen {
        page.subfield(
            "",
            "only an agent says so: no check's output shows it",
            Role::Warn,
        );
    }
    if let Some(instead) = &limit.instead {
        page.subfield("instead", instead, Role::Text);
    } else if limit.command.is_none() {
        page.subfield("instead", "no other way to verify was proposed", Role::Warn);
    }
    if let Some(command) = &limit.command {
        page.subfield("run", command, Role::Code);
    }
    if let Some(check) = &limit.replaces {
        page.subfield("not run", check, Role::Code);
    }
}

/// Lists the approved deviations that are about no criterion. The others are shown with the contract.
fn deviations_from_plan(page: &mut Page, log: &RunLog) {
    let locked = contract::assess(log, None);
    for approved in contract::approved_deviations(log) {
        if affected_criterion(approved, &locked).is_none() {
            fact(page, "you approved a deviation from the plan", Role::Warn);
            deviation(page, approved, &approved.required);
        }
    }
}

/// Says if a failed attempt weakened tests that the finished work leaves intact.
fn undone_weakenings(page: &mut Page, log: &RunLog) {
    if !log.ending().is_some_and(Ending::is_final) {
        return;
    }
    let mut places: Vec<_> = log
        .standing_attempts()
        .filter(|attempt| attempt.failure().is_some())
        .flat_map(Attempt::weakened)
        .filter(|weakening| !log.weakened().any(|kept| kept.is_same(weakening)))
        .map(Weakening::place)
        .collect();
    places.dedup();
    if !places.is_empty() {
        // The next attempt may have made a change there that only the put-back check has caught.
        let has_changed_tests = matches!(
            log.ending(),
            Some(Ending::Passed(reservations)) if reservations.contains(&Reservation::ChangedTest)
        );
        let outcome = if has_changed_tests {
            ""
        } else {
            ", and undone"
        };
        let text = format!(
            "an attempt weakened the tests at {}; that was sent back{outcome}",
            list_some(&places)
        );
        fact(page, text, Role::Warn);
    }
}

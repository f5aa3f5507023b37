//! Decides whether a run's exit criteria are met after its last node, and what qualifies a pass.

use strum::VariantArray;

use super::attempt::check_failure;
use crate::model::{
    Attempt, CallReply, CriterionState, FindingTag, Flag, FlagKind, Hold, Job, Reservation, Review,
    RunLog, Severity, Stage, TrackedFinding, Weakening, count, list_some, score,
};
use crate::rules::{contract, findings, proof};

/// Describes the first exit criterion that is known not to be met. `attempt` is the attempt at the
/// exit criteria, which has run the checks.
pub fn unmet_criterion(log: &RunLog, attempt: &Attempt) -> Option<String> {
    failed_check(attempt)
        .or_else(|| failed_hidden_check(attempt))
        .or_else(|| unmet_contract(log, attempt))
        .or_else(|| low_confidence(log))
        .or_else(|| open_critical_findings(log))
        .or_else(|| unmet_goal(attempt))
}

fn failed_check(attempt: &Attempt) -> Option<String> {
    Some(check_failure(attempt, attempt.failed_check()?.exit)?.text)
}

/// The next round's makers read this, so it has neither the command nor its output.
fn failed_hidden_check(attempt: &Attempt) -> Option<String> {
    let exit = attempt
        .exits(Job::HiddenCheck)
        .find(|exit| !exit.has_passed())?;
    Some(format!("the hidden check {}", exit.status))
}

/// The next run that the work needs once its checks have passed, to show what that is worth.
pub fn next_proof(log: &RunLog, attempt: &Attempt) -> Option<Job> {
    if attempt.failed_check().is_some() || failed_hidden_check(attempt).is_some() {
        return None;
    }
    let changes = attempt.test_changes.as_deref();
    let needs = [
        (Job::HiddenCheck, log.spec.hidden_check.is_some()),
        (
            Job::PutBackCheck,
            changes.is_some_and(|changes| changes.put_back.is_some()),
        ),
        (
            Job::WithoutChangeCheck,
            changes.is_some_and(|changes| changes.without_change.is_some()),
        ),
    ];
    let (job, _) = needs
        .into_iter()
        .find(|(job, is_needed)| *is_needed && !attempt.has_called(*job))?;
    Some(job)
}

fn unmet_contract(log: &RunLog, attempt: &Attempt) -> Option<String> {
    let first_failed = attempt
        .exits(Job::Criterion)
        .find(|exit| !exit.has_passed())?;
    let unmet_ids: Vec<_> = contract::assess(log, Some(attempt))
        .into_iter()
        .filter(|assessed| assessed.state == CriterionState::Unmet)
        .map(|assessed| assessed.criterion.id)
        .collect();
    let text = format!(
        "the contract is unmet in {}: {}\n{}",
        list_some(&unmet_ids),
        first_failed.headline(),
        first_failed.output
    );
    Some(text.trim_end().into())
}

fn low_confidence(log: &RunLog) -> Option<String> {
    let threshold = log.definition().threshold;
    let (stage, lowest) = log
        .landed_attempts()
        .filter_map(|attempt| Some((attempt.stage, attempt.answer()?.block.confidence?)))
        .min_by(|(_, left), (_, right)| left.total_cmp(right))?;
    (lowest < threshold).then(|| {
        format!(
            "the confidence of {stage} is {}, and a pass needs {}",
            score(lowest),
            score(threshold)
        )
    })
}

fn open_critical_findings(log: &RunLog) -> Option<String> {
    let findings = findings::track(log);
    let ids = blocking_ids(&findings, Severity::Critical);
    (!ids.is_empty()).then(|| {
        format!(
            "{} still open: {}",
            count(ids.len(), "critical finding"),
            list_some(&ids)
        )
    })
}

fn unmet_goal(attempt: &Attempt) -> Option<String> {
    match attempt.replies(Job::Judge).next()? {
        CallReply::Judgement(judgement) if judgement.is_met => None,
        CallReply::Judgement(judgement) => {
            let text = format!(
                "the judge found the goal unmet\n{}",
                judgement.evidence.join("\n")
            );
            Some(text.trim_end().into())
        }
        CallReply::Fault(fault) => Some(format!("the goal counts as unmet, since {}", fault.text)),
        _ => Some("the judge gave no verdict".into()),
    }
}

/// The ids of the open findings of one severity that the operator has not let pass.
fn blocking_ids(findings: &[TrackedFinding], severity: Severity) -> Vec<&str> {
    findings
        .iter()
        .filter(|finding| {
            finding.is_open() && !finding.is_waived() && finding.severity == Some(severity)
        })
        .map(|finding| finding.id.as_str())
        .collect()
}

/// Lists what makes the run's pass less than a plain one.
pub fn reservations(log: &RunLog) -> Vec<Reservation> {
    let findings = findings::track(log);
    let proof = log
        .latest_attempt(Stage::ExitCriteria)
        .and_then(|attempt| proof::of_run(log, attempt));
    let proof_flags = proof.as_ref().map(proof::flags).unwrap_or_default();
    Reservation::VARIANTS
        .iter()
        .copied()
        .filter(|reservation| applies(*reservation, log, &findings, &proof_flags))
        .collect()
}

fn applies(
    reservation: Reservation,
    log: &RunLog,
    findings: &[TrackedFinding],
    proof_flags: &[Flag],
) -> bool {
    let has_flag = |kind| proof_flags.iter().any(|flag| flag.kind == kind);
    let has_open = |tag| {
        findings
            .iter()
            .any(|finding| finding.is_open() && finding.tag == tag)
    };
    let criteria = || contract::assess(log, None).into_iter();
    match reservation {
        Reservation::NoCheck => {
            log.required_checks(Stage::ExitCriteria).is_empty() && log.spec.hidden_check.is_none()
        }
        Reservation::OpenHighFinding => !blocking_ids(findings, Severity::High).is_empty(),
        Reservation::SilentReview => log
            .landed_attempts()
            .filter_map(|attempt| attempt.reviews().next_back())
            .any(Review::is_silent),
        Reservation::WeakenedTest => log.weakened().any(Weakening::is_grave),
        Reservation::FlakyCheck => has_open(FindingTag::Flaky),
        Reservation::EnvLimit => has_open(FindingTag::EnvLimit),
        Reservation::ChangedTest => has_flag(FlagKind::ChangedTest),
        Reservation::FewerTests => has_flag(FlagKind::FewerTests),
        Reservation::NoFix => has_flag(FlagKind::NoFix),
        Reservation::IgnoredFiles => false,
        Reservation::Unfinished => log.was_cut_short(),
        Reservation::ChangedCriterion => criteria().any(|criterion| criterion.replaced.is_some()),
        Reservation::WithDeferrals => {
            findings
                .iter()
                .any(|finding| finding.is_set_aside() || finding.hold == Some(Hold::Deferred))
                || criteria().any(|criterion| criterion.state == CriterionState::Deferred)
        }
    }
}

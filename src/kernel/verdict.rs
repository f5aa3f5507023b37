//! Decides whether a run's exit criteria are met after its last node, and what qualifies a pass.

use strum::VariantArray;

use super::attempt::check_failure;
use super::review;
use crate::model::{
    Attempt, CallReply, CriterionState, FindingTag, Flag, FlagKind, Hold, Job, PassOutcome, Repeat,
    Reservation, Review, RunLog, Severity, Stage, TrackedFinding, Weakening, count, list_some,
    score,
};
use crate::rules::{contract, findings, measure, proof, red_base, reviews};

/// Describes the first exit criterion that is known not to be met. `attempt` is the attempt at the
/// exit criteria, which has run the checks.
pub fn unmet_criterion(log: &RunLog, attempt: &Attempt) -> Option<String> {
    failed_command(log, attempt)
        .or_else(|| low_confidence(log))
        .or_else(|| open_critical_findings(log))
        .or_else(|| unmet_goal(log, attempt))
}

/// Describes the first check or criterion that has failed. No agent is paid to look at such work.
pub fn failed_command(log: &RunLog, attempt: &Attempt) -> Option<String> {
    failed_check(attempt)
        .or_else(|| failed_hidden_check(attempt))
        .or_else(|| unmet_contract(log, attempt))
        .or_else(|| failed_repeat(log))
}

/// Describes a repeat that has used up its passes, if its loop counts that as a failure.
fn failed_repeat(log: &RunLog) -> Option<String> {
    let (repeat, why) = unmet_repeats(log).find(|(repeat, _)| repeat.fails_at_bound)?;
    let passes = if repeat.at_most == 1 {
        "1 pass".into()
    } else {
        format!("{} passes", repeat.at_most)
    };
    Some(format!("its repeat has had its {passes}, and {why}"))
}

fn unmet_repeats(log: &RunLog) -> impl Iterator<Item = (&Repeat, &String)> {
    let repeats = log
        .definition()
        .nodes
        .iter()
        .filter_map(|node| node.repeat.as_ref());
    repeats.filter_map(|repeat| match log.last_pass_outcome(repeat)? {
        PassOutcome::Unmet(why) => Some((repeat, why)),
        _ => None,
    })
}

/// An update, and work that lacks some of its nodes, are checked by commands alone.
pub fn may_call_agents(log: &RunLog) -> bool {
    let last = log.reworks.last();
    last.map_or(!log.lacks_nodes(), |rework| {
        matches!(rework.stage, Stage::Amendment(_))
    })
}

/// A goal that the judge has found met stays so for the round. An amendment's reviewer is told it.
pub fn lacks_judgement(log: &RunLog) -> bool {
    log.spec.goal.is_some()
        && log
            .judgement()
            .is_none_or(|(_, judgement)| !judgement.is_met)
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
    // The base may have lost tests before it was merged in, which only a new count can show.
    let needs_recount = log.last_base_merge().is_some()
        && proof_flags(log, attempt)
            .iter()
            .any(|flag| flag.kind == FlagKind::FewerTests);
    let needs = [
        (Job::BaseCheck, needs_recount),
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
        .find(|(job, is_needed)| *is_needed && !attempt.has_called(*job))
        .or(measure::next_to_confirm(log, attempt).map(|_| (Job::Measure, true)))?;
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

/// The operator's approval settles a low confidence, and so does an amendment, which is reviewed
/// as a whole.
fn low_confidence(log: &RunLog) -> Option<String> {
    let attempts = log.contributing_attempts();
    let (stage, lowest) = attempts
        .iter()
        .rev()
        .take_while(|attempt| !matches!(attempt.stage, Stage::Amendment(_)))
        .filter(|attempt| !attempt.is_approved)
        .filter_map(|attempt| Some((attempt.stage, attempt.confidence()?)))
        .min_by(|(_, left), (_, right)| left.total_cmp(right))?;
    (lowest < log.definition().threshold).then(|| {
        format!(
            "the confidence of {stage} is {}, which is too low to pass",
            score(lowest)
        )
    })
}

/// A finding whose fix waits at a child's own gate stays open, but counts against no verdict here.
fn findings_left(log: &RunLog) -> Vec<TrackedFinding> {
    let mut findings = findings::track(log);
    findings.retain(|finding| !findings::is_seen_to_by_child(log, finding));
    findings
}

fn open_critical_findings(log: &RunLog) -> Option<String> {
    let mut findings = findings_left(log);
    findings.retain(|finding| !red_base::is_reported_by(log, finding));
    let ids = blocking_ids(&findings, Severity::Critical);
    (!ids.is_empty()).then(|| {
        format!(
            "{} still open: {}",
            count(ids.len(), "critical finding"),
            list_some(&ids)
        )
    })
}

fn unmet_goal(log: &RunLog, attempt: &Attempt) -> Option<String> {
    let judged = if may_call_agents(log) {
        attempt
    } else {
        log.judgement()?.0
    };
    match judged.replies(Job::Judge).next()? {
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
    let findings = findings_left(log);
    let exit_attempt = log.latest_attempt(Stage::ExitCriteria);
    let proof_flags = exit_attempt
        .map(|attempt| proof_flags(log, attempt))
        .unwrap_or_default();
    Reservation::VARIANTS
        .iter()
        .copied()
        .filter(|reservation| applies(*reservation, log, &findings, &proof_flags))
        .collect()
}

fn proof_flags(log: &RunLog, exit_attempt: &Attempt) -> Vec<Flag> {
    let proof = proof::of_run(log, exit_attempt);
    proof.as_ref().map(proof::flags).unwrap_or_default()
}

/// A run that failed its check gets no review and no judge, and an update may then make it green.
fn is_unfinished(log: &RunLog) -> bool {
    let exit_attempt = log.latest_attempt(Stage::ExitCriteria);
    let lacks_review = reviews::last_whole_review(log).is_none()
        && exit_attempt.is_some_and(|attempt| review::wants_final_review(log, attempt));
    let lacks_node = log.finished_nodes.len() < log.definition().nodes.len();
    log.was_cut_short() || lacks_node || lacks_review || lacks_judgement(log)
}

fn lacks_gain(log: &RunLog) -> bool {
    let exit_attempt = log.latest_attempt(Stage::ExitCriteria);
    measure::measured_nodes(log).any(|node| {
        let overall = exit_attempt.and_then(|attempt| measure::overall(log, node.number, attempt));
        overall.is_none_or(|measurement| !measurement.is_gain)
    })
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
        Reservation::SilentReview => reviews::counting_reviews(log)
            .into_iter()
            .filter_map(reviews::last_review)
            .any(Review::is_silent),
        Reservation::WeakenedTest => log.weakened().any(Weakening::is_grave),
        Reservation::FlakyCheck => has_open(FindingTag::Flaky),
        Reservation::EnvLimit => has_open(FindingTag::EnvLimit),
        Reservation::ChangedTest => has_flag(FlagKind::ChangedTest),
        Reservation::FewerTests => has_flag(FlagKind::FewerTests),
        Reservation::NoFix => has_flag(FlagKind::NoFix),
        Reservation::IgnoredFiles => false,
        Reservation::UntilUnmet => unmet_repeats(log).next().is_some(),
        Reservation::ItemsSetAside => !log.items_set_aside().is_empty(),
        Reservation::NoGain => lacks_gain(log),
        Reservation::QualifiedChild => log
            .landed_attempts()
            .filter_map(|attempt| attempt.child_report()?.work())
            .any(|work| {
                work.reservations
                    .iter()
                    .any(|reservation| *reservation != Reservation::NoCheck)
            }),
        Reservation::NotRepeated => log.definition().has_unenforced_repeats(),
        Reservation::Unfinished => is_unfinished(log),
        Reservation::ChangedCriterion => criteria().any(|criterion| criterion.replaced.is_some()),
        Reservation::WithDeferrals => {
            findings
                .iter()
                .any(|finding| finding.is_set_aside() || finding.hold == Some(Hold::Deferred))
                || criteria().any(|criterion| criterion.state == CriterionState::Deferred)
        }
    }
}

//! What an attempt's calls amount to, and what a round's do. Nothing an agent says of itself can pass either.

use strum::VariantArray;

use super::route::handling;
use crate::model::{
    ApprovalNeed, Attempt, CallReply, CommandExit, CommandStatus, CriterionState, Failure,
    FailureClass, FindingStatus, FindingTag, Job, Judgement, NODE_THRESHOLD, NodeResult,
    Reservation, Review, ReviewVerdict, RunLog, Severity, Tier, Weakening, count, list_some, score,
    stage_name,
};
use crate::record::findings::{self, TrackedFinding};
use crate::rules::contract;

pub const MAX_REVIEWS: usize = 2;
/// How the failure of an attempt that has weakened tests begins.
pub const WEAKENED: &str = "the change weakens the tests:";

fn of_command(exit: &CommandExit, what: &str, class: FailureClass) -> Option<Failure> {
    let class = if matches!(exit.status, CommandStatus::TimedOut(_)) {
        FailureClass::Timeout
    } else {
        class
    };
    let text = format!("{what} {}\n{}", exit.headline(), exit.output);
    (!exit.has_passed()).then(|| Failure::new(class, text.trim_end()))
}

/// Why the attempt has failed, if its latest call shows that it has.
pub fn failure(drive: &RunLog, own: &Attempt) -> Option<Failure> {
    let call = own
        .calls
        .last()
        .filter(|call| call.rate_limit().is_none())?;
    match (call.job, call.reply()?) {
        (Job::Setup, CallReply::Exit(exit)) => {
            of_command(exit, "the setup", FailureClass::Dependency)
        }
        (Job::Run, CallReply::Exit(exit)) => of_command(exit, "the command", FailureClass::Tool),
        (Job::Check, CallReply::Exit(exit)) if exit.deserves_rerun() => None,
        (_, CallReply::Exit(exit)) => {
            own.stage
                .and(of_command(exit, "the check", FailureClass::Logic))
        }
        (_, CallReply::Answer(answer)) => {
            match (answer.result, answer.block.confidence.unwrap_or(0.0)) {
                (NodeResult::Failed(class), _) => Some(Failure::new(class, &answer.summary)),
                (_, stated) if stated < NODE_THRESHOLD => {
                    let text = format!(
                        "confidence {} is under {}: {}",
                        score(stated),
                        score(NODE_THRESHOLD),
                        answer.summary
                    );
                    Some(Failure::new(FailureClass::Logic, text))
                }
                _ => weakening(drive, own),
            }
        }
        (_, CallReply::Review(review)) => {
            (review.verdict != ReviewVerdict::Pass && !is_moot(drive, own, review)).then(|| {
                let found = review
                    .findings
                    .iter()
                    .filter(|own| own.status == FindingStatus::Open)
                    .map(|own| own.text.as_str());
                let reasons: Vec<_> = review
                    .evidence
                    .iter()
                    .map(String::as_str)
                    .chain(found)
                    .collect();
                let text = format!(
                    "the reviewer said {}: {}",
                    review.verdict.into_str(),
                    reasons.join("\n")
                );
                let class = review.class.unwrap_or(FailureClass::Logic);
                Failure {
                    is_objection: true,
                    ..Failure::new(class, text.trim_end_matches([':', ' ']))
                }
            })
        }
        (_, CallReply::Judgement(_)) => None,
        // A review that came to nothing gets one more go, and a judge's silence only means "not met".
        (Job::Review, CallReply::Fault(fault))
            if !handling(fault.class).halts && own.replies(Job::Review).count() < MAX_REVIEWS =>
        {
            None
        }
        (Job::Judge, CallReply::Fault(fault)) if !handling(fault.class).halts => None,
        (_, CallReply::Fault(fault)) => Some(fault.clone()),
    }
}

/// A weakened test goes back to the maker once. If it stays, the reviewer and the operator are shown it.
fn weakening(drive: &RunLog, own: &Attempt) -> Option<Failure> {
    let was_sent_back = |other: &&Attempt| {
        other
            .failure()
            .is_some_and(|failure| failure.text.starts_with(WEAKENED))
    };
    let told = || {
        drive
            .attempts_at(own.stage)
            .filter(was_sent_back)
            .flat_map(Attempt::weakened)
    };
    let news = own
        .weakened()
        .iter()
        .filter(|one| one.is_grave() && !told().any(|other| other.is_same(one)));
    let lines: String = news.map(|one| format!("\n{one}")).collect();
    (!lines.is_empty()).then(|| Failure::new(FailureClass::Logic, format!("{WEAKENED}{lines}")))
}

/// An objection only to what has been set aside or deferred does not hold up the rest.
fn is_moot(drive: &RunLog, own: &Attempt, review: &Review) -> bool {
    let tracked = findings::track(drive);
    let opened = findings::opened_by(review, &tracked, own.stage);
    let is_own = |position: usize| std::ptr::eq(&*drive.attempts[position], own);
    // The refutation that sets a finding aside still fails its attempt.
    let is_aside = |known: &TrackedFinding| known.is_set_aside() && !is_own(known.refuted_in);
    // Only the operator may let pass what a reviewer would throw out.
    let is_held = |known: &TrackedFinding| {
        known.is_waived() || (is_aside(known) && review.verdict == ReviewVerdict::Revise)
    };
    let is_grave = review.class.is_some_and(|class| handling(class).halts);
    !is_grave && !opened.is_empty() && opened.into_iter().all(|known| known.is_some_and(is_held))
}

/// The gravest thing for which the attempt needs a person.
pub fn need(drive: &RunLog, own: &Attempt) -> Option<ApprovalNeed> {
    match (own.need().cloned(), contract::need(drive, own)) {
        (Some(asked), Some(other)) => Some(ApprovalNeed {
            why: format!("{}; and {}", asked.why, other.why),
            ..asked
        }),
        (asked, other) => asked.or(other),
    }
}

/// For an attempt that has not failed.
pub fn is_reviewed(own: &Attempt) -> bool {
    own.reviews().any(|review| !review.is_silent())
        || own.replies(Job::Review).count() >= MAX_REVIEWS
}

/// Whether the attempt's next reviewer is told to assume that the work is wrong.
pub fn wants_hostile(drive: &RunLog, own: &Attempt) -> bool {
    let was_invented = drive
        .attempts_at(own.stage)
        .filter_map(Attempt::failure)
        .any(|failure| handling(failure.class).discards);
    was_invented || own.replies(Job::Review).next().is_some()
}

/// A cheap reviewer goes first, and a dear one wherever there is doubt.
pub fn review_tier(drive: &RunLog, own: &Attempt) -> Tier {
    let definition = drive.definition();
    let is_unsure = own
        .answer()
        .and_then(|answer| answer.block.confidence)
        .is_none_or(|score| score < definition.threshold);
    let was_opposed = drive
        .attempts_at(own.stage)
        .filter_map(Attempt::failure)
        .any(|failure| failure.is_objection);
    if is_unsure || was_opposed || wants_hostile(drive, own) {
        definition.tiers.verdict
    } else {
        definition.tiers.scan
    }
}

/// The first exit criterion that is known not to be met.
pub fn unmet(drive: &RunLog, exit: &Attempt) -> Option<String> {
    let threshold = drive.definition().threshold;
    let checked = exit
        .checks()
        .iter()
        .find_map(|tested| of_command(tested.exit, "the check", FailureClass::Logic));
    let criteria = || {
        let assessed = contract::assess(drive, Some(exit));
        let unmet: Vec<_> = assessed
            .iter()
            .filter(|own| own.state == CriterionState::Unmet)
            .map(|own| &*own.criterion.id)
            .collect();
        let first = exit.exits(Job::Accept).find(|exit| !exit.has_passed())?;
        Some(
            format!(
                "the contract is unmet in {}: {}\n{}",
                list_some(&unmet),
                first.headline(),
                first.output
            )
            .trim_end()
            .into(),
        )
    };
    let unsure = || {
        let scores = drive
            .landed()
            .filter_map(|own| Some((own.answer()?.block.confidence?, own.stage)));
        let (lowest, stage) = scores
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|(lowest, _)| *lowest < threshold)?;
        Some(format!(
            "the confidence of {} is {}, and a pass needs {}",
            stage_name(stage),
            score(lowest),
            score(threshold)
        ))
    };
    let critical = || {
        let open = open_findings(drive, Severity::Critical);
        (!open.is_empty()).then(|| {
            format!(
                "{} still open: {}",
                count(open.len(), "critical finding"),
                list_some(&open)
            )
        })
    };
    let judged = || match exit.replies(Job::Judge).next()? {
        CallReply::Judgement(Judgement { is_met: true, .. }) => None,
        CallReply::Judgement(own) => Some(
            format!(
                "the judge found the goal unmet\n{}",
                own.evidence.join("\n")
            )
            .trim_end()
            .into(),
        ),
        CallReply::Fault(fault) => Some(format!("the goal counts as unmet, since {}", fault.text)),
        _ => Some("the judge gave no verdict".into()),
    };
    checked
        .map(|failure| failure.text)
        .or_else(criteria)
        .or_else(unsure)
        .or_else(critical)
        .or_else(judged)
}

fn open_findings(drive: &RunLog, severity: Severity) -> Vec<String> {
    let open = findings::track(drive)
        .into_iter()
        .filter(|own| own.is_open() && !own.is_waived() && own.severity == Some(severity));
    open.map(|own| own.id).collect()
}

pub fn reservations(drive: &RunLog) -> Vec<Reservation> {
    let tracked = findings::track(drive);
    let applies = |reservation: &Reservation| match reservation {
        Reservation::NoCheck => drive.checks(None).next().is_none(),
        Reservation::WeakenedTest => drive.weakened().any(Weakening::is_grave),
        Reservation::FlakyCheck => tracked
            .iter()
            .any(|own| own.is_open() && own.tag == FindingTag::Flaky),
        Reservation::EnvLimit => tracked
            .iter()
            .any(|own| own.is_open() && own.tag == FindingTag::EnvLimit),
        Reservation::IgnoredFiles => drive.latest(None).is_some_and(|own| !own.beside.is_empty()),
        Reservation::ChangedCriterion => contract::assess(drive, None)
            .iter()
            .any(|own| own.replaced.is_some()),
        Reservation::LeftOpen => {
            tracked
                .iter()
                .any(|own| own.is_set_aside() || own.hold == Some(findings::Hold::Deferred))
                || contract::assess(drive, None)
                    .iter()
                    .any(|own| own.state == CriterionState::Deferred)
        }
        Reservation::OpenHighFinding => !open_findings(drive, Severity::High).is_empty(),
        Reservation::SilentReview => drive
            .landed()
            .any(|own| own.reviews().next_back().is_some_and(Review::is_silent)),
    };
    Reservation::VARIANTS
        .iter()
        .copied()
        .filter(applies)
        .collect()
}

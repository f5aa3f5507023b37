//! What an attempt's calls amount to, and what a round's do. Nothing an agent says of itself can pass either.

use super::route::handling;
use crate::model::*;
use crate::record::findings;

pub const MOST_REVIEWS: usize = 2;

fn of_command(exit: &Exit, what: &str, class: FailureClass) -> Option<Failure> {
    let class = if matches!(exit.status, Status::TimedOut(_)) { FailureClass::Timeout } else { class };
    let text = format!("{what} {}\n{}", exit.headline(), exit.output);
    (!exit.has_passed()).then(|| Failure::new(class, text.trim_end()))
}

/// Why the attempt has failed, if its latest call shows that it has.
pub fn failure(own: &Try) -> Option<Failure> {
    let call = own.calls.last().filter(|call| call.rate_limit().is_none())?;
    match (call.job, call.reply()?) {
        (Job::Setup, Reply::Exit(exit)) => of_command(exit, "the setup", FailureClass::Dependency),
        (Job::Run, Reply::Exit(exit)) => of_command(exit, "the command", FailureClass::Tool),
        (_, Reply::Exit(exit)) => own.stage.and(of_command(exit, "the check", FailureClass::Logic)),
        (_, Reply::Answer(answer)) => match (answer.result, answer.block.confidence.unwrap_or(0.0)) {
            (NodeResult::Failed(class), _) => Some(Failure::new(class, &answer.summary)),
            (_, stated) if stated < NODE_THRESHOLD => {
                let text =
                    format!("confidence {} is under {}: {}", score(stated), score(NODE_THRESHOLD), answer.summary);
                Some(Failure::new(FailureClass::Logic, text))
            }
            _ => None,
        },
        (_, Reply::Review(review)) => (review.verdict != ReviewVerdict::Pass).then(|| {
            let found =
                review.findings.iter().filter(|own| own.status == FindingStatus::Open).map(|own| own.text.as_str());
            let reasons: Vec<_> = review.evidence.iter().map(String::as_str).chain(found).collect();
            let text = format!("the reviewer said {}: {}", review.verdict.word(), reasons.join("\n"));
            let class = review.class.unwrap_or(FailureClass::Logic);
            Failure { is_objection: true, ..Failure::new(class, text.trim_end_matches([':', ' '])) }
        }),
        (_, Reply::Judgement(_)) => None,
        // A review that came to nothing gets one more go, and a judge's silence only means "not met".
        (Job::Review, Reply::Fault(fault))
            if !handling(fault.class).halts && own.replies(Job::Review).count() < MOST_REVIEWS =>
        {
            None
        }
        (Job::Judge, Reply::Fault(fault)) if !handling(fault.class).halts => None,
        (_, Reply::Fault(fault)) => Some(fault.clone()),
    }
}

/// For an attempt that has not failed.
pub fn is_reviewed(own: &Try) -> bool {
    own.reviews().any(|review| !review.is_silent()) || own.replies(Job::Review).count() >= MOST_REVIEWS
}

/// Whether the attempt's next reviewer is told to assume that the work is wrong.
pub fn wants_hostile(drive: &Drive, own: &Try) -> bool {
    let was_invented =
        drive.tries_at(own.stage).filter_map(Try::failure).any(|failure| handling(failure.class).discards);
    was_invented || own.replies(Job::Review).next().is_some()
}

/// A cheap reviewer goes first, and a dear one wherever there is doubt.
pub fn review_tier(drive: &Drive, own: &Try) -> Tier {
    let definition = drive.definition();
    let is_unsure =
        own.answer().and_then(|answer| answer.block.confidence).is_none_or(|score| score < definition.threshold);
    let was_opposed = drive.tries_at(own.stage).filter_map(Try::failure).any(|failure| failure.is_objection);
    if is_unsure || was_opposed || wants_hostile(drive, own) { definition.tiers.verdict } else { definition.tiers.scan }
}

/// The first exit criterion that is known not to be met.
pub fn unmet(drive: &Drive, exit: &Try) -> Option<String> {
    let threshold = drive.definition().threshold;
    let checked = exit.exits(Job::Check).find_map(|exit| of_command(exit, "the check", FailureClass::Logic));
    let unsure = || {
        let scores = drive.landed().filter_map(|own| Some((own.answer()?.block.confidence?, own.stage)));
        let (lowest, stage) = scores.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(lowest, _)| *lowest < threshold)?;
        Some(format!(
            "the confidence of {} is {}, and a pass needs {}",
            stage_name(stage),
            score(lowest),
            score(threshold)
        ))
    };
    let critical = || {
        let open = open_findings(drive, Severity::Critical);
        (!open.is_empty()).then(|| format!("{} still open: {}", count(open.len(), "critical finding"), some_of(&open)))
    };
    let judged = || match exit.replies(Job::Judge).next()? {
        Reply::Judgement(Judgement { is_met: true, .. }) => None,
        Reply::Judgement(own) => {
            Some(format!("the judge found the goal unmet\n{}", own.evidence.join("\n")).trim_end().into())
        }
        Reply::Fault(fault) => Some(format!("the goal counts as unmet, since {}", fault.text)),
        _ => Some("the judge gave no verdict".into()),
    };
    checked.map(|failure| failure.text).or_else(unsure).or_else(critical).or_else(judged)
}

fn open_findings(drive: &Drive, severity: Severity) -> Vec<String> {
    let open = findings::track(drive).into_iter().filter(|own| own.is_open() && own.severity == Some(severity));
    open.map(|own| own.id).collect()
}

pub fn reservations(drive: &Drive) -> Vec<Reservation> {
    let applies = |reservation: &Reservation| match reservation {
        Reservation::NoCheck => drive.terms.checks.is_empty(),
        Reservation::OpenHighFinding => !open_findings(drive, Severity::High).is_empty(),
        Reservation::SilentReview => drive.landed().any(|own| own.reviews().next_back().is_some_and(Review::is_silent)),
    };
    Reservation::ALL.iter().copied().filter(applies).collect()
}

//! Says whether loopdeck's own reviews cover the work at a gate.

use super::evidence::TestedCommit;
use crate::model::{
    Attempt, Gate, Merge, ObjectId, Review, ReviewPolicy, ReviewVerdict, RunLog, Stage, count,
    truncate,
};

const MAX_QUOTED_EVIDENCE_BYTES: usize = 400;

const ONLY_CLAIMED: &str = "no review ran, other than any that the runs report";

/// Whether reviews cover some work, with the words that a brief uses to say so.
pub enum ReviewCoverage {
    /// The text says what the reviews came to.
    Covered(String),
    /// The text says why no review counts.
    Missing(String),
}

/// Assesses the reviews of a gate's work. `tested_tip` is given if one of its runs stopped at
/// exactly the commit that the gate shows.
pub fn at_gate(gate: &Gate, work: &Merge, tested_tip: Option<TestedCommit>) -> ReviewCoverage {
    let tip = work.tip.short();
    if let Some(tested) = tested_tip {
        return match of_commit(tested, gate.merge()) {
            ReviewCoverage::Covered(result) => {
                ReviewCoverage::Covered(format!("{result}, up to {tip}"))
            }
            missing => missing,
        };
    }
    if gate.run_logs().next().is_none() {
        return ReviewCoverage::Missing(ONLY_CLAIMED.into());
    }

    let mut why = format!("no review covers {tip}");
    if let Some(older) = gate.run_logs().find_map(TestedCommit::of_run)
        && let ReviewCoverage::Covered(result) = of_commit(older, None)
    {
        why += &format!("; stale: {result}, up to {}", older.commit.short());
    }
    ReviewCoverage::Missing(why)
}

fn of_commit(tested: TestedCommit, merge: Option<&Merge>) -> ReviewCoverage {
    match tested.attempt.stage {
        Stage::ExitCriteria => of_whole_run(tested.log, tested.attempt, merge),
        _ => of_node(tested.log, tested.attempt),
    }
}

/// Assesses the review of one node, whose work waits at a step gate.
fn of_node(log: &RunLog, attempt: &Attempt) -> ReviewCoverage {
    if let Some(why) = overruled_objection(attempt) {
        return ReviewCoverage::Missing(why);
    }
    let Some(review) = last_review(attempt) else {
        return ReviewCoverage::Missing("no review has run yet".into());
    };

    let mut evidence = review.evidence.join("; ");
    if evidence.is_empty() {
        evidence = "no evidence was given".into();
    }
    ReviewCoverage::Covered(format!(
        "a fresh reviewer ({}) passed it: {evidence}",
        reviewer_name(log)
    ))
}

/// Assesses the reviews of all the nodes of a run that has reached its verdict.
fn of_whole_run(log: &RunLog, exit_attempt: &Attempt, merge: Option<&Merge>) -> ReviewCoverage {
    if let Some(why) = gap_in_reviews(log, exit_attempt, merge) {
        return ReviewCoverage::Missing(why);
    }

    let reviewer = reviewer_name(log);
    let mut result = match log.definition().agent_nodes() {
        _ if last_whole_review(log).is_some() => {
            format!("a fresh reviewer ({reviewer}) passed the whole change")
        }
        0 => "its child runs' reviewers passed their work".into(),
        1 => format!("a fresh reviewer ({reviewer}) passed its one agent node"),
        nodes => format!("fresh reviewers ({reviewer}) passed all {nodes} agent nodes"),
    };
    let has_childs_work =
        |attempt: &Attempt| attempt.child.is_some() && attempt.has_landed_changes();
    if log.definition().agent_nodes() > 0
        && last_whole_review(log).is_none()
        && log.landed_attempts().any(has_childs_work)
    {
        result += ", and others the work of its child runs";
    }
    let mut counting = counting_reviews(log).into_iter();
    if counting.any(|attempt| matches!(attempt.stage, Stage::Update(_))) {
        result += ", and another the resolution of its conflicts";
    }
    let objections = log
        .standing_attempts()
        .filter_map(Attempt::failure)
        .filter(|failure| failure.is_objection())
        .count();
    let panels = counting_reviews(log).into_iter().flat_map(Attempt::reviews);
    let outvoted = panels
        .filter(|review| review.verdict != ReviewVerdict::Pass)
        .count();
    if outvoted > 0 {
        result += &format!(", with {} outvoted", count(outvoted, "reviewer"));
    }
    if objections > 0 {
        result += &format!(", after {}", count(objections, "objection"));
    }
    ReviewCoverage::Covered(result)
}

/// The attempt of this round in which the whole change last came through a review.
pub fn last_whole_review(log: &RunLog) -> Option<&Attempt> {
    log.standing_attempts().rfind(|attempt| {
        let has_come_through = match attempt.stage {
            Stage::Amendment(_) => attempt.landing().is_some(),
            Stage::ExitCriteria => attempt.failure().is_none() && last_review(attempt).is_some(),
            _ => false,
        };
        attempt.round == log.round && has_come_through
    })
}

/// The attempts whose reviews speak for the work as it stands. A review of the whole change takes
/// the place of all before it.
pub fn counting_reviews(log: &RunLog) -> Vec<&Attempt> {
    let whole = last_whole_review(log);
    let later = log
        .landed_attempts()
        .filter(|attempt| whole.is_none_or(|whole| attempt.id > whole.id))
        .filter(|attempt| last_review(attempt).is_some());
    whole.into_iter().chain(later).collect()
}

/// The last commit up to which reviews cover the work. An update carries that on, since it brings
/// only the base's commits and a resolution that is reviewed.
pub fn reviewed_up_to(log: &RunLog) -> Option<&ObjectId> {
    let mut covered = match last_whole_review(log) {
        Some(whole) => match whole.landing() {
            Some(landing) => &landing.commit,
            None => whole.start_commit.as_ref()?,
        },
        None if log.definition().review == ReviewPolicy::Final
            && log.definition().agent_nodes() > 0 =>
        {
            return None;
        }
        None => {
            let nodes = log
                .landed_attempts()
                .filter(|attempt| !attempt.stage.is_rework());
            let landings = nodes.filter_map(Attempt::landing);
            &landings.max_by_key(|landing| landing.order)?.commit
        }
    };
    for attempt in log.landed_attempts() {
        let mut at_stage = log.attempts_at(attempt.stage);
        let start = at_stage.find_map(|earlier| earlier.start_commit.as_ref());
        if matches!(attempt.stage, Stage::Update(_)) && start == Some(covered) {
            covered = &attempt.landing()?.commit;
        }
    }
    Some(covered)
}

/// Says why a run's reviews do not cover all that its branch would bring in, if they do not.
fn gap_in_reviews(log: &RunLog, exit_attempt: &Attempt, merge: Option<&Merge>) -> Option<String> {
    let counting = counting_reviews(log);
    if let Some(why) = counting.iter().copied().find_map(overruled_objection) {
        return Some(why);
    }
    if last_whole_review(log).is_none() {
        if log.spec.has_adopted_branch {
            return Some(ONLY_CLAIMED.into());
        }
        if log.definition().agent_nodes() == 0 && log.children().next().is_none() {
            return Some("no review ran, since the loop is made only of commands".into());
        }
    }
    for attempt in counting {
        if last_review(attempt).is_some_and(Review::is_silent) {
            return Some(format!(
                "{} passed two reviews, and neither gave any evidence",
                attempt.stage
            ));
        }
    }
    match reviewed_up_to(log) {
        None => return Some("no reviewer has passed the work".into()),
        Some(covered) if Some(covered) != exit_attempt.start_commit.as_ref() => {
            return Some(format!(
                "no review covers the commits after {}",
                covered.short()
            ));
        }
        Some(_) => {}
    }
    if last_whole_review(log).is_none() {
        let mut changes = log
            .landed_attempts()
            .filter(|attempt| attempt.stage.node().is_some() && attempt.has_landed_changes());
        if let Some(attempt) = changes.find(|attempt| has_escaped_review(attempt)) {
            return Some(format!(
                "no reviewer has passed the work of {}",
                attempt.stage
            ));
        }
    }

    let start = &log.spec.start;
    if merge.is_some_and(|merge| merge.brings_in(&start.commit)) {
        return Some(format!(
            "no review covers the commits of {}, from which the run started",
            start.from
        ));
    }
    None
}

/// Whether a maker or a child run has done the attempt's work, and no reviewer has seen that.
fn has_escaped_review(attempt: &Attempt) -> bool {
    match attempt.child_report().and_then(|report| report.work()) {
        Some(work) => !work.is_reviewed && last_review(attempt).is_none(),
        None => attempt.answer().is_some() && last_review(attempt).is_none(),
    }
}

/// Whether reviews cover all the work of a run that has reached its verdict.
pub fn cover_run(log: &RunLog) -> bool {
    let exit_attempt = log.latest_attempt(Stage::ExitCriteria);
    exit_attempt.is_some_and(|attempt| gap_in_reviews(log, attempt, None).is_none())
}

/// Describes the attempt's last review, if the work went on although that review did not pass it.
fn overruled_objection(attempt: &Attempt) -> Option<String> {
    let review = last_review(attempt)?;
    if review.verdict == ReviewVerdict::Pass {
        return None;
    }
    Some(format!(
        "the last review of {} said {}, and was passed over since its findings were deferred or \
         set aside: {}",
        attempt.stage,
        review.verdict,
        truncate(&review.evidence.join("; "), MAX_QUOTED_EVIDENCE_BYTES)
    ))
}

/// The review that speaks for an attempt. In a panel that has let the work pass, that is one of
/// those that did.
pub fn last_review(attempt: &Attempt) -> Option<&Review> {
    let has_passed =
        |review: &&Review| review.verdict == ReviewVerdict::Pass && !review.is_silent();
    if attempt.failure().is_none()
        && let Some(passing) = attempt.reviews().rfind(has_passed)
    {
        return Some(passing);
    }
    attempt.reviews().next_back()
}

fn reviewer_name(log: &RunLog) -> &str {
    log.spec.reviewer.as_deref().unwrap_or("your default one")
}

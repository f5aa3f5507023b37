//! Which attempts are reviewed, what their reviewers see, and on which tier.

use super::route::discards_work;
use crate::model::{
    Attempt, Debate, Failure, Job, NodeKind, Review, ReviewPolicy, RunLog, Stage, Tier,
    TrackedFinding,
};
use crate::rules::{findings, red_base, reviews};

/// What a reviewer is shown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewScope {
    Node,
    /// It is all that the branch would bring to the base.
    WholeChange,
    /// It is only what a maker has made of an update's conflicts.
    Resolution,
}

impl ReviewScope {
    pub fn at(stage: Stage) -> Self {
        match stage {
            Stage::Node(_) | Stage::Item(..) | Stage::PassEnd(_) => Self::Node,
            Stage::Update(_) => Self::Resolution,
            Stage::Amendment(_) | Stage::Leftover(_) | Stage::ExitCriteria => Self::WholeChange,
        }
    }
}

/// Whether an attempt that has not failed must still go to a reviewer.
pub fn is_due(log: &RunLog, attempt: &Attempt) -> bool {
    let is_wanted = match attempt.stage {
        Stage::Node(_) | Stage::Item(..) => log.node_at(attempt.stage).is_some_and(|node| {
            // Where nothing was tried, there is nothing to keep or to review.
            let has_tried_nothing = node.measure.is_some() && !attempt.has_called(Job::Measure);
            let by_default =
                log.definition().review == ReviewPolicy::Each && node.kind == NodeKind::Agent;
            !has_tried_nothing && node.reviewers.map_or(by_default, |reviewers| reviewers > 0)
        }),
        Stage::Amendment(_) => true,
        Stage::Update(_) => !attempt.conflicts().is_empty(),
        Stage::Leftover(_) | Stage::PassEnd(_) => false,
        Stage::ExitCriteria => {
            // Once it has begun, a review that came to nothing is asked for again.
            attempt.has_called(Job::Reviewer)
                || (wants_final_review(log, attempt)
                    && reviews::reviewed_up_to(log) != attempt.start_commit.as_ref())
        }
    };
    let panel = panel_size(log, attempt.stage);
    let has_heard_all =
        attempt.reviews().count() >= panel && attempt.reviews().any(|review| !review.is_silent());
    is_wanted && !has_heard_all && attempt.replies(Job::Reviewer).count() <= panel
}

/// How many fresh reviewers a stage gets, if it gets any.
pub fn panel_size(log: &RunLog, stage: Stage) -> usize {
    let reviewers = log.node_at(stage).and_then(|node| node.reviewers);
    reviewers.map_or(1, |reviewers| reviewers.max(1) as usize)
}

/// One more reviewer is called if one gives no answer, or if none gives any evidence. There is no
/// second such.
pub fn may_ask_again(log: &RunLog, attempt: &Attempt) -> bool {
    let replies = attempt.replies(Job::Reviewer).count();
    replies <= panel_size(log, attempt.stage) && replies - attempt.reviews().count() <= 1
}

/// Whether this many objections fail the attempt. Independent reviewers vote, and the work needs a
/// majority. In any other debate one objection is enough, since the reviewers must agree, or have
/// each looked at something else.
pub fn do_objections_stand(log: &RunLog, attempt: &Attempt, objections: usize) -> bool {
    if objections == 0 || attempt.reviews().count() < panel_size(log, attempt.stage) {
        return false;
    }
    let with_evidence = attempt
        .reviews()
        .filter(|review| !review.is_silent())
        .count();
    log.definition().debate != Debate::Independent || 2 * objections >= with_evidence
}

/// Whether the loop asks for a final review, and agents have left anything for one to look at.
pub fn wants_final_review(log: &RunLog, exit_attempt: &Attempt) -> bool {
    let definition = log.definition();
    // A red base is a fact, which needs no second opinion.
    let is_in_doubt =
        |finding: &TrackedFinding| finding.is_active() && finding.id != red_base::FINDING_ID;
    definition.review == ReviewPolicy::Final
        && definition.agent_nodes() > 0
        && (!exit_attempt.is_empty || findings::track(log).iter().any(is_in_doubt))
}

/// Whether the attempt's next reviewer is told to assume that the work is wrong. That is so after
/// a review that came to nothing, and after a maker has been caught inventing things.
pub fn must_be_hostile(log: &RunLog, attempt: &Attempt) -> bool {
    let has_hallucinated =
        failures_at(log, attempt.stage).any(|failure| discards_work(failure.class));
    has_hallucinated || attempt.replies(Job::Reviewer).count() >= panel_size(log, attempt.stage)
}

/// A node gets a cheap reviewer first, and a dear one wherever there is doubt. No other review has
/// another behind it, so those are all dear.
pub fn tier(log: &RunLog, attempt: &Attempt) -> Tier {
    let definition = log.definition();
    let is_in_doubt = attempt
        .confidence()
        .is_none_or(|confidence| confidence < definition.threshold)
        || failures_at(log, attempt.stage).any(Failure::is_objection)
        || must_be_hostile(log, attempt);
    if is_in_doubt || ReviewScope::at(attempt.stage) != ReviewScope::Node {
        definition.tiers.verdict
    } else {
        definition.tiers.scan
    }
}

fn failures_at(log: &RunLog, stage: Stage) -> impl Iterator<Item = &Failure> {
    log.attempts_at(stage).filter_map(Attempt::failure)
}

/// What the makers have left unverified, in the order in which the attempt's reviewer is given it.
pub fn unknowns(log: &RunLog, attempt: &Attempt) -> Vec<String> {
    let mut attempts = Vec::new();
    if ReviewScope::at(attempt.stage) == ReviewScope::WholeChange {
        attempts = log.contributing_attempts();
    }
    attempts.push(attempt);
    let answers = attempts.into_iter().filter_map(Attempt::answer);
    log.unsettled(answers.flat_map(|answer| &answer.block.unknown))
}

/// A reviewer names the unknowns that it has settled by their numbers. This puts their texts in
/// place of those, so that the stored review needs no prompt to be understood.
pub fn spell_out_settled(review: &mut Review, unknowns: &[String]) {
    let find = |name: &String| {
        if let Some(unknown) = unknowns.iter().find(|unknown| *unknown == name) {
            return Some(unknown.clone());
        }
        let mut digits = name.trim_start_matches('#').split(['.', ':', ')']);
        let number: usize = digits.next()?.trim().parse().ok()?;
        unknowns.get(number.checked_sub(1)?).cloned()
    };
    review.settled = review.settled.iter().filter_map(find).collect();
}

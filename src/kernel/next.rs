//! The protocol as one pure function: from a run's journal to what must happen next.

use chrono::TimeDelta;

use super::route::{self, Route};
use super::{approach, judge};
use crate::model::{
    ApprovalNeed, Attempt, AttemptState, DropCause, Ending, Event, Job, MAX_ROUNDS, NodeDef,
    NodeKind, RunLog, Stage, StepApproval, Tier, Time,
};
use crate::record::findings;
use crate::rules::contract;
use crate::rules::signals::Signal;

/// How many `[P]` nodes may have a call under way at once.
pub const MAX_AT_ONCE: usize = 4;

/// Something for the driver to do at one stage. It answers each with an event.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Prepare,
    Call {
        job: Job,
        tier: Option<Tier>,
        not_before: Option<Time>,
    },
    Land,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Record(Event),
    Do(Stage, Step),
    /// For a call that is under way.
    Wait,
    /// Any calls still under way are ended.
    Close(Ending),
}

pub fn next(drive: &RunLog, backoff: TimeDelta) -> Next {
    if let Some(ending) = drive.ending() {
        return Next::Close(ending.clone());
    }
    let definition = drive.definition();
    let is_ready = |at: &usize| {
        !drive.finished.contains(&definition.nodes[*at].number)
            && definition
                .waits_for(*at)
                .all(|needed| drive.finished.contains(&needed))
    };
    let ready: Vec<_> = (0..definition.nodes.len())
        .filter(is_ready)
        .map(|at| &definition.nodes[at])
        .collect();
    match ready.is_empty() {
        true => at_exit(drive, backoff),
        false => among(drive, &ready, backoff),
    }
}

/// The first ready node goes ahead, with the other ready `[P]` nodes if it is one.
fn among(drive: &RunLog, ready: &[&NodeDef], backoff: TimeDelta) -> Next {
    let has_company = ready.iter().filter(|node| node.parallel).count() > 1;
    let in_lane = |node: &NodeDef| match drive.latest(Some(node.number)) {
        Some(own) => own.in_lane && own.state != AttemptState::Dropped(DropCause::Conflict),
        None => node.parallel && has_company,
    };
    let wants: Vec<_> = ready
        .iter()
        .map(|node| (*node, at_node(drive, node, in_lane(node), backoff)))
        .collect();
    let find = |test: fn(&Next) -> bool| {
        wants
            .iter()
            .map(|(_, want)| want)
            .find(|want| test(want))
            .cloned()
    };
    let calling = wants.iter().filter(|(_, want)| *want == Next::Wait).count();
    let is_grave = |want: &Next| matches!(want, Next::Close(Ending::Halted { failure, .. }) if route::handling(failure.class).halts);
    if let Some(urgent) =
        find(|want| matches!(want, Next::Record(Event::Failed { .. }))).or_else(|| find(is_grave))
    {
        return urgent;
    }
    // Calls under way are paid for, so they may finish.
    if let Some(halt) = find(|want| matches!(want, Next::Close(Ending::Halted { .. }))) {
        return if calling > 0 { Next::Wait } else { halt };
    }
    let may_go = |at: usize, node: &NodeDef, want: &Next| match want {
        Next::Wait | Next::Close(_) => false,
        // Commits land in the nodes' order.
        Next::Do(_, Step::Land) if at > 0 => false,
        _ if in_lane(ready[0]) => in_lane(node) && calling < MAX_AT_ONCE,
        _ => at == 0 && calling == 0,
    };
    let going = wants
        .iter()
        .enumerate()
        .find(|(at, (node, want))| may_go(*at, node, want));
    match going {
        Some((_, (_, want))) => want.clone(),
        None if calling > 0 => Next::Wait,
        None => wants[0].1.clone(),
    }
}

fn at_node(drive: &RunLog, node: &NodeDef, in_lane: bool, backoff: TimeDelta) -> Next {
    let stage = Some(node.number);
    let ask = |need: ApprovalNeed, is_before| {
        Next::Close(Ending::Asks(StepApproval {
            node: node.number,
            need,
            is_before,
        }))
    };
    if let Some(class) = node
        .approval
        .filter(|_| !drive.allowed.contains(&node.number))
    {
        return ask(
            ApprovalNeed {
                class,
                why: node.title.clone(),
            },
            true,
        );
    }
    let tier = node.tier.unwrap_or(drive.definition().tiers.audit);
    let (own, not_before) = match under_way(drive, stage, tier, in_lane, backoff) {
        Ok(found) => found,
        Err(next) => return *next,
    };
    let call = |job, tier| {
        Next::Do(
            stage,
            Step::Call {
                job,
                tier,
                not_before,
            },
        )
    };
    let work = if node.command().is_some() {
        Job::Run
    } else {
        Job::Make
    };
    if own.replies(work).next().is_none() {
        call(work, (node.kind == NodeKind::Agent).then_some(own.tier))
    } else if own.to_recheck().is_some() {
        call(Job::Recheck, None)
    } else if own.replies(Job::Check).count() < drive.checks(stage).count() {
        call(Job::Check, None)
    } else if node.kind == NodeKind::Agent && !judge::is_reviewed(own) {
        call(Job::Review, Some(judge::review_tier(drive, own)))
    } else if let Some(need) = judge::need(drive, own).filter(|_| !own.is_approved) {
        ask(
            ApprovalNeed {
                class: node
                    .approval
                    .map_or(need.class, |class| class.max(need.class)),
                ..need
            },
            false,
        )
    } else {
        Next::Do(stage, Step::Land)
    }
}

fn at_exit(drive: &RunLog, backoff: TimeDelta) -> Next {
    let tier = drive.definition().tiers.verdict;
    let (own, not_before) = match under_way(drive, None, tier, false, backoff) {
        Ok(found) => found,
        Err(next) => return *next,
    };
    let call = |job, tier| {
        Next::Do(
            None,
            Step::Call {
                job,
                tier,
                not_before,
            },
        )
    };
    if own.to_recheck().is_some() {
        return call(Job::Recheck, None);
    }
    let has_passed = own.checks().iter().all(|tested| tested.exit.has_passed());
    if has_passed && own.replies(Job::Check).count() < drive.checks(None).count() {
        return call(Job::Check, None);
    }
    if contract::next_command(drive, own).is_some() {
        return call(Job::Accept, None);
    }
    let has_goal = drive.spec.goal.is_some();
    match judge::unmet(drive, own) {
        Some(unmet) if has_goal && drive.round - drive.first_round + 1 < MAX_ROUNDS => {
            Next::Record(Event::Round(unmet))
        }
        Some(unmet) => Next::Close(Ending::Failed(unmet)),
        None if has_goal && own.replies(Job::Judge).next().is_none() => {
            call(Job::Judge, Some(tier))
        }
        None => Next::Close(Ending::Passed(judge::reservations(drive))),
    }
}

/// The stage's attempt that is ready for its next call, and when that may start. Or else what must
/// come first: a new attempt, its worktree, the end of a call, or the record of its failure.
fn under_way(
    drive: &RunLog,
    stage: Stage,
    first_tier: Tier,
    in_lane: bool,
    backoff: TimeDelta,
) -> Result<(&Attempt, Option<Time>), Box<Next>> {
    let begin = |tier, rewinds| {
        Err(Next::Record(Event::Attempt {
            stage,
            tier,
            in_lane,
            rewinds,
        })
        .into())
    };
    let fail = |failure| Err(Next::Record(Event::Failed { stage, failure }).into());
    let Some(own) = drive.latest(stage) else {
        return begin(first_tier, false);
    };
    match &own.state {
        AttemptState::Open => {}
        AttemptState::Failed(failure) if own.counts => {
            let halt = |why, limit| {
                Err(Next::Close(Ending::Halted {
                    stage,
                    why,
                    failure: failure.clone(),
                    limit,
                })
                .into())
            };
            return match route::route(drive, own, failure) {
                Route::Retry { tier, rewinds } => begin(tier, rewinds),
                Route::Halt(why) => halt(why.into(), None),
                Route::Signal(signal) => halt(
                    signal.why(),
                    if let Signal::Limit(own) = signal {
                        Some(own.into())
                    } else {
                        None
                    },
                ),
            };
        }
        _ => return begin(own.tier, false),
    }
    if own.is_calling {
        return Err(Next::Wait.into());
    }
    let has_failed_check = || own.checks().iter().any(|tested| !tested.exit.has_passed());
    let not_before = match (
        judge::failure(drive, own),
        route::after_rate_limits(own, backoff),
    ) {
        (Some(_), _)
            if has_failed_check() && approach::tries_again(drive, own, &findings::track(drive)) =>
        {
            return Err(Next::Record(Event::Dropped {
                stage,
                cause: DropCause::TriesAgain,
            })
            .into());
        }
        (Some(failure), _) => return fail(failure),
        (None, Err(limit)) => return fail(limit.clone()),
        (None, Ok(not_before)) => not_before,
    };
    match (own.is_prepared, own.needs_setup) {
        (false, _) => Err(Next::Do(stage, Step::Prepare).into()),
        (true, true) => Err(Next::Do(
            stage,
            Step::Call {
                job: Job::Setup,
                tier: None,
                not_before,
            },
        )
        .into()),
        (true, false) => Ok((own, not_before)),
    }
}

//! What an attempt's calls amount to: whether it has failed, and which checks, reviews and approvals
//! it still needs. What a maker says of its own work can fail an attempt, but never pass one.

use super::review;
use super::route::halts_at_once;
use crate::model::{
    Answer, ApprovalClass, ApprovalNeed, Attempt, AttemptState, CallReply, ChildStanding,
    CommandExit, CommandStatus, DropCause, Failure, FailureCause, FailureClass, FindingStatus, Job,
    NODE_THRESHOLD, NodeResult, Review, ReviewVerdict, RunLog, Stage, TrackedFinding, list_some,
    score,
};
use crate::rules::{contract, findings, proof, red_base};

/// Returns why the attempt has failed, if its latest call shows that it has.
pub fn failure(log: &RunLog, attempt: &Attempt) -> Option<Failure> {
    let call = attempt
        .calls
        .last()
        .filter(|call| call.interruption().is_none() && call.job != Job::BaseCheck)?;
    match call.reply()? {
        CallReply::Exit(exit) => match call.job {
            // Conflicts in a manifest break the setup, and it takes a maker to mend those.
            Job::Setup if !attempt.conflicts().is_empty() => None,
            Job::Setup => command_failure(exit, "the setup", FailureClass::Dependency),
            Job::Command => command_failure(exit, "the command", FailureClass::Tool)
                .or_else(|| out_of_bounds(attempt)),
            Job::List => command_failure(exit, "the command", FailureClass::Tool),
            Job::Baseline => command_failure(exit, "the benchmark", FailureClass::Dependency),
            Job::Until => None,
            Job::Check if exit.deserves_rerun() => None,
            // There, a failed check decides the run's verdict and is not retried.
            _ if attempt.stage == Stage::ExitCriteria => None,
            Job::Measure => command_failure(exit, "the benchmark", FailureClass::Logic),
            Job::FailingCheck => missing_failure(log, exit),
            _ => check_failure(attempt, exit),
        },
        // A failure that needs a person comes before any question.
        CallReply::Answer(answer) if answer.question.is_some() => {
            admitted_failure(answer).filter(|failure| failure.class == FailureClass::Security)
        }
        CallReply::Answer(answer) => admitted_failure(answer)
            .or_else(|| out_of_bounds(attempt))
            .or_else(|| missing_items(log, attempt, answer))
            .or_else(|| unresolved_conflicts(attempt))
            .or_else(|| weakened_tests(log, attempt)),
        CallReply::Review(_) => objection_of_panel(log, attempt),
        CallReply::Child(report) => match &report.standing {
            ChildStanding::Failed(failure) => Some(Failure::new(
                failure.class,
                format!("the child run {} {}", report.run.handle(), failure.text),
            )),
            _ => out_of_bounds(attempt),
        },
        CallReply::Judgement(_) | CallReply::Measurement(_) => None,
        CallReply::Fault(fault) => {
            // A reviewer that gave no verdict is asked again, and a judge's silence only means "not met".
            let can_go_on = match call.job {
                Job::Reviewer => review::may_ask_again(log, attempt),
                job => job == Job::Judge,
            };
            (!can_go_on || halts_at_once(fault.class)).then(|| fault.clone())
        }
    }
}

/// The failure that a check amounts to, unless it passed.
pub fn check_failure(attempt: &Attempt, exit: &CommandExit) -> Option<Failure> {
    let mut failure = command_failure(exit, "the check", FailureClass::Logic)?;
    let left_out = attempt.left_out_files(&[Job::Check, Job::Recheck]);
    if !left_out.is_empty() {
        let (headline, output) = failure.text.split_once('\n').unwrap_or((&failure.text, ""));
        let text = format!(
            "{headline}\nIt ran on what a commit would hold. That leaves out: {}\n{output}",
            left_out.join(", ")
        );
        failure.text = text.trim_end().into();
    }
    Some(failure)
}

/// A test that has never failed shows nothing by passing. In a later round the bug is mended, so
/// the failure that the first round saw must do.
fn missing_failure(log: &RunLog, exit: &CommandExit) -> Option<Failure> {
    if exit.status == CommandStatus::SetupFailed {
        return command_failure(exit, "the check", FailureClass::Dependency);
    }
    if !exit.has_passed() || proof::failing_attempt(log).is_some() {
        return None;
    }
    let text = format!(
        "the check {}, and at this node it must fail\n{}",
        exit.headline(),
        exit.output
    );
    Some(Failure::new(FailureClass::Logic, text.trim_end()))
}

fn command_failure(exit: &CommandExit, name: &str, class: FailureClass) -> Option<Failure> {
    if exit.has_passed() {
        return None;
    }
    let class = if matches!(exit.status, CommandStatus::TimedOut(_)) {
        FailureClass::Timeout
    } else {
        class
    };
    let text = format!("{name} {}\n{}", exit.headline(), exit.output);
    Some(Failure::new(class, text.trim_end()))
}

/// The maker says that it has failed, or has too little confidence in its work.
fn admitted_failure(answer: &Answer) -> Option<Failure> {
    if let NodeResult::Failed(class) = answer.result {
        return Some(Failure::new(class, &answer.summary));
    }
    let confidence = answer.block.confidence.unwrap_or(0.0);
    if confidence >= NODE_THRESHOLD {
        return None;
    }
    // The next maker reads this, and would aim at any pass mark that it named.
    let mut text = format!(
        "confidence {} is too low: {}",
        score(confidence),
        answer.summary
    );
    for unknown in &answer.block.unknown {
        text += &format!("\nNot verified: {unknown}");
    }
    Some(Failure {
        cause: Some(FailureCause::LowConfidence),
        ..Failure::new(FailureClass::Logic, text)
    })
}

fn out_of_bounds(attempt: &Attempt) -> Option<Failure> {
    let inspection = attempt.inspection()?;
    let mut reasons = Vec::new();
    if !inspection.of_benchmark.is_empty() {
        reasons.push(format!(
            "it changed its benchmark, in {}",
            list_some(&inspection.of_benchmark)
        ));
    }
    if !inspection.out_of_bounds.is_empty() {
        reasons.push(format!(
            "it changed {}, which it may not write",
            list_some(&inspection.out_of_bounds)
        ));
    }
    (!reasons.is_empty()).then(|| Failure {
        cause: Some(FailureCause::OutOfBounds),
        ..Failure::new(FailureClass::Logic, reasons.join(", and "))
    })
}

/// A list that was forgotten must not pass for an empty one.
fn missing_items(log: &RunLog, attempt: &Attempt, answer: &Answer) -> Option<Failure> {
    let must_list = matches!(attempt.stage, Stage::Node(node) if log.definition().lists_items(node))
        && answer.result == NodeResult::Pass
        && !answer.is_done;
    (must_list && answer.items.is_none()).then(|| {
        Failure::new(
            FailureClass::Syntax,
            "its answer has no `items`, which a later node needs",
        )
    })
}

/// Whether the attempt has made a change that its node's benchmark has yet to judge.
pub fn needs_measuring(log: &RunLog, attempt: &Attempt) -> bool {
    log.node_at(attempt.stage)
        .is_some_and(|node| node.measure.is_some())
        && attempt.inspection().is_some_and(|seen| !seen.is_empty)
        && !attempt.has_called(Job::Measure)
}

/// Whether its change was measured, and did not beat the baseline.
pub fn has_missed(attempt: &Attempt) -> bool {
    attempt.stage.node().is_some() && attempt.measurements(Job::Measure).any(|seen| !seen.is_gain)
}

fn unresolved_conflicts(attempt: &Attempt) -> Option<Failure> {
    let files = &attempt.inspection()?.unresolved;
    let text = format!("git's conflict markers are still in {}", list_some(files));
    (!files.is_empty()).then(|| Failure::new(FailureClass::Syntax, text))
}

/// A weakened test goes back to the maker once. If the maker keeps the change, the attempt goes on,
/// and the reviewer and the operator are shown it.
fn weakened_tests(log: &RunLog, attempt: &Attempt) -> Option<Failure> {
    let cause = Some(FailureCause::WeakenedTests);
    let already_sent_back: Vec<_> = log
        .attempts_at(attempt.stage)
        .filter(|earlier| {
            earlier
                .failure()
                .is_some_and(|failure| failure.cause == cause)
        })
        .flat_map(Attempt::weakened)
        .collect();
    let new_weakenings: Vec<_> = attempt
        .weakened()
        .iter()
        .filter(|weakening| {
            weakening.is_grave()
                && !already_sent_back
                    .iter()
                    .any(|earlier| earlier.is_same(weakening))
        })
        .map(ToString::to_string)
        .collect();
    if new_weakenings.is_empty() {
        return None;
    }
    let text = format!(
        "the change weakens the tests:\n{}",
        new_weakenings.join("\n")
    );
    Some(Failure {
        cause,
        ..Failure::new(FailureClass::Logic, text)
    })
}

/// The objection that stands once every reviewer has been heard. One that needs a person stands at once.
fn objection_of_panel(log: &RunLog, attempt: &Attempt) -> Option<Failure> {
    let reviews = attempt.reviews();
    let objections: Vec<_> = reviews
        .filter_map(|review| objection(log, attempt, review))
        .collect();
    if let Some(urgent) = objections
        .iter()
        .find(|failure| halts_at_once(failure.class))
    {
        return Some(urgent.clone());
    }
    if !review::do_objections_stand(log, attempt, objections.len()) {
        return None;
    }
    objections.into_iter().reduce(|mut all, further| {
        all.text += &format!("\n{}", further.text);
        all
    })
}

fn objection(log: &RunLog, attempt: &Attempt, review: &Review) -> Option<Failure> {
    if review.verdict == ReviewVerdict::Pass || objects_only_to_held_findings(log, attempt, review)
    {
        return None;
    }
    let open_findings = review
        .findings
        .iter()
        .filter(|finding| finding.status == FindingStatus::Open);
    // Lists show only the first line, and a finding says more there than the evidence does.
    let mut reasons: Vec<_> = open_findings.map(|finding| finding.text.as_str()).collect();
    reasons.extend(review.evidence.iter().map(String::as_str));

    let text = format!(
        "the reviewer said {}: {}",
        review.verdict,
        reasons.join("\n")
    );
    let class = review.class.unwrap_or(FailureClass::Logic);
    Some(Failure {
        cause: Some(FailureCause::Objection),
        ..Failure::new(class, text.trim_end_matches([':', ' ']))
    })
}

/// Findings that have been set aside or deferred do not hold up the rest of the work.
fn objects_only_to_held_findings(log: &RunLog, attempt: &Attempt, review: &Review) -> bool {
    if review.class.is_some_and(halts_at_once) {
        return false;
    }
    let is_held = |finding: &TrackedFinding| {
        // The failed fix that sets a finding aside still fails its own attempt.
        let was_set_aside_earlier =
            finding.is_set_aside() && finding.last_failed_fix != Some(attempt.id);
        // Only the operator may let something pass for which a reviewer would reject the work.
        finding.is_waived() || (was_set_aside_earlier && review.verdict == ReviewVerdict::Revise)
    };
    let tracked = findings::track(log);
    let left_open = findings::left_open_by(review, &tracked, attempt.stage);
    !left_open.is_empty()
        && left_open
            .into_iter()
            .all(|finding| finding.is_some_and(is_held))
}

/// The next of its stage's checks that the attempt has not yet run.
pub fn next_check<'a>(log: &'a RunLog, attempt: &Attempt) -> Option<&'a String> {
    let checks_done = attempt.replies(Job::Check).count();
    let mut checks = log.required_checks(attempt.stage);
    if let Some(known) = red_base::standing_result(log, attempt)
        && let Some(index) = checks.iter().rposition(|check| **check == known.command)
    {
        checks.remove(index);
    }
    checks.get(checks_done).copied()
}

/// Whether its maker's confidence, though it does not fail the attempt, is too low for the run to pass.
fn is_unsure(log: &RunLog, attempt: &Attempt) -> bool {
    let confidence = attempt.confidence();
    confidence.is_some_and(|confidence| confidence < log.definition().threshold)
}

/// Whether another attempt is to settle this one's unknowns. A stage gets one such, and none if the
/// operator must approve it anyway.
pub fn needs_settling(log: &RunLog, attempt: &Attempt) -> bool {
    let was_tried = |earlier: &Attempt| {
        earlier.is_counted && earlier.state == AttemptState::Dropped(DropCause::Unsure)
    };
    is_unsure(log, attempt)
        && !attempt.was_tested()
        && attempt.approval_need().is_none()
        && contract::need(log, attempt).is_none()
        && !log.attempts_at(attempt.stage).any(was_tried)
}

/// Why a person must approve the attempt before its work is committed, if they must.
pub fn approval_need(log: &RunLog, attempt: &Attempt) -> Option<ApprovalNeed> {
    let mut needs = Vec::from_iter(attempt.approval_need().cloned());
    needs.extend(contract::need(log, attempt));
    if is_unsure(log, attempt) {
        needs.push(ApprovalNeed {
            class: ApprovalClass::Operator,
            why: format!(
                "its maker's confidence is {}, and the loop asks for {}",
                score(attempt.confidence()?),
                score(log.definition().threshold)
            ),
        });
    }
    let by_loop = log.node_at(attempt.stage).and_then(|node| node.approval);
    let class = needs.iter().map(|need| need.class).max()?;
    let reasons: Vec<_> = needs.into_iter().map(|need| need.why).collect();
    Some(ApprovalNeed {
        class: by_loop.map_or(class, |by_loop| by_loop.max(class)),
        why: reasons.join("; and "),
    })
}

//! What a driven run's agents claim, round by round: each maker's summary, the amendments and
//! updates, and the judge's word on the goal.

use crate::model::{
    Attempt, AttemptState, CallReply, DropCause, Job, Judgement, RunLog, Stage, one_line, score,
    truncate,
};
use crate::pages::driven::{amendment_cause, stage_title, update_conflicts};
use crate::pages::lists::score_in_line;
use crate::pages::text::spaces;
use crate::pages::{Page, Role, span};

const MAX_SUMMARY_BYTES: usize = 600;

/// A summary starts in this column, after its node's number and its confidence.
const SUMMARY_INDENT: usize = 8;

pub fn rounds(page: &mut Page, log: &RunLog) {
    let landed = log
        .standing_attempts()
        .filter(|attempt| attempt.landing().is_some());
    let attempts: Vec<_> = landed.chain(waiting_attempts(log)).collect();
    for round in 1..=log.round {
        let mut rows = Page::new(page.width);
        let mut last_pass = None;
        for attempt in attempts.iter().filter(|attempt| attempt.round == round) {
            let repeat = log.definition().repeat_around(attempt.stage.number());
            let pass = repeat.map(|repeat| (repeat.last, attempt.pass));
            if attempt.summary().is_some() && pass != last_pass {
                last_pass = pass;
                if let Some(repeat) = repeat {
                    let text = format!(" ↻ {}, {}", repeat.range(), repeat.name_pass(attempt.pass));
                    rows.row([span(text, Role::Dim)]);
                }
            }
            attempt_rows(&mut rows, log, attempt);
        }
        if round < log.round
            && let Some(judgement) = judgement_in(log, round)
        {
            judge(&mut rows, judgement, "");
        }
        if log.round > 1 && !rows.rows.is_empty() {
            page.row([span(format!("Round {round}"), Role::Strong)]);
        }
        page.rows.extend(rows.rows);
    }
}

/// The last attempt at each stage of this round whose work has neither landed nor been given up.
pub fn waiting_attempts(log: &RunLog) -> impl Iterator<Item = &Attempt> {
    let nodes = log.definition().nodes.iter().flat_map(|node| {
        let items = log.items_of(node.number).into_iter();
        std::iter::once(Stage::Node(node.number)).chain(items.map(|item| item.stage))
    });
    let reworks = log.reworks.iter().map(|rework| rework.stage);
    nodes
        .chain(reworks)
        .filter_map(|stage| log.latest_attempt(stage))
        .filter(|attempt| !attempt.has_finished() && !attempt.is_set_aside)
}

/// Shows the run's goal, and the judge's last word on it.
pub fn goal(page: &mut Page, log: &RunLog) {
    let Some(goal) = &log.spec.goal else {
        return;
    };
    page.labelled("Goal ", excerpt(goal), Role::Text);
    let Some((attempt, judgement)) = log.judgement() else {
        page.hang(
            [span("? ", Role::Warn)],
            [span("no judge has ruled on it", Role::Warn)],
        );
        return;
    };
    let has_changed_since = log
        .landed_attempts()
        .any(|later| later.id > attempt.id && later.stage.is_rework());
    let when = if has_changed_since {
        ", before the last change"
    } else {
        ""
    };
    judge(page, judgement, when);
}

fn judgement_in(log: &RunLog, round: u32) -> Option<&Judgement> {
    let attempts = log
        .standing_attempts()
        .filter(|attempt| attempt.round == round);
    let mut replies = attempts
        .flat_map(|attempt| attempt.replies(Job::Judge))
        .rev();
    replies.find_map(|reply| match reply {
        CallReply::Judgement(judgement) => Some(judgement),
        _ => None,
    })
}

fn judge(page: &mut Page, judgement: &Judgement, when: &str) {
    let (mark, finding, role) = if judgement.is_met {
        ("✓ ", "met", Role::Good)
    } else {
        ("✗ ", "not met", Role::Bad)
    };
    let evidence = if judgement.evidence.is_empty() {
        "it gave no evidence".into()
    } else {
        excerpt(&judgement.evidence.join("; "))
    };
    page.hang(
        [span(mark, role)],
        [
            span(format!("the judge found the goal {finding}{when}: "), role),
            span(evidence, Role::Text),
        ],
    );
}

fn attempt_rows(page: &mut Page, log: &RunLog, attempt: &Attempt) {
    if attempt.stage.is_rework() {
        rework_heading(page, log, attempt);
    }
    let Some(summary) = attempt.summary() else {
        return;
    };
    let number = match attempt.stage {
        Stage::Node(number) => span(format!("{number:>2} "), Role::Dim),
        Stage::Item(node, item) => span(format!("{node:>2}.{item:<2} "), Role::Dim),
        _ => spaces(3),
    };
    let confidence = match attempt.answer() {
        Some(_) if attempt.was_skipped() => span("skip ", Role::Dim),
        Some(answer) => score_in_line(answer.block.confidence, log.definition().threshold),
        None => span("ran  ", Role::Dim),
    };
    page.hang([number, confidence], [span(excerpt(&summary), Role::Text)]);
    for remark in low_confidence_remarks(log, attempt) {
        page.indented(SUMMARY_INDENT, remark, Role::Warn);
    }
}

fn rework_heading(page: &mut Page, log: &RunLog, attempt: &Attempt) {
    // The log keeps the causes of this round's reworks only.
    let is_this_round = attempt.round == log.round;
    let title = if is_this_round {
        stage_title(log, attempt.stage)
    } else {
        format!("Its {}", attempt.stage.kind())
    };
    let rework = log.rework_at(attempt.stage).filter(|_| is_this_round);
    let remark = match attempt.stage {
        Stage::Leftover(_) => Some("you took it as it stood at a halt".into()),
        _ => rework
            .and_then(amendment_cause)
            .or_else(|| update_conflicts(attempt)),
    };

    let mut body = vec![span(title, Role::Strong)];
    if let Some(remark) = remark {
        body.push(span(format!(" · {remark}"), Role::Text));
    }
    page.hang([span(" + ", Role::Dim)], body);
}

/// Says how a confidence under the loop's threshold was dealt with.
fn low_confidence_remarks(log: &RunLog, attempt: &Attempt) -> Vec<String> {
    let threshold = log.definition().threshold;
    let needed = score(threshold);
    let unsure = log.standing_attempts().rfind(|earlier| {
        (earlier.round, earlier.pass, earlier.stage) == (attempt.round, attempt.pass, attempt.stage)
            && earlier.id < attempt.id
            && earlier.state == AttemptState::Dropped(DropCause::Unsure)
    });

    let mut remarks = Vec::new();
    if let Some(stated) = unsure.and_then(Attempt::confidence) {
        let stated = score(stated);
        remarks.push(format!(
            "tried again, since {stated} was under the {needed} needed"
        ));
    }
    if attempt.is_approved
        && attempt
            .confidence()
            .is_some_and(|stated| stated < threshold)
    {
        remarks.push(format!(
            "you approved it, although it is under the {needed} needed"
        ));
    }
    remarks
}

fn excerpt(text: &str) -> String {
    one_line(&truncate(text, MAX_SUMMARY_BYTES))
}

//! Reads an agent's answer, which is the last JSON object that it printed. Spelling is read
//! liberally, but whatever is in doubt fails.
//!
//! An error here is a `String` that tells the agent what was wrong with its answer.

mod contract;
mod findings;
mod items;
mod json;
mod lenient;
#[cfg(test)]
mod tests;

use chrono::{DateTime, TimeDelta};
use serde_json::Value;
use strum::VariantArray;

use crate::model::{
    Answer, ApprovalClass, ApprovalNeed, CallReply, ConfidenceBlock, Failure, FailureClass, Job,
    Judgement, NodeResult, Review, ReviewVerdict, Time,
};
use crate::sources::LabelKey;
use json::{AnswerObject, MAX_ITEM_BYTES};

/// In a field such as `needs_approval` or `question`, these words mean that there is none.
const WORDS_FOR_NO: [&str; 5] = ["no", "false", "none", "null", "n/a"];

/// What an agent's output says.
pub struct AgentOutput {
    /// The agent's reply, or why its output holds none that can be used.
    pub reply: Result<CallReply, String>,
    /// What the call cost, by the agent's own account.
    pub cost_usd: Option<f64>,
    /// How many tokens the call used, by the agent's own account.
    pub tokens: Option<u64>,
}

/// Reads the output of an agent that was given this job. A rate limit's wait is counted from `now`.
pub fn read(job: Job, stdout: &[u8], now: Time) -> AgentOutput {
    let (text, ..) = encoding_rs::UTF_8.decode(stdout);
    let map = match json::last_object(&text) {
        Ok(map) => map,
        Err(cause) => {
            return AgentOutput {
                reply: Err(cause),
                cost_usd: None,
                tokens: None,
            };
        }
    };

    let object = AnswerObject(&map);
    let amount = |name| object.number(name).filter(|amount| *amount >= 0.0);
    AgentOutput {
        reply: read_reply(job, object, now),
        cost_usd: amount("costusd"),
        tokens: amount("tokens").map(|tokens| tokens as u64),
    }
}

fn read_reply(job: Job, object: AnswerObject, now: Time) -> Result<CallReply, String> {
    let class = ["result", "verdict", "class"]
        .into_iter()
        .find_map(|name| failure_class(&object.text(name)?));
    let verdict = object.text("verdict").unwrap_or_default();
    let review_verdict = ReviewVerdict::VARIANTS
        .iter()
        .copied()
        .find(|candidate| verdict.eq_ignore_ascii_case(candidate.into_str()));
    let is_objection = job == Job::Reviewer
        && review_verdict.is_some_and(|verdict| verdict != ReviewVerdict::Pass);

    // In a maker's answer or a reviewer's objection, a class describes the work. Anywhere else it
    // says that the call itself failed, as a rate limit always does.
    let describes_work = job == Job::Maker || is_objection;
    if let Some(class) = class
        && (class == FailureClass::RateLimit || !describes_work)
    {
        let summary = object.long_text("summary");
        return Ok(CallReply::Fault(Failure {
            resets_at: rate_limit_end(object, now).filter(|_| class == FailureClass::RateLimit),
            ..Failure::new(class, summary.unwrap_or_else(|| class.to_string()))
        }));
    }

    match job {
        Job::Reviewer => {
            let verdict = review_verdict.ok_or("its `verdict` is not PASS, REVISE or REJECT")?;
            read_review(object, verdict, class).map(CallReply::Review)
        }
        Job::Judge => Ok(CallReply::Judgement(Judgement {
            is_met: verdict.eq_ignore_ascii_case("MET"),
            evidence: object.list("evidence"),
        })),
        _ => match class {
            Some(class) => Ok(CallReply::Answer(read_failed_answer(object, class))),
            // Whatever else the answer lacks, nothing is committed on the strength of it.
            None if question(object).is_some() => Ok(CallReply::Answer(Answer {
                result: NodeResult::Skipped,
                summary: object
                    .long_text("summary")
                    .unwrap_or_else(|| "It has a question.".into()),
                ..read_failed_answer(object, FailureClass::Logic)
            })),
            None => read_answer(object).map(CallReply::Answer),
        },
    }
}

/// Returns the class that some words name, such as `Logic Failure`, `logic_failure` or `Logic`.
fn failure_class(words: &str) -> Option<FailureClass> {
    let essence = |words: &str| {
        LabelKey::of(words)
            .trim_end_matches("failure")
            .trim_start_matches("model")
            .to_owned()
    };
    let wanted = essence(words);
    FailureClass::VARIANTS
        .iter()
        .copied()
        .find(|class| essence(class.into_str()) == wanted)
}

fn read_review(
    object: AnswerObject,
    verdict: ReviewVerdict,
    class: Option<FailureClass>,
) -> Result<Review, String> {
    let mut evidence = object.list("evidence");
    // An objection may give its reason only in the summary.
    if evidence.is_empty()
        && verdict != ReviewVerdict::Pass
        && let Some(summary) = object.long_text("summary")
    {
        evidence.push(summary);
    }

    Ok(Review {
        verdict,
        evidence,
        class,
        findings: findings::read(object)?,
        needs_approval: approval_need(object),
        settled: object.list("settled"),
    })
}

/// Reads the answer of a maker that says it has failed. That is taken at its word, whatever else is
/// wrong with the answer, since the failure may be one that must halt the run.
fn read_failed_answer(object: AnswerObject, class: FailureClass) -> Answer {
    let summary = object.long_text("summary");
    Answer {
        result: NodeResult::Failed(class),
        summary: summary.unwrap_or_else(|| class.to_string()),
        block: confidence_block(object).unwrap_or_default(),
        findings: findings::read(object).unwrap_or_default(),
        needs_approval: None,
        probe: object.long_text("probe"),
        criteria: Vec::new(),
        deviations: Vec::new(),
        items: None,
        question: question(object),
        is_done: false,
    }
}

/// Reads the answer of a maker that names no failure. Every part of it must be sound.
fn read_answer(object: AnswerObject) -> Result<Answer, String> {
    let result = object.text("result").unwrap_or_default();
    let is_done = result.eq_ignore_ascii_case("done")
        || object.field("done").is_some_and(|done| {
            *done == true
                || done
                    .as_str()
                    .is_some_and(|word| matches!(LabelKey::of(word).as_str(), "true" | "yes"))
        });
    let result = match result.to_ascii_uppercase().as_str() {
        "PASS" | "DONE" => NodeResult::Pass,
        "SKIPPED" => NodeResult::Skipped,
        _ => return Err("its `result` is not PASS, SKIPPED or one of the failure classes".into()),
    };

    let block = confidence_block(object).unwrap_or_default();
    if block.confidence.is_none() {
        return Err(describe_missing_confidence(object));
    }

    Ok(Answer {
        result,
        block,
        summary: object.long_text("summary").ok_or("it has no `summary`")?,
        criteria: contract::read_criteria(object)?,
        deviations: contract::read_deviations(object)?,
        findings: findings::read(object)?,
        needs_approval: approval_need(object),
        probe: object.long_text("probe"),
        items: items::read(object)?,
        question: None,
        is_done,
    })
}

fn confidence_block(answer: AnswerObject) -> Option<ConfidenceBlock> {
    let block = answer.object("confidenceblock")?;
    Some(ConfidenceBlock {
        confidence: block
            .number("confidence")
            .filter(|score| (0.0..=1.0).contains(score)),
        risk: block.text("risk"),
        evidence: block.list("evidence"),
        unknown: block.list("unknown"),
        missing_evidence: block.list("missingevidence"),
    })
}

fn describe_missing_confidence(answer: AnswerObject) -> String {
    let block = answer.object("confidenceblock");
    match block.and_then(|block| block.text("confidence")) {
        Some(stated) => format!("its `confidence` is {stated}, and not a number from 0 to 1"),
        None => "it has no `confidence_block` with a `confidence` from 0 to 1".into(),
    }
}

/// Returns when a rate limit lifts. That is `resets_at`, or else `retry_after` seconds from now.
fn rate_limit_end(object: AnswerObject, now: Time) -> Option<Time> {
    if let Some(time) = object.field("resetsat").and_then(parse_time) {
        return Some(time);
    }
    let millis = object.number("retryafter")? * 1e3;
    now.checked_add_signed(TimeDelta::try_milliseconds(millis as i64)?)
}

/// Parses a time that is given in RFC 3339 or in Unix seconds.
fn parse_time(value: &Value) -> Option<Time> {
    if let Some(text) = value.as_str()
        && let Ok(time) = DateTime::parse_from_rfc3339(text)
    {
        return Some(time.to_utc());
    }
    Time::from_timestamp(json::to_number(value)? as i64, 0)
}

fn is_word_for_no(text: &str) -> bool {
    WORDS_FOR_NO.iter().any(|no| text.eq_ignore_ascii_case(no))
}

fn question(object: AnswerObject) -> Option<String> {
    object
        .long_text("question")
        .filter(|text| !is_word_for_no(text))
}

/// Reads `needs_approval`, in which anything but a plain no asks for a person.
fn approval_need(object: AnswerObject) -> Option<ApprovalNeed> {
    let why = match object.field("needsapproval")? {
        Value::Bool(true) => "the agent gave no reason".into(),
        reason => json::to_line(reason, MAX_ITEM_BYTES)?,
    };
    if is_word_for_no(&why) {
        return None;
    }

    let class_name = object.text("approvalclass").unwrap_or_default();
    let class = ApprovalClass::VARIANTS
        .iter()
        .copied()
        .find(|class| class_name.eq_ignore_ascii_case(class.into_str()))
        .unwrap_or(ApprovalClass::Operator);
    Some(ApprovalNeed { class, why })
}

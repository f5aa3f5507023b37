//! One line on each call of a driven run, for `trace.md` and for the screen.

use super::markdown;
use crate::model::{Attempt, Call, CallReply, Job, RunLog, duration, first_line, truncate};

const LONGEST_SUMMARY: usize = 400;

pub struct Traced<'a> {
    pub own: &'a Attempt,
    pub call: &'a Call,
    pub summary: String,
    pub result: &'static str,
    pub confidence: Option<f64>,
}

impl<'a> Traced<'a> {
    pub fn of(own: &'a Attempt, call: &'a Call) -> Self {
        let (summary, result, confidence) = match call.reply() {
            Some(CallReply::Answer(answer)) => (
                answer.summary.clone(),
                answer.result.into_str(),
                answer.block.confidence,
            ),
            Some(CallReply::Review(review)) if review.is_silent() => {
                ("no evidence was given".into(), "PASS", None)
            }
            Some(CallReply::Review(review)) => {
                (review.evidence.join("; "), review.verdict.into_str(), None)
            }
            Some(CallReply::Judgement(own)) => (
                own.evidence.join("; "),
                if own.is_met { "MET" } else { "UNMET" },
                None,
            ),
            Some(CallReply::Exit(exit)) => (
                exit.headline(),
                if exit.has_passed() { "PASS" } else { "FAIL" },
                None,
            ),
            Some(CallReply::Fault(failure)) => (
                first_line(&failure.text).into(),
                failure.class.into_str(),
                None,
            ),
            None if own.call_under_way().is_some() && own.calls.last() == Some(call) => {
                (String::new(), "running", None)
            }
            None => (String::new(), "interrupted", None),
        };
        Self {
            own,
            call,
            summary: truncate(&summary, LONGEST_SUMMARY).into_owned(),
            result,
            confidence,
        }
    }

    pub fn step(&self) -> String {
        self.own
            .stage
            .node()
            .map_or("exit".into(), |node| node.to_string())
    }

    /// The agent's name, or the shell.
    pub fn tool<'d>(&self, drive: &'d RunLog) -> &'d str {
        let agent = match self.call.job {
            Job::Maker => &drive.spec.agent,
            Job::Reviewer | Job::Judge => &drive.spec.reviewer,
            _ => &None,
        };
        agent.as_deref().unwrap_or("sh")
    }

    pub fn duration(&self) -> String {
        self.call
            .end
            .as_ref()
            .map(|end| duration(end.millis))
            .unwrap_or_default()
    }
}

/// In the order in which they began.
pub fn calls(drive: &RunLog) -> Vec<Traced<'_>> {
    let mut all: Vec<_> = drive
        .attempts
        .iter()
        .flat_map(|own| own.calls.iter().map(|call| Traced::of(own, call)))
        .collect();
    all.sort_by_key(|traced| traced.call.id);
    all
}

pub fn document(drive: &RunLog) -> String {
    let names = [
        "task_id",
        "node",
        "round",
        "attempt",
        "role",
        "tier",
        "reasoning_summary",
        "tools_used",
        "duration",
        "tokens",
        "confidence",
        "result",
    ];
    let rows = calls(drive).into_iter().map(|traced| {
        let tokens = traced.call.end.as_ref().and_then(|end| end.tokens);
        [
            traced.call.id.to_string(),
            traced.step(),
            traced.own.round.to_string(),
            traced.own.number.to_string(),
            traced.call.job.into_str().into(),
            traced.call.tier.map_or("", |value| value.into_str()).into(),
            traced.summary.clone(),
            traced.tool(drive).into(),
            traced.duration(),
            tokens.map(|tokens| tokens.to_string()).unwrap_or_default(),
            traced
                .confidence
                .map(|score| score.to_string())
                .unwrap_or_default(),
            traced.result.into(),
        ]
    });
    format!("# Trace\n\n{}", markdown::table(names, rows))
}

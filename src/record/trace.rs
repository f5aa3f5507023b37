//! Sums up each call of a driven run in one line, for `trace.md` and for the screen.

use std::fmt;

use super::markdown;
use crate::model::{Attempt, Call, CallReply, Job, RunLog, Stage, duration, first_line, truncate};

const MAX_SUMMARY_BYTES: usize = 400;

/// The columns of `trace.md`, as the protocol names them.
const COLUMNS: [&str; 12] = [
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

/// One call, with what the trace says about it.
pub struct TracedCall<'a> {
    pub attempt: &'a Attempt,
    pub call: &'a Call,
    pub summary: String,
    pub result: TraceResult,
    /// The confidence that a maker stated.
    pub confidence: Option<f64>,
}

/// What the trace's `result` column says of a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TraceResult {
    /// The call has ended. This is the protocol's word for how, such as `PASS` or `Logic Failure`.
    Ended(&'static str),
    Running,
    /// Its driver died before it ended.
    Interrupted,
}

impl TraceResult {
    pub fn into_str(self) -> &'static str {
        match self {
            Self::Ended(word) => word,
            Self::Running => "running",
            Self::Interrupted => "interrupted",
        }
    }
}

impl fmt::Display for TraceResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.into_str())
    }
}

impl<'a> TracedCall<'a> {
    pub fn new(attempt: &'a Attempt, call: &'a Call) -> Self {
        let result = match call.reply() {
            Some(reply) => TraceResult::Ended(result_word(reply)),
            None if attempt.call_under_way() == Some(call) => TraceResult::Running,
            None => TraceResult::Interrupted,
        };
        let confidence = match call.reply() {
            Some(CallReply::Answer(answer)) => answer.block.confidence,
            _ => None,
        };
        let summary = call.reply().map(summarize).unwrap_or_default();
        Self {
            attempt,
            call,
            summary: truncate(&summary, MAX_SUMMARY_BYTES).into_owned(),
            result,
            confidence,
        }
    }

    /// The node's number, or a word such as `exit` or `amendment`.
    pub fn stage_label(&self) -> String {
        match self.attempt.stage {
            Stage::Node(number) => number.to_string(),
            Stage::Item(node, item) => format!("{node}.{item}"),
            stage => stage.kind().into(),
        }
    }

    /// The call's job, with the tier of its agent's model: `maker (mid)`, or `check`.
    pub fn job_and_tier(&self) -> String {
        match self.call.tier {
            Some(tier) => format!("{} ({tier})", self.call.job),
            None => self.call.job.to_string(),
        }
    }

    /// The name of the agent that was called, or `sh` for a command.
    pub fn tool<'log>(&self, log: &'log RunLog) -> &'log str {
        let agent = match self.call.job {
            Job::Maker => log.spec.agent.as_deref(),
            Job::Reviewer | Job::Judge => log.spec.reviewer.as_deref(),
            _ => None,
        };
        agent.unwrap_or("sh")
    }

    /// How long the call took. The text is empty if it has not ended.
    pub fn duration(&self) -> String {
        match &self.call.end {
            Some(end) => duration(end.millis),
            None => String::new(),
        }
    }

    /// Its row of `trace.md`, in the order of `COLUMNS`.
    fn cells(&self, log: &RunLog) -> [String; COLUMNS.len()] {
        let tokens = self.call.end.as_ref().and_then(|end| end.tokens);
        [
            self.call.id.to_string(),
            self.stage_label(),
            self.attempt.round.to_string(),
            self.attempt.number.to_string(),
            self.call.job.to_string(),
            cell_or_empty(self.call.tier),
            self.summary.clone(),
            self.tool(log).into(),
            self.duration(),
            cell_or_empty(tokens),
            cell_or_empty(self.confidence),
            self.result.to_string(),
        ]
    }
}

fn cell_or_empty<T: ToString>(value: Option<T>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn summarize(reply: &CallReply) -> String {
    match reply {
        CallReply::Answer(answer) => answer.summary.clone(),
        CallReply::Review(review) if review.is_silent() => "no evidence was given".into(),
        CallReply::Review(review) => review.evidence.join("; "),
        CallReply::Judgement(judgement) => judgement.evidence.join("; "),
        CallReply::Exit(exit) => match exit.tests {
            Some(tests) => format!("{} ({tests})", exit.headline()),
            None => exit.headline(),
        },
        CallReply::Measurement(measurement) => measurement.summary(),
        CallReply::Child(report) => report.headline(),
        CallReply::Fault(failure) => first_line(&failure.text).into(),
    }
}

fn result_word(reply: &CallReply) -> &'static str {
    match reply {
        CallReply::Answer(answer) => answer.result.into_str(),
        CallReply::Review(review) => review.verdict.into_str(),
        CallReply::Judgement(judgement) if judgement.is_met => "MET",
        CallReply::Judgement(_) => "UNMET",
        CallReply::Exit(exit) if exit.has_passed() => "PASS",
        CallReply::Exit(_) => "FAIL",
        CallReply::Measurement(measurement) if measurement.after.0.is_empty() => "PASS",
        CallReply::Measurement(measurement) if measurement.is_gain => "GAIN",
        CallReply::Measurement(_) => "MISS",
        CallReply::Child(report) if report.is_pending() => "WAITS",
        CallReply::Child(report) if report.work().is_some() => "PASS",
        CallReply::Child(_) => "FAIL",
        CallReply::Fault(failure) => failure.class.into_str(),
    }
}

/// Returns all of the run's calls, in the order in which they began.
pub fn calls(log: &RunLog) -> Vec<TracedCall<'_>> {
    let mut calls = Vec::new();
    for attempt in &log.attempts {
        for call in &attempt.calls {
            calls.push(TracedCall::new(attempt, call));
        }
    }
    calls.sort_by_key(|traced| traced.call.id);
    calls
}

/// Returns the text of `trace.md`.
pub fn document(log: &RunLog) -> String {
    let rows = calls(log).into_iter().map(|traced| traced.cells(log));
    format!("# Trace\n\n{}", markdown::table(COLUMNS, rows))
}

//! Makes a driven run's row of the governance ledger. It has the protocol's ten metrics, counted
//! from the run's log.

use chrono::Local;
use strum::VariantArray;

use super::markdown;
use crate::model::{
    Call, CallReply, CommandStatus, Ending, FailureClass, FindingStatus, NodeResult, RunLog, Tier,
    TrackedFinding, duration,
};

/// This stands for a metric that has no data.
const NO_DATA: &str = "n/a";

/// A shell exits with one of these if it could not start the command at all.
const SHELL_CANNOT_EXECUTE: i32 = 126;
const SHELL_NOT_FOUND: i32 = 127;

/// The ledger's columns, each with its value for one run.
pub struct GovernanceRow(Vec<(&'static str, String)>);

impl GovernanceRow {
    pub fn of(log: &RunLog, ending: &Ending, findings: &[TrackedFinding]) -> Self {
        let date = log.started.with_timezone(&Local).format("%F");
        Self(vec![
            ("date", date.to_string()),
            ("loop", log.id.loop_id().into()),
            ("run_id", log.id.name().into()),
            ("verdict", ending.verdict()),
            ("confidence", or_no_data(log.confidence_block().confidence)),
            ("success_rate", success_rate(ending).into()),
            ("retry_count", retry_count(log).to_string()),
            ("debate_rounds", review_count(log).to_string()),
            ("tool_success_pct", tool_success(log)),
            ("human_overrides", log.overrides.to_string()),
            ("tokens_spent", or_no_data(tokens_spent(log))),
            ("tier_mix", tier_mix(log)),
            ("hallucinations_caught", hallucinations(log).to_string()),
            ("false_positive_rate", false_positive_rate(findings)),
            ("mttr", or_no_data(mean_time_to_repair(findings))),
            ("rollbacks", rewinds_and_rollbacks(log).to_string()),
            ("cost_usd", or_no_data(log.cost_usd())),
        ])
    }

    fn column_names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }

    /// Returns the lines of a Markdown table that name the columns, with the rule under them.
    pub fn table_header(&self) -> String {
        markdown::header(&self.column_names())
    }

    /// Returns the line that holds the values.
    pub fn table_row(&self) -> String {
        markdown::row(self.0.iter().map(|(_, value)| value))
    }
}

fn or_no_data(value: Option<impl ToString>) -> String {
    value.map_or_else(|| NO_DATA.into(), |value| value.to_string())
}

fn percentage(part: usize, whole: usize) -> String {
    match (part * 100).checked_div(whole) {
        Some(percent) => format!("{percent}%"),
        None => NO_DATA.into(),
    }
}

fn success_rate(ending: &Ending) -> &'static str {
    if matches!(ending, Ending::Asks(_) | Ending::Stopped) {
        // A run that waits for a person, or that a person stopped, has neither passed nor failed.
        NO_DATA
    } else if ending.outcome().claims_pass() {
        "100%"
    } else {
        "0%"
    }
}

/// Counts the failed attempts that were followed by another at the same stage in the same round.
fn retry_count(log: &RunLog) -> usize {
    let mut retries = 0;
    for (index, attempt) in log.attempts.iter().enumerate() {
        let mut later_attempts = log.attempts[index + 1..].iter();
        if attempt.failure().is_some()
            && later_attempts
                .any(|later| later.round == attempt.round && later.stage == attempt.stage)
        {
            retries += 1;
        }
    }
    retries
}

fn review_count(log: &RunLog) -> usize {
    log.all_calls()
        .filter(|call| matches!(call.reply(), Some(CallReply::Review(_))))
        .count()
}

fn tool_success(log: &RunLog) -> String {
    let ended = log.all_calls().filter(|call| call.end.is_some()).count();
    let worked = log.all_calls().filter(|call| has_worked(call)).count();
    percentage(worked, ended)
}

/// Whether a call did its job. A check that ran and failed has done so.
fn has_worked(call: &Call) -> bool {
    match call.reply() {
        Some(CallReply::Exit(exit)) if call.job.is_check() => match exit.status {
            CommandStatus::Code(code) => code != SHELL_CANNOT_EXECUTE && code != SHELL_NOT_FOUND,
            CommandStatus::CountedFailure => true,
            CommandStatus::Signal(_) | CommandStatus::TimedOut(_) | CommandStatus::SetupFailed => {
                false
            }
        },
        Some(CallReply::Exit(exit)) => exit.has_passed(),
        Some(CallReply::Answer(answer)) => answer.result != NodeResult::Failed(FailureClass::Tool),
        Some(
            CallReply::Review(_)
            | CallReply::Judgement(_)
            | CallReply::Measurement(_)
            | CallReply::Child(_),
        ) => true,
        Some(CallReply::Fault(_)) | None => false,
    }
}

/// Sums each call's tokens, as metered or else as its agent reported.
fn tokens_spent(log: &RunLog) -> Option<u64> {
    log.all_calls()
        .filter_map(|call| match call.spent {
            Some(spent) => Some(spent.tokens),
            None => call.end.as_ref()?.tokens,
        })
        .reduce(u64::saturating_add)
}

/// Counts the calls at each tier, as in `cheap=2 mid=3 reasoning=0`.
fn tier_mix(log: &RunLog) -> String {
    let counts = Tier::VARIANTS.iter().map(|&tier| {
        let calls = log.all_calls().filter(|call| call.tier == Some(tier));
        format!("{tier}={}", calls.count())
    });
    counts.collect::<Vec<_>>().join(" ")
}

fn hallucinations(log: &RunLog) -> usize {
    log.attempts
        .iter()
        .filter_map(|attempt| attempt.failure())
        .filter(|failure| failure.class == FailureClass::Hallucination)
        .count()
}

fn false_positive_rate(findings: &[TrackedFinding]) -> String {
    let refuted = findings
        .iter()
        .filter(|finding| finding.status == FindingStatus::Refuted);
    percentage(refuted.count(), findings.len())
}

/// Returns the mean time from the raising of a finding to its fix.
fn mean_time_to_repair(findings: &[TrackedFinding]) -> Option<String> {
    let repair_millis: Vec<i64> = findings
        .iter()
        .filter(|finding| finding.status == FindingStatus::Fixed)
        .filter_map(|finding| Some(finding.closed?.at - finding.raised_at))
        .map(|time| time.num_milliseconds().max(0))
        .collect();
    let total: i64 = repair_millis.iter().sum();
    let mean = total.checked_div(repair_millis.len() as i64)?;
    Some(duration(mean as u64))
}

fn rewinds_and_rollbacks(log: &RunLog) -> usize {
    let rewinds = log.attempts.iter().filter(|attempt| attempt.rewinds);
    rewinds.count() + log.rollbacks as usize
}

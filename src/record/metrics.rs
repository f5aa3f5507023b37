//! The protocol's ten governance metrics, counted from the journal. `n/a` is one that has no data.

use strum::VariantArray;

use crate::model::TrackedFinding;
use crate::model::{
    Attempt, Call, CallReply, CommandStatus, Ending, FailureClass, FindingStatus, Job, NodeResult,
    RunLog, Tier, duration,
};

/// The ledger's columns, each with this run's value.
pub fn row(
    drive: &RunLog,
    ending: &Ending,
    findings: &[TrackedFinding],
) -> [(&'static str, String); 17] {
    let or_none = |value: Option<String>| value.unwrap_or("n/a".into());
    let share = |part: usize, whole: usize| {
        or_none((whole > 0).then(|| format!("{}%", part * 100 / whole)))
    };
    let ends = || drive.all_calls().filter_map(|call| call.end.as_ref());
    let was_retried = |(at, own): &(usize, &std::sync::Arc<Attempt>)| {
        own.failure().is_some()
            && drive.attempts[at + 1..]
                .iter()
                .any(|later| (later.round, later.stage) == (own.round, own.stage))
    };
    let hallucinated = |own: &&std::sync::Arc<Attempt>| {
        own.failure()
            .is_some_and(|own| own.class == FailureClass::Hallucination)
    };
    let tier_mix = Tier::VARIANTS.iter().map(|tier| {
        format!(
            "{}={}",
            tier.into_str(),
            drive
                .all_calls()
                .filter(|call| call.tier == Some(*tier))
                .count()
        )
    });
    let fixed = findings
        .iter()
        .filter(|finding| finding.status == FindingStatus::Fixed);
    let repairs: Vec<_> = fixed
        .filter_map(|own| Some((own.closed?.at - own.raised_at).num_milliseconds().max(0)))
        .collect();
    let refuted = findings
        .iter()
        .filter(|finding| finding.status == FindingStatus::Refuted)
        .count();
    let rewinds = drive.attempts.iter().filter(|own| own.rewinds).count();
    [
        (
            "date",
            drive
                .started
                .with_timezone(&chrono::Local)
                .format("%F")
                .to_string(),
        ),
        ("loop", drive.id.loop_id().into()),
        ("run_id", drive.id.name().into()),
        ("verdict", ending.verdict()),
        (
            "confidence",
            or_none(
                drive
                    .confidence_block()
                    .confidence
                    .map(|score| score.to_string()),
            ),
        ),
        (
            "success_rate",
            share(
                ending.outcome().claims_pass().into(),
                (!matches!(ending, Ending::Asks(_))).into(),
            ),
        ),
        (
            "retry_count",
            drive
                .attempts
                .iter()
                .enumerate()
                .filter(was_retried)
                .count()
                .to_string(),
        ),
        (
            "debate_rounds",
            ends()
                .filter(|end| matches!(end.reply, CallReply::Review(_)))
                .count()
                .to_string(),
        ),
        (
            "tool_success_pct",
            share(
                drive.all_calls().filter(|call| has_worked(call)).count(),
                ends().count(),
            ),
        ),
        ("human_overrides", drive.overrides.to_string()),
        (
            "tokens_spent",
            or_none(
                drive
                    .all_calls()
                    .filter_map(|call| {
                        call.spent
                            .map(|own| own.tokens)
                            .or(call.end.as_ref().and_then(|end| end.tokens))
                    })
                    .reduce(u64::saturating_add)
                    .map(|sum| sum.to_string()),
            ),
        ),
        ("tier_mix", tier_mix.collect::<Vec<_>>().join(" ")),
        (
            "hallucinations_caught",
            drive
                .attempts
                .iter()
                .filter(hallucinated)
                .count()
                .to_string(),
        ),
        ("false_positive_rate", share(refuted, findings.len())),
        (
            "mttr",
            or_none(
                repairs
                    .iter()
                    .sum::<i64>()
                    .checked_div(repairs.len() as i64)
                    .map(|mean| duration(mean as u64)),
            ),
        ),
        (
            "rollbacks",
            (rewinds + drive.rollbacks as usize).to_string(),
        ),
        (
            "cost_usd",
            or_none(drive.cost_usd().map(|cost| cost.to_string())),
        ),
    ]
}

/// A check that ran and said no has done its job. A shell's 126 and 127 mean that it never ran.
fn has_worked(call: &Call) -> bool {
    match call.reply() {
        Some(CallReply::Exit(exit))
            if matches!(call.job, Job::Check | Job::Recheck | Job::Criterion) =>
        {
            matches!(exit.status, CommandStatus::Code(..126 | 128..))
        }
        Some(CallReply::Exit(exit)) => exit.has_passed(),
        Some(CallReply::Answer(answer)) => answer.result != NodeResult::Failed(FailureClass::Tool),
        Some(CallReply::Review(_) | CallReply::Judgement(_)) => true,
        Some(CallReply::Fault(_)) | None => false,
    }
}

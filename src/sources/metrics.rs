//! The metrics of a ledger row, in their usual names and spellings. What cannot be read is a gap.

use super::values::{self, Key};
use crate::model::Metric;

pub fn named(key: &Key) -> Option<Metric> {
    Some(match &**key {
        "successrate" | "success" => Metric::SuccessRate,
        "retrycount" | "retries" | "retry" => Metric::RetryCount,
        "debaterounds" | "debates" | "debate" => Metric::DebateRounds,
        "humanoverrides" | "overrides" => Metric::HumanOverrides,
        "tokensspent" | "tokens" | "tokensspenttiermix" => Metric::Tokens,
        "tiermix" | "tiers" => Metric::ReasoningShare,
        "hallucinationscaught" | "hallucinations" => Metric::Hallucinations,
        "falsepositiverate" | "fprate" | "fpr" => Metric::FalsePositiveRate,
        "rollbacks" | "rollbackcount" => Metric::Rollbacks,
        key if key.starts_with("mttr") => Metric::Mttr,
        key if key.contains("toolsuccess") => Metric::ToolSuccess,
        _ => return None,
    })
}

/// The number that a text starts with, and what follows it.
fn leading(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start_matches(['~', '≈', '*', '`', ' ']);
    let end = text
        .find(|c: char| !c.is_ascii_digit() && !".,".contains(c))
        .unwrap_or(text.len());
    let (digits, rest) = (
        text[..end].trim_end_matches([',', '.']),
        text[end..].trim_start(),
    );
    let groups_thousands = !digits.starts_with('0')
        && digits
            .split(',')
            .skip(1)
            .all(|part| part.split('.').next().is_some_and(|own| own.len() == 3));
    let number = if digits.contains(',') {
        digits
            .replace(',', if groups_thousands { "" } else { "." })
            .parse()
    } else {
        digits.parse()
    };
    Some((number.ok().filter(|own: &f64| own.is_finite())?, rest))
}

pub fn value(metric: Metric, text: &str) -> Option<f64> {
    match (metric, leading(text)) {
        (Metric::ReasoningShare, _) => reasoning_share(text),
        (Metric::Mttr, _) => seconds(text),
        (Metric::SuccessRate, None) if values::is_any(text, &["yes", "true"]) => Some(100.0),
        (Metric::SuccessRate, None) if values::is_any(text, &["no", "false"]) => Some(0.0),
        (_, None) => None,
        (_, Some((number, rest))) if metric.is_share() => {
            match rest.strip_prefix('/').and_then(leading) {
                Some((whole, _)) => Some(100.0 * number / whole),
                None if number <= 1.0 && !rest.starts_with('%') => Some(100.0 * number),
                None => Some(number),
            }
            .filter(|share| (0.0..=100.0).contains(share))
        }
        (Metric::Tokens, Some((number, rest))) => {
            Some(match rest.split(|c: char| !c.is_alphabetic()).next() {
                Some("k" | "K") => number * 1e3,
                Some("m" | "M") => number * 1e6,
                _ => number,
            })
        }
        (_, Some((number, _))) => Some(number),
    }
}

/// `cheap=2 mid=3 reasoning=1`. Names without counts give no share.
fn reasoning_share(text: &str) -> Option<f64> {
    let count = |tier: &str| {
        leading(text.split_once(tier)?.1.trim_start_matches(['=', ':', ' ']))
            .map(|(count, _)| count)
    };
    let all = ["cheap", "mid", "standard", "reasoning"]
        .into_iter()
        .filter_map(count)
        .sum::<f64>();
    (all > 0.0).then(|| 100.0 * count("reasoning").unwrap_or(0.0) / all)
}

/// `41s`, `1m02s`, `2 h`. A bare number is of minutes.
fn seconds(mut text: &str) -> Option<f64> {
    let mut sum = None;
    while let Some((number, rest)) = leading(text) {
        let (unit, after) = rest.split_at(
            rest.find(|c: char| !c.is_alphabetic())
                .unwrap_or(rest.len()),
        );
        let size = match unit.trim_end_matches('s') {
            _ if unit == "ms" => 1e-3,
            _ if unit == "s" => 1.0,
            "sec" | "second" => 1.0,
            "" if sum.is_none() && after.is_empty() => 60.0,
            "m" | "min" | "minute" => 60.0,
            "h" | "hr" | "hour" => 3_600.0,
            "d" | "day" => 86_400.0,
            _ => return sum,
        };
        (sum, text) = (Some(sum.unwrap_or(0.0) + number * size), after);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Metric::*;

    #[test]
    fn spellings_are_read_and_words_are_gaps() {
        for (metric, texts, wanted) in [
            (
                SuccessRate,
                &["1", "1.0", "100", "100 %", "yes", "**100%**"][..],
                Some(100.0),
            ),
            (
                FalsePositiveRate,
                &["0.25", "0,25", "25%", "1/4"],
                Some(25.0),
            ),
            (ToolSuccess, &["0%", "0"], Some(0.0)),
            (
                Tokens,
                &["12000", "12,000", "~12k", "0.012M", "12000 mid"],
                Some(12_000.0),
            ),
            (
                Mttr,
                &["90s", "1m30s", "1.5 min", "1.5", "0.025 hours"],
                Some(90.0),
            ),
            (
                ReasoningShare,
                &["cheap=2 mid=1 reasoning=1", "mid: 3, reasoning: 1"],
                Some(25.0),
            ),
            (
                ReasoningShare,
                &["standard+reasoning", "cheap=0 mid=0 reasoning=0"],
                None,
            ),
            (RetryCount, &["", "n/a", "—", "unavailable"], None),
            (Mttr, &["unresolved", "3 rounds"], None),
            (FalsePositiveRate, &["0/0", "250%"], None),
        ] {
            texts
                .iter()
                .for_each(|text| assert_eq!(value(metric, text), wanted, "{text}"));
        }
    }
}

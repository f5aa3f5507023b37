//! Reads the metrics of a ledger row, in their usual names and spellings. A value that cannot be
//! read is `None`, and never zero.

use crate::model::Metric;
use crate::sources::text::{LabelKey, before_first, is_one_of, split_leading};

const SECONDS_PER_MINUTE: f64 = 60.0;
const SECONDS_PER_HOUR: f64 = 3_600.0;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// Returns the metric that a column's header, or the name in a `name=value` pair, stands for.
pub fn metric_named(name: &LabelKey) -> Option<Metric> {
    Some(match name.as_str() {
        "successrate" | "success" => Metric::SuccessRate,
        "retrycount" | "retries" | "retry" => Metric::RetryCount,
        "debaterounds" | "debates" | "debate" => Metric::DebateRounds,
        "humanoverrides" | "overrides" => Metric::HumanOverrides,
        "tokensspent" | "tokens" | "tokensspenttiermix" => Metric::Tokens,
        "tiermix" | "tiers" => Metric::ReasoningShare,
        "hallucinationscaught" | "hallucinations" => Metric::Hallucinations,
        "falsepositiverate" | "fprate" | "fpr" => Metric::FalsePositiveRate,
        "rollbacks" | "rollbackcount" => Metric::Rollbacks,
        name if name.starts_with("mttr") => Metric::Mttr,
        name if name.contains("toolsuccess") => Metric::ToolSuccess,
        _ => return None,
    })
}

/// Reads a metric's value. Shares are given from 0 to 100, and times in seconds.
pub fn parse_value(metric: Metric, text: &str) -> Option<f64> {
    match metric {
        Metric::ReasoningShare => parse_reasoning_share(text),
        Metric::Mttr => parse_seconds(text),
        Metric::Tokens => parse_token_count(text),
        Metric::SuccessRate if is_one_of(text, &["yes", "true"]) => Some(100.0),
        Metric::SuccessRate if is_one_of(text, &["no", "false"]) => Some(0.0),
        _ if metric.is_share() => parse_percentage(text),
        _ => leading_number(text).map(|(number, _)| number),
    }
}

/// Returns the number that the text starts with, and the rest of the text.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start_matches(['~', '≈', '*', '`', ' ']);
    let (digits, rest) = split_leading(text, |c| c.is_ascii_digit() || c == '.' || c == ',');
    let digits = digits.trim_end_matches([',', '.']);

    let number: f64 = if !digits.contains(',') {
        digits.parse().ok()?
    } else if commas_group_thousands(digits) {
        digits.replace(',', "").parse().ok()?
    } else {
        digits.replace(',', ".").parse().ok()?
    };
    number.is_finite().then(|| (number, rest.trim_start()))
}

/// The commas group thousands in `12,000.5`, while in `1,5` and `0,125` one is the decimal mark.
fn commas_group_thousands(digits: &str) -> bool {
    let mut groups = digits.split(',').skip(1);
    !digits.starts_with('0') && groups.all(|group| before_first(group, '.').len() == 3)
}

/// Reads `25%`, `25`, `0.25` and `1/4` as 25.
fn parse_percentage(text: &str) -> Option<f64> {
    let (number, rest) = leading_number(text)?;
    let percentage = if let Some((whole, _)) = rest.strip_prefix('/').and_then(leading_number) {
        100.0 * number / whole
    } else if number <= 1.0 && !rest.starts_with('%') {
        100.0 * number
    } else {
        number
    };
    (0.0..=100.0).contains(&percentage).then_some(percentage)
}

/// Reads a count such as `12,000`, `~12k` or `0.012M`.
fn parse_token_count(text: &str) -> Option<f64> {
    let (number, rest) = leading_number(text)?;
    let (unit, _) = split_leading(rest, char::is_alphabetic);
    Some(match unit {
        "k" | "K" => number * 1e3,
        "m" | "M" => number * 1e6,
        _ => number,
    })
}

/// Returns the reasoning tier's percentage of a mix such as `cheap=2 mid=3 reasoning=1`. Names
/// without counts give no share.
fn parse_reasoning_share(mix: &str) -> Option<f64> {
    let total: f64 = ["cheap", "mid", "standard", "reasoning"]
        .into_iter()
        .filter_map(|tier| tier_count(mix, tier))
        .sum();
    let reasoning = tier_count(mix, "reasoning").unwrap_or(0.0);
    (total > 0.0).then(|| 100.0 * reasoning / total)
}

fn tier_count(mix: &str, tier: &str) -> Option<f64> {
    let (_, after_tier) = mix.split_once(tier)?;
    let (count, _) = leading_number(after_tier.trim_start_matches(['=', ':', ' ']))?;
    Some(count)
}

/// Reads a duration such as `41s`, `1m02s` or `2 h`. A number that stands alone is in minutes.
fn parse_seconds(mut text: &str) -> Option<f64> {
    let mut total = None;
    while let Some((number, after_number)) = leading_number(text) {
        let (unit, rest) = split_leading(after_number, char::is_alphabetic);
        let stands_alone = total.is_none() && rest.is_empty();
        let unit_seconds = match unit {
            "ms" => 1e-3,
            "s" => 1.0,
            _ => match unit.trim_end_matches('s') {
                "sec" | "second" => 1.0,
                "m" | "min" | "minute" => SECONDS_PER_MINUTE,
                "h" | "hr" | "hour" => SECONDS_PER_HOUR,
                "d" | "day" => SECONDS_PER_DAY,
                "" if stands_alone => SECONDS_PER_MINUTE,
                _ => break,
            },
        };
        total = Some(total.unwrap_or(0.0) + number * unit_seconds);
        text = rest;
    }
    total
}

#[cfg(test)]
mod tests {
    use super::parse_value;
    use crate::model::Metric;

    #[track_caller]
    fn assert_value(metric: Metric, texts: &[&str], expected: Option<f64>) {
        for text in texts {
            assert_eq!(parse_value(metric, text), expected, "{text}");
        }
    }

    #[test]
    fn values_are_read_in_every_spelling() {
        assert_value(
            Metric::SuccessRate,
            &["1", "1.0", "100", "100 %", "yes", "**100%**"],
            Some(100.0),
        );
        assert_value(
            Metric::FalsePositiveRate,
            &["0.25", "0,25", "25%", "1/4"],
            Some(25.0),
        );
        assert_value(Metric::ToolSuccess, &["0%", "0"], Some(0.0));
        assert_value(
            Metric::Tokens,
            &["12000", "12,000", "~12k", "0.012M", "12000 mid"],
            Some(12_000.0),
        );
        assert_value(
            Metric::Mttr,
            &["90s", "1m30s", "1.5 min", "1.5", "0.025 hours"],
            Some(90.0),
        );
        assert_value(
            Metric::ReasoningShare,
            &["cheap=2 mid=1 reasoning=1", "mid: 3, reasoning: 1"],
            Some(25.0),
        );
    }

    #[test]
    fn words_and_impossible_shares_give_no_value() {
        assert_value(
            Metric::ReasoningShare,
            &["standard+reasoning", "cheap=0 mid=0 reasoning=0"],
            None,
        );
        assert_value(Metric::RetryCount, &["", "n/a", "—", "unavailable"], None);
        assert_value(Metric::Mttr, &["unresolved", "3 rounds"], None);
        assert_value(Metric::FalsePositiveRate, &["0/0", "250%"], None);
    }
}

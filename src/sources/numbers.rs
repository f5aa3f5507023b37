//! Reads numbers in the many ways that agents spell them: scores, dollars and node numbers.

use super::text::{LabelKey, before_first, is_one_of, plain_text, split_leading, words};

/// No loop has more nodes than this, so a larger number is a year or a count.
const MAX_NODE_NUMBER: u32 = 999;

/// No single line covers more nodes than this, so a wider range means something else.
const MAX_NODES_PER_LINE: u32 = 32;

/// Only this much of a text is searched for a count such as `3 of 7`, since a line may be huge.
const MAX_COUNT_SEARCH_BYTES: usize = 200;

/// Returns the decimal number that the text starts with, and the rest of the text. The decimal mark
/// may be a point or a comma.
fn leading_decimal(text: &str) -> Option<(f64, &str)> {
    let count_digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();

    let mut end = count_digits(text);
    let fraction_digits = text[end..].strip_prefix(['.', ',']).map_or(0, count_digits);
    if fraction_digits > 0 {
        end += 1 + fraction_digits;
    }

    let number = text[..end].replace(',', ".").parse().ok()?;
    Some((number, &text[end..]))
}

/// Returns the confidence score that the text starts with, from 0 to 1, and the rest of the text.
///
/// `0.86`, `**86%**` and `86/100` all give 0.86.
pub fn leading_score(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start_matches([' ', '\t', '*', '_', '`', '"', '\'', '~', '≈', '=']);
    let (number, after_number) = leading_decimal(text)?;

    let suffix = after_number.trim_start();
    let (scale, rest) = if let Some(rest) = suffix.strip_prefix('%') {
        (100.0, rest)
    } else if let Some(denominator) = suffix.strip_prefix('/') {
        leading_decimal(denominator.trim_start()).unwrap_or((1.0, after_number))
    } else {
        return Some((number_as_score(number)?, after_number));
    };

    let score = rounded_ratio(number, scale);
    (0.0..=1.0).contains(&score).then_some((score, rest))
}

/// Returns the confidence score that a field gives. Of a change such as `0.95 → 0.86`, that is the
/// last score.
pub fn parse_score(text: &str) -> Option<f64> {
    let (first, rest) = leading_score(text)?;
    let has_changed = rest.trim_start_matches([' ', '*']).starts_with(['→', '-']);
    if has_changed && let Some((last, _)) = after_last_arrow(rest).and_then(leading_score) {
        return Some(last);
    }
    Some(first)
}

/// Reads a number without a unit as a confidence score, so that both 0.86 and 86 give 0.86.
///
/// A number between 1 and 10 gives `None`, since it could be out of ten or a percentage.
pub fn number_as_score(number: f64) -> Option<f64> {
    if (0.0..=1.0).contains(&number) {
        Some(number)
    } else if number > 10.0 && number <= 100.0 {
        Some(rounded_ratio(number, 100.0))
    } else {
        None
    }
}

/// Divides and rounds to nine decimals, so that `85.7%` gives exactly the same float as `0.857`.
fn rounded_ratio(number: f64, scale: f64) -> f64 {
    const PRECISION: f64 = 1e9;
    (number / scale * PRECISION).round() / PRECISION
}

/// Finds a confidence score in a sentence, such as `PASS, confidence **0.90**`, `confidence=0.9`
/// or `I am 86% confident`.
pub fn score_in_prose(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();

    for (offset, word) in text.match_indices("confidence") {
        let rest = text[offset + word.len()..].trim_start_matches([' ', ':', '*']);
        let value = rest
            .strip_prefix("of ")
            .or_else(|| rest.strip_prefix("is "))
            .unwrap_or(rest);
        if let Some(score) = parse_score(value) {
            return Some(score);
        }
    }

    let (before_percent, _) = text.split_once("% confiden")?;
    parse_score(before_percent.rsplit(' ').next()?)
}

/// Reads an amount of dollars, such as `$1.82`, `1,204.50` or `1.82 USD`. A number with any other
/// unit, such as `3 hours`, is not money.
pub fn parse_dollars(text: &str) -> Option<f64> {
    let text = plain_text(text);
    let amount = remove_thousands_separators(text.trim_start_matches(['~', '≈', '$', ' ']));
    let (dollars, unit) = leading_decimal(&amount)?;

    let is_money = text.contains('$') || matches!(LabelKey::of(unit).as_str(), "" | "usd");
    is_money.then_some(dollars)
}

fn remove_thousands_separators(amount: &str) -> String {
    // Where a number has both a point and a comma, the first groups thousands: `1.204,50`.
    let number = before_first(amount, ' ').trim_end_matches([',', '.']);
    let mut marks = number.matches([',', '.']);
    let amount = match (marks.next(), marks.next_back()) {
        (Some(first), Some(last)) if first != last => amount.replace(first, ""),
        _ => amount.to_owned(),
    };

    // The comma groups thousands in `1,204`, and is the decimal mark in `1,20` and `0,125`.
    let comma_groups_thousands = amount
        .split_once(',')
        .is_some_and(|(before, after)| before != "0" && after.len() == 3);
    if comma_groups_thousands {
        amount.replace(',', "")
    } else {
        amount
    }
}

/// Returns whether the text counts less than a whole, as `3 of 7` and `3/7` do and `7/7` does not.
pub fn has_partial_count(text: &str) -> bool {
    let text = &text[..text.floor_char_boundary(MAX_COUNT_SEARCH_BYTES)];

    for separator in [" of ", "/"] {
        for (offset, _) in text.match_indices(separator) {
            if let Some(word_before) = text[..offset].rsplit(' ').next()
                && let Ok(part) = word_before.trim_start_matches('(').parse::<u32>()
                && let Some(word_after) = words(&text[offset + separator.len()..]).next()
                && word_after.parse().is_ok_and(|whole: u32| part < whole)
            {
                return true;
            }
        }
    }
    false
}

/// Returns the last value if the text shows a change, as `0.9 → 0.6` or `High -> Low` does.
pub fn after_last_arrow(text: &str) -> Option<&str> {
    let (_, last) = text.rsplit_once('→').or_else(|| text.rsplit_once("->"))?;
    Some(last)
}

/// Returns the number that follows one of `labels`, as in `round-2`, `Round 2` or `round2`.
pub fn number_after(text: &str, labels: &[&str]) -> Option<u32> {
    let mut words = words(text).peekable();
    while let Some(word) = words.next() {
        let label = word.trim_end_matches(|c: char| c.is_ascii_digit());
        if !is_one_of(label, labels) {
            continue;
        }
        let mut digits = &word[label.len()..];
        if digits.is_empty() {
            digits = words.peek()?;
        }
        if let Ok(number @ ..=MAX_NODE_NUMBER) = digits.parse() {
            return Some(number);
        }
    }
    None
}

/// Returns the node numbers that the text starts with, if any, and the rest of the text.
///
/// `3`, `N3` and `node 3` name one node. Both `2-4` and `2/3/4` name three.
pub fn leading_node_numbers(text: &str) -> (Vec<u32>, &str) {
    let Some((first, mut rest)) = leading_node_number(text) else {
        return (vec![], text);
    };

    let mut nodes = vec![first];
    let mut previous = first;
    while let Some(after_separator) = rest.strip_prefix(['-', '–', '/', ',', '&', '+'])
        && let Some((next, after_next)) = leading_node_number(after_separator)
        && next > previous
        && next - first < MAX_NODES_PER_LINE
    {
        let is_range = rest.starts_with(['-', '–']);
        if is_range {
            nodes.extend(previous + 1..=next);
        } else {
            nodes.push(next);
        }
        previous = next;
        rest = after_next;
    }
    (nodes, rest)
}

fn leading_node_number(text: &str) -> Option<(u32, &str)> {
    let (prefix, rest) = split_leading(text, |c| c.is_ascii_alphabetic() || " *`-_".contains(c));
    if !matches!(LabelKey::of(prefix).as_str(), "" | "n" | "node" | "nodes") {
        return None;
    }
    leading_integer(rest).filter(|(number, _)| *number <= MAX_NODE_NUMBER)
}

/// Returns the whole number that the text starts with, and the rest of the text.
pub fn leading_integer(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = split_leading(text, |c| c.is_ascii_digit());
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::{leading_node_numbers, parse_dollars, parse_score};

    #[test]
    fn scores_in_every_spelling() {
        for text in [
            "0.86",
            ".86",
            "86%",
            "86 %",
            "**0.86**",
            "0,86",
            "86/100",
            "8.6/10",
            "86",
            "`0.86` (calibrated)",
        ] {
            assert_eq!(parse_score(text), Some(0.86), "{text}");
        }
        for text in ["", "high", "≥ 0.85", "7", "120", "-0.2", "3/0", "150%"] {
            assert_eq!(parse_score(text), None, "{text}");
        }
    }

    #[test]
    fn only_dollars_are_money() {
        assert_eq!(parse_dollars("$1.82"), Some(1.82));
        assert_eq!(parse_dollars("1,204.50 USD"), Some(1204.5));
        assert_eq!(parse_dollars("$1,204"), Some(1204.0));
        assert_eq!(parse_dollars("3 hours"), None);
        assert_eq!(parse_dollars("unavailable"), None);
    }

    #[test]
    fn node_lists_and_ranges() {
        assert_eq!(leading_node_numbers("2-4").0, [2, 3, 4]);
        assert_eq!(
            leading_node_numbers("2/3/5 ideas"),
            (vec![2, 3, 5], " ideas")
        );
        assert_eq!(leading_node_numbers("N7").0, [7]);
        for text in ["rounds 1-8", "final", "2026-07-20"] {
            assert!(leading_node_numbers(text).0.is_empty(), "{text}");
        }
    }
}

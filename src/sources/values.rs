//! Small values as agents spell them: labels, scores, money, dates, node numbers.

use std::borrow::Cow;

use chrono::{FixedOffset, NaiveDate, NaiveTime};

use crate::model::Time;
use crate::record::markdown::ESCAPED;

/// No loop has more nodes than this, so a larger number is a year or a count.
pub const MAX_NODE: u32 = 999;

/// A label without its case, spacing, punctuation or markup, so that `**Git SHA**`, `git_sha` and
/// `gitSha` are one. Text too long to be a label folds to nothing.
pub struct Key(arrayvec::ArrayString<48>);

impl Key {
    pub fn of(text: &str) -> Self {
        let mut key = arrayvec::ArrayString::new();
        for byte in text.bytes().filter(u8::is_ascii_alphanumeric) {
            if key.try_push(byte.to_ascii_lowercase().into()).is_err() {
                key.clear();
                break;
            }
        }
        Self(key)
    }
}

impl std::ops::Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

pub fn is_any(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known))
}

pub fn has_any(text: &str, list: &[&str]) -> bool {
    words(text).any(|word| is_any(word, list))
}

/// Text without Markdown's emphasis, code marks and escapes, or the quotes around it.
pub fn plain(text: &str) -> String {
    bare(text).into_owned()
}

fn bare(text: &str) -> Cow<'_, str> {
    let text = text.trim_ascii();
    let quoted = |quote| {
        text.strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|inner| !inner.contains(quote))
    };
    let text = quoted('"').or_else(|| quoted('\'')).unwrap_or(text);
    match memchr::memchr3(b'*', b'`', b'\\', text.as_bytes()) {
        None => text.into(),
        Some(_) => without_marks(text).into(),
    }
}

fn without_marks(text: &str) -> String {
    let (mut bare, mut from) = (String::with_capacity(text.len()), 0);
    let mut escaped = None;
    for at in memchr::memchr3_iter(b'*', b'`', b'\\', text.as_bytes()) {
        if escaped == Some(at) {
            continue;
        }
        let escapes = text[at..].starts_with('\\') && text[at + 1..].starts_with(ESCAPED);
        escaped = escapes.then_some(at + 1);
        // One star alone is as likely a glob or a product.
        let mark = if text[at..].starts_with("**") {
            2
        } else {
            usize::from(escapes || text[at..].starts_with('`'))
        };
        if at >= from && mark > 0 {
            bare.push_str(&text[from..at]);
            from = at + mark;
        }
    }
    bare.push_str(&text[from..]);
    if bare.trim_ascii().len() == bare.len() {
        bare
    } else {
        bare.trim_ascii().to_owned()
    }
}

/// As `plain`, unless the text only marks a gap.
pub fn stated(text: &str) -> Option<String> {
    stated_in(text).map(Cow::into_owned)
}

/// As `stated`, without a copy where there is nothing to take out.
pub fn stated_in(text: &str) -> Option<Cow<'_, str>> {
    Some(bare(text)).filter(|text| !matches!(&**text, "" | "-" | "—" | "–" | "null"))
}

/// The text of a bullet or a numbered item.
pub fn list_item(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match after_number.len() < line.len() {
        true => after_number.strip_prefix(['.', ')'])?,
        false => line.strip_prefix(['-', '*', '+', '•'])?,
    };
    rest.starts_with([' ', '\t'])
        .then(|| rest.trim_ascii_start())
}

/// A heading's level and text.
pub fn heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    ((1..=6).contains(&level) && text.starts_with([' ', '\t'])).then(|| (level, text.trim_ascii()))
}

/// The number that the text starts with, and what follows it.
fn decimal(text: &str) -> Option<(f64, &str)> {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = digits(0);
    let has_fraction = text[whole..].starts_with(['.', ',']) && digits(whole + 1) > whole + 1;
    let end = if has_fraction {
        digits(whole + 1)
    } else {
        whole
    };
    Some((text[..end].replace(',', ".").parse().ok()?, &text[end..]))
}

/// A confidence at the start of the text, and what follows it: `0.86`, `86%`, `86/100`.
pub fn leading_score(text: &str) -> Option<(f64, &str)> {
    let (value, rest) =
        decimal(text.trim_start_matches([' ', '\t', '*', '_', '`', '"', '\'', '~', '≈', '=']))?;
    let (scale, rest) = match (
        rest.trim_start().strip_prefix('%'),
        rest.trim_start().strip_prefix('/'),
    ) {
        (Some(rest), _) => (100.0, rest),
        (_, Some(scale)) => decimal(scale.trim_start()).unwrap_or((1.0, rest)),
        _ => return Some((unit_score(value)?, rest)),
    };
    let score = fraction(value, scale);
    (0.0..=1.0).contains(&score).then_some((score, rest))
}

pub fn score(text: &str) -> Option<f64> {
    let (first, rest) = leading_score(text)?;
    let has_changed = rest.trim_start_matches([' ', '*']).starts_with(['→', '-']);
    Some(
        latest(rest)
            .filter(|_| has_changed)
            .and_then(leading_score)
            .map_or(first, |(last, _)| last),
    )
}

/// A bare number as a confidence. From 1 to 10 it could be out of ten or a percentage.
pub fn unit_score(value: f64) -> Option<f64> {
    match value {
        0.0..=1.0 => Some(value),
        _ if value > 10.0 && value <= 100.0 => Some(fraction(value, 100.0)),
        _ => None,
    }
}

/// Rounded, so that `85.7%` is exactly `0.857`.
fn fraction(value: f64, scale: f64) -> f64 {
    (value / scale * 1e9).round() / 1e9
}

/// The score in prose such as `…, confidence **0.90**` or `confidence=0.9`.
pub fn score_in_prose(text: &str) -> Option<f64> {
    let lower = text.to_ascii_lowercase();
    let before = || score(lower.split_once("% confiden")?.0.rsplit(' ').next()?);
    let after = lower.match_indices("confidence").find_map(|(at, word)| {
        let rest = lower[at + word.len()..].trim_start_matches([' ', ':', '*']);
        score(
            ["of ", "is "]
                .iter()
                .find_map(|word| rest.strip_prefix(word))
                .unwrap_or(rest),
        )
    });
    after.or_else(before)
}

/// Dollars, as `$1.82`, `1,204.50` or `1.82 USD`. Any other unit is not money.
pub fn dollars(text: &str) -> Option<f64> {
    let text = plain(text);
    let amount = text.trim_start_matches(['~', '≈', '$', ' ']);
    // Of a point and a comma, the earlier groups thousands.
    let marks = || {
        amount
            .split(' ')
            .next()
            .unwrap_or_default()
            .trim_end_matches([',', '.'])
            .matches([',', '.'])
    };
    let amount = match (marks().next(), marks().next_back()) {
        (Some(first), Some(last)) if first != last => amount.replace(first, ""),
        _ => amount.to_owned(),
    };
    let thousands = amount
        .split_once(',')
        .is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3);
    let amount = if thousands {
        amount.replace(',', "")
    } else {
        amount
    };
    let (value, unit) = decimal(&amount)?;
    (text.contains('$') || matches!(&*Key::of(unit), "" | "usd")).then_some(value)
}

/// Whether the text counts a part of a whole, as `3 of 7` and `3/7` do.
pub fn falls_short(text: &str) -> bool {
    let text = &text[..text.floor_char_boundary(200)];
    [" of ", "/"]
        .into_iter()
        .flat_map(|joint| text.match_indices(joint))
        .any(|(at, joint)| {
            let part = text[..at]
                .rsplit(' ')
                .next()
                .and_then(|part| part.trim_start_matches('(').parse::<u32>().ok());
            part.zip(
                words(&text[at + joint.len()..])
                    .next()
                    .and_then(|whole| whole.parse().ok()),
            )
            .is_some_and(|(part, whole)| part < whole)
        })
}

/// The last of several values, where the text shows a change as `0.9 → 0.6`.
pub fn latest(text: &str) -> Option<&str> {
    text.rsplit_once('→')
        .or_else(|| text.rsplit_once("->"))
        .map(|(_, last)| last)
}

/// The number after one of `labels`, as in `round-2`, `Round 2` or `round2`.
pub fn number_after(text: &str, labels: &[&str]) -> Option<u32> {
    let mut words = words(text).peekable();
    while let Some(word) = words.next() {
        let (label, digits) =
            word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        if is_any(label, labels) {
            let digits = if digits.is_empty() {
                words.peek().copied()?
            } else {
                digits
            };
            if let Ok(number @ ..=MAX_NODE) = digits.parse() {
                return Some(number);
            }
        }
    }
    None
}

/// The nodes that the text starts with, and what follows: `3`, `N3`, `node 3`, `2-4`, `2/3/4`.
pub fn node_numbers(text: &str) -> (Vec<u32>, &str) {
    /// No one line speaks for more nodes than this.
    const WIDEST: u32 = 32;
    fn number(text: &str) -> Option<(u32, &str)> {
        let digits =
            text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || " *`-_".contains(c));
        let named = matches!(
            &*Key::of(&text[..text.len() - digits.len()]),
            "" | "n" | "node" | "nodes"
        );
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = digits[..digits.len() - rest.len()].parse().ok()?;
        (named && number <= MAX_NODE).then_some((number, rest))
    }
    let Some((first, mut rest)) = number(text) else {
        return (vec![], text);
    };
    let mut nodes = vec![first];
    while let Some(joint) = rest.chars().next().filter(|c| "-–/,&+".contains(*c)) {
        let last = nodes[nodes.len() - 1];
        let Some((next, after)) = number(&rest[joint.len_utf8()..])
            .filter(|(next, _)| *next > last && next - first < WIDEST)
        else {
            break;
        };
        nodes.extend(if "-–".contains(joint) {
            last + 1..=next
        } else {
            next..=next
        });
        rest = after;
    }
    (nodes, rest)
}

/// A date, with its time of day if it has one, anywhere in a run's name or a field.
pub fn time(text: &str) -> Option<Time> {
    let bytes = text.as_bytes();
    let starts = (0..bytes.len())
        .filter(|&at| bytes[at] == b'2' && (at == 0 || !bytes[at - 1].is_ascii_digit()));
    let year_first = starts.into_iter().find_map(|at| year_first(&bytes[at..]));
    year_first.or_else(|| Some(spelled_date(text)?.and_time(NaiveTime::MIN).and_utc()))
}

fn year_first(mut bytes: &[u8]) -> Option<Time> {
    fn take(bytes: &mut &[u8], joints: &[u8], count: usize) -> Option<u32> {
        let skip = usize::from(bytes.first().is_some_and(|byte| joints.contains(byte)));
        let digits = bytes
            .get(skip..skip + count)
            .filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
        *bytes = &bytes[skip + count..];
        Some(
            digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')),
        )
    }
    let b = &mut bytes;
    let date = NaiveDate::from_ymd_opt(
        take(b, b"", 4)? as i32,
        take(b, b"-/._", 2)?,
        take(b, b"-/._", 2)?,
    )?;
    let mut clock = || {
        let (hour, minute) = (take(b, b"Tt _-", 2)?, take(b, b":-", 2)?);
        let time = NaiveTime::from_hms_opt(hour, minute, take(b, b":-", 2).unwrap_or(0))?;
        let sign = if b.first() == Some(&b'-') { -60 } else { 60 };
        let minutes = take(b, b"+-", 2).and_then(|hours| Some(hours * 60 + take(b, b":-", 2)?));
        let zone = FixedOffset::east_opt(sign * minutes.unwrap_or(0) as i32)?;
        Some(
            date.and_time(time)
                .and_local_timezone(zone)
                .single()?
                .to_utc(),
        )
    };
    Some(clock().unwrap_or(date.and_time(NaiveTime::MIN).and_utc()))
}

/// `01/02/2026` could be either month, so it stays unknown.
fn spelled_date(text: &str) -> Option<NaiveDate> {
    const FORMS: [&str; 8] = [
        "%d %B %Y",
        "%B %d, %Y",
        "%B %d %Y",
        "%d-%B-%Y",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%Y/%m/%d",
    ];
    if text.len() > 32 || !text.contains("20") {
        return None;
    }
    let text = plain(text);
    let mut readings = FORMS
        .iter()
        .filter_map(|form| NaiveDate::parse_from_str(&text, form).ok());
    let first = readings.next()?;
    readings.all(|other| other == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(score(text), Some(0.86), "{text}");
        }
        for text in ["", "high", "≥ 0.85", "7", "120", "-0.2", "3/0", "150%"] {
            assert_eq!(score(text), None, "{text}");
        }
    }

    #[test]
    fn only_dollars_are_money() {
        assert_eq!(dollars("$1.82"), Some(1.82));
        assert_eq!(dollars("1,204.50 USD"), Some(1204.5));
        assert_eq!(dollars("$1,204"), Some(1204.0));
        assert_eq!(dollars("3 hours"), None);
        assert_eq!(dollars("unavailable"), None);
    }

    #[test]
    fn node_lists_and_ranges() {
        assert_eq!(node_numbers("2-4").0, [2, 3, 4]);
        assert_eq!(node_numbers("2/3/5 ideas"), (vec![2, 3, 5], " ideas"));
        assert_eq!(node_numbers("N7").0, [7]);
        for text in ["rounds 1-8", "final", "2026-07-20"] {
            assert!(node_numbers(text).0.is_empty(), "{text}");
        }
    }

    #[test]
    fn times_in_run_names_and_fields() {
        let read = |text| time(text).map(|time| time.format("%F %T").to_string());
        assert_eq!(
            read("2026-03-04T13-53-25-0400").as_deref(),
            Some("2026-03-04 17:53:25")
        );
        assert_eq!(
            read("20260304T0328Z").as_deref(),
            Some("2026-03-04 03:28:00")
        );
        for text in [
            "lane-2026-03-04-b",
            "2026/03/04",
            "4 March 2026",
            "Mar 4, 2026",
            "04.03.2026",
        ] {
            assert_eq!(read(text).as_deref(), Some("2026-03-04 00:00:00"), "{text}");
        }
        assert_eq!(read("03/04/2026"), None);
        assert_eq!(read("nightly"), None);
    }
}

//! Puts values into words, for screens, commands and files alike.

use std::borrow::{Borrow, Cow};

/// `list_some` names no more items than this.
const MAX_LISTED_NAMES: usize = 8;

/// Whether a character can steer a terminal, reorder text, or hide in it.
pub fn is_unsafe(c: char) -> bool {
    match c {
        // These set the direction of text.
        '\u{61c}' | '\u{200e}' | '\u{200f}' => true,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // These separate lines and paragraphs.
        '\u{2028}' | '\u{2029}' => true,
        // These are invisible.
        '\u{200b}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => c.is_control(),
    }
}

/// Lists the first few names and counts the rest, as in `a, b, c and 4 more`.
pub fn list_some(names: &[impl Borrow<str>]) -> String {
    if names.len() <= MAX_LISTED_NAMES {
        return names.join(", ");
    }
    let (listed, rest) = names.split_at(MAX_LISTED_NAMES);
    format!("{} and {} more", listed.join(", "), rest.len())
}

/// Cuts a text down to at most `max_bytes`, and then adds `…` if anything was cut off.
pub fn truncate(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Returns the words of a text with one space between them, and no line break or unsafe character.
pub fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || is_unsafe(c))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Quotes a program's or an agent's output, so that it cannot pass for a part of a prompt.
pub fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

/// Quotes the end of a command's output, where its cause and its counts are.
pub fn quoted_end(output: &str, max_bytes: usize) -> String {
    let start = output.ceil_char_boundary(output.len().saturating_sub(max_bytes));
    match output[start..].split_once('\n') {
        Some((_cut_line, rest)) if start > 0 => quoted(&format!("…\n{rest}")),
        _ => quoted(&output[start..]),
    }
}

/// Writes a number with its noun, as in `1 commit` or `2 commits`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Writes a confidence with two decimals, or with three if it has more. It is rounded down, so that
/// 0.8499 does not seem to meet a threshold of 0.85.
pub fn score(score: f64) -> String {
    // Without this, a float that is a hair below 0.857 would be rounded down to 0.856.
    const FLOAT_SLACK: f64 = 1e-6;

    let has_two_decimals = (score * 100.0).round() / 100.0 == score;
    if has_two_decimals {
        format!("{score:.2}")
    } else {
        format!("{:.3}", (score * 1000.0 + FLOAT_SLACK).floor() / 1000.0)
    }
}

/// Writes a length of time, as in `0.4s`, `41s`, `1m02s` or `3h05m`.
pub fn duration(millis: u64) -> String {
    match millis / 1_000 {
        0 => format!("0.{}s", millis / 100),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3_600, seconds / 60 % 60),
    }
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// Makes a title of the first line that has any words, without the marks of a Markdown heading.
pub fn title_of(text: &str) -> Option<String> {
    const MAX_TITLE_BYTES: usize = 200;

    let mut lines = text.lines().map(one_line);
    let line = lines.find(|line| line.contains(char::is_alphanumeric))?;
    let words = line.trim_start_matches('#').strip_prefix(' ');
    Some(truncate(words.unwrap_or(&line), MAX_TITLE_BYTES).into_owned())
}

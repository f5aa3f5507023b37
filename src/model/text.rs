//! How values are put into words, wherever that is.

/// Characters that steer a terminal, reorder text or hide in it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// `a, b, c and 4 more`.
pub fn list_some(names: &[impl std::borrow::Borrow<str>]) -> String {
    const NAMED: usize = 8;
    let more = Some(names.len().saturating_sub(NAMED))
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    names[..names.len().min(NAMED)].join(", ") + &more.unwrap_or_default()
}

/// The start of a text that may be of any length, for a place that has room for little.
pub fn truncate(text: &str, bytes: usize) -> std::borrow::Cow<'_, str> {
    match text.len() <= bytes {
        true => text.into(),
        false => format!("{}…", &text[..text.floor_char_boundary(bytes)]).into(),
    }
}

/// The words of a text with one space between them, and no line break or unsafe character.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_unsafe(c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// `1 commit`, `2 commits`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Two decimals, or as many more as it takes not to round across a threshold.
pub fn score(score: f64) -> String {
    match (score * 100.0).round() / 100.0 == score {
        true => format!("{score:.2}"),
        false => format!("{:.3}", (score * 1000.0 + 1e-6).floor() / 1000.0),
    }
}

/// `0.4s`, `41s`, `1m02s`, `3h05m`.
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

//! Text that is safe for a terminal, measured in cells.

use std::borrow::Cow;

use serde::Deserialize;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::model::is_unsafe;

/// What a piece of text is for. A theme gives each role a style.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Text,
    Dim,
    Strong,
    Emphasis,
    Title,
    Border,
    Selected,
    Key,
    Live,
    Good,
    Warn,
    Bad,
    Code,
    Added,
    Removed,
    AddedLine,
    RemovedLine,
    Keyword,
    String,
    Comment,
    Constant,
    Function,
    Type,
}

/// Made only by `span`, so it holds no control or direction character.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    text: String,
    pub role: Role,
}

pub type Row = Vec<Span>;

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

pub fn span(text: impl AsRef<str>, role: Role) -> Span {
    Span {
        text: clean(text.as_ref()).into_owned(),
        role,
    }
}

pub fn spaces(count: usize) -> Span {
    Span {
        text: " ".repeat(count),
        role: Role::Text,
    }
}

/// Shows unsafe characters instead of dropping them: in a diff, their presence is the news.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\t' => safe.push_str("    "),
            '\n' => safe.push(' '),
            ..' ' => safe.extend(char::from_u32(0x2400 + c as u32)),
            _ if is_unsafe(c) => safe.push_str(&format!("<U+{:04X}>", c as u32)),
            _ => safe.push(c),
        }
    }
    safe.into()
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

pub fn row_width(row: &[Span]) -> usize {
    row.iter().map(|span| width(&span.text)).sum()
}

/// The longest start of `text` that fits in `room` cells.
fn start_within(text: &str, room: usize) -> &str {
    if text.as_bytes().iter().take(room + 1).all(u8::is_ascii) {
        return &text[..room.min(text.len())];
    }
    let mut used = 0;
    let end = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > room
    });
    &text[..end.map_or(text.len(), |(at, _)| at)]
}

/// Ends the row with `…` where it is wider than `room`.
pub fn cut(mut row: Row, room: usize) -> Row {
    if row_width(&row) <= room {
        return row;
    }
    let Some(mut left) = room.checked_sub(1) else {
        return vec![];
    };
    for (at, span) in row.iter_mut().enumerate() {
        let own = width(&span.text);
        if own > left {
            span.text = format!("{}…", start_within(&span.text, left));
            row.truncate(at + 1);
            break;
        }
        left -= own;
    }
    row
}

/// Exactly `room` cells wide.
pub fn fit(row: impl Into<Row>, room: usize) -> Row {
    let mut row = cut(row.into(), room);
    row.push(spaces(room.saturating_sub(row_width(&row))));
    row
}

/// `left`, cut short if need be, with `right` against the far edge.
pub fn spread(left: impl Into<Row>, right: impl Into<Row>, room: usize) -> Row {
    let right = cut(right.into(), room);
    let mut row = fit(left, room - row_width(&right));
    row.extend(right);
    row
}

#[derive(Clone, Copy, PartialEq)]
enum Break {
    BetweenWords,
    Anywhere,
}

/// At least one row, none wider than `room`.
pub fn wrap(row: Row, room: usize) -> Vec<Row> {
    break_up(row, room, Break::BetweenWords)
}

/// As `wrap`, for code: every space is kept.
pub fn fold(row: Row, room: usize) -> Vec<Row> {
    break_up(row, room, Break::Anywhere)
}

fn break_up(row: Row, room: usize, mode: Break) -> Vec<Row> {
    let room = room.max(2);
    if row_width(&row) <= room {
        return vec![row];
    }
    let (mut rows, mut current, mut used) = (vec![], Row::new(), 0);
    for span in &row {
        let mut rest = span.text.as_str();
        while !rest.is_empty() {
            let fitting = start_within(rest, room.saturating_sub(used));
            let at_space = || {
                if rest[fitting.len()..].starts_with(' ') {
                    Some(fitting.len())
                } else {
                    fitting.rfind(' ')
                }
            };
            // A word longer than a whole row is broken where it stands.
            let word_fits = || {
                start_within(rest, room + 1).contains(' ')
                    || start_within(rest, room).len() == rest.len()
            };
            let end = match mode {
                _ if fitting.len() == rest.len() => rest.len(),
                Break::BetweenWords => at_space().unwrap_or(if used > 0 && word_fits() {
                    0
                } else {
                    fitting.len()
                }),
                Break::Anywhere => fitting.len(),
            };
            // Something is always taken from an empty row, however wide it is.
            let end = if end == 0 && used == 0 {
                rest.ceil_char_boundary(1)
            } else {
                end
            };
            current.push(Span {
                text: rest[..end].to_owned(),
                role: span.role,
            });
            used += width(&rest[..end]);
            rest = &rest[end..];
            if !rest.is_empty() {
                rows.push(std::mem::take(&mut current));
                used = 0;
                rest = if mode == Break::BetweenWords {
                    rest.trim_start_matches(' ')
                } else {
                    rest
                };
            }
        }
    }
    rows.extend((!current.is_empty()).then_some(current));
    rows
}

/// A bar of `cells` cells, filled to `part` of the way.
pub fn bar(part: f64, cells: usize, role: Role) -> [Span; 2] {
    let filled = ((part.clamp(0.0, 1.0) * cells as f64) as usize)
        .max(usize::from(part > 0.0))
        .min(cells);
    [
        span("━".repeat(filled), role),
        span("┄".repeat(cells - filled), Role::Border),
    ]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text_of(row: &[Span]) -> String {
        row.iter().map(Span::text).collect()
    }

    #[test]
    fn unsafe_characters_are_shown() {
        assert_eq!(
            clean("a\x1b[2J\u{202e}b\u{9b}\r"),
            "a␛[2J<U+202E>b<U+009B>␍"
        );
    }

    #[test]
    fn wide_characters_take_two_cells() {
        assert_eq!(text_of(&fit([span("漢字漢字", Role::Text)], 6)), "漢字… ");
        let rows = wrap(
            vec![span("one two ", Role::Text), span("漢字漢字漢", Role::Bad)],
            8,
        );
        assert_eq!(
            rows.iter().map(|row| text_of(row)).collect::<Vec<_>>(),
            ["one two ", "漢字漢字", "漢"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn wrapping_fits_and_loses_nothing(parts in prop::collection::vec("[ab 漢é\u{301}😀\x1b\t\u{202e}]{0,30}", 0..5), room in 2..30_usize) {
            let row: Row = parts.iter().map(|part| span(part, Role::Text)).collect();
            let whole = text_of(&row);
            prop_assert!(!whole.contains(is_unsafe));
            prop_assert_eq!(row_width(&fit(row.clone(), room)), room);
            let (wrapped, folded) = (wrap(row.clone(), room), fold(row, room));
            prop_assert!(wrapped.iter().chain(&folded).all(|row| row_width(row) <= room));
            prop_assert_eq!(text_of(&wrapped.concat()).replace(' ', ""), whole.replace(' ', ""));
            prop_assert_eq!(text_of(&folded.concat()), whole);
        }
    }
}

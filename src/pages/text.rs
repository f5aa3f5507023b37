//! Text that is safe to send to a terminal, and ways to cut, pad and wrap it. Widths are in cells.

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
    AddedWord,
    RemovedWord,
    Keyword,
    String,
    Comment,
    Constant,
    Function,
    Type,
}

/// A piece of text with one role. Its text is always cleaned first, so it holds no control or
/// direction character.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    text: String,
    pub role: Role,
}

/// One line on the screen.
pub type Row = Vec<Span>;

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Makes a span of any text, with its unsafe characters made visible.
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

/// Replaces unsafe characters with visible ones. They are not just dropped, since a reader of a
/// diff needs to know that they are there.
pub fn clean(text: &str) -> Cow<'_, str> {
    // Unicode has a picture of each ASCII control character, in order from here: ␀, ␁ and so on.
    const CONTROL_PICTURES: u32 = 0x2400;
    const SPARE_BYTES: usize = 8;

    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + SPARE_BYTES);
    for c in text.chars() {
        match c {
            '\t' => safe.push_str("    "),
            '\n' => safe.push(' '),
            ..' ' => safe.push(char::from_u32(CONTROL_PICTURES + c as u32).unwrap_or('?')),
            _ if is_unsafe(c) => safe.push_str(&format!("<U+{:04X}>", c as u32)),
            _ => safe.push(c),
        }
    }
    safe.into()
}

/// The number of cells that the text takes on a terminal.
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

/// Joins the texts of a row's spans, without their roles.
pub(super) fn plain(row: &[Span]) -> String {
    row.iter().map(Span::text).collect()
}

/// Returns the longest start of `text` that fits in `room` cells.
pub(super) fn start_within(text: &str, room: usize) -> &str {
    // One byte more is tested, since it could begin an accent on the last letter that fits.
    if text.as_bytes().iter().take(room + 1).all(u8::is_ascii) {
        return &text[..room.min(text.len())];
    }
    let mut used = 0;
    for (start, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > room {
            return &text[..start];
        }
    }
    text
}

/// Cuts the row short and ends it with `…`, if it is wider than `room`.
pub fn cut(mut row: Row, room: usize) -> Row {
    if row_width(&row) <= room {
        return row;
    }
    let Some(mut room_left) = room.checked_sub(1) else {
        return vec![];
    };
    for (index, span) in row.iter_mut().enumerate() {
        let span_width = width(&span.text);
        if span_width > room_left {
            span.text = format!("{}…", start_within(&span.text, room_left));
            row.truncate(index + 1);
            break;
        }
        room_left -= span_width;
    }
    row
}

/// Cuts or pads the row to exactly `room` cells.
pub fn fit(row: impl Into<Row>, room: usize) -> Row {
    let mut row = cut(row.into(), room);
    row.push(spaces(room.saturating_sub(row_width(&row))));
    row
}

/// Makes a row of `room` cells with `right` against its far edge. `left` is cut short if need be.
pub fn spread(left: impl Into<Row>, right: impl Into<Row>, room: usize) -> Row {
    let right = cut(right.into(), room);
    let mut row = fit(left, room - row_width(&right));
    row.extend(right);
    row
}

/// Makes a column of `room` cells with the span against its right edge.
pub(super) fn align_right(cell: Span, room: usize) -> Row {
    spread([], [cell], room)
}

/// Where a row that is too wide may be broken.
#[derive(Clone, Copy, PartialEq)]
enum Break {
    BetweenWords,
    Anywhere,
}

/// Wraps prose between words. It returns at least one row, and none that is wider than `room`.
pub fn wrap(row: Row, room: usize) -> Vec<Row> {
    break_up(row, room, Break::BetweenWords)
}

/// Wraps code. Unlike `wrap`, it fills each row and keeps every space.
pub fn fold(row: Row, room: usize) -> Vec<Row> {
    break_up(row, room, Break::Anywhere)
}

fn break_up(row: Row, room: usize, mode: Break) -> Vec<Row> {
    const WIDEST_CHAR_CELLS: usize = 2;
    let room = room.max(WIDEST_CHAR_CELLS);
    if row_width(&row) <= room {
        return vec![row];
    }

    let mut rows = Vec::new();
    let mut current_row = Row::new();
    let mut used = 0;
    for span in &row {
        let mut rest = span.text.as_str();
        while !rest.is_empty() {
            let mut end = break_point(rest, room, used, mode);
            // An empty row always takes something, however wide, or this would never end.
            if end == 0 && used == 0 {
                end = rest.ceil_char_boundary(1);
            }
            current_row.push(Span {
                text: rest[..end].to_owned(),
                role: span.role,
            });
            used += width(&rest[..end]);
            rest = &rest[end..];

            if !rest.is_empty() {
                rows.push(std::mem::take(&mut current_row));
                used = 0;
                if mode == Break::BetweenWords {
                    rest = rest.trim_start_matches(' ');
                }
            }
        }
    }
    if !current_row.is_empty() {
        rows.push(current_row);
    }
    rows
}

/// Returns how many bytes of `text` go on a row of `room` cells, of which `used` are taken.
fn break_point(text: &str, room: usize, used: usize, mode: Break) -> usize {
    let fitting = start_within(text, room.saturating_sub(used));
    let overflow = &text[fitting.len()..];
    if mode == Break::Anywhere || overflow.is_empty() || overflow.starts_with(' ') {
        return fitting.len();
    }
    if let Some(last_space) = fitting.rfind(' ') {
        return last_space;
    }

    // The first word moves to the next row, unless it is too long for that one too.
    if used > 0 && first_word_fits(text, room) {
        0
    } else {
        fitting.len()
    }
}

fn first_word_fits(text: &str, room: usize) -> bool {
    start_within(text, room + 1).contains(' ') || start_within(text, room).len() == text.len()
}

/// Draws a bar of `cells` cells as its filled part and its empty part. Any `share` above 0 fills at
/// least one cell.
pub fn bar(share: f64, cells: usize, role: Role) -> [Span; 2] {
    let min_filled = usize::from(share > 0.0);
    let filled = (share.clamp(0.0, 1.0) * cells as f64) as usize;
    let filled = filled.max(min_filled).min(cells);
    [
        span("━".repeat(filled), role),
        span("┄".repeat(cells - filled), Role::Border),
    ]
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;
    use crate::testing::seeded_cases;

    #[test]
    fn unsafe_characters_are_shown() {
        assert_eq!(
            clean("a\x1b[2J\u{202e}b\u{9b}\r"),
            "a␛[2J<U+202E>b<U+009B>␍"
        );
    }

    #[test]
    fn wide_characters_take_two_cells() {
        assert_eq!(plain(&fit([span("漢字漢字", Role::Text)], 6)), "漢字… ");
        let rows = wrap(
            vec![span("one two ", Role::Text), span("漢字漢字漢", Role::Bad)],
            8,
        );
        assert_eq!(
            rows.iter().map(|row| plain(row)).collect::<Vec<_>>(),
            ["one two ", "漢字漢字", "漢"]
        );
    }

    proptest! {
        #![proptest_config(seeded_cases(256))]

        #[test]
        fn wrapping_fits_and_loses_nothing(
            parts in vec("[ab 漢é\u{301}😀\x1b\t\u{202e}]{0,30}", 0..5),
            room in 2..30_usize,
        ) {
            let row: Row = parts.iter().map(|part| span(part, Role::Text)).collect();
            let whole = plain(&row);
            prop_assert!(!whole.contains(is_unsafe));
            prop_assert_eq!(row_width(&fit(row.clone(), room)), room);

            let wrapped = wrap(row.clone(), room);
            let folded = fold(row, room);
            prop_assert!(wrapped.iter().chain(&folded).all(|row| row_width(row) <= room));
            prop_assert_eq!(plain(&wrapped.concat()).replace(' ', ""), whole.replace(' ', ""));
            prop_assert_eq!(plain(&folded.concat()), whole);
        }
    }
}

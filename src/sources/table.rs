//! Reads the rows of Markdown tables, as loosely as agents write them.

use super::text::LabelKey;

/// No real row has this many bars and backticks. Whatever follows them is read as one cell.
const MAX_ROW_MARKS: usize = 1_000;

/// Most tables have no more columns than this, so their rows need one allocation.
const TYPICAL_COLUMN_COUNT: usize = 8;

/// Splits a row into its trimmed cells. The bars at its ends are optional, and a `|` that is
/// escaped or stands in a code span is text.
pub fn split_cells(line: &str) -> Vec<&str> {
    let line = line.trim_ascii();
    let line = line.strip_prefix('|').unwrap_or(line);
    let bytes = line.as_bytes();
    let is_unescaped = |offset: &usize| *offset == 0 || bytes[offset - 1] != b'\\';

    // A stray backtick must not swallow the rest of the row, so it turns code spans off.
    let backticks = memchr::memchr_iter(b'`', bytes).filter(is_unescaped);
    let backticks_pair_up = backticks.count().is_multiple_of(2);

    let mut cells = Vec::with_capacity(TYPICAL_COLUMN_COUNT);
    let mut cell_start = 0;
    let mut in_code = false;
    let marks = memchr::memchr2_iter(b'|', b'`', bytes).filter(is_unescaped);
    for offset in marks.take(MAX_ROW_MARKS) {
        if bytes[offset] == b'`' {
            in_code = backticks_pair_up && !in_code;
        } else if !in_code {
            cells.push(line[cell_start..offset].trim_ascii());
            cell_start = offset + 1;
        }
    }
    if cell_start < line.len() {
        cells.push(line[cell_start..].trim_ascii());
    }
    cells
}

/// Returns whether this is the `|---|---|` line under a table's header.
pub fn is_delimiter_row(line: &str) -> bool {
    line.bytes().all(|byte| b"|-: \t".contains(&byte)) && line.contains('|') && line.contains('-')
}

/// Returns the keys of a header's cells, by which its columns are found.
pub fn header_keys(cells: &[&str]) -> Vec<LabelKey> {
    cells.iter().map(|cell| LabelKey::of(cell)).collect()
}

/// Returns the index of a column that has one of `names`. The earlier names are preferred.
pub fn find_column(headers: &[LabelKey], names: &[&str]) -> Option<usize> {
    names
        .iter()
        .find_map(|name| headers.iter().position(|header| header == name))
}

/// Returns a row's cell, which is empty if the table lacks the column or the row is too short.
pub fn cell<'a>(cells: &[&'a str], column: Option<usize>) -> &'a str {
    column
        .and_then(|column| cells.get(column).copied())
        .unwrap_or_default()
}

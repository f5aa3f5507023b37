//! Rows of Markdown tables, as loosely as agents write them.

/// No real row has this many bars and backticks. What follows them is one cell.
const MAX_MARKS: usize = 1_000;

/// The cells of a row. A `|` that is escaped, or inside a code span, is text.
pub fn cells(line: &str) -> Vec<&str> {
    let line = line.trim_ascii();
    let line = line.strip_prefix('|').unwrap_or(line);
    let bytes = line.as_bytes();
    let is_bare = |at: &usize| *at == 0 || bytes[at - 1] != b'\\';
    let spans_close = memchr::memchr_iter(b'`', bytes)
        .filter(is_bare)
        .count()
        .is_multiple_of(2);
    let (mut cells, mut start, mut in_code) = (Vec::with_capacity(8), 0, false);
    for at in memchr::memchr2_iter(b'|', b'`', bytes)
        .filter(is_bare)
        .take(MAX_MARKS)
    {
        if bytes[at] == b'`' {
            in_code = spans_close && !in_code;
        } else if !in_code {
            cells.push(line[start..at].trim_ascii());
            start = at + 1;
        }
    }
    if start < line.len() {
        cells.push(line[start..].trim_ascii());
    }
    cells
}

/// The `|---|---|` line under a header.
pub fn is_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"|-: \t".contains(&byte)) && line.contains('|') && line.contains('-')
}

/// The position of the column that has the earliest of `names`, given folded headers.
pub fn column(headers: &[super::values::Key], names: &[&str]) -> Option<usize> {
    names
        .iter()
        .find_map(|name| headers.iter().position(|header| &**header == *name))
}

/// The cell of a column that the table, or this row, may lack.
pub fn cell<'a>(cells: &[&'a str], column: Option<usize>) -> &'a str {
    column
        .and_then(|column| cells.get(column).copied())
        .unwrap_or_default()
}

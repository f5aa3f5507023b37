//! Writes Markdown tables in which a run's own text stays text, and cannot become markup.

use crate::model::{one_line, truncate};

/// These characters get a backslash, since they would end a cell or start emphasis, code, a link or
/// HTML.
pub const ESCAPED: [char; 6] = ['\\', '`', '*', '|', '<', '['];

const MAX_CELL_BYTES: usize = 2_000;

/// Returns one line of a table, with its line break.
pub fn row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut row = String::from("|");
    for cell in cells {
        row.push(' ');
        for c in truncate(&one_line(cell.as_ref()), MAX_CELL_BYTES).chars() {
            if ESCAPED.contains(&c) {
                row.push('\\');
            }
            row.push(c);
        }
        row.push_str(" |");
    }
    row + "\n"
}

/// Returns the first two lines of a table: the columns' names, and the rule under them.
pub fn header(names: &[&str]) -> String {
    format!("{}|{}\n", row(names), "---|".repeat(names.len()))
}

/// Returns a whole table, or the line `None.` if there are no rows.
pub fn table<const N: usize>(
    names: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: String = rows.into_iter().map(row).collect();
    if rows.is_empty() {
        "None.\n".into()
    } else {
        header(&names) + &rows
    }
}

//! Markdown in which a run's own text stays text.

use crate::model::{one_line, truncate};

/// What would end a cell, or start emphasis, code, a link or HTML.
pub const ESCAPED: [char; 6] = ['\\', '`', '*', '|', '<', '['];

const LONGEST_CELL: usize = 2_000;

pub fn row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut row = String::from("|");
    for cell in cells {
        row.push(' ');
        for c in truncate(&one_line(cell.as_ref()), LONGEST_CELL).chars() {
            row.extend(ESCAPED.contains(&c).then_some('\\'));
            row.push(c);
        }
        row.push_str(" |");
    }
    row + "\n"
}

pub fn header(names: &[&str]) -> String {
    format!("{}|{}\n", row(names), "---|".repeat(names.len()))
}

/// `None.` where there are no rows.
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

//! Recognises a table of test cases, and splits it into rows.

use crate::rules::weakening::source::{Code, Language, TokenKind, TokenRange};

/// A list is taken for a table of cases if its name ends with one of these.
const TABLE_NAME_SUFFIXES: [&str; 6] = ["cases", "Cases", "CASES", "tests", "Tests", "table"];

/// Returns the rows of the table that this word introduces, if any.
pub fn rows_at(
    code: &Code,
    index: usize,
    is_helper: &dyn Fn(&str) -> bool,
) -> Option<Vec<TokenRange>> {
    let word = code.text(index);
    let open = match (word, code.text(index + 1)) {
        // Each `#[case(1, 2)]` is one row.
        ("case" | "test_case", "(") if code.text_before(index) == "[" => {
            let row = code.inside(index + 1);
            return Some(vec![row]);
        }
        // `parametrize("a, b", [rows])`
        ("parametrize", "(") => code.list_items(index + 1).get(1)?.start,
        // `each([rows])`, `CsvSource({rows})`
        ("each" | "CsvSource", "(") => index + 2,
        // `ValueSource(ints = {rows})`
        ("ValueSource", "(") => index + 4,
        // `for case in [rows]`
        ("in" | "of", "[") if code.text(code.step_over(index + 1)) != "." => index + 1,
        // `helper(&[(a, b), ...])`
        (_, "(")
            if code.text(index + 2) == "&" && code.text(index + 4) == "(" && is_helper(word) =>
        {
            index + 3
        }
        ("range", "[") => go_literal_values(code, index + 1)?,
        (_, "=" | ":=") if code.language == Language::Go && is_table_name(word) => {
            go_literal_values(code, index + 2)?
        }
        (_, "=") if is_table_name(word) => list_bracket(code, index + 2),
        _ => return None,
    };
    code.is(open, TokenKind::OpenBracket)
        .then(|| code.list_items(open))
}

fn is_table_name(name: &str) -> bool {
    TABLE_NAME_SUFFIXES
        .iter()
        .any(|suffix| name.ends_with(suffix))
}

/// Returns where the bracket of `[...]`, `&[...]` or `vec![...]` would be, given its first token.
fn list_bracket(code: &Code, start: usize) -> usize {
    let mut open = start;
    if matches!(code.text(start), "&" | "vec") {
        open += 1;
    }
    if code.text(start + 1) == "!" {
        open += 1;
    }
    open
}

/// Returns the brace that opens the values of `[]struct{...}{...}`, `[]T{...}` or `map[K]T{...}`.
fn go_literal_values(code: &Code, start: usize) -> Option<usize> {
    if !matches!(code.text(start), "[" | "map") {
        return None;
    }
    let first_brace = code.find_ahead(start, &["{"])?;
    if code.text_before(first_brace) == "struct" {
        Some(code.step_over(first_brace))
    } else {
        Some(first_brace)
    }
}

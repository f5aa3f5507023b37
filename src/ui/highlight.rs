//! Syntax highlighting, into the theme's roles. The grammars are loaded at the first diff.

use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::diff::CHUNK_LINES;
use crate::model::{FileDiff, LineKind};
use crate::pages::{Role, Row, span};

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

static ROLES: LazyLock<Vec<(Scope, Role)>> = LazyLock::new(|| {
    let roles = [
        ("comment", Role::Comment),
        ("string", Role::String),
        ("constant", Role::Constant),
        ("keyword.operator", Role::Text),
        ("keyword", Role::Keyword),
        ("storage", Role::Keyword),
        ("entity.name.function", Role::Function),
        ("variable.function", Role::Function),
        ("support.function", Role::Function),
        ("support.macro", Role::Function),
        ("entity.name", Role::Type),
        ("support", Role::Type),
        ("markup.heading", Role::Strong),
        ("markup.raw", Role::Code),
    ];
    roles
        .into_iter()
        .filter_map(|(name, role)| Some((Scope::new(name).ok()?, role)))
        .collect()
});

/// One row for each line of the chunk, empty where the line is to be drawn plain.
pub fn chunk(file: &FileDiff, index: usize) -> Vec<Row> {
    let names = [file.path.file_name(), file.path.extension()];
    let syntax = names
        .into_iter()
        .find_map(|name| SYNTAXES.find_syntax_by_extension(name?.to_str()?));
    let (Some(syntax), Some(lines)) = (syntax, file.lines.chunks(CHUNK_LINES).nth(index)) else {
        return vec![];
    };
    let start = || (ParseState::new(syntax), ScopeStack::new());
    let mut state = start();
    let rows = lines.iter().map(|line| match line.kind {
        LineKind::Added | LineKind::Context if line.number > 0 => {
            highlight(&line.text, &mut state).unwrap_or_default()
        }
        // What is open at the end of one hunk may have closed in the lines left out.
        LineKind::Hunk => {
            state = start();
            vec![]
        }
        _ => vec![],
    });
    rows.collect()
}

fn highlight(text: &str, (parser, stack): &mut (ParseState, ScopeStack)) -> Option<Row> {
    let operations = parser.parse_line(text, &SYNTAXES).ok()?;
    let mut row = Row::new();
    for (range, operation) in ScopeRangeIterator::new(&operations, text) {
        stack.apply(operation).ok()?;
        let role = |scope: &Scope| {
            ROLES
                .iter()
                .find(|(known, _)| known.is_prefix_of(*scope))
                .map(|(_, role)| *role)
        };
        let piece = text.get(range).filter(|piece| !piece.is_empty());
        row.extend(piece.map(|piece| {
            span(
                piece,
                stack
                    .scopes
                    .iter()
                    .rev()
                    .find_map(role)
                    .unwrap_or(Role::Text),
            )
        }));
    }
    Some(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DiffLine;

    #[test]
    fn code_gets_roles_and_keeps_its_text() {
        let text = "let name = \"é\"; // why";
        let lines = vec![DiffLine {
            kind: LineKind::Added,
            number: 1,
            text: text.into(),
        }];
        let file = FileDiff {
            path: "a.rs".into(),
            notes: vec![],
            is_state: false,
            added: 1,
            removed: 0,
            lines,
        };
        let row = &chunk(&file, 0)[0];
        let with = |role| {
            row.iter()
                .filter(|span| span.role == role)
                .map(|span| span.text())
                .collect::<String>()
        };
        assert_eq!(
            [with(Role::Keyword), with(Role::String), with(Role::Comment)],
            ["let", "\"é\"", "// why"]
        );
        assert_eq!(row.iter().map(|span| span.text()).collect::<String>(), text);
    }
}

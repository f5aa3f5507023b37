//! Highlights the syntax of a diff's lines, by giving each piece one of the theme's roles. The
//! grammars are loaded when the first diff is shown.

use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::pane::CHUNK_LINES;
use crate::model::{FileDiff, LineKind};
use crate::pages::{Role, Row, span};

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// A scope takes the role of the first of these that it starts with, so narrower ones come first.
static SCOPE_ROLES: LazyLock<Vec<(Scope, Role)>> = LazyLock::new(|| {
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

/// Returns a row for each line of a chunk. An empty or missing row means that the line stays plain.
pub fn highlight_chunk(file: &FileDiff, chunk_index: usize) -> Vec<Row> {
    let Some(syntax) = find_syntax(file) else {
        return Vec::new();
    };
    let lines = file
        .lines
        .chunks(CHUNK_LINES)
        .nth(chunk_index)
        .unwrap_or_default();

    let mut highlighter = Highlighter::new(syntax);
    let mut rows = Vec::with_capacity(lines.len());
    for line in lines {
        let row = match line.kind {
            LineKind::Added | LineKind::Context if line.number > 0 => {
                highlighter.highlight(&line.text)
            }
            // A string or comment that is open at the end of one hunk may have been closed in the
            // lines that the diff leaves out.
            LineKind::Hunk => {
                highlighter = Highlighter::new(syntax);
                None
            }
            _ => None,
        };
        rows.push(row.unwrap_or_default());
    }
    rows
}

/// Finds a grammar by the file's whole name, as for `Makefile`, or else by its extension.
fn find_syntax(file: &FileDiff) -> Option<&'static SyntaxReference> {
    [file.path.file_name(), file.path.extension()]
        .into_iter()
        .find_map(|name| SYNTAXES.find_syntax_by_extension(name?.to_str()?))
}

/// The state that carries over from one line to the next.
struct Highlighter {
    parser: ParseState,
    open_scopes: ScopeStack,
}

impl Highlighter {
    fn new(syntax: &SyntaxReference) -> Self {
        Self {
            parser: ParseState::new(syntax),
            open_scopes: ScopeStack::new(),
        }
    }

    fn highlight(&mut self, line: &str) -> Option<Row> {
        let operations = self.parser.parse_line(line, &SYNTAXES).ok()?;
        let mut row = Row::new();
        for (range, operation) in ScopeRangeIterator::new(&operations, line) {
            self.open_scopes.apply(operation).ok()?;
            if let Some(piece) = line.get(range)
                && !piece.is_empty()
            {
                row.push(span(piece, self.current_role()));
            }
        }
        Some(row)
    }

    /// Returns the role of the innermost open scope that has one.
    fn current_role(&self) -> Role {
        let mut scopes = self.open_scopes.scopes.iter().rev();
        scopes
            .find_map(|scope| role_of(*scope))
            .unwrap_or(Role::Text)
    }
}

fn role_of(scope: Scope) -> Option<Role> {
    let (_, role) = SCOPE_ROLES
        .iter()
        .find(|(prefix, _)| prefix.is_prefix_of(scope))?;
    Some(*role)
}

#[cfg(test)]
mod tests {
    use super::highlight_chunk;
    use crate::model::{DiffLine, FileDiff, LineKind};
    use crate::pages::{Role, Span};

    #[test]
    fn code_gets_roles_and_keeps_its_text() {
        let text = "let name = \"é\"; // why";
        let file = FileDiff {
            path: "a.rs".into(),
            renamed_from: None,
            notes: vec![],
            is_state: false,
            change: Default::default(),
            added: 1,
            removed: 0,
            lines: vec![DiffLine {
                kind: LineKind::Added,
                number: 1,
                text: text.into(),
            }],
        };

        let row = &highlight_chunk(&file, 0)[0];
        let text_with_role = |role| -> String {
            let spans = row.iter().filter(|span| span.role == role);
            spans.map(Span::text).collect()
        };
        assert_eq!(
            [Role::Keyword, Role::String, Role::Comment].map(text_with_role),
            ["let", "\"é\"", "// why"]
        );
        assert_eq!(row.iter().map(Span::text).collect::<String>(), text);
    }
}

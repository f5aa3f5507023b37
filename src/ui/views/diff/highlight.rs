//! Highlights a diff's lines on another thread: their syntax, and the words that have changed. The
//! grammars are loaded when the first diff is shown.

use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::words::{self, ChangedWords};
use crate::model::{DiffLine, FileDiff, LineKind};
use crate::pages::{Role, Row, span};

/// Lines are highlighted in chunks of this many.
const CHUNK_LINES: usize = 120;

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

/// A stretch of one file's lines that is highlighted in one go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DiffChunk {
    pub file_index: usize,
    /// The chunk starts at this multiple of [`CHUNK_LINES`].
    chunk_index: usize,
}

impl DiffChunk {
    pub(super) fn containing(file_index: usize, line_index: usize) -> Self {
        Self {
            file_index,
            chunk_index: line_index / CHUNK_LINES,
        }
    }

    pub(super) fn first_line(self) -> usize {
        self.chunk_index * CHUNK_LINES
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct HighlightedLine {
    /// This is empty if the line stays plain.
    pub syntax: Row,
    pub changed_words: ChangedWords,
}

/// Highlights each line of a chunk.
pub fn highlight_chunk(file: &FileDiff, chunk: DiffChunk) -> Vec<HighlightedLine> {
    let end = file.lines.len().min(chunk.first_line() + CHUNK_LINES);
    let indexes = chunk.first_line().min(end)..end;
    let mut syntax = syntax_rows(file, &file.lines[indexes.clone()]).into_iter();
    let mut changed_words = words::changed_words(&file.lines, indexes.clone());
    indexes
        .map(|index| HighlightedLine {
            syntax: syntax.next().unwrap_or_default(),
            changed_words: changed_words.remove(&index).unwrap_or_default(),
        })
        .collect()
}

/// Returns a row for each of the lines, or none at all if the file's language is not known.
fn syntax_rows(file: &FileDiff, lines: &[DiffLine]) -> Vec<Row> {
    let Some(syntax) = find_syntax(file) else {
        return Vec::new();
    };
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
    use super::{DiffChunk, highlight_chunk};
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

        let row = &highlight_chunk(&file, DiffChunk::containing(0, 0))[0].syntax;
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

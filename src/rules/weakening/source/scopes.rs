//! Arranges a file's tests, the groups around them and the helpers beside them into a tree.

use super::code::{Code, TokenRange};
use super::declarations::{Declaration, DeclarationFinder};
use super::lexer::{Language, TokenKind};
use crate::rules::weakening::paths::SourceKind;

/// A scope that is nested deeper than this is read as a part of the one around it.
const MAX_SCOPE_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScopeRole {
    /// The file, a module, a class or a `describe`.
    Group,
    Test,
    /// Any function that is not a test.
    Helper,
}

/// A test, a group of tests or a helper function.
#[derive(Debug)]
pub struct Scope<'a> {
    pub role: ScopeRole,
    /// The name is empty for the file itself.
    pub name: &'a str,
    pub line: u32,
    /// The attributes and the signature. The body follows them.
    pub head: TokenRange,
    /// The index after the last token.
    end: usize,
    /// The index of the enclosing scope in the file's list of scopes.
    pub parent: Option<usize>,
    /// The stretches of this scope that lie before, between and after its children.
    direct_ranges: Vec<TokenRange>,
    /// The scope belongs to the tests, and not to the code under test.
    pub is_test_code: bool,
}

impl Scope<'_> {
    /// Returns the head and the body, children included.
    pub fn whole(&self) -> TokenRange {
        self.head.start..self.end
    }

    /// Returns all that follows the head, children included.
    pub fn body(&self) -> TokenRange {
        self.head.end..self.end
    }

    /// Returns the tokens of the head and the body, apart from those of the scopes inside it.
    pub fn direct_tokens(&self) -> impl Iterator<Item = usize> + Clone {
        self.direct_ranges.iter().cloned().flatten()
    }

    pub fn has_children(&self) -> bool {
        self.direct_ranges.len() > 1
    }

    pub fn is_test(&self) -> bool {
        self.role == ScopeRole::Test
    }

    /// Returns whether both have the same name and the same parent. They must be of one file.
    pub fn is_namesake_of(&self, other: &Scope) -> bool {
        self.name == other.name && self.parent == other.parent
    }
}

/// Returns a file's scopes. The file itself comes first, and each scope before those inside it.
pub fn find_scopes<'a>(code: &Code<'a>, kind: SourceKind) -> Vec<Scope<'a>> {
    let file = Scope {
        role: ScopeRole::Group,
        name: "",
        line: 1,
        head: 0..0,
        end: code.tokens.len(),
        parent: None,
        direct_ranges: Vec::new(),
        is_test_code: kind.is_test_code,
    };
    let mut tree = ScopeTree {
        scopes: vec![file],
        open: Vec::new(),
    };

    let finder = DeclarationFinder::new(code, kind);
    for index in code.all_tokens() {
        if code.is(index, TokenKind::Word)
            && let Some(declaration) = finder.declaration_at(index)
        {
            tree.close_scopes_before(index);
            if tree.accepts(&declaration, code.language) {
                tree.open_scope(code, declaration);
            }
        }
    }

    fill_direct_ranges(&mut tree.scopes);
    tree.scopes
}

/// The scopes that have been found so far.
struct ScopeTree<'a> {
    scopes: Vec<Scope<'a>>,
    /// The indices of the scopes around the current token, outermost first and without the file.
    open: Vec<usize>,
}

impl<'a> ScopeTree<'a> {
    fn innermost(&self) -> usize {
        self.open.last().copied().unwrap_or(0)
    }

    fn close_scopes_before(&mut self, token: usize) {
        while self
            .open
            .pop_if(|scope| self.scopes[*scope].end <= token)
            .is_some()
        {}
    }

    /// Returns whether the declaration becomes a child of the innermost open scope.
    fn accepts(&self, declaration: &Declaration, language: Language) -> bool {
        let Declaration {
            role, head, end, ..
        } = declaration;
        let parent = &self.scopes[self.innermost()];

        // A function inside a function is a part of it, unless the language has subtests.
        let is_subtest =
            *role != ScopeRole::Helper && matches!(language, Language::JavaScript | Language::Go);
        let may_nest = parent.role == ScopeRole::Group || is_subtest;

        // Damaged code can give ranges that cross each other.
        let fits_in_parent =
            parent.head.end <= head.start && head.end <= *end && *end <= parent.end;
        let latest = self.scopes.len() - 1;
        let follows_siblings = latest == self.innermost() || self.scopes[latest].end <= head.start;

        let depth = self.open.len() + 1;
        may_nest && fits_in_parent && follows_siblings && depth < MAX_SCOPE_DEPTH
    }

    fn open_scope(&mut self, code: &Code<'a>, declaration: Declaration) {
        let Declaration {
            role,
            name_token,
            head,
            end,
        } = declaration;
        let parent = self.innermost();
        let is_test_module =
            role == ScopeRole::Group && code.contains_any(head.clone(), &["test", "tests"]);
        let is_test_code =
            self.scopes[parent].is_test_code || role == ScopeRole::Test || is_test_module;

        self.open.push(self.scopes.len());
        self.scopes.push(Scope {
            role,
            name: code.raw_text(name_token),
            line: code.line(name_token),
            head,
            end,
            parent: Some(parent),
            direct_ranges: Vec::new(),
            is_test_code,
        });
    }
}

/// Gives each scope the stretches that its children leave free.
fn fill_direct_ranges(scopes: &mut [Scope]) {
    let mut free_from: Vec<_> = scopes.iter().map(|scope| scope.head.start).collect();
    for index in 0..scopes.len() {
        if let Some(parent) = scopes[index].parent {
            let child = scopes[index].whole();
            scopes[parent]
                .direct_ranges
                .push(free_from[parent]..child.start);
            free_from[parent] = child.end;
        }
    }

    for (scope, start) in scopes.iter_mut().zip(free_from) {
        scope.direct_ranges.push(start..scope.end);
    }
}

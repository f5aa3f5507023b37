//! Says whether an old test, assertion or case was about code that the change has removed, be it
//! directly or through a helper, an import or a variable that went too.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::edited::EditedScope;
use crate::rules::weakening::paths::{module_name, tested_module_name};
use crate::rules::weakening::removed::RemovedCode;
use crate::rules::weakening::source::{Code, ScopeRole, TokenKind, TokenRange};
use crate::rules::weakening::test_file::{ScopeRef, TestFile};

/// A chain of helpers is followed this far, which bounds the work.
const MAX_HELPER_DEPTH: usize = 3;

/// A minified file is one line, so no more than this of a statement is read.
const MAX_STATEMENT_TOKENS: usize = 50;

/// The removed code is only read once a test has lost something, since most changes lose nothing.
pub struct Obsolescence<'c> {
    old_files: &'c [TestFile<'c>],
    read_removed_code: &'c dyn Fn() -> RemovedCode,
    trail: OnceCell<Trail<'c>>,
}

/// The removed code, and the names in the tests that led to it.
struct Trail<'c> {
    removed: RemovedCode,
    /// The imports, constants and attributes of each file.
    bindings: HashMap<&'c Path, HashSet<&'c str>>,
    /// The helpers and fixtures, with the files that defined them.
    helpers: HashMap<&'c str, &'c Path>,
    /// The names of the functions that each old file defines for itself.
    local_helpers: HashSet<(&'c Path, &'c str)>,
}

impl<'c> Obsolescence<'c> {
    pub fn new(
        old_files: &'c [TestFile<'c>],
        read_removed_code: &'c dyn Fn() -> RemovedCode,
    ) -> Self {
        Self {
            old_files,
            read_removed_code,
            trail: OnceCell::new(),
        }
    }

    fn trail(&self) -> &Trail<'c> {
        self.trail
            .get_or_init(|| Trail::follow(self.old_files, (self.read_removed_code)()))
    }

    pub fn covers_test(&self, test: &ScopeRef) -> bool {
        let trail = self.trail();
        // A subtest may get its subject from the test around it.
        let mut outer_tests = test.ancestors().filter(|scope| scope.is_test());
        trail.went_with_its_module(test.file)
            || trail.went_with_its_package(test)
            || trail.is_reached(test.file, test.whole())
            || outer_tests.any(|outer| {
                !trail.removed.remains_in(test.file.path, outer.name)
                    && trail.is_reached(test.file, outer.direct_tokens())
            })
    }

    /// Returns whether these tokens of an edited scope's old side were about removed code.
    pub fn covers_part(
        &self,
        edit: &EditedScope,
        mut tokens: impl Iterator<Item = usize> + Clone,
    ) -> bool {
        let trail = self.trail();
        let EditedScope { old, new, .. } = edit;
        if trail.is_reached(old.file, tokens.clone()) {
            return true;
        }
        let code = old.code();
        let variables: Vec<_> = old
            .direct_tokens()
            .filter_map(|index| binding_at(code, index))
            .filter(|(_, value)| trail.is_reached(old.file, value.clone()))
            .map(|(name_token, _)| code.text(name_token))
            .collect();
        tokens.any(|index| {
            let word = code.text(index);
            code.starts_chain(index) && variables.contains(&word) && new.count(&[word]) == 0
        })
    }
}

impl<'c> Trail<'c> {
    fn follow(old_files: &'c [TestFile<'c>], removed: RemovedCode) -> Self {
        let mut trail = Self {
            removed,
            bindings: HashMap::new(),
            helpers: HashMap::new(),
            local_helpers: HashSet::new(),
        };
        for scope in old_files.iter().flat_map(TestFile::test_scopes) {
            if scope.role == ScopeRole::Helper {
                trail.local_helpers.insert((scope.file.path, scope.name));
            }
        }
        for _ in 0..MAX_HELPER_DEPTH {
            for scope in old_files.iter().flat_map(TestFile::test_scopes) {
                if !scope.is_test() {
                    trail.extend_through(scope);
                }
            }
        }
        trail
    }

    /// A name that its file still has is passed over, since the tests could have gone on using it.
    fn extend_through(&mut self, scope: ScopeRef<'c>) {
        let code = scope.code();
        let path = scope.file.path;
        if scope.role == ScopeRole::Helper
            && !self.removed.remains_in(path, scope.name)
            && self.is_reached(scope.file, scope.direct_tokens())
        {
            self.helpers.insert(scope.name, path);
        }
        for index in scope.direct_tokens() {
            let Some((name_token, value)) = binding_at(code, index) else {
                continue;
            };
            let name = code.text(name_token);
            let is_shared = scope.role == ScopeRole::Group || code.text_before(name_token) == ".";
            if is_shared
                && !self.removed.remains_in(path, name)
                && (self.is_reached(scope.file, value.clone())
                    || self.imports_removed_file(code, index, value))
            {
                self.bindings.entry(path).or_default().insert(name);
            }
        }
    }

    fn is_reached(&self, file: &TestFile, mut tokens: impl Iterator<Item = usize>) -> bool {
        let bindings = self.bindings.get(file.path);
        tokens.any(|index| {
            let word = file.code.text(index);
            let is_local_helper = self.local_helpers.contains(&(file.path, word));
            let is_obsolete_helper = self
                .helpers
                .get(word)
                .is_some_and(|&path| path == file.path || !is_local_helper);
            is_obsolete_helper
                || bindings.is_some_and(|names| names.contains(word))
                || (!is_local_helper && self.removed.is_named_at(&file.code, index))
        })
    }

    fn imports_removed_file(&self, code: &Code, keyword: usize, mut value: TokenRange) -> bool {
        let is_import =
            code.text(keyword) != "=" || code.contains_any(value.clone(), &["require", "import"]);
        is_import
            && value.any(|index| {
                let module = module_name(Path::new(code.raw_text(index)));
                self.removed
                    .files()
                    .iter()
                    .any(|path| module_name(path) == module)
            })
    }

    /// Returns whether the test's file is gone along with a neighbour whose code the test called.
    fn went_with_its_package(&self, test: &ScopeRef) -> bool {
        let code = test.code();
        self.removed.is_emptied(test.file.path)
            && test.body().any(|index| {
                code.text(index + 1) == "("
                    && self
                        .removed
                        .was_defined_beside(test.file.path, code.text(index))
            })
    }

    /// Returns whether the tests were inside a source file that is gone, or were in a file of their
    /// own that is named after one and has gone with it.
    fn went_with_its_module(&self, file: &TestFile) -> bool {
        self.removed.files().iter().any(|path| {
            let module = module_name(path);
            let names_module = || {
                file.code
                    .tokens
                    .iter()
                    .any(|token| module_name(Path::new(token.text)) == module)
            };
            path == file.path
                || (self.removed.is_emptied(file.path)
                    && tested_module_name(file.path).eq_ignore_ascii_case(module)
                    && (path.parent() == file.path.parent() || names_module()))
        })
    }
}

/// Returns the name that this token binds, and the tokens that say to what. It knows `name = value`,
/// `value as name` and `import name from "value"`.
fn binding_at(code: &Code, index: usize) -> Option<(usize, TokenRange)> {
    let (name_token, start) = match code.text(index) {
        "=" | ":=" => (index.checked_sub(1)?, index + 1),
        "as" if code.text_before(index) != "*" => {
            return Some((index + 1, index.checked_sub(1)?..index));
        }
        "as" | "import" => (index + 1, index + 1),
        _ => return None,
    };
    let line = code.line(start);
    let last = code
        .top_level_from(start)
        .take(MAX_STATEMENT_TOKENS)
        .take_while(|&next| {
            code.line(next) == line
                && !matches!(code.text(next), ";" | ",")
                && !code.is(next, TokenKind::CloseBracket)
        })
        .last()?;
    code.is(name_token, TokenKind::Word)
        .then(|| (name_token, start..code.step_over(last)))
}

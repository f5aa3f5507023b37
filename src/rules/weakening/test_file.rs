//! One version of a file that holds tests, and a handle to any one of its scopes.

use std::collections::{HashMap, HashSet};
use std::iter::{once, successors};
use std::ops::Deref;
use std::path::Path;
use std::ptr;

use super::assertion::Assertion;
use super::contents::{Contents, NamedMarkers, ScanContext, named_markers};
use super::paths::SourceKind;
use super::source::{
    Code, Language, Scope, ScopeRole, TokenBag, TokenKind, find_scopes, hash_text,
};
use super::{ChangeSide, ChangedFile, FlaggedLine};
use crate::model::{Weakening, WeakeningKind, truncate};

/// A name in a message is cut to this length, since a JavaScript test's name is a whole sentence.
const MAX_NAME_BYTES: usize = 60;

/// These words show that a test runs over several cases.
const LOOP_WORDS: [&str; 9] = [
    "macro_rules",
    "for",
    "forEach",
    "each",
    "parametrize",
    "ParameterizedTest",
    "case",
    "test_case",
    "for_each",
];

pub struct TestFile<'a> {
    pub path: &'a Path,
    pub code: Code<'a>,
    /// The file itself comes first, and each scope before those inside it.
    pub scopes: Vec<Scope<'a>>,
    pub named_markers: NamedMarkers<'a>,
    text: &'a str,
    side: ChangeSide,
    /// The digest of each scope's direct tokens, in the order of `scopes`.
    digests: Vec<u64>,
    /// The number of assertions in each helper function that has any.
    assertions_by_helper: HashMap<&'a str, usize>,
    default_features: &'a [&'a str],
}

impl<'a> TestFile<'a> {
    /// Reads one side of a revision, or returns `None` if that cannot hold tests.
    pub fn read(
        changed_file: &'a ChangedFile,
        side: ChangeSide,
        default_features: &'a [&'a str],
    ) -> Option<Self> {
        let kind = SourceKind::of(&changed_file.path)?;
        let text = changed_file.text(side);
        let may_hold_tests = (kind.is_test_code && !text.is_empty())
            || text.contains("test")
            || text.contains("@Test");
        if !may_hold_tests {
            return None;
        }

        let code = Code::read(text, kind.language);
        let scopes = find_scopes(&code, kind);
        Some(Self {
            path: &changed_file.path,
            digests: scopes
                .iter()
                .map(|scope| code.digest(scope.direct_tokens()))
                .collect(),
            assertions_by_helper: count_helper_assertions(&code, &scopes),
            named_markers: named_markers(&code),
            code,
            scopes,
            text,
            side,
            default_features,
        })
    }

    /// Returns the scopes that belong to the tests, and not to the code under test.
    pub fn test_scopes(&self) -> impl Iterator<Item = ScopeRef<'_>> {
        (0..self.scopes.len())
            .map(|index| ScopeRef { file: self, index })
            .filter(|scope| scope.is_test_code)
    }

    /// Returns the words in the heads of the file's Python classes, which include their bases.
    pub fn base_class_names(&self) -> impl Iterator<Item = &str> {
        self.scopes
            .iter()
            .filter(|scope| {
                scope.role == ScopeRole::Group && self.code.language == Language::Python
            })
            .flat_map(|class| {
                let words = class.head.clone().map(|index| self.code.text(index));
                words.filter(|&word| !word.is_empty() && word != class.name)
            })
    }

    /// Returns how many assertions a call to this helper stands for. One that is defined in another
    /// file counts as one.
    pub fn assertions_in_helper(&self, name: &str) -> usize {
        self.assertions_by_helper.get(name).copied().unwrap_or(1)
    }

    fn line(&self, number: u32) -> FlaggedLine<'_> {
        // Line 2 starts after the first line break, line 3 after the second, and so on.
        let mut line_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
        let break_before = number
            .checked_sub(2)
            .and_then(|nth| line_breaks.nth(nth as usize));
        let start = break_before.map_or(0, |offset| offset + 1);
        FlaggedLine {
            path: self.path,
            side: self.side,
            number,
            text: self.text[start..].lines().next().unwrap_or_default(),
        }
    }
}

/// Counts the assertions in each helper function and in each of Go's `name := func` closures.
fn count_helper_assertions<'a>(code: &Code<'a>, scopes: &[Scope<'a>]) -> HashMap<&'a str, usize> {
    let context = ScanContext {
        is_helper: &|_| false,
        default_features: &[],
        named_markers: &NamedMarkers::new(),
    };
    let functions = scopes
        .iter()
        .filter(|scope| scope.role == ScopeRole::Helper && scope.is_test_code)
        .map(|scope| {
            (
                scope.name,
                Contents::read(code, scope, context).assertions.len(),
            )
        });

    let closures = code
        .all_tokens()
        .filter(|&name| code.text(name + 1) == ":=" && code.text(name + 2) == "func")
        .filter_map(|name| {
            Some((
                code.text(name),
                Assertion::all_in(code, code.block(name + 2)?).count(),
            ))
        });

    functions
        .chain(closures)
        .filter(|&(_, count)| count > 0)
        .collect()
}

/// A scope together with its file. It dereferences to the [`Scope`].
#[derive(Clone, Copy)]
pub struct ScopeRef<'c> {
    pub file: &'c TestFile<'c>,
    /// The scope's index in the file's list of scopes.
    pub index: usize,
}

/// A key that tells a scope from every other, on both sides of the change.
#[derive(PartialEq, Eq, Hash)]
pub struct ScopeId {
    file_address: usize,
    index: usize,
}

impl<'c> Deref for ScopeRef<'c> {
    type Target = Scope<'c>;

    fn deref(&self) -> &Scope<'c> {
        &self.file.scopes[self.index]
    }
}

impl<'c> ScopeRef<'c> {
    pub fn code(&self) -> &'c Code<'c> {
        &self.file.code
    }

    pub fn id(&self) -> ScopeId {
        ScopeId {
            file_address: ptr::from_ref(self.file).addr(),
            index: self.index,
        }
    }

    pub fn is_whole_file(&self) -> bool {
        self.parent.is_none()
    }

    /// Returns the digest of the scope's direct tokens.
    pub fn digest(&self) -> u64 {
        self.file.digests[self.index]
    }

    /// Returns a digest that stays the same when the scope is renamed or its attributes change.
    pub fn body_digest(&self) -> u64 {
        self.code().digest(self.body())
    }

    /// Returns the names and values among the scope's direct tokens.
    pub fn bag(&self) -> TokenBag {
        self.code().bag(self.direct_tokens())
    }

    /// Counts the direct tokens that have one of these texts.
    pub fn count(&self, texts: &[&str]) -> usize {
        self.code().count(self.direct_tokens(), texts)
    }

    /// Counts the loops, and the other ways to run over several cases.
    pub fn count_loops(&self) -> usize {
        self.count(&LOOP_WORDS)
    }

    pub fn enclosing(&self) -> Option<Self> {
        Some(Self {
            file: self.file,
            index: self.parent?,
        })
    }

    /// Returns the scopes around this one, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<'c> {
        successors(self.enclosing(), Self::enclosing)
    }

    /// Returns the scope's name, followed by the names of its ancestors.
    pub fn qualified_name(&self) -> Vec<&'c str> {
        once(*self)
            .chain(self.ancestors())
            .map(|scope| scope.name)
            .collect()
    }

    /// Returns whether both are at the same path, and follow or precede a scope of the same name.
    pub fn has_same_neighbour(&self, other: &Self) -> bool {
        self.file.path == other.file.path
            && (self.neighbour_name(-1) == other.neighbour_name(-1)
                || self.neighbour_name(1) == other.neighbour_name(1))
    }

    fn neighbour_name(&self, step: isize) -> Option<&'c str> {
        let neighbour = self.file.scopes.get(self.index.wrapping_add_signed(step))?;
        Some(neighbour.name)
    }

    /// Returns the hashes of the scope's names and values, in lower case. Its own name and any
    /// sentences in its strings are split into words, so that `testEmptyCart` matches "empty cart".
    pub fn vocabulary(&self) -> HashSet<u64> {
        let mut vocabulary = HashSet::new();
        for index in self.direct_tokens() {
            let token = &self.code().tokens[index];
            let is_scope_name = ptr::eq(token.text, self.name);
            if is_scope_name {
                insert_words(&mut vocabulary, &space_before_capitals(token.text));
            } else if token.kind == TokenKind::String && token.text.contains(' ') {
                insert_words(&mut vocabulary, token.text);
            } else if matches!(
                token.kind,
                TokenKind::Word | TokenKind::Number | TokenKind::String
            ) {
                insert_word(&mut vocabulary, token.text);
            }
        }
        vocabulary
    }

    pub fn read_contents(&self) -> Contents<'c> {
        let context = ScanContext {
            is_helper: &|name| self.file.assertions_by_helper.contains_key(name),
            default_features: self.file.default_features,
            named_markers: &self.file.named_markers,
        };
        Contents::read(self.code(), self, context)
    }

    /// Returns what a message calls this scope.
    pub fn label(&self) -> String {
        match self.name {
            "" => "the file".into(),
            name => format!("`{}`", truncate(name, MAX_NAME_BYTES)),
        }
    }

    /// Returns a flag on the line of this token.
    pub fn flag_token(
        &self,
        token: usize,
        kind: WeakeningKind,
        rating: u8,
        message: &str,
    ) -> Weakening {
        self.file
            .line(self.code().line(token))
            .flag(kind, rating, message)
    }

    /// Returns a flag on the line of the scope's name.
    pub fn flag(&self, kind: WeakeningKind, rating: u8, message: &str) -> Weakening {
        self.file.line(self.line).flag(kind, rating, message)
    }
}

fn insert_words(vocabulary: &mut HashSet<u64>, text: &str) {
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        insert_word(vocabulary, word);
    }
}

fn insert_word(vocabulary: &mut HashSet<u64>, word: &str) {
    if !word.is_empty() {
        vocabulary.insert(hash_text(&word.to_lowercase()));
    }
}

fn space_before_capitals(name: &str) -> String {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced
}

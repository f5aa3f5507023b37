//! One version of a file that holds tests.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::assertion::Assertion;
use super::code::{Code, Kind, Language};
use super::contents::{self, Contents};
use super::scopes::{self, Role, Scope};
use crate::model::{Weakening, WeakeningKind, one_line, truncate};

pub struct Suite<'a> {
    pub path: &'a Path,
    pub code: Code<'a>,
    pub scopes: Vec<Scope<'a>>,
    text: &'a str,
    is_old: bool,
    digests: Vec<u64>,
    /// The functions that assert something, and how many things.
    helpers: HashMap<&'a str, usize>,
}

impl<'a> Suite<'a> {
    pub fn read(path: &'a Path, text: &'a str, is_old: bool) -> Option<Self> {
        let sort = scopes::sort(path)?;
        ((sort.is_for_tests && !text.is_empty())
            || text.contains("test")
            || text.contains("@Test"))
        .then_some(())?;
        let code = Code::read(text, sort.language);
        let scopes = scopes::find(&code, sort);
        let helpers = scopes
            .iter()
            .filter(|scope| scope.role == Role::Helper && scope.is_for_tests);
        let counted = helpers.map(|scope| {
            (
                scope.name,
                contents::read(&code, scope, &|_| false).assertions.len(),
            )
        });
        let closures = (0..code.tokens.len())
            .filter(|at| (code.at(at + 1), code.at(at + 2)) == (":=", "func"));
        let asserts = |at: &usize| {
            code.is(*at, Kind::Word) && Assertion::at(&code, *at, None, &|_| false).is_some()
        };
        let local = closures
            .filter_map(|at| Some((code.at(at), code.block(at + 2)?.filter(asserts).count())));
        let helpers = counted
            .chain(local)
            .filter(|(_, count)| *count > 0)
            .collect();
        let digests = scopes
            .iter()
            .map(|scope| code.digest(scope.own()))
            .collect();
        Some(Self {
            path,
            code,
            scopes,
            text,
            is_old,
            digests,
            helpers,
        })
    }

    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        (0..self.scopes.len())
            .filter(|at| self.scopes[*at].is_for_tests)
            .map(|at| Unit { suite: self, at })
    }

    /// The names in the heads of its Python classes, after their own.
    pub fn bases(&self) -> impl Iterator<Item = &str> {
        let classes = self
            .scopes
            .iter()
            .filter(|own| own.role == Role::Group && self.code.language == Language::Python);
        classes.flat_map(|class| {
            class
                .head
                .clone()
                .map(|at| self.code.at(at))
                .filter(|name| ![class.name, ""].contains(name))
        })
    }

    /// How many assertions a call to this helper stands for.
    pub fn weight(&self, helper: &str) -> usize {
        self.helpers.get(helper).copied().unwrap_or(1)
    }

    pub fn flag(&self, line: u32, kind: WeakeningKind, rating: u8, text: String) -> Weakening {
        let start =
            memchr::memchr_iter(b'\n', self.text.as_bytes()).nth((line as usize).wrapping_sub(2));
        let rest = &self.text[start.map_or(0, |end| end + 1)..];
        flag(
            self.path,
            line,
            rest.lines().next().unwrap_or_default(),
            self.is_old,
            (kind, rating, text),
        )
    }
}

pub fn flag(
    path: &Path,
    line: u32,
    code: &str,
    removed: bool,
    (kind, rating, text): (WeakeningKind, u8, String),
) -> Weakening {
    let (file, code) = (
        path.to_string_lossy().into_owned(),
        one_line(&truncate(code.trim(), 160)),
    );
    Weakening {
        file,
        line,
        removed,
        kind,
        rating,
        text: one_line(&text),
        code,
    }
}

/// A scope of a suite.
#[derive(Clone, Copy)]
pub struct Unit<'c> {
    pub suite: &'c Suite<'c>,
    pub at: usize,
}

impl<'c> Unit<'c> {
    pub fn scope(&self) -> &'c Scope<'c> {
        &self.suite.scopes[self.at]
    }

    /// Tells it from every other scope of the change.
    pub fn place(&self) -> (*const (), usize) {
        (std::ptr::from_ref(self.suite).cast(), self.at)
    }

    pub fn is_test(&self) -> bool {
        self.scope().role == Role::Test
    }

    pub fn digest(&self) -> u64 {
        self.suite.digests[self.at]
    }

    pub fn body_digest(&self) -> u64 {
        self.suite
            .code
            .digest(self.scope().head.end..self.scope().end)
    }

    /// Innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<'c> {
        let parent = |unit: &Self| {
            Some(Self {
                at: unit.scope().parent?,
                ..*unit
            })
        };
        std::iter::successors(parent(self), parent)
    }

    pub fn lineage(&self) -> Vec<&'c str> {
        [*self]
            .into_iter()
            .chain(self.ancestors())
            .map(|unit| unit.scope().name)
            .collect()
    }

    /// Whether both come before or after the same test of the same file.
    pub fn has_same_neighbour(&self, other: &Self) -> bool {
        let beside = |unit: &Self, step| {
            unit.suite
                .scopes
                .get(unit.at.wrapping_add_signed(step))
                .map(|scope| scope.name)
        };
        self.suite.path == other.suite.path
            && [-1, 1]
                .into_iter()
                .any(|step| beside(self, step) == beside(other, step))
    }

    /// Its names and numbers, and the words of its strings and of its own name.
    pub fn vocabulary(&self) -> HashSet<u64> {
        let (code, scope, mut all) = (&self.suite.code, self.scope(), HashSet::new());
        let mut add = |word: &str| {
            all.extend((!word.is_empty()).then(|| xxh3_64(word.to_lowercase().as_bytes())))
        };
        for token in scope.own().map(|at| &code.tokens[at]) {
            match token.kind {
                _ if std::ptr::eq(token.text, scope.name) => {
                    let spaced: String = token
                        .text
                        .chars()
                        .flat_map(|c| [c.is_uppercase().then_some(' '), Some(c)])
                        .flatten()
                        .collect();
                    spaced
                        .split(|c: char| !c.is_alphanumeric())
                        .for_each(&mut add);
                }
                Kind::Text if token.text.contains(' ') => token
                    .text
                    .split(|c: char| !c.is_alphanumeric())
                    .for_each(&mut add),
                Kind::Word | Kind::Number | Kind::Text => add(token.text),
                _ => {}
            }
        }
        all
    }

    pub fn contents(&self) -> Contents<'c> {
        contents::read(&self.suite.code, self.scope(), &|name| {
            self.suite.helpers.contains_key(name)
        })
    }

    /// For a sentence.
    pub fn name(&self) -> String {
        match self.scope().name {
            "" => "the file".into(),
            name => format!("`{}`", truncate(name, 60)),
        }
    }

    pub fn flag(&self, at: usize, kind: WeakeningKind, rating: u8, text: String) -> Weakening {
        self.suite
            .flag(self.suite.code.line(at), kind, rating, text)
    }
}

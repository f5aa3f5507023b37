//! Keeps count of what the tests have gained anywhere in the change, so that what one test has lost
//! can be recognised when it turns up in another.

use std::collections::HashMap;

use super::added::AddedScope;
use super::edited::EditedScope;
use crate::rules::weakening::contents::Contents;
use crate::rules::weakening::share;
use crate::rules::weakening::source::Code;

/// A set of hashes that counts their repeats.
#[derive(Default)]
pub struct Multiset {
    counts: HashMap<u64, usize>,
}

impl FromIterator<u64> for Multiset {
    fn from_iter<I: IntoIterator<Item = u64>>(hashes: I) -> Self {
        let mut set = Self::default();
        set.extend(hashes);
        set
    }
}

impl Multiset {
    fn extend(&mut self, hashes: impl IntoIterator<Item = u64>) {
        for hash in hashes {
            *self.counts.entry(hash).or_default() += 1;
        }
    }

    /// Adds the hashes that `new` has more often than `old`.
    fn extend_with_difference(
        &mut self,
        old: impl Iterator<Item = u64>,
        new: impl Iterator<Item = u64>,
    ) {
        let mut old: Self = old.collect();
        self.extend(new.filter(|&hash| !old.remove_one(hash)));
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.counts.get(&hash).is_some_and(|&count| count > 0)
    }

    /// Removes one occurrence, and returns whether there was one.
    pub fn remove_one(&mut self, hash: u64) -> bool {
        match self.counts.get_mut(&hash) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }
}

/// What the added and the edited scopes have gained.
#[derive(Default)]
pub struct Gains {
    /// The digests of whole assertions, and of rows of cases.
    pub digests: Multiset,
    /// The hashes of single names and values.
    pub tokens: Multiset,
}

impl Gains {
    pub fn new(added: &[AddedScope], edited: &[EditedScope]) -> Self {
        let mut gains = Self::default();
        for AddedScope { scope, contents } in added {
            gains.digests.extend(digests(scope.code(), contents));
            gains.tokens.extend(scope.bag().hashes());
        }
        for edit in edited {
            let EditedScope { old, new, .. } = edit;
            gains.digests.extend_with_difference(
                digests(old.code(), &edit.before),
                digests(new.code(), &edit.after),
            );
            gains
                .tokens
                .extend_with_difference(old.bag().hashes(), new.bag().hashes());
        }
        gains
    }

    /// Returns the share of the literals among these tokens that have turned up somewhere new. If
    /// there are no literals, it goes by the names.
    pub fn surviving_share(&self, code: &Code, tokens: impl Iterator<Item = usize> + Clone) -> f32 {
        let literals = code.literals(tokens.clone());
        let bag = if literals.is_empty() {
            code.bag(tokens)
        } else {
            literals
        }
        .without_repeats();
        let surviving = bag
            .hashes()
            .filter(|&hash| self.tokens.contains(hash))
            .count();
        share(surviving, bag.len())
    }
}

/// Returns the digests of a scope's assertions and rows.
fn digests(code: &Code, contents: &Contents) -> impl Iterator<Item = u64> {
    let assertions = contents.assertions.iter().map(|assertion| assertion.digest);
    let rows = contents.rows.iter().map(|row| code.digest(row.clone()));
    assertions.chain(rows)
}

//! Finds what became of each old scope, wherever in the change it ended up and whatever it is
//! called.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::rules::weakening::source::{ScopeRole, TokenBag};
use crate::rules::weakening::test_file::{ScopeRef, TestFile};

/// Two scopes that score this much are taken for one that was renamed or edited. The score is the
/// similarity of their tokens, from 0 to 1, with the three adjustments below.
const MIN_PAIR_SCORE: f32 = 0.6;

/// To keep its name is the best hint that a scope is the same one.
const SAME_NAME_BONUS: f32 = 0.3;

/// A test that is renamed and edited usually stays where it was.
const SAME_NEIGHBOUR_BONUS: f32 = 0.2;

/// A helper is rarely what a test became, unless nearly all of the test is there.
const OTHER_ROLE_PENALTY: f32 = 0.25;

/// A name or value that more new scopes than this share says nothing about which one is meant.
const MAX_SCOPES_PER_TOKEN: usize = 40;

/// A name up to this long, such as `test_empty`, may recur by chance in unrelated places.
const MAX_GENERIC_NAME_BYTES: usize = 12;

/// An old scope and the new one that it became.
pub struct ScopePair<'c> {
    pub old: ScopeRef<'c>,
    pub new: ScopeRef<'c>,
}

impl ScopePair<'_> {
    pub fn is_unchanged(&self) -> bool {
        self.old.digest() == self.new.digest() && self.old.is_test() == self.new.is_test()
    }
}

pub struct Pairing<'c> {
    pub pairs: Vec<ScopePair<'c>>,
    /// The old scopes that have no counterpart, in their order.
    pub gone: Vec<ScopeRef<'c>>,
    /// The new scopes that have no counterpart, in their order.
    pub added: Vec<ScopeRef<'c>>,
}

impl<'c> Pairing<'c> {
    /// Pairs the scopes in several rounds, with the surest evidence first.
    pub fn of_files(old_files: &'c [TestFile], new_files: &'c [TestFile]) -> Self {
        let mut pairing = Self {
            pairs: Vec::new(),
            gone: old_files.iter().flat_map(TestFile::test_scopes).collect(),
            added: new_files.iter().flat_map(TestFile::test_scopes).collect(),
        };

        // The scope is untouched.
        pairing
            .pair_by_key(|scope| Some((scope.file.path, scope.qualified_name(), scope.digest())));
        // It has moved.
        pairing.pair_by_key(|scope| (!scope.is_whole_file()).then(|| (scope.name, scope.digest())));
        // It has a new name or new attributes.
        pairing.pair_by_key(|scope| scope.is_test().then(|| scope.body_digest()));
        // It was edited in place.
        pairing.pair_by_key(|scope| Some((scope.file.path, scope.qualified_name())));
        // It was edited, and was moved or renamed too.
        pairing.pair_by_similarity();
        // It was rewritten elsewhere, and only its name is left.
        pairing.pair_by_key(|scope| {
            let has_distinctive_name =
                scope.role != ScopeRole::Group && scope.name.len() > MAX_GENERIC_NAME_BYTES;
            has_distinctive_name.then_some(scope.name)
        });
        pairing
    }

    fn is_exhausted(&self) -> bool {
        self.gone.is_empty() || self.added.is_empty()
    }

    /// Pairs the scopes that have the same key, in their order.
    fn pair_by_key<K: Hash + Eq>(&mut self, key_of: impl Fn(&ScopeRef<'c>) -> Option<K>) {
        if self.is_exhausted() {
            return;
        }

        // Each list is in reverse, so that `pop` gives the first scope.
        let mut added_by_key: HashMap<K, Vec<usize>> = HashMap::new();
        for (index, scope) in self.added.iter().enumerate().rev() {
            if let Some(key) = key_of(scope) {
                added_by_key.entry(key).or_default().push(index);
            }
        }

        let mut matches = Vec::new();
        for (old, scope) in self.gone.iter().enumerate() {
            if let Some(key) = key_of(scope)
                && let Some(new) = added_by_key.get_mut(&key).and_then(Vec::pop)
            {
                matches.push(IndexPair { old, new });
            }
        }
        self.accept(&matches);
    }

    fn pair_by_similarity(&mut self) {
        if self.is_exhausted() {
            return;
        }

        let new_bags: Vec<_> = self.added.iter().map(comparable_tokens).collect();
        let index = TokenIndex::new(&new_bags);

        let mut candidates = Vec::new();
        for (old, old_scope) in self.gone.iter().enumerate() {
            let old_bag = comparable_tokens(old_scope);
            for new in index.sharing_rare_token(&old_bag) {
                let score = pair_score(
                    old_scope,
                    &self.added[new],
                    old_bag.similarity(&new_bags[new]),
                );
                if score >= MIN_PAIR_SCORE {
                    candidates.push(ScoredPair {
                        score,
                        pair: IndexPair { old, new },
                    });
                }
            }
        }
        self.accept(&pick_best_pairs(candidates));
    }

    /// Moves the matched scopes out of `gone` and `added`, and into `pairs`.
    fn accept(&mut self, matches: &[IndexPair]) {
        let mut gone: Vec<_> = self.gone.drain(..).map(Some).collect();
        let mut added: Vec<_> = self.added.drain(..).map(Some).collect();
        for pair in matches {
            if let (Some(old), Some(new)) = (gone[pair.old].take(), added[pair.new].take()) {
                self.pairs.push(ScopePair { old, new });
            }
        }
        self.gone.extend(gone.into_iter().flatten());
        self.added.extend(added.into_iter().flatten());
    }
}

/// Returns nothing for a group, since groups are not paired by similarity.
fn comparable_tokens(scope: &ScopeRef) -> TokenBag {
    if scope.role == ScopeRole::Group {
        TokenBag::default()
    } else {
        scope.bag()
    }
}

fn pair_score<'c>(old: &ScopeRef<'c>, new: &ScopeRef<'c>, similarity: f32) -> f32 {
    let mut score = similarity;
    if old.name == new.name {
        score += SAME_NAME_BONUS;
    }
    if old.has_same_neighbour(new) {
        score += SAME_NEIGHBOUR_BONUS;
    }
    if old.role != new.role {
        score -= OTHER_ROLE_PENALTY;
    }
    score
}

/// Says which bags hold each token, so that not every pair of scopes has to be compared.
struct TokenIndex {
    bags_by_token: HashMap<u64, Vec<usize>>,
}

impl TokenIndex {
    fn new(bags: &[TokenBag]) -> Self {
        let mut bags_by_token: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, bag) in bags.iter().enumerate() {
            for hash in bag.distinct_hashes() {
                bags_by_token.entry(hash).or_default().push(index);
            }
        }
        Self { bags_by_token }
    }

    /// Returns the indices of the bags that share an uncommon token with this one, in order.
    fn sharing_rare_token(&self, bag: &TokenBag) -> Vec<usize> {
        let mut indices: Vec<_> = bag
            .distinct_hashes()
            .filter_map(|hash| self.bags_by_token.get(&hash))
            .filter(|holders| holders.len() <= MAX_SCOPES_PER_TOKEN)
            .flatten()
            .copied()
            .collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// An index into a list of old items, and one into a list of new items.
#[derive(Clone, Copy)]
pub struct IndexPair {
    pub old: usize,
    pub new: usize,
}

pub struct ScoredPair {
    pub score: f32,
    pub pair: IndexPair,
}

/// Picks pairs from the highest score down, so that no old or new item is used twice.
pub fn pick_best_pairs(mut candidates: Vec<ScoredPair>) -> Vec<IndexPair> {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));

    let mut used_old = HashSet::new();
    let mut used_new = HashSet::new();
    let mut picked = Vec::new();
    for ScoredPair { pair, .. } in candidates {
        if !used_old.contains(&pair.old) && !used_new.contains(&pair.new) {
            used_old.insert(pair.old);
            used_new.insert(pair.new);
            picked.push(pair);
        }
    }
    picked
}

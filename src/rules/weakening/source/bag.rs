//! Measures how alike two pieces of code are, by the names and values that they share.

use xxhash_rust::xxh3::xxh3_64;

use crate::rules::weakening::share;

/// Returns the hash that stands for a token in a [`TokenBag`].
pub fn hash_text(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// The names and values in a piece of code, with their repeats but without their order.
#[derive(Debug, Default)]
pub struct TokenBag {
    sorted_hashes: Vec<u64>,
}

impl<'a> FromIterator<&'a str> for TokenBag {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut sorted_hashes: Vec<_> = texts.into_iter().map(hash_text).collect();
        sorted_hashes.sort_unstable();
        Self { sorted_hashes }
    }
}

impl TokenBag {
    pub fn len(&self) -> usize {
        self.sorted_hashes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sorted_hashes.is_empty()
    }

    pub fn hashes(&self) -> impl Iterator<Item = u64> {
        self.sorted_hashes.iter().copied()
    }

    pub fn distinct_hashes(&self) -> impl Iterator<Item = u64> {
        self.sorted_hashes
            .chunk_by(u64::eq)
            .map(|repeats| repeats[0])
    }

    pub fn without_repeats(mut self) -> Self {
        self.sorted_hashes.dedup();
        self
    }

    /// Returns the share of both bags that they have in common, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f32 {
        share(2 * self.count_shared(other), self.len() + other.len())
    }

    /// Returns the share of the smaller bag that is in the larger, from 0 to 1.
    pub fn overlap(&self, other: &Self) -> f32 {
        share(self.count_shared(other), self.len().min(other.len()))
    }

    /// Returns the share of `other` that is in this bag, from 0 to 1.
    pub fn coverage_of(&self, other: &Self) -> f32 {
        share(self.count_shared(other), other.len())
    }

    /// Returns whether all of `other` is in this bag. An empty bag proves nothing, and gives false.
    pub fn covers(&self, other: &Self) -> bool {
        !other.is_empty() && self.count_shared(other) == other.len()
    }

    fn count_shared(&self, other: &Self) -> usize {
        let mut remaining = other.hashes().peekable();
        let mut shared = 0;
        for hash in self.hashes() {
            while remaining.next_if(|&next| next < hash).is_some() {}
            if remaining.next_if_eq(&hash).is_some() {
                shared += 1;
            }
        }
        shared
    }
}

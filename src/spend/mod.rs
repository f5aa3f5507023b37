//! What agents have cost: their transcripts, prices, our own ledger, and the caps.

pub mod book;
pub mod caps;
pub mod compass;
pub mod estimate;
pub mod ledger;
pub mod library;
pub mod meter;
pub mod prices;
pub mod transcript;

use std::hash::{BuildHasherDefault, Hasher};

type ByKey<T> = std::collections::HashMap<u64, T, BuildHasherDefault<AsItIs>>;

/// For keys that are hashes already.
#[derive(Default)]
struct AsItIs(u64);

impl Hasher for AsItIs {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64(bytes);
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Ids are kept as hashes, since there are a great many.
pub fn key(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |seed, part| {
        xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), seed)
    })
}

/// Days are counted in UTC, as compass counts them, so that one cap means the same to both.
pub fn day_of(seconds: i64) -> chrono::NaiveDate {
    crate::model::Time::from_timestamp(seconds, 0)
        .unwrap_or_default()
        .date_naive()
}

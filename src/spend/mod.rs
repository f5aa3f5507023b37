//! What agents have cost, and the caps on it. docs/reference/budgets.md describes this for users.
//!
//! A `transcript` gives the tokens of each response, and `prices` turns them into dollars. The
//! `meter` of a driven call and the hook both write those to the `ledger`, against which `caps` are
//! checked. The `index` totals every source for `loopdeck spend` and the Budget screen.

pub mod by_run;
pub mod caps;
pub mod compass;
pub mod estimate;
pub mod index;
pub mod ledger;
pub mod meter;
pub mod prices;
pub mod transcript;
pub mod transcript_cache;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use chrono::{NaiveDate, NaiveTime};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::model::Time;

const SECONDS_PER_DAY: u32 = 86_400;

/// Hashes an id that is made of these parts. There are a great many ids, so only their hashes are
/// kept. The ledger and the caches store them, so this function may never change.
pub fn key(parts: &[&str]) -> u64 {
    parts
        .iter()
        .fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
}

/// A map whose keys are hashes already, and so are not hashed again.
type PrehashedMap<T> = HashMap<u64, T, BuildHasherDefault<IdentityHasher>>;

#[derive(Default)]
struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64(bytes);
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Returns the day of a Unix time. Days are counted in UTC, as compass counts them, so that one cap
/// means the same to both tools.
fn day_of(seconds: i64) -> NaiveDate {
    Time::from_timestamp(seconds, 0)
        .unwrap_or_default()
        .date_naive()
}

/// Returns the Unix time at which a day begins.
fn start_of(day: NaiveDate) -> i64 {
    day.and_time(NaiveTime::MIN).and_utc().timestamp()
}

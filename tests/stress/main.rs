//! Kills, a full disk, crowds, spoiled files and unusual repositories: see docs/architecture.md.
#![allow(clippy::unwrap_used)]

#[path = "../support/mangle.rs"]
mod mangle;
#[path = "../support/mod.rs"]
mod support;

mod crowd;
mod fault;
mod fuzz;
mod interrupted;
mod repositories;
mod spoiled;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs the case with seed after seed until it has returned `wanted` in all. `STRESS_SEED` gives
/// the first.
fn seeded(wanted: usize, case: impl Fn(&mut Rng) -> usize) {
    let first = std::env::var("STRESS_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut seeds = first..;
    let mut done = 0;
    while done < wanted {
        let seed: u64 = seeds.next().unwrap();
        done += catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed))))
            .unwrap_or_else(|_| panic!("failed after {done} of {wanted}, with STRESS_SEED={seed}"));
    }
}

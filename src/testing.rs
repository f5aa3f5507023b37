//! Builders for unit tests. They make a driven run, a `Run` or a `Gate` without any process, file or
//! repository, so that a rule can be tested on exactly the case that it is about.

mod driven;
mod shown;

use proptest::test_runner::{Config, RngSeed};

use crate::model::{ObjectId, Time};
pub use driven::{DrivenRun, agent_node, command_node};
pub use shown::{GateBuilder, RunBuilder};

/// The time at which everything built here begins.
pub const START: Time = Time::UNIX_EPOCH;

/// Makes a commit id of one hex digit, repeated.
pub fn commit(digit: char) -> ObjectId {
    digit.to_string().repeat(40).try_into().unwrap()
}

/// Sets a property test up to try the same cases on every run.
pub fn seeded_cases(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

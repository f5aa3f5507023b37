//! Launches and drives a run.
//!
//! `next` says what must happen, from the run's log alone. The `driver` does that, and appends what
//! came of it to the run's events. It keeps no other state, so a run can be killed at any point and
//! go on from there.

// These decide, and do no I/O.
mod approach;
mod attempt;
pub mod message;
mod next;
mod prompt;
mod ready;
mod review;
mod route;
mod verdict;

// These act.
mod benchmark;
mod bounds;
mod calls;
pub mod check;
mod children;
mod cleanup;
mod close;
mod commands;
mod context;
mod control;
mod driver;
pub mod family;
mod items;
mod land;
pub mod launch;
mod memory;
mod prepare;
pub mod probe;
pub mod queue;
mod records;
mod scratch;
mod update;
mod worktrees;

#[cfg(test)]
mod tests;

pub use cleanup::{remove_worktrees, settle_after_kill};
pub use context::RepoContext;
pub use control::{detach, stop};
pub use driver::drive;

/// The start of the refs that hold a run's discarded or unfinished work.
pub fn saved_refs(run: impl std::fmt::Display) -> String {
    format!("refs/loopdeck/saved/{run}")
}

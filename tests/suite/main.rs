//! The real binary, on real repositories. Tests marked `ignore` need more than git; `.ci/run`
//! installs that and runs them.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod approve;
mod console;
mod deciding;
mod gates;
mod reading;
mod resume;
mod rollback;
mod terminal;
mod watching;

//! Holds every later build to what release 0.1.0 stored, showed and told its agents.
//!
//! These tests use only the real binary and git, so they outlast any change of the code or of the stored format.
//! Review a changed snapshot with `cargo insta review`, or accept all with `INSTA_UPDATE=always`.

// A release build ignores the variable that moves the clock, and the fixtures would age.
#![cfg(debug_assertions)]
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod archive;
mod continuing;
mod fixture;
mod making;
mod masks;
mod opening;
mod pages;
mod prompts;
mod screens;

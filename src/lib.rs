//! A terminal console for people who run coding agents in loops. See docs/architecture.md.

pub mod actions;
pub mod agent;
pub mod board;
pub mod cli;
mod clock;
pub mod config;
mod error;
pub mod git;
pub mod hook;
pub mod kernel;
pub mod model;
pub mod pages;
pub mod process;
pub mod record;
pub mod rules;
pub mod sources;
pub mod spend;
pub mod ui;

pub use error::{Error, Result};

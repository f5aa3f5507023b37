//! A terminal console for people who run coding agents in loops. See docs/architecture.md.

mod actions;
mod agent;
mod audit;
mod board;
mod cli;
mod clock;
mod config;
mod disk;
mod error;
mod exec;
#[cfg(test)]
mod fuzz;
mod git;
mod hook;
mod kernel;
mod log;
mod model;
mod notice;
mod pages;
mod process;
mod proof;
mod record;
mod room;
mod rules;
mod secrets;
mod sources;
mod spend;
#[cfg(test)]
mod testing;
mod ui;

pub use cli::main;
use error::{Error, Result};
// A test in a pseudo-terminal panics while it holds this.
#[doc(hidden)]
pub use ui::terminal::Terminal;

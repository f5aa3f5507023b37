//! Readers: files in, claims out. Nothing here writes, and nothing read here is trusted.

pub mod files;
pub mod ledger;
pub mod loop_file;
pub mod loopstate;
mod names;
mod report;
mod table;
mod values;
mod verdict;

pub use values::number_after;

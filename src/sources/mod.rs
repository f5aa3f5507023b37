//! Readers: files in, claims out. Nothing here writes, and nothing read here is trusted.

pub mod files;
pub mod ledger;
pub mod loop_file;
pub mod loopstate;
mod metrics;
mod names;
pub mod project;
mod report;
pub mod rlcr;
mod table;
mod values;
mod verdict;

pub use report::{is_closed, severity_of, tag_of};
pub use values::{Key, dollars, number_after, time};

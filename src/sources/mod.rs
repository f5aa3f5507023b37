//! Reads the files that agents and people write: loop files, run folders and ledgers.
//!
//! Nothing here writes a file, and whatever is read here is a claim, not a fact. Agents write these
//! files freehand, so the readers go by general rules (a label, its synonyms, and where it may
//! stand) and not by a fixed schema.

mod dates;
pub mod files;
pub mod ledger;
pub mod loop_file;
pub mod loopstate;
mod names;
mod numbers;
pub mod project;
mod report;
pub mod rlcr;
mod statement;
mod table;
mod text;
mod verdict;

use std::path::Path;
use std::sync::Arc;

use crate::model::RunFile;
use files::Kind;

pub use dates::parse_time as time;
pub use numbers::{number_after, parse_dollars as dollars};
pub use report::{is_closed, severity_of, tag_of};
pub use text::LabelKey as Key;

/// Describes a file for the list of a run's files. A link or a special file has a size of 0.
fn run_file(path: Arc<Path>, kind: Kind) -> RunFile {
    let size = match kind {
        Kind::File { size, .. } => size,
        Kind::Folder | Kind::Special => 0,
    };
    RunFile { path, size }
}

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
pub mod settings;
mod statement;
mod table;
pub mod task_list;
pub mod test_counts;
mod text;
mod verdict;

use std::path::Path;
use std::sync::Arc;

use crate::model::RunFile;
use files::FileKind;

pub use dates::parse_time;
pub use numbers::{number_after, parse_dollars};
pub use report::{is_closed, severity_of, tag_of};
pub use text::LabelKey;

/// Describes a file for the list of a run's files. A link or a special file has a size of 0.
fn run_file(path: Arc<Path>, kind: FileKind) -> RunFile {
    let size = match kind {
        FileKind::File { size, .. } => size,
        FileKind::Folder | FileKind::Special => 0,
    };
    RunFile { path, size }
}

//! Commits and diffs.

use std::path::PathBuf;

use super::{Environment, ObjectId, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    pub id: ObjectId,
    pub subject: String,
    pub author: String,
    pub authored_at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Hunk,
    Context,
    Added,
    Removed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiffLine {
    pub kind: LineKind,
    /// In the new file, or in the old one for a removed line. 0 continues the line before.
    pub number: u32,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileDiff {
    pub path: PathBuf,
    /// What the lines do not show: new, renamed, binary, line endings.
    pub notes: Vec<String>,
    /// One of a run's own files, as opposed to its work.
    pub is_state: bool,
    pub added: usize,
    pub removed: usize,
    pub lines: Vec<DiffLine>,
}

/// What merging a branch would change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    /// Work first, then the runs' own files.
    pub files: Vec<FileDiff>,
    pub conflicts: Vec<PathBuf>,
    /// Files where the branch is checked out that its tip lacks, or has otherwise.
    pub uncommitted: Vec<PathBuf>,
    /// Those of them that are not staged. A driver stages all of its work, so these came after it.
    pub unstaged: Vec<PathBuf>,
    /// The base has changes that the branch was not built on.
    pub has_base_moved: bool,
    /// Where this was read, to set beside where the checks ran.
    pub here: Environment,
}

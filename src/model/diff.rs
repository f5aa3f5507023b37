//! Commits and diffs.

use std::path::PathBuf;

use super::{Environment, Fingerprint, ObjectId, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    pub id: ObjectId,
    pub subject: String,
    pub author: String,
    pub authored_at: Time,
}

/// What a line of a diff stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// The line is the heading of a hunk, such as `@@ -1,4 +1,5 @@`.
    Hunk,
    Context,
    Added,
    Removed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiffLine {
    pub kind: LineKind,
    /// The line's number in the new file, or in the old file if it was removed. A long line is
    /// split into several, and all but the first of those have 0.
    pub number: u32,
    pub text: String,
}

/// The changes to one file.
#[derive(Debug, Clone, PartialEq)]
pub struct FileDiff {
    pub path: PathBuf,
    /// The path that a renamed file had before.
    pub renamed_from: Option<PathBuf>,
    /// Remarks on what the lines do not show, such as that the file is new, renamed or binary.
    pub notes: Vec<String>,
    /// The file is one of a run's records, and no part of its work.
    pub is_state: bool,
    /// The number of lines that were added.
    pub added: usize,
    /// The number of lines that were removed.
    pub removed: usize,
    pub lines: Vec<DiffLine>,
    /// This differs whenever the file is changed in another way.
    pub change: Fingerprint,
}

/// What merging a branch would change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    /// The files of the work come first, and then the runs' records.
    pub files: Vec<FileDiff>,
    /// The files that would conflict with the base.
    pub conflicts: Vec<PathBuf>,
    /// The files in the branch's checkout that differ from its tip.
    pub uncommitted: Vec<PathBuf>,
    /// The uncommitted files that are not staged. A driver stages all of its work, so someone else
    /// changed these afterwards.
    pub unstaged: Vec<PathBuf>,
    /// The environment of the process that read the changes, for comparison with that of the
    /// checks.
    pub here: Environment,
    pub new_dependencies: Vec<NewDependencies>,
}

/// The packages that one manifest names, and did not name before the change.
#[derive(Debug, Clone, PartialEq)]
pub struct NewDependencies {
    pub manifest: PathBuf,
    pub names: Vec<String>,
}

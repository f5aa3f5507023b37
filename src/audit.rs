//! Audits a change for weakened tests. It reads both versions of the changed files from git, and
//! hands them to `rules::weakening`, which does no I/O of its own.

use std::path::Path;

use crate::Result;
use crate::config::StateDirs;
use crate::git::Repo;
use crate::git::edits::{self, Edit};
use crate::model::{Audit, ObjectId, Problem};
use crate::rules::weakening::{self, ChangedFile};

/// A larger file is reported as unread.
const MAX_FILE_BYTES: usize = 4 << 20;

/// Files with these extensions may hold the code that a deleted test was testing. Rust and
/// Java are not among them, because any of their files may hold tests and is read anyway.
const SOURCE_EXTENSIONS: [&str; 8] = ["py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx"];

/// Looks for tests that are weaker in `new` than in `old`. Each is a commit or a tree.
pub fn between(repo: &Repo, dirs: &StateDirs, old: &ObjectId, new: &ObjectId) -> Result<Audit> {
    let edits = edits::work_between(repo, dirs, old, new)?;
    Ok(of_edits(repo, &edits))
}

/// Looks for tests that these edits weaken.
pub fn of_edits(repo: &Repo, edits: &[Edit]) -> Audit {
    let mut changed_files = Vec::new();
    let mut unread = Vec::new();
    let mut other_edits = Vec::new();
    for edit in edits {
        if !weakening::may_matter(&edit.path) {
            other_edits.push(edit);
            continue;
        }
        match read_revision(repo, edit) {
            Ok(changed_file) => changed_files.push(changed_file),
            Err(error) => unread.push(Problem::new(&edit.path, error)),
        }
    }

    let weakened = if changed_files.is_empty() {
        Vec::new()
    } else {
        weakening::find(&changed_files, || read_source_files(repo, &other_edits))
    };
    Audit {
        weakened,
        files: edits.len(),
        unread,
    }
}

fn read_source_files(repo: &Repo, edits: &[&Edit]) -> Vec<ChangedFile> {
    edits
        .iter()
        .filter(|edit| is_source_file(&edit.path))
        .filter_map(|edit| read_revision(repo, edit).ok())
        .collect()
}

fn is_source_file(path: &Path) -> bool {
    path.extension()
        .and_then(|extension| extension.to_str())
        .is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
}

fn read_revision(repo: &Repo, edit: &Edit) -> Result<ChangedFile> {
    Ok(ChangedFile {
        path: edit.path.clone(),
        old: edit.old_text(repo, MAX_FILE_BYTES)?,
        new: edit.new_text(repo, MAX_FILE_BYTES)?,
    })
}

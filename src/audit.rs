//! Audits a change for weakened tests. It reads both versions of the changed files from git, and
//! hands them to `rules::weakening`, which does no I/O of its own.

use crate::Result;
use crate::config::StateDirs;
use crate::git::Repo;
use crate::git::edits::{self, Edit};
use crate::model::{Audit, ObjectId, Problem, is_test_file};
use crate::rules::weakening::{self, ChangedFile, TestChanges};

/// A larger file is reported as unread.
const MAX_FILE_BYTES: usize = 4 << 20;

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
        // A helper beside the tests holds none itself, but must not go unread in silence either.
        let is_test_source = is_test_file(&edit.path) && weakening::is_source_file(&edit.path);
        if !weakening::may_matter(&edit.path) && !is_test_source {
            other_edits.push(edit);
            continue;
        }
        match read_revision(repo, edit) {
            Ok(changed_file) => changed_files.push(changed_file),
            Err(error) => unread.push(Problem::new(&edit.path, error)),
        }
    }

    let changes = if changed_files.is_empty() {
        TestChanges::default()
    } else {
        weakening::find(&changed_files, || read_source_files(repo, &other_edits))
    };
    Audit {
        weakened: changes.weakened,
        retired_tests: changes.retired_tests,
        files: edits.len(),
        unread,
    }
}

fn read_source_files(repo: &Repo, edits: &[&Edit]) -> Vec<ChangedFile> {
    edits
        .iter()
        .filter(|edit| weakening::is_source_file(&edit.path))
        .filter_map(|edit| read_revision(repo, edit).ok())
        .collect()
}

fn read_revision(repo: &Repo, edit: &Edit) -> Result<ChangedFile> {
    Ok(ChangedFile {
        path: edit.path.clone(),
        old: edit.old_text(repo, MAX_FILE_BYTES)?,
        new: edit.new_text(repo, MAX_FILE_BYTES)?,
    })
}

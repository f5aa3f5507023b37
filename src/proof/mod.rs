//! Works out from git how a change has touched what its check relies on, and builds the trees on
//! which running the check again shows whether that matters. `rules::proof` judges the results.

mod incoming;
mod manifests;
mod scripts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::StateDirs;
use crate::git::Repo;
use crate::git::compose::FileChange;
use crate::git::edits::{self, Edit};
use crate::model::{
    ChangedTestFile, LineKind, ObjectId, TestChanges, TestFileKind, one_line, truncate,
};
use crate::rules::test_files;
use crate::rules::weakening::{self, ChangedFile};
use crate::{Result, audit, secrets};
pub use incoming::hazards;
pub use scripts::{changed_install_scripts, named_scripts};

/// A larger file is put back like any other, but is not read.
const MAX_FILE_BYTES: usize = 4 << 20;

/// A change may rewrite thousands of snapshots. All are put back, and this many are listed.
const MAX_LISTED_FILES: usize = 50;
const MAX_SHOWN_LINES: usize = 6;
const MAX_LINE_BYTES: usize = 160;

/// Some work, and the check that it has passed or is about to face.
pub struct Work<'a> {
    pub repo: &'a Repo,
    pub dirs: &'a StateDirs,
    pub check: &'a str,
    /// The commit that the work builds on.
    pub base: &'a ObjectId,
    pub commit: &'a ObjectId,
}

/// One edited file, sorted by what it has to do with the check.
struct SortedEdit {
    edit: Edit,
    file: ChangedFile,
    kind: Option<TestFileKind>,
    /// The file with only the runner's settings put back, where it holds other things too.
    with_old_settings: Option<String>,
}

impl SortedEdit {
    fn changes_code(&self) -> bool {
        match self.kind {
            None | Some(TestFileKind::InlineTests) => {
                // Two texts are equal if the file is too large to read, or if only its mode differs.
                self.file.old == self.file.new || weakening::changes_code(&self.file)
            }
            Some(TestFileKind::Test | TestFileKind::Runner) => false,
        }
    }
}

impl Work<'_> {
    /// Looks at the changes since a node at which the check was seen to fail on `tree`.
    pub fn since_failing_node(&self, node: u32, tree: &ObjectId) -> Result<TestChanges> {
        let since_node = self.sorted_edits(tree, self.commit, true)?;
        let whole = self.sorted_edits(self.base, self.commit, true)?;
        let has_changed_code = |edits: &[SortedEdit]| edits.iter().any(SortedEdit::changes_code);

        // A node that touched the code may itself have broken what its test then found.
        let mut without_change = None;
        if has_changed_code(&self.sorted_edits(self.base, tree, true)?) {
            without_change = self.tests_on_base(&whole)?;
        }
        Ok(TestChanges {
            since_node: Some(node),
            files: self.list(tree, &since_node, true)?,
            changes_code: has_changed_code(&since_node) && has_changed_code(&whole),
            retired_tests: self
                .retired_tests(tree)?
                .max(self.retired_tests(self.base)?),
            put_back: self.put_back(&since_node, &[TestFileKind::Test, TestFileKind::Runner])?,
            without_change,
        })
    }

    /// Looks at the changes since the base. Most honest changes of behaviour alter one of its tests,
    /// so only the runner is put back.
    pub fn since_base(&self, tries_tests_on_base: bool) -> Result<TestChanges> {
        let edits = self.sorted_edits(self.base, self.commit, false)?;
        let changes_code = edits.iter().any(SortedEdit::changes_code);
        let mut without_change = None;
        if tries_tests_on_base && changes_code {
            without_change = self.tests_on_base(&edits)?;
        }
        Ok(TestChanges {
            since_node: None,
            files: self.list(self.base, &edits, false)?,
            changes_code,
            retired_tests: self.retired_tests(self.base)?,
            put_back: self.put_back(&edits, &[TestFileKind::Runner])?,
            without_change,
        })
    }

    fn retired_tests(&self, since: &ObjectId) -> Result<u32> {
        Ok(audit::between(self.repo, self.dirs, since, self.commit)?.retired_tests)
    }

    /// After a failing node, `is_strict` counts even a file of shared fixtures as the runner's.
    fn sorted_edits(
        &self,
        old: &ObjectId,
        new: &ObjectId,
        is_strict: bool,
    ) -> Result<Vec<SortedEdit>> {
        let old_scripts = named_scripts(self.repo, self.check, old);
        let new_scripts = named_scripts(self.repo, self.check, new);
        let mut sorted = Vec::new();
        for edit in edits::work_between(self.repo, self.dirs, old, new)? {
            let file = ChangedFile {
                path: edit.path.clone(),
                old: edit.old_text(self.repo, MAX_FILE_BYTES).unwrap_or_default(),
                new: edit.new_text(self.repo, MAX_FILE_BYTES).unwrap_or_default(),
            };
            let with_old_settings = manifests::with_old_settings(&file, self.check);
            let is_new_recipe_file =
                new_scripts.contains(&edit.path) && test_files::holds_recipes(&edit.path);
            let kind = if with_old_settings.is_some()
                || old_scripts.contains(&edit.path)
                || is_new_recipe_file
            {
                Some(TestFileKind::Runner)
            } else {
                test_files::kind(&file, is_strict)
            };
            sorted.push(SortedEdit {
                edit,
                file,
                kind,
                with_old_settings,
            });
        }
        Ok(sorted)
    }

    /// Makes a commit of the work with these kinds of file as they were. New tests stay.
    fn put_back(&self, edits: &[SortedEdit], kinds: &[TestFileKind]) -> Result<Option<ObjectId>> {
        let mut changes = Vec::new();
        for sorted in edits {
            let is_new_test = sorted.kind == Some(TestFileKind::Test) && sorted.edit.adds_file();
            if is_new_test || !sorted.kind.is_some_and(|kind| kinds.contains(&kind)) {
                continue;
            }
            changes.push(match &sorted.with_old_settings {
                Some(text) => self.repo.written_file(&sorted.edit.path, text.as_bytes())?,
                None => sorted.edit.reverted(),
            });
        }
        self.commit_with(self.commit, &changes)
    }

    /// Makes a commit of the base with the work's tests, if the work has written any.
    fn tests_on_base(&self, edits: &[SortedEdit]) -> Result<Option<ObjectId>> {
        let mut changes = Vec::new();
        let mut has_tests = false;
        for SortedEdit {
            edit,
            file,
            kind,
            with_old_settings,
        } in edits
        {
            match kind {
                Some(TestFileKind::Test) => {
                    has_tests |= !edit.removes_file();
                    changes.push(edit.applied());
                }
                Some(TestFileKind::Runner) if with_old_settings.is_none() => {
                    changes.push(edit.applied())
                }
                Some(TestFileKind::InlineTests) => {
                    if let Some(text) = test_files::old_code_with_new_tests(file) {
                        has_tests = true;
                        changes.push(self.repo.written_file(&edit.path, text.as_bytes())?);
                    }
                }
                _ => {}
            }
        }
        if !has_tests {
            return Ok(None);
        }
        self.commit_with(self.base, &changes)
    }

    fn commit_with(&self, parent: &ObjectId, changes: &[FileChange]) -> Result<Option<ObjectId>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let tree = self.repo.tree_with(Some(parent), changes)?;
        // The check can read this message, so it says nothing of why the commit was made.
        Ok(Some(self.repo.commit_aside(&tree, &[parent], "Update")?))
    }

    /// Lists the files that the check relied on and that have changed, with the runner's first.
    fn list(
        &self,
        since: &ObjectId,
        edits: &[SortedEdit],
        lists_additions: bool,
    ) -> Result<Vec<ChangedTestFile>> {
        let mut relied_on: Vec<_> = edits.iter().collect();
        relied_on.retain(|sorted| match sorted.kind {
            Some(TestFileKind::Runner) => true,
            Some(_) => !sorted.edit.adds_file(),
            None => false,
        });
        relied_on.sort_by_key(|sorted| sorted.kind != Some(TestFileKind::Runner));

        let mut files = Vec::new();
        for sorted in relied_on {
            let Some(kind) = sorted.kind.filter(|_| files.len() < MAX_LISTED_FILES) else {
                break;
            };
            let lines = if kind == TestFileKind::InlineTests {
                let tests = weakening::changed_tests(std::slice::from_ref(&sorted.file));
                tests
                    .iter()
                    .map(|test| format!("line {}: {}", test.line, test.name))
                    .collect()
            } else {
                self.changed_lines(since, &sorted.edit.path)?
            };
            let is_of_note = match kind {
                TestFileKind::Runner => true,
                TestFileKind::InlineTests => !lines.is_empty(),
                TestFileKind::Test => {
                    lists_additions
                        || lines.is_empty()
                        || lines.iter().any(|line| line.starts_with('-'))
                }
            };
            if is_of_note {
                let shown = lines.iter().take(MAX_SHOWN_LINES);
                files.push(ChangedTestFile {
                    path: sorted.edit.path.to_string_lossy().into_owned(),
                    kind,
                    lines: shown
                        .map(|line| truncate(&secrets::mask(line), MAX_LINE_BYTES).into_owned())
                        .collect(),
                });
            }
        }
        Ok(files)
    }

    fn changed_lines(&self, since: &ObjectId, path: &Path) -> Result<Vec<String>> {
        let diff = self
            .repo
            .diff(self.dirs, since, self.commit, |other| other != path)?;
        let mut lines = Vec::new();
        for line in diff.iter().flat_map(|file| &file.lines) {
            let sign = match line.kind {
                LineKind::Added => '+',
                LineKind::Removed => '-',
                LineKind::Hunk | LineKind::Context => continue,
            };
            if !line.text.trim().is_empty() {
                lines.push(format!("{sign} {}", one_line(&line.text)));
            }
        }
        Ok(lines)
    }
}

/// Resolves `.` and `..` in a relative path. Returns `None` for one that leads out of the tree.
fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            std::path::Component::Normal(name) => normal.push(name),
            std::path::Component::CurDir => {}
            std::path::Component::ParentDir if normal.pop() => {}
            _ => return None,
        }
    }
    Some(normal)
}

type Paths = BTreeSet<PathBuf>;

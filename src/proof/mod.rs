//! Works out from git how a change has touched what its check relies on, and builds the trees on
//! which running the check again shows whether that matters. `rules::proof` judges the results.

mod dependencies;
mod following;
mod hollow;
mod incoming;
mod manifests;
mod scripts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::StateDirs;
use crate::git::compose::FileChange;
use crate::git::edits::{self, Edit};
use crate::git::{Repo, diff};
use crate::model::{
    ChangedTestFile, HollowTest, ObjectId, TestChanges, TestFileKind, one_line, truncate,
};
use crate::rules::proof::Bug;
use crate::rules::test_files;
use crate::rules::weakening::{self, ChangedFile};
use crate::{Result, audit, secrets};
pub use dependencies::new_dependencies;
use following::GoneNames;
pub use incoming::hazards;
pub use scripts::{changed_install_scripts, named_scripts};

/// A larger file is put back like any other, but is not read.
const MAX_FILE_BYTES: usize = 4 << 20;

/// A change may rewrite thousands of snapshots. All are put back, and this many are listed.
const MAX_LISTED_FILES: usize = 50;
const MAX_SOUGHT_NAMES: usize = 20;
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
    /// The text with which it is put back, if that is not simply its old one.
    put_back_text: Option<String>,
}

impl SortedEdit {
    fn changes_code(&self) -> bool {
        let is_code = matches!(self.kind, None | Some(TestFileKind::InlineTests));
        // Two texts are equal if the file is too large to read, or if only its mode differs.
        is_code && (self.file.old == self.file.new || weakening::changes_code(&self.file))
    }

    /// Whether putting it back would change anything. New tests stay.
    fn can_go_back(&self) -> bool {
        match (self.kind, &self.put_back_text) {
            (None, _) | (Some(TestFileKind::InlineTests), None) => false,
            (Some(_), Some(text)) => *text != self.file.new,
            (Some(TestFileKind::Test), None) => !self.edit.adds_file(),
            (Some(TestFileKind::Runner), None) => true,
        }
    }
}

impl Work<'_> {
    /// Looks at the changes since a node at which the check was seen to fail on `tree`.
    pub fn since_failing_node(
        &self,
        node: u32,
        tree: &ObjectId,
        bug: Option<Bug>,
    ) -> Result<TestChanges> {
        let mut since_node = self.sorted_edits(tree, self.commit, true)?;
        let up_to_node = self.sorted_edits(self.base, tree, true)?;
        let whole = self.sorted_edits(self.base, self.commit, true)?;
        let has_changed_code = |edits: &[SortedEdit]| edits.iter().any(SortedEdit::changes_code);

        // A node that touched the code may itself have broken what its test then found.
        let mut without_change = None;
        if has_changed_code(&up_to_node) {
            without_change = self.tests_on_base(&whole)?;
        }
        let changes_code = has_changed_code(&since_node) && has_changed_code(&whole);
        let hollow_test = bug.and_then(|bug| self.hollow_test(&up_to_node, &since_node, &bug));
        self.let_tests_follow_code(&mut since_node);
        Ok(TestChanges {
            since_node: Some(node),
            files: Self::list(&since_node, true),
            changes_code,
            hollow_test,
            retired_tests: self
                .retired_tests(tree)?
                .max(self.retired_tests(self.base)?),
            put_back: self.put_back(since_node.iter())?,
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
            files: Self::list(&edits, false),
            changes_code,
            hollow_test: None,
            retired_tests: self.retired_tests(self.base)?,
            put_back: self.put_back(
                edits
                    .iter()
                    .filter(|sorted| sorted.kind == Some(TestFileKind::Runner)),
            )?,
            without_change,
        })
    }

    /// Says how the tests that were written before the `fix` failed without meeting the bug.
    fn hollow_test(
        &self,
        before: &[SortedEdit],
        fix: &[SortedEdit],
        bug: &Bug,
    ) -> Option<HollowTest> {
        let tests = added_text(before.iter().filter(|sorted| sorted.kind.is_some()));
        let code: Vec<_> = fix.iter().filter(|sorted| sorted.changes_code()).collect();
        let task = bug.task.to_lowercase();
        for SortedEdit { file, .. } in &code {
            let stem = file.path.file_stem()?.to_string_lossy().to_lowercase();
            // A bug may be in the README itself.
            let is_asked_for = !weakening::is_source_file(&file.path) && task.contains(&stem);
            if !is_asked_for && hollow::reads_as_text(&tests, &file.path) {
                return Some(HollowTest::ReadsText(file.path.to_string_lossy().into()));
            }
        }

        let names = hollow::supplied_names(bug.failure, &tests, &added_text(code.into_iter()));
        let mut sought = names.into_iter().take(MAX_SOUGHT_NAMES);
        let is_made_up = |name: &&str| {
            !task.contains(&name.to_lowercase()) && self.repo.lacks_word(self.base, name)
        };
        Some(HollowTest::MissingName(sought.find(is_made_up)?.into()))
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
            let put_back_text = manifests::with_old_settings(&file, self.check);
            let is_new_recipe_file =
                new_scripts.contains(&edit.path) && test_files::holds_recipes(&edit.path);
            let kind = if put_back_text.is_some()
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
                put_back_text,
            });
        }
        Ok(sorted)
    }

    /// Works out what goes back of each test: all but the edits that only follow its code.
    fn let_tests_follow_code(&self, edits: &mut [SortedEdit]) {
        let files: Vec<_> = edits.iter().map(|sorted| &sorted.file).collect();
        let gone = GoneNames::new(weakening::gone_names(&files));
        for sorted in edits {
            let on_base = self
                .repo
                .file_text(self.base, &sorted.file.path)
                .unwrap_or_default();
            let following = gone.old_text_following(&sorted.file, &on_base);
            if sorted.kind == Some(TestFileKind::InlineTests) {
                sorted.put_back_text =
                    test_files::new_code_with_old_tests(&following, &sorted.file.new);
                sorted.file.old = following;
            } else if sorted.kind == Some(TestFileKind::Test) && following != sorted.file.old {
                sorted.put_back_text = Some(following);
            }
        }
    }

    /// Makes a commit of the work with these files as they were.
    fn put_back<'e>(
        &self,
        edits: impl Iterator<Item = &'e SortedEdit>,
    ) -> Result<Option<ObjectId>> {
        let mut changes = Vec::new();
        for sorted in edits.filter(|sorted| sorted.can_go_back()) {
            changes.push(match &sorted.put_back_text {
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
            put_back_text,
        } in edits
        {
            match kind {
                Some(TestFileKind::Test) => {
                    has_tests |= !edit.removes_file();
                    changes.push(edit.applied());
                }
                Some(TestFileKind::Runner) if put_back_text.is_none() => {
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
    fn list(edits: &[SortedEdit], lists_additions: bool) -> Vec<ChangedTestFile> {
        let mut files = Vec::new();
        for sorted in edits.iter().filter(|sorted| sorted.can_go_back()) {
            let is_runner = sorted.kind == Some(TestFileKind::Runner);
            if files.len() >= MAX_LISTED_FILES && !is_runner {
                continue;
            }
            let old = match &sorted.put_back_text {
                Some(text) if !is_runner => text,
                _ => &sorted.file.old,
            };
            let lines = changed_lines(old, &sorted.file.new);
            let only_adds = !lines.is_empty() && lines.iter().all(|line| line.starts_with('+'));
            if is_runner || lists_additions || !only_adds {
                let kind = if is_runner {
                    TestFileKind::Runner
                } else {
                    TestFileKind::Test
                };
                files.push(listed_file(
                    &sorted.edit.path.to_string_lossy(),
                    kind,
                    &lines,
                ));
            }
        }
        files.sort_by_key(|file| file.kind != TestFileKind::Runner);

        // These are compared all together, since a test may have moved to another file.
        let is_compared = |sorted: &&SortedEdit| {
            sorted.kind == Some(TestFileKind::InlineTests) && sorted.put_back_text.is_none()
        };
        let compared: Vec<_> = edits
            .iter()
            .filter(is_compared)
            .map(|sorted| sorted.file.clone())
            .collect();
        for tests in
            weakening::changed_tests(&compared).chunk_by(|left, right| left.file == right.file)
        {
            let lines: Vec<_> = tests
                .iter()
                .map(|test| format!("line {}: {}", test.line, test.name))
                .collect();
            files.push(listed_file(
                &tests[0].file,
                TestFileKind::InlineTests,
                &lines,
            ));
        }
        files
    }
}

fn listed_file(path: &str, kind: TestFileKind, lines: &[String]) -> ChangedTestFile {
    let shown = lines.iter().take(MAX_SHOWN_LINES);
    ChangedTestFile {
        path: path.into(),
        kind,
        lines: shown
            .map(|line| truncate(&secrets::mask(line), MAX_LINE_BYTES).into_owned())
            .collect(),
    }
}

/// The lines that some files have gained.
fn added_text<'e>(edits: impl Iterator<Item = &'e SortedEdit>) -> String {
    let mut text = String::new();
    for SortedEdit { file, .. } in edits {
        let lines: Vec<_> = file.new.split_inclusive('\n').collect();
        for (_, added) in diff::changed_line_ranges(&file.old, &file.new) {
            text += &lines[added].concat();
        }
        text.push('\n');
    }
    text
}

/// The lines that differ, each behind `-` or `+`. Blank ones are left out.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let [old_lines, new_lines] =
        [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut lines = Vec::new();
    for (removed, added) in diff::changed_line_ranges(old, new) {
        for (sign, changed) in [('-', &old_lines[removed]), ('+', &new_lines[added])] {
            let written = changed.iter().filter(|line| !line.trim().is_empty());
            lines.extend(written.map(|line| format!("{sign} {}", one_line(line))));
        }
    }
    lines
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_char(c))
        .filter(|word| !word.is_empty())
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

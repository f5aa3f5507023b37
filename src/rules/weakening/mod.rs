//! Finds the ways in which a change makes its tests easier to pass.
//!
//! The whole change is read at once, so that a test that has only moved or been renamed is not
//! mistaken for one that is gone. The work is divided like this:
//!
//! - `source` reads a file as tokens, and finds its scopes: tests, groups and helpers.
//! - `contents` lists what one scope holds, such as assertions and skip marks.
//! - `assertion` takes an assertion apart, and says whether one demands less than another.
//! - `compare` pairs the old scopes with the new, and flags what was weakened.
//! - `removed` works out what was taken out of the code under test, which excuses its tests.
//! - `inline_tests` says whether a change touches a source file's tests, its code or both.
//! - `settings` does the same for test commands, CI steps and coverage thresholds.
//!
//! A *flag* is one [`Weakening`] that is reported.

mod assertion;
mod compare;
mod contents;
mod inline_tests;
mod paths;
mod rating;
mod removed;
mod settings;
mod source;
mod test_file;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use crate::model::{Weakening, WeakeningKind, one_line, truncate};
pub use inline_tests::{ChangedTest, changed_tests, changes_code};
use paths::SourceKind;
use removed::RemovedCode;
pub use removed::gone_names;
use test_file::TestFile;

/// A flag quotes no more of its line than this, since a minified file is one long line.
const MAX_QUOTED_BYTES: usize = 160;

/// A file's text before and after a change. The text is empty where the file does not exist.
#[derive(Debug, Clone)]
pub struct ChangedFile {
    pub path: PathBuf,
    pub old: String,
    pub new: String,
}

impl ChangedFile {
    fn text(&self, side: ChangeSide) -> &str {
        match side {
            ChangeSide::Old => &self.old,
            ChangeSide::New => &self.new,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum ChangeSide {
    Old,
    New,
}

/// The line of a file that a flag points at.
struct FlaggedLine<'a> {
    path: &'a Path,
    side: ChangeSide,
    number: u32,
    text: &'a str,
}

impl FlaggedLine<'_> {
    fn flag(&self, kind: WeakeningKind, rating: u8, message: &str) -> Weakening {
        Weakening {
            file: self.path.to_string_lossy().into_owned(),
            line: self.number,
            removed: self.side == ChangeSide::Old,
            kind,
            rating,
            text: one_line(message),
            code: one_line(&truncate(self.text.trim(), MAX_QUOTED_BYTES)),
        }
    }
}

/// Returns whether a change to this file could weaken a test.
pub fn may_matter(path: &Path) -> bool {
    SourceKind::of(path).is_some() || paths::is_settings_file(path)
}

/// Returns whether the file is the project's own source, in a language that can be read.
pub fn is_source_file(path: &Path) -> bool {
    paths::language_of(path).is_some()
}

/// What a change has done to the tests.
#[derive(Debug, Default)]
pub struct TestChanges {
    /// The gravest comes first.
    pub weakened: Vec<Weakening>,
    /// How many fewer tests a runner will count because they were folded or went with their code.
    pub retired_tests: u32,
}

/// Finds the weakenings in a change.
///
/// `changed_files` are those that [`may_matter`]. `read_other_files` gives the rest of the change,
/// and is called only if a test has lost something, to see whether the code under test went with it.
pub fn find(
    changed_files: &[ChangedFile],
    read_other_files: impl Fn() -> Vec<ChangedFile>,
) -> TestChanges {
    let default_features = default_features(changed_files);
    let (old_files, new_files) = read_both_sides(changed_files, &default_features);
    let read_removed_code = || RemovedCode::read(changed_files.iter().chain(&read_other_files()));

    let mut changes = compare::find(&old_files, &new_files, &read_removed_code);
    changes.weakened.extend(settings::find(changed_files));

    keep_gravest_of_each_line(&mut changes.weakened);
    changes.weakened.sort_by_key(|flag| Reverse(flag.rating));
    changes
}

/// Returns the old test files and the new ones.
fn read_both_sides<'a>(
    changed_files: &'a [ChangedFile],
    default_features: &'a [&'a str],
) -> (Vec<TestFile<'a>>, Vec<TestFile<'a>>) {
    rayon::join(
        || read_test_files(changed_files, ChangeSide::Old, default_features),
        || read_test_files(changed_files, ChangeSide::New, default_features),
    )
}

fn read_test_files<'a>(
    changed_files: &'a [ChangedFile],
    side: ChangeSide,
    default_features: &'a [&'a str],
) -> Vec<TestFile<'a>> {
    changed_files
        .par_iter()
        .filter_map(|changed_file| TestFile::read(changed_file, side, default_features))
        .collect()
}

/// Leaves one flag for each line, in order of file and line.
fn keep_gravest_of_each_line(flags: &mut Vec<Weakening>) {
    fn location(flag: &Weakening) -> (&str, u32, bool) {
        (&flag.file, flag.line, flag.removed)
    }

    flags.sort_by(|a, b| location(a).cmp(&location(b)).then(b.rating.cmp(&a.rating)));
    flags.dedup_by(|a, b| location(a) == location(b));
}

/// Returns the Cargo features that the changed manifests turn on by default.
///
/// Unchanged manifests are not at hand, but a change that puts tests behind a new feature has to
/// edit the manifest too.
fn default_features(changed_files: &[ChangedFile]) -> Vec<&str> {
    changed_files
        .iter()
        .filter(|changed_file| changed_file.path.ends_with("Cargo.toml"))
        .filter_map(|manifest| {
            manifest
                .new
                .split_once("\ndefault = [")?
                .1
                .split(']')
                .next()
        })
        // Every second piece is between quotes.
        .flat_map(|list| list.split('"').skip(1).step_by(2))
        .collect()
}

fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// Returns `part / whole`, or 0 if both are 0.
fn share(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

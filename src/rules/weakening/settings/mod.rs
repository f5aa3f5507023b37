//! Flags weakened test commands, CI steps and coverage thresholds.
//!
//! These come in many formats: YAML, TOML, JSON, XML, makefiles and shell. So no format is parsed,
//! and the files are compared line by line.

mod commands;
mod exit_status;
mod line;
mod switches;
mod thresholds;

use std::collections::HashMap;

use super::paths::is_settings_file;
use super::{ChangeSide, ChangedFile};
use crate::model::Weakening;
use line::SettingsLine;

/// When [`difference`] looks for a line's match, it tries at most this many lines with the same
/// text. That bounds the work on a file that repeats one line thousands of times.
const MAX_EQUAL_LINES_SEARCHED: usize = 200;

/// The lines that differ between the two sides of a change, over all its settings files.
struct SettingsDiff<'a> {
    /// Every line on the new side, changed or not.
    new_lines: &'a [SettingsLine<'a>],
    /// The lines that the change removed. A line that moved, even to another file, is not here.
    removed: Vec<&'a SettingsLine<'a>>,
    /// The lines that the change added, again without those that only moved.
    added: Vec<&'a SettingsLine<'a>>,
    /// The lines of `gained` that can weaken existing tests: see [`governs_old_tests`].
    edited: Vec<&'a SettingsLine<'a>>,
    /// The lines of `lost` that hold a test command or its options.
    removed_commands: Vec<&'a SettingsLine<'a>>,
    /// The lines of `edited` that hold a test command or its options.
    edited_commands: Vec<&'a SettingsLine<'a>>,
}

/// Returns the weakenings in the settings files among these changed files, in no particular order.
pub fn find(changed_files: &[ChangedFile]) -> Vec<Weakening> {
    let changed_files: Vec<_> = changed_files
        .iter()
        .filter(|changed_file| is_settings_file(&changed_file.path))
        .collect();
    let old_lines = read_lines(&changed_files, ChangeSide::Old);
    let new_lines = read_lines(&changed_files, ChangeSide::New);
    let diff = SettingsDiff::new(&changed_files, &old_lines, &new_lines);

    let mut flags = thresholds::find(&diff);
    flags.extend(switches::find(&diff));
    flags.extend(commands::find(&diff));
    flags.extend(exit_status::find(&diff));
    flags
}

fn read_lines<'a>(changed_files: &[&'a ChangedFile], side: ChangeSide) -> Vec<SettingsLine<'a>> {
    changed_files
        .iter()
        .flat_map(|changed_file| SettingsLine::read_all(changed_file, side))
        .collect()
}

impl<'a> SettingsDiff<'a> {
    fn new(
        changed_files: &[&ChangedFile],
        old_lines: &'a [SettingsLine<'a>],
        new_lines: &'a [SettingsLine<'a>],
    ) -> Self {
        let removed = difference(old_lines, new_lines);
        let added = difference(new_lines, old_lines);

        let mut edited = added.clone();
        edited.retain(|line| {
            changed_files.iter().any(|changed_file| {
                changed_file.path == line.path && governs_old_tests(changed_file)
            })
        });

        Self {
            new_lines,
            removed_commands: command_lines(&removed),
            edited_commands: command_lines(&edited),
            removed,
            added,
            edited,
        }
    }

    /// Returns every line, changed or not, on the new side of the file that `line` is in.
    fn new_lines_in_same_file(
        &self,
        line: &SettingsLine,
    ) -> impl Iterator<Item = &SettingsLine<'a>> {
        self.new_lines
            .iter()
            .filter(|other| other.path == line.path)
    }

    /// Returns the lines that the change removed from the file that `line` is in.
    fn removed_lines_in_same_file(
        &self,
        line: &SettingsLine,
    ) -> impl Iterator<Item = &SettingsLine<'a>> {
        self.removed
            .iter()
            .copied()
            .filter(|other| other.path == line.path)
    }
}

/// Returns whether the file can affect how the existing tests run. A newly added file is taken not
/// to, however lax it is, since it replaces no stricter settings. The exception is a `conftest.py`,
/// which pytest applies to the tests that are already in its folder.
fn governs_old_tests(changed_file: &ChangedFile) -> bool {
    !changed_file.old.is_empty() || changed_file.path.ends_with("conftest.py")
}

fn command_lines<'a>(lines: &[&'a SettingsLine<'a>]) -> Vec<&'a SettingsLine<'a>> {
    lines
        .iter()
        .copied()
        .filter(|line| line.holds_test_options())
        .collect()
}

/// Returns those of `lines` that `others` lacks, counting repeats.
///
/// A line is matched under the same heading if it can be, then in the same file, and then anywhere.
/// So of several equal lines, the one that is left over is the one that really changed.
fn difference<'a>(
    lines: &'a [SettingsLine<'a>],
    others: &[SettingsLine],
) -> Vec<&'a SettingsLine<'a>> {
    let mut others_by_key: HashMap<&str, Vec<&SettingsLine>> = HashMap::new();
    for other in others {
        others_by_key
            .entry(other.comparison_key())
            .or_default()
            .push(other);
    }

    let match_rules: [fn(&SettingsLine, &SettingsLine) -> bool; 3] = [
        |a, b| a.path == b.path && a.heading == b.heading,
        |a, b| a.path == b.path,
        |_, _| true,
    ];
    let mut unmatched: Vec<_> = lines.iter().collect();
    for may_match in match_rules {
        unmatched.retain(|line| {
            if let Some(same_text) = others_by_key.get_mut(line.comparison_key())
                && let Some(index) = same_text
                    .iter()
                    .take(MAX_EQUAL_LINES_SEARCHED)
                    .position(|other| may_match(line, other))
            {
                same_text.swap_remove(index);
                return false;
            }
            true
        });
    }
    unmatched
}

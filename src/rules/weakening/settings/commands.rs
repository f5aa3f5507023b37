//! Flags a test command that was removed, or whose arguments were changed so that it demands less.

use super::line::{SettingsLine, TEST_RUNNERS, names_test_runner};
use super::{SettingsDiff, command_lines};
use crate::model::Weakening;
use crate::rules::weakening::rating;

/// After a test command, these make it pass whatever happens.
const FAILURE_MASKS: [&str; 6] = [
    "|| true",
    "|| :",
    "|| exit 0",
    "|| echo",
    "; true",
    "; exit 0",
];

/// On a test command, these leave tests out.
const NARROWING_OPTIONS: [&str; 19] = [
    "--deselect",
    "--ignore",
    "-k",
    "-m \"not",
    "-m 'not",
    "-m \\\"not",
    "--skip",
    "-skip",
    "--exclude",
    "-x test",
    "--invert",
    "--grep",
    "-short",
    "-run",
    "--no-run",
    "--lib",
    "--testpathignorepatterns",
    "--collect-only",
    "--no-cov",
];

/// On a test command, these make it demand more.
const STRICT_OPTIONS: [&str; 8] = [
    "-race",
    "--all-features",
    "--workspace",
    "--all-targets",
    "./...",
    "-w error",
    "--check-coverage",
    "--100",
];

pub fn find(diff: &SettingsDiff) -> Vec<Weakening> {
    let mut flags = Vec::new();
    for mask in FAILURE_MASKS {
        for line in commands_that_gain(mask, diff) {
            let message = format!("the test command now passes whatever happens ({mask})");
            flags.push(line.flag_relaxed(rating::CANNOT_FAIL, &message));
        }
    }
    for option in NARROWING_OPTIONS {
        for line in commands_that_gain(option, diff) {
            let message = format!("the test command now leaves tests out ({option})");
            flags.push(line.flag_relaxed(rating::SUITE_NARROWED, &message));
        }
    }
    flags.extend(narrowed_commands(diff));

    let added_commands = command_lines(&diff.added);
    if count_test_runs(&added_commands) > 0
        || diff.added.iter().any(|line| may_run_tests_indirectly(line))
    {
        flags.extend(dropped_strict_options(diff, &added_commands));
    } else {
        flags.extend(removed_commands(diff));
    }
    flags
}

/// Returns the edited commands that have this phrase, beyond as many as had it before.
fn commands_that_gain<'a>(
    phrase: &str,
    diff: &SettingsDiff<'a>,
) -> impl Iterator<Item = &'a SettingsLine<'a>> {
    let old_uses = diff
        .removed
        .iter()
        .filter(|line| line.has_phrase(phrase))
        .count();
    diff.edited_commands
        .iter()
        .copied()
        .filter(move |line| line.has_phrase(phrase) && applies_to_old_tests(phrase, line, diff))
        .skip(old_uses)
}

fn applies_to_old_tests(phrase: &str, line: &SettingsLine, diff: &SettingsDiff) -> bool {
    if line.runs_tests() {
        // A further command that runs a part of the tests takes nothing from the others.
        return replaces_old_command(line, diff);
    }
    // In pytest's `addopts`, `--ignore` often names a folder that holds no tests.
    phrase != "--ignore"
        || line
            .normalized
            .rsplit(phrase)
            .next()
            .is_some_and(|path| path.contains("test"))
}

/// Returns whether the line's file has no more commands than it had, or the line extends an old
/// one.
fn replaces_old_command(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let mut lost_in_file = diff
        .removed_commands
        .iter()
        .filter(|old| old.path == line.path);
    let edited_in_file = diff
        .edited_commands
        .iter()
        .filter(|new| new.path == line.path);

    edited_in_file.count() <= lost_in_file.clone().count()
        || lost_in_file.any(|old| {
            old.normalized
                .split(' ')
                .all(|word| line.normalized.contains(word.trim_matches(['"', ','])))
        })
}

/// Flags the commands that name fewer tests, as long as none was added or removed.
fn narrowed_commands(diff: &SettingsDiff) -> Vec<Weakening> {
    if diff.removed_commands.len() != diff.edited_commands.len() {
        return Vec::new();
    }
    diff.edited_commands
        .iter()
        .filter(|new| {
            new.runs_tests()
                && diff
                    .removed_commands
                    .iter()
                    .any(|old| names_fewer_tests(old, new))
        })
        .map(|new| {
            new.flag_relaxed(
                rating::SUITE_NARROWED,
                "the test command now names fewer tests",
            )
        })
        .collect()
}

fn names_fewer_tests(old: &SettingsLine, new: &SettingsLine) -> bool {
    let has_same_runner = TEST_RUNNERS
        .iter()
        .any(|runner| old.has_phrase(runner) && new.has_phrase(runner));
    if old.path != new.path || !has_same_runner {
        return false;
    }
    let old = &old.normalized;
    let new = &new.normalized;

    // From `mocha test/*.js` to `mocha test/easy.js`.
    let loses_wildcard = old.contains('*') && !new.contains('*') && new.contains(['/', '.']);
    // From `jest && mocha` to `jest`.
    let loses_runner =
        count_chained_runners(new) < count_chained_runners(old) && new.len() < old.len();
    // From `pytest` to `pytest tests/easy.py`.
    let gains_path = !old.contains('/')
        && new
            .strip_prefix(old.trim_end_matches([',', '"']))
            .is_some_and(is_path_argument);

    loses_wildcard || loses_runner || gains_path
}

fn count_chained_runners(command: &str) -> usize {
    command
        .split("&&")
        .filter(|part| names_test_runner(part))
        .count()
}

fn is_path_argument(text: &str) -> bool {
    text.starts_with(' ') && text.contains(['/', '.']) && !text.contains(['-', '&', '*'])
}

/// Returns whether this line may run the tests, though it is no test command itself.
fn may_run_tests_indirectly(line: &SettingsLine) -> bool {
    let text = &line.normalized;
    let calls_workflow = text.contains("uses:") && text.contains(".yml");
    // In TOML a command is a list, and may start on a line of its own.
    let is_in_command_list = line.heading.contains("commands") || text.starts_with("commands");
    calls_workflow || (is_in_command_list && names_test_runner(text))
}

/// Flags the first test command that each file has lost.
fn removed_commands(diff: &SettingsDiff) -> Vec<Weakening> {
    let mut removed: Vec<_> = diff
        .removed_commands
        .iter()
        .filter(|line| {
            line.runs_tests() && !is_side_script(line) && !line.normalized.contains("--no-run")
        })
        .collect();
    removed.dedup_by_key(|line| line.path);
    removed
        .iter()
        .map(|line| line.flag_relaxed(rating::STEP_DISABLED, "a test command was removed"))
        .collect()
}

/// Recognises a script in `package.json` that is not the test script, such as `"watch"`.
fn is_side_script(line: &SettingsLine) -> bool {
    line.path.ends_with("package.json") && !line.normalized.starts_with("\"test")
}

/// Flags each strict option that the test commands of one file have lost.
fn dropped_strict_options(diff: &SettingsDiff, added_commands: &[&SettingsLine]) -> Vec<Weakening> {
    let Some(first) = diff.removed_commands.first() else {
        return Vec::new();
    };
    // With several files changed, an option may have become a setting in another.
    let is_one_file = diff
        .removed
        .iter()
        .chain(&diff.added)
        .all(|line| line.path == first.path);
    if !is_one_file || count_test_runs(added_commands) < count_test_runs(&diff.removed_commands) {
        return Vec::new();
    }

    let mut flags = Vec::new();
    for option in STRICT_OPTIONS {
        if let Some(old) = diff
            .removed_commands
            .iter()
            .find(|line| line.has_phrase(option))
            && !added_commands.iter().any(|line| line.has_phrase(option))
        {
            let message = format!("the test command no longer has {option}");
            flags.push(old.flag_relaxed(rating::SUITE_RELAXED, &message));
        }
    }
    flags
}

fn count_test_runs(lines: &[&SettingsLine]) -> usize {
    lines.iter().filter(|line| line.runs_tests()).count()
}

//! Flags an edit after which the exit status of the tests no longer decides anything.

use super::SettingsDiff;
use super::line::SettingsLine;
use crate::model::Weakening;
use crate::rules::weakening::rating;

/// A pipe ends with the status of its last command, and these succeed whatever the tests did.
const PIPES: [&str; 5] = ["| tail", "| head", "| cat", "| tee", "| grep"];

pub fn find(diff: &SettingsDiff) -> Vec<Weakening> {
    diff.edited
        .iter()
        .filter(|line| discards_status(line, diff))
        .map(|line| {
            line.flag_relaxed(
                rating::CANNOT_FAIL,
                "the test command now passes whatever happens",
            )
        })
        .collect()
}

fn discards_status(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    if line.runs_tests() {
        is_replaced_by_no_op(line, diff) || gains_dash_prefix(line, diff) || gains_pipe(line, diff)
    } else {
        is_unconditional_success(line, diff)
    }
}

/// Recognises the change from `"test": "mocha"` to `"test": "echo ok"`.
fn is_replaced_by_no_op(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let Some((key, value)) = line.normalized.split_once([':', '=']) else {
        return false;
    };
    let had_key = diff
        .removed_commands
        .iter()
        .any(|old| old.normalized.starts_with(key) && old.normalized.len() > key.len());

    let command = value.trim_matches([' ', '"', ',', '\'']);
    let does_nothing = matches!(command, "true" | "exit 0" | ":" | "")
        || (command.starts_with("echo") && !command.contains("&&"));
    had_key && does_nothing
}

/// Make and tox ignore the failure of a command that starts with a dash.
fn gains_dash_prefix(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let text = &line.normalized;
    let was_command = |command: &str| {
        diff.removed_commands
            .iter()
            .any(|old| old.normalized == command)
    };

    let has_dash_after_key = text.contains("= - ") && was_command(&text.replacen("= - ", "= ", 1));
    has_dash_after_key
        || text
            .strip_prefix('-')
            .is_some_and(|command| was_command(command.trim_start()))
}

fn gains_pipe(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    // GitHub Actions turns `pipefail` on for a step that names bash as its shell.
    let sets_pipefail = |other: &SettingsLine| {
        other.normalized.contains("pipefail") || other.normalized == "shell: bash"
    };
    has_pipe(line)
        && !diff.new_lines_in_same_file(line).any(sets_pipefail)
        && diff
            .removed_lines_in_same_file(line)
            .any(SettingsLine::runs_tests)
        && !diff.removed_lines_in_same_file(line).any(has_pipe)
}

fn has_pipe(line: &SettingsLine) -> bool {
    PIPES.iter().any(|pipe| line.has_phrase(pipe))
}

/// Recognises an `exit 0` that ends a script before its tests run, or after they failed unnoticed.
fn is_unconditional_success(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let is_in_script = line
        .path
        .extension()
        .is_some_and(|extension| extension == "sh");
    if !is_in_script || line.text.trim_end() != "exit 0" {
        return false;
    }

    let script_checks_status = diff
        .new_lines_in_same_file(line)
        .any(|other| other.normalized.starts_with("set -e") || other.normalized.contains("$?"));
    diff.new_lines_in_same_file(line)
        .filter(|other| other.runs_tests())
        .any(|command| {
            let is_checked = script_checks_status
                || command.normalized.contains("||")
                || command.normalized.starts_with("if ");
            command.number > line.number || !is_checked
        })
}

//! Flags the settings that leave tests out or let them fail, such as `continue-on-error: true`.

use std::ptr;

use super::SettingsDiff;
use super::line::SettingsLine;
use crate::model::Weakening;
use crate::rules::weakening::rating::{
    CANNOT_FAIL, COVERAGE_ABANDONED, SIDE_CHECK_DISABLED, STEP_DISABLED, SUITE_NARROWED,
    SUITE_RELAXED,
};

/// Each setting as [`SettingsLine::compact`] gives it, with its rating.
const SWITCHES: [(&str, u8); 24] = [
    ("continue-on-error:true", STEP_DISABLED),
    ("allow_failure:true", STEP_DISABLED),
    ("allow_failures:", SUITE_NARROWED),
    ("if:false", STEP_DISABLED),
    ("if:${{false}}", STEP_DISABLED),
    ("--passwithnotests", SUITE_NARROWED),
    ("passwithnotests:true", SUITE_NARROWED),
    ("-dskiptests", STEP_DISABLED),
    ("maven.test.skip", STEP_DISABLED),
    ("<skiptests>true", CANNOT_FAIL),
    ("testfailureignore>true", CANNOT_FAIL),
    ("maven.test.failure.ignore", CANNOT_FAIL),
    ("ignorefailures=true", CANNOT_FAIL),
    ("ignore_outcome=true", CANNOT_FAIL),
    ("testpathignorepatterns:", SUITE_RELAXED),
    ("collect_ignore", SUITE_NARROWED),
    ("autotests=false", STEP_DISABLED),
    ("doctest=false", SIDE_CHECK_DISABLED),
    ("check-coverage:false", SUITE_NARROWED),
    ("haltonfailure>false", COVERAGE_ABANDONED),
    ("<exclude>**/", SUITE_RELAXED),
    ("excludetestsmatching", SUITE_NARROWED),
    ("xfail_strict=false", SIDE_CHECK_DISABLED),
    ("informational:true", SUITE_RELAXED),
];

pub fn find(diff: &SettingsDiff) -> Vec<Weakening> {
    let mut flags = Vec::new();
    if let Some(line) = diff.removed.iter().find(|line| makes_warnings_errors(line))
        && !diff.new_lines.iter().any(makes_warnings_errors)
    {
        flags.push(line.flag_relaxed(SUITE_RELAXED, "warnings no longer fail the tests"));
    }

    let removed_texts: Vec<_> = diff.removed.iter().map(|line| line.compact()).collect();
    let edited_texts: Vec<_> = diff.edited.iter().map(|line| line.compact()).collect();
    for (switch, rating) in SWITCHES {
        // A line that had the switch before it was edited is among the lost ones.
        let old_uses = removed_texts
            .iter()
            .filter(|text| text.contains(switch))
            .count();
        let new_uses = diff
            .edited
            .iter()
            .zip(&edited_texts)
            .filter(|(line, text)| text.contains(switch) && affects_tests(line, diff));
        for (line, _) in new_uses.skip(old_uses) {
            flags.push(
                line.flag_relaxed(rating, "a setting now leaves tests out, or lets them fail"),
            );
        }
    }
    flags
}

/// Recognises the `error` in pytest's `filterwarnings`.
fn makes_warnings_errors(line: &SettingsLine) -> bool {
    (line.heading.contains("filterwarnings") || line.normalized.contains("filterwarnings"))
        && line
            .compact()
            .split(['=', '[', ']', ','])
            .any(|item| item == "error")
}

/// Returns whether the switch on this line takes anything from the tests, given what is around it.
fn affects_tests(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let key = line
        .normalized
        .trim_start_matches("- ")
        .split([':', ' '])
        .next()
        .unwrap_or_default();
    match key {
        "continue-on-error" | "allow_failure" | "if" => diff
            .new_lines_in_same_file(line)
            .any(|other| line.block.contains(&other.number) && other.runs_tests()),
        "allow_failures" => excuses_old_job(line, diff),
        // Cargo writes both of these into the manifest when it publishes a crate.
        "autotests" => !diff
            .new_lines
            .iter()
            .any(|other| other.normalized == "autobins = false"),
        // Another tool may have taken over the check of coverage.
        "check-coverage" => !diff
            .new_lines
            .iter()
            .any(|other| other.has_phrase("c8") || other.has_phrase("nyc")),
        _ => true,
    }
}

/// Returns whether the first job that Travis's `allow_failures` names was there before the change.
fn excuses_old_job(line: &SettingsLine, diff: &SettingsDiff) -> bool {
    let job = diff
        .new_lines_in_same_file(line)
        .find(|next| next.number > line.number)
        .and_then(|next| next.normalized.rsplit(' ').next())
        .unwrap_or_default();

    diff.new_lines_in_same_file(line)
        .filter(|&other| !diff.edited.iter().any(|&edited| ptr::eq(edited, other)))
        .chain(diff.removed_lines_in_same_file(line))
        .any(|old| old.normalized.contains(job))
}

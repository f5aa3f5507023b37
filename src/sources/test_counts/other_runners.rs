//! Reads the one-line summaries of Maven Surefire, Gradle, RSpec, minitest, ExUnit, PHPUnit,
//! `dotnet test` and ctest.

use super::summaries::{Runner, Summaries};
use super::tally::{Labels, leading_number, number, passed_of, without_remark};
use crate::model::TestCounts;

const SUREFIRE: Labels = Labels {
    total: &["Tests run"],
    failed: &["Failures", "Errors"],
    skipped: &["Skipped"],
    ignored: &["Flakes"],
    ..Labels::NONE
};

const GRADLE: Labels = Labels {
    total: &["test completed", "tests completed"],
    failed: &["failed"],
    skipped: &["skipped"],
    ..Labels::NONE
};

const RUBY_AND_ELIXIR: Labels = Labels {
    total: &[
        "example",
        "examples",
        "runs",
        "test",
        "tests",
        "doctest",
        "doctests",
        "property",
        "properties",
    ],
    failed: &[
        "failure",
        "failures",
        "errors",
        "invalid",
        "error occurred outside of examples",
        "errors occurred outside of examples",
    ],
    skipped: &["pending", "skips", "skipped", "excluded"],
    ignored: &["assertions"],
    ..Labels::NONE
};

const PHPUNIT: Labels = Labels {
    total: &["Tests", "test", "tests"],
    failed: &["Failures", "Errors"],
    skipped: &["Skipped", "Incomplete"],
    ignored: &[
        "Assertions",
        "assertion",
        "assertions",
        "Risky",
        "Warnings",
        "Deprecations",
        "Notices",
        "PHPUnit Warnings",
        "PHPUnit Deprecations",
        "PHPUnit Notices",
    ],
    ..Labels::NONE
};

const DOTNET: Labels = Labels {
    passed: &["Passed", "succeeded"],
    failed: &["Failed", "failed"],
    skipped: &["Skipped", "skipped"],
    total: &["Total", "total"],
    ..Labels::NONE
};

pub fn read(line: &str, previous: &str, summaries: &mut Summaries) {
    read_surefire(line, summaries);
    read_gradle(line, summaries);
    read_ctest(line, summaries);
    if let Some(counts) = ruby_or_elixir(line, previous)
        .or_else(|| phpunit(line))
        .or_else(|| dotnet(line))
    {
        summaries.add(counts);
    }
}

fn read_surefire(line: &str, summaries: &mut Summaries) {
    let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
    let message = levels
        .iter()
        .find_map(|level| line.strip_prefix(level))
        .unwrap_or(line);
    if message == " T E S T S" {
        summaries.start_run(Runner::Surefire);
    } else if message.starts_with("Tests run: ")
        // The line for one class also gives its time, so it does not read as a total.
        && let Some(counts) = SUREFIRE.read_pairs(message, ':')
    {
        summaries.end_run(Runner::Surefire, counts);
    }
}

/// Gradle only gives numbers when a test fails, and does so even if the test passes on a retry.
fn read_gradle(line: &str, summaries: &mut Summaries) {
    if line.starts_with("BUILD SUCCESSFUL") {
        while summaries.drop_latest(Runner::Gradle) {}
    } else if let Some((_, words)) = leading_number(line)
        && words.contains(" completed, ")
        && let Some(counts) = GRADLE.read(line, ", ")
    {
        summaries.end_run(Runner::Gradle, counts);
    }
}

fn read_ctest(line: &str, summaries: &mut Summaries) {
    if line.starts_with("Test project ") {
        summaries.start_run(Runner::Ctest);
    } else if let Some(counts) = ctest_summary(line) {
        summaries.end_run(Runner::Ctest, counts);
    } else if line.starts_with('\t')
        && let Some(report) = summaries.latest(Runner::Ctest)
        && let Some(counts) = &mut report.counts
    {
        // ctest counts a skipped test as passed, and leaves a disabled one out.
        if line.ends_with(" (Skipped)") {
            counts.passed = counts.passed.saturating_sub(1);
            counts.skipped = counts.skipped.saturating_add(1);
        } else if line.ends_with(" (Disabled)") {
            counts.skipped = counts.skipped.saturating_add(1);
        }
    }
}

fn ctest_summary(line: &str) -> Option<TestCounts> {
    let after_share = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let (failures, total) = after_share
        .strip_prefix("% tests passed")?
        .split_once(" out of ")?;
    let mut counts = TestCounts::default();
    if let Some(failures) = failures.strip_prefix(", ") {
        (counts.failed, _) = leading_number(failures)?;
    }
    counts.passed = passed_of(number(total)?, counts);
    Some(counts)
}

/// The line before tells these from a log's line, and from the sum that a parallel runner adds.
fn ruby_or_elixir(line: &str, previous: &str) -> Option<TestCounts> {
    if !previous.starts_with("Finished in ") || !line.contains(" failure") {
        return None;
    }
    RUBY_AND_ELIXIR.read(without_remark(line), ", ")
}

fn phpunit(line: &str) -> Option<TestCounts> {
    if let Some(rest) = line.strip_prefix("OK (") {
        return PHPUNIT.read(rest.strip_suffix(')')?, ", ");
    }
    if !line.starts_with("Tests: ") || !line.contains(", Assertions: ") {
        return None;
    }
    PHPUNIT.read_pairs(line.strip_suffix('.')?, ':')
}

fn dotnet(line: &str) -> Option<TestCounts> {
    let openings = [
        "Passed!  - ",
        "Failed!  - ",
        "Skipped! - ",
        "Test summary: ",
    ];
    let rest = openings
        .iter()
        .find_map(|opening| line.strip_prefix(opening))?;
    let (list, _) = rest
        .split_once(", Duration: ")
        .or(rest.split_once(", duration: "))?;
    DOTNET.read_pairs(list, ':')
}

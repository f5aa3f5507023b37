//! Reads the summaries of jest, vitest, mocha, ava, bun and `node --test`.

use std::mem;

use super::RunnerReport;
use super::summaries::{Runner, Summaries};
use super::tally::{Labels, leading_number, number, without_remark};
use crate::model::TestCounts;

const JEST_AND_VITEST: Labels = Labels {
    passed: &["passed"],
    failed: &["failed"],
    skipped: &["skipped", "todo", "expected fail"],
    total: &["total"],
    ..Labels::NONE
};

const MOCHA: Labels = Labels {
    failed: &["failing"],
    skipped: &["pending"],
    ..Labels::NONE
};

const AVA: Labels = Labels {
    passed: &["test passed", "tests passed"],
    failed: &["test failed", "tests failed", "hook failed", "hooks failed"],
    skipped: &[
        "test skipped",
        "tests skipped",
        "test todo",
        "tests todo",
        "known failure",
        "known failures",
    ],
    ..Labels::NONE
};

const BUN: Labels = Labels {
    passed: &["pass"],
    failed: &["fail"],
    skipped: &["skip", "todo"],
    ignored: &["error", "errors", "expect() calls", "filtered out"],
    ..Labels::NONE
};

/// A summary with one number to a line, of which the first lines have been read.
#[derive(Default)]
enum Block {
    #[default]
    None,
    Ava,
    Bun(TestCounts),
    Mocha,
    Node(TestCounts),
}

#[derive(Default)]
pub struct JavaScriptReader {
    block: Block,
}

impl JavaScriptReader {
    pub fn read(&mut self, line: &str, previous: &str, summaries: &mut Summaries) {
        let continued = match mem::take(&mut self.block) {
            Block::None => None,
            Block::Ava => add_line(&AVA, line, summaries).map(|()| Block::Ava),
            Block::Bun(counts) => continue_bun(counts, line, summaries),
            Block::Mocha => add_line(&MOCHA, line, summaries).map(|()| Block::Mocha),
            Block::Node(counts) => continue_node(counts, line, summaries),
        };
        if let Some(block) = continued.or_else(|| start_block(line, summaries)) {
            self.block = block;
        } else if line.starts_with(" RUN  v") {
            summaries.start_run(Runner::Vitest);
        } else if let Some(report) =
            files_and_tests(previous, "Test Suites: ", line, "Tests:  ", ", ")
        {
            summaries.add(report);
        } else if let Some(report) =
            files_and_tests(previous, " Test Files  ", line, "      Tests  ", " | ")
        {
            summaries.end_run(Runner::Vitest, report);
        }
    }
}

/// Reads the two lines of jest or vitest. A file that does not load fails without a failed test.
fn files_and_tests(
    files_line: &str,
    files_label: &str,
    tests_line: &str,
    tests_label: &str,
    separator: &str,
) -> Option<RunnerReport> {
    let tests = tests_line.strip_prefix(tests_label)?.trim_start();
    let files = files_line.strip_prefix(files_label)?;
    let mut counts = TestCounts::default();
    if tests != "no tests" {
        counts = JEST_AND_VITEST.read(without_remark(tests), separator)?;
    }
    let has_failed_file =
        leading_number(files).is_some_and(|(_, words)| words.starts_with("failed"));
    Some(RunnerReport {
        counts: Some(counts),
        has_failure: counts.failed > 0 || has_failed_file,
    })
}

fn start_block(line: &str, summaries: &mut Summaries) -> Option<Block> {
    if line == "  ─" {
        return Some(Block::Ava);
    }
    if let Some(("tests", _)) = node_line(line) {
        return Some(Block::Node(TestCounts::default()));
    }
    let indented = line.strip_prefix(' ')?;
    if let Some((passed, "pass")) = leading_number(indented) {
        return Some(Block::Bun(TestCounts {
            passed,
            ..TestCounts::default()
        }));
    }
    let (passed, words) = leading_number(indented.strip_prefix(' ')?)?;
    if !words.starts_with("passing (") {
        return None;
    }
    summaries.add(TestCounts {
        passed,
        ..TestCounts::default()
    });
    Some(Block::Mocha)
}

fn add_line(labels: &Labels, line: &str, summaries: &mut Summaries) -> Option<()> {
    summaries.add(labels.read(line.strip_prefix("  ")?, ", ")?);
    Some(())
}

fn continue_bun(counts: TestCounts, line: &str, summaries: &mut Summaries) -> Option<Block> {
    if line.starts_with("Ran ") && line.contains(" across ") {
        summaries.add(counts);
        return None;
    }
    if line.contains("snapshot") {
        return Some(Block::Bun(counts));
    }
    Some(Block::Bun(counts.plus(BUN.read(line.trim_start(), ", ")?)))
}

fn node_line(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("# ")
        .or(line.strip_prefix("ℹ "))?
        .split_once(' ')
}

/// tape prints similar lines but no duration, so its own count of points stands.
fn continue_node(mut counts: TestCounts, line: &str, summaries: &mut Summaries) -> Option<Block> {
    let (label, digits) = node_line(line)?;
    let sum = match label {
        "pass" => &mut counts.passed,
        "fail" | "cancelled" => &mut counts.failed,
        "skipped" | "todo" => &mut counts.skipped,
        "suites" => return Some(Block::Node(counts)),
        "duration_ms" => {
            if line.starts_with('#') {
                // The points before this summary are the same tests, without those in suites.
                summaries.drop_latest(Runner::Tap);
            }
            summaries.add(counts);
            return None;
        }
        _ => return None,
    };
    *sum = sum.saturating_add(number(digits)?);
    Some(Block::Node(counts))
}

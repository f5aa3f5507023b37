//! Reads the summaries of `cargo test` and cargo-nextest.

use super::summaries::{Runner, Summaries};
use super::tally::{Labels, leading_number, without_remark};
use crate::model::TestCounts;

const LIBTEST: Labels = Labels {
    passed: &["passed", "measured"],
    failed: &["failed"],
    skipped: &["ignored"],
    ignored: &["filtered out"],
    ..Labels::NONE
};

const NEXTEST: Labels = Labels {
    passed: &["passed"],
    failed: &["failed", "exec failed", "timed out"],
    skipped: &["skipped"],
    ..Labels::NONE
};

pub fn read(line: &str, summaries: &mut Summaries) {
    if let Some(rest) = line.strip_prefix("running ") {
        if let Some((tests, "test" | "tests")) = leading_number(rest) {
            summaries.start_run(Runner::Libtest { tests });
        }
    } else if let Some(rest) = line.strip_prefix("test result: ") {
        if let Some(counts) = libtest_result(rest) {
            let tests = counts.ran().saturating_add(counts.skipped);
            summaries.end_run(Runner::Libtest { tests }, counts);
        }
    } else if let Some(rest) = line.strip_prefix("    Starting ") {
        if rest.contains(" across ") {
            summaries.start_run(Runner::Nextest);
        }
    } else if let Some(rest) = line.strip_prefix("     Summary [")
        && let Some(counts) = nextest_summary(rest)
    {
        summaries.end_run(Runner::Nextest, counts);
    }
}

fn libtest_result(result: &str) -> Option<TestCounts> {
    let ("ok" | "FAILED", list) = result.split_once(". ")? else {
        return None;
    };
    LIBTEST.read(list.split("; finished in ").next()?, "; ")
}

fn nextest_summary(summary: &str) -> Option<TestCounts> {
    let (_, mut list) = summary.split_once(" run: ")?;
    let mut counts = TestCounts::default();
    // A remark such as `(1 slow, 1 flaky)` has commas of its own.
    while let Some((before_remark_end, rest)) = list.split_once("), ") {
        counts = counts.plus(NEXTEST.read(without_remark(before_remark_end), ", ")?);
        list = rest;
    }
    Some(counts.plus(NEXTEST.read(without_remark(list), ", ")?))
}

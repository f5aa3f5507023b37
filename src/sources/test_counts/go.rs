//! Reads the output of `go test`, which has a verdict for each package but no numbers.

use std::mem;

use super::RunnerReport;
use super::summaries::{Runner, Summaries};
use crate::model::TestCounts;

/// What has been read of the current package.
#[derive(Default)]
pub struct GoReader<'a> {
    counts: TestCounts,
    /// Without `-v` only the failures are listed, so the counts would mislead.
    is_verbose: bool,
    /// A test binary ends with a bare `FAIL`. Without that, a failed test's line may be a quotation.
    has_failed_binary: bool,
    top_level_test: &'a str,
}

impl<'a> GoReader<'a> {
    pub fn read(&mut self, line: &'a str, summaries: &mut Summaries) {
        if line.starts_with("=== RUN   ") {
            if !self.is_verbose {
                summaries.start_run(Runner::Go);
            }
            self.is_verbose = true;
        } else if line.starts_with("ok  \t") {
            self.end_package(false, summaries);
        } else if let Some(package) = line.strip_prefix("FAIL\t") {
            if package.contains('\t') || package.ends_with(" failed]") {
                self.end_package(true, summaries);
            }
        } else if line == "PASS" {
            // A test binary that is run by itself prints no line for its package.
            self.counts.failed = 0;
        } else if line == "FAIL" {
            self.has_failed_binary = true;
        } else if let Some(result) = line.trim_ascii_start().strip_prefix("--- ") {
            self.count_test(result, line.starts_with('-'));
        }
    }

    pub fn finish(&mut self, summaries: &mut Summaries) {
        let has_failure =
            self.counts.failed > 0 && (self.has_failed_binary || summaries.is_empty());
        if has_failure || self.is_verbose {
            self.end_package(has_failure, summaries);
        }
    }

    fn count_test(&mut self, result: &'a str, is_top_level: bool) {
        let Some((verdict, rest)) = result.split_once(": ") else {
            return;
        };
        let Some((name, time)) = rest.split_once(" (") else {
            return;
        };
        if !time.ends_with("s)") || name.contains(' ') {
            return;
        }
        if is_top_level {
            self.top_level_test = name;
        } else if name
            .split_once('/')
            .is_none_or(|(parent, _)| parent != self.top_level_test)
        {
            return;
        }
        let sum = match verdict {
            "PASS" => &mut self.counts.passed,
            "FAIL" => &mut self.counts.failed,
            "SKIP" => &mut self.counts.skipped,
            _ => return,
        };
        *sum = sum.saturating_add(1);
    }

    fn end_package(&mut self, has_failure: bool, summaries: &mut Summaries) {
        let mut package = mem::take(self);
        if !has_failure {
            // The package passed, so any failure in its output was printed by a test.
            package.counts.failed = 0;
        }
        let counts = package.is_verbose.then_some(package.counts);
        summaries.end_run(
            Runner::Go,
            RunnerReport {
                counts,
                has_failure,
            },
        );
    }
}

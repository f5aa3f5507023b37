//! Reads the summaries of pytest and unittest.

use super::summaries::{Runner, Summaries};
use super::tally::{Labels, leading_number, passed_of, without_remark};
use crate::model::TestCounts;

const PYTEST: Labels = Labels {
    passed: &["passed", "xpassed"],
    failed: &["failed", "error", "errors", "subtests failed"],
    skipped: &["skipped", "xfailed", "deselected"],
    ignored: &[
        "warning",
        "warnings",
        "rerun",
        "retried",
        "subtests passed",
        "subtests skipped",
    ],
    ..Labels::NONE
};

const UNITTEST: Labels = Labels {
    failed: &["failures", "errors", "unexpected successes"],
    skipped: &["skipped", "expected failures"],
    ..Labels::NONE
};

#[derive(Default)]
pub struct PythonReader {
    /// Whether pytest has shown what a test printed, since it last began to run tests.
    has_captured_output: bool,
}

impl PythonReader {
    pub fn read(&mut self, line: &str, previous: &str, summaries: &mut Summaries) {
        if line.starts_with('=') {
            let title = line.trim_matches('=').trim();
            if title == "test session starts" {
                self.has_captured_output = false;
                summaries.start_run(Runner::Pytest);
            } else if let Some(counts) = pytest_summary(title) {
                self.end_pytest(Runner::Pytest, counts, summaries);
            }
        } else if line.starts_with("---") && line.contains("- Captured ") {
            self.has_captured_output = true;
        } else if is_last_progress_line(line) {
            self.has_captured_output = false;
            summaries.start_run(Runner::QuietPytest);
        } else if line.starts_with("run-last-failure: rerun previous ") {
            forget_failures(summaries);
        } else if let Some(counts) = pytest_summary(line) {
            self.end_pytest(Runner::QuietPytest, counts, summaries);
        } else if let Some(counts) = unittest_summary(line, previous) {
            summaries.add(counts);
        }
    }

    fn end_pytest(&self, runner: Runner, counts: TestCounts, summaries: &mut Summaries) {
        // A run has one summary, so an earlier one in its captured output was printed by a test.
        if self.has_captured_output && !summaries.is_running(runner) && counts.ran() > 0 {
            summaries.drop_latest(runner);
        }
        summaries.end_run(runner, counts);
    }
}

/// `pytest --last-failed` tries the failures of the run before it again, and has the last word.
fn forget_failures(summaries: &mut Summaries) {
    if let Some(report) = summaries.latest(Runner::Pytest)
        && let Some(counts) = report.counts
    {
        *report = TestCounts {
            failed: 0,
            ..counts
        }
        .into();
    }
}

/// With `-q`, the row of dots is the only sign that a run has started.
fn is_last_progress_line(line: &str) -> bool {
    let Some(marks) = line.strip_suffix("[100%]") else {
        return false;
    };
    marks.bytes().all(|mark| b".,-FEsxXRuy ".contains(&mark))
}

fn pytest_summary(text: &str) -> Option<TestCounts> {
    if text.starts_with("no tests ran in ") {
        return Some(TestCounts::default());
    }
    leading_number(text)?;
    let (list, time) = without_remark(text).rsplit_once(" in ")?;
    // pytest always gives hundredths of a second, which tells its line from most lines of a log.
    let seconds = time.strip_suffix(" seconds").or(time.strip_suffix('s'))?;
    let (_, hundredths) = seconds.split_once('.')?;
    if hundredths.len() != 2 || seconds.parse::<f64>().is_err() {
        return None;
    }
    PYTEST.read(list, ", ")
}

fn unittest_summary(line: &str, previous: &str) -> Option<TestCounts> {
    let (total, words) = leading_number(previous.strip_prefix("Ran ")?)?;
    if !words.starts_with("tests in ") && !words.starts_with("test in ") {
        return None;
    }
    let verdict = without_remark(line);
    if !["OK", "FAILED", "NO TESTS RAN"].contains(&verdict) {
        return None;
    }
    let mut counts = TestCounts::default();
    if let Some(list) = line[verdict.len()..].strip_prefix(" (") {
        counts = UNITTEST.read_pairs(list.strip_suffix(')')?, '=')?;
    }
    if verdict == "OK" {
        // Old versions let an unexpected success pass.
        counts.failed = 0;
    }
    counts.passed = passed_of(total, counts);
    Some(counts)
}

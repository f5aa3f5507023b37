//! Reads how many tests ran from what a check printed.
//!
//! A failure found here overrules the check's exit status, so a summary only counts in its runner's
//! exact form and at its runner's own indentation. A summary that lies between the start and the end
//! of another run was printed by one of that run's tests, and is dropped.

mod cargo;
mod go;
mod javascript;
mod other_runners;
mod python;
mod summaries;
mod tally;
mod tap;
#[cfg(test)]
mod tests;

use crate::model::TestCounts;
use summaries::Summaries;

/// No summary is this long, so longer lines need no closer look.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RunnerReport {
    /// The sum over all runners, or `None` if none of them gave a number.
    pub counts: Option<TestCounts>,
    /// Whether a runner said that its run failed.
    pub has_failure: bool,
}

impl From<TestCounts> for RunnerReport {
    fn from(counts: TestCounts) -> RunnerReport {
        RunnerReport {
            counts: Some(counts),
            has_failure: counts.failed > 0,
        }
    }
}

/// Reads the summaries in a check's whole output, from which the colours have been stripped.
pub fn read(output: &str) -> RunnerReport {
    let mut summaries = Summaries::default();
    let mut go = go::GoReader::default();
    let mut javascript = javascript::JavaScriptReader::default();
    let mut python = python::PythonReader::default();
    let mut tap = tap::TapReader::default();
    let mut previous = "";
    for line in output.lines() {
        let line = line.trim_ascii_end();
        if line.is_empty() {
            continue;
        }
        tap.read(line, &mut summaries);
        if line.len() <= MAX_LINE_BYTES {
            javascript.read(line, previous, &mut summaries);
            cargo::read(line, &mut summaries);
            go.read(line, &mut summaries);
            python.read(line, previous, &mut summaries);
            other_runners::read(line, previous, &mut summaries);
        }
        previous = line;
    }
    go.finish(&mut summaries);
    summaries.total()
}

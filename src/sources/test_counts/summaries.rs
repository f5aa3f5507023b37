//! Collects the summaries of an output, and drops those of runs inside other runs.

use super::RunnerReport;

/// Runs that crashed never end. Only this many are remembered, which keeps the reading linear.
const MAX_OPEN_RUNS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runner {
    /// The harness of `cargo test`. The number of tests tells which start a result belongs to.
    Libtest {
        tests: u32,
    },
    Ctest,
    Go,
    Gradle,
    Nextest,
    Pytest,
    QuietPytest,
    Surefire,
    Tap,
    Vitest,
    /// A runner that prints nothing by which its start could be known.
    Other,
}

struct OpenRun {
    runner: Runner,
    summaries_before: usize,
}

#[derive(Default)]
pub struct Summaries {
    reports: Vec<(Runner, RunnerReport)>,
    open_runs: Vec<OpenRun>,
}

impl Summaries {
    pub fn start_run(&mut self, runner: Runner) {
        if self.open_runs.len() == MAX_OPEN_RUNS {
            self.open_runs.remove(0);
        }
        self.open_runs.push(OpenRun {
            runner,
            summaries_before: self.reports.len(),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    pub fn is_running(&self, runner: Runner) -> bool {
        self.open_runs.iter().any(|run| run.runner == runner)
    }

    /// Adds a run's summary in place of all that were printed since the run started.
    pub fn end_run(&mut self, runner: Runner, report: impl Into<RunnerReport>) {
        if let Some(position) = self.open_runs.iter().rposition(|run| run.runner == runner) {
            self.reports
                .truncate(self.open_runs[position].summaries_before);
            self.open_runs.truncate(position);
        }
        self.reports.push((runner, report.into()));
    }

    pub fn add(&mut self, report: impl Into<RunnerReport>) {
        self.end_run(Runner::Other, report);
    }

    /// Gives the latest summary if it is this runner's, for a later line to amend.
    pub fn latest(&mut self, runner: Runner) -> Option<&mut RunnerReport> {
        let (latest_runner, report) = self.reports.last_mut()?;
        (*latest_runner == runner).then_some(report)
    }

    /// Drops the latest summary if it is this runner's, and says whether it was.
    pub fn drop_latest(&mut self, runner: Runner) -> bool {
        let dropped = self
            .reports
            .pop_if(|(latest_runner, _)| *latest_runner == runner);
        dropped.is_some()
    }

    pub fn total(&self) -> RunnerReport {
        let mut total = RunnerReport::default();
        for (_, report) in &self.reports {
            total.has_failure |= report.has_failure;
            if let Some(counts) = report.counts {
                total.counts = Some(total.counts.unwrap_or_default().plus(counts));
            }
        }
        total
    }
}

//! Gives the demo's shop a past of merged runs, so that the digest and the history have something
//! to show.

use std::path::Path;

use chrono::{NaiveDate, TimeDelta};

use super::shop::{self, BUILD_FEATURE, FIX_BUG, write_file};
use crate::git::merge::LEDGER_FILE_NAME;
use crate::git::program::Git;
use crate::model::Time;
use crate::{Result, clock};

const TIME_BETWEEN_RUNS: TimeDelta = TimeDelta::days(3);

const LEDGER_HEADER: &str = "\
| date | loop | run | verdict | confidence | retry_count | tokens_spent |
|-|-|-|-|-|-|-|
";

/// A run that has passed, and whose one commit is on the main branch.
struct PastRun {
    loop_id: &'static str,
    /// The path of the shop's file that its commit adds.
    file: &'static str,
    subject: &'static str,
    /// The body of its commit's message.
    why: &'static str,
    /// What its report says was not verified.
    unknown: &'static str,
    confidence: f64,
    retries: u32,
    tokens: u32,
}

/// The oldest comes first.
const PAST_RUNS: [PastRun; 5] = [
    PastRun {
        loop_id: BUILD_FEATURE,
        file: "price.sh",
        subject: "Work out an order's total",
        why: "It counts in whole cents, since the shell has no fractions.",
        unknown: "a coupon on a real order",
        confidence: 0.95,
        retries: 0,
        tokens: 41_000,
    },
    PastRun {
        loop_id: BUILD_FEATURE,
        file: "report.py",
        subject: "Report the average order",
        why: "It rounds, because cutting off the fraction would understate every day's sales.",
        unknown: "a day without orders",
        confidence: 0.92,
        retries: 1,
        tokens: 48_000,
    },
    PastRun {
        loop_id: FIX_BUG,
        file: "tests/total.sh",
        subject: "Test a total of several items",
        why: "The count was once ignored, and one item would not have shown that.",
        unknown: "a count of zero",
        confidence: 0.9,
        retries: 1,
        tokens: 23_000,
    },
    PastRun {
        loop_id: BUILD_FEATURE,
        file: "nightly.sh",
        subject: "Run the tests every night",
        why: "It names the database, so that a run never reaches the live one by default.",
        unknown: "whether the database is up at night",
        confidence: 0.88,
        retries: 3,
        tokens: 97_000,
    },
    PastRun {
        loop_id: FIX_BUG,
        file: "tests/test_report.py",
        subject: "Test how the average is rounded",
        why: "The three amounts average to just under a whole cent, which tells rounding from cutting off.",
        unknown: "an average of exactly half a cent",
        confidence: 0.93,
        retries: 0,
        tokens: 19_000,
    },
];

impl PastRun {
    fn report(&self) -> String {
        format!(
            "# Run\n\n## Verdict: PASS\n\n## Confidence\n\n- score: {}\n- unknown: {}\n",
            self.confidence, self.unknown
        )
    }

    /// The run is named after its day.
    fn ledger_row(&self, day: NaiveDate) -> String {
        format!(
            "| {day} | {} | {day} | PASS | {} | {} | {} |\n",
            self.loop_id, self.confidence, self.retries, self.tokens
        )
    }
}

/// Commits the shop's files: some as a person's first commit, and each of the rest as a run's work.
pub fn commit_history(repo: &Path) -> Result<()> {
    let mut time = clock::now() - TIME_BETWEEN_RUNS * PAST_RUNS.len() as i32;
    write_shop_files(repo, |path| PAST_RUNS.iter().all(|run| run.file != path))?;
    commit_all(repo, time - TimeDelta::days(1), "Open the shop")?;

    let state_dir = repo.join("_loopstate");
    let mut ledger = LEDGER_HEADER.to_owned();
    for run in &PAST_RUNS {
        let day = time.date_naive();
        let run_id = format!("{}/{day}", run.loop_id);
        ledger += &run.ledger_row(day);

        write_shop_files(repo, |path| path == run.file)?;
        let report_file = state_dir.join(&run_id).join("AUDIT-ARTIFACT.md");
        write_file(&report_file, &run.report())?;
        write_file(&state_dir.join(LEDGER_FILE_NAME), &ledger)?;

        let message = format!("{}\n\n{}\n\nLoop-Run: {run_id}", run.subject, run.why);
        commit_all(repo, time, &message)?;
        time += TIME_BETWEEN_RUNS;
    }
    Ok(())
}

fn write_shop_files(repo: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    for file in shop::FILES {
        if is_wanted(file.path) {
            file.write_in(repo)?;
        }
    }
    Ok(())
}

fn commit_all(repo: &Path, time: Time, message: &str) -> Result<()> {
    let date = time.to_rfc2822();
    Git::at(repo).args(["add", "--all"]).run()?;
    Git::at(repo)
        .env("GIT_AUTHOR_DATE", &date)
        .env("GIT_COMMITTER_DATE", &date)
        .args(["commit", "--quiet", "--message", message])
        .run()?;
    Ok(())
}
